"""Photos as a taught tag sees them: a row for each piece, read beside its whole photo."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fashion_browser.garments import PARTS, PIECE_KINDS
from fashion_browser.inference.card import VectorLayout
from fashion_browser.inference.spaces import unit

# How much each block of a stored vector counts.
_POOLED, _GARMENT, _PART, _COLOUR, _KIND = 1.0, 0.7, 0.35, 0.15, 0.15


def weighted(layout: VectorLayout, stored: np.ndarray, kinds: np.ndarray | None = None) -> np.ndarray:
    """`kinds` are places in PIECE_KINDS, or -1 for a whole photo."""
    of_kind = (np.full(len(stored), -1) if kinds is None else kinds)[:, None] == np.arange(len(PIECE_KINDS))
    blocks = [(layout.pooled, _POOLED), (layout.garment, _GARMENT), (layout.colour, _COLOUR)]
    blocks += [(layout.part(part), _PART) for part in PARTS]
    parts = [unit(stored[:, block].astype(np.float32)) * share**0.5 for block, share in blocks]
    return np.hstack([*parts, of_kind * np.float32(_KIND**0.5)])


@dataclass(frozen=True, eq=False)
class Sample:
    """A photo's rows lie side by side, the most prominent first. With no pieces, it is its own one row."""

    wholes: np.ndarray  # Weighted vectors, one a photo.
    pieces: np.ndarray  # The same, one a row.
    owners: np.ndarray  # For each row, its photo's place in `wholes`.

    def __len__(self) -> int:
        return len(self.wholes)

    @cached_property
    def firsts(self) -> np.ndarray:
        return np.searchsorted(self.owners, np.arange(len(self)))

    @cached_property
    def mean(self) -> np.ndarray:
        return np.concatenate([self.wholes.mean(axis=0), self.pieces.mean(axis=0)])

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        return np.hstack([self.wholes[self.owners[rows]], self.pieces[rows]])

    def project(self, direction: np.ndarray) -> np.ndarray:
        """Every row's vector times the direction."""
        of_wholes, of_pieces = np.split(direction.astype(np.float32), 2)
        return (self.wholes @ of_wholes)[self.owners] + self.pieces @ of_pieces

    def best_rows(self, scores: np.ndarray) -> np.ndarray:
        """For each photo."""
        return np.lexsort((-scores, self.owners))[self.firsts]
