"""Charts of labels: a confusion matrix, and a bar for each class."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from PySide6 import QtCore, QtWidgets
from PySide6.QtCore import QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QPainter, QPen, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QListWidgetItem, QStyle, QStyleOptionViewItem, QTableView

from fashion_browser.translation import _
from fashion_browser.ui import theme, widgets
from fashion_browser.ui.painting import paint_text
from fashion_browser.ui.widgets import ENTER_KEYS, ModelIndex, TextLabel, column, named, plain_tooltip, row
from fashion_browser.wording import class_text

_SHARE_ROLE = Qt.ItemDataRole.UserRole
_SMALLEST_CELL, _LARGEST_CELL = 20, 60
_LONGEST_NAME = 110


def cell_text(count: int, given: str, predicted: str) -> str:
    text = _("{count:,} labelled {given}, predicted {predicted}")
    return text.format(count=count, given=given, predicted=predicted)


class MatrixView(QTableView):
    """A confusion matrix as a table, which paints only the cells in view."""

    cell_clicked = Signal(int, int)

    def __init__(self) -> None:
        super().__init__()
        widgets.set_up_table(self, _("Confusion matrix"))
        theme.set_role(self, "flat")
        self._cells = _MatrixModel(self)
        self._headers = [_MatrixHeader(orientation, self) for orientation in Qt.Orientation]
        self.setHorizontalHeader(self._headers[0])
        self.setVerticalHeader(self._headers[1])
        self.setModel(self._cells)
        self.setItemDelegate(_CellDelegate(self))
        self.setCornerButtonEnabled(False)
        self.clicked.connect(self._open)

    def set_matrix(self, names: Sequence[str], counts: np.ndarray) -> None:
        self._cells.set_matrix(names, counts)
        widest = max(map(self.fontMetrics().horizontalAdvance, self._cells.names), default=0)
        for header in self._headers:
            header.thickness = min(widest, _LONGEST_NAME) + 14
        self.updateGeometries()
        self._fit_cells()

    def index_of(self, given: int, predicted: int) -> QtCore.QModelIndex:
        return self._cells.index(self._cells.classes.index(given), self._cells.classes.index(predicted))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (*ENTER_KEYS, Qt.Key.Key_Space):
            self._open(self.currentIndex())
        else:
            super().keyPressEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_cells()

    def _fit_cells(self) -> None:
        room = min(self.width(), self.height()) - self._headers[0].thickness - 2
        side = min(max(room // max(self._cells.rowCount(), 1), _SMALLEST_CELL), _LARGEST_CELL)
        for header in self._headers:
            header.setDefaultSectionSize(side)

    def _open(self, index: QtCore.QModelIndex) -> None:
        if index.data():
            self.cell_clicked.emit(self._cells.classes[index.row()], self._cells.classes[index.column()])


class _MatrixModel(QtCore.QAbstractTableModel):
    """The counts, with the largest classes first."""

    classes: Sequence[int] = ()

    def set_matrix(self, names: Sequence[str], counts: np.ndarray) -> None:
        self.beginResetModel()
        given = counts.sum(axis=1)
        order = np.argsort(-given, kind="stable")
        self.classes = order[(given + counts.sum(axis=0))[order] > 0].tolist()
        self.names = [names[index] for index in self.classes]
        self._counts, self._given = counts[np.ix_(self.classes, self.classes)], given[self.classes]
        self.endResetModel()

    def rowCount(self, parent: ModelIndex = QtCore.QModelIndex()) -> int:
        return 0 if parent.isValid() else len(self.classes)

    def columnCount(self, parent: ModelIndex = QtCore.QModelIndex()) -> int:
        return self.rowCount(parent)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> str | None:
        return self.names[section] if role == Qt.ItemDataRole.DisplayRole else None

    def data(self, index: ModelIndex, role: int = 0) -> Any:
        row, column = index.row(), index.column()
        count = int(self._counts[row, column])
        if role == Qt.ItemDataRole.DisplayRole:
            return count
        if role == _SHARE_ROLE:
            return count / max(int(self._given[row]), 1)
        if role in (Qt.ItemDataRole.ToolTipRole, Qt.ItemDataRole.AccessibleTextRole):
            text = cell_text(count, self.names[row], self.names[column])
            return plain_tooltip(text) if role == Qt.ItemDataRole.ToolTipRole else text
        return None


class _CellDelegate(QtWidgets.QStyledItemDelegate):
    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: ModelIndex) -> None:
        colours, count, correct = theme.colours(), index.data(), index.row() == index.column()
        fill = QColor(colours.accent if correct else colours.danger) if count else QColor(colours.panel)
        if count:
            fill.setAlphaF(0.15 + (0.85 if correct else 0.45) * index.data(_SHARE_ROLE) ** 0.6)
        highlighted = option.state & (QStyle.StateFlag.State_Selected | QStyle.StateFlag.State_HasFocus)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        edge = QPen(QColor(colours.text), 1.5) if highlighted else None
        theme.paint_rounded(painter, option.rect.adjusted(1, 1, -1, -1), 3, fill, edge)
        if count:
            text = str(count) if count < 1000 else f"{count / 1000:.0f}k"
            font = painter.font()
            font.setPixelSize(min(13, round(option.rect.width() * (0.5 if count < 100 else 0.42))))
            painter.setFont(font)
            painter.setPen(QColor(colours.on_accent if correct and fill.alphaF() > 0.7 else colours.text))
            painter.drawText(option.rect, Qt.AlignmentFlag.AlignCenter, text)
        painter.restore()


class _MatrixHeader(QHeaderView):
    """A header whose column names run upwards, so that cells can be square."""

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
        side = Qt.AlignmentFlag.AlignRight
        if self.orientation() == Qt.Orientation.Horizontal:
            painter.translate(area.bottomLeft())
            painter.rotate(-90)
            area, side = QRect(0, 0, area.height(), area.width()), Qt.AlignmentFlag.AlignLeft
        area = area.adjusted(5, 0, -5, 0)
        paint_text(painter, area, name, theme.colours().text, side | Qt.AlignmentFlag.AlignVCenter)
        painter.restore()


_LISTED_MIX_UPS = 100


class ConfusionMatrix(QtWidgets.QWidget):
    """The matrix, and beside it the commonest mix-ups, which a large matrix would hide."""

    cell_clicked = Signal(int, int)  # Given, predicted: indices into the `names` of `set_matrix`.

    def __init__(self) -> None:
        super().__init__()
        self.view = MatrixView()
        self.view.cell_clicked.connect(self.cell_clicked)
        self.mix_ups = named(QtWidgets.QListWidget(), _("Commonest mix-ups"))
        self.mix_ups.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.mix_ups.itemClicked.connect(self._open_mix_up)
        self.mix_ups.itemActivated.connect(self._open_mix_up)
        theme.set_role(self.mix_ups, "flat")
        title = TextLabel(_("Commonest mix-ups"), "section")
        self._side = widgets.container(column(title, self.mix_ups, spacing=4), width=190)
        legend = TextLabel(_("Rows are the given labels, columns the predicted ones."), "caption", wrap=True)
        self.setLayout(row(column(self.view, legend, spacing=4), self._side, spacing=12))

    def set_matrix(self, names: Sequence[str], counts: np.ndarray) -> None:
        """Shows `counts[given, predicted]`, without the classes that never occur."""
        shown = [class_text(name) for name in names]
        self.view.set_matrix(shown, counts)
        wrong = np.argwhere((counts > 0) & ~np.eye(len(counts), dtype=bool))
        commonest = np.argsort(-counts[tuple(wrong.T)], kind="stable")[:_LISTED_MIX_UPS]
        self.mix_ups.clear()
        for given, predicted in wrong[commonest].tolist():
            item = QListWidgetItem(f"{counts[given, predicted]:,}  {shown[given]} → {shown[predicted]}")
            tooltip = _("Labelled {given}, predicted {predicted}")
            item.setToolTip(plain_tooltip(tooltip.format(given=shown[given], predicted=shown[predicted])))
            item.setData(Qt.ItemDataRole.UserRole, (given, predicted))
            self.mix_ups.addItem(item)
        self._side.setVisible(len(wrong) > 0)

    def _open_mix_up(self, item: QListWidgetItem) -> None:
        given, predicted = item.data(Qt.ItemDataRole.UserRole)
        self.view.setCurrentIndex(self.view.index_of(given, predicted))
        self.cell_clicked.emit(given, predicted)


_CLASS, _COUNT, _SHARE, _NAME = (Qt.ItemDataRole.UserRole + offset for offset in range(4))
_ROW_HEIGHT = 24
_CHECK_WIDTH = 28


class DistributionChart(QtWidgets.QListWidget):
    """A bar a row, so that every name is legible and typing finds one among a thousand.

    Every index is into the `names` given to `set_counts`.
    """

    bar_clicked = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        named(self, _("Examples per class"))
        theme.set_role(self, "flat")
        self._bars = _BarDelegate(self)
        self.setItemDelegate(self._bars)
        self.setUniformItemSizes(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.itemClicked.connect(lambda item: self.bar_clicked.emit(item.data(_CLASS)))

    def set_counts(
        self,
        names: Sequence[str],
        counts: Sequence[int] | np.ndarray,
        unchecked: Collection[int] | None = None,
        *,
        in_order: bool = False,
    ) -> None:
        """Shows the largest first, unless `in_order`.

        With `unchecked`, the rows can be ticked, and several selected.
        """
        position, current, modes = self.verticalScrollBar().value(), self.currentRow(), self.SelectionMode
        self.setSelectionMode(modes.SingleSelection if unchecked is None else modes.ExtendedSelection)
        self.clear()
        most = max(int(max(counts, default=0)), 1)
        for index in sorted(range(len(names)), key=lambda index: index if in_order else -int(counts[index])):
            name, count = class_text(names[index]), int(counts[index])
            item = QListWidgetItem(f"{name}: {count:,}")
            item.setToolTip(plain_tooltip(item.text()))
            for role, value in ((_CLASS, index), (_COUNT, count), (_SHARE, count / most), (_NAME, name)):
                item.setData(role, value)
            if unchecked is not None:
                item.setCheckState(Qt.CheckState.Unchecked if index in unchecked else Qt.CheckState.Checked)
            self.addItem(item)
        metrics = self.fontMetrics()
        self._bars.name_width = metrics.horizontalAdvance(max(names, key=len, default="")) + 24
        self._bars.count_width = metrics.horizontalAdvance(f"{most:,}") + 16
        self.setCurrentRow(current, QtCore.QItemSelectionModel.SelectionFlag.NoUpdate)
        self.doItemsLayout()
        self.verticalScrollBar().setValue(position)

    def selected(self) -> list[int]:
        return [item.data(_CLASS) for item in self._items() if item.isSelected()]

    def unchecked(self) -> list[int]:
        return [item.data(_CLASS) for item in self._items() if item.checkState() != Qt.CheckState.Checked]

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in ENTER_KEYS and (item := self.currentItem()):
            self.bar_clicked.emit(item.data(_CLASS))
        else:
            super().keyPressEvent(event)

    def _items(self) -> list[QListWidgetItem]:
        return [self.item(row) for row in range(self.count())]


class _BarDelegate(QtWidgets.QStyledItemDelegate):
    name_width = 0
    count_width = 0

    def sizeHint(self, option: QStyleOptionViewItem, index: ModelIndex) -> QSize:
        return QSize(0, max(_ROW_HEIGHT, option.fontMetrics.height() + 8))

    def initStyleOption(self, option: QStyleOptionViewItem, index: ModelIndex) -> None:
        super().initStyleOption(option, index)
        option.text = ""

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: ModelIndex) -> None:
        super().paint(painter, option, index)
        colours, check = theme.colours(), index.data(Qt.ItemDataRole.CheckStateRole)
        included = check is None or Qt.CheckState(check) == Qt.CheckState.Checked
        area = option.rect.adjusted(6 if check is None else _CHECK_WIDTH, 0, 0, 0)
        name_width = min(self.name_width, area.width() * 2 // 5)
        length = (area.width() - name_width - self.count_width) * index.data(_SHARE)
        bar = QRectF(area.left() + name_width, area.center().y() - 5, max(length, 2 * (length > 0)), 12)
        name = option.fontMetrics.elidedText(index.data(_NAME), Qt.TextElideMode.ElideRight, name_width - 8)
        ink = colours.accent_text if option.state & QStyle.StateFlag.State_HasFocus else colours.text

        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        paint_text(painter, area, name, ink if included else colours.disabled, Qt.AlignmentFlag.AlignVCenter)
        beside = QRect(round(bar.right()) + 6, area.top(), self.count_width, area.height())
        paint_text(painter, beside, f"{index.data(_COUNT):,}", colours.muted, Qt.AlignmentFlag.AlignVCenter)
        fill = QColor(colours.accent if included else colours.strong_border)
        theme.paint_rounded(painter, bar, 2, fill, None)
        painter.restore()
