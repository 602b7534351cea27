"""What the window asks of each of its pages."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from PySide6.QtCore import QMimeData, QObject, Qt, Signal
from PySide6.QtGui import QAction, QDropEvent, QKeySequence
from PySide6.QtWidgets import QWidget

from fashion_browser.errors import BackboneMissingError, CancelledError, FashionBrowserError
from fashion_browser.imaging.formats import PHOTO_SUFFIXES
from fashion_browser.inference.model import Model
from fashion_browser.library.library import Library, LibraryDamagedError
from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.tasks import Worker, WorkerPool

PageName = Literal["browse", "review", "train"]
NoticeAction = tuple[str, Callable[[], object]]


@dataclass(frozen=True)
class Demo:
    archive: Path  # The folder that the demo's library holds.
    photos_to_drop: tuple[Path, ...]  # Not in that library.
    dataset: Path  # With planted errors, for Review and Train.


@dataclass(frozen=True)
class Notice:
    text: str
    action: NoticeAction | None = None
    problem: bool = False  # Stays until it is dismissed.


class AppContext(QObject):
    """The library is fixed for a context's life: another library gets new pages."""

    model_changed = Signal()  # Also sent when the backbone has arrived.
    library_changed = Signal()  # A page sends it after changing photos or tags.
    noticed = Signal(Notice)
    backbone_needed = Signal()
    models_wanted = Signal()
    restore_wanted = Signal()
    page_requested = Signal(str, object)

    def __init__(self, library: Library, model: Model, demo: Demo | None = None) -> None:
        super().__init__()
        self.library = library
        self.model = model
        self.first_model_dir = model.folder  # Perhaps named on the command line, and so in no list.
        self.demo = demo
        self.downloading = False  # The backbone is on its way.
        self._workers = WorkerPool(self.report, self)

    @property
    def busy(self) -> bool:
        return self._workers.busy

    def worker(self, owner: QObject) -> Worker:
        """A new thread for one kind of request. Keep it for as long as `owner` lives."""
        return self._workers.worker(owner)

    def set_model(self, model: Model) -> None:
        self.model = model
        self.library.use_model(model)
        self.model_changed.emit()

    def open_in(self, page: PageName, subject: object = None) -> None:
        """Show a page, and hand `subject` to its `open`."""
        self.page_requested.emit(page, subject)

    def notify(self, text: str, action: NoticeAction | None = None, *, problem: bool = False) -> None:
        """A message, perhaps with one button. It passes by itself, unless it is a problem."""
        self.noticed.emit(Notice(text, action, problem))

    def report(self, error: BaseException) -> None:
        if isinstance(error, CancelledError):
            return
        if isinstance(error, BackboneMissingError) and self.downloading:
            self.notify(_("Analysis and search by words wait for the backbone's download."))
        elif isinstance(error, BackboneMissingError):
            offer = (_("Get the backbone…"), self.backbone_needed.emit)
            self.noticed.emit(Notice(_("Analysing photos needs the backbone's files."), offer, problem=True))
        elif isinstance(error, LibraryDamagedError):
            offer = (_("Restore from a backup"), self.restore_wanted.emit)
            self.noticed.emit(Notice(str(error), offer, problem=True))
        elif sentence := plain_sentence(error):
            self.noticed.emit(Notice(sentence, problem=True))
        else:
            sys.excepthook(type(error), error, error.__traceback__)

    def close(self) -> None:
        """After the pages have shut down."""
        self._workers.close()
        self.library.close()


def plain_sentence(error: BaseException) -> str | None:
    """None for an error that is a fault in the program."""
    if isinstance(error, FashionBrowserError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        cause = f"{error.strerror} ({error.filename})" if error.filename else error.strerror
        return _("{cause}; check that the drive is there, has room and may be written to.").format(
            cause=cause
        )
    return None


def sentence_for(error: BaseException) -> str:
    """For showing a failure in place. A fault in the program is logged and reported as well."""
    if sentence := plain_sentence(error):
        return sentence
    sys.excepthook(type(error), error, error.__traceback__)
    return _("Something unexpected went wrong; try again.")


Shortcut = str | QKeySequence.StandardKey
Entries = Sequence[QAction | None]  # None is a separator.
Menus = Mapping[str, Entries]  # By the ids of `menus.MENU_TITLES`.


class Page(QWidget):
    """Every method is optional."""

    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self.context = context

    def menus(self) -> Menus:
        """They join the window's own entries. Their shortcuts work while the page shows."""
        return {}

    def keys(self) -> Sequence[tuple[str, str]]:
        """Keys and what they do, for Help, beyond the shortcuts in `menus`."""
        return ()

    def open(self, subject: Any) -> None:
        """Take what another page, a drop or the command line hands over."""

    def can_drop(self, mime: QMimeData) -> bool:
        """Asked for a drag anywhere on the window that no widget in the page takes."""
        return False

    def drop(self, mime: QMimeData) -> None:
        """`mime` is gone once this returns."""

    def save_state(self) -> dict[str, Any]:
        """The user's place, as JSON values. It is kept for each library."""
        return {}

    def restore_state(self, state: dict[str, Any]) -> None:
        """Called once, before the page shows. Any key may be missing."""

    def closing_warning(self) -> str | None:
        """What closing now would interrupt, where that is worth asking about."""
        return None

    def shut_down(self) -> None:
        """End the page's own threads and processes. The context ends its workers afterwards."""

    def action(
        self, text: str, slot: Callable[[], object], shortcut: Shortcut | None = None, icon: str | None = None
    ) -> QAction:
        return make_action(self, text, slot, shortcut, icon)


def make_action(
    parent: QObject,
    text: str,
    slot: Callable[[], object],
    shortcut: Shortcut | None = None,
    icon: str | None = None,
) -> QAction:
    action = QAction(text, parent)
    action.triggered.connect(lambda: slot())
    if isinstance(shortcut, str):
        action.setShortcut(QKeySequence(shortcut))
    elif shortcut is not None:
        action.setShortcuts(shortcut)
    if icon:
        action.setIcon(theme.icon(icon))
        action.setIconVisibleInMenu(False)
    return action


def accept_as_copy(event: QDropEvent) -> None:
    """Accepts a drag as a copy. Accepting a move would have the file manager delete the original."""
    event.setDropAction(Qt.DropAction.CopyAction)
    event.accept()


def dropped_paths(mime: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in mime.urls() if url.isLocalFile()]


def drops_dataset(mime: QMimeData) -> bool:
    """A photo dragged out of a page's own grid and let go is no request for another dataset."""
    paths = dropped_paths(mime)
    return bool(paths) and paths[0].suffix.lower() not in PHOTO_SUFFIXES
