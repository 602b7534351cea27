"""Painting landmark markers and boxes, for the photo view and for thumbnails."""

from collections.abc import Collection, Iterable, Sequence

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen, QTransform

from fashion_browser.imaging.overlay import RADIUS, Line, Marker, Point, Shape, marker_shapes
from fashion_browser.ui.photo.zoom import rect_of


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
        if isinstance(shape, Line):
            painter.setPen(QPen(QColor(*shape.colour), shape.width))
            painter.drawLine(QPointF(*shape.start), QPointF(*shape.end))
            continue
        rect = rect_of(shape.box)
        painter.setPen(QPen(QColor(*shape.ring), shape.ring_width))
        painter.setBrush(QColor(*shape.fill))
        painter.drawRoundedRect(rect, rect.height() / 2, rect.height() / 2)
        painter.setPen(QColor("white"))
        painter.drawText(rect, Qt.AlignmentFlag.AlignCenter, shape.text)


def paint_box(painter: QPainter, box: QRectF, *, shade: QRectF | None = None) -> None:
    """In widget coordinates. What lies in `shade` and outside the box is darkened."""
    outline = QPainterPath()
    outline.addRect(box if shade is None else box & shade)
    if shade is not None:
        shade_outside(painter, outline, shade, 110)
    paint_outline(painter, outline)


def paint_outline(painter: QPainter, outline: QPainterPath) -> None:
    """White on a shadow, which shows on any photo."""
    for colour, width in ((QColor(0, 0, 0, 90), 3.5), (QColor("white"), 1.5)):
        painter.strokePath(outline, QPen(colour, width, j=Qt.PenJoinStyle.RoundJoin))


def shade_outside(painter: QPainter, outline: QPainterPath, frame: QRectF, opacity: int) -> None:
    outside = QPainterPath(outline)
    outside.addRect(frame)
    painter.fillPath(outside, QColor(0, 0, 0, opacity))
