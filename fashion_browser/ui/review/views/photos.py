"""The Photos view: a grid of the dataset, in which a selection can be labelled at once."""

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QComboBox, QStackedWidget

from fashion_browser.curation.edits.annotation import CATEGORY, EXCLUDED, Change, set_attribute
from fashion_browser.curation.review.overview import Overview, Subset
from fashion_browser.curation.review.suggestions import attribute_completions, own_spelling, typed_attribute
from fashion_browser.garments import display_name
from fashion_browser.ui.grid.view import ThumbnailGrid
from fashion_browser.ui.review.label_field import LabelField
from fashion_browser.ui.review.photo.detail import DetailView
from fashion_browser.ui.review.sources import LabelledSource
from fashion_browser.ui.review.state import OpenReview
from fashion_browser.ui.tasks import Task
from fashion_browser.ui.widgets import (
    EmptyState,
    Label,
    button,
    column,
    container,
    counted,
    icon_button,
    named,
    row,
)

_SUBSETS: dict[Subset, str] = {
    "all": "All photos",
    "unlabelled": "No category",
    "edited": "Edited",
    "excluded": "Excluded",
}


class PhotosView(QStackedWidget):
    def __init__(self, review: OpenReview) -> None:
        super().__init__()
        self._review = review
        self._worker = review.context.worker(self)
        self.rows = np.zeros(0, np.intp)
        self.grid = ThumbnailGrid("The dataset's photos", size=132, caption_lines=2)
        self.subsets = named(QComboBox(), "Which photos")
        self.subsets.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.subsets.setMaximumWidth(340)
        for subset, title in _SUBSETS.items():
            self.subsets.addItem(title, subset)
        self._count, self._position = Label(role="muted"), Label(role="muted")
        self.category = LabelField("Set the selection's category", "Set category… (L)")
        self.attribute = LabelField("Add an attribute to the selection", "Add attribute… (T)")
        self._exclude = button("", self.exclude)
        self._nothing = EmptyState("image", "No photos here", "Choose “All photos” above.")
        self.detail = DetailView(review)
        self._lay_out()

        self.subsets.activated.connect(self._choose_subset)
        self.grid.selection_changed.connect(self._describe_selection)
        for signal in (self.grid.activated, self.grid.preview_requested):
            signal.connect(lambda position: self.open_photo(int(self.rows[position])))
        self.category.entered.connect(self._set_category)
        self.attribute.entered.connect(self._add_attribute)
        for field in (self.category, self.attribute):
            field.dismissed.connect(self.grid.setFocus)
        self.detail.decided.connect(self._move_on)
        self.detail.stepped.connect(self.step)
        self.detail.photo_requested.connect(self.open_photo)
        review.edited.connect(self._describe_selection)
        self._choose_subset()

    @property
    def shown_detail(self) -> DetailView | None:
        return self.detail if self.currentIndex() else None

    def take_keyboard(self) -> None:
        if self.shown_detail:
            self.detail.take_keyboard()
        else:
            self.grid.setFocus()

    def show_rows(self, title: str, rows: np.ndarray) -> None:
        self.subsets.removeItem(len(_SUBSETS))
        self.subsets.addItem(title)
        self.subsets.setCurrentIndex(len(_SUBSETS))
        self._worker.latest(lambda _: LabelledSource(self._review.session, rows), self._show_source)
        self.show_grid()

    def show_grid(self) -> None:
        self.setCurrentIndex(0)
        self.take_keyboard()

    def open_photo(self, photo: int) -> None:
        queue, at = self._review.queue, int(np.searchsorted(self.rows, photo))
        listed = at < len(self.rows) and self.rows[at] == photo
        if listed:
            self.grid.select([at])
        self._position.setText(f"{at + 1:,} of {len(self.rows):,}" if listed else "")
        around = [*self.rows[at + 1 : at + 3].tolist(), *self.rows[max(at - 1, 0) : at].tolist()]
        place = queue.place_of(photo) if queue else None
        finding = queue.finding(place) if queue and place is not None and queue.waiting[place] else None
        self.detail.show_photo(photo, finding, around if listed else ())
        self.setCurrentIndex(1)
        self.take_keyboard()

    def step(self, by: int) -> None:
        at = 0 if self.grid.current is None else self.grid.current + by
        if self.shown_detail and 0 <= at < len(self.rows):
            self.open_photo(int(self.rows[at]))

    def exclude(self) -> None:
        excluded = not self._selection_is_excluded()
        self._apply("Exclude" if excluded else "Include", {EXCLUDED: excluded})

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Escape, Qt.Key.Key_Space) and self.shown_detail:
            self.show_grid()
        else:
            event.ignore()

    def _lay_out(self) -> None:
        for field in (self.category, self.attribute):
            field.setFixedWidth(190)
        tools = row(self.subsets, self._count, None, self.category, self.attribute, self._exclude)
        tools.setContentsMargins(12, 8, 12, 2)
        self.addWidget(container(column(tools, self.grid, self._nothing, spacing=0)))
        way_back = row(
            button("Back to the photos", self.show_grid, "quiet", "arrow-left"),
            None,
            self._position,
            icon_button("caret-left", "Previous photo", lambda: self.step(-1)),
            icon_button("caret-right", "Next photo", lambda: self.step(1)),
            spacing=4,
        )
        self.detail.add_above(way_back)
        self.addWidget(self.detail)

    def _move_on(self) -> None:
        if self.grid.current == len(self.rows) - 1:
            self.show_grid()
        self.step(1)

    def _choose_subset(self) -> None:
        if (subset := self.subsets.currentData()) is None:
            return
        self.subsets.removeItem(len(_SUBSETS))
        session = self._review.session

        def work(_: Task) -> LabelledSource:
            return LabelledSource(session, Overview.of(session.source, session.changes, None).subset(subset))

        self._worker.latest(work, self._show_source)

    def _show_source(self, source: LabelledSource) -> None:
        self.rows = source.rows
        self.grid.set_source(source)
        self.grid.setVisible(len(source) > 0)
        self._nothing.setVisible(not len(source))

    def _selection_is_excluded(self) -> bool:
        selected = self.rows[self.grid.selected]
        return len(selected) > 0 and all(map(self._review.session.is_excluded, selected))

    def _describe_selection(self) -> None:
        chosen, schema = len(self.grid.selected), self._review.session.schema
        self._count.setText(counted(len(self.rows), "photo") + f" · {chosen:,} selected" * bool(chosen))
        self.category.set_names([display_name(name) for name in schema.categories])
        self.attribute.set_names(attribute_completions(schema))
        self._exclude.setText("Include again  (X)" if self._selection_is_excluded() else "Exclude  (X)")
        for control in (self.category, self.attribute, self._exclude):
            control.setEnabled(chosen > 0)
        self.grid.viewport().update()

    def _set_category(self, text: str) -> None:
        if name := own_spelling(text, self._review.session.schema.categories):
            self._apply(f"Label as {display_name(name)}", {CATEGORY: name})

    def _add_attribute(self, text: str) -> None:
        if text:
            group, name = typed_attribute(text, self._review.session.schema)
            self._apply(f"Add {display_name(name)}", set_attribute(group, name))

    def _apply(self, title: str, change: Change) -> None:
        rows = self.rows[self.grid.selected].tolist()
        self._review.edit(f"{title}: {counted(len(rows), 'photo')}", dict.fromkeys(rows, change))
        self.grid.setFocus()
