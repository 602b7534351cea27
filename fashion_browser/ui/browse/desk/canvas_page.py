"""A board's canvas in the middle of Browse, kept in step with the library."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QStackedLayout

from fashion_browser.desk.canvas.arranging import centred_on, in_rows
from fashion_browser.desk.canvas.contents import photo_items, read_canvas
from fashion_browser.desk.canvas.geometry import Items
from fashion_browser.library.edits.boards import CanvasItem
from fashion_browser.library.library import Library
from fashion_browser.library.records import PieceRecord
from fashion_browser.translation import _
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.browse.shared.selection import as_shown
from fashion_browser.ui.browse.shared.views import MiddleView
from fashion_browser.ui.browse.state.place import Place
from fashion_browser.ui.browse.transfer.mime import IDS_FORMAT, dragged_ids, dragged_pieces
from fashion_browser.ui.canvas.view import CanvasView
from fashion_browser.ui.widgets import EmptyState, column, row

CANVAS = "canvas"


class CanvasPage(MiddleView):
    _edit_ended = Signal()

    def __init__(self, browse: Browse) -> None:
        super().__init__(browse.page)
        self.hide()
        self._browse, self._library = browse, browse.context.library
        self._reader, self._helper = browse.context.worker(self), browse.context.worker(self)
        self.board: int | None = None
        self.loaded = False
        self._made = self._saved = 0  # Edits. What was read before all were saved would take some back.
        self._stale = False
        self.view = CanvasView(self._library, self._save)
        self.canvas = self.view.canvas
        self.tools = row(spacing=2)
        self.tools.setContentsMargins(10, 2, 10, 2)
        hint = _("Drag photos onto its name in the sidebar, or drop pictures here.")
        self._middle = QStackedLayout()
        self._middle.addWidget(self.view)
        self._middle.addWidget(EmptyState("bookmark-simple", _("This board is empty"), hint))
        self.setLayout(column(self.tools, self._middle, spacing=0))
        self.setFocusProxy(self.view)
        self.setAcceptDrops(True)
        self.view.settled.connect(self._follow)
        self._edit_ended.connect(self.refresh)

    @property
    def showing(self) -> bool:
        return self.loaded and self._browse.views.shown_at(self._browse.navigator.place).name == CANVAS

    def show_place(self, place: Place) -> None:
        self.view.field.finish()
        if place.filters.board != self.board:
            self.board, self.loaded = place.filters.board, False
            self.canvas.show(())
        self.canvas.select(())
        self.refresh()

    def refresh(self) -> None:
        if (board := self.board) is not None:
            self._reader.latest(lambda _task: (self._saved, *read_canvas(self._library, board)), self._take)

    def shut_down(self) -> None:
        self.view.field.finish()
        self.view.images.close()

    def type_in(self, item: CanvasItem) -> None:
        self._middle.setCurrentWidget(self.view)
        self.view.type_in(item)

    def work_out(self, label: str, items: Callable[[Library], Items], *, new: bool = False) -> None:
        """An edit that needs the library."""
        board = self.board

        def done(found: Items) -> None:
            if board == self.board:
                (self.canvas.add if new else self.canvas.put)(label, found)
                if new:
                    self.view.reveal(found)

        self._helper.queue(lambda _task: items(self._library), done)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(self.loaded and event.mimeData().hasFormat(IDS_FORMAT))

    def dropEvent(self, event: QDropEvent) -> None:
        mime, self.view.fitted = event.mimeData(), False
        dropped = as_shown(dragged_ids(mime), dragged_pieces(mime))
        point = self.view.on_canvas(self.view.mapFrom(self, event.position()))
        self.work_out(
            _("Add to the board"),
            lambda library: centred_on(in_rows(photo_items(library, dropped), 0j), point),
            new=True,
        )
        event.acceptProposedAction()

    def _save(self, label: str, put: Items, removed: Items) -> None:
        assert self.board is not None
        change = partial(self._library.canvases.change, self.board, label, put, removed)

        def save() -> None:
            try:
                change()
            finally:  # After a failure too, so that the canvas shows what was really kept.
                self._saved += 1
                self._edit_ended.emit()

        self._made += 1
        self._browse.edits.apply(save)

    def _take(self, read: tuple[int, Items, Items]) -> None:
        self._stale = self.view.in_use
        if read[0] == self._made and not self._stale:
            first, known, self.loaded = not self.loaded, set(self.view.sprites), True
            self.view.images.expire()
            self.canvas.show(*read[1:])
            arrived = [item for item in self.canvas.items if item.id not in known]
            if first:
                self.view.fit()
            elif arrived:
                self.view.reveal(arrived)

    def _follow(self) -> None:
        empty = self.loaded and not self.canvas.items and self.view.field.item is None
        self._middle.setCurrentIndex(int(empty))
        if self._stale:
            self._stale = False
            self.refresh()
        if self.showing:
            shown = {item.photo: item.piece for item in self.canvas.selected if item.photo is not None}
            pieces = [piece and PieceRecord(photo, *piece, None) for photo, piece in shown.items()]
            self._browse.selection.set(np.array(list(shown), np.int64), pieces=pieces)
            self._browse.commands.update()
