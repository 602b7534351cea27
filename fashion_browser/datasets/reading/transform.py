"""Moving coordinates between a source's frame and the upright photo."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from fashion_browser.datasets.dataset import Dataset, Keypoints, SourceFrame
from fashion_browser.datasets.outline import Outline
from fashion_browser.garments import Box

SHARES = (1.0, 1.0)  # The stated size where coordinates are shares of the photo's.
# By EXIF orientation, which of the upright photo's axes run backwards. From 5 on, the axes swap first.
_REVERSED = {2: (1, 0), 3: (1, 1), 4: (0, 1), 6: (1, 0), 7: (1, 1), 8: (0, 1)}


def transformed(dataset: Dataset, frames: Mapping[Path, SourceFrame], back: bool = False) -> Dataset:
    """To the upright photo or, with `back`, from it. A photo with no frame stays as it is."""
    if not frames:
        return dataset
    moves = {frame: _move(frame, back) for frame in set(frames.values())}
    matrices = np.array([moves[frames[path]] if path in frames else np.eye(3, 2) for path in dataset.photos])
    each = matrices.reshape(-1, 3, 2)[dataset.photo_of]
    outlines, keypoints, crowds = list(dataset.outlines), list(dataset.keypoints), dict(dataset.crowds)
    for row, (path, outline, points) in enumerate(zip(dataset.paths, outlines, keypoints, strict=True)):
        if outline and path in frames:
            outlines[row] = _outline(outline, frames[path], each[row], back)
        if points:
            keypoints[row] = Keypoints(
                points.names, np.c_[_points(points.points[:, :2], each[row]), points.points[:, 2]]
            )
    for path in crowds.keys() & frames.keys():
        move = moves[frames[path]]
        crowds[path] = tuple(
            crowd._replace(
                box=crowd.box and Box(*_boxes(np.array([crowd.box]), move[None])[0].tolist()),
                outline=crowd.outline and _outline(crowd.outline, frames[path], move, back),
            )
            for crowd in crowds[path]
        )
    boxes, landmarks = _boxes(dataset.boxes, each), _points(dataset.landmarks, each)
    return replace(
        dataset, boxes=boxes, landmarks=landmarks, outlines=outlines, keypoints=keypoints, crowds=crowds
    )


def _move(frame: SourceFrame, back: bool) -> np.ndarray:
    """(3, 2): a matrix, and below it a shift."""
    reversed_axes = np.array(_REVERSED.get(frame.orientation, (0, 0)))
    shares = np.diag(1 / np.array(frame.stated))[:, :: -1 if frame.orientation > 4 else 1]
    matrix, shift = shares * frame.size * (1 - 2 * reversed_axes), reversed_axes * frame.size
    if back:
        matrix = np.linalg.inv(matrix)
        shift = -shift @ matrix
    return np.vstack([matrix, shift])


def _points(points: np.ndarray, move: np.ndarray) -> np.ndarray:
    return (points @ move[..., :2, :] + move[..., 2:, :]).astype(np.float32)


def _boxes(boxes: np.ndarray, moves: np.ndarray) -> np.ndarray:
    return np.sort(_points(boxes.reshape(-1, 2, 2), moves), axis=1).reshape(-1, 4)


def _outline(outline: Outline, frame: SourceFrame, move: np.ndarray, back: bool) -> Outline:
    if not outline.runs:
        return Outline(tuple(_points(shape, move) for shape in outline.shapes))
    if back and frame.stated == SHARES:
        return Outline(tuple(_points(shape, move) for shape in outline.polygons))
    across, down = (1 - 2 * flag for flag in _REVERSED.get(frame.orientation, (0, 0)))
    swapped = frame.orientation > 4
    if back:
        width, height = round(frame.stated[0]), round(frame.stated[1])
        mask = outline.mask(*((height, width) if swapped else (width, height)))[::down, ::across]
        mask = mask.T if swapped else mask
    else:
        mask = (outline.mask(*frame.size[::-1]).T if swapped else outline.mask(*frame.size))[::down, ::across]
    return Outline.of_mask(mask, 0, 0, (mask.shape[1], mask.shape[0]))
