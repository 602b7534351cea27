"""An index for each search space, kept in step with the catalog.

It notes which content it holds for each photo, so any copy, however old, can be checked and caught up.
"""

import ctypes
import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np

from fashion_browser.inference.model import Model
from fashion_browser.inference.spaces import WORDS
from fashion_browser.library.search import vector_index
from fashion_browser.library.search.vector_index import (
    Scope,
    VectorIndex,
    cell_count,
    training_rows,
    usual_effort,
)
from fashion_browser.library.storage.cache_files import CACHES, read_cache, write_arrays, write_cache
from fashion_browser.library.storage.database import chunks
from fashion_browser.library.storage.feature_rows import FeatureRows
from fashion_browser.library.stores import Stores
from fashion_browser.progress import Progress, no_progress

_READ_AT_ONCE = 2048
_WORTH_SAVING = 5000  # Photos added since the index was last saved.
_LOADED_WHEN_LARGE = 3
_REMEMBERED_SCOPES = 64
_UNUSED_SECONDS = 30 * 24 * 3600


class SpaceIndex:
    def __init__(self, rows: FeatureRows, model: Model, space: str, folder: Path) -> None:
        self._rows, self._model, self._space = rows, model, space
        self.path = folder / f"{model.search_key}-{space}-1.index"
        self._lock = threading.RLock()
        self._index: VectorIndex | None = None
        self._held = np.zeros(0, np.int64)  # The content indexed for each id.
        self._synced: np.ndarray | None = None
        self._unsaved = 0
        self._scopes: dict[int, tuple[np.ndarray, Scope]] = {}

    def candidates(
        self, contents: np.ndarray, passing: np.ndarray, query: np.ndarray, count: int
    ) -> np.ndarray:
        with self._lock:
            index = self.sync(contents)
            if id(passing) not in self._scopes:
                if len(self._scopes) >= _REMEMBERED_SCOPES:
                    self._scopes.clear()
                self._scopes[id(passing)] = passing, index.scope(passing & (contents != 0))
            # Text lies far from every photo, so its best matches are spread over many cells.
            effort = usual_effort(len(index)) * (6 if self._space == WORDS else 1)
            return index.candidates(query, count, self._scopes[id(passing)][1], effort)

    def sync(
        self, contents: np.ndarray, progress: Progress = no_progress, *, regrow: bool = False
    ) -> VectorIndex:
        """`contents` is what each id should hold. With `regrow`, an index that was outgrown is built anew."""
        with self._lock:
            if self._index is not None and self._synced is contents and not regrow:
                return self._index
            self._synced = None
            self._scopes.clear()
            count = int(np.count_nonzero(contents))
            index = self._index if self._index is not None else self._load()
            outgrown = (
                index is not None and count >= vector_index.LARGE and cell_count(count) >= 2 * index.cells
            )
            if index is None or (outgrown and regrow):
                index, self._held = self._blank(contents), np.zeros(0, np.int64)
            self._index = index
            self._held = np.pad(self._held, (0, max(len(contents) - len(self._held), 0)))
            stale = np.flatnonzero((contents != 0) & (contents != self._held[: len(contents)]))
            index.remove(stale)
            self._held[stale] = 0
            for done, ids in enumerate(chunks(stale, _READ_AT_ONCE)):
                progress(done * _READ_AT_ONCE, len(stale))
                members, vectors = self._vectors(contents[ids])
                index.add(ids[members], vectors)
                self._held[ids] = contents[ids]
                self._unsaved += len(ids)
            self._synced = contents
            if index.cells > 1 and (self._unsaved >= _WORTH_SAVING or not self.path.exists()):
                self._save(index)
            return index

    def _vectors(self, contents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        stored = self._rows.vectors(self._model, contents)
        members = self._model.spaces.members(self._space, stored)
        return members, self._model.spaces.vectors(self._space, stored if members.all() else stored[members])

    def _blank(self, contents: np.ndarray) -> VectorIndex:
        analysed = contents[contents != 0]
        if len(analysed) >= vector_index.LARGE:
            chosen = np.random.default_rng(0).choice(analysed, training_rows(len(analysed)), replace=False)
            sample = np.concatenate([self._vectors(batch)[1] for batch in chunks(chosen, _READ_AT_ONCE)])
            if len(sample) >= (cells := cell_count(len(analysed))):
                return VectorIndex.trained(sample, cells)
        return VectorIndex.exact(self._model.spaces.sizes[self._space])

    def _load(self) -> VectorIndex | None:
        with read_cache(self.path) as file:
            if file is None:
                return None
            self._held, cell_of = np.load(file), np.load(file)
            with suppress(RuntimeError):  # Written by a FAISS that this one can't read.
                return VectorIndex.read(file, cell_of)
            return None

    def _save(self, index: VectorIndex) -> None:
        def fill(file: BinaryIO) -> None:
            write_arrays(file, self._held, index.cell_of)
            index.write(file)

        write_cache(self.path, fill)
        self._unsaved = 0


class SpaceIndexes:
    """Each is loaded or built when first needed. A small library's are never written: they take a moment."""

    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._folder = stores.catalog.folder / CACHES
        self._loaded: dict[tuple[str, str], SpaceIndex] = {}  # Least recently used first.
        self._lock = threading.Lock()

    def get(self, model: Model, space: str, photos: int) -> SpaceIndex:
        with self._lock:
            key = model.search_key, space
            index = self._loaded.pop(key) if key in self._loaded else self._new(model, space)
            self._loaded[key] = index
            room = _LOADED_WHEN_LARGE if photos >= 25 * vector_index.LARGE else len(model.spaces.names)
            if len(self._loaded) > room:
                self._loaded = dict(list(self._loaded.items())[-room:])
                _return_freed_memory()
            return index

    def optimise(self, model: Model, progress: Progress) -> None:
        """After indexing a large library: builds what a first search would otherwise wait for."""
        snapshot = self._stores.snapshots.current()
        contents = self._stores.snapshots.analysed(snapshot, model)
        if np.count_nonzero(contents) < vector_index.LARGE:
            return
        for space in model.spaces.names:
            index = self._loaded.get((model.search_key, space)) or self._new(model, space)
            saved = index.path.stat().st_mtime_ns if index.path.exists() else 0
            if not saved or np.count_nonzero(snapshot.columns["revision"] > saved) >= _WORTH_SAVING:
                index.sync(contents, progress, regrow=True)
                with suppress(OSError):
                    os.utime(index.path)
        with suppress(OSError):
            for path in (*self._folder.glob("*.index"), *self._folder.glob(".*.part")):
                if (
                    not path.name.startswith(model.search_key)
                    and path.stat().st_mtime < time.time() - _UNUSED_SECONDS
                ):
                    path.unlink()

    def _new(self, model: Model, space: str) -> SpaceIndex:
        return SpaceIndex(self._stores.features.rows, model, space, self._folder)


def _return_freed_memory() -> None:
    """glibc would keep an unloaded index's memory for the thread that loaded it."""
    if sys.platform == "linux":
        with suppress(AttributeError):  # Another C library.
            ctypes.CDLL(None).malloc_trim(0)
