"""Parses outlines and keypoints as label files write them."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from fashion_browser.datasets.dataset import Keypoints
from fashion_browser.datasets.outline import Outline
from fashion_browser.datasets.reading.builder import Landmarks, Row
from fashion_browser.datasets.values import RowError, label_key, parse_number
from fashion_browser.garments import LANDMARKS, Box, Visibility
from fashion_browser.translation import _

MOST_MASK_PIXELS = 250_000_000
_SLOTS = {label_key(name): slot for slot, name in enumerate(LANDMARKS)}
ALL_ABSENT: Landmarks = dict.fromkeys(range(len(LANDMARKS)), (math.nan, math.nan, Visibility.ABSENT))


def outline_error() -> RowError:
    return RowError(_("The outline is neither polygons of x and y, nor a mask of its size"))


def parse_outline(segmentation: Any) -> Outline | None:
    """Returns the outline of COCO's polygons or run lengths, or None if they enclose nothing."""
    try:
        if isinstance(segmentation, dict):
            return _of_runs(segmentation)
        if not isinstance(segmentation, list):
            raise TypeError
        shapes, is_flat = [], segmentation and isinstance(segmentation[0], int | float)
        for numbers in [segmentation] if is_flat else segmentation:
            corners = np.array(numbers, np.float32).reshape(-1, 2)
            if not math.isfinite(np.add.reduce(corners, None)):
                raise ValueError
            if len(corners) > 2:
                shapes.append(corners)
    except (TypeError, ValueError, LookupError, OverflowError) as error:
        raise outline_error() from error
    return Outline(tuple(shapes)) if shapes else None


def _of_runs(runs: dict[str, Any]) -> Outline | None:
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


def default_point_names(count: int) -> tuple[str, ...]:
    """Returns names for keypoints that have none: eight are the landmarks, and others are numbered."""
    return LANDMARKS if count == len(LANDMARKS) else tuple(map(str, range(1, count + 1)))


def ellipse_corners(x: float, y: float, across: float, down: float, degrees: float = 0) -> np.ndarray:
    """Returns a polygon for the ellipse with this centre and these radii, after a clockwise turn."""
    angles = np.linspace(0, 2 * math.pi, 32, endpoint=False)
    ring = (across * np.cos(angles) + 1j * down * np.sin(angles)) * np.exp(1j * math.radians(degrees))
    return np.column_stack([x + ring.real, y + ring.imag])


@lru_cache(256)
def landmark_slots(names: tuple[str, ...]) -> tuple[int | None, ...]:
    """Returns the landmark that each keypoint's name means, or None."""
    return tuple(_SLOTS.get(label_key(name)) for name in names)


def put_points(row: Row, names: tuple[str, ...], fields: Sequence[object]) -> None:
    """Sets a row's points from an x, a y and COCO's visibility a name. All zeros mean "not labelled"."""
    if len(fields) != 3 * len(names):
        cause = _("There are {given} keypoint numbers where its category has {wanted}")
        raise RowError(cause.format(given=len(fields), wanted=3 * len(names)))
    numbers = [parse_number(field) for field in fields]
    if not set(numbers[2::3]) <= {0, 1, 2}:
        raise RowError(_("A keypoint's visibility should be 0, 1 or 2"))
    points = list(zip(numbers[::3], numbers[1::3], map(int, numbers[2::3]), strict=True))
    slots = landmark_slots(names)
    landmarks = {at: point for at, point in zip(slots, points, strict=True) if at is not None and point[2]}
    row.landmarks = ALL_ABSENT | landmarks if landmarks else None
    others = [at for at, slot in enumerate(slots) if slot is None]
    if any(points[at][2] for at in others):
        other_names = names if len(others) == len(names) else tuple(names[at] for at in others)
        row.keypoints = Keypoints(other_names, np.array([points[at] for at in others], np.float32))


def owner_of(x: float, y: float, rows: Sequence[Row]) -> int:
    """Returns the index of the annotation that an ungrouped point belongs to."""
    boxes = [row.box or (row.outline and row.outline.box) for row in rows]
    near = [box.padded(0.1) if box else None for box in boxes]
    around = [at for at, box in enumerate(near) if box and box.x1 <= x <= box.x2 and box.y1 <= y <= box.y2]
    if len(rows) > 1 and len(around) != 1:
        raise RowError(_("A point could belong to several annotations, so it needs grouping with one"))
    return around[0] if around else 0
