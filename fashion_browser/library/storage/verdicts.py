"""Lays a person's work over what a model found, to give each piece's kind, box, category and attributes.

The catalog's rows and a photo's analysis both come from here, so captions, panels and filters agree.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from fashion_browser.garments import CLOTHES, Box
from fashion_browser.library.records import Correction, PieceRef
from fashion_browser.library.storage import meanings
from fashion_browser.library.storage.labels import ATTRIBUTE, CATEGORY, FROM_USER, Label, Scores

Said = dict[Label, bool]  # True where a person added the label, and False where they removed it.

ON_GARMENTS = (CATEGORY, ATTRIBUTE)  # The kinds of label that a piece can be given.

# Overlaps (IoU) from which two boxes mark the same piece: of one kind, of two kinds, and unchanged.
_SAME_PIECE, _SAME_CLOTH, _SAME_BOX = 0.5, 0.7, 0.99
# Two boxes of these may agree little: a belt is thin, and a bag's may hold its strap.
_LOOSELY_BOXED = ("bag", "belt", "scarf", "glasses", "jewellery", "legwear")
_LEAST_OVERLAP = 0.2  # It is enough for those, if half of the smaller box lies in the larger.


class Work(NamedTuple):
    """What a person has done to one photo's labels and pieces."""

    corrections: Sequence[Correction]
    on_photo: Said
    on_pieces: dict[PieceRef, Said]

    @property
    def concerns_pieces(self) -> bool:
        return bool(self.corrections or self.on_pieces) or any(x.kind in ON_GARMENTS for x in self.on_photo)


class ShownPiece(NamedTuple):
    ref: PieceRef
    boxed: PieceRef  # As it was found or drawn, before any category changed its kind. Its features are those.
    found: int | None  # The position of the found piece that it began as; None if a person added it.
    said: Said

    def labels(self, predicted: Scores, found: Sequence[PieceRef]) -> Scores:
        """Returns the labels that hold for it. What was predicted for another kind may no longer fit."""
        if self.found is None or found[self.found].kind != self.ref.kind:
            predicted = {x: score for x, score in predicted.items() if _may_stay(x, self.ref.kind)}
        return holding(predicted, self.said)


def shown_pieces(found: Sequence[PieceRef], work: Work) -> list[ShownPiece]:
    """Returns the pieces as a person left them.

    A label that was added to the photo goes to its `owner`, and one that was removed from the photo leaves
    every piece. What was said of a piece itself comes last, and only that can change its kind.
    """
    origins = _corrected(found, work)
    refs, own = list(origins), [Said() for _ in origins]
    for ref, position in match_pieces(refs, work.on_pieces).items():
        if position is not None:
            own[position] = _overlaid(own[position], work.on_pieces[ref])
    named, pieces = list(map(_as_named, refs, own)), []
    for position, ref in enumerate(refs):
        inherited = {
            label: present
            for label, present in work.on_photo.items()
            if label.kind in ON_GARMENTS and (not present or owner(named, label) == position)
        }
        pieces.append(ShownPiece(named[position], ref, origins[ref], _overlaid(inherited, own[position])))
    return pieces


def said_of_photo(pieces: Sequence[ShownPiece], work: Work) -> Said:
    """Returns the verdicts on the whole: its main garment's, and its own that no piece's have overruled."""
    if not pieces:
        return work.on_photo
    standing = {
        label: present
        for label, present in work.on_photo.items()
        if label.kind not in ON_GARMENTS or (present and any(piece.said.get(label) for piece in pieces))
    }
    return _overlaid(pieces[main_garment([piece.ref for piece in pieces])].said, standing)


def holding(predicted: Scores, said: Said) -> Scores:
    """Returns the labels that hold after a person's verdicts."""
    ruled_out = ruled_out_by(said)
    kept = {label: score for label, score in predicted.items() if not (label in said or ruled_out(label))}
    return kept | {label: FROM_USER for label, present in said.items() if present}


def ruled_out_by(said: Said) -> Callable[[Label], bool]:
    """Returns a test for the rivals of added labels, and for removed labels with their narrower ones."""
    names: dict[str, set[str]] = {kind: set() for kind in ON_GARMENTS}
    for (kind, name), present in said.items():
        if kind in names:
            names[kind] |= meanings.rivals(name) if present else meanings.with_narrower(name)
    has_category = any(present for label, present in said.items() if label.kind == CATEGORY)
    return lambda label: label.name in names.get(label.kind, ()) or (has_category and label.kind == CATEGORY)


def owner(pieces: Sequence[PieceRef], label: Label) -> int:
    """Returns the position of the piece that a photo's label is about.

    That is the first that can have it, clothes before others, or else one on the same part of the body.
    """

    def claim(position: int) -> tuple[bool, bool, bool]:
        kind = pieces[position].kind
        same_part = CLOTHES.get(kind) == CLOTHES.get(meanings.kind_with(label.name, kind))
        return meanings.fits(label.name, kind), kind in CLOTHES and same_part, kind in CLOTHES

    return max(range(len(pieces)), key=claim, default=0)


def main_garment(pieces: Sequence[PieceRef]) -> int:
    """Returns the position of the piece whose category and attributes stand for its photo's."""
    return next((position for position, piece in enumerate(pieces) if piece.kind in CLOTHES), 0)


def find_piece(pieces: Sequence[PieceRef | None], wanted: PieceRef) -> int | None:
    """Returns the position of the piece with the wanted box, or else of the likeliest of the wanted kind.

    Retagging may give a piece another kind, as a belt was once taken for shoes, but it keeps the box.
    """
    position = _with_same_box(pieces, wanted)
    return _likeliest(pieces, wanted) if position is None else position


def match_pieces(pieces: Sequence[PieceRef], labelled: Iterable[PieceRef]) -> dict[PieceRef, int | None]:
    """Returns each labelled piece's position among the pieces. Another model may give it another kind."""
    positions = {ref: find_piece(pieces, ref) for ref in labelled}
    for ref in [ref for ref, position in positions.items() if position is None]:
        free = [None if at in positions.values() else piece for at, piece in enumerate(pieces)]
        positions[ref] = _most_overlapping(free, ref.box, _SAME_CLOTH)
    return positions


def keeps_features(found: PieceRef, corrected: PieceRef) -> bool:
    """A top that becomes outerwear keeps its landmarks, but a bag that becomes a skirt has none to keep."""
    same_type = CLOTHES.get(found.kind) == CLOTHES.get(corrected.kind)
    return same_type and found.box.iou(corrected.box) >= _SAME_BOX


@dataclass
class _Piece:
    """A piece on its way through the corrections."""

    refs: list[PieceRef]  # All that it has been, in order.
    origin: int | None
    deleted: bool = False
    added: bool = False


def _corrected(found: Sequence[PieceRef], work: Work) -> dict[PieceRef, int | None]:
    """Returns the pieces after the corrections, and any labelled one that is lost, each with its origin."""
    pieces = [_Piece([ref], position) for position, ref in enumerate(found)]
    untouched: list[PieceRef | None] = list(found)
    for old, new in work.corrections:
        at = _with_same_box([None if x.deleted else x.refs[-1] for x in pieces], old) if old else None
        if at is None:
            at = len(pieces)
            pieces.append(_Piece([old] if old else [], None, added=old is None))
        elif at < len(found):
            untouched[at] = None
        pieces[at].refs += [new] if new else []
        pieces[at].deleted = new is None
    # The rest were drawn, or found by another model. Each takes the place of what this one finds there.
    unplaced = pieces[len(found) :]
    del pieces[len(found) :]
    for find in (_as_its_kind, _as_any_kind):
        for piece in unplaced:
            if piece.origin is None and (at := find(untouched, piece)) is not None:
                piece.origin, pieces[at], untouched[at] = at, piece, None
    pieces += [piece for piece in unplaced if piece.origin is None]
    left = {piece.refs[-1]: piece.origin for piece in pieces if not piece.deleted}
    positions = match_pieces(list(left), work.on_pieces)
    return left | {ref: None for ref, position in positions.items() if position is None}


def _as_its_kind(found: Sequence[PieceRef | None], piece: _Piece) -> int | None:
    """What it is now comes first, since a later model may have learned what the person told this one."""
    positions = (_likeliest(found, ref) for ref in reversed(piece.refs))
    return next((position for position in positions if position is not None), None)


def _as_any_kind(found: Sequence[PieceRef | None], piece: _Piece) -> int | None:
    """A drawn piece may lie over another, and a deleted one may have been a second name for a true one."""
    return None if piece.added or piece.deleted else _most_overlapping(found, piece.refs[-1].box, _SAME_CLOTH)


def _with_same_box(pieces: Sequence[PieceRef | None], wanted: PieceRef) -> int | None:
    position = _most_overlapping(_of_kind(pieces, wanted.kind), wanted.box, _SAME_BOX)
    return _most_overlapping(pieces, wanted.box, _SAME_BOX) if position is None else position


def _likeliest(pieces: Sequence[PieceRef | None], wanted: PieceRef) -> int | None:
    """Returns the position of the piece of that kind that overlaps it enough to be it."""
    position = _most_overlapping(_of_kind(pieces, wanted.kind), wanted.box, _LEAST_OVERLAP)
    if position is None or (piece := pieces[position]) is None:
        return None
    inside = piece.box.intersection(wanted.box).area / min(piece.box.area, wanted.box.area)
    overlap = inside if wanted.kind in _LOOSELY_BOXED else piece.box.iou(wanted.box)
    return position if overlap >= _SAME_PIECE else None


def _overlaid(earlier: Said, later: Said) -> Said:
    ruled_out = ruled_out_by(later)
    return {
        label: present for label, present in earlier.items() if not (present and ruled_out(label))
    } | later


def _as_named(piece: PieceRef, said: Said) -> PieceRef:
    added = (label.name for label, present in said.items() if present)
    return piece._replace(kind=reduce(lambda kind, name: meanings.kind_with(name, kind), added, piece.kind))


def _may_stay(label: Label, kind: str) -> bool:
    return label.kind not in ON_GARMENTS or meanings.fits(label.name, kind)


def _of_kind(pieces: Sequence[PieceRef | None], kind: str) -> list[PieceRef | None]:
    return [piece if piece and piece.kind == kind else None for piece in pieces]


def _most_overlapping(pieces: Sequence[PieceRef | None], box: Box, least: float) -> int | None:
    overlaps = [piece.box.iou(box) if piece else 0 for piece in pieces]
    return overlaps.index(max(overlaps)) if max(overlaps, default=0) >= least else None
