"""A confusion matrix as a table, which paints only the cells in view."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, QRect, QSize, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QPainter, QPen, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.widgets import named, plain_tooltip

_Index = QModelIndex | QPersistentModelIndex
_SHARE = Qt.ItemDataRole.UserRole
_SMALLEST_CELL, _LARGEST_CELL = 20, 60
_LONGEST_NAME = 110


def cell_text(count: int, given: str, predicted: str) -> str:
    return _("{count:,} labelled {given}, predicted {predicted}").format(
        count=count, given=given, predicted=predicted
    )


class MatrixView(QTableView):
    cell_clicked = Signal(int, int)

    def __init__(self) -> None:
        super().__init__()
        named(self, _("Confusion matrix"))
        theme.set_role(self, "flat")
        self._cells = _Cells(self)
        self._names = [_Names(orientation, self) for orientation in Qt.Orientation]
        self.setHorizontalHeader(self._names[0])
        self.setVerticalHeader(self._names[1])
        self.setModel(self._cells)
        self.setItemDelegate(_CellPainter(self))
        self.setShowGrid(False)
        self.setTabKeyNavigation(False)
        self.setCornerButtonEnabled(False)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.clicked.connect(self._open)

    def set_matrix(self, names: Sequence[str], counts: np.ndarray) -> None:
        self._cells.set_matrix(names, counts)
        widest = max(map(self.fontMetrics().horizontalAdvance, self._cells.names), default=0)
        for header in self._names:
            header.thickness = min(widest, _LONGEST_NAME) + 14
        self.updateGeometries()
        self._fit_cells()

    def index_of(self, given: int, predicted: int) -> QModelIndex:
        return self._cells.index(self._cells.classes.index(given), self._cells.classes.index(predicted))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_Space):
            self._open(self.currentIndex())
        else:
            super().keyPressEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_cells()

    def _fit_cells(self) -> None:
        room = min(self.width(), self.height()) - self._names[0].thickness - 2
        side = min(max(room // max(self._cells.rowCount(), 1), _SMALLEST_CELL), _LARGEST_CELL)
        for header in self._names:
            header.setDefaultSectionSize(side)

    def _open(self, index: QModelIndex) -> None:
        if index.data():
            self.cell_clicked.emit(self._cells.classes[index.row()], self._cells.classes[index.column()])


class _Cells(QAbstractTableModel):
    """The largest classes come first."""

    def __init__(self, view: QTableView) -> None:
        super().__init__(view)
        self.set_matrix([], np.zeros((0, 0), int))

    def set_matrix(self, names: Sequence[str], counts: np.ndarray) -> None:
        self.beginResetModel()
        given = counts.sum(axis=1)
        order = np.argsort(-given, kind="stable")
        self.classes: list[int] = order[(given + counts.sum(axis=0))[order] > 0].tolist()
        self.names = [names[index] for index in self.classes]
        self._counts, self._given = counts[np.ix_(self.classes, self.classes)], given[self.classes]
        self.endResetModel()

    def rowCount(self, parent: _Index = QModelIndex()) -> int:
        return 0 if parent.isValid() else len(self.classes)

    def columnCount(self, parent: _Index = QModelIndex()) -> int:
        return self.rowCount(parent)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> str | None:
        return self.names[section] if role == Qt.ItemDataRole.DisplayRole else None

    def data(self, index: _Index, role: int = 0) -> Any:
        row, column = index.row(), index.column()
        count = int(self._counts[row, column])
        if role == Qt.ItemDataRole.DisplayRole:
            return count
        if role == _SHARE:
            return count / max(int(self._given[row]), 1)
        if role in (Qt.ItemDataRole.ToolTipRole, Qt.ItemDataRole.AccessibleTextRole):
            text = cell_text(count, self.names[row], self.names[column])
            return plain_tooltip(text) if role == Qt.ItemDataRole.ToolTipRole else text
        return None


class _CellPainter(QStyledItemDelegate):
    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: _Index) -> None:
        colours, count, right = theme.colours(), index.data(), index.row() == index.column()
        fill = QColor(colours.accent if right else colours.danger) if count else QColor(colours.panel)
        if count:
            fill.setAlphaF(0.15 + (0.85 if right else 0.45) * index.data(_SHARE) ** 0.6)
        marked = option.state & (QStyle.StateFlag.State_Selected | QStyle.StateFlag.State_HasFocus)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(QColor(colours.text), 1.5) if marked else QPen(Qt.PenStyle.NoPen))
        painter.setBrush(fill)
        painter.drawRoundedRect(option.rect.adjusted(1, 1, -1, -1), 3, 3)
        if count:
            text = str(count) if count < 1000 else f"{count / 1000:.0f}k"
            font = painter.font()
            font.setPixelSize(min(13, round(option.rect.width() * (0.5 if count < 100 else 0.42))))
            painter.setFont(font)
            painter.setPen(QColor(colours.on_accent if right and fill.alphaF() > 0.7 else colours.text))
            painter.drawText(option.rect, Qt.AlignmentFlag.AlignCenter, text)
        painter.restore()


class _Names(QHeaderView):
    """Column names run upwards, so that cells can be square."""

    thickness = 0

    def __init__(self, orientation: Qt.Orientation, view: QTableView) -> None:
        super().__init__(orientation, view)
        self.setMinimumSectionSize(_SMALLEST_CELL)
        self.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)

    def sizeHint(self) -> QSize:
        return QSize(self.thickness, self.thickness)

    def paintSection(self, painter: QPainter, area: QRect, section: int) -> None:
        name = self.model().headerData(section, self.orientation())
        name = self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideRight, self.thickness - 10)
        painter.save()
        painter.setPen(QColor(theme.colours().text))
        side = Qt.AlignmentFlag.AlignRight
        if self.orientation() == Qt.Orientation.Horizontal:
            painter.translate(area.bottomLeft())
            painter.rotate(-90)
            area, side = QRect(0, 0, area.height(), area.width()), Qt.AlignmentFlag.AlignLeft
        painter.drawText(area.adjusted(5, 0, -5, 0), side | Qt.AlignmentFlag.AlignVCenter, name)
        painter.restore()
