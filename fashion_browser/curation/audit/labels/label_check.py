"""Judges categories and attributes by what classifiers that never saw the photo predict for it.

A score weighs how well the photo fits its label against how well it fits the rest. Both are relative
to how common they are, so a class is never suspect for being rare.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fashion_browser.curation.audit.findings import CATEGORY_TARGET, NEUTRAL_SCORE, NONE, Fault, ranked
from fashion_browser.curation.audit.labels import neighbours
from fashion_browser.curation.audit.labels.folds import folds
from fashion_browser.curation.audit.labels.inputs import Sample, given_choices, label_hints, zero_shot_prior
from fashion_browser.curation.audit.labels.learners import ChoiceLearner, TagLearner, trust
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.inference.model import Model

_CATEGORY_FOLDS, ATTRIBUTE_FOLDS = 10, 5
_KEPT_GUESSES = 3
_NAME_AS_EXAMPLES = 0.5  # What a class's name teaches, where there is a text encoder.
_NEIGHBOUR_WEIGHT = 0.3
_TAGS_AT_ONCE = 128
_MOST_LOGITS = 20_000_000  # Bounds memory where there are thousands of classes.
_NEUTRAL_LOG_ODDS = np.log(NEUTRAL_SCORE / (1 - NEUTRAL_SCORE))

Tick = Callable[[], None]  # Called after each fold; it may raise CancelledError.


@dataclass(frozen=True, eq=False)
class Guesses:
    """Cross-validated predictions of a category or one-of-N group, for each row of the dataset."""

    given: np.ndarray  # (n,) or UNKNOWN.
    best: np.ndarray  # (n, 3) values, best first, or NONE.
    chances: np.ndarray  # (n, 3)
    suspicion: np.ndarray  # (n,) the given label's score, or NaN.


def fold_count(target: int) -> int:
    return _CATEGORY_FOLDS if target == CATEGORY_TARGET else ATTRIBUTE_FOLDS


def no_guesses(given: np.ndarray) -> Guesses:
    shape = (len(given), _KEPT_GUESSES)
    return Guesses(
        given, np.full(shape, NONE, np.int32), np.zeros(shape, np.float32), np.full(shape[0], np.nan)
    )


def guess_choices(dataset: Dataset, model: Model, sample: Sample, target: int, tick: Tick) -> Guesses:
    given = given_choices(dataset, target)
    guesses, used = no_guesses(given), np.unique(given[given != UNKNOWN])
    known = given[sample.rows] != UNKNOWN
    if not known.any():
        return guesses
    labels = np.searchsorted(used, given[sample.rows])
    inputs, prior = np.hstack([sample.inputs, label_hints(dataset, sample.rows, target)]), None
    if target == CATEGORY_TARGET:
        names = tuple(dataset.schema.categories[index] for index in used)
        prior = zero_shot_prior(model, sample.vectors, sample.rows, names)
    head_start = 0 if prior is None else _NAME_AS_EXAMPLES
    outvoted = _NEIGHBOUR_WEIGHT * neighbours.log_odds_against(given[sample.rows], sample.neighbours)
    if prior is None:
        prior = np.zeros((len(labels), 1), np.float32)
    for teaching, held_out in folds(sample.families, known, fold_count(target)):
        teaching = teaching[: _MOST_LOGITS // len(used)]
        learner = ChoiceLearner.fit(inputs[teaching], prior[teaching], labels[teaching], len(used))
        chances = learner.probabilities(inputs[held_out], prior[held_out])
        best = np.argsort(-chances, axis=1)[:, :_KEPT_GUESSES]
        rows, own = sample.rows[held_out], labels[held_out]
        guesses.best[rows, : best.shape[1]] = used[best]
        guesses.chances[rows, : best.shape[1]] = np.take_along_axis(chances, best, axis=1)
        is_own = np.arange(len(used)) == own[:, None]
        against = _log_odds_against(chances, is_own) - _log_odds_against(learner.shares, is_own)
        against = (against + outvoted[held_out]) * trust(learner.counts[own] + head_start)
        suspicion = _chance(_NEUTRAL_LOG_ODDS + against)
        guesses.suspicion[rows] = np.where(known[held_out], suspicion, np.nan)
        tick()
    return guesses


def rank_choices(dataset: Dataset, guesses: Guesses, target: int) -> np.ndarray:
    """Every label, and the empty ones. An attribute is missing only where its category mostly has it."""
    best, empty = guesses.best[:, 0], guesses.given == UNKNOWN
    classes = dataset.categories + 1
    usual = 2 * np.bincount(classes, ~empty)[classes] >= np.bincount(classes)[classes]
    suggest_missing = usual | (target == CATEGORY_TARGET)
    score = np.where(empty, guesses.chances[:, 0], guesses.suspicion)
    rows = np.flatnonzero((best != NONE) & (~empty | suggest_missing))
    return ranked(
        Fault.CHOICE, rows, score[rows], target, best[rows], (best != guesses.given)[rows], empty[rows]
    )


def rank_tags(dataset: Dataset, columns: np.ndarray, sample: Sample, tick: Tick) -> np.ndarray:
    """Every tag that a photo has and, of those it lacks, the predicted ones and the likeliest."""
    found = [ranked(Fault.TAG, [], [])]
    for teaching, held_out in folds(sample.families, np.ones(len(sample.rows), bool), ATTRIBUTE_FOLDS):
        if not len(teaching):
            continue
        learner, rows = TagLearner(sample.inputs[teaching]), sample.rows[held_out]
        likeliest = ranked(Fault.TAG, rows, -1, suggested=False, differs=False)
        for chunk in np.split(columns, range(_TAGS_AT_ONCE, len(columns), _TAGS_AT_ONCE)):
            taught = dataset.attributes[np.ix_(sample.rows[teaching], chunk)]
            evidence, base_odds = learner.evidence(taught, sample.inputs[held_out])
            flags = dataset.attributes[np.ix_(rows, chunk)]
            present, blank = flags == 1, flags == UNKNOWN
            predicted = evidence + base_odds > 0
            score = _chance(_NEUTRAL_LOG_ODDS + np.where(present, -evidence, evidence + base_odds))
            score[blank] = _chance(evidence + base_odds)[blank]
            at, tag = listed = np.nonzero(present | predicted)
            holds = predicted[listed] | (evidence[listed] >= 0)
            differs = holds != present[listed]
            found.append(
                ranked(Fault.TAG, rows[at], score[listed], chunk[tag], holds, differs, blank[listed])
            )
            score[listed], score[blank] = -1, -1
            better = score.max(axis=1) > likeliest["score"]
            likeliest["score"][better] = score.max(axis=1)[better]
            likeliest["target"][better] = chunk[score.argmax(axis=1)][better]
        found.append(likeliest[likeliest["score"] >= 0])
        tick()
    return np.concatenate(found)


def _log_odds_against(chances: np.ndarray, is_own: np.ndarray) -> np.ndarray:
    others, own = ((chances * mask).sum(axis=1, dtype=float) + 1e-30 for mask in (~is_own, is_own))
    return np.log(others / own)


def _chance(log_odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.clip(log_odds, -30, 30, dtype=float)))
