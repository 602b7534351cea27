"""The scenes that the piece heads learn from: labelled photos, reframed and combined.

Street photos are all full length and centred, so these functions make the other photos that archives hold.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter

from fashion_browser import vocabulary
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.demo.designs import choose_design
from fashion_browser.demo.outfits import choose_accessory, choose_outfit, draw_accessory, draw_outfit
from fashion_browser.demo.scenes import Picture, draw_flat, draw_scene
from fashion_browser.demo.sketch import SEGMENTS
from fashion_browser.files import atomic_write
from fashion_browser.garments import ACCESSORIES, CLOTHES, FOUND_KINDS, Box
from fashion_browser.imaging.colours import rgb_to_lab
from fashion_browser.imaging.decode import Photo, load_photo
from fashion_browser.imaging.preprocess import Preprocessing
from fashion_browser.inference.backbone import Backbone, BackboneOutput
from fashion_browser.inference.outlines import CELL, CLASSES
from fashion_browser.inference.spaces import unit
from fashion_browser.progress import Progress
from fashion_browser.research import data
from fashion_browser.training.fitting import Run
from fashion_browser.training.landmarks import BODY_OUTLINE
from fashion_browser.training.token_cache import Tokens
from fashion_browser.training.views import Crop
from fashion_browser.workers import cores

ANYTHING = 2 ** len(CLASSES) - 1


def class_bits(*classes: str) -> int:
    """Returns a set of classes as bits."""
    return sum(1 << CLASSES.index(name) for name in classes)


BACKDROP, BODY = class_bits("backdrop"), class_bits("body")


@dataclass(frozen=True, eq=False)
class Scene:
    """A picture in which each pixel has the set of classes that it may be: an outline, or a weak label."""

    rgb: np.ndarray  # (height, width, 3)
    allowed: np.ndarray  # (height, width) uint16 of `class_bits`.
    wearers: np.ndarray  # (height, width) uint8: each person or product has a number; 0 is none or unknown.
    alone: float = np.nan  # 1 for a photo of one piece, 0 for an outfit, NaN where that is arguable.

    @classmethod
    def empty(cls, rgb: np.ndarray) -> "Scene":
        return cls(rgb, np.full(rgb.shape[:2], BACKDROP, np.uint16), np.zeros(rgb.shape[:2], np.uint8))

    @classmethod
    def outlined(cls, rgb: np.ndarray, allowed: np.ndarray, alone: float) -> "Scene":
        """Returns the scene of one person or product."""
        return cls(rgb, allowed.astype(np.uint16), (allowed & BACKDROP == 0).astype(np.uint8), alone)

    @property
    def size(self) -> tuple[int, int]:
        return self.rgb.shape[1], self.rgb.shape[0]

    def areas(self) -> dict[str, int]:
        """Returns the area in pixels of each kind that it certainly shows."""
        counts = np.bincount(self.allowed.ravel(), minlength=ANYTHING + 1)
        return {kind: int(counts[class_bits(kind)]) for kind in FOUND_KINDS if counts[class_bits(kind)]}

    def box(self, kind: str | None = None) -> Box:
        rows, columns = np.nonzero(self.allowed == class_bits(kind) if kind else self.wearers)
        return Box(columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)

    def cropped(self, box: Box) -> "Scene":
        x1, y1, x2, y2 = map(round, box.clipped(*self.size))
        return self._indexed(np.s_[y1:y2, x1:x2])

    def mirrored(self) -> "Scene":
        return self._indexed(np.s_[:, ::-1])

    def _indexed(self, place: tuple[slice, slice]) -> "Scene":
        return Scene(self.rgb[place], self.allowed[place], self.wearers[place], self.alone)

    def resized(self, width: float, height: float) -> "Scene":
        size = max(round(width), 1), max(round(height), 1)
        rgb = Image.fromarray(self.rgb).resize(size, Image.Resampling.BICUBIC)
        allowed, wearers = (
            np.asarray(Image.fromarray(layer).resize(size, Image.Resampling.NEAREST))
            for layer in (self.allowed, self.wearers)
        )
        return Scene(np.asarray(rgb), allowed, wearers, self.alone)

    def turned(self, degrees: float) -> "Scene":
        """Returns a cut-out rotated. The corners that this adds are backdrop."""
        rgb = Image.fromarray(self.rgb).rotate(degrees, Image.Resampling.BILINEAR, expand=True)
        allowed, wearers = (
            np.asarray(Image.fromarray(layer).rotate(degrees, expand=True))
            for layer in (self.allowed, self.wearers)
        )
        return Scene(np.asarray(rgb), np.where(allowed, allowed, BACKDROP), wearers)

    def recoloured(self, rng: np.random.Generator) -> "Scene":
        """Returns it in other colours, with the skin's hue left alone."""
        dyed = np.where((self.allowed == BODY)[..., None], self.rgb, self.rgb[..., rng.permutation(3)])
        image = Image.fromarray(dyed)
        for change in (ImageEnhance.Color, ImageEnhance.Brightness, ImageEnhance.Contrast):
            image = change(image).enhance(rng.uniform(0.7, 1.35))
        return replace(self, rgb=np.asarray(image))

    def only(self, kind: str) -> "Scene":
        """Returns one piece as a cut-out."""
        return replace(self, wearers=(self.allowed == class_bits(kind)).astype(np.uint8)).cropped(
            self.box(kind)
        )

    def pasted(self, cut_out: "Scene", x: float, y: float) -> "Scene":
        """Returns it with the cut-out added as one more wearer, from this top left corner."""
        x, y = round(x), round(y)
        cut_out = cut_out.cropped(Box(-x, -y, self.size[0] - x, self.size[1] - y))
        x, y = max(x, 0), max(y, 0)
        place = np.s_[y : y + cut_out.size[1], x : x + cut_out.size[0]]
        inside = cut_out.wearers > 0
        edge = Image.fromarray(inside.astype(np.uint8) * 255).filter(ImageFilter.GaussianBlur(0.7))
        alpha = np.asarray(edge)[..., None] / 255
        rgb, allowed, wearers = self.rgb.copy(), self.allowed.copy(), self.wearers.copy()
        rgb[place] = rgb[place] * (1 - alpha) + cut_out.rgb * alpha
        allowed[place][inside] = cut_out.allowed[inside]
        wearers[place][inside] = self.wearers.max() + 1
        return Scene(rgb, allowed, wearers, self.alone)


def joined(scenes: list[Scene], axis: int) -> Scene:
    """Joins scenes side by side along axis 1, or one above the other along axis 0."""
    side = min(scene.size[axis] for scene in scenes)
    scenes = [scene.resized(*np.multiply(scene.size, side / scene.size[axis])) for scene in scenes]
    firsts = np.cumsum([0, *(int(scene.wearers.max()) for scene in scenes[:-1])]).tolist()
    wearers = [np.where(s.wearers, s.wearers + first, 0) for s, first in zip(scenes, firsts, strict=True)]
    return Scene(
        np.concatenate([scene.rgb for scene in scenes], axis),
        np.concatenate([scene.allowed for scene in scenes], axis),
        np.concatenate(wearers, axis).astype(np.uint8),
        alone=0,
    )


# Width over height. Few shapes, since a batch has one.
SHAPES = (9 / 14, 10 / 14, 1, 14 / 10)
_SIDE = 448


def plain(width: float, height: float, rng: Generator) -> Scene:
    """Returns a studio's backdrop: white, or a pale sweep."""
    shade = np.full(3, 255) if rng.random() < 0.55 else rng.uniform(170, 245) + rng.uniform(-10, 10, 3)
    sweep = np.linspace(1, 1 if shade[0] == 255 else rng.uniform(0.85, 1), round(height))
    return Scene.empty(np.tile(sweep[:, None, None] * shade, (1, round(width), 1)).astype(np.uint8))


def street(outfit: Scene, width: float, height: float) -> Scene:
    """Returns an empty street, stretched from what lies to either side of the wearer."""
    box = outfit.box()
    sides = np.hstack([outfit.rgb[:, int(box.x2) - 1 :], outfit.rgb[:, : int(box.x1) + 1]])
    stretched = Image.fromarray(sides).resize((round(width), round(height)))
    return Scene.empty(np.asarray(stretched.filter(ImageFilter.GaussianBlur(0.6))))


def in_studio(outfit: Scene, rng: Generator) -> Scene:
    return replace(plain(*outfit.size, rng).pasted(outfit, 0, 0), alone=outfit.alone)


def _framed(scene: Scene, box: Box, shape: float) -> Scene:
    """Crops to the box, widened or heightened to that shape as far as the scene allows."""
    width, height = max(box.width, box.height * shape), max(box.height, box.width / shape)
    x, y = (box.x1 + box.x2 - width) / 2, (box.y1 + box.y2 - height) / 2
    x, y = np.clip((x, y), 0, np.maximum(np.subtract(scene.size, (width, height)), 0))
    return scene.cropped(Box(x, y, x + width, y + height))


def full_length(outfit: Scene, rng: Generator) -> Scene:
    box = outfit.box().padded(rng.uniform(0, 0.12))
    shift = rng.uniform(-0.3, 0.3) * box.width
    scene = in_studio(outfit, rng) if rng.random() < 0.25 else outfit
    return _framed(scene, box._replace(x1=box.x1 + shift, x2=box.x2 + shift), rng.choice(SHAPES[:2]))


def part_length(outfit: Scene, rng: Generator) -> Scene:
    """Crops from the head down, mostly, or from the waist to the floor."""
    box, studio = outfit.box(), rng.random() < 0.4
    low, high = (rng.uniform(-0.06, 0.1), rng.uniform(0.42, 0.85))
    if rng.random() < 0.25:
        low, high = rng.uniform(0.3, 0.5), 1.04
    cut = box._replace(y1=box.y1 + low * box.height, y2=box.y1 + high * box.height)
    scene = _framed(in_studio(outfit, rng) if studio else outfit, cut, rng.choice(SHAPES[:3]))
    return _marked_alone(scene, 0.78 if studio else 0.92)


def close_up(outfit: Scene, rng: Generator) -> Scene:
    kind = _any_kind(outfit, rng, accessories=0.7)
    box = outfit.box(kind).padded(rng.uniform(0 if kind in ACCESSORIES else -0.25, 0.15))
    scene = _framed(in_studio(outfit, rng) if rng.random() < 0.5 else outfit, box, rng.choice(SHAPES[1:3]))
    return _marked_alone(scene, 0.72)


def _marked_alone(scene: Scene, share: float) -> Scene:
    """Marks the scene as a photo of one piece if that has this share of all pieces' pixels."""
    areas = scene.areas().values()
    largest = max(areas, default=0) / max(sum(areas), 1)
    return replace(scene, alone=1 if largest >= share else 0 if largest < 0.66 else np.nan)


def _any_kind(outfit: Scene, rng: Generator, accessories: float) -> str:
    areas = outfit.areas()
    # Fragments of a top under a jacket are no product.
    odds = np.array(
        [
            (accessories if kind in ACCESSORIES else 1)
            * (area / outfit.box(kind).area) ** 2
            * min(area, 1500)
            for kind, area in areas.items()
        ]
    )
    return str(rng.choice(list(areas), p=odds / odds.sum()))


def shop_photo(outfit: Scene, rng: Generator, kind: str | None = None) -> Scene:
    """Returns one piece, cut out and laid on a plain backdrop."""
    piece = outfit.only(kind or _any_kind(outfit, rng, accessories=1.3))
    if rng.random() < 0.2:
        piece = piece.turned(rng.uniform(-20, 20))
    shape = min(SHAPES, key=lambda shape: abs(np.log(shape * piece.size[1] / piece.size[0])))
    width, height = _canvas(1 if rng.random() < 0.3 else shape)
    scale = rng.uniform(0.72, 1) * min(width / piece.size[0], height / piece.size[1])
    piece = piece.resized(*np.multiply(piece.size, scale))
    x, y = np.subtract((width, height), piece.size) / 2
    return replace(plain(width, height, rng).pasted(piece, x, y), alone=1)


def _canvas(shape: float) -> tuple[float, float]:
    return _SIDE * min(shape, 1), _SIDE / max(shape, 1)


def far_or_together(outfits: Sequence[Scene], rng: Generator) -> Scene:
    """Returns one person anywhere in a wide view, or several in a row."""
    count = len(outfits)
    width, height = _canvas(rng.choice(SHAPES[(0, 1, 2, 3)[min(count, 4) - 1] :]))
    scene = street(outfits[0], width, height) if rng.random() < 0.75 else plain(width, height, rng)
    tall = height * (rng.uniform(0.45, 0.85) if count == 1 else rng.uniform(0.7, 1))
    if count in (2, 3) and rng.random() < 0.35:
        tall = min(height * rng.uniform(1.1, 1.7), 3.2 * width / count)
    places = (np.arange(count) + 0.5 + rng.uniform(-1, 1, count) * (0.3 if count == 1 else 0.12)) / count
    top = rng.uniform(0, max(height - tall, 0.05 * height))
    for index in rng.permutation(count):
        person = outfits[index].cropped(outfits[index].box())
        person = person.resized(*np.multiply(person.size, tall * rng.uniform(0.9, 1.03) / person.size[1]))
        scene = scene.pasted(person, places[index] * width - person.size[0] / 2, top + tall - person.size[1])
    return replace(scene, alone=0)


def side_by_side(outfits: Sequence[Scene], rng: Generator) -> Scene:
    margin = rng.uniform(0.05, 0.6)
    return joined([outfit.cropped(outfit.box().padded(margin)) for outfit in outfits], axis=1)


def flat_lay(products: Sequence[Scene]) -> Scene:
    """Returns two products beside each other, or four in a square."""
    rows = [joined(list(products[start : start + 2]), axis=1) for start in range(0, len(products), 2)]
    return joined(rows, axis=0)


def drawn(picture: Picture) -> Scene:
    classes = [class_bits(name) if name in FOUND_KINDS else BODY for name in SEGMENTS[1:]]
    allowed = np.array([BACKDROP, *classes])[picture.segments]
    pieces = set(np.unique(allowed).tolist()) - {BACKDROP, BODY}
    return Scene.outlined(np.asarray(picture.image.convert("RGB")), allowed, alone=len(pieces) == 1)


def unworn(rgb: np.ndarray, tokens: np.ndarray, kinds: tuple[str, ...]) -> Scene:
    """Guesses one piece's outline, by spreading labels to alike cells from the middle and the corners."""
    rows, columns, channels = tokens.shape
    looks = tokens.reshape(rows * columns, -1)[:, : channels // 3]  # The earliest layer is the most local.
    looks = unit((looks - looks.mean(axis=0)) / (looks.std(axis=0) + 0.05))
    small = Image.fromarray(rgb).resize((columns, rows), Image.Resampling.BOX)
    lab = rgb_to_lab(np.asarray(small).reshape(-1, 3)) * (0.5, 1, 1)
    alike = np.exp(looks @ looks.T / 0.12) * (0.1 + np.exp(-((lab[:, None] - lab) ** 2).sum(axis=2) / 200))
    np.fill_diagonal(alike, 0)
    reach = np.hypot(*((np.indices((rows, columns)).reshape(2, -1).T + 0.5) / (rows, columns) * 2 - 1).T)
    steps = np.eye(len(alike)) - 0.9 * alike / alike.sum(axis=1, keepdims=True)
    lean = np.linalg.solve(steps, (0.82 - reach).clip(-0.4, 0.4))
    lean = (lean - (np.median(lean[reach < 0.4]) + np.median(lean[reach > 1.1])) / 2) / lean.std()
    cells = Image.fromarray(lean.reshape(rows, columns).astype(np.float32))
    lean = np.asarray(cells.resize(rgb.shape[1::-1], Image.Resampling.BICUBIC))
    return Scene.outlined(rgb, class_bits(*kinds) * (lean > -0.3) | BACKDROP * (lean < 0.45), alone=1)


def boxed(rgb: np.ndarray, kind: str, box: Box, landmarks: np.ndarray) -> Scene:
    """Returns weak labels from one garment's box and landmarks, in a photo that may show others."""
    size = rgb.shape[1::-1]
    ruled_out = {"dress": ("skirt",), "skirt": ("dress", "shorts"), "shorts": ("dress", "skirt", "trousers")}
    elsewhere = ANYTHING & ~class_bits(*ruled_out.get(kind, ("dress",) * (kind != "outerwear")))
    allowed = Image.new("I", size, elsewhere & ~class_bits(kind))
    draw = ImageDraw.Draw(allowed)
    draw.rectangle(box.padded(0.05), elsewhere)
    corners = landmarks[list(BODY_OUTLINE)]
    corners = corners[~np.isnan(corners[:, 0])]
    if len(corners) >= 4:
        # Hair, arms and an open front lie within the landmarks, and two legs leave a gap.
        middle = corners.mean(axis=0)
        if kind == "trousers":
            corners[2:] = (corners[2:] + 3 * corners[1::-1]) / 4
            middle = corners.mean(axis=0)
        core = (middle + 0.7 * (corners - middle)).ravel().tolist()
        under = [name for name in CLOTHES if kind == "outerwear"]
        draw.polygon(core, class_bits(kind, *under))
    return Scene(rgb, np.asarray(allowed).astype(np.uint16), np.zeros(size[::-1], np.uint8))


_SMALLEST_PIECE = 0.0015  # Of the picture. Less is neither there nor missing.


class SceneSample(NamedTuple):
    """A scene as the backbone saw it, with its targets."""

    codes: np.ndarray  # With `scales`, the tokens.
    scales: np.ndarray
    pooled: np.ndarray
    rgb: np.ndarray
    allowed: np.ndarray  # At the maps' size.
    centres: np.ndarray  # (2, rows, columns), NaN where there is no wearer.
    whole: np.ndarray  # Each kind's presence, then alone and several; NaN where unknown.
    boxes: np.ndarray  # (kinds, 4) from 0 to 1, for a lone wearer with outlines; otherwise NaN.

    @property
    def output(self) -> BackboneOutput:
        return BackboneOutput(self.rgb, self.codes * self.scales, self.pooled)


def run_backbone(image: Image.Image, backbone: Backbone) -> BackboneOutput:
    return backbone.encode(Photo(image, *image.size), Preprocessing(), background=True)


def sample_of(scene: Scene, output: BackboneOutput, shown: Sequence[str] = ()) -> SceneSample:
    """Returns the scene's sample. `shown` are kinds that it is known to have, though at no certain pixel."""
    rows, columns, _ = output.tokens.shape
    centres = np.full((2, rows, columns), np.nan, np.float32)
    coarse, wearers = scene.resized(columns, rows).wearers, np.unique(scene.wearers[scene.wearers > 0])
    for wearer in wearers:
        y, x = np.nonzero(scene.wearers == wearer)
        centres[:, coarse == wearer] = (np.array([x.mean(), y.mean()]) / scene.size)[:, None]
    possible, areas = np.bitwise_or.reduce(scene.allowed, axis=None), scene.areas()
    sure = {*shown, *(kind for kind in areas if areas[kind] > _SMALLEST_PIECE * scene.allowed.size)}
    present = [1 if kind in sure else np.nan if possible & class_bits(kind) else 0 for kind in FOUND_KINDS]
    whole = np.array([*present, scene.alone, len(wearers) > 1 if len(wearers) else np.nan], np.float32)
    boxes = np.full((len(FOUND_KINDS), 4), np.nan, np.float32)
    if len(wearers) == 1 and not (scene.allowed & (scene.allowed - 1)).any():
        for kind in areas:
            boxes[FOUND_KINDS.index(kind)] = np.divide(scene.box(kind), 2 * scene.size)
    packed = Tokens.pack(output.tokens, output.pooled, Crop.whole(*scene.size))
    allowed = scene.resized(CELL * columns, CELL * rows).allowed
    return SceneSample(packed.codes, packed.scales, output.pooled, output.rgb, allowed, centres, whole, boxes)


def kept_samples(
    folder: Path, count: int, make: Callable[[int], SceneSample], progress: Progress
) -> list[SceneSample]:
    """Returns `count` samples, each made once and kept in `folder` so that a run resumes."""

    def read(number: int) -> SceneSample:
        path = folder / f"{number}.npz"
        if not path.exists():
            sample = make(number)
            with atomic_write(path) as file:
                np.savez(file, allow_pickle=False, **sample._asdict())
        with np.load(path, allow_pickle=False) as arrays:
            return SceneSample(**arrays)

    samples = []
    with ThreadPoolExecutor(cores()) as pool:
        for sample in pool.map(read, range(count)):
            samples.append(sample)
            progress(len(samples), count)
    return samples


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
    """Gives each source's samples. Sample n of a framing shows outfit n, starting over at the last."""

    def __init__(self, backbone: Backbone, run: Run) -> None:
        self._work, self._backbone, self._run = run.job.out / "scenes", backbone, run
        self._outfits = data.Outfits()
        self._photos = self._outfits.photos("train", "val")
        self._classes = np.array(
            [BACKDROP, *(class_bits(kind) if kind else BODY for kind in self._outfits.kinds[1:])]
        )

    def whole(self) -> list[SceneSample]:
        return self._scenes("whole", len(self._photos), lambda number, _: self._outfit(number))

    def framed(self, frame: Callable[[Scene, Generator], Scene], rounds: int) -> list[SceneSample]:
        """Returns each outfit in this framing, `rounds` times. Odd rounds are mirrored and recoloured."""

        def make(number: int, rng: Generator) -> Scene:
            outfit, odd = self._outfit(number), number // len(self._photos) % 2
            return frame(outfit.mirrored().recoloured(rng) if odd else outfit, rng)

        return self._scenes(frame.__name__, rounds * len(self._photos), make)

    def people(self, count: int) -> list[SceneSample]:
        def make(number: int, rng: Generator) -> Scene:
            outfits = [
                self._outfit(n) for n in rng.integers(len(self._photos), size=(1, 2, 2, 3, 4)[number % 5])
            ]
            outfits = [one.mirrored().recoloured(rng) if rng.random() < 0.5 else one for one in outfits]
            strip = len(outfits) > 1 and rng.random() < 0.35
            return (side_by_side if strip else far_or_together)(outfits, rng)

        return self._scenes("people", count, make)

    def empty_streets(self, count: int) -> list[SceneSample]:
        return self._scenes("streets", count, lambda n, _: street(self._outfit(n), 448, 320))

    def drawings(self, count: int) -> list[SceneSample]:
        def make(number: int, rng: Generator) -> Scene:
            if number % 2:
                picture = draw_outfit(choose_outfit(rng), rng, _DRAWN_HEIGHT, snapshot=rng.random() < 0.4)
            elif number % 6 == 0:
                picture = draw_accessory(
                    choose_accessory(rng, str(rng.choice(ACCESSORIES))), rng, _DRAWN_HEIGHT
                )
            else:
                picture = (draw_flat, draw_scene)[number % 6 == 2](choose_design(rng), rng, _DRAWN_HEIGHT)
            return drawn(picture)

        return self._scenes("drawings", count, make)

    def at_home(self) -> list[SceneSample]:
        def make(number: int) -> SceneSample:
            path, kinds = self._home[number]
            output = run_backbone(load_photo(path).image, self._backbone)
            return sample_of(unworn(output.rgb, output.tokens, kinds), output)

        return self._kept("home", len(self._home), make)

    def products(self, count: int) -> list[SceneSample]:
        """Returns pieces from home on a plain backdrop, shoes most often, and flat lays of several."""
        home = self.at_home()
        odds = np.array([4 if kinds[0] in ACCESSORIES else len(kinds) == 1 for _, kinds in self._home])

        def scene(rng: Generator) -> Scene:
            sample = home[rng.choice(len(home), p=odds / odds.sum())]
            allowed = np.asarray(Image.fromarray(sample.allowed).resize(sample.rgb.shape[1::-1], 0))
            return Scene.outlined(sample.rgb, allowed, alone=1)

        def make(number: int, rng: Generator) -> Scene:
            if number % 3:
                one = scene(rng)
                return shop_photo(one, rng) if one.areas() else one
            return flat_lay([scene(rng) for _ in range(rng.choice((2, 4)))])

        return self._scenes("products", count, make)

    def deepfashion(self, count: int) -> list[SceneSample]:
        dataset = data.deepfashion()
        rows = [row for row in dataset.rows_in("train").tolist() if _usable(dataset, row)]

        def make(number: int) -> SceneSample:
            row, photo = rows[number], load_photo(dataset.paths[rows[number]])
            kind, output = (
                next(x for x in vocabulary.labels()[str(dataset.category(row))].kinds if x in FOUND_KINDS),
                run_backbone(photo.image, self._backbone),
            )
            scale = np.divide(output.rgb.shape[1::-1], (photo.width, photo.height))
            box = Box(*dataset.boxes[row]).scaled(*scale)
            return sample_of(boxed(output.rgb, kind, box, dataset.landmarks[row] * scale), output, [kind])

        return self._kept("deepfashion", min(count, len(rows)), make)

    @cached_property
    def _home(self) -> list[tuple[Path, tuple[str, ...]]]:
        home = data.home_photos()
        labels = [home.schema.categories[index] if index != UNKNOWN else "" for index in home.categories]
        rows = [row for row in home.rows_in("train") if labels[row] in _HOME_KINDS]
        return [(home.paths[row], _HOME_KINDS[labels[row]]) for row in rows]

    def _outfit(self, number: int) -> Scene:
        pixels, mask = self._outfits.pixels_and_mask(self._photos[number % len(self._photos)])
        return Scene.outlined(pixels, self._classes[mask], alone=0)

    def _scenes(self, name: str, count: int, make: Callable[[int, Generator], Scene]) -> list[SceneSample]:
        def sample(number: int) -> SceneSample:
            scene = make(number, np.random.default_rng([_SEED, number, *name.encode()]))
            return sample_of(scene, run_backbone(Image.fromarray(scene.rgb), self._backbone))

        return self._kept(name, count, sample)

    def _kept(self, name: str, count: int, make: Callable[[int], SceneSample]) -> list[SceneSample]:
        return kept_samples(self._work / name, count, make, self._run.progress(f"Scenes: {name}"))


def _usable(dataset: Dataset, row: int) -> bool:
    """Returns whether the row has a category and a box that isn't tiny, as misplaced ones are."""
    box = dataset.box(row)
    return bool(box and min(box.width, box.height) > 40 and dataset.categories[row] != UNKNOWN)
