"""Cutting a piece out. Its mask is coarse, so the photo's own colours settle the rim."""

import numpy as np
from PIL import Image
from scipy import ndimage

from fashion_browser.garments import Box
from fashion_browser.imaging.colours import rgb_to_lab
from fashion_browser.imaging.masks import Masked

_WORKING_SIDE = 480
_BINS, _BIN_SIZE = 40, (2.5, 4, 4)  # Of CIELAB.
_DOUBT = 1.0  # How far off the mask's edge may be, in its own pixels.
_TRUST = 2.0
_MOST_EVIDENCE = 4.0
_SPECK = 0.04  # Of the largest part.
_HOLE = 0.01


def cut_by_mask(image: Image.Image, region: Box, piece: Masked) -> Image.Image:
    """`image` shows the `region` of the photo. The result is RGBA."""
    scale = _WORKING_SIDE / max(image.size)
    size = (max(round(image.width * scale), 1), max(round(image.height * scale), 1))
    across, down = piece.mask.shape[1] / piece.box.width, piece.mask.shape[0] / piece.box.height
    extent = (np.reshape(region, (2, 2)) - piece.box[:2]) * (across, down)
    mask = Image.fromarray(piece.mask).transform(
        size, Image.Transform.EXTENT, extent.ravel().tolist(), Image.Resampling.BILINEAR
    )
    inside = np.asarray(mask) > 127
    if inside.all() or not inside.any():
        return image
    cell = max(size[0] / (region.width * across), _WORKING_SIDE / 64)
    depth = (ndimage.distance_transform_edt(inside) - ndimage.distance_transform_edt(~inside)) / (
        cell * _DOUBT
    )
    lab = rgb_to_lab(np.asarray(image.resize(size, Image.Resampling.BILINEAR)))
    bins = np.ravel_multi_index(
        tuple(np.moveaxis(lab / _BIN_SIZE + (0, _BINS / 2, _BINS / 2), 2, 0).astype(int)),
        (_BINS,) * 3,
        "clip",
    )
    score = depth
    for _ in range(2):
        cloth, ground = (_density(bins, where) for where in (score > 0.4, (score < -0.4) & (depth > -4)))
        evidence = np.log(cloth / ground).clip(-_MOST_EVIDENCE, _MOST_EVIDENCE)
        score = ndimage.gaussian_filter(evidence + _TRUST * depth, 2.0)
    alpha = ndimage.gaussian_filter(_whole(score > 0).astype(np.float32), 1.6)
    alpha = np.asarray(Image.fromarray(alpha).resize(image.size, Image.Resampling.BICUBIC))
    cut = image.copy()
    # The rim lies a little inside, so that no halo of the backdrop comes along.
    cut.putalpha(
        Image.fromarray((255 * ((alpha - 0.62) * 4 / min(scale, 1) ** 0.5 + 0.5).clip(0, 1)).astype(np.uint8))
    )
    return cut


def _density(bins: np.ndarray, where: np.ndarray) -> np.ndarray:
    """At each pixel, how common its colour is in that part of the picture."""
    counts = np.bincount(bins[where], minlength=_BINS**3).reshape((_BINS,) * 3) / max(where.sum(), 1)
    return ndimage.gaussian_filter(counts, 0.6).ravel()[bins] + 1e-5


def _whole(inside: np.ndarray) -> np.ndarray:
    """Without specks and pinholes."""
    for share, parts_of in ((_SPECK, True), (_HOLE, False)):
        parts = ndimage.label(inside == parts_of)[0]
        sizes = np.bincount(parts.ravel())
        inside = inside ^ ((parts > 0) & (sizes < share * inside.sum())[parts])
    return inside
