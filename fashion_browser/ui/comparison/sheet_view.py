"""A comparison on the screen, whose bars and pictures open their photos."""

from PySide6 import QtGui
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt, Signal
from PySide6.QtWidgets import QWidget

from fashion_browser.desk.comparison.comparison import Contrast
from fashion_browser.desk.comparison.sheet import Band, Mark, height_of, lay_out
from fashion_browser.desk.pieces import Shown
from fashion_browser.library.library import Library
from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.canvas.images import ShownSource
from fashion_browser.ui.comparison.painting import paint_band
from fashion_browser.ui.grid.loader import ThumbnailLoader
from fashion_browser.ui.photo.zoom import ARROWS, rect_of
from fashion_browser.ui.widgets import plain_tooltip

_MARGIN, _WIDEST, _PICTURE_SIDE = 24, 1100, 120


class SheetView(QWidget):
    """As high as the sheet. The arrows go from link to link, and Enter opens one."""

    opened = Signal(object)  # A Mark with photos.
    reached = Signal(QPointF)  # By the keyboard, and so to be scrolled to.

    def __init__(self, library: Library) -> None:
        super().__init__()
        self._library = library
        self.contrast: Contrast | None = None
        self.links: list[tuple[QRectF, Mark]] = []
        self.loader = ThumbnailLoader(self)
        self.loader.loaded.connect(self.update)
        self._bands: list[tuple[QPointF, Band]] = []
        self._current: int | None = None
        self.setAccessibleName(_("Comparison"))
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMouseTracking(True)

    def show_contrast(self, contrast: Contrast | None) -> None:
        self.contrast, self._bands, self._current = contrast, [], None
        width = min(self.width() - 2 * _MARGIN, _WIDEST)
        corner = QPointF((self.width() - width) // 2, 12)
        for band in lay_out(contrast, max(width, 400)) if contrast else ():
            self._bands.append((corner, band))
            corner = corner + QPointF(0, height_of(band))
        marks = [(rect_of(mark.box).translated(at), mark) for at, band in self._bands for mark in band]
        self.links = [(area, mark) for area, mark in marks if mark.look == "link"]
        shown = [mark.picture for _area, mark in marks if mark.picture is not None]
        side = round(_PICTURE_SIDE * self.devicePixelRatioF())
        self.loader.want(
            ShownSource(self._library, len(shown), shown.__getitem__), range(len(shown)), side, side
        )
        self.setMinimumHeight(round(corner.y()))
        self.update()

    def resizeEvent(self, event: QtGui.QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():
            self.show_contrast(self.contrast)

    def paintEvent(self, event: QtGui.QPaintEvent) -> None:
        def image_of(shown: Shown) -> QtGui.QImage | None:
            return loaded.image if (loaded := self.loader.cached(shown)) else None

        with QtGui.QPainter(self) as painter:
            painter.setRenderHint(painter.RenderHint.SmoothPixmapTransform)
            if self._current is not None:
                painter.fillRect(
                    self.links[self._current][0].adjusted(-3, -1, 3, 3),
                    QtGui.QColor(theme.colours().accent_soft),
                )
            for corner, band in self._bands:
                painter.setTransform(QtGui.QTransform.fromTranslate(corner.x(), corner.y()))
                paint_band(painter, band, theme.colours(), image_of)

    def mouseMoveEvent(self, event: QtGui.QMouseEvent) -> None:
        self._point_at(
            next((n for n, (area, _mark) in enumerate(self.links) if area.contains(event.position())), None)
        )

    def mouseReleaseEvent(self, event: QtGui.QMouseEvent) -> None:
        self.mouseMoveEvent(event)
        if self._current is not None and event.button() == Qt.MouseButton.LeftButton:
            self.opened.emit(self.links[self._current][1])

    def leaveEvent(self, event: QEvent) -> None:
        self._point_at(None)

    def keyPressEvent(self, event: QtGui.QKeyEvent) -> None:
        if self.links and (step := ARROWS.get(event.key())):
            index = (
                0 if self._current is None else (self._current + int(step.x() + step.y())) % len(self.links)
            )
            self._point_at(index)
            self.reached.emit(self.links[index][0].center())
        elif event.key() == Qt.Key.Key_Return and self._current is not None:
            self.opened.emit(self.links[self._current][1])
        else:
            event.ignore()

    def _point_at(self, index: int | None) -> None:
        if index != self._current:
            self._current, text = index, "" if index is None else self.links[index][1].text
            self.setCursor(Qt.CursorShape.PointingHandCursor if text else Qt.CursorShape.ArrowCursor)
            self.setToolTip(plain_tooltip(text))
            self.setAccessibleDescription(text)
            self.update()
