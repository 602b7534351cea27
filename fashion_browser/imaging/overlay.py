"""Heatmaps, and a photo under its heatmap and markers as a picture to export."""

from collections.abc import Collection, Sequence
from typing import Protocol

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from fashion_browser.garments import LANDMARKS, Box, display_name
from fashion_browser.imaging.decode import Photo
from fashion_browser.imaging.markers import (
    LANDMARK_COLOURS,
    Line,
    Marker,
    Shape,
    marker_shapes,
    name_shapes,
    place_names,
)

DEFAULT_OPACITY = 0.8
# Long side of an exported overlay: large enough for the names, whatever the photo's size.
OVERLAY_SIDE = 1024
_LAYER_SIDE = 384
_FAINTEST = 0.01  # Below it lie the ripples of the scaling.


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
    if isinstance(shape, Line):
        pen.line((shape.start, shape.end), shape.colour, round(shape.width))
        return
    box = shape.box.padded(shape.ring_width / 2 / shape.box.height)  # Pillow's ring lies inside its box.
    pen.rounded_rectangle(box, box.height / 2, shape.fill, shape.ring, round(shape.ring_width))
    pen.text(((box.x1 + box.x2) / 2, (box.y1 + box.y2) / 2), shape.text, "white", font, "mm")
