"""Which rows belong together, so that no split or fold parts them."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.names import is_blank, label_key
from fashion_browser.errors import DatasetError
from fashion_browser.files import content_hash
from fashion_browser.translation import _

Together = Iterable[Sequence[int] | np.ndarray]
_GROUP_WORDS = re.compile(
    r"sender|photographer|author|owner|user|seller|contributor|person|shoot|session|group|batch"
)
_FEWEST_GROUPS = 8


def related_photos(dataset: Dataset, together: Together = (), group_by: str | None = None) -> np.ndarray:
    """A number for each row, from 0. Equal numbers are linked, directly or through other rows.

    Links are one photo, identical files, one item, one value in the column `group_by`, and each list of rows
    in `together`.
    """
    rows = np.arange(len(dataset))
    shared = [_identical_files(dataset)[dataset.photo_of], item_numbers(dataset)]
    if group_by is not None:
        shared.append(_numbers(map(_key, _column(dataset, group_by))))
    firsts = [np.unique(numbers, return_index=True)[1][numbers] for numbers in shared]
    links = [np.column_stack([rows, first]) for first in firsts]
    links.append(np.array([(row, group[0]) for group in together for row in group], np.intp).reshape(-1, 2))
    return linked(len(dataset), *np.concatenate(links).T)


def linked(count: int, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """A number for each of `count` things, equal for those that a chain of links joins."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(starts), bool), (starts, ends)), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def item_numbers(dataset: Dataset) -> np.ndarray:
    """A number for each row, equal for spellings of one item. A row with no item has its own."""
    return _numbers(map(label_key, dataset.items))


def suggest_group(dataset: Dataset) -> str | None:
    """A column, such as sender_id, whose photos are likely to share a background."""
    for heading, values in dataset.columns.items():
        if _GROUP_WORDS.search(heading.lower()):
            counts = Counter(_key(values[rows[0]]) for rows in dataset.photo_rows)
            del counts[""]
            if len(counts) >= _FEWEST_GROUPS and 1 < max(counts.values()) <= len(dataset.photos) / 2:
                return heading
    return None


def _key(value: str) -> str:
    return "" if is_blank(value) else label_key(value)


def _column(dataset: Dataset, name: str) -> list[str]:
    for heading, values in dataset.columns.items():
        if label_key(heading) == label_key(name):
            return values
    if dataset.columns:
        cause = _("The dataset has no column “{name}” to keep photos together by; choose from {columns}.")
    else:
        cause = _("The dataset has no column “{name}” to keep photos together by; it has only labels.")
    raise DatasetError(cause.format(name=name, columns=", ".join(dataset.columns)))


def _numbers(values: Iterable[Hashable]) -> np.ndarray:
    """An empty value equals no other."""
    seen: dict[Hashable, int] = {}
    return np.array(
        [seen.setdefault(value or (row,), len(seen)) for row, value in enumerate(values)], np.intp
    )


def _identical_files(dataset: Dataset) -> np.ndarray:
    """A number for each photo. Only files of equal size are read."""
    sizes, hashes = [0] * len(dataset.photos), [""] * len(dataset.photos)
    for photo, path in enumerate(dataset.photos):
        with suppress(OSError):
            sizes[photo] = path.stat().st_size
    counts = Counter(filter(None, sizes))
    for photo, path in enumerate(dataset.photos):
        if counts[sizes[photo]] > 1:
            with suppress(OSError):
                hashes[photo] = content_hash(path)
    return _numbers(hashes)
