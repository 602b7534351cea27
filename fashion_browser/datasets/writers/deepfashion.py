"""What the writers of DeepFashion's formats share: its lists of names, and its kinds of row."""

import shutil
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from fashion_browser.datasets.classes import match_attributes
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.formats.deepfashion import ATTRIBUTE_LIST, CATEGORY_LIST, KINDS
from fashion_browser.datasets.numbers import format_number
from fashion_browser.datasets.writers.output import Output
from fashion_browser.datasets.writers.revision import Revision
from fashion_browser.garments import TYPE_LANDMARKS, GarmentType, Visibility

KIND_NUMBERS = {kind: number for number, kind in KINDS.items()}


def copy_labels(folder: Path, to: Path) -> None:
    to.mkdir(parents=True, exist_ok=True)
    for file in folder.glob("*.txt"):
        shutil.copyfile(file, to / file.name)


def smallest_kind(visibility: np.ndarray) -> GarmentType:
    """The garment type that has every landmark given in these rows, and the fewest others."""
    given = set(np.nonzero(visibility > Visibility.ABSENT)[-1].tolist())
    fitting = [kind for kind, slots in TYPE_LANDMARKS.items() if given and given <= set(slots)]
    return fitting[0] if fitting else "full"


def category_kinds(dataset: Dataset) -> list[GarmentType]:
    return [
        dataset.schema.garment_types.get(name)
        or smallest_kind(dataset.visibility[dataset.categories == index])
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
        pairs = zip(schema.categories, category_kinds(revision.dataset), strict=True)
        lines = [f"{name:<20} {KIND_NUMBERS[kind]}" for name, kind in pairs]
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
