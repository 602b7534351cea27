"""Painting that several views share: Pillow images in Qt, landmark markers, boxes and outlines."""

from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np
from PIL import Image
from PySide6 import QtGui
from PySide6.QtCore import QPointF, QRect, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QIcon, QImage, QPainter, QPainterPath, QPen, QPixmap, QPolygonF, QTransform

from fashion_browser.garments import Box, Point
from fashion_browser.imaging.overlay import RADIUS, LeaderLine, Marker, Shape, marker_shapes


def rect_of(box: Box) -> QRectF:
    return QRectF(box.x1, box.y1, box.width, box.height)


def box_of(rect: QRectF) -> Box:
    return Box(rect.left(), rect.top(), rect.right(), rect.bottom())


def to_qimage(image: Image.Image) -> QImage:
    """Converts an image to a format that Qt paints without converting again. Safe on any thread."""
    formats = QImage.Format
    if image.mode == "RGBA":
        data, given, wanted = image.tobytes(), formats.Format_RGBA8888, formats.Format_ARGB32_Premultiplied
    else:
        rgb = image if image.mode == "RGB" else image.convert("RGB")
        data, given, wanted = rgb.tobytes("raw", "RGBX"), formats.Format_RGBX8888, formats.Format_RGB32
    return QImage(data, image.width, image.height, 4 * image.width, given).convertToFormat(wanted)


def smooth_painter(device: QtGui.QPaintDevice) -> QPainter:
    """Returns a painter that antialiases shapes and scaled images. Use it in a `with` statement."""
    painter = QPainter(device)
    painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
    return painter


def painted_icon(side: int, paint: Callable[[QPainter], object]) -> QIcon:
    pixmap = QPixmap(side, side)
    pixmap.fill(Qt.GlobalColor.transparent)
    with smooth_painter(pixmap) as painter:
        paint(painter)
    return QIcon(pixmap)


def paint_text(painter: QPainter, area: QRect | QRectF, text: str, colour: QColor | str, flags: int) -> None:
    painter.setPen(QColor(colour))
    painter.drawText(area, flags, text)


def draw_fitted(painter: QPainter, area: QRectF, image: QImage) -> QRectF:
    """Draws an image centred in `area`, as large as fits, and returns where it lies."""
    frame = QRectF(QPointF(), QSizeF(image.size()).scaled(area.size(), Qt.AspectRatioMode.KeepAspectRatio))
    frame.moveCenter(area.center())
    painter.drawImage(frame, image)
    return frame


class Mipmap:
    """An image at halved sizes, since fine weaves shimmer when painting shrinks them by more than two."""

    def __init__(self, image: QImage) -> None:
        self._halves = [image]

    def paint(self, painter: QPainter, frame: QRectF) -> None:
        width = frame.width() * painter.device().devicePixelRatioF()
        while (last := self._halves[-1]).width() > 2 * max(width, 1):
            smooth = Qt.TransformationMode.SmoothTransformation
            self._halves.append(last.scaledToWidth(last.width() // 2, smooth))
        large_enough = (image for image in reversed(self._halves) if image.width() >= width)
        painter.drawImage(frame, next(large_enough, self._halves[0]))


def points_on_screen(markers: Sequence[Marker], to_screen: QTransform) -> dict[str, Point]:
    points = {marker.name: to_screen.map(QPointF(marker.x, marker.y)) for marker in markers}
    return {name: (point.x(), point.y()) for name, point in points.items()}


def paint_markers(
    painter: QPainter,
    markers: Sequence[Marker],
    to_screen: QTransform,
    *,
    radius: float = RADIUS,
    stressed: Collection[str] = (),
) -> None:
    paint_shapes(painter, marker_shapes(markers, points_on_screen(markers, to_screen), radius, stressed))


def paint_shapes(painter: QPainter, shapes: Iterable[Shape]) -> None:
    for shape in shapes:
        if isinstance(shape, LeaderLine):
            painter.setPen(QPen(QColor(*shape.colour), shape.width))
            painter.drawLine(QPointF(*shape.start), QPointF(*shape.end))
            continue
        rect = rect_of(shape.box)
        painter.setPen(QPen(QColor(*shape.ring), shape.ring_width))
        painter.setBrush(QColor(*shape.fill))
        painter.drawRoundedRect(rect, rect.height() / 2, rect.height() / 2)
        paint_text(painter, rect, shape.text, "white", Qt.AlignmentFlag.AlignCenter)


def paint_box(painter: QPainter, box: QRectF, *, shade: QRectF | None = None) -> None:
    """Paints a box in widget coordinates, darkening the rest of `shade`."""
    outline = QPainterPath()
    outline.addRect(box if shade is None else box & shade)
    if shade is not None:
        shade_outside(painter, outline, shade, 110)
    paint_outline(painter, outline)


def path_of(rings: Iterable[np.ndarray]) -> QPainterPath:
    """Returns rings of points as one closed path, in which a ring within another is a hole."""
    path = QPainterPath()
    for points in rings:
        path.addPolygon(QPolygonF([QPointF(x, y) for x, y in points.tolist()]))
        path.closeSubpath()
    return path


def paint_outline(painter: QPainter, outline: QPainterPath) -> None:
    """Paints an outline in white on a shadow, which shows on any photo."""
    for colour, width in ((QColor(0, 0, 0, 90), 3.5), (QColor("white"), 1.5)):
        painter.strokePath(outline, QPen(colour, width, j=Qt.PenJoinStyle.RoundJoin))


def shade_outside(painter: QPainter, outline: QPainterPath, frame: QRectF, opacity: int) -> None:
    outside = QPainterPath(outline)
    outside.addRect(frame)
    painter.fillPath(outside, QColor(0, 0, 0, opacity))
