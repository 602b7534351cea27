"""Judges categories and attributes by the predictions of classifiers that never saw the photo."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fashion_browser.curation.audit import classifiers
from fashion_browser.curation.audit.classifiers import (
    AuditInputs,
    ChoiceLearner,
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
    log_odds,
    ranked,
    sigmoid,
)
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.inference.model import Model

_CATEGORY_FOLDS, ATTRIBUTE_FOLDS = 10, 5
_KEPT_GUESSES = 3
_NAME_AS_EXAMPLES = 0.5  # What a class's name teaches, where there is a text encoder.
_NEIGHBOUR_WEIGHT = 0.15
_MOST_LOGITS = 20_000_000  # Bounds memory where there are thousands of classes.

Tick = Callable[[], None]  # Called after each fold; it may raise CancelledError.


@dataclass(frozen=True, eq=False)
class ChoicePredictions:
    """Cross-validated predictions of a category or one-of-N group, for each row of the dataset."""

    given: np.ndarray  # (n,) or UNKNOWN.
    best: np.ndarray  # (n, 3) values, best first, or NONE.
    chances: np.ndarray  # (n, 3)
    suspicion: np.ndarray  # (n,) the given label's score, or NaN.


def fold_count(target: int) -> int:
    return _CATEGORY_FOLDS if target == CATEGORY_TARGET else ATTRIBUTE_FOLDS


def no_guesses(given: np.ndarray) -> ChoicePredictions:
    shape = (len(given), _KEPT_GUESSES)
    best, chances = np.full(shape, NONE, np.int32), np.zeros(shape, np.float32)
    return ChoicePredictions(given, best, chances, np.full(len(given), np.nan))


def guess_choices(
    dataset: Dataset, model: Model, sample: AuditInputs, target: int, tick: Tick
) -> ChoicePredictions:
    """Cross-validates the category, or a one-of-N group, and scores each given label."""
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
    for training, held_out in folds(sample.families, known, fold_count(target)):
        training = training[: _MOST_LOGITS // len(used)]
        learner = ChoiceLearner.fit(inputs[training], prior[training], labels[training], len(used))
        chances = learner.probabilities(inputs[held_out], prior[held_out])
        best = np.argsort(-chances, axis=1)[:, :_KEPT_GUESSES]
        rows, held_out_labels = sample.rows[held_out], labels[held_out]
        guesses.best[rows, : best.shape[1]] = used[best]
        guesses.chances[rows, : best.shape[1]] = np.take_along_axis(chances, best, axis=1)
        fit[held_out] = _log_odds_of(chances, np.arange(len(used)) == held_out_labels[:, None])
        examples[held_out] = learner.counts[held_out_labels] + head_start
        tick()
    fit -= _NEIGHBOUR_WEIGHT * classifiers.log_odds_against(given[sample.rows], sample.neighbours)
    rows = sample.rows[known]
    wrong = log_odds_wrong(given[rows], fit[known].clip(-40, 40), guesses.best[rows], guesses.chances[rows])
    guesses.suspicion[rows] = sigmoid(NEUTRAL_LOG_ODDS + (wrong - NEUTRAL_LOG_ODDS) * trust(examples[known]))
    return guesses


def rank_choices(dataset: Dataset, guesses: ChoicePredictions, target: int) -> np.ndarray:
    """Ranks given labels and blanks. An attribute is missing only where its category mostly has it."""
    best, empty = guesses.best[:, 0], guesses.given == UNKNOWN
    classes = dataset.categories + 1
    usual = 2 * np.bincount(classes, ~empty)[classes] >= np.bincount(classes)[classes]
    suggest_missing = usual | (target == CATEGORY_TARGET)
    if target != CATEGORY_TARGET:  # Two values of one group are no blank.
        suggest_missing &= (dataset.attributes[:, dataset.schema.group_columns[target]] != 1).all(axis=1)
    score = np.where(empty, guesses.chances[:, 0], guesses.suspicion)
    rows = np.flatnonzero((best != NONE) & (~empty | suggest_missing))
    differs = best != guesses.given
    return ranked(Fault.CHOICE, rows, score[rows], target, best[rows], differs[rows], empty[rows])


def _log_odds_of(chances: np.ndarray, is_given: np.ndarray) -> np.ndarray:
    given, others = ((chances * mask).sum(axis=1, dtype=float) + 1e-30 for mask in (is_given, ~is_given))
    return np.log(given / others)


_TAGS_AT_ONCE = 128
_FEW = 2
_NAME_WEIGHT = 0.3
# Brings the scores in line with those of the one-of-N groups, whose classifier is more careful.
_TEMPER = 0.7
_ABSENT = -1.5


def rank_tags(dataset: Dataset, model: Model, target: int, sample: AuditInputs, tick: Tick) -> np.ndarray:
    """Ranks a group's tags: those that a photo has, those predicted for it, and its likeliest other."""
    group, span = dataset.schema.groups[target], dataset.schema.group_columns[target]
    if len(group.values) <= _FEW:  # Such as a sheet's yes-or-no columns, of which each tells of the others.
        spans = [slice(column, column + 1) for column in range(span.start, span.stop)]
        entries = [_rank_columns(dataset, single, sample, [], lambda: None) for single in spans]
        return np.concatenate([ranked(Fault.TAG, [], []), *entries])
    prior = zero_shot_prior(model, sample, group.values, group.name)
    priors = [] if prior is None else [_NAME_WEIGHT * prior]
    return _with_swaps(_rank_columns(dataset, span, sample, priors, tick))


def _rank_columns(
    dataset: Dataset, span: slice, sample: AuditInputs, priors: list[np.ndarray], tick: Tick
) -> np.ndarray:
    inputs = np.hstack([sample.inputs, label_hints(dataset, sample.rows, span), *priors])
    columns = np.arange(span.start, span.stop)
    # A tag that is left out, among many, is less often a mistake than one that is put in.
    absence = _ABSENT * (len(columns) > 1)
    entries = [ranked(Fault.TAG, [], [])]
    for training, held_out in folds(sample.families, np.ones(len(sample.rows), bool), ATTRIBUTE_FOLDS):
        if not len(training):
            continue
        learner, rows = TagLearner(inputs[training]), sample.rows[held_out]
        likeliest = ranked(Fault.TAG, rows, -1, suggested=False, differs=False)
        for chunk in np.split(columns, range(_TAGS_AT_ONCE, len(columns), _TAGS_AT_ONCE)):
            training_labels = dataset.attributes[np.ix_(sample.rows[training], chunk)]
            evidence, base_odds = learner.evidence(training_labels, inputs[held_out])
            given, odds = dataset.attributes[np.ix_(rows, chunk)], evidence + base_odds
            present, blank, predicted = given == 1, given == UNKNOWN, odds > 0
            against = NEUTRAL_LOG_ODDS + _TEMPER * np.where(present, -evidence, odds + absence)
            score = sigmoid(np.where(blank, odds, against))
            positions, tag = listed = np.nonzero(present | predicted)
            holds = predicted[listed] | (evidence[listed] >= 0)
            differs = holds != present[listed]
            entries.append(
                ranked(Fault.TAG, rows[positions], score[listed], chunk[tag], holds, differs, blank[listed])
            )
            score[listed], score[blank] = -1, -1
            better = score.max(axis=1) > likeliest["score"]
            likeliest["score"][better] = score.max(axis=1)[better]
            likeliest["target"][better] = chunk[score.argmax(axis=1)][better]
        entries.append(likeliest[likeliest["score"] >= 0])
        tick()
    return np.concatenate(entries)


def _with_swaps(entries: np.ndarray) -> np.ndarray:
    """Joins a tag to remove and one to add, on the same row, into one fault."""
    entries = entries[np.argsort(-entries["score"], kind="stable")]
    suspect = entries["differs"] & (entries["score"] > NEUTRAL_SCORE)
    removals, additions = (np.flatnonzero(suspect & (entries["suggested"] == holds)) for holds in (0, 1))
    rows = entries["row"]
    _, first, second = np.intersect1d(rows[removals], rows[additions], return_indices=True)
    old, new = removals[first], additions[second]
    entries["fault"][old], entries["suggested"][old] = Fault.TAG_SWAP, entries["target"][new]
    scores = log_odds(entries["score"][old]) + log_odds(entries["score"][new]) - NEUTRAL_LOG_ODDS
    entries["score"][old] = sigmoid(scores)
    return np.delete(entries, new)
