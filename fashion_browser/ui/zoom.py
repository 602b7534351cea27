"""The base of every view that zooms and pans: a photo, the landmark editor, the canvas and the map."""

from PySide6 import QtGui
from PySide6.QtCore import QEvent, QPointF, QRectF, QSizeF, Qt, Signal
from PySide6.QtWidgets import QSizePolicy, QWidget

from fashion_browser.ui.painting import smooth_painter
from fashion_browser.ui.widgets import focused_by_tab

_ZOOM_STEP = 1.25
_PAN_STEP = 48
ARROWS: dict[int, QPointF] = {
    Qt.Key.Key_Left: QPointF(-1, 0),
    Qt.Key.Key_Right: QPointF(1, 0),
    Qt.Key.Key_Up: QPointF(0, -1),
    Qt.Key.Key_Down: QPointF(0, 1),
}


class ZoomView(QWidget):
    """A view that zooms and pans. What it shows is its scene, and a drag that no subclass takes pans."""

    moved = Signal()  # It zoomed or panned.

    zoom_range = (1.0, 16.0)
    confined = True  # Panning stops at the content's edges.
    margin = 2  # Round the fitted content. This much is room for the focus ring.

    def __init__(self, name: str) -> None:
        super().__init__(accessibleName=name, focusPolicy=Qt.FocusPolicy.StrongFocus, mouseTracking=True)
        self.content = QRectF(0, 0, 1, 1)
        self.centre = QPointF()
        self.zoom = 1.0  # 1 fits the content to the view.
        self.fitted = True  # While true, resizing fits the content again.
        self._panning_from: QPointF | None = None
        self._keyboard_focus = False
        self._last_to_screen = QtGui.QTransform()  # As it was before any resizing.
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(120, 120)

    @property
    def to_screen(self) -> QtGui.QTransform:
        scale = self.magnification
        origin = QRectF(self.rect()).center() - self.centre * scale
        return QtGui.QTransform(scale, 0, 0, scale, origin.x(), origin.y())

    @property
    def magnification(self) -> float:
        """Screen pixels for one unit of the scene."""
        return self.zoom * self._fit_scale(self.content)

    @property
    def visible_area(self) -> QRectF:
        return self.to_screen.inverted()[0].mapRect(QRectF(self.rect()))

    def to_scene(self, point: QPointF) -> QPointF:
        return self.to_screen.inverted()[0].map(point)

    def set_content(self, content: QRectF) -> None:
        """Changes the area that `fit` shows, without moving the view."""
        self.zoom *= self._fit_scale(self.content) / self._fit_scale(content)
        self.content = content

    def fit(self) -> None:
        self.look_at(self.content.center(), 1)
        self.fitted = True

    def show_area(self, area: QRectF) -> None:
        zoom = self._fit_scale(area) / self._fit_scale(self.content)
        self.look_at(area.center(), min(zoom, self.zoom_range[1]))

    def zoom_by(self, factor: float, around: QPointF | None = None) -> None:
        least, most = self.zoom_range
        zoom = min(max(self.zoom * factor, min(least, self.zoom)), max(most, self.zoom))
        fixed = self.centre if around is None else self.to_scene(around)
        self.look_at(fixed + (self.centre - fixed) * (self.zoom / zoom), zoom)

    def pan(self, pixels: QPointF) -> None:
        self.look_at(self.centre + pixels / self.magnification, self.zoom)

    def look_at(self, centre: QPointF, zoom: float) -> None:
        self.zoom, self.fitted = zoom, False
        if self.confined:
            visible, whole = self._room / self.magnification, self.content
            centre = QPointF(
                _clamped_centre(centre.x(), visible.width(), whole.left(), whole.right()),
                _clamped_centre(centre.y(), visible.height(), whole.top(), whole.bottom()),
            )
        self.centre = centre
        self._last_to_screen = self.to_screen
        self.update()
        self.moved.emit()

    def paint_under(self, painter: QtGui.QPainter) -> None:
        """For subclasses: paints the scene, in widget coordinates."""

    def paint_over(self, painter: QtGui.QPainter) -> None:
        """For subclasses: paints what lies over the scene, in widget coordinates."""

    def paintEvent(self, event: QtGui.QPaintEvent) -> None:
        with smooth_painter(self) as painter:
            for paint in (self.paint_under, self.paint_over):
                painter.save()
                paint(painter)
                painter.restore()
            if self._keyboard_focus:
                ring = QRectF(self.rect()).adjusted(1, 1, -1, -1)
                if self.confined:
                    ring &= self.to_screen.mapRect(self.content).adjusted(-1, -1, 1, 1)
                painter.setPen(QtGui.QPen(self.palette().highlight(), 2))
                painter.drawRect(ring)

    def resizeEvent(self, event: QtGui.QResizeEvent) -> None:
        if self.fitted:
            self.fit()
        elif self.confined or not event.oldSize().isValid():
            self.look_at(self.centre, self.zoom)
        else:  # What is under the pointer stays there.
            scale = self._last_to_screen.m11()
            centre = self._last_to_screen.inverted()[0].map(QRectF(self.rect()).center())
            self.look_at(centre, scale / self._fit_scale(self.content))

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QtGui.QFocusEvent):
            self._keyboard_focus = event.gotFocus() and focused_by_tab(event)
            self.update()
        elif isinstance(event, QtGui.QNativeGestureEvent) and (
            event.gestureType() == Qt.NativeGestureType.ZoomNativeGesture
        ):
            self.zoom_by(1 + event.value(), event.position())
        return super().event(event)

    def wheelEvent(self, event: QtGui.QWheelEvent) -> None:
        swiped = event.phase() != Qt.ScrollPhase.NoScrollPhase and not event.modifiers()
        if swiped and not self.confined:  # Two fingers on a trackpad, whose pinch zooms.
            self.pan(-QPointF(event.pixelDelta()))
        else:
            self.zoom_by(_ZOOM_STEP ** (event.angleDelta().y() / 120), event.position())

    def mousePressEvent(self, event: QtGui.QMouseEvent) -> None:
        self._panning_from = event.position()

    def mouseMoveEvent(self, event: QtGui.QMouseEvent) -> None:
        if self._panning_from is not None:
            self.pan(self._panning_from - event.position())
            self._panning_from = event.position()

    def mouseReleaseEvent(self, event: QtGui.QMouseEvent) -> None:
        self._panning_from = None

    def mouseDoubleClickEvent(self, event: QtGui.QMouseEvent) -> None:
        self.zoom_by(3 if self.zoom == 1 else 1 / self.zoom, event.position())

    def contextMenuEvent(self, event: QtGui.QContextMenuEvent) -> None:
        self._panning_from = None  # A menu takes the button's release.
        event.ignore()

    def keyPressEvent(self, event: QtGui.QKeyEvent) -> None:
        key = event.key()
        if key in (Qt.Key.Key_Plus, Qt.Key.Key_Equal, Qt.Key.Key_Minus):
            self.zoom_by(1 / _ZOOM_STEP if key == Qt.Key.Key_Minus else _ZOOM_STEP)
        elif key == Qt.Key.Key_0:
            self.fit()
        elif key in ARROWS and (self.zoom > 1 or not self.confined):
            self.pan(ARROWS[key] * _PAN_STEP)
        else:
            event.ignore()

    @property
    def _room(self) -> QSizeF:
        return QSizeF(max(self.width() - 2 * self.margin, 1), max(self.height() - 2 * self.margin, 1))

    def _fit_scale(self, area: QRectF) -> float:
        return min(self._room.width() / area.width(), self._room.height() / area.height())


def _clamped_centre(centre: float, visible: float, low: float, high: float) -> float:
    if visible >= high - low:
        return (low + high) / 2
    return min(max(centre, low + visible / 2), high - visible / 2)
