"""The tab that shows what is read from a dataset's descriptions."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QHeaderView, QTableWidget, QTableWidgetItem, QWidget

from fashion_browser.datasets.described import FEWEST_DESCRIPTIONS, Described
from fashion_browser.translation import _
from fashion_browser.ui.forms import set_up_table
from fashion_browser.ui.widgets import TextLabel, column, shortened

_EXAMPLES = 30
_LONGEST_TEXT = 600


def example_rows(described: Described) -> list[tuple[str, str, str]]:
    """Returns a few descriptions, each with the words that are learned from it and the others."""
    rows = described.examples(_EXAMPLES)
    return [(shortened(described.texts[row], _LONGEST_TEXT), *described.read_from(row)) for row in rows]


class DescriptionsPanel(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.learn = QCheckBox(_("Learn tags from the descriptions"))
        text = _(
            "A word is learned if {least} or more different descriptions have it, and no column "
            "gives it already. Denials such as “no hood” are understood."
        )
        rule = TextLabel(text.format(least=FEWEST_DESCRIPTIONS), "caption", wrap=True)
        self.table = QTableWidget(0, 3)
        set_up_table(self.table, _("What is read from some descriptions"))
        self.table.setHorizontalHeaderLabels([_("Description"), _("Learned"), _("Read, but not learned")])
        self.table.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.table.setSelectionMode(QTableWidget.SelectionMode.NoSelection)
        self.table.setVerticalScrollMode(QTableWidget.ScrollMode.ScrollPerPixel)
        self.table.setShowGrid(True)
        self.table.verticalHeader().hide()
        self.table.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        header = self.table.horizontalHeader()
        header.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)
        header.setDefaultSectionSize(190)
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.sectionResized.connect(self.table.resizeRowsToContents)
        self.setLayout(column(8, self.learn, rule, self.table, spacing=6))

    def show_examples(self, rows: list[tuple[str, str, str]]) -> None:
        self.table.setRowCount(len(rows))
        for position, texts in enumerate(rows):
            for place, text in enumerate(texts):
                self.table.setItem(position, place, QTableWidgetItem(text))
