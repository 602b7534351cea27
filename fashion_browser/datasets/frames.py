"""Converts coordinates between a rotated, resized or normalised frame and the upright photo's pixels."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np

from fashion_browser.datasets.dataset import Dataset, SourceFrame, clear_coordinates, remove_annotations
from fashion_browser.datasets.options import Frame
from fashion_browser.datasets.outline import Outline
from fashion_browser.datasets.values import Outcome, Size
from fashion_browser.errors import PhotoError
from fashion_browser.garments import Box
from fashion_browser.imaging.decode import PhotoHeader, read_header
from fashion_browser.translation import N_, _
from fashion_browser.wording import plural

UNIT_SIZE = (1.0, 1.0)  # The stated size where coordinates are shares of the photo's.
# By EXIF orientation, which of the upright photo's axes run backwards. From 5 on, the axes swap first.
_REVERSED = {2: (1, 0), 3: (1, 1), 4: (0, 1), 6: (1, 0), 7: (1, 1), 8: (0, 1)}


def transform_coordinates(
    dataset: Dataset, frames: Mapping[Path, SourceFrame], back: bool = False
) -> Dataset:
    """Moves coordinates to the upright photo or, with `back`, from it. A photo with no frame is unchanged."""
    if not frames:
        return dataset
    moves = {frame: _affine(frame, back) for frame in set(frames.values())}
    matrices = np.array([moves[frames[path]] if path in frames else np.eye(3, 2) for path in dataset.photos])
    row_moves = matrices.reshape(-1, 3, 2)[dataset.photo_of]
    outlines, keypoints, crowds = list(dataset.outlines), list(dataset.keypoints), dict(dataset.crowds)
    for row, (path, outline, points) in enumerate(zip(dataset.paths, outlines, keypoints, strict=True)):
        if outline and path in frames:
            outlines[row] = _moved_outline(outline, frames[path], row_moves[row], back)
        if points:
            moved = _moved_points(points.points[:, :2], row_moves[row])
            keypoints[row] = points._replace(points=np.c_[moved, points.points[:, 2]])
    for path in crowds.keys() & frames.keys():
        move = moves[frames[path]]
        crowds[path] = tuple(
            crowd._replace(
                box=crowd.box and Box(*_moved_boxes(np.array([crowd.box]), move[None])[0].tolist()),
                outline=crowd.outline and _moved_outline(crowd.outline, frames[path], move, back),
            )
            for crowd in crowds[path]
        )
    dataset = replace(dataset, outlines=outlines, keypoints=keypoints, crowds=crowds)
    boxes, landmarks = _moved_boxes(dataset.boxes, row_moves), _moved_points(dataset.landmarks, row_moves)
    return replace(dataset, boxes=boxes, landmarks=landmarks)


def _affine(frame: SourceFrame, back: bool) -> np.ndarray:
    """Returns the affine transform as (3, 2): a matrix, and below it a shift."""
    reversed_axes = np.array(_REVERSED.get(frame.orientation, (0, 0)))
    shares = np.diag(1 / np.array(frame.stated))[:, :: -1 if frame.orientation > 4 else 1]
    matrix, shift = shares * frame.size * (1 - 2 * reversed_axes), reversed_axes * frame.size
    if back:
        matrix = np.linalg.inv(matrix)
        shift = -shift @ matrix
    return np.vstack([matrix, shift])


def _moved_points(points: np.ndarray, move: np.ndarray) -> np.ndarray:
    return (points @ move[..., :2, :] + move[..., 2:, :]).astype(np.float32)


def _moved_boxes(boxes: np.ndarray, moves: np.ndarray) -> np.ndarray:
    return np.sort(_moved_points(boxes.reshape(-1, 2, 2), moves), axis=1).reshape(-1, 4)


def _moved_outline(outline: Outline, frame: SourceFrame, move: np.ndarray, back: bool) -> Outline:
    if not outline.runs:
        return Outline(tuple(_moved_points(shape, move) for shape in outline.shapes))
    if back and frame.stated == UNIT_SIZE:
        return Outline(tuple(_moved_points(shape, move) for shape in outline.polygons))
    across, down = (1 - 2 * flag for flag in _REVERSED.get(frame.orientation, (0, 0)))
    swapped = frame.orientation > 4
    if back:
        width, height = round(frame.stated[0]), round(frame.stated[1])
        mask = outline.mask(*((height, width) if swapped else (width, height)))[::down, ::across]
        mask = mask.T if swapped else mask
    else:
        mask = (outline.mask(*frame.size[::-1]).T if swapped else outline.mask(*frame.size))[::down, ::across]
    return Outline.of_mask(mask, 0, 0, (mask.shape[1], mask.shape[0]))


Report = Callable[[int, str, Outcome], None]  # A row, a cause and its outcome.
_PHOTOS_SAMPLED = 500
_SLACK = 0.02  # Labels often reach a little past the edge.
_NOTES: dict[Frame, str] = {
    "upright": N_(
        "Some photos have an EXIF rotation. Coordinates are taken on the photo as viewers show it; "
        "if they miss the garment, switch to the stored pixels."
    ),
    "stored": N_(
        "Some photos have an EXIF rotation. Coordinates are taken on the pixels as stored, before it; "
        "if they miss the garment, switch to the upright photo."
    ),
}


def to_upright_pixels(dataset: Dataset, stated: Mapping[Path, Size], report: Report | None = None) -> Dataset:
    """Returns freshly read labels in pixels of the upright photo. `stated` are the label file's sizes.

    Without `report`, boxes aren't checked against their photos, and only a sample of those is opened.
    """
    reach = _reach(dataset)
    has_shapes = (~np.isnan(reach[:, 0])).tolist()
    drawn_on = list(compress(dataset.photos, has_shapes))
    if drawn_on and np.nanmax(reach) <= 1 and UNIT_SIZE not in stated.values():
        note = _("Boxes and landmarks are left out, since they all lie between 0 and 1; give them in pixels.")
        clear_coordinates(dataset, np.arange(len(dataset)))
        return replace(dataset, notes=(*dataset.notes, note))
    headers = _headers([*drawn_on, *stated] if report else drawn_on[:: len(drawn_on) // _PHOTOS_SAMPLED + 1])
    rotated = {path for path, header in headers.items() if header.orientation > 1}
    pairs = zip(dataset.photos, reach, strict=True)
    votes = [_vote(headers[path], corner, stated.get(path)) for path, corner in pairs if path in rotated]
    frame = dataset.options.frame or ("stored" if sum(votes) > 0 else "upright")
    if frame == "stored":
        headers |= _headers([path for path in dataset.photos if path not in headers])
    frames = {}
    for path, rows, is_drawn_on in zip(dataset.photos, dataset.photo_rows, has_shapes, strict=True):
        if header := headers.get(path):
            source_frame, doubt = _frame_of(header, stated.get(path), frame)
            if source_frame.orientation > 1 or source_frame.stated != source_frame.size:
                frames[path] = source_frame
            if doubt and report and is_drawn_on:
                report(rows[0], doubt, Outcome.KEPT)
        elif report and stated.get(path) == UNIT_SIZE and is_drawn_on:
            report(rows[0], _("The size of {photo} can't be read", photo=path.name), Outcome.NO_BOX)
            clear_coordinates(dataset, rows)
    notes = [_(_NOTES[frame])] if votes and drawn_on else []
    notes += _resized_note([frames[path] for path in drawn_on if path in frames])
    dataset = transform_coordinates(dataset, frames)
    for row in np.flatnonzero(~dataset.has_box).tolist():
        if (outline := dataset.outlines[row]) and outline.box.area:
            dataset.boxes[row] = outline.box
    options = replace(dataset.options, frame=frame)
    dataset = replace(dataset, notes=(*dataset.notes, *notes), options=options, frames=frames)
    return _checked_against_photos(dataset, headers, report) if report else dataset


def _headers(paths: list[Path]) -> dict[Path, PhotoHeader]:
    headers = {}
    for path in dict.fromkeys(paths):
        with suppress(PhotoError):
            headers[path] = read_header(path)
    return headers


def _reach(dataset: Dataset) -> np.ndarray:
    """Returns each photo's largest labelled x and y, or NaN."""
    rows = np.fmax(np.fmax.reduce(dataset.landmarks, axis=1), dataset.boxes[:, 2:])
    for row in np.flatnonzero(np.isnan(rows[:, 0])).tolist():
        if outline := dataset.outlines[row]:
            rows[row] = outline.box[2:]
        elif keypoints := dataset.keypoints[row]:
            rows[row] = keypoints.points[:, :2].max(axis=0)
    reach = np.full((len(dataset.photos), 2), np.nan, np.float32)
    np.fmax.at(reach, dataset.photo_of, rows)
    return reach


def _vote(header: PhotoHeader, reach: np.ndarray, stated: Size | None) -> int:
    """Returns 1 where only the stored pixels suit the labels, and -1 where only the upright photo does."""
    upright = np.array([header.width, header.height])
    if header.orientation < 5 or stated == UNIT_SIZE:
        return 0
    if stated:
        return _same_shape(stated, upright[::-1]) - _same_shape(stated, upright)
    limit = upright * (1 + _SLACK)
    return int((reach <= limit[::-1]).all()) - int((reach <= limit).all())


def _same_shape(stated: Size, size: Size | np.ndarray) -> bool:
    return bool(abs(stated[0] * size[1] / stated[1] - size[0]) <= max(_SLACK * size[0], 1))


def _frame_of(header: PhotoHeader, stated: Size | None, frame: Frame) -> tuple[SourceFrame, str]:
    """Returns a photo's frame, and a sentence on what is doubtful about it, if anything."""
    size, orientation = (header.width, header.height), header.orientation if frame == "stored" else 1
    labelled = size[::-1] if orientation > 4 else size
    if not stated or stated == UNIT_SIZE or _same_shape(stated, labelled):
        return SourceFrame(size, stated or labelled, orientation), ""
    sizes = {"photo": "{} × {}".format(*labelled), "stated": "{:g} × {:g}".format(*stated)}
    if _same_shape(stated, labelled[::-1]):
        doubt = _("The labels are for {stated} pixels, and the photo has {photo}: it may have been turned")
        return SourceFrame(size, stated[::-1], orientation), doubt.format(**sizes)
    doubt = _(
        "The labels are for {stated} pixels, and are stretched to the photo's {photo}, which may be a crop"
    )
    return SourceFrame(size, stated, orientation), doubt.format(**sizes)


def _resized_note(frames: list[SourceFrame]) -> list[str]:
    count = sum(frame.stated != UNIT_SIZE and sorted(frame.stated) != sorted(frame.size) for frame in frames)
    note = plural(
        "{count} photo has been resized since it was labelled, so its coordinates are scaled to fit.",
        "{count} photos have been resized since they were labelled, so coordinates are scaled to fit.",
        count,
    )
    return [note] if count else []


def _checked_against_photos(dataset: Dataset, headers: Mapping[Path, PhotoHeader], report: Report) -> Dataset:
    """Reports boxes outside their photos. One that misses goes, with its row if the photo has others."""
    sizes = [headers[path][:2] if path in headers else (np.nan, np.nan) for path in dataset.photos]
    size = np.reshape(sizes, (-1, 2))[dataset.photo_of]
    near, far, slack = dataset.boxes[:, :2], dataset.boxes[:, 2:], np.maximum(_SLACK * size, 1)
    missed = ((near >= size) | ((far <= 0) & (size > 0))).any(axis=1)
    skipped = missed & (np.bincount(dataset.photo_of)[dataset.photo_of] > 1)
    for row in np.flatnonzero(missed | ((near < -slack) | (far > size + slack)).any(axis=1)).tolist():
        if missed[row]:
            cause = _("The box lies outside {photo}, which has {width:g} × {height:g} pixels")
        else:
            cause = _("The box reaches outside {photo}, which has {width:g} × {height:g} pixels")
        cause = cause.format(photo=dataset.paths[row].name, width=size[row, 0], height=size[row, 1])
        outcome = Outcome.NO_ROW if skipped[row] else Outcome.NO_BOX if missed[row] else Outcome.KEPT
        report(row, cause, outcome)
    clear_coordinates(dataset, np.flatnonzero(missed))
    return remove_annotations(dataset, np.flatnonzero(skipped)) if skipped.any() else dataset
