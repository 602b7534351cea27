"""The bar under the grid, and the Export menu."""

from collections.abc import Callable
from functools import partial

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QWidget

from fashion_browser.exports import photos as exports
from fashion_browser.imaging.overlay import OVERLAY_SIDE, draw_overlay
from fashion_browser.outputs import output_file
from fashion_browser.progress import Progress
from fashion_browser.translation import N_, _
from fashion_browser.ui import dialogs, widgets
from fashion_browser.ui.browse.context import BrowseContext
from fashion_browser.ui.browse.open_photo import AnalysedPhotoView
from fashion_browser.ui.browse.state import GRID, PhotoSource, files_of, load_best_photo
from fashion_browser.ui.grid.view import LARGEST_THUMBNAIL, SMALLEST_THUMBNAIL, ThumbnailGrid
from fashion_browser.ui.widgets import ElidedLabel, IconLabel, action_button, container, row
from fashion_browser.wording import plural

_RESERVED_WIDTH = 220  # For the count and the slider.
_ICON_BUTTON = 32


class Footer(QWidget):
    """The selection's count and actions, and the thumbnail size."""

    def __init__(self, browse: BrowseContext, grid: ThumbnailGrid) -> None:
        super().__init__()
        self._browse, self._grid = browse, grid
        self._buttons = [action_button(action) for action in browse.commands.entries("footer") if action]
        self.status = ElidedLabel(role="muted")
        slider = widgets.slider(_("Thumbnail size"), singleStep=16, pageStep=48)
        slider.setRange(SMALLEST_THUMBNAIL, LARGEST_THUMBNAIL)
        slider.setFixedWidth(80)
        slider.setValue(grid.thumbnail_size)
        slider.valueChanged.connect(grid.set_thumbnail_size)
        grid.size_changed.connect(slider.setValue)
        self._sizer = container(row(IconLabel("squares-four", 14), slider, spacing=6))
        buttons = row(*self._buttons, spacing=2)
        self.setLayout(row(self.status, buttons, None, self._sizer, spacing=6, margin=(14, 0, 14, 0)))
        self.setFixedHeight(38)
        browse.commands.updated.connect(self._sync)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_labels()

    def _sync(self) -> None:
        """Shows each button while it applies and photos are selected."""
        count = len(self._browse.selection.ids)
        in_grid = self._browse.view.name == GRID
        if count:
            self.status.setText(_("{count:,} selected").format(count=count))
        else:
            hint = _("Double-click a photo to find similar ones. Space shows it large.")
            self.status.setText(hint if len(self._grid.source) else "")
        for tool in self._buttons:
            tool.setVisible(bool(count) and tool.isEnabled())
        self._sizer.setVisible(in_grid)
        self.setVisible(in_grid or bool(count))
        self._fit_labels()

    def _fit_labels(self) -> None:
        """Drops the buttons' labels, from the last one, as the room runs out."""
        shown = [tool for tool in self._buttons if not tool.isHidden()]
        room = self.width() - _RESERVED_WIDTH - _ICON_BUTTON * len(shown)
        for tool in shown:
            room -= self.fontMetrics().horizontalAdvance(tool.text()) + 8
            style = Qt.ToolButtonStyle
            tool.setToolButtonStyle(style.ToolButtonTextBesideIcon if room > 0 else style.ToolButtonIconOnly)


_SHEETS = {".pdf": N_("Contact sheet as PDF…"), ".png": N_("Contact sheet as PNG…"), ".csv": N_("CSV sheet…")}


class ExportActions:
    """The Export menu. An exported overlay has the piece, landmarks and opacity that `view` shows."""

    def __init__(
        self, browse: BrowseContext, listed: Callable[[], np.ndarray], view: AnalysedPhotoView
    ) -> None:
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
        """Returns the selection or, with none, everything that the grid shows."""
        return next((ids for ids in (self._browse.selection.ids, self._listed()) if len(ids)), None)

    def _overlay(self, source: PhotoSource) -> None:
        if not (out := self._exports.ask_path(_("Export with overlay"), _("overlay"), ".png")):
            return
        view = self._view
        analysis = view.photo.shown if source == view.photo.source else None
        draw = partial(draw_overlay, hidden=view.hidden, opacity=view.heatmap_opacity, names=view.names_shown)

        def write(_progress: Progress) -> None:
            files, find = files_of(self._library, [source]), self._library.photos.find
            photo = load_best_photo(self._library, source, OVERLAY_SIDE)
            picture = draw(photo, analysis or self._library.analyze(source))
            with output_file(out, force=True, is_original=lambda path: path in files or find(path)) as draft:
                picture.save(draft)

        self._exports.run(write, out)

    def _sheet(self, suffix: str, ids: np.ndarray) -> None:
        title = self._browse.title
        question = plural("Export {count} photo", "Export {count} photos", len(ids))
        if out := self._exports.ask_path(question, title, suffix):
            sheet = exports.sheet if suffix == ".csv" else partial(exports.contact_sheet, title=title)
            self._exports.run(partial(sheet, self._library, ids, out, force=True), out)

    def _copies(self, ids: np.ndarray, tagged: bool = False) -> None:
        question = plural("Copy {count} photo to", "Copy {count} photos to", len(ids))
        if folder := dialogs.choose_folder(self._browse.page, question):
            message = _("Copied the photos to {folder}.").format(folder=folder.name)
            write = partial(exports.copies, self._library, ids, folder, tagged=tagged)
            self._exports.run(write, folder, message)

    def _sidecars(self, ids: np.ndarray) -> None:
        title = plural(
            "Write XMP sidecars for {count} photo?", "Write XMP sidecars for {count} photos?", len(ids)
        )
        text = _(
            "Tags and stars go into an .xmp file beside each photo, which keeps whatever else it holds. "
            "Adobe's programs read it only for RAW files; give them copies with tags inside."
        )
        if dialogs.confirm(self._browse.page, title, text, _("Write sidecars")):
            self._exports.run(partial(exports.sidecars, self._library, ids), None, _("Wrote the sidecars."))
