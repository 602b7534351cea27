"""Counting, leaving out, merging and matching a dataset's classes."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

import numpy as np

from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.garments import AttributeGroup, LabelSchema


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
