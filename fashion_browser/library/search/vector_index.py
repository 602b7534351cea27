"""Inner-product search: exact when small, K-means cells over compressed codes when large."""

from typing import Any, BinaryIO, NamedTuple

import faiss
import numpy as np

LARGE = 20_000  # From so many vectors on, they are sorted into cells.

_TRAINING_ROWS_A_CELL = 32
_LONGEST_AT_EIGHT_BITS = 512
_faiss: Any = faiss  # Its type stubs lack some of what it has.


class Scope(NamedTuple):
    """The ids that a search may return."""

    bits: np.ndarray
    in_cell: np.ndarray  # How many of them each cell holds.


def cell_count(vectors: int) -> int:
    return int(min(2 * vectors**0.5, 2048))


def training_rows(vectors: int) -> int:
    return min(_TRAINING_ROWS_A_CELL * cell_count(vectors), vectors)


def code_bits(size: int) -> int:
    """For each number of a vector. The longest vectors get fewer, so that a million stay under 400 MB."""
    return 8 if size <= _LONGEST_AT_EIGHT_BITS else 4


def shortlist(k: int, bits: int = 8) -> int:
    """How many candidates to re-rank, so that compression costs no true neighbour."""
    return k + 6 + k // 10 if bits == 8 else 3 * k + 100


def usual_effort(vectors: int) -> int:
    """How many codes a search compares."""
    return max(LARGE, vectors // 18)


class VectorIndex:
    """Not safe to change while it is searched. With one cell it holds plain vectors, and is exact."""

    def __init__(self, index: Any, cell_of: np.ndarray) -> None:
        self._index = index
        index.parallel_mode = 1  # One query's cells are shared among the cores.
        self._centres = index.quantizer.reconstruct_n(0, index.nlist)
        self.cell_of = cell_of  # By id; -1 for an id that isn't here.

    @classmethod
    def exact(cls, size: int) -> "VectorIndex":
        index: Any = faiss.index_factory(size, "IVF1,Flat", faiss.METRIC_INNER_PRODUCT)
        index.quantizer.add(np.zeros((1, size), np.float32))
        index.is_trained = True
        return cls(index, np.zeros(0, np.int16))

    @classmethod
    def trained(cls, sample: np.ndarray, cells: int) -> "VectorIndex":
        size = sample.shape[1]
        index: Any = faiss.index_factory(size, f"IVF{cells},SQ{code_bits(size)}", faiss.METRIC_INNER_PRODUCT)
        index.cp.spherical, index.cp.niter, index.cp.min_points_per_centroid = True, 8, 1
        index.by_residual = False
        index.train(sample)
        return cls(index, np.zeros(0, np.int16))

    @classmethod
    def read(cls, file: BinaryIO, cell_of: np.ndarray) -> "VectorIndex":
        # Through a file object, since FAISS can't open every path on Windows.
        return cls(faiss.read_index(_faiss.PyCallbackIOReader(file.read)), cell_of)

    def write(self, file: BinaryIO) -> None:
        faiss.write_index(self._index, _faiss.PyCallbackIOWriter(file.write))

    def __len__(self) -> int:
        return self._index.ntotal

    @property
    def cells(self) -> int:
        return len(self._centres)

    def add(self, ids: np.ndarray, vectors: np.ndarray) -> None:
        if not len(ids):
            return
        ids, vectors = np.ascontiguousarray(ids, np.int64), np.ascontiguousarray(vectors, np.float32)
        cells = (vectors @ self._centres.T).argmax(axis=1).astype(np.int64)
        self._index.add_core(len(ids), *map(faiss.swig_ptr, (vectors, ids, cells)))
        if (short := int(ids.max()) + 1 - len(self.cell_of)) > 0:
            self.cell_of = np.pad(self.cell_of, (0, short), constant_values=-1)
        self.cell_of[ids] = cells

    def remove(self, ids: np.ndarray) -> None:
        ids = ids[ids < len(self.cell_of)]
        if len(held := ids[self.cell_of[ids] >= 0]):
            self._index.remove_ids(held.astype(np.int64))
            self.cell_of[held] = -1

    def scope(self, allowed: np.ndarray) -> Scope:
        """`allowed` has a flag for each id."""
        size = min(len(allowed), len(self.cell_of))
        in_cell = np.bincount(self.cell_of[:size][allowed[:size]] + 1, minlength=self.cells + 1)[1:]
        return Scope(np.packbits(allowed, bitorder="little"), in_cell)

    def candidates(
        self, query: np.ndarray, count: int, scope: Scope, effort: int, probes: int | None = None
    ) -> np.ndarray:
        """The best ids by their codes, from the nearest cells that together hold `effort` allowed ones."""
        closeness = self._centres @ query
        cells = np.flatnonzero(scope.in_cell)
        cells = cells[np.argsort(-closeness[cells])]
        cells = cells[: probes or np.searchsorted(np.cumsum(scope.in_cell[cells]), max(effort, count)) + 1]
        if not len(cells):
            return np.zeros(0, np.int64)
        selector = faiss.IDSelectorBitmap(len(scope.bits), faiss.swig_ptr(scope.bits))
        everything = scope.in_cell.sum() == len(self)
        options = _faiss.SearchParametersIVF(nprobe=len(cells), sel=None if everything else selector)
        scores, ids = np.empty(count, np.float32), np.empty(count, np.int64)
        arrays = (
            np.ascontiguousarray(query, np.float32),
            cells.astype(np.int64),
            closeness[cells],
            scores,
            ids,
        )
        first, *rest = map(_faiss.swig_ptr, arrays)
        self._index.search_preassigned_c(1, first, count, *rest, False, options)
        return ids[ids >= 0]


def flat_index(size: int) -> Any:
    """Plain exact FAISS, as a baseline."""
    return faiss.IndexFlatIP(size)
