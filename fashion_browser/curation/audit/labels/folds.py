"""Cross-validation folds in which no photo is judged by its own copies, or by other views of its item."""

from collections.abc import Iterator

import numpy as np

_MOST_TO_LEARN_FROM = 40_000  # More adds time and hardly any accuracy.


def folds(families: np.ndarray, known: np.ndarray, count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The rows to learn from, all of them `known`, and the rows to predict. No label shapes the folds."""
    generator = np.random.default_rng(0)
    numbers, family = np.unique(families, return_inverse=True)
    fold = generator.permutation(len(numbers))[family] % count
    shuffled = generator.permutation(len(families))
    for held_out in range(min(count, len(numbers))):
        teaching = shuffled[(known & (fold != held_out))[shuffled]]
        yield teaching[:_MOST_TO_LEARN_FROM], np.flatnonzero(fold == held_out)
