"""From rows that name their labels to a Dataset."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.names import is_placeholder, label_key, tidy
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.datasets.problems import Problem
from fashion_browser.datasets.text import counted
from fashion_browser.garments import Box, LabelSchema, Visibility
from fashion_browser.wording import listed


class Answer(NamedTuple):
    """A photo's labels in one attribute group. The group's other values are absent."""

    present: tuple[str, ...] = ()
    unknown: tuple[str, ...] = ()


@dataclass(slots=True)
class Row:
    path: Path
    record: tuple[int, int] = (0, 0)
    category: str = ""
    answers: dict[str, Answer] = field(default_factory=dict)  # A group that is left out is unknown.
    box: Box | None = None
    landmarks: dict[int, tuple[float, float, Visibility]] = field(default_factory=dict)
    split: str = ""
    item: str = ""
    columns: dict[str, str] = field(default_factory=dict)


def category_of(dataset: Dataset, row: int) -> str:
    return "" if dataset.categories[row] == UNKNOWN else dataset.schema.categories[dataset.categories[row]]


def answer_of(dataset: Dataset, row: int, group: int) -> Answer | None:
    flags = dataset.attributes[row, dataset.schema.group_columns[group]]
    values = dataset.schema.groups[group].values
    if (flags == UNKNOWN).all():
        return None
    return Answer(*(tuple(values[index] for index in np.flatnonzero(flags == flag)) for flag in (1, UNKNOWN)))


def is_one_of_many(flags: np.ndarray) -> bool:
    """A stray row with two answers, or none, doesn't make a group multi-label."""
    answers = (flags[(flags != UNKNOWN).all(axis=1)] == 1).sum(axis=1)
    return bool((answers != 1).sum() <= 0.01 * len(answers))


class _Names:
    """Label names. Of spellings that differ only in case, spaces or hyphens, the commonest stands for all."""

    def __init__(self, declared: Iterable[str], used: Iterable[str]) -> None:
        declared, counts = list(declared), Counter(used)
        keys = {name: label_key(name) for name in (*declared, *counts)}
        spellings: dict[str, str] = {}
        for name in sorted(keys, key=lambda name: (-counts[name], name)):
            spellings.setdefault(keys[name], tidy(name))
        order = dict.fromkeys([*(keys[name] for name in declared), *sorted(spellings)])
        positions = {key: position for position, key in enumerate(order)}
        self.names = tuple(spellings[key] for key in order)
        self.index = {name: positions[key] for name, key in keys.items()}


class DatasetBuilder:
    def __init__(self, name: str, options: ReadOptions) -> None:
        self.name = name
        self.options = options
        self.rows: list[Row] = []
        self.problems: list[Problem] = []
        self.notes: list[str] = []
        # Declared names are kept even with no photos. Those that rows use are added to them.
        declared = options.labels or LabelSchema()
        self.categories = {name: declared.garment_types.get(name) for name in declared.categories}
        self.groups = {group.name: group for group in declared.groups}

    def build(self) -> Dataset:
        categories = self._category_names()
        values = {
            name: _Names(group.values, (v for row in self.rows for v in sum(row.answers.get(name, ()), ())))
            for name, group in self.groups.items()
        }
        schema = LabelSchema(
            categories.names,
            tuple(
                replace(g, values=values[g.name].names) for g in self.groups.values() if values[g.name].names
            ),
            {
                categories.names[categories.index[n]]: k
                for n, k in self.categories.items()
                if k and n in categories.index
            },
        )
        dataset = Dataset.unlabelled(self.name, schema, [row.path for row in self.rows])
        dataset.categories[:] = [categories.index.get(row.category, UNKNOWN) for row in self.rows]
        groups = []
        for group, columns in zip(schema.groups, schema.group_columns, strict=True):
            self._fill_group(dataset.attributes[:, columns], group.name, values[group.name])
            groups.append(
                replace(group, exclusive=group.exclusive and is_one_of_many(dataset.attributes[:, columns]))
            )
        self._fill_coordinates(dataset)
        if repeats := len(self.rows) - len(set(dataset.paths)):
            self.notes.append(f"A photo that is already listed comes again in {counted(repeats, 'row')}.")
        headings = dict.fromkeys(heading for row in self.rows for heading in row.columns)
        return replace(
            dataset,
            schema=replace(schema, groups=tuple(groups)),
            splits=[row.split for row in self.rows],
            items=[row.item for row in self.rows],
            columns={heading: [row.columns.get(heading, "") for row in self.rows] for heading in headings},
            problems=tuple(self.problems),
            notes=tuple(self.notes),
            options=self.options,
            records=np.array([row.record for row in self.rows], np.int32).reshape(-1, 2),
        )

    def _category_names(self) -> _Names:
        counts = Counter(row.category for row in self.rows)
        named = {name for name in (*self.categories, *counts) if label_key(name)}
        skipped = set() if self.options.keep_placeholders else set(filter(is_placeholder, named))
        if photos := sum(counts[name] for name in skipped):
            names = listed(_Names((), skipped & set(counts)).names)
            self.notes.append(
                f"Not taken as classes: {names}. That leaves {counted(photos, 'photo')} without a category."
            )
        named -= skipped
        return _Names(
            filter(named.__contains__, self.categories),
            (r.category for r in self.rows if r.category in named),
        )

    def _fill_group(self, flags: np.ndarray, group: str, names: _Names) -> None:
        for index, row in enumerate(self.rows):
            if (answer := row.answers.get(group)) is not None:
                flags[index] = 0
                for value in answer.unknown:
                    flags[index, names.index[value]] = UNKNOWN
                for value in answer.present:
                    flags[index, names.index[value]] = 1

    def _fill_coordinates(self, dataset: Dataset) -> None:
        for index, row in enumerate(self.rows):
            if row.box:
                dataset.boxes[index] = row.box
            for slot, (x, y, visibility) in row.landmarks.items():
                dataset.visibility[index, slot] = visibility
                if visibility > Visibility.ABSENT:
                    dataset.landmarks[index, slot] = x, y
