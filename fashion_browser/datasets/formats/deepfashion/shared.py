"""What DeepFashion's label formats share: its terms, its lists of names, and packed landmarks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.reading.files import filled_lines
from fashion_browser.datasets.values import RowError, parse_box
from fashion_browser.errors import DatasetError
from fashion_browser.garments import AttributeGroup, GarmentType, LabelSchema
from fashion_browser.translation import _

TERMS = "DeepFashion (Liu et al. 2016): non-commercial research and education only."
CATEGORY_LIST = "list_category_cloth.txt"
ATTRIBUTE_LIST = "list_attr_cloth.txt"
GARMENT_TYPES: dict[str, GarmentType] = {"1": "upper", "2": "lower", "3": "full"}
HOLDS = frozenset({"attributes", "categories", "garment types", "terms"})
_HEADINGS = ("image_name", "item_id", "category_name", "attribute_name")


def is_heading(fields: Sequence[str]) -> bool:
    """The count row or the header row, which some copies of the files have lost."""
    return not fields or (len(fields) == 1 and fields[0].isdigit()) or fields[0].lower() in _HEADINGS


def read_schema(folder: Path, group_names: Sequence[str]) -> tuple[LabelSchema, np.ndarray]:
    """Also the file's column for each of the schema's attributes: the coarse list mixes its groups."""
    categories = list(_read_names(folder / CATEGORY_LIST))
    attributes = list(_read_names(folder / ATTRIBUTE_LIST))
    types = sorted({number for name, number in attributes}, key=int)
    named = types == [str(number + 1) for number in range(len(group_names))]
    groups = tuple(
        AttributeGroup(
            group_names[index] if named else f"group {number}" if len(types) > 1 else "attributes",
            tuple(name for name, own in attributes if own == number),
            exclusive=False,
        )
        for index, number in enumerate(types)
    )
    garments = {name: GARMENT_TYPES[number] for name, number in categories if number in GARMENT_TYPES}
    order = np.argsort([int(number) for name, number in attributes], kind="stable")
    return LabelSchema(tuple(name for name, number in categories), groups, garments), order


def with_declared_groups(dataset: Dataset) -> Dataset:
    """The files only number their groups, so names come from `options.labels`, where that still fits."""
    own, declared = dataset.schema.groups, (dataset.options.labels or LabelSchema()).groups
    if [group.values for group in own] != [group.values for group in declared]:
        return dataset
    return replace(dataset, schema=replace(dataset.schema, groups=declared))


def garment_type(dataset: Dataset, row: int) -> GarmentType | None:
    return dataset.schema.garment_types.get(dataset.category(row))


def read_category(dataset: Dataset, row: int, fields: Sequence[str]) -> None:
    """Numbered from 1, which leaves 0 for none."""
    count = len(dataset.schema.categories)
    if len(fields) != 1 or not fields[0].isdecimal() or int(fields[0]) > count:
        cause = _("“{text}” is not one of the {count} category numbers in {file}")
        raise RowError(cause.format(text=" ".join(fields), count=count, file=CATEGORY_LIST))
    dataset.categories[row] = int(fields[0]) - 1


def read_box(dataset: Dataset, row: int, fields: Sequence[str]) -> None:
    dataset.boxes[row] = parse_box(fields) or np.nan


def _read_names(path: Path) -> Iterator[tuple[str, str]]:
    """Names and type numbers. In-shop's attributes have no type."""
    typed = True
    for number, line in filled_lines(path):
        fields = line.strip().rsplit(None, 1)
        if is_heading(fields):
            typed = fields != ["attribute_name"]
        elif not typed:
            yield line.strip(), "1"
        elif len(fields) == 2 and fields[1].isdecimal():
            yield fields[0], str(int(fields[1]))
        else:
            cause = _("Line {line} of {path} should be a name and a type number; correct it.")
            raise DatasetError(cause.format(line=number, path=path))
