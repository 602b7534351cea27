"""The library's search indexes, one for each search space. They only propose regions for `rank` to score.

Each is loaded or built when first needed, and a small library's are never written. An index notes which
vector it holds for each region, so any copy, however old, can be checked and caught up.
"""

import math
import os
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import reduce
from itertools import groupby
from pathlib import Path

import numpy as np

from fashion_browser.garments import PARTS
from fashion_browser.inference.model import Model
from fashion_browser.inference.spaces import LOOK, WORDS
from fashion_browser.library.listing.gallery import READ_AT_ONCE, Among, Gallery, LibraryGallery
from fashion_browser.library.listing.snapshot import NAME_ORDER_CACHE
from fashion_browser.library.listing.snapshots import COLUMNS_CACHE, Snapshots
from fashion_browser.library.search.local import vector_index
from fashion_browser.library.search.local.vector_index import Scope, VectorIndex, usual_effort
from fashion_browser.library.search.ranking import Target
from fashion_browser.library.storage.cache_files import (
    CACHES,
    file_size,
    read_cache,
    write_cache,
)
from fashion_browser.library.storage.database import chunks
from fashion_browser.library.storage.feature_rows import not_lost
from fashion_browser.progress import Progress, no_progress
from fashion_browser.workers import return_freed_memory

_WORTH_SAVING = 5000  # Vectors added since an index was last saved.
_KEPT_LOADED = 1_100_000_000  # Bytes.
_UNUSED_SECONDS = 30 * 24 * 3600
_SUFFIX = "-3.index"
_REMEMBERED_SCOPES = 24
_MOST_EXAMPLES = 8  # So many of a search's examples propose regions themselves, beside their mean.
# Text lies far from every photo, so its best matches are spread over many cells. Parts cluster loosely.
_EFFORTS = {WORDS: 5, **dict.fromkeys(PARTS, 2)}


class SpaceIndex:
    """The index of some of a gallery's regions in one search space."""

    def __init__(self, space: str, among: Among, path: Path) -> None:
        self._space, self._among, self.path = space, among, path
        self._lock = threading.RLock()
        self._index: VectorIndex | None = None
        self._indexed_keys = np.zeros(0, np.int64)  # By region: the key of the vector that is indexed.
        self._synced_mask: np.ndarray | None = None
        self._unsaved = 0
        self._scopes: dict[int, tuple[np.ndarray, Scope]] = {}

    @property
    def bytes(self) -> int:
        """The index's size, loaded or not."""
        return file_size(self.path) if self._index is None else self._indexed_keys.nbytes + self._index.bytes

    def shortlist(self, k: int) -> int:
        return self._index.shortlist(k) if self._index is not None else k

    def candidates(self, gallery: Gallery, allowed: np.ndarray, query: np.ndarray, k: int) -> np.ndarray:
        """Returns enough of the allowed regions to hold the k best photos."""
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
                if len(ids) < count or len(np.unique(gallery.photo_of[ids])) >= wanted:
                    return ids
                count *= 2

    def sync(
        self, gallery: Gallery, progress: Progress = no_progress, *, regrow: bool = False
    ) -> VectorIndex:
        """Catches up with the gallery. With `regrow`, an index that no longer suits it is built anew."""
        with self._lock:
            if regrow or self._synced_mask is not gallery.among(self._among):
                SpaceIndex.sync_together([self], gallery, progress, regrow=regrow)
            assert self._index is not None
            return self._index

    @staticmethod
    def sync_together(
        indexes: Sequence["SpaceIndex"], gallery: Gallery, progress: Progress, *, regrow: bool
    ) -> None:
        """Does as `sync` for each, but reads every stored vector only once, which is most of the work."""
        with ExitStack() as stack:
            for index in indexes:
                stack.enter_context(index._lock)
            stale = [index._drop_stale(gallery, regrow) for index in indexes]
            needed = np.flatnonzero(reduce(np.logical_or, stale))
            for done, ids in enumerate(chunks(needed, READ_AT_ONCE)):
                progress(done * READ_AT_ONCE, len(needed))
                stored = gallery.read(ids)
                for index, mask in zip(indexes, stale, strict=True):
                    rows = slice(None) if mask[ids].all() else mask[ids]
                    index._add(gallery, ids[rows], stored[rows])
            for index in indexes:
                index._finish(gallery)

    def _drop_stale(self, gallery: Gallery, regrow: bool) -> np.ndarray:
        """Loads the index, drops the vectors that have changed, and returns a mask of the regions to add."""
        keys, wanted = gallery.keys, gallery.among(self._among)
        self._synced_mask = None
        self._scopes.clear()
        index = self._index if self._index is not None else self._load()
        if index is None or (regrow and not index.suits(wanted, self._indexed_keys)):
            index, self._indexed_keys = self._blank(gallery), np.zeros(0, np.int64)
            with suppress(OSError):
                self.path.unlink()
        self._index = index
        self._indexed_keys = np.pad(self._indexed_keys, (0, max(len(keys) - len(self._indexed_keys), 0)))
        stale = wanted & (keys != self._indexed_keys[: len(keys)])
        index.remove(ids := np.flatnonzero(stale))
        self._indexed_keys[ids] = 0
        return stale

    def _add(self, gallery: Gallery, ids: np.ndarray, stored: np.ndarray) -> None:
        assert self._index is not None
        vectors, members = gallery.project(self._space, stored)
        self._index.add(ids[members], vectors[members])
        sound = ids[not_lost(stored)]
        self._indexed_keys[sound] = gallery.keys[sound]
        self._unsaved += len(sound)

    def _finish(self, gallery: Gallery) -> None:
        assert self._index is not None
        self._synced_mask = gallery.among(self._among)
        if self._index.cells > 1 and (self._unsaved >= _WORTH_SAVING or not self.path.exists()):
            write_cache(self.path, [self._indexed_keys], self._index.write)
            self._unsaved = 0

    def _blank(self, gallery: Gallery) -> VectorIndex:
        ids = np.flatnonzero(gallery.among(self._among))
        if len(ids) >= vector_index.LARGE:
            chosen = np.random.default_rng(0).choice(ids, vector_index.training_rows(len(ids)), replace=False)
            batches = (gallery.project(self._space, gallery.read(x)) for x in chunks(chosen, READ_AT_ONCE))
            sample = np.concatenate([vectors[members] for vectors, members in batches])
            if len(sample) >= (cells := vector_index.cell_count(len(ids))):
                return VectorIndex.trained(sample, cells, len(ids) * len(sample) // len(chosen))
        return VectorIndex.exact(gallery.model.spaces.sizes[self._space])

    def _load(self) -> VectorIndex | None:
        with read_cache(self.path) as file:
            if file:
                self._indexed_keys = np.load(file)
                with suppress(RuntimeError):  # It was written by a FAISS that this one can't read.
                    return VectorIndex.read(file)
        return None


class Indexes:
    def __init__(self, snapshots: Snapshots) -> None:
        self._snapshots = snapshots
        self._folder = snapshots.catalog.folder / CACHES
        self._loaded: dict[Path, SpaceIndex] = {}  # The least recently used comes first.
        self._lock = threading.Lock()

    def propose(self, gallery: Gallery, target: Target, tiers: list[np.ndarray], k: int) -> np.ndarray:
        """Returns the nearest regions in each tier, an ever narrower mask, unless a wider one gave enough."""
        pools = [np.zeros(0, np.int64)]
        for space, vectors in target.queries if tiers[0].any() else ():
            index = self.get(gallery.model, space, target.among)
            some = vectors[:: math.ceil(len(vectors) / _MOST_EXAMPLES)] if len(vectors) > 1 else vectors[:0]
            for vector in (vectors.mean(axis=0), *some):
                found = pools[0]
                for tier in tiers:
                    if len(np.unique(gallery.photo_of[found[tier[found]]])) < index.shortlist(k):
                        found = index.candidates(gallery, tier, vector, k)
                        pools.append(found)
        return np.unique(np.concatenate(pools))

    def get(self, model: Model, space: str, among: Among = "pieces") -> SpaceIndex:
        """Returns an index, and unloads others to make room for it."""
        with self._lock:
            index = self._index(model, space, among)
            self._loaded.pop(index.path, None)
            while _too_large(index, *self._loaded.values()):
                del self._loaded[next(iter(self._loaded))]
                return_freed_memory()
            self._loaded[index.path] = index
            return index

    def load(self, model: Model, space: str) -> None:
        gallery = self._snapshots.gallery(model)
        if space in model.spaces.names and gallery.keys.any():
            self.get(model, space).sync(gallery, regrow=True)

    def optimise(self, model: Model, progress: Progress) -> None:
        """Builds and saves a large library's indexes, which a first search would otherwise wait for."""
        gallery = self._snapshots.gallery(model)
        for among, spaces in groupby(model.spaces.names, lambda space: _indexed(space, "pieces")):
            indexes = (self._index(model, space, among) for space in spaces)
            if due := [index for index in indexes if _is_due(index.path, gallery, among)]:
                SpaceIndex.sync_together(due, gallery, progress, regrow=True)
            while due:  # Each is let go before the next are loaded.
                with suppress(OSError):
                    os.utime(due.pop().path)
        with suppress(OSError):
            for path in (*self.unused(model), *self._folder.glob(".*.part")):
                if path.stat().st_mtime < time.time() - _UNUSED_SECONDS:
                    path.unlink()

    def unused(self, *models: Model) -> list[Path]:
        """Returns the cache files of other models, and of earlier releases."""
        keys = tuple(model.search_key for model in models)
        return [
            path
            for path in (*self._folder.glob("*.index"), *self._folder.glob("*.cache"))
            if not (path.name.startswith(keys) and path.name.endswith(_SUFFIX))
            and path.name not in (COLUMNS_CACHE, NAME_ORDER_CACHE)
        ]

    def _index(self, model: Model, space: str, among: Among) -> SpaceIndex:
        among = _indexed(space, among)
        path = self._folder / f"{model.search_key}-{among}-{space}{_SUFFIX}"
        return self._loaded.get(path) or SpaceIndex(space, among, path)


def _indexed(space: str, searched: Among) -> Among:
    """Returns the regions that a space's index holds. Looks are of photos, and words may match anything."""
    return "photos" if space == LOOK else "both" if space == WORDS else searched


def _is_due(path: Path, gallery: LibraryGallery, among: Among) -> bool:
    """Returns whether an index's file is far behind, or missing though the gallery is large."""
    if not path.exists():
        return bool(np.count_nonzero(gallery.among(among)) >= vector_index.LARGE)
    changed = gallery.snapshot.photos["revision"] > path.stat().st_mtime_ns  # A revision is a time.
    return bool(np.count_nonzero(changed) >= _WORTH_SAVING)


def _too_large(*indexes: SpaceIndex) -> bool:
    """A search may read two indexes, so two always fit."""
    sizes = sorted(index.bytes for index in indexes)
    return sum(sizes) > max(_KEPT_LOADED, 1.1 * sum(sizes[-2:]))
