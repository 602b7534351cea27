"""A photo that zooms and pans."""

from PySide6 import QtGui
from PySide6.QtCore import QEvent, QPointF, QRectF, QSizeF, Qt
from PySide6.QtWidgets import QSizePolicy, QWidget

from fashion_browser.garments import Box

_MOST_ZOOM = 16
_ZOOM_STEP = 1.25
_PAN_STEP = 48
_INSET = 2  # Room for the focus ring.
ARROWS: dict[int, QPointF] = {
    Qt.Key.Key_Left: QPointF(-1, 0),
    Qt.Key.Key_Right: QPointF(1, 0),
    Qt.Key.Key_Up: QPointF(0, -1),
    Qt.Key.Key_Down: QPointF(0, 1),
}


def rect_of(box: Box) -> QRectF:
    return QRectF(box.x1, box.y1, box.width, box.height)


def box_of(rect: QRectF) -> Box:
    return Box(rect.left(), rect.top(), rect.right(), rect.bottom())


class ZoomView(QWidget):
    """Photo coordinates are pixels of the upright photo at full size, whatever the image's own size."""

    def __init__(self, name: str = "Photo", parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(120, 120)
        self.setMouseTracking(True)
        self.image: QtGui.QImage | None = None
        self.photo_rect = QRectF(0, 0, 1, 1)
        self.zoom = 1.0  # 1 fits the photo to the view.
        self._centre = QPointF()
        self._halves: list[QtGui.QImage] = []
        self._panning_from: QPointF | None = None
        self._keyboard_focus = False

    def set_photo(self, image: QtGui.QImage | None, width: int = 0, height: int = 0) -> None:
        self.photo_rect = QRectF(
            0, 0, width or (image.width() if image else 1), height or (image.height() if image else 1)
        )
        self.image, self._halves = image, [image] if image else []
        self.fit()

    @property
    def to_screen(self) -> QtGui.QTransform:
        scale = self._scale
        origin = QRectF(self.rect()).center() - self._centre * scale
        return QtGui.QTransform(scale, 0, 0, scale, origin.x(), origin.y())

    def to_photo(self, point: QPointF) -> QPointF:
        """A point in the widget, moved onto the photo where it lies outside."""
        mapped, edge = self.to_screen.inverted()[0].map(point), self.photo_rect
        return QPointF(min(max(mapped.x(), 0), edge.width()), min(max(mapped.y(), 0), edge.height()))

    def fit(self) -> None:
        self._look_at(self.photo_rect.center(), 1)

    def zoom_by(self, factor: float, around: QPointF | None = None) -> None:
        zoom = min(max(self.zoom * factor, 1), _MOST_ZOOM)
        fixed = self._centre if around is None else self.to_photo(around)
        self._look_at(fixed + (self._centre - fixed) * (self.zoom / zoom), zoom)

    def paint_over(self, painter: QtGui.QPainter) -> None:
        """For subclasses, in widget coordinates."""

    def paintEvent(self, event: QtGui.QPaintEvent) -> None:
        if self.image is None:
            return
        frame = self.to_screen.mapRect(self.photo_rect)
        with QtGui.QPainter(self) as painter:
            painter.setRenderHints(painter.RenderHint.Antialiasing | painter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(frame, self._image_for(frame.width() * self.devicePixelRatioF()))
            self.paint_over(painter)
            if self._keyboard_focus:
                painter.setPen(QtGui.QPen(self.palette().highlight(), 2))
                painter.setBrush(Qt.BrushStyle.NoBrush)
                painter.drawRect(frame.adjusted(-1, -1, 1, 1) & QRectF(self.rect()).adjusted(1, 1, -1, -1))

    def resizeEvent(self, event: QtGui.QResizeEvent) -> None:
        self._look_at(self._centre, self.zoom)

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QtGui.QFocusEvent):
            self._keyboard_focus = event.gotFocus() and event.reason() != Qt.FocusReason.MouseFocusReason
        elif isinstance(event, QtGui.QNativeGestureEvent) and (
            event.gestureType() == Qt.NativeGestureType.ZoomNativeGesture
        ):
            self.zoom_by(1 + event.value(), event.position())
        return super().event(event)

    def wheelEvent(self, event: QtGui.QWheelEvent) -> None:
        self.zoom_by(_ZOOM_STEP ** (event.angleDelta().y() / 120), event.position())

    def mousePressEvent(self, event: QtGui.QMouseEvent) -> None:
        self._panning_from = event.position()

    def mouseMoveEvent(self, event: QtGui.QMouseEvent) -> None:
        if self._panning_from is not None:
            self._pan(self._panning_from - event.position())
            self._panning_from = event.position()

    def mouseReleaseEvent(self, event: QtGui.QMouseEvent) -> None:
        self._panning_from = None

    def mouseDoubleClickEvent(self, event: QtGui.QMouseEvent) -> None:
        self.zoom_by(3 if self.zoom == 1 else 1 / self.zoom, event.position())

    def keyPressEvent(self, event: QtGui.QKeyEvent) -> None:
        key = event.key()
        if key in (Qt.Key.Key_Plus, Qt.Key.Key_Equal, Qt.Key.Key_Minus):
            self.zoom_by(1 / _ZOOM_STEP if key == Qt.Key.Key_Minus else _ZOOM_STEP)
        elif key == Qt.Key.Key_0:
            self.fit()
        elif key in ARROWS and self.zoom > 1:
            self._pan(ARROWS[key] * _PAN_STEP)
        else:
            event.ignore()

    @property
    def _room(self) -> QSizeF:
        return QSizeF(max(self.width() - 2 * _INSET, 1), max(self.height() - 2 * _INSET, 1))

    @property
    def _scale(self) -> float:
        room, photo = self._room, self.photo_rect
        return self.zoom * min(room.width() / photo.width(), room.height() / photo.height())

    def _pan(self, by: QPointF) -> None:
        self._look_at(self._centre + by / self._scale, self.zoom)

    def _look_at(self, centre: QPointF, zoom: float) -> None:
        self.zoom = zoom
        seen, photo = self._room / self._scale, self.photo_rect
        self._centre = QPointF(
            _inside(centre.x(), seen.width(), photo.width()),
            _inside(centre.y(), seen.height(), photo.height()),
        )
        self.update()

    def _image_for(self, width: float) -> QtGui.QImage:
        """Painting shrinks by sampling, which shimmers on fine weaves past a factor of two."""
        while (last := self._halves[-1]).width() > 2 * max(width, 1):
            self._halves.append(
                last.scaledToWidth(last.width() // 2, Qt.TransformationMode.SmoothTransformation)
            )
        return next((image for image in reversed(self._halves) if image.width() >= width), self._halves[0])


def _inside(centre: float, seen: float, whole: float) -> float:
    return whole / 2 if seen >= whole else min(max(centre, seen / 2), whole - seen / 2)
