"""Colour spaces that are named by code (ITU-T H.273), as in HEIC, AVIF, PNG and JPEG XL, HDR among them."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from PIL import Image

D65 = (0.3127, 0.329)
_P3 = (0.68, 0.32, 0.265, 0.69, 0.15, 0.06)
_NTSC = (0.63, 0.34, 0.31, 0.595, 0.155, 0.07)
# Red, green and blue, as x and y.
PRIMARIES: dict[int, tuple[float, ...]] = {
    1: (0.64, 0.33, 0.3, 0.6, 0.15, 0.06),
    4: (0.67, 0.33, 0.21, 0.71, 0.14, 0.08),
    5: (0.64, 0.33, 0.29, 0.6, 0.15, 0.06),
    6: _NTSC,
    7: _NTSC,
    9: (0.708, 0.292, 0.17, 0.797, 0.131, 0.046),
    11: _P3,
    12: _P3,
}
LINEAR, SRGB, _PQ, _HLG = 8, 13, 16, 18
# Video's curves count as sRGB's, as in browsers.
_GAMMAS = {4: 2.2, 5: 2.8, LINEAR: 1.0, 17: 2.6}
_PAPER_WHITE, _HLG_PEAK = 203, 1000  # In nits (ITU-R BT.2408).
_LUMA = np.array([0.2627, 0.678, 0.0593], np.float32)


@dataclass(frozen=True)
class Encoding:
    primaries: tuple[float, ...] = PRIMARIES[1]
    white: tuple[float, float] = D65
    transfer: int = SRGB
    gamma: float | None = None  # In place of `transfer`.

    @classmethod
    def of_codes(cls, primaries: int, transfer: int) -> "Encoding":
        known = transfer in (*_GAMMAS, _PQ, _HLG)
        return cls(PRIMARIES.get(primaries, PRIMARIES[1]), D65, transfer if known else SRGB)

    def with_profile(self, image: Image.Image) -> tuple[Image.Image, bytes | None]:
        """RGB without HDR's highlights, and the ICC profile that describes it."""
        image = image.convert("RGB")
        if self.transfer not in (_PQ, _HLG):
            return image, None if self == Encoding() else _profile(self)
        light = (_pq() if self.transfer == _PQ else _hlg())[np.asarray(image)]
        if self.transfer == _HLG:
            light *= (light @ _LUMA)[..., None] ** 0.2 * (_HLG_PEAK / _PAPER_WHITE)
        # What is brighter than paper is dimmed as a whole, since clipping a channel would change its hue.
        light /= light.max(axis=2, keepdims=True).clip(1)
        shown = Image.fromarray((srgb_curve(light) * 255 + 0.5).astype(np.uint8))
        return shown, _profile(replace(self, transfer=SRGB))


def srgb_curve(light: np.ndarray) -> np.ndarray:
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def _pq() -> np.ndarray:
    root = np.linspace(0, 1, 256, dtype=np.float32) ** (32 / 2523)
    share = ((root - 107 / 128).clip(0) / (2413 / 128 - 2392 / 128 * root)) ** (8192 / 1305)
    return share * (10_000 / _PAPER_WHITE)


def _hlg() -> np.ndarray:
    code = np.linspace(0, 1, 256, dtype=np.float32)
    return np.where(code <= 0.5, code**2 / 3, (np.exp((code - 0.55991073) / 0.17883277) + 0.28466892) / 12)


@lru_cache(maxsize=16)
def _profile(encoding: Encoding) -> bytes:
    import imagecodecs

    code = np.linspace(0, 1, 1024, dtype=np.float32)
    if gamma := encoding.gamma or _GAMMAS.get(encoding.transfer):
        curve = code**gamma
    else:
        curve = np.where(code <= 0.04045, code / 12.92, ((code + 0.055) / 1.055) ** 2.4)
    table = (curve * 65535).round().astype(np.uint16)
    primaries = [value for at in (0, 2, 4) for value in (*encoding.primaries[at : at + 2], 1)]
    return imagecodecs.cms_profile(
        "rgb", whitepoint=[*encoding.white, 1], primaries=primaries, transferfunction=table
    )
