"""Vectors at a byte a number, in blocks that each have a scale. A block of zeros takes no room."""

from collections.abc import Sequence

import numpy as np

_BLOCK = 64


def quantised(vector: np.ndarray) -> bytes:
    blocks = np.zeros((-(-len(vector) // _BLOCK), _BLOCK), np.float32)
    blocks.ravel()[: len(vector)] = vector
    scales = (np.abs(blocks).max(axis=1) / 127).astype("<f2")
    codes = np.rint(blocks[scales != 0] / scales[scales != 0, None]).clip(-127, 127)
    return scales.tobytes() + codes.astype(np.int8).tobytes()


def restored(rows: Sequence[bytes], size: int) -> np.ndarray:
    """float32, a row for each. An empty one gives zeros."""
    count = -(-size // _BLOCK)
    scales = np.frombuffer(b"".join([row[: 2 * count] or bytes(2 * count) for row in rows]), "<f2")
    codes = np.frombuffer(b"".join([row[2 * count :] for row in rows]), np.int8).reshape(-1, _BLOCK)
    blocks, kept = np.zeros((len(scales), _BLOCK), np.float32), scales != 0
    blocks[kept] = codes * scales[kept, None].astype(np.float32)
    return blocks.reshape(len(rows), count * _BLOCK)[:, :size]
