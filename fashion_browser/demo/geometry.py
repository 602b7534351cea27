"""Paths and poses, in centimetres on a body: x from its middle, y down from the base of its neck."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

Point = Sequence[float] | np.ndarray
SIDES = (-1, 1)  # The picture's left, then its right.
WAIST, HIP, CROTCH = 40.0, 58.0, 67.0
UPPER_ARM, FOREARM, THIGH, SHIN = 27.0, 27.0, 33.0, 39.0


def path(*parts: Point | Sequence[Point]) -> np.ndarray:
    """Joins points and other paths with straight lines."""
    return np.concatenate([np.asarray(part, float).reshape(-1, 2) for part in parts])


def curve(*points: Point) -> np.ndarray:
    """A smooth line through the points."""
    return _spline_weights(len(points)) @ np.array(points, float)


def bow(start: Point, control: Point, end: Point) -> np.ndarray:
    """A line from start to end that leans towards the control point."""
    t = np.linspace(0, 1, 10)[:, None]
    return (1 - t) ** 2 * np.asarray(start) + 2 * t * (1 - t) * np.asarray(control) + t**2 * np.asarray(end)


def oval(centre: Point, width: float, height: float, start: float = 0, end: float = 360) -> np.ndarray:
    angles = np.radians(np.linspace(start, end, 25))
    return np.column_stack([np.cos(angles) * width, np.sin(angles) * height]) + centre


def on_side(side: int, points: Point | Sequence[Point]) -> np.ndarray:
    return np.asarray(points, float) * (side, 1)


def both_halves(half: np.ndarray) -> np.ndarray:
    """The right half, then its mirror image backwards."""
    return path(half, on_side(-1, half)[::-1])


def spaced(points: np.ndarray, count: int) -> np.ndarray:
    """Points at equal steps along a path."""
    distances = np.r_[0, np.hypot(*np.diff(points, axis=0).T).cumsum()]
    steps = np.linspace(0, distances[-1], count)
    return np.column_stack([np.interp(steps, distances, axis) for axis in points.T])


@cache
def _spline_weights(count: int) -> np.ndarray:
    """Catmull-Rom, as a matrix on the points."""
    knots = np.eye(count)[[0, *range(count), count - 1]]
    basis = np.array([[0, 2, 0, 0], [-1, 0, 1, 0], [2, -5, 4, -1], [-1, 3, -3, 1]]) / 2
    blend = np.vander(np.arange(6) / 6, 4, increasing=True) @ basis
    return np.vstack([*(blend @ knots[start : start + 4] for start in range(count - 1)), knots[-1]])


@dataclass(frozen=True)
class Limb:
    """A sleeve, trouser leg, arm or leg on the right. Angles are degrees outwards from straight down."""

    root: tuple[float, float]
    joint: float  # Distance from the root to the elbow or knee.
    angle: float
    bend: float

    def at(self, distance: float, outwards: float = 0) -> np.ndarray:
        upper, lower = np.radians([self.angle, self.angle + self.bend])
        along, beyond = min(distance, self.joint), max(distance - self.joint, 0)
        turn = upper + (lower - upper) * min(max((distance - self.joint) / 16 + 0.5, 0), 1)
        x = along * np.sin(upper) + beyond * np.sin(lower) + outwards * np.cos(turn)
        y = along * np.cos(upper) + beyond * np.cos(lower) - outwards * np.sin(turn)
        return np.array([self.root[0] + x, self.root[1] + y])

    def across(self, distance: float, half_width: float) -> np.ndarray:
        return path(self.at(distance, half_width), self.at(distance, -half_width))


@dataclass(frozen=True)
class Pose:
    """Each limb's (angle, bend), by side."""

    arms: dict[int, tuple[float, float]]
    legs: dict[int, tuple[float, float]]
    girth: float = 1.0  # Cloth that is worn or hung looks narrower than when laid flat.
    worn: bool = False
    tucked: bool = False  # A top ends at the waist.

    def arm(self, side: int, shoulder: float) -> Limb:
        return Limb((shoulder - 2.5, 12), UPPER_ARM, *self.arms[side])

    def leg(self, side: int, hip: float) -> Limb:
        return Limb((hip / 2, CROTCH), THIGH, *self.legs[side])
