"""A person's edits of pieces: corrections to those that a model found, and the outlines to cut them along."""

import math
from collections.abc import Iterable
from contextlib import suppress

from fashion_browser.errors import LibraryError
from fashion_browser.garments import PIECE_KINDS, WHOLE_BOX, Box
from fashion_browser.imaging.silhouette import Silhouette
from fashion_browser.library.analyses import Analyses
from fashion_browser.library.edits.history import History, Rows, existing_photos, rows_of
from fashion_browser.library.records import Correction, PhotoRecord, PieceRef
from fashion_browser.library.storage import meanings, regions
from fashion_browser.library.storage.catalog import latest_revision
from fashion_browser.library.storage.database import Connection, Database, Ids
from fashion_browser.library.storage.labels import CATEGORY, FROM_USER, Labels, OverridesById
from fashion_browser.library.storage.regions import restored_piece, stored_piece
from fashion_browser.library.storage.user_edits import find_piece, match_pieces
from fashion_browser.translation import _
from fashion_browser.wording import comma_list, label_text

_SHORTEST_SIDE = 0.005
_FIGURE = PieceRef("figure", WHOLE_BOX)
_SAME_BOX = 0.98  # An IoU. Stored boxes are rounded.


class Corrections:
    """Adds, removes, renames and redraws pieces. Corrections are applied again to each new analysis.

    A piece is named as it is shown now, with its box in shares of the upright photo.
    """

    def __init__(self, database: Database, history: History, analyses: Analyses) -> None:
        self._database, self._history, self._analyses = database, history, analyses

    def of(self, photo: int) -> list[Correction]:
        return regions.corrections_of(self._database, [photo])[photo]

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
        with self._history.editing(_("Reset pieces")) as (connection, edit):
            corrections, removed, added = regions.corrections_of(connection, ids), Rows(), Rows()
            for photo, labelled in regions.piece_overrides(connection, ids).items():
                for piece, overrides in labelled.items():
                    removed |= dict.fromkeys(label_rows(photo, piece, overrides))
                    added |= label_rows(photo, _as_found(piece, corrections[photo]), overrides)
            edit["piece_corrections"] = dict.fromkeys(rows_of(connection, "piece_corrections", "photo", ids))
            edit["piece_labels"] = removed | added

    def _append(self, title: str, photo: int, old: PieceRef | None, new: PieceRef | None) -> None:
        if old == new:
            return
        with self._history.editing(title, [photo]) as (connection, edit):
            if existing_photos(connection, [photo]):
                # Unlike a count, a revision stays unique when two photos' corrections are joined.
                made, _of_paths = latest_revision(connection)
                overrides, removal = take_overrides(connection, photo, old) if old else ({}, {})
                misfits = _misfits(connection, photo, old, new) if old else []
                overrides = {label: present for label, present in overrides.items() if label not in misfits}
                edit["piece_corrections"] = {(photo, made): (stored_piece(old), stored_piece(new))}
                edit["piece_labels"] = removal | label_rows(photo, new, overrides)
                edit["user_tags"] = {(photo, label): None for label in misfits}
        self._analyses.store_drawn_pieces([photo])


def take_overrides(connection: Connection, photo: int, piece: PieceRef) -> tuple[OverridesById, Rows]:
    """Returns the overrides of a piece's labels, and the rows of `piece_labels` that delete them.

    They may be stored under several boxes, if the photo was analysed again between two of them.
    """
    if not (labelled := regions.piece_overrides(connection, [photo])[photo]):
        return {}, {}
    shown = regions.shown_pieces(connection, Labels(connection), photo)
    wanted, overrides, removal = find_piece(shown, piece), OverridesById(), Rows()
    for ref, position in match_pieces(shown, labelled).items():
        if ref == piece or (position is not None and position == wanted):
            overrides |= labelled[ref]
            removal |= dict.fromkeys(label_rows(photo, ref, labelled[ref]))
    return overrides, removal


def label_rows(photo: int, piece: PieceRef | None, overrides: OverridesById) -> Rows:
    """Returns the rows of `piece_labels` for a piece, if there is one."""
    return {(photo, stored_piece(piece), label): (present,) for label, present in overrides.items() if piece}


def _misfits(connection: Connection, photo: int, old: PieceRef, new: PieceRef | None) -> list[int]:
    """Returns the categories that a person gave a piece, and that would now change its kind or another's."""
    labels = Labels(connection)
    pieces = regions.shown_regions(connection, labels, [photo])[photo][1:]
    if (position := find_piece([piece.ref for piece in pieces], old)) is None:
        return []
    given = [label for label, score in pieces[position].labels.items() if score == FROM_USER]
    if new is None:
        return [labels.id(label) for label in given if label.type == CATEGORY and len(pieces) > 1]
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
        raise LibraryError(_("A piece is one of these: {kinds}.", kinds=kinds))
    box = piece.box.clipped(1, 1)
    if not all(map(math.isfinite, piece.box)) or min(box.width, box.height) < _SHORTEST_SIDE:
        raise LibraryError(_("That box is too small, or lies outside the photo; draw it again."))
    return PieceRef(piece.kind, box)


class Outlines:
    """Outlines that a person mended, and apart from them the model's. No piece means the whole figure."""

    def __init__(self, database: Database, history: History) -> None:
        self._database, self._history = database, history

    def of(self, record: PhotoRecord, piece: PieceRef | None) -> Silhouette | None:
        """Returns the outline that a person mended, or else the one that was traced, if there is either."""
        mended = dict(self._database.rows("SELECT piece, rings FROM outlines WHERE photo = ?", record.id))
        if key := _outline_key(mended, piece):
            return Silhouette(mended[key])
        sql = "SELECT piece, rings FROM traced_outlines WHERE photo = ? AND content = ?"
        traced = dict(self._database.rows(sql, record.id, record.content_hash))
        return Silhouette(traced[key]) if (key := _outline_key(traced, piece)) else None

    def mend(self, photo: int, piece: PieceRef | None, silhouette: Silhouette) -> None:
        with self._history.editing(_("Mend the outline"), [photo]) as (connection, edit):
            keys = [key for _photo, key in rows_of(connection, "outlines", "photo", [photo])]
            key = _outline_key(keys, piece) or stored_piece(piece or _FIGURE)
            if existing_photos(connection, [photo]):
                edit["outlines"] = {(int(photo), key): (silhouette.data,)}

    def keep_traced(self, record: PhotoRecord, piece: PieceRef | None, silhouette: Silhouette) -> None:
        """Stores the model's outline, so that a board looks the same each time, and opens at once."""
        row = record.id, stored_piece(piece or _FIGURE), record.content_hash, silhouette.data
        # A library that can't be written still gives its cut-outs.
        with suppress(LibraryError), self._database.writing() as connection:
            connection.execute("REPLACE INTO traced_outlines VALUES (?, ?, ?, ?)", row)


def _outline_key(keys: Iterable[str], piece: PieceRef | None) -> str | None:
    """Returns the key of the piece, which may have been renamed, or given another box by another model."""
    refs = {key: restored_piece(key) for key in keys}
    refs = {key: ref for key, ref in refs.items() if (ref.kind == _FIGURE.kind) == (piece is None)}
    if piece is None:
        return next(iter(refs), None)
    if (position := find_piece(list(refs.values()), piece)) is not None:
        return list(refs)[position]
    return next((key for key, ref in refs.items() if ref.box.iou(piece.box) >= _SAME_BOX), None)
