"""Cleans a coarse map of a piece, and moves its edge to where the photo's colours change.

A map has logits, which are above zero on the piece. SciPy is imported late, or the window would wait for it.
"""

import numpy as np
from PIL import Image, ImageFilter

Cell = tuple[int, int]  # A row and a column.

SURE = 6.0  # A logit this far from zero counts as certain.
_SPECK, _PINHOLE = 0.02, 0.004  # As shares of the piece's area.
_NEARBY = 1.5  # In cells: the reach of the colours that stand for the cloth and for the backdrop.
_CONTRAST = 30.0  # Cloth and backdrop this far apart, in 8-bit RGB, give colour half its weight.
_COLOUR_WEIGHT = 2.0  # In logits.
_SMOOTHING, _LEAST_DEPTH = 0.3, 2  # In cells.


def despeckled(logits: np.ndarray) -> np.ndarray:
    """Returns the map without specks and pinholes."""
    from scipy import ndimage

    for sign, share in ((1, _SPECK), (-1, _PINHOLE)):
        parts = ndimage.label(sign * logits > 0)[0]
        small = np.bincount(parts.ravel()) < share * (logits > 0).sum()
        logits = np.where((parts > 0) & small[parts], -sign * SURE, logits)
    return logits


def snapped(logits: np.ndarray, picture: Image.Image) -> np.ndarray:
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


def widened(mask: np.ndarray) -> np.ndarray:
    """Returns the mask with room for its soft edge."""
    from scipy import ndimage

    return ndimage.maximum_filter(mask, 7)


def seamless(logits: np.ndarray) -> np.ndarray:
    """Returns the map without the hairline that is left where two things were joined."""
    from scipy import ndimage

    return ndimage.grey_closing(logits, 3)
