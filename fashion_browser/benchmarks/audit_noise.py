"""Plants errors in a dataset. Each function returns the spoilt copy, and a mask of what it changed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from fashion_browser.datasets.dataset import UNKNOWN, Dataset, with_added, without
from fashion_browser.datasets.metrics import group_labels
from fashion_browser.garments import MIRRORED_LANDMARKS, Box, Visibility
from fashion_browser.inference.spaces import unit

SHARE = 0.1
DISPLACEMENT = (0.15, 0.4)  # In units of the box's mean side.
SLACK = (0.2, 0.5)  # On each side of a loose box, in units of its width or height,
JITTER = 0.06  # and of a doubled one.
_FEWEST_FOR_A_LOOK = 10

Swap = Literal["another photo's", "a random class", "a look-alike class"]
BoxFault = Literal["missing", "empty", "loose", "doubled"]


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


def spoil_cells(
    dataset: Dataset, count: int, random: np.random.Generator, groups: Sequence[int]
) -> tuple[Dataset, set[tuple[int, str]]]:
    """As in a sheet: a filled cell of the category or of `groups` gets any other of its column's values.

    Gives each one's row and group, or "category". A group of two tags is two yes-or-no columns.
    """
    schema, categories, flags = dataset.schema, dataset.categories.copy(), dataset.attributes.copy()
    columns: list[tuple[str, slice | None]] = [("category", None)]
    for group, span in ((schema.groups[at], schema.group_columns[at]) for at in groups):
        apart = not group.exclusive and len(group.values) <= 2
        spans = [slice(at, at + 1) for at in range(span.start, span.stop)] if apart else [span]
        columns += [(group.name, each) for each in spans]
    filled = np.column_stack(
        [categories != UNKNOWN, *((flags[:, span] != UNKNOWN).any(axis=1) for _, span in columns[1:])]
    )
    planted = set()
    for row, column in random.permutation(np.argwhere(filled))[:count].tolist():
        name, span = columns[column]
        if span is None:
            categories[row] = random.choice(np.setdiff1d(dataset.categories, (UNKNOWN, categories[row])))
        elif span.stop - span.start == 1:
            flags[row, span] = 1 - flags[row, span]
        else:
            flags[row, span] = np.eye(span.stop - span.start)[
                random.choice(np.flatnonzero(flags[row, span] != 1))
            ]
        planted.add((row, name))
    return replace(dataset, categories=categories, attributes=flags), planted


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


def spoil_boxes(
    dataset: Dataset, fault: BoxFault, sizes: np.ndarray, random: np.random.Generator
) -> tuple[Dataset, list[tuple[int, Box]]]:
    """One box in ten. Gives the photo and the box of each fault: where it is, or was."""
    rows = np.flatnonzero(_some(~np.isnan(dataset.boxes[:, 0]), random))
    boxes, limits = dataset.boxes[rows], np.tile(sizes[rows], 2)
    sides = np.tile(boxes[:, 2:] - boxes[:, :2], 2)
    if fault == "missing":
        spoilt = without(dataset, rows)
    elif fault == "loose":
        spoilt = replace(dataset, boxes=dataset.boxes.copy())
        boxes = spoilt.boxes[rows] = (
            boxes + sides * random.uniform(*SLACK, sides.shape) * (-1, -1, 1, 1)
        ).clip(0, limits)
    else:
        if fault == "doubled":
            boxes = (boxes + sides * random.uniform(-JITTER, JITTER, sides.shape)).clip(0, limits)
        else:
            boxes = np.array([_on_nothing(dataset, row, sizes[row], random) for row in rows.tolist()])
        spoilt = with_added(dataset, rows)
        spoilt.boxes[len(dataset) :], spoilt.categories[len(dataset) :] = boxes, dataset.categories[rows]
    return spoilt, [(dataset.photo_of[row], Box(*box)) for row, box in zip(rows, boxes.tolist(), strict=True)]


def _on_nothing(dataset: Dataset, row: int, size: np.ndarray, random: np.random.Generator) -> Box:
    """The row's box, moved to the emptiest of twenty places."""
    sides = dataset.boxes[row, 2:] - dataset.boxes[row, :2]
    taken = [box for each in dataset.photo_rows[dataset.photo_of[row]] if (box := dataset.box(each))]
    places = [Box(*corner, *(corner + sides)) for corner in random.random((20, 2)) * (size - sides)]
    return min(places, key=lambda place: sum(place.intersection(box).area for box in taken))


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
