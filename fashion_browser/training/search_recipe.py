"""The means and projections that turn stored vectors into search vectors."""

import numpy as np
import torch

from fashion_browser.garments import PART_LANDMARKS, PARTS
from fashion_browser.imaging.colours import HISTOGRAM_SIZE
from fashion_browser.inference.spaces import unit
from fashion_browser.training.landmarks.projection import principal_axes
from fashion_browser.training.tags.stage import VectorSet

_CUT_SIZE, _PART_SIZE, _SUBJECT_DIRECTIONS = 256, 96, 80
_MOST_SAMPLES = 14_000
_COLOUR_SHARE = 0.33
_GARMENT_GAIN = 0.5


def search_arrays(data: VectorSet, subjects: np.ndarray | None = None) -> dict[str, np.ndarray]:
    """From a sample of training photos' vectors; no label is read.

    `subjects` are text vectors of garments and other things, where the backbone has a text encoder.
    """
    places = data.readable("train")[:_MOST_SAMPLES]
    layout, vectors = data.layout, data.inputs(places).numpy()
    cut = np.hstack([unit(vectors[:, layout.pooled]), unit(vectors[:, layout.garment])])
    # Beside a pooled vector that was trained on captions, garment tokens only add noise.
    gains = np.where(np.arange(cut.shape[1]) < layout.pooled_size, 1, _GARMENT_GAIN * (subjects is None))
    emphasis = np.diag(gains.astype(np.float32))
    steadying = against_framing(cut @ emphasis, data.rows[places])
    if subjects is not None:  # Doubles the directions that say what a thing is.
        directions = whitened_axes(unit(subjects.astype(np.float32)), _SUBJECT_DIRECTIONS, whitening=0)
        emphasis[layout.pooled, layout.pooled] += directions @ directions.T
    emphasis = emphasis @ steadying
    arrays = {
        "cut_mean": cut.mean(axis=0),
        "cut_axes": emphasis @ whitened_axes(cut @ emphasis, _CUT_SIZE, whitening=0.15),
        "colour_mean": np.zeros(HISTOGRAM_SIZE),
        "colour_axes": np.eye(HISTOGRAM_SIZE),
        "colour_share": np.array(_COLOUR_SHARE),
    }
    for part in PARTS:
        shown = vectors[:, layout.presence][:, PART_LANDMARKS[part]].max(axis=1) >= 0.5
        own = vectors[shown if shown.sum() > 1 else slice(None), layout.part(part)]
        arrays |= {
            f"{part}_mean": own.mean(axis=0),
            f"{part}_axes": whitened_axes(own, _PART_SIZE, whitening=0.3),
        }
    return {name: values.astype(np.float16) for name, values in arrays.items()}


def against_framing(vectors: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Shrinks the directions in which two views of one photo differ, where there are enough such pairs."""
    order = np.argsort(rows, kind="stable")
    differences = np.diff(vectors[order], axis=0)[np.diff(rows[order]) == 0]
    if len(differences) < vectors.shape[1]:
        return np.eye(vectors.shape[1], dtype=np.float32)
    variances, axes = np.linalg.eigh(differences.T @ differences)
    return axes * (variances / variances.mean() + 0.3) ** -0.25


def whitened_axes(samples: np.ndarray, size: int, whitening: float) -> np.ndarray:
    centred = torch.from_numpy(samples - samples.mean(axis=0))
    return principal_axes(centred, min(size, samples.shape[1]), whitening).numpy()
