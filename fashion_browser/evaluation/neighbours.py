"""Nearest neighbours among a dataset's photos. Results are rows, best first, padded with NONE."""

import numpy as np

from fashion_browser.library.search import neighbours
from fashion_browser.library.search.local.vector_index import (
    VectorIndex,
    cell_count,
    training_rows,
    usual_effort,
)
from fashion_browser.library.search.neighbours import NONE


def nearest(vectors: np.ndarray, queries: np.ndarray, gallery: np.ndarray, k: int) -> np.ndarray:
    """`queries` and `gallery` are rows of `vectors`. A query never finds its own row."""
    found = np.append(gallery, NONE)[neighbours.nearest(vectors[gallery], vectors[queries], k + 1)[1]]
    found[found == queries[:, None]] = NONE
    return np.take_along_axis(found, np.argsort(found == NONE, kind="stable"), 1)[:, :k]


class KMeansSearch:
    """The index of a large library, built over a gallery of any size."""

    def __init__(self, vectors: np.ndarray, gallery: np.ndarray) -> None:
        self._vectors = vectors
        sample = np.random.default_rng(0).choice(gallery, training_rows(len(gallery)), replace=False)
        self._index = VectorIndex.trained(vectors[sample], min(cell_count(len(gallery)), len(gallery)))
        self._index.add(gallery, vectors[gallery])

    def nearest(self, queries: np.ndarray, k: int, cells: int | None = None) -> np.ndarray:
        """From as many cells as a library would search, or from the nearest `cells`; then re-ranked."""
        found = np.full((len(queries), k), NONE)
        effort, scope = usual_effort(len(self._index)), self._index.scope(np.ones(len(self._vectors), bool))
        for at, query in enumerate(queries):
            rows = self._index.candidates(
                self._vectors[query], self._index.shortlist(k + 1), scope, effort, cells
            )
            found[at] = nearest(self._vectors, queries[at : at + 1], np.sort(rows), k)[0]
        return found
