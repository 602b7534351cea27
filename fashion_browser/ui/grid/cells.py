"""Where a grid's cells lie, and how one is painted."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import reduce
from itertools import groupby, pairwise

from PySide6.QtCore import QPoint, QPointF, QRect, QRectF, QSizeF, Qt
from PySide6.QtGui import QBrush, QColor, QFontMetrics, QImage, QPainter, QPalette, QPen, QTransform

from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.grid.thumbnails import Badge, Caption, Thumbnail

MARGIN = 14
GAP = 12
_HEADING_HEIGHT = 32


class GridLayout:
    """The cells' positions, computed and not stored. Coordinates are those of the whole scrolled sheet.

    It fills `width` with `count` tiles, as near as possible to `size` wide, whose height is `shape` times
    their width. Each of the `headed` rows starts a new line under a heading.
    """

    def __init__(
        self, count: int, width: int, size: int, shape: float, caption_height: int, headed: Collection[int]
    ) -> None:
        room = max(width - 2 * MARGIN + GAP, 4 * GAP)
        self.count = count
        self.columns = max(round(room / (size + GAP)), 1)
        self.tile_width = min(room // self.columns - GAP, round(1.5 * size))
        self.tile_height = round(self.tile_width * shape)
        self.pitch = self.tile_height + caption_height + GAP  # From one line's top to the next's.
        self._sections: list[tuple[range, int]] = []  # Each one's rows, and the top of its first line.
        top = MARGIN
        for start, stop in pairwise([*sorted({0, *headed}), count]):
            top += _HEADING_HEIGHT * (start in headed)
            self._sections.append((range(start, stop), top))
            top += math.ceil((stop - start) / self.columns) * self.pitch
        self.height = top + MARGIN - GAP

    def cell(self, row: int) -> QRect:
        rows, top = next(section for section in reversed(self._sections) if section[0].start <= max(row, 0))
        line, column = divmod(row - rows.start, self.columns)
        x, y = MARGIN + column * (self.tile_width + GAP), top + line * self.pitch
        return QRect(x, y, self.tile_width, self.pitch - GAP)

    def heading(self, row: int) -> QRect:
        """Returns the area of the heading over one of the `headed` rows."""
        width = self.columns * (self.tile_width + GAP) - GAP
        return QRect(MARGIN, self.cell(row).top() - _HEADING_HEIGHT, width, _HEADING_HEIGHT - GAP // 2)

    def row_at(self, point: QPoint) -> int | None:
        return next((row for row in self._line_at(point.y()) if self.cell(row).contains(point)), None)

    def gap_at(self, point: QPoint) -> tuple[int, QRect]:
        """Returns the row that a drop here would come before, which may be `count`, and a line to mark it."""
        line = min(max((point.y() - MARGIN) // self.pitch, 0), max(self.count - 1, 0) // self.columns)
        first = line * self.columns
        column = round((point.x() - MARGIN + GAP / 2) / (self.tile_width + GAP))
        column = min(max(column, 0), self.columns, self.count - first)
        x = MARGIN + column * (self.tile_width + GAP) - GAP // 2 - 2
        return first + column, QRect(x, MARGIN + line * self.pitch, 4, self.tile_height)

    def rows_between(self, top: int, bottom: int) -> range:
        return range(self._line_at(top).start, self._line_at(bottom).stop)

    def _line_at(self, y: int) -> range:
        """Returns the rows of the line at this height. A gap or a heading belongs to the line under it."""
        above = [section for section in self._sections if section[1] - _HEADING_HEIGHT - GAP <= y]
        rows, top = above[-1] if above else self._sections[0]
        first = min(rows.start + max(y - top + GAP, 0) // self.pitch * self.columns, rows.stop)
        return range(first, min(first + self.columns, rows.stop))


_RADIUS = 6
_MARK_SIZE = 11
_PILL = QColor(20, 20, 24, 190)
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
CAPTION_GAP = 6


@dataclass
class CellPainter:
    painter: QPainter
    palette: QPalette
    metrics: QFontMetrics

    def backdrop(self, cells: list[QRect], *, tinted: bool) -> None:
        """Paints one band behind the cells of each line."""
        fill = self._ink(0.22, QPalette.ColorRole.Link) if tinted else self._ink(0.08)
        for _top, line in groupby(cells, QRect.top):
            self._fill(reduce(QRect.united, line).adjusted(-4, -4, 4, 3), _RADIUS + 3, fill)

    def picture(self, tile: QRectF, thumbnail: Thumbnail | None, dimmed: bool) -> QRectF | None:
        """Paints the thumbnail, and returns where the photo lies."""
        painter = self.painter
        size = _fitted_size(thumbnail.image, tile.size()) if thumbnail and thumbnail.image else QSizeF()
        if dimmed or size != tile.size():
            self._fill(tile, _RADIUS, self._ink(0.05))
        if thumbnail is None:
            return None
        if thumbnail.image is None:
            painter.setPen(self.palette.placeholderText().color())
            painter.drawText(tile, Qt.AlignmentFlag.AlignCenter, _("No preview"))
            return None
        frame = QRectF(QPointF(), size)
        frame.moveCenter(tile.center())
        brush = QBrush(thumbnail.image)
        brush.setTransform(photo_transform(frame, thumbnail.image.width(), thumbnail.image.height()))
        painter.setOpacity(0.4 if dimmed else 1)
        spare = max(tile.width() - frame.width(), tile.height() - frame.height())
        radius = max(_RADIUS - spare / 2, 0)  # Only as round as the tile's corners need.
        # Half a pixel in, or the brush's opposite edge bleeds through.
        self._fill(frame.adjusted(0.5, 0.5, -0.5, -0.5), radius, brush)
        painter.setOpacity(1)
        return frame

    def outline(self, tile: QRectF, *, selected: bool, focused: bool, hovered: bool) -> None:
        accent = self.palette.color(QPalette.ColorGroup.Active, QPalette.ColorRole.Highlight)
        self._ring(tile, -0.5, QPen(self._ink(0.35 if hovered else 0.08), 1))
        if selected:
            self._ring(tile, 2.5, QPen(accent, 3 if focused else 2))
        elif focused:
            self._ring(tile, 2.5, QPen(accent, 1, Qt.PenStyle.DashLine))

    def badges(self, tile: QRectF, badges: tuple[Badge, ...]) -> None:
        height = self.metrics.height() + 4
        for line, badge in enumerate(badges):
            text = self.metrics.elidedText(badge.text, Qt.TextElideMode.ElideRight, int(tile.width()) - 26)
            width = self.metrics.horizontalAdvance(text) + 14
            pill = QRectF(tile.left() + 6, tile.top() + 6 + line * (height + 3), width, height)
            fill = QColor(badge.colour) if badge.colour else _PILL
            self._fill(pill, height / 2, fill)
            self.painter.setPen(QColor("black" if fill.lightnessF() > 0.62 else "white"))
            self.painter.drawText(pill, Qt.AlignmentFlag.AlignCenter, text)

    def marks(self, tile: QRect, icons: tuple[str, ...]) -> None:
        if not icons:
            return
        width = len(icons) * (_MARK_SIZE + 1) + 9
        pill = QRect(tile.left() + 6, tile.bottom() - _MARK_SIZE - 11, width, _MARK_SIZE + 6)
        self._fill(pill, pill.height() / 2, _PILL)
        for index, icon in enumerate(icons):
            area = QRect(pill.left() + 5 + index * (_MARK_SIZE + 1), pill.top() + 3, _MARK_SIZE, _MARK_SIZE)
            theme.paint_icon(self.painter, area, icon, "on_accent")

    def heading(self, area: QRect, text: str) -> None:
        self._text(area, text, self.palette.text().color(), _LEFT)

    def gap(self, line: QRect) -> None:
        self._fill(line, 2, self.palette.highlight())

    def caption(self, tile: QRect, caption: Caption, lines: int) -> None:
        if not lines:
            return
        line = QRect(tile.left() + 1, tile.bottom() + CAPTION_GAP, tile.width() - 2, self.metrics.height())
        quiet = self.palette.placeholderText().color()
        if lines > 1:
            self._text(line.translated(0, line.height()), caption.detail, quiet, _LEFT)
        elif caption.detail:
            self._text(line, caption.detail, quiet, _RIGHT)
            line.setRight(line.right() - self.metrics.horizontalAdvance(caption.detail) - 6)
        self._text(line, caption.title, quiet if caption.dimmed else self.palette.text().color(), _LEFT)

    def _text(self, area: QRect, text: str, colour: QColor, alignment: Qt.AlignmentFlag) -> None:
        self.painter.setPen(colour)
        elided = self.metrics.elidedText(text, Qt.TextElideMode.ElideRight, area.width())
        self.painter.drawText(area, int(alignment) | int(Qt.TextFlag.TextSingleLine), elided)

    def _fill(self, area: QRect | QRectF, radius: float, fill: QColor | QBrush) -> None:
        theme.paint_rounded(self.painter, area, radius, fill, None)

    def _ring(self, tile: QRectF, out: float, pen: QPen) -> None:
        self.painter.setPen(pen)
        self.painter.setBrush(Qt.BrushStyle.NoBrush)
        self.painter.drawRoundedRect(tile.adjusted(-out, -out, out, out), _RADIUS + out, _RADIUS + out)

    def _ink(self, opacity: float, role: QPalette.ColorRole = QPalette.ColorRole.Text) -> QColor:
        colour = self.palette.color(role)
        colour.setAlphaF(opacity)
        return colour


def photo_transform(frame: QRectF, width: float, height: float) -> QTransform:
    return QTransform(frame.width() / width, 0, 0, frame.height() / height, frame.left(), frame.top())


def _fitted_size(image: QImage, room: QSizeF) -> QSizeF:
    """Returns the image's size in a tile. One of almost the tile's shape fills it, to leave no slivers."""
    size = QSizeF(image.size()).scaled(room, Qt.AspectRatioMode.KeepAspectRatio)
    return room if (room - size).width() + (room - size).height() < 3 else size
