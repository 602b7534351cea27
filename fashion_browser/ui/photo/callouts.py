"""Landmarks' names, set beside the garment on leader lines so that they hide as little of it as can be."""

from PySide6.QtCore import QMarginsF, QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QColor, QFontMetrics, QPainter, QPen

from fashion_browser.garments import display_name
from fashion_browser.imaging.overlay import LANDMARK_COLOURS
from fashion_browser.ui.photo.markers import RADIUS, part_of

_LEADER = 24  # From the outermost marker to the names.
_SHIFTS = (0, -0.6, 0.6, -1.1, 1.1, -1.7, 1.7, -2.2, 2.2)  # In lines, tried in turn.


def paint_callouts(painter: QPainter, points: dict[str, QPointF], places: dict[str, QRectF]) -> None:
    for name, place in places.items():
        painter.setPen(QPen(QColor(LANDMARK_COLOURS[name]), 1))
        x = min(max(points[name].x(), place.left() + 1), place.right() - 1)
        painter.drawLine(points[name], QPointF(x, place.center().y()))
    for name, place in places.items():
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(48, 48, 56, 230))
        painter.drawRoundedRect(place, place.height() / 2, place.height() / 2)
        painter.setPen(QColor("white"))
        painter.drawText(place, Qt.AlignmentFlag.AlignCenter, display_name(name))


def place_names(points: dict[str, QPointF], metrics: QFontMetrics, room: QRectF) -> dict[str, QRectF]:
    """In two columns. Of a pair, the one that lies further left is named on the left."""
    points = {name: point for name, point in points.items() if room.contains(point)}
    across = [point.x() for point in points.values()]
    taken = [QRectF(point, point) + QMarginsF(*[RADIUS + 1] * 4) for point in points.values()]
    places = {}
    for name, point in sorted(points.items(), key=lambda item: item[1].y()):
        size = QSizeF(metrics.horizontalAdvance(display_name(name)) + 12, metrics.height() + 2)
        pair = [other.x() for key, other in points.items() if part_of(key) == part_of(name) and key != name]
        on_left = (point.x(), name.startswith("right")) < (pair[0] if pair else room.center().x(), True)
        x = min(across) - _LEADER - size.width() if on_left else max(across) + _LEADER
        options = [
            _within(QRectF(QPointF(x, point.y() + (shift - 0.5) * size.height()), size), room)
            for shift in _SHIFTS
        ]
        places[name] = min(options, key=lambda option: sum(option.intersects(other) for other in taken))
        taken.append(places[name])
    return places


def _within(rect: QRectF, room: QRectF) -> QRectF:
    x = min(max(rect.left(), room.left()), room.right() - rect.width())
    y = min(max(rect.top(), room.top()), room.bottom() - rect.height())
    return QRectF(QPointF(x, y), rect.size())
