"""Street photos are all full length and centred. These make the other photos that archives hold."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageFilter

from fashion_browser.garments import ACCESSORIES, Box
from fashion_browser.training.pieces.scene import Scene, joined

# Width over height. Few shapes, since a batch has one.
SHAPES = (9 / 14, 10 / 14, 1, 14 / 10)
_SIDE = 448


def plain(width: float, height: float, rng: Generator) -> Scene:
    """A studio's backdrop: white, or a pale sweep."""
    shade = np.full(3, 255) if rng.random() < 0.55 else rng.uniform(170, 245) + rng.uniform(-10, 10, 3)
    sweep = np.linspace(1, 1 if shade[0] == 255 else rng.uniform(0.85, 1), round(height))
    return Scene.empty(np.tile(sweep[:, None, None] * shade, (1, round(width), 1)).astype(np.uint8))


def street(outfit: Scene, width: float, height: float) -> Scene:
    """What lies to either side of the wearer, stretched."""
    box = outfit.box()
    sides = np.hstack([outfit.rgb[:, int(box.x2) - 1 :], outfit.rgb[:, : int(box.x1) + 1]])
    stretched = Image.fromarray(sides).resize((round(width), round(height)))
    return Scene.empty(np.asarray(stretched.filter(ImageFilter.GaussianBlur(0.6))))


def in_studio(outfit: Scene, rng: Generator) -> Scene:
    return replace(plain(*outfit.size, rng).pasted(outfit, 0, 0), alone=outfit.alone)


def _framed(scene: Scene, box: Box, shape: float) -> Scene:
    """The box, widened or heightened to that shape as far as the scene allows."""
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
    """From the head down, mostly, or from the waist to the floor."""
    box, studio = outfit.box(), rng.random() < 0.4
    low, high = (rng.uniform(-0.06, 0.1), rng.uniform(0.42, 0.85))
    if rng.random() < 0.25:
        low, high = rng.uniform(0.3, 0.5), 1.04
    cut = box._replace(y1=box.y1 + low * box.height, y2=box.y1 + high * box.height)
    scene = _framed(in_studio(outfit, rng) if studio else outfit, cut, rng.choice(SHAPES[:3]))
    return _judged(scene, 0.78 if studio else 0.92)


def close_up(outfit: Scene, rng: Generator) -> Scene:
    kind = _any_kind(outfit, rng, accessories=0.7)
    box = outfit.box(kind).padded(rng.uniform(0 if kind in ACCESSORIES else -0.25, 0.15))
    scene = _framed(in_studio(outfit, rng) if rng.random() < 0.5 else outfit, box, rng.choice(SHAPES[1:3]))
    return _judged(scene, 0.72)


def _judged(scene: Scene, share: float) -> Scene:
    """It is a photo of one piece where that has this share of all pieces' pixels."""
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
    """One piece, cut out and laid on a plain backdrop."""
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
    """One person anywhere in a wide view, or several in a row."""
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
    """Two products beside each other, or four in a square."""
    rows = [joined(list(products[start : start + 2]), axis=1) for start in range(0, len(products), 2)]
    return joined(rows, axis=0)
