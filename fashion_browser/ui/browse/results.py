"""The grid of results: fetching them, the grid's commands, reordering a board, and “Why it matched”."""

from collections.abc import Callable
from functools import partial
from typing import cast

import numpy as np
from PySide6.QtCore import QEvent, QObject, QTimer, Signal
from PySide6.QtGui import QDropEvent, QFocusEvent, QKeySequence
from PySide6.QtWidgets import QGridLayout, QProgressBar, QVBoxLayout, QWidget

from fashion_browser.errors import ModelError
from fashion_browser.inference.analysis import Analysis
from fashion_browser.library.query import NO_FILTERS
from fashion_browser.library.records import Board, PieceRef
from fashion_browser.translation import N_, _
from fashion_browser.ui import widgets
from fashion_browser.ui.browse.context import BrowseContext
from fashion_browser.ui.browse.describe import empty_message
from fashion_browser.ui.browse.drag_drop import IDS_FORMAT, dragged_ids
from fashion_browser.ui.browse.navigation import CentralView, Pieces, ViewSpec
from fashion_browser.ui.browse.open_photo import AnalysedPhotoView, ViewedPhoto
from fashion_browser.ui.browse.state import GRID, BrowseState, ResultSet, fetch_results
from fashion_browser.ui.browse.tiles import LibraryTiles
from fashion_browser.ui.dialogs import Dialog
from fashion_browser.ui.grid.view import PORTRAIT, ThumbnailGrid
from fashion_browser.ui.page import AppContext, accept_as_copy, plain_sentence
from fashion_browser.ui.tasks import Task
from fashion_browser.ui.widgets import TextLabel, button, column, container, named, row
from fashion_browser.wording import comma_list, label_text, label_title, percent

_FIRST_RESULTS, _MAX_RESULTS = 120, 2000
_SLOW_MILLISECONDS = 300


class ResultsView(CentralView):
    """The grid. It follows the state under the other views too, as the heading and exports use it."""

    shown = Signal(object)  # A ResultSet.
    waiting = Signal(str)  # What a slow request is doing.

    def __init__(self, browse: BrowseContext, add_folder: Callable[[], object]) -> None:
        super().__init__()
        self._browse, self._context, self._navigator = browse, browse.context, browse.navigator
        self._worker = browse.context.worker(self)
        self._count = _FIRST_RESULTS
        self._outdated = True  # The grid still shows an earlier state.
        self._indexing = False
        self.found = ResultSet(BrowseState())
        self.grid = grid = ThumbnailGrid(_("Photos"), size=128, caption_lines=2)
        self.empty = EmptyGrid(add_folder, browse.navigator.clear_filters)
        self._stack = widgets.stack(grid, self.empty)
        self.setLayout(column(self._stack))
        grid.set_source(LibraryTiles(browse.context.library, self.found))
        self._slow = QTimer(self, singleShot=True, interval=_SLOW_MILLISECONDS)
        self._slow.timeout.connect(lambda: self.waiting.emit(_("searching…")))
        grid.verticalScrollBar().valueChanged.connect(self._on_scrolled)
        grid.selection_changed.connect(self._publish_selection)
        grid.activated.connect(self._activate)
        grid.menu_requested.connect(partial(browse.commands.pop_up, "photo"))
        browse.navigator.changed.connect(self._on_state_changed)
        browse.refreshed.connect(self._reload)
        browse.overview.changed.connect(self._explain_emptiness)
        browse.photo.analysed.connect(self._on_analysed)
        view = ViewSpec(GRID, _("Grid"), "squares-four", lambda: self, lambda _state: True, switch=True)
        browse.views.add(view)
        add_grid_commands(browse, grid)

    @property
    def busy(self) -> bool:
        return self._worker.busy

    @property
    def ready(self) -> bool:
        return not (self._outdated or (self.grid.isVisible() and self.grid.loading))

    def set_indexing(self, indexing: bool) -> None:
        self._indexing = indexing
        self._explain_emptiness()

    def shut_down(self) -> None:
        self.grid.blockSignals(True)
        self.grid.shut_down()

    def focusInEvent(self, event: QFocusEvent) -> None:
        # As a focus proxy, the grid would hide the empty state's buttons from Tab.
        self.grid.setFocus(event.reason())

    def _on_state_changed(self) -> None:
        # Back may return to a row past the first results.
        self._count = _FIRST_RESULTS + min(self._navigator.top_row, _MAX_RESULTS)
        self._outdated = True
        self._slow.start()
        self._fetch()

    def _reload(self) -> None:
        self.grid.reload()
        self._fetch()

    def _publish_selection(self) -> None:
        rows, current, ids = self.grid.selected, self.grid.current, self.found.ids
        if not self.isHidden():
            chosen = int(ids[current]) if current is not None and self.grid.is_selected(current) else None
            selected = ids if len(rows) == len(ids) else ids[rows]
            self._browse.selection.set(selected, chosen, self._pieces(rows))

    def _pieces(self, rows: np.ndarray) -> Pieces:
        """Returns the rows' matching pieces. Outside a search, only the loaded tiles' pieces are known."""
        tiles = cast(LibraryTiles, self.grid.source)
        if not self.found.state.matches_pieces or len(rows) > _MAX_RESULTS:
            return ()
        return [tiles.piece(row, self.grid.thumbnail(row)) for row in rows.tolist()]

    def _activate(self, row: int) -> None:
        self.grid.select([row])
        self._browse.find_similar()

    def _on_analysed(self) -> None:
        if self._navigator.state.photo is not None:
            self._fetch()

    def _fetch(self) -> None:
        """Fetches the state's photos. A search by photo waits for that photo's analysis."""
        state, count, library = self._navigator.state, self._count, self._context.library
        analysis = self._browse.photo.analysis if state.photo is not None else None
        before = self.found

        def fetch(task: Task) -> ResultSet:
            found = fetch_results(library, state, analysis, count, task.progress)
            return before if found.same_listing(before) else found

        self._worker.cancel()
        if state.photo is None or analysis is not None:
            self._worker.latest(fetch, self._show, failed=self._on_failed, progress=self._progress)

    def _progress(self, done: int, total: int) -> None:
        if self._outdated:
            self.waiting.emit(_("comparing {done:,} of {total:,}…").format(done=done, total=total))

    def _on_failed(self, error: Exception) -> None:
        if self._outdated:
            self._show(ResultSet(self._navigator.state, problem=plain_sentence(error) or ""))
        # A ModelError, such as words without a text encoder, would recur at every pause in typing.
        if type(error) is not ModelError:
            self._context.report(error)

    def _show(self, found: ResultSet) -> None:
        self._slow.stop()
        if found is self.found and not self._outdated:
            return
        self.found, outdated, top_row = found, self._outdated, self._navigator.top_row
        self.grid.set_shape(1 if found.state.part else PORTRAIT)
        self.grid.set_source(LibraryTiles(self._context.library, found), keep_place=not outdated)
        if outdated:
            self.grid.scroll_to(min(top_row, len(found.ids)))
        self._outdated = False
        self._explain_emptiness()
        self.shown.emit(found)

    def _on_scrolled(self, position: int) -> None:
        if self._outdated:
            return
        rows = self.grid.visible_rows
        self._navigator.top_row = rows.start
        at_end = self.found.more and rows.stop == len(self.found.ids)
        if at_end and self._count < _MAX_RESULTS and not self.busy:
            self._count *= 2
            self._fetch()

    def _explain_emptiness(self) -> None:
        if not self._outdated:
            overview = self._browse.overview.latest
            self._stack.setCurrentWidget(self.grid if len(self.found.ids) else self.empty)
            has_photos = overview.photos > 0 or not overview.loaded
            self.empty.explain(self.found, has_photos=has_photos, indexing=self._indexing)


class EmptyGrid(widgets.EmptyState):
    def __init__(self, add_folder: Callable[[], object], clear_filters: Callable[[], object]) -> None:
        add = button(_("Add a photo folder"), add_folder, "primary", "folder-plus")
        clear = button(_("Clear filters"), clear_filters)
        super().__init__("image", "", "", add, clear)
        self._add, self._clear = add, clear

    def explain(self, found: ResultSet, *, has_photos: bool, indexing: bool) -> None:
        filters = found.state.filters
        self._add.setVisible(not (has_photos or indexing))
        self._clear.setVisible(has_photos and filters != NO_FILTERS and filters.board is None)
        self.set_message(*empty_message(found, has_photos=has_photos, indexing=indexing))


def add_grid_commands(browse: BrowseContext, grid: ThumbnailGrid) -> None:
    commands, navigator, selection = browse.commands, browse.navigator, browse.selection

    def result() -> int | None:
        return selection.current if navigator.state.photo is not None else None

    def explain(result: int) -> None:
        MatchDialog(browse.context, browse.page, navigator.state, result, selection.piece).open()

    def zoom(factor: float) -> None:
        grid.set_thumbnail_size(round(grid.thumbnail_size * factor))

    def in_grid() -> bool:
        return browse.view.name == GRID

    when, keys = commands.when, QKeySequence.StandardKey
    commands.add(
        "search/ask photo/find footer/find",
        when(lambda: selection.current, _("Find similar"), browse.find_similar, None, "magnifying-glass"),
        commands.on(result, _("Why it matched"), explain, "Ctrl+I", "columns"),
    )
    commands.add("edit/select", when(in_grid, _("Select all"), grid.select_all, keys.SelectAll))
    commands.add("view/grid", when(in_grid, _("Larger thumbnails"), partial(zoom, 4 / 3), "Ctrl+="))
    commands.add("view/grid", when(in_grid, _("Smaller thumbnails"), partial(zoom, 3 / 4), "Ctrl+-"))

    def shows_pieces() -> bool:
        state = navigator.state
        return in_grid() and browse.context.model.finds_pieces and state.matches_pieces and not state.part

    def switch_crop() -> None:
        navigator.jump(navigator.state.changed(crop=not navigator.state.crop), navigator.top_row)

    crop = commands.when(shows_pieces, _("Crop to the matching piece"), switch_crop, "Ctrl+K", "crop")
    commands.add("view/grid heading", commands.ticked(crop, lambda: navigator.state.crop))


_SCROLL_MARGIN = 32


class Reordering(QObject):
    """Reorders a board's grid, by dragging or from the keyboard."""

    def __init__(self, browse: BrowseContext, results: ResultsView) -> None:
        super().__init__(results)
        self._browse, self._results, self._grid = browse, results, results.grid
        self._grid.viewport().setAcceptDrops(True)
        self._grid.viewport().installEventFilter(self)
        grid, move = self._grid, self._move_before
        when = partial(browse.commands.when, lambda: self._board and len(grid.selected))
        earlier = when(_("Move earlier"), lambda: move(max(grid.selected[0] - 1, 0)), "Alt+Shift+Left")
        later = when(_("Move later"), lambda: move(grid.selected[-1] + 2), "Alt+Shift+Right")
        browse.commands.add("board/order", earlier, later)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.DragLeave:
            self._grid.mark_gap(None)
        if not (isinstance(event, QDropEvent) and self._board and event.mimeData().hasFormat(IDS_FORMAT)):
            return False
        point = event.position().toPoint()
        row = self._grid.mark_gap(point)
        accept_as_copy(event)
        if event.type() == QEvent.Type.Drop:
            self._grid.mark_gap(None)
            self._move_before(row or 0, dragged_ids(event.mimeData()))
        else:
            widgets.scroll_near_edge(self._grid, point, _SCROLL_MARGIN)
        return True

    @property
    def _board(self) -> Board | None:
        in_order = self._results.found.state.in_board_order and not self._results.isHidden()
        return self._browse.overview.board if in_order else None

    def _move_before(self, row: int, ids: np.ndarray | None = None) -> None:
        shown, boards = self._results.found.ids, self._browse.context.library.boards
        moved, before = self._browse.selection.ids if ids is None else ids, shown[row : row + 1].tolist()
        if board := self._board:
            self._browse.edits.apply(partial(boards.reorder, board.id, moved, *before))


_ASPECTS = {"overall": N_("Overall"), "cut": N_("Cut"), "colour": N_("Colour"), "print": N_("Print")}
_Match = tuple[list[tuple[str, float]], tuple[str, ...]]  # Similarities by name, and the shared tags.


class MatchDialog(Dialog):
    """“Why it matched”: the query and a result side by side, with their similarities."""

    def __init__(
        self, context: AppContext, parent: QWidget, state: BrowseState, result: int, piece: PieceRef | None
    ) -> None:
        sides, self._rows = row(spacing=16), QGridLayout()
        super().__init__(parent, _("Why it matched"), sides)
        self._context, self._state = context, state
        self._worker = context.worker(self)
        names = _("Your photo"), _("The result")
        self.views = [AnalysedPhotoView(name, ViewedPhoto(context, self)) for name in names]
        self.similarities: dict[str, QProgressBar] = {}
        self.shared = TextLabel(wrap=True)
        self._rows.setVerticalSpacing(10)
        self._rows.setColumnStretch(1, 1)
        scores_title = TextLabel(_("Similarity"), "section")
        tags_title = TextLabel(_("Shared tags"), "section")
        centre = container(column(None, scores_title, self._rows, 16, tags_title, self.shared, None))
        centre.setFixedWidth(220)
        for view in self.views:
            sides.addLayout(self._side(view), 1)
        sides.insertWidget(1, centre)
        self.views[0].photo.show_query(state)
        self.views[1].photo.show(result, piece)
        self.resize(parent.window().size() * 0.88)
        self.buttons.setFocus()

    def _side(self, view: AnalysedPhotoView) -> QVBoxLayout:
        photo, name = view.photo, widgets.ElidedLabel(role="muted")
        photo.changed.connect(lambda: name.setText(photo.decoded.name if photo.decoded else ""))
        photo.analysed.connect(self._compare)
        photo.failed.connect(self._context.report)
        return column(row(TextLabel(view.accessibleName(), "heading"), name, None), view)

    def _compare(self) -> None:
        first, second = (view.photo.shown for view in self.views)
        if first and second:
            by_print = self._state.query(self.views[0].photo.analysis).goes_by_print
            self._worker.latest(lambda _task: self._measure(first, second, by_print), self._show)

    def _measure(self, first: Analysis, second: Analysis, by_print: bool) -> _Match:
        """The first similarity is the one that was searched by, so it agrees with the grid."""
        found, state = self._context.library.compare(first, second), self._state
        scores = {"overall": found.overall, "cut": found.cut, "colour": found.colour} | found.parts
        sought = state.part or {0.0: "cut", 1.0: "colour"}.get(state.colour_weight, "overall")
        if by_print and found.by_print is not None:
            sought, scores["print"] = "print", found.by_print
        if first.swatch:  # Cloth alone has no cut.
            scores = {name: score for name, score in scores.items() if name in (sought, "colour")}
        return sorted(scores.items(), key=lambda item: item[0] != sought), found.shared_tags

    def _show(self, match: _Match) -> None:
        scores, shared_tags = match
        for line, (name, score) in enumerate(scores):
            title = _(_ASPECTS[name]) if name in _ASPECTS else label_title(name)
            bar = self.similarities[name] = named(QProgressBar(textVisible=False), title)
            bar.setValue(min(max(round(100 * score), 0), 100))
            role = "" if line else "section"
            for position, cell in enumerate((TextLabel(title, role), bar, TextLabel(percent(score), role))):
                self._rows.addWidget(cell, line, position)
        self.shared.setText(comma_list([*map(label_text, shared_tags)]) or _("None"))
