"""Inner-product search: exact when small, K-means cells over compressed codes when large."""

from typing import Any, BinaryIO, NamedTuple

import numpy as np

from fashion_browser.library.storage.cache_files import write_arrays

LARGE = 20_000  # From so many vectors on, they are sorted into cells.
MOST_BYTES = 560_000_000  # Of one index's codes, so that a few fit a laptop's memory.

_TRAINING_ROWS_A_CELL = 32
_LONGEST_AT_EIGHT_BITS, _SHORTEST = 512, 256


def _faiss() -> Any:
    """Imports FAISS on first need, so that a command that doesn't search starts sooner."""
    import faiss

    return faiss


class Scope(NamedTuple):
    """The ids that a search may return."""

    bits: np.ndarray
    in_cell: np.ndarray  # How many of them each cell holds.


def cell_count(vectors: int) -> int:
    return int(min(2 * vectors**0.5, 2048))


def training_rows(vectors: int) -> int:
    return min(_TRAINING_ROWS_A_CELL * cell_count(vectors), vectors)


def usual_effort(vectors: int) -> int:
    """Returns how many codes a search compares."""
    return max(LARGE, vectors // 14)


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
        """Trains an empty index. The more `vectors` it is for, the coarser and shorter its codes."""
        size, axes = sample.shape[1], np.zeros(0)
        bits = 8 if size <= _LONGEST_AT_EIGHT_BITS and vectors * size <= MOST_BYTES else 4
        if vectors * size // 2 > MOST_BYTES and size > _SHORTEST:
            size, mean = _SHORTEST, sample.mean(axis=0)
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

    def suits(self, wanted: np.ndarray, holding: np.ndarray) -> bool:
        """Returns False where the wanted ids need more cells, or where it mostly holds others."""
        vectors, held = int(np.count_nonzero(wanted)), int(np.count_nonzero(holding))
        outgrown = vectors >= LARGE and cell_count(vectors) >= 2 * self.cells
        return not (outgrown or self.bytes > 2 * MOST_BYTES or held > max(4 * vectors, LARGE))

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
        if len(held := ids[self._cell_of[ids] >= 0]):
            self._index.remove_ids(held.astype(np.int64))
            self._cell_of[held] = -1

    def scope(self, allowed: np.ndarray) -> Scope:
        """Prepares a mask of ids for searching within it."""
        size = min(len(allowed), len(self._cell_of))
        in_cell = np.bincount(self._cell_of[:size][allowed[:size]] + 1, minlength=self.cells + 1)[1:]
        return Scope(np.packbits(allowed, bitorder="little"), in_cell)

    def candidates(
        self, query: np.ndarray, count: int, scope: Scope, effort: int, probes: int | None = None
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
