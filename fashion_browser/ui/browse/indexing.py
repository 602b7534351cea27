"""Keeping the library up to date from the window: indexing, adding folders, and maintenance."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QWidget

from fashion_browser.errors import BackboneMissingError, LibraryError
from fashion_browser.library.indexer import Indexer
from fashion_browser.library.query import Filters
from fashion_browser.library.records import (
    Estimate,
    FolderRecord,
    IndexReport,
    IndexStatus,
    SkippedFile,
    Unused,
)
from fashion_browser.translation import N_, _
from fashion_browser.ui import dialogs
from fashion_browser.ui.browse.commands import TaskBar
from fashion_browser.ui.browse.context import BrowseContext
from fashion_browser.ui.widgets import ProgressStrip, button, row
from fashion_browser.wording import describe_duration, describe_size, listed, plural

_STAGES = {
    "scanning": N_("Looking for photos"),
    "retagging": N_("Updating tags"),
    "analysing": N_("Analysing photos"),
    "optimising": N_("Speeding up search"),
    "idle": N_("Indexing"),
}


class IndexingBar(QWidget):
    """Runs the indexer, and shows its progress while there is work."""

    # The indexer's thread sends these three.
    photos_changed = Signal()
    _status_received = Signal(object)
    _report_received = Signal(object, int)

    def __init__(self, browse: BrowseContext) -> None:
        super().__init__()
        self._app, self._commands = browse.app, browse.commands
        self._worker = browse.app.worker(self)
        self.status = IndexStatus()
        self._awaited: int | None = None  # The number of the request that the user is waiting to hear about.
        self.strip = ProgressStrip()
        self.pause_button = button(_("Pause"), self.toggle_pause)
        stop = button(_("Stop"), self.stop, "quiet")
        self.setLayout(row(self.strip, 6, self.pause_button, stop, spacing=4, margin=(14, 6, 8, 2)))
        self.hide()
        queued = Qt.ConnectionType.QueuedConnection
        self._status_received.connect(self._on_status, queued)
        self._report_received.connect(self._on_report, queued)
        self.indexer = Indexer(
            browse.library,
            on_status=self._status_received.emit,
            on_change=self.photos_changed.emit,
            on_report=lambda report: self._report_received.emit(report, self.indexer.requests_answered),
        )
        commands = browse.commands
        browse.navigator.changed.connect(
            lambda: self.indexer.prefer(next(iter(browse.state.filters.folders), None))
        )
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
        self._awaited = self.indexer.requests + 1
        self.indexer.add(folder)
        self._show()

    def rescan(self) -> None:
        self._awaited = self.indexer.requests + 1
        self.indexer.resume()
        self.indexer.refresh()
        self._show()

    def toggle_pause(self) -> None:
        if self.status.paused:
            self.indexer.resume()
        else:
            self.indexer.pause()

    def stop(self) -> None:
        self._awaited = None
        self.indexer.cancel()
        self._show()
        message = _("Indexing has stopped. It goes on at the next start.")
        self._app.notify(message, (_("Go on now"), self.rescan))

    def show_skipped(self) -> None:
        self._worker.latest(lambda _task: self._app.library.photos.skipped(), self._list_skipped)

    def _list_skipped(self, files: list[SkippedFile]) -> None:
        if files:
            title = plural("{count} file was skipped", "{count} files were skipped", len(files))
            dialogs.show_skipped(self.window(), title, files)
        else:
            self._app.notify(_("No file was skipped."))

    def _on_status(self, status: IndexStatus) -> None:
        before, self.status = self.status, status
        if status.error and status.error != before.error:
            self._awaited = None
            self._app.report(LibraryError(status.error))
        if (status.stage, status.paused, status.error) != (before.stage, before.paused, before.error):
            self._show()
        else:
            self._advance()

    def _show(self) -> None:
        status = self.status
        self.strip.start(_("Indexing is paused") if status.paused else _(_STAGES[status.stage]))
        self.pause_button.setText(_("Resume") if status.paused else _("Pause"))
        self._pause.setText(_("Resume indexing") if status.paused else _("Pause indexing"))
        routine = status.stage == "scanning" and self._awaited is None  # A watcher's rescan isn't shown.
        self.setVisible((self.active and not routine) or status.paused)
        self._advance()
        self._commands.update()

    def _advance(self) -> None:
        status = self.status
        if status.total:
            self.strip.advance(status.done, status.total, 0 if status.paused else status.seconds_left)
        elif status.paused:
            self.strip.bar.setRange(0, 1)
        elif status.done:
            self.strip.detail.setText(plural("{count} file", "{count} files", status.done))

    def _on_report(self, report: IndexReport, requests_answered: int) -> None:
        if self._awaited is None or requests_answered < self._awaited:
            return
        self._awaited = None
        self._show()
        new, left_out = report.added + report.changed, len(report.failed) + len(report.skipped)
        indexed = plural("Indexed {count} photo.", "Indexed {count} photos.", new)
        message = indexed if new else _("No new photos were found.")
        if left_out:
            skipped = plural("Skipped {count} file.", "Skipped {count} files.", left_out)
            self._app.notify(f"{message} {skipped}", (_("See why"), self.show_skipped))
        elif new or not self._app.model.needs_download:
            self._app.notify(message)


# Fewer photos take a minute or two and a few megabytes, which is not worth a question.
_CONFIRM_FROM = 300


class FolderBar(TaskBar):
    """Adds, locates and removes folders. It shows while it counts a new folder's photos."""

    def __init__(self, browse: BrowseContext, indexing: IndexingBar) -> None:
        super().__init__(browse.app, browse.commands)
        self._browse = browse
        self.indexing = indexing
        self._editor = browse.app.worker(self)  # Its changes wait for a running scan, so tags don't share it.
        self._waiting: list[Path] = []  # The first is being counted.
        self.cancelled.connect(lambda: self._waiting.clear())

        def folder() -> FolderRecord | None:
            return browse.overview.folder_of(browse.state)

        def folder_or_offline() -> FolderRecord | None:
            return folder() or browse.overview.offline_folder(browse.state)

        locate = browse.commands.on(folder_or_offline, _("Locate folder…"), self.locate)
        remove = browse.commands.on(folder, _("Remove folder from the library…"), self._remove)
        browse.commands.add("file/folders folder-row", locate, remove)

    def choose(self) -> None:
        if folder := dialogs.choose_folder(self.window(), _("Add a photo folder")):
            self.add(folder)

    def add(self, folder: Path) -> None:
        """Queues a folder. Each is added in turn, after saying what it will cost."""
        self._waiting.append(folder.absolute())
        if len(self._waiting) == 1:
            self._count(self._waiting[0])

    def locate(self, folder: FolderRecord) -> None:
        question = _("Where is “{folder}” now?", folder=folder.root.name)
        if new_root := dialogs.choose_folder(self.window(), question):
            self._edit(partial(self._app.library.folders.locate, folder.root, new_root))

    def advance(self, done: int, total: int, seconds_left: float | None = None) -> None:
        self.detail.setText(plural("{count} file", "{count} files", done))

    def _remove(self, folder: FolderRecord) -> None:
        title = _("Remove “{folder}” from the library?", folder=folder.root.name)
        text = _("Its photos leave Browse and your boards. The files themselves stay where they are.")
        if dialogs.confirm(self.window(), title, text, _("Remove")):
            self._edit(partial(self._app.library.folders.remove, folder.root))

    def _edit(self, change: Callable[[], object]) -> None:
        def done(_result: object) -> None:
            self._browse.files_changed.emit()
            self._app.library_changed.emit()

        self._editor.queue(lambda _task: change(), done)

    def _count(self, folder: Path) -> None:
        library, model = self._app.library, self._app.model
        self.perform(
            _("Counting the photos in “{folder}”", folder=folder.name),
            lambda progress: (library.estimate(folder, progress), model.needs_download),
            lambda answer: self._offer(folder, *answer),
        )

    def _offer(self, folder: Path, estimate: Estimate, needs_backbone: bool) -> None:
        cost = plural(
            "Analysing {count} photo takes {time} and about {size} of disk.",
            "Analysing {count} photos takes {time} and about {size} of disk.",
            estimate.to_analyse,
            time=describe_duration(estimate.seconds),
            size=describe_size(estimate.disk_bytes),
        )
        too_large = estimate.disk_bytes > estimate.free_bytes
        lacking = _("Only {size} is free, so make room or it will stop part way.")
        room = lacking if too_large else _("{size} is free.")
        meanwhile = _("You can browse and search meanwhile, and pause or quit at any time.")
        text = f"{cost} {room.format(size=describe_size(estimate.free_bytes))}\n\n{meanwhile}"
        ask = too_large or estimate.to_analyse >= _CONFIRM_FROM
        title = _("Add “{folder}”?", folder=folder.name)
        if not ask or dialogs.confirm(self.window(), title, text, _("Add folder")):
            self.indexing.add(folder)
            # The first folder gets no filter, as that would hide later folders from searches.
            filters = Filters(folders=frozenset({folder} if self._browse.overview.photos else ()))
            self._browse.navigator.visit_new(filters=filters)
            if needs_backbone:
                self._app.report(BackboneMissingError())
            elif estimate.to_analyse and not ask:
                self._app.notify(cost)
        self._count_next()

    def _fail(self, error: Exception) -> None:
        super()._fail(error)
        self._count_next()

    def _count_next(self) -> None:
        del self._waiting[:1]
        if self._waiting:
            self._count(self._waiting[0])


class MaintenanceBar(TaskBar):
    """Downloads the photos that are only in the cloud, and frees unused space."""

    def __init__(self, browse: BrowseContext) -> None:
        super().__init__(browse.app, browse.commands)
        self._browse, self._library = browse, browse.library
        commands = browse.commands
        self.cancelled.connect(browse.files_changed)
        self.download_action = commands.when(
            lambda: self.isHidden() and browse.overview.not_downloaded,
            _("Download the cloud's photos…"),
            self._offer_download,
        )
        freeing = commands.when(self.isHidden, _("Free up space…"), self._measure)
        commands.add("file/upkeep", self.download_action, freeing)

    def _offer_download(self) -> None:
        folders = self._library.folders
        self.perform(_("Looking for photos"), lambda _progress: folders.not_downloaded(), self._download)

    def _download(self, paths: list[Path]) -> None:
        title = plural("Download {count} photo?", "Download {count} photos?", len(paths))
        text = _(
            "Your cloud drive holds {names} online only. Downloading takes room on this computer, "
            "and lets them be analysed and searched.",
            names=listed([path.name for path in paths]),
        )
        if paths and dialogs.confirm(self.window(), title, text, _("Download")):
            download = partial(self._library.folders.download, paths)
            self.perform(_("Downloading photos"), download, self._on_downloaded)

    def _on_downloaded(self, failed: list[SkippedFile]) -> None:
        self._browse.files_changed.emit()
        if failed:
            title = plural(
                "{count} photo wasn't downloaded", "{count} photos weren't downloaded", len(failed)
            )
            dialogs.show_skipped(self.window(), title, failed)

    def _measure(self) -> None:
        library = self._library
        self.perform(_("Measuring the library"), lambda _progress: library.unused(), self._offer_to_free)

    def _offer_to_free(self, unused: Unused) -> None:
        if not unused.bytes:
            self._app.notify(_("The library holds nothing that it doesn't need."))
            return
        title = _("Free about {size}?", size=describe_size(unused.bytes))
        text = _(
            "This drops what was stored about photos and models that have left the library. "
            "Your photos, tags and boards stay as they are."
        )
        if dialogs.confirm(self.window(), title, text, _("Free up space")):
            self.perform(_("Freeing space"), self._library.drop_unused, self._announce_freed)

    def _announce_freed(self, unused: Unused) -> None:
        self._app.notify(_("Freed {size}.", size=describe_size(unused.bytes)))


_THROTTLE_MILLISECONDS = 1500


class Throttle(QTimer):
    """Refreshes the page at once after a quiet spell, and then seldom, to leave the processor to indexing."""

    def __init__(self, browse: BrowseContext, busy: Callable[[], bool]) -> None:
        super().__init__(browse, singleShot=True, interval=_THROTTLE_MILLISECONDS)
        self._browse, self._busy = browse, busy
        self._pending = False
        self.timeout.connect(self._catch_up)

    def ask(self) -> None:
        self._pending = True
        if not self.isActive():
            self._catch_up()

    def _catch_up(self) -> None:
        if not self._pending:
            return
        self.start()
        if not self._busy():
            self._pending = False
            self._browse.refreshed.emit()
