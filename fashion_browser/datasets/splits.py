"""Seeded, stratified splits that keep related photos on one side."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from fashion_browser.datasets.dataset import UNKNOWN, Dataset, rows_by_number
from fashion_browser.datasets.values import is_blank
from fashion_browser.errors import DatasetError
from fashion_browser.files import content_hash
from fashion_browser.garments import label_key
from fashion_browser.translation import _

RowGroups = Iterable[Sequence[int] | np.ndarray]
# "Product group" and "style name" are classes, and hold far too many photos to keep together.
_GROUP_WORDS = re.compile(
    r"sender|photographer|author|owner|user|seller|contributor|person|shoot|session|batch"
    r"|^group\W?_?(id)?$|(product|style|model)\W?_?(code|id|no|number)$"
)
_FEWEST_GROUPS = 8


def related_photos(dataset: Dataset, together: RowGroups = (), group_by: str | None = None) -> np.ndarray:
    """Returns a group number for each row, from 0, equal for rows that a chain of links joins.

    Links are one photo, identical files, one item, one value in the column `group_by`, and each list of rows
    in `together`.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    rows = np.arange(len(dataset))
    shared = [_identical_files(dataset)[dataset.photo_of], item_numbers(dataset)]
    if group_by is not None:
        shared.append(_number_distinct(map(_group_key, _column(dataset, group_by))))
    firsts = [np.unique(numbers, return_index=True)[1][numbers] for numbers in shared]
    links = [np.column_stack([rows, first]) for first in firsts]
    links.append(np.array([(row, group[0]) for group in together for row in group], np.intp).reshape(-1, 2))
    starts, ends = np.concatenate(links).T
    graph = coo_array((np.ones(len(starts), bool), (starts, ends)), shape=(len(dataset), len(dataset)))
    return connected_components(graph, directed=False)[1]


def item_numbers(dataset: Dataset) -> np.ndarray:
    """Returns a number for each row, equal for spellings of one item. A row with no item shares none."""
    return _number_distinct(map(label_key, dataset.items))


def chosen_group(dataset: Dataset) -> str | None:
    """Returns the column that a person has chosen to keep photos together by, if it is still there."""
    wanted = label_key(dataset.options.group_by or "")
    return next((heading for heading in dataset.columns if wanted and label_key(heading) == wanted), None)


def choose_group(dataset: Dataset, column: str | None) -> Dataset:
    """Returns the dataset with this column, or none, chosen to keep photos together by."""
    return replace(dataset, options=replace(dataset.options, group_by=column or ""))


def suggest_group(dataset: Dataset) -> str | None:
    """Returns the column to keep photos together by: the set-up's, or else one such as sender_id."""
    if dataset.options.group_by == "" or chosen_group(dataset):
        return chosen_group(dataset)
    for heading, values in dataset.columns.items():
        if _GROUP_WORDS.search(heading.lower()):
            counts = Counter(_group_key(values[rows[0]]) for rows in dataset.photo_rows)
            del counts[""]
            if len(counts) >= _FEWEST_GROUPS and 1 < max(counts.values()) <= len(dataset.photos) / 2:
                return heading
    return None


def _group_key(value: str) -> str:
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


def _number_distinct(values: Iterable[Hashable]) -> np.ndarray:
    """Returns a number for each value, equal for equal ones. An empty value equals no other."""
    numbers: dict[Hashable, int] = {}
    keys = (value or (row,) for row, value in enumerate(values))
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.intp)


def file_sizes(paths: Sequence[Path]) -> list[int]:
    """Returns each file's size, or 0 for one that can't be reached."""
    sizes = [0] * len(paths)
    for index, path in enumerate(paths):
        with suppress(OSError):
            sizes[index] = path.stat().st_size
    return sizes


def _identical_files(dataset: Dataset) -> np.ndarray:
    """Returns a number for each photo, equal for identical files. Only files of equal size are read."""
    sizes, hashes = file_sizes(dataset.photos), [""] * len(dataset.photos)
    counts = Counter(filter(None, sizes))
    for photo, path in enumerate(dataset.photos):
        if counts[sizes[photo]] > 1:
            with suppress(OSError):
                hashes[photo] = content_hash(path)
    return _number_distinct(hashes)


DEFAULT_SHARES = {"train": 0.7, "val": 0.15, "test": 0.15}
_UNEVEN = 1 / 3  # Of a split's wanted size: a larger miss is worth a word.
# In the order in which a model meets them. Queries share their items with the gallery by design.
_SIDES = {"train": 0, "val": 1, "test": 2, "query": 2, "gallery": 2}


def fill_splits(
    dataset: Dataset, seed: int = 0, group_by: str | None = None, together: RowGroups = ()
) -> Dataset:
    """Gives every row a split, and never moves a row out of val, test, query or gallery.

    Without a val split one is taken from train, and a test split too where nothing at all is held out.
    `related_photos` stay on one side. A class too small to share goes to train.
    """
    given = set(dataset.splits)
    wanted = {name: share for name, share in DEFAULT_SHARES.items() if name == "train" or name not in given}
    if given - {"", "train"} and "train" in given:
        wanted.pop("test", None)
    splits = np.array(dataset.splits, object)
    held_out = (splits != "") & (splits != "train")
    by_photo = np.full(len(dataset.photos), "", object)
    by_photo[dataset.photo_of[held_out]] = splits[held_out]
    splits = np.where(held_out | (by_photo[dataset.photo_of] == ""), splits, by_photo[dataset.photo_of])
    complete = "" not in given and (len(wanted) == 1 or "train" not in given)
    if not complete or group_by is not None:  # A column that isn't there is an error either way.
        numbers = related_photos(dataset, together, group_by)
        if not complete:
            _assign_splits(splits, numbers, _strata(dataset), wanted, seed)
    return replace(dataset, splits=splits.tolist())


def split_again(
    dataset: Dataset,
    seed: int = 0,
    group_by: str | None = None,
    together: RowGroups = (),
    shares: Mapping[str, float] = DEFAULT_SHARES,
) -> Dataset:
    """Returns the dataset with new splits, whatever it had. `shares` starts with train."""
    splits = np.full(len(dataset), "", object)
    wanted = {name: share for name, share in shares.items() if share > 0}
    _assign_splits(splits, related_photos(dataset, together, group_by), _strata(dataset), wanted, seed)
    return replace(dataset, splits=splits.tolist())


def uneven_split_note(
    dataset: Dataset, group_by: str | None = None, shares: Mapping[str, float] = DEFAULT_SHARES
) -> str:
    """Returns a sentence if a new split is far from the shares that were asked for, and otherwise none."""
    counts, total = Counter(dataset.splits[rows[0]] for rows in dataset.photo_rows), len(dataset.photos)
    sizes = {split: share * total for split, share in shares.items()}
    if all(abs(counts[split] - size) < max(_UNEVEN * size, 2) for split, size in sizes.items()):
        return ""
    if group_by:
        note = _("With the photos of each “{column}” kept together, the split is {got}, and not {wanted}.")
    else:
        note = _("With related photos kept together, the split is {got}, and not {wanted}.")
    got = " / ".join(f"{counts[split]:,}" for split in shares)
    wanted = " / ".join(f"{round(size):,}" for size in sizes.values())
    return note.format(column=group_by, got=got, wanted=wanted)


def counts_by_split(dataset: Dataset) -> dict[str, np.ndarray]:
    """Returns the annotations in each category, for each split that is used, "" among them."""
    splits, labelled = np.array(dataset.splits), dataset.categories != UNKNOWN
    known = dataset.categories[labelled]
    count, used = len(dataset.schema.categories), [name for name in (*_SIDES, "") if name in splits]
    return {name: np.bincount(known[splits[labelled] == name], minlength=count) for name in used}


def leaks(dataset: Dataset, group_by: str | None = None, together: RowGroups = ()) -> list[np.ndarray]:
    """Returns the rows of each set of related photos that lies on more than one side."""
    groups = rows_by_number(related_photos(dataset, together, group_by))
    sides = [_SIDES.get(split) for split in dataset.splits]
    return [rows for rows in groups if len({sides[row] for row in rows} - {None}) > 1]


def without_leaks(dataset: Dataset, group_by: str | None = None, together: RowGroups = ()) -> Dataset:
    """Moves each leak to its earliest side, so that what stays held out is new to earlier models too."""
    splits = np.array(dataset.splits, object)
    for rows in leaks(dataset, group_by, together):
        splits[rows] = min(filter(None, splits[rows]), key=_SIDES.__getitem__)
    return replace(dataset, splits=splits.tolist())


def scored_split(dataset: Dataset) -> str:
    """Returns the split to report on: test, or val where the dataset has none."""
    return "test" if "test" in dataset.splits else "val"


def _assign_splits(
    splits: np.ndarray, numbers: np.ndarray, strata: np.ndarray, shares: Mapping[str, float], seed: int
) -> None:
    free, names = [], list(shares)
    for rows in rows_by_number(numbers):
        if held_out := [split for split in splits[rows] if split not in ("", "train")]:
            splits[rows[splits[rows] == ""]] = held_out[0]
        else:
            free.append(rows)
    for rows, choice in zip(free, _assign_groups(free, strata, list(shares.values()), seed), strict=True):
        splits[rows] = names[choice]


def _strata(dataset: Dataset) -> np.ndarray:
    """Returns each row's stratum: its category or, without one, its rarest attribute."""
    strata = dataset.categories.astype(np.intp)
    rows = np.flatnonzero(strata == UNKNOWN)
    if len(rows) and dataset.schema.attributes:
        present = dataset.attributes[rows] == 1
        order = np.argsort(present.sum(axis=0), kind="stable")
        rarest = len(dataset.schema.categories) + order[present[:, order].argmax(axis=1)]
        strata[rows] = np.where(present.any(axis=1), rarest, UNKNOWN)
    return strata + 1


def _assign_groups(groups: list[np.ndarray], strata: np.ndarray, shares: list[float], seed: int) -> list[int]:
    """Returns a split for each group: largest first, the one where its classes most lack their share."""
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
