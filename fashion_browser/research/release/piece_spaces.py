"""Learns the space in which pieces are compared, for each of the two piece heads.

It learns from views of the same pieces in other settings and colours, and as cloth.
"""

from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum, auto
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from PIL import Image, ImageDraw
from scipy import ndimage

from fashion_browser import vocabulary
from fashion_browser.arrays import unit
from fashion_browser.files import write_atomically
from fashion_browser.garments import CLOTHES, FOUND_KINDS, Box
from fashion_browser.imaging.colours import piece_colours
from fashion_browser.imaging.decode import Photo, load_photo
from fashion_browser.inference import finder
from fashion_browser.inference.backbone import BackboneOutput
from fashion_browser.inference.features import PieceFeatures
from fashion_browser.inference.model import Model
from fashion_browser.inference.outlines import MAP_SCALE, coverage
from fashion_browser.inference.spaces import BLOCKS, PIECE
from fashion_browser.inference.store import commercial_model_dir, default_model_dir
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.research import data, vocabulary_data
from fashion_browser.research.release import scenes
from fashion_browser.research.release.piece_heads import PieceData
from fashion_browser.research.release.scenes import Scene, class_bits
from fashion_browser.research.release.text_vectors import attribute_vectors
from fashion_browser.research.release.vocabulary_tags import home_garments
from fashion_browser.research.vocabulary_data import COLUMN, Source
from fashion_browser.training.fitting import Run
from fashion_browser.training.pieces import PieceSample
from fashion_browser.training.saving import crop_invariance, differences_within, pack_arrays, whitened_axes

PRINTS = [name for name in COLUMN if vocabulary.labels()[name].choice == "print"] + ["motif"]
_WATERMARKS = ("© STUDIO", "LOOKBOOK", "spring / summer", "example.com", "LOOK 12")
_LEAST_AREA = 8  # Of a mask, in the maps' pixels.
_SMALLEST_SWATCH = 36  # Pixels of its photo.
_SEED = 1000
# From the inside out.
_GARMENT_LAYERS = ("trousers", "shorts", "skirt", "dress", "top", "outerwear")
_DRESSING = (*_GARMENT_LAYERS, "shoes", "belt", "scarf", "bag", "hat")


class Setting(StrEnum):
    """How a view was made."""

    PHOTO = auto()
    STREET = auto()
    FULL_LENGTH = auto()
    PART_LENGTH = auto()
    CLOSE_UP = auto()
    IN_BOX = auto()
    SHOP_PHOTO = auto()
    PASTED = auto()
    SKETCH = auto()
    SWATCH = auto()


_FRAMINGS: dict[Callable[[Scene, Generator], Scene], Setting] = {
    scenes.full_length: Setting.FULL_LENGTH,
    scenes.in_one_colour: Setting.FULL_LENGTH,
    scenes.part_length: Setting.PART_LENGTH,
    scenes.close_up: Setting.CLOSE_UP,
    scenes.in_box: Setting.IN_BOX,
    scenes.shop_photo: Setting.SHOP_PHOTO,
}


class View(NamedTuple):
    """One piece in one picture."""

    pooled: np.ndarray
    histogram: np.ndarray
    kind: str
    setting: Setting
    piece: str  # Equal for all views of one piece,
    design: str  # and for its colourways too.
    prints: np.ndarray  # A mask of the `PRINTS` that it may have.


class ProductPhoto(NamedTuple):
    view: View
    path: Path
    features: PieceFeatures


_ANY_PRINT = np.ones(len(PRINTS), bool)


class _ViewMaker:
    """Makes views with one model's piece head."""

    def __init__(self, model: Model, run: Run) -> None:
        assert model.piece_finder
        self._model, self._head, self._run = model, model.piece_finder.head, run
        self._scenes = PieceData(model.backbone, run.changed(out=run.job.out.parent / "pieces"))

    def outfits(self) -> Iterator[View]:
        """Yields the street photos' pieces, in each of the piece head's framings."""
        whole = self._scenes.whole()
        for photo, sample in enumerate(whole):
            yield from self._outfit(photo, sample, Setting.STREET, "")
        for frame, setting in _FRAMINGS.items():
            for number, sample in enumerate(self._scenes.framed(frame)):
                is_dyed = number >= len(whole) or frame is scenes.in_one_colour
                yield from self._outfit(number % len(whole), sample, setting, frame.__name__ * is_dyed)

    def _outfit(self, photo: int, sample: PieceSample, setting: Setting, colourway: str) -> Iterator[View]:
        certain = sample.allowed & (sample.allowed.sum(axis=0) == 1)
        masks = dict(zip(FOUND_KINDS, certain, strict=False))
        for kind, pooled, histogram in self._within(sample.output, masks):
            design = f"outfit {photo} {kind}"
            yield View(pooled, histogram, kind, setting, design + colourway, design, _ANY_PRINT)

    def photos(self, source: Source) -> Iterator[ProductPhoto]:
        """Yields the most prominent piece of each training photo. Rows with one item are colourways."""
        dataset = source.take("train").dataset
        prints = dataset.attributes[:, [COLUMN[name] for name in PRINTS]]
        prints = np.where((prints == 1).any(axis=1, keepdims=True), prints == 1, prints != 0)
        with FeatureStore(data.research_library_dir()) as store:
            table = store.collect(self._model, dataset.paths, progress=self._run.progress(dataset.name))
            for row in np.flatnonzero(table.ready).tolist():
                for piece in table.features(row).pieces[:1]:
                    category, path = dataset.category(row), dataset.paths[row]
                    kind = vocabulary.labels()[category].kind if category else piece.kind
                    may_have = prints[row] if prints[row].any() else _ANY_PRINT
                    names = str(path), dataset.items[row]
                    view = View(*self._blocks(piece), kind, Setting.PHOTO, *names, may_have)
                    yield ProductPhoto(view, path, piece)

    def dressed(self, products: Sequence[ProductPhoto], count: int) -> Iterator[View]:
        """Yields products as they look pasted over the pieces of street photos."""
        of_kind = {kind: [photo for photo in products if photo.view.kind == kind] for kind in _DRESSING}

        def views(number: int, rng: Generator) -> Iterator[View]:
            scene = self._scenes.outfit(number)
            scene = scene.mirrored() if rng.random() < 0.5 else scene
            areas = scene.areas()
            if areas.get("outerwear", 0) > areas.get("top", 0) / 2:  # A shop shows a coat closed.
                areas.pop("top", 0)
            boxes = {kind: scene.box(kind) for kind in of_kind if areas.get(kind, 0) > 400}
            worn = {kind: of_kind[kind][rng.integers(len(of_kind[kind]))] for kind in boxes}
            for kind, box in boxes.items():
                scene = _wearing(scene, kind, box, np.asarray(load_photo(worn[kind].path).image))
            scene = (scenes.part_length if rng.random() < 0.2 else scenes.full_length)(scene, rng)
            image = _relit(scene.rgb, rng, 0.04)
            if rng.random() < 0.25:
                place = (rng.uniform((0, 0), (0.6, 0.95)) * image.size).tolist()
                watermark = str(rng.choice(_WATERMARKS))
                ImageDraw.Draw(image).text(place, watermark, "white", font_size=image.height / 25)
            output = self._scenes.encode(image)
            allowed = scene.resized(*np.multiply(output.tokens.shape[1::-1], MAP_SCALE)).allowed
            masks = {kind: allowed == class_bits(kind) for kind in worn}
            for kind, pooled, histogram in self._within(output, masks):
                yield worn[kind].view._replace(pooled=pooled, histogram=histogram, setting=Setting.PASTED)

        return self._seeded("Dressing", count, views)

    def swatches(self, photos: Sequence[ProductPhoto], count: int) -> Iterator[View]:
        """Yields squares of cloth from the middle of garments, with rare prints as often as may be."""
        garments = [photo for photo in photos if photo.view.kind in CLOTHES]
        prints = np.array([garment.view.prints for garment in garments])
        _sets, numbers, counts = np.unique(prints, axis=0, return_inverse=True, return_counts=True)
        odds = counts[numbers] ** -0.6 * np.where(prints.sum(axis=1) == 1, 1, 0.3)

        def views(_number: int, rng: Generator) -> Iterator[View]:
            view, path, piece = garments[rng.choice(len(garments), p=odds / odds.sum())]
            if cloth := _cloth(load_photo(path, None).image, piece, rng):
                output = self._scenes.encode(_relit(np.asarray(cloth), rng, 0.15))
                histogram = piece_colours(output.rgb, np.ones((1, 1), np.float32))[1]
                yield view._replace(pooled=unit(output.pooled), histogram=histogram, setting=Setting.SWATCH)

        return self._seeded("Cutting swatches", count, views)

    def sketches(self, products: Sequence[ProductPhoto], count: int) -> Iterator[View]:
        """Yields products as line drawings."""

        def views(_number: int, rng: Generator) -> Iterator[View]:
            view, path, _piece = products[int(rng.integers(len(products)))]
            drawing = data.line_drawing(load_photo(path).image)
            for piece in self._model.extract(Photo(drawing, *drawing.size), background=True).pieces[:1]:
                pooled, histogram = self._blocks(piece)
                yield View(pooled, histogram, view.kind, Setting.SKETCH, view.piece, view.design, _ANY_PRINT)

        return self._seeded("Sketching", count, views)

    def _blocks(self, piece: PieceFeatures) -> tuple[np.ndarray, np.ndarray]:
        """Returns a found piece's pooled vector and colour histogram."""
        layout, vector = self._model.card.layout, piece.features.vector.astype(np.float32)
        return unit(vector[layout.pooled]), vector[layout.colour]

    def _within(
        self, output: BackboneOutput, masks: dict[str, np.ndarray]
    ) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """Yields the kind, pooled vector and colour histogram of each mask that is large enough."""
        masks = {kind: mask.astype(np.float32) for kind, mask in masks.items() if mask.sum() >= _LEAST_AREA}
        if masks:
            pooled = unit(self._head.pool(output, np.stack([coverage(mask) for mask in masks.values()])))
            for (kind, mask), vector in zip(masks.items(), pooled, strict=True):
                yield kind, vector, piece_colours(output.rgb, mask)[1]

    def _seeded(self, stage: str, count: int, views: Callable[..., Iterator[View]]) -> Iterator[View]:
        def make(number: int) -> list[View]:
            return list(views(number, np.random.default_rng([_SEED, number])))

        return chain.from_iterable(self._run.map(stage, make, range(count)))


def _wearing(outfit: Scene, kind: str, box: Box, product: np.ndarray) -> Scene:
    """Returns the outfit with a product, photographed on white, in place of its piece in that box."""
    inside = ndimage.binary_fill_holes(np.abs(product - np.median(product[0], axis=0)).max(axis=2) > 12)
    if not inside.any():
        return outfit
    is_old_piece = (outfit.allowed == class_bits(kind))[..., None]
    rgb = np.where(is_old_piece, np.median(product[inside], axis=0), outfit.rgb)
    allowed = np.where(inside, class_bits(kind), scenes.BACKDROP)
    cut_out = Scene.outlined(product, allowed, single_piece=1).only(kind)
    # Clothes take the body's shape, and other things keep their own.
    size = np.array([box.width, box.height])
    size = size if kind in CLOTHES else np.multiply(cut_out.size, (size / cut_out.size).prod() ** 0.5)
    x, y = (np.add(box[:2], box[2:]) - size) / 2
    dressed = Scene.outlined(rgb.astype(np.uint8), outfit.allowed, 0).pasted(cut_out.resized(*size), x, y)
    return Scene.outlined(dressed.rgb, dressed.allowed, single_piece=0)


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


def _relit(rgb: np.ndarray, rng: Generator, tint: float) -> Image.Image:
    """Returns the picture under another, uneven light."""
    y, x = (np.linspace(-1, 1, side) + rng.normal(0, 0.3) for side in rgb.shape[:2])
    falloff = 1 - rng.uniform(0, 2 * tint) * (x**2 + y[:, None] ** 2)
    light = falloff[..., None] * (1 - np.abs(rng.normal(0, tint, 3)))
    return Image.fromarray((rgb * light).clip(0, 255).astype(np.uint8))


_CUT, _CLOTH, _COLOUR = 159, 40, 32  # The blocks' sizes. With the prints, they make 256.
_SHARES = (0.56, 0.26, 0.06, 0.12)  # Of a score: cut, cloth, print and colour.
_MOVES = 24  # So many directions that only tell a photo's setting are taken out.
_FEWEST_PIECES = 20  # A kind needs more than this in a setting for its mean there to count.
_TEXT_SCALE = 70  # Turns a cosine with a print's name into a logit.
_PULL = 2e-5  # The penalty on print weights that leave those names.


def space_arrays(views: Sequence[View]) -> dict[str, np.ndarray]:
    """Returns the space's arrays. Its cut finds a design in any colourway, and the whole finds one piece."""
    pooled, histograms, kinds, settings, pieces, designs, prints = map(np.array, zip(*views, strict=True))
    pieces, designs = (np.unique(names, return_inverse=True)[1] for names in (pieces, designs))
    mean, histograms, whole = pooled.mean(axis=0), histograms.astype(np.float32), settings != Setting.SWATCH
    invariance = crop_invariance(pooled[whole], pieces[whole])
    directions = np.linalg.svd(_moves(pooled, kinds, settings) @ invariance, full_matrices=False)[2][:_MOVES]
    invariance = invariance - invariance @ directions.T @ directions
    axes = invariance @ whitened_axes(pooled @ invariance, _CUT + _CLOTH, whitening=0.1)

    # The directions in which colourways differ most are the cloth, and the others the cut.
    dyed = np.isin(settings, (Setting.PHOTO, Setting.FULL_LENGTH))
    differences = differences_within(pooled[dyed] @ axes, designs[dyed])
    cut, cloth = np.hsplit(axes @ np.linalg.eigh(differences.T @ differences)[1], [_CUT])

    print_axes, bias = _print_classifier(pooled - mean, prints)
    colour = np.linalg.eigh(histograms.T @ histograms)[1][:, -_COLOUR:]
    arrays = {"piece_shares": np.array(_SHARES), "piece_print_bias": bias}
    for name, values in zip(BLOCKS[PIECE], (cut, cloth, print_axes, colour), strict=True):
        arrays[f"{name}_mean"] = np.zeros(len(colour)) if values is colour else mean
        arrays[f"{name}_axes"] = values
    return {name: values.astype(np.float16) for name, values in arrays.items()}


def _moves(pooled: np.ndarray, kinds: np.ndarray, settings: np.ndarray) -> np.ndarray:
    """Returns how each kind's mean vector moves from the street to each other setting."""
    moves = []
    for kind in np.unique(kinds):
        street = (kinds == kind) & (settings == Setting.STREET)
        for setting in (Setting.PHOTO, Setting.PART_LENGTH, Setting.CLOSE_UP, Setting.SHOP_PHOTO):
            other = (kinds == kind) & (settings == setting)
            if min(street.sum(), other.sum()) > _FEWEST_PIECES:
                moves.append(pooled[other].mean(axis=0) - pooled[street].mean(axis=0))
    return np.reshape(moves, (-1, pooled.shape[1]))


def _print_classifier(vectors: np.ndarray, prints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns weights and biases. They are pulled towards the prints' names, which alone serve a rare one."""
    text = attribute_vectors()[[COLUMN[name] for name in PRINTS]]
    known = ~prints.all(axis=1)
    inputs, allowed, start = map(torch.from_numpy, (vectors[known], prints[known], _TEXT_SCALE * text.T))
    change, bias = (torch.zeros(shape, requires_grad=True) for shape in (start.shape, (len(PRINTS),)))
    optimizer = torch.optim.LBFGS([change, bias], max_iter=80, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        picks = (inputs @ (start + change) + bias).log_softmax(1).masked_fill(~allowed, -1e4).logsumexp(1)
        total = -picks.sum() / max(len(picks), 1) + _PULL * (change.square().sum() + 50 * bias.square().sum())
        total.backward()
        return total

    optimizer.step(loss)
    return (start + change).numpy(force=True), bias.numpy(force=True)


def _free_views(run: Run) -> list[View]:
    views = _ViewMaker(Model(commercial_model_dir()), run)
    # The home photos' items are senders, so each photo is a design.
    home = [photo.view._replace(design=photo.view.piece) for photo in views.photos(home_garments(run))]
    return [*views.outfits(), *home]


def _research_views(run: Run) -> list[View]:
    views = _ViewMaker(Model(default_model_dir()), run)
    products = list(views.photos(vocabulary_data.catalogue()))
    photos = [*products, *views.photos(vocabulary_data.prints())]
    made = *views.dressed(products, 2200), *views.swatches(photos, 2000), *views.sketches(products, 900)
    return [*views.outfits(), *(photo.view for photo in photos), *made]


def write_piece_spaces(run: Run) -> None:
    for name, views in ((finder.COMMERCIAL_HEAD, _free_views), (finder.DEFAULT_HEAD, _research_views)):
        write_atomically(finder.space_file(name), pack_arrays(space_arrays(views(run))))
