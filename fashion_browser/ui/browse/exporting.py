"""Exports: contact sheets, CSV, copies, sidecars and overlays."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import Signal

from fashion_browser.exports import photos as exports
from fashion_browser.imaging.overlay import OVERLAY_SIDE, draw_overlay
from fashion_browser.library.records import SkippedFile
from fashion_browser.outputs import output_file
from fashion_browser.progress import Progress
from fashion_browser.ui import dialogs
from fashion_browser.ui.browse.place import PhotoSource
from fashion_browser.ui.browse.sharing import files_of, reveal
from fashion_browser.ui.browse.subject import best_photo
from fashion_browser.ui.browse.subject_view import SubjectView
from fashion_browser.ui.context import AppContext
from fashion_browser.ui.controls.error_list import show_errors
from fashion_browser.ui.controls.progress_strip import ProgressStrip
from fashion_browser.ui.widgets import counted

_KINDS = {".pdf": "PDF", ".png": "PNG picture", ".csv": "CSV sheet"}


class Exporting(ProgressStrip):
    """Shows while an export runs."""

    running_changed = Signal()

    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._context, self._library = context, context.library
        self._worker = context.worker(self)
        self.setContentsMargins(14, 6, 14, 2)
        self.cancelled.connect(self._worker.cancel)
        self.cancelled.connect(self.finish)

    def finish(self) -> None:
        super().finish()
        self.running_changed.emit()

    def overlay(self, source: PhotoSource, like: SubjectView) -> None:
        """With the landmarks, opacity and box that `like` shows."""
        if not (out := self._ask_path("Export with overlay", "overlay", ".png")):
            return
        box = like.subject.box if source == like.subject.source else None
        draw = partial(draw_overlay, hidden=like.hidden, opacity=like.heatmap_opacity, names=like.names_shown)

        def write(_: Progress) -> list[SkippedFile]:
            shown, find = files_of(self._library, [source]), self._library.photos.find
            picture = draw(
                best_photo(self._library, source, OVERLAY_SIDE), self._library.analyze(source, box)
            )
            with output_file(out, force=True, is_original=lambda path: path in shown or find(path)) as draft:
                picture.save(draft)
            return []

        self._export(write, f"Saved {out.name}.", out)

    def sheet(self, ids: np.ndarray, title: str, suffix: str) -> None:
        if out := self._ask_path(f"Export {counted(len(ids), 'photo')}", title, suffix):
            write = exports.sheet if suffix == ".csv" else partial(exports.contact_sheet, title=title)
            self._export(
                lambda progress: write(self._library, ids, out, progress=progress, force=True),
                f"Saved {out.name}.",
                out,
            )

    def copies(self, ids: np.ndarray) -> None:
        if folder := dialogs.choose_folder(self.window(), f"Copy {counted(len(ids), 'photo')} to"):
            write = partial(exports.copies, self._library, ids, folder)
            self._export(
                lambda progress: write(progress=progress), f"Copied the photos to {folder.name}.", folder
            )

    def sidecars(self, ids: np.ndarray) -> None:
        title = f"Write XMP sidecars for {counted(len(ids), 'photo')}?"
        text = "Each photo's tags go into an .xmp file beside it. Whatever else such a file holds is kept."
        if dialogs.confirm(self.window(), title, text, "Write sidecars"):
            write = partial(exports.sidecars, self._library, ids)
            self._export(lambda progress: write(progress=progress), "Wrote the sidecars.", None)

    def _ask_path(self, title: str, name: str, suffix: str) -> Path | None:
        suggestion = re.sub(r'[<>:"/\\|?*“”]', "", name) + suffix
        return dialogs.choose_output(self.window(), title, suggestion, f"{_KINDS[suffix]} (*{suffix})")

    def _export(self, write: Callable[[Progress], list[SkippedFile]], said: str, out: Path | None) -> None:
        def done(missed: list[SkippedFile]) -> None:
            self.finish()
            self._context.notify(said, ("Show", partial(reveal, out)) if out else None)
            if missed:
                title = counted(len(missed), "photo was left out", "photos were left out")
                show_errors(self.window(), title, [(file.path, file.reason) for file in missed])

        def failed(error: Exception) -> None:
            self.finish()
            self._context.report(error)

        self.start("Exporting")
        self.running_changed.emit()
        self._worker.latest(lambda task: write(task.progress), done, failed=failed, progress=self.advance)
