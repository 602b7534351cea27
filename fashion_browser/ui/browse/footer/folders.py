"""Adding, locating and removing the library's folders."""

from pathlib import Path

from fashion_browser.errors import BackboneMissingError
from fashion_browser.library.query import Filters
from fashion_browser.library.records import Estimate, FolderRecord
from fashion_browser.translation import _
from fashion_browser.ui import dialogs
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.browse.footer.indexing import Indexing
from fashion_browser.ui.controls.progress_strip import ProgressStrip
from fashion_browser.wording import describe_duration, describe_size, plural

# Fewer photos take a minute or two and a few megabytes, which is not worth a question.
_ASK_FROM = 300


class Folders(ProgressStrip):
    """Shows while it counts the photos of a new folder."""

    def __init__(self, browse: Browse, indexing: Indexing) -> None:
        super().__init__()
        context, commands, outline = browse.context, browse.commands, browse.outline
        self._browse, self._context, self._library, self._indexing = (
            browse,
            context,
            context.library,
            indexing,
        )
        self._worker, self._counter = context.worker(self), context.worker(self)
        self._waiting: list[Path] = []
        self.setContentsMargins(14, 6, 14, 2)
        self.cancelled.connect(self._give_up)
        commands.add(
            "file/folders folder-row",
            commands.on(lambda: outline.folder or outline.offline_folder, _("Locate folder…"), self.locate),
            commands.on(lambda: outline.folder, _("Remove folder from the library…"), self.remove),
        )

    def choose(self) -> None:
        if folder := dialogs.choose_folder(self.window(), _("Add a photo folder")):
            self.add(folder)

    def add(self, folder: Path) -> None:
        """One at a time, each after saying what it will cost."""
        self._waiting.append(folder.absolute())
        if len(self._waiting) == 1:
            self._count(self._waiting[0])

    def locate(self, folder: FolderRecord) -> None:
        question = _("Where is “{folder}” now?").format(folder=folder.root.name)
        if found := dialogs.choose_folder(self.window(), question):
            self._worker.queue(lambda _task: self._library.folders.locate(folder.root, found), self._changed)

    def remove(self, folder: FolderRecord) -> None:
        title = _("Remove “{folder}” from the library?").format(folder=folder.root.name)
        text = _("Its photos leave Browse and your boards. The files themselves stay where they are.")
        if dialogs.confirm(self.window(), title, text, _("Remove")):
            self._worker.queue(lambda _task: self._library.folders.remove(folder.root), self._changed)

    def _changed(self, _result: object) -> None:
        self._indexing.indexer.refresh()
        self._context.library_changed.emit()

    def _count(self, folder: Path) -> None:
        model = self._context.model
        self.start(_("Counting the photos in “{folder}”").format(folder=folder.name))
        self._counter.latest(
            lambda task: (self._library.estimate(folder, task.progress), model.needs_download),
            lambda answer: self._offer(folder, *answer),
            failed=self._refuse,
            progress=lambda done, _total: self.detail.setText(plural("{count} file", "{count} files", done)),
        )

    def _offer(self, folder: Path, estimate: Estimate, needs_backbone: bool) -> None:
        self.finish()
        cost = plural(
            "Analysing {count} photo takes {time} and about {size} of disk.",
            "Analysing {count} photos takes {time} and about {size} of disk.",
            estimate.to_analyse,
            time=describe_duration(estimate.seconds),
            size=describe_size(estimate.disk_bytes),
        )
        short = estimate.disk_bytes > estimate.free_bytes
        room = (
            _("Only {size} is free, so make room or it will stop part way.")
            if short
            else _("{size} is free.")
        )
        meanwhile = _("You can browse and search meanwhile, and pause or quit at any time.")
        text = f"{cost} {room.format(size=describe_size(estimate.free_bytes))}\n\n{meanwhile}"
        ask, title = (
            short or estimate.to_analyse >= _ASK_FROM,
            _("Add “{folder}”?").format(folder=folder.name),
        )
        if not ask or dialogs.confirm(self.window(), title, text, _("Add folder")):
            self._indexing.add(folder)
            # The only folder needs no filter, which would go on to hide those added later from searches.
            shown = Filters(folders=frozenset({folder} if self._browse.outline.latest.photos else ()))
            self._browse.navigator.visit(self._browse.navigator.place.afresh(filters=shown))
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
