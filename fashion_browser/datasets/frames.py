"""Coordinates on photos with an EXIF rotation: as stored in the file, or as viewers show them."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.options import Frame
from fashion_browser.errors import PhotoError
from fashion_browser.garments import Visibility
from fashion_browser.imaging.decode import PhotoHeader, read_header

_PHOTOS_SAMPLED = 500
_SLACK = 1.02  # Labels often reach a little past the edge.
# By EXIF orientation, which of the upright photo's axes run backwards. From 5 on, the axes swap first.
_REVERSED = {2: (1, 0), 3: (1, 1), 4: (0, 1), 5: (0, 0), 6: (1, 0), 7: (1, 1), 8: (0, 1)}
_NOTES: dict[Frame, str] = {
    "upright": "Some photos have an EXIF rotation. Coordinates are taken on the photo as viewers show it; "
    "if they miss the garment, switch to the stored pixels.",
    "stored": "Some photos have an EXIF rotation. Coordinates are taken on the pixels as stored, before it; "
    "if they miss the garment, switch to the upright photo.",
}
_FRACTIONS_NOTE = "Boxes and landmarks are left out, since they all lie between 0 and 1; give them in pixels."


def made_upright(dataset: Dataset, stated_sizes: Mapping[int, tuple[float, float]] | None = None) -> Dataset:
    """Settles `options.frame` for freshly read labels. `stated_sizes` are the label file's, by row."""
    reach = _reach(dataset)
    rows = np.flatnonzero(~np.isnan(reach[:, 0]))
    if len(rows) and np.nanmax(reach) <= 1:
        dataset.boxes[:], dataset.landmarks[:], dataset.visibility[:] = np.nan, np.nan, Visibility.UNKNOWN
        return replace(dataset, notes=(*dataset.notes, _FRACTIONS_NOTE))
    rotated = dict(_rotated(dataset, rows[:: len(rows) // _PHOTOS_SAMPLED + 1]))
    votes = sum(_vote(header, reach[row], (stated_sizes or {}).get(row)) for row, header in rotated.items())
    frame = dataset.options.frame or ("stored" if votes > 0 else "upright")
    notes = (*dataset.notes, _NOTES[frame]) if rotated else dataset.notes
    dataset = replace(dataset, notes=notes, options=replace(dataset.options, frame=frame))
    return _turned(dataset, back=False) if frame == "stored" else dataset


def as_in_source(dataset: Dataset) -> Dataset:
    """With coordinates in the frame that they were read in."""
    return _turned(dataset, back=True) if dataset.options.frame == "stored" else dataset


def _reach(dataset: Dataset) -> np.ndarray:
    """Each row's largest x and y, or NaN."""
    return np.fmax.reduce(np.concatenate([dataset.landmarks, dataset.boxes[:, None, 2:]], axis=1), axis=1)


def _rotated(dataset: Dataset, rows: np.ndarray) -> Iterator[tuple[int, PhotoHeader]]:
    for row in rows.tolist():
        with suppress(PhotoError):
            if (header := read_header(dataset.paths[row])).orientation in _REVERSED:
                yield row, header


def _vote(header: PhotoHeader, reach: np.ndarray, stated: tuple[float, float] | None) -> int:
    """1 where only the stored pixels suit the labels, and -1 where only the upright photo does."""
    if header.orientation < 5:
        return 0
    upright = np.array([header.width, header.height])
    if stated and sorted(stated) == sorted(upright):
        reach = np.array(stated)
    return int((reach <= upright[::-1] * _SLACK).all()) - int((reach <= upright * _SLACK).all())


def _turned(dataset: Dataset, back: bool) -> Dataset:
    boxes, landmarks = dataset.boxes.copy(), dataset.landmarks.copy()
    for row, header in _rotated(dataset, np.flatnonzero(~np.isnan(_reach(dataset)[:, 0]))):
        points = np.vstack([boxes[row].reshape(2, 2), landmarks[row]])
        axes = [1, 0] if header.orientation > 4 else [0, 1]
        points = points if back else points[:, axes]
        points = np.where(_REVERSED[header.orientation], (header.width, header.height) - points, points)
        points = points[:, axes] if back else points
        boxes[row], landmarks[row] = np.sort(points[:2], axis=0).ravel(), points[2:]
    return replace(dataset, boxes=boxes, landmarks=landmarks)
