"""What the middle of the page can show."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np
from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QWidget

from fashion_browser.desk.pieces import PhotoOrPiece
from fashion_browser.library.edits.searches import SavedSearch
from fashion_browser.library.query import NO_FILTERS, Counts
from fashion_browser.library.records import Board, FolderRecord, PieceRecord, PieceRef
from fashion_browser.ui.browse.describe import LibraryOverview, load_overview
from fashion_browser.ui.browse.state import GRID, NO_IDS, BrowseState, Facet, NavigationHistory, PhotoSource
from fashion_browser.ui.page import AppContext


class Navigator(QObject):
    changed = Signal()
    filters_changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.history = NavigationHistory()

    @property
    def state(self) -> BrowseState:
        return self.history.state

    def visit(self, state: BrowseState) -> None:
        if state != self.state:
            self._move(partial(self.history.visit, state))

    def go(self, **changes: Any) -> None:
        self.visit(self.state.changed(**changes))

    def replace_with(self, **changes: Any) -> None:
        """A change too small to be a step for Back."""
        if (state := self.state.changed(**changes)) != self.state:
            self.jump(state)

    def jump(self, state: BrowseState, top_row: int = 0) -> None:
        self._move(partial(self.history.jump, state, top_row))

    def back(self) -> None:
        if self.history.earlier:
            self._move(self.history.back)

    def forward(self) -> None:
        if self.history.later:
            self._move(self.history.forward)

    def abandon_photo(self) -> None:
        self._move(self.history.abandon_photo)

    def search_photo(self, photo: PhotoSource, **focus: Any) -> None:
        self.visit(self.state.with_photo(photo, **focus))

    def end_search(self) -> None:
        if self.state.is_search:
            self.visit(self.state.without_search())

    def clear_filters(self) -> None:
        self.go(filters=NO_FILTERS)

    def pick(self, facet: Facet, name: str) -> None:
        """For a click on a filter, which excludes it while Alt is held."""
        alt = QGuiApplication.keyboardModifiers() & Qt.KeyboardModifier.AltModifier
        self.visit((self.state.inverted if alt else self.state.toggled)(facet, name))

    def _move(self, step: Callable[[], None]) -> None:
        before = self.state
        step()
        self.changed.emit()
        if self.state.filters != before.filters:
            self.filters_changed.emit()


class LiveOverview(QObject):
    changed = Signal()
    counted = Signal()

    def __init__(self, context: AppContext, navigator: Navigator, parent: QObject) -> None:
        super().__init__(parent)
        self._library, self._navigator = context.library, navigator
        self._worker, self._counter = context.worker(self), context.worker(self)
        self.latest = LibraryOverview()
        self.counts = Counts(0, {}, {}, {}, {}, {})  # Under the filters in force.
        navigator.filters_changed.connect(self._count)

    @property
    def busy(self) -> bool:
        return self._worker.busy or self._counter.busy

    @property
    def boards(self) -> dict[int, Board]:
        return self.latest.boards

    @property
    def folders(self) -> dict[Path, FolderRecord]:
        return self.latest.folders

    @property
    def board(self) -> Board | None:
        """The one in view."""
        return self.latest.board_of(self._navigator.state)

    @property
    def folder(self) -> FolderRecord | None:
        """The one in view."""
        return self.latest.folder_of(self._navigator.state)

    @property
    def search(self) -> SavedSearch | None:
        """The one in view."""
        return self.latest.search_of(self._navigator.state)

    @property
    def offline_folder(self) -> FolderRecord | None:
        return self.latest.offline_folder(self._navigator.state)

    def refresh(self) -> None:
        self._worker.latest(lambda _task: load_overview(self._library, self.latest), self._take)
        self._count()

    def _count(self) -> None:
        filters = self._navigator.state.filters
        self._counter.latest(lambda _task: self._library.photos.counts(filters), self._take_counts)

    def _take_counts(self, counts: Counts) -> None:
        self.counts = counts
        self.counted.emit()

    def _take(self, overview: LibraryOverview) -> None:
        before, self.latest = self.latest, overview
        if overview.has_lost(self._navigator.state, before):
            self._navigator.replace_with(filters=NO_FILTERS)
        self.changed.emit()


Pieces = Sequence[PieceRecord | None]  # One for each photo, with None for a whole one; or none at all.


class PhotoSelection(QObject):
    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.ids = NO_IDS
        self.pieces: Pieces = ()
        self.current: int | None = None  # Of the ids, the one that was chosen last.

    @property
    def piece(self) -> PieceRef | None:
        """What matched in the current photo."""
        return next((PieceRef(x.kind, x.box) for x in self.pieces if x and x.photo == self.current), None)

    def set(self, ids: np.ndarray, current: int | None = None, pieces: Pieces = ()) -> None:
        current = int(ids[0]) if current is None and len(ids) else current
        # Indexing refreshes the grid all the time, and mostly leaves the selection as it is.
        if (current, [*pieces]) != (self.current, [*self.pieces]) or not np.array_equal(ids, self.ids):
            self.ids, self.current, self.pieces = ids, current, pieces
            self.changed.emit()


def photos_or_pieces(ids: np.ndarray, pieces: Pieces) -> list[PhotoOrPiece]:
    return [piece or photo for photo, piece in zip_longest(ids.tolist(), pieces)]


class CentralView(QWidget):
    """Every method is optional."""

    def show_state(self, state: BrowseState) -> None:
        """Called as it comes into view, and whenever the place changes while it is in view."""

    def refresh(self) -> None:
        """The library has changed while it is in view."""

    def save_state(self) -> dict[str, Any]:
        return {}

    def restore_state(self, saved: dict[str, Any]) -> None:
        """Called once, before it shows. Any key may be missing."""

    def shut_down(self) -> None:
        """End its own threads."""


@dataclass(frozen=True)
class ViewSpec:
    name: str  # As in `Place.view`.
    title: str
    icon: str
    build: Callable[[], CentralView]  # Called when it is first shown.
    applies: Callable[[BrowseState], object] = lambda state: not state.is_search
    switch: bool = False  # Another way to show the place's photos, under the same search box and heading.
    sidebar: bool = False  # Has a row there.
    listed: bool = True  # Has an entry in the View menu.
    wide: bool = False  # Takes the right-hand panel's room too.


class ViewRegistry(dict[str, ViewSpec]):
    def add(self, view: ViewSpec) -> None:
        self[view.name] = view

    def shown_at(self, state: BrowseState) -> ViewSpec:
        view = self.get(state.view)
        return view if view and view.applies(state) else self[GRID]
