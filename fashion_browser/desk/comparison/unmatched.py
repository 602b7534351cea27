"""The pieces of one set that another has nothing like."""

import numpy as np

from fashion_browser.library.search.neighbours import nearest

_BATCH, _SAMPLE = 4000, 500
_COPY = 0.99
_LONELIEST = 2  # Per cent.
_FEWEST, _USUAL = 8, 0.5  # With fewer pieces to go by, that similarity counts as alike.


def unmatched(
    own: np.ndarray, own_kinds: np.ndarray, other: np.ndarray, other_kinds: np.ndarray
) -> np.ndarray:
    """Rows of `own`, the most unlike first. Only pieces of one kind can be alike."""
    alike, best = _least_likeness(other), np.full(len(own), -1.0)
    for kind in np.unique(own_kinds):
        rows, candidates = np.flatnonzero(own_kinds == kind), np.flatnonzero(other_kinds == kind)
        for start in range(0, len(candidates), _BATCH):  # Most find a match in the first batch.
            scores = nearest(other[candidates[start : start + _BATCH]], own[rows], 1)[0][:, 0]
            best[rows] = np.maximum(best[rows], scores)
            if not len(rows := rows[best[rows] < alike]):
                break
    rows = np.flatnonzero(best < alike)
    return rows[np.argsort(best[rows], kind="stable")]


def _least_likeness(vectors: np.ndarray) -> float:
    """How near nearly all of a set's pieces are to another of it. One studio's are all somewhat alike."""
    scores = nearest(vectors, vectors[:: len(vectors) // _SAMPLE + 1], 8)[0]
    others = np.where(scores < _COPY, scores, -np.inf).max(axis=1)
    others = others[np.isfinite(others)]
    return float(np.percentile(others, _LONELIEST)) if len(others) >= _FEWEST else _USUAL
