"""Names colours and finds a garment's main ones. All are in CIELAB, where distance follows the eye."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from PIL import Image, ImageColor

from fashion_browser.arrays import softmax
from fashion_browser.errors import FashionBrowserError
from fashion_browser.translation import _

_RGB_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
_RGB_TO_RELATIVE_XYZ = _RGB_TO_XYZ / _RGB_TO_XYZ.sum(axis=1, keepdims=True)
_F_TO_LAB = np.array([[0, 116, 0], [500, -500, 0], [0, 200, -200]], float)
_LAB_OFFSET = np.array([16, 0, 0])
_KNEE = 6 / 29

HISTOGRAM_SIZE = 128
_MOST_COLOURS = 4

# Shades of each family as cloth shows them in photos, which is duller than on a screen.
_FAMILY_CODES = {
    "black": "#161616 #26262b",
    "grey": "#4b4b4d #7d7d80 #98989a #b4b4b6",
    "white": "#f5f5f5 #d0d0d3 #ebe8df",
    "beige": "#d9c7a7 #b8a488 #e4d8c2 #9c8d7e #c4b8a8",
    "brown": "#6b452c #9a6b42 #46332a #6a584c #7a4030",
    "red": "#c4222c #7a1f2b #d83c40 #501c24 #f80c0c",
    "orange": "#e87a26 #c0562b #f0a070 #e8684a #e6b49a",
    "yellow": "#f0d030 #c9a227 #efe28f #d89a28 #f0e6b8",
    "green": "#2e8b4a #5b6338 #1f4034 #a5d6b0 #9cc43c #1f8a7f #8fb3aa #8e9c88 #7c7860 #4c4c3c #56665c",
    "blue": "#2456b8 #1d2847 #a5c4e4 #4b6a90 #2aa4cc #34435c #14147e #2020f0 #808fa1",
    "purple": "#6b3a96 #b7a0d4 #4a2a50 #cbbfd4 #9a849e #665468",
    "pink": "#f0a9bd #dc3f86 #c98b90 #efcfd0 #b89a9c #c85a74",
}
FAMILIES = {family: codes.split() for family, codes in _FAMILY_CODES.items()}

# The one list of names, for words, swatches and filters: the families, then the trade's narrower ones.
COLOUR_NAMES = {family: shades[0] for family, shades in FAMILIES.items()} | {
    "charcoal": "#414145",
    "silver": "#adadb0",
    "ivory": "#f3f0e4",
    "cream": "#efe6d0",
    "ecru": "#e2d9c6",
    "sand": "#cbb592",
    "khaki": "#a39868",
    "taupe": "#8f8175",
    "camel": "#b88a55",
    "tan": "#a06c40",
    "chocolate": "#46302a",
    "rust": "#a84c28",
    "burgundy": "#6a1f2d",
    "coral": "#ec6f5e",
    "peach": "#f0b494",
    "mustard": "#c9a227",
    "gold": "#cfae5c",
    "lemon": "#f1e578",
    "lime": "#9cc43c",
    "olive": "#5b6338",
    "sage": "#93a58c",
    "mint": "#a5d6b8",
    "emerald": "#12805a",
    "forest green": "#1f4034",
    "teal": "#1c7078",
    "turquoise": "#38b4c0",
    "sky blue": "#a5c4e4",
    "cobalt": "#1c3cae",
    "denim": "#4b6a90",
    "navy": "#1d2847",
    "indigo": "#2e3270",
    "lilac": "#b7a0d4",
    "mauve": "#a07c94",
    "plum": "#55294c",
    "fuchsia": "#d6307f",
    "blush": "#efcfd0",
}


def rgb_to_lab(rgb: np.ndarray) -> np.ndarray:
    """Converts sRGB in 0..255 to CIELAB (D65), along the last axis."""
    values = np.asarray(rgb) / 255
    linear = np.where(values > 0.04045, ((values + 0.055) / 1.055) ** 2.4, values / 12.92)
    xyz = linear @ _RGB_TO_RELATIVE_XYZ.T
    f = np.where(xyz > _KNEE**3, np.cbrt(xyz), xyz / (3 * _KNEE**2) + 4 / 29)
    return (f @ _F_TO_LAB.T - _LAB_OFFSET).astype(np.float32)


def lab_to_rgb(lab: np.ndarray) -> np.ndarray:
    f = (np.asarray(lab) + _LAB_OFFSET) @ np.linalg.inv(_F_TO_LAB).T
    xyz = np.where(f > _KNEE, f**3, 3 * _KNEE**2 * (f - 4 / 29))
    linear = np.clip(xyz @ np.linalg.inv(_RGB_TO_RELATIVE_XYZ).T, 0, 1)
    values = np.where(linear > 0.0031308, 1.055 * linear ** (1 / 2.4) - 0.055, 12.92 * linear)
    return np.rint(values * 255).astype(np.uint8)


def colour_distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Returns the CIE94 distance for textiles between CIELAB colours. Lightness counts half."""
    chroma = [np.hypot(lab[..., 1], lab[..., 2]) for lab in (first, second)]
    typical, chroma_gap = np.sqrt(chroma[0] * chroma[1]), chroma[0] - chroma[1]
    lightness, a, b = (first[..., axis] - second[..., axis] for axis in range(3))
    hue_squared = np.maximum(a**2 + b**2 - chroma_gap**2, 0)
    return np.sqrt(
        (lightness / 2) ** 2
        + (chroma_gap / (1 + 0.048 * typical)) ** 2
        + hue_squared / (1 + 0.014 * typical) ** 2
    )


def _lab_of(codes: Iterable[str]) -> np.ndarray:
    return rgb_to_lab(np.array([ImageColor.getrgb(code) for code in codes]))


_SHADE_FAMILIES = [family for family, shades in FAMILIES.items() for _shade in shades]
_SHADES = _lab_of(shade for shades in FAMILIES.values() for shade in shades)
_FIRST_SHADES = [_SHADE_FAMILIES.index(family) for family in FAMILIES]
_STEPS = np.linspace(0, 1, 6)
_NAMED = _lab_of(COLOUR_NAMES.values())


def colour_name(text: str) -> str | None:
    """Returns the name as `COLOUR_NAMES` spells it, or None if the text names no colour."""
    name = " ".join(text.lower().replace("gray", "grey").replace("-", " ").replace("_", " ").split())
    return name if name in COLOUR_NAMES else None


def distances_to(name: str, lab: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns each colour's distance to the named colour or family, and to the nearest other one."""
    names, points = (_SHADE_FAMILIES, _SHADES) if name in FAMILIES else (list(COLOUR_NAMES), _NAMED)
    distances, is_named = colour_distance(lab[:, None], points), np.array(names) == name
    return distances[:, is_named].min(axis=1), distances[:, ~is_named].min(axis=1)


@dataclass(frozen=True)
class Colour:
    lab: tuple[float, float, float]
    share: float = 1.0  # The share of the garment that has this colour.

    @classmethod
    def parse(cls, text: str) -> "Colour":
        """Reads a word such as "navy" or "beige", any CSS colour name, or #rrggbb."""
        name = colour_name(text)
        try:
            rgb = ImageColor.getrgb(COLOUR_NAMES[name] if name else "".join(text.split()))[:3]
        except ValueError as error:
            reason = _("“{text}” is not a colour; use a name like navy, or #rrggbb.", text=text)
            raise FashionBrowserError(reason) from error
        return cls(tuple(rgb_to_lab(np.array(rgb)).tolist()))

    @property
    def hex(self) -> str:
        return "#" + lab_to_rgb(np.array(self.lab)).tobytes().hex()

    @property
    def family(self) -> str:
        return _SHADE_FAMILIES[int(colour_distance(_SHADES, np.array(self.lab)).argmin())]

    def family_distances(self) -> np.ndarray:
        """Returns the distance to the nearest shade of each family."""
        return np.minimum.reduceat(colour_distance(_SHADES, np.array(self.lab)), _FIRST_SHADES)

    def within_family(self, family: str) -> "Colour":
        """Returns this colour, moved towards the family's nearest shade just until it is of that family."""
        lab, shades = np.array(self.lab), _SHADES[np.array(_SHADE_FAMILIES) == family]
        nearest = shades[colour_distance(shades, lab).argmin()]
        steps = (Colour(tuple((lab + step * (nearest - lab)).tolist()), self.share) for step in _STEPS)
        return next(colour for colour in steps if colour.family == family)

    @property
    def name(self) -> str:
        return list(COLOUR_NAMES)[int(colour_distance(_NAMED, np.array(self.lab)).argmin())]


_STRIDE = 4
_BLUR = 7.0
_SAME_COLOUR = 9.0
_LEAST_SHARE = 0.08
_SEEDS = 6
_PIECE_PIXELS = 400

# The main colours, and the square root of the histogram.
ColourFeatures = tuple[tuple[Colour, ...], np.ndarray]


def _histogram_space(lab: np.ndarray) -> np.ndarray:
    """Spreads the greys and squeezes lightness and strong colours, as most cloth is dull and light varies."""
    chroma = np.hypot(lab[:, 1:2], lab[:, 2:3])
    return np.hstack([0.75 * lab[:, :1], lab[:, 1:] * 2.2 / np.sqrt(1 + chroma / 8)]).astype(np.float32)


_HUES = np.linspace(0, 2 * np.pi, 10, endpoint=False)
_GREY_BINS = [(lightness, 0, 0) for lightness in np.linspace(6, 97, 8)]
_COLOUR_BINS = [
    (lightness, chroma * np.cos(hue), chroma * np.sin(hue))
    for lightness, chroma, hue in product((18, 39, 60, 81), (9, 24, 52), _HUES)
]
_BINS = _histogram_space(np.array([*_GREY_BINS, *_COLOUR_BINS]))


def garment_colours(pixels: np.ndarray, mask: np.ndarray) -> ColourFeatures:
    """Returns the palette under a rough `mask`, which covers the RGB `pixels` at any size."""
    # Sampled, not averaged: red and white stripes are not pink.
    sampled = pixels[_STRIDE // 2 :: _STRIDE, _STRIDE // 2 :: _STRIDE]
    inside = np.asarray(Image.fromarray(mask).resize(sampled.shape[1::-1], Image.Resampling.BILINEAR)).ravel()
    inside = inside / max(inside.max(), 1e-6)
    lab = rgb_to_lab(sampled.reshape(-1, 3))
    bins = _bin_shares(lab)
    weights, outside = inside**3 + 1e-6, (1 - inside) ** 4 + 1e-6
    garment, backdrop = weights @ bins / weights.sum(), outside @ bins / outside.sum()
    # The backdrop shows through a mask, between two trouser legs for one.
    weights *= bins @ (garment / (garment + backdrop + 1e-9))
    weights /= weights.sum()
    return _main_colours(lab, weights), np.sqrt(weights @ bins)


def piece_colours(pixels: np.ndarray, mask: np.ndarray) -> ColourFeatures:
    """Returns the palette under a `mask` that follows a piece. Its rim, where skin begins, counts little."""
    inside = np.asarray(Image.fromarray(mask).resize(pixels.shape[1::-1], Image.Resampling.BILINEAR)).ravel()
    chosen = np.flatnonzero(inside >= 0.6 * inside.max())
    # Steps of the golden ratio never fall in line with stripes.
    chosen = chosen[(np.arange(_PIECE_PIXELS) * 0.618034 % 1 * len(chosen)).astype(int)]
    lab = rgb_to_lab(pixels.reshape(-1, 3)[chosen])
    weights = (inside[chosen] / max(inside.max(), 1e-9)) ** 6 + 1e-9
    weights /= weights.sum()
    return _main_colours(lab, weights), np.sqrt(weights @ _bin_shares(lab))


def _bin_shares(lab: np.ndarray) -> np.ndarray:
    """Returns each colour's shares of the histogram's bins."""
    closeness = (2 * _histogram_space(lab) @ _BINS.T - (_BINS**2).sum(axis=1)) / (2 * _BLUR**2)
    return softmax(closeness)


def _main_colours(lab: np.ndarray, weights: np.ndarray) -> tuple[Colour, ...]:
    """Returns the commonest colours by weighted K-means, with the shades of one colour merged."""
    chosen = weights >= 0.05 * weights.max()
    lab, weights = lab[chosen], weights[chosen] / weights[chosen].sum()
    scaled = lab * np.array([0.5, 1, 1], np.float32)
    centres = [weights @ scaled]
    for _step in range(_SEEDS - 1):
        gaps = np.linalg.norm(scaled[:, None] - np.array(centres), axis=2).min(axis=1)
        centres.append(scaled[(gaps * weights).argmax()])
    means = np.array(centres)
    for _step in range(6):
        nearest = ((means**2).sum(axis=1) - 2 * scaled @ means.T).argmin(axis=1)
        members = np.eye(_SEEDS, dtype=np.float32)[nearest] * weights[:, None]
        shares = members.sum(axis=0)
        means = members.T @ scaled / np.maximum(shares, 1e-9)[:, None]

    merged: list[tuple[np.ndarray, float]] = []
    for index in np.argsort(-shares)[: np.count_nonzero(shares)]:
        colour, share = means[index] * (2, 1, 1), float(shares[index])
        for position, (other, so_far) in enumerate(merged):
            if colour_distance(colour, other) < _SAME_COLOUR:
                merged[position] = ((other * so_far + colour * share) / (so_far + share), so_far + share)
                break
        else:
            merged.append((colour, share))
    merged.sort(key=lambda entry: -entry[1])
    colours = (Colour(tuple(colour.tolist()), share) for colour, share in merged[:_MOST_COLOURS])
    return tuple(colour for colour in colours if colour.share >= _LEAST_SHARE)


_SHARED_DISTANCE = 8.0
_LEAST_SHARED = 0.015


def shared_palette(colours: Sequence[Colour], size: int) -> list[Colour]:
    """Returns the commonest of many garments' colours. Unlike K-means, it never mixes two into a third."""
    if not colours:
        return []
    lab = np.array([colour.lab for colour in colours])
    weights = np.array([colour.share for colour in colours])
    weights = weights / weights.sum()
    distances = colour_distance(lab[:, None], lab[None])
    closeness = np.exp(-((distances / _SHARED_DISTANCE) ** 2))
    palette: list[Colour] = []
    while len(palette) < size and weights.any():
        peak = int(((closeness @ weights) * (weights > 0)).argmax())
        near = distances[peak] < 1.5 * _SHARED_DISTANCE
        mean = np.average(lab, axis=0, weights=weights * closeness[peak])
        palette.append(Colour(tuple(mean.tolist()), float(weights[near].sum())))
        weights = weights * ~near
    common = [colour for colour in palette if colour.share >= _LEAST_SHARED]
    return sorted(common, key=lambda colour: -colour.share)
