"""Lines up two pictures, and tells an edited save of one photograph from a picture that only looks like it.

Colourways are the hard case: a shop shoots them in one pose on one backdrop, or tints a single photograph.
So matching shapes make two pictures only alike. They are the same when, besides, a mild adjustment of the
whole picture explains nearly every pixel.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageFilter

from fashion_browser.garments import Box

_COARSE, _FINE = 48, 140  # The long side, in pixels, for finding a crop and for judging it.
_CROP_SHARES = 0.96 ** np.arange(20)  # How much of the width or height a crop may keep.
_FAINT = 8.0  # An edge weaker than this, in squared levels a pixel, is mostly compression noise.
_PATCH = 7
_SPOT = 0.22  # The width of a retouched spot, as a share of the long side.
_ALIKE_AGREEMENT, _SAME_AGREEMENT = 0.6, 0.72
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)

# Each matrix takes a point of the turned picture, in shares, to its place before the turn.
_MIRROR = Image.Transpose.FLIP_LEFT_RIGHT
_TURNS = {
    None: [[1, 0, 0], [0, 1, 0]],
    _MIRROR: [[-1, 0, 1], [0, 1, 0]],
    Image.Transpose.FLIP_TOP_BOTTOM: [[1, 0, 0], [0, -1, 1]],
    Image.Transpose.ROTATE_90: [[0, -1, 1], [1, 0, 0]],
    Image.Transpose.ROTATE_180: [[-1, 0, 1], [0, -1, 1]],
    Image.Transpose.ROTATE_270: [[0, 1, 0], [-1, 0, 1]],
}


class Likeness(IntEnum):
    DIFFERENT = 0
    ALIKE = 1  # It may be a heavy edit, or another colourway: only a person can tell.
    SAME = 2


@dataclass(frozen=True, eq=False)
class Alignment:
    """How a later picture relates to an earlier one. Coordinates are shares of the width and height."""

    likeness: Likeness
    agreement: float = 0  # How well their detail matches, from 0 to 1.
    matrix: np.ndarray = field(default_factory=lambda: np.eye(3))  # From the earlier to the later.

    @property
    def moved(self) -> bool:
        return not np.allclose(self.matrix, np.eye(3), atol=0.004)

    @property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(self.matrix) < 0)

    def point(self, x: float, y: float) -> tuple[float, float]:
        """Returns where a point of the earlier picture is now, which may be outside the later one."""
        new_x, new_y, _one = (self.matrix @ (x, y, 1)).tolist()
        return new_x, new_y

    def box(self, box: Box) -> Box | None:
        """Returns where a box of the earlier picture is now, or None if it was nearly all cropped away."""
        corners = np.array([self.point(x, y) for x in box[::2] for y in box[1::2]])
        moved = Box(*corners.min(axis=0).tolist(), *corners.max(axis=0).tolist())
        inside = moved.clipped(1, 1)
        return inside if inside.area > 0.1 * min(moved.area, 1) else None


class _Fit(NamedTuple):
    """One picture laid inside the other."""

    whole: Image.Image
    part: Image.Image
    matrix: np.ndarray  # From shares of the part to shares of the whole.
    agreement: float = 0


def align(before: Image.Image, after: Image.Image) -> Alignment:
    """Compares two thumbnails. Either may be a crop of the other, and one may be mirrored or turned."""
    before, after = before.convert("RGB"), after.convert("RGB")
    fit = _best_fit(before, after)
    if fit.agreement < _ALIKE_AGREEMENT:
        return Alignment(Likeness.DIFFERENT, fit.agreement)
    whole, part = _lined_up(fit)
    if fit.part is before:
        old, new, matrix = part, whole, fit.matrix
    else:
        old, new, matrix = whole, part, np.linalg.inv(fit.matrix)
    same = fit.agreement >= _SAME_AGREEMENT and _is_retouch(old, new)
    return Alignment(Likeness.SAME if same else Likeness.ALIKE, fit.agreement, matrix)


def _best_fit(before: Image.Image, after: Image.Image) -> _Fit:
    unmoved = _judged(_Fit(before, after, np.eye(3)))
    if unmoved.agreement >= 0.93:  # Most edits move nothing.
        return unmoved
    rough = sorted(_rough_fits(before, after), key=lambda fit: fit.agreement)[-5:]
    # Garments are nearly symmetric, so only a closer look tells a mirrored one.
    best_each_way = {np.linalg.det(fit.matrix) < 0: fit for fit in rough}
    fit = max((_judged(_refined(fit)) for fit in best_each_way.values()), key=lambda fit: fit.agreement)
    return fit if fit.agreement > unmoved.agreement + 0.01 else unmoved


def _rough_fits(before: Image.Image, after: Image.Image) -> Iterator[_Fit]:
    """Yields the best place for each size and turn of one picture inside the other, by their edges."""
    for whole, part in ((before, after), (after, before)):
        small_part = _shrunk(part, 2 * _COARSE)
        edges = _edges(_shrunk(whole, _COARSE))
        spectrum = np.fft.fft2(edges)
        energy = np.abs(edges).astype(float) ** 2
        rows, columns = edges.shape
        for turn, unturn in _TURNS.items():
            if turn == _MIRROR:
                continue
            turned = small_part if turn is None else small_part.transpose(turn)
            largest = min(columns / turned.width, rows / turned.height)
            for scale in largest * (_CROP_SHARES if turn is None else _CROP_SHARES[:1]):
                patch = _edges(_resized(turned, turned.width * scale, turned.height * scale))
                height, width = patch.shape
                norms = np.sqrt(_window_sums(energy, height, width) * np.vdot(patch, patch).real + 1)
                views = [(patch, unturn)]
                if turn is None:
                    views.append((patch[:, ::-1].conj(), _TURNS[_MIRROR]))
                for view, matrix in views:
                    shared = np.fft.ifft2(spectrum * np.fft.fft2(view, edges.shape).conj()).real
                    scores = shared[: rows - height + 1, : columns - width + 1] / norms
                    top, left = np.unravel_index(scores.argmax(), scores.shape)
                    size = np.array(turned.size) * scale
                    corner = (left, top) + ((width, height) - size) / 2
                    place = _scaling(1 / columns, 1 / rows) @ _scaling(*size, *corner)
                    yield _Fit(whole, part, place @ np.linalg.inv([*matrix, [0, 0, 1]]), scores.max())


def _refined(fit: _Fit) -> _Fit:
    """Shifts, scales and straightens the part to within a fraction of a pixel (Lucas-Kanade)."""
    for side in (_COARSE, _COARSE, _COARSE, _FINE, _FINE):
        whole, part = (_blurred(image.convert("L"), 1) for image in _lined_up(fit, side))
        height, width = part.shape
        y, x = np.mgrid[:height, :width] + 0.5
        down, across = np.gradient(whole)
        terms = [across, down, across * x + down * y, down * x - across * y, part, np.ones_like(part)]
        design, weights = np.reshape(terms, (6, -1)), np.ones(part.size)
        for _pass in range(3):  # Each pass gives less weight to what was painted over.
            step = np.linalg.lstsq(design * weights @ design.T, design * weights @ -whole.ravel())[0]
            weights = 1 / (1 + ((step @ design + whole.ravel()) / 6) ** 2)
        right, lower, growth, angle = step[:4]
        if max(abs(growth), abs(angle), abs(right) / side, abs(lower) / side) > 0.1:
            break
        move = np.array([[1 + growth, -angle, right], [angle, 1 + growth, lower], [0, 0, 1]])
        matrix = fit.matrix @ _scaling(1 / width, 1 / height) @ move @ _scaling(width, height)
        fit = fit._replace(matrix=matrix)
    return fit


def _lined_up(fit: _Fit, side: int = _FINE) -> tuple[Image.Image, Image.Image]:
    """Returns the same view from both pictures, at one size."""
    # A small region of a thumbnail is mostly compression noise at its full size.
    region = np.hypot(*(_scaling(*fit.whole.size) @ fit.matrix)[:2, :2]).max()
    part = _shrunk(fit.part, min(side, max(round(region / 2), 100)))
    to_whole = fit.matrix @ _scaling(1 / part.width, 1 / part.height)
    # At twice the part's resolution, so that sampling blurs it no more than the part.
    whole = _resized(fit.whole, *np.minimum(2 / np.hypot(*to_whole[:2, :2].T), fit.whole.size))
    padded = Image.fromarray(np.pad(np.asarray(whole), ((8, 8), (8, 8), (0, 0)), "edge"))
    matrix = _scaling(*whole.size, 8, 8) @ to_whole @ _scaling(0.5, 0.5)
    size = (2 * part.width, 2 * part.height)
    view = padded.transform(size, Image.Transform.AFFINE, matrix[:2].ravel(), Image.Resampling.BILINEAR)
    return view.reduce(2), part


def _judged(fit: _Fit) -> _Fit:
    """Scores how well detail matches, patch by patch, in a way that no change of colour or tone affects.

    Faint patches count nearly as much as strong ones, so that two garments with one outline still differ by
    their folds. The middle counts most, since a shared backdrop doesn't make two photos one.
    """
    first, second = map(_patch_slopes, _lined_up(fit))
    shared, in_first, in_second = (
        np.linalg.norm(a.swapaxes(2, 3) @ b, axis=(2, 3)) / a.shape[2]
        for a, b in ((first, second), (first, first), (second, second))
    )
    detail = np.maximum(in_first, in_second)
    weights = detail / (detail + _FAINT) * np.outer(*(np.hanning(side + 2)[1:-1] for side in detail.shape))
    matches = shared**2 / (in_first * in_second + 0.01)
    return fit._replace(agreement=float((weights * matches).sum() / (weights.sum() + 0.5)))


def _is_retouch(before: Image.Image, after: Image.Image) -> bool:
    """Returns whether an adjustment of the whole, and one painted spot, explain two lined-up pictures.

    The limits are in levels of 255, and were chosen on the `train` split of a catalogue of colourways.
    """
    old, new = _blurred(before, 1), _blurred(after, 1)
    rim = np.ones(old.shape[:2], bool)
    rim[2:-2, 2:-2] = False
    subject = np.abs(old - np.median(old[rim], axis=0)).max(axis=2) > 8
    if not subject.any() or _changes_subject_alone(old, new, subject, rim):
        return False

    slope = _slope(old)
    backdrop_cast = np.ptp(np.median((new[rim] + 8) / (old[rim] + 8), axis=0))
    adjusted = _adjusted(old, new, 1 / (1 + (slope / 4) ** 2), min(0.01 + backdrop_cast, 0.06))
    residual = adjusted.clip(0, 255) - new
    lightness, tint = np.abs(residual @ _LUMA), _chroma(residual)

    # The cloth as a whole must keep its tone and colour. Files store colour coarsely, so its edges may blur.
    colour_slope = _nearby_peak(_slope(_chroma(old)), 3)
    broad_tint = _blurred(Image.fromarray((tint + 128.5).clip(0, 255).astype(np.uint8)), 2) - 128
    if (
        np.median((lightness - 0.05 * slope)[subject]) > 2
        or np.abs(np.median(tint[subject], axis=0)).max() > 1.5
        or np.quantile((np.abs(broad_tint).max(axis=2) - 0.25 * colour_slope)[subject], 0.8) > 4.5
    ):
        return False

    # Another photograph differs all along its outline and seams, and a retouch only in one spot.
    clipped = np.abs(adjusted - adjusted.clip(0, 255)).max(axis=2)
    slack = 0.3 * slope + 0.7 * _nearby_peak(clipped, 7)
    changed = ~rim & ((lightness > 5.5 + slack) | (np.abs(tint).max(axis=2) > 8 + slack + 0.7 * colour_slope))
    spot, edges = round(_SPOT * max(before.size)), slope > 3
    area = max(subject.sum(), (slope > 1).sum())
    return bool(
        changed.sum() - _window_sums(changed, spot, spot).max() < 0.008 * area
        and changed.sum() < 0.2 * area
        and (changed & edges).sum() <= 0.2 * edges.sum()
    )


def _changes_subject_alone(old: np.ndarray, new: np.ndarray, subject: np.ndarray, rim: np.ndarray) -> bool:
    """Returns whether the garment got lighter or darker without its backdrop, as from black to grey."""
    shift = (new - old) @ _LUMA
    subject_shift = np.median(shift[subject])
    allowed = 7 + 8 * abs(np.median(shift[rim]))
    if subject_shift > 0 and np.median(new[rim]) > 253:  # Pure white can't get lighter.
        allowed += 0.18 * np.median(old[subject])
    return bool(abs(subject_shift) > min(allowed, 45))


def _adjusted(old: np.ndarray, new: np.ndarray, trust: np.ndarray, most_cast: float) -> np.ndarray:
    """Returns `old` with the exposure, white balance, contrast and saturation that best match `new`.

    `trust` weighs each pixel, and `most_cast` limits how far one channel's gain may differ from the others'.
    """
    x, y = old.reshape(-1, 3) / 255, new.ravel() / 255
    gains = [x * channel for channel in np.eye(3)]
    terms = np.reshape([*gains, 1 - x, x * (1 - x), _chroma(x)], (6, -1))
    change = y - x.ravel()
    weights = trust = trust.repeat(3)
    for _pass in range(6):  # Each pass gives less weight to what was painted over, or clipped.
        amounts = np.linalg.solve(terms * weights @ terms.T + 0.05 * np.eye(6), terms * weights @ change)
        error = amounts @ terms - change
        clipped = np.where(error > 0, y > 0.985, y < 0.01)
        weights = trust * ~clipped / (1 + (error * 85) ** 2)
    # Any more of either would turn one colourway into another.
    amounts[:3] = amounts[:3].clip(amounts[:3].mean() - most_cast, amounts[:3].mean() + most_cast)
    amounts[5] = amounts[5].clip(-0.25, 0.3)
    return old + 255 * (amounts @ terms).reshape(old.shape)


def _chroma(pixels: np.ndarray) -> np.ndarray:
    return pixels - (pixels @ _LUMA)[..., None]


def _slope(pixels: np.ndarray) -> np.ndarray:
    return np.hypot(*np.gradient(pixels, axis=(0, 1))).max(axis=2)


def _nearby_peak(levels: np.ndarray, width: int) -> np.ndarray:
    return np.asarray(Image.fromarray(levels.astype(np.float32)).filter(ImageFilter.MaxFilter(width)))


def _window_sums(values: np.ndarray, height: int, width: int) -> np.ndarray:
    """Returns the sum under a window at each place where it fits."""
    totals = np.pad(values.cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))
    height, width = min(height, values.shape[0]), min(width, values.shape[1])
    strips = totals[height:] - totals[:-height]
    return strips[:, width:] - strips[:, :-width]


def _patch_slopes(image: Image.Image) -> np.ndarray:
    """Returns each channel's slopes, by the row and column of their patch."""
    rows, columns = (max(side // _PATCH, 1) for side in image.size[::-1])
    smooth = _blurred(image.resize((columns * _PATCH, rows * _PATCH)), 0.8)
    slopes = np.stack([*np.gradient(smooth, axis=(0, 1))], axis=2)
    return slopes.reshape(rows, _PATCH, columns, -1, 3).swapaxes(1, 2).reshape(rows, columns, -1, 3)


def _edges(image: Image.Image) -> np.ndarray:
    """Returns a complex number a pixel, at twice the edge's angle, so that its polarity doesn't matter."""
    down, across = np.gradient(_blurred(image, 0.6), axis=(0, 1))
    doubled = np.square(across + 1j * down).mean(axis=2)
    return doubled / np.sqrt(np.abs(doubled) + _FAINT)


def _scaling(x: float, y: float, left: float = 0, top: float = 0) -> np.ndarray:
    return np.array([[x, 0, left], [0, y, top], [0, 0, 1]])


def _blurred(image: Image.Image, radius: float) -> np.ndarray:
    return np.asarray(image.filter(ImageFilter.GaussianBlur(radius)), np.float32)


def _shrunk(image: Image.Image, side: int) -> Image.Image:
    scale = min(side / max(image.size), 1)
    return _resized(image, image.width * scale, image.height * scale)


def _resized(image: Image.Image, width: float, height: float) -> Image.Image:
    return image.resize((max(round(width), 2), max(round(height), 2)), Image.Resampling.BILINEAR)
