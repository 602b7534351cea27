"""The grid: fetching the state's photos and showing them, and the bar under it."""

from functools import partial
from typing import cast

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QFocusEvent, QKeySequence, QResizeEvent
from PySide6.QtWidgets import QWidget

from fashion_browser.errors import ModelError
from fashion_browser.library.query import NO_FILTERS
from fashion_browser.translation import _
from fashion_browser.ui import widgets
from fashion_browser.ui.browse.context import BrowseContext, CentralView
from fashion_browser.ui.browse.describe import count_text, empty_message
from fashion_browser.ui.browse.indexing import FolderBar
from fashion_browser.ui.browse.photo_views import MatchDialog
from fashion_browser.ui.browse.result_set import ResultSet, list_photos, search_photos
from fashion_browser.ui.browse.state import GRID, BrowseState
from fashion_browser.ui.browse.tiles import LibraryTiles
from fashion_browser.ui.grid import LARGEST_THUMBNAIL, PORTRAIT, SMALLEST_THUMBNAIL, ThumbnailGrid
from fashion_browser.ui.tasks import Task, plain_sentence
from fashion_browser.ui.widgets import button, column, row

_FIRST_RESULTS, _MAX_RESULTS = 120, 2000
_SLOW_MILLISECONDS = 300


class ResultsView(CentralView):
    """The grid. It follows the state under the other views too, as the heading and exports use its photos."""

    photos_changed = Signal(object)  # The new ResultSet.
    status_changed = Signal(str)  # The count of the photos, or what a slow request is doing.

    def __init__(self, browse: BrowseContext, folders: FolderBar) -> None:
        super().__init__()
        self._browse = browse
        self._indexing = folders.indexing
        self._worker = browse.app.worker(self)
        self._limit = _FIRST_RESULTS  # How many results a search asks for. Scrolling to the end raises it.
        self._outdated = True  # The grid still shows an earlier state.
        self.photos = ResultSet(BrowseState())
        self.grid = grid = ThumbnailGrid(_("Photos"), size=128, caption_lines=2)
        grid.set_source(LibraryTiles(browse.library, self.photos))
        self._add_folder = button(_("Add a photo folder"), folders.choose, "primary", "folder-plus")
        self._clear_filters = button(_("Clear filters"), browse.navigator.clear_filters)
        self.empty = widgets.EmptyState("image", "", "", self._add_folder, self._clear_filters)
        self._stack = widgets.stack(grid, self.empty)
        self.setLayout(column(self._stack))
        self._slow_timer = QTimer(self, singleShot=True, interval=_SLOW_MILLISECONDS)
        self._slow_timer.timeout.connect(lambda: self.status_changed.emit(_("searching…")))
        grid.verticalScrollBar().valueChanged.connect(self._on_scrolled)
        grid.selection_changed.connect(self._share_selection)
        grid.activated.connect(self._search_row)
        grid.menu_requested.connect(partial(browse.commands.pop_up, "photo"))
        browse.navigator.changed.connect(self._on_state_changed)
        browse.viewed.analysed.connect(self._on_analysed)
        browse.refreshed.connect(grid.reload)
        browse.refreshed.connect(self._fetch)
        browse.commands.updated.connect(self._explain_if_empty)
        self._add_commands()

    @property
    def busy(self) -> bool:
        return self._worker.busy

    @property
    def ready(self) -> bool:
        """Whether the current state's photos are there, with their thumbnails if the grid is showing."""
        return not (self._outdated or (self.grid.isVisible() and self.grid.loading))

    def shut_down(self) -> None:
        self.grid.blockSignals(True)
        self.grid.shut_down()

    def focusInEvent(self, event: QFocusEvent) -> None:
        # As a focus proxy, the grid would hide the empty state's buttons from Tab.
        self.grid.setFocus(event.reason())

    def _on_state_changed(self) -> None:
        # Back may return to a row past the first results.
        self._limit = _FIRST_RESULTS + min(self._browse.navigator.top_row, _MAX_RESULTS)
        self._outdated = True
        self._slow_timer.start()
        self._fetch()

    def _on_analysed(self) -> None:
        if self._browse.state.photo is not None:
            self._fetch()

    def _fetch(self) -> None:
        """Fetches the state's photos on a worker. A search by photo waits for that photo's analysis."""
        state, library = self._browse.state, self._browse.library
        analysis = self._browse.viewed.analysis if state.photo is not None else None
        limit, before = self._limit, self.photos

        def fetch(task: Task) -> ResultSet:
            if state.is_search:
                return search_photos(library, state, analysis, limit)
            results = list_photos(library, state, task.progress)
            return before if results.same_listing(before) else results

        self._worker.cancel()
        if state.photo is None or analysis is not None:
            self._worker.latest(fetch, self._show, failed=self._on_failed, progress=self._on_progress)

    def _show(self, results: ResultSet) -> None:
        self._slow_timer.stop()
        if results is self.photos and not self._outdated:
            return
        self.photos = results
        self.grid.set_shape(1 if results.state.part else PORTRAIT)
        self.grid.set_source(LibraryTiles(self._browse.library, results), keep_place=not self._outdated)
        if self._outdated:
            self.grid.scroll_to(min(self._browse.navigator.top_row, len(results.ids)))
        self._outdated = False
        self.status_changed.emit(count_text(results))
        self.photos_changed.emit(results)
        self._browse.commands.update()

    def _on_progress(self, done: int, total: int) -> None:
        if self._outdated:
            self.status_changed.emit(_("comparing {done:,} of {total:,}…", done=done, total=total))

    def _on_failed(self, error: Exception) -> None:
        if self._outdated:
            self._show(ResultSet(self._browse.state, problem=plain_sentence(error) or ""))
        # A ModelError, such as words without a text encoder, would recur at every pause in typing.
        if type(error) is not ModelError:
            self._browse.app.report(error)

    def _on_scrolled(self, position: int) -> None:
        if self._outdated:
            return
        rows = self.grid.visible_rows
        self._browse.navigator.top_row = rows.start
        at_end = self.photos.has_more and rows.stop == len(self.photos.ids)
        if at_end and self._limit < _MAX_RESULTS and not self.busy:
            self._limit *= 2
            self._fetch()

    def _explain_if_empty(self) -> None:
        if self._outdated:
            return
        overview, filters = self._browse.overview, self.photos.state.filters
        has_photos, indexing = overview.photos > 0 or not overview.loaded, self._indexing.active
        self._stack.setCurrentWidget(self.grid if len(self.photos.ids) else self.empty)
        self._add_folder.setVisible(not (has_photos or indexing))
        self._clear_filters.setVisible(has_photos and filters != NO_FILTERS and filters.board is None)
        self.empty.set_message(*empty_message(self.photos, has_photos=has_photos, indexing=indexing))

    def _share_selection(self) -> None:
        if self.isHidden():
            return
        grid, ids = self.grid, self.photos.ids
        rows, current = grid.selected, grid.current
        current_id = int(ids[current]) if current is not None and grid.is_selected(current) else None
        pieces = []
        # Outside a search, only the loaded tiles' pieces are known.
        if self.photos.state.matches_pieces and len(rows) <= _MAX_RESULTS:
            tiles = cast(LibraryTiles, grid.source)
            pieces = [tiles.piece(row, grid.thumbnail(row)) for row in rows.tolist()]
        self._browse.selection.set(ids if len(rows) == len(ids) else ids[rows], current_id, pieces)

    def _search_row(self, row: int) -> None:
        self.grid.select([row])
        self._browse.find_similar()

    def _add_commands(self) -> None:
        browse, grid = self._browse, self.grid
        commands, when, selection = browse.commands, browse.commands.when, browse.selection

        def selected_result() -> int | None:
            return selection.current if browse.state.photo is not None else None

        def explain(result: int) -> None:
            MatchDialog(browse, result, selection.piece).open()

        def zoom(factor: float) -> None:
            grid.set_thumbnail_size(round(grid.thumbnail_size * factor))

        def in_grid() -> bool:
            return browse.view == GRID

        def shows_pieces() -> bool:
            state = browse.state
            return in_grid() and browse.app.model.finds_pieces and state.matches_pieces and not state.part

        def toggle_crop() -> None:
            state = browse.state.with_changes(crop=not browse.state.crop)
            browse.navigator.jump(state, browse.navigator.top_row)

        commands.add(
            "search/ask photo/find footer/find",
            when(lambda: selection.current, _("Find similar"), browse.find_similar, None, "magnifying-glass"),
            commands.on(selected_result, _("Why it matched"), explain, "Ctrl+I", "columns"),
        )
        select_all = when(in_grid, _("Select all"), grid.select_all, QKeySequence.StandardKey.SelectAll)
        commands.add("edit/select", select_all)
        commands.add("view/grid", when(in_grid, _("Larger thumbnails"), partial(zoom, 4 / 3), "Ctrl+="))
        commands.add("view/grid", when(in_grid, _("Smaller thumbnails"), partial(zoom, 3 / 4), "Ctrl+-"))
        crop = when(shows_pieces, _("Crop to the matching piece"), toggle_crop, "Ctrl+K", "crop")
        commands.add("view/grid heading", commands.ticked(crop, lambda: browse.state.crop))


_RESERVED_WIDTH = 220  # For the count and the slider.
_ICON_BUTTON_WIDTH = 32


class Footer(QWidget):
    """The selection's count and actions, and the thumbnail size."""

    def __init__(self, browse: BrowseContext, grid: ThumbnailGrid) -> None:
        super().__init__()
        self._browse, self._grid = browse, grid
        self._buttons = browse.commands.buttons("footer")
        self._status = widgets.ElidedLabel(role="muted")
        slider = widgets.slider(_("Thumbnail size"), singleStep=16, pageStep=48)
        slider.setRange(SMALLEST_THUMBNAIL, LARGEST_THUMBNAIL)
        slider.setFixedWidth(80)
        slider.setValue(grid.thumbnail_size)
        slider.valueChanged.connect(grid.set_thumbnail_size)
        grid.size_changed.connect(slider.setValue)
        self._sizer = widgets.container(row(widgets.IconLabel("squares-four", 14), slider, spacing=6))
        buttons = row(*self._buttons, spacing=2)
        self.setLayout(row(self._status, buttons, None, self._sizer, spacing=6, margin=(14, 0, 14, 0)))
        self.setFixedHeight(38)
        browse.commands.updated.connect(self._sync)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_labels()

    def _sync(self) -> None:
        """Shows each button while it applies and photos are selected."""
        count = len(self._browse.selection.ids)
        in_grid = self._browse.view == GRID
        if count:
            self._status.setText(_("{count:,} selected", count=count))
        else:
            hint = _("Double-click a photo to find similar ones. Space shows it large.")
            self._status.setText(hint if len(self._grid.source) else "")
        for tool in self._buttons:
            tool.setVisible(bool(count) and tool.isEnabled())
        self._sizer.setVisible(in_grid)
        self.setVisible(in_grid or bool(count))
        self._fit_labels()

    def _fit_labels(self) -> None:
        """Drops the buttons' labels, from the last one, as the room runs out."""
        tools = [tool for tool in self._buttons if not tool.isHidden()]
        room = self.width() - _RESERVED_WIDTH - _ICON_BUTTON_WIDTH * len(tools)
        for tool in tools:
            room -= self.fontMetrics().horizontalAdvance(tool.text()) + 8
            style = Qt.ToolButtonStyle
            tool.setToolButtonStyle(style.ToolButtonTextBesideIcon if room > 0 else style.ToolButtonIconOnly)
