"""A dataset with a review's edits written into it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fashion_browser.curation.edits.annotation import BOX, CATEGORY, EXCLUDED, Change, split_key
from fashion_browser.datasets.classes import widened
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.garments import LANDMARKS, AttributeGroup, LabelSchema, Visibility


def extended_schema(schema: LabelSchema, changes: Mapping[int, Change]) -> LabelSchema:
    """With the names that the curator has brought in, each after the source's own."""
    categories = dict.fromkeys(schema.categories)
    groups = {group.name: (dict.fromkeys(group.values), group.exclusive) for group in schema.groups}
    for _, kind, group, name, value in _each(changes):
        if kind == CATEGORY and value:
            categories[value] = None
        elif kind in ("choice", "tag") and value:
            groups.setdefault(group, ({}, kind == "choice"))[0][name or value] = None
    made = tuple(AttributeGroup(name, tuple(values), one) for name, (values, one) in groups.items())
    return LabelSchema(tuple(categories), made, schema.garment_types)


def with_changes(source: Dataset, changes: Mapping[int, Change]) -> Dataset:
    """Excluded photos keep their rows. Whatever wasn't edited keeps its exact value."""
    schema = extended_schema(source.schema, changes)
    spans = {group.name: span for group, span in zip(schema.groups, schema.group_columns, strict=True)}
    columns = {
        pair: at for at, pair in enumerate(zip(schema.attribute_groups, schema.attributes, strict=True))
    }
    classes = {name: index for index, name in enumerate(schema.categories)}
    edited = replace(
        source,
        schema=schema,
        categories=source.categories.copy(),
        attributes=widened(source, schema).attributes.copy(),
        boxes=source.boxes.copy(),
        landmarks=source.landmarks.copy(),
        visibility=source.visibility.copy(),
    )
    for row, kind, group, name, value in _each(changes):
        if kind == CATEGORY:
            edited.categories[row] = classes.get(value, UNKNOWN)
        elif kind == "choice" and group in spans:
            edited.attributes[row, spans[group]] = 0 if value else UNKNOWN
            if value:
                edited.attributes[row, columns[group, value]] = 1
        elif kind == "tag" and (group, name) in columns:
            edited.attributes[row, columns[group, name]] = value
        elif kind == BOX:
            edited.boxes[row] = value or np.nan
        elif kind == "landmark":
            *place, shown = value or (np.nan, np.nan, Visibility.ABSENT)
            at = LANDMARKS.index(group)
            edited.landmarks[row, at], edited.visibility[row, at] = place, shown
    return edited


def corrected(source: Dataset, changes: Mapping[int, Change]) -> Dataset:
    """With every edit, and without the excluded photos."""
    return with_changes(source, changes).take(np.flatnonzero(~excluded_rows(source, changes)))


def excluded_rows(source: Dataset, changes: Mapping[int, Change]) -> np.ndarray:
    mask = np.zeros(len(source), bool)
    mask[[row for row, change in changes.items() if EXCLUDED in change]] = True
    return mask


def _each(changes: Mapping[int, Change]) -> Iterator[tuple[int, str, str, str, Any]]:
    for row, change in changes.items():
        for key, value in change.items():
            yield row, *split_key(key), value
