"""The tables of scores and the progress of scoring, which a run's results and a comparison share."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from PySide6.QtCore import QLocale, Qt
from PySide6.QtWidgets import QHeaderView, QStyledItemDelegate, QTableWidget, QTableWidgetItem, QWidget

from fashion_browser.translation import _
from fashion_browser.ui.forms import set_up_table
from fashion_browser.ui.page import AppContext, sentence_for
from fashion_browser.ui.tasks import Task
from fashion_browser.ui.widgets import ProgressStrip, StatusLabel, TextLabel, column, plain_tooltip
from fashion_browser.wording import class_text

_NAME_WIDTH = 190
_INDEX_ROLE = Qt.ItemDataRole.UserRole


class ScoreTable(QTableWidget):
    """A table with a row a label, whose shares show as percentages and sort as numbers."""

    def __init__(self, number_width: int = 74) -> None:
        super().__init__()
        set_up_table(self, _("Scores by label"))
        self.setItemDelegate(_PercentDelegate(self))
        self.setEditTriggers(self.EditTrigger.NoEditTriggers)
        self.setSelectionBehavior(self.SelectionBehavior.SelectRows)
        self.setWordWrap(False)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 9)
        self.horizontalHeader().setDefaultSectionSize(number_width)
        self.horizontalHeader().setHighlightSections(False)

    def show_rows(self, columns: Mapping[str, str], rows: Sequence[Sequence[Any]]) -> None:
        """Shows rows of a label's name, group and count, and a value for each of `columns`.

        `columns` maps each title to its tooltip.
        """
        scored = _("How many of the scored photos or boxes have the label.")
        columns = {_("Label"): "", _("Scored"): scored, **columns}
        self.setSortingEnabled(False)
        self.clear()
        self.setColumnCount(len(columns))
        for column_index, (title, meaning) in enumerate(columns.items()):
            heading = _cell(title, column_index)
            heading.setToolTip(meaning)
            self.setHorizontalHeaderItem(column_index, heading)
        self.setRowCount(len(rows))
        groups = list(dict.fromkeys(["", *(row[1] for row in rows)]))
        order = sorted(range(len(rows)), key=lambda index: (groups.index(rows[index][1]), -rows[index][2]))
        for position, index in enumerate(order):
            name, group, *values = rows[index]
            title = f"{class_text(name)} ({class_text(group)})" if group else class_text(name)
            for column_index, value in enumerate([title, *values]):
                cell = _cell(value, column_index)
                cell.setData(_INDEX_ROLE, index)
                self.setItem(position, column_index, cell)
        header = self.horizontalHeader()
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.setSortingEnabled(True)
        self.setMinimumWidth(_NAME_WIDTH + header.defaultSectionSize() * (len(columns) - 1))

    def selected(self) -> int | None:
        """Returns the selected row's index among those given to `show_rows`."""
        return next((cell.data(_INDEX_ROLE) for cell in self.selectedItems()), None)


def _cell(value: str | float | None, column_index: int) -> QTableWidgetItem:
    item = QTableWidgetItem()
    item.setData(Qt.ItemDataRole.DisplayRole, value)
    side = Qt.AlignmentFlag.AlignRight if column_index else Qt.AlignmentFlag.AlignLeft
    item.setTextAlignment(side | Qt.AlignmentFlag.AlignVCenter)
    if isinstance(value, str):
        item.setToolTip(plain_tooltip(value))
    return item


class _PercentDelegate(QStyledItemDelegate):
    def displayText(self, value: Any, locale: QLocale | QLocale.Language) -> str:
        return f"{value:.0%}" if isinstance(value, float) else super().displayText(value, locale)


class ScoringSummary(QWidget):
    """A headline and a line of detail, with the progress or the failure of the scoring behind them."""

    def __init__(self, context: AppContext, skip_text: str | None) -> None:
        super().__init__()
        self.worker = context.worker(self)
        self.headline, self.detail = TextLabel(role="heading", wrap=True), StatusLabel()
        self.progress = ProgressStrip(skip_text)
        self.setLayout(column(self.headline, self.detail, self.progress, spacing=4))
        self.progress.cancelled.connect(lambda: self.end(_("Scoring was skipped.")))

    def start(self, title: str, work: Callable[[Task], Any], done: Callable[[Any], object]) -> None:
        self.detail.say("")
        self.progress.start(title)
        self.worker.latest(work, done, failed=self._fail, progress=self.progress.advance)

    def end(self, detail: str, role: str = "muted") -> None:
        self.worker.cancel()
        self.progress.finish()
        self.detail.say(detail, role)

    def _fail(self, error: Exception) -> None:
        self.end(sentence_for(error), "danger")
