"""From the head's maps to separate pieces."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from fashion_browser.garments import PIECE_KINDS, Box
from fashion_browser.inference.pieces.maps import CELL, PieceMaps

_KINDS = len(PIECE_KINDS)
LEAST_SCORE = 0.5
_MOST_PIECES = 24
_FEWEST_PIXELS = 4
_STRAY = 0.12  # A patch with less than this share of a piece's largest isn't part of it.
_SAME_WEARER = np.array([0.11, 0.3])  # How far apart two tokens' centres may lie, across and down.
_LEAST_WEARER = 0.12  # Of the largest one's size.
_SLIVER = 0.2  # Of the largest piece, for one that the frame cuts off.


class Outline(NamedTuple):
    kind: str
    score: float
    box: Box  # From 0 to 1 across the maps.
    mask: np.ndarray  # Probabilities, over the whole of the maps.


def outlines(maps: PieceMaps) -> list[Outline]:
    """Largest first."""
    if maps.alone > 0.5:
        found = [_only_piece(maps)]
    else:
        winners = maps.classes.argmax(axis=0)
        found = [
            _outline(maps, index, own, maps.classes[index] * wearer)
            for wearer in _wearers(maps)
            for index in range(_KINDS)
            if (own := wearer & (winners == index)).sum() >= _FEWEST_PIXELS
        ]
    found = sorted((one for one in found if one.score >= LEAST_SCORE), key=lambda one: -one.mask.sum())
    return [one for one in found if not _is_sliver(one, found[0])][:_MOST_PIECES]


def best_guess(maps: PieceMaps, kind: str) -> Outline:
    """Where a piece of that kind would be, however faint."""
    if found := next((one for one in outlines(maps) if one.kind == kind), None):
        return found
    shares = maps.classes[PIECE_KINDS.index(kind)]
    # What was taken for another kind is a better guess than the backdrop.
    shares = shares * (0.05 + maps.classes[:_KINDS].sum(axis=0))
    shares = shares / max(shares.max(), 1e-30)
    guess = _outline(maps, PIECE_KINDS.index(kind), shares >= 0.4, shares)
    return guess._replace(score=min(guess.score, LEAST_SCORE))


def within(maps: PieceMaps, box: Box, kind: str | None = None) -> Outline:
    """The piece that a person's box, from 0 to 1, is round. With no kind, the one that fits it best."""
    height, width = maps.classes.shape[1:]
    inside = np.zeros((height, width), np.float32)
    inside[cells_of(box, height, width)] = 1
    shares = maps.classes[:_KINDS] * inside
    seen = shares > 0.4
    fits = [
        _box(own).iou(box) * float(shares[index][own].mean()) if own.any() else 0
        for index, own in enumerate(seen)
    ]
    best = int(np.argmax(fits + 1e-3 * shares.sum(axis=(1, 2)) / inside.sum()))
    named = best if kind is None else PIECE_KINDS.index(kind)
    chosen = named if fits[named] > 0.5 * fits[best] else best
    # A person may box what the head didn't see at all.
    mask = shares[chosen] if fits[chosen] > 0.25 else inside * (1 - 0.7 * maps.classes[_KINDS:].sum(axis=0))
    return Outline(PIECE_KINDS[named], 1.0, box, mask / mask.max())


def cells_of(box: Box, rows: int, columns: int) -> tuple[slice, slice]:
    """The cells of a grid that a box, from 0 to 1, reaches into: at least one."""
    x1, y1, x2, y2 = np.round(box.scaled(columns, rows), 2)
    top, left = int(np.clip(y1, 0, rows - 1)), int(np.clip(x1, 0, columns - 1))
    return np.s_[
        top : int(np.clip(np.ceil(y2), top + 1, rows)), left : int(np.clip(np.ceil(x2), left + 1, columns))
    ]


def _only_piece(maps: PieceMaps) -> Outline:
    pieces = maps.classes[:_KINDS]
    index = int((pieces.sum(axis=(1, 2)) * np.sqrt(maps.present)).argmax())
    # Where the kind is in doubt, its rivals' pixels are the same cloth.
    cloth = pieces.sum(axis=0)
    shares = cloth * (pieces[index] / (0.3 * cloth + 1e-6)).clip(max=1)
    outline = _outline(maps, index, shares >= min(0.5, shares.max()), shares)
    return outline._replace(score=max(outline.score, float(shares.max() * maps.alone)))


def _outline(maps: PieceMaps, index: int, own: np.ndarray, shares: np.ndarray) -> Outline:
    patches, _count = ndimage.label(own, np.ones((3, 3)))
    sizes = np.bincount(patches.ravel())
    sizes[0] = 0
    own = (sizes >= _STRAY * sizes.max())[patches]
    score = float(maps.classes[index][own].mean() * maps.present[index] ** 0.25)
    return Outline(PIECE_KINDS[index], score, _box(own), shares * ndimage.maximum_filter(own, 3))


def _box(own: np.ndarray) -> Box:
    rows, columns = (np.flatnonzero(own.any(axis=axis)).tolist() for axis in (1, 0))
    return Box(columns[0], rows[0], columns[-1] + 1, rows[-1] + 1).scaled(1 / own.shape[1], 1 / own.shape[0])


def _is_sliver(outline: Outline, largest: Outline) -> bool:
    """The top of the trousers under a shirt's photo is no piece of its own."""
    box = outline.box
    cut_off = box.y2 == 1 or (box.y1 == 0 and outline.kind != "hat")
    small = box.height < 0.15 and outline.mask.sum() < _SLIVER * largest.mask.sum()
    return cut_off and small and outline.kind != "shoes"


def _wearers(maps: PieceMaps) -> list[np.ndarray]:
    """Each one's pixels. Tokens vote for their wearer's centre, and the votes are clustered."""
    everywhere = [np.ones(maps.classes.shape[1:], bool)]
    if maps.several < 0.5:
        return everywhere
    _axes, rows, columns = maps.centres.shape
    votes = maps.centres.reshape(2, -1).T * (columns, rows) / max(rows, columns) / _SAME_WEARER
    weights = maps.classes[:-1].sum(axis=0).reshape(rows, CELL, columns, CELL).mean(axis=(1, 3)).ravel()
    gaps = np.linalg.norm(votes[:, None] - votes, axis=2)
    centres, least = [], _LEAST_WEARER * ((gaps < 0.5) @ weights).max()
    while (support := (gaps < 0.5) @ weights * (weights > 0.2)).max() > least:
        near = gaps[support.argmax()]
        centres.append(np.average(votes, axis=0, weights=weights * (near < 0.5)))
        weights = weights * (near >= 1)
    if len(centres) < 2:
        return everywhere
    nearest = np.linalg.norm(votes[:, None] - np.array(centres), axis=2).argmin(axis=1).reshape(rows, columns)
    nearest = nearest.repeat(CELL, axis=0).repeat(CELL, axis=1)
    return [nearest == index for index in range(len(centres))]
