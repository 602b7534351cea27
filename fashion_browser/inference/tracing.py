"""Traces outlines on one photo: of a found piece, of a box, of the whole figure, or by clicks.

Boxes and pieces are in pixels of the upright photo. Silhouettes, and clicks on them, are in shares of it.
"""

import math
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from fashion_browser.garments import CLOTHES, Box, Point
from fashion_browser.imaging.decode import Photo
from fashion_browser.imaging.masks import (
    SURE,
    Masked,
    close_seams,
    deep_cells,
    despeckle,
    dilate,
    mask_over,
    part_near,
    piece_at,
    pixel_box,
    snap_to_edges,
)
from fashion_browser.imaging.silhouette import Silhouette
from fashion_browser.inference.sam import SIDE_STEP, Encoding, Hint, Role, segmenter

TRACING_SIDE = 2048  # What a photo should be decoded at.

# The network learned on a megapixel of whole scenes. A crop to the wearer has as much detail in far less.
_ENCODED_PIXELS, _LONGEST_ENCODED = 400_000, 1280
_EDGE_SIDE = 1536  # The most pixels at which an edge is fitted to the colours.
_KEPT_VIEWS = 3
_SMALL = 1 / 6  # A thing that spans less of a view gets a closer one.
_TEMPERATURE = 0.12  # A candidate that fits worse than the best by this much counts about a third as much.
_SIZE_COST, _LEAST_MERIT = 0.6, 0.1  # Against the network's own score of a thing under a click.
_SAME_THING = 0.8  # A thing that holds this share of the outline is no part of it, but the piece itself.
_IN_DOUBT, _SAME_COLOUR = 0.7, 30  # A firmness, and a distance in 8-bit RGB.
_CLICK_REACH = 20  # In cells.
_ROUGH_SIDE = 160


class _View(NamedTuple):
    """A region of the photo, encoded. Its maps have a cell for every four pixels that the network saw."""

    region: Box
    picture: Image.Image
    encoding: Encoding

    @property
    def size(self) -> tuple[int, int]:
        rows, columns = self.encoding["fine"].shape[:2]
        return columns, rows

    def hint(self, x: float, y: float, role: Role) -> Hint:
        return Hint((x - self.region.x1) / self.region.width, (y - self.region.y1) / self.region.height, role)

    def corners(self, box: Box) -> list[Hint]:
        return [self.hint(box.x1, box.y1, Role.TOP_LEFT), self.hint(box.x2, box.y2, Role.BOTTOM_RIGHT)]

    def mask_of(self, piece: Masked) -> np.ndarray:
        return mask_over(piece, self.region, self.size)

    def box_of(self, mask: np.ndarray) -> Box:
        cells = pixel_box(mask) if mask.any() else Box(0, 0, 1, 1)
        return cells.scaled(1 / self.size[0], 1 / self.size[1]).placed_in(self.region)

    def cell_of(self, hint: Hint) -> tuple[int, int]:
        columns, rows = self.size
        return min(int(hint.y * rows), rows - 1), min(int(hint.x * columns), columns - 1)


class Tracer:
    """Use it from one thread at a time. It keeps its last encodings, so only a first outline is slow."""

    def __init__(self, photo: Photo, pieces: Sequence[Masked] = (), backbone_dir: Path | None = None) -> None:
        self._photo, self.pieces, self._network = photo, pieces, segmenter(backbone_dir)
        self.size = photo.width, photo.height
        self._views: list[_View] = []

    def piece(self, piece: Masked) -> Silhouette:
        """Returns a found piece's outline."""
        worn = _worn_with(piece, self.pieces)
        view = self._view(piece.box, _grown(_span([piece, *worn]), 0.05))
        belts = [other for other in worn if _is_belted(piece, other)]
        logits = self._logits_of(view, [piece, *belts])
        # An edge in doubt often runs through one garment that was found as two, such as a belted coat.
        if (firmness := _firmness(logits)) < _IN_DOUBT and len(twins := _of_one_cloth(view, piece, worn)) > 1:
            joined = self._logits_of(view, [*twins, *belts])
            logits = joined if _firmness(joined) > firmness else logits
        return self._outlined(view, logits) or rough_outline([piece], self.size)

    def _logits_of(self, view: _View, pieces: Sequence[Masked]) -> np.ndarray:
        """Returns the map of pieces, taken as one.

        The network doesn't know where one garment ends and the next begins, and our mask doesn't know the
        edge. So it is asked in three ways, and its answers are weighed by how well they fit our mask.
        """
        ours, box = np.sum([*map(view.mask_of, pieces)], axis=0).clip(max=1), view.corners(_span(pieces))
        hints = _hints_in(ours > 0.5, 3, Role.INSIDE)
        for other in self.pieces:
            if all(other is not piece for piece in pieces):
                hints += _hints_in(view.mask_of(other) > 0.7, 1, Role.OUTSIDE)
        prompts = (box, None), (box + hints, None), (box, (2 * ours - 1) * SURE)
        masks = np.concatenate([self._network.decode(view.encoding, *prompt).masks for prompt in prompts])
        return _weighed(masks, _fits(masks, ours))

    def boxed(self, box: Box, scene: Box | None = None) -> Silhouette:
        """Returns the outline of what best fills a box. Boxes that share a `scene` share its encoding."""
        if not (box := box.clipped(*self.size)).area:
            return Silhouette()
        view = self._view(box, _grown(scene, 0.1) if scene else _grown(box, 0.3))
        masks, scores = self._network.decode(view.encoding, view.corners(box))
        fits = np.array([view.box_of(mask > 0).iou(box) for mask in masks]) + 2 * scores
        (top, left), (bottom, right) = map(
            view.cell_of, view.corners(_grown(box, 0.02).intersection(view.region))
        )
        within, logits = np.s_[top : bottom + 1, left : right + 1], np.full_like(masks[0], -SURE)
        logits[within] = _weighed(masks, fits)[within]
        return self._outlined(view, logits)

    def all_boxed(self, boxes: Sequence[Box]) -> list[Silhouette]:
        return [self.boxed(box, reduce(Box.union, boxes)) for box in boxes]

    def figure(self) -> Silhouette:
        """Returns the outline of whoever wears the most prominent piece, or else of the photo's subject."""
        if not self.pieces:
            return self.boxed(Box(0, 0, *self.size).padded(-0.02))
        worn = _worn_with(self.pieces[0], self.pieces)
        clothes = _span(worn)
        view = self._view(around := _grown(clothes, 0.35).clipped(*self.size), around)
        masks = [view.mask_of(piece) > 0.5 for piece in worn]
        hints, cloth = [x for mask in masks for x in _hints_in(mask, 2, Role.INSIDE)], np.any(masks, axis=0)
        found, scores = self._network.decode(view.encoding, hints or view.corners(clothes))
        # The figure holds all of the clothes, and is the largest such thing that the network is sure of.
        held, sizes = (
            ((found > 0) & cloth).sum(axis=(1, 2)) / max(cloth.sum(), 1),
            (found > 0).sum(axis=(1, 2)),
        )
        first = despeckle(found[(2 * held + scores + 0.3 * sizes / max(sizes.max(), 1)).argmax()])
        box = view.box_of((first > 0) | cloth)
        found, scores = self._network.decode(view.encoding, hints + view.corners(box), first)
        return self._outlined(view, found[0])

    def pointed_at(self, x: float, y: float) -> Silhouette:
        """Returns the outline of the thing at a point: a found piece, or something smaller, such as a bow."""
        spot, whole = Box(x, y, x, y), Box(0, 0, *self.size)
        view = next((view for view in self._views if _holds(view.region.padded(-0.1), spot)), None)
        view = view or self._view(whole, whole)
        hint = view.hint(x, y, Role.INSIDE)
        masks, scores = (each[1:] for each in self._network.decode(view.encoding, [hint]))
        sizes = (masks > 0).sum(axis=(1, 2))
        # The largest reading is mostly the whole person, who has a command of their own.
        logits = masks[(scores - 0.3 * sizes / max(sizes.max(), 1)).argmax()]
        thing = part_near(logits > 0, view.cell_of(hint))
        if (index := piece_at(self.pieces, x, y)) is not None:
            ours = view.mask_of(self.pieces[index])
            if ours[thing].sum() > 0.4 * ours.sum():
                return self.piece(self.pieces[index])
        if thing.any() and _is_small(box := view.box_of(thing), view.region):
            return self.boxed(box, _grown(box, 1))
        return self._outlined(view, np.where(dilate(thing), logits, -SURE))

    def clicked(self, silhouette: Silhouette, point: Point, *, adds: bool) -> Silhouette:
        """Returns an outline with the thing under a click added, or taken away. The rest stays as it is."""
        x, y = point[0] * self.size[0], point[1] * self.size[1]
        if not silhouette:
            return self.pointed_at(x, y) if adds else silhouette
        view, sign = self._view_of(silhouette, Box(x, y, x, y)), 1 if adds else -1
        for may_widen in (adds, False):
            region, hint = self._in_shares(view.region), view.hint(x, y, Role.INSIDE)
            now = (2 * silhouette.coverage(region, view.size) - 1) * SURE
            thing = self._thing_under(view, hint, now, adds)
            # Taking away is adding to the backdrop.
            changed = part_near((thing > 0) & (sign * now <= 0), view.cell_of(hint))
            reach = _grown(view.box_of(changed), 0).clipped(*self.size)
            if not (may_widen and changed.any()) or _holds(view.region, reach):
                break
            wider = _grown(view.region, 1)  # What was clicked, such as long hair, runs out of the view.
            view = self._view(wider, wider)
        if not changed.any():
            return silhouette
        joined = despeckle(close_seams(np.maximum(sign * now, thing)))
        grown = np.where(dilate(changed), joined, -SURE)
        before = 2 * silhouette.coverage(region, view.picture.size) - 1
        after = sign * np.maximum(sign * before, snap_to_edges(grown, view.picture))
        return Silhouette.from_field(after, region).without_crumbs()

    def get_ready(self, silhouette: Silhouette) -> None:
        """Encodes what the first click on an outline, or on the bare photo, will need."""
        if silhouette:
            self._view_of(silhouette, silhouette.box.scaled(*self.size))
        else:
            self._view(Box(0, 0, *self.size), Box(0, 0, *self.size))

    def _thing_under(self, view: _View, hint: Hint, now: np.ndarray, adds: bool) -> np.ndarray:
        """Returns the logits of what a click means, given the outline's `now`.

        A small thing of its own is preferred, as a second click mends too little more easily than too much.
        """
        masks, scores = self._network.decode(view.encoding, [hint])
        cell, inside = view.cell_of(hint), now > 0
        held, lacking = (
            ((masks > 0) & side).sum(axis=(1, 2)) / max(inside.sum(), 1) for side in (inside, ~inside)
        )
        merits = scores * _firmness(masks) - _SIZE_COST * np.minimum(lacking if adds else held, 1)
        for ours in map(view.mask_of, self.pieces if adds else ()):
            if ours[cell] > 0.5 and ours[inside].sum() < ours.sum() / 2:  # The click is on another piece.
                merits += _fits(masks, ours)
        merits[(masks[:, *cell] <= 0) | (held > _SAME_THING)] = 0
        if merits.max() > _LEAST_MERIT:
            return masks[merits.argmax()]
        # The network takes it for part of the piece itself, so it is told that it has the edge wrong there.
        far = np.hypot(*(np.indices(now.shape).T - cell).T) > _CLICK_REACH
        hints = [hint._replace(role=Role(adds)), *_hints_in(inside & far, 2, Role.INSIDE)]
        return self._network.decode(view.encoding, hints, now).masks[0] * (1 if adds else -1)

    def _view_of(self, silhouette: Silhouette, also: Box) -> _View:
        needed = silhouette.box.scaled(*self.size).union(also)
        return self._view(needed, _grown(needed, 0.3))

    def _view(self, needed: Box, scene: Box) -> _View:
        """Returns a view that shows `needed` well. A new one shows the scene, unless that dwarfs it."""
        needed, region = needed.clipped(*self.size), scene.clipped(*self.size)
        if _is_small(needed, region):
            region = _grown(needed, 1).clipped(*self.size)
        for view in self._views:
            if view.region == region or (_holds(view.region, needed) and not _is_small(needed, view.region)):
                return view
        image, sides = self._photo.image, np.array([region.width, region.height])
        crop = self._in_shares(region).scaled(*image.size).clipped(*image.size)
        scale = min((_ENCODED_PIXELS / region.area) ** 0.5, _LONGEST_ENCODED / sides.max())
        encoded = np.maximum(np.rint(sides * scale / SIDE_STEP), 2) * SIDE_STEP
        fine = encoded * max(min(max(crop.width, crop.height), _EDGE_SIDE) / encoded.max(), 1)
        small, picture = (
            image.resize((round(width), round(height)), Image.Resampling.BICUBIC, crop)
            for width, height in (encoded, fine)
        )
        self._views = [_View(region, picture, self._network.encode(small)), *self._views[: _KEPT_VIEWS - 1]]
        return self._views[0]

    def _outlined(self, view: _View, logits: np.ndarray) -> Silhouette:
        fitted = snap_to_edges(despeckle(logits), view.picture)
        return Silhouette.from_field(fitted, self._in_shares(view.region)).without_crumbs()

    def _in_shares(self, box: Box) -> Box:
        return box.scaled(1 / self.size[0], 1 / self.size[1])


def rough_outline(pieces: Sequence[Masked], size: tuple[int, int]) -> Silhouette:
    """Returns the outline of the pieces' own masks, on a photo of this size. It needs no download."""
    if not pieces:
        return Silhouette()
    region = _grown(_span(pieces), 0.02).clipped(*size)
    shares = np.sum([mask_over(piece, region, (_ROUGH_SIDE, _ROUGH_SIDE)) for piece in pieces], axis=0)
    return Silhouette.from_field(despeckle(shares - 0.5), region.scaled(1 / size[0], 1 / size[1]))


def rough_figure(pieces: Sequence[Masked], size: tuple[int, int]) -> Silhouette:
    """Returns the outline of what is worn with the most prominent piece. We have no mask of the wearer."""
    return rough_outline(_worn_with(pieces[0], pieces) if pieces else (), size)


def _worn_with(piece: Masked, pieces: Sequence[Masked]) -> list[Masked]:
    """Returns the pieces that lie above, below or on this one, itself included."""
    column = piece.box.padded(0.15)
    return [
        other
        for other in pieces
        if column.intersection(other.box).width > 0.3 * min(other.box.width, column.width)
    ]


def _is_belted(piece: Masked, other: Masked) -> bool:
    """Returns whether a belt is worn round a dress or a coat, which would fall in two without it."""
    middle = piece.box.padded(-0.1)
    is_long = piece.kind in ("dress", "jumpsuit", "outerwear")
    return (
        is_long
        and other.kind == "belt"
        and middle.y1 < other.box.y1
        and other.box.y2 < middle.y2
        and other.box.width > piece.box.width / 2
    )


def _span(pieces: Sequence[Masked]) -> Box:
    return reduce(Box.union, (piece.box for piece in pieces))


def _grown(box: Box, share: float) -> Box:
    return box.grown(share, least=2)


def _holds(outer: Box, inner: Box) -> bool:
    return min(inner.x1 - outer.x1, inner.y1 - outer.y1, outer.x2 - inner.x2, outer.y2 - inner.y2) > -0.5


def _is_small(box: Box, region: Box) -> bool:
    return max(box.width, box.height) < _SMALL * max(region.width, region.height)


def _hints_in(mask: np.ndarray, count: int, role: Role) -> list[Hint]:
    rows, columns = mask.shape
    return [Hint((x + 0.5) / columns, (y + 0.5) / rows, role) for y, x in deep_cells(mask, count)]


def _of_one_cloth(view: _View, piece: Masked, worn: Sequence[Masked]) -> list[Masked]:
    """Returns the clothes that have a piece's colour where they meet it, itself included."""
    cells, ours = np.asarray(view.picture.resize(view.size, Image.Resampling.BOX)), view.mask_of(piece) > 0.5

    def matches(theirs: np.ndarray) -> bool:
        here, there = cells[ours & dilate(theirs)], cells[theirs & dilate(ours)]
        return len(here) > 0 and math.dist(np.median(here, axis=0), np.median(there, axis=0)) < _SAME_COLOUR

    return [x for x in worn if {x.kind, piece.kind} <= CLOTHES.keys() and matches(view.mask_of(x) > 0.5)]


def _firmness(logits: np.ndarray) -> np.ndarray:
    """Returns the share of each mask's area that isn't in doubt."""
    return (logits > 1).sum(axis=(-2, -1)) / np.maximum((logits > -1).sum(axis=(-2, -1)), 1)


def _fits(masks: np.ndarray, ours: np.ndarray) -> np.ndarray:
    """Returns each candidate's IoU with our soft mask."""
    return (ours * (masks > 0)).sum(axis=(1, 2)) / np.maximum(ours, masks > 0).sum(axis=(1, 2)).clip(1)


def _weighed(masks: np.ndarray, fits: np.ndarray) -> np.ndarray:
    weights = np.exp((fits - fits.max()) / _TEMPERATURE)
    return np.tensordot(weights / weights.sum(), masks.clip(-SURE, SURE), 1).astype(np.float32)
