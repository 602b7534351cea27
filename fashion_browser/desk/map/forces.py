"""Settles points on a plane, pulled by their neighbours and pushed by all others, as UMAP does.

The libraries for this bring a compiler or a second OpenMP runtime, and none keeps old points still.
Points are complex numbers, which halves the arrays' bookkeeping.
"""

import numpy as np

from fashion_browser.progress import Progress

_PUSHERS = 16  # Random others that push each point in a step.
_PUSH = 6.0
_GRAVITY = 0.004  # Closes the gaps between groups, which would be empty screen.
_LONGEST_STEP = 2.0


def settle(
    moving: np.ndarray,
    fixed: np.ndarray,
    neighbours: np.ndarray,
    steps: int,
    heat: float,
    rng: np.random.Generator,
    progress: Progress,
) -> np.ndarray:
    """`neighbours` has a row a moving point, nearest first, counting through `fixed` and then `moving`.

    Only points that can be neighbours push, so a batch placed among `fixed` doesn't depend on its size.
    """
    scatter = rng.normal(0, 0.1, (len(moving), 2)) @ (1, 1j)  # Points on one spot can't push each other.
    points = np.concatenate([fixed, moving + scatter]).astype(np.complex64)
    moved = points[len(fixed) :]
    mutual = bool((neighbours >= len(fixed)).any())
    weights = (np.arange(neighbours.shape[1], dtype=np.float32) + 1) ** -0.5
    for step in range(steps):
        progress(step, steps)
        gaps = moved[:, None] - points[neighbours]
        pulls = gaps * (weights / (1 + _squared(gaps)))
        force = -pulls.sum(axis=1)
        if mutual:
            force -= _GRAVITY * moved
            for unit, parts in ((1, pulls.real), (1j, pulls.imag)):
                force += unit * np.bincount(neighbours.ravel(), parts.ravel(), len(points))[len(fixed) :]
        others = rng.integers(len(points) if mutual else len(fixed), size=(len(moved), _PUSHERS))
        gaps = moved[:, None] - points[others]
        squared = _squared(gaps)
        # Weak at first, so that groups gather before they are spread.
        push = _PUSH * min(4 * (step + 1) / steps, 1) * (1 if mutual else 0.3)
        force += push * (gaps / ((0.05 + squared) * (1 + squared))).sum(axis=1)
        force /= np.maximum(np.abs(force) / _LONGEST_STEP, 1)
        moved += force * (heat * (1 - step / steps))
    return moved


def _squared(gaps: np.ndarray) -> np.ndarray:
    return gaps.real**2 + gaps.imag**2
