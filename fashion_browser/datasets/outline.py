"""An annotation's outline: polygons, or a mask in COCO's run lengths."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fashion_browser.garments import Box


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
        return [_corners(points[: ends[1] - 1] - (0.5 - x1, 0.5 - y1)) for points, ends in regions]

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


def _corners(ring: np.ndarray) -> np.ndarray:
    """Returns a ring without the points that lie on a straight line."""
    before, after = ring - np.roll(ring, 1, axis=0), np.roll(ring, -1, axis=0) - ring
    return ring[before[:, 0] * after[:, 1] != before[:, 1] * after[:, 0]].astype(np.float32)
