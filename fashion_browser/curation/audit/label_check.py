"""Judges yes-or-no attributes by what classifiers that never saw the photo predict for it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fashion_browser.curation.audit import classifiers
from fashion_browser.curation.audit.classifiers import (
    ChoiceLearner,
    Sample,
    TagLearner,
    folds,
    given_choices,
    label_hints,
    log_odds_wrong,
    trust,
    zero_shot_prior,
)
from fashion_browser.curation.audit.findings import (
    CATEGORY_TARGET,
    NEUTRAL_LOG_ODDS,
    NEUTRAL_SCORE,
    NONE,
    Fault,
    chance,
    log_odds,
    ranked,
)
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
    fit -= _NEIGHBOUR_WEIGHT * classifiers.log_odds_against(given[sample.rows], sample.neighbours)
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


_TAGS_AT_ONCE = 128
_FEW = 2
_NAME_WEIGHT = 0.3
_TEMPER = (
    0.7  # Brings the scores in line with those of the one-of-N groups, whose classifier is more careful.
)
_ABSENT = -1.5


def rank_tags(dataset: Dataset, model: Model, target: int, sample: Sample, tick: Tick) -> np.ndarray:
    """A group's tags that a photo has and, of those it lacks, the predicted ones and the likeliest."""
    group, span = dataset.schema.groups[target], dataset.schema.group_columns[target]
    if len(group.values) <= _FEW:  # Such as a sheet's yes-or-no columns, of which each tells of the others.
        spans = [slice(at, at + 1) for at in range(span.start, span.stop)]
        found = [_ranked(dataset, each, sample, [], lambda: None) for each in spans]
        return np.concatenate([ranked(Fault.TAG, [], []), *found])
    prior = zero_shot_prior(model, sample, group.values, group.name)
    return _with_swaps(_ranked(dataset, span, sample, [] if prior is None else [_NAME_WEIGHT * prior], tick))


def _ranked(
    dataset: Dataset, span: slice, sample: Sample, priors: list[np.ndarray], tick: Tick
) -> np.ndarray:
    inputs = np.hstack([sample.inputs, label_hints(dataset, sample.rows, span), *priors])
    columns = np.arange(span.start, span.stop)
    # A tag that is left out, among many, is less often a mistake than one that is put in.
    absence = _ABSENT * (len(columns) > 1)
    found = [ranked(Fault.TAG, [], [])]
    for teaching, held_out in folds(sample.families, np.ones(len(sample.rows), bool), ATTRIBUTE_FOLDS):
        if not len(teaching):
            continue
        learner, rows = TagLearner(inputs[teaching]), sample.rows[held_out]
        likeliest = ranked(Fault.TAG, rows, -1, suggested=False, differs=False)
        for chunk in np.split(columns, range(_TAGS_AT_ONCE, len(columns), _TAGS_AT_ONCE)):
            taught = dataset.attributes[np.ix_(sample.rows[teaching], chunk)]
            evidence, base_odds = learner.evidence(taught, inputs[held_out])
            flags, odds = dataset.attributes[np.ix_(rows, chunk)], evidence + base_odds
            present, blank, predicted = flags == 1, flags == UNKNOWN, odds > 0
            score = chance(
                np.where(
                    blank, odds, NEUTRAL_LOG_ODDS + _TEMPER * np.where(present, -evidence, odds + absence)
                )
            )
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


def _with_swaps(entries: np.ndarray) -> np.ndarray:
    """A wrong value in a cell is one fault, not a tag to remove and another to add."""
    entries = entries[np.argsort(-entries["score"], kind="stable")]
    suspect = entries["differs"] & (entries["score"] > NEUTRAL_SCORE)
    removals, additions = (np.flatnonzero(suspect & (entries["suggested"] == holds)) for holds in (0, 1))
    _, first, second = np.intersect1d(
        entries["row"][removals], entries["row"][additions], return_indices=True
    )
    old, new = removals[first], additions[second]
    entries["fault"][old], entries["suggested"][old] = Fault.TAG_SWAP, entries["target"][new]
    scores = log_odds(entries["score"][old]) + log_odds(entries["score"][new]) - NEUTRAL_LOG_ODDS
    entries["score"][old] = chance(scores)
    return np.delete(entries, new)
