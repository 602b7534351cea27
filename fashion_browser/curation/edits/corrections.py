"""A dataset with a review's edits written into it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fashion_browser.curation.edits.annotation import (
    BOX,
    CATEGORY,
    DELETED,
    EXCLUDED,
    MODEL_LABELLED,
    SPLIT,
    Change,
    split_key,
)
from fashion_browser.datasets.annotations import clear, with_added, without
from fashion_browser.datasets.classes import widened
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.garments import LANDMARKS, AttributeGroup, Box, LabelSchema, Visibility


@dataclass(frozen=True, eq=False)
class Corrections:
    """The edits as they stood at one moment. Any thread may read it."""

    source: Dataset
    changes: Mapping[int, Change] = field(default_factory=dict)  # Only where they differ from the source.
    added: Sequence[int] = ()  # For each row past the source's, one of the source's on the same photo.

    @cached_property
    def schema(self) -> LabelSchema:
        """With the names that the curator has brought in, each after the source's own."""
        schema = self.source.schema
        categories = dict.fromkeys(schema.categories)
        groups = {group.name: (dict.fromkeys(group.values), group.exclusive) for group in schema.groups}
        for _, what, group, name, value in self._each():
            if what == CATEGORY and value:
                categories[value] = None
            elif what in ("choice", "tag") and value:
                groups.setdefault(group, ({}, what == "choice"))[0][name or value] = None
        made = tuple(AttributeGroup(name, tuple(values), one) for name, (values, one) in groups.items())
        return LabelSchema(tuple(categories), made, schema.garment_types)

    @cached_property
    def dataset(self) -> Dataset:
        """Every row stays, and a deleted annotation's is bare. What wasn't edited keeps its exact value."""
        if not (self.changes or self.added):
            return self.source
        schema = self.schema
        spans = {group.name: span for group, span in zip(schema.groups, schema.group_columns, strict=True)}
        pairs = zip(schema.attribute_groups, schema.attributes, strict=True)
        columns = {pair: at for at, pair in enumerate(pairs)}
        classes = {name: index for index, name in enumerate(schema.categories)}
        edited = with_added(widened(self.source, schema), self.added)
        for row, what, group, name, value in self._each():
            if what == CATEGORY:
                edited.categories[row] = classes.get(value, UNKNOWN)
            elif what == "choice" and group in spans:
                edited.attributes[row, spans[group]] = 0 if value else UNKNOWN
                if value:
                    edited.attributes[row, columns[group, value]] = 1
            elif what == "tag" and (group, name) in columns:
                if (edited.attributes[row, spans[group]] == UNKNOWN).all():  # A blank is filled as a whole.
                    edited.attributes[row, spans[group]] = 0
                edited.attributes[row, columns[group, name]] = value
            elif what == BOX:
                edited.boxes[row], outline = value or np.nan, edited.outlines[row]
                if outline and not (value and outline.box.iou(Box(*value))):  # It marks something else now.
                    edited.outlines[row] = None
            elif what == "landmark":
                *place, shown = value or (np.nan, np.nan, Visibility.ABSENT)
                at = LANDMARKS.index(group)
                edited.landmarks[row, at], edited.visibility[row, at] = place, shown
            elif what == MODEL_LABELLED:
                edited.model_labelled[row] = value
            elif what == SPLIT:
                for each in edited.photo_rows[edited.photo_of[row]]:
                    edited.splits[each] = value
        clear(edited, np.flatnonzero(self.deleted))
        return edited

    @cached_property
    def deleted(self) -> np.ndarray:
        mask = np.arange(len(self.source) + len(self.added)) >= len(self.source)
        for row, change in self.changes.items():
            mask[row] = change.get(DELETED, mask[row])
        return mask

    @cached_property
    def excluded(self) -> np.ndarray:
        """Every row of the excluded photos."""
        photos = self.dataset.photo_of
        return np.isin(photos, photos[[row for row, change in self.changes.items() if EXCLUDED in change]])

    @cached_property
    def relabelled(self) -> list[int]:
        """The rows with any change but their split."""
        return [row for row, change in self.changes.items() if len(change) > (SPLIT in change)]

    @property
    def is_first(self) -> np.ndarray:
        """The rows that stand for their photos."""
        mask = np.zeros(len(self.dataset), bool)
        mask[np.unique(self.dataset.photo_of, return_index=True)[1]] = True
        return mask

    def corrected(self) -> Dataset:
        """Without the deleted annotations and the excluded photos."""
        kept = np.flatnonzero(~self.excluded)
        return without(self.dataset.take(kept), np.flatnonzero(self.deleted[kept]))

    def _each(self) -> Iterator[tuple[int, str, str, str, Any]]:
        for row, change in self.changes.items():
            for key, value in change.items():
                yield row, *split_key(key), value
