"""Uses a piece's mask, which is coarse and covers its box: for its outline, for clicks, and for cut-outs."""

from collections.abc import Sequence
from typing import Protocol, cast

import numpy as np
from contourpy import contour_generator
from PIL import Image
from scipy import ndimage

from fashion_browser.garments import Box
from fashion_browser.imaging.colours import rgb_to_lab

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


_WORKING_SIDE = 480
_BINS, _BIN_SIZE = 40, (2.5, 4, 4)  # Of CIELAB.
_MASK_WEIGHT = 2.5  # The score for each mask pixel of depth, to set against a colour's log odds.
_MOST_EVIDENCE = 4.0
_SMOOTHING = 3.0
_SPECK, _HOLE = 0.04, 0.02  # As shares of the piece's area.


def cut_by_mask(image: Image.Image, region: Box, piece: Masked, others: Sequence[Masked] = ()) -> Image.Image:
    """Returns `image`, which shows a `region` of the photo, transparent round the piece.

    The mask is coarse, so the photo's colours settle the rim. An open coat keeps what is worn under it.
    """
    scale = _WORKING_SIDE / max(image.size)
    size = (max(round(image.width * scale), 1), max(round(image.height * scale), 1))
    inside = _mask_over(region, size, piece)
    if piece.kind == "outerwear":
        between = (inside.cumsum(axis=1) > 0) & (inside[:, ::-1].cumsum(axis=1) > 0)[:, ::-1]
        worn = np.any([inside, *(_mask_over(region, size, other) for other in others)], axis=0)
        inside = between & (ndimage.distance_transform_edt(~worn) < _WORKING_SIDE / 50)
    if inside.all() or not inside.any():
        return image
    cell = max(size[0] / region.width * piece.box.width / piece.mask.shape[1], _WORKING_SIDE / 64)
    depth = (ndimage.distance_transform_edt(inside) - ndimage.distance_transform_edt(~inside)) / cell
    lab = rgb_to_lab(np.asarray(image.resize(size, Image.Resampling.BILINEAR)))
    places = (lab / _BIN_SIZE + (0, _BINS / 2, _BINS / 2)).astype(int).clip(0, _BINS - 1)
    bins, score = places @ (_BINS**2, _BINS, 1), depth
    for _ in range(3):
        cloth = _colour_density(bins, score > 0.4)
        ground = _colour_density(bins, (score < -0.4) & (depth > -4))
        evidence = np.log(cloth / ground).clip(-_MOST_EVIDENCE, _MOST_EVIDENCE)
        score = ndimage.gaussian_filter(evidence + _MASK_WEIGHT * depth, _SMOOTHING)
    soft = Image.fromarray(ndimage.gaussian_filter(_despeckled(score > 0).astype(np.float32), 2))
    # The rim lies a little inside, so that no halo of the backdrop comes along.
    alpha = (np.asarray(soft.resize(image.size, Image.Resampling.BICUBIC)) - 0.62) * 4 / scale**0.5 + 0.5
    cut = image.copy()
    cut.putalpha(Image.fromarray((255 * alpha.clip(0, 1)).astype(np.uint8)))
    return cut


def _mask_over(region: Box, size: tuple[int, int], piece: Masked) -> np.ndarray:
    """Returns a piece's mask as a boolean array of `size` that covers the region."""
    density = np.divide(piece.mask.shape[::-1], (piece.box.width, piece.box.height))
    extent = ((np.reshape(region, (2, 2)) - piece.box[:2]) * density).ravel().tolist()
    mask = Image.fromarray(piece.mask)
    return np.asarray(mask.transform(size, Image.Transform.EXTENT, extent, Image.Resampling.BILINEAR)) > 127


def _colour_density(bins: np.ndarray, where: np.ndarray) -> np.ndarray:
    """Returns, for each pixel, how common its colour is in the part of the picture that `where` selects."""
    counts = np.bincount(bins[where], minlength=_BINS**3).reshape((_BINS,) * 3) / max(where.sum(), 1)
    return ndimage.gaussian_filter(counts, 0.6).ravel()[bins] + 1e-5


def _despeckled(inside: np.ndarray) -> np.ndarray:
    """Returns the mask without specks and pinholes."""
    for share, parts_of in ((_SPECK, True), (_HOLE, False)):
        parts = ndimage.label(inside == parts_of)[0]
        sizes = np.bincount(parts.ravel())
        inside = inside ^ ((parts > 0) & (sizes < share * inside.sum())[parts])
    return inside
