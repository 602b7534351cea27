"""What the piece heads learn from: each source's scenes, run through the backbone and kept on disk."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.random import Generator
from PIL import Image

from fashion_browser import vocabulary
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.demo.designs import choose_design
from fashion_browser.demo.outfits import choose_accessory, choose_outfit, draw_accessory, draw_outfit
from fashion_browser.demo.scenes import draw_flat, draw_scene
from fashion_browser.files import atomic_write
from fashion_browser.garments import ACCESSORIES, FOUND_KINDS, SMALL_KINDS, Box
from fashion_browser.imaging.decode import Photo, load_photo
from fashion_browser.imaging.patches import pixel_box
from fashion_browser.imaging.preprocess import Preprocessing
from fashion_browser.inference.backbone import Backbone, BackboneOutput
from fashion_browser.inference.outlines import CELL, CLASSES
from fashion_browser.research import data, vocabulary_data
from fashion_browser.research.release import piece_scenes as scenes
from fashion_browser.research.release.piece_scenes import Scene, class_bits
from fashion_browser.training.fitting import Run
from fashion_browser.training.pieces import PieceSample
from fashion_browser.training.token_cache import Tokens
from fashion_browser.training.views import Crop
from fashion_browser.workers import on_all_cores

_SMALLEST_PIECE = 0.0006  # Of the picture. Less is neither there nor missing.


def run_backbone(image: Image.Image, backbone: Backbone) -> BackboneOutput:
    return backbone.encode(Photo(image, *image.size), Preprocessing(), background=True)


def sample_of(scene: Scene, output: BackboneOutput, shown: Sequence[str] = ()) -> PieceSample:
    """Returns the scene's sample. `shown` are kinds that it is known to have, though at no certain pixel."""
    rows, columns, _ = output.tokens.shape
    centres = np.full((2, rows, columns), np.nan, np.float32)
    coarse, wearers = scene.resized(columns, rows).wearers, np.unique(scene.wearers[scene.wearers > 0])
    for wearer in wearers:
        y, x = np.nonzero(scene.wearers == wearer)
        centres[:, coarse == wearer] = (np.array([x.mean(), y.mean()]) / scene.size)[:, None]
    counts = np.bincount(scene.allowed.ravel())
    sets = np.flatnonzero(counts)
    whole = np.full(len(FOUND_KINDS) + 2, np.nan, np.float32)
    whole[-2:] = scene.alone, len(wearers) > 1 if len(wearers) else np.nan
    boxes = np.full((len(FOUND_KINDS), 4), np.nan, np.float32)
    for index, kind in enumerate(FOUND_KINDS):
        bit = class_bits(kind)
        possible = sets[sets & bit > 0]
        certain = possible if scene.boxed & bit else possible[possible == bit]
        if kind in shown or counts[certain].sum() > _SMALLEST_PIECE * scene.allowed.size:
            whole[index] = 1
            if len(wearers) == 1 and len(certain) == len(possible):
                boxes[index] = np.divide(pixel_box(scene.allowed & bit), 2 * scene.size)
        elif not len(possible):
            whole[index] = 0
    packed = Tokens.pack(output.tokens, output.pooled, Crop.whole(*scene.size))
    bits = scene.resized(CELL * columns, CELL * rows).allowed
    allowed = bits >> np.arange(len(CLASSES))[:, None, None] & 1 > 0
    return PieceSample(packed.codes, packed.scales, output.pooled, output.rgb, allowed, centres, whole, boxes)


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
# The classes of those of Clothing Co-Parsing's names that its table gives no kind.
_OUTFIT_CLASSES = {
    "null": ("backdrop",),
    "accessories": ("jewellery", "body"),
    "clogs": ("shoes",),
    "belt": ("belt",),
    **dict.fromkeys(("scarf", "tie"), ("scarf",)),
    **dict.fromkeys(("glasses", "sunglasses"), ("glasses",)),
    **dict.fromkeys(("socks", "stockings", "tights"), ("legwear",)),
    **dict.fromkeys(("bracelet", "earrings", "necklace", "ring", "watch"), ("jewellery",)),
}


class PieceData:
    """Gives each source's samples. Sample n of a framing shows outfit n, starting over at the last."""

    def __init__(self, backbone: Backbone, run: Run) -> None:
        self._work, self._backbone, self._run = run.job.out / "scenes", backbone, run
        self._outfits = outfits = data.Outfits()
        self._photos = outfits.photos("train", "val")
        self._names = [
            _OUTFIT_CLASSES.get(name, (kind or "body",))
            for name, kind in zip(outfits.names, outfits.kinds, strict=True)
        ]

    def whole(self) -> list[PieceSample]:
        return self._scenes("whole", len(self._photos), lambda number, _: self.outfit(number))

    def framed(self, frame: Callable[[Scene, Generator], Scene], rounds: int) -> list[PieceSample]:
        """Returns each outfit in this framing, `rounds` times. Odd rounds are mirrored and recoloured."""

        def make(number: int, rng: Generator) -> Scene:
            outfit, odd = self.outfit(number), number // len(self._photos) % 2
            return frame(outfit.mirrored().recoloured(rng) if odd else outfit, rng)

        return self._scenes(frame.__name__, rounds * len(self._photos), make)

    def people(self, count: int) -> list[PieceSample]:
        def make(number: int, rng: Generator) -> Scene:
            outfits = self._any_outfits((1, 2, 2, 3, 4)[number % 5], rng)
            strip = len(outfits) > 1 and rng.random() < 0.35
            return (scenes.side_by_side if strip else scenes.far_or_together)(outfits, rng)

        return self._scenes("people", count, make)

    def catwalks(self, count: int) -> list[PieceSample]:
        def make(number: int, rng: Generator) -> Scene:
            return scenes.followed(self._any_outfits(2 + number % 2, rng), rng)

        return self._scenes("catwalks", count, make)

    def empty_streets(self, count: int) -> list[PieceSample]:
        return self._scenes("streets", count, lambda n, _: scenes.street(self.outfit(n), 448, 320))

    def drawings(self, count: int) -> list[PieceSample]:
        def make(number: int, rng: Generator) -> Scene:
            if number % 2:
                picture = draw_outfit(choose_outfit(rng), rng, _DRAWN_HEIGHT, snapshot=rng.random() < 0.4)
            elif number % 6 == 0:
                picture = draw_accessory(
                    choose_accessory(rng, str(rng.choice(ACCESSORIES))), rng, _DRAWN_HEIGHT
                )
            else:
                picture = (draw_flat, draw_scene)[number % 6 == 2](choose_design(rng), rng, _DRAWN_HEIGHT)
            return scenes.drawn(picture)

        return self._scenes("drawings", count, make)

    def at_home(self) -> list[PieceSample]:
        def make(number: int) -> PieceSample:
            path, kinds = self._home[number]
            output = run_backbone(load_photo(path).image, self._backbone)
            return sample_of(scenes.unworn(output.rgb, output.tokens, kinds), output)

        return self._kept("home", len(self._home), make)

    def products(self, count: int) -> list[PieceSample]:
        """Returns pieces from home on a plain backdrop, shoes most often, and flat lays of several."""
        home = self.at_home()
        odds = np.array([4 if kinds[0] in ACCESSORIES else len(kinds) == 1 for _, kinds in self._home])

        def scene(rng: Generator) -> Scene:
            sample = home[rng.choice(len(home), p=odds / odds.sum())]
            bits = np.tensordot(1 << np.arange(len(CLASSES)), sample.allowed, 1)
            return Scene.outlined(sample.rgb, bits.repeat(4, axis=0).repeat(4, axis=1), alone=1)

        def make(number: int, rng: Generator) -> Scene:
            if number % 3:
                one = scene(rng)
                return scenes.shop_photo(one, rng) if one.areas() else one
            return scenes.flat_lay([scene(rng) for _ in range(rng.choice((2, 4)))])

        return self._scenes("products", count, make)

    def more_outfits(self) -> list[PieceSample]:
        """Returns the street photos that have only a list of what is worn. The lists skip small things."""
        photos = list(data.more_outfits().items())

        def make(number: int) -> PieceSample:
            path, values = photos[number]
            output = run_backbone(load_photo(path).image, self._backbone)
            shown = [self._names[value][0] for value in values if len(self._names[value]) == 1]
            sample = sample_of(scenes.listed(output.rgb, [*shown, "jewellery"]), output, shown)
            sample.whole[-1] = 0
            return sample

        return self._kept("more-outfits", len(photos), make)

    def bloggers(self, rounds: int) -> list[PieceSample]:
        """Returns the boxed outfits as they are and, in later rounds, reframed and mirrored by turns."""
        dataset = data.bloggers()
        # The val split is left for choosing how maps become boxes.
        photos = [rows for rows in dataset.photo_rows if dataset.splits[rows[0]] == "train"]
        photos = [rows for rows in photos if dataset.box(rows[0])]

        def make(number: int, rng: Generator) -> Scene:
            lap, photo = divmod(number, len(photos))
            rgb = np.asarray(load_photo(dataset.paths[photos[photo][0]]).image)
            boxes = [(dataset.columns["kind"][row], Box(*dataset.boxes[row])) for row in photos[photo]]
            scene = scenes.fully_boxed(rgb, boxes, list(data.BLOGGERS_KINDS.values()))
            if not lap:
                return scene
            return scenes.full_length((scene.mirrored() if lap % 2 else scene).recoloured(rng), rng, studio=0)

        return self._scenes("bloggers", rounds * len(photos), make)

    def catalogue(self, most: int) -> list[PieceSample]:
        """Returns products on white: at most so many of a category, and more of the small kinds."""
        dataset, seen = vocabulary_data.catalogue().take("train", "val").dataset, Counter[str]()
        products = []
        for row in np.random.default_rng(_SEED).permutation(len(dataset)).tolist():
            category = dataset.category(row) or ""
            seen[category] += 1
            if (kinds := _found_kinds(category)) and seen[category] <= most * (1 + (kinds[0] in SMALL_KINDS)):
                products.append((dataset.paths[row], kinds))

        def make(number: int) -> PieceSample:
            path, kinds = products[number]
            output = run_backbone(load_photo(path).image, self._backbone)
            return sample_of(scenes.on_white(output.rgb, kinds), output, kinds if len(kinds) == 1 else ())

        return self._kept("catalogue", len(products), make)

    def deepfashion(self, count: int) -> list[PieceSample]:
        dataset = data.deepfashion()
        rows = [row for row in dataset.rows_in("train").tolist() if _usable(dataset, row)]

        def make(number: int) -> PieceSample:
            row, photo = rows[number], load_photo(dataset.paths[rows[number]])
            kind, output = (
                _found_kinds(str(dataset.category(row)))[0],
                run_backbone(photo.image, self._backbone),
            )
            scale = np.divide(output.rgb.shape[1::-1], (photo.width, photo.height))
            box = Box(*dataset.boxes[row]).scaled(*scale)
            return sample_of(
                scenes.boxed(output.rgb, kind, box, dataset.landmarks[row] * scale), output, [kind]
            )

        return self._kept("deepfashion", min(count, len(rows)), make)

    @cached_property
    def _home(self) -> list[tuple[Path, tuple[str, ...]]]:
        home = data.home_photos()
        labels = [home.schema.categories[index] if index != UNKNOWN else "" for index in home.categories]
        rows = [row for row in home.rows_in("train") if labels[row] in _HOME_KINDS]
        return [(home.paths[row], _HOME_KINDS[labels[row]]) for row in rows]

    def outfit(self, number: int) -> Scene:
        pixels, mask = self._outfits.pixels_and_mask(self._photos[number % len(self._photos)])
        return Scene.outlined(pixels, np.array([class_bits(*names) for names in self._names])[mask], alone=0)

    def _any_outfits(self, count: int, rng: Generator) -> list[Scene]:
        outfits = map(self.outfit, rng.integers(len(self._photos), size=count))
        return [one.mirrored().recoloured(rng) if rng.random() < 0.5 else one for one in outfits]

    def _scenes(self, name: str, count: int, make: Callable[[int, Generator], Scene]) -> list[PieceSample]:
        def sample(number: int) -> PieceSample:
            scene = make(number, np.random.default_rng([_SEED, number, *name.encode()]))
            return sample_of(scene, run_backbone(Image.fromarray(scene.rgb), self._backbone))

        return self._kept(name, count, sample)

    def _kept(self, name: str, count: int, make: Callable[[int], PieceSample]) -> list[PieceSample]:
        """Returns `count` samples, each made once and kept on disk so that a run resumes."""

        def read(number: int) -> PieceSample:
            path = self._work / name / f"{number}.npz"
            if not path.exists():
                sample = make(number)
                with atomic_write(path) as file:
                    np.savez(file, allow_pickle=False, **sample._asdict())
            with np.load(path, allow_pickle=False) as arrays:
                return PieceSample(**arrays)

        samples, progress = [], self._run.progress(f"Scenes: {name}")
        for sample in on_all_cores(read, range(count)):
            samples.append(sample)
            progress(len(samples), count)
        return samples


def _found_kinds(category: str) -> tuple[str, ...]:
    """Returns the kinds that the head may find a category as: its own, if that is outlined."""
    kinds = vocabulary.labels()[category].kinds if category else ()
    return kinds[:1] if kinds and kinds[0] in FOUND_KINDS else tuple(x for x in kinds if x in FOUND_KINDS)


def _usable(dataset: Dataset, row: int) -> bool:
    """Returns whether the row has a category and a box that isn't tiny, as misplaced ones are."""
    box = dataset.box(row)
    return bool(box and min(box.width, box.height) > 40 and dataset.categories[row] != UNKNOWN)
