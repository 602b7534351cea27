"""Faults of whole photos: copies that disagree or cross splits, and photos of no garment."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from fashion_browser.curation.audit.findings import CATEGORY_TARGET, Kind, ranked
from fashion_browser.curation.audit.labels.label_check import Guesses
from fashion_browser.datasets.dataset import UNKNOWN, Dataset

_CONFLICT_SCORE = 0.995
_ATTRIBUTE_CONFLICT_SCORE = 0.9
_OTHER_GARMENT_DISCOUNT = 0.7
_LEAK_SCORE = 0.99
_NO_GARMENT_SCORE = 0.95
_SAME_GARMENT_OVERLAP = 0.3
# The copy in the last of these stays, so that scores on the test split remain comparable.
_SPLIT_ORDER = ("train", "val", "gallery", "query", "test")


def rank_copies(
    dataset: Dataset,
    sizes: np.ndarray,
    groups: Sequence[np.ndarray],
    guesses: Mapping[int, Guesses],
    tag_columns: np.ndarray,
) -> Iterator[np.ndarray]:
    for rows in groups:
        yield from _leaks(dataset, rows)
        for target, guessed in guesses.items():
            yield from _choice_conflicts(dataset, sizes, rows, target, guessed)
        flags = dataset.attributes[np.ix_(rows, tag_columns)]
        for lacking, tag in zip(*np.nonzero((flags == 0) & (flags == 1).any(axis=0)), strict=True):
            row, other = rows[lacking], rows[flags[:, tag].argmax()]
            if same_garment(dataset, sizes, row, other):
                yield ranked(Kind.TAG_CONFLICT, [row], _ATTRIBUTE_CONFLICT_SCORE, tag_columns[tag], True)


def rank_garmentless(dataset: Dataset, rows: np.ndarray, garment_chances: np.ndarray) -> np.ndarray:
    """A class such as "Shoes" is meant to hold no garments, so its photos score low."""
    without = garment_chances < 0.5
    classes = dataset.categories[rows] + 1
    others_without = np.bincount(classes, without)[classes] - without
    usual = others_without / np.bincount(classes)[classes] * (dataset.categories[rows] != UNKNOWN)
    score = _NO_GARMENT_SCORE * (1 - 2 * garment_chances) * np.maximum(1 - 1.5 * usual, 0.05)
    return ranked(Kind.NO_GARMENT, rows[without], score[without])


def same_garment(dataset: Dataset, sizes: np.ndarray, row: int, other: int) -> bool:
    """False where two copies' boxes mark different garments, such as the top and the skirt of an outfit."""
    boxes = dataset.boxes[[row, other]]
    if np.isnan(boxes).any():
        return True
    if sizes[[row, other]].all():
        boxes = boxes / np.tile(sizes[[row, other]], 2)
    shared = np.maximum(boxes[:, 2:].min(axis=0) - boxes[:, :2].max(axis=0), 0).prod()
    return bool(shared >= _SAME_GARMENT_OVERLAP * ((boxes[:, 2:] - boxes[:, :2]).prod(axis=1).sum() - shared))


def _leaks(dataset: Dataset, rows: np.ndarray) -> Iterator[np.ndarray]:
    order = {row: _SPLIT_ORDER.index(dataset.splits[row]) for row in rows.tolist() if dataset.splits[row]}
    if order:
        kept = max(order, key=order.__getitem__)
        yield ranked(Kind.LEAK, [row for row in order if order[row] != order[kept]], _LEAK_SCORE, kept)


def _choice_conflicts(
    dataset: Dataset, sizes: np.ndarray, rows: np.ndarray, target: int, guessed: Guesses
) -> Iterator[np.ndarray]:
    """The copies that differ from the commonest label or, in a tie, from the least suspect."""
    rows = rows[guessed.given[rows] != UNKNOWN]
    votes = Counter(guessed.given[rows].tolist())
    if len(votes) < 2:
        return
    trusted = min(rows, key=lambda row: (-votes[guessed.given[row]], np.nan_to_num(guessed.suspicion[row])))
    for row in rows[guessed.given[rows] != guessed.given[trusted]]:
        score = _CONFLICT_SCORE if target == CATEGORY_TARGET else _ATTRIBUTE_CONFLICT_SCORE
        if not same_garment(dataset, sizes, row, trusted):
            # One file with a row for each garment is no conflict, and its attributes are bound to differ.
            if dataset.paths[row] == dataset.paths[trusted] or target != CATEGORY_TARGET:
                continue
            score *= _OTHER_GARMENT_DISCOUNT
        yield ranked(Kind.CHOICE_CONFLICT, [row], score, target, guessed.given[trusted])
