"""Cross-validation folds in which no photo is judged by its own copies, or by other views of its item."""

from collections.abc import Iterable, Iterator

import numpy as np

from fashion_browser.datasets.dataset import Dataset

_MOST_TO_LEARN_FROM = 40_000  # More adds time and hardly any accuracy.


def related_photos(dataset: Dataset, copies: Iterable[np.ndarray]) -> np.ndarray:
    """A number for each row, equal for rows that are linked through copies or items."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    first_of_item: dict[str, int] = {}
    links = [(row, first_of_item.setdefault(item, row)) for row, item in enumerate(dataset.items) if item]
    links += [(row, rows[0]) for rows in copies for row in rows]
    starts, ends = np.array(links, np.intp).reshape(-1, 2).T
    graph = coo_array((np.ones(len(links), bool), (starts, ends)), shape=(len(dataset),) * 2)
    return connected_components(graph, directed=False)[1]


def folds(families: np.ndarray, known: np.ndarray, count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The rows to learn from, all of them `known`, and the rows to predict. No label shapes the folds."""
    generator = np.random.default_rng(0)
    numbers, family = np.unique(families, return_inverse=True)
    fold = generator.permutation(len(numbers))[family] % count
    shuffled = generator.permutation(len(families))
    for held_out in range(min(count, len(numbers))):
        teaching = shuffled[(known & (fold != held_out))[shuffled]]
        yield teaching[:_MOST_TO_LEARN_FROM], np.flatnonzero(fold == held_out)
