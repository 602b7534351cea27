"""Heatmaps and landmark markers, drawn alike in the window and in exported pictures."""

from collections.abc import Collection, Sequence
from typing import Protocol

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from fashion_browser.garments import LANDMARKS, PARTS, Box, display_name
from fashion_browser.imaging.decode import Photo

PART_COLOURS = dict(zip(PARTS, ("#ff3d71", "#ffb020", "#12d6a0", "#3d9bff"), strict=True))
LANDMARK_COLOURS = {name: PART_COLOURS[name.partition("_")[2]] for name in LANDMARKS}
DEFAULT_OPACITY = 0.8
# Long side of an exported overlay: large enough for the names, whatever the photo's size.
OVERLAY_SIDE = 1024
_LAYER_SIDE = 384
_FAINTEST = 0.01  # Below it lie the ripples of the scaling.


class Marker(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def x(self) -> float: ...
    @property
    def y(self) -> float: ...
    @property
    def visible(self) -> bool: ...


class Located(Protocol):
    """What drawing needs of an `Analysis`."""

    @property
    def garment(self) -> bool: ...
    @property
    def region(self) -> Box: ...
    @property
    def heatmaps(self) -> np.ndarray: ...
    @property
    def landmarks(self) -> Sequence[Marker]: ...


def shown_landmarks(analysis: Located, hidden: Collection[str] = ()) -> list[Marker]:
    """Those that the garment has, less the ones switched off."""
    return [
        mark for mark in analysis.landmarks if analysis.garment and mark.visible and mark.name not in hidden
    ]


def heatmap_layer(heatmaps: np.ndarray, names: Collection[str]) -> Image.Image:
    """The named landmarks' heatmaps as one RGBA picture, to stretch edge to edge over the analysed region."""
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
    analysis: Located,
    *,
    hidden: Collection[str] = (),
    opacity: float = DEFAULT_OPACITY,
    names: bool = True,
    side: int = OVERLAY_SIDE,
) -> Image.Image:
    """The photo, scaled to a long side of `side`, under its heatmap and markers."""
    scale = side / max(photo.width, photo.height)
    size = (max(round(photo.width * scale), 1), max(round(photo.height * scale), 1))
    picture = photo.image.resize(size, Image.Resampling.LANCZOS)
    marks = shown_landmarks(analysis, hidden)
    x1, y1, x2, y2 = (round(edge * scale) for edge in analysis.region)
    layer = heatmap_layer(analysis.heatmaps, [mark.name for mark in marks])
    layer = layer.resize((max(x2 - x1, 1), max(y2 - y1, 1)), Image.Resampling.BILINEAR)
    picture.paste(layer, (x1, y1), layer.getchannel("A").point(lambda alpha: round(alpha * opacity)))

    # Pillow draws shapes with hard edges, so they are drawn at twice the size.
    ink = Image.new("RGBA", (2 * size[0], 2 * size[1]))
    pen, unit = ImageDraw.Draw(ink), max(side / 64, 8)
    if (x1, y1, x2, y2) != (0, 0, *size):
        pen.rectangle((2 * x1, 2 * y1, 2 * x2, 2 * y2), outline="white", width=round(unit / 4))
    points = [(mark.name, 2 * scale * mark.x, 2 * scale * mark.y) for mark in marks]
    if names:
        _draw_names(pen, ink.size, points, unit)
    for name, x, y in points:
        pen.circle((x, y), 0.9 * unit, LANDMARK_COLOURS[name], "white", round(unit / 4))
    ink = ink.reduce(2)
    picture.paste(ink, mask=ink)
    return picture


def _draw_names(
    pen: ImageDraw.ImageDraw, size: tuple[int, int], points: list[tuple[str, float, float]], unit: float
) -> None:
    """Each name goes on its marker's outer side, or else on the first side that is free."""
    font = ImageFont.load_default(2 * unit)
    taken = [Box(x - unit, y - unit, x + unit, y + unit) for _, x, y in points]
    for name, x, y in points:
        half_width, half_height = pen.textlength(display_name(name), font) / 2 + unit, 1.5 * unit
        across = (half_width + 1.5 * unit) * (-1 if name.startswith("left") else 1)
        places = []
        for dx, dy in ((across, 0), (0, -3 * unit), (0, 3 * unit), (-across, 0), (across, 3.5 * unit)):
            cx = min(max(x + dx, half_width), size[0] - half_width)
            cy = min(max(y + dy, half_height), size[1] - half_height)
            places.append(Box(cx - half_width, cy - half_height, cx + half_width, cy + half_height))
        place = min(places, key=lambda box: sum(_overlap(box, other) for other in taken))
        taken.append(place)
        pen.rounded_rectangle(place, half_height, (20, 20, 24, 200))
        pen.text((place.x1 + half_width, place.y1 + half_height), display_name(name), "white", font, "mm")


def _overlap(first: Box, second: Box) -> bool:
    return first.x1 < second.x2 and second.x1 < first.x2 and first.y1 < second.y2 and second.y1 < first.y2
