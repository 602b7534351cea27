"""The tabs that are grids: Photos, with its search and filters, and Blanks, which fills missing labels."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from PySide6.QtCore import QMimeData, Qt, Signal
from PySide6.QtGui import QImage, QKeyEvent
from PySide6.QtWidgets import QApplication, QButtonGroup, QComboBox, QLayout, QWidget

from fashion_browser.curation.audit.findings import Finding
from fashion_browser.curation.edits.changes import CATEGORY, DELETED, EXCLUDED, Change
from fashion_browser.curation.review import open_photo
from fashion_browser.curation.review.overview import SORTS, STATES, Overview, RowFilter
from fashion_browser.curation.review.queue import BOXES
from fashion_browser.curation.review.search import Example
from fashion_browser.translation import N_, _, pgettext
from fashion_browser.ui import dialogs, widgets
from fashion_browser.ui.browse.describe import phrase_chips
from fashion_browser.ui.browse.drag_drop import as_png, picture_bytes
from fashion_browser.ui.browse.header import SearchBox, make_chip
from fashion_browser.ui.browse.state import BrowseState
from fashion_browser.ui.grid import ThumbnailGrid
from fashion_browser.ui.page import dropped_paths
from fashion_browser.ui.review.detail import DetailView
from fashion_browser.ui.review.panels import LabelField
from fashion_browser.ui.review.sources import FindingSource, LabelledSource, RowSource
from fashion_browser.ui.review.state import OpenReview, Tab
from fashion_browser.ui.tasks import Task, sentence_for
from fashion_browser.ui.widgets import EmptyState, TextLabel, button, column, container, icon_button, row
from fashion_browser.wording import box_count, class_text, label_title, percent, photo_count, plural


class GridTab(Tab):
    """A tab that is a grid, whose tiles open one at a time."""

    def __init__(self, review: OpenReview, grid: ThumbnailGrid) -> None:
        super().__init__(review)
        self.source = RowSource(review.session, np.zeros(0, np.intp))
        self.grid, self.detail, self.nothing = grid, DetailView(review), EmptyState("image", "")
        self._position, self._listing = TextLabel(role="muted"), column(self.grid, self.nothing, spacing=0)
        self._stack = widgets.stack(container(self._listing), self.detail)
        self.setLayout(column(self._stack))
        back = button(_("Back to the grid"), self.show_grid, "quiet", "arrow-left")
        previous = icon_button("caret-left", _("Previous photo"), lambda: self.step(-1))
        following = icon_button("caret-right", _("Next photo"), lambda: self.step(1))
        self.detail.add_above(row(back, None, self._position, previous, following, spacing=4))
        self.nothing.hide()
        for signal in (grid.activated, grid.preview_requested):
            signal.connect(self.open_tile)
        self.detail.decided.connect(self._move_on)
        self.detail.stepped.connect(self.step)
        review.closed.connect(grid.shut_down)

    @property
    def rows(self) -> np.ndarray:
        return self.source.rows

    @property
    def shown_detail(self) -> DetailView | None:
        return self.detail if self._stack.currentIndex() else None

    def finding_at(self, position: int) -> Finding | None:
        """Returns what to ask about when this tile is opened."""
        raise NotImplementedError

    def add_tools(self, *lines: QLayout) -> None:
        self._listing.insertLayout(0, column(*lines, spacing=6, margin=(12, 8, 12, 4)))

    def set_source(self, source: RowSource, *, keep_place: bool = False) -> None:
        self.source = source
        self.grid.set_source(source, keep_place=keep_place)
        self.grid.setVisible(len(source) > 0)
        self.nothing.setVisible(not len(source))

    def take_keyboard(self) -> None:
        if self.shown_detail:
            self.detail.editor.take_keyboard()
        else:
            self.grid.setFocus()

    def show_grid(self) -> None:
        self._stack.setCurrentIndex(0)
        self.take_keyboard()
        self.refresh()

    def open_tile(self, position: int) -> None:
        self.grid.select([position])
        self._position.setText(_("{place:,} of {count:,}", place=position + 1, count=len(self.rows)))
        around = [*self.rows[position + 1 : position + 3], *self.rows[max(position - 1, 0) : position]]
        finding = self.finding_at(position)
        self._open(finding.row if finding else int(self.rows[position]), finding, around)

    def step(self, by: int) -> None:
        position = 0 if self.grid.current is None else self.grid.current + by
        if self.shown_detail and 0 <= position < len(self.rows):
            self.open_tile(position)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Escape, Qt.Key.Key_Space) and self.shown_detail:
            self.show_grid()
        else:
            event.ignore()

    def _open(self, row: int, finding: Finding | None, around: list[int]) -> None:
        self.detail.show_photo(row, finding, around)
        self._stack.setCurrentIndex(1)
        self.take_keyboard()

    def _move_on(self) -> None:
        if self.grid.current == len(self.rows) - 1:
            self.show_grid()
        self.step(1)


class DatasetSearchBar(QWidget):
    """Browse's search box, and a button to search by a photo. Its owner lays out the search's `chips`."""

    words_chosen = Signal(str)
    example_chosen = Signal(object)  # An Example, or None.

    def __init__(self, review: OpenReview) -> None:
        super().__init__()
        self._session, self._worker = review.session, review.context.worker(self)
        self.box = SearchBox(_("Search by words, an id or a column"), _("Words, an id, or column: value"))
        by_photo = icon_button("image", _("Search by a photo"), self.choose_photo)
        self.setLayout(row(self.box, by_photo, spacing=2))
        self._flow = widgets.FlowLayout(spacing=4)
        self.chips = widgets.container(self._flow)
        self.chips.hide()
        self.box.words_typed.connect(self.words_chosen)
        self.box.picture_pasted.connect(lambda: self.take(QApplication.clipboard().mimeData()))

    def show_search(self, words: str, example: Example | None, *, is_literal: bool) -> None:
        """Shows the search in force. Words that are taken literally, as an id is, get no chips."""
        if not self.box.typing.isActive() and self.box.text().strip() != words:
            self.box.setText(words)
        self._flow.clear()
        if example is not None:
            path = self._session.path(example) if isinstance(example, int) else example
            name = _("the pasted picture") if isinstance(path, bytes) else path.name
            remove = partial(self.example_chosen.emit, None)
            title = _("Like {name}", name=widgets.shortened(name, 40))
            self._flow.addWidget(widgets.Chip(title, remove, icon="image", strong=True, remove=remove))
        for chips in () if is_literal else phrase_chips(BrowseState(words=words), {}):
            for chip in chips:
                self._flow.addWidget(make_chip(lambda state: self.words_chosen.emit(state.words), chip))
        self.chips.setVisible(self._flow.count() > 0)

    def choose_photo(self) -> None:
        if path := dialogs.choose_file(self, _("Search by a photo")):
            self.example_chosen.emit(path)

    def take(self, mime: QMimeData) -> None:
        """Searches by a picture that was dropped or pasted."""
        if picture := next(iter(dropped_paths(mime)), None) or picture_bytes(mime):
            self.example_chosen.emit(picture)
        elif mime.hasImage():
            image = QImage(mime.imageData())
            self._worker.latest(lambda task: as_png(image), self.example_chosen.emit)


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

    def show_filter(self, shown: RowFilter, overview: Overview) -> None:
        self._filter = shown
        schema, splits = overview.dataset.schema, overview.splits
        split_titles = {split: label_title(split) or _("No split") for split in splits if any(splits)}
        categories = {name: class_text(name) for name in schema.categories}
        attributes = dict(zip(schema.attribute_pairs, open_photo.completions(schema, None), strict=True))
        sorts = list(SORTS) if overview.has_boxes else ["", "confidence"]
        self._fill("split", {None: _("All splits"), **split_titles})
        self._fill("category", {None: _("All categories"), **categories})
        self._fill("attribute", {None: _("Any attribute"), **attributes})
        self._fill("state", {state: _(title) for state, title in STATES.items()})
        self._fill("sort", {sort: _(SORTS[sort]) for sort in sorts})
        self.chosen.setText(widgets.plain_caption(shown.title))
        self.chosen.setVisible(shown.among is not None)

    def _fill(self, key: str, titles: dict[Any, str]) -> None:
        box, wanted = self.lists[key], getattr(self._filter, key)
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
        self._searching = widgets.ProgressStrip()
        modes = QButtonGroup(self)
        self.whole = widgets.segment_button(modes, _("Photos"), self._load_rows)
        self.crops = widgets.segment_button(modes, _("Boxes"), self._load_rows)
        self._modes = container(row(self.whole, self.crops, spacing=2))
        self.whole.setChecked(True)
        self._count = TextLabel(role="muted")
        field_for = partial(LabelField, review.session)
        self.category = field_for(CATEGORY, _("Set the selection's category"), _("Set category… (L)"))
        self.attribute = field_for(None, _("Add an attribute to the selection"), _("Add attribute… (T)"))
        self._exclude = button("", self.exclude)
        self._delete = button(pgettext("button", "Delete"), self.delete_boxes)
        self._confirm = button(_("Confirm  (C)"), self.confirm)
        for field in (self.category, self.attribute):
            field.setFixedWidth(170)
            field.entered.connect(self._add_label)
            field.dismissed.connect(self.grid.setFocus)
        edits = (self.category, self.attribute, self._confirm, self._delete, self._exclude)
        search_line = row(self._modes, self.search, self.filters, grow=self.search)
        edit_line = row(self._count, self.filters.chosen, None, *edits, spacing=6)
        self.add_tools(search_line, column(self.search.chips, edit_line, self._searching, spacing=6))

        self.filters.changed.connect(self.show_filter)
        self.search.words_chosen.connect(lambda words: self._change_search(words=words))
        self.search.example_chosen.connect(lambda example: self._change_search(example=example))
        self.search.box.left_downwards.connect(self.grid.setFocus)
        self.grid.selection_changed.connect(self.refresh)
        review.audited.connect(self._search_again)
        self._load_rows()

    @property
    def selection(self) -> open_photo.TileSelection:
        rows = self.rows[self.grid.selected].tolist()
        return open_photo.TileSelection(self._review.session, rows, self.source.crops)

    def show_filter(self, wanted: RowFilter) -> None:
        self.filter = wanted
        self._load_rows()
        self.show_grid()

    def show_chosen(self, wanted: RowFilter) -> None:
        """Shows the annotations that were chosen in a chart or on the map."""
        mode = self.crops if self._review.session.by_box and not wanted.whole_photos else self.whole
        mode.setChecked(True)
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
            self._position.clear()
            self._open(row, queue.first_finding(row, whole_photo=False) if queue else None, [])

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

    def type_category(self) -> None:
        self.category.begin()

    def type_attribute(self) -> None:
        self.attribute.begin()

    def showEvent(self, event: object) -> None:
        self._load_rows(keep_place=True)

    def refresh(self) -> None:
        selection, count = self.selection, len(self.rows)
        listed = box_count(count) if self.source.crops else photo_count(count)
        if selection.rows:
            listed = _("{listed} · {count:,} selected", listed=listed, count=len(selection.rows))
        self._count.setText(listed)
        self._exclude.setText(_("Include again  (X)") if selection.is_excluded else _("Exclude  (X)"))
        for control in (self.category, self.attribute, self._exclude, self._delete):
            control.setEnabled(bool(selection.rows))
        for field in (self.category, self.attribute):
            field.setVisible(selection.takes_labels)
        self._delete.setVisible(self.source.crops)
        self._confirm.setVisible(selection.has_unconfirmed)
        self.grid.viewport().update()

    def _load_rows(self, *, keep_place: bool = False) -> None:
        session, wanted, crops = self._review.session, self.filter, self.crops.isChecked()
        edits, review = session.edits, self._review
        queue, texts, pictures = review.queue, review.texts, review.pictures

        def work(task: Task) -> np.ndarray:
            overview = Overview(edits, queue)
            task.post(self.filters.show_filter, wanted, overview)
            task.post(self._modes.setVisible, crops or overview.has_boxes)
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
            self._load_rows(keep_place=True)

    def _change_search(self, **changes: Any) -> None:
        """Changes the search, and leaves the keyboard in its box."""
        self.filter = replace(self.filter, **changes)
        self._load_rows()

    def _add_label(self, change: Change) -> None:
        if any(change.values()):  # An empty field doesn't clear the labels of a whole selection.
            self._apply(change)

    def _apply(self, change: Change) -> None:
        self._review.edit(self.selection.changes(change))
        self.grid.setFocus()


_FIRST_SURENESS = 90  # Percent.


class BlanksTab(GridTab):
    """A preview of the missing labels that the audit is sure enough of, with a button to fill them."""

    def __init__(self, review: OpenReview) -> None:
        super().__init__(review, ThumbnailGrid(_("The labels that would be filled in"), size=132))
        self._listed: FindingSource | None = None
        self.columns = widgets.named(QComboBox(), _("Which blanks"))
        self.columns.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.columns.setMaximumWidth(260)
        self.sureness = widgets.slider(_("Least certainty, in percent"), maximum=99, value=_FIRST_SURENESS)
        self.sureness.setFixedWidth(200)
        self._least, self.advice = TextLabel(), widgets.ElidedLabel(role="muted")
        self.fill_button = button("", self.fill, "primary")
        self._tools = container(row(self.columns, 8, self.sureness, self._least, None, self.fill_button))
        self.add_tools(row(self._tools), row(self.advice))
        self.columns.activated.connect(self.refresh)
        self.sureness.valueChanged.connect(self.refresh)
        self.grid.selection_changed.connect(self._name_button)

    def finding_at(self, position: int) -> Finding | None:
        return self._listed.finding(position) if self._listed else None

    def fill(self) -> None:
        """Fills the selected blanks, or else all that are shown."""
        if listed := self._listed:
            review, blanks, selected = self._review, listed.queue.blanks, self.grid.selected
            indices = listed.indices[selected] if len(selected) > 1 else listed.indices
            self.fill_button.setEnabled(False)
            self._worker.latest(
                lambda task: blanks.filling(indices),
                lambda fill: review.apply(partial(fill, review.session), len(indices), notify=True),
            )

    def refresh(self) -> None:
        if self.shown_detail:  # The tiles stay while they are stepped through.
            return
        queue, least = self._review.queue, self.sureness.value() / 100
        counts = queue.blanks.counts() if queue else {}
        self._tools.setVisible(bool(counts))
        self.advice.setVisible(bool(counts))
        if not (queue and counts):
            self._listed = None
            self.set_source(RowSource(self._review.session, self.rows[:0]))
            if self._review.complete:
                message = _("No label is missing"), _("Blank cells, and photos with no box, would show here.")
            else:
                message = _("The labels haven't all been checked"), _("Blanks show here once they are.")
            self.nothing.set_message(*message)
            return
        titles = {key: f"{queue.blanks.title(key)} ({counts[key]:,})" for key in counts}
        widgets.fill_choices(self.columns, titles, self.columns.currentData())
        column = self.columns.currentData()
        self._listed = FindingSource(self._review.session, queue, queue.blanks.indices(column, least))
        self.set_source(self._listed)
        self._least.setText(_("At least {share} sure", share=percent(least)))
        self.nothing.set_message(_("No guess is this sure"), _("Move the slider to the left."))
        if (agreement := queue.blanks.agreement(column, least)) is None:
            self.advice.setText(_("What is filled in stays marked as model-labelled until you confirm it."))
        else:
            advice = _(
                "Where a label is given, {share} of the guesses this sure agree with it. "
                "What is filled in stays marked as model-labelled until you confirm it."
            )
            self.advice.setText(advice.format(share=percent(agreement)))
        self._name_button()

    def _name_button(self) -> None:
        count = len(self.grid.selected) if len(self.grid.selected) > 1 else len(self.rows)
        if self.columns.currentData() == BOXES:
            self.fill_button.setText(plural("Add {count} box", "Add {count} boxes", count))
        else:
            self.fill_button.setText(plural("Fill {count} blank", "Fill {count} blanks", count))
        self.fill_button.setEnabled(count > 0)

    def _move_on(self) -> None:
        """Opens the next tile that is waiting, since accepting a photo's proposals settles several."""
        waiting = self._listed.waiting if self._listed else self.rows[:0]
        if len(later := waiting[waiting > (self.grid.current or 0)]):
            self.open_tile(int(later[0]))
        else:
            self.show_grid()
