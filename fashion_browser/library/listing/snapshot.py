"""The catalog as of one revision, held in memory."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import numpy as np

from fashion_browser.datasets.values import label_key
from fashion_browser.garments import PIECE_KINDS, LabelSchema
from fashion_browser.library.storage import folder_rows, listing_rows
from fashion_browser.library.storage.cache_files import CACHES, read_cache, write_arrays, write_cache
from fashion_browser.library.storage.catalog import Catalog, State
from fashion_browser.library.storage.database import Connection
from fashion_browser.library.storage.labels import Label, Labels
from fashion_browser.library.storage.listing_rows import Batch
from fashion_browser.library.storage.paths import (
    SEPARATOR,
    as_path,
    is_within,
    name_order,
    name_words,
    stored_path,
)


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


_WORTH_SAVING = 100_000  # Photos.


class FolderTree:
    def __init__(self, catalog: Catalog, connection: Connection, revision: int) -> None:
        self._catalog = catalog
        self.revision = revision
        self.roots, self.paths = folder_rows.roots(connection), listing_rows.folder_paths(connection)
        self.size = max(self.paths, default=0) + 1

    def within(self, folders: Iterable[Path]) -> np.ndarray:
        """A flag for each folder id."""
        # A folder reached through a link inside a root is stored under the link's name.
        tops = {spelling for top in folders for spelling in (stored_path(top), os.fsencode(top.absolute()))}
        flags = np.zeros(self.size, bool)
        flags[
            [folder for folder, path in self.paths.items() if any(is_within(path, top) for top in tops)]
        ] = True
        return flags

    def root_of(self, path: bytes) -> bytes:
        return max((root for root in self.roots if is_within(path, root)), key=len, default=path)

    def totals(self, photos_in: np.ndarray) -> dict[Path, int]:
        """From a count for each folder id, a count with subfolders for each path; parents come first."""
        paths, parents, rows = self._tree
        totals = np.bincount(rows, photos_in, len(paths) + 1).astype(int).tolist()
        for row in reversed(range(len(paths))):
            totals[parents[row]] += totals[row]
        return dict(zip(paths, totals, strict=False))

    @cached_property
    def ranks(self) -> np.ndarray:
        """For each folder id, its place in the tree."""
        return self._tree[2].astype(np.min_scalar_type(len(self._tree[0])))

    @cached_property
    def words(self) -> dict[int, str]:
        """For each folder id, the words of its path from its root's own name down."""
        return {
            folder: name_words(path[len(self.root_of(path).rpartition(SEPARATOR)[0]) :])
            for folder, path in self.paths.items()
        }

    @cached_property
    def by_name(self) -> np.ndarray:
        """Every photo's id."""
        path = self._catalog.folder / CACHES / "name-order-1.cache"
        with read_cache(path) as file:
            if file and np.load(file) == self.revision:
                return np.load(file)
        ids = listing_rows.in_name_order(self._catalog.database)
        if len(ids) >= _WORTH_SAVING:
            write_cache(path, lambda file: write_arrays(file, np.array(self.revision), ids))
        return ids

    @cached_property
    def _tree(self) -> tuple[list[Path], list[int], np.ndarray]:
        """Paths, each one's parent, and each folder id's row. One row past the end stands for "none"."""
        parent_of: dict[bytes, bytes | None] = dict.fromkeys(self.roots)
        for path in self.paths.values():
            if any(is_within(path, root) for root in self.roots):
                while path not in parent_of:
                    parent_of[path] = parent = os.fsencode(as_path(path).parent)
                    path = parent
        ordered = sorted(
            parent_of, key=lambda path: [(name_order(name), name) for name in path.split(SEPARATOR)]
        )
        row_of: dict[bytes | None, int] = {path: row for row, path in enumerate(ordered)}
        rows = np.full(self.size, len(ordered))
        rows[list(self.paths)] = [row_of.get(path, len(ordered)) for path in self.paths.values()]
        return (
            [as_path(path) for path in ordered],
            [row_of.get(parent_of[p], len(ordered)) for p in ordered],
            rows,
        )


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Its arrays of flags have one for each id, and are shared: don't change them."""

    columns: Columns  # The photos'.
    pieces: Columns
    folder_tree: FolderTree
    labels: Labels
    schema: LabelSchema

    @cached_property
    def listed(self) -> np.ndarray:
        return self.columns["state"] <= State.OFFLINE

    @cached_property
    def with_pieces(self) -> np.ndarray:
        return self.photos_of(self.pieces["photo"] != 0)

    @cached_property
    def in_use(self) -> dict[int, Label]:
        """The labels that some listed photo, or a piece of one, shows."""
        used = {label for label, ids in self.columns.with_label.items() if self.listed[ids].any()}
        for label, ids in self.pieces.with_label.items():
            if label not in used and self.listed[self.pieces["photo"][ids]].any():
                used.add(label)
        return {label: self.labels.by_id[label] for label in sorted(used)}

    @cached_property
    def one_of_n(self) -> dict[str, str]:
        """The group of each attribute that has rivals."""
        return {
            value: group.name for group in self.schema.groups if group.exclusive for value in group.values
        }

    def flags(self, ids: np.ndarray) -> np.ndarray:
        return self.columns.flags(ids)

    def showing(self, any_of: Iterable[Label]) -> np.ndarray:
        return self.columns.showing(map(self.labels.find, any_of))

    def called(self, names: Iterable[str]) -> list[int]:
        """The labels with these names, however they are spelt."""
        keys = set(map(label_key, names))
        return [number for number, label in self.labels.by_id.items() if label_key(label.name) in keys]

    def of_kinds(self, kinds: Iterable[str]) -> np.ndarray:
        """For pieces."""
        flags = np.zeros(len(self.pieces), bool)
        for kind in set(kinds).intersection(PIECE_KINDS):
            flags |= self.pieces["kind"] == PIECE_KINDS.index(kind)
        return flags

    def photos_of(self, pieces: np.ndarray) -> np.ndarray:
        """From flags for pieces, flags for their photos."""
        return self.flags(self.pieces["photo"][pieces])

    def folder_totals(self, flags: np.ndarray) -> dict[Path, int]:
        return self.folder_tree.totals(
            np.bincount(self.columns["folder"][flags], minlength=self.folder_tree.size)
        )
