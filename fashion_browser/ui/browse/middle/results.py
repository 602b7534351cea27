"""The grid of a place's photos, kept up to date."""

from collections.abc import Callable
from functools import partial
from typing import cast

import numpy as np
from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QFocusEvent
from PySide6.QtWidgets import QStackedLayout

from fashion_browser.errors import ModelError
from fashion_browser.translation import _
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.browse.middle.empty import EmptyGrid
from fashion_browser.ui.browse.middle.grid_commands import add_grid_commands
from fashion_browser.ui.browse.middle.tiles import LibraryTiles
from fashion_browser.ui.browse.shared.selection import Pieces
from fashion_browser.ui.browse.shared.views import MiddleView, View
from fashion_browser.ui.browse.state.found import Found, find
from fashion_browser.ui.browse.state.place import GRID, Place
from fashion_browser.ui.context import plain_sentence
from fashion_browser.ui.grid.sheet import PORTRAIT
from fashion_browser.ui.grid.view import ThumbnailGrid
from fashion_browser.ui.tasks import Task

_FIRST_RESULTS, _MOST_RESULTS = 120, 2000
_PATIENCE_MILLISECONDS = 300


class Results(MiddleView):
    """It follows the place under the other views too, since the heading and the exports go by it."""

    shown = Signal(object)  # A Found.
    waiting = Signal(str)  # What a slow request is doing.

    def __init__(self, browse: Browse, add_folder: Callable[[], object]) -> None:
        super().__init__()
        self._browse, self._context, self._navigator = browse, browse.context, browse.navigator
        self._worker = browse.context.worker(self)
        self._count = _FIRST_RESULTS
        self._arriving = True  # What is in the grid belongs to another place.
        self._indexing = False
        self.found = Found(Place())
        self.grid = grid = ThumbnailGrid(_("Photos"), size=128, caption_lines=2)
        self.empty = EmptyGrid(add_folder, browse.navigator.clear_filters)
        self._stack = QStackedLayout(self)
        self._stack.addWidget(grid)
        self._stack.addWidget(self.empty)
        grid.set_source(LibraryTiles(browse.context.library, self.found))
        self._slow = QTimer(self, singleShot=True, interval=_PATIENCE_MILLISECONDS)
        self._slow.timeout.connect(lambda: self.waiting.emit(_("searching…")))
        grid.verticalScrollBar().valueChanged.connect(self._scrolled)
        grid.selection_changed.connect(self._take_selection)
        grid.activated.connect(self._activate)
        grid.menu_requested.connect(partial(browse.commands.pop_up, "photo"))
        browse.navigator.changed.connect(self._arrive)
        browse.refreshed.connect(self._reload)
        browse.outline.changed.connect(self._explain_emptiness)
        browse.photo.analysed.connect(self._analysed)
        browse.views.add(
            View(GRID, _("Grid"), "squares-four", lambda: self, lambda _place: True, switch=True)
        )
        add_grid_commands(browse, grid)

    @property
    def busy(self) -> bool:
        return self._worker.busy

    @property
    def ready(self) -> bool:
        return not (self._arriving or (self.grid.isVisible() and self.grid.loading))

    def set_indexing(self, indexing: bool) -> None:
        self._indexing = indexing
        self._explain_emptiness()

    def shut_down(self) -> None:
        self.grid.blockSignals(True)
        self.grid.shut_down()

    def focusInEvent(self, event: QFocusEvent) -> None:
        self.grid.setFocus(
            event.reason()
        )  # As a focus proxy, it would hide the empty grid's buttons from Tab.

    def _arrive(self) -> None:
        # Back may return to a row past the first results.
        self._arriving, self._count = True, _FIRST_RESULTS + min(self._navigator.trail.top_row, _MOST_RESULTS)
        self._slow.start()
        self._fetch()

    def _reload(self) -> None:
        self.grid.reload()
        self._fetch()

    def _take_selection(self) -> None:
        rows, current, ids = self.grid.selected, self.grid.current, self.found.ids
        if not self.isHidden():
            chosen = int(ids[current]) if current is not None and self.grid.is_selected(current) else None
            self._browse.selection.set(
                ids if len(rows) == len(ids) else ids[rows], chosen, self._pieces(rows)
            )

    def _pieces(self, rows: np.ndarray) -> Pieces:
        """Those of a mere listing load with the tiles, and so are known only for a few."""
        tiles = cast(LibraryTiles, self.grid.source)
        if not self.found.place.matches_pieces or len(rows) > _MOST_RESULTS:
            return ()
        return [tiles.piece(row, self.grid.thumbnail(row)) for row in rows.tolist()]

    def _activate(self, row: int) -> None:
        self.grid.select([row])
        self._browse.find_similar()

    def _analysed(self) -> None:
        if self._navigator.place.photo is not None:
            self._fetch()

    def _fetch(self) -> None:
        place, count, library = self._navigator.place, self._count, self._context.library
        analysis = self._browse.photo.analysis if place.photo is not None else None
        before = self.found

        def fetch(task: Task) -> Found:
            found = find(library, place, analysis, count, task.progress)
            return before if found.lists_as(before) else found

        self._worker.cancel()
        if place.photo is None or analysis is not None:
            self._worker.latest(
                fetch,
                self._show,
                failed=self._fail,
                progress=self._progress,
            )

    def _progress(self, done: int, total: int) -> None:
        if self._arriving:
            self.waiting.emit(_("comparing {done:,} of {total:,}…").format(done=done, total=total))

    def _fail(self, error: Exception) -> None:
        if self._arriving:
            self._show(Found(self._navigator.place, problem=plain_sentence(error) or ""))
        # Such as words with no text encoder: no fault, and it would come again at every pause in typing.
        if type(error) is not ModelError:
            self._context.report(error)

    def _show(self, found: Found) -> None:
        self._slow.stop()
        if found is self.found and not self._arriving:
            return
        self.found, arriving, top_row = found, self._arriving, self._navigator.trail.top_row
        self.grid.set_shape(1 if found.place.part else PORTRAIT)
        self.grid.set_source(LibraryTiles(self._context.library, found), keep_place=not arriving)
        if arriving:
            self.grid.scroll_to(min(top_row, len(found.ids)))
        self._arriving = False
        self._explain_emptiness()
        self.shown.emit(found)

    def _scrolled(self, position: int) -> None:
        if self._arriving:
            return
        rows = self.grid.visible_rows
        self._navigator.trail.top_row = rows.start
        if (
            self.found.more
            and rows.stop == len(self.found.ids)
            and self._count < _MOST_RESULTS
            and not self.busy
        ):
            self._count *= 2
            self._fetch()

    def _explain_emptiness(self) -> None:
        if not self._arriving:
            outline = self._browse.outline.latest
            self._stack.setCurrentWidget(self.grid if len(self.found.ids) else self.empty)
            has_photos = outline.photos > 0 or not outline.loaded
            self.empty.explain(self.found, has_photos=has_photos, indexing=self._indexing)
