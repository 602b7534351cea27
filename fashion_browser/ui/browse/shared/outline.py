"""The library's folders, boards, saved searches and the filters' counts, kept up to date."""

from pathlib import Path

from PySide6.QtCore import QObject, Signal

from fashion_browser.library.edits.searches import SavedSearch
from fashion_browser.library.query import NO_FILTERS, Counts
from fashion_browser.library.records import Board, FolderRecord
from fashion_browser.ui.browse.shared.navigator import Navigator
from fashion_browser.ui.browse.state.outline import Outline, load_outline
from fashion_browser.ui.context import AppContext


class LiveOutline(QObject):
    changed = Signal()
    counted = Signal()

    def __init__(self, context: AppContext, navigator: Navigator, parent: QObject) -> None:
        super().__init__(parent)
        self._library, self._navigator = context.library, navigator
        self._worker, self._counter = context.worker(self), context.worker(self)
        self.latest = Outline()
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
        return self.latest.board_of(self._navigator.place)

    @property
    def folder(self) -> FolderRecord | None:
        """The one in view."""
        return self.latest.folder_of(self._navigator.place)

    @property
    def search(self) -> SavedSearch | None:
        """The one in view."""
        return self.latest.search_of(self._navigator.place)

    @property
    def offline_folder(self) -> FolderRecord | None:
        return self.latest.offline_folder(self._navigator.place)

    def refresh(self) -> None:
        self._worker.latest(lambda _task: load_outline(self._library, self.latest), self._take)
        self._count()

    def _count(self) -> None:
        filters = self._navigator.place.filters
        self._counter.latest(lambda _task: self._library.photos.counts(filters), self._take_counts)

    def _take_counts(self, counts: Counts) -> None:
        self.counts = counts
        self.counted.emit()

    def _take(self, outline: Outline) -> None:
        before, self.latest = self.latest, outline
        if outline.has_lost(self._navigator.place, before):
            self._navigator.amend(filters=NO_FILTERS)
        self.changed.emit()
