"""Boards, which are named and ordered collections of photos, and what lies where on their canvases."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from pydantic import TypeAdapter

from fashion_browser.errors import LibraryError
from fashion_browser.garments import Box, label_key
from fashion_browser.library.edits.history import (
    Editing,
    History,
    Rows,
    checked_name,
    existing_photos,
    next_id,
    require_free_name,
    rows_of,
)
from fashion_browser.library.listing.photos import Photos
from fashion_browser.library.query import Filters
from fashion_browser.library.records import Board, PieceRef
from fashion_browser.library.storage.catalog import State
from fashion_browser.library.storage.database import Connection, Database, Ids, Queryable
from fashion_browser.library.storage.migrations import work_tables
from fashion_browser.translation import _

Shape = Literal["photo", "note", "heading", "swatch"]


class Boards:
    def __init__(self, database: Database, photos: Photos, history: History) -> None:
        self._database, self._photos, self._history = database, photos, history

    def all(self) -> list[Board]:
        rows = self._database.rows(
            "SELECT id, name, (SELECT count(*) FROM board_photos JOIN photos ON photos.id = photo "
            f"WHERE board = boards.id AND state <= {State.OFFLINE}) FROM boards"
        )
        return sorted((Board(*row) for row in rows), key=lambda board: label_key(board.name))

    def photos(self, board: int) -> np.ndarray:
        return self._photos.ids(Filters(board=board), "added")

    def create(self, name: str, ids: Ids = ()) -> Board:
        name = checked_name(name)
        with self._history.editing(_("New board “{name}”", name=name), ids) as (connection, edit):
            board = next_id(connection, "boards")
            edit["boards"] = _name_row(connection, board, name)
            edit["board_photos"] = _appended_rows(connection, board, ids)
        return Board(board, name, len(self.photos(board)))

    def rename(self, board: int, name: str) -> None:
        _name_of(self._database, board)
        with self._history.editing(_("Rename board")) as (connection, edit):
            edit["boards"] = _name_row(connection, board, checked_name(name))

    def delete(self, board: int) -> None:
        with self._editing(_("Delete board “{name}”"), board) as (connection, edit):
            edit["boards"] = {(board,): None}
            for table in work_tables(connection, "board"):
                edit[table.name] = dict.fromkeys(rows_of(connection, table, "board", [board]))

    def add(self, board: int, ids: Ids) -> None:
        with self._editing(_("Add to “{name}”"), board, ids) as (connection, edit):
            edit["board_photos"] = _appended_rows(connection, board, ids)

    def remove(self, board: int, ids: Ids) -> None:
        with self._editing(_("Remove from “{name}”"), board) as (connection, edit):
            items = rows_of(connection, "canvas_items", "photo", ids)
            edit["board_photos"] = {(board, int(photo)): None for photo in ids}
            edit["canvas_items"] = {key: None for key in items if key[0] == board}

    def reorder(self, board: int, ids: Ids, before: int | None = None) -> None:
        """Moves photos, in the order given, in front of the photo `before`, or else to the end."""
        with self._editing(_("Reorder “{name}”"), board) as (connection, edit):
            positions = _positions(connection, board)
            moved = dict.fromkeys(photo for photo in map(int, ids) if photo in positions)
            order = list(positions)
            cut = order.index(before) if before in positions else len(order)
            head = [photo for photo in order[:cut] if photo not in moved]
            tail = [photo for photo in order[cut:] if photo not in moved]
            if (wanted := [*head, *moved, *tail]) != order:
                edit["board_photos"] = {(board, photo): (place,) for place, photo in enumerate(wanted, 1)}

    def _editing(self, label: str, board: int, ids: Ids = ()) -> Editing:
        return self._history.editing(label.format(name=_name_of(self._database, board)), ids)


def _positions(catalog: Queryable, board: int) -> dict[int, int]:
    """Returns each photo's position, in the board's order. Missing photos keep theirs."""
    sql = "SELECT photo, position FROM board_photos WHERE board = ? ORDER BY position"
    return dict(catalog.rows(sql, board))


def _name_of(catalog: Queryable, board: int) -> str:
    if name := dict(catalog.rows("SELECT id, name FROM boards")).get(board):
        return name
    raise LibraryError(_("That board has been deleted; choose another."))


def _appended_rows(connection: Connection, board: int, ids: Ids) -> Rows:
    """Returns the rows that add photos at the end. Those already on the board keep their positions."""
    positions = _positions(connection, board)
    new = [photo for photo in existing_photos(connection, ids) if photo not in positions]
    first = max(positions.values(), default=0) + 1
    return {(board, photo): (position,) for position, photo in enumerate(new, first)}


def _name_row(connection: Connection, board: int, name: str) -> Rows:
    refusal = _("There is already a board called “{name}”; choose another name.")
    require_free_name(connection, "boards", board, name, refusal)
    return {(board,): (name,)}


def new_item_id() -> int:
    """Returns a random id, so that a window can show an item before it is saved."""
    return secrets.randbits(62)


@dataclass(frozen=True)
class CanvasItem:
    shape: Shape
    width: float
    height: float
    x: float = 0  # With `y`, its centre.
    y: float = 0
    angle: float = 0  # Degrees clockwise.
    flipped: bool = False  # Left to right, before it is turned.
    layer: int = 0  # Higher lies on top.
    photo: int | None = None
    piece: PieceRef | None = None  # The one piece to show, cropped to its box unless `cut_out`.
    cut_out: bool = False  # With no piece, it shows the whole figure.
    crop: Box | None = None  # A frame that a person drew, in shares of the photo.
    text: str = ""  # For a swatch, the name that a person gave it.
    text_size: float = 0
    colour: str = ""  # A swatch's colour, as #rrggbb.
    id: int = field(default_factory=new_item_id)


_ITEM_JSON = TypeAdapter(CanvasItem)
_IN_COLUMNS = {"id", "photo"}


class BoardStyle(NamedTuple):
    page: str = ""  # One of `desk.canvas.PAGE_SIZES`, or none.
    portrait: bool = False
    font: str = ""  # A family, or none for the window's.


class Canvases:
    """Each board's canvas. A photo that has an item is on the board, and leaves it with its last item."""

    def __init__(self, database: Database, history: History) -> None:
        self._database, self._history = database, history

    def read(self, board: int) -> tuple[list[CanvasItem], list[int]]:
        """Returns the items from the bottom up, and the board's photos, even missing, that have none."""
        photos = _positions(self._database, board)
        rows = rows_of(self._database, "canvas_items", "board", [board])
        items = [
            CanvasItem(**vars(_ITEM_JSON.validate_json(rest)) | {"id": item, "photo": photo})
            for (_board, item), (photo, rest) in rows.items()
        ]
        placed = {item.photo for item in items}
        return sorted(items, key=lambda item: item.layer), [photo for photo in photos if photo not in placed]

    def style(self, board: int) -> BoardStyle:
        rows = self._database.rows("SELECT page, portrait, font FROM board_styles WHERE board = ?", board)
        return next((BoardStyle(page, bool(portrait), font) for page, portrait, font in rows), BoardStyle())

    def change(
        self,
        board: int,
        label: str,
        put: Sequence[CanvasItem],
        removed: Sequence[CanvasItem] = (),
        style: BoardStyle | None = None,
    ) -> None:
        """Saves and removes items, and saves any new style, as one step, which Undo calls `label`."""
        photos = [item.photo for item in put if item.photo is not None]
        with self._history.editing(label, photos) as (connection, edit):
            _name_of(connection, board)
            rows: Rows = {(board, item.id): None for item in removed}
            for item in put:
                rows[board, item.id] = (item.photo, _ITEM_JSON.dump_json(item, exclude=_IN_COLUMNS).decode())
            items = rows_of(connection, "canvas_items", "board", [board]) | rows
            remaining = {row[0] for row in items.values() if row}
            gone = {(board, item.photo): None for item in removed if item.photo not in (None, *remaining)}
            edit["canvas_items"] = rows
            edit["board_photos"] = _appended_rows(connection, board, photos) | gone
            edit["board_styles"] = {(board,): tuple(style)} if style else {}
