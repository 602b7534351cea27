"""What a format couldn't hold, found by reading back what was written."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from fashion_browser.datasets.classes import in_schema
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.differences import Differences
from fashion_browser.datasets.names import label_key
from fashion_browser.datasets.rows import category_of
from fashion_browser.datasets.text import counted
from fashion_browser.garments import Visibility
from fashion_browser.wording import listed


def describe_losses(
    dataset: Dataset, photos: Sequence[Path], written: Dataset, format_title: str
) -> list[str]:
    """`photos` are the files that the written labels name, one for each row of `dataset`."""
    rows, partners = _pairs(dataset, photos, written)
    kept = dataset if len(rows) == len(dataset) else dataset.take(rows)
    lost = Differences.between(in_schema(written.take(partners), dataset.schema, label_key), kept)
    losses = [
        f"{format_title} can't hold {what} ({counted(int(flags.sum()), 'photo')})."
        for what, flags in _kinds_of_loss(kept, lost)
        if flags.any()
    ]
    if missing := len(dataset) - len(rows):
        losses.append(f"{counted(missing, 'row')} won't read back: a photo is missing, or is listed twice.")
    return losses


def _pairs(dataset: Dataset, photos: Sequence[Path], written: Dataset) -> tuple[list[int], list[int]]:
    """Rows of one photo pair up in order, but within their split first, since a format may sort by it."""
    waiting = defaultdict(list)
    for row, path in enumerate(written.paths):
        waiting[path].append(row)
    rows, partners = [], []
    for row, path in enumerate(photos):
        if candidates := waiting[path]:
            same_split = (other for other in candidates if written.splits[other] == dataset.splits[row])
            rows.append(row)
            partners.append(next(same_split, candidates[0]))
            candidates.remove(partners[-1])
    return rows, partners


def _kinds_of_loss(dataset: Dataset, lost: Differences) -> Iterator[tuple[str, np.ndarray | np.bool_]]:
    names = dict.fromkeys(
        category_of(dataset, row) or "none" for row in np.flatnonzero(lost.categories).tolist()
    )
    yield f"the category {listed(list(names))}", lost.categories
    groups = [
        group.name for group, flags in zip(dataset.schema.groups, lost.groups, strict=True) if flags.any()
    ]
    yield f"attributes in {listed(groups)}", lost.attributes
    yield "boxes", lost.boxes
    yield "some or all of the landmarks", lost.points.any(axis=1)
    marks = lost.visibility & ~lost.points.any(axis=1, keepdims=True)
    hidden = dataset.visibility == Visibility.HIDDEN
    yield "that a landmark is hidden, so it becomes visible", (marks & hidden).any(axis=1)
    yield "the difference between an absent landmark and an unlabelled one", (marks & ~hidden).any(axis=1)
    splits = np.array(dataset.splits)
    yield "a photo with no split, so it goes to train", lost.splits & (splits == "")
    yield (
        f"the split {listed(np.unique(splits[lost.splits & (splits != '')]).tolist())}",
        lost.splits & (splits != ""),
    )
    yield "which item a photo shows", lost.items
    for heading, flags in lost.columns.items():
        yield f"the column “{heading}”", flags
