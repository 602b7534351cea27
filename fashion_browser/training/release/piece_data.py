"""The scenes that the shipped piece heads learn from."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.random import Generator
from PIL import Image

from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.load import load_dataset
from fashion_browser.demo.designs import choose_design
from fashion_browser.demo.outfits import choose_accessory, choose_outfit, draw_accessory, draw_outfit
from fashion_browser.demo.scenes import draw_flat, draw_scene
from fashion_browser.garments import ACCESSORIES, Box
from fashion_browser.imaging.decode import load_photo
from fashion_browser.inference.backbone import Backbone
from fashion_browser.training.fitting.run import Run
from fashion_browser.training.pieces import framings, sources
from fashion_browser.training.pieces.samples import Sample, kept_samples, sample_of, see
from fashion_browser.training.pieces.scene import Scene
from fashion_browser.training.release.home_photos import HOME_SHEET, by_sender
from fashion_browser.training.release.vocabulary import piece_kind

_SEED = 1000  # Not the demo's.
_DRAWN_HEIGHT = 280
_HOME_KINDS = {
    **dict.fromkeys(("T-Shirt", "Polo", "Undershirt", "Top", "Blouse", "Shirt", "Hoodie"), ("top",)),
    **dict.fromkeys(("Blazer", "Outwear"), ("outerwear",)),
    "Longsleeve": ("top", "outerwear"),
    "Body": ("top", "dress"),
    "Pants": ("trousers",),
    **{label: (label.lower(),) for label in ("Dress", "Skirt", "Shorts", "Shoes", "Hat")},
}


class PieceData:
    """Each method gives one source's samples. Sample n of a framing shows outfit n, round and round."""

    def __init__(self, data: Path, work: Path, backbone: Backbone, run: Run) -> None:
        self._data, self._work, self._backbone, self._run = data, work / "scenes", backbone, run
        self._outfits = sources.Outfits(data / "outfits")
        self.names = [*self._outfits.names("train"), *self._outfits.names("val")]

    def whole(self) -> list[Sample]:
        return self._scenes("whole", len(self.names), lambda number, _: self._outfit(number))

    def framed(self, frame: Callable[[Scene, Generator], Scene], rounds: int) -> list[Sample]:
        """Odd rounds are mirrored and dyed."""

        def make(number: int, rng: Generator) -> Scene:
            outfit, odd = self._outfit(number), number // len(self.names) % 2
            return frame(outfit.mirrored().recoloured(rng) if odd else outfit, rng)

        return self._scenes(frame.__name__, rounds * len(self.names), make)

    def people(self, count: int) -> list[Sample]:
        def make(number: int, rng: Generator) -> Scene:
            outfits = [
                self._outfit(n) for n in rng.integers(len(self.names), size=(1, 2, 2, 3, 4)[number % 5])
            ]
            outfits = [one.mirrored().recoloured(rng) if rng.random() < 0.5 else one for one in outfits]
            strip = len(outfits) > 1 and rng.random() < 0.35
            return (framings.side_by_side if strip else framings.far_or_together)(outfits, rng)

        return self._scenes("people", count, make)

    def empty_streets(self, count: int) -> list[Sample]:
        return self._scenes("streets", count, lambda n, _: framings.street(self._outfit(n), 448, 320))

    def drawings(self, count: int) -> list[Sample]:
        def make(number: int, rng: Generator) -> Scene:
            if number % 2:
                picture = draw_outfit(choose_outfit(rng), rng, _DRAWN_HEIGHT, snapshot=rng.random() < 0.4)
            elif number % 6 == 0:
                picture = draw_accessory(
                    choose_accessory(rng, str(rng.choice(ACCESSORIES))), rng, _DRAWN_HEIGHT
                )
            else:
                picture = (draw_flat, draw_scene)[number % 6 == 2](choose_design(rng), rng, _DRAWN_HEIGHT)
            return sources.drawn(picture)

        return self._scenes("drawings", count, make)

    def at_home(self) -> list[Sample]:
        def make(number: int) -> Sample:
            path, kinds = self._home[number]
            seen = see(load_photo(path).image, self._backbone)
            return sample_of(sources.unworn(seen.rgb, seen.tokens, kinds), seen)

        return self._kept("home", len(self._home), make)

    def products(self, count: int) -> list[Sample]:
        """Pieces from home on a plain backdrop, shoes most often, and flat lays of several."""
        home = self.at_home()
        odds = np.array([4 if kinds[0] in ACCESSORIES else len(kinds) == 1 for _, kinds in self._home])

        def scene(rng: Generator) -> Scene:
            sample = home[rng.choice(len(home), p=odds / odds.sum())]
            allowed = np.asarray(Image.fromarray(sample.allowed).resize(sample.rgb.shape[1::-1], 0))
            return Scene.outlined(sample.rgb, allowed, alone=1)

        def make(number: int, rng: Generator) -> Scene:
            if number % 3:
                one = scene(rng)
                return framings.shop_photo(one, rng) if one.areas() else one
            return framings.flat_lay([scene(rng) for _ in range(rng.choice((2, 4)))])

        return self._scenes("products", count, make)

    def deepfashion(self, count: int) -> list[Sample]:
        dataset = load_dataset(self._data / "deepfashion-fine")
        rows = [row for row in dataset.rows_in("train").tolist() if _usable(dataset, row)]

        def make(number: int) -> Sample:
            row, photo = rows[number], load_photo(dataset.paths[rows[number]])
            kind, seen = piece_kind(dataset.schema, dataset.categories[row]), see(photo.image, self._backbone)
            scale = np.divide(seen.rgb.shape[1::-1], (photo.width, photo.height))
            box = Box(*dataset.boxes[row]).scaled(*scale)
            return sample_of(sources.boxed(seen.rgb, kind, box, dataset.landmarks[row] * scale), seen, [kind])

        return self._kept("deepfashion", min(count, len(rows)), make)

    @cached_property
    def _home(self) -> list[tuple[Path, tuple[str, ...]]]:
        home = by_sender(self._data / HOME_SHEET)
        labels = [home.schema.categories[index] if index != UNKNOWN else "" for index in home.categories]
        rows = [row for row in home.rows_in("train") if labels[row] in _HOME_KINDS]
        return [(home.paths[row], _HOME_KINDS[labels[row]]) for row in rows]

    def _outfit(self, number: int) -> Scene:
        return self._outfits.scene(self.names[number % len(self.names)])

    def _scenes(self, name: str, count: int, make: Callable[[int, Generator], Scene]) -> list[Sample]:
        def sample(number: int) -> Sample:
            scene = make(number, np.random.default_rng([_SEED, number, *name.encode()]))
            return sample_of(scene, see(Image.fromarray(scene.rgb), self._backbone))

        return self._kept(name, count, sample)

    def _kept(self, name: str, count: int, make: Callable[[int], Sample]) -> list[Sample]:
        return kept_samples(self._work / name, count, make, self._run.progress(f"Scenes: {name}"))


def _usable(dataset: Dataset, row: int) -> bool:
    """Tiny boxes are mostly misplaced ones."""
    box = dataset.box(row)
    return bool(box and min(box.width, box.height) > 40 and dataset.categories[row] != UNKNOWN)
