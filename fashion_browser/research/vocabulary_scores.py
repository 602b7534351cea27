"""How well the vocabulary's labels are found and tagged, on the public photos that have them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from fashion_browser import vocabulary
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.metrics import flag_scores
from fashion_browser.inference.tags import Predictions
from fashion_browser.research import vocabulary_data
from fashion_browser.research.vocabulary_data import SCHEMA

LABELS = np.array([*SCHEMA.categories, *SCHEMA.attributes])
LEAST_PHOTOS = 10
_IS_CATEGORY = np.arange(len(LABELS)) < len(SCHEMA.categories)
# Each category's row marks it and those above it.
_IS_A = np.array([np.isin(SCHEMA.categories, vocabulary.with_broader(name)) for name in SCHEMA.categories])


class Trial(NamedTuple):
    """Photos, and the labels that are scored on them."""

    title: str
    paths: list[Path]
    columns: np.ndarray  # In `LABELS`.
    truth: np.ndarray  # (photos, columns) of 1, 0 or UNKNOWN.

    def r_precisions(self, scores: np.ndarray) -> np.ndarray:
        """Returns, for each label, the share of its best R photos that have it, where R photos do."""
        ranked = np.argsort(np.where(self.truth == UNKNOWN, np.inf, -scores), axis=0, kind="stable")
        found = np.take_along_axis(self.truth == 1, ranked, axis=0).cumsum(axis=0)
        return found[found[-1] - 1, np.arange(len(self.columns))] / found[-1]

    def f1s(self, predictions: Predictions) -> np.ndarray:
        """Returns each label's F1 as a tag. Ankle boots count as boots."""
        categories = _IS_A[predictions.categories.argmax(axis=1)] & predictions.categorised[:, None]
        return flag_scores(self.truth, np.hstack([categories, predictions.present])[:, self.columns]).f1


def trials(*splits: str) -> list[Trial]:
    """Returns the trials on these splits. Each has every label that is ever shown and has ten photos."""
    catalogue, prints, titles = (
        source().take(*splits).dataset
        for source in (vocabulary_data.catalogue, vocabulary_data.prints, vocabulary_data.deepfashion_titles)
    )
    shown = np.array([not vocabulary.labels()[name].quiet for name in LABELS]) & ~_IS_CATEGORY
    return [
        _trial("`catalogue`, details", catalogue, shown),
        _trial("`catalogue`, types", catalogue, _IS_CATEGORY),
        _trial("`prints`", prints, shown & (LABELS != "patterned")),
        _trial("details in DeepFashion's titles", titles, shown),
    ]


def _trial(title: str, dataset: Dataset, wanted: np.ndarray) -> Trial:
    # What is only known as a jacket may or may not be a parka.
    by_category = np.vstack([np.where(_IS_A, 1, UNKNOWN * _IS_A.T), np.full(len(_IS_A), UNKNOWN)])
    truth = np.hstack([by_category[dataset.categories], dataset.attributes])
    columns = np.flatnonzero(wanted & ((truth == 1).sum(axis=0) >= LEAST_PHOTOS))
    return Trial(title, list(dataset.paths), columns, truth[:, columns])
