"""Judges landmarks against the model's heatmaps and the labelled box."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fashion_browser.curation.audit.findings import NEUTRAL_SCORE, Fault, ranked
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.garments import LANDMARKS, MIRRORED_LANDMARKS, Box, Visibility
from fashion_browser.inference.features import Features

# Gives a row's features and the region that they cover, in shares of the photo, or None.
LandmarkFeatures = Callable[[int], tuple[Features, Box] | None]

_BITS = 1 << np.arange(len(LANDMARKS))
_MIRRORED = list(MIRRORED_LANDMARKS)
# Distances are in units of the garment's size.
_CLEARLY_FAR = 0.25
_ALWAYS_NEAR = 0.05
_BOX_TOLERANCE = 0.05
_SWAP_GAIN = 0.15
_FAULT = 0.3  # The score from which a landmark is worth moving.


def landmark_names(bits: int) -> list[str]:
    return [name for name, bit in zip(LANDMARKS, _BITS, strict=True) if bits & bit]


def beyond_box(points: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Returns (n, 8) distances of points outside their box, past what rounding and a tight box explain."""
    low, high = boxes[:, None, :2], boxes[:, None, 2:]
    outside = np.maximum(low - points, points - high).max(axis=2) / np.maximum((high - low).max(axis=2), 1)
    return np.maximum(np.nan_to_num(outside) - _BOX_TOLERANCE, 0)


@dataclass(frozen=True, eq=False)
class PredictedLandmarks:
    """The model's prediction for each row and landmark; NaN for a photo that wasn't analysed."""

    points: np.ndarray  # (n, 8, 2) in pixels.
    certainty: np.ndarray
    heat: np.ndarray  # At the labelled position, as a share of the heatmap's peak.

    @classmethod
    def read(
        cls, dataset: Dataset, sizes: np.ndarray, rows: np.ndarray, features_of: LandmarkFeatures
    ) -> "PredictedLandmarks":
        """Reads one photo at a time, since a large dataset's heatmaps wouldn't fit in memory."""
        points = np.full_like(dataset.landmarks, np.nan)
        certainty, heat = np.full((2, *points.shape[:2]), np.nan, np.float32)
        for row in rows[(dataset.visibility[rows] > Visibility.ABSENT).any(axis=1)]:
            if stored := features_of(row):
                features, region = stored[0], stored[1].scaled(*sizes[row])
                origin, extent = np.array(region[:2]), np.array((region.width, region.height))
                points[row], certainty[row] = origin + features.points * extent, features.certainty
                given = (np.nan_to_num(dataset.landmarks[row]) - origin) / extent
                heat[row] = _heat_at(features.heatmaps, given)
        return cls(points, certainty, heat)


def rank_landmarks(dataset: Dataset, sizes: np.ndarray, prediction: PredictedLandmarks) -> np.ndarray:
    """Returns an entry for each analysed row, and more for swapped sides and landmarks outside the box."""
    rows = np.flatnonzero(~np.isnan(prediction.heat[:, 0]))
    labelled = (dataset.visibility[rows] > Visibility.ABSENT)[..., None]
    given, boxes = np.where(labelled, dataset.landmarks[rows], np.nan), dataset.boxes[rows]
    predicted, unit = prediction.points[rows], _garment_sizes(boxes, sizes[rows])[:, None]
    distance = np.linalg.norm(given - predicted, axis=2) / unit
    swapped, outside = _swap_scores(given, predicted, distance, unit), beyond_box(given, boxes)

    # The weights are rounded from a logistic regression on displacements planted in DeepFashion.
    log_odds = (
        1.5
        + 2.2 * np.log(np.clip(distance, 1e-3, _CLEARLY_FAR) / _CLEARLY_FAR)
        - 16 * np.sqrt(prediction.heat[rows])
        + 1.2 * (prediction.certainty[rows] - 0.5)
        + 6 * (outside > 0)
        - 1.5 * (dataset.visibility[rows] == Visibility.HIDDEN)
        # These two are signs that the model has looked at another garment.
        - 3 * np.minimum(beyond_box(predicted, boxes) / 0.1, 1)
        - 1.5 * np.log(np.clip(_partners(distance), _ALWAYS_NEAR, _CLEARLY_FAR) / _ALWAYS_NEAR)
    )
    displaced = np.nan_to_num(1 / (1 + np.exp(-log_odds.astype(float)))) * (swapped == 0)

    # A landmark that is to be moved anyway says nothing about the box.
    outside = np.where((outside > 0) & (displaced < _FAULT), np.interp(outside, (0, 0.5), (_FAULT, 0.9)), 0)
    entries = [_by_photo(Fault.DISPLACED, rows, displaced)]
    for fault, scores in ((Fault.SWAPPED, swapped), (Fault.OUTSIDE, outside)):
        entries.append(_by_photo(fault, rows[scores.any(axis=1)], scores[scores.any(axis=1)]))
    return np.concatenate(entries)


def _heat_at(heatmaps: np.ndarray, positions: np.ndarray) -> np.ndarray:
    grid = np.array(heatmaps.shape[:0:-1])
    columns, lines = np.clip(positions * grid, 0, grid - 1).astype(int).T
    return heatmaps[np.arange(len(heatmaps)), lines, columns] / 255


def _garment_sizes(boxes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Returns the unit of distance. It has a floor, since the model's precision goes by the photo's size."""
    photo = np.sqrt(sizes.prod(axis=1))
    return np.fmax(np.sqrt(np.abs((boxes[:, 2:] - boxes[:, :2]).prod(axis=1))), 0.6 * photo)


def _partners(distance: np.ndarray) -> np.ndarray:
    """Returns the other side's distance or, where that isn't labelled, the photo's median."""
    other_side = distance[:, _MIRRORED]
    return np.where(np.isnan(other_side), np.nanmedian(distance, axis=1)[:, None], other_side)


def _swap_scores(
    given: np.ndarray, predicted: np.ndarray, distance: np.ndarray, unit: np.ndarray
) -> np.ndarray:
    """Scores the pairs whose left lies on the right, and that fit the heatmaps far better crossed."""
    crossed = np.linalg.norm(given - predicted[:, _MIRRORED], axis=2) / unit
    straight, crossed = ((gaps + gaps[:, _MIRRORED]) / 2 for gaps in (distance, crossed))
    backwards = np.repeat(given[:, ::2, 0] > given[:, 1::2, 0], 2, axis=1)
    gain = (backwards * np.nan_to_num(straight - 2 * crossed)).max(axis=1, keepdims=True) / _SWAP_GAIN
    # One clear pair settles it for the close ones too, such as a narrow collar.
    swapped = backwards & (crossed < straight) & (gain > 0)
    return np.where(swapped, _FAULT + (0.97 - _FAULT) * np.tanh(gain), 0)


def _by_photo(fault: Fault, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Returns an entry a row, scored by its worst landmark and naming those at fault."""
    worst = scores.max(axis=1, keepdims=True)
    named = ((scores >= _FAULT) | (scores == worst)) & (scores > 0)
    at_fault = worst[:, 0] > 2 * NEUTRAL_SCORE
    return ranked(fault, rows, worst[:, 0], named @ _BITS, at_fault, at_fault)
