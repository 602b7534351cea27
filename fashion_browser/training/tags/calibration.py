"""Weighted losses distort scores. These fits, on validation photos, make them probabilities again."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor
from torch.nn import functional

from fashion_browser.inference.card import Calibration
from fashion_browser.training.tags.classifier import Classifier
from fashion_browser.training.tags.labels import class_numbers, sigmoid_columns

_THRESHOLDS = torch.arange(0.05, 0.951, 0.05)
_ENOUGH_POSITIVES = 10


def calibrate(classifier: Classifier, logits: Tensor, flags: Tensor) -> Calibration:
    """Sets the classifier's scale and shift from its uncalibrated `logits`."""
    temperatures = {}
    for name, columns in classifier.softmax_columns.items():
        classifier.scale[columns] = scale = _softmax_scale(
            logits[:, columns], class_numbers(flags[:, columns])
        )
        temperatures[name] = round(1 / scale, 4)
    if (free := sigmoid_columns(classifier)).any():
        scale, shift = _sigmoid_fit(logits[:, free], flags[:, free])
        classifier.scale[free], classifier.shift[free] = scale, shift
        temperatures["tags"] = round(1 / scale, 4)
    count = len(classifier.schema.categories)
    thresholds = best_thresholds(classifier.probabilities(logits)[:, count:], flags[:, count:])
    return Calibration(
        temperatures=temperatures, thresholds=[round(value, 2) for value in thresholds.tolist()]
    )


def best_thresholds(scores: Tensor, flags: Tensor) -> Tensor:
    """The best F1's for each label. Labels with few positives share the one that suits them all."""
    true, known = flags == 1, flags >= 0
    positives = true.sum(0)
    if not positives.any():
        return torch.full((scores.shape[1],), 0.5)
    decisions = ((scores >= threshold) & known for threshold in _THRESHOLDS)
    f1 = torch.stack(
        [2 * (said & true).sum(0) / (said.sum(0) + positives).clamp(min=1) for said in decisions]
    )
    f1 -= 1e-3 * (_THRESHOLDS[:, None] - 0.5).abs()  # Ties go to the middle.
    shared = f1[:, positives > 0].mean(1).argmax()
    return _THRESHOLDS[torch.where(positives >= _ENOUGH_POSITIVES, f1.argmax(0), shared)]


def _softmax_scale(logits: Tensor, labels: Tensor) -> float:
    def loss(values: Tensor) -> Tensor:
        return functional.cross_entropy(logits * values[0].exp(), labels, ignore_index=-1, reduction="sum")

    return float(np.exp(_minimise(loss, 1)[0]))


def _sigmoid_fit(logits: Tensor, flags: Tensor) -> tuple[float, float]:
    def loss(values: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(
            logits * values[0].exp() + values[1],
            flags.clamp(min=0).float(),
            (flags >= 0).float(),
            reduction="sum",
        )

    log_scale, shift = _minimise(loss, 2)
    return float(np.exp(log_scale)), float(shift)


def _minimise(loss: Callable[[Tensor], Tensor], size: int) -> np.ndarray:
    def with_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        values = torch.tensor(point, dtype=torch.float32, requires_grad=True)
        # The pull to "no change" matters only where a few photos, all right, would ask for certainty.
        total = loss(values) + 2 * values.square().sum()
        return total.item(), torch.autograd.grad(total, values)[0].double().numpy()

    return minimize(with_gradient, np.zeros(size), jac=True, method="L-BFGS-B", bounds=[(-4, 4)] * size).x
