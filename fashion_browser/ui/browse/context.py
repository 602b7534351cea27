"""What all parts of Browse share: the state, the photo being looked at, the selection and the overview.

The parts follow these objects' signals. `page` hands a part any others that it calls.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from PySide6.QtCore import QObject, QPoint, Qt, Signal
from PySide6.QtGui import QGuiApplication, QImage
from PySide6.QtWidgets import QStackedLayout, QWidget

from fashion_browser.desk.boards import MOST_PHOTOS
from fashion_browser.garments import Box
from fashion_browser.inference.analysis import Analysis, Piece
from fashion_browser.library.query import NO_FILTERS, Counts, Filters
from fashion_browser.library.records import Board, PhotoRecord, PieceRecord, PieceRef
from fashion_browser.library.storage.user_edits import main_garment
from fashion_browser.translation import _
from fashion_browser.ui.browse import describe
from fashion_browser.ui.browse.commands import Choices, Commands, Edits, ExportBar
from fashion_browser.ui.browse.labels import ModelLabels
from fashion_browser.ui.browse.state import (
    CANVAS,
    COMPARE,
    GRID,
    MAP,
    NO_IDS,
    TEACH,
    BrowseState,
    Facet,
    MatchedPieces,
    PhotoSource,
    load_best_photo,
    piece_refs,
    record_of,
)
from fashion_browser.ui.page import AppContext
from fashion_browser.ui.thumbnails import fitted

_MAX_HISTORY = 50


class Navigator(QObject):
    """Holds the current `BrowseState` and those that Back and Forward lead to, and signals each change."""

    changed = Signal()
    filters_changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.state = BrowseState()
        self.top_row = 0  # The grid keeps it up to date, so that Back returns to the same photos.
        self.back_stack: list[tuple[BrowseState, int]] = []  # Each state with its top row.
        self.forward_stack: list[tuple[BrowseState, int]] = []

    def search_photo(self, photo: PhotoSource, **changes: Any) -> None:
        """Visits a search by this photo. `changes` sets other fields, such as `box` or `piece`."""
        if photo == self.state.photo:
            start = self.state.without_photo()
        else:  # A search that starts from a board's photo looks beyond that board.
            start = self.state.without_search().with_filters(board=None)
        self.visit(start.with_changes(photo=photo, **changes))

    def visit(self, state: BrowseState) -> None:
        """Shows another state, as a step that Back can take back."""
        if state != self.state:
            self.back_stack = [*self.back_stack[-_MAX_HISTORY:], (self.state, self.top_row)]
            self.forward_stack = []
            self.jump(state)

    def jump(self, state: BrowseState, top_row: int = 0) -> None:
        """Shows another state, without adding a step for Back."""
        before = self.state
        self.state, self.top_row = state, top_row
        self.changed.emit()
        if self.state.filters != before.filters:
            self.filters_changed.emit()

    def visit_with(self, **changes: Any) -> None:
        """Visits the current state with these fields changed."""
        self.visit(self.state.with_changes(**changes))

    def adjust(self, **changes: Any) -> None:
        """Like `visit_with`, for a change too small to be a step for Back."""
        if (state := self.state.with_changes(**changes)) != self.state:
            self.jump(state)

    def visit_new(self, **fields: Any) -> None:
        """Visits a state with these fields, which keeps only the current one's display options."""
        self.visit(self.state.reset(**fields))

    def back(self) -> None:
        if self.back_stack:
            self.forward_stack.append((self.state, self.top_row))
            self.jump(*self.back_stack.pop())

    def forward(self) -> None:
        if self.forward_stack:
            self.back_stack.append((self.state, self.top_row))
            self.jump(*self.forward_stack.pop())

    def abandon_photo(self) -> None:
        """Returns to the previous state, and forgets the query photo that couldn't be analysed."""
        self.jump(*(self.back_stack.pop() if self.back_stack else (self.state.without_photo(), 0)))

    def end_search(self) -> None:
        if self.state.is_search:
            self.visit(self.state.without_search())

    def clear_filters(self) -> None:
        self.visit_with(filters=NO_FILTERS)

    def click_filter(self, facet: Facet, name: str) -> None:
        """Toggles a filter or, with Alt held, excludes its photos."""
        alt = QGuiApplication.keyboardModifiers() & Qt.KeyboardModifier.AltModifier
        self.visit(self.state.inverted(facet, name) if alt else self.state.toggled(facet, name))


_MAX_SIDE = 2000


@dataclass(frozen=True, eq=False)
class DecodedPhoto:
    image: QImage
    width: int  # Of the original, which may be larger than `image`.
    height: int
    name: str
    record: PhotoRecord | None  # None for a photo that isn't in the library.
    web_address: str  # Where a picture in the inbox came from.

    @cached_property
    def ids(self) -> np.ndarray:
        return np.array([self.record.id]) if self.record else NO_IDS


class ViewedPhoto(QObject):
    """One photo's pixels and analysis, which load in parallel off the UI thread."""

    changed = Signal()
    analysed = Signal()
    failed = Signal(object)

    def __init__(self, app: AppContext, parent: QObject) -> None:
        super().__init__(parent)
        self._library = app.library
        self._decoder, self._analyser = app.worker(self), app.worker(self)
        self._state = BrowseState()  # It names the photo, and any box or piece in it.
        self.decoded: DecodedPhoto | None = None
        self.whole_analysis: Analysis | None = None
        self.analysis: Analysis | None = None  # Of the box that the user drew, or else of the whole photo.
        self.error: Exception | None = None

    @property
    def source(self) -> PhotoSource | None:
        return self._state.photo

    @property
    def box(self) -> Box | None:
        return self._state.box

    @property
    def record(self) -> PhotoRecord | None:
        """None until the photo has loaded, and for one that isn't in the library."""
        return self.decoded.record if self.decoded else None

    @property
    def pieces(self) -> tuple[Piece, ...]:
        return self.whole_analysis.pieces if self.whole_analysis else ()

    @property
    def chosen_index(self) -> int | None:
        """The chosen piece's index in `pieces`. None for a box or a whole look."""
        return self._state.query_piece_index(self.whole_analysis)

    @property
    def chosen_piece(self) -> Piece | None:
        return None if self.chosen_index is None else self.pieces[self.chosen_index]

    @property
    def described_index(self) -> int | None:
        """The index of the piece whose tags show: the chosen one or, for a whole look, the main garment."""
        if self.whole_analysis and self.pieces and self._state.whole_look and not self.box:
            return main_garment(piece_refs(self.whole_analysis))
        return self.chosen_index

    @property
    def shown_analysis(self) -> Analysis | None:
        """The analysis that the heatmap and landmarks show: the chosen or boxed piece's, or the whole's."""
        if self.box and self.analysis and self.analysis.pieces:
            return self.analysis.pieces[0].analysis
        return self.chosen_piece.analysis if self.chosen_piece else self.analysis

    def piece_ref(self, index: int | None) -> PieceRef | None:
        return piece_refs(self.whole_analysis)[index] if self.whole_analysis and index is not None else None

    def piece_record(self, index: int | None) -> PieceRecord | None:
        """Returns a piece as the library names it, if the photo is in the library."""
        piece = self.piece_ref(index)
        return PieceRecord(self.record.id, *piece) if self.record and piece else None

    def show(self, source: PhotoSource | None, piece: PieceRef | None = None) -> None:
        self.show_query(BrowseState(source, piece=piece, whole_look=piece is None))

    def show_query(self, state: BrowseState) -> None:
        """Shows a search's photo. Only what has changed, or has failed before, is loaded again."""
        before, self._state = self._state, state
        if state.photo != before.photo or self.error:
            self.whole_analysis = None
            if state.photo != before.photo or self.decoded is None:
                self._start_decoding()
            self.start_analysis()
        elif state.box != before.box:
            self.start_analysis()
        else:
            self.changed.emit()

    def start_analysis(self) -> None:
        self.analysis = self.error = None
        self._analyser.cancel()
        if (source := self.source) is not None:
            work = partial(self._analyse, source, self.box)
            self._analyser.latest(work, self._on_analysed, failed=self._on_failed)
        self.changed.emit()

    def refresh(self) -> None:
        """Analyses the photo again, and signals only if a correction has changed its pieces."""

        def summary(pieces: tuple[Piece, ...]) -> list[object]:
            return [(piece.kind, piece.box, piece.analysis.categories) for piece in pieces]

        def done(analyses: tuple[Analysis, Analysis]) -> None:
            if summary(analyses[0].pieces) != summary(self.pieces):
                self._on_analysed(analyses)

        if self.analysis and self.record:
            work = partial(self._analyse, self.record.id, self.box)
            self._analyser.latest(work, done, failed=lambda _error: None)

    def _start_decoding(self) -> None:
        self.decoded = None
        self._decoder.cancel()
        if (source := self.source) is not None:  # If this fails, the analysis does too, and says why.
            self._decoder.latest(partial(self._decode, source), self._on_decoded, failed=lambda _error: None)

    def _decode(self, source: PhotoSource, _task: object) -> DecodedPhoto:
        record = record_of(self._library, source)
        photo = load_best_photo(self._library, record.id if record else source, _MAX_SIDE)
        path = record.path if record else source
        name = path.name if isinstance(path, Path) else _("Pasted picture")
        image = fitted(photo.image, _MAX_SIDE, _MAX_SIDE)
        address = self._library.inbox.address_of(record.id) if record else ""
        return DecodedPhoto(image, photo.width, photo.height, name, record, address)

    def _analyse(self, source: PhotoSource, box: Box | None, _task: object) -> tuple[Analysis, Analysis]:
        """Returns the analyses of the whole photo and of the box."""
        if isinstance(source, Path):  # By its id, a photo in the library gets the user's corrections.
            source = self._library.photos.find(source) or source
        whole = self._library.analyze(source)
        return whole, self._library.analyze(source, box) if box else whole

    def _on_decoded(self, decoded: DecodedPhoto) -> None:
        self.decoded = decoded
        self.changed.emit()

    def _on_analysed(self, analyses: tuple[Analysis, Analysis]) -> None:
        self.whole_analysis, self.analysis = analyses
        self.analysed.emit()
        self.changed.emit()

    def _on_failed(self, error: Exception) -> None:
        self.error = error
        self.changed.emit()
        self.failed.emit(error)


class PhotoSelection(QObject):
    """The selected photos, in whichever view is showing."""

    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.ids = NO_IDS
        self.pieces: MatchedPieces = ()
        self.current: int | None = None  # The id that was chosen last.

    @property
    def piece(self) -> PieceRef | None:
        """The piece that matched in the current photo."""
        return next((piece.ref for piece in self.pieces if piece and piece.photo == self.current), None)

    def set(self, ids: np.ndarray, current: int | None = None, pieces: MatchedPieces = ()) -> None:
        current = int(ids[0]) if current is None and len(ids) else current
        # Indexing refreshes the grid all the time, and mostly leaves the selection as it is.
        if (current, [*pieces]) != (self.current, [*self.pieces]) or not np.array_equal(ids, self.ids):
            self.ids, self.current, self.pieces = ids, current, pieces
            self.changed.emit()


class CentralView(QWidget):
    """A view in the middle of the page, such as the grid or the map. Every method is optional."""

    def show_state(self, state: BrowseState) -> None:
        """Called when the view is shown, and whenever the state changes while it shows."""

    def refresh(self) -> None:
        """Called when the library changes while the view shows."""

    def shut_down(self) -> None:
        """Ends the view's threads."""


class BrowseContext(QObject):
    """Holds the shared objects, and keeps them in step with the state and with the library."""

    refreshed = Signal()  # The library has changed. This is throttled during indexing.
    overview_changed = Signal()
    counts_changed = Signal()
    files_changed = Signal()  # The indexer should look at the disk again.
    uncovered = Signal()

    def __init__(self, app: AppContext, page: QWidget) -> None:
        super().__init__(page)
        self.app = app
        self.library = app.library
        self.page = page
        self.layers = QStackedLayout(page)  # The page's columns, and perhaps a widget that covers them.
        self.navigator = Navigator(self)
        self.selection = PhotoSelection(self)
        self.viewed = ViewedPhoto(app, self)  # The query, or else the selected photo.
        self.commands = Commands(page)
        self.edits = Edits(app, self.commands)
        self.exports = ExportBar(app, self.commands)
        self.overview = describe.LibraryOverview()
        self.counts = Counts(0, {}, {}, {}, {}, {})  # How many photos each filter would show.
        self.view_settings: dict[str, dict[str, Any]] = {}  # By view. They are kept for the next run.
        self.canvas_board: int | None = None  # The board that the canvas showed last.
        self.menu_tag: str | None = None  # The user's tag whose context menu is open.
        self._overview_reader, self._counter = app.worker(self), app.worker(self)
        self.navigator.changed.connect(self._on_state_changed)
        self.navigator.filters_changed.connect(self._count)
        self.selection.changed.connect(self._load_photo)
        self.viewed.failed.connect(self._abandon_query)
        app.library_changed.connect(self.refreshed)
        self.refreshed.connect(self.read_overview)
        self.refreshed.connect(self.viewed.refresh)
        for signal in (self.viewed.changed, self.overview_changed, self.refreshed):
            signal.connect(self.commands.update)

    @property
    def state(self) -> BrowseState:
        return self.navigator.state

    @property
    def view(self) -> str:
        """The view that is showing: the state's, or the grid where that one doesn't apply."""
        return self.state.view if self.can_show(self.state.view, self.state) else GRID

    @property
    def board(self) -> Board | None:
        return self.overview.board_of(self.state)

    @property
    def labels(self) -> ModelLabels:
        return ModelLabels(self.app.model)

    @property
    def title(self) -> str:
        analysis, state = self.viewed.analysis, self.state
        kind = describe.SWATCH if state.query(analysis).goes_by_print else state.query_kind(analysis)
        return describe.title_text(state, self.overview, kind)

    @property
    def reading_overview(self) -> bool:
        return self._overview_reader.busy or self._counter.busy

    def can_show(self, view: str, state: BrowseState) -> bool:
        """Whether a view applies to a state. A search shows only in the grid."""
        if view == GRID or state.is_search:
            return view == GRID
        if view == CANVAS:  # It needs a whole board, of a workable size.
            board_id, board = state.filters.board, self.overview.board_of(state)
            fits = board is None or board.photos <= MOST_PHOTOS or board_id == self.canvas_board
            return board_id is not None and state.filters == Filters(board=board_id) and fits
        return {MAP: not state.duplicates, COMPARE: True, TEACH: bool(state.topic)}.get(view, False)

    def find_similar(self) -> None:
        """Searches for the selected photo, or for the piece that matched in it."""
        if (photo := self.selection.current) is not None:
            self.navigator.search_photo(photo, piece=self.selection.piece, whole_look=self.state.whole_look)

    def search_piece(self, photo: ViewedPhoto, index: int) -> None:
        if photo.source is not None and photo.whole_analysis:
            self.navigator.search_photo(photo.source, piece=photo.piece_ref(index))

    def target_ids(self) -> np.ndarray | None:
        """Returns the photos that an edit applies to: the selection, or else a query in the library."""
        if len(self.selection.ids):
            return self.selection.ids
        return self.viewed.decoded.ids if self.viewed.decoded and self.viewed.record else None

    def target_pieces(self) -> MatchedPieces:
        """Returns the piece that is meant in each of `target_ids`, if any."""
        piece = self.viewed.piece_record(self.viewed.chosen_index)
        return [piece] if piece and not len(self.selection.ids) else self.selection.pieces

    def target_photo(self) -> PhotoSource | None:
        return self.selection.current or self.state.photo

    def pop_up_filter_menu(self, facet: Facet, name: str, point: QPoint, more: Choices = ()) -> None:
        wanted = self.state.requiring(facet, name)
        states = {_("Show only these"): wanted, _("Leave these out"): wanted.inverted(facet, name)}
        visit = self.navigator.visit
        choices = [(text, partial(visit, state)) for text, state in states.items() if state != self.state]
        self.menu_tag = name if facet == "tags" else None
        self.commands.pop_up("tag", point, [*choices, *more])

    def cover(self, widget: QWidget) -> None:
        """Shows a widget over the whole page, until `uncover` is called or the state changes."""
        self.uncover()
        self.layers.setCurrentIndex(self.layers.addWidget(widget))

    def uncover(self) -> None:
        if cover := self.layers.widget(1):
            self.layers.removeWidget(cover)
            self.uncovered.emit()

    def read_overview(self) -> None:
        def done(overview: describe.LibraryOverview) -> None:
            before, self.overview = self.overview, overview
            if overview.has_lost(self.state, before):
                self.navigator.adjust(filters=NO_FILTERS)
            self.overview_changed.emit()

        self._overview_reader.latest(lambda _task: describe.load_overview(self.library, self.overview), done)
        self._count()

    def _count(self) -> None:
        def done(counts: Counts) -> None:
            self.counts = counts
            self.counts_changed.emit()

        filters = self.state.filters
        self._counter.latest(lambda _task: self.library.photos.counts(filters), done)

    def _on_state_changed(self) -> None:
        self.uncover()
        self.selection.set(NO_IDS)
        self._load_photo()

    def _load_photo(self) -> None:
        if self.state.photo is None:
            self.viewed.show(self.selection.current, self.selection.piece)
        else:
            self.viewed.show_query(self.state)

    def _abandon_query(self, error: Exception) -> None:
        if self.state.photo is not None:
            self.navigator.abandon_photo()
            self.app.report(error)
