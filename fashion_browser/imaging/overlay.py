"""Lays out landmarks' markers, names and heatmaps, for the window to paint and for exported pictures."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from fashion_browser.garments import LANDMARKS, PARTS, Box, Point, display_name
from fashion_browser.imaging.decode import Photo

Rgba = tuple[int, ...]

PART_COLOURS = dict(zip(PARTS, ("#ff3d71", "#ffb020", "#12d6a0", "#3d9bff"), strict=True))
PART_OF = {name: name.partition("_")[2] for name in LANDMARKS}
LANDMARK_COLOURS = {name: PART_COLOURS[part] for name, part in PART_OF.items()}
RADIUS = 4.5
_WHITE, _CLEAR = (255, 255, 255, 255), (0, 0, 0, 0)
_LEADER = 5.3  # From the outermost marker to the names, in radii.


class Marker(Protocol):
    """Anything that has a landmark's name, position and visibility."""

    @property
    def name(self) -> str: ...
    @property
    def x(self) -> float: ...
    @property
    def y(self) -> float: ...
    @property
    def visible(self) -> bool: ...


class LeaderLine(NamedTuple):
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


Shape = LeaderLine | Pill


def marker_shapes(
    markers: Sequence[Marker], points: Mapping[str, Point], radius: float, stressed: Collection[str] = ()
) -> Iterator[Shape]:
    """Yields the shapes that draw the markers. One that isn't `visible` is a hollow ring."""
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
    """Yields a label for each placed name, and the line that leads to it from its marker."""
    for name, place in places.items():
        end = (min(max(points[name][0], place.x1 + 1), place.x2 - 1), (place.y1 + place.y2) / 2)
        yield LeaderLine(points[name], end, ImageColor.getrgb(LANDMARK_COLOURS[name]), radius / RADIUS)
    yield from (Pill(place, text=texts[name]) for name, place in places.items())


def place_names(
    points: Mapping[str, Point], text_sizes: Mapping[str, Point], room: Box, radius: float = RADIUS
) -> dict[str, Box]:
    """Returns a box for each name: in one of two columns beside the garment, or in the nearest free place.

    Of a pair, the one that lies further left is named on the left. A name that has no room is left out.
    """
    x1, y1, x2, y2 = room
    points = {name: (x, y) for name, (x, y) in points.items() if x1 <= x <= x2 and y1 <= y <= y2}
    across = [x for x, _ in points.values()]
    taken = [_around(point, radius + 1) for point in points.values()]
    places = {}
    for name, (x, y) in sorted(points.items(), key=lambda item: item[1][1]):
        width, height = text_sizes[name][0] + 2.7 * radius, text_sizes[name][1] + 0.45 * radius
        pair = [points[other][0] for other in points if PART_OF[other] == PART_OF[name] and other != name]
        on_left = (x, name.startswith("right")) < (pair[0] if pair else (x1 + x2) / 2, True)
        left = min(across) - _LEADER * radius - width if on_left else max(across) + _LEADER * radius
        if place := nearest_free(Box(left, y - height / 2, left + width, y + height / 2), taken, room):
            places[name] = place
            taken.append(place)
    return places


def nearest_marker(points: Mapping[str, Point], to: Point, reach: float) -> str | None:
    return _nearest({name: math.dist(point, to) for name, point in points.items()}, reach)


def nearest_part(points: Mapping[str, Point], to: Point, reach: float) -> str | None:
    """Returns the nearest part within reach. Each runs between its two markers, except for the sleeves."""
    distances = {}
    for part in dict.fromkeys(PART_OF[name] for name in points):
        ends = np.array([point for name, point in points.items() if PART_OF[name] == part]) - to
        span = ends[-1] - ends[0]
        if part != "sleeve" and span.any():
            ends = ends[:1] + span * np.clip(-ends[0] @ span / (span @ span), 0, 1)
        distances[part] = np.hypot(*ends.T).min()
    return _nearest(distances, reach)


def _nearest(distances: dict[str, float], reach: float) -> str | None:
    within = (name for name in distances if distances[name] <= reach)
    return min(within, key=distances.__getitem__, default=None)


def nearest_free(wanted: Box, taken: list[Box], room: Box) -> Box | None:
    """Returns the free box nearest to `wanted` within `room`, or None if there is none."""
    size, boxes = np.array([wanted.width, wanted.height]), np.array(taken)
    low, high = np.array(room[:2]), np.array(room[2:]) - size
    if (high < low).any():
        return None
    # On each axis, the nearest free place is either where it is wanted or against something's edge.
    options = np.vstack([wanted[:2], boxes[:, :2] - size - 1, boxes[:, 2:] + 1]).clip(low, high)
    corners = np.stack(np.meshgrid(*options.T), axis=-1).reshape(-1, 1, 2)
    free = corners[~((corners < boxes[:, 2:]) & (corners + size > boxes[:, :2])).all(axis=2).any(axis=1), 0]
    if not len(free):
        return None
    best = free[(np.abs(free - options[0]) @ (3, 1)).argmin()]  # Leaving the column looks worse.
    return Box(*best.tolist(), *(best + size).tolist())


def _around(point: Point, radius: float) -> Box:
    return Box(point[0] - radius, point[1] - radius, point[0] + radius, point[1] + radius)


DEFAULT_OPACITY = 0.8
# Long side of an exported overlay: large enough for the names, whatever the photo's size.
OVERLAY_SIDE = 1024
_LAYER_SIDE = 384
_FAINTEST = 0.01  # Below it lie the ripples of the scaling.


class LandmarkAnalysis(Protocol):
    """The fields of an `Analysis` that drawing needs."""

    @property
    def garment(self) -> bool: ...
    @property
    def crop(self) -> Box: ...
    @property
    def heatmaps(self) -> np.ndarray: ...
    @property
    def landmarks(self) -> Sequence[Marker]: ...


def shown_landmarks(analysis: LandmarkAnalysis, hidden: Collection[str] = ()) -> list[Marker]:
    """Returns the garment's visible landmarks, less those that the user has hidden."""
    marks = analysis.landmarks if analysis.garment else ()
    return [mark for mark in marks if mark.visible and mark.name not in hidden]


def heatmap_layer(heatmaps: np.ndarray, names: Collection[str]) -> Image.Image:
    """Returns the named landmarks' heatmaps as one RGBA picture, to stretch over the analysed crop."""
    rows, columns = heatmaps.shape[1:]
    scale = max(_LAYER_SIDE // max(rows, columns), 1)
    size = (columns * scale, rows * scale)
    if not names:
        return Image.new("RGBA", size)
    # Mixed before it is enlarged, since the UI thread waits for this.
    # The floor keeps a colour under clear pixels, so that scaling leaves no dark fringe.
    heat = (heatmaps[[LANDMARKS.index(name) for name in names]].astype(np.float32) / 255).clip(1e-6, 1)
    inks = np.array([ImageColor.getrgb(LANDMARK_COLOURS[name]) for name in names], np.float32)
    around = np.pad(heat, ((0, 0), (1, 1), (1, 1)))
    spread = sum((around[:, y : y + rows, x : x + columns] for y in range(3) for x in range(3)), 4 * heat)
    colour = np.tensordot(spread / spread.sum(axis=0), inks, (0, 0)).round().astype(np.uint8)
    strongest = np.asarray(Image.fromarray(heat.max(axis=0)).resize(size, Image.Resampling.BICUBIC))
    alpha = 255 * np.sqrt(((strongest - _FAINTEST) / (1 - _FAINTEST)).clip(0, 1))
    layer = Image.fromarray(colour).resize(size, Image.Resampling.BILINEAR)
    layer.putalpha(Image.fromarray(alpha.astype(np.uint8)))
    return layer


def draw_overlay(
    photo: Photo,
    analysis: LandmarkAnalysis,
    *,
    hidden: Collection[str] = (),
    opacity: float = DEFAULT_OPACITY,
    names: bool = True,
    side: int = OVERLAY_SIDE,
) -> Image.Image:
    """Returns the photo, scaled to a long side of `side`, under its heatmap and markers."""
    scale = side / max(photo.width, photo.height)
    size = (max(round(photo.width * scale), 1), max(round(photo.height * scale), 1))
    picture = photo.image.resize(size, Image.Resampling.LANCZOS)
    marks = shown_landmarks(analysis, hidden)
    x1, y1, x2, y2 = (round(edge * scale) for edge in analysis.crop)
    layer = heatmap_layer(analysis.heatmaps, [mark.name for mark in marks])
    layer = layer.resize((max(x2 - x1, 1), max(y2 - y1, 1)), Image.Resampling.BILINEAR)
    picture.paste(layer, (x1, y1), layer.getchannel("A").point(lambda alpha: round(alpha * opacity)))

    # Pillow draws shapes with hard edges, so they are drawn at twice the size.
    ink = Image.new("RGBA", (2 * size[0], 2 * size[1]))
    pen, radius = ImageDraw.Draw(ink), max(side / 72, 8)
    if (x1, y1, x2, y2) != (0, 0, *size):
        pen.rectangle((2 * x1, 2 * y1, 2 * x2, 2 * y2), outline="white", width=round(radius / 4))
    font = ImageFont.load_default(2.3 * radius)
    points = {mark.name: (2 * scale * mark.x, 2 * scale * mark.y) for mark in marks}
    texts = {name: display_name(name) for name in points}
    sizes = {name: (pen.textlength(text, font), 2.9 * radius) for name, text in texts.items()}
    places = place_names(points, sizes, Box(0, 0, *ink.size), radius) if names else {}
    for shape in (*name_shapes(points, places, texts, radius), *marker_shapes(marks, points, radius)):
        _draw(pen, shape, font)
    ink = ink.reduce(2)
    picture.paste(ink, mask=ink)
    return picture


def _draw(pen: ImageDraw.ImageDraw, shape: Shape, font: ImageFont.FreeTypeFont | ImageFont.ImageFont) -> None:
    if isinstance(shape, LeaderLine):
        pen.line((shape.start, shape.end), shape.colour, round(shape.width))
        return
    box = shape.box.padded(shape.ring_width / 2 / shape.box.height)  # Pillow's ring lies inside its box.
    pen.rounded_rectangle(box, box.height / 2, shape.fill, shape.ring, round(shape.ring_width))
    pen.text(box.centre, shape.text, "white", font, "mm")
