"""A model's answers beside a dataset's labels, and every score and confusion that follows from them.

The model's scores are put under the dataset's own labels by name, or rolled up from the vocabulary's.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from fashion_browser import vocabulary
from fashion_browser.datasets import metrics
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.labels import NOTHING, class_counts, match_attributes
from fashion_browser.datasets.splits import related_photos, scored_split
from fashion_browser.errors import DatasetError
from fashion_browser.garments import PIECE_KINDS, LabelSchema, label_key
from fashion_browser.translation import _
from fashion_browser.vocabulary import CATEGORY, Word, with_broader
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


# By one of the dataset's categories, the model's that count as right for it.
Accepted = Mapping[str, Sequence[str]]

# In a group called "sleeve length", the value "long" is a long sleeve.
_PARTS = ("sleeve", "neck", "collar", "leg", "waist", "pocket", "heel", "toe", "length", "fit")
_SEVERAL_NAMES = re.compile(r"[/&,]| and ")
_TINY = 1e-12


class Scores(NamedTuple):
    """A model's answers, with a row for each of a dataset's and a column for each label of `schema`."""

    schema: LabelSchema
    categories: np.ndarray
    attributes: np.ndarray
    present: np.ndarray


def name_key(name: str) -> str:
    """Returns one key for "Long sleeve", "long_sleeve" and "Longsleeve"."""
    return label_key(name).replace(" ", "")


def accepted_places(given: LabelSchema, model: LabelSchema, accepted: Accepted | None) -> dict[str, int]:
    """Returns the place among the dataset's categories of each of the model's that `accepted` names."""
    return {
        model.categories[_place(answer, model, "model")]: _place(label, given, "dataset")
        for label, answers in (accepted or {}).items()
        for answer in answers
    }


def report_by_name(dataset: Dataset, scores: Scores, accepted: Accepted | None = None) -> ClassReport:
    """Matches a user's labels by name. Categories that share one give it their best score."""
    given, schema = dataset.schema, scores.schema
    exact = {name: place for place, name in enumerate(given.categories)}
    loose = {name_key(name): place for name, place in reversed(exact.items())}
    exact |= accepted_places(given, schema, accepted)
    places = [exact.get(name, loose.get(name_key(name), UNKNOWN)) for name in schema.categories]
    names, categories = _merge_categories(given, scores, places, np.maximum, with_others=True)
    attributes, present = _pick_attributes(scores, match_attributes(given, schema, name_key))
    for group, columns in zip(given.groups, given.group_columns, strict=True):
        if group.exclusive and group.values:  # The model may allow several where the dataset allows one.
            present[:, columns] &= _is_best(attributes[:, columns])
    return ClassReport(dataset, names, categories, attributes, present)


def report_by_vocabulary(dataset: Dataset, scores: Scores, accepted: Accepted | None = None) -> ClassReport:
    """Answers the dataset's own questions from scores of the vocabulary's labels.

    A category counts for the dataset's nearest one above it, or else for one that names its whole kind, and
    the rest are left out. A one-of-N group is answered by the best of its values.
    """
    given, schema, labels = dataset.schema, scores.schema, vocabulary.labels()
    claims = _places_by_id(given.categories) | accepted_places(given, schema, accepted)
    chains = ((*with_broader(name), labels[name].kind) for name in schema.categories)
    places = [next((claims[name] for name in chain if name in claims), UNKNOWN) for chain in chains]
    # A choice of one would always be right.
    alone = len(set(places) - {UNKNOWN}) == 1
    names, categories = _merge_categories(given, scores, places, np.add, with_others=alone)

    ids, column_of = attribute_ids(given), {name: column for column, name in enumerate(schema.attributes)}
    columns = np.array([column_of.get(name, UNKNOWN) for name in ids], np.intp)
    attributes, present = _pick_attributes(scores, columns)
    for group, span in zip(given.groups, given.group_columns, strict=True):
        if group.exclusive and (columns[span] != UNKNOWN).sum() > 1:
            attributes[:, span] = _as_shares(_without_narrower(attributes[:, span], ids[span]))
            present[:, span] = _is_best(attributes[:, span])
    return ClassReport(dataset, names, _as_shares(categories), attributes, present)


def attribute_ids(schema: LabelSchema) -> list[str]:
    """Returns the id in the vocabulary of each of the schema's attributes, or ""."""
    ids = []
    for group in schema.groups:
        endings = [f" {part}" for part in _PARTS if part in name_key(group.name)]
        for value in group.values:
            words = (_word(value + ending, categories=False) for ending in (*endings, ""))
            exact = vocabulary.labels().get(value)
            found = exact if exact and exact.group != CATEGORY else next(filter(None, words), None)
            ids.append(found.id if found else "")
    return ids


def _places_by_id(categories: Sequence[str]) -> dict[str, int]:
    """Returns the place of the category that stands for each id, and for each kind of piece."""
    claims: dict[str, int] = {}
    # A label's own id outranks its synonyms, and a single name a pair such as "Hat/beanie".
    ids = vocabulary.labels()
    ranks = {name: (name not in ids, bool(_SEVERAL_NAMES.search(name))) for name in categories}
    for place, name in sorted(enumerate(categories), key=lambda pair: ranks[pair[1]]):
        for part in _SEVERAL_NAMES.split(name.rpartition(">")[2]):
            if word := _word(part, categories=True):
                for meaning in filter(None, (word.id, word.name if word.name in PIECE_KINDS else "")):
                    claims.setdefault(meaning, place)
    return claims


def _word(name: str, *, categories: bool) -> Word | None:
    """Returns the category or the attribute that a name means, in the singular or the plural."""
    key, words = _key(name), _words_by_key(categories)
    forms = key, key.removesuffix("s"), key.removesuffix("es"), f"{key}s"
    return next((words[form] for form in forms if form in words), None)


@cache
def _words_by_key(categories: bool) -> dict[str, Word]:
    """Returns the categories and kinds, or the attributes. Ids win, and then the earlier language."""
    words = [
        word
        for word in vocabulary.words()
        if (word.id or word.name in PIECE_KINDS) and (word.role == vocabulary.KIND) == categories
    ]
    names = [(word.id, word) for word in words]
    for language in vocabulary.LANGUAGES:
        names += [(name, word) for word in words for name in word.spellings[language]]
    return {_key(name): word for name, word in reversed(names) if name}


def _key(name: str) -> str:
    return name_key(vocabulary.folded(name))


def _place(name: str, schema: LabelSchema, owner: str) -> int:
    keys = [name_key(category) for category in schema.categories]
    if name_key(name) not in keys:
        choices = f"choose from {', '.join(schema.categories)}" if keys else "it has none"
        raise DatasetError(f"The {owner} has no category “{name}”; {choices}.")
    return keys.index(name_key(name))


def _merge_categories(
    given: LabelSchema, scores: Scores, places: Sequence[int], merge: np.ufunc, *, with_others: bool
) -> tuple[tuple[str, ...], np.ndarray]:
    """Returns the dataset's categories and their scores. `with_others`, those without a place follow."""
    names, targets = given.categories, np.array(places, np.intp)
    if with_others:
        others = targets == UNKNOWN
        targets[others] = len(names) + np.arange(others.sum())
        names += tuple(compress(scores.schema.categories, others))
    merged = np.full((len(scores.categories), len(names)), -np.inf, np.float32)
    for place in np.unique(targets[targets != UNKNOWN]):
        merged[:, place] = merge.reduce(scores.categories[:, targets == place], axis=1)
    return names, merged


def _pick_attributes(scores: Scores, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns these attributes' scores and decisions: -inf and False for a column that is UNKNOWN."""
    one_more = ((0, 0), (0, 1))
    attributes = np.pad(scores.attributes, one_more, constant_values=-np.inf)
    return attributes[:, columns], np.pad(scores.present, one_more)[:, columns]


def _without_narrower(scores: np.ndarray, ids: Sequence[str]) -> np.ndarray:
    """Returns each score less its narrower labels': beside "striped", "patterned" is any other pattern."""
    remaining = scores.copy()
    for column, name in enumerate(ids):
        if narrower := [index for index, other in enumerate(ids) if name in with_broader(other)[1:]]:
            remaining[:, column] -= scores[:, narrower].max(axis=1)
    return remaining


def _as_shares(scores: np.ndarray) -> np.ndarray:
    """Scales each row's known scores to a sum of 1."""
    known = np.isfinite(scores)
    shares = np.where(known, scores.clip(0, None), 0) + _TINY
    return np.where(known, shares / shares.sum(axis=1, keepdims=True), -np.inf)


def _is_best(scores: np.ndarray) -> np.ndarray:
    return scores.argmax(axis=1)[:, None] == np.arange(scores.shape[1])
