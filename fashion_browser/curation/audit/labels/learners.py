"""Small classifiers that are fitted afresh for each fold, and expect some of their labels to be wrong."""

from dataclasses import dataclass

import numpy as np

from fashion_browser.curation.audit.findings import NEUTRAL_SCORE
from fashion_browser.datasets.dataset import UNKNOWN

_ITERATIONS = 30
_WEIGHT_DECAY = 1.0
_BIAS_DECAY = 0.3
_PRIOR_DECAY = 1.0
_STEP_SCALE = np.float32(8)  # Evens out the curvature of weights and biases, so that few steps suffice.
_UNSEEN_COUNT = 0.3
_RIDGE = 3.0
_NEWTON_STEPS = 8
_CALIBRATION_DECAY = 0.1


@dataclass(frozen=True, eq=False)
class ChoiceLearner:
    """A softmax over inputs and a zero-shot prior."""

    weights: np.ndarray
    bias: np.ndarray
    prior_weight: float
    counts: np.ndarray  # Of each class among the labels learned from.

    @classmethod
    def fit(cls, inputs: np.ndarray, prior: np.ndarray, labels: np.ndarray, classes: int) -> "ChoiceLearner":
        """Each label is taken to be either right or another photo's, so a wrong one pulls little."""
        from scipy.optimize import minimize

        counts = np.bincount(labels, minlength=classes)
        shares, rows = _shares(counts), np.arange(len(labels))

        def unpacked(values: np.ndarray) -> "ChoiceLearner":
            matrix = values[:-1].astype(np.float32).reshape(-1, classes)
            return cls(matrix[1:] * _STEP_SCALE, matrix[0], 1 + float(values[-1]), counts)

        def loss_and_gradient(values: np.ndarray) -> tuple[float, np.ndarray]:
            learner = unpacked(values)
            errors = learner.probabilities(inputs, prior)
            if_right = (1 - NEUTRAL_SCORE) * errors[rows, labels]
            likelihood = if_right + NEUTRAL_SCORE * shares[labels]
            errors[rows, labels] -= 1
            errors *= (if_right / likelihood)[:, None]
            gradient = [errors.sum(axis=0), (inputs.T @ errors).ravel() * _STEP_SCALE, (errors * prior).sum()]
            loss = -np.log(likelihood).sum(dtype=float) + decay @ values**2 / 2
            return loss, np.hstack(gradient) + decay * values

        decay = np.full((inputs.shape[1] + 1) * classes + 1, _WEIGHT_DECAY * _STEP_SCALE**2, float)
        decay[:classes], decay[-1] = _BIAS_DECAY, _PRIOR_DECAY
        options = {"maxiter": _ITERATIONS, "maxcor": 6}
        start = np.zeros_like(decay)
        return unpacked(minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x)

    @property
    def shares(self) -> np.ndarray:
        return _shares(self.counts)

    def probabilities(self, inputs: np.ndarray, prior: np.ndarray) -> np.ndarray:
        logits = inputs @ self.weights + self.prior_weight * prior + (self.bias + np.log(self.shares))
        odds = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -40))
        return odds / odds.sum(axis=1, keepdims=True)


class TagLearner:
    """Ridge regression for yes-or-no labels: one solve serves a thousand of them."""

    def __init__(self, inputs: np.ndarray) -> None:
        self._centre = inputs.mean(axis=0)
        self._inputs = inputs - self._centre
        gram = self._inputs.T @ self._inputs + _RIDGE * np.eye(inputs.shape[1], dtype=np.float32)
        self._solver = np.linalg.inv(gram) @ self._inputs.T
        self._leverage = np.einsum("ij,ji->i", self._inputs, self._solver)[:, None]

    def evidence(self, flags: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For `inputs`, the log likelihood ratio of each tag; and each tag's log odds among `flags`."""
        present, known = flags == 1, flags != UNKNOWN
        absent = known & ~present
        yes, no = present.sum(axis=0, dtype=np.float32), absent.sum(axis=0, dtype=np.float32)
        targets = (present - yes / np.maximum(yes + no, 1)) * known
        weights = self._solver @ targets
        # Leave-one-out scores show how far apart the two kinds lie on photos that weren't learned from.
        scores = (self._inputs @ weights - self._leverage * targets) / (1 - self._leverage)
        base_odds = np.log((yes + _UNSEEN_COUNT) / (no + _UNSEEN_COUNT))
        unit = np.sqrt((scores**2 * known).sum(axis=0) / np.maximum(yes + no, 1)) + 1e-6
        slope, offset = _calibration(scores / unit, present, known, base_odds)
        odds = slope * ((inputs - self._centre) @ weights) / unit + offset
        return (odds - base_odds) * trust(np.minimum(yes, no)), base_odds


def _calibration(
    scores: np.ndarray, present: np.ndarray, known: np.ndarray, base_odds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Platt's scaling, for every column at once: the slope and offset that turn scores into log odds."""
    slope, offset = np.zeros_like(base_odds), base_odds.copy()
    for _ in range(_NEWTON_STEPS):
        chances = 1 / (1 + np.exp(-np.clip(slope * scores + offset, -30, 30)))
        errors, weights = (chances - present) * known, chances * (1 - chances) * known
        by_slope = (errors * scores).sum(axis=0) + _CALIBRATION_DECAY * slope
        by_offset = errors.sum(axis=0) + _CALIBRATION_DECAY * (offset - base_odds)
        a, c = ((weights * each).sum(axis=0) + _CALIBRATION_DECAY for each in (scores**2, 1))
        b = (weights * scores).sum(axis=0)
        step = np.stack([c * by_slope - b * by_offset, a * by_offset - b * by_slope]) / (a * c - b * b)
        slope, offset = np.stack([slope, offset]) - step / np.maximum(np.abs(step).max(axis=0), 1)
    return np.maximum(slope, 0), np.where(slope > 0, offset, base_odds)


def trust(examples: np.ndarray) -> np.ndarray:
    """How much of the evidence about a class to believe. With no example, its look is unknown."""
    return examples / (examples + 2)


def _shares(counts: np.ndarray) -> np.ndarray:
    smoothed = counts.astype(np.float32) + _UNSEEN_COUNT
    return smoothed / smoothed.sum()
