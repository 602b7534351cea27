"""What the window asks of a page, and what the pages share: the library, the model, notices and errors."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Literal

from PySide6.QtCore import QMimeData, QObject, Qt, Signal
from PySide6.QtGui import QAction, QDropEvent, QKeySequence
from PySide6.QtWidgets import QWidget

from fashion_browser.errors import BackboneMissingError, CancelledError
from fashion_browser.imaging.formats import PHOTO_SUFFIXES
from fashion_browser.inference.model import Model
from fashion_browser.library.library import Library, LibraryDamagedError
from fashion_browser.library.records import Board
from fashion_browser.locations import data_dir
from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.tasks import Failed, Result, Task, Worker, WorkerPool, plain_sentence, report_fault
from fashion_browser.ui.widgets import ProgressStrip, StatusLabel

PageName = Literal["browse", "review", "train"]
NoticeAction = tuple[str, Callable[[], object]]


@dataclass(frozen=True)
class Demo:
    archive: Path  # The folder that the demo's library holds.
    photos_to_drop: tuple[Path, ...]  # Not in that library.
    dataset: Path  # With planted errors, for Review and Train.
    board: Board | None = None  # What it opens on.


def demo_library_dir() -> Path:
    return data_dir().absolute() / "demo" / "library"


@dataclass(frozen=True)
class Notice:
    """A message to the user, perhaps with one button."""

    text: str
    action: NoticeAction | None = None
    problem: bool = False  # Stays until it is dismissed.


class AppContext(QObject):
    """What the pages share. Its library never changes: another library gets a new context and pages."""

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
        self.first_model_dir = model.folder  # It may come from the command line, and so be in no list.
        self.demo = demo
        self.downloading = False  # The backbone is being downloaded.
        self._workers = WorkerPool(self.report, self)
        self._diagnoser = self.worker(self)  # Checks whether a damaged library caused an error.

    @property
    def busy(self) -> bool:
        return self._workers.busy

    def worker(self, owner: QObject) -> Worker:
        """Returns a new thread for one kind of request. Keep it for as long as `owner` lives."""
        return self._workers.worker(owner)

    def set_model(self, model: Model) -> None:
        self.model = model
        self.library.use_model(model)
        self.model_changed.emit()

    def open_in(self, page: PageName, subject: object = None) -> None:
        """Shows a page, and hands `subject` to its `open`."""
        self.page_requested.emit(page, subject)

    def notify(self, text: str, action: NoticeAction | None = None, *, problem: bool = False) -> None:
        """Shows a message, perhaps with one button. It goes by itself, unless it is a problem."""
        self.noticed.emit(Notice(text, action, problem))

    def report(self, error: BaseException) -> None:
        """Tells the user of an error, with a way out where there is one."""
        if isinstance(error, CancelledError):
            return
        if isinstance(error, BackboneMissingError) and self.downloading:
            self.notify(_("Analysis and search by words wait for the backbone's download."))
        elif isinstance(error, BackboneMissingError):
            offer = (_("Get the backbone…"), self.backbone_needed.emit)
            self.notify(_("Analysing photos needs the backbone's files."), offer, problem=True)
        elif isinstance(error, LibraryDamagedError):
            offer = (_("Restore from a backup"), self.restore_wanted.emit)
            self.notify(str(error), offer, problem=True)
        elif sentence := plain_sentence(error):
            self.notify(sentence, problem=True)
        else:
            self._diagnoser.queue(
                lambda _task: self.library.damage_behind(error),
                lambda damage: self.report(damage) if damage else report_fault(error),
                failed=report_fault,
            )

    def close(self) -> None:
        """Ends the workers and closes the library. Shut the pages down first."""
        self._workers.close()
        self.library.close()


class TaskStrip(ProgressStrip):
    """A progress strip that runs one task at a time.

    `status` says how the task ended. The strip's owner gives it a place in its layout, or passes `failed`.
    """

    ended = Signal()

    def __init__(self, worker: Worker, cancel_text: str = "", amount: Callable[[int], str] = "{:,}".format):
        super().__init__(cancel_text, amount)
        self.worker, self.status = worker, StatusLabel()

    def run(
        self,
        title: str,
        work: Callable[[Task], Result],
        done: Callable[[Result], object],
        failed: Failed | None = None,
    ) -> None:
        """Runs `work` in place of the last task. With no title, the strip isn't brought up."""

        def end_and_call(callback: Callable[[Any], object], outcome: object) -> None:
            self.end()
            callback(outcome)

        self.status.say("")
        if title:
            self.start(title)
        fail = partial(end_and_call, failed or self.status.show_error)
        self.worker.latest(work, partial(end_and_call, done), failed=fail, progress=self.advance)

    def end(self, status: str = "") -> None:
        """Cancels the task if it still runs, and shows `status` in place of the strip."""
        self.worker.cancel()
        self.finish()
        self.status.say(status)
        self.ended.emit()


Shortcut = str | QKeySequence.StandardKey
Entries = Sequence[QAction | None]  # None is a separator.
Menus = Mapping[str, Entries]  # By the ids of `menus.MENU_TITLES`.


class Page(QWidget):
    """One of the window's pages. Every method is optional."""

    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self.context = context

    def menus(self) -> Menus:
        """Returns entries for the menu bar. Their shortcuts work while the page shows."""
        return {}

    def keys(self) -> Sequence[tuple[str, str]]:
        """Returns keys and what they do, for Help, beyond the shortcuts in `menus`."""
        return ()

    def open(self, subject: Any) -> None:
        """Opens what another page, a drop or the command line hands over."""

    def can_drop(self, mime: QMimeData) -> bool:
        """Whether the page takes a drag that none of its widgets has taken."""
        return False

    def drop(self, mime: QMimeData) -> None:
        """Takes a drop. `mime` is deleted once this returns."""

    def save_state(self) -> dict[str, Any]:
        """Returns where the user is, as JSON values. They are kept for each library."""
        return {}

    def restore_state(self, state: dict[str, Any]) -> None:
        """Called once, before the page shows. Any key may be missing."""

    def closing_warning(self) -> str | None:
        """Returns what closing now would interrupt, if that is worth asking about."""
        return None

    def shut_down(self) -> None:
        """Ends the page's threads and processes. The context ends its workers afterwards."""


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
    """Whether a drop may be a dataset. A photo isn't, as it may have slipped from the page's grid."""
    paths = dropped_paths(mime)
    return bool(paths) and paths[0].suffix.lower() not in PHOTO_SUFFIXES
