"""The top of the sidebar: all photos, duplicates, folders, saved searches and boards."""

from collections import ChainMap
from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import cast

from PySide6 import QtGui
from PySide6.QtCore import QMimeData, QPoint, QSize, Qt, QTimer, Signal
from PySide6.QtWidgets import QSizePolicy

from fashion_browser.library.query import Filters
from fashion_browser.translation import _
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.browse.shared.views import View
from fashion_browser.ui.browse.sidebar.kept_aside import KeptAsideDialog
from fashion_browser.ui.browse.sidebar.tree import SideTree
from fashion_browser.ui.browse.state.found import NO_IDS
from fashion_browser.ui.browse.state.place import CANVAS, GRID
from fashion_browser.ui.browse.state.rows import Node
from fashion_browser.ui.browse.transfer.mime import IDS_FORMAT, dragged_ids, dragged_pieces, is_from_outside

ALL, DUPLICATES, SKIPPED, ADD_FOLDER, NEW_BOARD = "all", "duplicates", "skipped", "add folder", "new board"
KEPT_ASIDE, NOT_DOWNLOADED = "kept aside", "not downloaded"
_EDGE = 14


@dataclass(frozen=True)
class SearchKey:
    id: int


class PlacesTree(SideTree):
    """A folder's key is its path, a board's is its id, and a view's is the view."""

    add_folder_requested = Signal()
    skipped_requested = Signal()
    download_requested = Signal()
    dropped = Signal(QMimeData, object)  # From another program; on a Board, or None.

    def __init__(self, browse: Browse) -> None:
        super().__init__(_("Folders and boards"))
        self._browse, self._navigator, self._edits = browse, browse.navigator, browse.edits
        self._board_view = CANVAS  # As the last board was shown.
        self.setAcceptDrops(True)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.itemExpanded.connect(self.updateGeometry)
        self.itemCollapsed.connect(self.updateGeometry)
        self.picked.connect(self.open)
        browse.navigator.changed.connect(self._follow)
        browse.outline.changed.connect(self._show)
        browse.outline.changed.connect(self._follow)
        browse.outline.counted.connect(self._show)
        self.menu_requested.connect(self._menu)
        browse.commands.add(
            "view/places",
            browse.commands.always(_("All photos"), partial(self.open, ALL), "Ctrl+0"),
            browse.commands.always(_("Duplicates"), partial(self.open, DUPLICATES), "Ctrl+D"),
        )
        review = partial(self.open, KEPT_ASIDE)
        browse.commands.add(
            "file/upkeep",
            browse.commands.when(lambda: browse.outline.latest.kept_aside, _("Tags kept aside…"), review),
        )

    def open(self, key: Hashable) -> None:
        place, visit = self._navigator.place, self._navigator.visit
        if isinstance(key, Path):
            view = self._browse.views.shown_at(place)
            visit(place.in_folder(key).changed(view=view.name if view.switch else GRID, topic=""))
        elif isinstance(key, int):
            visit(place.afresh(filters=Filters(board=key), view=self._board_view))
        elif isinstance(key, SearchKey):
            visit(place.asking(next(x for x in self._browse.outline.latest.searches if x.id == key.id)))
        elif isinstance(key, View):
            visit(place.afresh(view=key.name))
        elif key in (ALL, DUPLICATES):
            visit(place.afresh(duplicates=key == DUPLICATES))
        elif key == NEW_BOARD:
            self._edits.new_board(NO_IDS)
        elif key == KEPT_ASIDE:
            KeptAsideDialog(self._browse).open()
        else:
            requests = {SKIPPED: self.skipped_requested, NOT_DOWNLOADED: self.download_requested}
            requests.get(str(key), self.add_folder_requested).emit()

    def sizeHint(self) -> QSize:
        """As tall as its rows."""
        height, item = 0, self.topLevelItem(0)
        while item and height < self.window().height():
            height, item = height + self.visualItemRect(item).height(), self.itemBelow(item)
        return QSize(super().sizeHint().width(), height + 2 * self.frameWidth())

    def _menu(self, key: Hashable, point: QPoint) -> None:
        menu = (
            "folder-row"
            if isinstance(key, Path)
            else {int: "board-row", SearchKey: "search-row"}.get(type(key))
        )
        if menu:
            self.open(key)
            self._browse.commands.pop_up(menu, point)

    def dragEnterEvent(self, event: QtGui.QDragEnterEvent) -> None:
        event.setAccepted(event.mimeData().hasFormat(IDS_FORMAT) or is_from_outside(event.mimeData()))

    def dragMoveEvent(self, event: QtGui.QDragMoveEvent) -> None:
        point, bar = event.position().toPoint(), self.verticalScrollBar()
        # Near an edge the list scrolls, to reach the boards beyond it.
        bar.setValue(bar.value() + min(point.y() - _EDGE, 0) + max(point.y() + _EDGE - self.height(), 0))
        key, outside = self.key_at(point), is_from_outside(event.mimeData())
        self._aim_at(key if isinstance(key, int) or (key == NEW_BOARD and not outside) else None)
        event.setDropAction(Qt.DropAction.CopyAction)
        event.setAccepted(self.target is not None or outside)

    def dragLeaveEvent(self, event: QtGui.QDragLeaveEvent) -> None:
        self._aim_at(None)

    def dropEvent(self, event: QtGui.QDropEvent) -> None:
        key, mime = self.key_at(event.position().toPoint()), event.mimeData()
        board = self._browse.outline.boards.get(key) if isinstance(key, int) else None
        self._aim_at(None)
        event.setDropAction(Qt.DropAction.CopyAction)  # Never a move, which would delete the original.
        event.accept()
        if is_from_outside(mime):
            self.dropped.emit(mime, board)
        elif board:
            self._edits.add_to_board(board, dragged_ids(mime), dragged_pieces(mime))
        elif key == NEW_BOARD:  # It asks for a name, which has to wait for the drag to end.
            QTimer.singleShot(
                0, self, partial(self._edits.new_board, dragged_ids(mime), dragged_pieces(mime))
            )

    def _aim_at(self, key: Hashable) -> None:
        self.target = key
        self.viewport().update()

    def _show(self) -> None:
        outline, views = self._browse.outline.latest, self._browse.views.values()
        boards = outline.boards.values()
        needing_care = {
            Node(KEPT_ASIDE, _("Tags kept aside"), "tag", look="warning"): len(outline.kept_aside),
            Node(NOT_DOWNLOADED, _("Not downloaded"), "cloud"): outline.not_downloaded,
            Node(SKIPPED, _("Skipped files"), "warning-circle"): outline.skipped,
        }
        nodes = (
            Node(ALL, _("All photos"), "squares-four"),
            Node(DUPLICATES, _("Duplicates"), "copy-simple"),
            *(Node(view, view.title, view.icon) for view in views if view.sidebar),
            *(node for node, count in needing_care.items() if count),
            *outline.folder_rows,
            Node(ADD_FOLDER, _("Add a folder…"), "plus", look="quiet"),
            *(Node(SearchKey(x.id), x.name, "magnifying-glass", tooltip=x.name) for x in outline.searches),
            *(Node(board.id, board.name, "bookmark-simple", tooltip=board.name) for board in boards),
            Node(NEW_BOARD, _("New board…"), "plus", look="quiet"),
        )
        counts: dict[Hashable, int] = {ALL: outline.photos, **{x.key: n for x, n in needing_care.items()}}
        counts.update({board.id: board.photos for board in boards})
        self.show_nodes(nodes, ChainMap(counts, cast(dict, self._browse.outline.counts.folders)))
        self.updateGeometry()

    def _follow(self) -> None:
        place = self._navigator.place
        view = self._browse.views.shown_at(place)
        if place.filters.board is not None and view.switch:
            self._board_view = place.view
        chosen: set[Hashable] = {
            *place.filters.folders,
            place.filters.board,
            DUPLICATES if place.duplicates else None,
        }
        if saved := self._browse.outline.search:
            chosen = {SearchKey(saved.id)}
        self.choose((chosen - {None} or {ALL}) if view.switch else {view})
