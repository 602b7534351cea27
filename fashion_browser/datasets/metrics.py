"""Scores from plain arrays, and of found boxes against labelled ones, as COCO scores them.

Shares run from 0 to 1, unknown labels are masked, and no data gives NaN.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.garments import Box, LabelSchema, Visibility

_CALIBRATION_BINS = 15
_Z = 1.96


class ClassScores(NamedTuple):
    """Scores with one value a class. A class that is never predicted has a precision of 0."""

    support: np.ndarray  # Photos that truly have the class.
    precision: np.ndarray
    recall: np.ndarray
    f1: np.ndarray

    def macro(self, among: np.ndarray | None = None) -> dict[str, float]:
        """Returns the means over the classes that are present, or those of them in the mask `among`."""
        chosen = self.support > 0 if among is None else (self.support > 0) & among
        return {name: mean(getattr(self, name)[chosen]) for name in ("precision", "recall", "f1")}


def mean(values: np.ndarray) -> float:
    return float(values.mean()) if values.size else float("nan")


def top_k(scores: np.ndarray, labels: np.ndarray, k: int) -> float:
    known = labels != UNKNOWN
    return mean(among_best(scores[known], labels[known], k))


def among_best(scores: np.ndarray, labels: np.ndarray, k: int) -> np.ndarray:
    """Returns whether each row's label is in its top k. Ties go as in argmax, and NaN never counts."""
    true = np.take_along_axis(scores, labels[:, None], axis=1)
    ahead = (scores > true) | ((scores == true) & (np.arange(scores.shape[1]) < labels[:, None]))
    return (ahead.sum(axis=1) < k) & np.isfinite(true[:, 0])


def confusion_matrix(labels: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Returns counts by true class (rows) and predicted class (columns)."""
    known = labels != UNKNOWN
    cells = labels[known].astype(np.intp) * classes + predicted[known]
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def flag_scores(truth: np.ndarray, present: np.ndarray) -> ClassScores:
    """Scores yes-or-no labels. `truth` holds 1, 0 or UNKNOWN, and `present` the decisions."""
    support, right = (truth == 1).sum(axis=0), ((truth == 1) & present).sum(axis=0)
    predicted = (present & (truth != UNKNOWN)).sum(axis=0)
    precision, recall = right / np.maximum(predicted, 1), right / np.maximum(support, 1)
    return ClassScores(support, precision, recall, f1=2 * right / np.maximum(predicted + support, 1))


def item_counts(mask: np.ndarray, items: np.ndarray) -> np.ndarray:
    """Returns, for each column of the mask, how many different `items` its rows have."""
    rows, columns = np.nonzero(mask)
    pairs = np.unique(items[rows].astype(np.int64) * mask.shape[1] + columns)
    return np.bincount(pairs % max(mask.shape[1], 1), minlength=mask.shape[1])


def f1_intervals(f1: np.ndarray, items: np.ndarray) -> np.ndarray:
    """Returns (labels, 2) bounds of 95%. `items` counts those that have each label or were given it.

    The share of them that is right is F1 / (2 − F1), and has Wilson's interval. Resampling would call a
    label with one item certain.
    """
    share, pull = f1 / (2 - f1), _Z**2 / np.maximum(items, 1)
    spread = np.sqrt(pull * (share * (1 - share) + pull / 4))
    bounds = ((share + pull / 2)[:, None] + np.outer(spread, (-1, 1))) / (1 + pull)[:, None]
    return (2 * bounds / (1 + bounds)).clip(0, 1)


def group_labels(truth: np.ndarray) -> np.ndarray:
    """Returns a one-of-N group's columns as one label a row."""
    true = truth == 1
    if not true.shape[1]:
        return np.full(len(truth), UNKNOWN)
    return np.where(true.any(axis=1), true.argmax(axis=1), UNKNOWN)


def decide_attributes(
    schema: LabelSchema, scores: np.ndarray, thresholds: np.ndarray | float = 0.5
) -> np.ndarray:
    """Returns which attributes are present: the best of a one-of-N group, or else all over threshold."""
    present = scores >= thresholds
    for columns in _exclusive_columns(schema):
        present[:, columns] = False
        present[np.arange(len(scores)), columns.start + scores[:, columns].argmax(axis=1)] = True
    return present


def attribute_accuracy(schema: LabelSchema, truth: np.ndarray, present: np.ndarray) -> float:
    """Returns the share of one-of-N groups answered right. True negatives never count."""
    columns = np.r_[0:0, *_exclusive_columns(schema)]
    return mean(present[:, columns][truth[:, columns] == 1])


def choices(
    dataset: Dataset, categories: np.ndarray, attributes: np.ndarray
) -> Iterator[tuple[str, np.ndarray, np.ndarray, np.ndarray]]:
    """Yields the category's and each group's name, the row and column of each true label, and its scores."""
    if len(rows := np.flatnonzero(dataset.categories != UNKNOWN)):
        yield "category", rows, dataset.categories[rows], categories
    for group, columns in zip(dataset.schema.groups, dataset.schema.group_columns, strict=True):
        rows, values = np.nonzero(dataset.attributes[:, columns] == 1)
        if len(rows):
            yield group.name, rows, values, attributes[:, columns]


def landmark_errors(dataset: Dataset, points: np.ndarray) -> np.ndarray:
    """Returns (n, 8) distances in units of the labelled box, NaN unless the landmark is visible."""
    size = dataset.boxes[:, 2:] - dataset.boxes[:, :2]
    offsets = (points - dataset.landmarks) / np.where(size > 0, size, np.nan)[:, None]
    return np.where(dataset.visibility == Visibility.VISIBLE, np.linalg.norm(offsets, axis=2), np.nan)


def normalised_error(errors: np.ndarray) -> tuple[float, float]:
    """Returns the mean error, by landmark and then over the eight, and the median of all points."""
    known = ~np.isnan(errors)
    if not known.any():
        return float("nan"), float("nan")
    return mean(np.nanmean(errors[:, known.any(axis=0)], axis=0)), float(np.median(errors[known]))


def calibration_error(confidences: np.ndarray, right: np.ndarray) -> float:
    """Returns the expected calibration error: the gap between confidence and accuracy, over 15 equal bins."""
    if not len(confidences):
        return float("nan")
    bins = np.clip((np.nan_to_num(confidences) * _CALIBRATION_BINS).astype(np.intp), 0, _CALIBRATION_BINS - 1)
    return float(np.abs(np.bincount(bins, confidences - right)).sum() / len(confidences))


def recall_at(matches: np.ndarray, ks: Sequence[int]) -> dict[int, float]:
    """Returns recall at each k. `matches` says, by query and rank, whether a result shows the item."""
    return {k: mean(matches[:, :k].sum(axis=1) > 0) for k in ks}


def headline_scores(
    dataset: Dataset,
    categories: np.ndarray | None = None,
    attributes: np.ndarray | None = None,
    present: np.ndarray | None = None,
    points: np.ndarray | None = None,
) -> dict[str, float]:
    """Returns every score that the labels allow, from arrays with one row for each of the dataset's.

    `categories` and `attributes` are probabilities in the schema's order, `present` the decisions about
    attributes where they aren't `decide_attributes`'s, and `points` landmarks in pixels.
    """
    scores: dict[str, float] = {}
    known = dataset.categories != UNKNOWN
    if categories is not None and known.any():
        labels, categories = dataset.categories[known], categories[known]
        best = categories.argmax(axis=1)
        scores |= {f"category_top{k}": top_k(categories, labels, k) for k in (1, 3, 5)}
        classes = np.arange(categories.shape[1])
        macro = flag_scores(labels[:, None] == classes, best[:, None] == classes).macro()
        scores |= {f"category_macro_{name}": value for name, value in macro.items()}
        scores["category_calibration_error"] = calibration_error(categories.max(axis=1), best == labels)
    if attributes is not None and dataset.schema.attributes:
        truth = dataset.attributes
        present = decide_attributes(dataset.schema, attributes) if present is None else present
        scores["attribute_accuracy"] = attribute_accuracy(dataset.schema, truth, present)
        macro = flag_scores(truth, present).macro()
        scores |= {f"attribute_macro_{name}": value for name, value in macro.items()}
        shown = present & (truth != UNKNOWN)
        scores["attribute_calibration_error"] = calibration_error(attributes[shown], truth[shown] == 1)
    if points is not None:
        errors = landmark_errors(dataset, points)
        scores["landmark_ne_mean"], scores["landmark_ne_median"] = normalised_error(errors)
    return {name: value for name, value in scores.items() if np.isfinite(value)}


def _exclusive_columns(schema: LabelSchema) -> list[slice]:
    pairs = zip(schema.groups, schema.group_columns, strict=True)
    return [columns for group, columns in pairs if group.exclusive and group.values]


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
class ClassDetection:
    name: str
    labelled: int
    found: int
    precision: float
    recall: float
    f1: float
    ap50: float
    ap: float  # The mean over IoUs from 0.5 to 0.95. The others are at 0.5.


@dataclass(frozen=True)
class DetectionScores:
    """The means are over the classes that have a labelled box, and NaN with none."""

    precision: float
    recall: float
    f1: float
    ap50: float
    ap: float
    classes: list[ClassDetection]


def detection_scores(photos: Sequence[PhotoBoxes], names: Iterable[str]) -> DetectionScores:
    labelled = {box.name for photo in photos for box in photo.labelled}
    classes = [_class_scores(photos, name) for name in names if name in labelled]
    figures = np.array([(row.precision, row.recall, row.f1, row.ap50, row.ap) for row in classes])
    precision, recall, f1, ap50, ap = map(mean, figures.reshape(-1, 5).T)
    return DetectionScores(precision, recall, f1, ap50, ap, classes)


def _class_scores(photos: Sequence[PhotoBoxes], name: str) -> ClassDetection:
    photos = [PhotoBoxes(*([box for box in part if box.name == name] for part in photo)) for photo in photos]
    labelled = sum(len(photo.labelled) for photo in photos)
    ranked = [_ranked_hits(photos, least_iou) for least_iou in _IOUS]
    aps = [_average_precision(hits, labelled) for hits in ranked]
    right, found = int(ranked[0].sum()), len(ranked[0])
    precision, recall, f1 = right / max(found, 1), right / labelled, 2 * right / (labelled + found)
    return ClassDetection(name, labelled, found, precision, recall, f1, aps[0], float(np.mean(aps)))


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
