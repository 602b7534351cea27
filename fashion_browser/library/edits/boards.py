"""Named collections of photos, in the order they were added."""

from functools import partial

import numpy as np

from fashion_browser.datasets.names import label_key
from fashion_browser.errors import LibraryError
from fashion_browser.library.edits.history import History, Step
from fashion_browser.library.edits.tags import checked_name
from fashion_browser.library.listing.photos import Photos
from fashion_browser.library.query import Filters
from fashion_browser.library.records import Board
from fashion_browser.library.storage.catalog import Change, State
from fashion_browser.library.storage.database import IN_LIST, Connection, Ids, listed
from fashion_browser.library.stores import Stores


class Boards:
    def __init__(self, stores: Stores, photos: Photos, history: History) -> None:
        self._database, self._photos, self._history = stores.catalog.database, photos, history

    def all(self) -> list[Board]:
        rows = self._database.rows(
            "SELECT id, name, (SELECT count(*) FROM board_photos JOIN photos ON photos.id = photo "
            f"WHERE board = boards.id AND state <= {State.OFFLINE}) FROM boards"
        )
        return sorted((Board(*row) for row in rows), key=lambda board: label_key(board.name))

    def photos(self, board: int) -> np.ndarray:
        return self._photos.ids(Filters(board=board), "added")

    def create(self, name: str, ids: Ids = ()) -> Board:
        name, created = checked_name(name, "board"), 0

        def step(change: Change) -> Step:
            nonlocal created
            _require_free(change.connection, name)
            created = (
                change.connection.execute("INSERT INTO boards (name) VALUES (?)", (name,)).lastrowid or 0
            )
            _append(created, ids, change)
            return partial(_delete, created)

        self._history.do(f"New board “{name}”", step)
        return Board(created, name, len(self.photos(created)))

    def rename(self, board: int, name: str) -> None:
        self._history.do("Rename board", partial(_rename, board, checked_name(name, "board")))

    def delete(self, board: int) -> None:
        self._history.do(f"Delete board “{self._name(board)}”", partial(_delete, board))

    def add(self, board: int, ids: Ids) -> None:
        self._history.do(f"Add to “{self._name(board)}”", partial(_append, board, ids))

    def remove(self, board: int, ids: Ids) -> None:
        self._history.do(f"Remove from “{self._name(board)}”", partial(_take_out, board, ids))

    def _name(self, board: int) -> str:
        with self._database.connection() as connection:
            return _name(connection, board)


def _name(connection: Connection, board: int) -> str:
    if row := connection.execute("SELECT name FROM boards WHERE id = ?", (board,)).fetchone():
        return row[0]
    raise LibraryError("That board has been deleted; choose another.")


def _require_free(connection: Connection, name: str, board: int = 0) -> None:
    for (other,) in connection.execute("SELECT name FROM boards WHERE id != ?", (board,)):
        if label_key(other) == label_key(name):
            raise LibraryError(f"There is already a board called “{other}”; choose another name.")


def _rename(board: int, name: str, change: Change) -> Step:
    before = _name(change.connection, board)
    _require_free(change.connection, name, board)
    change.connection.execute("UPDATE boards SET name = ? WHERE id = ?", (name, board))
    return partial(_rename, board, before)


def _delete(board: int, change: Change) -> Step | None:
    sql = "DELETE FROM board_photos WHERE board = ? RETURNING photo, position"
    places = change.connection.execute(sql, (board,)).fetchall()
    names = change.connection.execute("DELETE FROM boards WHERE id = ? RETURNING name", (board,)).fetchall()
    return partial(_restore, board, names[0][0], places) if names else None


def _restore(board: int, name: str, places: list[tuple[int, int]], change: Change) -> Step:
    change.connection.execute("INSERT INTO boards VALUES (?, ?)", (board, name))
    _put(board, places, change)
    return partial(_delete, board)


def _append(board: int, ids: Ids, change: Change) -> Step | None:
    sql = "SELECT coalesce(max(position), 0) FROM board_photos WHERE board = ?"
    (last,) = change.connection.execute(sql, (board,)).fetchone()
    return _put(board, [(int(photo), position) for position, photo in enumerate(ids, last + 1)], change)


def _put(board: int, places: list[tuple[int, int]], change: Change) -> Step | None:
    sql = "INSERT OR IGNORE INTO board_photos SELECT ?, id, ? FROM photos WHERE id = ?"
    added = [
        photo
        for photo, position in places
        if change.connection.execute(sql, (board, position, photo)).rowcount
    ]
    return partial(_take_out, board, added) if added else None


def _take_out(board: int, ids: Ids, change: Change) -> Step | None:
    sql = f"DELETE FROM board_photos WHERE board = ? AND photo {IN_LIST} RETURNING photo, position"
    places = change.connection.execute(sql, (board, listed(ids))).fetchall()
    return partial(_put, board, places) if places else None
