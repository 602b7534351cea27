"""Landmark markers and boxes, for the photo view and for thumbnails."""

from collections.abc import Collection, Sequence

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen, QTransform

from fashion_browser.imaging.overlay import LANDMARK_COLOURS, Marker

RADIUS = 4.5


def part_of(landmark: str) -> str:
    return landmark.partition("_")[2]


def distance_to_part(point: QPointF, part: str, markers: list[QPointF]) -> float:
    """A collar, waistline or hem runs between its markers. Between the sleeves lies the body."""
    start, span = markers[0], markers[-1] - markers[0]
    if part != "sleeve" and not span.isNull():
        along = QPointF.dotProduct(point - start, span) / QPointF.dotProduct(span, span)
        markers = [start + span * min(max(along, 0), 1)]
    return min(QLineF(point, marker).length() for marker in markers)


def paint_markers(
    painter: QPainter,
    markers: Sequence[Marker],
    to_screen: QTransform,
    *,
    radius: float = RADIUS,
    stressed: Collection[str] = (),
) -> None:
    """A marker that isn't `visible` is a hollow ring."""
    for marker in markers:
        centre, colour = to_screen.map(QPointF(marker.x, marker.y)), QColor(LANDMARK_COLOURS[marker.name])
        if marker.name in stressed:
            _circle(painter, centre, 2.2 * radius, QPen(QColor("white"), 1.5), QColor(0, 0, 0, 70))
        _circle(painter, centre, radius, QPen(QColor(0, 0, 0, 60), 0.7 * radius), QColor("transparent"))
        ring, fill = (QColor("white"), colour) if marker.visible else (colour, QColor("transparent"))
        _circle(painter, centre, radius, QPen(ring, 0.33 * radius), fill)


def paint_box(painter: QPainter, box: QRectF, *, shade: QRectF | None = None) -> None:
    """In widget coordinates. What lies in `shade` and outside the box is darkened."""
    if shade is not None:
        outside = QPainterPath()
        outside.addRect(shade)
        outside.addRect(box & shade)
        painter.fillPath(outside, QColor(0, 0, 0, 110))
    painter.setBrush(Qt.BrushStyle.NoBrush)
    for pen in (QPen(QColor(0, 0, 0, 90), 3.5), QPen(QColor("white"), 1.5)):
        painter.setPen(pen)
        painter.drawRect(box)


def _circle(painter: QPainter, centre: QPointF, radius: float, pen: QPen, fill: QColor) -> None:
    painter.setPen(pen)
    painter.setBrush(fill)
    painter.drawEllipse(centre, radius, radius)
