"""Judges categories and attributes by the predictions of classifiers that never saw the photo.

The model's own classifiers may have been trained on this dataset, so they never judge a label that is given.
They only suggest labels where there are none to learn from.
"""

from collections.abc import Callable

import numpy as np

from fashion_browser import vocabulary
from fashion_browser.arrays import chunks, log_odds, sigmoid
from fashion_browser.curation.annotation_features import Pieces
from fashion_browser.curation.audit import classifiers, findings
from fashion_browser.curation.audit.classifiers import AuditInputs, ChoiceLearner, folds, label_hints, trust
from fashion_browser.curation.audit.findings import (
    CATEGORY_TARGET,
    NEUTRAL_LOG_ODDS,
    NONE,
    ChoicePredictions,
    Fault,
    ranked,
)
from fashion_browser.curation.edits.changes import CATEGORY, choice_key
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.garments import label_key
from fashion_browser.inference.model import Model
from fashion_browser.library.search.sentences import kinds_named

_CATEGORY_FOLDS, ATTRIBUTE_FOLDS = 10, 5
_KEPT_GUESSES = 3
_NAME_AS_EXAMPLES = 0.5  # What a class's name teaches, where there is a text encoder.
_NEIGHBOUR_WEIGHT = 0.15
_MOST_LOGITS = 20_000_000  # Bounds memory where there are thousands of classes.

Tick = Callable[[], None]  # Called after each fold; it may raise CancelledError.


def fold_count(target: int) -> int:
    return _CATEGORY_FOLDS if target == CATEGORY_TARGET else ATTRIBUTE_FOLDS


def no_guesses(dataset: Dataset, target: int) -> ChoicePredictions:
    """Returns a choice's given labels, with room for predictions."""
    group = None if target == CATEGORY_TARGET else dataset.schema.groups[target]
    return ChoicePredictions(
        group=group.name if group else "",
        names=group.values if group else dataset.schema.categories,
        given=classifiers.given_choices(dataset, target),
        best=np.full((len(dataset), _KEPT_GUESSES), NONE, np.int32),
        chances=np.zeros((len(dataset), _KEPT_GUESSES), np.float32),
        suspicion=np.full(len(dataset), np.nan),
        key=choice_key(group.name) if group else CATEGORY,
    )


def guess_choices(
    dataset: Dataset, model: Model, sample: AuditInputs, target: int, tick: Tick
) -> ChoicePredictions:
    """Cross-validates the category, or a one-of-N group, and scores each given label."""
    guesses = no_guesses(dataset, target)
    given = guesses.given
    known = given[sample.rows] != UNKNOWN
    if not known.any():
        return guesses
    used = np.unique(given[given != UNKNOWN])
    labels = np.searchsorted(used, given[sample.rows])
    columns = None if target == CATEGORY_TARGET else dataset.schema.group_columns[target]
    inputs = np.hstack([sample.inputs, label_hints(dataset, sample.rows, columns)])
    names = [guesses.names[value] for value in used]
    prior = classifiers.zero_shot_prior(model, sample, names, guesses.group)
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
    label_odds = fit[known].clip(-40, 40)
    wrong = classifiers.log_odds_wrong(given[rows], label_odds, guesses.best[rows], guesses.chances[rows])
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
_FEW_VALUES = 2
_NAME_WEIGHT = 0.3
# Brings the scores in line with those of the one-of-N groups, whose classifier is more careful.
_TEMPER = 0.7
_ABSENT = -1.5


def rank_tags(dataset: Dataset, model: Model, target: int, sample: AuditInputs, tick: Tick) -> np.ndarray:
    """Ranks a group's tags: those that a photo has, those predicted for it, and its likeliest other."""
    group, span = dataset.schema.groups[target], dataset.schema.group_columns[target]
    if len(group.values) <= _FEW_VALUES:  # Such as a sheet's yes-or-no columns. Each tells of the others.
        spans = [slice(column, column + 1) for column in range(span.start, span.stop)]
        entries = [_rank_columns(dataset, single, sample, [], lambda: None) for single in spans]
        return np.concatenate([ranked(Fault.TAG, [], []), *entries])
    prior = classifiers.zero_shot_prior(model, sample, group.values, group.name)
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
        learner, rows = classifiers.TagLearner(inputs[training]), sample.rows[held_out]
        likeliest = ranked(Fault.TAG, rows, -1, suggested=False, differs=False)
        for chunk in chunks(columns, _TAGS_AT_ONCE):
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
    entries = findings.worst_first(entries)
    suspect = findings.is_suspect(entries)
    removals, additions = (np.flatnonzero(suspect & (entries["suggested"] == holds)) for holds in (0, 1))
    rows = entries["row"]
    _, first, second = np.intersect1d(rows[removals], rows[additions], return_indices=True)
    old, new = removals[first], additions[second]
    entries["fault"][old], entries["suggested"][old] = Fault.TAG_SWAP, entries["target"][new]
    scores = log_odds(entries["score"][old]) + log_odds(entries["score"][new]) - NEUTRAL_LOG_ODDS
    entries["score"][old] = sigmoid(scores)
    return np.delete(entries, new)


def row_kinds(dataset: Dataset, pieces: Pieces) -> np.ndarray:
    """Returns each row's kind, or None: that of the piece in its box, or else what its class names."""
    named = [next(iter(kinds_named(name)), None) for name in dataset.schema.categories]
    kinds = np.array([*named, None], object)[dataset.categories]
    for photo_pieces in pieces.values() if dataset.has_several_boxes else ():
        for piece in photo_pieces:
            if piece.row is not None:
                kinds[piece.row] = piece.kind
    return kinds


def rank_suggestions(
    dataset: Dataset, model: Model, vectors: np.ndarray, rows: np.ndarray, pieces: Pieces
) -> np.ndarray:
    """Returns blanks for the model's groups that the dataset lacks, and for the category if it has none."""
    schema, kinds = model.schema, row_kinds(dataset, pieces)
    taken = {label_key(name) for name in dataset.schema.attribute_groups}
    quiet = {name for name, word in vocabulary.labels().items() if word.quiet}
    wanted = np.array(
        [label_key(group) not in taken and name not in quiet for group, name in schema.attribute_pairs], bool
    )
    columns = {name: column for column, name in enumerate(schema.attributes)}
    lacks_categories = bool(schema.categories) and (dataset.categories == UNKNOWN).all()
    entries = [ranked(Fault.PREDICTED, [], [])]
    for chunk in chunks(rows, classifiers.BATCH) if lacks_categories or wanted.any() else ():
        predictions = model.predict(vectors[chunk], kinds[chunk].tolist())
        if lacks_categories:
            scores = predictions.categories
            entries.append(ranked(Fault.UNLABELLED, chunk, scores.max(1), NONE, scores.argmax(1), blank=True))
        offered = predictions.shown & wanted
        for name, column in columns.items():  # What is floral needn't be called patterned.
            for broader in filter(columns.__contains__, vocabulary.with_broader(name)[1:]):
                offered[:, columns[broader]] &= ~offered[:, column]
        positions, attributes = np.nonzero(offered)
        chances = predictions.attributes[offered]
        entries.append(ranked(Fault.PREDICTED, chunk[positions], chances, attributes, True, blank=True))
    return np.concatenate(entries)
