"""A piece's mask, which is coarse and covers its box: as an outline, under a point, and as a cut-out."""

from collections.abc import Sequence
from typing import Protocol, cast

import numpy as np
from contourpy import contour_generator
from PIL import Image

from fashion_browser.garments import Box

_HALF = 127.5
_OUTLINE_SIDE = 160


class Masked(Protocol):
    @property
    def kind(self) -> str: ...
    @property
    def box(self) -> Box: ...
    @property
    def mask(self) -> np.ndarray: ...


def outlines(piece: Masked) -> list[np.ndarray]:
    """Closed paths, in the box's coordinates. A mask that holds nothing gives the box."""
    smooth = Image.fromarray(_or_full(piece.mask)).resize((_OUTLINE_SIDE,) * 2, Image.Resampling.BICUBIC)
    paths = cast(list[np.ndarray], contour_generator(z=np.pad(np.asarray(smooth), 1)).lines(_HALF))
    box = piece.box
    return [(path - 0.5) / _OUTLINE_SIDE * (box.width, box.height) + box[:2] for path in paths]


def piece_at(pieces: Sequence[Masked], x: float, y: float) -> int | None:
    """The smallest piece whose mask holds the point, as a bag lies over a coat."""
    under = [index for index, piece in enumerate(pieces) if _holds(piece, x, y)]
    return min(under, key=lambda index: pieces[index].box.area, default=None)


def _holds(piece: Masked, x: float, y: float) -> bool:
    box, (rows, columns) = piece.box, piece.mask.shape
    if not (box.x1 <= x < box.x2 and box.y1 <= y < box.y2):
        return False
    row, column = int((y - box.y1) / box.height * rows), int((x - box.x1) / box.width * columns)
    return bool(_or_full(piece.mask)[row, column] > _HALF)


def _or_full(mask: np.ndarray) -> np.ndarray:
    return mask if mask.max() > _HALF else np.full_like(mask, 255)
