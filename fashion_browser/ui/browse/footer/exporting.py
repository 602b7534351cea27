"""Exports: contact sheets, CSV, copies, sidecars and overlays."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from fashion_browser.exports import photos as exports
from fashion_browser.imaging.overlay import OVERLAY_SIDE, draw_overlay
from fashion_browser.library.records import SkippedFile
from fashion_browser.outputs import output_file
from fashion_browser.progress import Progress
from fashion_browser.translation import N_, _
from fashion_browser.ui import dialogs
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.browse.shared.open_photo_view import OpenPhotoView
from fashion_browser.ui.browse.state.headings import title_of
from fashion_browser.ui.browse.state.place import PhotoSource
from fashion_browser.ui.browse.state.sources import best_photo, files_of
from fashion_browser.ui.browse.transfer.sharing import reveal
from fashion_browser.ui.controls.error_list import show_errors
from fashion_browser.ui.controls.progress_strip import ProgressStrip
from fashion_browser.wording import plural

# By suffix: the menu entry, and the file dialog's filter.
_SHEETS = {
    ".pdf": (N_("Contact sheet as PDF…"), N_("PDF (*.pdf)")),
    ".png": (N_("Contact sheet as PNG…"), N_("PNG picture (*.png)")),
    ".csv": (N_("CSV sheet…"), N_("CSV sheet (*.csv)")),
}


class Exporting(ProgressStrip):
    """Shows while an export runs. An overlay has the landmarks, opacity and box that `view` shows."""

    def __init__(self, browse: Browse, listed: Callable[[], np.ndarray], view: OpenPhotoView) -> None:
        super().__init__()
        self._browse, self._context, self._library = browse, browse.context, browse.context.library
        self._listed, self._view = listed, view
        self._worker = browse.context.worker(self)
        self.setContentsMargins(14, 6, 14, 2)
        self.cancelled.connect(self._worker.cancel)
        self.cancelled.connect(self.finish)
        on = browse.commands.on
        entries = [
            *(on(self._ids, _(texts[0]), partial(self._sheet, suffix)) for suffix, texts in _SHEETS.items()),
            on(self._ids, _("Folder of copies…"), self._copies),
            on(self._ids, _("XMP sidecars…"), self._sidecars),
            None,
            on(browse.target_photo, _("With its overlay…"), self._overlay),
        ]
        menu = browse.commands.submenu(self.isHidden, _("Export"), "export", entries)
        browse.commands.add("file/share photo/share footer/share board-row/share", menu.menuAction())

    def finish(self) -> None:
        super().finish()
        self._browse.commands.update()

    def _ids(self) -> np.ndarray | None:
        """With nothing selected, all that the grid shows: a board, say."""
        return next((ids for ids in (self._browse.selection.ids, self._listed()) if len(ids)), None)

    def _overlay(self, source: PhotoSource) -> None:
        if not (out := self._ask_path(_("Export with overlay"), _("overlay"), ".png")):
            return
        like = self._view
        box = like.photo.box if source == like.photo.source else None
        draw = partial(draw_overlay, hidden=like.hidden, opacity=like.heatmap_opacity, names=like.names_shown)

        def write(_progress: Progress) -> list[SkippedFile]:
            shown, find = files_of(self._library, [source]), self._library.photos.find
            picture = draw(
                best_photo(self._library, source, OVERLAY_SIDE), self._library.analyze(source, box)
            )
            with output_file(out, force=True, is_original=lambda path: path in shown or find(path)) as draft:
                picture.save(draft)
            return []

        self._export(write, _("Saved {name}.").format(name=out.name), out)

    def _sheet(self, suffix: str, ids: np.ndarray) -> None:
        title = title_of(self._browse.navigator.place, self._browse.outline.board)
        question = plural("Export {count} photo", "Export {count} photos", len(ids))
        if out := self._ask_path(question, title, suffix):
            sheet = exports.sheet if suffix == ".csv" else partial(exports.contact_sheet, title=title)
            self._export(
                lambda progress: sheet(self._library, ids, out, progress=progress, force=True),
                _("Saved {name}.").format(name=out.name),
                out,
            )

    def _copies(self, ids: np.ndarray) -> None:
        question = plural("Copy {count} photo to", "Copy {count} photos to", len(ids))
        if folder := dialogs.choose_folder(self.window(), question):
            write = partial(exports.copies, self._library, ids, folder)
            said = _("Copied the photos to {folder}.").format(folder=folder.name)
            self._export(lambda progress: write(progress=progress), said, folder)

    def _sidecars(self, ids: np.ndarray) -> None:
        title = plural(
            "Write XMP sidecars for {count} photo?", "Write XMP sidecars for {count} photos?", len(ids)
        )
        text = _("Each photo's tags go into an .xmp file beside it. Whatever else such a file holds is kept.")
        if dialogs.confirm(self.window(), title, text, _("Write sidecars")):
            write = partial(exports.sidecars, self._library, ids)
            self._export(lambda progress: write(progress=progress), _("Wrote the sidecars."), None)

    def _ask_path(self, title: str, name: str, suffix: str) -> Path | None:
        suggestion = re.sub(r'[<>:"/\\|?*“”]', "", name) + suffix
        return dialogs.choose_output(self.window(), title, suggestion, _(_SHEETS[suffix][1]))

    def _export(self, write: Callable[[Progress], list[SkippedFile]], said: str, out: Path | None) -> None:
        def done(missed: list[SkippedFile]) -> None:
            self.finish()
            self._context.notify(said, (_("Show"), partial(reveal, out)) if out else None)
            if missed:
                title = plural("{count} photo was left out", "{count} photos were left out", len(missed))
                show_errors(self.window(), title, [(file.path, file.reason) for file in missed])

        def failed(error: Exception) -> None:
            self.finish()
            self._context.report(error)

        self.start(_("Exporting"))
        self._browse.commands.update()
        self._worker.latest(lambda task: write(task.progress), done, failed=failed, progress=self.advance)
