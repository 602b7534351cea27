"""The words on the map: its regions' names, and its legend."""

from collections.abc import Sequence

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QTransform

from fashion_browser.desk.map.regions import Region
from fashion_browser.ui import theme
from fashion_browser.wording import label_text, label_title


def paint_regions(
    painter: QPainter, regions: Sequence[Region], to_screen: QTransform, taken: list[QRectF]
) -> None:
    """A name that would cover an earlier one, or what is `taken`, is left out."""
    metrics = painter.fontMetrics()
    for region in regions:
        text = " · ".join([label_title(region.labels[0]), *map(label_text, region.labels[1:])])
        pill = QRectF(0, 0, metrics.horizontalAdvance(text) + 16, metrics.height() + 4)
        pill.moveCenter(to_screen.map(QPointF(region.x, region.y)))
        if not any(map(pill.intersects, taken)):
            taken.append(pill)
            _paint_card(painter, pill, pill.height() / 2)
            painter.drawText(pill, Qt.AlignmentFlag.AlignCenter, text)


def paint_legend(painter: QPainter, legend: Sequence[tuple[str, str]], room: QRectF) -> list[QRectF]:
    """Along the foot, where it hides least. Returns where its entries lie."""
    metrics, entries = painter.fontMetrics(), []
    x, y = 8.0, room.height() - metrics.height() - 12
    for name, colour in legend:
        text = metrics.elidedText(name, Qt.TextElideMode.ElideMiddle, 160)
        entry = QRectF(x, y, metrics.horizontalAdvance(text) + 28, metrics.height() + 4)
        if entry.right() > room.width() - 8:
            entry.moveTo(8, y := y - entry.height() - 3)
        x = entry.right() + 3
        _paint_card(painter, entry, entry.height() / 2)
        painter.drawText(entry.adjusted(20, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, text)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(colour))
        painter.drawEllipse(QPointF(entry.left() + 11, entry.center().y()), 4.5, 4.5)
        entries.append(entry)
    return entries


def _paint_card(painter: QPainter, area: QRectF, radius: float) -> None:
    colours = theme.colours()
    fill = QColor(colours.raised)
    fill.setAlpha(225)
    painter.setPen(QColor(colours.border))
    painter.setBrush(fill)
    painter.drawRoundedRect(area, radius, radius)
    painter.setPen(QColor(colours.text))
