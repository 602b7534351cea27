"""Adds to a dataset the labels that its descriptions name often enough to learn."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from fashion_browser import vocabulary
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.descriptions import Reading, read_descriptions, with_readings
from fashion_browser.datasets.matching import attribute_ids
from fashion_browser.garments import LabelSchema
from fashion_browser.translation import _
from fashion_browser.wording import comma_list, label_text, listed, plural

# A learned label takes the place of the shipped one of its name, so a handful of examples would do harm.
FEWEST_DESCRIPTIONS = 10


@dataclass(frozen=True, eq=False)
class Described:
    """A dataset with what its descriptions add to it."""

    dataset: Dataset
    texts: list[str]  # By row.
    readings: list[Reading]
    added: tuple[str, ...]  # Ids of the vocabulary.

    @classmethod
    def of(cls, dataset: Dataset) -> "Described":
        """Reads the descriptions. They give the categories only to a dataset that has none of its own."""
        texts = _texts(dataset)
        readings = _readings(texts)
        distinct = list(dict(zip(texts, readings, strict=True)).values())  # Colourways share a description.
        counts = Counter(name for reading in distinct for name in reading.named)
        telling = sum(map(any, distinct))
        ids = {name for name, count in counts.items() if FEWEST_DESCRIPTIONS <= count < telling}
        ids -= set(attribute_ids(dataset.schema))
        categories = set() if dataset.schema.categories else _common_categories(distinct)
        if not (ids or categories):
            return cls(dataset, texts, readings, ())
        read = _labels_from(dataset, vocabulary.schema_of(ids | categories), readings)[0]
        added = read.schema.categories + read.schema.attributes
        return cls(_append_labels(dataset, read), texts, readings, added)

    @property
    def sentence(self) -> str:
        """Says what there is to learn from the descriptions, or that there is nothing."""
        columns = listed(self.dataset.description_columns)
        if not self.added:
            text = _(
                "There is nothing to learn from {columns}: no word for a garment or a detail "
                "is in {least} or more different descriptions, and not in all."
            )
            return text.format(columns=columns, least=FEWEST_DESCRIPTIONS)
        return plural(
            "{count} label is read from {columns}. A word that is left out counts as a weak no.",
            "{count} labels are read from {columns}. A word that is left out counts as a weak no.",
            len(self.added),
            columns=columns,
        )

    def examples(self, count: int) -> list[int]:
        """Returns rows with different descriptions, from the whole length of the dataset."""
        last_rows = {text: row for row, text in enumerate(self.texts) if text}
        rows = list(last_rows.values())
        return rows[:: max(len(rows) // count, 1)][:count]

    def read_from(self, row: int) -> tuple[str, str]:
        """Returns the words read from a row's description: those that are learned, and the others."""
        category, named, _denied = self.readings[row]
        above = [name for name in vocabulary.with_broader(category) if name in self.added]
        in_order = [name for name in vocabulary.labels() if name in named]
        learned = [*above[:1], *vocabulary.narrowest([name for name in in_order if name in self.added])]
        others = [name for name in vocabulary.narrowest(in_order) if name not in self.added]
        return comma_list([*map(label_text, learned)]), comma_list([*map(label_text, others)])


def attribute_weights(dataset: Dataset) -> np.ndarray | None:
    """Returns each attribute label's weight in training, or None where all count alike."""
    if not (described := dataset.described_attributes):
        return None
    schema, weights = vocabulary.schema_of(set(described)), np.ones(dataset.attributes.shape, np.float16)
    weights[:, -len(described) :] = _labels_from(dataset, schema, _readings(_texts(dataset)))[1]
    return weights


def _texts(dataset: Dataset) -> list[str]:
    """Returns each row's description. One that several boxes of a photo share may be about any of them."""
    pairs = list(zip(dataset.photo_of.tolist(), dataset.descriptions, strict=True))
    counts = Counter(pairs)
    return [text if counts[photo, text] == 1 else "" for photo, text in pairs]


def _readings(texts: list[str]) -> list[Reading]:
    """Reads the texts, without what can't be said of the thing named: a mini backpack has no mini length."""
    labels, readings = vocabulary.labels(), []
    for category, named, denied in read_descriptions(texts):
        fitting = (name for name in named if not category or labels[category].kind in labels[name].kinds)
        readings.append(Reading(category, frozenset(fitting), denied))
    return readings


def _common_categories(readings: list[Reading]) -> set[str]:
    """Returns the categories with enough descriptions. A rare one's count for the one above it."""
    counts = Counter(reading.category for reading in readings if reading.category)
    chosen = set()
    for name in sorted(vocabulary.labels(), key=lambda name: -len(vocabulary.with_broader(name))):
        if counts[name] >= FEWEST_DESCRIPTIONS:
            chosen.add(name)
        else:
            counts[vocabulary.labels()[name].broader] += counts[name]
    return chosen if len(chosen) > 1 else set()


def _labels_from(
    dataset: Dataset, schema: LabelSchema, readings: list[Reading]
) -> tuple[Dataset, np.ndarray]:
    unknown = np.full((len(dataset), len(schema.attributes)), UNKNOWN, np.int8)
    blank = replace(dataset, schema=schema, categories=np.full_like(dataset.categories, UNKNOWN))
    return with_readings(replace(blank, attributes=unknown), readings)


def _append_labels(given: Dataset, read: Dataset) -> Dataset:
    """Returns the given labels, followed by those that were read."""
    taken = {group.name.casefold() for group in given.schema.groups}
    groups = [
        replace(group, name=f"described {group.name}") if group.name in taken else group
        for group in read.schema.groups
    ]
    leading = read if read.schema.categories else given
    return replace(
        leading,
        schema=replace(leading.schema, groups=(*given.schema.groups, *groups)),
        attributes=np.hstack([given.attributes, read.attributes]),
        described_attributes=read.schema.attributes,
    )
