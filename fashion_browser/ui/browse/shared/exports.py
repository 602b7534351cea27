"""Running an export: its file's name, its progress, and what went wrong."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal

from fashion_browser.library.records import SkippedFile
from fashion_browser.progress import Progress
from fashion_browser.translation import N_, _
from fashion_browser.ui import dialogs
from fashion_browser.ui.context import AppContext
from fashion_browser.ui.controls.error_list import show_errors
from fashion_browser.ui.controls.progress_strip import ProgressStrip
from fashion_browser.ui.file_manager import reveal
from fashion_browser.wording import plural

_FILE_KINDS = {".pdf": N_("PDF (*.pdf)"), ".png": N_("PNG picture (*.png)"), ".csv": N_("CSV sheet (*.csv)")}


class Exports(ProgressStrip):
    """Shows while one runs."""

    running_changed = Signal()

    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._context = context
        self._worker = context.worker(self)
        self.setContentsMargins(14, 6, 14, 2)
        self.cancelled.connect(self._worker.cancel)
        self.cancelled.connect(self.finish)

    def ask_path(self, title: str, name: str, suffix: str) -> Path | None:
        """The user has agreed to replace what is there."""
        suggestion = re.sub(r'[<>:"/\\|?*“”]', "", name) + suffix
        return dialogs.choose_output(self.window(), title, suggestion, _(_FILE_KINDS[suffix]))

    def run(self, write: Callable[[Progress], list[SkippedFile]], said: str, out: Path | None) -> None:
        def done(missed: list[SkippedFile]) -> None:
            self.finish()
            self._context.notify(said, (_("Show"), partial(reveal, out)) if out else None)
            if missed:
                title = plural("{count} photo had a problem", "{count} photos had a problem", len(missed))
                show_errors(self.window(), title, [(file.path, file.reason) for file in missed])

        def failed(error: Exception) -> None:
            self.finish()
            self._context.report(error)

        self.start(_("Exporting"))
        self.running_changed.emit()
        self._worker.latest(lambda task: write(task.progress), done, failed=failed, progress=self.advance)

    def finish(self) -> None:
        super().finish()
        self.running_changed.emit()
