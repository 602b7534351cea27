"""Tidying, aligning and stacking items."""

import math
from dataclasses import replace
from statistics import median
from typing import Literal

from fashion_browser.desk.canvas.geometry import Items, bounds, centre_of, moved, put_at, scaled
from fashion_browser.garments import Box
from fashion_browser.imaging.overlay import nearest_free
from fashion_browser.library.edits.boards import CanvasItem

Edge = Literal["left", "centre", "right", "top", "middle", "bottom"]
PHOTO_HEIGHT = 400.0
GAP = 28.0
_ASPECT = 1.5
_MOST_AVOIDED = 40
# How far along a box each line lies, and on which axis.
_EDGES = {
    "left": (0, 0),
    "centre": (0.5, 0),
    "right": (1, 0),
    "top": (0, 1),
    "middle": (0.5, 1),
    "bottom": (1, 1),
}


def page_width(items: Items, gap: float = GAP) -> float:
    """At which rows of them are about equally long, and make a block like a page on its side."""
    if not items:
        return 0
    length = sum(item.width + gap for item in items)
    rows = max(math.isqrt(int(length / (_ASPECT * (median(item.height for item in items) + gap)))), 1)
    return length / rows + 0.8 * max(item.width for item in items)


def in_rows(
    items: Items, corner: complex, width: float = 0, gap: float = GAP, indent: float = 0
) -> list[CanvasItem]:
    """In their order, from the corner."""
    width, placed, x, y, tallest = width or page_width(items, gap), [], indent, 0.0, 0.0
    for item in items:
        if x and x + item.width > width + 1:
            x, y, tallest = 0, y + tallest + gap, 0
        placed.append(put_at(item, corner + complex(x + item.width / 2, y + item.height / 2)))
        x, tallest = x + item.width + gap, max(tallest, item.height)
    return placed


def after(items: Items, others: Items) -> list[CanvasItem]:
    """Clear of the others: on along their lowest row of photos while there is room, and then below."""
    if not (items and others):
        return in_rows(items, 0j)
    box, lowest = bounds(others), max(others, key=lambda item: bounds([item]).y2)
    width = max(box.width, page_width([*others, *items]))
    top = bounds([lowest]).y1
    indent = max(edges.x2 for item in others if (edges := bounds([item])).y2 > top) + GAP - box.x1
    row = in_rows(items, complex(box.x1, top), width, indent=indent) if lowest.shape == "photo" else []
    first = [item for item in row if item.y - item.height / 2 < top + GAP / 2]
    return first + in_rows(items[len(first) :], complex(box.x1, bounds([*others, *first]).y2 + GAP), width)


def tidied(items: Items) -> list[CanvasItem]:
    """Upright and in reading order: headings, pictures at one height, swatches, then notes."""
    box, ordered = bounds(items), [replace(item, angle=0) for item in in_reading_order(items)]
    height = median([item.height for item in items if item.shape == "photo"] or [PHOTO_HEIGHT])
    gap = GAP * height / PHOTO_HEIGHT
    pictures = [scaled([item], height / item.height, 0j)[0] for item in ordered if item.shape == "photo"]
    width = page_width(pictures, gap)
    placed: list[CanvasItem] = []
    for shape in ("heading", "photo", "swatch", "note"):
        group = pictures if shape == "photo" else [item for item in ordered if item.shape == shape]
        room = width if shape == "photo" else max(width, 3 * height)
        placed += in_rows(group, complex(box.x1, bounds(placed).y2 + gap if placed else box.y1), room, gap)
    return placed


def in_reading_order(items: Items) -> list[CanvasItem]:
    """A line is the highest item left, with all whose middles lie beside it."""
    left, ordered = sorted(items, key=lambda item: item.y), list[CanvasItem]()
    while left:
        count = sum(item.y <= left[0].y + left[0].height / 2 for item in left)
        ordered += sorted(left[:count], key=lambda item: item.x)
        left = left[count:]
    return ordered


def aligned(items: Items, edge: Edge) -> list[CanvasItem]:
    share, axis = _EDGES[edge]

    def line(some: Items) -> float:
        box = bounds(some)
        return box[axis] * (1 - share) + box[axis + 2] * share

    goal = line(items)
    return [put_at(item, centre_of(item) + (goal - line([item])) * 1j**axis) for item in items]


def stacked(items: Items, among: Items, *, on_top: bool = True) -> list[CanvasItem]:
    """Over or under all of `among`, in the order that they had."""
    layers = [item.layer for item in among] or [0]
    first = max(layers) + 1 if on_top else min(layers) - len(items)
    return [
        replace(item, layer=layer)
        for layer, item in enumerate(sorted(items, key=lambda item: item.layer), first)
    ]


def heading_over(heading: CanvasItem, others: Items) -> CanvasItem:
    box = bounds(others)
    return in_rows([heading], complex(box.x1, box.y1 - GAP - heading.height))[0]


def in_free_place(item: CanvasItem, others: Items, seen: Box) -> CanvasItem:
    """As near to the middle of what is seen as it can lie without covering anything, or else right there."""
    wanted = bounds([put_at(item, complex(seen.x1 + seen.x2, seen.y1 + seen.y2) / 2)]).padded(0.08)
    taken = [box for other in others if (box := bounds([other])).intersection(seen).area]
    place = (nearest_free(wanted, taken, seen) if 0 < len(taken) <= _MOST_AVOIDED else None) or wanted
    return put_at(item, complex(place.x1 + place.x2, place.y1 + place.y2) / 2)


def centred_on(items: Items, point: complex) -> list[CanvasItem]:
    box = bounds(items)
    return moved(items, point - complex(box.x1 + box.x2, box.y1 + box.y2) / 2)
