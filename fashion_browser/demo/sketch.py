"""Describes a drawing as panels, lines and folds, and renders it as a shaded cut-out.

Coordinates are centimetres on a body: x from its middle, and y down from the base of its neck.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter

from fashion_browser.demo.designs import Design, Rgb, darker, tiled, weave
from fashion_browser.garments import ACCESSORIES, FOUND_CLOTHES

SIDES = (-1, 1)  # The picture's left, then its right.
WAIST, HIP, CROTCH = 40.0, 58.0, 67.0
UPPER_ARM, THIGH = 27.0, 33.0


@dataclass(frozen=True)
class Limb:
    """A sleeve, trouser leg, arm or leg on the right. Angles are degrees outwards from straight down."""

    root: tuple[float, float]
    joint: float  # Distance from the root to the elbow or knee.
    angle: float
    bend: float

    def at(self, distance: float, outwards: float = 0) -> np.ndarray:
        """Returns the point at a distance along the limb, and `outwards` from its middle."""
        upper, lower = np.radians([self.angle, self.angle + self.bend])
        along, beyond = min(distance, self.joint), max(distance - self.joint, 0)
        turn = upper + (lower - upper) * min(max((distance - self.joint) / 16 + 0.5, 0), 1)
        x = along * np.sin(upper) + beyond * np.sin(lower) + outwards * np.cos(turn)
        y = along * np.cos(upper) + beyond * np.cos(lower) - outwards * np.sin(turn)
        return np.array([self.root[0] + x, self.root[1] + y])

    def across(self, distance: float, half_width: float) -> np.ndarray:
        """Returns the outer and the inner edge at a distance along the limb."""
        return np.array([self.at(distance, half_width), self.at(distance, -half_width)])

    def edges(self, distances: Iterable[float], half_widths: Iterable[float]) -> np.ndarray:
        """Returns two paths: the outer and the inner edge."""
        return np.stack(list(map(self.across, distances, half_widths)), axis=1)


@dataclass(frozen=True)
class Pose:
    """How a garment lies or is worn. `arms` and `legs` give each side's angle and bend."""

    arms: dict[int, tuple[float, float]]
    legs: dict[int, tuple[float, float]]
    girth: float = 1.0  # Cloth that is worn or hung looks narrower than when laid flat.
    worn: bool = False
    tucked: bool = False  # A top ends at the waist.

    def arm(self, side: int, shoulder: float) -> Limb:
        return Limb((shoulder - 2.5, 12), UPPER_ARM, *self.arms[side])

    def leg(self, side: int, hip: float) -> Limb:
        return Limb((hip / 2, CROTCH), THIGH, *self.legs[side])


SEGMENTS = ("backdrop", *FOUND_CLOTHES, *ACCESSORIES, "skin", "hair")  # What a pixel shows.
Ink = tuple[int, ...]  # RGB or RGBA.
_OVERSAMPLE = 2  # Pillow draws without anti-aliasing.
_SHADE_STEP = 4  # Shading is soft, so it is drawn this much smaller.
_UNSHADED = 128


class _Mark(NamedTuple):
    """One element of a sketch.

    A panel has an edge and a shadow, a patch is flat, a fold only shades, dashes are pairs of points, and a
    gap cuts through all that was drawn before it.
    """

    shape: Literal["panel", "patch", "line", "dashes", "fold", "gap"]
    points: np.ndarray
    paint: Design | Ink
    width: float = 0
    tone: int = 0  # Lighter above 0, darker below.
    grain: float = 0  # Degrees by which the cloth is turned.
    segment: int = 0


@dataclass
class Sketch:
    marks: list[_Mark] = field(default_factory=list)

    @contextmanager
    def showing(self, segment: str) -> Iterator[None]:
        """Assigns what is drawn inside the block to one of `SEGMENTS`, unless an inner block does."""
        start, number = len(self.marks), SEGMENTS.index(segment)
        yield
        self.marks[start:] = [mark._replace(segment=mark.segment or number) for mark in self.marks[start:]]

    def add(self, other: "Sketch", offset: np.ndarray, stretch: tuple[float, float]) -> None:
        self.marks += [mark._replace(points=mark.points * stretch + offset) for mark in other.marks]

    def gap(self, points: np.ndarray) -> None:
        self.marks.append(_Mark("gap", points, ()))

    def panel(self, points: np.ndarray, paint: Design | Rgb, tone: int = 0, grain: float = 0) -> None:
        self.marks.append(_Mark("panel", points, paint, tone=tone, grain=grain))

    def patch(self, points: np.ndarray, ink: Ink) -> None:
        self.marks.append(_Mark("patch", points, ink))

    def line(self, points: np.ndarray, ink: Ink, width: float = 0.2) -> None:
        self.marks.append(_Mark("line", points, ink, width))

    def dashes(self, pairs: np.ndarray, ink: Ink, width: float = 0.16) -> None:
        self.marks.append(_Mark("dashes", pairs, ink, width))

    def fold(self, points: np.ndarray, tone: int, width: float = 1.2) -> None:
        self.marks.append(_Mark("fold", points, (), width, tone))

    def panel_points(self, start: int = 0) -> np.ndarray:
        return np.concatenate([mark.points for mark in self.marks[start:] if mark.shape == "panel"])

    def bounds(self) -> np.ndarray:
        """Returns the top left and bottom right corners of the panels."""
        points = self.panel_points()
        return np.array([points.min(axis=0), points.max(axis=0)])

    def render(
        self, size: tuple[int, int], scale: float, origin: np.ndarray, edge: int = 95
    ) -> tuple[Image.Image, Image.Image]:
        """Returns an RGBA picture, and each of its pixels' index in `SEGMENTS`.

        A point lands at `point * scale + origin`. `edge` is the outlines' opacity.
        """
        painter = _Painter(size, float(scale) * _OVERSAMPLE, origin * _OVERSAMPLE, edge, self.marks[0].paint)
        segments = Image.new("L", size)
        for mark in self.marks:
            painter.draw(mark)
            if mark.shape in ("panel", "gap") or (mark.shape == "patch" and SEGMENTS[mark.segment] == "skin"):
                points = mark.points * scale + origin
                ImageDraw.Draw(segments).polygon(points.ravel().tolist(), mark.segment)
        return painter.finish(), segments


class _Painter:
    """Draws marks on three layers: their colour, what they cover, and their shading."""

    def __init__(
        self, size: tuple[int, int], scale: float, origin: np.ndarray, edge: int, first: Design | Ink
    ) -> None:
        self._size, self._scale, self._origin, self._edge = size, scale, origin, edge
        large = (size[0] * _OVERSAMPLE, size[1] * _OVERSAMPLE)
        # The ground shows in the half-covered pixels of the rim, where it passes for the outline.
        ground = darker(first.colour, edge / 255) if isinstance(first, Design) else first[:3]
        self._colour, self._cover = Image.new("RGB", large, ground), Image.new("L", large)
        self._shade = Image.new("L", (large[0] // _SHADE_STEP, large[1] // _SHADE_STEP), _UNSHADED)
        self._pen = ImageDraw.Draw(self._colour, "RGBA")
        self._cover_pen, self._shade_pen = ImageDraw.Draw(self._cover), ImageDraw.Draw(self._shade)
        self._tiles: dict[Design, Image.Image] = {}

    def draw(self, mark: _Mark) -> None:
        points = mark.points * self._scale + self._origin
        flat, width = points.ravel().tolist(), max(round(mark.width * self._scale), 1)
        if isinstance(mark.paint, Design) or mark.shape == "panel":
            self._panel(points, mark)
        elif mark.shape == "gap":
            self._cover_pen.polygon(flat, 0)
        elif mark.shape == "patch":
            self._pen.polygon(flat, mark.paint)
        elif mark.shape == "line":
            self._pen.line(flat, mark.paint, width)
        elif mark.shape == "dashes":
            for start in range(0, len(flat) - 3, 4):
                self._pen.line(flat[start : start + 4], mark.paint, width)
        else:
            self._shade_line(points, mark.tone, mark.width)

    def finish(self) -> Image.Image:
        shade = self._shade.filter(ImageFilter.GaussianBlur(0.75 * self._scale / _SHADE_STEP))
        shade = shade.resize(self._size, Image.Resampling.BILINEAR).convert("RGB")
        picture = ImageChops.hard_light(self._colour.reduce(_OVERSAMPLE), shade)
        picture.putalpha(self._cover.reduce(_OVERSAMPLE))
        return picture

    def _panel(self, points: np.ndarray, mark: _Mark) -> None:
        flat, closed = points.ravel().tolist(), np.vstack([points, points[:1]])
        if isinstance(mark.paint, Design):
            self._fill_with_cloth(points, mark.paint, mark.grain)
        else:
            self._pen.polygon(flat, mark.paint)
        self._cover_pen.polygon(flat, 255)
        self._pen.line(closed.ravel().tolist(), (20, 14, 22, self._edge), max(round(0.2 * self._scale), 1))
        self._shade_line(closed + np.array([0, 0.3 * self._scale]), -24, 1.5)
        self._shade_pen.polygon((points / _SHADE_STEP).ravel().tolist(), _UNSHADED + mark.tone)

    def _fill_with_cloth(self, points: np.ndarray, design: Design, grain: float) -> None:
        if design not in self._tiles:
            self._tiles[design] = weave(design, self._scale)
        corner = np.floor(points.min(axis=0)).astype(int)
        width, height = (points.max(axis=0) + 2 - corner).astype(int).tolist()
        mask = Image.new("1", (width, height))
        ImageDraw.Draw(mask).polygon((points - corner).ravel().tolist(), 1)
        if grain:
            side = int(np.hypot(width, height)) + 2
            left, top = (side - width) // 2, (side - height) // 2
            cloth = tiled(self._tiles[design], (side, side), (side // 2, 0)).rotate(grain)
            cloth = cloth.crop((left, top, left + width, top + height))
        else:
            cloth = tiled(self._tiles[design], mask.size, (self._origin - corner).astype(int).tolist())
        self._colour.paste(cloth, tuple(corner.tolist()), mask)

    def _shade_line(self, points: np.ndarray, tone: int, width: float) -> None:
        pixels = max(round(width * self._scale / _SHADE_STEP), 1)
        self._shade_pen.line((points / _SHADE_STEP).ravel().tolist(), _UNSHADED + tone, pixels)
