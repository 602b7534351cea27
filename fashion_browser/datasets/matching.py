"""Puts a model's scores under a dataset's own labels: by name, or rolled up from the vocabulary's."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from fashion_browser import vocabulary
from fashion_browser.datasets.classes import match_attributes
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.report import ClassReport
from fashion_browser.datasets.values import label_key
from fashion_browser.errors import DatasetError
from fashion_browser.garments import PIECE_KINDS, LabelSchema
from fashion_browser.vocabulary import CATEGORY, Word, with_broader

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


def by_name(dataset: Dataset, scores: Scores, accepted: Accepted | None = None) -> ClassReport:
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


def rolled_up(dataset: Dataset, scores: Scores, accepted: Accepted | None = None) -> ClassReport:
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
    names = list(given.categories)
    columns: list[list[int]] = [[] for _name in names]
    for column, place in enumerate(places):
        if place != UNKNOWN:
            columns[place].append(column)
        elif with_others:
            names.append(scores.schema.categories[column])
            columns.append([column])
    merged = np.full((len(scores.categories), len(names)), -np.inf, np.float32)
    for place, members in enumerate(columns):
        if members:
            merged[:, place] = merge.reduce(scores.categories[:, members], axis=1)
    return tuple(names), merged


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
