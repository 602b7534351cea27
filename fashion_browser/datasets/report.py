"""A model's answers beside a dataset's labels, and every score and confusion that follows from them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from fashion_browser.datasets import metrics
from fashion_browser.datasets.answers import NOTHING
from fashion_browser.datasets.classes import class_counts
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.splits import related_photos, scored_split
from fashion_browser.translation import _
from fashion_browser.wording import listed, plural

TOP_KS = (1, 3, 5)
THIRDS = ("head", "middle", "tail")
FEWEST_ITEMS = 10  # A score from fewer says little.
_LISTED_MIX_UPS = 100

Label = tuple[str, str]  # A name and its group, which is empty for a category.


class ClassRow(NamedTuple):
    name: str
    group: str  # Empty for a category.
    photos: int
    precision: float
    recall: float
    f1: float
    items: int  # Related photos count as one.
    f1_interval: tuple[float, float]  # Of 95%.


@dataclass(frozen=True)
class GroupScores:
    name: str
    values: int
    top: dict[int, float]  # By k, for each k that is less than `values`.


class MixUp(NamedTuple):
    group: str
    given: str
    predicted: str
    photos: int


@dataclass(frozen=True, eq=False)
class Confusion:
    """Which label was predicted for which, in one group. The masks have a column for each of `names`."""

    names: tuple[str, ...]
    right: np.ndarray
    missed: np.ndarray
    wrong: np.ndarray

    @classmethod
    def of(cls, names: Sequence[str], truth: np.ndarray, predicted: np.ndarray) -> "Confusion":
        """Adds a last name, NOTHING, for a miss with no other answer and an answer with no miss."""
        missed, wrong = (truth == 1) & ~predicted, (truth == 0) & predicted
        any_missed, any_wrong = missed.any(axis=1), wrong.any(axis=1)
        right = np.column_stack([(truth == 1) & predicted, np.zeros(len(truth), bool)])
        missed = np.column_stack([missed, any_wrong & ~any_missed])
        wrong = np.column_stack([wrong, any_missed & ~any_wrong])
        return cls((*names, NOTHING), right, missed, wrong)

    @cached_property
    def counts(self) -> np.ndarray:
        """Counts by given label (rows) and predicted label (columns)."""
        swaps = self.missed.T.astype(np.float32) @ self.wrong.astype(np.float32)
        return swaps.astype(int) + np.diag(self.right.sum(axis=0))

    def rows_in(self, given: int, predicted: int) -> np.ndarray:
        """Returns the dataset's rows in one cell of `counts`."""
        swapped = self.missed[:, given] & self.wrong[:, predicted]
        return np.flatnonzero(self.right[:, given] if given == predicted else swapped)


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
        known = _is_known(self.categories).any()
        return self.categories.argmax(axis=1) if known else np.full(len(self.dataset), UNKNOWN)

    @cached_property
    def rows(self) -> dict[Label, ClassRow]:
        """The labels that some photo has and the model knows. Categories come first."""
        labels = _labels_of(self.dataset, self.names)
        truth = np.hstack([self._category_truth, self.dataset.attributes])
        predicted = np.hstack([self._category_guesses, self.present])
        scores, items = metrics.flag_scores(truth, predicted), related_photos(self.dataset)
        involved = metrics.item_counts((truth == 1) | (predicted & (truth == 0)), items)
        intervals = map(tuple, metrics.f1_intervals(scores.f1, involved).tolist())
        figures = (column.tolist() for column in (*scores, metrics.item_counts(truth == 1, items)))
        rows = (ClassRow(*label, *row) for label, *row in zip(labels, *figures, intervals, strict=True))
        known = np.append(_is_known(self.categories), _is_known(self.attributes))
        return {(row.name, row.group): row for row in compress(rows, known) if row.photos}

    @cached_property
    def headline(self) -> dict[str, float]:
        """The overall scores, under the names that `evaluate --json` prints."""
        scores = metrics.headline_scores(self._answerable, self.categories, self.attributes, self.present)
        if "category_top1" in scores:
            # A photo of a category that the model lacks still counts against the precision of its answer.
            of_all = metrics.flag_scores(self._category_truth, self._category_guesses)
            macro = of_all.macro(_is_known(self.categories))
            scores |= {f"category_macro_{name}": value for name, value in macro.items()}
        return scores

    @property
    def thirds(self) -> dict[str, dict[str, float]]:
        """The mean F1 of each third of the categories and of the attributes, commonest first."""
        thirds = {}
        for kind, grouped in (("categories", False), ("attributes", True)):
            rows = [row for row in self.rows.values() if bool(row.group) == grouped]
            if len(rows) >= len(THIRDS):
                f1 = [row.f1 for row in sorted(rows, key=lambda row: -row.photos)]
                thirds[kind] = dict(zip(THIRDS, map(metrics.mean, np.array_split(f1, 3)), strict=True))
        return thirds

    @property
    def groups(self) -> list[GroupScores]:
        """The paper's Table 3: for each group, the share of true labels among a photo's best k."""
        groups = []
        for name, rows, truth, scores in metrics.choices(self._answerable, self.categories, self.attributes):
            values = int(_is_known(scores).sum())
            if top := {k: metrics.top_k(scores[rows], truth, k) for k in TOP_KS if k < values}:
                groups.append(GroupScores(name, values, top))
        return groups

    @property
    def scored_groups(self) -> list[str]:
        """The groups of `rows`. The categories' is empty."""
        return list(dict.fromkeys(group for _name, group in self.rows))

    def confusion(self, group: str = "") -> Confusion:
        """Returns the confusions within a group of attributes, or by default among the categories."""
        if not group:
            return Confusion.of(self.names, self._category_truth, self._category_guesses)
        schema = self.dataset.schema
        columns = np.flatnonzero([name == group for name in schema.attribute_groups])
        names = [schema.attributes[column] for column in columns]
        return Confusion.of(names, self._answerable.attributes[:, columns], self.present[:, columns])

    @property
    def mix_ups(self) -> list[MixUp]:
        """The commonest cases of one label being taken for another of its group."""
        found = []
        for group in self.scored_groups:
            confusion = self.confusion(group)
            names, counts = confusion.names, confusion.counts[:-1, :-1]
            for given, predicted in np.argwhere(counts).tolist():
                if given != predicted:
                    found.append(MixUp(group, names[given], names[predicted], int(counts[given, predicted])))
        return sorted(found, key=lambda mix_up: -mix_up.photos)[:_LISTED_MIX_UPS]

    @property
    def notes(self) -> list[str]:
        """Sentences that name the dataset's labels that the model lacks."""
        notes, dataset = [], self.dataset
        counts = zip(class_counts(dataset).items(), _is_known(self.categories), strict=False)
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
        unmatched = ~_is_known(self.attributes) & (dataset.attributes == 1).any(axis=0)
        if names := list(compress(dataset.schema.attributes, unmatched)):
            notes.append(_("The model has no attribute named {names} to score.", names=listed(names)))
        return notes

    def unscored(self, whole: Dataset) -> list[Label]:
        """Returns the labels that some photo of the `whole` dataset has, but none of the scored ones."""
        scored = set(compress(_labels_of(self.dataset), _has_label(self.dataset).sum(axis=0)))
        in_use = compress(_labels_of(whole), _has_label(whole).sum(axis=0))
        return [label for label in in_use if label not in scored]

    def to_json(self) -> dict[str, Any]:
        return {
            "scores": self.headline,
            "thirds": self.thirds,
            "classes": [row._asdict() for row in self.rows.values()],
            "mix_ups": [mix_up._asdict() for mix_up in self.mix_ups],
        }

    @cached_property
    def _category_truth(self) -> np.ndarray:
        return _one_hot(self.dataset.categories, len(self.names))

    @cached_property
    def _category_guesses(self) -> np.ndarray:
        return _one_hot(self.predicted, len(self.names)) == 1

    @cached_property
    def _answerable(self) -> Dataset:
        """The dataset, in which the labels that the model lacks are unknown."""
        dataset, known = self.dataset, np.append(_is_known(self.categories), False)
        categories = np.where(known[dataset.categories], dataset.categories, UNKNOWN)
        attributes = np.where(_is_known(self.attributes), dataset.attributes, UNKNOWN)
        return replace(dataset, categories=categories, attributes=attributes)


def _labels_of(dataset: Dataset, categories: Iterable[str] | None = None) -> list[Label]:
    """Returns the dataset's categories, or these, and then its attributes."""
    schema = dataset.schema
    named = [(name, "") for name in (schema.categories if categories is None else categories)]
    return [*named, *zip(schema.attributes, schema.attribute_groups, strict=True)]


def holds_out_too_few(dataset: Dataset) -> bool:
    """Returns whether some label has too few items in the scored split for its score to mean much."""
    has_label, rows = _has_label(dataset), dataset.rows_in(scored_split(dataset))
    counts = metrics.item_counts(has_label[rows], related_photos(dataset)[rows])
    return bool((counts[has_label.any(axis=0)] < FEWEST_ITEMS).any())


def describe_unscored(labels: Sequence[Label]) -> list[str]:
    """Returns a sentence that names these labels, if there are any."""
    sentence = plural(
        "{count} label has no score, since none of the scored photos has it: {names}.",
        "{count} labels have no score, since none of the scored photos has them: {names}.",
        len(labels),
        names=listed([name for name, _group in labels]),
    )
    return [sentence] if labels else []


def _has_label(dataset: Dataset) -> np.ndarray:
    return np.hstack([_one_hot(dataset.categories, len(dataset.schema.categories)), dataset.attributes]) == 1


def _one_hot(classes: np.ndarray, count: int) -> np.ndarray:
    """Returns a column of 1, 0 or UNKNOWN for each class."""
    return np.vstack([np.eye(count, dtype=np.int8), np.full((1, count), UNKNOWN, np.int8)])[classes]


def _is_known(scores: np.ndarray) -> np.ndarray:
    """Returns a mask of the labels that the model can answer with."""
    return np.isfinite(scores[0])
