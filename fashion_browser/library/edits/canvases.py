"""What lies where on a board's canvas."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from pydantic import TypeAdapter

from fashion_browser.errors import LibraryError
from fashion_browser.library.edits.boards import appending
from fashion_browser.library.edits.history import History
from fashion_browser.library.records import PieceRef
from fashion_browser.library.storage.database import Connection, Database
from fashion_browser.library.storage.work.boards import positions
from fashion_browser.library.storage.work.named import names_in
from fashion_browser.library.storage.work.rows import Edit, rows_of
from fashion_browser.translation import _

Shape = Literal["photo", "note", "heading", "swatch"]


def new_item_id() -> int:
    """Random, so that a window can show an item before it is saved."""
    return secrets.randbits(62)


@dataclass(frozen=True)
class CanvasItem:
    shape: Shape
    width: float
    height: float
    x: float = 0  # Of its centre.
    y: float = 0
    angle: float = 0  # Degrees clockwise.
    flipped: bool = False  # Left to right, before it is turned.
    layer: int = 0  # Higher lies on top.
    photo: int | None = None
    piece: PieceRef | None = None  # Shown alone, cropped to its box or else `cut_out`.
    cut_out: bool = False
    text: str = ""
    text_size: float = 0
    colour: str = ""  # A swatch's, as #rrggbb.
    id: int = field(default_factory=new_item_id)


_STORED = TypeAdapter(CanvasItem)
_IN_COLUMNS = {"id", "photo"}


class Canvases:
    """A photo that has an item is on the board, and leaves it with its last item."""

    def __init__(self, database: Database, history: History) -> None:
        self._database, self._history = database, history

    def read(self, board: int) -> tuple[list[CanvasItem], list[int]]:
        """The items from the bottom up, and the board's photos that have none yet, missing ones too."""
        with self._database.connection() as connection:
            photos, rows = positions(connection, board), rows_of(connection, "canvas_items", "board", [board])
        items = [
            CanvasItem(**vars(_STORED.validate_json(rest)) | {"id": item, "photo": photo})
            for (_board, item), (photo, rest) in rows.items()
        ]
        placed = {item.photo for item in items}
        return sorted(items, key=lambda item: item.layer), [photo for photo in photos if photo not in placed]

    def change(
        self, board: int, label: str, put: Sequence[CanvasItem], removed: Sequence[CanvasItem] = ()
    ) -> None:
        """One step for Undo, which calls it `label`."""
        photos = [item.photo for item in put if item.photo is not None]

        def plan(connection: Connection) -> Edit:
            if board not in names_in(connection, "boards"):
                raise LibraryError(_("That board has been deleted; choose another."))
            rows: dict[tuple, tuple | None] = {(board, item.id): None for item in removed}
            for item in put:
                rows[board, item.id] = (item.photo, _STORED.dump_json(item, exclude=_IN_COLUMNS).decode())
            left = {
                row[0]
                for row in (rows_of(connection, "canvas_items", "board", [board]) | rows).values()
                if row
            }
            gone = {(board, item.photo): None for item in removed if item.photo not in (None, *left)}
            return {
                "canvas_items": rows,
                "board_photos": appending(board, photos, connection)["board_photos"] | gone,
            }

        self._history.edit(label, plan, photos)
