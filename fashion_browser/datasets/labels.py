"""A dataset's labels: counting, merging and matching its classes, and its attributes by name and as text."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.values import is_blank
from fashion_browser.garments import AttributeGroup, LabelSchema, tidy


def class_counts(dataset: Dataset) -> dict[str, int]:
    """Returns the number of annotations in each category, in the schema's order."""
    names = dataset.schema.categories
    counts = np.bincount(dataset.categories[dataset.categories != UNKNOWN], minlength=len(names))
    return dict(zip(names, counts.tolist(), strict=True))


def leave_out(dataset: Dataset, names: Collection[str]) -> Dataset:
    """Returns the dataset without these categories and their rows."""
    dropped = [index for index, name in enumerate(dataset.schema.categories) if name in names]
    kept = dataset.take(np.flatnonzero(~np.isin(dataset.categories, dropped)))
    return _rename_categories(kept, [None if name in names else name for name in dataset.schema.categories])


def merge_classes(dataset: Dataset, renames: Mapping[str, str]) -> Dataset:
    """Renames categories, and merges those that get the same name. Chains of renames are followed."""
    names: list[str | None] = []
    for name in dataset.schema.categories:
        chain = [name]
        while (following := renames.get(chain[-1], chain[-1])) not in chain:
            chain.append(following)
        names.append(min(chain[chain.index(following) :]))  # A loop of renames ends in one class, too.
    return _rename_categories(dataset, names)


def match_categories(wanted: LabelSchema, given: LabelSchema, key: Callable[[str], str] = str) -> np.ndarray:
    """Returns the index of each of `wanted`'s categories among `given`'s, or UNKNOWN."""
    indexes = {key(name): index for index, name in reversed(list(enumerate(given.categories)))}
    return np.array([indexes.get(key(name), UNKNOWN) for name in wanted.categories], np.intp)


def match_attributes(wanted: LabelSchema, given: LabelSchema, key: Callable[[str], str] = str) -> np.ndarray:
    """Returns the index of each wanted attribute: by group and name, or by name where that is unique."""
    sought = list(zip(map(key, wanted.attribute_groups), map(key, wanted.attributes), strict=True))
    offered = list(zip(map(key, given.attribute_groups), map(key, given.attributes), strict=True))
    uses, taken = Counter(name for _group, name in sought + offered), set(sought)
    exact = {pair: index for index, pair in enumerate(offered)}
    loose = {pair[1]: index for pair, index in exact.items() if uses[pair[1]] == 2 and pair not in taken}
    return np.array([exact.get(pair, loose.get(pair[1], UNKNOWN)) for pair in sought], np.intp)


def in_schema(dataset: Dataset, schema: LabelSchema, key: Callable[[str], str] = str) -> Dataset:
    """Returns the dataset under another schema, matched by name. Labels that it lacks become unknown."""
    if schema == dataset.schema:
        return dataset
    categories = np.append(match_categories(dataset.schema, schema, key), UNKNOWN)[dataset.categories]
    columns = match_attributes(schema, dataset.schema, key)
    attributes = np.full((len(dataset), len(columns)), UNKNOWN, np.int8)
    attributes[:, columns != UNKNOWN] = dataset.attributes[:, columns[columns != UNKNOWN]]
    return replace(dataset, schema=schema, categories=categories.astype(np.int32), attributes=attributes)


def in_wider_schema(dataset: Dataset, schema: LabelSchema) -> Dataset:
    """Returns the dataset under an extended schema. A new value is absent wherever its group is known."""
    if schema == dataset.schema:
        return dataset
    wider = in_schema(dataset, schema)
    added = match_attributes(schema, dataset.schema) == UNKNOWN
    for columns in schema.group_columns:
        values = wider.attributes[:, columns]
        values[np.ix_((values != UNKNOWN).any(axis=1), added[columns])] = 0
    return wider


def extended_schema(schema: LabelSchema, other: LabelSchema) -> LabelSchema:
    """Returns `schema`, followed by the names that only `other` has."""
    groups = {group.name: group for group in schema.groups}
    exclusive = {group.name: group.exclusive for group in other.groups}
    for index in np.flatnonzero(match_attributes(other, schema) == UNKNOWN):
        name = other.attribute_groups[index]
        group = groups.get(name, AttributeGroup(name, (), exclusive[name]))
        groups[name] = replace(group, values=(*group.values, other.attributes[index]))
    added = tuple(name for name in other.categories if name not in schema.categories)
    types = other.garment_types | schema.garment_types
    return LabelSchema(schema.categories + added, tuple(groups.values()), types)


def _rename_categories(dataset: Dataset, names: list[str | None]) -> Dataset:
    kept = tuple(name for name in dict.fromkeys(names) if name is not None)
    indexes = np.array([UNKNOWN if name is None else kept.index(name) for name in (*names, None)], np.int32)
    old_types, types = dataset.schema.garment_types, {}
    for name in kept:
        merged = (old for old, new in zip(dataset.schema.categories, names, strict=True) if new == name)
        if found := {old_types[old] for old in merged if old in old_types}:
            types[name] = found.pop() if len(found) == 1 else "full"
    schema = LabelSchema(kept, dataset.schema.groups, types)
    return replace(dataset, schema=schema, categories=indexes[dataset.categories])


FLAG_GROUP = "attributes"  # The group of yes-or-no attributes that are given no group.
NOTHING = "(none)"  # In a cell of tags, where an empty one would mean "not labelled".
SEPARATORS = ";,|，；、\n"
YES = ("true", "yes", "1", "y", "x", "✓", "✔", "1.0", "vrai", "oui", "wahr", "ja", "sí", "да", "是")
NO = ("false", "no", "0", "n", "-1", "0.0", "faux", "non", "falsch", "nein", "нет", "否")
_NAME = re.compile(
    rf"""\s*(?:"((?:[^"]|"")*)"(\??)|'([^']*)'|((?:\\,|[^{SEPARATORS}])*))\s*(?:[{SEPARATORS}]|$)"""
)


class Answer(NamedTuple):
    """An annotation's labels in one attribute group. The group's other values are absent."""

    present: tuple[str, ...] = ()
    unknown: tuple[str, ...] = ()


def answer_of(dataset: Dataset, row: int, index: int) -> Answer | None:
    """Returns a row's labels in the group at `index`, or None if all are unknown."""
    group, states = dataset.schema.groups[index], dataset.attributes[row, dataset.schema.group_columns[index]]
    if states.max() == UNKNOWN:
        return None
    present = [group.values[column] for column in (states == 1).nonzero()[0]]
    present += [name for group_name, name in dataset.rare_tags[row] if group_name == group.name]
    unknown = (group.values[column] for column in (states == UNKNOWN).nonzero()[0])
    return Answer(tuple(dict.fromkeys(present)), tuple(unknown))


def is_one_of_many(states: np.ndarray) -> bool:
    """Returns whether a group's columns have one value a row. A stray row with two or none is allowed."""
    answers = states.sum(axis=1, dtype=np.int32)[states.min(axis=1, initial=0) != UNKNOWN]
    return bool((answers != 1).sum() <= 0.01 * len(answers))


def code_words(values: Iterable[str]) -> tuple[str, ...]:
    """Returns the words that usually mean "not labelled" but are values here, as NA beside EU and APAC."""
    others = {value.strip() for value in values if not is_blank(value)}
    codes = [value for value in others if re.fullmatch(r"[A-Z]{2,5}", value)]
    return ("NA",) if 2 * len(codes) > len(others) and not others & {"YES", "NO", "TRUE", "FALSE"} else ()


def list_text(answer: Answer | None, separator: str = "; ", words: Collection[str] = ()) -> str:
    """Returns an answer as a cell's text. A name that `read_list` would misread is put in quotes."""
    if answer is None:
        return ""

    def quoted(name: str) -> str:
        odd = re.search(rf"""[{SEPARATORS}]|^["'\[{{]|[?\\]$""", name) or name == NOTHING
        return '"' + name.replace('"', '""') + '"' if odd or (is_blank(name) and name not in words) else name

    names = [*map(quoted, answer.present), *(f"{quoted(name)}?" for name in answer.unknown)]
    return separator.join(names) or NOTHING


def names_text(names: Iterable[str]) -> str:
    """Returns names as a cell's text, which is empty if there are none."""
    present = tuple(names)
    return list_text(Answer(present) if present else None)


def read_list(text: str, words: Collection[str] = ()) -> Answer | None:
    """Returns the answer in a cell, or None for a blank one. `words` are the column's `code_words`."""
    text = text.strip()
    if is_blank(text) and text not in words:
        return None
    present, unknown = list[str](), list[str]()
    for quoted, doubt, single, plain in _NAME.findall(text[1:-1] if re.fullmatch(r"\[.*\]", text) else text):
        name = tidy(quoted.replace('""', '"') or single or plain.replace("\\,", ","))
        if plain and (name == NOTHING or (is_blank(name) and name not in words)):
            continue
        if plain and name.endswith("?"):
            name, doubt = name[:-1], "?"
        if name:
            (unknown if doubt else present).append(name)
    return Answer(tuple(present), tuple(unknown))


def is_flag_column(values: Iterable[str]) -> bool:
    words = {value.strip().casefold() for value in set(values) if not is_blank(value)}
    return bool(words) and words <= {*YES, *NO}
