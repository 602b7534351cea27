"""Runs a model on a dataset's rows, and puts its answers under the dataset's labels."""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from fashion_browser.curation.annotation_features import AnnotationFeatures
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.matching import Accepted, Scores, by_name, rolled_up
from fashion_browser.datasets.report import ClassReport
from fashion_browser.errors import DatasetError
from fashion_browser.inference.analysis import Analysis
from fashion_browser.inference.model import Model
from fashion_browser.inference.tags import Predictions
from fashion_browser.jobs.job import is_one_of_several
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.library.storage.database import chunks
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _

_BATCH = 2048


@dataclass(frozen=True, eq=False)
class Answers:
    """What a model says about a dataset. Every array has one row for each of `dataset`'s."""

    dataset: Dataset  # The photos that could be read.
    model: Model
    vectors: np.ndarray
    predictions: Predictions
    points: np.ndarray  # (n, 8, 2) in pixels; NaN for a photo with no labelled landmarks.
    failed: tuple[tuple[Path, str], ...]  # The other photos, each with the reason.

    def report(self, accepted: Accepted | None = None) -> ClassReport:
        """Returns the tags under the dataset's labels."""
        return _report(self.dataset, self.model, self.predictions, accepted)


def _report(dataset: Dataset, model: Model, said: Predictions, accepted: Accepted | None) -> ClassReport:
    # A user's model gives the vocabulary's labels after its own, but only its own are its work.
    schema = model.card.labels
    categories, attributes = slice(len(schema.categories)), slice(len(schema.attributes))
    scores = said.categories[:, categories], said.attributes[:, attributes], said.present[:, attributes]
    return (rolled_up if model.card.vocabulary else by_name)(dataset, Scores(schema, *scores), accepted)


def shares_labels(dataset: Dataset, model: Model) -> bool:
    """Returns whether the model can answer with any of the dataset's labels. It opens no photo."""
    blank = model.predict(np.zeros((1, model.card.layout.size), np.float32))
    report = _report(dataset.take([0]), model, blank, None)
    answers = np.hstack([report.categories[:, : len(dataset.schema.categories)], report.attributes])
    return not np.isneginf(answers).all()


def collect_answers(
    dataset: Dataset, model: Model, store: FeatureStore, progress: Progress = no_progress, boxes: bool = False
) -> Answers:
    """Runs the model on every row of the dataset.

    Where a photo has several boxes, each is a piece. With `boxes`, a photo's only box is cut out.
    """
    features = AnnotationFeatures(dataset, model, store) if is_one_of_several(dataset).any() else None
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
        if row in found:  # Settling the pieces' kinds may drop one, and move the others' places.
            width, height = table.sizes[row].tolist()
            pieces = model.describe(table.features(row), width, height, identified=True).pieces
            return pieces[found[row][0]].analysis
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
    batches = list(map(model.predict, chunks(vectors, _BATCH), chunks(kinds, _BATCH)))
    columns = ([getattr(batch, field.name) for batch in batches] for field in fields(Predictions))
    return Predictions(*map(np.concatenate, columns))
