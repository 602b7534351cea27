"""What a writer has to write."""

from dataclasses import dataclass, replace

import numpy as np

from fashion_browser.datasets.classes import extended, in_schema, widened
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.differences import Differences
from fashion_browser.datasets.frames import as_in_source
from fashion_browser.datasets.load import read_source
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.datasets.source import Source
from fashion_browser.errors import DatasetError
from fashion_browser.garments import LabelSchema


@dataclass(frozen=True, eq=False)
class Revision:
    """A dataset as changes to its source. Without a source, every label is a change to an empty record."""

    dataset: Dataset  # In the source's frame, with the source's label names first.
    changed: Differences
    records: np.ndarray  # (n, 2): each row's file and record.
    source: Source | None = None
    source_schema: LabelSchema | None = None
    dropped: frozenset[tuple[int, int]] = frozenset()  # Records that were readable and are left out.

    @classmethod
    def new(cls, dataset: Dataset) -> "Revision":
        blank = Dataset.unlabelled(dataset.name, dataset.schema, dataset.paths)
        records = np.column_stack([np.zeros(len(dataset), int), np.arange(len(dataset))])
        return cls(replace(dataset, options=ReadOptions()), Differences.between(blank, dataset), records)

    @classmethod
    def of(cls, source: Source, dataset: Dataset, records: np.ndarray) -> "Revision":
        original = read_source(source, dataset.options)
        assert original.records is not None
        rows = {(file, record): row for row, (file, record) in enumerate(original.records.tolist())}
        kept = [rows.pop((file, record), None) for file, record in records.tolist()]
        original = original.take([row for row in kept if row is not None])
        if original.paths != dataset.paths:
            raise DatasetError(
                f"{source.path} or its photos have changed since it was opened; "
                "open it again, or choose another format."
            )
        schema = extended(original.schema, dataset.schema)
        revised = as_in_source(in_schema(dataset, schema))
        changed = Differences.between(as_in_source(widened(original, schema)), revised)
        return cls(revised, changed, records, source, original.schema, frozenset(rows))

    @property
    def adds_attributes(self) -> bool:
        return self.source_schema is None or self.source_schema.attributes != self.dataset.schema.attributes

    def rows_of(self, file: int, flags: np.ndarray | bool = True) -> list[tuple[int, int]]:
        """The flagged rows that belong in one label file, each with its record there."""
        rows = np.flatnonzero((self.records[:, 0] == file) & flags)
        return list(zip(rows.tolist(), self.records[rows, 1].tolist(), strict=True))
