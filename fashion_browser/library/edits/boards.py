"""Named collections of photos, in an order of the user's choosing."""

from functools import partial

import numpy as np

from fashion_browser.datasets.names import label_key
from fashion_browser.errors import LibraryError
from fashion_browser.library.edits.history import History
from fashion_browser.library.edits.naming import checked_name, namesake
from fashion_browser.library.listing.photos import Photos
from fashion_browser.library.query import Filters
from fashion_browser.library.records import Board
from fashion_browser.library.storage.database import Connection, Database, Ids
from fashion_browser.library.storage.work.boards import all_boards, positions
from fashion_browser.library.storage.work.named import names_in, next_id
from fashion_browser.library.storage.work.rows import Edit, existing_photos, removal, rows_of
from fashion_browser.translation import _


class Boards:
    def __init__(self, database: Database, photos: Photos, history: History) -> None:
        self._database, self._photos, self._history = database, photos, history

    def all(self) -> list[Board]:
        with self._database.connection() as connection:
            return sorted(all_boards(connection), key=lambda board: label_key(board.name))

    def photos(self, board: int) -> np.ndarray:
        return self._photos.ids(Filters(board=board), "added")

    def create(self, name: str, ids: Ids = ()) -> Board:
        name, board = checked_name(name), 0

        def plan(connection: Connection) -> Edit:
            nonlocal board
            board = next_id(connection, "boards")
            return _naming(board, name, connection) | appending(board, ids, connection)

        self._history.edit(_("New board “{name}”").format(name=name), plan, ids)
        return Board(board, name, len(self.photos(board)))

    def rename(self, board: int, name: str) -> None:
        self._name(board)
        self._history.edit(_("Rename board"), partial(_naming, board, checked_name(name)))

    def delete(self, board: int) -> None:
        self._history.edit(
            _("Delete board “{name}”").format(name=self._name(board)),
            lambda connection: {"boards": {(board,): None}, **removal(connection, "board", board)},
        )

    def add(self, board: int, ids: Ids) -> None:
        label = _("Add to “{name}”").format(name=self._name(board))
        self._history.edit(label, partial(appending, board, ids), ids)

    def remove(self, board: int, ids: Ids) -> None:
        def plan(connection: Connection) -> Edit:
            items = rows_of(connection, "canvas_items", "photo", ids)
            return {
                "board_photos": {(board, int(photo)): None for photo in ids},
                "canvas_items": {key: None for key in items if key[0] == board},
            }

        self._history.edit(_("Remove from “{name}”").format(name=self._name(board)), plan)

    def reorder(self, board: int, ids: Ids, before: int | None = None) -> None:
        """Moves photos, in the order given, in front of the photo `before`, or else to the end."""

        def plan(connection: Connection) -> Edit:
            now = positions(connection, board)
            moved = dict.fromkeys(photo for photo in map(int, ids) if photo in now)
            order = list(now)
            cut = order.index(before) if before in now else len(order)
            head, tail = ([x for x in part if x not in moved] for part in (order[:cut], order[cut:]))
            if (wanted := [*head, *moved, *tail]) == order:
                return {}
            return {"board_photos": {(board, photo): (place,) for place, photo in enumerate(wanted, 1)}}

        self._history.edit(_("Reorder “{name}”").format(name=self._name(board)), plan)

    def _name(self, board: int) -> str:
        with self._database.connection() as connection:
            if name := names_in(connection, "boards").get(board):
                return name
        raise LibraryError(_("That board has been deleted; choose another."))


def appending(board: int, ids: Ids, connection: Connection) -> Edit:
    """Photos that are on the board already keep their places."""
    now = positions(connection, board)
    new = [photo for photo in existing_photos(connection, ids) if photo not in now]
    first = max(now.values(), default=0) + 1
    return {"board_photos": {(board, photo): (place,) for place, photo in enumerate(new, first)}}


def _naming(board: int, name: str, connection: Connection) -> Edit:
    if other := namesake(names_in(connection, "boards"), name, board):
        raise LibraryError(
            _("There is already a board called “{name}”; choose another name.").format(name=other)
        )
    return {"boards": {(board,): (name,)}}
