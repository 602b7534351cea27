"""Paints annotations' boxes, each class in a colour of its own."""

from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen

# Dark enough under white text. The classes after these take hues a golden angle apart.
_COLOURS = ("#2563eb", "#d9480f", "#0f8a5f", "#c2259b", "#7c3aed", "#0e8aa8", "#a87400", "#1e3a5f", "#5c8a0f")
_NO_CLASS = "#66666d"


def class_colour(names: Sequence[str], category: str | None) -> QColor:
    if category not in names:
        return QColor(_NO_CLASS)
    place = names.index(category)
    return (
        QColor(_COLOURS[place]) if place < len(_COLOURS) else QColor.fromHsvF(place * 0.618 % 1, 0.75, 0.66)
    )


def paint_frame(
    painter: QPainter, frame: QRectF, colour: QColor, width: float = 1.5, *, dashed: bool = False
) -> None:
    painter.setBrush(Qt.BrushStyle.NoBrush)
    style = Qt.PenStyle.DashLine if dashed else Qt.PenStyle.SolidLine
    for pen in (QPen(QColor(255, 255, 255, 170), width + 1.5), QPen(colour, width, style)):
        painter.setPen(pen)
        painter.drawRect(frame)


def paint_name(painter: QPainter, frame: QRectF, colour: QColor, name: str, taken: list[QRectF]) -> None:
    """At the first corner of the frame where it hides none of `taken`, which it joins."""
    metrics = painter.fontMetrics()
    name = metrics.elidedText(name, Qt.TextElideMode.ElideRight, 160)
    width, height = metrics.horizontalAdvance(name) + 10, metrics.height() + 2
    corners = [
        QRectF(QPointF(x, max(y, 0)), QPointF(x + width, max(y, 0) + height))
        for y in (frame.top() - height, frame.top(), frame.bottom())
        for x in (frame.left(), frame.right() - width)
    ]
    place = next((corner for corner in corners if not any(map(corner.intersects, taken))), corners[0])
    taken.append(place)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(colour)
    painter.drawRoundedRect(place, 3, 3)
    painter.setPen(QColor("white"))
    painter.drawText(place, Qt.AlignmentFlag.AlignCenter, name)
