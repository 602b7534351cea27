"""The Photos tab: a grid of the dataset's photos or boxes, in which a selection can be labelled at once."""

import numpy as np
from PySide6.QtWidgets import QButtonGroup

from fashion_browser.curation.audit.findings import Finding
from fashion_browser.curation.edits.annotation import CATEGORY, DELETED, EXCLUDED, Change, set_attribute
from fashion_browser.curation.review.overview import Filter, Overview
from fashion_browser.curation.review.selection import Selection
from fashion_browser.curation.review.suggestions import attribute_completions, own_spelling, typed_attribute
from fashion_browser.translation import _, pgettext
from fashion_browser.ui.grid.view import ThumbnailGrid
from fashion_browser.ui.review.label_field import LabelField
from fashion_browser.ui.review.sources import LabelledSource
from fashion_browser.ui.review.state import OpenReview
from fashion_browser.ui.review.views.filter_bar import FilterBar
from fashion_browser.ui.review.views.grid_view import GridView
from fashion_browser.ui.tasks import Task
from fashion_browser.ui.widgets import Label, button, container, row
from fashion_browser.wording import label_text, photo_count, plural


class PhotosView(GridView):
    """Tiles stay where they are while they are edited, and are chosen afresh when the tab is next shown."""

    def __init__(self, review: OpenReview) -> None:
        super().__init__(review, ThumbnailGrid(_("The dataset's photos"), size=132, caption_lines=2))
        self.filter, self.filters = Filter(), FilterBar()
        self.whole, self.crops = (button(title, self._list, "segment") for title in (_("Photos"), _("Boxes")))
        self._modes, self._group = container(row(self.whole, self.crops, spacing=2)), QButtonGroup(self)
        for mode in (self.whole, self.crops):
            mode.setCheckable(True)
            self._group.addButton(mode)
        self.whole.setChecked(True)
        self._count = Label(role="muted")
        self.category = LabelField(_("Set the selection's category"), _("Set category… (L)"))
        self.attribute = LabelField(_("Add an attribute to the selection"), _("Add attribute… (T)"))
        self._exclude, self._delete = (
            button("", self.exclude),
            button(pgettext("button", "Delete"), self.delete_boxes),
        )
        self._confirm = button(_("Confirm  (C)"), self.confirm)
        for field in (self.category, self.attribute):
            field.setFixedWidth(170)
            field.dismissed.connect(self.grid.setFocus)
        edits = (self.category, self.attribute, self._confirm, self._delete, self._exclude)
        self.add_tools(row(self._modes, self.filters, None), row(self._count, None, *edits, spacing=6))
        self.nothing.set_message(_("Nothing matches"), _("Loosen the filters above."))

        self.filters.changed.connect(self.show_filter)
        self.grid.selection_changed.connect(self.refresh)
        self.category.entered.connect(self._set_category)
        self.attribute.entered.connect(self._add_attribute)
        self._list()

    @property
    def selection(self) -> Selection:
        return Selection(self._review.session, self.rows[self.grid.selected].tolist(), self.source.crops)

    def show_filter(self, wanted: Filter) -> None:
        self.filter = wanted
        self._list()
        self.show_grid()

    def show_chosen(self, wanted: Filter) -> None:
        """What a chart or the map chose is annotations."""
        (self.crops if self._review.session.by_box else self.whole).setChecked(True)
        self.show_filter(wanted)

    def open_row(self, row: int) -> None:
        if len(listed := np.flatnonzero(self.rows == row)) and (
            self.source.crops or not self._review.session.by_box
        ):
            self.open_tile(int(listed[0]))
        else:
            queue = self._review.queue
            self.open_unlisted(row, queue.first_finding(row, whole_photo=False) if queue else None)

    def finding_at(self, position: int) -> Finding | None:
        queue = self._review.queue
        return (
            queue.first_finding(int(self.rows[position]), whole_photo=not self.source.crops)
            if queue
            else None
        )

    def exclude(self) -> None:
        self._apply({EXCLUDED: not self.selection.is_excluded})

    def delete_boxes(self) -> None:
        if self.source.crops:
            self._apply({DELETED: True})

    def confirm(self) -> None:
        self._review.edit(self.selection.confirming())

    def type_label(self, *, category: bool) -> None:
        (self.category if category else self.attribute).begin()

    def showEvent(self, event: object) -> None:
        self._list(keep_place=True)

    def refresh(self) -> None:
        selection, schema, count = self.selection, self._review.session.schema, len(self.rows)
        listed = plural("{count} box", "{count} boxes", count) if self.source.crops else photo_count(count)
        if selection.rows:
            listed = _("{listed} · {count:,} selected").format(listed=listed, count=len(selection.rows))
        self._count.setText(listed)
        self.category.set_names([label_text(name) for name in schema.categories])
        self.attribute.set_names(attribute_completions(schema))
        self._exclude.setText(_("Include again  (X)") if selection.is_excluded else _("Exclude  (X)"))
        for control in (self.category, self.attribute, self._exclude, self._delete):
            control.setEnabled(bool(selection.rows))
        for field in (self.category, self.attribute):
            field.setVisible(selection.takes_labels)
        self._delete.setVisible(self.source.crops)
        self._confirm.setVisible(selection.has_unconfirmed)
        self.grid.viewport().update()

    def _list(self, *, keep_place: bool = False) -> None:
        session, wanted, crops = self._review.session, self.filter, self.crops.isChecked()
        corrections, queue = session.corrections, self._review.queue

        def work(task: Task) -> tuple[np.ndarray, list[str], bool]:
            overview = Overview(corrections, queue)
            rows = overview.boxes(wanted) if crops else overview.photos(wanted)
            return rows, overview.splits, bool(np.isfinite(overview.dataset.boxes).any())

        def show(result: tuple[np.ndarray, list[str], bool]) -> None:
            rows, splits, has_boxes = result
            self.filters.show_filter(wanted, corrections.schema, splits)
            self._modes.setVisible(has_boxes or crops)
            self.set_source(LabelledSource(session, rows, crops=crops), keep_place=keep_place)

        self._worker.latest(work, show)

    def _set_category(self, text: str) -> None:
        if name := own_spelling(text, self._review.session.schema.categories):
            self._apply({CATEGORY: name})

    def _add_attribute(self, text: str) -> None:
        if text:
            self._apply(set_attribute(*typed_attribute(text, self._review.session.schema)))

    def _apply(self, change: Change) -> None:
        self._review.edit(self.selection.changes(change))
        self.grid.setFocus()
