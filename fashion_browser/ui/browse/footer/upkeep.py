"""Fetching the photos that a cloud drive hasn't downloaded, and dropping what the library no longer needs."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from fashion_browser.library.records import SkippedFile, Unused
from fashion_browser.progress import Progress
from fashion_browser.translation import _
from fashion_browser.ui import dialogs
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.controls.error_list import show_errors
from fashion_browser.ui.controls.progress_strip import ProgressStrip
from fashion_browser.wording import describe_size, listed, plural


class Upkeep(ProgressStrip):
    """Shows while either runs."""

    def __init__(self, browse: Browse) -> None:
        super().__init__()
        self._browse, self._library, commands = browse, browse.context.library, browse.commands
        self._worker = browse.context.worker(self)
        self.setContentsMargins(14, 6, 14, 2)
        self.cancelled.connect(self._worker.cancel)
        self.cancelled.connect(self._end)
        self.cancelled.connect(browse.files_changed)
        self.download_action = commands.when(
            lambda: self.isHidden() and browse.outline.latest.not_downloaded,
            _("Download the cloud's photos…"),
            self._offer_download,
        )
        commands.add(
            "file/upkeep",
            self.download_action,
            commands.when(self.isHidden, _("Free up space…"), self._measure),
        )

    def _offer_download(self) -> None:
        self._run(
            _("Looking for photos"), lambda _progress: self._library.folders.not_downloaded(), self._download
        )

    def _download(self, paths: list[Path]) -> None:
        title = plural("Download {count} photo?", "Download {count} photos?", len(paths))
        text = _(
            "Your cloud drive holds {names} online only. Downloading takes room on this computer, "
            "and lets them be analysed and searched."
        ).format(names=listed([path.name for path in paths]))
        if paths and dialogs.confirm(self.window(), title, text, _("Download")):
            self._run(
                _("Downloading photos"), partial(self._library.folders.download, paths), self._downloaded
            )

    def _downloaded(self, failed: list[SkippedFile]) -> None:
        self._browse.files_changed.emit()
        if failed:
            title = plural(
                "{count} photo wasn't downloaded", "{count} photos weren't downloaded", len(failed)
            )
            show_errors(self.window(), title, [(file.path, file.reason) for file in failed])

    def _measure(self) -> None:
        self._run(_("Measuring the library"), lambda _progress: self._library.unused(), self._offer_dropping)

    def _offer_dropping(self, unused: Unused) -> None:
        if not unused.bytes:
            self._browse.context.notify(_("The library holds nothing that it doesn't need."))
            return
        title = _("Free about {size}?").format(size=describe_size(unused.bytes))
        text = _(
            "This drops what was stored about photos and models that have left the library. "
            "Your photos, tags and boards stay as they are."
        )
        if dialogs.confirm(self.window(), title, text, _("Free up space")):
            self._run(_("Freeing space"), self._library.drop_unused, self._dropped)

    def _dropped(self, unused: Unused) -> None:
        self._browse.context.notify(_("Freed {size}.").format(size=describe_size(unused.bytes)))

    def _run(self, title: str, work: Callable[[Progress], Any], then: Callable[[Any], object]) -> None:
        def end(step: Callable[[Any], object], outcome: object) -> None:
            self._end()
            step(outcome)

        self.start(title)
        self._browse.commands.update()
        failed = partial(end, self._browse.context.report)
        self._worker.latest(
            lambda task: work(task.progress), partial(end, then), failed=failed, progress=self.advance
        )

    def _end(self) -> None:
        self.finish()
        self._browse.commands.update()
