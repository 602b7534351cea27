"""Projects stored vectors into search spaces, in which likeness is an inner product."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from fashion_browser.arrays import unit
from fashion_browser.garments import PART_LANDMARKS, PARTS

if TYPE_CHECKING:
    from fashion_browser.inference.card import VectorLayout

LOOK = "look"
PIECE = "piece"
WORDS = "words"
EVEN_COLOUR_WEIGHT = 0.5
# The spaces that join several blocks, each of which has a weight in the score. A piece's cut is the axes of
# its vector on which a design's colourways differ least, and its cloth those on which they differ most. Its
# print is the probabilities of the vocabulary's patterns, and its colour the colour histogram's main axes.
# A look's cut is all that the backbone saw, as the main axes of the pooled and garment blocks.
BLOCKS = {LOOK: ("cut", "colour"), PIECE: ("piece_cut", "piece_cloth", "piece_print", "piece_colour")}
_BY_PRINT = (0, 0.1, 0.8, 0.1)  # The piece blocks' weights in a search by print.


class SearchSpaces:
    """A model's search spaces: "look" compares whole photos, "piece" single pieces, "collar" and the other
    parts just that part, and "words" a photo with text. A model may lack "piece" and "words".

    `stored` is always one or more of `Features.vector`, as a library stores them.
    Means and projections are fixed with the model, so a vector never depends on the rest of a library.
    """

    def __init__(
        self,
        layout: VectorLayout,
        arrays: Mapping[str, np.ndarray],
        has_text: bool,
        shows_garment: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> None:
        has_piece_space = "piece_shares" in arrays  # That array holds its blocks' weights.
        self.names = (
            LOOK,
            *([PIECE] if has_piece_space else []),
            *PARTS,
            *([WORDS] if has_text else []),
        )
        self.for_pieces = PIECE if PIECE in self.names else LOOK  # The space in which pieces are compared.
        self._layout, self._shows_garment = layout, shows_garment
        self._arrays = {name: values.astype(np.float32) for name, values in arrays.items()}
        blank = np.zeros((1, layout.size), np.float32)
        self.sizes = {name: self.vectors(name, blank).shape[1] for name in self.names}

    def vectors(self, space: str, stored: np.ndarray) -> np.ndarray:
        """Returns unit float32 vectors to index, one for each row of `stored`."""
        if space == WORDS:
            return unit(stored[:, self._layout.pooled].astype(np.float32))
        if space in BLOCKS:
            return self._joined(space, stored, self._weights(space))
        return self._project(space, stored[:, self._layout.part(space)].astype(np.float32))

    def members(self, space: str, stored: np.ndarray) -> np.ndarray:
        """Returns a mask of the rows that belong in the space. Trousers have no collar to find."""
        if space not in PARTS:
            return np.ones(len(stored), bool)
        shown = stored[:, self._layout.presence][:, PART_LANDMARKS[space]].max(axis=1) >= 0.5
        return shown & self._shows_garment(stored[:, self._layout.pooled]) if self._shows_garment else shown

    def query_vector(
        self, space: str, stored: np.ndarray, colour_weight: float = EVEN_COLOUR_WEIGHT
    ) -> np.ndarray:
        """Returns the query for a stored vector. Parts aside, weight 0 is cut alone and 1 colour alone."""
        if space not in BLOCKS:
            return self.vectors(space, stored[None])[0]
        even = self._weights(space)
        alone = np.eye(len(even))[0 if colour_weight < EVEN_COLOUR_WEIGHT else -1]
        return self._weighted_query(
            space, stored, even + abs(colour_weight / EVEN_COLOUR_WEIGHT - 1) * (alone - even)
        )

    def print_query_vector(self, stored: np.ndarray) -> np.ndarray:
        """Returns the query for pieces of any cut in a stored vector's print."""
        return self._weighted_query(PIECE, stored, np.array(_BY_PRINT))

    def _weighted_query(self, space: str, stored: np.ndarray, weights: np.ndarray) -> np.ndarray:
        # Scaled against the indexed vectors' weights, so that a photo still scores 1 with itself.
        return self._joined(space, stored[None], weights**2 / self._weights(space))[0]

    def _weights(self, space: str) -> np.ndarray:
        if space == PIECE:
            return self._arrays["piece_shares"]
        return np.array([1 - self._arrays["colour_share"], self._arrays["colour_share"]])

    def _joined(self, space: str, stored: np.ndarray, weights: np.ndarray) -> np.ndarray:
        inputs = unit(stored[:, self._layout.pooled].astype(np.float32))
        if space == LOOK:
            inputs = np.hstack([inputs, unit(stored[:, self._layout.garment].astype(np.float32))])
        *learned, colour = BLOCKS[space]
        blocks = [self._project(name, inputs) for name in learned]
        blocks.append(self._project(colour, stored[:, self._layout.colour].astype(np.float32)))
        return np.hstack(
            [block * weight**0.5 for block, weight in zip(blocks, weights.tolist(), strict=True)]
        )

    def _project(self, name: str, values: np.ndarray) -> np.ndarray:
        values = (values - self._arrays[f"{name}_mean"]) @ self._arrays[f"{name}_axes"]
        if (bias := self._arrays.get(f"{name}_bias")) is not None:
            # These are logits. The roots of their probabilities make a unit vector, and two such vectors
            # are at right angles when they are sure of different classes.
            values = np.exp((values + bias - (values + bias).max(axis=1, keepdims=True)) / 2)
        return unit(values)
