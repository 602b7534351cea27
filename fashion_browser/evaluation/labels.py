"""Scores a model's tags and landmarks against a dataset's labels, which are matched by name."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fashion_browser.curation.annotation_features import AnnotationFeatures
from fashion_browser.datasets import metrics
from fashion_browser.datasets.classes import class_counts, in_schema, match_attributes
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


# By one of the dataset's categories, the model's that count as right for it.
Accepted = Mapping[str, Sequence[str]]


def name_key(name: str) -> str:
    """Returns one key for "Long sleeve", "long_sleeve" and "Longsleeve"."""
    return label_key(name).replace(" ", "")


@dataclass(frozen=True, eq=False)
class CategoryMatch:
    names: tuple[str, ...]  # The dataset's categories, then those that only the model has.
    places: np.ndarray  # For each of the model's categories, its place in `names`.

    @property
    def known(self) -> np.ndarray:
        """Returns a mask of the names that the model can answer with."""
        return np.isin(np.arange(len(self.names)), self.places)

    def scores(self, probabilities: np.ndarray) -> np.ndarray:
        """Returns a score for each name. Where several categories share a name, it takes their best."""
        scores = np.full((len(probabilities), len(self.names)), -np.inf, np.float32)
        for column, place in enumerate(self.places):
            scores[:, place] = np.maximum(scores[:, place], probabilities[:, column])
        return scores


def match_categories(given: LabelSchema, model: LabelSchema, accepted: Accepted) -> CategoryMatch:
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
    return CategoryMatch(tuple(names), np.array(found, np.intp))


def attribute_columns(given: LabelSchema, model: LabelSchema) -> np.ndarray:
    """Returns the model's column for each of the dataset's attributes, or UNKNOWN."""
    return match_attributes(given, model, name_key)


def describe_unmatched(dataset: Dataset, model: LabelSchema, match: CategoryMatch) -> list[str]:
    """Returns sentences that name the dataset's labels that the model lacks."""
    notes = []
    counts = zip(class_counts(dataset).items(), match.known, strict=False)
    if unknown := {name: photos for (name, photos), known in counts if photos and not known}:
        commonest_first = sorted(unknown, key=lambda name: -unknown[name])
        notes.append(
            plural(
                "The model has no category named {names}, "
                "which leaves {count} photo out of its accuracy and recall.",
                "The model has no category named {names}, "
                "which leaves {count} photos out of its accuracy and recall.",
                sum(unknown.values()),
                names=listed(commonest_first),
            )
        )
    unmatched = (attribute_columns(dataset.schema, model) == UNKNOWN) & (dataset.attributes == 1).any(axis=0)
    if names := [dataset.schema.attributes[column] for column in np.flatnonzero(unmatched)]:
        notes.append(_("The model has no attribute named {names} to score.").format(names=listed(names)))
    return notes


def _place(name: str, schema: LabelSchema, owner: str) -> int:
    keys = [name_key(category) for category in schema.categories]
    if name_key(name) not in keys:
        choices = f"choose from {', '.join(schema.categories)}" if keys else "it has none"
        raise DatasetError(f"The {owner} has no category “{name}”; {choices}.")
    return keys.index(name_key(name))


class ClassRow(NamedTuple):
    name: str
    group: str  # Empty for a category.
    photos: int
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True, eq=False)
class ClassReport:
    """Each label's scores under the dataset's names, so that two models' reports can stand side by side."""

    dataset: Dataset  # The photos that could be read.
    rows: tuple[ClassRow, ...]  # Labels that some photo has and the model knows: categories, then attributes.
    names: tuple[str, ...]  # The dataset's categories, then those that only the model has.
    predicted: np.ndarray  # For each photo, a place in `names`; UNKNOWN where the model has no categories.
    present: np.ndarray  # For each photo, the model's decision on each of the dataset's attributes.
    notes: tuple[str, ...]  # Which labels the model doesn't know, in sentences.
    failed: tuple[tuple[Path, str], ...]

    @cached_property
    def confusion(self) -> np.ndarray:
        """Returns counts by given category (rows) and predicted category (columns)."""
        given = np.where(self.predicted == UNKNOWN, UNKNOWN, self.dataset.categories)
        return metrics.confusion_matrix(given, self.predicted, len(self.names))

    @property
    def accuracy(self) -> float:
        """Returns top-1 over the categories in `rows`, or NaN if there are none."""
        recalls = [row.recall for row in self.rows if not row.group]
        return metrics.mean(np.repeat(recalls, [row.photos for row in self.rows if not row.group]))

    @property
    def macro_f1(self) -> float:
        """Returns the mean F1 of the categories in `rows` or, if there are none, of the attributes."""
        return metrics.mean(np.array([r.f1 for r in [r for r in self.rows if not r.group] or self.rows]))

    def row(self, name: str, group: str = "") -> ClassRow | None:
        return self._by_name.get((name, group))

    def rows_in(self, given: int, predicted: int) -> np.ndarray:
        """Returns the rows of `dataset` in one cell of the confusion matrix."""
        return np.flatnonzero((self.dataset.categories == given) & (self.predicted == predicted))

    @cached_property
    def _by_name(self) -> dict[tuple[str, str], ClassRow]:
        return {(row.name, row.group): row for row in self.rows}


def class_report(
    dataset: Dataset, model: Model, store: FeatureStore, progress: Progress = no_progress
) -> ClassReport:
    """Scores every photo of `dataset`, whether or not the model learned from it."""
    answers = collect_answers(dataset, model, store, progress)
    return report_on(answers, match_categories(dataset.schema, model.schema, {}))


def report_on(answers: Answers, match: CategoryMatch) -> ClassReport:
    dataset, schema = answers.dataset, answers.model.schema
    rows: list[ClassRow] = []
    predicted, present = np.full(len(dataset), UNKNOWN), np.zeros(dataset.attributes.shape, bool)
    if schema.categories:
        predicted = match.places[answers.predictions.categories.argmax(axis=1)]
        scores = metrics.class_scores(dataset.categories, predicted, len(match.names))
        rows += _class_rows(match.names, [""] * len(match.names), scores, match.known)
    if schema.attributes:
        columns = attribute_columns(dataset.schema, schema)
        present = answers.predictions.present[:, columns]
        scores = metrics.flag_scores(dataset.attributes, present)
        given = dataset.schema
        rows += _class_rows(given.attributes, given.attribute_groups, scores, columns != UNKNOWN)
    notes = describe_unmatched(dataset, schema, match)
    return ClassReport(dataset, tuple(rows), match.names, predicted, present, tuple(notes), answers.failed)


def _class_rows(
    names: Sequence[str], groups: Sequence[str], scores: metrics.ClassScores, known: np.ndarray
) -> Iterator[ClassRow]:
    for index in np.flatnonzero(known & (scores.support > 0)).tolist():
        shares = (float(values[index]) for values in (scores.precision, scores.recall, scores.f1))
        yield ClassRow(names[index], groups[index], int(scores.support[index]), *shares)


TOP_KS = (1, 3, 5)


@dataclass(frozen=True)
class GroupScores:
    name: str
    values: int
    top: dict[int, float]  # By k, for each k that is less than `values`.


@dataclass(frozen=True)
class GarmentShare:
    category: str | None  # None for the photos that have none.
    photos: int
    share: float


def headline(answers: Answers, match: CategoryMatch) -> dict[str, float]:
    """Returns the overall scores, under the names that `evaluate --json` prints."""
    predictions = answers.predictions
    scores = metrics.headline_scores(
        _scored_labels(answers, match),
        categories=match.scores(predictions.categories),
        attributes=predictions.attributes,
        present=predictions.present,
        points=answers.points,
    )
    if "category_top1" in scores:
        # A photo of a category that the model lacks still counts against the precision of its answer.
        best = match.places[predictions.categories.argmax(axis=1)]
        macro = metrics.class_scores(answers.dataset.categories, best, len(match.names)).macro(match.known)
        scores |= {f"category_macro_{name}": value for name, value in macro.items()}
    return scores


def group_scores(answers: Answers, match: CategoryMatch) -> list[GroupScores]:
    """Returns the paper's Table 3: for each group, the share of true labels among a photo's best k."""
    labels, predictions, schema = _scored_labels(answers, match), answers.predictions, answers.model.schema
    scores = match.scores(predictions.categories)
    top = {
        k: metrics.top_k(scores, labels.categories, k)
        for k in TOP_KS
        if k < match.known.sum() and (labels.categories != UNKNOWN).any()
    }
    groups = [GroupScores("category", int(match.known.sum()), top)]
    shares = {k: metrics.group_top_k(schema, labels.attributes, predictions.attributes, k) for k in TOP_KS}
    for group in schema.groups:
        top = {k: shares[k][group.name] for k in TOP_KS if group.name in shares[k]}
        groups.append(GroupScores(group.name, len(group.values), top))
    return [group for group in groups if group.top]


def garment_shares(answers: Answers) -> list[GarmentShare]:
    """Returns the share of each category's photos that are taken for garments, commonest first."""
    names = (*answers.dataset.schema.categories, None)
    shares = []
    for category in np.unique(answers.dataset.categories):
        judged = answers.predictions.garment[answers.dataset.categories == category]
        shares.append(GarmentShare(names[category], len(judged), metrics.mean(judged)))
    return sorted(shares, key=lambda share: -share.photos)


def _scored_labels(answers: Answers, match: CategoryMatch) -> Dataset:
    """Returns the labels in the model's terms. Those that it lacks become unknown."""
    dataset, groups = answers.dataset, answers.model.schema.groups
    known = np.append(match.known, False)[dataset.categories]
    labels = in_schema(dataset, LabelSchema(match.names, groups), name_key)
    return replace(labels, categories=np.where(known, dataset.categories, UNKNOWN))
