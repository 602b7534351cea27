"""What the piece head says of a photo."""

from typing import NamedTuple

import numpy as np

from fashion_browser.garments import PIECE_KINDS

CLASSES = (*PIECE_KINDS, "body", "backdrop")  # The body is skin, hair, and what is no piece, like a belt.
CELL = 4  # Pixels of a map to a token's side.


class PieceMaps(NamedTuple):
    """The graph's outputs, by these names."""

    classes: np.ndarray  # (CLASSES, CELL·rows, CELL·columns) probabilities.
    centres: np.ndarray  # (2, rows, columns): x and y of the middle of each token's wearer, from 0 to 1.
    boxes: np.ndarray  # (kinds, rows, columns, 4): each token's guess at the box of its piece of that kind.
    present: np.ndarray  # (kinds,) probabilities.
    alone: float  # The probability that it is a photo of one piece, such as a flat lay or a close-up,
    several: float  # and that it shows several people or products.


def coverage(mask: np.ndarray) -> np.ndarray:
    """The share of each token that a mask at the maps' size covers."""
    return mask.reshape(len(mask) // CELL, CELL, -1, CELL).mean(axis=(1, 3))
