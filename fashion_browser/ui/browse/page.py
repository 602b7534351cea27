"""The Browse page: its parts, and how they follow one another."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from PySide6.QtCore import QByteArray, QMimeData, Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QShowEvent
from PySide6.QtWidgets import QSplitter, QStackedLayout

from fashion_browser.library.query import Filters
from fashion_browser.ui.browse.commands.menus import KEYS, Commands
from fashion_browser.ui.browse.edits import Edits
from fashion_browser.ui.browse.exporting import Exporting
from fashion_browser.ui.browse.folders import Folders
from fashion_browser.ui.browse.footer import Footer
from fashion_browser.ui.browse.found import NO_IDS, Found
from fashion_browser.ui.browse.heading import Heading
from fashion_browser.ui.browse.indexing import Indexing
from fashion_browser.ui.browse.intake import Intake
from fashion_browser.ui.browse.navigator import Navigator
from fashion_browser.ui.browse.offline import OfflineBanner
from fashion_browser.ui.browse.panel.panel import PhotoPanel
from fashion_browser.ui.browse.place import place_from_json, place_to_json
from fashion_browser.ui.browse.preview import Preview
from fashion_browser.ui.browse.results import Results
from fashion_browser.ui.browse.search_bar import SearchBar
from fashion_browser.ui.browse.sharing import Sharing
from fashion_browser.ui.browse.sidebar.sidebar import Sidebar
from fashion_browser.ui.browse.tab_order import order_tab_stops
from fashion_browser.ui.browse.throttle import Throttle
from fashion_browser.ui.context import AppContext
from fashion_browser.ui.page import Menus, Page
from fashion_browser.ui.tasks import Task
from fashion_browser.ui.widgets import column, container

_STARTING_MILLISECONDS = 50


class BrowsePage(Page):
    results_shown = Signal()  # Of a search.

    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self.navigator = navigator = Navigator(self)
        self.edits = Edits(context, self)
        self.indexing, self.exporting = Indexing(context), Exporting(context)
        self.folders = Folders(context, self.indexing)
        self.offline = OfflineBanner(self.folders.locate)
        self.intake = Intake(context, navigator, self, self.add_folder)
        self.sidebar = Sidebar(context, navigator, self.edits)
        self.places, self.filters = self.sidebar.places, self.sidebar.filters
        self.search_bar, self.heading = SearchBar(context, navigator), Heading(navigator)
        self.panel = PhotoPanel(context, navigator, self.edits, self.intake.choose_photo)
        self.results = Results(context, navigator, self.panel.subject, self.folders.choose)
        self.sharing = Sharing(context, self.results)
        self.footer, self.preview = Footer(self.results.grid), Preview(context, self.results)
        self._commands = Commands(self)
        self._throttle = Throttle(self, self._refresh, lambda: self.results.busy or self.sidebar.busy)
        self._starting = QTimer(self, interval=_STARTING_MILLISECONDS)
        self._warmer = context.worker(self)
        self._schema = context.model.schema
        self._arrange()
        self._connect()

    def open(self, subject: Path) -> None:
        self.intake.open([subject])

    def add_folder(self, folder: Path) -> None:
        self.folders.add(folder)

    def show_preview(self) -> None:
        if self.results.current is not None:
            self._layers.setCurrentWidget(self.preview)
            self.preview.show_current()

    def start_typing(self) -> None:
        self.preview.dismiss()
        self.search_bar.box.setFocus()
        self.search_bar.box.selectAll()

    def menus(self) -> Menus:
        return self._commands.menus

    def keys(self) -> Sequence[tuple[str, str]]:
        return KEYS

    def can_drop(self, mime: QMimeData) -> bool:
        return self.intake.accepts(mime)

    def drop(self, mime: QMimeData) -> None:
        self.intake.take(mime)

    def save_state(self) -> dict[str, Any]:
        return {
            "place": place_to_json(self.navigator.place),
            "top_row": self.navigator.top_row,
            "thumbnail_size": self.results.grid.thumbnail_size,
            "overlay": self.panel.overlay.save_state(),
            "splitters": [splitter.saveState().toBase64().toStdString() for splitter in self._splitters],
        }

    def restore_state(self, state: dict[str, Any]) -> None:
        grid = self.results.grid
        grid.set_thumbnail_size(state.get("thumbnail_size", grid.thumbnail_size))
        self.panel.overlay.restore_state(state.get("overlay", {}))
        for splitter, saved in zip(self._splitters, state.get("splitters", ()), strict=False):
            splitter.restoreState(QByteArray.fromBase64(saved.encode()))
        self.navigator.arrive(place_from_json(state.get("place", {})), state.get("top_row", 0))
        self.sidebar.refresh()
        self._starting.start()

    def closing_warning(self) -> str | None:
        return None if self.exporting.isHidden() else "An export is still running."

    def shut_down(self) -> None:
        self._throttle.stop()
        self._starting.stop()
        self.results.grid.blockSignals(True)
        self.results.grid.shut_down()
        self.indexing.indexer.close()

    def showEvent(self, event: QShowEvent) -> None:
        if not event.spontaneous():
            self.results.grid.setFocus()

    def focusNextPrevChild(self, forward: bool) -> bool:
        order_tab_stops(self)
        return super().focusNextPrevChild(forward)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() != Qt.Key.Key_Escape:
            event.ignore()
        elif self.results.current is not None:
            self.results.grid.select([])
        else:
            self.navigator.end_search()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.BackButton:
            self.navigator.back()
        elif event.button() == Qt.MouseButton.ForwardButton:
            self.navigator.forward()

    def _arrange(self) -> None:
        top = column(self.search_bar, self.heading, self.offline, spacing=6)
        top.setContentsMargins(14, 10, 14, 0)
        middle = container(
            column(top, self.results, self.exporting, self.folders, self.indexing, self.footer, spacing=0)
        )
        columns = QSplitter(childrenCollapsible=False)
        for widget in (self.sidebar, middle, self.panel):
            columns.addWidget(widget)
        columns.setStretchFactor(1, 1)
        columns.setSizes([220, 700, 350])
        self._splitters = (columns, self.panel.splitter)
        self._layers = QStackedLayout(self)
        self._layers.addWidget(columns)
        self._layers.addWidget(self.preview)

    def _connect(self) -> None:
        grid, indexing, commands = self.results.grid, self.indexing, self._commands
        self.navigator.changed.connect(self._arrive)
        self.context.library_changed.connect(self._refresh)
        self.context.model_changed.connect(self._switch_model)
        grid.selection_changed.connect(self._follow_selection)
        grid.activated.connect(lambda row: self.navigator.search_photo(int(self.results.found.ids[row])))
        grid.preview_requested.connect(self.show_preview)
        grid.menu_requested.connect(commands.photos.pop_up)
        self.results.shown.connect(self._show_found)
        self.results.waiting.connect(self.heading.count.setText)
        self.panel.subject.changed.connect(commands.update)
        self.panel.subject.failed.connect(self._give_up_query)
        self.preview.closed.connect(self._close_preview)
        self.search_bar.box.picture_pasted.connect(self.intake.paste)
        self.search_bar.box.left_downwards.connect(lambda: grid.setFocus(Qt.FocusReason.TabFocusReason))
        self.places.add_folder_requested.connect(self.folders.choose)
        self.places.skipped_requested.connect(indexing.show_skipped)
        self.places.menu_requested.connect(commands.pop_up_for_shelf)
        self.exporting.running_changed.connect(commands.update)
        self.sidebar.shelves_changed.connect(self._follow_library_state)
        self.folders.added.connect(self._show_new_folder)
        self._starting.timeout.connect(self._start_background_work)
        indexing.activity_changed.connect(self._follow_library_state)
        indexing.photos_changed.connect(self._throttle.ask)

    def _arrive(self) -> None:
        place = self.navigator.place
        self.preview.dismiss()
        self.panel.follow(NO_IDS, None)
        self.results.arrive()
        self._follow_library_state()
        self.indexing.indexer.prefer(next(iter(place.filters.folders), None))

    def _follow_selection(self) -> None:
        self.panel.follow(self.results.selected, self.results.current)
        self._commands.update()

    def _show_found(self, found: Found) -> None:
        self.heading.show_found(found)
        if found.place.is_search:
            self.results_shown.emit()

    def _close_preview(self) -> None:
        self._layers.setCurrentIndex(0)
        self.results.grid.setFocus()

    def _give_up_query(self, error: Exception) -> None:
        if self.navigator.place.photo is not None:
            self.navigator.give_up_photo()
            self.context.report(error)

    def _show_new_folder(self, folder: Path) -> None:
        # The only folder needs no filter, which would go on to hide those added later from searches.
        folders = frozenset({folder} if self.places.shelves.photos else ())
        self.navigator.visit(replace(self.navigator.place.without_search(), filters=Filters(folders=folders)))

    def _refresh(self) -> None:
        self.results.refresh()
        self.panel.tags.reload()
        self.sidebar.refresh()
        self._commands.update()

    def _follow_library_state(self) -> None:
        self.heading.show_place(self.places.board)
        self.offline.show_folder(self.places.offline_folder)
        self.results.set_library_state(
            has_photos=self.places.shelves.photos > 0, indexing=self.indexing.active
        )
        self._commands.update()

    def _switch_model(self) -> None:
        model = self.context.model
        self.indexing.indexer.refresh()
        self.panel.subject.analyse()
        if model.schema != self._schema:
            self._schema, filters = model.schema, self.navigator.place.filters
            self.navigator.amend(filters=replace(filters, categories=frozenset(), attributes=frozenset()))
        self._refresh()
        self._warm_up()

    def _start_background_work(self) -> None:
        """Once the first grid is there, which it would slow down."""
        if self.results.ready:
            self._starting.stop()
            self.indexing.indexer.start()
            self._warm_up()

    def _warm_up(self) -> None:
        """Spares the first dropped photo the wait. What fails here fails again then, with a message."""
        library, model = self.context.library, self.context.model

        def load(task: Task) -> None:
            model.backbone.load()
            if not task.cancelled:
                library.prepare_search()

        self._warmer.latest(load, failed=lambda _: None)
