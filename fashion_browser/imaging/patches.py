"""Finds where a small mask's pixels are: their box, and their connected patches.

SciPy finds the same, but its import is a fifth of a search by photo.
"""

import numpy as np

from fashion_browser.garments import Box


def pixel_box(mask: np.ndarray) -> Box:
    """Returns the box, in pixels, round a mask that isn't empty."""
    rows, columns = (np.flatnonzero(mask.any(axis=axis)).tolist() for axis in (1, 0))
    return Box(columns[0], rows[0], columns[-1] + 1, rows[-1] + 1)


def main_patches(mask: np.ndarray, least_share: float) -> tuple[np.ndarray, np.ndarray]:
    """Returns the patches with at least this share of the largest's pixels, and those grown by a pixel.

    Pixels that touch at a corner are connected. The mask is worked on as the bits of one integer.
    """
    padded = np.pad(mask, 1)
    stride = padded.shape[1]

    def grow(bits: int) -> int:
        bits |= bits << 1 | bits >> 1
        return bits | bits << stride | bits >> stride

    def as_mask(bits: int) -> np.ndarray:
        packed = np.frombuffer(bits.to_bytes(-(-padded.size // 8)), np.uint8)
        return np.unpackbits(packed, count=padded.size).reshape(padded.shape)[1:-1, 1:-1].astype(bool)

    remaining, patches = int.from_bytes(np.packbits(padded).tobytes()), []
    while remaining:
        patch = remaining & -remaining
        while (larger := grow(patch) & remaining) != patch:
            patch = larger
        patches.append(patch)
        remaining ^= patch
    least = least_share * max(map(int.bit_count, patches), default=0)
    kept = sum(patch for patch in patches if patch.bit_count() >= least)
    return as_mask(kept), as_mask(grow(kept))
