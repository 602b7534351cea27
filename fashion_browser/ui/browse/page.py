"""The Browse page: its regions, and how they follow one another."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QByteArray, QMimeData, Qt, QTimer
from PySide6.QtGui import QKeyEvent, QMouseEvent, QShowEvent
from PySide6.QtWidgets import QSplitter

from fashion_browser.translation import _
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.browse.desk.views import add_desk
from fashion_browser.ui.browse.footer.exporting import Exporting
from fashion_browser.ui.browse.footer.folders import Folders
from fashion_browser.ui.browse.footer.footer import Footer
from fashion_browser.ui.browse.footer.indexing import Indexing
from fashion_browser.ui.browse.footer.throttle import Throttle
from fashion_browser.ui.browse.footer.upkeep import Upkeep
from fashion_browser.ui.browse.header.heading import Heading
from fashion_browser.ui.browse.header.offline import OfflineBanner
from fashion_browser.ui.browse.header.search_bar import SearchBar
from fashion_browser.ui.browse.middle.middle import Middle
from fashion_browser.ui.browse.middle.preview import Preview
from fashion_browser.ui.browse.middle.reordering import Reordering
from fashion_browser.ui.browse.middle.results import Results
from fashion_browser.ui.browse.panel.commands import add_tag_commands
from fashion_browser.ui.browse.panel.panel import PhotoPanel
from fashion_browser.ui.browse.sidebar.boards import add_board_commands
from fashion_browser.ui.browse.sidebar.searches import add_search_commands
from fashion_browser.ui.browse.sidebar.sidebar import Sidebar
from fashion_browser.ui.browse.state.found import NO_IDS
from fashion_browser.ui.browse.state.keys import KEYS
from fashion_browser.ui.browse.state.place import GRID, place_from_json, place_to_json
from fashion_browser.ui.browse.tab_order import order_tab_stops
from fashion_browser.ui.browse.teaching.commands import add_teaching
from fashion_browser.ui.browse.transfer.intake import Intake
from fashion_browser.ui.browse.transfer.sharing import Sharing
from fashion_browser.ui.context import AppContext
from fashion_browser.ui.page import Menus, Page
from fashion_browser.ui.tasks import Task
from fashion_browser.ui.widgets import column, container

# Each adds its views and commands to the page.
EXTRAS: tuple[Callable[[Browse], None], ...] = (
    add_tag_commands,
    add_board_commands,
    add_search_commands,
    add_desk,
    add_teaching,
)

_STARTING_MILLISECONDS = 50


class BrowsePage(Page):
    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self.browse = browse = Browse(context, self)
        self.navigator = browse.navigator
        self.indexing = Indexing(browse)
        self.folders = Folders(browse, self.indexing)
        self.upkeep = Upkeep(browse)
        self.search_bar, self.offline = SearchBar(browse), OfflineBanner(browse, self.folders.locate)
        self.results = Results(browse, self.folders.choose)
        self.preview = Preview(browse, self.results)
        self.sharing = Sharing(browse, self.results.grid)
        self.intake = Intake(browse, self.folders.add, self.folders.choose)
        self.panel = PhotoPanel(browse, self.intake.choose_photo)
        self.reordering = Reordering(browse, self.results)
        for install in EXTRAS:
            install(browse)
        # These show the views and commands that the others have added.
        self.exporting = Exporting(browse, lambda: self.results.found.ids, self.panel.view)
        self.middle, self.heading, self.sidebar = Middle(browse), Heading(browse), Sidebar(browse)
        self.footer = Footer(browse, self.results.grid)
        self._throttle = Throttle(
            self, browse.refreshed.emit, lambda: self.results.busy or browse.outline.busy
        )
        self._starting = QTimer(self, interval=_STARTING_MILLISECONDS)
        self._warmer = context.worker(self)
        self._schema = context.model.schema
        self._arrange()
        self._connect()

    def open(self, subject: Path) -> None:
        self.intake.open([subject])

    def menus(self) -> Menus:
        return self.browse.commands.menus

    def keys(self) -> Sequence[tuple[str, str]]:
        return [(_(key), _(meaning)) for key, meaning in KEYS]

    def can_drop(self, mime: QMimeData) -> bool:
        return self.intake.accepts(mime)

    def drop(self, mime: QMimeData) -> None:
        self.intake.take(mime)

    def save_state(self) -> dict[str, Any]:
        return {
            "place": place_to_json(self.navigator.place),
            "top_row": self.navigator.trail.top_row,
            "thumbnail_size": self.results.grid.thumbnail_size,
            "overlay": self.panel.overlay.save_state(),
            "views": self.middle.save_state(),
            "splitters": [splitter.saveState().toBase64().toStdString() for splitter in self._splitters],
        }

    def restore_state(self, state: dict[str, Any]) -> None:
        grid = self.results.grid
        grid.set_thumbnail_size(state.get("thumbnail_size", grid.thumbnail_size))
        self.panel.overlay.restore_state(state.get("overlay", {}))
        self.middle.restore_state(state.get("views", {}))
        for splitter, saved in zip(self._splitters, state.get("splitters", ()), strict=False):
            splitter.restoreState(QByteArray.fromBase64(saved.encode()))
        self.navigator.jump(place_from_json(state.get("place", {})), state.get("top_row", 0))
        self.browse.outline.refresh()
        self._starting.start()

    def closing_warning(self) -> str | None:
        return None if self.browse.exports.isHidden() else _("An export is still running.")

    def shut_down(self) -> None:
        self._throttle.stop()
        self._starting.stop()
        self.panel.note_field.save()
        self.middle.shut_down()
        self.indexing.indexer.close()

    def showEvent(self, event: QShowEvent) -> None:
        if not event.spontaneous():
            self.middle.focus_view()

    def focusNextPrevChild(self, forward: bool) -> bool:
        order_tab_stops(self)
        return super().focusNextPrevChild(forward)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() != Qt.Key.Key_Escape:
            event.ignore()
        elif self.browse.selection.current is not None:
            self.results.grid.select([])
            self.browse.selection.set(NO_IDS)
        elif self.middle.view.switch:
            self.navigator.end_search()
        else:
            self.navigator.go(view=GRID, topic="")

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.BackButton:
            self.navigator.back()
        elif event.button() == Qt.MouseButton.ForwardButton:
            self.navigator.forward()

    def _arrange(self) -> None:
        top = column(self.search_bar, self.heading, self.offline, spacing=6)
        top.setContentsMargins(14, 10, 14, 0)
        self._header = container(top)
        strips = (self.browse.exports, self.upkeep, self.folders, self.indexing)
        middle = column(self._header, self.middle, *strips, self.footer, spacing=0)
        middle.setStretchFactor(self.middle, 1)
        columns = QSplitter(childrenCollapsible=False)
        for widget in (self.sidebar, container(middle), self.panel):
            columns.addWidget(widget)
        columns.setStretchFactor(1, 1)
        columns.setSizes([220, 700, 350])
        self._splitters = (columns, self.panel.splitter)
        self.browse.layers.addWidget(columns)

    def _connect(self) -> None:
        indexing, places = self.indexing, self.sidebar.places
        self.navigator.changed.connect(self._make_room)
        self.context.model_changed.connect(self._switch_model)
        self.results.shown.connect(self.heading.show_found)
        self.results.shown.connect(self.browse.commands.update)
        self.results.waiting.connect(self.heading.count.setText)
        self.search_bar.box.picture_pasted.connect(self.intake.paste)
        self.search_bar.box.left_downwards.connect(partial(self.middle.focus_view, by_keyboard=True))
        places.add_folder_requested.connect(self.folders.choose)
        places.skipped_requested.connect(indexing.show_skipped)
        places.download_requested.connect(self.upkeep.download_action.trigger)
        places.dropped.connect(self.intake.take)
        self._starting.timeout.connect(self._start_background_work)
        indexing.activity_changed.connect(lambda: self.results.set_indexing(indexing.active))
        indexing.photos_changed.connect(self._throttle.ask)

    def _make_room(self) -> None:
        self._header.setVisible(self.middle.view.switch)
        self.panel.setVisible(not self.middle.view.wide)

    def _switch_model(self) -> None:
        model = self.context.model
        self.indexing.indexer.refresh()
        self.browse.photo.analyse()
        if model.schema != self._schema:
            self._schema, filters = model.schema, self.navigator.place.filters
            self.navigator.amend(filters=replace(filters, categories=frozenset(), attributes=frozenset()))
        self.browse.refreshed.emit()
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

        self._warmer.latest(load, failed=lambda _error: None)
