"""The FAISS indexes: exact when small, K-means cells over compressed codes when large.

A library has one for each search space, and they only propose regions for `rank` to score. Each is loaded or
built when first needed, and a small library's are never written. An index notes which vector it holds for
each region, so any copy, however old, can be checked and caught up.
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
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from fashion_browser.arrays import chunks
from fashion_browser.garments import PARTS
from fashion_browser.inference.model import Model
from fashion_browser.inference.spaces import LOOK, WORDS
from fashion_browser.library.listing.data import LibraryData
from fashion_browser.library.listing.gallery import READ_AT_ONCE, Gallery, Level, LibraryGallery
from fashion_browser.library.search.ranking import Target
from fashion_browser.library.storage.cache_files import (
    CACHES,
    INDEX_SUFFIX,
    file_size,
    read_cache,
    unused_caches,
    write_arrays,
    write_cache,
)
from fashion_browser.library.storage.feature_rows import not_lost
from fashion_browser.progress import Progress, no_progress
from fashion_browser.workers import return_freed_memory

LARGE = 20_000  # From so many vectors on, they are sorted into cells.
MOST_BYTES = 560_000_000  # Of one index's codes, so that a few fit a laptop's memory.

_TRAINING_ROWS_PER_CELL = 32
_MOST_8_BIT_DIMENSIONS = 512
_REDUCED_DIMENSIONS = 256  # What is kept, by PCA, of vectors that would take too much memory.
_WORTH_SAVING = 5000  # Vectors added since an index was last saved.
_KEPT_LOADED = 1_100_000_000  # Bytes.
_UNUSED_SECONDS = 30 * 24 * 3600
_REMEMBERED_MASKS = 24
_MOST_EXAMPLES = 8  # So many of a search's examples propose regions themselves, beside their mean.
# Text lies far from every photo, so its best matches are spread over many cells. Parts cluster loosely.
_EFFORTS = {WORDS: 5, **dict.fromkeys(PARTS, 2)}


def _faiss() -> Any:
    """Imports FAISS on first need, so that a command that doesn't search starts sooner."""
    import faiss

    return faiss


class AllowedIds(NamedTuple):
    """The ids that a search may return."""

    bits: np.ndarray
    in_cell: np.ndarray  # How many of them each cell holds.


def cell_count(vector_count: int) -> int:
    return int(min(2 * vector_count**0.5, 2048))


def training_rows(vector_count: int) -> int:
    return min(_TRAINING_ROWS_PER_CELL * cell_count(vector_count), vector_count)


def usual_effort(vector_count: int) -> int:
    """Returns how many codes a search compares: all of a small index's, and about 7% of a large one's."""
    return max(LARGE, vector_count // 14)


class VectorIndex:
    """A FAISS index by id, which isn't safe to change while it is searched. With one cell it is exact."""

    def __init__(self, index: Any, cell_of: np.ndarray, axes: np.ndarray) -> None:
        self._index = index
        index.parallel_mode = 1  # One query's cells are shared among the cores.
        self._centres = index.quantizer.reconstruct_n(0, index.nlist)
        self._cell_of = cell_of  # By id; -1 for an id that isn't here.
        self._axes = axes  # The vectors' mean and the axes that shorten them, or empty where they are whole.

    @classmethod
    def exact(cls, size: int) -> "VectorIndex":
        index = _faiss().index_factory(size, "IVF1,Flat", _faiss().METRIC_INNER_PRODUCT)
        index.quantizer.add(np.zeros((1, size), np.float32))
        index.is_trained = True
        return cls(index, np.zeros(0, np.int16), np.zeros(0))

    @classmethod
    def trained(cls, sample: np.ndarray, cells: int, vectors: int = 0) -> "VectorIndex":
        """Trains an empty index. The more `vectors` it is to hold, the coarser and shorter its codes."""
        size, axes = sample.shape[1], np.zeros(0)
        bits = 8 if size <= _MOST_8_BIT_DIMENSIONS and vectors * size <= MOST_BYTES else 4
        if vectors * size // 2 > MOST_BYTES and size > _REDUCED_DIMENSIONS:
            size, mean = _REDUCED_DIMENSIONS, sample.mean(axis=0)
            axes = np.vstack([mean, np.linalg.eigh(np.cov(sample.T))[1].T[-size:]]).astype(np.float32)
            sample = (sample - mean) @ axes[1:].T
        index = _faiss().index_factory(size, f"IVF{cells},SQ{bits}", _faiss().METRIC_INNER_PRODUCT)
        index.cp.spherical, index.cp.niter, index.cp.min_points_per_centroid = True, 8, 1
        index.by_residual = False
        index.train(sample)
        return cls(index, np.zeros(0, np.int16), axes)

    @classmethod
    def read(cls, file: BinaryIO) -> "VectorIndex":
        cell_of, axes = np.load(file), np.load(file)
        # Through a file object, since FAISS can't open every path on Windows.
        return cls(_faiss().read_index(_faiss().PyCallbackIOReader(file.read)), cell_of, axes)

    def write(self, file: BinaryIO) -> None:
        write_arrays(file, self._cell_of, self._axes)
        _faiss().write_index(self._index, _faiss().PyCallbackIOWriter(file.write))

    @property
    def bytes(self) -> int:
        return len(self) * (self._index.code_size + 8)

    def shortlist(self, k: int) -> int:
        """Returns how many candidates to re-rank, so that compression costs no true neighbour."""
        coarse = self._index.code_size < self._index.d or len(self._axes)
        return 2 * k + 60 if coarse else k + 6 + k // 10

    def suits(self, wanted: np.ndarray, indexed: np.ndarray) -> bool:
        """Returns False where the wanted ids need more cells, or where it mostly holds others."""
        wanted_count, present = int(np.count_nonzero(wanted)), int(np.count_nonzero(indexed))
        outgrown = wanted_count >= LARGE and cell_count(wanted_count) >= 2 * self.cells
        return not (outgrown or self.bytes > 2 * MOST_BYTES or present > max(4 * wanted_count, LARGE))

    def __len__(self) -> int:
        return self._index.ntotal

    @property
    def cells(self) -> int:
        return len(self._centres)

    def add(self, ids: np.ndarray, vectors: np.ndarray) -> None:
        if not len(ids):
            return
        if len(self._axes):
            vectors = (vectors - self._axes[0]) @ self._axes[1:].T
        ids, vectors = np.ascontiguousarray(ids, np.int64), np.ascontiguousarray(vectors, np.float32)
        cells = (vectors @ self._centres.T).argmax(axis=1).astype(np.int64)
        self._index.add_core(len(ids), *map(_faiss().swig_ptr, (vectors, ids, cells)))
        if (short := int(ids.max()) + 1 - len(self._cell_of)) > 0:
            self._cell_of = np.pad(self._cell_of, (0, short), constant_values=-1)
        self._cell_of[ids] = cells

    def remove(self, ids: np.ndarray) -> None:
        ids = ids[ids < len(self._cell_of)]
        if len(present := ids[self._cell_of[ids] >= 0]):
            self._index.remove_ids(present.astype(np.int64))
            self._cell_of[present] = -1

    def scope(self, allowed: np.ndarray) -> AllowedIds:
        """Prepares a mask of ids for searching within it."""
        size = min(len(allowed), len(self._cell_of))
        in_cell = np.bincount(self._cell_of[:size][allowed[:size]] + 1, minlength=self.cells + 1)[1:]
        return AllowedIds(np.packbits(allowed, bitorder="little"), in_cell)

    def candidates(
        self, query: np.ndarray, count: int, scope: AllowedIds, effort: int, probes: int | None = None
    ) -> np.ndarray:
        """Returns the best ids by their codes, from the nearest cells that hold `effort` allowed ids."""
        query = self._axes[1:] @ query if len(self._axes) else query
        closeness = self._centres @ query.astype(np.float32)
        cells = np.flatnonzero(scope.in_cell)
        cells = cells[np.argsort(-closeness[cells])]
        cells = cells[: probes or np.searchsorted(np.cumsum(scope.in_cell[cells]), max(effort, count)) + 1]
        if not len(cells):
            return np.zeros(0, np.int64)
        selector = _faiss().IDSelectorBitmap(len(scope.bits), _faiss().swig_ptr(scope.bits))
        everything = scope.in_cell.sum() == len(self)
        options = _faiss().SearchParametersIVF(nprobe=len(cells), sel=None if everything else selector)
        scores, ids = np.empty(count, np.float32), np.empty(count, np.int64)
        query, probed = np.ascontiguousarray(query, np.float32), cells.astype(np.int64)
        arrays = query, probed, closeness[cells], scores, ids  # The pointers are valid while this lives.
        first, *rest = map(_faiss().swig_ptr, arrays)
        self._index.search_preassigned_c(1, first, count, *rest, False, options)
        return ids[ids >= 0]


class SpaceIndex:
    """The index of some of a gallery's regions in one search space."""

    def __init__(self, space: str, level: Level, path: Path) -> None:
        self._space, self._level, self.path = space, level, path
        self._lock = threading.RLock()
        self._index: VectorIndex | None = None
        self._indexed_keys = np.zeros(0, np.int64)  # By region: the key of the vector that is indexed.
        self._synced_mask: np.ndarray | None = None
        self._unsaved = 0
        self._allowed_ids: dict[int, tuple[np.ndarray, AllowedIds]] = {}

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
            if id(allowed) not in self._allowed_ids:
                if len(self._allowed_ids) >= _REMEMBERED_MASKS:
                    self._allowed_ids.clear()
                self._allowed_ids[id(allowed)] = allowed, index.scope(allowed)
            allowed_ids = self._allowed_ids[id(allowed)][1]
            # Under a filter it reads more cells but fewer codes: the effort is for the geometric mean of the
            # numbers indexed and allowed.
            effort = usual_effort(math.isqrt(len(index) * int(allowed_ids.in_cell.sum())))
            effort *= _EFFORTS.get(self._space, 1)
            wanted = index.shortlist(k)
            count = wanted + wanted // 2
            while True:
                ids = index.candidates(query, min(count, len(allowed)), allowed_ids, effort)
                if len(ids) < count or len(np.unique(gallery.photo_of[ids])) >= wanted:
                    return ids
                count *= 2

    def sync(
        self, gallery: Gallery, progress: Progress = no_progress, *, regrow: bool = False
    ) -> VectorIndex:
        """Catches up with the gallery. With `regrow`, an index that no longer suits it is built anew."""
        with self._lock:
            if regrow or self._synced_mask is not gallery.searchable[self._level]:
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
        keys, wanted = gallery.keys, gallery.searchable[self._level]
        self._synced_mask = None
        self._allowed_ids.clear()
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
        self._synced_mask = gallery.searchable[self._level]
        if self._index.cells > 1 and (self._unsaved >= _WORTH_SAVING or not self.path.exists()):
            write_cache(self.path, [self._indexed_keys], self._index.write)
            self._unsaved = 0

    def _blank(self, gallery: Gallery) -> VectorIndex:
        ids = np.flatnonzero(gallery.searchable[self._level])
        if len(ids) >= LARGE:
            chosen = np.random.default_rng(0).choice(ids, training_rows(len(ids)), replace=False)
            stored = map(gallery.read, chunks(chosen, READ_AT_ONCE))
            batches = (gallery.project(self._space, vectors) for vectors in stored)
            sample = np.concatenate([vectors[members] for vectors, members in batches])
            if len(sample) >= (cells := cell_count(len(ids))):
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
    """A library's indexes, of which as many stay loaded as fit."""

    def __init__(self, data: LibraryData) -> None:
        self._snapshots, self._folder = data.snapshots, data.catalog.folder / CACHES
        self._loaded: dict[Path, SpaceIndex] = {}  # The least recently used comes first.
        self._lock = threading.Lock()

    def propose(self, gallery: Gallery, target: Target, tiers: list[np.ndarray], k: int) -> np.ndarray:
        """Returns the regions that are nearest to a target's vectors, for `rank` to score.

        `tiers` are ever narrower masks, such as all pieces, then skirts, then red skirts. A narrower one is
        searched only if the last search found too few of its regions.
        """
        shortlists = [np.zeros(0, np.int64)]
        for space, vectors in target.queries if tiers[0].any() else ():
            index = self.get(gallery.model, space, target.level)
            examples = (
                vectors[:: math.ceil(len(vectors) / _MOST_EXAMPLES)] if len(vectors) > 1 else vectors[:0]
            )
            for vector in (vectors.mean(axis=0), *examples):
                found = shortlists[0]
                for tier in tiers:
                    in_tier = found[tier[found]]
                    if len(np.unique(gallery.photo_of[in_tier])) < index.shortlist(k):
                        found = index.candidates(gallery, tier, vector, k)
                        shortlists.append(found)
        return np.unique(np.concatenate(shortlists))

    def get(self, model: Model, space: str, level: Level = "pieces") -> SpaceIndex:
        """Returns an index, and unloads others to make room for it."""
        with self._lock:
            index = self._index(model, space, level)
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
        for level, spaces in groupby(model.spaces.names, lambda space: _indexed_level(space, "pieces")):
            indexes = (self._index(model, space, level) for space in spaces)
            if due := [index for index in indexes if _is_due(index.path, gallery, level)]:
                SpaceIndex.sync_together(due, gallery, progress, regrow=True)
            while due:  # Each is let go before the next are loaded.
                with suppress(OSError):
                    os.utime(due.pop().path)
        with suppress(OSError):
            for path in (
                *unused_caches(self._folder.parent, model.search_key),
                *self._folder.glob(".*.part"),
            ):
                if path.stat().st_mtime < time.time() - _UNUSED_SECONDS:
                    path.unlink()

    def _index(self, model: Model, space: str, level: Level) -> SpaceIndex:
        level = _indexed_level(space, level)
        path = self._folder / f"{model.search_key}-{level}-{space}{INDEX_SUFFIX}"
        return self._loaded.get(path) or SpaceIndex(space, level, path)


def _indexed_level(space: str, searched: Level) -> Level:
    """Returns the regions that a space's index holds. Looks are of photos, and words may match anything."""
    if space == LOOK:
        return "photos"
    return "both" if space == WORDS else searched


def _is_due(path: Path, gallery: LibraryGallery, level: Level) -> bool:
    """Returns whether an index's file is far behind, or missing though the gallery is large."""
    if not path.exists():
        return bool(np.count_nonzero(gallery.searchable[level]) >= LARGE)
    changed = gallery.snapshot.photos["revision"] > path.stat().st_mtime_ns  # A revision is a time.
    return bool(np.count_nonzero(changed) >= _WORTH_SAVING)


def _too_large(*indexes: SpaceIndex) -> bool:
    """A search may read two indexes, so two always fit."""
    sizes = sorted(index.bytes for index in indexes)
    return sum(sizes) > max(_KEPT_LOADED, 1.1 * sum(sizes[-2:]))
