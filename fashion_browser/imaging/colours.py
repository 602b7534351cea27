"""A garment's colours, in CIELAB, where distance follows what the eye sees."""

from dataclasses import dataclass

import numpy as np
from PIL import ImageColor

from fashion_browser.errors import FashionBrowserError

_RGB_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
_RGB_TO_RELATIVE_XYZ = _RGB_TO_XYZ / _RGB_TO_XYZ.sum(axis=1, keepdims=True)
_F_TO_LAB = np.array([[0, 116, 0], [500, -500, 0], [0, 200, -200]], float)
_LAB_OFFSET = np.array([16, 0, 0])
_KNEE = 6 / 29

HISTOGRAM_SIZE = 128
MOST_COLOURS = 4

# Shades of each family as cloth shows them in photos, which is duller than on a screen.
FAMILIES = {
    "black": ("#161616", "#26262b"),
    "grey": ("#4b4b4d", "#7d7d80", "#98989a"),
    "white": ("#f5f5f5", "#c6c6c8"),
    "beige": ("#d9c7a7", "#b8a488", "#e9dfca"),
    "brown": ("#6b452c", "#9a6b42", "#46332a"),
    "red": ("#c4222c", "#7a1f2b", "#e04a45", "#501c24"),
    "orange": ("#e87a26", "#c0562b", "#f0a070"),
    "yellow": ("#f0d030", "#c9a227", "#efe28f"),
    "green": ("#2e8b4a", "#5b6338", "#1f4034", "#a5d6b0", "#9cc43c", "#1f8a7f", "#8fb3aa"),
    "blue": (
        "#2456b8",
        "#1d2847",
        "#a5c4e4",
        "#4b6a90",
        "#2aa4cc",
        "#34435c",
        "#14147e",
        "#2020f0",
        "#808fa1",
    ),
    "purple": ("#6b3a96", "#b7a0d4", "#4a2a50"),
    "pink": ("#f0a9bd", "#dc3f86", "#c98b90", "#efcfd0", "#ab9096"),
}

# Words of the trade, where CSS has no colour or a far brighter one.
_CLOTH_COLOURS = {family: shades[0] for family, shades in FAMILIES.items()} | {
    "navy": "#1d2847",
    "denim": "#4b6a90",
    "burgundy": "#6a1f2d",
    "cream": "#efe6d0",
    "camel": "#b88a55",
    "mustard": "#c9a227",
    "olive": "#5b6338",
    "charcoal": "#3c3c40",
}


def rgb_to_lab(rgb: np.ndarray) -> np.ndarray:
    """sRGB in 0..255 to CIELAB (D65), along the last axis."""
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
    """CIE94 for textiles between CIELAB colours, broadcast: lightness counts half, as light varies."""
    chroma = [np.hypot(lab[..., 1], lab[..., 2]) for lab in (first, second)]
    typical, chroma_gap = np.sqrt(chroma[0] * chroma[1]), chroma[0] - chroma[1]
    gap = first - second
    hue_squared = np.maximum(gap[..., 1] ** 2 + gap[..., 2] ** 2 - chroma_gap**2, 0)
    return np.sqrt(
        (gap[..., 0] / 2) ** 2
        + (chroma_gap / (1 + 0.048 * typical)) ** 2
        + hue_squared / (1 + 0.014 * typical) ** 2
    )


_SHADE_FAMILIES = [family for family, shades in FAMILIES.items() for _ in shades]
_SHADES = rgb_to_lab(np.array([ImageColor.getrgb(shade) for shades in FAMILIES.values() for shade in shades]))


@dataclass(frozen=True)
class Colour:
    lab: tuple[float, float, float]
    share: float = 1.0  # Of the garment.

    @classmethod
    def parse(cls, text: str) -> "Colour":
        """A word such as "navy" or "beige", any CSS colour name, or #rrggbb."""
        name = text.strip().lower().replace("gray", "grey").replace(" ", "")
        try:
            rgb = ImageColor.getrgb(_CLOTH_COLOURS.get(name, name))[:3]
        except ValueError as error:
            raise FashionBrowserError(
                f"“{text}” is not a colour; use a name like navy, or #rrggbb."
            ) from error
        return cls(tuple(rgb_to_lab(np.array(rgb)).tolist()))

    @property
    def hex(self) -> str:
        return "#" + lab_to_rgb(np.array(self.lab)).tobytes().hex()

    @property
    def family(self) -> str:
        return _SHADE_FAMILIES[int(colour_distance(_SHADES, np.array(self.lab)).argmin())]
