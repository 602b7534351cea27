"""What a format couldn't hold, found by reading back what was written."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from pathlib import Path

import numpy as np

from fashion_browser.datasets.classes import in_schema
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.values import label_key
from fashion_browser.datasets.writing.differences import Differences
from fashion_browser.datasets.writing.labels import has_telling_ids
from fashion_browser.datasets.writing.revision import Unit
from fashion_browser.garments import Visibility
from fashion_browser.translation import _
from fashion_browser.wording import listed, photo_count, plural


def describe_losses(
    dataset: Dataset, copies: Mapping[Path, Path], written: Dataset, title: str, unit: Unit, afresh: bool
) -> list[str]:
    """`copies` are the files that the written labels name in place of the photos."""
    written = in_schema(written, dataset.schema, label_key)
    partners = _pairs(dataset, [copies.get(path, path) for path in dataset.paths], written)
    kept, read = dataset.take(list(partners)), written.take(list(partners.values()))
    several = len(dataset) > len(dataset.photos)
    losses = [
        sentence.format(format=title, names=listed(names), count=_count(int(flags.sum()), several))
        for sentence, flags, names in _kinds_of_loss(kept, read, afresh, afresh and has_telling_ids(dataset))
        if flags.any()
    ]
    there = set(written.paths)
    missing = np.array([copies.get(path, path) not in there for path in dataset.photos])
    left_out = ~missing[dataset.photo_of] & ~dataset.bare
    left_out[list(partners)] = False
    unplaced = left_out & (np.isnan(dataset.boxes[:, 0]) | (dataset.categories < 0))
    unplaced &= unit == "annotation"
    counts = {
        _("{format} can't hold an annotation that lacks a box or a category ({count})."): unplaced.sum(),
        _("{format} can't hold more than one annotation a photo, so others are left out ({count})."): (
            left_out & ~unplaced
        ).sum(),
        _("{format} can't hold crowd regions ({count})."): _crowds(dataset) - _crowds(written),
    }
    losses += [text.format(format=title, count=_count(int(n), True)) for text, n in counts.items() if n > 0]
    if missing.any():
        text = _("Some photos won't read back, as they are missing or can't be told apart ({count}).")
        losses.append(text.format(count=photo_count(int(missing.sum()))))
    return losses


def _count(count: int, annotations: bool) -> str:
    return plural("{count} annotation", "{count} annotations", count) if annotations else photo_count(count)


def _crowds(dataset: Dataset) -> int:
    return sum(len(dataset.crowds.get(path, ())) for path in dataset.photos)


def _pairs(dataset: Dataset, photos: list[Path], written: Dataset) -> dict[int, int]:
    """For a row, the one that it became. A format may sort a photo's rows, or leave some out."""

    def corners(each: Dataset) -> list[tuple[float, ...]]:
        return list(map(tuple, np.nan_to_num(each.boxes + 0.25).round().tolist()))

    clues: list[Callable[[Dataset], list[Hashable]]] = [
        lambda each: list(zip(each.categories.tolist(), corners(each), each.splits, strict=True)),
        lambda each: list(zip(each.categories.tolist(), corners(each), strict=True)),
        lambda each: each.categories.tolist(),
        lambda each: [0] * len(each),
    ]
    partners: dict[int, int] = {}
    for clue in clues:
        taken, waiting = set(partners.values()), dict[Hashable, list[int]]()
        if len(taken) == min(len(dataset), len(written)):
            break
        for row, key in reversed(list(enumerate(zip(written.paths, clue(written), strict=True)))):
            if row not in taken:
                waiting.setdefault(key, []).append(row)
        for row, key in enumerate(zip(photos, clue(dataset), strict=True)):
            if row not in partners and waiting.get(key):
                partners[row] = waiting[key].pop()
    return dict(sorted(partners.items()))


def _kinds_of_loss(
    dataset: Dataset, read: Dataset, afresh: bool, ids_matter: bool
) -> Iterator[tuple[str, np.ndarray, list[str]]]:
    lost = Differences.between(read, dataset)
    categories = dict.fromkeys(
        dataset.category(row) or "–" for row in np.flatnonzero(lost.categories).tolist()
    )
    yield _("{format} can't hold the category {names} ({count})."), lost.categories, list(categories)
    groups = [
        group.name for group, flags in zip(dataset.schema.groups, lost.groups, strict=True) if flags.any()
    ]
    yield _("{format} can't hold attributes in {names} ({count})."), lost.attributes, groups
    boxed, outlined = (
        ~np.isnan(read.boxes[:, 0]),
        np.array([each is not None for each in read.outlines], bool),
    )
    drawn = lost.outlines & np.array([each is not None for each in dataset.outlines], bool)
    marks = lost.visibility & ~lost.points.any(axis=1, keepdims=True)
    hidden, splits = dataset.visibility == Visibility.HIDDEN, np.array(dataset.splits, str)
    plain = {
        _("{format} can't hold boxes ({count})."): lost.boxes & ~boxed,
        _("{format} can't hold a box that differs from its outline's ({count})."): lost.boxes & boxed,
        _("{format} can't hold outlines ({count})."): drawn & ~outlined,
        _("{format} can't hold an outline exactly, so it becomes one polygon ({count})."): drawn & outlined,
        _("{format} can't hold some or all of the landmarks ({count})."): lost.points.any(axis=1),
        _("{format} can't hold that a landmark is hidden, so it becomes visible ({count})."): (
            marks & hidden
        ).any(axis=1),
        _("{format} can't hold the difference between an absent landmark and an unlabelled one ({count})."): (
            marks & ~hidden
        ).any(axis=1),
        _("{format} can't hold keypoints other than the eight landmarks ({count})."): lost.keypoints,
        _("{format} can't hold that an annotation is model-labelled ({count})."): lost.model_labelled,
        _("{format} can't hold the annotations' ids ({count})."): (
            (np.array(dataset.ids) != np.array(read.ids)) & ~dataset.bare & (ids_matter)
        ),
        _("{format} can't hold a photo with no split, so it goes to train ({count})."): lost.splits
        & (splits == ""),
    }
    yield from ((sentence, flags, []) for sentence, flags in plain.items())
    moved = lost.splits & (splits != "")
    yield _("{format} can't hold the split {names} ({count})."), moved, np.unique(splits[moved]).tolist()
    yield _("{format} can't hold which item a photo shows ({count})."), lost.items, []
    for heading, flags in lost.columns.items() if afresh else ():  # A source keeps its own.
        yield _("{format} can't hold the column {names} ({count})."), flags, [heading]
