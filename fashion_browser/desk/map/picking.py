"""Which points of the map a lasso holds, and which have room for a thumbnail."""

import numpy as np
from PIL import Image, ImageDraw
from scipy.spatial import KDTree

_SAMPLE = 2000


def lassoed(points: np.ndarray, lasso: np.ndarray) -> np.ndarray:
    """The rows inside. Both are in pixels of the screen."""
    corner = np.floor(lasso.min(axis=0))
    size = (lasso.max(axis=0) - corner).astype(int) + 1
    inside = Image.new("1", tuple(size.tolist()))
    ImageDraw.Draw(inside).polygon((lasso - corner).ravel().tolist(), 1)
    at = np.floor(points - corner).astype(int)
    near = np.flatnonzero(((at >= 0) & (at < size)).all(axis=1))
    return near[np.asarray(inside)[at[near, 1], at[near, 0]]]


def spacing(places: np.ndarray) -> float:
    """How far a point typically lies from its fourth neighbour."""
    step = len(places) // _SAMPLE + 1
    points = np.unique(places[::step], axis=0)
    if len(points) < 2:
        return 1.0
    return float(np.median(KDTree(points).query(points, min(5, len(points)))[0][:, -1])) / step**0.5


def spread_out(places: np.ndarray, rows: np.ndarray, side: float) -> list[int]:
    """Of the rows, some that lie at least `side` apart. Earlier rows win, so panning changes few."""
    cells = np.floor(places[rows] / (side / 2)) @ (1, 1j)
    rows = rows[np.sort(np.unique(cells, return_index=True)[1])]
    points, free, chosen = places[rows], np.ones(len(rows), bool), []
    while free.any():
        first = int(free.argmax())
        chosen.append(int(rows[first]))
        free &= np.abs(points - points[first]).max(axis=1) >= side
    return chosen
