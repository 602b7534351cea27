"""Each photo's nearest neighbours in its dataset, in time that grows with the photos and not their square."""

from collections.abc import Iterator

import numpy as np

from fashion_browser.curation.audit.findings import NONE
from fashion_browser.datasets.dataset import UNKNOWN
from fashion_browser.inference.spaces import unit
from fashion_browser.library.search.neighbours import nearest

NEIGHBOURS = 32
_SPARE = 14  # To make up for the photo itself, its copies and its item's other views.
_DIMENSIONS = 96
_MOST_COMPARED = 8000
_VOTES = 8 / (8 + np.arange(NEIGHBOURS, dtype=np.float32))  # Nearer ones count for more.
_EXTRA_VOTE = 0.2


def nearest_unrelated(looks: np.ndarray, families: np.ndarray) -> np.ndarray:
    """(n, NEIGHBOURS) positions in `looks`, nearest first, or NONE. Exact up to 8,000 photos."""
    vectors = unit(looks[:, :_DIMENSIONS])
    found = np.full((len(vectors), NEIGHBOURS), NONE, np.int32)
    for members in _neighbourhoods(vectors, np.arange(len(vectors))):
        _, places = nearest(vectors[members], vectors[members], NEIGHBOURS + _SPARE)
        candidates = members[places]
        candidates[(places < 0) | (families[candidates] == families[members, None])] = NONE
        kept = np.argsort(candidates == NONE, axis=1, kind="stable")[:, :NEIGHBOURS]
        found[members, : kept.shape[1]] = np.take_along_axis(candidates, kept, axis=1)
    return found


def log_odds_against(labels: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """How much less often each photo's neighbours share its label than chance would have it."""
    known = labels != UNKNOWN
    weights = _VOTES * ((neighbours != NONE) & known[neighbours])
    share = (np.bincount(labels + 1)[labels + 1] - 1) / max(known.sum() - 1, 1)
    agreeing, total = (weights * (labels[neighbours] == labels[:, None])).sum(axis=1), weights.sum(axis=1)
    # The extra vote keeps a rare class, which could hardly have had any, from being suspect for that.
    support = (agreeing + _EXTRA_VOTE) / (share * total + _EXTRA_VOTE)
    return np.log((total - agreeing + _EXTRA_VOTE) / ((1 - share) * total + _EXTRA_VOTE) / support)


def _neighbourhoods(vectors: np.ndarray, members: np.ndarray) -> Iterator[np.ndarray]:
    """Halves the photos across their main axis until each part is small."""
    if len(members) <= _MOST_COMPARED:
        yield members
        return
    axis = np.linalg.eigh(np.cov(vectors[members].T))[1][:, -1]
    for half in np.array_split(members[np.argsort(vectors[members] @ axis)], 2):
        yield from _neighbourhoods(vectors, half)
