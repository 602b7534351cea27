"""Judges boxes against each other, and against the pieces that the model finds.

What is usual in the dataset sets the standard: a kind that it never boxes isn't missed, and a class that the
model seldom finds isn't suspect for that.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, combinations

import numpy as np

from fashion_browser.curation.annotation_features import SAME_PIECE, FoundPiece
from fashion_browser.curation.audit.findings import NEUTRAL_SCORE, NONE, Fault, log_odds, ranked, sigmoid
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.values import label_key
from fashion_browser.garments import Box
from fashion_browser.inference.spaces import unit
from fashion_browser.library.search.neighbours import nearest

Pieces = Mapping[int, Sequence[FoundPiece]]  # By photo.

_DOUBLED, _DOUBLED_ACROSS_CLASSES = 0.55, 0.93  # IoUs. A coat's box can be close to that of its dress.
_SLIGHT = 0.3
_INSIDE = 0.85
_LEAST_FILL = 0.08
_LEAST_SPREAD = 0.12  # Of the log of a box's area over its piece's.
_VOTERS, _MOST_VOTERS = 7, 5000


def rank_doubled(dataset: Dataset, judged: np.ndarray, pieces: Pieces) -> Iterator[np.ndarray]:
    """Ranks doubled boxes. Of two on one garment, the suspect is the worse fit, or else the later."""
    for photo, rows in enumerate(dataset.photo_rows):
        boxes = {row: box for row in rows[judged[rows]].tolist() if (box := dataset.box(row))}
        matched = {piece.row for piece in pieces.get(photo, ())}
        for first, second in combinations(boxes, 2):
            same_class = dataset.categories[first] == dataset.categories[second]
            least = _DOUBLED if same_class else _DOUBLED_ACROSS_CLASSES
            overlap = boxes[first].iou(boxes[second])
            if overlap >= least and not (first in matched and second in matched):
                kept, doubled = (second, first) if second in matched else (first, second)
                score = np.interp(overlap, (least, 1), (0.85, 0.999) if same_class else (0.4, 0.9))
                yield ranked(Fault.DOUBLED_BOX, [doubled], score, kept)


class BoxCheck:
    """Finds missing, empty and loose boxes.

    `judged` masks the rows to check. `pooled` is each row's pooled vector, and `doubt` its category's score.
    """

    def __init__(
        self, dataset: Dataset, judged: np.ndarray, pieces: Pieces, pooled: np.ndarray, doubt: np.ndarray
    ) -> None:
        self._dataset, self._judged, self._pooled, self._doubt = dataset, judged, pooled, doubt
        self._pieces = {at: found for at, found in pieces.items() if judged[dataset.photo_rows[at]].any()}
        boxed = judged & ~np.isnan(dataset.boxes[:, 0]) & np.isin(dataset.photo_of, list(self._pieces))
        self._boxed, self._with_boxes = boxed, set(dataset.photo_of[boxed].tolist())
        all_pieces = chain.from_iterable(self._pieces.values())
        self._matched = matched = {piece.row: piece for piece in all_pieces if piece.row is not None}
        self._classes = classes = dataset.categories + 1
        self._boxes_of_class = np.bincount(classes[boxed], minlength=classes.max() + 1)
        self._kinds_of_class = Counter((classes[row], piece.kind) for row, piece in matched.items())
        self._matches_of_class = np.bincount(classes[list(matched)], minlength=classes.max() + 1)
        self._margins = self._usual_margins()

    def rank(self, doubled: set[int]) -> np.ndarray:
        entries = np.concatenate([ranked(Fault.UNBOXED, [], []), *self._faults(doubled)])
        # The model errs too, so a slight difference from it makes no suspect.
        faults = ~entries["blank"]
        entries["score"][faults] = np.interp(entries["score"][faults], (0, _SLIGHT, 1), (0, NEUTRAL_SCORE, 1))
        return entries

    def _faults(self, doubled: set[int]) -> Iterator[np.ndarray]:
        unboxed = []
        for photo, pieces in self._pieces.items():
            free = {index: piece for index, piece in enumerate(pieces) if piece.row is None}
            rows = self._dataset.photo_rows[photo]
            for row in rows[self._boxed[rows]].tolist():
                if row in self._matched:
                    position = [piece.row for piece in pieces].index(row)
                    yield from self._loose(row, position, self._matched[row])
                elif (index := self._piece_inside(row, free)) is not None:
                    yield from self._loose(row, index, free.pop(index))
                elif row not in doubled:
                    yield self._empty(row, pieces)
            unboxed += [(photo, at, piece) for at, piece in free.items() if not self._in_crowd(photo, piece)]
        yield from self._unboxed(unboxed)

    def _usual_margins(self) -> dict[int, tuple[float, float]]:
        """Returns each class's median and spread of `_margin`. NONE holds the whole dataset's."""
        margins = defaultdict(list)
        for row, piece in self._matched.items():
            for group in (self._classes[row], NONE):
                margins[group].append(self._margin(row, piece))
        usual = {group: np.percentile(some, (50, 84)) for group, some in margins.items() if len(some) >= 10}
        return {group: (mid, max(high - mid, _LEAST_SPREAD)) for group, (mid, high) in usual.items()}

    def _margin(self, row: int, piece: FoundPiece) -> float:
        """Returns the log of a box's area over its piece's."""
        return float(np.log(max(self._box(row).area, 1) / max(piece.box.area, 1)))

    def _fit(self, row: int, kind: str) -> float:
        """Returns how often this row's class is found as that kind. With no example, any kind fits."""
        group = self._classes[row]
        return (self._kinds_of_class[group, kind] + 0.5) / (self._matches_of_class[group] + 1)

    def _piece_inside(self, row: int, free: Mapping[int, FoundPiece]) -> int | None:
        box = self._box(row)
        inside = [
            index
            for index, piece in free.items()
            if _share_inside(piece.box, box) >= _INSIDE
            and piece.box.area >= _LEAST_FILL * box.area
            and self._fit(row, piece.kind) >= 0.2
        ]
        return max(inside, key=lambda index: free[index].box.area, default=None)

    def _loose(self, row: int, index: int, piece: FoundPiece) -> Iterator[np.ndarray]:
        middle, spread = self._margins.get(self._classes[row]) or self._margins.get(NONE, (0, _LEAST_SPREAD))
        box = self._box(row)
        # A loose box has room on every side, while a piece that is partly hidden falls short on one.
        gaps = np.subtract(box, piece.box) * (-1, -1, 1, 1) / np.tile((box.width, box.height), 2).clip(1)
        excess = (self._margin(row, piece) - middle) / spread
        if excess > 2:
            evidence = -6 + 0.4 * min(excess, 6) + np.sort(gaps)[:2].clip(-0.03, 0.12) @ (40, 20)
            score = piece.score**0.25 * sigmoid(evidence)
            yield ranked(Fault.LOOSE_BOX, [row], score, index)

    def _empty(self, row: int, pieces: Sequence[FoundPiece]) -> np.ndarray:
        """Scores a box with no piece. The model misses garments too, so its label must be in doubt."""
        box, group = self._box(row), self._classes[row]
        rate = self._matches_of_class[group] / (self._boxes_of_class[group] + 1)
        touched = max((box.iou(piece.box) for piece in pieces), default=0) / SAME_PIECE
        doubt = log_odds(np.nan_to_num(self._doubt[row], nan=NEUTRAL_SCORE)).clip(-9, 9)
        evidence = 0.7 * doubt + 2.5 * (rate - 0.3) - 3 * min(touched, 1)
        return ranked(Fault.EMPTY_BOX, [row], rate**0.25 * sigmoid(evidence))

    def _unboxed(self, unboxed: list[tuple[int, int, FoundPiece]]) -> Iterator[np.ndarray]:
        """Ranks the pieces that have no box. On a photo with no box at all, they are proposals."""
        found_counts = Counter(piece.kind for photo in self._with_boxes for piece in self._pieces[photo])
        boxed_counts = Counter(piece.kind for piece in self._matched.values())
        bare = self._dataset.bare
        one_each = len(self._with_boxes) == self._boxed.sum() >= 10
        for kind in sorted({piece.kind for _, _, piece in unboxed}):
            of_kind = [(photo, index, piece) for photo, index, piece in unboxed if piece.kind == kind]
            rate = (boxed_counts[kind] + 0.5) / (found_counts[kind] + 1)
            for (photo, index, piece), category in zip(of_kind, self._categories(kind, of_kind), strict=True):
                row = self._dataset.photo_rows[photo][0]
                if photo not in self._with_boxes:
                    wanted = bool(bare[row] and (index == 0 if one_each else rate >= 0.2))
                    yield ranked(Fault.UNBOXED, [row] * wanted, piece.score, index, category, blank=True)
                elif not one_each and rate >= 0.3:
                    rows = self._dataset.photo_rows[photo]
                    touched = max(self._box(other).iou(piece.box) for other in rows[self._boxed[rows]])
                    boxed_kinds = {found.kind for found in self._pieces[photo] if found.row is not None}
                    score = piece.score**3 * min(rate / 0.8, 1) ** 2 * (1 - 0.6 * touched)
                    score *= 1 - 0.3 * (kind in boxed_kinds)
                    yield ranked(Fault.UNBOXED, [row], 0.97 * score, index, category)

    def _categories(self, kind: str, unboxed: list[tuple[int, int, FoundPiece]]) -> list[int]:
        """Returns a category for each piece, by a vote of the most similar boxes of its kind."""
        categories = self._dataset.categories
        rows = [at for at, piece in self._matched.items() if piece.kind == kind and categories[at] != UNKNOWN]
        if not (voters := np.array(rows[:_MOST_VOTERS], int)).size:
            names = [label_key(name) for name in self._dataset.schema.categories]
            return [names.index(kind) if kind in names else NONE] * len(unboxed)
        vectors = unit(np.array([piece.pooled for _, _, piece in unboxed], np.float32))
        gallery = unit(self._pooled[voters].astype(np.float32))
        nearest_voters = nearest(gallery, vectors, min(_VOTERS, len(voters)))[1]
        return [Counter(votes).most_common(1)[0][0] for votes in categories[voters[nearest_voters]].tolist()]

    def _in_crowd(self, photo: int, piece: FoundPiece) -> bool:
        crowds = self._dataset.crowds.get(self._dataset.photos[photo], ())
        return any(crowd.box and _share_inside(piece.box, crowd.box) >= 0.5 for crowd in crowds)

    def _box(self, row: int) -> Box:
        return Box(*self._dataset.boxes[row].tolist())


def _share_inside(inner: Box, outer: Box) -> float:
    return inner.intersection(outer).area / max(inner.area, 1e-9)
