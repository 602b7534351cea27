"""A piece's coarse mask: outlining, hit-testing and resampling it, cleaning it, and moving its edge.

A map is a mask of logits, which are above zero on the piece. SciPy and ContourPy are imported late, or the
window would wait for them. Patches are found without SciPy, whose import is a fifth of a search by photo.
"""

from collections.abc import Sequence
from typing import Protocol, cast

import numpy as np
from PIL import Image, ImageFilter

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
    from contourpy import contour_generator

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


Cell = tuple[int, int]  # A row and a column.

SURE = 6.0  # A logit this far from zero counts as certain.
_SPECK, _PINHOLE = 0.02, 0.004  # As shares of the piece's area.
_NEARBY = 1.5  # In cells: the reach of the colours that stand for the cloth and for the backdrop.
_CONTRAST = 30.0  # Cloth and backdrop this far apart, in 8-bit RGB, give colour half its weight.
_COLOUR_WEIGHT = 2.0  # In logits.
_SMOOTHING, _LEAST_DEPTH = 0.3, 2  # In cells.


def despeckle(logits: np.ndarray) -> np.ndarray:
    """Returns the map without specks and pinholes."""
    from scipy import ndimage

    for sign, share in ((1, _SPECK), (-1, _PINHOLE)):
        parts = ndimage.label(sign * logits > 0)[0]
        small = np.bincount(parts.ravel()) < share * (logits > 0).sum()
        logits = np.where((parts > 0) & small[parts], -sign * SURE, logits)
    return logits


def snap_to_edges(logits: np.ndarray, picture: Image.Image) -> np.ndarray:
    """Returns the map at the size of the picture that it covers, from -1 to 1.

    Within about a cell of the edge, a pixel leans to the side whose colour nearby is more like its own.
    """
    cell = picture.width / logits.shape[1]
    coarse = Image.fromarray(logits.clip(-SURE, SURE).astype(np.float32))
    score = np.array(coarse.resize(picture.size, Image.Resampling.BICUBIC))
    rows, columns = np.nonzero(np.abs(score) < _COLOUR_WEIGHT)
    cells = np.asarray(picture.resize(coarse.size, Image.Resampling.BOX), np.float32)
    rim_cells = (rows * coarse.height // picture.height, columns * coarse.width // picture.width)
    cloth, ground = (_nearby_colour(cells, side)[rim_cells] for side in (logits > 0, logits <= 0))
    apart = cloth - ground
    contrast = (apart**2).sum(axis=1)
    lean = 2 * ((np.asarray(picture)[rows, columns] - ground) * apart).sum(axis=1) / (contrast + 1e-6) - 1
    score[rows, columns] += _COLOUR_WEIGHT * lean.clip(-1, 1) * contrast / (contrast + _CONTRAST**2)
    levels = Image.fromarray((score * (127.5 / SURE) + 128).clip(0, 255).astype(np.uint8))
    return np.asarray(levels.filter(ImageFilter.GaussianBlur(_SMOOTHING * cell)), np.float32) / 127.5 - 1


def _nearby_colour(cells: np.ndarray, side: np.ndarray) -> np.ndarray:
    """Returns the mean colour of one side round each cell. Cells on the edge hold both, so hardly count."""
    from scipy import ndimage

    weights = (ndimage.binary_erosion(side) + np.float32(0.02) * side)[..., None]
    sums = ndimage.gaussian_filter(np.dstack([cells * weights, weights]), (_NEARBY, _NEARBY, 0), truncate=3)
    return sums[..., :3] / (sums[..., 3:] + 1e-9)


def deep_cells(mask: np.ndarray, count: int) -> list[Cell]:
    """Returns up to `count` cells that lie well inside a mask, and far from each other."""
    from scipy import ndimage

    depths = ndimage.distance_transform_edt(np.pad(mask, 1))[1:-1, 1:-1]
    if depths.max() < _LEAST_DEPTH:
        return []
    cells = np.argwhere(depths >= depths.max() / 2)
    depth, gaps, chosen = depths[*cells.T], np.full(len(cells), 1e9), []
    for _ in range(count):
        chosen.append(cells[(gaps * depth).argmax()])
        gaps = np.minimum(gaps, np.hypot(*(cells - chosen[-1]).T))
    return [(int(row), int(column)) for row, column in chosen]


def part_near(mask: np.ndarray, cell: Cell) -> np.ndarray:
    """Returns the connected part of a mask that holds the cell, or else one that lies right beside it."""
    from scipy import ndimage

    parts, (row, column) = ndimage.label(mask)[0], cell
    part = parts[cell] or parts[max(row - 2, 0) : row + 3, max(column - 2, 0) : column + 3].max()
    return mask & (parts == part)


def dilate(mask: np.ndarray) -> np.ndarray:
    """Returns the mask with room for its soft edge."""
    from scipy import ndimage

    return ndimage.maximum_filter(mask, 7)


def close_seams(logits: np.ndarray) -> np.ndarray:
    """Returns the map without the hairline that is left where two things were joined."""
    from scipy import ndimage

    return ndimage.grey_closing(logits, 3)
