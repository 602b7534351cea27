"""Measures how well a tag is learned from five examples and some answers, beside baselines."""

from collections.abc import Iterator

import numpy as np

from fashion_browser.arrays import unit
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.errors import DatasetError
from fashion_browser.garments import PIECE_KINDS, display_name
from fashion_browser.inference.model import Model
from fashion_browser.library.features.store import FeatureStore, FeatureTable
from fashion_browser.library.learner import Learner, Sample
from fashion_browser.research.benchmarks.bench import Bench, Measurement, amount

_EXAMPLES, _PAGES, _PAGE, _TEACHING_SEEDS = 5, 4, 10, 5
_MEANINGLESS = ("zorblat", "tag 7", "house style", "xq", "mine")  # One for each seed.


def measure_teaching(bench: Bench, dataset: Dataset) -> Iterator[Measurement]:
    """Yields the mean scores of each attribute group."""
    with FeatureStore(bench.work / "audit") as store:
        with bench.step("Analysing the dataset's photos") as progress:
            table = store.collect(bench.model, dataset.paths, progress=progress)
        if not {"train", "test"} <= set(dataset.splits):
            raise DatasetError("Give a dataset with a train and a test split.")
        for group in dataset.schema.groups:
            if scores := teaching_scores(dataset, group.name, bench.model, table):
                taught, by_words, by_mean = (100 * np.mean(list(scores.values()), axis=0)).tolist()
                baseline = f"words: {amount(by_words, '%')}; the examples' mean: {amount(by_mean, '%')}"
                details: dict[str, object] = {value: (100 * row).tolist() for value, row in scores.items()}
                yield Measurement(f"taught {group.name}, average precision", taught, "%", baseline, details)


def teaching_scores(dataset: Dataset, group: str, model: Model, table: FeatureTable) -> dict[str, np.ndarray]:
    """Teaches each value of a group on the train split, and returns its `_precisions` on the test split."""
    schema, splits, scores = dataset.schema, np.array(dataset.splits), {}
    columns = zip(schema.attributes, schema.attribute_groups, dataset.attributes.T, strict=True)
    for value, its_group, marks in columns:
        known = table.ready & (marks != UNKNOWN)
        train, test = (np.flatnonzero(known & (splits == split)) for split in ("train", "test"))
        if its_group == group and marks[train].sum() >= _EXAMPLES and marks[test].any():
            words = model.encode_words(display_name(f"{value} {group}")) if model.has_text else None
            scores[value] = _precisions(model, table, words, marks == 1, train, test)
    return scores


def _precisions(
    model: Model,
    table: FeatureTable,
    words: np.ndarray | None,
    truth: np.ndarray,
    train: np.ndarray,
    test: np.ndarray,
) -> np.ndarray:
    """Returns the average precision of the taught tag, of its words, and of the examples' centred mean."""
    pool, unseen = _sample(model, table, train), _sample(model, table, test)
    pooled = unit(table.vectors[:, model.card.layout.pooled].astype(np.float32))
    centred, rankings = pooled - pooled[train].mean(axis=0), []
    for seed in range(_TEACHING_SEEDS):
        examples = np.random.default_rng(seed).choice(np.flatnonzero(truth[train]), _EXAMPLES, replace=False)
        answers = dict.fromkeys(examples.tolist(), True)
        for _ in range(_PAGES):
            asked = Learner(pool, words, answers, {}).questions(_PAGE).tolist()
            answers |= {place: bool(truth[train[place]]) for place in asked}
        taught = Learner(pool, words, answers, {}).classifier.photo_logits(unseen)
        by_words = np.zeros(len(test)) if words is None else pooled[test] @ words
        rankings.append([taught, by_words, centred[test] @ centred[train[examples]].mean(axis=0)])
    precisions = [[_average_precision(scores, truth[test]) for scores in trial] for trial in rankings]
    return np.mean(precisions, axis=0)


def nameless_scores(dataset: Dataset, model: Model, table: FeatureTable) -> dict[str, np.ndarray]:
    """Teaches each category under meaningless names, from five examples and ten answers.

    Returns the R-precision among the photos not answered for: with the questions of the window's lesson,
    with those of `tags suggest`, and of the examples' centred mean with no answers. A category needs so
    many photos that the answers can't use them up.
    """
    photos = np.flatnonzero(table.ready & (dataset.categories != UNKNOWN))
    sample, categories, scores = _sample(model, table, photos), dataset.categories[photos], {}
    centred = unit(table.vectors[photos, model.card.layout.pooled].astype(np.float32))
    centred -= centred.mean(axis=0)
    for category in np.flatnonzero(np.bincount(categories) > _EXAMPLES + _PAGE).tolist():
        truth, trials = categories == category, []
        for seed, name in enumerate(_MEANINGLESS):
            words = model.encode_words(name) if model.has_text else None
            examples = np.random.default_rng(seed).choice(np.flatnonzero(truth), _EXAMPLES, replace=False)
            first, precisions = Learner(sample, words, dict.fromkeys(examples.tolist(), True), {}), []
            likeliest = np.argsort(-first.chances, kind="stable")
            for asked in (first.questions(_PAGE), likeliest[~np.isin(likeliest, examples)][:_PAGE]):
                answered = np.concatenate([examples, asked])
                learner = Learner(sample, words, {int(row): bool(truth[row]) for row in answered}, {})
                precisions.append(_r_precision(learner.classifier.photo_logits(sample), truth, answered))
            by_mean = centred @ centred[examples].mean(axis=0)
            trials.append([*precisions, _r_precision(by_mean, truth, examples)])
        scores[dataset.schema.categories[category]] = np.mean(trials, axis=0)
    return scores


def _r_precision(scores: np.ndarray, truth: np.ndarray, answered: np.ndarray) -> float:
    scores, truth = np.delete(scores, answered), np.delete(truth, answered)
    return float(truth[np.argsort(-scores, kind="stable")[: truth.sum()]].mean())


def _average_precision(scores: np.ndarray, truth: np.ndarray) -> float:
    ranks = np.flatnonzero(truth[np.argsort(-scores, kind="stable")]) + 1
    return float(np.mean(np.arange(1, len(ranks) + 1) / ranks))


def _sample(model: Model, table: FeatureTable, photos: np.ndarray) -> Sample:
    rows: list[tuple[int, int, np.ndarray]] = []
    for place, features in enumerate(model.refine_pieces(list(map(table.features, photos.tolist())))):
        pieces = [(place, PIECE_KINDS.index(piece.kind), piece.features.vector) for piece in features.pieces]
        rows += pieces or [(place, -1, features.vector)]
    owners, kinds, vectors = map(np.array, zip(*rows, strict=True))
    return Sample.of(model, table.vectors[photos], vectors, kinds, owners)
