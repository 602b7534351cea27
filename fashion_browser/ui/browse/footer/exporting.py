"""Exports: contact sheets, CSV, copies, sidecars and overlays."""

from collections.abc import Callable
from functools import partial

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
from fashion_browser.ui.browse.state.place import PhotoSource
from fashion_browser.ui.browse.state.sources import best_photo, files_of
from fashion_browser.wording import plural

_SHEETS = {".pdf": N_("Contact sheet as PDF…"), ".png": N_("Contact sheet as PNG…"), ".csv": N_("CSV sheet…")}


class Exporting:
    """An overlay has the piece, landmarks and opacity that `view` shows."""

    def __init__(self, browse: Browse, listed: Callable[[], np.ndarray], view: OpenPhotoView) -> None:
        self._browse, self._library, self._exports = browse, browse.context.library, browse.exports
        self._listed, self._view = listed, view
        commands, on = browse.commands, browse.commands.on
        commands.add(
            "export/photos",
            *(on(self._ids, _(text), partial(self._sheet, suffix)) for suffix, text in _SHEETS.items()),
            on(self._ids, _("Folder of copies…"), self._copies),
            on(self._ids, _("Copies with tags inside…"), partial(self._copies, tagged=True)),
            on(self._ids, _("XMP sidecars…"), self._sidecars),
        )
        commands.add("export", on(browse.target_photo, _("With its overlay…"), self._overlay))
        menu = commands.submenu(browse.exports.isHidden, _("Export"), "export", commands.entries("export"))
        commands.add("file/share photo/share footer/share board-row/share", menu.menuAction())

    def _ids(self) -> np.ndarray | None:
        """With nothing selected, all that the grid shows: a board, say."""
        return next((ids for ids in (self._browse.selection.ids, self._listed()) if len(ids)), None)

    def _overlay(self, source: PhotoSource) -> None:
        if not (out := self._exports.ask_path(_("Export with overlay"), _("overlay"), ".png")):
            return
        like = self._view
        analysis = like.photo.shown if source == like.photo.source else None
        draw = partial(draw_overlay, hidden=like.hidden, opacity=like.heatmap_opacity, names=like.names_shown)

        def write(_progress: Progress) -> list[SkippedFile]:
            shown, find = files_of(self._library, [source]), self._library.photos.find
            picture = draw(
                best_photo(self._library, source, OVERLAY_SIDE), analysis or self._library.analyze(source)
            )
            with output_file(out, force=True, is_original=lambda path: path in shown or find(path)) as draft:
                picture.save(draft)
            return []

        self._exports.run(write, _("Saved {name}.").format(name=out.name), out)

    def _sheet(self, suffix: str, ids: np.ndarray) -> None:
        title = self._browse.title
        question = plural("Export {count} photo", "Export {count} photos", len(ids))
        if out := self._exports.ask_path(question, title, suffix):
            sheet = exports.sheet if suffix == ".csv" else partial(exports.contact_sheet, title=title)
            self._exports.run(
                lambda progress: sheet(self._library, ids, out, progress=progress, force=True),
                _("Saved {name}.").format(name=out.name),
                out,
            )

    def _copies(self, ids: np.ndarray, tagged: bool = False) -> None:
        question = plural("Copy {count} photo to", "Copy {count} photos to", len(ids))
        if folder := dialogs.choose_folder(self._browse.page, question):
            write = partial(exports.copies, self._library, ids, folder, tagged=tagged)
            said = _("Copied the photos to {folder}.").format(folder=folder.name)
            self._exports.run(lambda progress: write(progress=progress), said, folder)

    def _sidecars(self, ids: np.ndarray) -> None:
        title = plural(
            "Write XMP sidecars for {count} photo?", "Write XMP sidecars for {count} photos?", len(ids)
        )
        text = _(
            "Tags and stars go into an .xmp file beside each photo, which keeps whatever else it holds. "
            "Adobe's programs read it only for RAW files; give them copies with tags inside."
        )
        if dialogs.confirm(self._browse.page, title, text, _("Write sidecars")):
            write = partial(exports.sidecars, self._library, ids)
            self._exports.run(lambda progress: write(progress=progress), _("Wrote the sidecars."), None)
