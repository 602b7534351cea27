"""Pairs for triplet losses. Few datasets have two photos of an item, so a pair is two views of one photo."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.training.frozen.examples import Example

PAIRS_A_BATCH = 48
_PAIRS = {"train": 600, "val": 150}
_MARGIN = 0.2


def second_views(dataset: Dataset) -> list[Example]:
    """A mirrored crop round the garment, for a seeded sample of the photos."""
    rng = np.random.default_rng(0)
    chosen = (rng.permutation(dataset.rows_in(split))[:count] for split, count in _PAIRS.items())
    return [Example(row, closer=True) for rows in chosen for row in rows.tolist()]


def paired_places(dataset: Dataset, examples: list[Example], vectors: np.ndarray, split: str) -> np.ndarray:
    """(pairs, 2) places in `examples`: a readable photo of the split, and its second view."""
    places = {example: place for place, example in enumerate(examples) if not np.isnan(vectors[place, 0])}
    pairs = [
        (places[Example(example.row)], place)
        for example, place in places.items()
        if example.closer and dataset.splits[example.row] == split
    ]
    return np.array(pairs, np.intp).reshape(-1, 2)


def triplet_loss(anchors: Tensor, positives: Tensor) -> Tensor:
    """Each anchor's negative is the nearest of the other rows' positives."""
    likeness = functional.normalize(anchors, dim=1) @ functional.normalize(positives, dim=1).T
    others = likeness - 3 * torch.eye(len(likeness))
    return (_MARGIN + others.amax(1) - likeness.diagonal()).relu().mean()
