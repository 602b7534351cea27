"""Judges landmarks against the model's heatmaps and the labelled box."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fashion_browser.curation.findings import NEUTRAL_SCORE, Kind, ranked
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.garments import LANDMARKS, MIRRORED_LANDMARKS, Visibility
from fashion_browser.inference.features import Features

_BITS = 1 << np.arange(len(LANDMARKS))
_MIRRORED = list(MIRRORED_LANDMARKS)
# Distances are in units of the garment's size.
_CLEARLY_FAR = 0.25
_ALWAYS_NEAR = 0.1
_BOX_TOLERANCE = 0.05
_SWAP_GAIN = 0.15
_FAULT = 0.3  # The score from which a landmark is worth moving.


def landmark_names(bits: int) -> list[str]:
    return [name for name, bit in zip(LANDMARKS, _BITS, strict=True) if bits & bit]


def beyond_box(dataset: Dataset, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
    """(n, 8) how far each landmark lies outside the box, past what rounding and a tight box explain."""
    corners, points = dataset.boxes[rows].reshape(-1, 2, 1, 2), dataset.landmarks[rows]
    low, high = corners[:, 0], corners[:, 1]
    outside = np.maximum(low - points, points - high).max(axis=2) / np.maximum((high - low).max(axis=2), 1)
    labelled = dataset.visibility[rows] > Visibility.ABSENT
    return np.maximum(np.nan_to_num(outside) - _BOX_TOLERANCE, 0) * labelled


@dataclass(frozen=True, eq=False)
class Sightings:
    """What the model saw, for each row and landmark. NaN for a photo that wasn't looked at."""

    points: np.ndarray  # (n, 8, 2) in pixels.
    certainty: np.ndarray
    heat: np.ndarray  # At the labelled place, as a share of the heatmap's peak.

    @classmethod
    def read(
        cls, dataset: Dataset, sizes: np.ndarray, rows: np.ndarray, features: Callable[[int], Features]
    ) -> "Sightings":
        """One photo at a time: all the heatmaps of a large dataset wouldn't fit in memory."""
        points = np.full_like(dataset.landmarks, np.nan)
        certainty, heat = np.full((2, *points.shape[:2]), np.nan, np.float32)
        for row in rows[(dataset.visibility[rows] > Visibility.ABSENT).any(axis=1)]:
            seen = features(row)
            points[row], certainty[row] = seen.points * sizes[row], seen.certainty
            heat[row] = _heat_at(seen.heatmaps, np.nan_to_num(dataset.landmarks[row]) / sizes[row])
        return cls(points, certainty, heat)


def rank_landmarks(dataset: Dataset, sizes: np.ndarray, seen: Sightings) -> np.ndarray:
    """One entry for each photo that was looked at, and more for swapped sides and boxes that miss."""
    rows = np.flatnonzero(~np.isnan(seen.heat[:, 0]))
    labelled = (dataset.visibility[rows] > Visibility.ABSENT)[..., None]
    given = np.where(labelled, dataset.landmarks[rows], np.nan)
    predicted, certainty, heat = seen.points[rows], seen.certainty[rows], seen.heat[rows]
    unit = _garment_sizes(dataset.boxes[rows], sizes[rows])[:, None]
    distance = np.linalg.norm(given - predicted, axis=2) / unit
    swapped = _swap_scores(given, predicted, distance, unit)
    outside = beyond_box(dataset)
    hidden = dataset.visibility[rows] == Visibility.HIDDEN
    displaced = _displacement_scores(distance, heat, certainty, outside[rows], hidden) * (swapped == 0)

    # A landmark that is to be moved anyway says nothing about the box.
    outside[rows] *= displaced < _FAULT
    outside = np.where(outside > 0, np.interp(outside, (0, 0.5), (_FAULT, 0.9)), 0)
    return np.concatenate(
        [
            _by_photo(Kind.DISPLACED, rows, displaced),
            _by_photo(Kind.SWAPPED, rows[swapped.any(axis=1)], swapped[swapped.any(axis=1)]),
            _by_photo(Kind.OUTSIDE, np.flatnonzero(outside.any(axis=1)), outside[outside.any(axis=1)]),
        ]
    )


def _heat_at(heatmaps: np.ndarray, places: np.ndarray) -> np.ndarray:
    grid = np.array(heatmaps.shape[:0:-1])
    columns, lines = np.clip(places * grid, 0, grid - 1).astype(int).T
    return heatmaps[np.arange(len(heatmaps)), lines, columns] / 255


def _garment_sizes(boxes: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The model's precision goes by the photo's size, so a tiny box mustn't make every miss large."""
    photo = np.sqrt(sizes.prod(axis=1))
    return np.fmax(np.sqrt(np.abs((boxes[:, 2:] - boxes[:, :2]).prod(axis=1))), 0.6 * photo)


def _displacement_scores(
    distance: np.ndarray, heat: np.ndarray, certainty: np.ndarray, outside: np.ndarray, hidden: np.ndarray
) -> np.ndarray:
    # Where all of a photo's landmarks miss, the model has more likely looked at another garment.
    typical = np.nan_to_num(np.ma.median(np.ma.masked_invalid(distance), axis=1).filled(0))[:, None]
    log_odds = (
        2.5 * np.log(np.maximum(np.nan_to_num(distance), 1e-3) / _CLEARLY_FAR)
        - 1.5 * np.log(np.maximum(typical / _ALWAYS_NEAR, 1))
        - 4 * np.sqrt(heat)
        + 2 * (certainty - 0.5)
        + 1.5 * (outside > 0)
        - 1.5 * hidden
    )
    return np.where(np.isnan(distance), 0, 1 / (1 + np.exp(-log_odds.astype(float))))


def _swap_scores(
    given: np.ndarray, predicted: np.ndarray, distance: np.ndarray, unit: np.ndarray
) -> np.ndarray:
    """Above 0 for pairs whose left lies on the right, and that fit the heatmaps far better crossed."""
    crossed = np.linalg.norm(given - predicted[:, _MIRRORED], axis=2) / unit
    straight, crossed = ((gaps + gaps[:, _MIRRORED]) / 2 for gaps in (distance, crossed))
    backwards = np.repeat(given[:, ::2, 0] > given[:, 1::2, 0], 2, axis=1)
    gain = np.nan_to_num((straight - 2 * crossed) / _SWAP_GAIN)
    return np.where(backwards & (gain > 0), _FAULT + (0.97 - _FAULT) * np.tanh(gain), 0)


def _by_photo(kind: Kind, rows: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """A photo scores as its worst landmark, and names those that are at fault."""
    worst = scores.max(axis=1, keepdims=True)
    named = ((scores >= _FAULT) | (scores == worst)) & (scores > 0)
    at_fault = worst[:, 0] > 2 * NEUTRAL_SCORE
    return ranked(kind, rows, worst[:, 0], named @ _BITS, at_fault, at_fault)
