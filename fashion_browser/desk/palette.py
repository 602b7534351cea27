"""The colours that many pieces have between them."""

from collections.abc import Sequence

import numpy as np

from fashion_browser.imaging.colours import Colour, colour_distance
from fashion_browser.library.listing import swatches

_MOST_SAMPLED = 1500
_SAME_COLOUR = 8.0
_LEAST_SHARE = 0.015


def shared_palette(colours: Sequence[Colour], most: int) -> list[Colour]:
    """Commonest first, with shares of all the cloth. Unlike K-means, it never mixes two into a third."""
    if not colours:
        return []
    lab, weights = (
        np.array([colour.lab for colour in colours]),
        np.array([colour.share for colour in colours]),
    )
    distances = colour_distance(lab[:, None], lab[None])
    closeness, weights = np.exp(-((distances / _SAME_COLOUR) ** 2)), weights / weights.sum()
    palette: list[Colour] = []
    while len(palette) < most and weights.any():
        peak = int(((closeness @ weights) * (weights > 0)).argmax())
        near = distances[peak] < 1.5 * _SAME_COLOUR
        mean = np.average(lab, axis=0, weights=weights * closeness[peak])
        palette.append(Colour(tuple(mean.tolist()), float(weights[near].sum())))
        weights = weights * ~near
    return sorted(
        (colour for colour in palette if colour.share >= _LEAST_SHARE), key=lambda colour: -colour.share
    )


def table_palette(packed: np.ndarray, most: int) -> list[Colour]:
    """Of a `PieceTable`'s palettes."""
    sample = packed[:: 3 * len(packed) // _MOST_SAMPLED + 1]
    return shared_palette([colour for one in sample.tolist() for colour in swatches.unpack(one)], most)
