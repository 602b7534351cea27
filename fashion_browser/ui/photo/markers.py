"""Landmark markers and boxes, for the photo view and for thumbnails."""

from collections.abc import Collection, Sequence

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPen, QTransform

from fashion_browser.garments import display_name
from fashion_browser.imaging.overlay import LANDMARK_COLOURS, Marker

RADIUS = 5.5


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


def paint_names(painter: QPainter, markers: Sequence[Marker], to_screen: QTransform, room: QRectF) -> None:
    metrics = painter.fontMetrics()
    centres = {marker.name: to_screen.map(QPointF(marker.x, marker.y)) for marker in markers}
    taken = [QRectF(centre, centre).adjusted(-RADIUS, -RADIUS, RADIUS, RADIUS) for centre in centres.values()]
    for name, centre in centres.items():
        if not room.contains(centre):
            continue
        width, height = metrics.horizontalAdvance(display_name(name)) + 12, metrics.height() + 3
        across, down = (
            (width / 2 + 2 * RADIUS) * (-1 if name.startswith("left") else 1),
            height / 2 + 2 * RADIUS,
        )
        places = [
            QRectF(
                min(max(centre.x() + dx - width / 2, room.left()), room.right() - width),
                min(max(centre.y() + dy - height / 2, room.top()), room.bottom() - height),
                width,
                height,
            )
            for dx, dy in ((across, 0), (0, -down), (0, down), (across, down), (across, -down), (-across, 0))
        ]
        place = min(places, key=lambda rect: sum(rect.intersects(other) for other in taken))
        taken.append(place)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(20, 20, 24, 180))
        painter.drawRoundedRect(place, height / 2, height / 2)
        painter.setPen(QColor("white"))
        painter.drawText(place, Qt.AlignmentFlag.AlignCenter, display_name(name))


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
