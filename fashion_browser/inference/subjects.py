"""Tells what a photo is of: a garment, an accessory, a crowd, a swatch of cloth, or something else."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fashion_browser.arrays import softmax, unit

# Low, since a crowd is also a fair match for what each person in it wears.
_CROWDED = 0.05
_SWATCH_BONUS = 1.2  # A floral cloth is a fair match for flowers too, and a plain one for a wall.


@dataclass(frozen=True, eq=False)
class SubjectClassifier:
    """A zero-shot classifier: a softmax over the text vectors of subjects such as "a dress" and "a tree".

    Its methods take the backbone's pooled vectors, one a row. Its fields are the arrays of a gate.npz.
    """

    weights: np.ndarray  # (subjects, pooled size)
    bias: np.ndarray
    is_garment: np.ndarray  # (subjects,) bool
    crowds: np.ndarray  # The weights of further subjects, which show many garments at once.
    # The piece head's classifier has these, but one in a model's folder may not.
    is_accessory: np.ndarray | bool = False
    swatches: np.ndarray | None = None  # The weights of subjects that show only cloth,
    printed: np.ndarray | None = None  # and of garments in such cloths, which the others don't name.

    def garment_probability(self, pooled: np.ndarray) -> np.ndarray:
        subjects, crowds = self._probabilities(pooled)
        return subjects[:, self.is_garment].sum(axis=1) + crowds.sum(axis=1)

    def wearable_probability(self, pooled: np.ndarray) -> np.ndarray:
        """Returns the probability of a garment, or of shoes, a bag or a hat."""
        subjects, crowds = self._probabilities(pooled)
        return subjects[:, self.is_garment | self.is_accessory].sum(axis=1) + crowds.sum(axis=1)

    def shows_garment(self, pooled: np.ndarray) -> np.ndarray:
        return self.garment_probability(pooled) >= 0.5

    def shows_crowd(self, pooled: np.ndarray) -> np.ndarray:
        _subjects, crowds = self._probabilities(pooled)
        return crowds.sum(axis=1) >= _CROWDED

    def shows_swatch(self, pooled: np.ndarray) -> np.ndarray:
        assert self.swatches is not None and self.printed is not None
        pooled = unit(pooled.astype(np.float32))
        subjects = self.swatches.T, self.printed.T, self._all_weights
        cloth, garment, other = ((pooled @ weights).max(axis=1) for weights in subjects)
        return cloth > np.maximum(garment, other - _SWATCH_BONUS)

    @cached_property
    def _all_weights(self) -> np.ndarray:
        return np.vstack([self.weights, self.crowds]).T.astype(np.float32)

    def _probabilities(self, pooled: np.ndarray) -> list[np.ndarray]:
        """Returns those of the subjects, and those of the crowds."""
        logits = unit(pooled.astype(np.float32)) @ self._all_weights
        logits[:, : len(self.bias)] += self.bias
        return np.hsplit(softmax(logits), [len(self.bias)])
