"""An annotation as a line of a YOLO label file. Coordinates are shares already."""

from collections.abc import Iterable

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.writing.labels import points_of


def box_text(dataset: Dataset, row: int) -> str:
    x1, y1, x2, y2 = dataset.boxes[row].tolist()
    return _numbers(((x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1))


def points_text(dataset: Dataset, row: int, names: tuple[str, ...], count: int, size: int) -> str:
    points = points_of(dataset, row, names) + [(0, 0, 0)] * (count - len(names))
    return _numbers(number for point in points for number in point[:size])


def outline_text(dataset: Dataset, row: int, fit: bool) -> str:
    """One polygon, which is also the box. With `fit`, it is stretched to a box that was redrawn."""
    near, far = dataset.boxes[row].reshape(2, 2)
    if not (outline := dataset.outlines[row]):
        return _numbers((*near, far[0], near[1], *far, near[0], far[1]))
    corners = _joined(outline.polygons)
    if fit:
        corners = near + (corners - corners.min(axis=0)) / np.ptp(corners, axis=0).clip(1e-9) * (far - near)
    return _numbers(corners.ravel().tolist())


def _joined(polygons: list[np.ndarray]) -> np.ndarray:
    """Each further polygon hangs on the nearest corner by a line with no width."""
    from scipy.spatial import KDTree

    corners = polygons[0]
    for polygon in polygons[1:]:
        distances, nearest = KDTree(corners).query(polygon)
        start = int(distances.argmin())
        loop = np.r_[polygon[start:], polygon[: start + 1]]
        corners = np.r_[corners[: nearest[start] + 1], loop, corners[nearest[start] :]]
    return corners


def _numbers(numbers: Iterable[float]) -> str:
    return " ".join(f"{round(float(number), 7) + 0:.7f}".rstrip("0").rstrip(".") for number in numbers)
