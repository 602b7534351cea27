"""The window's side of indexing: adding folders, progress, pausing and what was skipped."""

from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QWidget

from fashion_browser.errors import BackboneMissingError, LibraryError
from fashion_browser.library.indexer import Indexer
from fashion_browser.library.records import Estimate, FolderRecord, IndexReport, IndexStatus, SkippedFile
from fashion_browser.progress import describe_duration, describe_size
from fashion_browser.ui import dialogs
from fashion_browser.ui.context import AppContext
from fashion_browser.ui.error_list import show_errors
from fashion_browser.ui.progress_strip import ProgressStrip
from fashion_browser.ui.widgets import button, counted, row

_STAGES = {
    "scanning": "Looking for photos",
    "retagging": "Updating tags",
    "analysing": "Analysing photos",
    "optimising": "Speeding up search",
    "idle": "Indexing",
}
# Fewer photos take a minute or two and a few megabytes, which is not worth a question.
_ASK_FROM = 300


class Indexing(QWidget):
    """Shows while there is work."""

    photos_changed = Signal()
    activity_changed = Signal()
    folder_added = Signal(Path)
    _status_came = Signal(object)
    _report_came = Signal(object)
    _change_came = Signal()

    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._context, self._library = context, context.library
        self._worker, self._counter = context.worker(self), context.worker(self)
        self.status = IndexStatus()
        self._counting: list[Path] = []
        self._asked = False  # The user is waiting to hear how it went.
        self.strip = ProgressStrip(cancel_text=None)
        self.pause_button = button("Pause", self.toggle_pause)
        self._stop_button = button("Stop", self.stop, "quiet")
        layout = row(self.strip, 6, self.pause_button, self._stop_button, spacing=4)
        layout.setContentsMargins(14, 6, 8, 2)
        self.setLayout(layout)
        self.hide()
        queued = Qt.ConnectionType.QueuedConnection
        self._status_came.connect(self._take_status, queued)
        self._report_came.connect(self._take_report, queued)
        self._change_came.connect(self.photos_changed, queued)
        self.indexer = Indexer(
            self._library,
            on_status=self._status_came.emit,
            on_change=self._change_came.emit,
            on_report=self._report_came.emit,
        )

    @property
    def active(self) -> bool:
        return self.status.stage != "idle" or bool(self._counting)

    def choose_folder(self) -> None:
        if folder := dialogs.choose_folder(self.window(), "Add a photo folder"):
            self.add_folder(folder)

    def add_folder(self, folder: Path) -> None:
        """One at a time, each after saying what it will cost."""
        self._counting.append(folder.absolute())
        if len(self._counting) == 1:
            self._count_next()

    def toggle_pause(self) -> None:
        (self.indexer.resume if self.status.paused else self.indexer.pause)()

    def stop(self) -> None:
        if self._counting:
            self._counter.cancel()
            self._counting.clear()
            self._count_next()
        else:
            self._asked = False
            self.indexer.cancel()
            self._context.notify(
                "Indexing has stopped. It goes on at the next start.", ("Go on now", self.rescan)
            )

    def rescan(self) -> None:
        self._asked = True
        self.indexer.resume()
        self.indexer.refresh()

    def locate(self, folder: FolderRecord) -> None:
        if found := dialogs.choose_folder(self.window(), f"Where is “{folder.root.name}” now?"):
            self._worker.queue(
                lambda _: self._library.folders.locate(folder.root, found), self._folders_changed
            )

    def remove(self, folder: FolderRecord) -> None:
        title = f"Remove “{folder.root.name}” from the library?"
        text = "Its photos leave Browse and your boards. The files themselves stay where they are."
        if dialogs.confirm(self.window(), title, text, "Remove"):
            self._worker.queue(lambda _: self._library.folders.remove(folder.root), self._folders_changed)

    def show_skipped(self) -> None:
        self._worker.latest(lambda _: self._library.photos.skipped(), self._list_skipped)

    def _list_skipped(self, files: list[SkippedFile]) -> None:
        if files:
            title = counted(len(files), "file was skipped", "files were skipped")
            show_errors(self.window(), title, [(file.path, file.reason) for file in files])
        else:
            self._context.notify("No file was skipped.")

    def _folders_changed(self, _: object) -> None:
        self.indexer.refresh()
        self._context.library_changed.emit()

    def _count_next(self) -> None:
        if self._counting:
            folder = self._counting[0]
            self._counter.latest(
                lambda task: (
                    self._library.estimate(folder, task.progress),
                    self._context.model.needs_download,
                ),
                lambda answer: self._offer(folder, *answer),
                failed=self._skip_folder,
                progress=lambda done, _: self.strip.detail.setText(counted(done, "file")),
            )
        self._show()

    def _skip_folder(self, error: Exception | None = None) -> None:
        del self._counting[:1]
        self._count_next()
        if error:
            self._context.report(error)

    def _offer(self, folder: Path, estimate: Estimate, needs_backbone: bool) -> None:
        cost = (
            f"Analysing {counted(estimate.to_analyse, 'photo')} takes {describe_duration(estimate.seconds)} "
            f"and about {describe_size(estimate.disk_bytes)} of disk."
        )
        free = describe_size(estimate.free_bytes)
        short = estimate.disk_bytes > estimate.free_bytes
        room = f"Only {free} is free, so make room or it will stop part way." if short else f"{free} is free."
        text = f"{cost} {room}\n\nYou can browse and search meanwhile, and pause or quit at any time."
        ask = short or estimate.to_analyse >= _ASK_FROM
        if not ask or dialogs.confirm(self.window(), f"Add “{folder.name}”?", text, "Add folder"):
            self._asked = True
            self.indexer.add(folder)
            self.folder_added.emit(folder)
            if needs_backbone:
                self._context.report(BackboneMissingError())
            elif estimate.to_analyse and not ask:
                self._context.notify(cost)
        self._skip_folder()

    def _take_status(self, status: IndexStatus) -> None:
        before, self.status = self.status, status
        if status.error and status.error != before.error:
            self._context.report(LibraryError(status.error))
        if (status.stage, status.paused) != (before.stage, before.paused):
            self._show()
        self._advance()

    def _show(self) -> None:
        status = self.status
        title = "Indexing is paused" if status.paused else _STAGES[status.stage]
        self.strip.start(f"Counting the photos in “{self._counting[0].name}”" if self._counting else title)
        self.pause_button.setText("Resume" if status.paused else "Pause")
        self.pause_button.setVisible(not self._counting)
        # A watched folder's brief rescans aren't news.
        routine = status.stage == "scanning" and not (self._asked or self._counting)
        self.setVisible((self.active and not routine) or status.paused)
        self._advance()
        self.activity_changed.emit()

    def _advance(self) -> None:
        status = self.status
        if self._counting:
            return
        if status.total:
            self.strip.advance(status.done, status.total, 0 if status.paused else status.seconds_left)
        elif status.paused:
            self.strip.bar.setRange(0, 1)
        elif status.done:
            self.strip.detail.setText(counted(status.done, "file"))

    def _take_report(self, report: IndexReport) -> None:
        if not self._asked:
            return
        self._asked = False
        new, left_out = report.added + report.changed, len(report.failed) + len(report.skipped)
        said = f"Indexed {counted(new, 'photo')}." if new else "No new photos were found."
        if left_out:
            self._context.notify(
                f"{said} Skipped {counted(left_out, 'file')}.", ("See why", self.show_skipped)
            )
        elif new or not self._context.model.needs_download:
            self._context.notify(said)
