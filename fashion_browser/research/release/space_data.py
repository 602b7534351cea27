"""What the piece search spaces learn from: the same pieces in other settings and colours, and as cloth."""

from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum, auto
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw
from scipy import ndimage

from fashion_browser import vocabulary
from fashion_browser.garments import CLOTHES, FOUND_KINDS, Box
from fashion_browser.imaging.colours import piece_colours
from fashion_browser.imaging.decode import Photo, load_photo
from fashion_browser.inference.backbone import BackboneOutput
from fashion_browser.inference.features import PieceFeatures
from fashion_browser.inference.model import Model
from fashion_browser.inference.outlines import CELL, coverage
from fashion_browser.inference.spaces import unit
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.research import data
from fashion_browser.research.data import line_drawing
from fashion_browser.research.release import piece_scenes as scenes
from fashion_browser.research.release.piece_data import PieceData, run_backbone
from fashion_browser.research.release.piece_scenes import Scene, class_bits
from fashion_browser.research.vocabulary_data import COLUMN, Source
from fashion_browser.training.fitting import Run
from fashion_browser.workers import on_all_cores

PRINTS = [name for name in COLUMN if vocabulary.labels()[name].choice == "print"] + ["motif"]
_WATERMARKS = ("© STUDIO", "LOOKBOOK", "spring / summer", "example.com", "LOOK 12")
_FEWEST_PIXELS = 8
_SMALLEST_SWATCH = 36  # Pixels of its photo.
_SEED = 1000
# From the inside out.
_DRESSING = (
    "trousers",
    "shorts",
    "skirt",
    "dress",
    "top",
    "outerwear",
    "shoes",
    "belt",
    "scarf",
    "bag",
    "hat",
)


class Setting(StrEnum):
    """How a view was made. Those of the street photos are named as their framings are."""

    PHOTO = auto()
    STREET = auto()
    FULL_LENGTH = auto()
    IN_ONE_COLOUR = FULL_LENGTH
    PART_LENGTH = auto()
    CLOSE_UP = auto()
    IN_BOX = auto()
    SHOP_PHOTO = auto()
    PASTED = auto()
    SKETCH = auto()
    SWATCH = auto()


class View(NamedTuple):
    """One piece in one picture."""

    pooled: np.ndarray
    histogram: np.ndarray
    kind: str
    setting: Setting
    piece: str  # Equal for all views of one piece,
    design: str  # and for its colourways too.
    prints: np.ndarray  # A mask of the `PRINTS` that it may have.


class Photographed(NamedTuple):
    view: View
    path: Path
    found: PieceFeatures


_ANY_PRINT = np.ones(len(PRINTS), bool)


class SpaceData:
    def __init__(self, model: Model, run: Run) -> None:
        assert model.finder
        self._model, self._head, self._run = model, model.finder.head, run
        self._scenes = PieceData(model.backbone, run.within(run.job.out.parent / "pieces"))

    def outfits(self) -> list[View]:
        """Returns the street photos' pieces, in each of the piece head's framings."""
        whole, views = self._scenes.whole(), []
        framings = (
            scenes.full_length,
            scenes.in_one_colour,
            scenes.part_length,
            scenes.close_up,
            scenes.in_box,
        )
        for frame in (None, *framings, scenes.shop_photo):
            setting = Setting[frame.__name__.upper()] if frame else Setting.STREET
            rounds = 2 if frame in (scenes.full_length, scenes.in_box) else 1
            for number, sample in enumerate(self._scenes.framed(frame, rounds) if frame else whole):
                lap, photo = divmod(number, len(whole))
                dye = f"{frame and frame.__name__}" if lap or frame is scenes.in_one_colour else ""
                masks = dict(
                    zip(FOUND_KINDS, sample.allowed & (sample.allowed.sum(axis=0) == 1), strict=False)
                )
                for kind, pooled, histogram in self._outlined(sample.output, masks):
                    design = f"outfit {photo} {kind}"
                    views.append(View(pooled, histogram, kind, setting, design + dye, design, _ANY_PRINT))
        return views

    def photographed(self, source: Source) -> list[Photographed]:
        """Returns the most prominent piece of each photo. Rows with one item are colourways."""
        dataset, found = source.dataset, []
        prints = dataset.attributes[:, [COLUMN[name] for name in PRINTS]]
        prints = np.where((prints == 1).any(axis=1, keepdims=True), prints == 1, (prints != 0))
        with FeatureStore(data.research_library_dir()) as store:
            table = store.collect(self._model, dataset.paths, progress=self._run.progress(dataset.name))
            for row in np.flatnonzero(table.ready).tolist():
                for piece in table.features(row).pieces[:1]:
                    category, path = dataset.category(row), dataset.paths[row]
                    kind = vocabulary.labels()[category].kind if category else piece.kind
                    may_have = prints[row] if prints[row].any() else _ANY_PRINT
                    view = self._view(piece, kind, str(path), dataset.items[row], may_have)
                    found.append(Photographed(view, path, piece))
        return found

    def dressed(self, products: Sequence[Photographed], count: int) -> list[View]:
        """Returns products as they look pasted over the pieces of street photos."""
        of_kind = {kind: [x for x in products if x.view.kind == kind] for kind in _DRESSING}

        def views(number: int, rng: Generator) -> Iterator[View]:
            scene = self._scenes.outfit(number)
            scene, areas = scene.mirrored() if rng.random() < 0.5 else scene, scene.areas()
            if areas.get("outerwear", 0) > areas.get("top", 0) / 2:  # A shop shows a coat closed.
                areas.pop("top", 0)
            kinds = [kind for kind in _DRESSING if areas.get(kind, 0) > 400]
            worn = {kind: of_kind[kind][rng.integers(len(of_kind[kind]))] for kind in kinds}
            for kind, box in [(kind, scene.box(kind)) for kind in kinds]:
                scene = _wearing(scene, kind, box, np.asarray(load_photo(worn[kind].path).image))
            scene = (scenes.part_length if rng.random() < 0.2 else scenes.full_length)(scene, rng)
            image = Image.fromarray(_relit(scene.rgb, rng, 0.04))
            if rng.random() < 0.25:
                place, text = (
                    (rng.uniform((0, 0), (0.6, 0.95)) * image.size).tolist(),
                    rng.choice(_WATERMARKS),
                )
                ImageDraw.Draw(image).text(place, str(text), "white", font_size=image.height / 25)
            output = run_backbone(image, self._model.backbone)
            allowed = scene.resized(*np.multiply(output.tokens.shape[1::-1], CELL)).allowed
            for kind, pooled, histogram in self._outlined(
                output, {x: allowed == class_bits(x) for x in worn}
            ):
                yield worn[kind].view._replace(pooled=pooled, histogram=histogram, setting=Setting.PASTED)

        return self._made("Dressing", count, views)

    def swatches(self, garments: Sequence[Photographed], count: int) -> list[View]:
        """Returns squares of cloth from the middle of garments, with rare prints as often as may be."""
        garments = [x for x in garments if x.view.kind in CLOTHES]
        prints = np.array([x.view.prints for x in garments])
        _sets, numbers, counts = np.unique(prints, axis=0, return_inverse=True, return_counts=True)
        odds = counts[numbers] ** -0.6 * np.where(prints.sum(axis=1) == 1, 1, 0.3)

        def views(_number: int, rng: Generator) -> Iterator[View]:
            view, path, piece = garments[rng.choice(len(garments), p=odds / odds.sum())]
            if cloth := _cloth(load_photo(path, None).image, piece, rng):
                output = run_backbone(
                    Image.fromarray(_relit(np.asarray(cloth), rng, 0.15)), self._model.backbone
                )
                histogram = piece_colours(output.rgb, np.ones((1, 1), np.float32))[1]
                yield view._replace(pooled=unit(output.pooled), histogram=histogram, setting=Setting.SWATCH)

        return self._made("Cutting swatches", count, views)

    def sketches(self, products: Sequence[Photographed], count: int) -> list[View]:
        """Returns products as line drawings."""

        def views(_number: int, rng: Generator) -> Iterator[View]:
            view, path, _piece = products[int(rng.integers(len(products)))]
            drawing = line_drawing(load_photo(path).image)
            for piece in self._model.extract(Photo(drawing, *drawing.size), background=True).pieces[:1]:
                yield self._view(piece, view.kind, view.piece, view.design, _ANY_PRINT)._replace(
                    setting=Setting.SKETCH
                )

        return self._made("Sketching", count, views)

    def _view(self, piece: PieceFeatures, kind: str, name: str, design: str, prints: np.ndarray) -> View:
        layout, vector = self._model.card.layout, piece.features.vector.astype(np.float32)
        return View(
            unit(vector[layout.pooled]), vector[layout.colour], kind, Setting.PHOTO, name, design, prints
        )

    def _outlined(
        self, output: BackboneOutput, masks: dict[str, np.ndarray]
    ) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """Yields the kind, pooled vector and colour histogram of each mask that is large enough."""
        if masks := {
            kind: mask.astype(np.float32) for kind, mask in masks.items() if mask.sum() >= _FEWEST_PIXELS
        }:
            pooled = unit(self._head.pool(output, np.stack([coverage(mask) for mask in masks.values()])))
            for (kind, mask), vector in zip(masks.items(), pooled, strict=True):
                yield kind, vector, piece_colours(output.rgb, mask)[1]

    def _made(self, stage: str, count: int, views: Callable[[int, Generator], Iterator[View]]) -> list[View]:
        def make(number: int) -> list[View]:
            return list(views(number, np.random.default_rng([_SEED, number])))

        made, progress = [], self._run.progress(stage)
        for some in on_all_cores(make, range(count)):
            made.append(some)
            progress(len(made), count)
        return list(chain.from_iterable(made))


def _wearing(outfit: Scene, kind: str, box: Box, product: np.ndarray) -> Scene:
    """Returns the outfit with a product, photographed on white, in place of its piece in that box."""
    inside = ndimage.binary_fill_holes(np.abs(product - np.median(product[0], axis=0)).max(axis=2) > 12)
    if not inside.any():
        return outfit
    rgb = np.where(
        (outfit.allowed == class_bits(kind))[..., None], np.median(product[inside], axis=0), outfit.rgb
    )
    cut_out = Scene.outlined(product, np.where(inside, class_bits(kind), scenes.BACKDROP), alone=1).only(kind)
    # Clothes take the body's shape, and other things keep their own.
    size = np.array([box.width, box.height])
    size = size if kind in CLOTHES else np.multiply(cut_out.size, (size / cut_out.size).prod() ** 0.5)
    x, y = (np.add(box[:2], box[2:]) - size) / 2
    dressed = Scene.outlined(rgb.astype(np.uint8), outfit.allowed, 0).pasted(cut_out.resized(*size), x, y)
    return Scene.outlined(dressed.rgb, dressed.allowed, alone=0)


def _cloth(photo: Image.Image, piece: PieceFeatures, rng: Generator) -> Image.Image | None:
    """Returns a square within the piece, turned at random, unless it would be too small."""
    box = Box(*map(round, piece.box.scaled(*photo.size)))
    mask = np.asarray(Image.fromarray(piece.mask).resize((max(int(box.width), 1), max(int(box.height), 1))))
    room = ndimage.distance_transform_edt(np.pad(mask > 160, 1))
    y, x = np.add(np.unravel_index(room.argmax(), room.shape), (box.y1, box.x1)).tolist()
    if (half := 0.7 * room.max()) < _SMALLEST_SWATCH / 2:
        return None
    half = max(half * rng.uniform(0.5, 1), _SMALLEST_SWATCH / 2)
    turned = photo.rotate(rng.choice((0, rng.uniform(0, 360))), Image.Resampling.BICUBIC, center=(x, y))
    return turned.crop((x - half, y - half, x + half, y + half))


def _relit(rgb: np.ndarray, rng: Generator, tint: float) -> np.ndarray:
    """Returns the picture under another, uneven light."""
    y, x = np.meshgrid(
        *(np.linspace(-1, 1, side) + rng.normal(0, 0.3) for side in rgb.shape[:2]), indexing="ij"
    )
    light = (1 - rng.uniform(0, 2 * tint) * (x**2 + y**2))[..., None] * (1 - np.abs(rng.normal(0, tint, 3)))
    return (rgb * light).clip(0, 255).astype(np.uint8)
