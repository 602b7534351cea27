"""Several datasets as one."""

from collections.abc import Sequence

import numpy as np

from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.garments import LabelSchema


def mix(name: str, schema: LabelSchema, sources: Sequence[Dataset]) -> Dataset:
    """Labels are matched by name. What the schema lacks becomes unknown."""
    mixed = Dataset.unlabelled(name, schema, [path for source in sources for path in source.paths])
    start = 0
    for source in sources:
        rows, start = slice(start, start + len(source)), start + len(source)
        numbers = [_place(category, schema.categories) for category in source.schema.categories]
        mixed.categories[rows] = np.array([*numbers, UNKNOWN])[source.categories]
        for column, attribute in enumerate(source.schema.attributes):
            if attribute in schema.attributes:
                mixed.attributes[rows, schema.attributes.index(attribute)] = source.attributes[:, column]
        for field in ("boxes", "landmarks", "visibility", "splits"):
            getattr(mixed, field)[rows] = getattr(source, field)
    return mixed


def _place(name: str, names: Sequence[str]) -> int:
    return names.index(name) if name in names else UNKNOWN
