"""A garment's three main colours in one integer, so that a million can be searched from memory."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import product

import numpy as np

from fashion_browser.imaging.colours import (
    FAMILIES,
    Colour,
    colour_distance,
    distances_to,
    lab_to_rgb,
    rgb_to_lab,
)

# From the lowest bits up, for each colour: five each of red, green, blue and share.
_COLOURS, _BITS = 3, 20
FIRST_COLOUR = 0x7FFF
_BORDER, _ROUNDING, _SAME_NAME = 3, 2, 7  # Distances between colours.
_REACH = 15  # The distance at which a colour is half as good a match.
_FILTERED_SHARE = 0.2
_GREY_CHROMA = 10
_AROUND = np.array(list(product((-1, 0, 1), repeat=3)))


def pack(colours: Sequence[Colour]) -> int:
    """Packs a garment's colours into a palette."""
    packed = 0
    for position, colour in enumerate(colours[:_COLOURS]):
        packed |= (_code(colour) | round(colour.share * 31) << 15) << (_BITS * position)
    return packed


def _code(colour: Colour) -> int:
    """Returns a near code that leans as far to the colour's family. Plain rounding misfiles many a black."""
    lab = np.array(colour.lab)
    levels = (lab_to_rgb(lab) // 8 + _AROUND).clip(0, 31)
    near = rgb_to_lab(levels * 8 + 4)
    leans = np.subtract(*distances_to(colour.family, np.vstack([lab, near])))
    red, green, blue = levels[(colour_distance(near, lab) + 2 * abs(leans[1:] - leans[0])).argmin()].tolist()
    return red | green << 5 | blue << 10


def families(colours: Sequence[Colour]) -> dict[str, float]:
    """Returns the families that a garment is filed under, each with the share that it covers."""
    shares: dict[str, float] = {}
    for position, colour in enumerate(colours):
        if not position or colour.share >= _FILTERED_SHARE:
            shares[colour.family] = min(shares.get(colour.family, 0) + colour.share, 1)
    return shares


def unpack(palette: int) -> list[Colour]:
    fields = (palette >> (_BITS * position) for position in range(_COLOURS))
    return [
        Colour(tuple(_lab_by_code()[field & FIRST_COLOUR].tolist()), share / 31)
        for field in fields
        if (share := field >> 15 & 31)
    ]


def closeness(palettes: np.ndarray, colour: Colour | str) -> np.ndarray:
    """Returns, from 0 to 1, how much of each garment is how near to a colour, or to what a name means."""
    by_code = _nearness(colour)
    if isinstance(colour, str):  # A white shirt with a red trim is no red shirt: the main colour decides.
        terms = [(by_code[codes] * shares**2, shares**2) for codes, shares in _fields(palettes)]
        weighted, weights = np.sum(terms, axis=0)
        return weighted / np.maximum(weights, 1e-6)
    total, best = np.zeros(len(palettes), np.float32), np.zeros(len(palettes), np.float32)
    for codes, shares in _fields(palettes):
        near = by_code[codes]
        total += near * shares
        np.maximum(best, near * np.minimum(shares * 2.5, 1), out=best)
    return np.minimum((total + best) / 2, 1)


def holds(palettes: np.ndarray, name: str) -> np.ndarray:
    """Returns a mask of the garments filed under one of the trade's names. Neighbouring names overlap."""
    named, other = _distances(name)
    fitting, mask = named <= np.maximum(other + _ROUNDING, _SAME_NAME), np.zeros(len(palettes), bool)
    for position, (codes, shares) in enumerate(_fields(palettes)):
        mask |= fitting[codes] & (shares >= _FILTERED_SHARE if position else shares > 0)
    return mask


def rainbow_order(palettes: np.ndarray) -> np.ndarray:
    """Returns a sort key: bands of hue, each light to dark, then greys, then photos with no colours."""
    lightness, a, b = _lab_by_code().T
    band = np.where(np.hypot(a, b) < _GREY_CHROMA, 18, np.degrees(np.arctan2(b, a)) % 360 // 20)
    by_code = (band * 101 + 100 - lightness).astype(np.int16)
    return np.where(palettes == 0, 2000, by_code[palettes & FIRST_COLOUR])


def _fields(palettes: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yields the codes and the shares of the palettes' first, second and third colours."""
    for position in range(_COLOURS):
        fields = (palettes >> (_BITS * position)).astype(np.int32)
        yield fields & FIRST_COLOUR, (fields >> 15 & 31).astype(np.float32) / 31


@lru_cache(64)
def _nearness(colour: Colour | str) -> np.ndarray:
    """Returns each code's nearness to a colour. A family has a soft border, and any other is a point."""
    if isinstance(colour, str) and colour in FAMILIES:
        named, other = _distances(colour)
        return (0.5 + 0.5 * np.tanh((other - named) / _BORDER)).astype(np.float32)
    lab = np.array((Colour.parse(colour) if isinstance(colour, str) else colour).lab)
    return (1 / (1 + (colour_distance(_lab_by_code(), lab) / _REACH) ** 2)).astype(np.float32)


@lru_cache(64)
def _distances(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Returns each code's distance to a colour name, and to the nearest other name."""
    # In parts that fit the processor's cache.
    named, other = np.hstack([distances_to(name, part) for part in np.split(_lab_by_code(), 64)])
    return named, other


@cache
def _lab_by_code() -> np.ndarray:
    return rgb_to_lab((np.arange(1 << 15)[:, None] >> np.array([0, 5, 10]) & 31) * 8 + 4)
