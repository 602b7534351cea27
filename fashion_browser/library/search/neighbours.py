"""Exact nearest neighbours among vectors held in memory."""

import numpy as np

from fashion_browser.library.storage.database import chunks

_SCORES_AT_ONCE = 20_000_000


def nearest(gallery: np.ndarray, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Inner products and gallery rows, (queries, k) each, best first. A row is -1 where there are fewer."""
    gallery, queries = (np.ascontiguousarray(vectors, np.float32) for vectors in (gallery, queries))
    scores, rows = np.full((len(queries), k), -np.inf, np.float32), np.full((len(queries), k), -1, np.int64)
    if not (count := min(k, len(gallery))):
        return scores, rows
    for batch in chunks(np.arange(len(queries)), max(_SCORES_AT_ONCE // len(gallery), 1)):
        products = queries[batch] @ gallery.T
        best = np.argpartition(products, -count, axis=1)[:, -count:]
        found = np.take_along_axis(products, best, axis=1)
        order = np.lexsort((best, -found))
        scores[batch, :count] = np.take_along_axis(found, order, axis=1)
        rows[batch, :count] = np.take_along_axis(best, order, axis=1)
    return scores, rows
