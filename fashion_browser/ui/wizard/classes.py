"""The class distribution, in which classes are left out and merged."""

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from fashion_browser.datasets.classes import class_counts
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.garments import display_name
from fashion_browser.ui import dialogs, theme
from fashion_browser.ui.charts.distribution import DistributionChart
from fashion_browser.ui.widgets import Label, button, column, row

_HINT = "Untick a class to leave it out. Select several, with Ctrl or Shift, to merge them."


class ClassesPanel(QWidget):
    """A dataset with no categories has its attributes charted, which can't be changed."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        theme.set_role(self, "panel")
        self.setFixedWidth(380)
        self.renames: dict[str, str] = {}
        self.left_out: set[str] = set()
        self.merged: Dataset | None = None
        self._names: tuple[str, ...] = ()
        self._title, self.imbalance = Label(role="heading"), Label(role="muted", wrap=True)
        self.chart, self._hint = DistributionChart(), Label(_HINT, "caption", wrap=True)
        self.merge_button = button("Merge…", self.merge_selected)
        self.undo_button = button("Undo the merges", self._undo_merges, "link")
        buttons = row(self.merge_button, None, self.undo_button)
        self.setLayout(
            column(self._title, self.imbalance, 4, self.chart, self._hint, buttons, spacing=4, margin=14)
        )
        self.chart.itemChanged.connect(self._take_ticks)
        self.chart.itemSelectionChanged.connect(self._offer_merge)

    def reset(self) -> None:
        self.renames, self.left_out = {}, set()

    def show_classes(self, merged: Dataset, kept: Dataset) -> None:
        """`kept` is `merged` without the classes that are left out."""
        self.merged, editable = merged, bool(merged.schema.categories)
        self._names = merged.schema.categories or merged.schema.attributes
        unchecked = [index for index, name in enumerate(self._names) if name in self.left_out]
        self.chart.set_counts(self._names, _counts(merged), unchecked if editable else None)
        self._title.setText("Photos per class" if editable else "Photos per attribute")
        used = [count for count in _counts(kept) if count] or [1]
        self.imbalance.setText(
            f"Imbalance {max(used) / min(used):,.1f} to 1: from {max(used):,} photos down to {min(used):,}."
        )
        for widget in (self._hint, self.merge_button):
            widget.setVisible(editable)
        self.undo_button.setVisible(bool(self.renames))
        self._offer_merge()

    def rows_of(self, index: int) -> np.ndarray:
        if (merged := self.merged) is None:
            return np.zeros(0, np.intp)
        by_category = bool(merged.schema.categories)
        return np.flatnonzero(merged.categories == index if by_category else merged.attributes[:, index] == 1)

    def merge_selected(self) -> None:
        chosen = [self._names[index] for index in self.chart.selected()]
        if not (chosen and self.merge_button.isVisible()):
            return
        title = "Merge classes" if len(chosen) > 1 else "Rename the class"
        if typed := dialogs.ask_text(self, title, "The new name:", display_name(chosen[0])):
            name = next((own for own in self._names if display_name(own) == typed), typed)
            self.renames = {old: name if new in chosen else new for old, new in self.renames.items()}
            self.renames |= dict.fromkeys(chosen, name)
            self.renames[name] = name  # It may once have been merged into another.
            self.left_out.discard(name)
            self.changed.emit()

    def _undo_merges(self) -> None:
        self.renames = {}
        self.changed.emit()

    def _take_ticks(self) -> None:
        self.left_out = {self._names[index] for index in self.chart.unchecked()}
        self.changed.emit()

    def _offer_merge(self) -> None:
        chosen = len(self.chart.selectedItems())
        self.merge_button.setText("Rename…" if chosen == 1 else "Merge…")
        self.merge_button.setEnabled(chosen > 0)


def _counts(dataset: Dataset) -> list[int]:
    return list(class_counts(dataset).values()) or (dataset.attributes == 1).sum(axis=0).tolist()
