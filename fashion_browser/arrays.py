"""Small helpers for arrays: batches, unit vectors and probabilities."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike


def chunks(values: Any, size: int) -> Iterator[Any]:
    """Yields slices of a list or an array, each of up to `size` values."""
    return (values[start : start + size] for start in range(0, len(values), size))


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scales each vector to a length of 1. A zero vector stays zero."""
    return vectors / np.maximum(np.sqrt(np.vecdot(vectors, vectors))[..., None], 1e-8)


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def sigmoid(log_odds: ArrayLike) -> np.ndarray:
    return 1 / (1 + np.exp(-np.clip(log_odds, -30, 30, dtype=float)))


def log_odds(chances: ArrayLike) -> np.ndarray:
    within = np.clip(chances, 1e-13, 1 - 1e-13)
    return np.log(within / (1 - within))
