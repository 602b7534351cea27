"""The outlines that pieces are cut along: those that a person mended, and apart from them the model's."""

from collections.abc import Iterable
from contextlib import suppress

from fashion_browser.errors import LibraryError
from fashion_browser.imaging.silhouette import WHOLE_PHOTO, Silhouette
from fashion_browser.library.edits.history import History
from fashion_browser.library.records import PhotoRecord, PieceRef
from fashion_browser.library.storage.database import Connection, Database
from fashion_browser.library.storage.regions import restored_piece, stored_piece
from fashion_browser.library.storage.verdicts import find_piece
from fashion_browser.library.storage.work_rows import Edit, existing_photos, rows_of
from fashion_browser.translation import _

_FIGURE = PieceRef("figure", WHOLE_PHOTO)
_SAME_BOX = 0.98  # An IoU. Stored boxes are rounded.


class Outlines:
    """Outlines by photo and piece. A piece of None stands for the whole figure."""

    def __init__(self, database: Database, history: History) -> None:
        self._database, self._history = database, history

    def of(self, record: PhotoRecord, piece: PieceRef | None) -> Silhouette | None:
        """Returns the outline that a person mended, or else the one that was traced, if there is either."""
        mended = dict(self._database.rows("SELECT piece, rings FROM outlines WHERE photo = ?", record.id))
        if key := _key_among(mended, piece):
            return Silhouette(mended[key])
        sql = "SELECT piece, rings FROM traced_outlines WHERE photo = ? AND content = ?"
        traced = dict(self._database.rows(sql, record.id, record.content_hash))
        return Silhouette(traced[key]) if (key := _key_among(traced, piece)) else None

    def mend(self, photo: int, piece: PieceRef | None, silhouette: Silhouette) -> None:
        def plan(connection: Connection) -> Edit:
            keys = [key for _photo, key in rows_of(connection, "outlines", "photo", [photo])]
            key = _key_among(keys, piece) or stored_piece(piece or _FIGURE)
            return {"outlines": {(x, key): (silhouette.data,) for x in existing_photos(connection, [photo])}}

        self._history.edit(_("Mend the outline"), plan, [photo])

    def keep_traced(self, record: PhotoRecord, piece: PieceRef | None, silhouette: Silhouette) -> None:
        """Stores the model's outline, so that a board looks the same each time, and opens at once."""
        row = record.id, stored_piece(piece or _FIGURE), record.content_hash, silhouette.data
        # A library that can't be written still gives its cut-outs.
        with suppress(LibraryError), self._database.writing() as connection:
            connection.execute("REPLACE INTO traced_outlines VALUES (?, ?, ?, ?)", row)


def _key_among(keys: Iterable[str], piece: PieceRef | None) -> str | None:
    """Returns the key of the piece, which may have been renamed, or given another box by another model."""
    refs = {key: restored_piece(key) for key in keys}
    refs = {key: ref for key, ref in refs.items() if (ref.kind == _FIGURE.kind) == (piece is None)}
    if piece is None:
        return next(iter(refs), None)
    if (position := find_piece(list(refs.values()), piece)) is not None:
        return list(refs)[position]
    return next((key for key, ref in refs.items() if ref.box.iou(piece.box) >= _SAME_BOX), None)
