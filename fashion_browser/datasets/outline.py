"""An annotation's outline, as polygons or as a mask in COCO's run lengths, and the shapes that give one."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fashion_browser.datasets.values import RowError
from fashion_browser.garments import Box
from fashion_browser.translation import _

MOST_MASK_PIXELS = 250_000_000


@dataclass(frozen=True, eq=False, slots=True)
class Outline:
    """An outline in pixels of the upright photo. It has either `shapes` or `runs`."""

    shapes: tuple[np.ndarray, ...] = ()  # Each polygon's corners, as (k, 2) float32.
    runs: dict[str, Any] | None = None  # Compressed, with the keys "size" and "counts".

    @classmethod
    def of_polygons(cls, polygons: Iterable[Any]) -> "Outline":
        return cls(tuple(np.asarray(corners, np.float32).reshape(-1, 2) for corners in polygons))

    @classmethod
    def of_mask(cls, mask: np.ndarray, x: int, y: int, size: tuple[int, int]) -> "Outline":
        """Returns the outline of a mask whose corner lies at x, y on a photo of this width and height."""
        from pycocotools.mask import encode

        whole = np.zeros(size[::-1], np.uint8, order="F")
        covered = whole[y : y + mask.shape[0], x : x + mask.shape[1]]
        covered[:] = mask[: covered.shape[0], : covered.shape[1]] > 0
        return cls(runs={"size": list(whole.shape), "counts": encode(whole)["counts"].decode()})

    @classmethod
    def of_ellipse(cls, x: float, y: float, across: float, down: float, degrees: float = 0) -> "Outline":
        """Returns a polygon for the ellipse with this centre and these radii, after a clockwise turn."""
        angles = np.linspace(0, 2 * math.pi, 32, endpoint=False)
        ring = (across * np.cos(angles) + 1j * down * np.sin(angles)) * np.exp(1j * math.radians(degrees))
        return cls.of_polygons([np.column_stack([x + ring.real, y + ring.imag])])

    def to_coco(self) -> Any:
        return self.runs or [shape.astype(float).round(2).ravel().tolist() for shape in self.shapes]

    @property
    def box(self) -> Box:
        if self.runs:
            from pycocotools.mask import toBbox

            x, y, width, height = toBbox(self.runs).tolist()
            return Box(x, y, x + width, y + height)
        corners = np.concatenate(self.shapes)
        return Box(*corners.min(axis=0).tolist(), *corners.max(axis=0).tolist())

    @property
    def area(self) -> float:
        if self.runs:
            from pycocotools.mask import area

            return float(area(self.runs))
        edges = (shape.astype(float).T for shape in self.shapes)
        return sum(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 for x, y in edges)

    @property
    def polygons(self) -> list[np.ndarray]:
        """The outline as polygons. A mask is traced, without its holes."""
        if not self.runs:
            return list(self.shapes)
        from contourpy import contour_generator

        x1, y1, x2, y2 = map(int, self.box)
        padded = np.pad(self.mask(*self.runs["size"][::-1])[y1:y2, x1:x2], 1)
        regions = zip(*contour_generator(z=padded, fill_type="OuterOffset").filled(0.5, 2), strict=True)
        return [_simplified(points[: ends[1] - 1] - (0.5 - x1, 0.5 - y1)) for points, ends in regions]

    def mask(self, width: int, height: int) -> np.ndarray:
        """Returns the outline as a (height, width) uint8 mask."""
        from pycocotools.mask import decode, frPyObjects, merge

        if not self.runs:
            near = (shape.clip(-max(width, height), 2 * max(width, height)) for shape in self.shapes)
            return decode(merge(frPyObjects([shape.ravel().tolist() for shape in near], height, width)))
        decoded = decode(self.runs)
        rows, columns = (
            ((np.arange(wanted) + 0.5) * given / wanted).astype(int)
            for wanted, given in zip((height, width), decoded.shape, strict=True)
        )
        return decoded if decoded.shape == (height, width) else decoded[np.ix_(rows, columns)]

    def same_as(self, other: "Outline | None", tolerance: float) -> bool:
        if other is None or self.runs != other.runs or len(self.shapes) != len(other.shapes):
            return False
        pairs = zip(self.shapes, other.shapes, strict=True)
        return all(a.shape == b.shape and abs(a - b).max() <= tolerance for a, b in pairs)


def _simplified(ring: np.ndarray) -> np.ndarray:
    """Returns a ring without the points that lie on a straight line."""
    before, after = ring - np.roll(ring, 1, axis=0), np.roll(ring, -1, axis=0) - ring
    return ring[before[:, 0] * after[:, 1] != before[:, 1] * after[:, 0]].astype(np.float32)


class OutlineError(RowError):
    def __init__(self) -> None:
        super().__init__(_("The outline is neither polygons of x and y, nor a mask of its size"))


def parse_outline(segmentation: Any) -> Outline | None:
    """Returns the outline of COCO's polygons or run lengths, or None if they enclose nothing."""
    try:
        if isinstance(segmentation, dict):
            return _parse_mask(segmentation)
        if not isinstance(segmentation, list):
            raise TypeError
        is_flat = segmentation and isinstance(segmentation[0], int | float)
        shapes = []
        for numbers in [segmentation] if is_flat else segmentation:
            corners = np.array(numbers, np.float32).reshape(-1, 2)
            if not math.isfinite(np.add.reduce(corners, None)):
                raise ValueError
            if len(corners) > 2:
                shapes.append(corners)
    except (TypeError, ValueError, LookupError, OverflowError) as error:
        raise OutlineError from error
    return Outline(tuple(shapes)) if shapes else None


def _parse_mask(runs: dict[str, Any]) -> Outline | None:
    from pycocotools.mask import frPyObjects

    height, width = map(int, runs["size"])
    counts = runs["counts"]
    lengths = _run_lengths(counts) if isinstance(counts, str) else np.array(counts, np.int64)
    # pycocotools trusts its input, and would write past the mask's end.
    if not (0 < height * width == lengths.sum() <= MOST_MASK_PIXELS and height > 0 and lengths.min() >= 0):
        raise ValueError
    if not isinstance(counts, str):
        compressed = frPyObjects({"size": [height, width], "counts": lengths.tolist()}, height, width)
        counts = compressed["counts"].decode()
    return Outline(runs={"size": [height, width], "counts": counts}) if lengths[1::2].any() else None


def _run_lengths(text: str) -> np.ndarray:
    """Decodes COCO's counts: five bits a letter, and from the fourth, the difference from two before."""
    codes = np.frombuffer(text.encode("ascii"), np.uint8).astype(np.int64) - 48
    ends = np.flatnonzero(codes & 32 == 0)
    starts = np.append(0, ends[:-1] + 1)
    sizes = ends - starts + 1
    if codes.min() < 0 or codes.max() > 63 or sizes.max() > 7:
        raise ValueError
    lengths = np.add.reduceat((codes & 31) << 5 * (np.arange(len(codes)) - np.repeat(starts, sizes)), starts)
    lengths -= (codes[ends] >> 4 & 1) << 5 * sizes
    lengths[1::2], lengths[2::2] = lengths[1::2].cumsum(), lengths[2::2].cumsum()
    return lengths


def turned_box(box: Box, degrees: float, centre: tuple[float, float] | None = None) -> Box:
    """Returns the upright box round one that is turned clockwise, by default about its middle."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    corners = np.array([(box.x1, box.y1), (box.x2, box.y1), (box.x2, box.y2), (box.x1, box.y2)])
    pivot = np.array(centre or corners.mean(axis=0))
    return Outline.of_polygons([(corners - pivot) @ np.array([(cos, sin), (-sin, cos)]) + pivot]).box
