"""Each index is loaded or built when first needed. A small library's are never written."""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from fashion_browser.inference.model import Model
from fashion_browser.inference.spaces import LOOK, WORDS
from fashion_browser.library.listing.galleries import Gallery
from fashion_browser.library.search.local import vector_index
from fashion_browser.library.search.local.space_index import WORTH_SAVING, SpaceIndex
from fashion_browser.library.storage.cache_files import CACHES
from fashion_browser.library.stores import Stores
from fashion_browser.progress import Progress
from fashion_browser.workers import return_freed_memory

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
