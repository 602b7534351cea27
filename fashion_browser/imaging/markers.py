"""Landmarks' markers and names as plain shapes, which the window and exported pictures both paint."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from PIL import ImageColor

from fashion_browser.garments import LANDMARKS, PARTS, Box

Rgba = tuple[int, ...]
Point = tuple[float, float]

PART_COLOURS = dict(zip(PARTS, ("#ff3d71", "#ffb020", "#12d6a0", "#3d9bff"), strict=True))
PART_OF = {name: name.partition("_")[2] for name in LANDMARKS}
LANDMARK_COLOURS = {name: PART_COLOURS[part] for name, part in PART_OF.items()}
RADIUS = 4.5
_WHITE, _CLEAR = (255, 255, 255, 255), (0, 0, 0, 0)
_LEADER = 5.3  # From the outermost marker to the names, in radii.


class Marker(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def x(self) -> float: ...
    @property
    def y(self) -> float: ...
    @property
    def visible(self) -> bool: ...


class Line(NamedTuple):
    start: Point
    end: Point
    colour: Rgba
    width: float


class Pill(NamedTuple):
    """A box with fully rounded ends, so a square one is a disc. Its text is white."""

    box: Box
    fill: Rgba = (48, 48, 56, 230)
    ring: Rgba = _CLEAR
    ring_width: float = 0
    text: str = ""


Shape = Line | Pill


def marker_shapes(
    markers: Sequence[Marker], points: Mapping[str, Point], radius: float, stressed: Collection[str] = ()
) -> Iterator[Shape]:
    """A marker that isn't `visible` is a hollow ring."""
    for marker in markers:
        point, colour = points[marker.name], ImageColor.getrgb(LANDMARK_COLOURS[marker.name])
        if marker.name in stressed:
            yield Pill(_around(point, 2.2 * radius), (0, 0, 0, 70), _WHITE, radius / 3)
        yield Pill(_around(point, radius), _CLEAR, (0, 0, 0, 60), 0.7 * radius)
        fill, ring = (colour, _WHITE) if marker.visible else (_CLEAR, colour)
        yield Pill(_around(point, radius), fill, ring, radius / 3)


def name_shapes(
    points: Mapping[str, Point], places: Mapping[str, Box], texts: Mapping[str, str], radius: float
) -> Iterator[Shape]:
    for name, place in places.items():
        end = (min(max(points[name][0], place.x1 + 1), place.x2 - 1), (place.y1 + place.y2) / 2)
        yield Line(points[name], end, ImageColor.getrgb(LANDMARK_COLOURS[name]), radius / RADIUS)
    yield from (Pill(place, text=texts[name]) for name, place in places.items())


def place_names(
    points: Mapping[str, Point], text_sizes: Mapping[str, Point], room: Box, radius: float = RADIUS
) -> dict[str, Box]:
    """In two columns beside the garment, so that they hide little of it, or else in the nearest free place.

    Of a pair, the one that lies further left is named on the left. A name that has no room is left out.
    """
    points = {
        name: (x, y) for name, (x, y) in points.items() if room.x1 <= x <= room.x2 and room.y1 <= y <= room.y2
    }
    across = [x for x, _ in points.values()]
    taken = [_around(point, radius + 1) for point in points.values()]
    places = {}
    for name, (x, y) in sorted(points.items(), key=lambda item: item[1][1]):
        width, height = text_sizes[name][0] + 2.7 * radius, text_sizes[name][1] + 0.45 * radius
        pair = [at[0] for key, at in points.items() if PART_OF[key] == PART_OF[name] and key != name]
        on_left = (x, name.startswith("right")) < (pair[0] if pair else (room.x1 + room.x2) / 2, True)
        left = min(across) - _LEADER * radius - width if on_left else max(across) + _LEADER * radius
        if place := nearest_free(Box(left, y - height / 2, left + width, y + height / 2), taken, room):
            places[name] = place
            taken.append(place)
    return places


def nearest_marker(points: Mapping[str, Point], to: Point, reach: float) -> str | None:
    return _nearest({name: math.dist(point, to) for name, point in points.items()}, reach)


def nearest_part(points: Mapping[str, Point], to: Point, reach: float) -> str | None:
    """A collar, waistline or hem runs between its markers. Between the sleeves lies the body."""
    distances = {}
    for part in dict.fromkeys(PART_OF[name] for name in points):
        ends = np.array([point for name, point in points.items() if PART_OF[name] == part]) - to
        span = ends[-1] - ends[0]
        if part != "sleeve" and span.any():
            ends = ends[:1] + span * np.clip(-ends[0] @ span / (span @ span), 0, 1)
        distances[part] = np.hypot(*ends.T).min()
    return _nearest(distances, reach)


def _nearest(distances: dict[str, float], reach: float) -> str | None:
    return min(
        (name for name in distances if distances[name] <= reach), key=distances.__getitem__, default=None
    )


def nearest_free(wanted: Box, taken: list[Box], room: Box) -> Box | None:
    """On each axis, the nearest free place is either where it is wanted or against something's edge."""
    size, boxes = np.array([wanted.width, wanted.height]), np.array(taken)
    low, high = np.array(room[:2]), np.array(room[2:]) - size
    if (high < low).any():
        return None
    options = np.vstack([wanted[:2], boxes[:, :2] - size - 1, boxes[:, 2:] + 1]).clip(low, high)
    corners = np.stack(np.meshgrid(*options.T), axis=-1).reshape(-1, 1, 2)
    free = corners[~((corners < boxes[:, 2:]) & (corners + size > boxes[:, :2])).all(axis=2).any(axis=1), 0]
    if not len(free):
        return None
    best = free[(np.abs(free - options[0]) @ (3, 1)).argmin()]  # Leaving the column looks worse.
    return Box(*best.tolist(), *(best + size).tolist())


def _around(point: Point, radius: float) -> Box:
    return Box(point[0] - radius, point[1] - radius, point[0] + radius, point[1] + radius)
