"""Learns a taught tag: a logistic regression that starts from its name and the labels that resemble it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fashion_browser.arrays import softmax, unit
from fashion_browser.garments import PARTS, PIECE_KINDS
from fashion_browser.library.storage import meanings
from fashion_browser.library.storage.labels import CATEGORY, labels_of

if TYPE_CHECKING:
    from fashion_browser.inference.card import VectorLayout
    from fashion_browser.inference.model import Model

# How much each block of a stored vector counts, and the model's scores for its categories and its labels.
_POOLED, _GARMENT, _PART, _COLOUR, _KIND = 1.0, 0.7, 0.35, 0.15, 0.15
_CATEGORIES, _LABELS = 4.0, 0.02


def _weighted(layout: VectorLayout, stored: np.ndarray) -> np.ndarray:
    blocks = [(layout.pooled, _POOLED), (layout.garment, _GARMENT), (layout.colour, _COLOUR)]
    blocks += [(layout.part(part), _PART) for part in PARTS]
    return np.hstack([unit(stored[:, block].astype(np.float32)) * share**0.5 for block, share in blocks])


def _label_scores(model: Model, stored: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the scores of the categories, and of all labels with their narrower ones.

    There are none unless the model has the vocabulary, whose labels are many enough to describe anything.
    """
    if not model.card.is_on_frozen_siglip:
        return np.zeros((len(stored), 0), np.float32), np.zeros((len(stored), 0), np.float32)
    predictions, labels = model.predict(stored), labels_of(model.schema)
    scores = np.hstack([predictions.categories, predictions.attributes])
    is_category = [kind == CATEGORY or meanings.is_category(name) for kind, name in labels]
    categories = np.flatnonzero(is_category).tolist()
    of_categories, names = scores[:, categories], [labels[column].name for column in categories]
    covers = [[name in meanings.with_narrower(broader) for broader in names] for name in names]
    scores[:, categories] = (of_categories @ np.array(covers, np.float32)).clip(max=1)
    return of_categories, scores


@dataclass(frozen=True, eq=False)
class Sample:
    """Photos as a taught tag sees them: a row for each piece, read beside its whole photo.

    A photo's rows lie side by side, the most prominent first. A photo with no pieces has one row.
    """

    wholes: np.ndarray  # Weighted vectors, one a photo.
    pieces: np.ndarray  # The same, one a row, and then the row's kind and the model's scores for it.
    owners: np.ndarray  # For each row, its photo's position in `wholes`.
    labels: np.ndarray  # For each row, the chances of the model's labels. Their roots end its `pieces`.

    @classmethod
    def of(
        cls, model: Model, wholes: np.ndarray, pieces: np.ndarray, kinds: np.ndarray, owners: np.ndarray
    ) -> Sample:
        """Makes a sample from stored vectors. `kinds` are positions in PIECE_KINDS, or -1 for none."""
        is_only_piece = np.bincount(owners)[owners] == 1  # Such a piece is tagged by its whole photo.
        categories, labels = _label_scores(model, np.where(is_only_piece[:, None], wholes[owners], pieces))
        blocks = [
            _weighted(model.card.layout, pieces),
            (kinds[:, None] == np.arange(len(PIECE_KINDS))) * np.float32(_KIND**0.5),
            unit(categories**0.25) * _CATEGORIES**0.5,  # The root lets the runners-up count too.
            np.sqrt(_LABELS * labels),
        ]
        return cls(_weighted(model.card.layout, wholes), np.hstack(blocks), owners, labels)

    def __len__(self) -> int:
        return len(self.wholes)

    @cached_property
    def firsts(self) -> np.ndarray:
        """Each photo's first row."""
        return np.searchsorted(self.owners, np.arange(len(self)))

    @cached_property
    def mean(self) -> np.ndarray:
        return np.concatenate([self.wholes.mean(axis=0), self.pieces.mean(axis=0)])

    def vectors(self, rows: np.ndarray) -> np.ndarray:
        return np.hstack([self.wholes[self.owners[rows]], self.pieces[rows]])

    def project(self, direction: np.ndarray) -> np.ndarray:
        """Returns every row's inner product with the direction."""
        of_wholes, of_pieces = np.split(direction.astype(np.float32), [self.wholes.shape[1]])
        return (self.wholes @ of_wholes)[self.owners] + self.pieces @ of_pieces

    def best_rows(self, scores: np.ndarray) -> np.ndarray:
        """Returns each photo's row with the highest score."""
        return np.lexsort((-scores, self.owners))[self.firsts]


# Of the log-odds, before any answer: how far the words move them, and the variances of what may be learned.
_WORDS, _WORDS_VARIANCE, _LOOK_VARIANCE, _BIAS_VARIANCE = 0.6, 0.3, 40.0, 4.0
# Most photos lack any one tag. So many stand for them, and together weigh as so many noes.
_UNASKED, _UNASKED_WEIGHT = 200, 2.0
# A label that explains the answers moves the log-odds so far. It is right about an answer so often, and
# before any answer it is so many times likelier that no label is meant than that this one is.
_LIKE_A_LABEL, _LABEL_RIGHT, _NO_LABEL_ODDS = 4.0, 0.8, 50
_MAIN_PIECE_LEAD = 0.5
_MOST_ANSWERS = 300  # Of each side.
_CANDIDATES = 400
_NEWTON_STEPS, _REFITS = 6, 2


@dataclass(frozen=True, eq=False)
class TaughtClassifier:
    direction: np.ndarray
    bias: float

    def logits(self, sample: Sample) -> np.ndarray:
        return sample.project(self.direction) + self.bias

    def photo_logits(self, sample: Sample) -> np.ndarray:
        """Returns each photo's log-odds, which are those of its likeliest row."""
        return np.maximum.reduceat(self.logits(sample), sample.firsts)

    def __bytes__(self) -> bytes:
        return np.append(self.direction, self.bias).astype("<f4").tobytes()

    @classmethod
    def restore(cls, data: bytes) -> TaughtClassifier:
        values = np.frombuffer(data, "<f4")
        return cls(values[:-1], float(values[-1]))


class Learner:
    """Fits a classifier to answers, which are by a photo's position in the sample.

    `pointed` has the rows that a person meant, by the same positions.
    """

    def __init__(
        self, sample: Sample, words: np.ndarray | None, answers: dict[int, bool], pointed: dict[int, int]
    ) -> None:
        self._sample = sample
        random = np.random.default_rng(0)
        self._words = self._standardised(words)
        spread = sample.vectors(random.permutation(len(sample.owners))[:_UNASKED]) - sample.mean
        self._look_variance = _LOOK_VARIANCE / max(np.square(spread).sum(axis=1).mean(), 1e-6)
        self._unasked = np.setdiff1d(np.arange(len(sample)), list(answers))
        yes, no = ([photo for photo, answer in answers.items() if answer == side] for side in (True, False))
        sides = [random.permutation(side)[:_MOST_ANSWERS] for side in (yes, no)]
        sides.append(random.permutation(self._unasked)[:_UNASKED])
        photos, counts = np.concatenate(sides).astype(int), [len(side) for side in sides]
        # As the paper's fixed weight: one less the share of the answers on that side.
        share = (counts[0] + 1) / (counts[0] + counts[1] + 2)
        weights = np.repeat([2 * (1 - share), 2 * share, _UNASKED_WEIGHT / max(counts[2], 1)], counts)
        targets = np.repeat([1.0, 0.0, 0.0], counts)

        # A yes is about one piece, which the words suggest. A no holds for any that looks likely.
        leads = sample.project(self._words)
        leads[sample.firsts] += _MAIN_PIECE_LEAD
        meant = sample.best_rows(leads)
        meant[list(pointed)] = list(pointed.values())
        rows, cases = meant[photos], np.arange(len(photos))
        yeses, noes = np.split(rows, np.cumsum(counts))[:2]
        self._words *= self._trust_in_words(yeses)
        self._start = _WORDS * self._words + self._like_labels(yeses, noes)
        for _step in range(_REFITS):
            self._fit(rows, targets[cases], weights[cases])
            missed = np.flatnonzero((targets == 0) & ~np.isin(self.rows[photos], rows))
            rows, cases = np.append(rows, self.rows[photos[missed]]), np.append(cases, missed)
        self._fit(rows, targets[cases], weights[cases])

    def questions(self, count: int, skipped: Sequence[int] = ()) -> np.ndarray:
        """Returns the photos whose answers would say most about the others, no two saying the same."""
        doubts = self.chances * (1 - self.chances) + 1e-6
        photos = np.setdiff1d(self._unasked, np.array(skipped, int))
        photos = photos[np.argsort(-doubts[photos], kind="stable")[:_CANDIDATES]]
        vectors, doubts = self._centred(self.rows[photos]), doubts[photos]
        across = self._kernel(self._vectors, vectors)
        unknown = self._kernel(vectors, vectors) - across.T @ np.linalg.solve(self._noisy_kernel, across)
        chosen: list[int] = []
        for _step in range(min(count, len(photos))):
            gains = np.square(unknown) @ doubts / (np.diag(unknown) + 1 / doubts)
            gains[chosen] = -1
            chosen.append(best := int(gains.argmax()))
            unknown -= np.outer(unknown[best], unknown[best]) / (unknown[best, best] + 1 / doubts[best])
        return photos[chosen]

    def _fit(self, rows: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> None:
        """Fits by Newton's method in the dual, as there are far fewer answers than dimensions."""
        from scipy.special import expit

        vectors = self._vectors = self._centred(rows)
        kernel, start = self._kernel(vectors, vectors), vectors @ self._start
        duals = np.zeros(len(rows))
        for _step in range(_NEWTON_STEPS):
            learned = kernel @ duals
            chances = expit(start + learned)
            curvature = weights * np.maximum(chances * (1 - chances), 0.01)
            self._noisy_kernel = kernel + np.diag(1 / curvature)
            duals = np.linalg.solve(self._noisy_kernel, learned + weights * (targets - chances) / curvature)
        drift = duals @ vectors
        by_words = _WORDS_VARIANCE * drift @ self._words
        direction = self._start + self._look_variance * drift + by_words * self._words
        bias = _BIAS_VARIANCE * duals.sum() - direction @ self._sample.mean
        self.classifier = TaughtClassifier(direction, bias)
        logits = self.classifier.logits(self._sample)
        self.rows = self._sample.best_rows(logits)  # Each photo's likeliest,
        self.chances = expit(logits[self.rows])  # and how likely that is.

    def _trust_in_words(self, yeses: np.ndarray) -> float:
        """Returns how well the name describes the examples, up to 1. "Style 7" doesn't."""
        return float(np.clip((self._centred(yeses) @ self._words).mean() - 0.5, 0.1, 1)) if len(yeses) else 1

    def _like_labels(self, yeses: np.ndarray, noes: np.ndarray) -> np.ndarray:
        """Returns a direction towards the model's labels, each by the chance that the person means it.

        Five examples that all have a rare label say more than five that all have a common one.
        """

        labels, direction = self._sample.labels, np.zeros_like(self._words)
        usual = labels.mean(axis=0).clip(1e-3, 0.98)
        of_yeses = _LABEL_RIGHT * labels[yeses] + (1 - _LABEL_RIGHT) * usual
        of_noes = _LABEL_RIGHT * labels[noes] + (1 - _LABEL_RIGHT) * usual
        evidence = np.log(of_yeses / usual).sum(axis=0) + np.log((1 - of_noes) / (1 - usual)).sum(axis=0)
        # Halved, since examples are chosen alike and so aren't independent.
        chances = softmax(np.append(evidence / 2, np.log(_NO_LABEL_ODDS)))[:-1]
        direction[len(direction) - len(chances) :] = _LIKE_A_LABEL * chances / _LABELS**0.5
        return direction

    def _kernel(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        by_words = np.outer(first @ self._words, second @ self._words)
        by_look = self._look_variance * (first @ second.T)
        return (by_look + _WORDS_VARIANCE * by_words + _BIAS_VARIANCE).astype(float)

    def _centred(self, rows: np.ndarray) -> np.ndarray:
        return self._sample.vectors(rows) - self._sample.mean

    def _standardised(self, words: np.ndarray | None) -> np.ndarray:
        """Returns the words as a direction along which the sample's spread is 1."""
        direction = np.zeros(len(self._sample.mean), np.float32)
        if words is not None:
            for start in (0, self._sample.wholes.shape[1]):
                direction[start : start + len(words)] = words
        return direction / max(self._sample.project(direction).std(), 1e-3)
