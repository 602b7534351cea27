"""Precision, recall and F1 for each label, beside other models' F1."""

from typing import Any

from PySide6.QtCore import QLocale, Qt
from PySide6.QtWidgets import QHeaderView, QStyledItemDelegate, QTableWidget, QTableWidgetItem

from fashion_browser.garments import display_name
from fashion_browser.ui.widgets import named, plain_tooltip
from fashion_browser.ui.wizard.outcome import Scores

_COLUMNS = {
    "Label": "",
    "Photos": "How many of the scored photos have the label.",
    "Precision": "Of the photos that the model gave this label, the share that has it.",
    "Recall": "Of the photos that have this label, the share that the model found.",
    "F1": "Precision and recall in one figure.",
}
_NAME_WIDTH, _NUMBER_WIDTH = 140, 74


class ScoreTable(QTableWidget):
    def __init__(self) -> None:
        super().__init__()
        named(self, "Scores by label")
        self.setItemDelegate(_Shares(self))
        self.setEditTriggers(self.EditTrigger.NoEditTriggers)
        self.setSelectionBehavior(self.SelectionBehavior.SelectRows)
        self.setTabKeyNavigation(False)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 9)
        self.horizontalHeader().setDefaultSectionSize(_NUMBER_WIDTH)

    def show_scores(self, scores: Scores) -> None:
        columns = _COLUMNS | {f"F1, {title}": "Shown where it has the same label." for title in scores.others}
        self.setSortingEnabled(False)
        self.clear()
        self.setColumnCount(len(columns))
        for place, (title, meaning) in enumerate(columns.items()):
            heading = _cell(title.replace(", ", ",\n"), place)
            heading.setToolTip(meaning)
            self.setHorizontalHeaderItem(place, heading)
        rows = sorted(
            (row for row in scores.own.rows if row.photos), key=lambda row: (row.group, -row.photos)
        )
        self.setRowCount(len(rows))
        for position, row in enumerate(rows):
            name = display_name(f"{row.name} ({row.group})" if row.group else row.name)
            others = [report.row(row.name, row.group) for report in scores.others.values()]
            shares = [row.precision, row.recall, row.f1, *(other.f1 if other else None for other in others)]
            values = [name, int(row.photos), *(None if share is None else float(share) for share in shares)]
            for place, value in enumerate(values):
                self.setItem(position, place, _cell(value, place))
        header = self.horizontalHeader()
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        self.setMinimumWidth(_NAME_WIDTH + _NUMBER_WIDTH * (len(columns) - 1))


def _cell(value: str | float | None, place: int) -> QTableWidgetItem:
    item = QTableWidgetItem()
    item.setData(Qt.ItemDataRole.DisplayRole, value)
    side = Qt.AlignmentFlag.AlignRight if place else Qt.AlignmentFlag.AlignLeft
    item.setTextAlignment(side | Qt.AlignmentFlag.AlignVCenter)
    if isinstance(value, str):
        item.setToolTip(plain_tooltip(value))
    return item


class _Shares(QStyledItemDelegate):
    """Cells hold numbers, so that they sort as numbers."""

    def displayText(self, value: Any, locale: QLocale | QLocale.Language) -> str:
        return f"{value:.0%}" if isinstance(value, float) else super().displayText(value, locale)
