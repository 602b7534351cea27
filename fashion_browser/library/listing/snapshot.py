"""Snapshots: photos and their regions as arrays in memory, which filters, counts and searches read.

A region is a whole photo or one piece in it.
Arrays are indexed by id, and a mask has one flag for each id. They are shared between threads and callers,
so they are never changed: a change to the catalog gives a new snapshot.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeVar

import numpy as np

from fashion_browser.garments import PIECE_KINDS, LabelSchema
from fashion_browser.library.storage import photo_rows
from fashion_browser.library.storage.cache_files import (
    CACHES,
    NAME_ORDER_CACHE,
    read_cache,
    write_arrays,
    write_cache,
)
from fashion_browser.library.storage.catalog import Catalog, State
from fashion_browser.library.storage.database import Connection
from fashion_browser.library.storage.labels import ON_GARMENTS, SCORE_BASE, Label, LabelIds
from fashion_browser.library.storage.paths import (
    SEPARATOR,
    as_path,
    is_within,
    name_order,
    name_words,
    root_of,
    stored_path,
)
from fashion_browser.library.storage.regions import NO_KIND, SHOWN_LABELS, Region, kind_number
from fashion_browser.vocabulary import with_broader

Result = TypeVar("Result")

# What is held in memory of every photo and region: each column's SQL and type.
PHOTO_COLUMNS = {
    "state": ("state", np.int8),
    "folder": ("folder", np.int32),
    "model": ("model", np.int16),  # The id of the model that tagged it, or 0.
    "content_hash": ("(content * (model != 0))", np.int64),  # 0 until the file as it is now is analysed.
    "revision": ("revision", np.int64),
    "mtime": ("mtime_ns", np.int64),
    "size": ("size", np.int64),
    "stars": ("stars", np.int8),
    "taken": ("taken", np.int64),
    "added": ("(added_ns / 1000000000)", np.int64),
    "pieces_version": ("pieces_version", np.int32),
}
REGION_COLUMNS = {
    "photo": ("photo", np.int32),
    "position": ("position", np.int8),  # 0 for the whole, and from 1 for the pieces, by prominence.
    "kind": ("kind", np.int8),
    "key": ("key", np.int64),
    "palette": ("palette", np.int64),
    "edited": (f"({SHOWN_LABELS} != predicted)", np.bool_),
}
_NAME_ORDER_SAVED_FROM = 100_000  # Photos, from which their order by name is kept in a file.


class RowBatch(NamedTuple):
    ids: np.ndarray
    columns: dict[str, np.ndarray]
    labels: np.ndarray  # Each row's scored labels in turn, with a 0 after each row's.


class Postings(NamedTuple):
    """The rows that have one label, and its score on each, as in an inverted index."""

    ids: np.ndarray
    scores: np.ndarray


_NO_POSTINGS = Postings(np.zeros(0, np.int32), np.zeros(0, np.uint8))


@dataclass(frozen=True, eq=False)
class Columns:
    """One table. Id 0, and any other id that has no row, holds the blank values."""

    arrays: dict[str, np.ndarray]
    postings: dict[int, Postings] = field(default_factory=dict)  # By label id.

    @classmethod
    def empty(cls, columns: Mapping[str, tuple[str, type]], **blank: int) -> Columns:
        return cls({name: np.full(1, blank.get(name, 0), dtype) for name, (_sql, dtype) in columns.items()})

    def __getitem__(self, name: str) -> np.ndarray:
        return self.arrays[name]

    def __len__(self) -> int:
        return len(next(iter(self.arrays.values())))

    def mask(self, ids: np.ndarray) -> np.ndarray:
        """Returns a mask of the ids, without any that are newer than these columns."""
        mask = np.zeros(len(self), bool)
        mask[ids[ids < len(mask)]] = True
        return mask

    def with_label(self, label: int | None) -> Postings:
        return self.postings.get(label or 0, _NO_POSTINGS)

    def ids_with(self, labels: Iterable[int | None]) -> np.ndarray:
        """Returns the rows that have each of the labels in turn."""
        return np.concatenate([_NO_POSTINGS.ids, *(self.with_label(label).ids for label in labels)])

    def showing(self, labels: Iterable[int | None]) -> np.ndarray:
        """Returns a mask of the rows that have any of the labels."""
        mask = np.zeros(len(self), bool)
        for label in labels:
            mask[self.with_label(label).ids] = True
        return mask

    def updated(self, dropped: np.ndarray, last_id: int, batches: Iterable[RowBatch]) -> Columns:
        """Returns a copy without the rows `dropped`, and then with those of the batches."""
        arrays = {name: np.full(max(len(self), last_id + 1), old[0]) for name, old in self.arrays.items()}
        for name, old in self.arrays.items():
            arrays[name][: len(old)] = old
            arrays[name][dropped] = old[0]
        parts = {label: [postings] for label, postings in self.postings.items()}
        if len(dropped):  # Not so while new photos are indexed, when this runs every second.
            kept = ~self.mask(dropped)
            for label, (ids, scores) in self.postings.items():
                if not (staying := kept[ids]).all():
                    parts[label] = [Postings(ids[staying], scores[staying])]
        for batch in batches:
            for name, values in batch.columns.items():
                arrays[name][batch.ids] = values
            for label, postings in _postings_in(batch):
                parts.setdefault(label, []).append(postings)
        return Columns(arrays, {label: _concatenated(postings) for label, postings in parts.items()})

    def write(self, file: BinaryIO) -> None:
        postings = (array for pair in self.postings.values() for array in pair)
        write_arrays(file, np.array([*self.postings], int), *self.arrays.values(), *postings)

    def read(self, file: BinaryIO) -> Columns:
        """Returns what columns with the same names wrote."""
        labels = np.load(file).tolist()
        arrays = {name: np.load(file) for name in self.arrays}
        return Columns(arrays, {label: Postings(np.load(file), np.load(file)) for label in labels})


def _postings_in(batch: RowBatch) -> Iterator[tuple[int, Postings]]:
    ends = batch.labels == 0
    labels, scores = np.divmod(batch.labels[~ends], SCORE_BASE)
    order = np.argsort(labels, kind="stable")
    ids, scores = batch.ids[np.cumsum(ends)[~ends]][order].astype(np.int32), scores[order].astype(np.uint8)
    distinct, starts, counts = np.unique(labels[order], return_index=True, return_counts=True)
    for label, start, end in zip(distinct.tolist(), starts, starts + counts, strict=True):
        yield label, Postings(ids[start:end], scores[start:end])


def _concatenated(parts: list[Postings]) -> Postings:
    return Postings(*map(np.concatenate, zip(*parts, strict=True))) if parts[1:] else parts[0]


NO_PHOTOS = Columns.empty(PHOTO_COLUMNS, state=State.GONE)
NO_REGIONS = Columns.empty(REGION_COLUMNS, kind=NO_KIND, position=-1)


def _filled(blank: Columns, count: int, values: dict[str, Any], labels: Sequence[int] = ()) -> Columns:
    """Returns columns whose rows have the ids from 1 to `count`."""
    batch = RowBatch(np.arange(1, count + 1), values, np.array(labels, np.int64))
    return blank.updated(np.zeros(0, int), count, [batch])


def remembered(function: Callable[..., Result]) -> Callable[..., Result]:
    """Keeps a function's last few results, since a mask over millions takes a while to make.

    They are kept in the `memo` of its first argument, a snapshot or a gallery, and so go when that does.
    """

    @wraps(function)
    def lookup(owner: Any, *arguments: object) -> Result:
        key = function, *arguments
        if (result := owner.memo.get(key)) is None:
            if len(owner.memo) >= owner.MEMO_SIZE:
                owner.memo = {}
            result = owner.memo[key] = function(owner, *arguments)
        return result

    return lookup


@dataclass(eq=False)
class Snapshot:
    """A snapshot of any photos, such as a dataset's: all that filters and ranking read, but for vectors."""

    MEMO_SIZE = 24  # Counting needs a result for each set of rivals that is filtered by.

    photos: Columns
    regions: Columns
    labels: LabelIds
    schema: LabelSchema  # The labels that the model knows.
    memo: dict = field(default_factory=dict, init=False)

    @staticmethod
    def of(photos: Sequence[Sequence[Region]], schema: LabelSchema, **columns: Sequence[int]) -> Snapshot:
        """Makes a snapshot from each photo's regions, the whole first. Both get ids in order, from 1."""
        labels, regions = LabelIds({}), [region for photo in photos for region in photo]
        values = {
            "photo": [photo for photo, its_regions in enumerate(photos, 1) for _ in its_regions],
            "position": [position for photo in photos for position in range(len(photo))],
            "kind": [kind_number(region.kind) for region in regions],
            "key": [region.key for region in regions],
            "palette": [region.palette for region in regions],
        }
        codes = [code for region in regions for code in (*labels.encode(region.labels), 0)]
        of_photos = _filled(NO_PHOTOS, len(photos), {"state": State.PRESENT, **columns})
        return Snapshot(of_photos, _filled(NO_REGIONS, len(regions), values, codes), labels, schema)

    @property
    def photo_of(self) -> np.ndarray:
        """Each region's photo."""
        return self.regions["photo"]

    @cached_property
    def listed(self) -> np.ndarray:
        """A mask of the photos that the library shows."""
        return self.photos["state"] <= State.OFFLINE

    @cached_property
    def wholes(self) -> np.ndarray:
        """A mask of the regions that are whole photos."""
        return self.regions["position"] == 0

    @cached_property
    def filterable(self) -> np.ndarray:
        """A mask of the regions that filters look at: the pieces, and each photo that has none."""
        return self.pieces_or_wholes(self.regions["position"] > 0)

    @cached_property
    def in_use(self) -> dict[int, Label]:
        """The labels that some region of a listed photo shows, by id."""
        return {
            label: self.labels.by_id[label]
            for label, (ids, _scores) in sorted(self.regions.postings.items())
            if any(self.listed[self.photo_of[some]].any() for some in (ids[:100], ids))
        }

    @cached_property
    def implied(self) -> dict[Label, list[int]]:
        """The labels in use and those broader than them, each with the ids in use that it stands for."""
        implied: dict[Label, list[int]] = {}
        for label, (label_type, name) in self.in_use.items():
            for above in with_broader(name) if label_type in ON_GARMENTS else (name,):
                implied.setdefault(Label(label_type, above), []).append(label)
        return implied

    def pieces_or_wholes(self, pieces: np.ndarray) -> np.ndarray:
        """Returns a mask of these pieces, and of the whole of each photo that has none of them."""
        return pieces | (self.wholes & ~self.photos_with(pieces)[self.photo_of])

    def photos_with(self, regions: np.ndarray) -> np.ndarray:
        """Returns a mask of the photos that have any of the regions, which are a mask or ids."""
        return self.photos.mask(self.photo_of[regions])

    def photos_showing(self, labels: Iterable[int | None]) -> np.ndarray:
        """Returns a mask of the photos in which some region has any of the labels."""
        return self.photos_with(self.regions.ids_with(labels))

    def of_kinds(self, kinds: Iterable[str]) -> np.ndarray:
        """Returns a mask of the pieces of these kinds."""
        mask = np.zeros(len(self.regions), bool)
        for kind in set(kinds).intersection(PIECE_KINDS):
            mask |= self.regions["kind"] == kind_number(kind)
        return mask


@dataclass(eq=False)
class LibrarySnapshot(Snapshot):
    """The library's catalog as of one revision. Unlike other photos, these are in folders and on boards."""

    folder_tree: FolderTree

    def in_folders(self, folders: Iterable[Path]) -> np.ndarray:
        """Returns a mask of the photos in these folders and their subfolders."""
        return self.folder_tree.within(folders)[self.photos["folder"]]

    def on_board(self, board: int) -> np.ndarray:
        """Returns a board's photos, in its order."""
        sql = "SELECT photo AS id FROM board_photos WHERE board = ? ORDER BY position"
        return self.folder_tree.catalog.database.ids(sql, board)

    def folder_totals(self, mask: np.ndarray) -> dict[Path, int]:
        """Counts the photos of a mask in each folder, with its subfolders."""
        tree = self.folder_tree
        return tree.totals(np.bincount(self.photos["folder"][mask], minlength=tree.size))


class FolderTree:
    """The folders and the order of names, which change only when photos are added, moved or removed."""

    def __init__(self, catalog: Catalog, connection: Connection, revision: int) -> None:
        self.catalog, self.revision = catalog, revision
        self.roots = photo_rows.roots(connection)
        self.paths: dict[int, bytes] = dict(connection.rows("SELECT id, path FROM folders"))
        self.size = max(self.paths, default=0) + 1

    def within(self, folders: Iterable[Path]) -> np.ndarray:
        """Returns a mask, by folder id, of these folders and their subfolders."""
        # A folder reached through a link inside a root is stored under the link's name.
        tops = {spelling for top in folders for spelling in (stored_path(top), os.fsencode(top.absolute()))}
        inside = [folder for folder, path in self.paths.items() if any(is_within(path, top) for top in tops)]
        return np.isin(np.arange(self.size), inside)

    def root_of(self, path: bytes) -> bytes:
        return root_of(path, self.roots) or path

    def totals(self, counts: np.ndarray) -> dict[Path, int]:
        """Turns a count for each folder id into a count with subfolders for each path, parents first."""
        paths, parents, rows = self._tree
        totals = np.bincount(rows, counts, len(paths) + 1).astype(int).tolist()
        for row in reversed(range(len(paths))):
            totals[parents[row]] += totals[row]
        return dict(zip(paths, totals, strict=False))

    @cached_property
    def ranks(self) -> np.ndarray:
        """Each folder id's position in the tree."""
        return self._tree[2].astype(np.min_scalar_type(len(self._tree[0])))

    @cached_property
    def words(self) -> dict[int, str]:
        """The words of each folder id's path, from its root's name down."""
        return {
            folder: name_words(path[len(self.root_of(path).rpartition(SEPARATOR)[0]) :])
            for folder, path in self.paths.items()
        }

    @cached_property
    def by_name(self) -> np.ndarray:
        """Every photo's id, in the order of their names."""
        path = self.catalog.folder / CACHES / NAME_ORDER_CACHE
        with read_cache(path) as file:
            if file and np.load(file) == self.revision:
                return np.load(file)
        ids = self.catalog.database.ids("SELECT id FROM photos INDEXED BY photos_by_name ORDER BY name_order")
        if len(ids) >= _NAME_ORDER_SAVED_FROM:
            write_cache(path, [np.array(self.revision), ids])
        return ids

    @cached_property
    def _tree(self) -> tuple[list[Path], list[int], np.ndarray]:
        """The paths, each one's parent, and each folder id's row. One row past the end stands for none."""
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
        parents = [row_of.get(parent_of[path], len(ordered)) for path in ordered]
        return [as_path(path) for path in ordered], parents, rows
