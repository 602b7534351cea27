"""A table of the catalog in memory, as arrays indexed by id."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np

from fashion_browser.library.storage.cache_files import write_arrays
from fashion_browser.library.storage.photos.listing_rows import Batch


@dataclass(frozen=True, eq=False)
class Columns:
    """Never changed once made, so that threads can share it. Id 0 is no row: it holds the blank values."""

    arrays: dict[str, np.ndarray]
    with_label: dict[int, np.ndarray] = field(default_factory=dict)  # The ids that show a label.

    @classmethod
    def empty(cls, types: Mapping[str, type], **blank: int) -> "Columns":
        return cls(
            {name: np.full(1, blank.get(name, 0), own) for name, own in {**types, "labelled": bool}.items()}
        )

    def __getitem__(self, name: str) -> np.ndarray:
        return self.arrays[name]

    def __len__(self) -> int:
        return len(self["labelled"])

    def flags(self, ids: np.ndarray) -> np.ndarray:
        """Ids that are newer than the columns are left out."""
        flags = np.zeros(len(self), bool)
        flags[ids[ids < len(flags)]] = True
        return flags

    def showing(self, any_of: Iterable[int | None]) -> np.ndarray:
        flags = np.zeros(len(self), bool)
        for label in any_of:
            flags[self.with_label.get(label or 0, [])] = True
        return flags

    def updated(self, dropped: np.ndarray, last_id: int, batches: Iterable[Batch]) -> "Columns":
        """Without the rows `dropped`, and then with those of the batches."""
        arrays = {name: np.full(max(len(self), last_id + 1), own[0]) for name, own in self.arrays.items()}
        for name, values in self.arrays.items():
            arrays[name][: len(values)] = values
            arrays[name][dropped] = values[0]
        parts = {label: [ids] for label, ids in self.with_label.items()}
        # Not so while new photos are indexed, when this runs every second.
        if (stale := self.flags(dropped) & self["labelled"]).any():
            parts = {label: [ids[~stale[ids]]] for label, ids in self.with_label.items()}
        for ids, fields, labels in batches:
            for name, values in fields.items():
                arrays[name][ids] = values
            owners = ids[np.cumsum(labels == 0)[labels != 0]].astype(np.int32)
            arrays["labelled"][owners] = True
            labels = labels[labels != 0]
            order = np.argsort(labels, kind="stable")
            distinct, starts = np.unique(labels[order], return_index=True)
            for label, showing in zip(distinct.tolist(), np.split(owners[order], starts)[1:], strict=True):
                parts.setdefault(label, []).append(showing)
        return Columns(
            arrays, {label: np.concatenate(own) if own[1:] else own[0] for label, own in parts.items()}
        )

    def write(self, file: BinaryIO) -> None:
        write_arrays(
            file, np.array([*self.with_label], int), *self.arrays.values(), *self.with_label.values()
        )

    def read(self, file: BinaryIO) -> "Columns":
        """What columns with these fields wrote."""
        labels = np.load(file).tolist()
        return Columns(
            {name: np.load(file) for name in self.arrays}, {label: np.load(file) for label in labels}
        )
