"""A piece's outline as closed curves, which serve at any resolution, and cutting a picture along it."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter

from fashion_browser.garments import Box, Point

_SCANLINES = 4  # For each row of pixels.
_STRAIGHT = 0.15  # Of a map's cell: a point that lies so near the line between its neighbours is dropped.
_LEVELS = 2**16 - 1  # Of a stored coordinate.
_CRUMB = 0.003  # Of the largest ring's area.
_PAINTING_SIDE = 2048


@dataclass(frozen=True)
class Silhouette:
    """Rings of points, in shares of the upright photo. A hole runs the other way round from its piece.

    It is kept in its stored form, so that it is hashable, and the same after it was saved.
    """

    data: bytes = zlib.compress(bytes(4))

    @classmethod
    def of_rings(cls, rings: Iterable[np.ndarray]) -> "Silhouette":
        kept = [np.rint(ring.clip(0, 1) * _LEVELS).astype("<u2") for ring in rings if len(ring) > 2]
        lengths = np.array([len(kept), *map(len, kept)], "<u4")
        return cls(zlib.compress(b"".join(part.tobytes() for part in (lengths, *kept))))

    @classmethod
    def of_polygons(cls, polygons: Iterable[np.ndarray]) -> "Silhouette":
        """Returns all that lies within any of the polygons, whichever way they run."""
        return cls.of_rings(ring if _area(ring) > 0 else ring[::-1] for ring in polygons)

    @classmethod
    def from_field(cls, values: np.ndarray, region: Box) -> "Silhouette":
        """Returns the part of a map that is above zero. The map covers `region`."""
        from contourpy import contour_generator

        # What touches the map's edge is closed beyond it, and so is cut off right at it.
        closed = np.pad(np.pad(values, 1, "edge"), 1, constant_values=-1)
        size, lines = values.shape[::-1], cast(list[np.ndarray], contour_generator(z=closed).lines(0))
        rings = (_simplify((line[:-1] - 1.5).clip(0, size), _STRAIGHT) for line in lines)
        return cls.of_rings(ring / size * (region.width, region.height) + region[:2] for ring in rings)

    def __bool__(self) -> bool:
        return self.box.area > 0

    @cached_property
    def rings(self) -> list[np.ndarray]:
        data = zlib.decompress(self.data)
        lengths = np.frombuffer(data, "<u4", int.from_bytes(data[:4], "little"), 4)
        points = np.frombuffer(data, "<u2", offset=4 + lengths.nbytes).reshape(-1, 2) / _LEVELS
        return np.split(points, lengths.cumsum())[:-1]

    @cached_property
    def box(self) -> Box:
        points = np.concatenate(self.rings or [np.zeros((1, 2))])
        return Box(*points.min(axis=0).tolist(), *points.max(axis=0).tolist())

    def polygons(self, width: int, height: int, tolerance: float) -> list[np.ndarray]:
        """Returns the outer rings in pixels, the largest first, with as few corners as `tolerance` allows."""
        winding = np.sign(sum(map(_area, self.rings)))
        outer = [ring for ring in self.rings if winding * _area(ring) > 0]
        outer.sort(key=lambda ring: -abs(_area(ring)))
        polygons = (_simplify(ring * (width, height), tolerance) for ring in outer)
        return [polygon for polygon in polygons if len(polygon) > 2]

    def without_crumbs(self) -> "Silhouette":
        """Returns it without the rings that are tiny beside the largest."""
        largest = max((abs(_area(ring)) for ring in self.rings), default=0)
        return self.of_rings(ring for ring in self.rings if abs(_area(ring)) > _CRUMB * largest)

    def moved(self, move: Callable[[float, float], Point]) -> "Silhouette":
        return self.of_rings(np.array([move(x, y) for x, y in ring.tolist()]) for ring in self.rings)

    def coverage(self, region: Box, size: tuple[int, int]) -> np.ndarray:
        """Returns how much of each pixel is inside, from 0 to 1, for a picture of the region."""
        (width, height), lines = size, size[1] * _SCANLINES
        steps = np.zeros((height, width + 2), np.float32)
        if self.rings:
            scale = (width / region.width, lines / region.height)
            rings = [(ring - region[:2]) * scale for ring in self.rings]
            starts, ends = np.concatenate(rings), np.concatenate([np.roll(ring, -1, 0) for ring in rings])
            first, last = (np.ceil(end[:, 1] - 0.5).clip(0, lines).astype(int) for end in (starts, ends))
            # Wherever an edge crosses a scanline, all to its right goes in or out.
            counts = abs(last - first)
            edge = np.repeat(np.arange(len(counts)), counts)
            line = np.arange(len(edge)) + (np.minimum(first, last) - counts.cumsum() + counts)[edge]
            (x1, y1), (x2, y2) = starts[edge].T, ends[edge].T
            part, column = np.modf((x1 + (line + 0.5 - y1) * (x2 - x1) / (y2 - y1)).clip(0, width))
            for offset, share in enumerate((1 - part, part)):
                places = line // _SCANLINES, column.astype(int) + offset
                np.add.at(steps, places, np.sign(y2 - y1) * share / _SCANLINES)
        return np.abs(steps.cumsum(axis=1, out=steps), out=steps).clip(max=1, out=steps)[:, :width]

    def painted(self, stroke: Sequence[Point], radius: Point, *, erase: bool) -> "Silhouette":
        """Returns it with a round brush's stroke added or taken away. `radius` is across and down."""
        reach = Box(*(np.min(stroke, axis=0) - radius).tolist(), *(np.max(stroke, axis=0) + radius).tolist())
        region = (reach.union(self.box) if self else reach).padded(0.01).clipped(1, 1)
        if not region.area:
            return self
        extent = np.divide((region.width, region.height), radius)  # In radii.
        pen_radius = _PAINTING_SIDE / extent.max()
        width, height = np.ceil(extent * pen_radius).astype(int).tolist()
        # Pillow draws hard edges, so it draws at twice the size.
        ink, pen_radius = Image.new("L", (2 * width, 2 * height)), 2 * pen_radius
        points = (np.subtract(stroke, region[:2]) / (region.width, region.height) * ink.size).tolist()
        pen = ImageDraw.Draw(ink)
        pen.line(list(map(tuple, points)), 255, round(2 * pen_radius))
        for point in points:
            pen.circle(point, pen_radius, 255)
        brushed, inside = np.asarray(ink.reduce(2), np.float32) / 255, self.coverage(region, (width, height))
        painted = np.minimum(inside, 1 - brushed) if erase else np.maximum(inside, brushed)
        return self.from_field(painted - 0.5, region)


def _area(ring: np.ndarray) -> float:
    """Returns a ring's area, whose sign says which way it runs."""
    x, y = ring.T
    return float(x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2


def _simplify(ring: np.ndarray, tolerance: float) -> np.ndarray:
    """Returns a ring with the corners that keep it within `tolerance`, by Douglas and Peucker."""
    points = np.append(ring, ring[:1], axis=0) @ (1, 1j)
    kept = np.zeros(len(points), bool)
    kept[[0, abs(points - points[0]).argmax(), -1]] = True
    while True:  # Each round splits every span that strays too far, at its furthest point.
        corners, span = np.flatnonzero(kept), kept[:-1].cumsum() - 1
        offset, chord = points[:-1] - points[corners[span]], np.diff(points[corners])[span] + 1e-12
        gaps = abs(offset - chord * (offset / chord).real.clip(0, 1))
        widest = np.maximum.reduceat(gaps, corners[:-1])[span]
        furthest = np.flatnonzero((gaps > tolerance) & (gaps == widest))
        if not len(furthest):
            return ring[kept[:-1]]
        kept[furthest[np.unique(span[furthest], return_index=True)[1]]] = True


_LEAST_SOFTNESS, _SOFTNESS = 0.8, 1 / 1400  # In pixels, and as a share of the picture's long side.
# The edge lies a little inside the outline, where the lens has mixed less of the backdrop in.
_OPACITY = [round(255 * min(max((level / 255 - 0.4) / 0.55, 0), 1)) for level in range(256)]
_CORE = [255 * (level > 250) for level in range(256)]
_NEAR_CORE = [min(12 * max(level - 6, 0), 255) for level in range(256)]


def cut_out(image: Image.Image, region: Box, silhouette: Silhouette) -> Image.Image:
    """Returns `image`, which shows a `region` of the photo, transparent outside the silhouette.

    The soft rim takes its colours from the cloth beside it, so no halo of the backdrop comes along.
    """
    softness = max(_LEAST_SOFTNESS, _SOFTNESS * max(image.size))
    inside = Image.fromarray((silhouette.coverage(region, image.size) * 255 + 0.5).astype(np.uint8))
    soft = inside.filter(ImageFilter.GaussianBlur(softness))
    alpha, core = soft.point(_OPACITY), soft.point(_CORE)
    cut = image.copy()
    cut.putalpha(core)
    cloth = cut.convert("RGBa").filter(ImageFilter.GaussianBlur(1.5 * softness)).convert("RGBA")
    cut.paste(cloth, mask=ImageChops.subtract(cloth.getchannel("A").point(_NEAR_CORE), core))
    # Nothing of what was cut away stays hidden in the file.
    cut.paste(cloth, mask=alpha.point(lambda level: 255 * (level == 0)))
    cut.putalpha(alpha)
    return cut
