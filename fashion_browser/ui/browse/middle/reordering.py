"""Reordering a board's grid, by dragging or from the keyboard."""

from functools import partial

import numpy as np
from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QDropEvent

from fashion_browser.library.records import Board
from fashion_browser.translation import _
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.browse.middle.results import Results
from fashion_browser.ui.browse.transfer.mime import IDS_FORMAT, dragged_ids

_EDGE = 32


class Reordering(QObject):
    def __init__(self, browse: Browse, results: Results) -> None:
        super().__init__(results)
        self._browse, self._results, self._grid = browse, results, results.grid
        self._grid.viewport().setAcceptDrops(True)
        self._grid.viewport().installEventFilter(self)
        when = partial(browse.commands.when, lambda: self._board and len(self._grid.selected))
        browse.commands.add(
            "board/order",
            when(
                _("Move earlier"),
                lambda: self._move_before(max(self._grid.selected[0] - 1, 0)),
                "Alt+Shift+Left",
            ),
            when(_("Move later"), lambda: self._move_before(self._grid.selected[-1] + 2), "Alt+Shift+Right"),
        )

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.DragLeave:
            self._grid.mark_gap(None)
        if not (isinstance(event, QDropEvent) and self._board and event.mimeData().hasFormat(IDS_FORMAT)):
            return False
        point, bar = event.position().toPoint(), self._grid.verticalScrollBar()
        row = self._grid.mark_gap(point)
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        if event.type() == QEvent.Type.Drop:
            self._grid.mark_gap(None)
            self._move_before(row or 0, dragged_ids(event.mimeData()))
        else:  # Near an edge it scrolls, to reach the photos beyond.
            bar.setValue(
                bar.value() + min(point.y() - _EDGE, 0) + max(point.y() + _EDGE - self._grid.height(), 0)
            )
        return True

    @property
    def _board(self) -> Board | None:
        in_order = self._results.found.place.in_board_order and not self._results.isHidden()
        return self._browse.outline.board if in_order else None

    def _move_before(self, row: int, ids: np.ndarray | None = None) -> None:
        shown, boards = self._results.found.ids, self._browse.context.library.boards
        moved, before = self._browse.selection.ids if ids is None else ids, shown[row : row + 1].tolist()
        if board := self._board:
            self._browse.edits.apply(partial(boards.reorder, board.id, moved, *before))
