"""A row's scores on the test photos as they are, and on each resampling of them."""

import numpy as np

from fashion_browser.datasets import metrics
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.evaluation.labels import TOP_KS
from fashion_browser.evaluation.retrieval import RANKS

_RESAMPLINGS = 1000

# By a figure's name: its value, and then its value in each resampling.
Figures = dict[str, np.ndarray]


def resamplings(units: np.ndarray) -> np.ndarray:
    """How often each row is drawn: once, and then at random. Rows with one number in `units` go together."""
    numbers = np.unique(units, return_inverse=True)[1]
    count = numbers.max() + 1
    drawn = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLINGS)
    return np.vstack([np.ones(count), drawn]).astype(np.float32)[:, numbers]


def tag_figures(test: Dataset, scores: np.ndarray, points: np.ndarray) -> Figures:
    """`scores` are of the dataset's categories and then its attributes, and `points` are in pixels."""
    weights, schema = resamplings(test.photo_of), test.schema
    categories, attributes = np.hsplit(scores, [len(schema.categories)])
    labelled = np.flatnonzero(test.categories != UNKNOWN)
    choices = [("category", labelled, test.categories[labelled], categories)]
    for group, columns in zip(schema.groups, schema.group_columns, strict=True):
        rows, truth = np.nonzero(test.attributes[:, columns] == 1)
        choices.append((group.name, rows, truth, attributes[:, columns]))
    figures = {
        f"{name} top-{k}": _share(metrics.among_best(own[rows], truth, k), weights[:, rows])
        for name, rows, truth, own in choices
        for k in TOP_KS
        if len(rows) and k < own.shape[1]
    }
    if firsts := [figures[name] for group in schema.groups if (name := f"{group.name} top-1") in figures]:
        figures["attributes top-1"] = np.mean(firsts, axis=0)
    errors = metrics.landmark_errors(test, points)
    rows, landmarks = np.nonzero(~np.isnan(errors))
    if len(rows):
        drawn = (np.repeat(errors[rows, landmarks], counts[rows].astype(int)) for counts in weights)
        figures["landmark NE, median"] = np.array([np.median(own) if len(own) else np.nan for own in drawn])
    return figures


def search_figures(matches: np.ndarray, items: np.ndarray, odd: np.ndarray) -> Figures:
    """`matches` says for each query and rank whether the result shows its item."""
    weights = resamplings(items)
    figures = {f"R@{k}": _share(matches[:, :k].max(axis=1), weights) for k in RANKS}
    if odd.any():
        figures["R@1, odd items"] = _share(matches[odd, 0], weights[:, odd])
    return figures


def _share(right: np.ndarray, weights: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):  # A resampling may draw none of a rare label's photos.
        return weights @ right / weights.sum(axis=1)
