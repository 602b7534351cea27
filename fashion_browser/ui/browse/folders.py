"""Adding, locating and removing the library's folders."""

from pathlib import Path

from PySide6.QtCore import Signal

from fashion_browser.errors import BackboneMissingError
from fashion_browser.library.records import Estimate, FolderRecord
from fashion_browser.progress import describe_duration, describe_size
from fashion_browser.ui import dialogs
from fashion_browser.ui.browse.indexing import Indexing
from fashion_browser.ui.context import AppContext
from fashion_browser.ui.controls.progress_strip import ProgressStrip
from fashion_browser.ui.widgets import counted

# Fewer photos take a minute or two and a few megabytes, which is not worth a question.
_ASK_FROM = 300


class Folders(ProgressStrip):
    """Shows while it counts the photos of a new folder."""

    added = Signal(Path)

    def __init__(self, context: AppContext, indexing: Indexing) -> None:
        super().__init__()
        self._context, self._library, self._indexing = context, context.library, indexing
        self._worker, self._counter = context.worker(self), context.worker(self)
        self._waiting: list[Path] = []
        self.setContentsMargins(14, 6, 14, 2)
        self.cancelled.connect(self._give_up)

    def choose(self) -> None:
        if folder := dialogs.choose_folder(self.window(), "Add a photo folder"):
            self.add(folder)

    def add(self, folder: Path) -> None:
        """One at a time, each after saying what it will cost."""
        self._waiting.append(folder.absolute())
        if len(self._waiting) == 1:
            self._count(self._waiting[0])

    def locate(self, folder: FolderRecord) -> None:
        if found := dialogs.choose_folder(self.window(), f"Where is “{folder.root.name}” now?"):
            self._worker.queue(lambda _: self._library.folders.locate(folder.root, found), self._changed)

    def remove(self, folder: FolderRecord) -> None:
        title = f"Remove “{folder.root.name}” from the library?"
        text = "Its photos leave Browse and your boards. The files themselves stay where they are."
        if dialogs.confirm(self.window(), title, text, "Remove"):
            self._worker.queue(lambda _: self._library.folders.remove(folder.root), self._changed)

    def _changed(self, _: object) -> None:
        self._indexing.indexer.refresh()
        self._context.library_changed.emit()

    def _count(self, folder: Path) -> None:
        model = self._context.model
        self.start(f"Counting the photos in “{folder.name}”")
        self._counter.latest(
            lambda task: (self._library.estimate(folder, task.progress), model.needs_download),
            lambda answer: self._offer(folder, *answer),
            failed=self._refuse,
            progress=lambda done, _: self.detail.setText(counted(done, "file")),
        )

    def _offer(self, folder: Path, estimate: Estimate, needs_backbone: bool) -> None:
        self.finish()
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
            self._indexing.add(folder)
            self.added.emit(folder)
            if needs_backbone:
                self._context.report(BackboneMissingError())
            elif estimate.to_analyse and not ask:
                self._context.notify(cost)
        self._take_next()

    def _refuse(self, error: Exception) -> None:
        self.finish()
        self._take_next()
        self._context.report(error)

    def _take_next(self) -> None:
        del self._waiting[:1]
        if self._waiting:
            self._count(self._waiting[0])

    def _give_up(self) -> None:
        self._counter.cancel()
        self._waiting.clear()
        self.finish()
