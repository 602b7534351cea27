"""A table with a row a label, whose shares show as percentages and sort as numbers."""

from collections.abc import Mapping, Sequence
from typing import Any

from PySide6.QtCore import QLocale, Qt
from PySide6.QtWidgets import QHeaderView, QStyledItemDelegate, QTableWidget, QTableWidgetItem

from fashion_browser.translation import _
from fashion_browser.ui.widgets import named, plain_tooltip
from fashion_browser.wording import label_text

_NAME_WIDTH, _NUMBER_WIDTH = 140, 74
_PLACE = Qt.ItemDataRole.UserRole


class ScoreTable(QTableWidget):
    def __init__(self) -> None:
        super().__init__()
        named(self, _("Scores by label"))
        self.setItemDelegate(_Shares(self))
        self.setEditTriggers(self.EditTrigger.NoEditTriggers)
        self.setSelectionBehavior(self.SelectionBehavior.SelectRows)
        self.setSelectionMode(self.SelectionMode.SingleSelection)
        self.setTabKeyNavigation(False)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 9)
        self.horizontalHeader().setDefaultSectionSize(_NUMBER_WIDTH)

    def show_rows(self, columns: Mapping[str, str], rows: Sequence[Sequence[Any]]) -> None:
        """A row is a label's name, its group, its photos, and a value for each of `columns`' titles."""
        columns = {
            _("Label"): "",
            _("Scored"): _("How many of the scored photos or boxes have the label."),
            **columns,
        }
        self.setSortingEnabled(False)
        self.clear()
        self.setColumnCount(len(columns))
        for place, (title, meaning) in enumerate(columns.items()):
            heading = _cell(title, place)
            heading.setToolTip(meaning)
            self.setHorizontalHeaderItem(place, heading)
        self.setRowCount(len(rows))
        for position, index in enumerate(
            sorted(range(len(rows)), key=lambda at: (rows[at][1], -rows[at][2]))
        ):
            name, group, *values = rows[index]
            title = f"{label_text(name)} ({label_text(group)})" if group else label_text(name)
            for place, value in enumerate([title, *values]):
                cell = _cell(value, place)
                cell.setData(_PLACE, index)
                self.setItem(position, place, cell)
        header = self.horizontalHeader()
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        self.setMinimumWidth(_NAME_WIDTH + _NUMBER_WIDTH * (len(columns) - 1))

    def selected(self) -> int | None:
        """A place in the rows that were given."""
        return next((cell.data(_PLACE) for cell in self.selectedItems()), None)


def _cell(value: str | float | None, place: int) -> QTableWidgetItem:
    item = QTableWidgetItem()
    item.setData(Qt.ItemDataRole.DisplayRole, value)
    side = Qt.AlignmentFlag.AlignRight if place else Qt.AlignmentFlag.AlignLeft
    item.setTextAlignment(side | Qt.AlignmentFlag.AlignVCenter)
    if isinstance(value, str):
        item.setToolTip(plain_tooltip(value))
    return item


class _Shares(QStyledItemDelegate):
    def displayText(self, value: Any, locale: QLocale | QLocale.Language) -> str:
        return f"{value:.0%}" if isinstance(value, float) else super().displayText(value, locale)
