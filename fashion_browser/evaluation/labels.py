"""Scores a model's tags and landmarks against a dataset's labels, which are matched by name."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import compress, repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fashion_browser.curation.annotation_features import AnnotationFeatures
from fashion_browser.datasets import metrics
from fashion_browser.datasets.classes import class_counts, match_attributes
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.values import label_key
from fashion_browser.errors import DatasetError
from fashion_browser.garments import LabelSchema
from fashion_browser.inference.analysis import Analysis, Predictions
from fashion_browser.inference.model import Model
from fashion_browser.jobs.job import is_one_of_several
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.library.storage.database import chunks
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _
from fashion_browser.wording import listed, plural

TOP_KS = (1, 3, 5)
_BATCH = 2048

# By one of the dataset's categories, the model's that count as right for it.
Accepted = Mapping[str, Sequence[str]]


class ClassRow(NamedTuple):
    name: str
    group: str  # Empty for a category.
    photos: int
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class GroupScores:
    name: str
    values: int
    top: dict[int, float]  # By k, for each k that is less than `values`.


@dataclass(frozen=True, eq=False)
class ClassReport:
    """A model's answers under the dataset's names, so that two models' reports can stand side by side."""

    dataset: Dataset
    names: tuple[str, ...]  # The dataset's categories, then those that only the model has.
    categories: np.ndarray  # (n, names) probabilities, and -inf for a name that the model lacks.
    attributes: np.ndarray  # The same for the dataset's attributes.
    present: np.ndarray  # The model's decision on each of those.

    @cached_property
    def predicted(self) -> np.ndarray:
        """For each photo, a place in `names`, or UNKNOWN where the model has no categories."""
        known = _known(self.categories).any()
        return self.categories.argmax(axis=1) if known else np.full(len(self.dataset), UNKNOWN)

    @cached_property
    def confusion(self) -> np.ndarray:
        """Counts by given category (rows) and predicted category (columns)."""
        given = np.where(self.predicted == UNKNOWN, UNKNOWN, self.dataset.categories)
        return metrics.confusion_matrix(given, self.predicted, len(self.names))

    @cached_property
    def rows(self) -> dict[tuple[str, str], ClassRow]:
        """The labels that some photo has and the model knows, by name and group. Categories come first."""
        schema, flags = self.dataset.schema, metrics.flag_scores(self.dataset.attributes, self.present)
        rows = [
            *_class_rows(self.names, repeat(""), metrics.class_scores(self.confusion), self.categories),
            *_class_rows(schema.attributes, schema.attribute_groups, flags, self.attributes),
        ]
        return {(row.name, row.group): row for row in rows}

    @cached_property
    def headline(self) -> dict[str, float]:
        """The overall scores, under the names that `evaluate --json` prints."""
        scores = metrics.headline_scores(self._answerable, self.categories, self.attributes, self.present)
        if "category_top1" in scores:
            # A photo of a category that the model lacks still counts against the precision of its answer.
            macro = metrics.class_scores(self.confusion).macro(_known(self.categories))
            scores |= {f"category_macro_{name}": value for name, value in macro.items()}
        return scores

    @property
    def groups(self) -> list[GroupScores]:
        """The paper's Table 3: for each group, the share of true labels among a photo's best k."""
        groups = []
        for name, rows, truth, scores in metrics.choices(self._answerable, self.categories, self.attributes):
            values = int(_known(scores).sum())
            if top := {k: metrics.top_k(scores[rows], truth, k) for k in TOP_KS if k < values}:
                groups.append(GroupScores(name, values, top))
        return groups

    @property
    def notes(self) -> list[str]:
        """Sentences that name the dataset's labels that the model lacks."""
        notes, dataset = [], self.dataset
        counts = zip(class_counts(dataset).items(), _known(self.categories), strict=False)
        if unknown := {name: photos for (name, photos), known in counts if photos and not known}:
            notes.append(
                plural(
                    "The model has no category named {names}, "
                    "which leaves {count} photo out of its accuracy and recall.",
                    "The model has no category named {names}, "
                    "which leaves {count} photos out of its accuracy and recall.",
                    sum(unknown.values()),
                    names=listed(sorted(unknown, key=lambda name: -unknown[name])),
                )
            )
        unmatched = ~_known(self.attributes) & (dataset.attributes == 1).any(axis=0)
        if names := list(compress(dataset.schema.attributes, unmatched)):
            notes.append(_("The model has no attribute named {names} to score.").format(names=listed(names)))
        return notes

    def rows_in(self, given: int, predicted: int) -> np.ndarray:
        """Returns the rows of `dataset` in one cell of the confusion matrix."""
        return np.flatnonzero((self.dataset.categories == given) & (self.predicted == predicted))

    @cached_property
    def _answerable(self) -> Dataset:
        """The dataset, in which the labels that the model lacks are unknown."""
        dataset, known = self.dataset, np.append(_known(self.categories), False)
        categories = np.where(known[dataset.categories], dataset.categories, UNKNOWN)
        attributes = np.where(_known(self.attributes), dataset.attributes, UNKNOWN)
        return replace(dataset, categories=categories, attributes=attributes)


def _known(scores: np.ndarray) -> np.ndarray:
    """Returns a mask of the labels that the model can answer with."""
    return np.isfinite(scores[0])


def _class_rows(
    names: Sequence[str], groups: Iterable[str], scores: metrics.ClassScores, answers: np.ndarray
) -> Iterator[ClassRow]:
    rows = map(ClassRow, names, groups, *(figures.tolist() for figures in scores))
    return (row for row in compress(rows, _known(answers)) if row.photos)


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
        """Returns the tags under the dataset's names. Categories that share one give it their best score."""
        given, schema, predictions = self.dataset.schema, self.model.schema, self.predictions
        names, places = match_categories(given, schema, accepted or {})
        categories = np.full((len(self.dataset), len(names)), -np.inf, np.float32)
        np.maximum.at(categories.T, places, predictions.categories.T)
        columns, padding = match_attributes(given, schema, name_key), ((0, 0), (0, 1))  # For UNKNOWN to pick.
        attributes = np.pad(predictions.attributes, padding, constant_values=-np.inf)[:, columns]
        present = np.pad(predictions.present, padding)[:, columns]
        return ClassReport(self.dataset, names, categories, attributes, present)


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
    batches = list(map(model.predict, chunks(vectors, _BATCH), chunks(kinds, _BATCH)))
    columns = ([getattr(batch, field.name) for batch in batches] for field in fields(Predictions))
    return Predictions(*map(np.concatenate, columns))


def name_key(name: str) -> str:
    """Returns one key for "Long sleeve", "long_sleeve" and "Longsleeve"."""
    return label_key(name).replace(" ", "")


def match_categories(
    given: LabelSchema, model: LabelSchema, accepted: Accepted
) -> tuple[tuple[str, ...], np.ndarray]:
    """Returns the dataset's categories and then the model's others, and the place of each of the model's."""
    places = {name_key(name): place for place, name in reversed(list(enumerate(given.categories)))}
    for label, answers in accepted.items():
        place = _place(label, given, "dataset")
        places |= {name_key(model.categories[_place(answer, model, "model")]): place for answer in answers}
    exact = {name: place for place, name in enumerate(given.categories) if not accepted}
    names, found = list(given.categories), []
    for name in model.categories:
        found.append(exact.get(name, places.get(name_key(name), len(names))))
        if found[-1] == len(names):
            names.append(name)
    return tuple(names), np.array(found, np.intp)


def _place(name: str, schema: LabelSchema, owner: str) -> int:
    keys = [name_key(category) for category in schema.categories]
    if name_key(name) not in keys:
        choices = f"choose from {', '.join(schema.categories)}" if keys else "it has none"
        raise DatasetError(f"The {owner} has no category “{name}”; {choices}.")
    return keys.index(name_key(name))
