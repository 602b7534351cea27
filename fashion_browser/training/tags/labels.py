"""A dataset's categories and attributes as training targets, and the loss over them."""

import numpy as np
import torch
from torch import Tensor

from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.jobs.job import LossName
from fashion_browser.training.tags.classifier import Classifier
from fashion_browser.training.tags.losses import sigmoid_loss, softmax_loss

_CHUNK = 8192


def label_flags(dataset: Dataset, rows: np.ndarray) -> Tensor:
    """(rows, outputs) of 1, 0 or UNKNOWN: the categories, then the attributes."""
    categories = dataset.categories[rows, None]
    one_hot = np.where(
        categories == UNKNOWN, UNKNOWN, categories == np.arange(len(dataset.schema.categories))
    )
    return torch.from_numpy(np.hstack([one_hot.astype(np.int8), dataset.attributes[rows]]))


def class_numbers(flags: Tensor) -> Tensor:
    true = flags == 1
    return torch.where(true.any(1), true.float().argmax(1), UNKNOWN)


def label_counts(dataset: Dataset, rows: np.ndarray) -> tuple[Tensor, Tensor]:
    """For each output, the photos that have the label, and the photos for which that is known."""
    chunks = (label_flags(dataset, rows[start : start + _CHUNK]) for start in range(0, len(rows), _CHUNK))
    counts = torch.stack([torch.stack([(flags == 1).sum(0), (flags >= 0).sum(0)]) for flags in chunks]).sum(0)
    return counts[0].float(), counts[1].float()


def sigmoid_columns(classifier: Classifier) -> Tensor:
    chosen = torch.ones(classifier.outputs, dtype=torch.bool)
    for columns in classifier.softmax_columns.values():
        chosen[columns] = False
    return chosen


class TagLoss:
    """The sum, over the category and each attribute group, of the named loss."""

    def __init__(
        self,
        name: LossName,
        classifier: Classifier,
        dataset: Dataset,
        train_rows: np.ndarray,
        softmax_name: LossName | None = None,
    ) -> None:
        self._name, self._softmax_name = name, softmax_name or name
        positives, known = label_counts(dataset, train_rows)
        self._frequencies = positives / known.clamp(min=1)
        self._softmax = list(classifier.softmax_columns.values())
        self._sigmoid = sigmoid_columns(classifier)

    def __call__(self, logits: Tensor, flags: Tensor) -> Tensor:
        logits, frequencies = logits.float(), self._frequencies.to(logits.device)
        terms = [
            softmax_loss(
                self._softmax_name, logits[:, columns], class_numbers(flags[:, columns]), frequencies[columns]
            )
            for columns in self._softmax
        ]
        if count := int(self._sigmoid.sum()):
            own = self._sigmoid.to(logits.device)
            # A mean over many labels would hardly count beside a softmax.
            terms.append(count * sigmoid_loss(self._name, logits[:, own], flags[:, own], frequencies[own]))
        return torch.stack(terms).sum()
