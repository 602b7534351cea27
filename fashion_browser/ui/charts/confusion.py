"""Given labels against predicted ones."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QWidget

from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.charts.matrix_view import MatrixView
from fashion_browser.ui.widgets import Label, column, container, named, plain_tooltip, row
from fashion_browser.wording import label_text

_LISTED_MIX_UPS = 100


class ConfusionMatrix(QWidget):
    """The matrix, and beside it the commonest mix-ups, which a large matrix would hide."""

    cell_clicked = Signal(int, int)  # Given, predicted: indices into the `names` of `set_matrix`.

    def __init__(self) -> None:
        super().__init__()
        self.view = MatrixView()
        self.view.cell_clicked.connect(self.cell_clicked)
        self.mix_ups = named(QListWidget(), _("Commonest mix-ups"))
        self.mix_ups.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.mix_ups.itemClicked.connect(self._open_mix_up)
        self.mix_ups.itemActivated.connect(self._open_mix_up)
        theme.set_role(self.mix_ups, "flat")
        self._side = container(column(Label(_("Commonest mix-ups"), "section"), self.mix_ups, spacing=4))
        self._side.setFixedWidth(190)
        legend = Label(_("Rows are the given labels, columns the predicted ones."), "caption", wrap=True)
        self.setLayout(row(column(self.view, legend, spacing=4), self._side, spacing=12))

    def set_matrix(self, names: Sequence[str], counts: np.ndarray) -> None:
        """`counts[given, predicted]`. Classes that never occur are left out."""
        shown = [label_text(name) for name in names]
        self.view.set_matrix(shown, counts)
        given, predicted = np.nonzero(counts)
        wrong = np.flatnonzero(given != predicted)
        order = wrong[np.argsort(-counts[given[wrong], predicted[wrong]], kind="stable")]
        self.mix_ups.clear()
        for cell in zip(
            *(axis[order[:_LISTED_MIX_UPS]].tolist() for axis in (given, predicted)), strict=True
        ):
            item = QListWidgetItem(f"{counts[cell]:,}  {shown[cell[0]]} → {shown[cell[1]]}")
            item.setToolTip(
                plain_tooltip(
                    _("Labelled {given}, predicted {predicted}").format(
                        given=shown[cell[0]], predicted=shown[cell[1]]
                    )
                )
            )
            item.setData(Qt.ItemDataRole.UserRole, cell)
            self.mix_ups.addItem(item)
        self._side.setVisible(len(wrong) > 0)

    def _open_mix_up(self, item: QListWidgetItem) -> None:
        given, predicted = item.data(Qt.ItemDataRole.UserRole)
        self.view.setCurrentIndex(self.view.index_of(given, predicted))
        self.cell_clicked.emit(given, predicted)
