"""What Browse's regions follow: the current state, the library's overview, the selection and the views."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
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
from fashion_browser.ui.browse.state import GRID, NO_IDS, BrowseState, Facet, PhotoSource
from fashion_browser.ui.page import AppContext

_MAX_HISTORY = 50
_Visits = list[tuple[BrowseState, int]]  # Each state with its top row.


class Navigator(QObject):
    """Holds the current `BrowseState` and those that Back and Forward lead to, and signals each change."""

    changed = Signal()
    filters_changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.state = BrowseState()
        self.top_row = 0  # The grid keeps it up to date, so that Back returns to the same photos.
        self.earlier: _Visits = []
        self.later: _Visits = []

    def visit(self, state: BrowseState) -> None:
        if state != self.state:
            self.earlier, self.later = [*self.earlier[-_MAX_HISTORY:], (self.state, self.top_row)], []
            self.jump(state)

    def go(self, **changes: Any) -> None:
        """Visits the current state with these fields changed."""
        self.visit(self.state.changed(**changes))

    def start(self, **fields: Any) -> None:
        """Visits a state with these fields, which keeps only the current one's display options."""
        self.visit(self.state.reset(**fields))

    def replace_with(self, **changes: Any) -> None:
        """Like `go`, for a change too small to be a step for Back."""
        if (state := self.state.changed(**changes)) != self.state:
            self.jump(state)

    def jump(self, state: BrowseState, top_row: int = 0) -> None:
        """Replaces the current state, without adding a step for Back."""
        before, self.state, self.top_row = self.state, state, top_row
        self.changed.emit()
        if self.state.filters != before.filters:
            self.filters_changed.emit()

    def back(self) -> None:
        self._step(self.earlier, self.later)

    def forward(self) -> None:
        self._step(self.later, self.earlier)

    def abandon_photo(self) -> None:
        """Returns to the previous state, and forgets the query photo that couldn't be analysed."""
        self.jump(*(self.earlier.pop() if self.earlier else (self.state.without_photo(), 0)))

    def search_photo(self, photo: PhotoSource, **focus: Any) -> None:
        self.visit(self.state.with_photo(photo, **focus))

    def end_search(self) -> None:
        if self.state.is_search:
            self.visit(self.state.without_search())

    def clear_filters(self) -> None:
        self.go(filters=NO_FILTERS)

    def pick(self, facet: Facet, name: str) -> None:
        """Handles a click on a filter: toggles it or, with Alt held, excludes it."""
        alt = QGuiApplication.keyboardModifiers() & Qt.KeyboardModifier.AltModifier
        self.visit((self.state.inverted if alt else self.state.toggled)(facet, name))

    def _step(self, source: _Visits, other: _Visits) -> None:
        if source:
            other.append((self.state, self.top_row))
            self.jump(*source.pop())


class LiveOverview(QObject):
    """Keeps the `LibraryOverview` and the filters' counts up to date.

    `board`, `folder` and `search` are the ones in view, if any.
    """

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
    def board(self) -> Board | None:
        return self.latest.board_of(self._navigator.state)

    @property
    def folder(self) -> FolderRecord | None:
        return self.latest.folder_of(self._navigator.state)

    @property
    def search(self) -> SavedSearch | None:
        return self.latest.search_of(self._navigator.state)

    @property
    def offline_folder(self) -> FolderRecord | None:
        return self.latest.offline_folder(self._navigator.state)

    def refresh(self) -> None:
        self._worker.latest(lambda _task: load_overview(self._library, self.latest), self._set_overview)
        self._count()

    def _count(self) -> None:
        filters = self._navigator.state.filters
        self._counter.latest(lambda _task: self._library.photos.counts(filters), self._set_counts)

    def _set_counts(self, counts: Counts) -> None:
        self.counts = counts
        self.counted.emit()

    def _set_overview(self, overview: LibraryOverview) -> None:
        before, self.latest = self.latest, overview
        if overview.has_lost(self._navigator.state, before):
            self._navigator.replace_with(filters=NO_FILTERS)
        self.changed.emit()


Pieces = Sequence[PieceRecord | None]  # One a photo (None for the whole photo), or empty.


class PhotoSelection(QObject):
    """The selected photos, in whichever view is showing."""

    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.ids = NO_IDS
        self.pieces: Pieces = ()
        self.current: int | None = None  # The id that was chosen last.

    @property
    def piece(self) -> PieceRef | None:
        """The piece that matched in the current photo."""
        return next((piece.ref for piece in self.pieces if piece and piece.photo == self.current), None)

    def set(self, ids: np.ndarray, current: int | None = None, pieces: Pieces = ()) -> None:
        current = int(ids[0]) if current is None and len(ids) else current
        # Indexing refreshes the grid all the time, and mostly leaves the selection as it is.
        if (current, [*pieces]) != (self.current, [*self.pieces]) or not np.array_equal(ids, self.ids):
            self.ids, self.current, self.pieces = ids, current, pieces
            self.changed.emit()


def photos_or_pieces(ids: np.ndarray, pieces: Pieces) -> list[PhotoOrPiece]:
    return [piece or photo for photo, piece in zip_longest(ids.tolist(), pieces)]


class CentralView(QWidget):
    """A view in the middle of the page, such as the grid or the map. Every method is optional."""

    def show_state(self, state: BrowseState) -> None:
        """Called when the view is shown, and whenever the state changes while it shows."""

    def refresh(self) -> None:
        """Called when the library changes while the view shows."""

    def save_state(self) -> dict[str, Any]:
        return {}

    def restore_state(self, saved: dict[str, Any]) -> None:
        """Called once, before the view shows. Any key may be missing."""

    def shut_down(self) -> None:
        """Ends the view's threads."""


@dataclass(frozen=True)
class ViewSpec:
    """Describes a `CentralView`: how to build it, and where it is offered."""

    name: str  # As in `BrowseState.view`.
    title: str
    icon: str
    build: Callable[[], CentralView]  # Called when it is first shown.
    applies: Callable[[BrowseState], object] = lambda state: not state.is_search
    switch: bool = False  # Shows the grid's photos another way, under the same search box and heading.
    sidebar: bool = False  # Has a row in the sidebar.
    listed: bool = True  # Has an entry in the View menu.
    wide: bool = False  # Takes the right-hand panel's room too.


class ViewRegistry(dict[str, ViewSpec]):
    def add(self, view: ViewSpec) -> None:
        self[view.name] = view

    def shown_at(self, state: BrowseState) -> ViewSpec:
        """Returns the state's view, or the grid where that view doesn't apply."""
        view = self.get(state.view)
        return view if view and view.applies(state) else self[GRID]
