"""What a model says about a dataset's photos."""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from fashion_browser.curation.annotation_features import AnnotationFeatures
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.errors import DatasetError
from fashion_browser.inference.analysis import Analysis, Predictions
from fashion_browser.inference.model import Model
from fashion_browser.jobs.boxes import in_company
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _

_BATCH = 2048


@dataclass(frozen=True, eq=False)
class Answers:
    """Every array has one row for each of `dataset`'s."""

    dataset: Dataset  # The photos that could be read.
    model: Model
    vectors: np.ndarray
    predictions: Predictions
    points: np.ndarray  # (n, 8, 2) in pixels; NaN for a photo with no labelled landmarks.
    failed: tuple[tuple[Path, str], ...]  # The other photos, each with the reason.


def collect_answers(
    dataset: Dataset, model: Model, store: FeatureStore, progress: Progress = no_progress, boxes: bool = False
) -> Answers:
    """Where a photo has several boxes, each is a piece. With `boxes`, a lone one is cut out for the model."""
    features = AnnotationFeatures(dataset, model, store) if in_company(dataset).any() else None
    if features:
        table = features.collect(progress)
    else:
        table = store.collect(model, dataset.paths, dataset.boxes if boxes else None, progress)
    # By row: the place among its photo's pieces of the one that the box marks, and its kind.
    found = {
        piece.row: (place, piece.kind)
        for pieces in (features.pieces.values() if features else ())
        for place, piece in enumerate(pieces)
    }

    def analysis(row: int) -> Analysis:
        if row in found:
            return table.analysis(row).pieces[found[row][0]].analysis
        return features.boxed_analysis(row) if features and dataset.box(row) else table.analysis(row)

    failed = tuple((dataset.paths[row], error) for row, error in sorted(table.errors.items()))
    rows = np.flatnonzero(table.ready)
    if not len(rows):
        cause = f"{failed[0][0]}: {failed[0][1]}" if failed else _("choose a split that has some.")
        raise DatasetError(_("There is no readable photo to score; {cause}").format(cause=cause))
    points = np.full_like(dataset.landmarks, np.nan)
    for row in np.flatnonzero(table.ready & np.isfinite(dataset.landmarks).any(axis=(1, 2))).tolist():
        points[row] = [(landmark.x, landmark.y) for landmark in analysis(row).landmarks]
    vectors, kinds = table.vectors[rows], [found[row][1] if row in found else None for row in rows.tolist()]
    return Answers(dataset.take(rows), model, vectors, _predict(model, vectors, kinds), points[rows], failed)


def _predict(model: Model, vectors: np.ndarray, kinds: list[str | None]) -> Predictions:
    places = (slice(start, start + _BATCH) for start in range(0, len(vectors), _BATCH))
    batches = [model.predict(vectors[own], kinds[own]) for own in places]
    return Predictions(
        *(np.concatenate([getattr(batch, field.name) for batch in batches]) for field in fields(Predictions))
    )
