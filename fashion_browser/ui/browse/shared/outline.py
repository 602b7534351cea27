"""The library's folders and boards, kept up to date."""

from pathlib import Path

from PySide6.QtCore import QObject, Signal

from fashion_browser.library.query import NO_FILTERS
from fashion_browser.library.records import Board, FolderRecord
from fashion_browser.ui.browse.shared.navigator import Navigator
from fashion_browser.ui.browse.state.outline import Outline, load_outline
from fashion_browser.ui.context import AppContext


class LiveOutline(QObject):
    changed = Signal()

    def __init__(self, context: AppContext, navigator: Navigator, parent: QObject) -> None:
        super().__init__(parent)
        self._library, self._navigator = context.library, navigator
        self._worker = context.worker(self)
        self.latest = Outline()

    @property
    def busy(self) -> bool:
        return self._worker.busy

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
    def offline_folder(self) -> FolderRecord | None:
        return self.latest.offline_folder(self._navigator.place)

    def refresh(self) -> None:
        self._worker.latest(lambda _task: load_outline(self._library), self._take)

    def _take(self, outline: Outline) -> None:
        before, self.latest = self.latest, outline
        if outline.has_lost(self._navigator.place, before):
            self._navigator.amend(filters=NO_FILTERS)
        self.changed.emit()
