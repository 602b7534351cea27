"""What a picture looks like from afar, which resizing and recompressing leave alone."""

import hashlib
from dataclasses import dataclass

import numpy as np
from PIL import Image

from fashion_browser.imaging.decode import Photo

_SIDE = 24  # Of the miniature's lightness. Its two colour planes have half that.
_FREQUENCIES = 10
MINIATURE_SIZE = _SIDE**2 + 2 * (_SIDE // 2) ** 2

# Limits between copies, in levels of 255.
_MEAN_GAP, _LOCAL_GAP, _COLOUR_GAP = 2.5, 20, 7


def _hyperplanes() -> np.ndarray:
    """64 fixed mixtures of low frequencies. Signs of single frequencies are noise on symmetric flats."""
    orders = np.arange(_FREQUENCIES)
    waves = np.cos(np.pi * np.outer(orders, np.arange(_SIDE) + 0.5) / _SIDE)
    patterns = np.einsum("uv,uy,vx->uvyx", np.hypot(*np.meshgrid(orders, orders)), waves, waves)
    bits = np.unpackbits(
        np.frombuffer(hashlib.shake_128(b"fingerprint").digest(8 * _FREQUENCIES**2), np.uint8)
    )
    return (2.0 * bits.reshape(64, -1) - 1) @ patterns.reshape(_FREQUENCIES**2, -1)


_HYPERPLANES = _hyperplanes()


@dataclass(frozen=True)
class Picture:
    width: int
    height: int
    fingerprint: int  # 64 bits, signed. Copies differ in few of them.
    miniature: bytes

    @classmethod
    def of(cls, photo: Photo) -> "Picture":
        small = photo.image.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, reducing_gap=4)
        lightness, blue, red = small.convert("YCbCr").split()
        levels = np.asarray(lightness, float).ravel()
        bits = np.packbits(_HYPERPLANES @ (levels - levels.mean()) > 0).tobytes()
        miniature = lightness.tobytes() + blue.reduce(2).tobytes() + red.reduce(2).tobytes()
        return cls(photo.width, photo.height, int.from_bytes(bits, signed=True), miniature)


def look_the_same(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Row by row of miniatures. Another colour or print shows as a gap somewhere, however small the mean."""
    gaps = np.abs(first.astype(np.int16) - second)
    lightness, colour = gaps[:, : _SIDE**2], gaps[:, _SIDE**2 :]
    return (
        (lightness.mean(axis=1) <= _MEAN_GAP)
        & (lightness.max(axis=1) <= _LOCAL_GAP)
        & (colour.max(axis=1) <= _COLOUR_GAP)
    )
