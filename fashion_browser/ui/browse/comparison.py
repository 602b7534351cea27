"""The Compare view: choosing two sets of photos, and painting their sheet on the screen or as a PDF."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from PySide6 import QtGui
from PySide6.QtCore import QEvent, QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import QColor, QFont, QImage, QPainter, QPen
from PySide6.QtWidgets import QComboBox, QWidget

from fashion_browser.desk import comparison as comparing
from fashion_browser.desk.comparison import Band, SetComparison, SheetElement, Side
from fashion_browser.desk.pieces import PhotoOrPiece, load_image
from fashion_browser.errors import LibraryError, PhotoError
from fashion_browser.exports.paper import DOTS_PER_MM, pdf_pages
from fashion_browser.library.library import Library
from fashion_browser.library.query import Filters
from fashion_browser.translation import _
from fashion_browser.ui import theme, widgets
from fashion_browser.ui.browse.context import BrowseContext, CentralView
from fashion_browser.ui.browse.state import COMPARE, BrowseState
from fashion_browser.ui.browse.tiles import PieceTiles
from fashion_browser.ui.page import TaskStrip
from fashion_browser.ui.painting import draw_fitted, rect_of, to_qimage
from fashion_browser.ui.tasks import Task, sentence_for
from fashion_browser.ui.thumbnails import ThumbnailLoader
from fashion_browser.ui.widgets import ENTER_KEYS, TextLabel, button, column, row
from fashion_browser.ui.zoom import ARROWS

_ImageOf = Callable[[PhotoOrPiece], QImage | None]

_TEXT_SIZES = {"title": 20, "strong": 14, "text": 13, "small": 11}
_PAGE, _PAGE_MARGIN = QSizeF(210, 297), 16  # Millimetres.
_PAPER_WIDTH = 800  # In the sheet's units.
_PRINTED_SIDE = 300


def _paint_elements(painter: QPainter, elements: Band, colours: theme.Colours, image_of: _ImageOf) -> None:
    for element in elements:
        area, ink = rect_of(element.box), QColor(getattr(colours, element.ink, element.ink))
        if element.look == "fill":
            painter.setPen(QPen(QColor(128, 128, 128, 50), 0.5))  # For a white swatch on white.
            painter.setBrush(ink)
            painter.drawRect(area)
        elif element.picture is not None:
            painter.fillRect(area, QColor(colours.panel))
            if image := image_of(element.picture):
                draw_fitted(painter, area, image)
        elif size := _TEXT_SIZES.get(element.look):
            font, strong = QFont(), element.look in ("title", "strong")
            font.setPixelSize(size)
            font.setWeight(QFont.Weight.DemiBold if strong else QFont.Weight.Normal)
            painter.setFont(font)
            painter.setPen(ink)
            metrics = painter.fontMetrics()
            text = metrics.elidedText(element.text, Qt.TextElideMode.ElideMiddle, int(area.width()))
            painter.drawText(area, int(Qt.AlignmentFlag.AlignVCenter) | int(Qt.TextFlag.TextDontClip), text)


def export_comparison(library: Library, comparison: SetComparison, out: Path, force: bool = False) -> None:
    if out.suffix.lower() != ".pdf":
        raise LibraryError(_("A comparison is saved as a PDF; give its name that ending."))
    scale = (_PAGE.width() - 2 * _PAGE_MARGIN) / _PAPER_WIDTH
    room = (_PAGE.height() - 2 * _PAGE_MARGIN) / scale
    pages: list[list[Band]] = [[]]
    for band in comparing.lay_out(comparison, _PAPER_WIDTH):
        if pages[-1] and sum(map(comparing.height_of, [*pages[-1], band])) > room:
            pages.append([])
        pages[-1].append(band)

    def image_of(picture: PhotoOrPiece) -> QImage | None:
        with suppress(PhotoError):
            return to_qimage(load_image(library, picture, _PRINTED_SIDE))
        return None

    def paint(bands: list[Band], painter: QPainter) -> None:
        painter.translate(QPointF(_PAGE_MARGIN, _PAGE_MARGIN) * DOTS_PER_MM)
        painter.scale(scale * DOTS_PER_MM, scale * DOTS_PER_MM)
        for band in bands:
            _paint_elements(painter, band, theme.LIGHT, image_of)
            painter.translate(0, comparing.height_of(band))

    with library.output_file(out, force=force) as draft:
        pdf_pages(draft, comparison.title, _PAGE, [partial(paint, bands) for bands in pages])


_MARGIN, _WIDEST, _PICTURE_SIDE = 24, 1100, 120


class SheetView(QWidget):
    """A comparison's sheet, at its full height. The arrows go from link to link, and Enter opens one."""

    opened = Signal(object)  # A link's SheetElement.
    reached = Signal(QPointF)  # The keyboard moved to a link here, which should be scrolled to.

    def __init__(self, library: Library) -> None:
        super().__init__(accessibleName=_("Comparison"), mouseTracking=True)
        self._library = library
        self.comparison: SetComparison | None = None
        self.links: list[tuple[QRectF, SheetElement]] = []
        self.loader = ThumbnailLoader(self)
        self.loader.loaded.connect(self.update)
        self._elements: list[SheetElement] = []  # In the widget's coordinates.
        self._current: int | None = None  # The link under the pointer, or that the keyboard reached.
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)

    def show_comparison(self, comparison: SetComparison | None) -> None:
        self.comparison, self._elements, self._current = comparison, [], None
        width = min(self.width() - 2 * _MARGIN, _WIDEST)
        left, top = (self.width() - width) // 2, 12.0
        for band in comparing.lay_out(comparison, max(width, 400)) if comparison else ():
            self._elements += [element.shifted(left, top) for element in band]
            top += comparing.height_of(band)
        self.links = [(rect_of(element.box), element) for element in self._elements if element.look == "link"]
        pictures = [element.picture for element in self._elements if element.picture is not None]
        side = round(_PICTURE_SIDE * self.devicePixelRatioF())
        source = PieceTiles(self._library, pictures, pictures.__getitem__)
        self.loader.request(source, range(len(pictures)), side, side)
        self.setMinimumHeight(round(top))
        self.update()

    def resizeEvent(self, event: QtGui.QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():
            self.show_comparison(self.comparison)

    def paintEvent(self, event: QtGui.QPaintEvent) -> None:
        def image_of(picture: PhotoOrPiece) -> QImage | None:
            return loaded.image if (loaded := self.loader.cached(picture)) else None

        with QPainter(self) as painter:
            painter.setRenderHint(painter.RenderHint.SmoothPixmapTransform)
            if self._current is not None:
                link = self.links[self._current][0]
                painter.fillRect(link.adjusted(-3, -1, 3, 3), QColor(theme.colours().accent_soft))
            _paint_elements(painter, self._elements, theme.colours(), image_of)

    def mouseMoveEvent(self, event: QtGui.QMouseEvent) -> None:
        under = (index for index, (area, _link) in enumerate(self.links) if area.contains(event.position()))
        self._set_current(next(under, None))

    def mouseReleaseEvent(self, event: QtGui.QMouseEvent) -> None:
        self.mouseMoveEvent(event)
        if self._current is not None and event.button() == Qt.MouseButton.LeftButton:
            self.opened.emit(self.links[self._current][1])

    def leaveEvent(self, event: QEvent) -> None:
        self._set_current(None)

    def keyPressEvent(self, event: QtGui.QKeyEvent) -> None:
        if self.links and (step := ARROWS.get(event.key())):
            by = int(step.x() + step.y())
            index = 0 if self._current is None else (self._current + by) % len(self.links)
            self._set_current(index)
            self.reached.emit(self.links[index][0].center())
        elif event.key() in ENTER_KEYS and self._current is not None:
            self.opened.emit(self.links[self._current][1])
        else:
            event.ignore()

    def _set_current(self, index: int | None) -> None:
        if index != self._current:
            self._current, text = index, "" if index is None else self.links[index][1].text
            self.setCursor(Qt.CursorShape.PointingHandCursor if text else Qt.CursorShape.ArrowCursor)
            self.setToolTip(widgets.plain_tooltip(text))
            self.setAccessibleDescription(text)
            self.update()


_ICONS = {"folder": "folder", "board": "bookmark-simple", "search": "magnifying-glass"}


class ComparePage(CentralView):
    """Two choices of a folder, board or saved search, over the sheet that compares them."""

    def __init__(self, browse: BrowseContext) -> None:
        super().__init__()
        self._browse, self._library = browse, browse.library
        self._worker = browse.app.worker(self)
        self._listing: Task | None = None
        self._sides: dict[str, Side] = {}
        self._settings = browse.view_settings.setdefault(COMPARE, {})
        self._keys = [*self._settings.get("sides", ()), "", ""][:2]  # Of the two chosen sides.
        self.choices = [self._side_box(_("First")), self._side_box(_("Second"))]
        self.sheet, self.progress = SheetView(self._library), TaskStrip(self._worker, _("Cancel"))
        self.progress.setContentsMargins(24, 4, 24, 4)
        self.empty, self._scroll = widgets.EmptyState("scales", ""), widgets.scrolling(self.sheet)
        self.export_button = button(_("Export as PDF…"), self._export, "quiet", "export")
        swap = widgets.icon_button(
            "arrows-left-right", _("Swap the two"), lambda: self.choose(self._keys[::-1])
        )
        title, (first, second) = TextLabel(_("Compare"), "heading"), self.choices
        bar = row(title, 8, first, swap, second, None, self.export_button, margin=(24, 10, 14, 6))
        self._stack = widgets.stack(self.empty, self._scroll)
        self.setLayout(column(bar, self.progress, self._stack, spacing=0))
        self.setFocusProxy(self.sheet)
        self.progress.cancelled.connect(lambda: self.choose([self._keys[0], ""]))
        self.sheet.opened.connect(self._open)
        self.sheet.reached.connect(lambda to: self._scroll.ensureVisible(round(to.x()), round(to.y())))
        self._show(None)

    def show_state(self, state: BrowseState) -> None:
        self.refresh()

    def refresh(self) -> None:
        """Lists the sides again after the running comparison, or none would end during indexing."""
        if self._listing:
            self._listing.cancel()
        self._listing = self._worker.queue(lambda _task: comparing.all_sides(self._library), self._show_sides)

    def shut_down(self) -> None:
        self.sheet.loader.close()

    def _export(self) -> None:
        if comparison := self.sheet.comparison:
            write = partial(export_comparison, self._library, comparison, force=True)
            title = _("Export the comparison")
            self._browse.exports.save_as(title, comparison.title, ".pdf", lambda out, _progress: write(out))

    def _side_box(self, name: str) -> QComboBox:
        box = widgets.choice_box(name, {})
        box.setPlaceholderText(_("Choose…"))
        box.setSizeAdjustPolicy(box.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        box.setMinimumContentsLength(24)
        box.activated.connect(lambda: self.choose([choice.currentData() or "" for choice in self.choices]))
        return box

    def _show_sides(self, sides: list[Side]) -> None:
        if [side.key for side in sides] != list(self._sides):
            for box in self.choices:
                box.clear()
                for side in sides:
                    box.addItem(theme.icon(_ICONS[side.source], "muted"), side.full_name, side.key)
        self._sides = {side.key: side for side in sides}
        self._compare()

    def choose(self, keys: list[str]) -> None:
        self._keys = self._settings["sides"] = keys
        self._show(None)
        self._compare()

    def _compare(self) -> None:
        for box, key in zip(self.choices, self._keys, strict=True):
            box.setCurrentIndex(box.findData(key))
        first, second = map(self._sides.get, self._keys)
        if not (first and second):
            self._worker.cancel()
            self._show(None)
            return

        def compare(task: Task) -> SetComparison:
            return comparing.compare_sides(self._library, first, second, task.progress)

        title = "" if self.sheet.comparison else _("Comparing")
        self.progress.run(title, compare, self._show, self._on_failed)

    def _show(self, comparison: SetComparison | None) -> None:
        self.progress.finish()
        self.sheet.show_comparison(comparison)
        self.export_button.setEnabled(comparison is not None)
        hint = _("Choose two folders, boards or saved searches above, and see what sets them apart.")
        self.empty.set_message(_("Season against season"), hint)
        self._stack.setCurrentWidget(self._scroll if comparison else self.empty)

    def _on_failed(self, error: Exception) -> None:
        self._show(None)
        self.empty.set_message(_("These can't be compared yet"), sentence_for(error))

    def _open(self, link: SheetElement) -> None:
        assert link.photos is not None
        self._browse.navigator.visit_new(filters=Filters(photos=frozenset(link.photos.tolist())))
