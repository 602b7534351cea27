"""Scores for a batch of stored vectors, and the decisions made from them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fashion_browser.datasets.metrics import decide_attributes
from fashion_browser.garments import CLOTHES
from fashion_browser.inference.card import ModelCard

_MISFIT = 0.02  # Not 0, since the kind may be the mistake.


@dataclass(frozen=True, eq=False)
class Predictions:
    categories: np.ndarray  # (n, categories) calibrated probabilities.
    attributes: np.ndarray  # (n, attributes) calibrated probabilities.
    present: np.ndarray  # (n, attributes) bool: the best of a one-of-N group, or above its threshold.
    shown: np.ndarray  # (n, attributes) bool: present, and fit to be a tag of this photo.
    garment: np.ndarray  # (n,) bool.
    tagged: np.ndarray  # (n,) bool: a garment, or another thing that this model has a category for.


def decide(
    card: ModelCard,
    categories: np.ndarray,
    attributes: np.ndarray,
    garment: np.ndarray,
    kinds: Sequence[str | None] | None = None,
) -> Predictions:
    """`kinds` has a piece's kind for each row, or None for a whole photo."""
    schema = card.labels
    for kind in filter(None, set(kinds or ())):
        rows = np.array([own == kind for own in kinds or ()])
        garment[rows] = kind in CLOTHES
        fitting = categories[rows] * [1 if _fits(card, name, kind) else _MISFIT for name in schema.categories]
        categories[rows] = fitting / fitting.sum(axis=1, keepdims=True)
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


def _fits(card: ModelCard, category: str, kind: str) -> bool:
    """Trousers are no Blouse. DeepFashion counts a coat as a full-body garment."""
    if (category in card.calibration.other_categories) == (kind in CLOTHES):
        return False
    own = card.labels.garment_types.get(category)
    return own in (None, CLOTHES.get(kind)) or (own, kind) == ("full", "outerwear")
