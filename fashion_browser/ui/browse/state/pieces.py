"""Naming and choosing among a photo's pieces."""

from collections.abc import Sequence

import numpy as np

from fashion_browser.garments import CLOTHES, Box
from fashion_browser.inference.analysis import Analysis, Piece
from fashion_browser.library.records import PieceRef
from fashion_browser.wording import label_title

# By its box, which outlasts a correction or a new analysis; or, as a query has it, by place or by kind.
PieceChoice = PieceRef | int | str
_LEAST_OVERLAP = 0.5


def piece_ref(analysis: Analysis, index: int) -> PieceRef:
    piece = analysis.pieces[index]
    return PieceRef(piece.kind, in_shares(piece.box, analysis))


def in_shares(box: Box, analysis: Analysis) -> Box:
    return box.scaled(1 / analysis.width, 1 / analysis.height)


def piece_index(analysis: Analysis, choice: PieceChoice | None) -> int | None:
    """A piece that was renamed is known by its box, and one that was redrawn by its kind."""
    refs = [piece_ref(analysis, index) for index in range(len(analysis.pieces))]
    if isinstance(choice, PieceRef):
        fits = [ref.box.iou(choice.box) + _LEAST_OVERLAP * (ref.kind == choice.kind) for ref in refs]
        return int(np.argmax(fits)) if max(fits, default=0) >= _LEAST_OVERLAP else None
    return next((index for index, ref in enumerate(refs) if choice in (index, ref.kind)), None)


def lasting_choice(analysis: Analysis, index: int) -> int | str:
    """For a saved query. A correction shifts the places, so the kind is better where it is enough."""
    kind = analysis.pieces[index].kind
    return kind if piece_index(analysis, kind) == index else index


def main_garment(analysis: Analysis) -> int | None:
    """The piece that the user's categories and attributes are about."""
    return next((index for index, piece in enumerate(analysis.pieces) if piece.kind in CLOTHES), None)


def piece_with_part(analysis: Analysis, part: str) -> int | None:
    """The piece that the photo's own landmarks of that part lie on."""
    marked = analysis.part_box(part)
    own = {index: piece.analysis.part_box(part) for index, piece in enumerate(analysis.pieces)}
    overlaps = {index: box.iou(marked) for index, box in own.items() if box and marked}
    return max(overlaps, key=overlaps.__getitem__, default=None)


def piece_names(pieces: Sequence[Piece]) -> list[str]:
    """Those of one kind are numbered from the left."""
    names = []
    for piece in pieces:
        alike = sorted((other for other in pieces if other.kind == piece.kind), key=lambda other: other.box)
        number = next(number for number, other in enumerate(alike, 1) if other is piece)
        names.append(label_title(piece.kind) + f" {number}" * (len(alike) > 1))
    return names
