"""The means and projections that turn stored vectors into search vectors."""

import numpy as np
import torch

from fashion_browser.garments import PART_LANDMARKS, PARTS
from fashion_browser.imaging.colours import HISTOGRAM_SIZE
from fashion_browser.inference.spaces import unit
from fashion_browser.training.landmarks.projection import principal_axes
from fashion_browser.training.tags.stage import VectorSet

_CUT_SIZE, _PART_SIZE = 256, 96
_MOST_SAMPLES = 12_000
_COLOUR_SHARE = 0.4
_GARMENT_GAIN = 0.5


def search_arrays(data: VectorSet) -> dict[str, np.ndarray]:
    """From a sample of training photos' vectors; no label is read."""
    layout, vectors = data.layout, data.inputs(data.readable("train")[:_MOST_SAMPLES]).numpy()
    cut = np.hstack([unit(vectors[:, layout.pooled]), unit(vectors[:, layout.garment])])
    gains = np.where(np.arange(cut.shape[1]) < layout.pooled_size, 1, _GARMENT_GAIN).astype(np.float32)
    arrays = {
        "cut_mean": cut.mean(axis=0),
        "cut_axes": gains[:, None] * _axes(cut * gains, _CUT_SIZE, whitening=0.5),
        "colour_mean": np.zeros(HISTOGRAM_SIZE),
        "colour_axes": np.eye(HISTOGRAM_SIZE),
        "colour_share": np.array(_COLOUR_SHARE),
    }
    for part in PARTS:
        shown = vectors[:, layout.presence][:, PART_LANDMARKS[part]].max(axis=1) >= 0.5
        own = vectors[shown if shown.sum() > 1 else slice(None), layout.part(part)]
        arrays |= {f"{part}_mean": own.mean(axis=0), f"{part}_axes": _axes(own, _PART_SIZE, whitening=0.3)}
    return {name: values.astype(np.float16) for name, values in arrays.items()}


def _axes(samples: np.ndarray, size: int, whitening: float) -> np.ndarray:
    centred = torch.from_numpy(samples - samples.mean(axis=0))
    return principal_axes(centred, min(size, samples.shape[1]), whitening).numpy()
