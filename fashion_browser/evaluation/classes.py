"""Precision, recall and F1 for each label, and the confusion matrix."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fashion_browser.datasets import metrics
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.evaluation.answers import Answers, collect_answers
from fashion_browser.evaluation.matching import (
    CategoryMatch,
    attribute_columns,
    describe_unmatched,
    match_categories,
)
from fashion_browser.inference.model import Model
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.progress import Progress, no_progress


class ClassRow(NamedTuple):
    name: str
    group: str  # Empty for a category.
    photos: int
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True, eq=False)
class ClassReport:
    """In the dataset's own names, so that two models' reports on one dataset can stand side by side."""

    dataset: Dataset  # The photos that could be read.
    rows: tuple[ClassRow, ...]  # Labels that some photo has and the model knows: categories, then attributes.
    names: tuple[str, ...]  # The dataset's categories, then those that only the model has.
    predicted: np.ndarray  # For each photo, a place in `names`; UNKNOWN where the model has no categories.
    present: np.ndarray  # For each photo, the model's decision on each of the dataset's attributes.
    notes: tuple[str, ...]  # Which labels the model doesn't know, in sentences.
    failed: tuple[tuple[Path, str], ...]

    @cached_property
    def confusion(self) -> np.ndarray:
        """Counts by given category (rows) and predicted one (columns)."""
        given = np.where(self.predicted == UNKNOWN, UNKNOWN, self.dataset.categories)
        return metrics.confusion_matrix(given, self.predicted, len(self.names))

    @property
    def accuracy(self) -> float:
        """Top-1 over the categories in `rows`; NaN where there are none."""
        recalls = [row.recall for row in self.rows if not row.group]
        return metrics.mean(np.repeat(recalls, [row.photos for row in self.rows if not row.group]))

    @property
    def macro_f1(self) -> float:
        """Over the categories in `rows` or, where there are none, over its attributes."""
        return metrics.mean(np.array([r.f1 for r in [r for r in self.rows if not r.group] or self.rows]))

    def row(self, name: str, group: str = "") -> ClassRow | None:
        return self._by_name.get((name, group))

    def rows_in(self, given: int, predicted: int) -> np.ndarray:
        """The rows of `dataset` in one cell of the confusion matrix."""
        return np.flatnonzero((self.dataset.categories == given) & (self.predicted == predicted))

    @cached_property
    def _by_name(self) -> dict[tuple[str, str], ClassRow]:
        return {(row.name, row.group): row for row in self.rows}


def class_report(
    dataset: Dataset, model: Model, store: FeatureStore, progress: Progress = no_progress
) -> ClassReport:
    """Scores every photo of `dataset`, so take its held-out rows first."""
    answers = collect_answers(dataset, model, store, progress)
    return report_on(answers, match_categories(dataset.schema, model.schema, {}))


def report_on(answers: Answers, match: CategoryMatch) -> ClassReport:
    dataset, schema = answers.dataset, answers.model.schema
    rows: list[ClassRow] = []
    predicted, present = np.full(len(dataset), UNKNOWN), np.zeros(dataset.attributes.shape, bool)
    if schema.categories:
        predicted = match.places[answers.predictions.categories.argmax(axis=1)]
        scores = metrics.class_scores(dataset.categories, predicted, len(match.names))
        rows += _rows(match.names, [""] * len(match.names), scores, match.known)
    if schema.attributes:
        columns = attribute_columns(dataset.schema, schema)
        present = answers.predictions.present[:, columns]
        scores = metrics.flag_scores(dataset.attributes, present)
        rows += _rows(dataset.schema.attributes, dataset.schema.attribute_groups, scores, columns != UNKNOWN)
    notes = describe_unmatched(dataset, schema, match)
    return ClassReport(dataset, tuple(rows), match.names, predicted, present, tuple(notes), answers.failed)


def _rows(
    names: Sequence[str], groups: Sequence[str], scores: metrics.ClassScores, known: np.ndarray
) -> Iterator[ClassRow]:
    for index in np.flatnonzero(known & (scores.support > 0)).tolist():
        shares = (float(values[index]) for values in (scores.precision, scores.recall, scores.f1))
        yield ClassRow(names[index], groups[index], int(scores.support[index]), *shares)
