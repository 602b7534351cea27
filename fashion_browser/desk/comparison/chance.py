"""Which differences between two sets' shares chance wouldn't give."""

from typing import NamedTuple

import numpy as np
from scipy.stats import hypergeom

_FALSE_ALARMS = 0.05  # The chance of announcing anything at all, where the two sets differ only by chance.
_LEAST_GAP = 0.02


class Tally(NamedTuple):
    """Of one label in one set."""

    having: int
    pieces: int
    evidence: float  # How many independent pieces they are worth.

    @property
    def share(self) -> float:
        return self.having / self.pieces if self.pieces else 0.0


def tally(having: np.ndarray, counted: np.ndarray, pictures: np.ndarray, copies: np.ndarray) -> Tally:
    """A value a piece in each. Pieces of one picture go together and so tell less, and copies nothing."""
    hits, sizes = np.bincount(pictures, having), np.bincount(pictures, counted)
    count, total = int(hits.sum()), int(sizes.sum())
    distinct = float((counted / copies).sum())
    if not 0 < count < total:
        return Tally(count, total, distinct)
    # Rao and Scott's.
    design_effect = ((hits - sizes * count / total) ** 2).sum() / (count * (1 - count / total))
    return Tally(count, total, min(total / max(design_effect, 1), distinct))


def beyond_chance(pairs: list[tuple[Tally, Tally]]) -> np.ndarray:
    """Fisher's exact test, with Holm's correction for asking about many labels at once."""
    if not pairs:
        return np.zeros(0, bool)
    shares, sizes = np.array([[(one.share, round(one.evidence)) for one in pair] for pair in pairs]).T
    hits = np.rint(shares * sizes)
    table = (np.maximum(sizes.sum(axis=0), 1), hits.sum(axis=0), sizes[0])
    chances = 2 * np.minimum(hypergeom.cdf(hits[0], *table), hypergeom.sf(hits[0] - 1, *table))
    order = np.argsort(chances)
    passed = np.zeros(len(pairs), bool)
    passed[order] = np.logical_and.accumulate(chances[order] * np.arange(len(pairs), 0, -1) <= _FALSE_ALARMS)
    return passed & (np.abs(shares[0] - shares[1]) >= _LEAST_GAP)
