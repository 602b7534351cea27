"""Judges yes-or-no attributes by what classifiers that never saw the photo predict for it."""

import numpy as np

from fashion_browser.curation.audit.findings import (
    NEUTRAL_LOG_ODDS,
    NEUTRAL_SCORE,
    Fault,
    chance,
    log_odds,
    ranked,
)
from fashion_browser.curation.audit.labels.folds import folds
from fashion_browser.curation.audit.labels.inputs import Sample, label_hints, zero_shot_prior
from fashion_browser.curation.audit.labels.label_check import ATTRIBUTE_FOLDS, Tick
from fashion_browser.curation.audit.labels.learners import TagLearner
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.inference.model import Model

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
