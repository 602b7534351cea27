"""The paper's cost-sensitive loss and its rivals: each is a weight on cross-entropy."""

import torch
from torch import Tensor
from torch.nn import functional

from fashion_browser.jobs.job import LossName

_FOCAL_GAMMA = 2


def sigmoid_loss(name: LossName, logits: Tensor, targets: Tensor, frequencies: Tensor) -> Tensor:
    """`targets` are 1, 0, or negative where unknown. `frequencies` is each label's share of positives."""
    truth = targets.clamp(min=0).to(logits.dtype)
    entropy = functional.binary_cross_entropy_with_logits(logits, truth, reduction="none")
    frequency = torch.where(truth > 0, frequencies, 1 - frequencies)
    return _weighted_mean(name, entropy, frequency, outcomes=2, known=targets >= 0)


def softmax_loss(name: LossName, logits: Tensor, targets: Tensor, frequencies: Tensor) -> Tensor:
    """`targets` are class numbers, negative where unknown. `frequencies` is each class's share."""
    truth = targets.clamp(min=0)
    entropy = functional.cross_entropy(logits, truth, reduction="none")
    outcomes = int((frequencies > 0).sum())
    return _weighted_mean(name, entropy, frequencies[truth], outcomes, known=targets >= 0)


def _weighted_mean(
    name: LossName, entropy: Tensor, frequency: Tensor, outcomes: int, known: Tensor
) -> Tensor:
    miss = 1 - torch.exp(-entropy)  # |y − p|
    fixed, dynamic = 1 - frequency, miss.detach()
    match name:
        case "bce":
            weight = torch.ones_like(entropy)
        case "weighted":  # Inverse frequency, scaled to average 1 over the training set.
            weight = 1 / (max(outcomes, 1) * frequency.clamp(min=1e-6))
        case "focal":  # Class-weighted, and with its gradient through the factor, as published.
            weight = fixed * miss**_FOCAL_GAMMA
        case "w1":
            weight = fixed
        case "w2":
            weight = dynamic
        case "cost-sensitive":
            weight = fixed + dynamic
    return (weight * entropy * known).sum() / known.sum().clamp(min=1)
