"""Judges categories and one-of-N attributes by what classifiers that never saw the photo predict for it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fashion_browser.curation.audit.findings import (
    CATEGORY_TARGET,
    NEUTRAL_LOG_ODDS,
    NONE,
    Fault,
    chance,
    ranked,
)
from fashion_browser.curation.audit.labels import neighbours
from fashion_browser.curation.audit.labels.folds import folds
from fashion_browser.curation.audit.labels.inputs import Sample, given_choices, label_hints, zero_shot_prior
from fashion_browser.curation.audit.labels.learners import ChoiceLearner, trust
from fashion_browser.curation.audit.labels.noise import log_odds_wrong
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.inference.model import Model

_CATEGORY_FOLDS, ATTRIBUTE_FOLDS = 10, 5
_KEPT_GUESSES = 3
_NAME_AS_EXAMPLES = 0.5  # What a class's name teaches, where there is a text encoder.
_NEIGHBOUR_WEIGHT = 0.3
_MOST_LOGITS = 20_000_000  # Bounds memory where there are thousands of classes.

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
    labels, group, columns = np.searchsorted(used, given[sample.rows]), None, None
    if target != CATEGORY_TARGET:
        group, columns = dataset.schema.groups[target], dataset.schema.group_columns[target]
    names = [(group.values if group else dataset.schema.categories)[index] for index in used]
    inputs = np.hstack([sample.inputs, label_hints(dataset, sample.rows, columns)])
    prior = zero_shot_prior(model, sample, names, group.name if group else "")
    head_start = 0 if prior is None else _NAME_AS_EXAMPLES
    if prior is None:
        prior = np.zeros((len(labels), 1), np.float32)
    fit, examples = np.zeros((2, len(labels)))
    for teaching, held_out in folds(sample.families, known, fold_count(target)):
        teaching = teaching[: _MOST_LOGITS // len(used)]
        learner = ChoiceLearner.fit(inputs[teaching], prior[teaching], labels[teaching], len(used))
        chances = learner.probabilities(inputs[held_out], prior[held_out])
        best = np.argsort(-chances, axis=1)[:, :_KEPT_GUESSES]
        rows, own = sample.rows[held_out], labels[held_out]
        guesses.best[rows, : best.shape[1]] = used[best]
        guesses.chances[rows, : best.shape[1]] = np.take_along_axis(chances, best, axis=1)
        fit[held_out] = _log_odds_of(chances, np.arange(len(used)) == own[:, None])
        examples[held_out] = learner.counts[own] + head_start
        tick()
    fit -= _NEIGHBOUR_WEIGHT * neighbours.log_odds_against(given[sample.rows], sample.neighbours)
    rows = sample.rows[known]
    wrong = log_odds_wrong(given[rows], fit[known].clip(-40, 40), guesses.best[rows], guesses.chances[rows])
    guesses.suspicion[rows] = chance(NEUTRAL_LOG_ODDS + (wrong - NEUTRAL_LOG_ODDS) * trust(examples[known]))
    return guesses


def rank_choices(dataset: Dataset, guesses: Guesses, target: int) -> np.ndarray:
    """Every label, and the empty ones. An attribute is missing only where its category mostly has it."""
    best, empty = guesses.best[:, 0], guesses.given == UNKNOWN
    classes = dataset.categories + 1
    usual = 2 * np.bincount(classes, ~empty)[classes] >= np.bincount(classes)[classes]
    suggest_missing = usual | (target == CATEGORY_TARGET)
    if target != CATEGORY_TARGET:  # Two values of one group are no blank.
        suggest_missing &= (dataset.attributes[:, dataset.schema.group_columns[target]] != 1).all(axis=1)
    score = np.where(empty, guesses.chances[:, 0], guesses.suspicion)
    rows = np.flatnonzero((best != NONE) & (~empty | suggest_missing))
    return ranked(
        Fault.CHOICE, rows, score[rows], target, best[rows], (best != guesses.given)[rows], empty[rows]
    )


def _log_odds_of(chances: np.ndarray, is_own: np.ndarray) -> np.ndarray:
    own, others = ((chances * mask).sum(axis=1, dtype=float) + 1e-30 for mask in (is_own, ~is_own))
    return np.log(own / others)
