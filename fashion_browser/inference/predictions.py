"""Scores for a batch of stored vectors, and the decisions made from them."""

from dataclasses import dataclass

import numpy as np

from fashion_browser.datasets.metrics import decide_attributes
from fashion_browser.inference.card import ModelCard


@dataclass(frozen=True, eq=False)
class Predictions:
    categories: np.ndarray  # (n, categories) calibrated probabilities.
    attributes: np.ndarray  # (n, attributes) calibrated probabilities.
    present: np.ndarray  # (n, attributes) bool: the best of a one-of-N group, or above its threshold.
    shown: np.ndarray  # (n, attributes) bool: present, and fit to be a tag of this photo.
    garment: np.ndarray  # (n,) bool.
    tagged: np.ndarray  # (n,) bool: a garment, or another thing that this model has a category for.


def decide(
    card: ModelCard, categories: np.ndarray, attributes: np.ndarray, garment: np.ndarray
) -> Predictions:
    schema = card.labels
    present = decide_attributes(schema, attributes, np.array(card.calibration.thresholds or 0.5))
    names: tuple[str | None, ...] = schema.categories or (None,)
    best = categories.argmax(axis=1) if schema.categories else np.zeros(len(garment), int)
    tagged, shown = garment.copy(), present.copy()
    for index in np.unique(best):
        shown[best == index] &= np.array(
            [schema.is_tag(name, names[index]) for name in schema.attributes], bool
        )
        tagged[best == index] |= names[index] in card.calibration.other_categories
    return Predictions(categories, attributes, present, shown & tagged[:, None], garment, tagged)
