"""A person's corrections to the pieces that a model found. They are applied again to each new analysis."""

import math
from collections.abc import Callable

from fashion_browser.errors import LibraryError
from fashion_browser.garments import PIECE_KINDS, Box
from fashion_browser.library.edits.history import History
from fashion_browser.library.records import Correction, PieceRef
from fashion_browser.library.storage import meanings, regions
from fashion_browser.library.storage.catalog import latest_revision
from fashion_browser.library.storage.database import Connection, Database, Ids
from fashion_browser.library.storage.labels import CATEGORY, FROM_USER, Labels, Verdicts
from fashion_browser.library.storage.regions import shown_regions, stored_piece
from fashion_browser.library.storage.verdicts import find_piece, match_pieces
from fashion_browser.library.storage.work_rows import Edit, Rows, existing_photos, rows_of
from fashion_browser.translation import _
from fashion_browser.wording import comma_list, label_text

_TABLE = "piece_corrections"
_SHORTEST_SIDE = 0.005


class Corrections:
    """A piece is named as it is shown now, with its box in shares of the upright photo.

    `analyse` is given each corrected photo, to store the vector and labels of a new box.
    """

    def __init__(self, database: Database, history: History, analyse: Callable[[Ids], None]) -> None:
        self._database, self._history, self._analyse = database, history, analyse

    def of(self, photo: int) -> list[Correction]:
        with self._database.connection() as connection:
            return regions.corrections_of(connection, [photo])[photo]

    def add(self, photo: int, piece: PieceRef) -> None:
        self._append(_("Add piece"), photo, None, _checked(piece))

    def remove(self, photo: int, piece: PieceRef) -> None:
        self._append(_("Remove piece"), photo, piece, None)

    def rename(self, photo: int, piece: PieceRef, kind: str) -> None:
        self._append(_("Rename piece"), photo, piece, _checked(PieceRef(kind, piece.box)))

    def rebox(self, photo: int, piece: PieceRef, box: Box) -> None:
        self._append(_("Redraw piece"), photo, piece, _checked(PieceRef(piece.kind, box)))

    def reset(self, ids: Ids) -> None:
        """Restores the pieces that the model finds. Each keeps the labels that a person gave it."""

        def plan(connection: Connection) -> Edit:
            corrections, removed, added = regions.corrections_of(connection, ids), Rows(), Rows()
            for photo, labelled in regions.piece_verdicts_of(connection, ids).items():
                for piece, verdicts in labelled.items():
                    removed |= dict.fromkeys(label_rows(photo, piece, verdicts))
                    added |= label_rows(photo, _as_found(piece, corrections[photo]), verdicts)
            undone: Rows = dict.fromkeys(rows_of(connection, _TABLE, "photo", ids))
            return {_TABLE: undone, "piece_labels": removed | added}

        self._history.edit(_("Reset pieces"), plan)

    def _append(self, title: str, photo: int, old: PieceRef | None, new: PieceRef | None) -> None:
        def plan(connection: Connection) -> Edit:
            if not existing_photos(connection, [photo]):
                return {}
            # Unlike a count, a revision stays unique when two photos' corrections are joined.
            made, _of_paths = latest_revision(connection)
            verdicts, removal = take_verdicts(connection, photo, old) if old else ({}, {})
            misfits = _misfits(connection, photo, old, new) if old else []
            verdicts = {label: present for label, present in verdicts.items() if label not in misfits}
            return {
                _TABLE: {(photo, made): (stored_piece(old), stored_piece(new))},
                "piece_labels": removal | label_rows(photo, new, verdicts),
                "user_tags": {(photo, label): None for label in misfits},
            }

        if old != new:
            self._history.edit(title, plan, [photo])
            self._analyse([photo])


def shown_pieces(connection: Connection, photo: int) -> list[PieceRef]:
    return [region.ref for region in shown_regions(connection, Labels(connection), [photo])[photo][1:]]


def take_verdicts(connection: Connection, photo: int, piece: PieceRef) -> tuple[Verdicts, Rows]:
    """Returns a person's verdicts on a piece's labels, and the edit of `piece_labels` that deletes them.

    They may be stored under several boxes, if the photo was analysed again between two of them.
    """
    if not (labelled := regions.piece_verdicts_of(connection, [photo])[photo]):
        return {}, {}
    shown = shown_pieces(connection, photo)
    wanted, verdicts, removal = find_piece(shown, piece), Verdicts(), Rows()
    for ref, position in match_pieces(shown, labelled).items():
        if ref == piece or (position is not None and position == wanted):
            verdicts |= labelled[ref]
            removal |= dict.fromkeys(label_rows(photo, ref, labelled[ref]))
    return verdicts, removal


def label_rows(photo: int, piece: PieceRef | None, verdicts: Verdicts) -> Rows:
    """Returns the rows of `piece_labels` for a piece, if there is one."""
    return {(photo, stored_piece(piece), label): (present,) for label, present in verdicts.items() if piece}


def _misfits(connection: Connection, photo: int, old: PieceRef, new: PieceRef | None) -> list[int]:
    """Returns the categories that a person gave a piece, and that would now change its kind or another's."""
    labels = Labels(connection)
    pieces = shown_regions(connection, labels, [photo])[photo][1:]
    if (position := find_piece([piece.ref for piece in pieces], old)) is None:
        return []
    given = [label for label, score in pieces[position].labels.items() if score == FROM_USER]
    if new is None:
        return [labels.id(label) for label in given if label.kind == CATEGORY and len(pieces) > 1]
    return [labels.id(label) for label in given if meanings.kind_with(label.name, new.kind) != new.kind]


def _as_found(piece: PieceRef, corrections: list[Correction]) -> PieceRef | None:
    """Returns what a piece was before the corrections, or None if one of them added it."""
    for old, new in reversed(corrections):
        if find_piece([new], piece) is not None:
            if old is None:
                return None
            piece = old
    return piece


def _checked(piece: PieceRef) -> PieceRef:
    if piece.kind not in PIECE_KINDS:
        kinds = comma_list([label_text(kind) for kind in PIECE_KINDS])
        raise LibraryError(_("A piece is one of these: {kinds}.").format(kinds=kinds))
    box = piece.box.clipped(1, 1)
    if not all(map(math.isfinite, piece.box)) or min(box.width, box.height) < _SHORTEST_SIDE:
        raise LibraryError(_("That box is too small, or lies outside the photo; draw it again."))
    return PieceRef(piece.kind, box)
