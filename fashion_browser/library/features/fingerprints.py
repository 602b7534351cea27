"""What a picture looks like from afar, which resizing and recompressing leave alone."""

import hashlib

import numpy as np
from PIL import Image

from fashion_browser.imaging.decode import Photo
from fashion_browser.library.storage.features.feature_rows import MINIATURE_SIDE, Fingerprint

_FREQUENCIES = 10

# Limits between copies, in levels of 255.
_MEAN_GAP, _LOCAL_GAP, _COLOUR_GAP = 2.5, 20, 7


def _hyperplanes() -> np.ndarray:
    """64 fixed mixtures of low frequencies. Signs of single frequencies are noise on symmetric flats."""
    orders = np.arange(_FREQUENCIES)
    waves = np.cos(np.pi * np.outer(orders, np.arange(MINIATURE_SIDE) + 0.5) / MINIATURE_SIDE)
    patterns = np.einsum("uv,uy,vx->uvyx", np.hypot(*np.meshgrid(orders, orders)), waves, waves)
    bits = np.unpackbits(
        np.frombuffer(hashlib.shake_128(b"fingerprint").digest(8 * _FREQUENCIES**2), np.uint8)
    )
    return (2.0 * bits.reshape(64, -1) - 1) @ patterns.reshape(_FREQUENCIES**2, -1)


_HYPERPLANES = _hyperplanes()


def fingerprint_of(photo: Photo) -> Fingerprint:
    small = photo.image.resize((MINIATURE_SIDE, MINIATURE_SIDE), Image.Resampling.BILINEAR, reducing_gap=4)
    lightness, blue, red = small.convert("YCbCr").split()
    levels = np.asarray(lightness, float).ravel()
    bits = np.packbits(_HYPERPLANES @ (levels - levels.mean()) > 0).tobytes()
    miniature = lightness.tobytes() + blue.reduce(2).tobytes() + red.reduce(2).tobytes()
    return Fingerprint(photo.width, photo.height, int.from_bytes(bits, signed=True), miniature)


def look_the_same(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Row by row of miniatures. Another colour or print shows as a gap somewhere, however small the mean."""
    gaps = np.abs(first.astype(np.int16) - second)
    lightness, colour = gaps[:, : MINIATURE_SIDE**2], gaps[:, MINIATURE_SIDE**2 :]
    return (
        (lightness.mean(axis=1) <= _MEAN_GAP)
        & (lightness.max(axis=1) <= _LOCAL_GAP)
        & (colour.max(axis=1) <= _COLOUR_GAP)
    )
