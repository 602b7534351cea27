"""A garment's three main colours in one integer, so that a million can be searched from memory."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from fashion_browser.imaging.colours import Colour, colour_distance, lab_to_rgb, rgb_to_lab

# From the lowest bits up, for each colour: five each of red, green, blue and share.
_COLOURS, _BITS = 3, 20
_REACH = 15  # The distance at which a colour is half as good a match.
_FILTERED_SHARE = 0.2
_GREY_CHROMA = 10


def pack(colours: Sequence[Colour]) -> int:
    packed = 0
    for place, colour in enumerate(colours[:_COLOURS]):
        red, green, blue = (lab_to_rgb(np.array(colour.lab)) >> 3).tolist()
        packed |= (red | green << 5 | blue << 10 | round(colour.share * 31) << 15) << (_BITS * place)
    return packed


def families(colours: Sequence[Colour]) -> list[str]:
    """Those that the garment is filed under."""
    return [
        colour.family for place, colour in enumerate(colours) if not place or colour.share >= _FILTERED_SHARE
    ]


def closeness(palettes: np.ndarray, colour: Colour) -> np.ndarray:
    """From 0 to 1: how much of each garment is how near to the colour."""
    by_code = (1 / (1 + (colour_distance(_lab_by_code(), np.array(colour.lab)) / _REACH) ** 2)).astype(
        np.float32
    )
    total, best = np.zeros(len(palettes), np.float32), np.zeros(len(palettes), np.float32)
    for place in range(_COLOURS):
        fields = (palettes >> (_BITS * place)).astype(np.int32)
        near, share = by_code[fields & 0x7FFF], (fields >> 15 & 31).astype(np.float32) / 31
        total += near * share
        np.maximum(best, near * np.minimum(share * 2.5, 1), out=best)
    return np.minimum((total + best) / 2, 1)


def rainbow_order(palettes: np.ndarray) -> np.ndarray:
    """A sort key: bands of hue, light to dark in each, then the greys, then photos with no colours yet."""
    lightness, a, b = _lab_by_code().T
    band = np.where(np.hypot(a, b) < _GREY_CHROMA, 18, np.degrees(np.arctan2(b, a)) % 360 // 20)
    return np.where(palettes == 0, 2000, (band * 101 + 100 - lightness).astype(np.int16)[palettes & 0x7FFF])


@cache
def _lab_by_code() -> np.ndarray:
    return rgb_to_lab((np.arange(1 << 15)[:, None] >> np.array([0, 5, 10]) & 31) * 8 + 4)
