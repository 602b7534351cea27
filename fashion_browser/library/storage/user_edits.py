"""Applies a person's edits to what a model found in one photo: its pieces, and their labels.

An edit is a *correction*, which adds, removes, renames or redraws a piece, or an *override*, which adds or
removes a label. The catalog's rows and a photo's analysis both come from here, so captions, panels and
filters agree.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fashion_browser.garments import CLOTHES, Box
from fashion_browser.library.records import Correction, PieceRef
from fashion_browser.library.storage import meanings
from fashion_browser.library.storage.labels import CATEGORY, FROM_USER, ON_GARMENTS, Label, Overrides, Scores

# Overlaps (IoU) from which two boxes mark the same piece: of one kind, of two kinds, and unchanged.
_SAME_PIECE, _SAME_CLOTH, _SAME_BOX = 0.5, 0.7, 0.99
# Two boxes of these may agree little: a belt is thin, and a bag's may hold its strap.
_LOOSELY_BOXED = ("bag", "belt", "scarf", "glasses", "jewellery", "legwear")
_LEAST_OVERLAP = 0.2  # It is enough for those, if half of the smaller box lies in the larger.


class UserEdits(NamedTuple):
    """What a person has done to one photo's pieces and labels."""

    corrections: Sequence[Correction]
    on_photo: Overrides
    on_pieces: dict[PieceRef, Overrides]

    @property
    def concerns_pieces(self) -> bool:
        labels_a_garment = any(label.type in ON_GARMENTS for label in self.on_photo)
        return bool(self.corrections or self.on_pieces or labels_a_garment)


class EditedPiece(NamedTuple):
    """A piece after a person's edits."""

    ref: PieceRef
    boxed: PieceRef  # As it was found or drawn, before any category changed its kind. Its features are those.
    origin: int | None  # The position of the found piece that it began as; None if a person added it.
    found: PieceRef | None  # That found piece.
    overrides: Overrides

    def labels(self, predicted: Scores) -> Scores:
        """Returns the labels that it has. What was predicted for another kind may no longer fit."""
        if self.found is None or self.found.kind != self.ref.kind:
            predicted = {
                label: score
                for label, score in predicted.items()
                if label.type not in ON_GARMENTS or meanings.fits(label.name, self.ref.kind)
            }
        return apply_overrides(predicted, self.overrides)


def edited_pieces(found: Sequence[PieceRef], edits: UserEdits) -> list[EditedPiece]:
    """Returns the pieces that a model found, as a person has left them.

    A label that was added to the photo goes to its `owner`, and one that was removed from the photo leaves
    every piece. The overrides on a piece itself come last, and only those can change its kind.
    """
    origins = _apply_corrections(found, edits)
    boxed, direct = list(origins), [Overrides() for _ in origins]
    for ref, position in match_pieces(boxed, edits.on_pieces).items():
        if position is not None:
            direct[position] = _merged(direct[position], edits.on_pieces[ref])
    renamed = list(map(_renamed_by_category, boxed, direct))
    pieces = []
    for position, (ref, origin) in enumerate(origins.items()):
        inherited = {
            label: present
            for label, present in edits.on_photo.items()
            if label.type in ON_GARMENTS and (not present or owner(renamed, label) == position)
        }
        overrides = _merged(inherited, direct[position])
        began_as = None if origin is None else found[origin]
        pieces.append(EditedPiece(renamed[position], ref, origin, began_as, overrides))
    return pieces


def whole_photo_overrides(pieces: Sequence[EditedPiece], edits: UserEdits) -> Overrides:
    """Returns the overrides on the photo's main garment, and those on the photo that no piece's overrule."""
    if not pieces:
        return edits.on_photo
    standing = {
        label: present
        for label, present in edits.on_photo.items()
        if label.type not in ON_GARMENTS or (present and any(piece.overrides.get(label) for piece in pieces))
    }
    return _merged(pieces[main_garment([piece.ref for piece in pieces])].overrides, standing)


def apply_overrides(predicted: Scores, overrides: Overrides) -> Scores:
    """Returns the predicted labels that a person hasn't ruled out, and those that they added."""
    ruled_out = ruled_out_by(overrides)
    kept = {label: predicted[label] for label in predicted if not (label in overrides or ruled_out(label))}
    return kept | {label: FROM_USER for label, present in overrides.items() if present}


def ruled_out_by(overrides: Overrides) -> Callable[[Label], bool]:
    """Returns a test for the rivals of added labels, and for removed labels with their narrower ones."""
    names: dict[str, set[str]] = {kind: set() for kind in ON_GARMENTS}
    for (kind, name), present in overrides.items():
        if kind in names:
            names[kind] |= meanings.rivals(name) if present else meanings.with_narrower(name)
    has_category = any(present for label, present in overrides.items() if label.type == CATEGORY)
    return lambda label: label.name in names.get(label.type, ()) or (has_category and label.type == CATEGORY)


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
        free = [None if index in positions.values() else piece for index, piece in enumerate(pieces)]
        positions[ref] = _most_overlapping(free, ref.box, _SAME_CLOTH)
    return positions


def keeps_features(found: PieceRef, corrected: PieceRef) -> bool:
    """Returns whether its features still fit: a top's do as outerwear, but a bag's not as a skirt."""
    same_type = CLOTHES.get(found.kind) == CLOTHES.get(corrected.kind)
    return same_type and found.box.iou(corrected.box) >= _SAME_BOX


@dataclass
class _Piece:
    """A piece on its way through the corrections."""

    refs: list[PieceRef]  # All that it has been, in order.
    origin: int | None
    deleted: bool = False
    added: bool = False


def _apply_corrections(found: Sequence[PieceRef], edits: UserEdits) -> dict[PieceRef, int | None]:
    """Returns the pieces after the corrections, and any labelled one that is lost, each with its origin."""
    pieces = [_Piece([ref], position) for position, ref in enumerate(found)]
    untouched: list[PieceRef | None] = list(found)
    for old, new in edits.corrections:
        current = [None if piece.deleted else piece.refs[-1] for piece in pieces]
        position = _with_same_box(current, old) if old else None
        if position is None:
            position = len(pieces)
            pieces.append(_Piece([old] if old else [], None, added=old is None))
        elif position < len(found):
            untouched[position] = None
        pieces[position].refs += [new] if new else []
        pieces[position].deleted = new is None
    # The rest were drawn, or found by another model. Each takes the place of what this one finds there.
    pieces, unplaced = pieces[: len(found)], pieces[len(found) :]
    for find in (_as_its_kind, _as_any_kind):
        for piece in unplaced:
            if piece.origin is None and (position := find(untouched, piece)) is not None:
                piece.origin, pieces[position], untouched[position] = position, piece, None
    pieces += [piece for piece in unplaced if piece.origin is None]
    origins = {piece.refs[-1]: piece.origin for piece in pieces if not piece.deleted}
    positions = match_pieces(list(origins), edits.on_pieces)
    return origins | {ref: None for ref, position in positions.items() if position is None}


def _as_its_kind(found: Sequence[PieceRef | None], piece: _Piece) -> int | None:
    """Finds it as each kind that it has been, latest first: a new model may have learned the correction."""
    positions = (_likeliest(found, ref) for ref in reversed(piece.refs))
    return next((position for position in positions if position is not None), None)


def _as_any_kind(found: Sequence[PieceRef | None], piece: _Piece) -> int | None:
    """Finds it by box alone, unless it was drawn or deleted: those may lie over another, true piece."""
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


def _merged(earlier: Overrides, later: Overrides) -> Overrides:
    """Returns both, without any label that was added earlier and is ruled out later."""
    ruled_out = ruled_out_by(later)
    kept = {label: present for label, present in earlier.items() if not (present and ruled_out(label))}
    return kept | later


def _renamed_by_category(piece: PieceRef, overrides: Overrides) -> PieceRef:
    for label, present in overrides.items():
        if present:
            piece = piece._replace(kind=meanings.kind_with(label.name, piece.kind))
    return piece


def _of_kind(pieces: Sequence[PieceRef | None], kind: str) -> list[PieceRef | None]:
    return [piece if piece and piece.kind == kind else None for piece in pieces]


def _most_overlapping(pieces: Sequence[PieceRef | None], box: Box, least: float) -> int | None:
    overlaps = [piece.box.iou(box) if piece else 0 for piece in pieces]
    return overlaps.index(max(overlaps)) if max(overlaps, default=0) >= least else None
