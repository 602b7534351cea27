"""Where each cell lies, by arithmetic alone."""

from dataclasses import dataclass

from PySide6.QtCore import QPoint, QRect

MARGIN = 14
GAP = 12


@dataclass(frozen=True)
class GridLayout:
    """Coordinates are those of the whole scrolled sheet."""

    count: int
    columns: int
    tile_width: int
    tile_height: int
    caption_height: int

    @classmethod
    def fit(cls, count: int, width: int, size: int, shape: float, caption_height: int) -> "GridLayout":
        """Tiles as near to `size` wide as fills the width."""
        room = max(width - 2 * MARGIN + GAP, 4 * GAP)
        columns = max(round(room / (size + GAP)), 1)
        tile_width = min(room // columns - GAP, round(1.5 * size))
        return cls(count, columns, tile_width, round(tile_width * shape), caption_height)

    @property
    def pitch(self) -> int:
        return self.tile_height + self.caption_height + GAP

    @property
    def height(self) -> int:
        return -(-self.count // self.columns) * self.pitch + 2 * MARGIN - GAP

    def cell(self, row: int) -> QRect:
        line, column = divmod(row, self.columns)
        x, y = MARGIN + column * (self.tile_width + GAP), MARGIN + line * self.pitch
        return QRect(x, y, self.tile_width, self.tile_height + self.caption_height)

    def row_at(self, point: QPoint) -> int | None:
        column = (point.x() - MARGIN) // (self.tile_width + GAP)
        row = (point.y() - MARGIN) // self.pitch * self.columns + column
        return row if 0 <= row < self.count and self.cell(row).contains(point) else None

    def gap_at(self, point: QPoint) -> tuple[int, QRect]:
        """The row that a drop here would come before, which may be `count`, and a line that marks it."""
        line = min(max((point.y() - MARGIN) // self.pitch, 0), max(self.count - 1, 0) // self.columns)
        first = line * self.columns
        column = round((point.x() - MARGIN + GAP / 2) / (self.tile_width + GAP))
        column = min(max(column, 0), self.columns, self.count - first)
        x = MARGIN + column * (self.tile_width + GAP) - GAP // 2 - 2
        return first + column, QRect(x, MARGIN + line * self.pitch, 4, self.tile_height)

    def rows_between(self, top: int, bottom: int) -> range:
        first, last = (max(y - MARGIN + GAP, 0) // self.pitch for y in (top, bottom))
        return range(min(first * self.columns, self.count), min((last + 1) * self.columns, self.count))
