"""The scenes that the piece heads learn from: labelled photos, reframed and combined.

Street photos are all full length and centred, so these functions make the other photos that archives hold.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter
from scipy import ndimage

from fashion_browser.arrays import chunks, unit
from fashion_browser.demo.scenes import Picture
from fashion_browser.demo.sketch import SEGMENTS
from fashion_browser.garments import CLOTHES, FOUND_CLOTHES, FOUND_KINDS, SMALL_KINDS, Box
from fashion_browser.imaging.colours import rgb_to_lab
from fashion_browser.imaging.masks import pixel_box
from fashion_browser.inference.outlines import SEGMENT_NAMES
from fashion_browser.training.landmarks import BODY_OUTLINE

ANYTHING = 2 ** len(SEGMENT_NAMES) - 1


def class_bits(*classes: str) -> int:
    """Returns a set of classes as bits."""
    return sum(1 << SEGMENT_NAMES.index(name) for name in set(classes))


BACKDROP, BODY = class_bits("backdrop"), class_bits("body")


@dataclass(frozen=True, eq=False)
class Scene:
    """A picture in which each pixel has the set of classes that it may be: an outline, or a weak label."""

    rgb: np.ndarray  # (height, width, 3)
    allowed: np.ndarray  # (height, width) uint16 of `class_bits`.
    wearers: np.ndarray  # (height, width) uint8: each person or product has a number; 0 is none or unknown.
    single_piece: float = np.nan  # 1 for a photo of one piece, 0 for an outfit, NaN where that is arguable.
    boxed: int = 0  # The `class_bits` of the kinds that are allowed in exactly their box.

    @classmethod
    def empty(cls, rgb: np.ndarray) -> "Scene":
        return cls(rgb, np.full(rgb.shape[:2], BACKDROP, np.uint16), np.zeros(rgb.shape[:2], np.uint8))

    @classmethod
    def outlined(cls, rgb: np.ndarray, allowed: np.ndarray, single_piece: float) -> "Scene":
        """Returns the scene of one person or product."""
        return cls(rgb, allowed.astype(np.uint16), (allowed & BACKDROP == 0).astype(np.uint8), single_piece)

    @property
    def size(self) -> tuple[int, int]:
        return self.rgb.shape[1], self.rgb.shape[0]

    def areas(self) -> dict[str, int]:
        """Returns the area in pixels of each kind that it certainly shows."""
        counts = np.bincount(self.allowed.ravel(), minlength=ANYTHING + 1)
        return {kind: int(counts[class_bits(kind)]) for kind in FOUND_KINDS if counts[class_bits(kind)]}

    def box(self, kind: str | None = None) -> Box:
        return pixel_box(self.allowed == class_bits(kind) if kind else self.wearers)

    def cropped(self, box: Box) -> "Scene":
        x1, y1, x2, y2 = map(round, box.clipped(*self.size))
        return self._indexed(np.s_[y1:y2, x1:x2])

    def mirrored(self) -> "Scene":
        return self._indexed(np.s_[:, ::-1])

    def _indexed(self, place: tuple[slice, slice]) -> "Scene":
        return replace(self, rgb=self.rgb[place], allowed=self.allowed[place], wearers=self.wearers[place])

    def resized(self, width: float, height: float) -> "Scene":
        size = max(round(width), 1), max(round(height), 1)
        rgb = np.asarray(Image.fromarray(self.rgb).resize(size, Image.Resampling.BICUBIC))
        allowed, wearers = (
            np.asarray(Image.fromarray(layer).resize(size, Image.Resampling.NEAREST))
            for layer in (self.allowed, self.wearers)
        )
        return replace(self, rgb=rgb, allowed=allowed, wearers=wearers)

    def scaled(self, factor: float) -> "Scene":
        return self.resized(*np.multiply(self.size, factor))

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
        dyed = np.where((self.allowed & BODY > 0)[..., None], self.rgb, self.rgb[..., rng.permutation(3)])
        image = Image.fromarray(dyed)
        for change in (ImageEnhance.Color, ImageEnhance.Brightness, ImageEnhance.Contrast):
            image = change(image).enhance(rng.uniform(0.7, 1.35))
        return replace(self, rgb=np.asarray(image))

    def only(self, kind: str) -> "Scene":
        """Returns one piece as a cut-out."""
        piece = replace(self, wearers=(self.allowed == class_bits(kind)).astype(np.uint8))
        return piece.cropped(self.box(kind))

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
        return Scene(rgb, allowed, wearers, self.single_piece)


def _joined(scenes: list[Scene], axis: int) -> Scene:
    """Joins scenes side by side along axis 1, or one above the other along axis 0."""
    side = min(scene.size[axis] for scene in scenes)
    scenes = [scene.scaled(side / scene.size[axis]) for scene in scenes]
    firsts = np.cumsum([0, *(int(scene.wearers.max()) for scene in scenes[:-1])]).tolist()
    wearers = [np.where(s.wearers, s.wearers + first, 0) for s, first in zip(scenes, firsts, strict=True)]
    return Scene(
        np.concatenate([scene.rgb for scene in scenes], axis),
        np.concatenate([scene.allowed for scene in scenes], axis),
        np.concatenate(wearers, axis).astype(np.uint8),
        single_piece=0,
    )


# Width over height. Few shapes, since a batch has one.
SHAPES = (9 / 14, 10 / 14, 1, 14 / 10)
_SIDE = 448


def _backdrop(width: float, height: float, rng: Generator) -> Scene:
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


def _in_studio(outfit: Scene, rng: Generator) -> Scene:
    return replace(_backdrop(*outfit.size, rng).pasted(outfit, 0, 0), single_piece=outfit.single_piece)


def _framed(scene: Scene, box: Box, shape: float) -> Scene:
    """Crops to the box, widened or heightened to that shape as far as the scene allows."""
    width, height = max(box.width, box.height * shape), max(box.height, box.width / shape)
    x, y = (box.x1 + box.x2 - width) / 2, (box.y1 + box.y2 - height) / 2
    x, y = np.clip((x, y), 0, np.maximum(np.subtract(scene.size, (width, height)), 0))
    return scene.cropped(Box(x, y, x + width, y + height))


def full_length(outfit: Scene, rng: Generator, studio: float = 0.25) -> Scene:
    box = outfit.box().padded(rng.uniform(0, 0.12))
    shift = rng.uniform(-0.3, 0.3) * box.width
    scene = _in_studio(outfit, rng) if rng.random() < studio else outfit
    return _framed(scene, box._replace(x1=box.x1 + shift, x2=box.x2 + shift), rng.choice(SHAPES[:2]))


def in_one_colour(outfit: Scene, rng: Generator) -> Scene:
    """Returns the whole outfit with its clothes in one colour, as suits are, so only seams part them."""
    rgb, colour = outfit.rgb.astype(np.float32), rng.uniform(20, 215) + rng.normal(0, 22, 3)
    for kind in outfit.areas().keys() & CLOTHES:
        mask = outfit.allowed == class_bits(kind)
        shade = rgb[mask].mean(axis=1, keepdims=True)
        rgb[mask] = colour + (shade - shade.mean()) * min(1, 22 / (shade.std() + 1))
    return full_length(replace(outfit, rgb=rgb.clip(0, 255).astype(np.uint8)), rng)


def part_length(outfit: Scene, rng: Generator) -> Scene:
    """Crops from the head down, mostly, or from the waist to the floor."""
    box, studio = outfit.box(), rng.random() < 0.4
    low, high = (rng.uniform(-0.06, 0.1), rng.uniform(0.42, 0.85))
    if rng.random() < 0.25:
        low, high = rng.uniform(0.3, 0.5), 1.04
    cut = box._replace(y1=box.y1 + low * box.height, y2=box.y1 + high * box.height)
    scene = _framed(_in_studio(outfit, rng) if studio else outfit, cut, rng.choice(SHAPES[:3]))
    return _mark_single_piece(scene, 0.78 if studio else 0.92)


def close_up(outfit: Scene, rng: Generator) -> Scene:
    kind = _any_kind(outfit, rng, accessories=0.7)
    box = outfit.box(kind).padded(rng.uniform(-0.25 if kind in CLOTHES else 0, 0.15))
    scene = _framed(_in_studio(outfit, rng) if rng.random() < 0.5 else outfit, box, rng.choice(SHAPES[1:3]))
    return _mark_single_piece(scene, 0.72)


def in_box(outfit: Scene, rng: Generator) -> Scene:
    """Crops as a drawn box does, most often round a belt, a scarf or another small piece."""
    areas = outfit.areas()
    odds = np.array([(6 if kind in SMALL_KINDS else 1) * min(area, 400) ** 2 for kind, area in areas.items()])
    box = outfit.box(str(rng.choice(list(areas), p=odds / odds.sum()))).padded(rng.uniform(0.08, 0.3))
    return _framed(outfit, box, _nearest_shape((6 / 14, *SHAPES, 14 / 6, 14 / 4), box.width, box.height))


def _nearest_shape(shapes: Sequence[float], width: float, height: float) -> float:
    return min(shapes, key=lambda shape: abs(np.log(shape * height / width)))


def _mark_single_piece(scene: Scene, share: float) -> Scene:
    """Marks the scene as a photo of one piece if that has this share of all pieces' pixels."""
    areas = scene.areas().values()
    largest = max(areas, default=0) / max(sum(areas), 1)
    return replace(scene, single_piece=1 if largest >= share else 0 if largest < 0.66 else np.nan)


def _any_kind(outfit: Scene, rng: Generator, accessories: float) -> str:
    areas = outfit.areas()
    # Fragments of a top under a jacket are no product.
    odds = [
        (1 if kind in CLOTHES else accessories) * (area / outfit.box(kind).area) ** 2 * min(area, 1500)
        for kind, area in areas.items()
    ]
    return str(rng.choice(list(areas), p=odds / np.sum(odds)))


def shop_photo(outfit: Scene, rng: Generator) -> Scene:
    """Returns one piece, cut out and laid on a plain backdrop."""
    piece = outfit.only(_any_kind(outfit, rng, accessories=1.3))
    if rng.random() < 0.2:
        piece = piece.turned(rng.uniform(-20, 20))
    width, height = _canvas(1 if rng.random() < 0.3 else _nearest_shape(SHAPES, *piece.size))
    scale = rng.uniform(0.72, 1) * min(width / piece.size[0], height / piece.size[1])
    piece = piece.scaled(scale)
    x, y = np.subtract((width, height), piece.size) / 2
    return replace(_backdrop(width, height, rng).pasted(piece, x, y), single_piece=1)


def _canvas(shape: float) -> tuple[float, float]:
    return _SIDE * min(shape, 1), _SIDE / max(shape, 1)


def far_or_together(outfits: Sequence[Scene], rng: Generator) -> Scene:
    """Returns one person anywhere in a wide view, or several in a row."""
    count = len(outfits)
    width, height = _canvas(rng.choice(SHAPES[min(count, 4) - 1 :]))
    scene = street(outfits[0], width, height) if rng.random() < 0.75 else _backdrop(width, height, rng)
    tall = height * (rng.uniform(0.45, 0.85) if count == 1 else rng.uniform(0.7, 1))
    if count in (2, 3) and rng.random() < 0.35:
        tall = min(height * rng.uniform(1.1, 1.7), 3.2 * width / count)
    places = (np.arange(count) + 0.5 + rng.uniform(-1, 1, count) * (0.3 if count == 1 else 0.12)) / count
    top = rng.uniform(0, max(height - tall, 0.05 * height))
    for index in rng.permutation(count):
        person = outfits[index].cropped(outfits[index].box())
        person = person.scaled(tall * rng.uniform(0.9, 1.03) / person.size[1])
        scene = scene.pasted(person, places[index] * width - person.size[0] / 2, top + tall - person.size[1])
    return replace(scene, single_piece=0)


def catwalk(outfits: Sequence[Scene], rng: Generator) -> Scene:
    """Returns the first person, with the others further away behind her, where they count as backdrop."""
    first, *others = outfits
    box, scene = first.box(), first
    for other in others:
        person = other.cropped(other.box())
        scale = rng.uniform(0.35, 0.8)
        person = person.scaled(scale * box.height / person.size[1])
        x = (box.x1 + box.x2 - person.size[0]) / 2 + rng.choice((-1, 1)) * rng.uniform(0.3, 0.9) * box.width
        x = np.clip(x, -person.size[0] / 2, scene.size[0] - person.size[0] / 2)
        scene = scene.pasted(person, x, box.y1 + rng.uniform(0, 0.35) * (1 - scale) * box.height)
    behind = Image.fromarray(scene.rgb).filter(ImageFilter.GaussianBlur(rng.uniform(0, 3)))
    scene = Scene.empty(np.asarray(behind)).pasted(first, 0, 0)
    return full_length(replace(scene, single_piece=0), rng, studio=0)


def side_by_side(outfits: Sequence[Scene], rng: Generator) -> Scene:
    margin = rng.uniform(0.05, 0.6)
    return _joined([outfit.cropped(outfit.box().padded(margin)) for outfit in outfits], axis=1)


def flat_lay(products: Sequence[Scene]) -> Scene:
    """Returns two products beside each other, or four in a square."""
    return _joined([_joined(pair, axis=1) for pair in chunks(products, 2)], axis=0)


def from_drawing(picture: Picture) -> Scene:
    classes = [class_bits(name) if name in FOUND_KINDS else BODY for name in SEGMENTS[1:]]
    allowed = np.array([BACKDROP, *classes])[picture.segments]
    pieces = set(np.unique(allowed).tolist()) - {BACKDROP, BODY}
    return Scene.outlined(np.asarray(picture.image.convert("RGB")), allowed, single_piece=len(pieces) == 1)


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
    return Scene.outlined(rgb, class_bits(*kinds) * (lean > -0.3) | BACKDROP * (lean < 0.45), single_piece=1)


def on_white(rgb: np.ndarray, kinds: tuple[str, ...]) -> Scene:
    """Guesses a product's outline from where it differs from its plain backdrop."""
    border = np.median(np.vstack([rgb[0], rgb[-1], rgb[:, 0], rgb[:, -1]]), axis=0)
    difference = np.abs(rgb - border).max(axis=2)
    # A white garment shows only by its shadows, so anything near one may be cloth.
    near = ndimage.binary_fill_holes(ndimage.maximum_filter(difference > 7, 7))
    return Scene.outlined(rgb, class_bits(*kinds) * near | BACKDROP * (difference < 14), single_piece=1)


def from_boxes(rgb: np.ndarray, boxes: Sequence[tuple[str, Box]], kinds: Sequence[str]) -> Scene:
    """Returns weak labels for one person, from the boxes of all her pieces that are of these kinds."""
    allowed = np.full(rgb.shape[:2], ANYTHING & ~class_bits(*kinds), np.uint16)
    wearer, whole = np.zeros(rgb.shape[:2], np.uint8), boxes[0][1]
    for kind, box in boxes:
        x1, y1, x2, y2 = map(round, box)
        allowed[y1:y2, x1:x2] |= class_bits(kind)
        whole = whole.union(box)
    x1, y1, x2, y2 = map(round, whole)
    wearer[max(y1 - (y2 - y1) // 6, 0) : y2, x1:x2] = 1  # Her head is above her clothes.
    return Scene(rgb, allowed, wearer, single_piece=0, boxed=class_bits(*kinds))


def from_list(rgb: np.ndarray, kinds: Sequence[str]) -> Scene:
    """Returns weak labels for an outfit, from a list of what may be worn in it."""
    allowed = np.full(rgb.shape[:2], class_bits(*kinds) | BODY | BACKDROP, np.uint16)
    return Scene(rgb, allowed, np.zeros(rgb.shape[:2], np.uint8), single_piece=0)


def from_box(rgb: np.ndarray, kind: str, box: Box, landmarks: np.ndarray) -> Scene:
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
        if kind == "trousers":
            corners[2:] = (corners[2:] + 3 * corners[1::-1]) / 4
        middle = corners.mean(axis=0)
        core = (middle + 0.7 * (corners - middle)).ravel().tolist()
        under = FOUND_CLOTHES if kind == "outerwear" else ()
        draw.polygon(core, class_bits(kind, *under))
    return Scene(rgb, np.asarray(allowed).astype(np.uint16), np.zeros(size[::-1], np.uint8))
