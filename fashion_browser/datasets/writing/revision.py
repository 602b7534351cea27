"""What a writer has to write."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from fashion_browser.datasets.classes import extended, in_schema, widened
from fashion_browser.datasets.dataset import UNKNOWN, Dataset, clear
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.datasets.reading.builder import NO_CATEGORY
from fashion_browser.datasets.reading.frames import transformed
from fashion_browser.datasets.reading.source import Source
from fashion_browser.datasets.values import split_named
from fashion_browser.datasets.writing.differences import Differences
from fashion_browser.errors import DatasetError
from fashion_browser.garments import LabelSchema
from fashion_browser.translation import _

# What a format has records of: photos that hold annotations; rows that each name a photo; or only photos.
Unit = Literal["annotation", "row", "photo"]
Record = tuple[int, int, int]


@dataclass(frozen=True, eq=False)
class Revision:
    """A dataset as changes to its source. Without a source, every label is a change to an empty record."""

    dataset: Dataset  # In the source's frame, with the source's label names first.
    changed: Differences  # A new annotation differs from a blank one on its photo.
    records: np.ndarray  # (n, 3). The annotation is UNKNOWN in a new row, and in one that is only a photo.
    source: Source | None = None
    source_schema: LabelSchema | None = None
    dropped: dict[Record, Path] = field(default_factory=dict)  # Readable records that are left out.
    origin: Source | None = None  # What `dataset.records` refer to, when it is written afresh.

    @classmethod
    def new(cls, dataset: Dataset, unit: Unit, origin: Source | None = None) -> "Revision":
        if unit == "photo":
            dataset = _one_a_photo(dataset, np.zeros(len(dataset), bool))
        blank = Dataset.unlabelled(dataset.name, dataset.schema, dataset.paths)
        records = np.column_stack([0 * dataset.photo_of, dataset.photo_of, np.full(len(dataset), UNKNOWN)])
        changed = Differences.between(blank, dataset)
        return cls(replace(dataset, options=ReadOptions(), frames={}), changed, records, origin=origin)

    @classmethod
    def of(cls, source: Source, original: Dataset, dataset: Dataset, unit: Unit) -> "Revision":
        """`original` is the source as it reads now."""
        assert original.records is not None and dataset.records is not None
        if unit == "photo":
            dataset = _one_a_photo(dataset, dataset.records[:, 2] != UNKNOWN)
        records, partners = _paired(source, original, dataset, unit)
        schema = extended(original.schema, dataset.schema)
        before, revised = widened(original.take(partners), schema), in_schema(dataset, schema)
        clear(before, np.flatnonzero(records[:, 2] == UNKNOWN))
        kept = set(map(tuple, records.tolist()))
        everything = zip(map(tuple, original.records.tolist()), original.paths, strict=True)
        dropped = {record: path for record, path in everything if record not in kept}
        in_source = replace(transformed(revised, original.frames, back=True), frames=original.frames)
        return cls(in_source, Differences.between(before, revised), records, source, original.schema, dropped)

    @property
    def adds_attributes(self) -> bool:
        return self.source_schema is None or self.source_schema.attributes != self.dataset.schema.attributes

    @cached_property
    def photos(self) -> dict[tuple[int, int], list[int]]:
        """The rows of each file's photo records."""
        rows = defaultdict(list)
        for row, (file, photo) in enumerate(self.records[:, :2].tolist()):
            rows[file, photo].append(row)
        return dict(rows)

    @cached_property
    def dropped_photos(self) -> set[tuple[int, int]]:
        return {record[:2] for record in self.dropped} - self.photos.keys()

    @cached_property
    def files(self) -> list[Path]:
        """The source's label files and, where each holds a split, one more for each new split."""
        files = list(self.source.files) if self.source else []
        if self.source and len(files) > 1:
            have = {"", *map(self.source.split_of, files)}
            new = dict.fromkeys(self.dataset.splits[row] for row in np.flatnonzero(self.changed.splits))
            name = files[0].relative_to(self.source.folder).as_posix()
            files += [self.source.folder / _for_split(name, split) for split in new if split not in have]
        return files

    def moves_to(self, row: int) -> int | None:
        """The one of `files` that a row belongs in since its split changed, if it isn't there."""
        if self.source and self.changed.splits[row] and self.dataset.splits[row]:
            for index, file in enumerate(self.files):
                if self.source.split_of(file) == self.dataset.splits[row] and index != self.records[row, 0]:
                    return index
        return None

    def name_in(self, file: int, row: int) -> str:
        """A row's photo as another of `files` has to name it."""
        assert self.source
        root, path = self.source.photo_root(self.files[file], self.dataset.options), self.dataset.paths[row]
        return Path(os.path.relpath(path, root) if path.anchor == root.anchor else path).as_posix()

    def category(self, row: int) -> str:
        """For a format in which an annotation has to have one."""
        return self.dataset.category(row) or (
            "" if NO_CATEGORY in self.dataset.schema.categories else NO_CATEGORY
        )


def without_spare_rows(dataset: Dataset) -> Dataset:
    """A bare row only stands for its photo, so it goes where the photo has another row.

    One that the source itself has, such as a repeated line of a sheet, stays unless the photo gained a row.
    """
    bare, photo_of = dataset.bare, dataset.photo_of
    new = np.ones(len(dataset), bool) if dataset.records is None else dataset.records[:, 2] == UNKNOWN
    spare = bare & (new | np.isin(photo_of, photo_of[new & ~bare]))
    for photo in np.setdiff1d(photo_of[spare], photo_of[~spare]):
        spare[dataset.photo_rows[photo][0]] = False
    return dataset.take(np.flatnonzero(~spare)) if spare.any() else dataset


def _one_a_photo(dataset: Dataset, preferred: np.ndarray) -> Dataset:
    """Of a photo's annotations, a preferred one or else the largest."""
    areas = np.nan_to_num((dataset.boxes[:, 2:] - dataset.boxes[:, :2]).prod(axis=1))
    order = np.lexsort((-areas, dataset.is_part, ~preferred))
    return dataset.take(np.sort(order[np.unique(dataset.photo_of[order], return_index=True)[1]]))


def _paired(source: Source, original: Dataset, dataset: Dataset, unit: Unit) -> tuple[np.ndarray, list[int]]:
    """Each row's record, and the original row that it is or, if it is new, one of the same photo."""
    assert original.records is not None and dataset.records is not None
    rows, of_photo = {}, defaultdict(list)
    for row, (record, path) in enumerate(zip(original.records.tolist(), original.paths, strict=True)):
        rows[*record, path] = row
        of_photo[*record[:2], path].append(row)
    records, partners = dataset.records.copy(), []
    for (file, photo, annotation), path in zip(records.tolist(), dataset.paths, strict=True):
        siblings = of_photo.get((file, photo, path), [None]) if annotation == UNKNOWN else [None]
        if (partner := rows.get((file, photo, annotation, path), siblings[0])) is None:
            cause = _(
                "{path} or its photos have changed since it was opened; "
                "open it again, or choose another format."
            )
            raise DatasetError(cause.format(path=source.path))
        partners.append(partner)
    if unit == "annotation":
        records[dataset.bare & ~original.bare[partners], 2] = UNKNOWN
        return records, partners
    taken = {partner for partner, record in zip(partners, records, strict=True) if record[2] != UNKNOWN}
    for row in np.flatnonzero(records[:, 2] == UNKNOWN).tolist():  # It takes a deleted one's place.
        if free := [
            each for each in of_photo[*records[row, :2].tolist(), dataset.paths[row]] if each not in taken
        ]:
            partners[row], records[row] = free[0], original.records[free[0]]
            taken.add(free[0])
    return records, partners


def _for_split(name: str, split: str) -> str:
    return re.sub(r"[^\W\d_]+", lambda word: split if split_named(word[0]) else word[0], name)
