"""Judges boxes against each other, and against the pieces that the model finds.

What is usual in the dataset sets the standard. A kind that it never boxes isn't missed, and a class that the
model seldom finds isn't suspect for that. Nor is a class whose boxes mostly hold more than the piece, as a
bag's may hold its strap, or less, as one shoe is half a pair. Where a photo has one box of each class,
a box on a part of its garment is enlarged, and gets no second one. Under a model that finds a user's classes,
those stand in for the kinds.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from fashion_browser.arrays import log_odds, sigmoid, unit
from fashion_browser.curation import annotation_features as matching
from fashion_browser.curation.annotation_features import FoundPiece, Pieces
from fashion_browser.curation.audit.findings import NEUTRAL_SCORE, NONE, ChoicePredictions, Fault, ranked
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.garments import Box, label_key
from fashion_browser.library.search.neighbours import nearest

_DOUBLED, _DOUBLED_ACROSS_CLASSES = 0.55, 0.93  # IoUs. A coat's box can be close to that of its dress.
_SLIGHT = 0.3  # A fault that scores less makes no suspect.
_DOUBTED = 0.5  # From this score a box is taken for its predicted class, and not for the given one.
_MOSTLY, _FITTING, _SELDOM = 0.6, 0.2, 0.2  # A share of an area, the least `_fit`, and a share of boxes.
_LEAST_SPREAD = 0.12  # Of the log of a box's area over its piece's.
_VOTERS, _MOST_VOTERS = 7, 5000


class _Unboxed(NamedTuple):
    photo: int
    number: int  # The piece's index among the photo's.
    piece: FoundPiece


class BoxCheck:
    """Finds doubled, missing, empty, loose and small boxes.

    `judged` masks the rows to check. `pooled` is each row's pooled vector, and `guesses` its categories.
    """

    def __init__(
        self,
        dataset: Dataset,
        judged: np.ndarray,
        pieces: Pieces,
        pooled: np.ndarray,
        guesses: ChoicePredictions,
    ) -> None:
        self._dataset, self._judged, self._pooled, self._guesses = dataset, judged, pooled, guesses
        self._pieces = {photo: pieces[photo] for photo in pieces if judged[dataset.photo_rows[photo]].any()}
        boxed = judged & dataset.has_box & np.isin(dataset.photo_of, list(self._pieces))
        self._boxed, self._with_boxes = boxed, set(dataset.photo_of[boxed].tolist())
        self._believed = np.where(guesses.suspicion > _DOUBTED, guesses.best[:, 0], dataset.categories)
        self._classes = classes = self._believed + 1  # From 0, which is no category.
        self._marks = {  # By row, the index of the piece that its box marks.
            piece.row: index
            for found in self._pieces.values()
            for index, piece in enumerate(found)
            if piece.row is not None and boxed[piece.row]
        }
        self._kinds_of_class = Counter((classes[row], self._piece(row).name) for row in self._marks)
        count = partial(np.bincount, minlength=classes.max() + 1)
        self._matches_of_class = count(classes[list(self._marks)])
        self._boxes_of_class = count(classes[boxed])
        photos_of_class = count(np.unique(np.column_stack([classes, dataset.photo_of])[boxed], axis=0)[:, 0])
        # The share of each class's boxes that are the second, or a later one, in their photo.
        self._repeats = 1 - (photos_of_class + 1) / (self._boxes_of_class + 1)
        for photo in self._with_boxes:
            self._mark_others(photo)
        self._found_rates = count(classes[list(self._marks)]) / (self._boxes_of_class + 1)
        self._looks: dict[int, tuple[np.ndarray, float, float]] = {}  # What `_typicality` knows of a class.
        self._margins = self._usual_margins()
        scores = defaultdict(list)
        for piece in map(self._piece, self._marks):
            scores[piece.name].append(piece.score)
        self._usual_scores = {kind: float(np.median(some)) for kind, some in scores.items()}

    def rank(self) -> list[np.ndarray]:
        doubled = list(self._doubled())
        doubled_rows = {int(entry["row"][0]) for entry in doubled}
        entries = np.concatenate([ranked(Fault.UNBOXED, [], []), *self._faults(doubled_rows)])
        # The model errs too, so a slight difference from it makes no suspect.
        faults = ~entries["blank"]
        entries["score"][faults] = np.interp(entries["score"][faults], (0, _SLIGHT, 1), (0, NEUTRAL_SCORE, 1))
        return [*doubled, entries]

    def _doubled(self) -> Iterator[np.ndarray]:
        """Ranks doubled boxes. The suspect has the less likely class or the worse fit, or is the later."""
        dataset, suspicion = self._dataset, self._guesses.suspicion
        for photo, rows in enumerate(dataset.photo_rows):
            boxes = dataset.boxes_by_row(rows[self._judged[rows]])
            matched = {piece.row for piece in self._pieces.get(photo, ())}
            for first, second in combinations(boxes, 2):
                same_class = dataset.categories[first] == dataset.categories[second]
                least = _DOUBLED if same_class else _DOUBLED_ACROSS_CLASSES
                overlap = boxes[first].iou(boxes[second])
                if overlap >= least and not (first in matched and second in matched):
                    second_stays = second in matched if same_class else suspicion[second] < suspicion[first]
                    kept, doubled = (second, first) if second_stays else (first, second)
                    score = np.interp(overlap, (least, 1), (0.85, 0.999) if same_class else (0.4, 0.9))
                    yield ranked(Fault.DOUBLED_BOX, [doubled], score, kept)

    def _faults(self, doubled: set[int]) -> Iterator[np.ndarray]:
        """Ranks the boxes against the pieces. A row that is `doubled` isn't also called empty."""
        unboxed = []
        for photo, pieces in self._pieces.items():
            rows = self._rows(photo)
            marked = Counter(self._marks[row] for row in rows if row in self._marks)
            for row in rows:
                if row not in self._marks and row not in doubled:
                    yield self._empty(row, pieces)
                elif marked[self._marks.get(row, NONE)] == 1:
                    yield from self._misfit(row)
            for index, piece in enumerate(pieces):
                if piece.row is None and index not in marked and not self._in_crowd(photo, piece):
                    unboxed.append(_Unboxed(photo, index, piece))
        yield from self._unboxed(unboxed)

    def _mark_others(self, photo: int) -> None:
        """Gives each box that matches no piece one of a fitting kind, which it holds or is a part of."""
        for row in (row for row in self._rows(photo) if row not in self._marks):
            box, overlaps = self._box(row), {}
            for index, piece in enumerate(self._pieces[photo]):
                fills = piece.box.area >= matching.LEAST_FILL * box.area
                holds = fills and piece.box.share_inside(box) >= _MOSTLY
                is_single = self._repeats[self._classes[row]] < _SELDOM and piece.row is None
                is_part = box.share_inside(piece.box.padded(0.5 * is_single)) >= _MOSTLY
                # Two boxes of one class may share a piece, as two shoes do.
                is_open = piece.row is None or (is_part and self._classes[piece.row] == self._classes[row])
                if (holds or is_part) and is_open and self._fit(row, piece.name) >= _FITTING:
                    overlaps[index] = box.iou(piece.box)
            if overlaps:
                self._marks[row] = max(overlaps, key=overlaps.__getitem__)

    def _usual_margins(self) -> dict[int, np.ndarray]:
        """Returns each class's median `_margin`, and its spread below and above. NONE has the dataset's."""
        margins = defaultdict(list)
        for row in self._marks:
            for group in (self._classes[row], NONE):
                margins[group].append(self._margin(row))
        usual = {}
        for group, values in margins.items():
            if len(values) >= 10:
                quantiles = np.percentile(values, (16, 50, 84))
                usual[group] = np.array([quantiles[1], *np.diff(quantiles).clip(_LEAST_SPREAD)])
        return usual

    def _margin(self, row: int) -> float:
        """Returns the log of a box's area over its piece's."""
        return float(np.log(max(self._box(row).area, 1) / max(self._piece(row).box.area, 1)))

    def _sureness(self, piece: FoundPiece) -> float:
        """Returns the chance that a piece is really there. The model is never as sure of small kinds."""
        return piece.score**0.5 * min(piece.score / self._usual_scores.get(piece.name, 1), 1) ** 3

    def _fit(self, row: int, kind: str) -> float:
        """Returns how often this row's class is found as that kind. Any kind fits a class of a few boxes."""
        group = self._classes[row]
        tries = max(self._matches_of_class[group], _SELDOM * self._boxes_of_class[group])
        return (self._kinds_of_class[group, kind] + 0.5) / (tries + 1)

    def _misfit(self, row: int) -> Iterator[np.ndarray]:
        """Ranks a box that has far more room round its piece than its class usually has, or far less."""
        overall = self._margins.get(NONE, (0, _LEAST_SPREAD, _LEAST_SPREAD))
        median, spread_below, spread_above = self._margins.get(self._classes[row], overall)
        piece, index, excess = self._piece(row), self._marks[row], self._margin(row) - median
        if excess > 2 * spread_above:
            # A loose box has room on every side, while a piece that is partly hidden falls short on one.
            gaps = np.sort(matching.side_gaps(piece.box, self._box(row)))[:2]
            evidence = -6 + 0.4 * min(excess / spread_above, 6) + gaps.clip(-0.03, 0.12) @ (40, 20)
            yield ranked(Fault.LOOSE_BOX, [row], piece.score**0.25 * sigmoid(evidence), index)
        elif -excess > 2 * spread_below and self._matches_of_class[self._classes[row]]:
            # The model may have joined it to the garment that another box marks, such as an open jacket.
            others = (other for other in self._rows(self._dataset.photo_of[row]) if other != row)
            joined = max((self._box(other).iou(piece.box) for other in others), default=0)
            evidence = -5 + 0.4 * min(-excess / spread_below, 6) + 3 * min(-excess, 1.8) - 8 * joined
            yield ranked(Fault.SMALL_BOX, [row], self._sureness(piece) * sigmoid(evidence), index)

    def _empty(self, row: int, pieces: Sequence[FoundPiece]) -> np.ndarray:
        """Scores a box with no piece. The model misses garments too, so its label must be in doubt."""
        box, guesses = self._box(row), self._guesses
        rate = self._found_rates[self._dataset.categories[row] + 1]
        # A box that is surely of another class, which the model seldom finds, only needs that name.
        is_mislabelled = self._believed[row] != guesses.given[row]
        renamed = self._typicality(row) * guesses.chances[row, 0] if is_mislabelled else 0
        touched = max((box.iou(piece.box) for piece in pieces), default=0) / matching.SAME_PIECE
        doubt = log_odds(np.nan_to_num(guesses.suspicion[row], nan=NEUTRAL_SCORE)).clip(-9, 9)
        evidence = 0.7 * doubt + 2.5 * (rate - 0.3) - 3 * min(touched, 1)
        score = rate**0.25 * sigmoid(evidence) * (1 - renamed * (1 - self._found_rates[self._classes[row]]))
        return ranked(Fault.EMPTY_BOX, [row], score)

    def _typicality(self, row: int) -> float:
        """Returns about 1 where a box looks as the others of its class do, and about 0 where it doesn't."""
        if (group := self._classes[row]) not in self._looks:
            members = np.flatnonzero(self._boxed & (self._classes == group))[:_MOST_VOTERS]
            vectors = unit(self._pooled[members].astype(np.float32))
            likeness = vectors @ (centre := vectors.mean(axis=0))
            low, middle = np.percentile(likeness, (16, 50))
            self._looks[group] = centre, middle, max(middle - low, 1e-3)
        centre, middle, spread = self._looks[group]
        similarity = unit(self._pooled[row].astype(np.float32)) @ centre
        return float(sigmoid(2 * ((similarity - middle) / spread + 3)))

    def _unboxed(self, unboxed: list[_Unboxed]) -> Iterator[np.ndarray]:
        """Ranks the pieces that have no box. On a photo with no box at all, they are proposals."""
        marked = {(self._dataset.photo_of[row], self._marks[row]) for row in self._marks}
        found_counts = Counter(piece.name for photo in self._with_boxes for piece in self._pieces[photo])
        boxed_counts = Counter(self._pieces[photo][index].name for photo, index in marked)
        bare = self._dataset.is_bare
        one_each = len(self._with_boxes) == self._boxed.sum() >= 10
        # A model that finds a user's classes proposes those, and another kind only if the dataset boxes it.
        by_class = any(piece.category for found in self._pieces.values() for piece in found)
        if by_class:
            unboxed = [found for found in unboxed if found.piece.category or boxed_counts[found.piece.kind]]
        for kind in sorted({found.piece.name for found in unboxed}):
            of_kind = [found for found in unboxed if found.piece.name == kind]
            rate = (boxed_counts[kind] + 0.5) / (found_counts[kind] + 1)
            for (photo, index, piece), category in zip(of_kind, self._categories(kind, of_kind), strict=True):
                row = self._dataset.photo_rows[photo][0]
                if photo not in self._with_boxes:
                    wanted = bool(bare[row] and (index == 0 if one_each and not by_class else rate >= 0.2))
                    yield ranked(Fault.UNBOXED, [row] * wanted, piece.score, index, category, blank=True)
                elif not one_each and rate >= 0.3:
                    score = self._missing_score(photo, piece, category) * min(rate / 0.9, 1) ** 2
                    yield ranked(Fault.UNBOXED, [row], score, index, category)

    def _missing_score(self, photo: int, piece: FoundPiece, category: int) -> float:
        """Scores a piece with no box. It counts for less under another box, or as its class's second."""
        rows = self._rows(photo)
        touched = max(self._box(row).iou(piece.box) for row in rows)
        is_second = category in self._believed[rows]
        second = min(0.4 + 2 * self._repeats[category + 1], 0.8) if is_second else 1
        return 0.97 * self._sureness(piece) * (1 - touched) * second

    def _categories(self, kind: str, unboxed: list[_Unboxed]) -> list[int]:
        """Returns each piece's category: its class, or else a vote of the most similar boxes of its kind."""
        categories, names = self._believed, [label_key(name) for name in self._dataset.schema.categories]
        named = [names.index(label_key(kind)) if label_key(kind) in names else NONE] * len(unboxed)
        if unboxed[0].piece.category and named[0] != NONE:
            return named
        rows = [row for row in self._marks if self._piece(row).name == kind and categories[row] != UNKNOWN]
        if not (voters := np.array(rows[:_MOST_VOTERS], int)).size:
            return named
        vectors = unit(np.array([found.piece.pooled for found in unboxed], np.float32))
        gallery = unit(self._pooled[voters].astype(np.float32))
        nearest_voters = nearest(gallery, vectors, min(_VOTERS, len(voters)))[1]
        return [Counter(votes).most_common(1)[0][0] for votes in categories[voters[nearest_voters]].tolist()]

    def _in_crowd(self, photo: int, piece: FoundPiece) -> bool:
        crowds = self._dataset.crowds.get(self._dataset.photos[photo], ())
        return any(crowd.box and piece.box.share_inside(crowd.box) >= 0.5 for crowd in crowds)

    def _rows(self, photo: int) -> list[int]:
        rows = self._dataset.photo_rows[photo]
        return rows[self._boxed[rows]].tolist()

    def _piece(self, row: int) -> FoundPiece:
        return self._pieces[self._dataset.photo_of[row]][self._marks[row]]

    def _box(self, row: int) -> Box:
        return Box(*self._dataset.boxes[row].tolist())
