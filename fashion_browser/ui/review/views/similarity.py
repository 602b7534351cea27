"""The Map tab: similar annotations lie together, each in its label's colour, so a stray one stands out."""

import numpy as np

from fashion_browser.curation.audit.report import Audit
from fashion_browser.curation.review.label_map import annotation_places, label_groups
from fashion_browser.curation.review.overview import Filter
from fashion_browser.translation import _
from fashion_browser.ui.controls.progress_strip import ProgressStrip
from fashion_browser.ui.map.view import MapView
from fashion_browser.ui.review.boxes import class_colour
from fashion_browser.ui.review.sources import RowSource
from fashion_browser.ui.review.state import OpenReview
from fashion_browser.ui.review.views.view import View
from fashion_browser.ui.widgets import ElidedLabel, EmptyState, button, choice_box, column, row
from fashion_browser.wording import label_text, label_title, plural


class SimilarityView(View):
    def __init__(self, review: OpenReview) -> None:
        super().__init__(review)
        self.map, self.rows = MapView(), np.zeros(0, np.intp)
        self._mapped: Audit | None = None
        self._colouring, self._progress = review.context.worker(self), ProgressStrip(None)
        groups = {
            group.name: label_title(group.name) for group in review.session.schema.groups if group.exclusive
        }
        self.colour_by = choice_box(_("Colour by"), {"": _("Category"), **groups})
        self.colour_by.setVisible(False)
        self.open_button = button("", self._open_selection, "primary")
        self.open_button.hide()
        self._unmapped = EmptyState(
            "map-trifold", _("No map yet"), _("It appears once the labels have been checked.")
        )
        advice = _("A dot amid another colour may be mislabelled. Shift+drag selects; a double click opens.")
        tools = row(self.colour_by, ElidedLabel(advice, "muted"), None, self._progress, self.open_button, 0)
        tools.setContentsMargins(12, 8, 12, 4)
        tools.addStrut(self.open_button.sizeHint().height())
        layout = column(tools, self.map, self._unmapped, spacing=0)
        for widget in (self.map, self._unmapped):
            layout.setStretchFactor(widget, 1)
        self.setLayout(layout)
        self.colour_by.setVisible(bool(groups))
        self.map.hide()
        self.colour_by.activated.connect(self.refresh)
        self.map.lassoed.connect(self._describe_selection)
        self.map.activated.connect(lambda point: self.photo_requested.emit(int(self.rows[point])))

    def refresh(self) -> None:
        review, audit = self._review, self._review.audit
        if audit and review.complete and audit is not self._mapped:
            self._mapped, model, by_box = audit, review.context.model, review.session.by_box
            self._progress.start(_("Laying out the map"))
            self._worker.latest(
                lambda task: annotation_places(audit, model, by_box=by_box, progress=task.progress),
                self._show,
                progress=self._progress.advance,
            )
        corrections, rows, group = review.session.corrections, self.rows, self.colour_by.currentData()
        self._colouring.latest(lambda task: label_groups(corrections, rows, group), self._colour)

    def take_keyboard(self) -> None:
        self.map.setFocus()

    def shut_down(self) -> None:
        self.map.shut_down()

    def _show(self, found: tuple[np.ndarray, np.ndarray]) -> None:
        session, had_points, (self.rows, places) = self._review.session, len(self.rows) > 0, found
        self._progress.finish()
        self.map.setVisible(len(places) > 0)
        self._unmapped.setVisible(not len(places))
        self.map.set_points(places, RowSource(session, self.rows, crops=session.by_box), keep_view=had_points)
        self._describe_selection()
        self.refresh()

    def _colour(self, found: tuple[np.ndarray, list[str], tuple[str, ...]]) -> None:
        groups, shown, names = found
        self.map.set_groups(groups, [(label_text(name), class_colour(names, name).name()) for name in shown])

    def _describe_selection(self) -> None:
        count = len(self.map.selected)
        self.open_button.setText(plural("Show the {count} selected", "Show the {count} selected", count))
        self.open_button.setVisible(count > 0)

    def _open_selection(self) -> None:
        self.rows_chosen.emit(Filter(among=self.rows[self.map.selected], title=_("Selected on the map")))
