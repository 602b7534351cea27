"""The sidebar, its list of folders, boards and saved searches, and their commands."""

from collections import ChainMap
from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import cast

from PySide6 import QtGui
from PySide6.QtCore import QMimeData, QPoint, QSize, Qt, QTimer, Signal
from PySide6.QtWidgets import QSizePolicy, QWidget

from fashion_browser.library.edits.searches import SavedSearch
from fashion_browser.library.query import Filters
from fashion_browser.translation import _
from fashion_browser.ui import dialogs, theme
from fashion_browser.ui.browse.context import BrowseContext
from fashion_browser.ui.browse.describe import Node, suggested_name
from fashion_browser.ui.browse.drag_drop import IDS_FORMAT, dragged_ids, dragged_pieces, is_from_outside
from fashion_browser.ui.browse.kept_aside import KeptAsideDialog
from fashion_browser.ui.browse.navigation import ViewSpec
from fashion_browser.ui.browse.sidebar.filters import FilterPanel
from fashion_browser.ui.browse.sidebar.tree import SideTree
from fashion_browser.ui.browse.state import CANVAS, GRID, NO_IDS, BrowseState, stable_choice
from fashion_browser.ui.page import accept_as_copy
from fashion_browser.ui.widgets import column, plain_caption, scroll_near_edge

ALL, DUPLICATES, SKIPPED, ADD_FOLDER, NEW_BOARD = "all", "duplicates", "skipped", "add folder", "new board"
KEPT_ASIDE, NOT_DOWNLOADED = "kept aside", "not downloaded"
_SCROLL_MARGIN = 14
_MAX_PLACES_SHARE = 0.45  # Of the sidebar's height. The filters get the rest.


class Sidebar(QWidget):
    def __init__(self, browse: BrowseContext) -> None:
        super().__init__()
        self.places, self.filters = PlacesTree(browse), FilterPanel(browse)
        self.setLayout(column(self.places, self.filters, spacing=12, margin=8))
        theme.set_role(self, "panel")
        self.setMinimumWidth(200)

    def resizeEvent(self, event: QtGui.QResizeEvent) -> None:
        self.places.setMaximumHeight(round(_MAX_PLACES_SHARE * self.height()))


@dataclass(frozen=True)
class SearchKey:
    id: int


class PlacesTree(SideTree):
    """The top of the sidebar. A folder's key is its path, a board's its id, and a view's its spec."""

    add_folder_requested = Signal()
    skipped_requested = Signal()
    download_requested = Signal()
    dropped = Signal(QMimeData, object)  # Data from another program, and the Board under it or None.

    def __init__(self, browse: BrowseContext) -> None:
        super().__init__(_("Folders and boards"))
        self._browse, self._navigator, self._edits = browse, browse.navigator, browse.edits
        self._board_view = CANVAS  # The view that the last board was shown in.
        self.setAcceptDrops(True)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self.itemExpanded.connect(self.updateGeometry)
        self.itemCollapsed.connect(self.updateGeometry)
        self.picked.connect(self.open)
        browse.navigator.changed.connect(self._mark_current)
        browse.overview.changed.connect(self._show)
        browse.overview.changed.connect(self._mark_current)
        browse.overview.counted.connect(self._show)
        self.menu_requested.connect(self._pop_up_menu)
        commands, review = browse.commands, partial(self.open, KEPT_ASIDE)
        everything = commands.always(_("All photos"), partial(self.open, ALL), "Ctrl+0")
        duplicates = commands.always(_("Duplicates"), partial(self.open, DUPLICATES), "Ctrl+D")
        commands.add("view/places", everything, duplicates)
        kept_aside = commands.when(lambda: browse.overview.latest.kept_aside, _("Tags kept aside…"), review)
        commands.add("file/upkeep", kept_aside)

    def open(self, key: Hashable) -> None:
        state, visit = self._navigator.state, self._navigator.visit
        if isinstance(key, Path):
            view = self._browse.view
            visit(state.in_folder(key).changed(view=view.name if view.switch else GRID, topic=""))
        elif isinstance(key, int):
            visit(state.reset(filters=Filters(board=key), view=self._board_view))
        elif isinstance(key, SearchKey):
            searches = self._browse.overview.latest.searches
            visit(state.from_saved(next(saved for saved in searches if saved.id == key.id)))
        elif isinstance(key, ViewSpec):
            visit(state.reset(view=key.name))
        elif key in (ALL, DUPLICATES):
            visit(state.reset(duplicates=key == DUPLICATES))
        elif key == NEW_BOARD:
            self._edits.new_board(NO_IDS)
        elif key == KEPT_ASIDE:
            KeptAsideDialog(self._browse).open()
        else:
            requests = {SKIPPED: self.skipped_requested, NOT_DOWNLOADED: self.download_requested}
            requests.get(str(key), self.add_folder_requested).emit()

    def sizeHint(self) -> QSize:
        """Returns a size as tall as the rows."""
        height, item = 0, self.topLevelItem(0)
        while item and height < self.window().height():
            height, item = height + self.visualItemRect(item).height(), self.itemBelow(item)
        return QSize(super().sizeHint().width(), height + 2 * self.frameWidth())

    def _pop_up_menu(self, key: Hashable, point: QPoint) -> None:
        menus = {int: "board-row", SearchKey: "search-row"}
        if menu := "folder-row" if isinstance(key, Path) else menus.get(type(key)):
            self.open(key)
            self._browse.commands.pop_up(menu, point)

    def dragEnterEvent(self, event: QtGui.QDragEnterEvent) -> None:
        event.setAccepted(event.mimeData().hasFormat(IDS_FORMAT) or is_from_outside(event.mimeData()))

    def dragMoveEvent(self, event: QtGui.QDragMoveEvent) -> None:
        point = event.position().toPoint()
        scroll_near_edge(self, point, _SCROLL_MARGIN)
        key, outside = self.key_at(point), is_from_outside(event.mimeData())
        self._set_drop_target(key if isinstance(key, int) or (key == NEW_BOARD and not outside) else None)
        event.setDropAction(Qt.DropAction.CopyAction)
        event.setAccepted(self.target is not None or outside)

    def dragLeaveEvent(self, event: QtGui.QDragLeaveEvent) -> None:
        self._set_drop_target(None)

    def dropEvent(self, event: QtGui.QDropEvent) -> None:
        key, mime = self.key_at(event.position().toPoint()), event.mimeData()
        board = self._browse.overview.boards.get(key) if isinstance(key, int) else None
        self._set_drop_target(None)
        accept_as_copy(event)
        if is_from_outside(mime):
            self.dropped.emit(mime, board)
        elif board:
            self._edits.add_to_board(board, dragged_ids(mime), dragged_pieces(mime))
        elif key == NEW_BOARD:  # It asks for a name, which has to wait for the drag to end.
            create = partial(self._edits.new_board, dragged_ids(mime), dragged_pieces(mime))
            QTimer.singleShot(0, self, create)

    def _set_drop_target(self, key: Hashable) -> None:
        self.target = key
        self.viewport().update()

    def _show(self) -> None:
        overview, views = self._browse.overview.latest, self._browse.views.values()
        boards = overview.boards.values()
        warnings = {
            Node(KEPT_ASIDE, _("Tags kept aside"), "tag", look="warning"): len(overview.kept_aside),
            Node(NOT_DOWNLOADED, _("Not downloaded"), "cloud"): overview.not_downloaded,
            Node(SKIPPED, _("Skipped files"), "warning-circle"): overview.skipped,
        }
        nodes = (
            Node(ALL, _("All photos"), "squares-four"),
            Node(DUPLICATES, _("Duplicates"), "copy-simple"),
            *(Node(view, view.title, view.icon) for view in views if view.sidebar),
            *(node for node, count in warnings.items() if count),
            *overview.folder_rows,
            Node(ADD_FOLDER, _("Add a folder…"), "plus", look="quiet"),
            *(Node(SearchKey(s.id), s.name, "magnifying-glass", tooltip=s.name) for s in overview.searches),
            *(Node(board.id, board.name, "bookmark-simple", tooltip=board.name) for board in boards),
            Node(NEW_BOARD, _("New board…"), "plus", look="quiet"),
        )
        counts: dict[Hashable, int] = {node.key: count for node, count in warnings.items()}
        counts[ALL] = overview.photos
        counts.update({board.id: board.photos for board in boards})
        self.show_nodes(nodes, ChainMap(counts, cast(dict, self._browse.overview.counts.folders)))
        self.updateGeometry()

    def _mark_current(self) -> None:
        state = self._navigator.state
        view = self._browse.view
        if state.filters.board is not None and view.switch:
            self._board_view = state.view
        duplicates = DUPLICATES if state.duplicates else None
        chosen: set[Hashable] = {*state.filters.folders, state.filters.board, duplicates}
        if saved := self._browse.overview.search:
            chosen = {SearchKey(saved.id)}
        self.choose((chosen - {None} or {ALL}) if view.switch else {view})


def add_board_commands(browse: BrowseContext) -> None:
    commands, edits, overview, selection = browse.commands, browse.edits, browse.overview, browse.selection
    boards = commands.submenu(lambda: browse.target_ids() is not None, _("Add to board"), "bookmark-simple")

    def list_boards() -> None:
        boards.clear()
        if (ids := browse.target_ids()) is not None:
            pieces = browse.target_pieces()
            for board in overview.boards.values():
                boards.addAction(plain_caption(board.name), partial(edits.add_to_board, board, ids, pieces))
            boards.addSeparator()
            boards.addAction(_("New board…"), partial(edits.new_board, ids, pieces))

    boards.aboutToShow.connect(list_boards)
    take_off = commands.on(
        lambda: overview.board if len(selection.ids) else None,
        _("Take off this board"),
        lambda board: edits.remove_from_board(board, selection.ids),
        "Del",
    )
    commands.add("board/photos", commands.always(_("New board…"), partial(edits.new_board, NO_IDS), "Ctrl+N"))
    commands.add("board/photos photo/keep footer/keep", boards.menuAction())
    commands.add("board/photos photo/keep", take_off)
    commands.add(
        "board/board board-row/board",
        commands.on(lambda: overview.board, _("Rename board…"), edits.rename_board),
        commands.on(lambda: overview.board, _("Delete board"), edits.delete_board),
    )


def add_search_commands(browse: BrowseContext) -> None:
    commands, navigator, overview = browse.commands, browse.navigator, browse.overview
    searches = browse.context.library.searches

    def save(state: BrowseState) -> None:
        suggestion = suggested_name(state, overview.latest, overview.counts, browse.title)
        if name := dialogs.ask_text(browse.page, _("Save this search"), _("Name of the search:"), suggestion):
            message = _("Saved the search “{name}”. It stays current as photos are added.").format(name=name)
            analysis, index = browse.photo.analysis, browse.photo.chosen
            piece = None
            if state.piece is not None and analysis is not None and index is not None:
                piece = stable_choice(analysis, index)
            query = replace(state.query(), piece=piece)
            browse.edits.apply(partial(searches.save, name, query, state.filters), message)
            navigator.replace_with(piece=piece)

    def rename(saved: SavedSearch) -> None:
        if name := dialogs.ask_text(browse.page, _("Rename search"), _("Name of the search:"), saved.name):
            message = _("Renamed the search to “{name}”.").format(name=name)
            browse.edits.apply(partial(searches.rename, saved.id, name), message)

    def delete(saved: SavedSearch) -> None:
        message = _("Deleted the search “{name}”.").format(name=saved.name)
        browse.edits.apply(partial(searches.delete, saved.id), message)

    def unsaved() -> BrowseState | None:
        return navigator.state if navigator.state.is_worth_saving and not overview.search else None

    saving = commands.on(unsaved, _("Save this search…"), save, "Ctrl+S", "push-pin")
    commands.add("search/saved heading", saving)
    commands.add(
        "search/saved search-row",
        commands.on(lambda: overview.search, _("Rename search…"), rename),
        commands.on(lambda: overview.search, _("Delete search"), delete),
    )
