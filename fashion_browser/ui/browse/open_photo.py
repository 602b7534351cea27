"""The photo that is being looked at: loading its pixels and its analysis, and showing both."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QImage, QKeyEvent

from fashion_browser.garments import Box
from fashion_browser.inference.analysis import Analysis, Piece
from fashion_browser.library.library import Library
from fashion_browser.library.records import PhotoRecord, PieceRecord, PieceRef
from fashion_browser.library.storage.verdicts import main_garment
from fashion_browser.translation import _
from fashion_browser.ui.browse.state import (
    NO_IDS,
    BrowseState,
    PhotoSource,
    load_best_photo,
    piece_ref,
    record_of,
)
from fashion_browser.ui.grid.thumbnails import fitted
from fashion_browser.ui.page import AppContext
from fashion_browser.ui.photo_view import PhotoView
from fashion_browser.ui.tasks import Task

_MAX_SIDE = 2000


@dataclass(frozen=True, eq=False)
class DecodedPhoto:
    image: QImage
    width: int
    height: int
    name: str
    record: PhotoRecord | None  # None for a photo that isn't in the library.
    address: str  # The web address that a kept picture came from.

    @cached_property
    def ids(self) -> np.ndarray:
        return np.array([self.record.id]) if self.record else NO_IDS


def _decode(library: Library, source: PhotoSource, _task: Task) -> DecodedPhoto:
    record = record_of(library, source)
    photo = load_best_photo(library, record.id if record else source, _MAX_SIDE)
    path = record.path if record else source
    name = path.name if isinstance(path, Path) else _("Pasted picture")
    image = fitted(photo.image, _MAX_SIDE, _MAX_SIDE)
    address = library.inbox.address_of(record.id) if record else ""
    return DecodedPhoto(image, photo.width, photo.height, name, record, address)


def _analyse(
    library: Library, source: PhotoSource, box: Box | None, _task: Task
) -> tuple[Analysis, Analysis]:
    """Returns the analyses of the whole photo and of the box. A library photo has its corrections applied."""
    source = (library.photos.find(source) if isinstance(source, Path) else None) or source
    whole = library.analyze(source)
    return whole, library.analyze(source, box) if box else whole


def _outline(pieces: Sequence[Piece]) -> list[object]:
    """Returns what a person's correction can change in pieces."""
    return [(piece.kind, piece.box, piece.analysis.categories) for piece in pieces]


class ViewedPhoto(QObject):
    """One photo's pixels and analysis, which load in parallel off the UI thread."""

    changed = Signal()
    analysed = Signal()
    failed = Signal(object)

    def __init__(self, context: AppContext, parent: QObject) -> None:
        super().__init__(parent)
        self._library = context.library
        self._decoder, self._analyser = context.worker(self), context.worker(self)
        self._state = BrowseState()
        self.decoded: DecodedPhoto | None = None
        self.whole: Analysis | None = None
        self.analysis: Analysis | None = None  # Of the box, where there is one.
        self.error: Exception | None = None

    @property
    def source(self) -> PhotoSource | None:
        return self._state.photo

    @property
    def record(self) -> PhotoRecord | None:
        """None until the photo has loaded, and for one that isn't in the library."""
        return self.decoded.record if self.decoded else None

    @property
    def box(self) -> Box | None:
        return self._state.box

    @property
    def pieces(self) -> tuple[Piece, ...]:
        return self.whole.pieces if self.whole else ()

    @property
    def chosen(self) -> int | None:
        """The index of the chosen piece."""
        return self._state.query_piece(self.whole)

    @property
    def piece(self) -> Piece | None:
        return None if self.chosen is None else self.pieces[self.chosen]

    @property
    def described(self) -> int | None:
        """The index of the piece whose tags show: the chosen one or, for a whole look, the main garment."""
        if self.chosen is not None or self.box or not self.whole or not self.pieces:
            return self.chosen
        return main_garment([piece_ref(self.whole, index) for index in range(len(self.pieces))])

    @property
    def piece_record(self) -> PieceRecord | None:
        """The chosen piece, if the photo is in the library."""
        return self.record_of_piece(self.chosen)

    @property
    def shown(self) -> Analysis | None:
        """The analysis that the heatmap and landmarks show: the chosen or boxed piece's, or the whole's."""
        if self.box and self.analysis and self.analysis.pieces:
            return self.analysis.pieces[0].analysis
        return self.piece.analysis if self.piece else self.analysis

    def record_of_piece(self, index: int | None) -> PieceRecord | None:
        if self.record and self.whole and index is not None:
            return PieceRecord(self.record.id, *piece_ref(self.whole, index))
        return None

    def show(self, source: PhotoSource | None, piece: PieceRef | None = None) -> None:
        self.show_query(BrowseState(source, piece=piece, whole_look=piece is None))

    def show_query(self, state: BrowseState) -> None:
        before, self._state = self._state, state
        if state.photo != before.photo or self.error:
            self.whole = None
            if state.photo != before.photo or self.decoded is None:
                self.decoded = None
                self._load_pixels()
        elif state.box == before.box:
            self.changed.emit()
            return
        self.analyse()

    def analyse(self) -> None:
        self.analysis = self.error = None
        self._analyser.cancel()
        if self.source is not None:
            work = partial(_analyse, self._library, self.source, self.box)
            self._analyser.latest(work, self._on_analysed, failed=self._on_failed)
        self.changed.emit()

    def refresh(self) -> None:
        """Analyses the photo again, and signals only if its pieces have changed."""

        def done(analyses: tuple[Analysis, Analysis]) -> None:
            if _outline(analyses[0].pieces) != _outline(self.pieces):
                self._on_analysed(analyses)

        if self.analysis and self.record:
            work = partial(_analyse, self._library, self.record.id, self.box)
            self._analyser.latest(work, done, failed=lambda _error: None)

    def _load_pixels(self) -> None:
        self._decoder.cancel()
        if self.source is not None:  # If this fails, the analysis does too, and says why.
            work = partial(_decode, self._library, self.source)
            self._decoder.latest(work, self._on_decoded, failed=lambda _error: None)

    def _on_decoded(self, decoded: DecodedPhoto) -> None:
        self.decoded = decoded
        self.changed.emit()

    def _on_analysed(self, analyses: tuple[Analysis, Analysis]) -> None:
        self.whole, self.analysis = analyses
        self.analysed.emit()
        self.changed.emit()

    def _on_failed(self, error: Exception) -> None:
        self.error = error
        self.changed.emit()
        self.failed.emit(error)


class AnalysedPhotoView(PhotoView):
    """Shows a `ViewedPhoto` with its pieces, heatmap and landmarks."""

    def __init__(self, name: str, photo: ViewedPhoto) -> None:
        super().__init__(name)
        self.photo = photo
        self.hidden: Collection[str] = ()
        self._decoded: DecodedPhoto | None = None
        self._drawn: object = None
        photo.changed.connect(self._sync)

    def hide_landmarks(self, names: Collection[str]) -> None:
        self.hidden = names
        self._sync()

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.key() == Qt.Key.Key_0 and self.zoom > 1:
            event.accept()  # On a zoomed photo, 0 fits it instead of clearing the stars.
            if event.type() == QEvent.Type.ShortcutOverride:
                return True
        return super().event(event)

    def _sync(self) -> None:
        photo, decoded = self.photo, self.photo.decoded
        if decoded is not None and decoded is not self._decoded:
            self.set_photo(decoded.image, decoded.width, decoded.height)
        elif decoded is None and (photo.source is None or photo.error):
            self.set_photo(None)  # Otherwise the last photo stays until the next loads, to avoid flicker.
        self._decoded = decoded
        if (pieces := photo.pieces if decoded else ()) is not self.outlines.pieces:
            self.set_pieces(pieces)
        self.set_chosen_piece(photo.chosen if decoded else None)
        drawn = decoded, photo.shown, self.hidden
        if drawn != self._drawn:  # The heatmap is too slow to rebuild at every selection.
            self._drawn = drawn
            self.set_analysis(photo.shown if decoded else None, self.hidden)
        self.set_box(photo.box if decoded else None)
