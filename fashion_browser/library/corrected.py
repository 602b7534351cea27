"""A person's corrections, replayed over the pieces that a model found."""

from collections.abc import Sequence
from typing import NamedTuple

from fashion_browser.garments import CLOTHES
from fashion_browser.library.records import Correction, PieceRef

_SAME_PIECE = 0.5  # The overlap at which another analysis has found the same piece.
_SAME_BOX = 0.99


class Corrected(NamedTuple):
    piece: PieceRef
    place: int | None  # Among the pieces found; None for one that the person added.
    redrawn: bool = False  # What was found there no longer describes it: it needs features of its own.


def corrected(found: Sequence[PieceRef], corrections: Sequence[Correction]) -> list[Corrected]:
    pieces = [Corrected(piece, place) for place, piece in enumerate(found)]
    for old, new in corrections:
        # A later model may have learned what the person told this one.
        same = _same(pieces, old) or _same([own for own in pieces if own.piece in found], new)
        place = same.place if same else None
        changed = [Corrected(new, place, place is None or _differs(found[place], new))] if new else []
        at = pieces.index(same) if same else len(pieces)
        pieces[at : at + 1] = changed
    return pieces


def _same(pieces: Sequence[Corrected], wanted: PieceRef | None) -> Corrected | None:
    if wanted is None:
        return None
    overlaps = {own: own.piece.box.iou(wanted.box) for own in pieces if own.piece.kind == wanted.kind}
    best = max(overlaps, key=overlaps.__getitem__, default=None)
    return best if best and overlaps[best] >= _SAME_PIECE else None


def _differs(found: PieceRef, new: PieceRef) -> bool:
    """A top that becomes outerwear keeps its landmarks; a bag that becomes a skirt has none to keep."""
    return found.box.iou(new.box) < _SAME_BOX or CLOTHES.get(found.kind) != CLOTHES.get(new.kind)
