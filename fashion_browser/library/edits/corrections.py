"""A person's corrections to the pieces that a model found. They are applied again to each new analysis."""

import math

from fashion_browser.errors import LibraryError
from fashion_browser.garments import PIECE_KINDS, Box
from fashion_browser.library.edits.history import History
from fashion_browser.library.records import Correction, PieceRef
from fashion_browser.library.storage.catalog import latest_revision
from fashion_browser.library.storage.database import Connection, Database, Ids
from fashion_browser.library.storage.work.corrections import corrections_of, stored_piece
from fashion_browser.library.storage.work.rows import Edit, existing_photos, rows_of
from fashion_browser.translation import _
from fashion_browser.wording import comma_list, label_text

_TABLE = "piece_corrections"
_SHORTEST_SIDE = 0.005


class Corrections:
    """A piece is named as it is shown now. Boxes are in shares of the upright photo."""

    def __init__(self, database: Database, history: History) -> None:
        self._database, self._history = database, history

    def of(self, photo: int) -> list[Correction]:
        with self._database.connection() as connection:
            return corrections_of(connection, [photo]).get(photo, [])

    def add(self, photo: int, piece: PieceRef) -> None:
        self._append(_("Add piece"), photo, None, _checked(piece))

    def remove(self, photo: int, piece: PieceRef) -> None:
        self._append(_("Remove piece"), photo, piece, None)

    def rename(self, photo: int, piece: PieceRef, kind: str) -> None:
        self._append(_("Rename piece"), photo, piece, _checked(PieceRef(kind, piece.box)))

    def rebox(self, photo: int, piece: PieceRef, box: Box) -> None:
        self._append(_("Redraw piece"), photo, piece, _checked(PieceRef(piece.kind, box)))

    def reset(self, ids: Ids) -> None:
        """Back to the pieces that the model finds."""
        self._history.edit(
            _("Reset pieces"),
            lambda connection: {_TABLE: dict.fromkeys(rows_of(connection, _TABLE, "photo", ids))},
        )

    def _append(self, label: str, photo: int, old: PieceRef | None, new: PieceRef | None) -> None:
        def plan(connection: Connection) -> Edit:
            made = latest_revision(connection)[
                0
            ]  # Unlike a count, it stays apart when two photos' are joined.
            row = stored_piece(old), stored_piece(new)
            return {_TABLE: {(known, made): row for known in existing_photos(connection, [photo])}}

        if old != new:
            self._history.edit(label, plan, [photo])


def _checked(piece: PieceRef) -> PieceRef:
    if piece.kind not in PIECE_KINDS:
        kinds = comma_list([label_text(kind) for kind in PIECE_KINDS])
        raise LibraryError(_("A piece is one of these: {kinds}.").format(kinds=kinds))
    box = piece.box.clipped(1, 1)
    if not all(map(math.isfinite, piece.box)) or min(box.width, box.height) < _SHORTEST_SIDE:
        raise LibraryError(_("That box is too small, or lies outside the photo; draw it again."))
    return PieceRef(piece.kind, box)
