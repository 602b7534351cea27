"""Tells a retouched, cropped or recoloured save from a different picture.

The two are lined up by their edges, then compared patch by patch, in a way that no change of colour or tone
affects. Faint patches count nearly as much as strong ones, so that two garments with one outline still differ
by their folds and prints.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFilter

_COARSE, _FINE = 48, 112  # The long side, in pixels, to line the two up and then to judge them.
_SHARES = 0.96 ** np.arange(20)  # Of the whole's width or height that a crop may keep.
_FAINT = 8.0  # Squared levels a pixel. Below it, an edge is mostly compression noise.
_PATCH = 7
_AGREEMENT = 0.68  # Other garments of one cut, shot in one pose, reach about 0.65.
_COLOUR_GAP = 10
_TURNS = (
    Image.Transpose.ROTATE_90,
    Image.Transpose.ROTATE_180,
    Image.Transpose.ROTATE_270,
    Image.Transpose.FLIP_LEFT_RIGHT,
)


class Likeness(IntEnum):
    DIFFERENT = 0
    RECOLOURED = 1
    EDITED = 2


class _Fit(NamedTuple):
    agreement: float
    whole: Image.Image
    part: Image.Image
    share: float  # 1 where the part spans the whole's width or height.
    left: float  # In the whole's pixels.
    top: float


def likeness(first: Image.Image, second: Image.Image) -> Likeness:
    fit = _best_fit(first.convert("RGB"), second.convert("RGB"))
    if fit.agreement < _AGREEMENT:
        return Likeness.DIFFERENT
    hues = [np.asarray(image.convert("YCbCr"), int)[..., 1:] for image in _lined_up(fit, _COARSE)]
    gap = np.quantile(np.abs(hues[0] - hues[1]).max(axis=2), 0.9)
    return Likeness.EDITED if gap <= _COLOUR_GAP else Likeness.RECOLOURED


def _best_fit(first: Image.Image, second: Image.Image) -> _Fit:
    """Either may be a crop of the other, since a crop can be taken back."""
    if (
        fit := _judged(_Fit(0, first, second, 1, 0, 0))
    ).agreement >= _AGREEMENT:  # Mostly, nothing has moved.
        return fit
    fits = [*_places(first, second, _SHARES), *_places(second, first, _SHARES)]
    fits += [fit for turn in _TURNS for fit in _places(first, second.transpose(turn), _SHARES[:1])]
    fit = max(map(_judged, [fits[0], *sorted(fits, key=_agreement)[-4:]]), key=_agreement)
    for step in (0.008, 0.008, 0.004, 0.002):
        for growth, across, down in ((0, 1, 0), (0, 0, 1), (2, -1, -1)):
            moves = (_moved(fit, sign * step, growth, across, down) for sign in (-1, 1))
            fit = max(fit, *map(_judged, moves), key=_agreement)
    return fit


def _places(whole: Image.Image, part: Image.Image, shares: np.ndarray) -> list[_Fit]:
    """The best for each size of the part."""
    scale = _COARSE / max(whole.size)
    field = _edges(_resized(whole, whole.width * scale, whole.height * scale))
    spectrum, energy = np.fft.fft2(field), np.fft.fft2(np.abs(field) ** 2)
    fits = []
    for share in shares:
        width, height = _span(whole, part, share)
        piece = _edges(_resized(part, width * scale, height * scale))
        shared = np.fft.ifft2(spectrum * np.fft.fft2(piece, field.shape).conj()).real
        under = np.fft.ifft2(energy * np.fft.fft2(np.ones(piece.shape), field.shape).conj()).real
        scores = shared / np.sqrt(np.abs(under) * np.vdot(piece, piece).real + 1)
        scores = scores[: len(field) - len(piece) + 1, : field.shape[1] - piece.shape[1] + 1]
        top, left = np.unravel_index(scores.argmax(), scores.shape)
        fits.append(_Fit(scores.max(), whole, part, share, left / scale, top / scale))
    return fits


def _judged(fit: _Fit) -> _Fit:
    """The middle counts most: a backdrop that two photos share doesn't make them one."""
    first, second = map(_patches, _lined_up(fit, _FINE))
    shared, own, other = (
        np.linalg.norm(a.swapaxes(2, 3) @ b, axis=(2, 3)) / a.shape[2]
        for a, b in ((first, second), (first, first), (second, second))
    )
    detail = np.maximum(own, other)
    weights = detail / (detail + _FAINT) * np.outer(*(np.hanning(side + 2)[1:-1] for side in own.shape))
    return fit._replace(agreement=(weights * shared**2 / (own * other + 0.01)).sum() / (weights.sum() + 1))


def _patches(image: Image.Image) -> np.ndarray:
    """By row and column, each channel's slopes."""
    rows, columns = (max(side // _PATCH, 1) for side in image.size[::-1])
    smooth = image.resize((columns * _PATCH, rows * _PATCH)).filter(ImageFilter.GaussianBlur(0.7))
    slopes = np.stack([*np.gradient(np.asarray(smooth, np.float32), axis=(0, 1))], axis=2)
    return slopes.reshape(rows, _PATCH, columns, -1, 3).swapaxes(1, 2).reshape(rows, columns, -1, 3)


def _lined_up(fit: _Fit, side: int) -> tuple[Image.Image, Image.Image]:
    whole, (width, height) = fit.whole, _span(fit.whole, fit.part, fit.share)
    left, top = np.clip((fit.left, fit.top), 0, (max(whole.width - width, 0), max(whole.height - height, 0)))
    box = (left, top, min(left + width, whole.width), min(top + height, whole.height))
    scale = min(side / max(width, height), 1, fit.part.width / width)
    part = _resized(fit.part, width * scale, height * scale)
    return whole.resize(part.size, Image.Resampling.BILINEAR, box), part


def _edges(image: Image.Image) -> np.ndarray:
    """A complex number a pixel. Its angle is twice the edge's, so that light on dark equals dark on light."""
    down, across = np.gradient(
        np.asarray(image.filter(ImageFilter.GaussianBlur(0.6)), np.float32), axis=(0, 1)
    )
    doubled = np.square(across + 1j * down).mean(axis=2)
    return doubled / np.sqrt(np.abs(doubled) + _FAINT)


def _span(whole: Image.Image, part: Image.Image, share: float) -> tuple[float, float]:
    scale = share * min(whole.width / part.width, whole.height / part.height)
    return part.width * scale, part.height * scale


def _moved(fit: _Fit, step: float, growth: int, across: int, down: int) -> _Fit:
    width, height = _span(fit.whole, fit.part, 1)
    share = min(fit.share + step * growth, 1)
    return fit._replace(
        share=share, left=fit.left + step * across * width, top=fit.top + step * down * height
    )


def _resized(image: Image.Image, width: float, height: float) -> Image.Image:
    return image.resize((max(round(width), 2), max(round(height), 2)), Image.Resampling.BILINEAR)


def _agreement(fit: _Fit) -> float:
    return fit.agreement
