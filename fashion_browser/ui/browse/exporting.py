"""The Export menu, and the line sheet's dialog."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QPixmap
from PySide6.QtWidgets import QCheckBox, QLabel, QLineEdit

from fashion_browser.desk import boards
from fashion_browser.desk.canvas import PAGE_SIZES, Page
from fashion_browser.exports import line_sheet
from fashion_browser.exports import photos as exports
from fashion_browser.exports.feed import write_feed
from fashion_browser.exports.line_sheet import CAPTIONS, GROUPINGS, MAX_PER_PAGE, LineSheet
from fashion_browser.exports.line_sheet_pages import first_page
from fashion_browser.imaging.overlay import OVERLAY_SIDE, draw_overlay
from fashion_browser.library.edits.boards import CanvasItem
from fashion_browser.library.query import Filters
from fashion_browser.library.records import SkippedFile
from fashion_browser.outputs import output_file
from fashion_browser.progress import Progress
from fashion_browser.translation import _
from fashion_browser.ui import dialogs, preferences, theme, widgets
from fashion_browser.ui.browse.context import BrowseContext
from fashion_browser.ui.browse.photo_views import AnalysedPhotoView
from fashion_browser.ui.browse.results import ResultsView
from fashion_browser.ui.browse.state import CANVAS, PhotoSource, files_of, load_best_photo, photos_or_pieces
from fashion_browser.ui.tasks import Task
from fashion_browser.ui.widgets import TextLabel, column, container, named, row
from fashion_browser.wording import plural

_READ_AT_MOST = line_sheet.MOST_PICTURES[".pdf"] + 1  # Enough to be refused.


class ExportCommands:
    """The Export menu. An exported overlay has the piece, landmarks and opacity that `view` shows."""

    def __init__(self, browse: BrowseContext, results: ResultsView, view: AnalysedPhotoView) -> None:
        self._browse, self._results, self._view = browse, results, view
        self._library, self._exports = browse.library, browse.exports
        self._worker = browse.app.worker(browse.page)
        commands, on = browse.commands, browse.commands.on
        commands.add(
            "export/photos",
            on(self._ids, _("Line sheet…"), self._line_sheet),
            on(self._ids, _("Shop's feed as Excel…"), partial(self._table, write_feed, ".xlsx")),
            on(self._ids, _("Shop's feed as CSV…"), partial(self._table, write_feed, ".csv")),
            on(self._ids, _("List of photos as CSV…"), partial(self._table, exports.sheet, ".csv")),
            on(self._ids, _("Folder of copies…"), self._copies),
            on(self._ids, _("Copies with tags inside…"), partial(self._copies, tagged=True)),
            on(self._ids, _("XMP sidecars…"), self._sidecars),
        )
        commands.add("export", on(browse.target_photo, _("With its overlay…"), self._overlay))
        menu = commands.submenu(browse.exports.isHidden, _("Export"), "export", commands.entries("export"))
        commands.add("file/share photo/share footer/share board-row/share", menu.menuAction())

    def _ids(self) -> np.ndarray | None:
        """Returns the selection or, with none, everything that the grid shows."""
        return next((ids for ids in (self._browse.selection.ids, self._results.photos.ids) if len(ids)), None)

    def _overlay(self, source: PhotoSource) -> None:
        # The view is read afterwards, since the analysis may arrive while the user chooses a name.
        if not (chosen := self._exports.ask_path(_("Export with overlay"), _("overlay"), ".png")):
            return
        view = self._view
        analysis = view.photo.shown_analysis if source == view.photo.source else None
        draw = partial(draw_overlay, hidden=view.hidden, opacity=view.heatmap_opacity, names=view.names_shown)

        def write(out: Path, _progress: Progress) -> None:
            files, find = files_of(self._library, [source]), self._library.photos.find
            photo = load_best_photo(self._library, source, OVERLAY_SIDE)
            picture = draw(photo, analysis or self._library.analyze(source))
            with output_file(out, force=True, is_original=lambda path: path in files or find(path)) as draft:
                picture.save(draft)

        self._exports.save(chosen, write)

    def _line_sheet(self, ids: np.ndarray) -> None:
        """Opens the dialog on the pictures as they are shown: whole, or cropped to their pieces."""
        browse, library = self._browse, self._library
        state, selected = browse.state, len(browse.selection.ids)
        board = None if selected or state.is_search else state.filters.board
        pieces = browse.selection.pieces if selected else self._results.photos.pieces
        cropped = state.crop or browse.view == CANVAS
        subjects = photos_or_pieces(ids[:_READ_AT_MOST], pieces[:_READ_AT_MOST] if cropped else ())
        sheet = LineSheet(browse.title)

        def gather(_task: Task) -> tuple[list[CanvasItem], LineSheet]:
            if board is None or state.filters != Filters(board=board):
                pictures = [replace(item, cut_out=False) for item in boards.photo_items(library, subjects)]
            else:
                pictures = boards.pictures_on(library, board)
            line_sheet.check_count(len(pictures), ".pdf")
            return pictures, replace(sheet, font=library.canvases.style(board).font if board else "")

        self._worker.latest(gather, lambda gathered: LineSheetDialog(browse, *gathered).open())

    def _table(self, write: Callable[..., list[SkippedFile]], suffix: str, ids: np.ndarray) -> None:
        question = plural("Export {count} photo", "Export {count} photos", len(ids))
        write_table = partial(write, self._library, ids, force=True)
        self._exports.save_as(question, self._browse.title, suffix, write_table)

    def _copies(self, ids: np.ndarray, tagged: bool = False) -> None:
        question = plural("Copy {count} photo to", "Copy {count} photos to", len(ids))
        if folder := dialogs.choose_folder(self._browse.page, question):
            message = _("Copied the photos to {folder}.", folder=folder.name)
            write = partial(exports.copies, self._library, ids, folder, tagged=tagged)
            self._exports.export(write, message, folder)

    def _sidecars(self, ids: np.ndarray) -> None:
        title = plural(
            "Write XMP sidecars for {count} photo?", "Write XMP sidecars for {count} photos?", len(ids)
        )
        text = _(
            "Tags and stars go into an .xmp file beside each photo, which keeps whatever else it holds. "
            "Adobe's programs read it only for RAW files; give them copies with tags inside."
        )
        if dialogs.confirm(self._browse.page, title, text, _("Write sidecars")):
            self._exports.export(partial(exports.sidecars, self._library, ids), _("Wrote the sidecars."))


_PREVIEW_SIDE = 500
_PREFERENCE = "line sheet"


class LineSheetDialog(dialogs.Dialog):
    """A line sheet's choices, beside its first page. They are remembered for the next one."""

    def __init__(self, browse: BrowseContext, pictures: Sequence[CanvasItem], sheet: LineSheet) -> None:
        self._browse, self._pictures, self._font = browse, pictures, sheet.font
        self.title = named(QLineEdit(sheet.title), _("Title"))
        self.page_size = widgets.choice_box(_("Page"), {size: size for size in PAGE_SIZES})
        orientations = {"portrait": _("Portrait"), "landscape": _("Landscape")}
        self.orientation = widgets.choice_box(_("Orientation"), orientations)
        self.per_page = widgets.number_box(_("Pictures a page"), minimum=1, maximum=MAX_PER_PAGE)
        self.grouping = widgets.choice_box(_("Group by"), {key: _(text) for key, text in GROUPINGS.items()})
        self.kind = widgets.choice_box(_("Save as"), {".pdf": "PDF", ".png": _("One long PNG")})
        self.captions = {key: QCheckBox(_(text)) for key, text in CAPTIONS.items()}
        self._boxes = {"size": self.page_size, "orientation": self.orientation, "grouping": self.grouping}
        self.preview, self.summary = QLabel(alignment=Qt.AlignmentFlag.AlignCenter), TextLabel(role="muted")
        self.preview.setFixedSize(_PREVIEW_SIDE + 24, _PREVIEW_SIDE + 24)
        self.preview.setAccessibleName(_("The first page"))
        self.preview.setStyleSheet(f"background: {theme.colours().hover}; border-radius: 6px")
        fields = [self.title, self.page_size, self.orientation, self.per_page, self.grouping, self.kind]
        under = TextLabel(_("Under each picture"), "section")
        layout = column(widgets.form(*fields), 10, under, *self.captions.values(), None, self.summary)
        choices = container(layout, width=290)
        content = row(choices, self.preview, spacing=20)
        super().__init__(browse.page, _("Line sheet"), content, accept=_("Save…"))
        self.setFixedSize(self.sizeHint())
        self._worker = browse.app.worker(self)
        self._recall(sheet)
        for box in self._boxes.values():
            box.currentIndexChanged.connect(self._draw)
        for tick in self.captions.values():
            tick.toggled.connect(self._draw)
        self.title.textChanged.connect(self._draw)
        self.per_page.valueChanged.connect(self._draw)
        self.finished.connect(lambda: self._worker.cancel())
        self._draw()

    @property
    def sheet(self) -> LineSheet:
        page = Page(self.page_size.currentData(), self.orientation.currentData() == "portrait")
        captions = tuple(key for key, tick in self.captions.items() if tick.isChecked())
        grouping = self.grouping.currentData()
        return LineSheet(self.title.text(), page, self.per_page.value(), grouping, captions, self._font)

    def accept(self) -> None:
        sheet, suffix = self.sheet, self.kind.currentData()
        write = partial(line_sheet.write_line_sheet, self._browse.library, self._pictures, sheet, force=True)
        name = sheet.title or _("Line sheet")
        if self._browse.exports.save_as(_("Save the line sheet"), name, suffix, write):
            chosen = {key: box.currentData() for key, box in self._boxes.items()}
            chosen |= {"per_page": sheet.per_page, "captions": sheet.captions}
            preferences.remember(_PREFERENCE, chosen)
            super().accept()

    def _recall(self, usual: LineSheet) -> None:
        chosen = preferences.recall(_PREFERENCE, {})
        for key, box in self._boxes.items():
            box.setCurrentIndex(max(box.findData(chosen.get(key)), 0))
        self.per_page.setValue(chosen.get("per_page", usual.per_page))
        for key, tick in self.captions.items():
            tick.setChecked(key in chosen.get("captions", usual.captions))

    def _draw(self) -> None:
        library, sheet, count = self._browse.library, self.sheet, len(self._pictures)
        ratio = self.devicePixelRatioF()
        pages = plural("{count} page", "{count} pages", -(-count // sheet.per_page))
        self.summary.setText(f"{plural('{count} picture', '{count} pictures', count)} · {pages}")

        def draw(task: Task) -> QImage:
            entries = line_sheet.entries_of(library, self._pictures, sheet.grouping)
            # Small text is unreadable unless it is drawn larger and reduced.
            page = first_page(sheet, entries, round(2 * ratio * _PREVIEW_SIDE), task.progress)
            page = page.scaledToWidth(page.width() // 2, Qt.TransformationMode.SmoothTransformation)
            page.setDevicePixelRatio(ratio)
            return page

        self._worker.latest(draw, lambda page: self.preview.setPixmap(QPixmap.fromImage(page)))
