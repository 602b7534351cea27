"""Turns the piece head's maps into the outlines of separate pieces."""

from typing import NamedTuple

import numpy as np

from fashion_browser.garments import CLOTHES, FOUND_CLOTHES, FOUND_KINDS, Box
from fashion_browser.imaging.masks import main_patches, pixel_box

# What a pixel can show. The body is skin, hair, and what is no piece, like a glove.
SEGMENT_NAMES = (*FOUND_KINDS, "body", "backdrop")
MAP_SCALE = 4  # The maps have this many pixels along the side of each token.
GRAPH_OUTPUTS = ("classes", "centres", "boxes", "trust", "present", "alone", "several")


class PieceMaps(NamedTuple):
    """The piece head's outputs, in the order of `GRAPH_OUTPUTS`."""

    segments: np.ndarray  # (SEGMENT_NAMES, height, width): the probability of each at every pixel.
    centres: np.ndarray  # (2, rows, columns): x and y of the middle of each token's wearer, from 0 to 1.
    boxes: np.ndarray  # (kinds, rows, columns, 4): each token's guess at the box of its piece of that kind.
    box_weights: np.ndarray  # The same shape: the weight of each edge's guess.
    kind_scores: np.ndarray  # (kinds,): the probability that the photo shows each.
    single_piece: float  # The probability that the photo is of one piece, such as a flat lay or a close-up,
    several_wearers: float  # and that it shows several people or products.


def coverage(mask: np.ndarray) -> np.ndarray:
    """Returns the share of each token that a mask at the maps' size covers."""
    return mask.reshape(len(mask) // MAP_SCALE, MAP_SCALE, -1, MAP_SCALE).mean(axis=(1, 3))


# SEGMENT_NAMES starts with the clothes, and then has the other kinds.
_KIND_COUNT, _CLOTHES_COUNT, _BODY = len(FOUND_KINDS), len(FOUND_CLOTHES), SEGMENT_NAMES.index("body")
_EXCLUSIVE_KINDS = [
    tuple(map(FOUND_KINDS.index, pair))
    for pair in (("dress", "skirt"), ("dress", "shorts"), ("skirt", "shorts"), ("trousers", "shorts"))
]
_WORN = 0.03  # So much body beside the cloth means that someone wears it.
_CLOSE_UP = 0.2  # From this probability of one piece, only a second of about its size counts.
LEAST_SCORE = 0.55
_LEAST_SCORES = {"legwear": 0.75}  # Bare legs with dark skin can score 0.7 as tights.
_MOST_PIECES = 24
_FEWEST_PIXELS = 5  # Half as many will do for a kind that is surely there, like a model's shoes.
_VOTED_SHARE, _MARGIN = 0.6, 0.12  # The margin is in the maps' pixels.
_STRAY = 0.05  # A patch with less than this share of a piece's largest isn't part of it.
_SAME_WEARER = np.array([0.11, 0.3])  # How far apart two tokens' centres may lie, across and down.
_LEAST_WEARER = 0.12  # Of the largest one's size.
_CHEST = 0.5  # How far down a top or a jacket the chest ends.
_LEAST_BODICE = 0.03  # A dress has at least this share of its cloth above there.
_SLIVER = 0.2  # Of the largest piece, for one that the frame cuts off.


class PieceOutline(NamedTuple):
    kind: str
    score: float
    box: Box  # From 0 to 1 across the maps.
    mask: np.ndarray  # Probabilities, over the whole of the maps.
    class_scores: np.ndarray | None = None  # As in `PieceFeatures`.


def find_outlines(maps: PieceMaps, box: Box | None = None) -> list[PieceOutline]:
    """Returns the pieces in the maps, largest first or, given a drawn box, by how well they fit it."""
    worn = maps.segments[_BODY].sum() > _WORN * maps.segments[:_KIND_COUNT].sum()
    if maps.single_piece > 0.5 and not (worn or box):
        found = [_only_piece(maps)]
    else:
        wearers = _wearers(maps)
        found = [piece for wearer in wearers for piece in _pieces_of_wearer(maps, wearer, len(wearers) == 1)]
    found = sorted(
        (outline for outline in found if outline.score >= _LEAST_SCORES.get(outline.kind, LEAST_SCORE)),
        key=lambda outline: -(_fit(outline, box) if box else outline.mask.sum()),
    )
    if not found and maps.single_piece > 0.5:
        found = [_only_piece(maps)]
    kept = [outline for outline in found if not _is_incidental(outline, found[0], maps.single_piece)]
    return kept[:_MOST_PIECES]


def _fit(outline: PieceOutline, box: Box) -> float:
    """Returns how well a piece fits a box. Cloth outside counts against it, so a belt beats its dress."""
    inside = outline.mask[cells_of(box, *outline.mask.shape)].sum() / outline.mask.sum()
    return outline.box.iou(box) * float(inside) * outline.score


def best_guess(maps: PieceMaps, kind: str) -> PieceOutline:
    """Returns where a piece of that kind would be, however faint."""
    if found := next((outline for outline in find_outlines(maps) if outline.kind == kind), None):
        return found
    index = FOUND_KINDS.index(kind)
    probabilities = maps.segments[index]
    # What was taken for another kind is a better guess than the backdrop.
    probabilities = probabilities * (0.05 + maps.segments[:_KIND_COUNT].sum(axis=0))
    probabilities = probabilities / max(probabilities.max(), 1e-30)
    pixels = probabilities >= 0.4
    score = min(_score(maps, index, maps.segments[index][pixels]), LEAST_SCORE)
    return _outline(maps, index, pixels, probabilities)._replace(score=score)


def outline_in_box(maps: PieceMaps, box: Box, kind: str | None = None) -> PieceOutline:
    """Returns the piece in a drawn box, from 0 to 1. With no kind, it is the one that fits best."""
    height, width = maps.segments.shape[1:]
    inside = np.zeros((height, width), np.float32)
    inside[cells_of(box, height, width)] = 1
    probabilities = maps.segments[:_KIND_COUNT] * inside
    likely = probabilities > 0.4
    fits = [
        box_of(pixels).iou(box) * float(probabilities[index][pixels].mean()) if pixels.any() else 0
        for index, pixels in enumerate(likely)
    ]
    # A dress fills a box round its belt too, but goes on far beyond it.
    area_inside = probabilities.sum(axis=(1, 2))
    merits = fits * np.sqrt(area_inside / (maps.segments[:_KIND_COUNT].sum(axis=(1, 2)) + 1e-6))
    best = int(np.argmax(merits + 1e-3 * area_inside / inside.sum()))
    named = best if kind is None else FOUND_KINDS.index(kind)
    chosen = named if merits[named] > 0.5 * merits[best] else best
    mask = probabilities[chosen]
    if fits[chosen] <= 0.25:  # The user may box what the head didn't see at all.
        mask = inside * (1 - 0.7 * maps.segments[_KIND_COUNT:].sum(axis=0))
    return PieceOutline(FOUND_KINDS[named], 1.0, box, mask / mask.max())


def kind_fits(maps: PieceMaps, box: Box) -> np.ndarray:
    """Returns, for each kind, the IoU of a box with that kind's pixels round it.

    So one shoe of a pair fits, and a pocket doesn't. Both boxes get a margin, or glasses never would.
    """
    height, width = maps.segments.shape[1:]
    near, margin = np.zeros((height, width), bool), np.array([-1, -1, 1, 1]) * 1.5 / (2 * (width, height))
    near[cells_of(box.padded(0.5), height, width)] = True
    likely = (maps.segments[:_KIND_COUNT] > 0.3) & near
    return np.array([Box(*margin + box_of(x)).iou(Box(*margin + box)) if x.any() else 0 for x in likely])


def cells_of(box: Box, rows: int, columns: int) -> tuple[slice, slice]:
    """Returns the cells of a grid that a box, from 0 to 1, reaches into. There is at least one."""
    x1, y1, x2, y2 = np.round(box.scaled(columns, rows), 2)
    top, left = int(np.clip(y1, 0, rows - 1)), int(np.clip(x1, 0, columns - 1))
    return np.s_[
        top : int(np.clip(np.ceil(y2), top + 1, rows)), left : int(np.clip(np.ceil(x2), left + 1, columns))
    ]


def _pieces_of_wearer(maps: PieceMaps, wearer: np.ndarray, only_wearer: bool) -> list[PieceOutline]:
    """Returns one wearer's pieces.

    A doubtful kind gives its pixels to the other clothes, so that a dress isn't also half a skirt.
    """
    segments = maps.segments * wearer
    while True:
        winners = np.where(wearer, segments.argmax(axis=0), _BODY)
        sizes = np.bincount(winners.ravel(), minlength=_KIND_COUNT)[:_KIND_COUNT]
        shown = np.flatnonzero(sizes >= _FEWEST_PIXELS * (1 - maps.kind_scores / 2)).tolist()
        scores = {index: _score(maps, index, segments[index][winners == index]) for index in shown}
        weights = segments[:_KIND_COUNT].sum(axis=(1, 2)) * maps.kind_scores
        doubtful = [
            min(pair, key=weights.__getitem__) for pair in _EXCLUSIVE_KINDS if set(pair) <= set(shown)
        ] or [
            index
            for index in sorted(shown, key=scores.__getitem__)
            if scores[index] < LEAST_SCORE and index < _CLOTHES_COUNT
        ]
        if not doubtful:
            break
        freed = segments[doubtful[0]].copy()
        segments[doubtful[0]] = 0
        fractions = segments[:_CLOTHES_COUNT] / (segments[:_CLOTHES_COUNT].sum(axis=0) + 0.1 * freed + 1e-9)
        segments[:_CLOTHES_COUNT] += freed * fractions
        segments[_BODY] += freed * (1 - fractions.sum(axis=0))
    found = [_outline(maps, index, winners == index, segments[index]) for index in shown]
    found = [_with_voted_box(maps, outline) for outline in found] if only_wearer else found
    return [piece._replace(kind="skirt") if _hangs_from_the_waist(piece, found) else piece for piece in found]


def _hangs_from_the_waist(piece: PieceOutline, outfit: list[PieceOutline]) -> bool:
    """Returns whether a dress shows only below a top or a jacket. In a suit's cloth, that is its skirt."""
    uppers = [x.box for x in outfit if CLOTHES.get(x.kind) == "upper" and x.score >= LEAST_SCORE]
    if piece.kind != "dress" or not uppers:
        return False
    chest = min(box.y1 + _CHEST * box.height for box in uppers)
    return bool(piece.mask[: round(chest * len(piece.mask))].sum() < _LEAST_BODICE * piece.mask.sum())


def _with_voted_box(maps: PieceMaps, outline: PieceOutline) -> PieceOutline:
    """Moves the box towards the tokens' votes, which know of straps that are too thin for the mask."""
    index = FOUND_KINDS.index(outline.kind)
    weights = maps.box_weights[index] * (coverage(outline.mask)[..., None] + 1e-9)
    voted = np.average(maps.boxes[index], axis=(0, 1), weights=weights)
    margin = _MARGIN * np.array([-1, -1, 1, 1]) / np.tile(outline.mask.shape[::-1], 2)
    box = _VOTED_SHARE * voted + (1 - _VOTED_SHARE) * np.array(outline.box) + margin
    return outline._replace(box=Box(*box.tolist()).clipped(1, 1))


def _only_piece(maps: PieceMaps) -> PieceOutline:
    pieces = maps.segments[:_KIND_COUNT]
    index = int((pieces.sum(axis=(1, 2)) * np.sqrt(maps.kind_scores)).argmax())
    # Where the kind is in doubt, the other kinds' pixels are the same cloth.
    cloth = pieces.sum(axis=0)
    probabilities = cloth * (pieces[index] / (0.3 * cloth + 1e-6)).clip(max=1)
    outline = _outline(maps, index, probabilities >= min(0.5, probabilities.max()), probabilities)
    return outline._replace(score=max(outline.score, float(probabilities.max() * maps.single_piece)))


def _outline(maps: PieceMaps, index: int, pixels: np.ndarray, probabilities: np.ndarray) -> PieceOutline:
    """Outlines a kind from its pixels, without stray patches."""
    pixels, grown = main_patches(pixels if pixels.any() else ~pixels, _STRAY)
    score = _score(maps, index, probabilities[pixels])
    return PieceOutline(FOUND_KINDS[index], score, box_of(pixels), probabilities * grown)


def _score(maps: PieceMaps, index: int, probabilities: np.ndarray) -> float:
    return float(probabilities.mean() * maps.kind_scores[index] ** 0.25)


def box_of(pixels: np.ndarray) -> Box:
    """Returns the box round a mask, from 0 to 1."""
    return pixel_box(pixels).scaled(1 / pixels.shape[1], 1 / pixels.shape[0])


def _is_incidental(outline: PieceOutline, largest: PieceOutline, single_piece: float) -> bool:
    """Returns whether a piece is only an edge of the picture, like trousers in a shirt's photo."""
    box, share = outline.box, outline.mask.sum() / largest.mask.sum()
    cut_off = box.y2 > 0.99 or (box.y1 < 0.01 and outline.kind != "hat")
    if single_piece > _CLOSE_UP:
        return share < (0.9 if cut_off else 0.45)
    return cut_off and box.height < 0.15 and share < _SLIVER and outline.kind != "shoes"


def _wearers(maps: PieceMaps) -> list[np.ndarray]:
    """Returns each wearer's pixels. Tokens vote for their wearer's centre, and the votes are clustered."""
    everywhere = [np.ones(maps.segments.shape[1:], bool)]
    if maps.several_wearers < 0.5:
        return everywhere
    _axes, rows, columns = maps.centres.shape
    votes = maps.centres.reshape(2, -1).T * (columns, rows) / max(rows, columns) / _SAME_WEARER
    weights = coverage(maps.segments[:-1].sum(axis=0)).ravel()
    gaps = np.linalg.norm(votes[:, None] - votes, axis=2)
    centres, least = [], _LEAST_WEARER * ((gaps < 0.5) @ weights).max()
    while (support := (gaps < 0.5) @ weights * (weights > 0.2)).max() > least:
        near = gaps[support.argmax()]
        centres.append(np.average(votes, axis=0, weights=weights * (near < 0.5)))
        weights = weights * (near >= 1)
    if len(centres) < 2:
        return everywhere
    nearest = np.linalg.norm(votes[:, None] - np.array(centres), axis=2).argmin(axis=1).reshape(rows, columns)
    nearest = nearest.repeat(MAP_SCALE, axis=0).repeat(MAP_SCALE, axis=1)
    return [nearest == index for index in range(len(centres))]
