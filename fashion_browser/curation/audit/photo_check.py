"""Faults of whole photos: copies that disagree or cross splits, and photos of no garment."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from fashion_browser.curation.audit.findings import CATEGORY_TARGET, ChoicePredictions, Fault, ranked
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.garments import CLOTHES, Box
from fashion_browser.library.search.sentences import kinds_named

_CONFLICT_SCORE = 0.995
_ATTRIBUTE_CONFLICT_SCORE = 0.9
_OTHER_GARMENT_DISCOUNT = 0.7
_LEAK_SCORE = 0.99
_NO_GARMENT_SCORE = 0.95
_SAME_GARMENT_OVERLAP = 0.3
_SAME_BOX_OVERLAP = 0.8  # Among several boxes, where a coat and its dress overlap much.
# The copy in the last of these stays, so that scores on the test split remain comparable.
_SPLIT_ORDER = ("train", "val", "gallery", "query", "test")


def counterparts(
    dataset: Dataset, sizes: np.ndarray, groups: Sequence[np.ndarray], several: bool
) -> dict[int, np.ndarray]:
    """Returns each row with its copies' rows. With `several` boxes a photo, takes each copy's closest box."""
    if not several:
        return {row: rows for rows in groups if len(rows) > 1 for row in rows.tolist()}
    by_row = {}
    for rows in groups:
        photos = dataset.photo_of[rows]
        copies = [rows[photos == photo].tolist() for photo in np.unique(photos)]
        for row in rows.tolist() if len(copies) > 1 else ():
            closeness = partial(_overlap, dataset, sizes, row)
            by_row[row] = np.array([row if row in copy else max(copy, key=closeness) for copy in copies])
    return by_row


def rank_copies(
    dataset: Dataset,
    sizes: np.ndarray,
    copies: Mapping[int, np.ndarray],
    choices: Mapping[int, ChoicePredictions],
    tag_columns: np.ndarray,
    several: bool,
) -> Iterator[np.ndarray]:
    """Ranks the copies that lie in different splits, and those whose labels disagree."""
    if several:
        photos = {tuple(dataset.photo_of[rows].tolist()) for rows in copies.values()}
        whole = {tuple(dataset.photo_rows[photo][0] for photo in group) for group in photos}
        overlap = partial(_overlap, dataset, sizes)
        groups = {
            tuple(other for other in rows.tolist() if overlap(row, other) >= _SAME_BOX_OVERLAP)
            for row, rows in copies.items()
        }
    else:
        whole = groups = {tuple(rows.tolist()) for row, rows in copies.items() if row == rows[0]}
    for rows in map(np.array, sorted(whole)):
        yield from _leaks(dataset, rows)
    for rows in (np.array(group) for group in sorted(groups) if len(group) > 1):
        for target, guesses in choices.items():
            yield from _choice_conflicts(dataset, sizes, rows, target, guesses)
        tags = dataset.attributes[np.ix_(rows, tag_columns)]
        for lacking, tag in zip(*np.nonzero((tags == 0) & (tags == 1).any(axis=0)), strict=True):
            row, other = rows[lacking], rows[tags[:, tag].argmax()]
            if same_garment(dataset, sizes, row, other):
                yield ranked(Fault.TAG_CONFLICT, [row], _ATTRIBUTE_CONFLICT_SCORE, tag_columns[tag], True)


def rank_garmentless(dataset: Dataset, rows: np.ndarray, garment_chances: np.ndarray) -> np.ndarray:
    """Ranks the photos with nothing to wear. They score low in a class where that is usual.

    A class whose name is of no clothes, such as Umbrellas, needs only a few such photos, or to be small.
    """
    without = garment_chances < 0.5
    classes = dataset.categories[rows] + 1
    names_clothes = [not CLOTHES.keys().isdisjoint(kinds_named(name)) for name in dataset.schema.categories]
    is_other = ~np.array([True, *names_clothes])[classes]
    others_without = np.bincount(classes, without)[classes] - without + is_other
    usual = others_without / np.bincount(classes)[classes] * (dataset.categories[rows] != UNKNOWN)
    allowance = np.where(is_other, 15, 1.5) * usual
    score = _NO_GARMENT_SCORE * (1 - 2 * garment_chances) * np.maximum(1 - allowance, 0.05)
    return ranked(Fault.NO_GARMENT, rows[without], score[without])


def same_garment(dataset: Dataset, sizes: np.ndarray, row: int, other: int) -> bool:
    """Returns False where two copies' boxes mark different garments, such as a top and a skirt."""
    unboxed = np.isnan(dataset.boxes[[row, other]]).any()
    return bool(unboxed or _overlap(dataset, sizes, row, other) >= _SAME_GARMENT_OVERLAP)


def _overlap(dataset: Dataset, sizes: np.ndarray, row: int, other: int) -> float:
    """Returns the IoU of two rows' boxes, in shares of their photos, since a copy may have another size."""
    boxes = np.nan_to_num(dataset.boxes[[row, other]])
    if sizes[[row, other]].all():
        boxes = boxes / np.tile(sizes[[row, other]], 2)
    return Box(*boxes[0].tolist()).iou(Box(*boxes[1].tolist()))


def _leaks(dataset: Dataset, rows: np.ndarray) -> Iterator[np.ndarray]:
    order = {row: _SPLIT_ORDER.index(dataset.splits[row]) for row in rows.tolist() if dataset.splits[row]}
    if order:
        kept = max(order, key=order.__getitem__)
        yield ranked(Fault.LEAK, [row for row in order if order[row] != order[kept]], _LEAK_SCORE, kept)


def _choice_conflicts(
    dataset: Dataset, sizes: np.ndarray, rows: np.ndarray, target: int, guesses: ChoicePredictions
) -> Iterator[np.ndarray]:
    """Ranks the copies that differ from the commonest label or, in a tie, from the least suspect."""
    rows = rows[guesses.given[rows] != UNKNOWN]
    votes = Counter(guesses.given[rows].tolist())
    if len(votes) < 2:
        return
    trusted = min(rows, key=lambda row: (-votes[guesses.given[row]], np.nan_to_num(guesses.suspicion[row])))
    for row in rows[guesses.given[rows] != guesses.given[trusted]]:
        score = _CONFLICT_SCORE if target == CATEGORY_TARGET else _ATTRIBUTE_CONFLICT_SCORE
        if not same_garment(dataset, sizes, row, trusted):
            # One file with a row for each garment is no conflict, and its attributes are bound to differ.
            if dataset.paths[row] == dataset.paths[trusted] or target != CATEGORY_TARGET:
                continue
            score *= _OTHER_GARMENT_DISCOUNT
        yield ranked(Fault.CHOICE_CONFLICT, [row], score, target, guesses.given[trusted])
