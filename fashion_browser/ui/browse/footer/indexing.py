"""The window's side of indexing: progress, pausing, and what was skipped."""

from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QWidget

from fashion_browser.errors import LibraryError
from fashion_browser.library.indexer import Indexer
from fashion_browser.library.records import IndexReport, IndexStatus, SkippedFile
from fashion_browser.translation import N_, _
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.controls.error_list import show_errors
from fashion_browser.ui.controls.progress_strip import ProgressStrip
from fashion_browser.ui.widgets import button, row
from fashion_browser.wording import plural

_STAGES = {
    "scanning": N_("Looking for photos"),
    "retagging": N_("Updating tags"),
    "analysing": N_("Analysing photos"),
    "optimising": N_("Speeding up search"),
    "idle": N_("Indexing"),
}


class Indexing(QWidget):
    """Shows while there is work."""

    photos_changed = Signal()
    activity_changed = Signal()
    _status_came = Signal(object)
    _report_came = Signal(object, int)
    _change_came = Signal()

    def __init__(self, browse: Browse) -> None:
        super().__init__()
        self._context = context = browse.context
        self._worker = context.worker(self)
        self.status = IndexStatus()
        self._awaited: int | None = None  # The number of the request that the user is waiting to hear about.
        self.strip = ProgressStrip(cancel_text=None)
        self.pause_button = button(_("Pause"), self.toggle_pause)
        layout = row(self.strip, 6, self.pause_button, button(_("Stop"), self.stop, "quiet"), spacing=4)
        layout.setContentsMargins(14, 6, 8, 2)
        self.setLayout(layout)
        self.hide()
        queued = Qt.ConnectionType.QueuedConnection
        self._status_came.connect(self._take_status, queued)
        self._report_came.connect(self._take_report, queued)
        self._change_came.connect(self.photos_changed, queued)
        self.indexer = Indexer(
            context.library,
            on_status=self._status_came.emit,
            on_change=self._change_came.emit,
            on_report=lambda report: self._report_came.emit(report, self.indexer.requests_answered),
        )
        navigator, commands = browse.navigator, browse.commands
        navigator.changed.connect(
            lambda: self.indexer.prefer(next(iter(navigator.place.filters.folders), None))
        )
        self.activity_changed.connect(commands.update)
        browse.files_changed.connect(self.indexer.refresh)
        self._pause = commands.when(
            lambda: self.active or self.status.paused, _("Pause indexing"), self.toggle_pause
        )
        commands.add(
            "file/indexing",
            self._pause,
            commands.when(lambda: self.active, _("Stop indexing"), self.stop),
            commands.always(_("Look for new photos"), self.rescan, "F5"),
            commands.always(_("Skipped files…"), self.show_skipped),
        )

    @property
    def active(self) -> bool:
        return self.status.stage != "idle" or self._awaited is not None

    def add(self, folder: Path) -> None:
        self._await_report()
        self.indexer.add(folder)
        self._show()

    def rescan(self) -> None:
        self._await_report()
        self.indexer.resume()
        self.indexer.refresh()
        self._show()

    def toggle_pause(self) -> None:
        (self.indexer.resume if self.status.paused else self.indexer.pause)()

    def stop(self) -> None:
        self._awaited = None
        self.indexer.cancel()
        self._show()
        self._context.notify(
            _("Indexing has stopped. It goes on at the next start."), (_("Go on now"), self.rescan)
        )

    def show_skipped(self) -> None:
        self._worker.latest(lambda _task: self._context.library.photos.skipped(), self._list_skipped)

    def _await_report(self) -> None:
        self._awaited = self.indexer.requests + 1

    def _list_skipped(self, files: list[SkippedFile]) -> None:
        if files:
            title = plural("{count} file was skipped", "{count} files were skipped", len(files))
            show_errors(self.window(), title, [(file.path, file.reason) for file in files])
        else:
            self._context.notify(_("No file was skipped."))

    def _take_status(self, status: IndexStatus) -> None:
        before, self.status = self.status, status
        if status.error and status.error != before.error:
            self._awaited = None
            self._context.report(LibraryError(status.error))
        if (status.stage, status.paused, status.error) != (before.stage, before.paused, before.error):
            self._show()
        else:
            self._advance()

    def _show(self) -> None:
        status = self.status
        self.strip.start(_("Indexing is paused") if status.paused else _(_STAGES[status.stage]))
        self.pause_button.setText(_("Resume") if status.paused else _("Pause"))
        self._pause.setText(_("Resume indexing") if status.paused else _("Pause indexing"))
        routine = status.stage == "scanning" and self._awaited is None  # Watchers' rescans aren't news.
        self.setVisible((self.active and not routine) or status.paused)
        self._advance()
        self.activity_changed.emit()

    def _advance(self) -> None:
        status = self.status
        if status.total:
            self.strip.advance(status.done, status.total, 0 if status.paused else status.seconds_left)
        elif status.paused:
            self.strip.bar.setRange(0, 1)
        elif status.done:
            self.strip.detail.setText(plural("{count} file", "{count} files", status.done))

    def _take_report(self, report: IndexReport, requests_answered: int) -> None:
        if self._awaited is None or requests_answered < self._awaited:
            return
        self._awaited = None
        self._show()
        new, left_out = report.added + report.changed, len(report.failed) + len(report.skipped)
        said = (
            plural("Indexed {count} photo.", "Indexed {count} photos.", new)
            if new
            else _("No new photos were found.")
        )
        if left_out:
            skipped = plural("Skipped {count} file.", "Skipped {count} files.", left_out)
            self._context.notify(f"{said} {skipped}", (_("See why"), self.show_skipped))
        elif new or not self._context.model.needs_download:
            self._context.notify(said)
