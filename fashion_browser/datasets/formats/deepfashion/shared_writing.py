"""What the writers of DeepFashion's formats share: its lists of names, and its rows."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from fashion_browser.datasets.classes import match_attributes
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.formats.deepfashion.shared import ATTRIBUTE_LIST, CATEGORY_LIST, GARMENT_TYPES
from fashion_browser.datasets.values import format_number
from fashion_browser.datasets.writing.output import Output
from fashion_browser.datasets.writing.revision import Revision
from fashion_browser.garments import TYPE_LANDMARKS, GarmentType, Visibility

TYPE_NUMBERS = {garment: number for number, garment in GARMENT_TYPES.items()}


def copy_labels(folder: Path, output: Output, to: Path) -> None:
    for file in folder.glob("*.txt"):
        output.copy_file(file, to / file.name)


def smallest_type(visibility: np.ndarray) -> GarmentType:
    """The garment type that has every landmark given in these rows, and the fewest others."""
    given = set(np.nonzero(visibility > Visibility.ABSENT)[-1].tolist())
    fitting = [garment for garment, slots in TYPE_LANDMARKS.items() if given and given <= set(slots)]
    return fitting[0] if fitting else "full"


def category_types(dataset: Dataset) -> list[GarmentType]:
    return [
        dataset.schema.garment_types.get(name)
        or smallest_type(dataset.visibility[dataset.categories == index])
        for index, name in enumerate(dataset.schema.categories)
    ]


def attribute_order(revision: Revision, source_order: np.ndarray | None) -> np.ndarray:
    """For each of the files' columns, the dataset's. A source's stay in place, and new ones follow."""
    schema = revision.dataset.schema
    if revision.source_schema is None or source_order is None:
        return np.arange(len(schema.attributes))
    kept = match_attributes(revision.source_schema, schema)[np.argsort(source_order)]
    return np.append(kept, np.setdiff1d(np.arange(len(schema.attributes)), kept))


def write_names(revision: Revision, output: Output, folder: Path, order: np.ndarray) -> None:
    """The lists of categories and of attributes, where they aren't the source's."""
    schema, before = revision.dataset.schema, revision.source_schema
    if before is None or before.categories != schema.categories:
        pairs = zip(schema.categories, category_types(revision.dataset), strict=True)
        lines = [f"{name:<20} {TYPE_NUMBERS[garment]}" for name, garment in pairs]
        output.write_lines(folder / CATEGORY_LIST, headed("category_name  category_type", len(lines), lines))
    if revision.adds_attributes:
        types = {group.name: number for number, group in enumerate(schema.groups, 1)}
        lines = [f"{schema.attributes[c]:<20} {types[schema.attribute_groups[c]]}" for c in order]
        output.write_lines(
            folder / ATTRIBUTE_LIST, headed("attribute_name  attribute_type", len(lines), lines)
        )


def headed(header: str, count: int, lines: Iterable[str]) -> Iterable[str]:
    yield str(count)
    yield header
    yield from lines


def category_text(dataset: Dataset, row: int) -> str:
    return str(0 if dataset.categories[row] == UNKNOWN else dataset.categories[row] + 1)


def numbers_text(numbers: np.ndarray) -> str:
    """Zeros stand for what is missing."""
    return " ".join(map(format_number, np.nan_to_num(numbers).ravel().tolist()))
