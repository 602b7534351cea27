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
    labelled = {one.name for photo in photos for one in photo.labelled}
    classes = [_class_scores(photos, name) for name in names if name in labelled]
    figures = np.array([(x.precision, x.recall, x.f1, x.ap50, x.ap) for x in classes]).reshape(-1, 5)
    precision, recall, f1, ap50, ap = map(mean, figures.T)
    return FindingScores(precision, recall, f1, ap50, ap, classes)


def _class_scores(photos: Sequence[PhotoBoxes], name: str) -> ClassFinding:
    own = [PhotoBoxes(*([one for one in boxes if one.name == name] for boxes in photo)) for photo in photos]
    labelled, ranked = sum(len(photo.labelled) for photo in own), []
    for least in _IOUS:
        verdicts = [verdict for photo in own for verdict in _verdicts(photo, least)]
        ranked.append(np.array([right for _score, right in sorted(verdicts, key=lambda x: -x[0])], bool))
    aps = [_average_precision(hits, labelled) for hits in ranked]
    right, found = int(ranked[0].sum()), len(ranked[0])
    shares = right / max(found, 1), right / labelled, 2 * right / (labelled + found)
    return ClassFinding(name, labelled, found, *shares, ap50=aps[0], ap=float(np.mean(aps)))


def _verdicts(photo: PhotoBoxes, least: float) -> list[tuple[float, bool]]:
    """Returns each found box's score, and whether it is right. The surest takes its labelled box first."""
    left, verdicts = [one.box for one in photo.labelled], []
    for _name, box, score in sorted(photo.found, key=lambda one: -one.score):
        if left and (best := max(left, key=box.iou)).iou(box) >= least:
            left.remove(best)
            verdicts.append((score, True))
        elif not any(box.intersection(crowd.box).area >= least * box.area for crowd in photo.crowds):
            verdicts.append((score, False))
    return verdicts


def _average_precision(hits: np.ndarray, labelled: int) -> float:
    right = hits.cumsum()
    precisions = np.append(right / np.arange(1, len(hits) + 1), 0)
    best_from = np.maximum.accumulate(precisions[::-1])[::-1]
    return float(best_from[np.searchsorted(right / labelled, _RECALLS)].mean())
