"""Plants errors in a dataset. Each function returns the spoilt copy, and a mask of what it changed."""

from dataclasses import replace
from typing import Literal

import numpy as np

from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.metrics import group_labels
from fashion_browser.garments import MIRRORED_LANDMARKS, Visibility
from fashion_browser.inference.spaces import unit

SHARE = 0.1
DISPLACEMENT = (0.15, 0.4)  # In units of the box's mean side.
_FEWEST_FOR_A_LOOK = 10

Swap = Literal["another photo's", "a random class", "a look-alike class"]


def swap_categories(
    dataset: Dataset, swap: Swap, looks: np.ndarray, random: np.random.Generator
) -> tuple[Dataset, np.ndarray]:
    labels = dataset.categories
    counts = np.bincount(labels[labels != UNKNOWN])
    if swap == "a look-alike class":
        chances = _look_alikes(labels, counts, looks)
    else:
        chances = np.tile(counts if swap == "another photo's" else counts > 0, (len(counts), 1))
    spoilt = _swapped(labels, chances, random)
    return replace(dataset, categories=spoilt), spoilt != labels


def swap_attributes(dataset: Dataset, random: np.random.Generator) -> tuple[Dataset, np.ndarray]:
    """In each one-of-N group, for another photo's value. The mask is (photos, groups)."""
    schema, flags = dataset.schema, dataset.attributes.copy()
    changed = np.zeros((len(dataset), len(schema.groups)), bool)
    for index, (group, columns) in enumerate(zip(schema.groups, schema.group_columns, strict=True)):
        labels = group_labels(flags[:, columns])
        counts = np.bincount(labels[labels != UNKNOWN], minlength=len(group.values))
        if group.exclusive and np.count_nonzero(counts) > 1:
            spoilt = _swapped(labels, np.tile(counts, (len(counts), 1)), random)
            rows = changed[:, index] = spoilt != labels
            flags[rows, columns] = np.eye(len(counts))[spoilt[rows]]
    return replace(dataset, attributes=flags), changed


def displace_landmarks(
    dataset: Dataset, sizes: np.ndarray, random: np.random.Generator
) -> tuple[Dataset, np.ndarray]:
    """One visible landmark a photo, in any direction, and never off the photo."""
    visible, points = dataset.visibility == Visibility.VISIBLE, dataset.landmarks.copy()
    changed = _some(visible.any(axis=1), random)
    for row in np.flatnonzero(changed).tolist():
        box = dataset.box(row)
        side = np.sqrt(box.width * box.height if box else sizes[row].prod())
        landmark, angle = random.choice(np.flatnonzero(visible[row])), random.uniform(0, 2 * np.pi)
        step = side * random.uniform(*DISPLACEMENT) * np.array([np.cos(angle), np.sin(angle)])
        moved = points[row, landmark] + step
        points[row, landmark] += np.where((moved < 0) | (moved > sizes[row]), -step, step)
    return replace(dataset, landmarks=points), changed


def mirror_landmarks(dataset: Dataset, random: np.random.Generator) -> tuple[Dataset, np.ndarray]:
    """Left for right, throughout a photo."""
    changed = _some((dataset.visibility == Visibility.VISIBLE).any(axis=1), random)
    points, visibility = dataset.landmarks.copy(), dataset.visibility.copy()
    for labels in (points, visibility):
        labels[changed] = labels[changed][:, MIRRORED_LANDMARKS]
    return replace(dataset, landmarks=points, visibility=visibility), changed


def _swapped(labels: np.ndarray, chances: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """`chances[old, new]`. A chosen label always changes."""
    chances, spoilt = chances * (1 - np.eye(len(chances))), labels.copy()
    for row in np.flatnonzero(_some(labels != UNKNOWN, random)):
        spoilt[row] = random.choice(len(chances), p=chances[labels[row]] / chances[labels[row]].sum())
    return spoilt


def _look_alikes(labels: np.ndarray, counts: np.ndarray, looks: np.ndarray) -> np.ndarray:
    """For each class, the other one with the most similar mean vector."""
    means = unit(np.array([looks[labels == index].sum(axis=0) for index in range(len(counts))]))
    likeness = (
        means @ means.T - 2 * (counts < _FEWEST_FOR_A_LOOK) - 4 * (counts == 0) - 8 * np.eye(len(counts))
    )
    return np.eye(len(counts))[likeness.argmax(axis=1)]


def _some(eligible: np.ndarray, random: np.random.Generator) -> np.ndarray:
    rows = np.flatnonzero(eligible)
    return np.isin(np.arange(len(eligible)), random.choice(rows, round(SHARE * len(rows)), replace=False))
