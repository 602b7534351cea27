"""Each index is loaded or built when first needed. A small library's are never written."""

import math
import os
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np

from fashion_browser.garments import PARTS
from fashion_browser.inference.model import Model
from fashion_browser.inference.spaces import LOOK, WORDS, SearchSpaces
from fashion_browser.library.listing.snapshots import Gallery
from fashion_browser.library.search.local import vector_index
from fashion_browser.library.search.local.vector_index import (
    Scope,
    VectorIndex,
    cell_count,
    training_rows,
    usual_effort,
)
from fashion_browser.library.storage.cache_files import CACHES, read_cache, write_arrays, write_cache
from fashion_browser.library.storage.database import chunks
from fashion_browser.library.stores import Stores
from fashion_browser.progress import Progress, no_progress
from fashion_browser.workers import return_freed_memory

WORTH_SAVING = 5000  # Vectors added since the index was last saved.

_INDEXED_AT_ONCE = 2048
_REMEMBERED_SCOPES = 24
# Text lies far from every photo, so its best matches are spread over many cells. Parts cluster loosely.
_EFFORTS = {WORDS: 5, **dict.fromkeys(PARTS, 2)}


class SpaceIndex:
    def __init__(self, spaces: SearchSpaces, space: str, path: Path) -> None:
        self._spaces, self._space, self.path = spaces, space, path
        self._lock = threading.RLock()
        self._index: VectorIndex | None = None
        self._held = np.zeros(0, np.int64)  # The key indexed for each id.
        self._synced: np.ndarray | None = None
        self._unsaved = 0
        self._scopes: dict[int, tuple[np.ndarray, Scope]] = {}

    @property
    def bytes(self) -> int:
        """That it takes, or will once it is loaded."""
        if self._index is not None:
            return self._held.nbytes + self._index.bytes
        with suppress(OSError):
            return self.path.stat().st_size
        return 0

    def shortlist(self, k: int) -> int:
        return self._index.shortlist(k) if self._index is not None else k

    def candidates(self, gallery: Gallery, allowed: np.ndarray, query: np.ndarray, k: int) -> np.ndarray:
        """Enough ids to hold the best of k photos."""
        with self._lock:
            index = self.sync(gallery)
            if id(allowed) not in self._scopes:
                if len(self._scopes) >= _REMEMBERED_SCOPES:
                    self._scopes.clear()
                self._scopes[id(allowed)] = allowed, index.scope(allowed)
            scope = self._scopes[id(allowed)][1]
            # Under a filter it reads more cells, but fewer codes.
            effort = usual_effort(math.isqrt(len(index) * int(scope.in_cell.sum())))
            effort *= _EFFORTS.get(self._space, 1)
            wanted = index.shortlist(k)
            count = wanted + wanted // 2
            while True:
                ids = index.candidates(query, min(count, len(allowed)), scope, effort)
                if len(ids) < count or len(np.unique(gallery.photos[ids])) >= wanted:
                    return ids
                count *= 2

    def sync(
        self, gallery: Gallery, progress: Progress = no_progress, *, regrow: bool = False
    ) -> VectorIndex:
        """With `regrow`, an index that the gallery has outgrown, or mostly left, is built anew."""
        with self._lock:
            keys = gallery.keys
            if self._index is not None and self._synced is keys and not regrow:
                return self._index
            self._synced = None
            self._scopes.clear()
            index = self._index if self._index is not None else self._load()
            if index is None or (regrow and not index.suits(keys, self._held)):
                index, self._held = self._blank(gallery), np.zeros(0, np.int64)
                with suppress(OSError):
                    self.path.unlink()
            self._index = index
            self._held = np.pad(self._held, (0, max(len(keys) - len(self._held), 0)))
            stale = np.flatnonzero((keys != 0) & (keys != self._held[: len(keys)]))
            index.remove(stale)
            self._held[stale] = 0
            for done, ids in enumerate(chunks(stale, _INDEXED_AT_ONCE)):
                progress(done * _INDEXED_AT_ONCE, len(stale))
                stored = gallery.read(ids)
                ids, stored = ids[sound := stored.any(axis=1)], stored[sound]
                members = self._spaces.members(self._space, stored)
                index.add(ids[members], self._spaces.vectors(self._space, stored[members]))
                self._held[ids] = keys[ids]
                self._unsaved += len(ids)
            self._synced = keys
            if index.cells > 1 and (self._unsaved >= WORTH_SAVING or not self.path.exists()):
                self._save(index)
            return index

    def _blank(self, gallery: Gallery) -> VectorIndex:
        ids = np.flatnonzero(gallery.keys)
        if len(ids) >= vector_index.LARGE:
            chosen = np.random.default_rng(0).choice(ids, training_rows(len(ids)), replace=False)
            batches = map(gallery.read, chunks(chosen, _INDEXED_AT_ONCE))
            spaces, space = self._spaces, self._space
            sample = np.concatenate(
                [spaces.vectors(space, own[spaces.members(space, own)]) for own in batches]
            )
            if len(sample) >= (cells := cell_count(len(ids))):
                return VectorIndex.trained(sample, cells, len(ids) * len(sample) // len(chosen))
        return VectorIndex.exact(self._spaces.sizes[self._space])

    def _load(self) -> VectorIndex | None:
        with read_cache(self.path) as file:
            if file is None:
                return None
            self._held = np.load(file)
            with suppress(RuntimeError):  # Written by a FAISS that this one can't read.
                return VectorIndex.read(file)
            return None

    def _save(self, index: VectorIndex) -> None:
        def fill(file: BinaryIO) -> None:
            write_arrays(file, self._held)
            index.write(file)

        write_cache(self.path, fill)
        self._unsaved = 0


_KEPT_LOADED = 1_100_000_000  # Bytes.
_UNUSED_SECONDS = 30 * 24 * 3600
_SUFFIX = "-2.index"


class Indexes:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._folder = stores.catalog.folder / CACHES
        self._loaded: dict[Path, SpaceIndex] = {}  # Least recently used first.
        self._lock = threading.Lock()

    def get(self, model: Model, gallery: Gallery, space: str) -> SpaceIndex:
        with self._lock:
            path = self._path(model, gallery, space)
            index = self._loaded.pop(path, None) or SpaceIndex(model.spaces, space, path)
            while _too_many(index, *self._loaded.values()):
                del self._loaded[next(iter(self._loaded))]
                return_freed_memory()
            self._loaded[path] = index
            return index

    def optimise(self, model: Model, progress: Progress) -> None:
        """After indexing a large library: builds what a first search would otherwise wait for."""
        snapshot = self._stores.snapshots.current()
        own = self._stores.snapshots.galleries(snapshot, model)
        wanted = [(own.photos, space) for space in (LOOK, WORDS) if space in model.spaces.names]
        wanted += [
            (gallery, space)
            for gallery in (own.pieces, own.pieceless)
            for space in model.spaces.names
            if space != LOOK
        ]
        for gallery, space in dict.fromkeys(wanted):
            path = self._path(model, gallery, space)
            saved = path.stat().st_mtime_ns if path.exists() else 0
            if not (saved or np.count_nonzero(gallery.keys) >= vector_index.LARGE):
                continue
            if not saved or np.count_nonzero(snapshot.columns["revision"] > saved) >= WORTH_SAVING:
                (self._loaded.get(path) or SpaceIndex(model.spaces, space, path)).sync(
                    gallery, progress, regrow=True
                )
                with suppress(OSError):
                    os.utime(path)
        with suppress(OSError):
            for path in (*self.unused(model), *self._folder.glob(".*.part")):
                if path.stat().st_mtime < time.time() - _UNUSED_SECONDS:
                    path.unlink()

    def unused(self, *models: Model) -> list[Path]:
        """The files of other models, and of earlier releases."""
        keys = tuple(model.search_key for model in models)
        files = (*self._folder.glob("*.index"), *self._folder.glob("photo-columns-1.cache"))
        return [path for path in files if not (path.name.startswith(keys) and path.name.endswith(_SUFFIX))]

    def _path(self, model: Model, gallery: Gallery, space: str) -> Path:
        return self._folder / f"{model.search_key}-{gallery.name}-{space}{_SUFFIX}"


def _too_many(*indexes: SpaceIndex) -> bool:
    """A search may read two large ones, and small ones of pieceless photos, so those always fit."""
    sizes = sorted(index.bytes for index in indexes)
    return sum(sizes) > max(_KEPT_LOADED, 1.1 * sum(sizes[-2:]))
