"""The tree of folders, and the order of names: what changes only when photos are added, moved or removed."""

import os
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import numpy as np

from fashion_browser.library.storage.cache_files import CACHES, read_cache, write_arrays, write_cache
from fashion_browser.library.storage.catalog import Catalog
from fashion_browser.library.storage.database import Connection
from fashion_browser.library.storage.paths import SEPARATOR, as_path, is_within, stored_path
from fashion_browser.library.storage.photos import folder_rows, listing_rows
from fashion_browser.library.storage.photos.names import name_order, name_words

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
