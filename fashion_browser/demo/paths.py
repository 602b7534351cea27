"""Lines and outlines, as arrays of points."""

from collections.abc import Sequence
from functools import cache

import numpy as np

Point = Sequence[float] | np.ndarray


def path(*parts: Point | Sequence[Point]) -> np.ndarray:
    """Joins points and other paths with straight lines."""
    return np.concatenate([np.asarray(part, float).reshape(-1, 2) for part in parts])


def curve(*points: Point) -> np.ndarray:
    """Returns a smooth line through the points."""
    return _spline_weights(len(points)) @ np.array(points, float)


def bow(start: Point, control: Point, end: Point) -> np.ndarray:
    """Returns a line from start to end that leans towards the control point."""
    t = np.linspace(0, 1, 10)[:, None]
    return (1 - t) ** 2 * np.asarray(start) + 2 * t * (1 - t) * np.asarray(control) + t**2 * np.asarray(end)


def oval(centre: Point, width: float, height: float, start: float = 0, end: float = 360) -> np.ndarray:
    angles = np.radians(np.linspace(start, end, 25))
    return np.column_stack([np.cos(angles) * width, np.sin(angles) * height]) + centre


def rectangle(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    return path((left, top), (right, top), (right, bottom), (left, bottom))


def on_side(side: int, points: Point | Sequence[Point]) -> np.ndarray:
    """Returns points of the right half, mirrored if the side is the left."""
    return np.asarray(points, float) * (side, 1)


def both_halves(half: np.ndarray) -> np.ndarray:
    """Returns the right half followed by its mirror image, which makes a closed outline."""
    return path(half, on_side(-1, half)[::-1])


def spaced(points: np.ndarray, count: int) -> np.ndarray:
    """Returns points at equal steps along a path."""
    distances = np.r_[0, np.hypot(*np.diff(points, axis=0).T).cumsum()]
    steps = np.linspace(0, distances[-1], count)
    return np.column_stack([np.interp(steps, distances, axis) for axis in points.T])


@cache
def _spline_weights(count: int) -> np.ndarray:
    """Returns the matrix that turns this many points into a Catmull-Rom spline."""
    knots = np.eye(count)[[0, *range(count), count - 1]]
    basis = np.array([[0, 2, 0, 0], [-1, 0, 1, 0], [2, -5, 4, -1], [-1, 3, -3, 1]]) / 2
    blend = np.vander(np.arange(6) / 6, 4, increasing=True) @ basis
    return np.vstack([*(blend @ knots[start : start + 4] for start in range(count - 1)), knots[-1]])
