"""Colours for cloth, and which go together."""

import numpy as np

Rgb = tuple[int, int, int]

DYES: dict[str, Rgb] = {
    "black": (36, 36, 41),
    "charcoal": (72, 74, 80),
    "grey": (166, 168, 171),
    "white": (250, 249, 246),
    "cream": (243, 232, 209),
    "sand": (214, 192, 160),
    "camel": (188, 142, 92),
    "chocolate": (96, 63, 46),
    "rust": (182, 84, 48),
    "orange": (232, 128, 58),
    "red": (198, 45, 48),
    "burgundy": (116, 34, 52),
    "coral": (236, 120, 104),
    "blush": (239, 192, 188),
    "pink": (226, 112, 150),
    "mustard": (219, 168, 52),
    "butter": (245, 221, 138),
    "olive": (110, 116, 66),
    "sage": (163, 184, 154),
    "emerald": (28, 122, 88),
    "forest": (36, 76, 60),
    "teal": (30, 110, 122),
    "sky": (162, 196, 224),
    "cobalt": (42, 82, 172),
    "navy": (32, 44, 82),
    "lilac": (190, 172, 214),
    "plum": (98, 54, 100),
}
DENIMS: dict[str, Rgb] = {
    "indigo": (44, 62, 100),
    "blue": (72, 106, 150),
    "stonewash": (108, 140, 176),
    "bleached": (156, 182, 208),
    "black": (52, 54, 60),
}
LEATHERS = {name: DYES[name] for name in ("black", "chocolate", "burgundy", "camel")}

# A main accent, a second, and one for leaves.
_ON_DARK = (("cream", "blush", "sage"), ("white", "butter", "sage"), ("cream", "mustard", "sky"))
_ON_LIGHT = (
    ("navy", "red", "emerald"),
    ("rust", "mustard", "olive"),
    ("cobalt", "sky", "teal"),
    ("burgundy", "coral", "olive"),
    ("forest", "orange", "emerald"),
)


def is_dark(colour: Rgb, limit: float = 150) -> bool:
    return 0.3 * colour[0] + 0.59 * colour[1] + 0.11 * colour[2] < limit


def accents_for(colour: Rgb, rng: np.random.Generator) -> tuple[Rgb, Rgb, Rgb]:
    choices = _ON_DARK if is_dark(colour, 172) else _ON_LIGHT
    first, second, third = choices[rng.integers(len(choices))]
    return DYES[first], DYES[second], DYES[third]


def mix(first: Rgb, second: Rgb, share: float) -> Rgb:
    red, green, blue = (round(a + share * (b - a)) for a, b in zip(first, second, strict=True))
    return red, green, blue


def darker(colour: Rgb, share: float) -> Rgb:
    return mix(colour, (12, 8, 16), share)


def lighter(colour: Rgb, share: float) -> Rgb:
    return mix(colour, (255, 255, 255), share)
