"""Scores found boxes against labelled ones, class by class, as COCO does."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fashion_browser.datasets.metrics import mean
from fashion_browser.garments import Box

LEAST_IOU = 0.5
_IOUS, _RECALLS = np.linspace(LEAST_IOU, 0.95, 10), np.linspace(0, 1, 101)


class NamedBox(NamedTuple):
    name: str
    box: Box
    score: float = 1


class PhotoBoxes(NamedTuple):
    labelled: Sequence[NamedBox]
    found: Sequence[NamedBox]
    crowds: Sequence[NamedBox] = ()  # What is found within one is neither right nor wrong.


@dataclass(frozen=True)
class ClassFinding:
    name: str
    labelled: int
    found: int
    precision: float
    recall: float
    f1: float
    ap50: float
    ap: float  # The mean over IoUs from 0.5 to 0.95. The others are at 0.5.


@dataclass(frozen=True)
class FindingScores:
    """The means are over the classes that have a labelled box, and NaN with none."""

    precision: float
    recall: float
    f1: float
    ap50: float
    ap: float
    classes: list[ClassFinding]


def finding_scores(photos: Sequence[PhotoBoxes], names: Iterable[str]) -> FindingScores:
    labelled = {box.name for photo in photos for box in photo.labelled}
    classes = [_class_scores(photos, name) for name in names if name in labelled]
    figures = np.array([(row.precision, row.recall, row.f1, row.ap50, row.ap) for row in classes])
    precision, recall, f1, ap50, ap = map(mean, figures.reshape(-1, 5).T)
    return FindingScores(precision, recall, f1, ap50, ap, classes)


def _class_scores(photos: Sequence[PhotoBoxes], name: str) -> ClassFinding:
    photos = [PhotoBoxes(*([box for box in part if box.name == name] for part in photo)) for photo in photos]
    labelled = sum(len(photo.labelled) for photo in photos)
    ranked = [_ranked_hits(photos, least_iou) for least_iou in _IOUS]
    aps = [_average_precision(hits, labelled) for hits in ranked]
    right, found = int(ranked[0].sum()), len(ranked[0])
    precision, recall, f1 = right / max(found, 1), right / labelled, 2 * right / (labelled + found)
    return ClassFinding(name, labelled, found, precision, recall, f1, aps[0], float(np.mean(aps)))


def _ranked_hits(photos: Sequence[PhotoBoxes], least_iou: float) -> np.ndarray:
    """Returns whether each found box is right, the surest first, which is the order of matching too."""
    unmatched = [[labelled.box for labelled in photo.labelled] for photo in photos]
    found = [(box, index) for index, photo in enumerate(photos) for box in photo.found]
    hits = []
    for (_name, box, _score), index in sorted(found, key=lambda pair: -pair[0].score):
        crowds = photos[index].crowds
        if unmatched[index] and (best := max(unmatched[index], key=box.iou)).iou(box) >= least_iou:
            unmatched[index].remove(best)
            hits.append(True)
        elif not any(box.intersection(crowd.box).area >= least_iou * box.area for crowd in crowds):
            hits.append(False)
    return np.array(hits, bool)


def _average_precision(hits: np.ndarray, labelled: int) -> float:
    right = hits.cumsum()
    precisions = np.append(right / np.arange(1, len(hits) + 1), 0)
    best_from = np.maximum.accumulate(precisions[::-1])[::-1]
    return float(best_from[np.searchsorted(right / labelled, _RECALLS)].mean())
