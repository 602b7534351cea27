"""Moving, scaling, turning and flipping items. Points are complex numbers: x + y·j, with y downwards."""

import cmath
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from fashion_browser.garments import Box
from fashion_browser.library.edits.boards import CanvasItem

Items = Sequence[CanvasItem]
CORNERS = (-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j)
_SMALLEST, _LARGEST = 8, 50_000  # An item's longer side.


class Frame(NamedTuple):
    """A rectangle that may be turned."""

    centre: complex
    width: float
    height: float
    angle: float = 0

    def at(self, where: complex) -> complex:
        """From -1 to 1 on each of its axes."""
        return self.centre + complex(where.real * self.width, where.imag * self.height) / 2 * turn(self.angle)


def turn(degrees: float) -> complex:
    return cmath.rect(1, math.radians(degrees))


def centre_of(item: CanvasItem) -> complex:
    return complex(item.x, item.y)


def frame_of(items: Items) -> Frame:
    """One item's own, or the upright one round several."""
    if len(items) == 1:
        return Frame(centre_of(items[0]), items[0].width, items[0].height, items[0].angle)
    box = bounds(items)
    return Frame(complex(box.x1 + box.x2, box.y1 + box.y2) / 2, box.width, box.height)


def bounds(items: Items) -> Box:
    points = [frame_of([item]).at(corner) for item in items for corner in CORNERS] or [0j]
    xs, ys = [point.real for point in points], [point.imag for point in points]
    return Box(min(xs), min(ys), max(xs), max(ys))


def put_at(item: CanvasItem, centre: complex) -> CanvasItem:
    return replace(item, x=centre.real, y=centre.imag)


def moved(items: Items, by: complex) -> list[CanvasItem]:
    return [put_at(item, centre_of(item) + by) for item in items]


def resized(item: CanvasItem, width: float, height: float) -> CanvasItem:
    """Its top left corner stays."""
    shift = complex(width - item.width, height - item.height) / 2 * turn(item.angle)
    return replace(put_at(item, centre_of(item) + shift), width=width, height=height)


def scaled(items: Items, factor: float, about: complex) -> list[CanvasItem]:
    sides = [max(item.width, item.height) for item in items]
    factor = min(max(factor, min(_SMALLEST / min(sides), 1)), max(_LARGEST / max(sides), 1))
    return [
        replace(
            put_at(item, about + (centre_of(item) - about) * factor),
            width=item.width * factor,
            height=item.height * factor,
            text_size=item.text_size * factor,
        )
        for item in items
    ]


def turned(items: Items, degrees: float) -> list[CanvasItem]:
    about = frame_of(items).centre
    return [
        replace(
            put_at(item, about + (centre_of(item) - about) * turn(degrees)),
            angle=(item.angle + degrees) % 360,
        )
        for item in items
    ]


def flipped(items: Items, *, upside_down: bool = False) -> list[CanvasItem]:
    """Each picture in its place. Words stay readable."""
    return [
        replace(item, flipped=not item.flipped, angle=(180 * upside_down - item.angle) % 360)
        for item in items
        if item.shape == "photo"
    ]
