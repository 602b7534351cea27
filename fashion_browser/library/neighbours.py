"""Nearest neighbours among vectors held in memory, by the library's own methods."""

from typing import Literal

import numpy as np

from fashion_browser.library.database import chunks
from fashion_browser.library.vector_index import (
    LARGE,
    VectorIndex,
    cell_count,
    shortlist,
    training_rows,
    usual_effort,
)

_SCORES_AT_ONCE = 20_000_000


def nearest(
    gallery: np.ndarray,
    queries: np.ndarray,
    k: int,
    method: Literal["exact", "kmeans", "auto"] = "auto",
    cells: int | None = None,
    probes: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Inner products and gallery rows, (queries, k) each, best first. A row is -1 where there are fewer.

    "kmeans" looks in the `probes` nearest of `cells`; by default, as far as the library does.
    """
    gallery, queries = (np.ascontiguousarray(vectors, np.float32) for vectors in (gallery, queries))
    scores, rows = np.full((len(queries), k), -np.inf, np.float32), np.full((len(queries), k), -1, np.int64)
    if not len(gallery) or not k:
        return scores, rows
    if method == "exact" or (method == "auto" and len(gallery) < LARGE):
        count = min(k, len(gallery))
        for batch in chunks(np.arange(len(queries)), max(_SCORES_AT_ONCE // len(gallery), 1)):
            products = queries[batch] @ gallery.T
            best = np.argpartition(products, -count, axis=1)[:, -count:]
            found = np.take_along_axis(products, best, axis=1)
            order = np.lexsort((best, -found))
            scores[batch, :count] = np.take_along_axis(found, order, axis=1)
            rows[batch, :count] = np.take_along_axis(best, order, axis=1)
        return scores, rows

    cells = min(cells or cell_count(len(gallery)), len(gallery))
    sample = np.random.default_rng(0).permutation(len(gallery))[: max(training_rows(len(gallery)), cells)]
    index = VectorIndex.trained(gallery[sample], cells)
    for batch in chunks(np.arange(len(gallery)), 4096):
        index.add(batch, gallery[batch])
    scope = index.scope(np.ones(len(gallery), bool))
    for row, query in enumerate(queries):
        found = index.candidates(query, shortlist(k), scope, usual_effort(len(gallery)), probes)
        products = gallery[found] @ query
        order = np.lexsort((found, -products))[:k]
        scores[row, : len(order)], rows[row, : len(order)] = products[order], found[order]
    return scores, rows
