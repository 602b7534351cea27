"""What a page shows until a dataset is open: the ways in, the wait, and why one was refused."""

from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QPushButton, QStackedWidget, QWidget

from fashion_browser.curation.opening import Request, read_dataset
from fashion_browser.translation import _
from fashion_browser.ui import dialogs
from fashion_browser.ui.context import AppContext, sentence_for
from fashion_browser.ui.widgets import EmptyState, button


class DatasetOpener(QStackedWidget):
    """Show it from `started` on. After `opened` it goes on saying "Reading", until `reset`."""

    started = Signal()
    opened = Signal(object)  # A Reading.
    stopped = Signal(str)  # Why the dataset was refused; empty where the user cancelled.

    def __init__(
        self, context: AppContext, icon: str, title: str, invitation: str, *more_buttons: QWidget
    ) -> None:
        super().__init__()
        self._context, self._worker, self._message = context, context.worker(self), (title, invitation)
        self.welcome = EmptyState(icon, title, invitation, *self._ways_in(), *more_buttons)
        self._waiting = EmptyState("hourglass", _("Reading the dataset…"), "", button(_("Cancel"), self.stop))
        for screen in (self.welcome, self._waiting):
            self.addWidget(screen)

    def choose_folder(self) -> None:
        if folder := dialogs.choose_folder(self, _("Open a dataset")):
            self.open(Request(folder))

    def choose_file(self) -> None:
        if file := dialogs.choose_label_file(self):
            self.open(Request(file))

    def open_tags(self) -> None:
        self.open(Request())

    def open(self, subject: Path | Request) -> None:
        request = Request(subject) if isinstance(subject, Path) else subject
        self._waiting.text.setText(str(request.source or ""))
        self.setCurrentWidget(self._waiting)
        self.started.emit()
        self.read(request)

    def read(self, request: Request) -> None:
        """Like `open`, without `started`: for reading what is on show in another way."""
        self._worker.latest(
            lambda task: read_dataset(request, self._context.library),
            self.opened.emit,
            failed=lambda error: self.stop(sentence_for(error)),
        )

    def stop(self, problem: str = "") -> None:
        self.reset()
        if problem:
            self.welcome.set_message(_("That dataset can't be opened"), problem)
        self.stopped.emit(problem)

    def reset(self) -> None:
        self._worker.cancel()
        self.welcome.set_message(*self._message)
        self.setCurrentWidget(self.welcome)

    def _ways_in(self) -> list[QPushButton]:
        demo = self._context.demo
        ways = [
            button(_("Open a folder…"), self.choose_folder, "" if demo else "primary", "folder-open"),
            button(_("Open a label file…"), self.choose_file, icon="file-text"),
        ]
        if demo:
            return [button(_("Open the demo dataset"), lambda: self.open(demo.dataset), "primary"), *ways]
        return [*ways, button(_("Use my tags"), self.open_tags, icon="tag")]
