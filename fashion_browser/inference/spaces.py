"""What is read from stored vectors by plain arithmetic: whether they show a garment, and search vectors.

A search score is always an inner product.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fashion_browser.garments import PART_LANDMARKS, PARTS

if TYPE_CHECKING:
    from fashion_browser.inference.card import VectorLayout

# Low, since a crowd is also a fair match for what each person in it wears.
_CROWDED = 0.05


@dataclass(frozen=True, eq=False)
class GarmentGate:
    """Tells garments from shoes, landscapes and documents, and one garment from a crowd.

    It is a softmax over written subjects, read from the pooled vector.
    """

    weights: np.ndarray  # (subjects, pooled size)
    bias: np.ndarray
    is_garment: np.ndarray  # (subjects,) bool
    crowds: np.ndarray  # The weights of further subjects, which show many garments at once.
    is_accessory: np.ndarray | bool = False  # Only the shared gate is sure to have it.

    def passes(self, pooled: np.ndarray) -> np.ndarray:
        return self.probability(pooled) >= 0.5

    def probability(self, pooled: np.ndarray) -> np.ndarray:
        single, crowds = self._shares(pooled)
        return single[:, self.is_garment].sum(axis=1) + crowds.sum(axis=1)

    def wearable(self, pooled: np.ndarray) -> np.ndarray:
        """Returns the probability of a garment, or of shoes, a bag or a hat."""
        single, crowds = self._shares(pooled)
        return single[:, self.is_garment | self.is_accessory].sum(axis=1) + crowds.sum(axis=1)

    def crowded(self, pooled: np.ndarray) -> np.ndarray:
        return self._shares(pooled)[1].sum(axis=1) >= _CROWDED

    @cached_property
    def _all_weights(self) -> np.ndarray:
        return np.vstack([self.weights, self.crowds]).T.astype(np.float32)

    def _shares(self, pooled: np.ndarray) -> list[np.ndarray]:
        logits = unit(pooled.astype(np.float32)) @ self._all_weights
        logits[:, : len(self.bias)] += self.bias
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.hsplit(odds / odds.sum(axis=1, keepdims=True), [len(self.bias)])


LOOK = "look"
PIECE = "piece"
WORDS = "words"
EVEN_COLOUR_WEIGHT = 0.5
_COLOURS = {LOOK: "colour", PIECE: "piece_colour"}  # The spaces that join cut and colour, and their arrays.


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.sqrt(np.vecdot(vectors, vectors))[..., None], 1e-8)


class SearchSpaces:
    """A model's search spaces: a photo's "look", each part, and "piece" and "words" if it has them.

    Means and projections are fixed with the model, so a vector never depends on the rest of a library.
    """

    def __init__(
        self,
        layout: VectorLayout,
        arrays: Mapping[str, np.ndarray],
        has_text: bool,
        gate: GarmentGate | None = None,
    ) -> None:
        self.names = (
            LOOK,
            *([PIECE] if "piece_axes" in arrays else []),
            *PARTS,
            *([WORDS] if has_text else []),
        )
        self.for_pieces = PIECE if PIECE in self.names else LOOK  # The space in which pieces are compared.
        self._layout, self._gate = layout, gate
        self._arrays = {name: values.astype(np.float32) for name, values in arrays.items()}
        blank = np.zeros((1, layout.size), np.float32)
        self.sizes = {name: self.vectors(name, blank).shape[1] for name in self.names}

    def vectors(self, space: str, stored: np.ndarray) -> np.ndarray:
        """Returns unit float32 vectors to index, one for each row of `stored`."""
        if space == WORDS:
            return unit(stored[:, self._layout.pooled].astype(np.float32))
        if space in _COLOURS:
            return self._look(space, stored, 1 - (share := self._colour_share(space)), share)
        return self._project(space, stored[:, self._layout.part(space)].astype(np.float32))

    def members(self, space: str, stored: np.ndarray) -> np.ndarray:
        """Returns a mask of the rows that belong in the space. Trousers have no collar to find."""
        if space not in PARTS:
            return np.ones(len(stored), bool)
        shown = stored[:, self._layout.presence][:, PART_LANDMARKS[space]].max(axis=1) >= 0.5
        return shown & self._gate.passes(stored[:, self._layout.pooled]) if self._gate else shown

    def query(self, space: str, stored: np.ndarray, colour_weight: float = EVEN_COLOUR_WEIGHT) -> np.ndarray:
        """Returns the query for a stored vector. Parts aside, weight 0 is cut alone and 1 colour alone."""
        if space not in _COLOURS:
            return self.vectors(space, stored[None])[0]
        # Scaled against the indexed vectors' shares, so that a photo still scores 1 with itself.
        even = self._colour_share(space)
        share = float(np.interp(colour_weight, (0, EVEN_COLOUR_WEIGHT, 1), (0, even, 1)))
        cut, colour = (1 - share) ** 2 / (1 - even), share**2 / even
        return self._look(space, stored[None], cut, colour)[0]

    def _colour_share(self, space: str) -> float:
        return float(self._arrays[f"{_COLOURS[space]}_share"])

    def _look(self, space: str, stored: np.ndarray, cut_share: float, colour_share: float) -> np.ndarray:
        pooled, garment, histogram = (
            stored[:, block].astype(np.float32)
            for block in (self._layout.pooled, self._layout.garment, self._layout.colour)
        )
        if space == PIECE:
            cut = self._project(PIECE, unit(pooled))
        else:
            cut = self._project("cut", np.hstack([unit(pooled), unit(garment)]))
        colour = self._project(_COLOURS[space], histogram)
        return np.hstack([cut * cut_share**0.5, colour * colour_share**0.5])

    def _project(self, name: str, values: np.ndarray) -> np.ndarray:
        return unit((values - self._arrays[f"{name}_mean"]) @ self._arrays[f"{name}_axes"])
