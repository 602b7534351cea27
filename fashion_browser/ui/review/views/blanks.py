"""The Blanks tab: a preview of the missing labels that the audit is sure enough of, and filling them."""

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QSlider

from fashion_browser.curation.audit.findings import Finding
from fashion_browser.curation.review.blanks import BOXES, Blanks, Filling
from fashion_browser.translation import _
from fashion_browser.ui.grid.view import ThumbnailGrid
from fashion_browser.ui.review.sources import FindingSource, RowSource
from fashion_browser.ui.review.state import OpenReview
from fashion_browser.ui.review.views.grid_view import GridView
from fashion_browser.ui.widgets import ElidedLabel, Label, button, container, named, row
from fashion_browser.wording import percent, plural

_SURE = 90


class BlanksView(GridView):
    def __init__(self, review: OpenReview) -> None:
        super().__init__(review, ThumbnailGrid(_("The labels that would be filled in"), size=132))
        self._blanks: Blanks | None = None
        self._places = np.zeros(0, np.intp)
        self.columns = named(QComboBox(), _("Which blanks"))
        self.columns.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.columns.setMaximumWidth(260)
        self.sureness = named(QSlider(Qt.Orientation.Horizontal), _("Least certainty, in percent"))
        self.sureness.setRange(0, 99)
        self.sureness.setValue(_SURE)
        self.sureness.setFixedWidth(200)
        self._least, self.advice = Label(), ElidedLabel(role="muted")
        self.fill_button = button("", self.fill, "primary")
        self._tools = container(row(self.columns, 8, self.sureness, self._least, None, self.fill_button))
        self.add_tools(row(self._tools), row(self.advice))
        self.columns.activated.connect(self.refresh)
        self.sureness.valueChanged.connect(self.refresh)
        self.grid.selection_changed.connect(self._name_button)

    def finding_at(self, position: int) -> Finding | None:
        return self._blanks.queue.finding(self._places[position]) if self._blanks else None

    def fill(self) -> None:
        """The selection, or else all that are on show."""
        if blanks := self._blanks:
            places = self._places[self.grid.selected] if len(self.grid.selected) > 1 else self._places
            self.fill_button.setEnabled(False)
            self._worker.latest(lambda task: blanks.filling(places), self._fill)

    def refresh(self) -> None:
        if self.shown_detail:  # The tiles stay while they are stepped through.
            return
        queue, least = self._review.queue, self.sureness.value() / 100
        if queue and not (self._blanks and self._blanks.queue is queue):
            self._blanks = Blanks(queue)
        blanks, column = self._blanks, self.columns.currentData()
        counts = blanks.counts() if blanks else {}
        self._tools.setVisible(bool(counts))
        self.advice.setVisible(bool(counts))
        if not (blanks and counts):
            self.set_source(RowSource(self._review.session, self._places[:0]))
            if self._review.complete:
                self.nothing.set_message(
                    _("No label is missing"), _("Blank cells, and photos with no box, would show here.")
                )
            else:
                self.nothing.set_message(
                    _("The labels haven't all been checked"), _("Blanks show here once they are.")
                )
            return
        self.columns.clear()
        for each, count in counts.items():
            self.columns.addItem(f"{blanks.title(each)} ({count:,})", each)
        self.columns.setCurrentIndex(max(self.columns.findData(column), 0))
        column = self.columns.currentData()
        self._places = blanks.places(column, least)
        self.set_source(FindingSource(self._review.session, blanks.queue, self._places))
        self._least.setText(_("At least {share} sure").format(share=percent(least)))
        self.nothing.set_message(_("No guess is this sure"), _("Move the slider to the left."))
        self._advise(blanks.agreement(column, least))
        self._name_button()

    def _name_button(self) -> None:
        count = len(self.grid.selected) if len(self.grid.selected) > 1 else len(self._places)
        if self.columns.currentData() == BOXES:
            self.fill_button.setText(plural("Add {count} box", "Add {count} boxes", count))
        else:
            self.fill_button.setText(plural("Fill {count} blank", "Fill {count} blanks", count))
        self.fill_button.setEnabled(count > 0)

    def _advise(self, agreement: float | None) -> None:
        if agreement is None:
            self.advice.setText(_("What is filled in stays marked as model-labelled until you confirm it."))
        else:
            advice = _(
                "Where a label is given, {share} of the guesses this sure agree with it. "
                "What is filled in stays marked as model-labelled until you confirm it."
            )
            self.advice.setText(advice.format(share=percent(agreement)))

    def _fill(self, filling: Filling) -> None:
        self._review.announce(filling.apply(self._review.session), notify=True)

    def _move_on(self) -> None:
        """Accepting a photo's proposals settles several tiles."""
        waiting = np.flatnonzero(self._blanks.queue.waiting[self._places]) if self._blanks else self._places
        if len(later := waiting[waiting > (self.grid.current or 0)]):
            self.open_tile(int(later[0]))
        else:
            self.show_grid()
