"""The Photos tab, which labels a selection at once, and the Blanks tab, which fills missing labels."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QButtonGroup, QComboBox, QWidget

from fashion_browser.curation.audit.findings import Finding
from fashion_browser.curation.edits.changes import CATEGORY, DELETED, EXCLUDED, Change, set_attribute
from fashion_browser.curation.review import open_photo
from fashion_browser.curation.review.overview import SORTS, STATES, Overview, RowFilter
from fashion_browser.curation.review.queue import BOXES, Blanks
from fashion_browser.garments import LabelSchema
from fashion_browser.translation import N_, _, pgettext
from fashion_browser.ui import widgets
from fashion_browser.ui.grid.view import ThumbnailGrid
from fashion_browser.ui.page import sentence_for
from fashion_browser.ui.review.panels import LabelField
from fashion_browser.ui.review.search_bar import DatasetSearchBar
from fashion_browser.ui.review.sources import FindingSource, LabelledSource, RowSource
from fashion_browser.ui.review.state import OpenReview
from fashion_browser.ui.review.tab import GridTab
from fashion_browser.ui.tasks import Task
from fashion_browser.ui.widgets import TextLabel, button, column, container, named, row
from fashion_browser.wording import class_text, label_title, percent, photo_count, plural

_LISTS = {
    "split": N_("Split"),
    "category": N_("Category"),
    "attribute": N_("Attribute"),
    "state": N_("State"),
    "sort": N_("Sort by"),
}


class FilterBar(QWidget):
    """The lists that narrow and sort the Photos tab. A list with nothing to choose from is hidden."""

    changed = Signal(object)  # A RowFilter.

    def __init__(self) -> None:
        super().__init__()
        self._filter = RowFilter()
        self.lists = {key: widgets.choice_box(_(title), {}) for key, title in _LISTS.items()}
        self._values: dict[str, list[Any]] = {}
        for box in self.lists.values():
            box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
            box.setMaximumWidth(150)
            box.activated.connect(lambda: self._choose(self._filter))
        self.chosen = button("", lambda: self._choose(replace(self._filter, among=None)), "chip", "x")
        self.chosen.setMaximumWidth(300)
        self.setLayout(row(*self.lists.values(), spacing=6))

    def show_filter(self, shown: RowFilter, schema: LabelSchema, splits: list[str], has_boxes: bool) -> None:
        self._filter = shown
        used = ((split, label_title(split) or _("No split")) for split in splits if any(splits))
        categories = ((name, class_text(name)) for name in schema.categories)
        pairs = zip(schema.attribute_groups, schema.attributes, strict=True)
        attributes = zip(pairs, open_photo.attribute_completions(schema), strict=True)
        self._fill("split", [(None, _("All splits")), *used])
        self._fill("category", [(None, _("All categories")), *categories])
        self._fill("attribute", [(None, _("Any attribute")), *attributes])
        self._fill("state", ((state, _(title)) for state, title in STATES.items()))
        self._fill(
            "sort", ((sort, _(title)) for sort, title in list(SORTS.items())[: None if has_boxes else 2])
        )
        self.chosen.setText(widgets.plain_caption(shown.title))
        self.chosen.setVisible(shown.among is not None)

    def _fill(self, key: str, entries: Iterable[tuple[Any, str]]) -> None:
        box, titles, wanted = self.lists[key], dict(entries), getattr(self._filter, key)
        if self._values.get(key) != (values := list(titles)):
            self._values[key] = values
            box.clear()
            box.addItems(list(titles.values()))
        box.setCurrentIndex(values.index(wanted) if wanted in titles else 0)
        box.setVisible(len(titles) > 1)

    def _choose(self, rows_from: RowFilter) -> None:
        chosen = {key: self._values[key][box.currentIndex()] for key, box in self.lists.items()}
        self.changed.emit(replace(rows_from, **chosen))


class PhotosTab(GridTab):
    """A grid of photos or boxes. Tiles stay in place while they are edited, until the tab is next shown."""

    def __init__(self, review: OpenReview) -> None:
        super().__init__(review, ThumbnailGrid(_("The dataset's photos"), size=132, caption_lines=2))
        self.filter, self.filters, self.search = RowFilter(), FilterBar(), DatasetSearchBar(review)
        self._searching = widgets.ProgressStrip(None)
        self.whole, self.crops = (button(title, self._list, "segment") for title in (_("Photos"), _("Boxes")))
        self._modes, self._group = container(row(self.whole, self.crops, spacing=2)), QButtonGroup(self)
        for mode in (self.whole, self.crops):
            mode.setCheckable(True)
            self._group.addButton(mode)
        self.whole.setChecked(True)
        self._count = TextLabel(role="muted")
        self.category = LabelField(_("Set the selection's category"), _("Set category… (L)"))
        self.attribute = LabelField(_("Add an attribute to the selection"), _("Add attribute… (T)"))
        self._exclude = button("", self.exclude)
        self._delete = button(pgettext("button", "Delete"), self.delete_boxes)
        self._confirm = button(_("Confirm  (C)"), self.confirm)
        for field in (self.category, self.attribute):
            field.setFixedWidth(170)
            field.dismissed.connect(self.grid.setFocus)
        edits = (self.category, self.attribute, self._confirm, self._delete, self._exclude)
        asking = row(self._modes, self.search, self.filters, grow=self.search)
        listed = row(self._count, self.filters.chosen, None, *edits, spacing=6)
        self.add_tools(asking, column(self.search.chips, listed, self._searching, spacing=6))

        self.filters.changed.connect(self.show_filter)
        self.search.words_chosen.connect(lambda words: self._ask(words=words))
        self.search.example_chosen.connect(lambda example: self._ask(example=example))
        self.search.box.left_downwards.connect(self.grid.setFocus)
        self.grid.selection_changed.connect(self.refresh)
        self.category.entered.connect(self._set_category)
        self.attribute.entered.connect(self._add_attribute)
        review.audited.connect(self._search_again)
        self._list()

    @property
    def selection(self) -> open_photo.TileSelection:
        rows = self.rows[self.grid.selected].tolist()
        return open_photo.TileSelection(self._review.session, rows, self.source.crops)

    def show_filter(self, wanted: RowFilter) -> None:
        self.filter = wanted
        self._list()
        self.show_grid()

    def show_chosen(self, wanted: RowFilter) -> None:
        """Shows the annotations that were chosen in a chart or on the map."""
        (self.crops if self._review.session.by_box and not wanted.whole_photos else self.whole).setChecked(
            True
        )
        self.show_filter(wanted)

    def start_typing(self) -> None:
        self.show_grid()
        self.search.box.setFocus()
        self.search.box.selectAll()

    def find_similar(self) -> None:
        if self.grid.current is not None:
            self.show_chosen(RowFilter(example=int(self.rows[self.grid.current])))

    def open_row(self, row: int) -> None:
        listed, queue = np.flatnonzero(self.rows == row), self._review.queue
        if len(listed) and (self.source.crops or not self._review.session.by_box):
            self.open_tile(int(listed[0]))
        else:
            self.open_unlisted(row, queue.first_finding(row, whole_photo=False) if queue else None)

    def finding_at(self, position: int) -> Finding | None:
        queue, row = self._review.queue, int(self.rows[position])
        return queue.first_finding(row, whole_photo=not self.source.crops) if queue else None

    def exclude(self) -> None:
        self._apply({EXCLUDED: not self.selection.is_excluded})

    def delete_boxes(self) -> None:
        if self.source.crops:
            self._apply({DELETED: True})

    def confirm(self) -> None:
        self._review.edit(self.selection.confirmations())

    def type_label(self, *, category: bool) -> None:
        if self.selection.takes_labels:
            (self.category if category else self.attribute).begin()

    def showEvent(self, event: object) -> None:
        self._list(keep_place=True)

    def refresh(self) -> None:
        selection, schema, count = self.selection, self._review.session.schema, len(self.rows)
        listed = plural("{count} box", "{count} boxes", count) if self.source.crops else photo_count(count)
        if selection.rows:
            listed = _("{listed} · {count:,} selected").format(listed=listed, count=len(selection.rows))
        self._count.setText(listed)
        self.category.names = [class_text(name) for name in schema.categories]
        self.attribute.names = open_photo.attribute_completions(schema)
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
        corrections, review = session.corrections, self._review
        queue, texts, pictures = review.queue, review.texts, review.pictures

        def work(task: Task) -> np.ndarray:
            overview = Overview(corrections, queue)
            dataset, has_boxes = overview.dataset, bool(np.isfinite(overview.dataset.boxes).any())
            task.post(
                self.filters.show_filter,
                wanted,
                dataset.schema,
                list(dict.fromkeys(dataset.splits)),
                has_boxes,
            )
            task.post(self._modes.setVisible, crops or has_boxes)
            is_literal = bool(wanted.words) and texts.rows_asked_for(wanted.words) is not None
            task.post(partial(self.search.show_search, is_literal=is_literal), wanted.words, wanted.example)
            return overview.listing(wanted, texts, pictures, boxes=crops, progress=task.progress)

        def show(rows: np.ndarray, problem: str = "") -> None:
            self._searching.finish()
            self.nothing.set_message(_("Nothing matches"), problem or _("Loosen the filters above."))
            self.set_source(LabelledSource(session, rows, crops=crops), keep_place=keep_place)
            self.refresh()

        self._worker.latest(
            work,
            show,
            failed=lambda error: show(self.rows[:0], sentence_for(error)),
            progress=partial(self._searching.advance_stage, _("Preparing the search")),
        )

    def _search_again(self) -> None:
        """Lets a search, or an order by confidence, see the photos that have been analysed since."""
        wanted = self.filter
        is_idle = self.isVisible() and not (self.shown_detail or len(self.grid.selected))
        if is_idle and (wanted.words or wanted.example is not None or wanted.sort):
            self._list(keep_place=True)

    def _ask(self, **changes: Any) -> None:
        """Changes the search, and leaves the keyboard in its box."""
        self.filter = replace(self.filter, **changes)
        self._list()

    def _set_category(self, text: str) -> None:
        if name := open_photo.known_spelling(text, self._review.session.schema.categories):
            self._apply({CATEGORY: name})

    def _add_attribute(self, text: str) -> None:
        if text:
            self._apply(set_attribute(*open_photo.parse_attribute(text, self._review.session.schema)))

    def _apply(self, change: Change) -> None:
        self._review.edit(self.selection.changes(change))
        self.grid.setFocus()


_SURE = 90


class BlanksTab(GridTab):
    """A preview of the missing labels that the audit is sure enough of, with a button to fill them."""

    def __init__(self, review: OpenReview) -> None:
        super().__init__(review, ThumbnailGrid(_("The labels that would be filled in"), size=132))
        self._blanks: Blanks | None = None
        self._indices = np.zeros(0, np.intp)
        self.columns = named(QComboBox(), _("Which blanks"))
        self.columns.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.columns.setMaximumWidth(260)
        self.sureness = widgets.slider(_("Least certainty, in percent"), maximum=99, value=_SURE)
        self.sureness.setFixedWidth(200)
        self._least, self.advice = TextLabel(), widgets.ElidedLabel(role="muted")
        self.fill_button = button("", self.fill, "primary")
        self._tools = container(row(self.columns, 8, self.sureness, self._least, None, self.fill_button))
        self.add_tools(row(self._tools), row(self.advice))
        self.columns.activated.connect(self.refresh)
        self.sureness.valueChanged.connect(self.refresh)
        self.grid.selection_changed.connect(self._name_button)

    def finding_at(self, position: int) -> Finding | None:
        return self._blanks.queue.finding(self._indices[position]) if self._blanks else None

    def fill(self) -> None:
        """Fills the selected blanks, or else all that are shown."""
        review = self._review
        if blanks := self._blanks:
            indices = self._indices[self.grid.selected] if len(self.grid.selected) > 1 else self._indices
            self.fill_button.setEnabled(False)
            self._worker.latest(
                lambda task: blanks.filling(indices),
                lambda fill: review.apply(partial(fill, review.session), len(indices), notify=True),
            )

    def refresh(self) -> None:
        if self.shown_detail:  # The tiles stay while they are stepped through.
            return
        queue, least = self._review.queue, self.sureness.value() / 100
        self._blanks = queue.blanks if queue else None
        blanks, column = self._blanks, self.columns.currentData()
        counts = blanks.counts() if blanks else {}
        self._tools.setVisible(bool(counts))
        self.advice.setVisible(bool(counts))
        if not (blanks and counts):
            self.set_source(RowSource(self._review.session, self._indices[:0]))
            if self._review.complete:
                message = _("No label is missing"), _("Blank cells, and photos with no box, would show here.")
            else:
                message = _("The labels haven't all been checked"), _("Blanks show here once they are.")
            self.nothing.set_message(*message)
            return
        self.columns.clear()
        for key, count in counts.items():
            self.columns.addItem(f"{blanks.title(key)} ({count:,})", key)
        self.columns.setCurrentIndex(max(self.columns.findData(column), 0))
        column = self.columns.currentData()
        self._indices = blanks.indices(column, least)
        self.set_source(FindingSource(self._review.session, blanks.queue, self._indices))
        self._least.setText(_("At least {share} sure").format(share=percent(least)))
        self.nothing.set_message(_("No guess is this sure"), _("Move the slider to the left."))
        self._advise(blanks.agreement(column, least))
        self._name_button()

    def _name_button(self) -> None:
        count = len(self.grid.selected) if len(self.grid.selected) > 1 else len(self._indices)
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

    def _move_on(self) -> None:
        """Opens the next tile that is waiting, since accepting a photo's proposals settles several."""
        waiting = np.flatnonzero(self._blanks.queue.waiting[self._indices]) if self._blanks else self._indices
        if len(later := waiting[waiting > (self.grid.current or 0)]):
            self.open_tile(int(later[0]))
        else:
            self.show_grid()
