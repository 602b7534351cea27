"""Exact nearest neighbours among vectors in memory, for the map and the audit. Searches use `searcher`."""

import numpy as np

NONE = -1


def nearest(gallery: np.ndarray, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns inner products and gallery rows, (queries, k) each, best first. NONE fills up the rows."""
    import faiss

    gallery, queries = (np.ascontiguousarray(vectors, np.float32) for vectors in (gallery, queries))
    scores, rows = faiss.knn(queries, gallery, k, faiss.METRIC_INNER_PRODUCT)
    order = np.lexsort((rows, -scores))  # Of equals, the earlier row.
    return np.take_along_axis(scores, order, 1), np.take_along_axis(rows, order, 1)
