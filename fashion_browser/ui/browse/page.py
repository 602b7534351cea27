"""The Browse page: builds its regions and views, lays them out and connects them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QByteArray, QMimeData, Qt, QTimer
from PySide6.QtGui import QAction, QKeyEvent, QMouseEvent, QShowEvent
from PySide6.QtWidgets import QLayout, QSplitter, QStackedWidget, QWidget

from fashion_browser.library.query import Filters
from fashion_browser.library.records import Board
from fashion_browser.translation import _
from fashion_browser.ui.browse.canvas.page import add_canvas
from fashion_browser.ui.browse.context import BrowseContext
from fashion_browser.ui.browse.cutouts import CutoutActions
from fashion_browser.ui.browse.drag_drop import PhotoReceiver, PhotoSender, is_from_outside
from fashion_browser.ui.browse.exporting import ExportActions
from fashion_browser.ui.browse.footer import Footer
from fashion_browser.ui.browse.header import Heading, OfflineBanner, SearchBar
from fashion_browser.ui.browse.indexing import FolderBar, IndexingBar, MaintenanceBar, Throttle
from fashion_browser.ui.browse.navigation import CentralView, ViewSpec
from fashion_browser.ui.browse.panel.panel import PhotoPanel
from fashion_browser.ui.browse.panel.tags import add_tag_commands
from fashion_browser.ui.browse.preview import Preview, add_side_by_side
from fashion_browser.ui.browse.results import Reordering, ResultsView
from fashion_browser.ui.browse.sidebar.sidebar import Sidebar, add_board_commands, add_search_commands
from fashion_browser.ui.browse.state import CANVAS, GRID, NO_IDS, BrowseState, state_from_json, state_to_json
from fashion_browser.ui.browse.teaching import add_teaching
from fashion_browser.ui.page import AppContext, Menus, Page
from fashion_browser.ui.tasks import Task
from fashion_browser.ui.widgets import column, container

if TYPE_CHECKING:
    from fashion_browser.ui.browse.map import MapPage


_STARTING_MILLISECONDS = 50


class BrowsePage(Page):
    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self.browse = browse = BrowseContext(context, self)
        self.navigator = browse.navigator
        self.indexing = IndexingBar(browse)
        self.folders = FolderBar(browse, self.indexing)
        self.maintenance = MaintenanceBar(browse)
        self.search_bar, self.offline = SearchBar(browse), OfflineBanner(browse, self.folders.locate)
        self.results = ResultsView(browse, self.folders.choose)
        self.preview = Preview(browse, self.results)
        self.cutouts = CutoutActions(browse)
        self.outgoing = PhotoSender(browse, self.results.grid, self.cutouts.copy_selected)
        self.incoming = PhotoReceiver(browse, self.folders.add, self.folders.choose)
        self.panel = PhotoPanel(browse, self.incoming.choose_photo)
        self.reordering = Reordering(browse, self.results)
        for install in (add_tag_commands, add_board_commands, add_search_commands):
            install(browse)
        add_desk(browse, self.cutouts)
        add_teaching(browse)
        # These show the views and commands that the others have added.
        self.exporting = ExportActions(browse, lambda: self.results.found, self.panel.view)
        self.view_stack, self.heading, self.sidebar = ViewStack(browse), Heading(browse), Sidebar(browse)
        self.footer = Footer(browse, self.results.grid)
        self._throttle = Throttle(
            self, browse.refreshed.emit, lambda: self.results.busy or browse.overview.busy
        )
        self._starting = QTimer(self, interval=_STARTING_MILLISECONDS)
        self._warmer = context.worker(self)
        self._schema = context.model.schema
        self._lay_out()
        self._connect()

    def open(self, subject: Path | Board) -> None:
        if isinstance(subject, Board):
            self.navigator.jump(self.navigator.state.reset(filters=Filters(board=subject.id), view=CANVAS))
        else:
            self.incoming.open([subject])

    def menus(self) -> Menus:
        return self.browse.commands.menus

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

    def can_drop(self, mime: QMimeData) -> bool:
        return is_from_outside(mime)  # An accidental drag within the grid must not start a search.

    def drop(self, mime: QMimeData) -> None:
        self.incoming.take(mime)

    def save_state(self) -> dict[str, Any]:
        return {
            "place": state_to_json(self.navigator.state),
            "top_row": self.navigator.top_row,
            "thumbnail_size": self.results.grid.thumbnail_size,
            "overlay": self.panel.overlay.save_state(),
            "views": self.view_stack.save_state(),
            "splitters": [splitter.saveState().toBase64().toStdString() for splitter in self._splitters],
        }

    def restore_state(self, saved: dict[str, Any]) -> None:
        grid = self.results.grid
        grid.set_thumbnail_size(saved.get("thumbnail_size", grid.thumbnail_size))
        self.panel.overlay.restore_state(saved.get("overlay", {}))
        self.view_stack.restore_state(saved.get("views", {}))
        for splitter, sizes in zip(self._splitters, saved.get("splitters", ()), strict=False):
            splitter.restoreState(QByteArray.fromBase64(sizes.encode()))
        self.navigator.jump(state_from_json(saved.get("place", {})), saved.get("top_row", 0))
        self.browse.overview.refresh()
        self._starting.start()

    def closing_warning(self) -> str | None:
        return None if self.browse.exports.isHidden() else _("An export is still running.")

    def shut_down(self) -> None:
        self._throttle.stop()
        self._starting.stop()
        self.panel.note_field.save()
        self.view_stack.shut_down()
        self.indexing.indexer.close()

    def showEvent(self, event: QShowEvent) -> None:
        if not event.spontaneous():
            self.view_stack.focus_view()

    def focusNextPrevChild(self, forward: bool) -> bool:
        order_tab_stops(self)
        return super().focusNextPrevChild(forward)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() != Qt.Key.Key_Escape:
            event.ignore()
        elif self.browse.selection.current is not None:
            self.results.grid.select([])
            self.browse.selection.set(NO_IDS)
        elif self.browse.view.switch:
            self.navigator.end_search()
        else:
            self.navigator.go(view=GRID, topic="")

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

    def _connect(self) -> None:
        indexing, places = self.indexing, self.sidebar.places
        self.navigator.changed.connect(self._fit_view)
        self.context.model_changed.connect(self._switch_model)
        self.results.shown.connect(self.heading.show_found)
        self.results.shown.connect(self.search_bar.show_found)
        self.results.shown.connect(self.browse.commands.update)
        self.results.waiting.connect(self.heading.count.setText)
        self.search_bar.box.picture_pasted.connect(self.incoming.paste)
        self.search_bar.box.left_downwards.connect(partial(self.view_stack.focus_view, by_keyboard=True))
        places.add_folder_requested.connect(self.folders.choose)
        places.skipped_requested.connect(indexing.show_skipped)
        places.download_requested.connect(self.maintenance.download_action.trigger)
        places.dropped.connect(self.incoming.take)
        self._starting.timeout.connect(self._start_background_work)
        indexing.activity_changed.connect(lambda: self.results.set_indexing(indexing.active))
        indexing.photos_changed.connect(self._throttle.ask)

    def _fit_view(self) -> None:
        self._header.setVisible(self.browse.view.switch)
        self.panel.setVisible(not self.browse.view.wide)

    def _switch_model(self) -> None:
        model = self.context.model
        self.indexing.indexer.refresh()
        self.browse.photo.analyse()
        if model.schema != self._schema:
            self._schema = model.schema
            filters = replace(self.navigator.state.filters, categories=frozenset(), attributes=frozenset())
            self.navigator.replace_with(filters=filters)
        self.browse.refreshed.emit()
        self._warm_up()

    def _start_background_work(self) -> None:
        """Starts indexing once the first grid has loaded, as it would slow that down."""
        if self.results.ready:
            self._starting.stop()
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

    def __init__(self, browse: BrowseContext) -> None:
        super().__init__()
        self._browse = browse
        self._saved: dict[str, Any] = {}
        self.built: dict[str, CentralView] = {}
        self._widget(browse.views[GRID])
        listed = [view for view in browse.views.values() if view.listed]
        browse.commands.add("view/views", *map(self._command, listed))
        browse.navigator.changed.connect(self._show_current)
        browse.refreshed.connect(lambda: self._widget(self._browse.view).refresh())
        browse.uncovered.connect(self.focus_view)

    def focus_view(self, *, by_keyboard: bool = False) -> None:
        reason = Qt.FocusReason.TabFocusReason if by_keyboard else Qt.FocusReason.OtherFocusReason
        self._widget(self._browse.view).setFocus(reason)

    def save_state(self) -> dict[str, Any]:
        return self._saved | {name: widget.save_state() for name, widget in self.built.items()}

    def restore_state(self, saved: dict[str, Any]) -> None:
        self._saved = saved

    def shut_down(self) -> None:
        for widget in self.built.values():
            widget.shut_down()

    def _command(self, view: ViewSpec) -> QAction:
        commands, navigator = self._browse.commands, self._browse.navigator

        def target() -> BrowseState | None:
            state = (navigator.state.changed if view.switch else navigator.state.reset)(view=view.name)
            return state if view.applies(state) else None

        action = commands.on(target, view.title, navigator.visit)
        return commands.ticked(action, lambda: self._browse.view is view)

    def _widget(self, view: ViewSpec) -> CentralView:
        if view.name not in self.built:
            widget = self.built[view.name] = view.build()
            self.addWidget(widget)
            widget.restore_state(self._saved.get(view.name, {}))
        return self.built[view.name]

    def _show_current(self) -> None:
        widget = self._widget(self._browse.view)
        self.setCurrentWidget(widget)
        widget.show_state(self._browse.navigator.state)


def add_desk(browse: BrowseContext, cutouts: CutoutActions) -> None:
    """Adds the canvas, map, comparison and side-by-side views. Those that need SciPy are imported late."""

    @cache
    def build_map() -> "MapPage":
        from fashion_browser.ui.browse.map import MapPage

        return MapPage(browse)

    def build_comparison() -> CentralView:
        from fashion_browser.ui.browse.comparison import ComparePage

        return ComparePage(browse)

    def has_map(state: BrowseState) -> bool:
        return not (state.is_search or state.duplicates)

    add_canvas(browse, cutouts)
    browse.views.add(ViewSpec("map", _("Map"), "map-trifold", build_map, has_map, switch=True))
    browse.views.add(ViewSpec("compare", _("Compare"), "scales", build_comparison, sidebar=True, wide=True))
    again = browse.commands.when(
        lambda: browse.view.name == "map", _("Lay out the map again"), lambda: build_map().arrange_again()
    )
    browse.commands.add("view/grid", again)
    add_side_by_side(browse)


def order_tab_stops(page: QWidget) -> None:
    """Makes Tab follow the layout. Qt's order follows creation, which would put each new tag last."""
    stops = [widget for widget in _descendants(page) if widget.focusPolicy() & Qt.FocusPolicy.TabFocus]
    for first, second in pairwise(widget for widget in stops if not widget.focusProxy()):
        QWidget.setTabOrder(first, second)


def _descendants(parent: QWidget) -> Iterator[QWidget]:
    for child in _children(parent):
        if child and not child.isWindow():
            yield child
            yield from _descendants(child)


def _children(parent: QWidget) -> Iterable[QWidget | None]:
    if isinstance(parent, QSplitter):
        return map(parent.widget, range(parent.count()))
    if layout := parent.layout():
        return _widgets_in(layout)
    return parent.findChildren(QWidget, options=Qt.FindChildOption.FindDirectChildrenOnly)


def _widgets_in(layout: QLayout) -> Iterator[QWidget]:
    for item in filter(None, map(layout.itemAt, range(layout.count()))):
        if widget := item.widget():
            yield widget
        elif inner := item.layout():
            yield from _widgets_in(inner)
