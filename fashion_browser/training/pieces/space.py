"""The projection in which a piece in the street lies near its product."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fashion_browser.garments import PIECE_KINDS
from fashion_browser.imaging.colours import piece_colours
from fashion_browser.inference.finder import PieceHead
from fashion_browser.inference.outlines import coverage
from fashion_browser.inference.spaces import unit
from fashion_browser.training.pieces.samples import Sample
from fashion_browser.training.pieces.scene import flags
from fashion_browser.training.search_recipe import against_framing, whitened_axes

_CUT_SIZE, _COLOUR_SIZE, _SETTINGS = 208, 48, 8
_COLOUR_SHARE = 0.12  # Less than in a whole look: daylight and a studio show one cloth differently.
_FEWEST_PIXELS, _FEWEST_PIECES = 8, 15


class _Pieces(NamedTuple):
    photos: np.ndarray
    kinds: np.ndarray
    pooled: np.ndarray
    colours: np.ndarray


def _outlined(head: PieceHead, samples: Sequence[Sample], first: int = 0) -> _Pieces:
    rows = []
    for number, sample in enumerate(samples, first):
        masks = {
            index: (sample.allowed == flags(kind)).astype(np.float32)
            for index, kind in enumerate(PIECE_KINDS)
        }
        if masks := {index: mask for index, mask in masks.items() if mask.sum() >= _FEWEST_PIXELS}:
            pooled = unit(head.pool(sample.seen, np.stack([coverage(mask) for mask in masks.values()])))
            for (index, mask), vector in zip(masks.items(), pooled, strict=True):
                rows.append((number, index, vector, piece_colours(sample.rgb, mask)[1]))
    return _Pieces(*map(np.array, zip(*rows, strict=True)))


def space_arrays(
    head: PieceHead, outfits: Sequence[Sample], views: Sequence[Sequence[Sample]], others: Sequence[Sample]
) -> dict[str, np.ndarray]:
    """Each list in `views` shows the `outfits` again, in their order. `others` are unworn pieces."""
    street = _outlined(head, outfits)
    settings = [*(_outlined(head, samples) for samples in views), _outlined(head, others, len(outfits))]
    every = _Pieces(*map(np.concatenate, zip(street, *settings, strict=True)))
    steadying = against_framing(every.pooled, every.photos * len(PIECE_KINDS) + every.kinds)
    # The directions in which a kind moves from the street to another setting are taken out.
    moves = [
        own.pooled[own.kinds == kind].mean(axis=0) - street.pooled[street.kinds == kind].mean(axis=0)
        for own in settings
        for kind in np.flatnonzero(np.bincount(own.kinds) > _FEWEST_PIECES)
    ]
    directions = np.linalg.svd(np.array(moves) @ steadying, full_matrices=False)[2][:_SETTINGS]
    steadying = steadying - steadying @ directions.T @ directions
    arrays = {
        "piece_mean": every.pooled.mean(axis=0),
        "piece_axes": steadying @ whitened_axes(every.pooled @ steadying, _CUT_SIZE, whitening=0.5),
        "piece_colour_mean": np.zeros(every.colours.shape[1]),
        "piece_colour_axes": np.linalg.eigh(every.colours.T @ every.colours)[1][:, -_COLOUR_SIZE:],
        "piece_colour_share": np.array(_COLOUR_SHARE),
    }
    return {name: values.astype(np.float16) for name, values in arrays.items()}
