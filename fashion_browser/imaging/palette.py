"""A garment's main colours and its colour histogram, from the pixels that a mask points at."""

import numpy as np
from PIL import Image

from fashion_browser.imaging.colours import MOST_COLOURS, Colour, colour_distance, rgb_to_lab

_STRIDE = 4
_BLUR = 7.0
_SAME_COLOUR = 9.0
_LEAST_SHARE = 0.08
_SEEDS = 6
_PIECE_PIXELS = 400

# The main colours, and the square root of the histogram.
Palette = tuple[tuple[Colour, ...], np.ndarray]


def _even(lab: np.ndarray) -> np.ndarray:
    """Most cloth is dull and light varies: spread the greys, and squeeze lightness and strong colours."""
    chroma = np.hypot(lab[:, 1:2], lab[:, 2:3])
    return np.hstack([0.75 * lab[:, :1], lab[:, 1:] * 2.2 / np.sqrt(1 + chroma / 8)]).astype(np.float32)


_HUES = np.linspace(0, 2 * np.pi, 10, endpoint=False)
_BINS = _even(
    np.array(
        [(lightness, 0, 0) for lightness in np.linspace(6, 97, 8)]
        + [
            (lightness, chroma * np.cos(hue), chroma * np.sin(hue))
            for lightness in (18, 39, 60, 81)
            for chroma in (9, 24, 52)
            for hue in _HUES
        ]
    )
)


def garment_colours(pixels: np.ndarray, mask: np.ndarray) -> Palette:
    """From a rough `mask`, which covers the RGB `pixels` at any size."""
    # Sampled, not averaged: red and white stripes are not pink.
    sampled = pixels[_STRIDE // 2 :: _STRIDE, _STRIDE // 2 :: _STRIDE]
    inside = np.asarray(Image.fromarray(mask).resize(sampled.shape[1::-1], Image.Resampling.BILINEAR)).ravel()
    inside = inside / max(inside.max(), 1e-6)
    lab = rgb_to_lab(sampled.reshape(-1, 3))
    bins = _bins(lab)
    weights, outside = inside**3 + 1e-6, (1 - inside) ** 4 + 1e-6
    garment, backdrop = weights @ bins / weights.sum(), outside @ bins / outside.sum()
    # The backdrop shows through a mask, between two trouser legs for one.
    weights *= bins @ (garment / (garment + backdrop + 1e-9))
    weights /= weights.sum()
    return _main_colours(lab, weights), np.sqrt(weights @ bins)


def piece_colours(pixels: np.ndarray, mask: np.ndarray) -> Palette:
    """From a `mask` that follows the piece's outline. Its rim, where skin begins, counts for little."""
    inside = np.asarray(Image.fromarray(mask).resize(pixels.shape[1::-1], Image.Resampling.BILINEAR)).ravel()
    chosen = np.flatnonzero(inside >= 0.6 * inside.max())
    chosen = chosen[
        (np.arange(_PIECE_PIXELS) * 0.618034 % 1 * len(chosen)).astype(int)
    ]  # Never in step with stripes.
    lab, weights = (
        rgb_to_lab(pixels.reshape(-1, 3)[chosen]),
        (inside[chosen] / max(inside.max(), 1e-9)) ** 6 + 1e-9,
    )
    weights /= weights.sum()
    return _main_colours(lab, weights), np.sqrt(weights @ _bins(lab))


def _bins(lab: np.ndarray) -> np.ndarray:
    """Each colour's shares of the histogram's bins."""
    closeness = (2 * _even(lab) @ _BINS.T - (_BINS**2).sum(axis=1)) / (2 * _BLUR**2)
    bins = np.exp(closeness - closeness.max(axis=1, keepdims=True))
    return bins / bins.sum(axis=1, keepdims=True)


def _main_colours(lab: np.ndarray, weights: np.ndarray) -> tuple[Colour, ...]:
    """Weighted K-means, with shades of one colour merged."""
    chosen = weights >= 0.05 * weights.max()
    lab, weights = lab[chosen], weights[chosen] / weights[chosen].sum()
    scaled = lab * np.array([0.5, 1, 1], np.float32)
    centres = [weights @ scaled]
    for _ in range(_SEEDS - 1):
        gaps = np.linalg.norm(scaled[:, None] - np.array(centres), axis=2).min(axis=1)
        centres.append(scaled[(gaps * weights).argmax()])
    means = np.array(centres)
    for _ in range(6):
        nearest = ((means**2).sum(axis=1) - 2 * scaled @ means.T).argmin(axis=1)
        members = np.eye(_SEEDS, dtype=np.float32)[nearest] * weights[:, None]
        shares = members.sum(axis=0)
        means = members.T @ scaled / np.maximum(shares, 1e-9)[:, None]

    merged: list[tuple[np.ndarray, float]] = []
    for index in np.argsort(-shares)[: np.count_nonzero(shares)]:
        colour, share = means[index] * (2, 1, 1), float(shares[index])
        for place, (other, held) in enumerate(merged):
            if colour_distance(colour, other) < _SAME_COLOUR:
                merged[place] = ((other * held + colour * share) / (held + share), held + share)
                break
        else:
            merged.append((colour, share))
    merged.sort(key=lambda entry: -entry[1])
    return tuple(
        Colour(tuple(colour.tolist()), share)
        for colour, share in merged[:MOST_COLOURS]
        if share >= _LEAST_SHARE
    )
