"""Starts each label from what its name means, which is most of what a rare label has."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fashion_browser.datasets.dataset import UNKNOWN
from fashion_browser.datasets.values import label_key
from fashion_browser.garments import LabelSchema
from fashion_browser.inference.siglip.text import text_encoder
from fashion_browser.inference.spaces import unit
from fashion_browser.training.tags.classifier import Classifier, one_of_n_columns
from fashion_browser.training.tags.labels import class_numbers, sigmoid_columns

_SCALES = (0, 25, 50, 75, 100, 125)


def label_vectors(schema: LabelSchema, backbone_dir: Path | None = None) -> np.ndarray:
    """(outputs, 768) text vectors: the categories, then the attributes."""
    prompts = [[f"a fashion photo of a {label_key(name)}"] for name in schema.categories]
    prompts += [[f"a fashion photo of {label_key(name)} clothing"] for name in schema.attributes]
    return prompt_vectors(prompts, backbone_dir)


def prompt_vectors(prompts: Sequence[Sequence[str]], backbone_dir: Path | None = None) -> np.ndarray:
    """One unit vector for each label's list of phrasings."""
    encoded = text_encoder(backbone_dir).encode([text for phrasings in prompts for text in phrasings])
    starts = np.cumsum([0, *map(len, prompts[:-1])])
    return unit(np.add.reduceat(encoded, starts))


@torch.no_grad()
def set_prior(
    classifier: Classifier,
    text: np.ndarray | None,
    vectors: Tensor,
    flags: Tensor,
    counts: tuple[Tensor, Tensor],
) -> None:
    """Base rates, plus text scaled by how well it predicts these labels: "A17" gets none."""
    positives, known = counts
    rate = (positives + 0.5) / (known + 1)
    sigmoid = sigmoid_columns(classifier)
    classifier.text_bias.copy_(torch.where(sigmoid, rate.logit(), rate.log()))
    if text is None:
        return
    directions = torch.from_numpy(text).T
    cosines = functional.normalize(vectors[:, classifier.layout.pooled], dim=1) @ directions
    typical = cosines.mean(0)
    scales, free = torch.zeros(classifier.outputs), torch.ones(classifier.outputs, dtype=torch.bool)
    for columns in one_of_n_columns(classifier.schema).values():
        free[columns] = False
        scales[columns] = _best_scale(_softmax_loss, cosines[:, columns], rate[columns], flags[:, columns])
    scales[free] = _best_scale(_sigmoid_loss, cosines[:, free], rate[free], flags[:, free])
    classifier.text.copy_(directions * scales)
    classifier.text_bias.sub_(typical * scales)


def _best_scale(
    loss: Callable[[Tensor, Tensor, Tensor], Tensor], cosines: Tensor, rate: Tensor, flags: Tensor
) -> int:
    centred = cosines - cosines.mean(0)
    return min(_SCALES, key=lambda scale: float(loss(scale * centred, rate, flags)))


def _softmax_loss(logits: Tensor, rate: Tensor, flags: Tensor) -> Tensor:
    labels = class_numbers(flags)
    return functional.cross_entropy(logits + rate.log(), labels, ignore_index=UNKNOWN, reduction="sum")


def _sigmoid_loss(logits: Tensor, rate: Tensor, flags: Tensor) -> Tensor:
    truth, known = flags.clamp(min=0).float(), (flags != UNKNOWN).float()
    return functional.binary_cross_entropy_with_logits(logits + rate.logit(), truth, known, reduction="sum")
