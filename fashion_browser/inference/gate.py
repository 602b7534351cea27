"""Tells garments from shoes, hats, landscapes and documents, and one garment from a crowd."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fashion_browser.inference.spaces import unit

# Low, since a crowd is also a fair match for what each person in it wears.
_CROWDED = 0.05


@dataclass(frozen=True, eq=False)
class GarmentGate:
    """A softmax over subjects, read from the pooled vector."""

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
        """The probability of a garment, or of shoes, a bag or a hat."""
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
