"""The top of the sidebar: all photos, duplicates, folders and boards."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from pathlib import Path

from PySide6 import QtGui
from PySide6.QtCore import QPoint, QSize, Qt, QTimer, Signal
from PySide6.QtWidgets import QSizePolicy

from fashion_browser.library.query import Filters
from fashion_browser.library.records import Board, FolderRecord
from fashion_browser.ui.browse.dragging import IDS_FORMAT, dragged_ids
from fashion_browser.ui.browse.edits import Edits
from fashion_browser.ui.browse.found import NO_IDS
from fashion_browser.ui.browse.navigator import Navigator
from fashion_browser.ui.browse.sidebar.shelves import ALL, DUPLICATES, NEW_BOARD, SKIPPED, Shelves
from fashion_browser.ui.browse.sidebar.tree import SideTree

_EDGE = 14


class PlacesTree(SideTree):
    add_folder_requested = Signal()
    skipped_requested = Signal()
    menu_requested = Signal(object, QPoint)  # A FolderRecord or a Board, which is then in view.

    def __init__(self, navigator: Navigator, edits: Edits) -> None:
        super().__init__("Folders and boards")
        self._navigator, self._edits = navigator, edits
        self.shelves = Shelves()
        self._folder_counts: Mapping[Path, int] = {}
        self.setAcceptDrops(True)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.itemExpanded.connect(self.updateGeometry)
        self.itemCollapsed.connect(self.updateGeometry)
        self.picked.connect(self.open)
        navigator.changed.connect(self._follow)
        self._follow()

    @property
    def board(self) -> Board | None:
        """The one in view."""
        return self.shelves.boards.get(self._navigator.place.filters.board or -1)

    @property
    def folder(self) -> FolderRecord | None:
        """The one in view."""
        paths = self._navigator.place.filters.folders
        return self.shelves.folders.get(next(iter(paths))) if paths else None

    @property
    def offline_folder(self) -> FolderRecord | None:
        """The one in view, or the library's first if all are offline: only then is it worth a banner."""
        folders = [self.folder] if self.folder else self.shelves.roots
        return folders[0] if folders and all(folder.offline for folder in folders) else None

    def show_shelves(self, shelves: Shelves) -> None:
        self.shelves = shelves
        self.show_folder_counts(self._folder_counts)
        self.updateGeometry()

    def show_folder_counts(self, folder_counts: Mapping[Path, int]) -> None:
        self._folder_counts, shelves = folder_counts, self.shelves
        counts: dict[Hashable, int] = {ALL: shelves.photos, SKIPPED: shelves.skipped}
        counts.update(folder_counts.items())
        counts.update({board.id: board.photos for board in shelves.boards.values()})
        self.show_nodes(shelves.nodes, counts)

    def sizeHint(self) -> QSize:
        """As tall as its rows."""
        height, item = 0, self.topLevelItem(0)
        while item and height < self.window().height():
            height, item = height + self.visualItemRect(item).height(), self.itemBelow(item)
        return QSize(super().sizeHint().width(), height + 2 * self.frameWidth())

    def contextMenuEvent(self, event: QtGui.QContextMenuEvent) -> None:
        key = self.key_at(event.pos()) if event.reason() == event.Reason.Mouse else self.current_key
        if isinstance(key, Path | int):
            self.open(key)
            self.menu_requested.emit(self.folder if isinstance(key, Path) else self.board, event.globalPos())

    def dragEnterEvent(self, event: QtGui.QDragEnterEvent) -> None:
        event.setAccepted(event.mimeData().hasFormat(IDS_FORMAT))

    def dragMoveEvent(self, event: QtGui.QDragMoveEvent) -> None:
        point, bar = event.position().toPoint(), self.verticalScrollBar()
        # Near an edge the list scrolls, to reach the boards beyond it.
        bar.setValue(bar.value() + min(point.y() - _EDGE, 0) + max(point.y() + _EDGE - self.height(), 0))
        key = self.key_at(point)
        self._aim_at(key if isinstance(key, int) or key == NEW_BOARD else None)
        event.setAccepted(self.target is not None)

    def dragLeaveEvent(self, event: QtGui.QDragLeaveEvent) -> None:
        self._aim_at(None)

    def dropEvent(self, event: QtGui.QDropEvent) -> None:
        key, ids = self.key_at(event.position().toPoint()), dragged_ids(event.mimeData())
        self._aim_at(None)
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        if isinstance(key, int):
            self._edits.add_to_board(self.shelves.boards[key], ids)
        elif key == NEW_BOARD:  # It asks for a name, which has to wait for the drag to end.
            QTimer.singleShot(0, self, lambda: self._edits.new_board(ids))

    def _aim_at(self, key: Hashable) -> None:
        self.target = key
        self.viewport().update()

    def open(self, key: Hashable) -> None:
        place = self._navigator.place
        anywhere = replace(place.filters, folders=frozenset(), board=None)
        if isinstance(key, Path):  # A folder narrows the search in hand; the others start afresh.
            self._navigator.go(filters=replace(anywhere, folders=frozenset({key})), duplicates=False)
        elif isinstance(key, int) or key in (ALL, DUPLICATES):
            filters = Filters(board=key if isinstance(key, int) else None)
            self._navigator.visit(
                replace(place.without_search(), filters=filters, duplicates=key == DUPLICATES)
            )
        elif key == NEW_BOARD:
            self._edits.new_board(NO_IDS)
        else:
            (self.skipped_requested if key == SKIPPED else self.add_folder_requested).emit()

    def _follow(self) -> None:
        place = self._navigator.place
        chosen = {*place.filters.folders, place.filters.board, DUPLICATES if place.duplicates else None}
        self.choose(chosen - {None} or {ALL})
