"""Seeded, stratified splits that keep related photos on one side."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.text import is_blank, label_key
from fashion_browser.errors import DatasetError
from fashion_browser.files import content_hash

_SHARES = {"train": 0.7, "val": 0.15, "test": 0.15}
_GROUP_WORDS = re.compile(
    r"sender|photographer|author|owner|user|seller|contributor|person|shoot|session|group|batch"
)
_FEWEST_GROUPS = 8


def with_splits(
    dataset: Dataset, seed: int = 0, group_by: str | None = None, together: Iterable[Sequence[int]] = ()
) -> Dataset:
    """Gives every row a split, and never moves a row out of val, test, query or gallery.

    Without a val split one is taken from train, and a test split too where nothing at all is held out.
    Identical files, photos of one item, rows with one value in the column `group_by`, and each list of rows
    in `together` stay on one side. A class too small to share goes to train.
    """
    keys = _group_keys(dataset, group_by)
    given = set(dataset.splits)
    wanted = [name for name in _SHARES if name == "train" or name not in given]
    if given - {"", "train"} and "train" in given:
        wanted = [name for name in wanted if name != "test"]
    if "" not in given and (wanted == ["train"] or "train" not in given):
        return dataset
    splits = np.array(dataset.splits, object)
    free = []
    for rows in _related_rows(dataset, keys, together):
        held = [split for split in splits[rows] if split not in ("", "train")]
        if held:
            splits[[row for row in rows if not splits[row]]] = held[0]
        else:
            free.append(rows)
    for rows, choice in zip(
        free, _deal(free, _strata(dataset), [_SHARES[name] for name in wanted], seed), strict=True
    ):
        splits[rows] = wanted[choice]
    return replace(dataset, splits=splits.tolist())


def scored_split(dataset: Dataset) -> str:
    """The split to report on: test, or val where the dataset has none."""
    return "test" if "test" in dataset.splits else "val"


def suggest_group(dataset: Dataset) -> str | None:
    """A column, such as sender_id, whose photos are likely to share a background."""
    for heading, values in dataset.columns.items():
        counts = Counter(value for value in values if not is_blank(value))
        divisible = len(counts) >= _FEWEST_GROUPS and 1 < max(counts.values()) <= len(values) / 2
        if divisible and _GROUP_WORDS.search(heading.lower()):
            return heading
    return None


def _group_keys(dataset: Dataset, group_by: str | None) -> list[str]:
    if group_by is None:
        return []
    for heading, values in dataset.columns.items():
        if label_key(heading) == label_key(group_by):
            return ["" if is_blank(value) else value.casefold() for value in values]
    choices = f"choose from {', '.join(dataset.columns)}" if dataset.columns else "it has only labels"
    raise DatasetError(f"The dataset has no column “{group_by}” to keep photos together by; {choices}.")


def _related_rows(dataset: Dataset, keys: list[str], together: Iterable[Sequence[int]]) -> list[list[int]]:
    from scipy.cluster.hierarchy import DisjointSet

    items = [item.casefold() for item in dataset.items]
    sets = DisjointSet(range(len(dataset)))
    for rows in (*_equal_rows(keys), *_equal_rows(items), *_identical_files(dataset), *together):
        for row in rows[1:]:
            sets.merge(int(rows[0]), int(row))
    return sorted(sorted(rows) for rows in sets.subsets())


def _equal_rows(values: Iterable[Hashable]) -> list[list[int]]:
    rows = defaultdict(list)
    for row, value in enumerate(values):
        if value:
            rows[value].append(row)
    return [group for group in rows.values() if len(group) > 1]


def _identical_files(dataset: Dataset) -> list[list[int]]:
    """Only files of equal size are read."""
    sizes, hashes = [0] * len(dataset), [""] * len(dataset)
    for row, path in enumerate(dataset.paths):
        with suppress(OSError):
            sizes[row] = path.stat().st_size
    for row in (row for rows in _equal_rows(sizes) for row in rows):
        with suppress(OSError):
            hashes[row] = content_hash(dataset.paths[row])
    return _equal_rows(hashes)


def _strata(dataset: Dataset) -> np.ndarray:
    """A photo's category or, without one, its rarest attribute."""
    strata = dataset.categories.astype(np.intp)
    rows = np.flatnonzero(strata == UNKNOWN)
    if len(rows) and dataset.schema.attributes:
        present = dataset.attributes[rows] == 1
        order = np.argsort(present.sum(axis=0), kind="stable")
        rarest = len(dataset.schema.categories) + order[present[:, order].argmax(axis=1)]
        strata[rows] = np.where(present.any(axis=1), rarest, UNKNOWN)
    return strata + 1


def _deal(groups: list[list[int]], strata: np.ndarray, shares: list[float], seed: int) -> list[int]:
    """Large groups first, each to the split in which its classes are furthest from their share."""
    members = [np.unique(strata[rows], return_counts=True) for rows in groups]
    totals = np.bincount(strata[[row for rows in groups for row in rows]], minlength=1)
    targets = np.outer(np.array(shares) / sum(shares), totals)
    filled = np.zeros_like(targets)
    random = np.random.default_rng(seed)
    sizes = np.array([len(rows) for rows in groups]) * random.uniform(0.7, 1.3, len(groups))
    choices = [0] * len(groups)
    for index in np.argsort(-sizes, kind="stable"):
        classes, counts = members[index]
        if filled[0, classes].all():  # Otherwise train has yet to see one of its classes.
            fullness = (filled[:, classes] + counts / 2) / targets[:, classes]
            choices[index] = int((fullness @ (counts / np.sqrt(totals[classes]))).argmin())
        filled[choices[index], classes] += counts
    # Even a handful of photos should leave something to validate and to test on.
    for split in sorted(set(range(1, len(shares))) - set(choices)):
        for index in np.argsort(sizes, kind="stable"):
            classes, counts = members[index]
            if choices[index] == 0 and (filled[0, classes] > counts).all():
                choices[index] = split
                filled[0, classes] -= counts
                break
    return choices
