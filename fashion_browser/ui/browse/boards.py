"""The commands on boards: making, renaming and deleting them, and adding, ordering and removing photos."""

from functools import partial

import numpy as np
from PySide6.QtCore import QEvent, QObject
from PySide6.QtGui import QDropEvent

from fashion_browser.desk.boards import add_pieces
from fashion_browser.library.records import Board
from fashion_browser.translation import _
from fashion_browser.ui import dialogs, widgets
from fashion_browser.ui.browse.context import BrowseContext
from fashion_browser.ui.browse.describe import added_to_board
from fashion_browser.ui.browse.drag_drop import IDS_FORMAT, dragged_selection
from fashion_browser.ui.browse.results import ResultsView
from fashion_browser.ui.browse.state import NO_IDS, MatchedPieces, photos_or_pieces
from fashion_browser.ui.page import accept_as_copy
from fashion_browser.wording import plural

_SCROLL_MARGIN = 32


class BoardCommands(QObject):
    """The Board menu's entries. It also takes drops on the grid, which reorder the board that it shows."""

    def __init__(self, browse: BrowseContext, results: ResultsView) -> None:
        super().__init__(results)
        self._browse, self._results = browse, results
        self._boards = browse.library.boards
        commands, grid, move = browse.commands, results.grid, self._move_before
        grid.viewport().setAcceptDrops(True)
        grid.viewport().installEventFilter(self)
        self._menu = commands.submenu(
            lambda: browse.target_ids() is not None, _("Add to board"), "bookmark-simple"
        )
        self._menu.aboutToShow.connect(self._list_boards)
        take_off = commands.on(self._board_of_selection, _("Take off this board"), self._take_off, "Del")
        commands.add("board/photos", commands.always(_("New board…"), self.create, "Ctrl+N"))
        commands.add("board/photos photo/keep footer/keep", self._menu.menuAction())
        commands.add("board/photos photo/keep", take_off)
        when = partial(commands.when, lambda: self._ordered_board() and len(grid.selected))
        earlier = when(_("Move earlier"), lambda: move(max(grid.selected[0] - 1, 0)), "Alt+Shift+Left")
        later = when(_("Move later"), lambda: move(grid.selected[-1] + 2), "Alt+Shift+Right")
        commands.add("board/order", earlier, later)
        rename = commands.on(lambda: browse.board, _("Rename board…"), self._rename)
        delete = commands.on(lambda: browse.board, _("Delete board"), self._delete)
        commands.add("board/board board-row/board", rename, delete)

    def create(self, ids: np.ndarray = NO_IDS, pieces: MatchedPieces = ()) -> None:
        def save(name: str) -> None:
            board = self._boards.create(name, NO_IDS if any(pieces) else ids)
            if any(pieces):
                add_pieces(self._browse.library, board.id, photos_or_pieces(ids, pieces))

        if name := dialogs.ask_text(self._browse.page, _("New board"), _("Name of the board:")):
            empty = _("Made the board “{board}”. Drag photos onto it.", board=name)
            filled = plural(
                "Made the board “{board}” with {count} photo.",
                "Made the board “{board}” with {count} photos.",
                len(ids),
                board=name,
            )
            self._browse.edits.apply(partial(save, name), filled if len(ids) else empty)

    def add_to(self, board: Board, ids: np.ndarray, pieces: MatchedPieces) -> None:
        count, name = len(ids), board.name
        if any(pieces):
            message = plural(
                "Added {count} piece to “{board}”.", "Added {count} pieces to “{board}”.", count, board=name
            )
            add = partial(add_pieces, self._browse.library, board.id, photos_or_pieces(ids, pieces))
            self._browse.edits.apply(add, message)
        else:
            self._browse.edits.apply(partial(self._boards.add, board.id, ids), added_to_board(board, count))

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        grid = self._results.grid
        if event.type() == QEvent.Type.DragLeave:
            grid.mark_gap(None)
        if not (isinstance(event, QDropEvent) and event.mimeData().hasFormat(IDS_FORMAT)):
            return False
        if not self._ordered_board():
            return False
        point = event.position().toPoint()
        row = grid.mark_gap(point)
        accept_as_copy(event)
        if event.type() == QEvent.Type.Drop:
            grid.mark_gap(None)
            self._move_before(row or 0, dragged_selection(event.mimeData())[0])
        else:
            widgets.scroll_near_edge(grid, point, _SCROLL_MARGIN)
        return True

    def _list_boards(self) -> None:
        menu, ids, pieces = self._menu, self._browse.target_ids(), self._browse.target_pieces()
        menu.clear()
        if ids is not None:
            for board in self._browse.overview.boards.values():
                menu.addAction(widgets.plain_caption(board.name), partial(self.add_to, board, ids, pieces))
            menu.addSeparator()
            menu.addAction(_("New board…"), partial(self.create, ids, pieces))

    def _rename(self, board: Board) -> None:
        name = dialogs.ask_text(self._browse.page, _("Rename board"), _("Name of the board:"), board.name)
        if name:
            message = _("Renamed the board to “{board}”.", board=name)
            self._browse.edits.apply(partial(self._boards.rename, board.id, name), message)

    def _delete(self, board: Board) -> None:
        message = _("Deleted the board “{board}”.", board=board.name)
        self._browse.edits.apply(partial(self._boards.delete, board.id), message)

    def _board_of_selection(self) -> Board | None:
        return self._browse.board if len(self._browse.selection.ids) else None

    def _take_off(self, board: Board) -> None:
        ids, name = self._browse.selection.ids, board.name
        message = plural(
            "Took {count} photo off “{board}”.", "Took {count} photos off “{board}”.", len(ids), board=name
        )
        self._browse.edits.apply(partial(self._boards.remove, board.id, ids), message)

    def _ordered_board(self) -> Board | None:
        """Returns the board, if the grid is showing it in the board's own order."""
        in_order = self._results.photos.state.in_board_order and not self._results.isHidden()
        return self._browse.board if in_order else None

    def _move_before(self, row: int, ids: np.ndarray | None = None) -> None:
        """Moves these photos, or else the selection, before a row of the grid, or past its end."""
        ids = self._browse.selection.ids if ids is None else ids
        before = self._results.photos.ids[row : row + 1].tolist()
        if board := self._ordered_board():
            self._browse.edits.apply(partial(self._boards.reorder, board.id, ids, *before))
