"""The grid of a place's photos, kept up to date."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QStackedWidget

from fashion_browser.errors import ModelError
from fashion_browser.ui.browse.emptiness import Emptiness
from fashion_browser.ui.browse.found import Found, find
from fashion_browser.ui.browse.navigator import Navigator
from fashion_browser.ui.browse.place import Place
from fashion_browser.ui.browse.subject import Subject
from fashion_browser.ui.browse.tiles import LibraryTiles
from fashion_browser.ui.context import AppContext, plain_sentence
from fashion_browser.ui.grid.sheet import PORTRAIT
from fashion_browser.ui.grid.view import ThumbnailGrid

_FIRST_RESULTS, _MOST_RESULTS = 120, 2000
_PATIENCE_MILLISECONDS = 300


class Results(QStackedWidget):
    shown = Signal(object)  # A Found.
    waiting = Signal(str)  # What a slow request is doing.

    def __init__(
        self, context: AppContext, navigator: Navigator, subject: Subject, add_folder: Callable[[], object]
    ) -> None:
        super().__init__()
        self._context, self._navigator, self._subject = context, navigator, subject
        self._worker = context.worker(self)
        self._count = _FIRST_RESULTS
        self._arriving = True  # What is in the grid belongs to another place.
        self._has_photos, self._indexing = True, False
        self.found = Found(Place())
        self.selected: np.ndarray = self.found.ids
        self.current: int | None = None  # Of the selected ids, the one that was chosen last.
        self.grid = ThumbnailGrid(size=128, caption_lines=2)
        self.empty = Emptiness(add_folder, navigator.clear_filters)
        self.addWidget(self.grid)
        self.addWidget(self.empty)
        self.grid.set_source(LibraryTiles(context.library, self.found))
        self._slow = QTimer(self, singleShot=True, interval=_PATIENCE_MILLISECONDS)
        self._slow.timeout.connect(lambda: self.waiting.emit("searching…"))
        self.grid.verticalScrollBar().valueChanged.connect(self._scrolled)
        self.grid.selection_changed.connect(self._take_selection)
        subject.analysed.connect(self._analysed)

    @property
    def busy(self) -> bool:
        return self._worker.busy

    @property
    def ready(self) -> bool:
        return not (self._arriving or (self.grid.isVisible() and self.grid.loading))

    def arrive(self) -> None:
        """Call once the subject follows the navigator's new place."""
        # Back may return to a row past the first results.
        self._arriving, self._count = True, _FIRST_RESULTS + min(self._navigator.top_row, _MOST_RESULTS)
        self._slow.start()
        self._fetch()

    def refresh(self) -> None:
        self.grid.reload()
        self._fetch()

    def set_library_state(self, *, has_photos: bool, indexing: bool) -> None:
        self._has_photos, self._indexing = has_photos, indexing
        if not self._arriving:
            self._explain_emptiness()

    def _take_selection(self) -> None:
        rows, current, ids = self.grid.selected, self.grid.current, self.found.ids
        self.selected = ids if len(rows) == len(ids) else ids[rows]
        self.current = int(ids[current if current in rows else rows[0]]) if len(rows) else None

    def _analysed(self) -> None:
        if self._navigator.place.photo is not None:
            self._fetch()

    def _fetch(self) -> None:
        place, count, library = self._navigator.place, self._count, self._context.library
        analysis = self._subject.analysis if place.photo is not None else None
        self._worker.cancel()
        if place.photo is None or analysis is not None:
            self._worker.latest(
                lambda task: find(library, place, analysis, count, task.progress),
                self._show,
                failed=self._fail,
                progress=self._progress,
            )

    def _progress(self, done: int, total: int) -> None:
        if self._arriving:
            self.waiting.emit(f"comparing {done:,} of {total:,}…")

    def _fail(self, error: Exception) -> None:
        if self._arriving:
            self._show(Found(self._navigator.place, problem=plain_sentence(error) or ""))
        # Such as words with no text encoder: no fault, and it would come again at every pause in typing.
        if type(error) is not ModelError:
            self._context.report(error)

    def _show(self, found: Found) -> None:
        self._slow.stop()
        self.found, arriving, top_row = found, self._arriving, self._navigator.top_row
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
        self._navigator.top_row = rows.start
        if (
            self.found.more
            and rows.stop == len(self.found.ids)
            and self._count < _MOST_RESULTS
            and not self.busy
        ):
            self._count *= 2
            self._fetch()

    def _explain_emptiness(self) -> None:
        self.setCurrentWidget(self.grid if len(self.found.ids) else self.empty)
        self.empty.explain(self.found, has_photos=self._has_photos, indexing=self._indexing)
