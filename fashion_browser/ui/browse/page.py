"""The Browse page: builds its parts and views, lays them out and connects them."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from PySide6.QtCore import QByteArray, QMimeData, Qt, QTimer
from PySide6.QtGui import QAction, QKeyEvent, QMouseEvent, QShowEvent
from PySide6.QtWidgets import QLayout, QSplitter, QStackedWidget, QWidget

from fashion_browser.library.query import Filters
from fashion_browser.library.records import Board
from fashion_browser.translation import _
from fashion_browser.ui.browse import sidebar, state
from fashion_browser.ui.browse.boards import BoardCommands
from fashion_browser.ui.browse.canvas.page import CanvasPage
from fashion_browser.ui.browse.context import BrowseContext, CentralView
from fashion_browser.ui.browse.describe import VIEWS
from fashion_browser.ui.browse.drag_drop import PhotoReceiver, add_sharing, is_from_outside
from fashion_browser.ui.browse.exporting import ExportCommands
from fashion_browser.ui.browse.header import Heading, OfflineBanner, SearchBar
from fashion_browser.ui.browse.indexing import FolderBar, IndexingBar, MaintenanceBar, Throttle
from fashion_browser.ui.browse.panel import PhotoPanel
from fashion_browser.ui.browse.photo_views import Preview, add_side_by_side
from fashion_browser.ui.browse.results import Footer, ResultsView
from fashion_browser.ui.browse.state import CANVAS, COMPARE, GRID, MAP, NO_IDS, PHOTO_VIEWS
from fashion_browser.ui.browse.tags import add_tag_commands
from fashion_browser.ui.browse.teaching import LessonView, add_teaching
from fashion_browser.ui.menus import MENU_TITLES
from fashion_browser.ui.page import AppContext, Menus, Page
from fashion_browser.ui.tasks import Task
from fashion_browser.ui.widgets import column, container

if TYPE_CHECKING:
    from fashion_browser.ui.browse.map import MapPage

_START_POLL_MILLISECONDS = 50


class BrowsePage(Page):
    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self.browse = browse = BrowseContext(context, self)
        self.navigator = browse.navigator
        # Within a menu's section, commands stand in the order in which their parts are made here.
        self.indexing = IndexingBar(browse)
        self.folders = FolderBar(browse, self.indexing)
        self.maintenance = MaintenanceBar(browse)
        self.search_bar = SearchBar(browse)
        self.offline = OfflineBanner(browse, self.folders.locate)
        self.results = ResultsView(browse, self.folders)
        self.preview = Preview(browse, self.results.grid)
        add_tag_commands(browse)
        boards = BoardCommands(browse, self.results)
        sidebar.add_search_commands(browse)
        canvas = CanvasPage(browse)
        add_sharing(browse, self.results.grid, canvas.cutouts.copy_selected)
        self.receiver = PhotoReceiver(browse, self.folders)
        self.panel = PhotoPanel(browse, self.receiver)
        add_side_by_side(browse)
        add_teaching(browse)
        self.view_stack = ViewStack(browse, self.results, canvas)
        # These three show commands that the others have added.
        ExportCommands(browse, self.results, self.panel.view)
        self.heading = Heading(browse)
        self.footer = Footer(browse, self.results.grid)
        places = sidebar.PlacesTree(browse, boards, self.receiver, self.folders, self.maintenance)
        self.sidebar = sidebar.Sidebar(places, sidebar.FilterPanel(browse))
        self._lay_out()

        self._warmer = context.worker(self)
        self._schema = context.model.schema
        self._throttle = Throttle(browse, lambda: self.results.busy or browse.reading_overview)
        self._start_timer = QTimer(self, interval=_START_POLL_MILLISECONDS)
        self._start_timer.timeout.connect(self._start_background_work)
        self.indexing.photos_changed.connect(self._throttle.ask, Qt.ConnectionType.QueuedConnection)
        self.navigator.changed.connect(self._make_room_for_view)
        context.model_changed.connect(self._switch_model)
        self.results.status_changed.connect(self.heading.count.setText)
        self.results.photos_changed.connect(self.search_bar.show_results)
        self.search_bar.box.picture_pasted.connect(self.receiver.paste)
        self.search_bar.box.left_downwards.connect(partial(self.view_stack.focus_view, by_keyboard=True))

    def can_drop(self, mime: QMimeData) -> bool:
        return is_from_outside(mime)  # An accidental drag within the grid must not start a search.

    def drop(self, mime: QMimeData) -> None:
        self.receiver.receive(mime)

    def open(self, subject: Path | Board) -> None:
        if isinstance(subject, Board):
            self.navigator.jump(self.navigator.state.reset(filters=Filters(board=subject.id), view=CANVAS))
        else:
            self.receiver.open_paths([subject])

    def menus(self) -> Menus:
        return {menu: self.browse.commands.entries(menu) for menu in MENU_TITLES}

    def keys(self) -> Sequence[tuple[str, str]]:
        return [
            (_("Arrows, Home, End"), _("Move in the grid; with Shift, select a range")),
            (_("Ctrl+Space"), _("Add the photo to the selection, or take it out")),
            (_("Enter"), _("Find garments like the photo")),
            (_("Space"), _("Open or close the large preview")),
            (_("Esc"), _("Clear the selection, then end the search")),
            (_("+, −, 0, arrows"), _("On a photo: zoom, fit and pan")),
            (_("Shift+drag"), _("On the photo: pan")),
            (_("Enter"), _("On a zoomed photo: search for what is in view")),
            (_("Delete"), _("On a tag: remove it")),
            (_("Alt+click"), _("On a filter or a tag: leave those photos out")),
            (_("Shift+Enter"), _("In a note: start a new line")),
            (_("[, ], arrows, Enter"), _("On a canvas: select, move and open items")),
            (_("Space+drag"), _("On a canvas: pan")),
            (_("Shift+drag, Enter"), _("On the map: lasso, or select what is in view")),
        ]

    def save_state(self) -> dict[str, Any]:
        return {
            "place": state.state_to_json(self.navigator.state),
            "top_row": self.navigator.top_row,
            "thumbnail_size": self.results.grid.thumbnail_size,
            "overlay": self.panel.overlay.save_state(),
            "views": self.browse.view_settings,
            "splitters": [splitter.saveState().toBase64().toStdString() for splitter in self._splitters],
        }

    def restore_state(self, saved: dict[str, Any]) -> None:
        grid = self.results.grid
        grid.set_thumbnail_size(saved.get("thumbnail_size", grid.thumbnail_size))
        self.panel.overlay.restore_state(saved.get("overlay", {}))
        self.browse.view_settings = saved.get("views", {})
        for splitter, sizes in zip(self._splitters, saved.get("splitters", ()), strict=False):
            splitter.restoreState(QByteArray.fromBase64(sizes.encode()))
        self.navigator.jump(state.state_from_json(saved.get("place", {})), saved.get("top_row", 0))
        self.browse.read_overview()
        self._start_timer.start()

    def closing_warning(self) -> str | None:
        return None if self.browse.exports.isHidden() else _("An export is still running.")

    def shut_down(self) -> None:
        self._throttle.stop()
        self._start_timer.stop()
        self.panel.note_field.save()
        for view in self.view_stack.built.values():
            view.shut_down()
        self.indexing.indexer.close()

    def showEvent(self, event: QShowEvent) -> None:
        if not event.spontaneous():
            self.view_stack.focus_view()

    def focusNextPrevChild(self, forward: bool) -> bool:
        """Makes Tab follow the layout. Qt's order follows creation, which would put each new tag last."""
        widgets = (widget for widget in _in_layout_order(self) if not widget.focusProxy())
        stops = [widget for widget in widgets if widget.focusPolicy() & Qt.FocusPolicy.TabFocus]
        for first, second in pairwise(stops):
            QWidget.setTabOrder(first, second)
        return super().focusNextPrevChild(forward)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() != Qt.Key.Key_Escape:
            event.ignore()
        elif self.browse.selection.current is not None:
            self.results.grid.select([])
            self.browse.selection.set(NO_IDS)
        elif self.browse.view in PHOTO_VIEWS:
            self.navigator.end_search()
        else:
            self.navigator.visit_with(view=GRID, topic="")

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.BackButton:
            self.navigator.back()
        elif event.button() == Qt.MouseButton.ForwardButton:
            self.navigator.forward()

    def _lay_out(self) -> None:
        top = column(self.search_bar, self.heading, self.offline, spacing=6, margin=(14, 10, 14, 0))
        self._header = container(top)
        strips = (self.browse.exports, self.maintenance, self.folders, self.indexing)
        centre = column(self._header, self.view_stack, *strips, self.footer, spacing=0, grow=self.view_stack)
        columns = QSplitter(childrenCollapsible=False)
        for widget in (self.sidebar, container(centre), self.panel):
            columns.addWidget(widget)
        columns.setStretchFactor(1, 1)
        columns.setSizes([220, 700, 350])
        self._splitters = (columns, self.panel.splitter)
        self.browse.layers.addWidget(columns)

    def _make_room_for_view(self) -> None:
        self._header.setVisible(self.browse.view in PHOTO_VIEWS)
        self.panel.setVisible(self.browse.view in (GRID, MAP))

    def _switch_model(self) -> None:
        self.indexing.indexer.refresh()
        self.browse.viewed.start_analysis()
        if self.context.model.schema != self._schema:  # Filters by the old model's labels mean nothing now.
            self._schema = self.context.model.schema
            cleared = self.navigator.state.with_filters(categories=frozenset(), attributes=frozenset())
            self.navigator.adjust(filters=cleared.filters)
        self.browse.refreshed.emit()
        self._warm_up()

    def _start_background_work(self) -> None:
        """Starts indexing once the first grid has loaded, as it would slow that down."""
        if self.results.ready:
            self._start_timer.stop()
            self.indexing.indexer.start()
            self._warm_up()

    def _warm_up(self) -> None:
        """Loads the model and the index ahead of the first search, which reports any failure."""
        library, model = self.context.library, self.context.model

        def load(task: Task) -> None:
            model.backbone.load()
            if not task.cancelled:
                library.prepare_search()

        self._warmer.latest(load, failed=lambda _error: None)


class ViewStack(QStackedWidget):
    """The middle of the page. It shows the current view, and builds each when it is first needed."""

    def __init__(self, browse: BrowseContext, results: ResultsView, canvas: CanvasPage) -> None:
        super().__init__()
        self._browse = browse
        self._canvas = canvas
        self.built: dict[str, CentralView] = {GRID: results}
        self.addWidget(results)
        commands = browse.commands
        commands.add("view/views", *map(self._command, (*PHOTO_VIEWS, COMPARE)))
        again = commands.when(lambda: browse.view == MAP, _("Lay out the map again"), self._lay_out_map_again)
        commands.add("view/grid", again)
        browse.navigator.changed.connect(self._show_current)
        browse.refreshed.connect(lambda: self._current().refresh())
        browse.uncovered.connect(self.focus_view)

    def focus_view(self, *, by_keyboard: bool = False) -> None:
        reason = Qt.FocusReason.TabFocusReason if by_keyboard else Qt.FocusReason.OtherFocusReason
        self._current().setFocus(reason)

    def _command(self, view: str) -> QAction:
        browse = self._browse

        def target() -> state.BrowseState | None:
            start = browse.state if view in PHOTO_VIEWS else browse.state.reset()
            after = start.with_changes(view=view)
            return after if browse.can_show(view, after) else None

        action = browse.commands.on(target, _(VIEWS[view].title), browse.navigator.visit)
        return browse.commands.ticked(action, lambda: browse.view == view)

    def _current(self) -> CentralView:
        name = self._browse.view
        if name not in self.built:
            self.built[name] = self._build(name)
            self.addWidget(self.built[name])
        return self.built[name]

    def _build(self, name: str) -> CentralView:
        """Returns a view other than the grid. Those that need SciPy are imported late."""
        if name == MAP:
            from fashion_browser.ui.browse.map import MapPage

            return MapPage(self._browse)
        if name == COMPARE:
            from fashion_browser.ui.browse.comparison import ComparePage

            return ComparePage(self._browse)
        return self._canvas if name == CANVAS else LessonView(self._browse)

    def _show_current(self) -> None:
        view = self._current()
        self.setCurrentWidget(view)
        view.show_state(self._browse.state)

    def _lay_out_map_again(self) -> None:
        cast("MapPage", self.built[MAP]).lay_out_again()


def _in_layout_order(parent: QWidget | QLayout) -> Iterator[QWidget]:
    """Yields the widgets within `parent`, depth first, but no other window."""
    children: Sequence[QWidget | QLayout | None]
    if isinstance(parent, QLayout):
        items = map(parent.itemAt, range(parent.count()))
        children = [item.widget() or item.layout() for item in items if item]
    elif isinstance(parent, QSplitter):
        children = [parent.widget(index) for index in range(parent.count())]
    elif layout := parent.layout():
        children = [layout]
    else:
        children = [*parent.findChildren(QWidget, options=Qt.FindChildOption.FindDirectChildrenOnly)]
    for child in children:
        if isinstance(child, QLayout):
            yield from _in_layout_order(child)
        elif child and not child.isWindow():
            yield child
            yield from _in_layout_order(child)
