"""Tells garments from shoes, hats, landscapes and documents."""

from dataclasses import dataclass

import numpy as np

from fashion_browser.inference.spaces import unit


@dataclass(frozen=True, eq=False)
class GarmentGate:
    """A softmax over subjects, read from the pooled vector."""

    weights: np.ndarray  # (subjects, pooled size)
    bias: np.ndarray
    is_garment: np.ndarray  # (subjects,) bool

    def passes(self, pooled: np.ndarray) -> np.ndarray:
        return self.probability(pooled) >= 0.5

    def probability(self, pooled: np.ndarray) -> np.ndarray:
        logits = unit(pooled) @ self.weights.T.astype(np.float32) + self.bias
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds[:, self.is_garment].sum(axis=1) / odds.sum(axis=1)
