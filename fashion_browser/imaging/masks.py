"""Outlines, hit-tests and resamples a piece's mask, which is coarse and covers its box."""

from collections.abc import Sequence
from typing import Protocol, cast

import numpy as np
from contourpy import contour_generator
from PIL import Image

from fashion_browser.garments import Box

_HALF = 127.5
_OUTLINE_SIDE = 160


class Masked(Protocol):
    """Anything that has a piece's kind, box and mask."""

    @property
    def kind(self) -> str: ...
    @property
    def box(self) -> Box: ...
    @property
    def mask(self) -> np.ndarray: ...


def outlines(piece: Masked) -> list[np.ndarray]:
    """Returns a mask's closed outlines, in the same coordinates as its box. An empty mask gives the box."""
    mask = Image.fromarray(_filled_if_empty(piece.mask))
    smooth = np.asarray(mask.resize((_OUTLINE_SIDE,) * 2, Image.Resampling.BICUBIC))
    paths = cast(list[np.ndarray], contour_generator(z=np.pad(smooth, 1)).lines(_HALF))
    box = piece.box
    return [(path - 0.5) / _OUTLINE_SIDE * (box.width, box.height) + box[:2] for path in paths]


def piece_at(pieces: Sequence[Masked], x: float, y: float) -> int | None:
    """Returns the index of the smallest piece whose mask holds the point, as a bag lies over a coat."""
    under = [index for index, piece in enumerate(pieces) if _holds(piece, x, y)]
    return min(under, key=lambda index: pieces[index].box.area, default=None)


def _holds(piece: Masked, x: float, y: float) -> bool:
    box, (rows, columns) = piece.box, piece.mask.shape
    if not (box.x1 <= x < box.x2 and box.y1 <= y < box.y2):
        return False
    row, column = int((y - box.y1) / box.height * rows), int((x - box.x1) / box.width * columns)
    return bool(_filled_if_empty(piece.mask)[row, column] > _HALF)


def _filled_if_empty(mask: np.ndarray) -> np.ndarray:
    return mask if mask.max() > _HALF else np.full_like(mask, 255)


def mask_over(piece: Masked, region: Box, size: tuple[int, int]) -> np.ndarray:
    """Returns a piece's mask, from 0 to 1, as a map of `size` that covers the region."""
    density = np.divide(piece.mask.shape[::-1], (piece.box.width, piece.box.height))
    extent = ((np.reshape(region, (2, 2)) - piece.box[:2]) * density).ravel().tolist()
    mask = Image.fromarray(_filled_if_empty(piece.mask))
    stretched = mask.transform(size, Image.Transform.EXTENT, extent, Image.Resampling.BILINEAR)
    return np.asarray(stretched, np.float32) / 255
