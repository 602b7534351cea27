"""The class distribution, in which classes are left out and merged."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from fashion_browser.curation.training.classes import ClassChoices, Classes
from fashion_browser.translation import _
from fashion_browser.ui import dialogs, theme
from fashion_browser.ui.charts.distribution import DistributionChart
from fashion_browser.ui.widgets import Label, button, column, row
from fashion_browser.wording import label_text


class ClassesPanel(QWidget):
    changed = Signal()  # Its `choices`.

    def __init__(self) -> None:
        super().__init__()
        theme.set_role(self, "panel")
        self.setFixedWidth(380)
        self.choices = ClassChoices()
        self.shown: Classes | None = None
        self._title, self.imbalance = Label(role="heading"), Label(role="muted", wrap=True)
        hint = _("Untick a class to leave it out. Select several, with Ctrl or Shift, to merge them.")
        self.chart, self._hint = DistributionChart(), Label(hint, "caption", wrap=True)
        self.merge_button = button("", self.merge_selected)
        self.undo_button = button(_("Undo the merges"), lambda: self._choose(self.choices.unmerged()), "link")
        buttons = row(self.merge_button, None, self.undo_button)
        self.setLayout(
            column(self._title, self.imbalance, 4, self.chart, self._hint, buttons, spacing=4, margin=14)
        )
        self.chart.itemChanged.connect(self._take_ticks)
        self.chart.itemSelectionChanged.connect(self._offer_merge)

    def show_classes(self, classes: Classes) -> None:
        self.shown = classes
        unchecked = [index for index, name in enumerate(classes.names) if name in self.choices.left_out]
        self.chart.set_counts(classes.names, classes.counts, unchecked if classes.editable else None)
        self._title.setText(_("Examples per class") if classes.editable else _("Examples per attribute"))
        most, least = classes.extremes
        imbalance = _("Imbalance {ratio:,.1f} to 1: from {most:,} down to {least:,}.")
        self.imbalance.setText(imbalance.format(ratio=most / least, most=most, least=least))
        for widget in (self._hint, self.merge_button):
            widget.setVisible(classes.editable)
        self.undo_button.setVisible(bool(self.choices.renames))
        self._offer_merge()

    def merge_selected(self) -> None:
        if not (self.shown and self.shown.editable and (places := self.chart.selected())):
            return
        chosen = [self.shown.names[index] for index in places]
        title = _("Merge classes") if len(chosen) > 1 else _("Rename the class")
        if typed := dialogs.ask_text(self, title, _("The new name:"), label_text(chosen[0])):
            self._choose(self.choices.merging(chosen, typed, self.shown.names))

    def _take_ticks(self) -> None:
        if self.shown:
            self._choose(
                self.choices.leaving_out(self.shown.names[index] for index in self.chart.unchecked())
            )

    def _choose(self, choices: ClassChoices) -> None:
        self.choices = choices
        self.changed.emit()

    def _offer_merge(self) -> None:
        chosen = len(self.chart.selectedItems())
        self.merge_button.setText(_("Rename…") if chosen == 1 else _("Merge…"))
        self.merge_button.setEnabled(chosen > 0)
