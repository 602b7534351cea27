"""Outlines for a dataset's annotations: of one, as a person mends it, and of every box, by the model."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fashion_browser.curation.edits.changes import Change, DatasetEdits, by_model, set_box, set_outline
from fashion_browser.curation.edits.session import ReviewSession
from fashion_browser.datasets.outline import Outline
from fashion_browser.errors import PhotoError
from fashion_browser.garments import Box
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.silhouette import Silhouette
from fashion_browser.inference.tracing import TRACING_SIDE, Tracer
from fashion_browser.progress import Progress, no_progress

_TOLERANCE = 1 / 800  # Of the photo's long side. It leaves few enough corners to move by hand.


def as_outline(silhouette: Silhouette, width: int, height: int) -> Outline | None:
    """Returns a silhouette as polygons, which can't have holes."""
    polygons = silhouette.polygons(width, height, max(_TOLERANCE * max(width, height), 0.5))
    return Outline.of_polygons(corners.round(1) for corners in polygons) if polygons else None


def as_silhouette(outline: Outline, width: int, height: int) -> Silhouette:
    return Silhouette.of_polygons(corners / (width, height) for corners in outline.polygons)


def redrawn(outline: Outline | None) -> Change:
    """Returns the change for an outline that a person drew. The box follows it."""
    return {**set_outline(outline), **(set_box(outline.box) if outline else {})}


class OutlinedPhoto(NamedTuple):
    path: Path
    outlines: Mapping[int, tuple[Box, Outline]]  # By row, with the box that each was traced in.
    problem: str = ""

    def changes(self, session: ReviewSession) -> dict[int, Change]:
        """Returns its changes, but for annotations that a person has outlined, moved or deleted meanwhile."""
        return {
            row: by_model(set_outline(outline))
            for row, (box, outline) in self.outlines.items()
            if (now := session.labels(row)).box
            and now.box.iou(box) > 0.99
            and not (now.outline or now.deleted)
        }


def outline_boxes(
    edits: DatasetEdits, backbone_dir: Path | None = None, progress: Progress = no_progress
) -> Iterator[OutlinedPhoto]:
    """Yields outlines for each photo's boxes that have none, so that a second run carries on."""
    dataset, wanted = edits.dataset, dict[Path, dict[int, Box]]()
    for row in np.flatnonzero(~edits.excluded).tolist():
        if (box := dataset.box(row)) and not dataset.outlines[row]:
            wanted.setdefault(dataset.paths[row], {})[row] = box
    for done, (path, boxes) in enumerate(wanted.items()):
        progress(done, len(wanted))
        try:
            tracer = Tracer(load_photo(path, TRACING_SIDE), backbone_dir=backbone_dir)
        except PhotoError as error:
            yield OutlinedPhoto(path, {}, str(error))
            continue
        outlines = {}
        for row, silhouette in zip(boxes, tracer.all_boxed(list(boxes.values())), strict=True):
            if outline := as_outline(silhouette, *tracer.size):
                outlines[row] = boxes[row], outline
        yield OutlinedPhoto(path, outlines)
