"""Any number of stored vectors that resemble a few thousand real ones."""

from collections.abc import Iterator

import numpy as np

from fashion_browser.inference.card import VectorLayout

_BATCH = 5_000
_MAIN_SHARE = (0.5, 0.9)
_PERTURBATION = 0.25


def mixed(real: np.ndarray, layout: VectorLayout, count: int, seed: int = 0) -> Iterator[np.ndarray]:
    """Float16 batches. Each row blends two real photos, and is moved by the difference of two more.

    That perturbation has the covariance of real photos, which plain noise would lack.
    """
    random = np.random.default_rng(seed)
    real = np.asarray(real, np.float32)
    for start in range(0, count, _BATCH):
        size = min(_BATCH, count - start)
        main, other, plus, minus = random.integers(len(real), size=(4, size))
        share = random.uniform(*_MAIN_SHARE, (size, 1)).astype(np.float32)
        batch = real[main] * share + real[other] * (1 - share) + (real[plus] - real[minus]) * _PERTURBATION
        batch[:, layout.presence] = real[:, layout.presence][main]
        batch[:, layout.colour] = batch[:, layout.colour].clip(0)
        yield batch.astype(np.float16)
