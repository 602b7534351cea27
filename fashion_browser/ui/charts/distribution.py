"""Examples per class, largest first."""

from collections.abc import Collection, Sequence

import numpy as np
from PySide6.QtCore import (
    QItemSelectionModel,
    QModelIndex,
    QPersistentModelIndex,
    QRect,
    QRectF,
    QSize,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QKeyEvent, QPainter
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.widgets import named, plain_tooltip
from fashion_browser.wording import label_text

_CLASS, _COUNT, _SHARE, _NAME = (Qt.ItemDataRole.UserRole + offset for offset in range(4))
_ROW_HEIGHT = 24
_CHECK_WIDTH = 28


class DistributionChart(QListWidget):
    """A bar a row, so that every name is legible and typing finds one among a thousand.

    Every index is into the `names` given to `set_counts`.
    """

    bar_clicked = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        named(self, _("Examples per class"))
        theme.set_role(self, "flat")
        self._bars = _Bars(self)
        self.setItemDelegate(self._bars)
        self.setUniformItemSizes(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.itemClicked.connect(lambda item: self.bar_clicked.emit(item.data(_CLASS)))

    def set_counts(
        self,
        names: Sequence[str],
        counts: Sequence[int] | np.ndarray,
        unchecked: Collection[int] | None = None,
    ) -> None:
        """With `unchecked`, the rows can be ticked, and several selected."""
        position, current, modes = self.verticalScrollBar().value(), self.currentRow(), self.SelectionMode
        self.setSelectionMode(modes.SingleSelection if unchecked is None else modes.ExtendedSelection)
        self.clear()
        most = max(int(max(counts, default=0)), 1)
        for index in sorted(range(len(names)), key=lambda index: -int(counts[index])):
            name, count = label_text(names[index]), int(counts[index])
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
        self.setCurrentRow(current, QItemSelectionModel.SelectionFlag.NoUpdate)
        self.doItemsLayout()
        self.verticalScrollBar().setValue(position)

    def item_of(self, index: int) -> QListWidgetItem:
        return next(item for item in self._items() if item.data(_CLASS) == index)

    def selected(self) -> list[int]:
        return [item.data(_CLASS) for item in self._items() if item.isSelected()]

    def unchecked(self) -> list[int]:
        return [item.data(_CLASS) for item in self._items() if item.checkState() != Qt.CheckState.Checked]

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and (item := self.currentItem()):
            self.bar_clicked.emit(item.data(_CLASS))
        else:
            super().keyPressEvent(event)

    def _items(self) -> list[QListWidgetItem]:
        return [self.item(row) for row in range(self.count())]


class _Bars(QStyledItemDelegate):
    name_width = 0
    count_width = 0

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex) -> QSize:
        return QSize(0, max(_ROW_HEIGHT, option.fontMetrics.height() + 8))

    def initStyleOption(
        self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        super().initStyleOption(option, index)
        option.text = ""

    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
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
        painter.setPen(QColor(ink if included else colours.disabled))
        painter.drawText(area, Qt.AlignmentFlag.AlignVCenter, name)
        painter.setPen(QColor(colours.muted))
        beside = QRect(round(bar.right()) + 6, area.top(), self.count_width, area.height())
        painter.drawText(beside, Qt.AlignmentFlag.AlignVCenter, f"{index.data(_COUNT):,}")
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor(colours.accent if included else colours.strong_border))
        painter.drawRoundedRect(bar, 2, 2)
        painter.restore()
