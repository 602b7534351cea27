"""The Charts, Map and Splits tabs, which show the dataset as a whole."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import count
from typing import Any

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QColor
from PySide6.QtWidgets import QComboBox, QHeaderView, QTableWidget, QTableWidgetItem

from fashion_browser.curation.audit.findings import Audit
from fashion_browser.curation.edits.changes import Change
from fashion_browser.curation.review import overview
from fashion_browser.curation.review.overview import Overview, RowFilter, SplitCounts, Splitter
from fashion_browser.datasets.splits import DEFAULT_SHARES
from fashion_browser.translation import _
from fashion_browser.ui import theme, widgets
from fashion_browser.ui.browse.map import MapView
from fashion_browser.ui.charts import ConfusionMatrix, DistributionChart
from fashion_browser.ui.page import TaskStrip
from fashion_browser.ui.review.sources import RowSource, class_colour
from fashion_browser.ui.review.state import OpenReview, Tab
from fashion_browser.ui.tasks import Task
from fashion_browser.ui.widgets import EmptyState, TextLabel, button, column, container, form, number_box, row
from fashion_browser.wording import class_text, label_title, percent, plural

_PANEL_WIDTH = 330


class ChartsTab(Tab):
    """A choice of bar charts, and given against predicted categories."""

    def __init__(self, review: OpenReview) -> None:
        super().__init__(review)
        self.overview: Overview | None = None
        self._bars: overview.Bars | None = None
        self.charts = widgets.choice_box(_("Which chart"), {})
        self.distribution, self.confusion = DistributionChart(), ConfusionMatrix()
        self._spread = TextLabel(role="caption", wrap=True)
        self._agreement = TextLabel(role="caption", wrap=True)
        when = _("They appear once some photos with categories have been analysed.")
        unjudged = EmptyState("grid-four", _("No predictions yet"), when)
        bars = column(self.charts, self._spread, self.distribution, spacing=4, margin=14)
        title = TextLabel(_("Given against predicted"), "heading")
        self._matrix = widgets.stack(unjudged, self.confusion)
        matrix = column(title, self._agreement, 4, self._matrix, spacing=4, margin=14, grow=self._matrix)
        self.setLayout(row(container(bars, "panel", width=_PANEL_WIDTH), matrix, spacing=0))
        self.charts.activated.connect(self.refresh)
        self.distribution.bar_clicked.connect(self._open_bar)
        self.confusion.cell_clicked.connect(self._open_cell)

    def take_keyboard(self) -> None:
        self.distribution.setFocus()

    def refresh(self) -> None:
        edits, queue = self._review.session.edits, self._review.queue
        chart = self.charts.currentData() if self.charts.count() else overview.CATEGORY_CHART
        if chart >= len(edits.schema.groups):  # Its group was undone.
            chart = overview.CATEGORY_CHART

        def work(task: Task) -> None:
            counted = Overview(edits, queue)
            task.post(self._offer_charts, counted)
            task.post(self._show_bars, counted.bars(chart), chart)
            task.post(self._show_confusion, counted, counted.confusion)

        self._worker.latest(work)

    def _offer_charts(self, counted: Overview) -> None:
        titles = {overview.CATEGORY_CHART: _("Labels per category")}
        if counted.has_boxes:
            titles |= {overview.BOXES_CHART: _("Boxes a photo"), overview.SIZES_CHART: _("Box sizes")}
        titles.update(enumerate(label_title(group.name) for group in counted.dataset.schema.groups))
        widgets.fill_choices(self.charts, titles, self.charts.currentData())

    def _show_bars(self, bars: overview.Bars, chart: int) -> None:
        self._bars, used = bars, bars.counts[bars.counts > 0]
        self.distribution.set_counts(bars.names, bars.counts, in_order=chart < overview.CATEGORY_CHART)
        if chart == overview.SIZES_CHART:
            spread = _("A size is the side of a square as large as the box. Click a bar to see its boxes.")
        elif chart != overview.CATEGORY_CHART:
            spread = _("Click a bar to see its photos.")
        elif not len(used):
            spread = _("No photo has a category yet.")
        else:
            spread = plural(
                "{count} category is in use, {most:,} times. Click it to see where.",
                "{count} categories are in use, {least:,} to {most:,} times each. Click one to see where.",
                len(used),
                least=used.min(),
                most=used.max(),
            )
        self._spread.setText(spread)

    def _show_confusion(self, shown: Overview, confusion: np.ndarray) -> None:
        self.overview = shown
        self.confusion.set_matrix(shown.names, confusion)
        self._matrix.setCurrentIndex(int(confusion.any()))
        agreeing = confusion.trace() / max(confusion.sum(), 1)
        text = _("Labels are predicted from the other photos, and {share} agree. Click a cell to see them.")
        self._agreement.setText(text.format(share=percent(agreeing)))
        self._agreement.setVisible(bool(confusion.any()))

    def _open_bar(self, index: int) -> None:
        assert self._bars
        name, chart = self._bars.names[index], self.charts.currentData()
        if chart == overview.CATEGORY_CHART:
            wanted = RowFilter(category=name)
        else:
            rows, title = self._bars.rows_of(index), f"{self.charts.currentText()}: {class_text(name)}"
            wanted = RowFilter(among=rows, title=title, whole_photos=chart == overview.BOXES_CHART)
        self._review.rows_chosen.emit(wanted)

    def _open_cell(self, given: int, predicted: int) -> None:
        assert self.overview
        names, title = self.overview.names, _("Labelled {given}, predicted {predicted}")
        title = title.format(given=class_text(names[given]), predicted=class_text(names[predicted]))
        self._review.rows_chosen.emit(RowFilter(among=self.overview.confused(given, predicted), title=title))


class MapTab(Tab):
    """A map on which similar annotations lie together, coloured by label, so that a stray one shows."""

    def __init__(self, review: OpenReview) -> None:
        super().__init__(review)
        self.map, self.rows = MapView(), np.zeros(0, np.intp)
        self._mapped: Audit | None = None
        self._colouring, self._progress = review.context.worker(self), TaskStrip(self._worker)
        exclusive = (group.name for group in review.session.schema.groups if group.exclusive)
        groups = {name: label_title(name) for name in exclusive}
        self.colour_by = widgets.choice_box(_("Colour by"), {"": _("Category"), **groups})
        self.open_button = button("", self._open_selection, "primary")
        self.open_button.hide()
        when = _("It appears once the labels have been checked.")
        self._stack = widgets.stack(EmptyState("map-trifold", _("No map yet"), when), self.map)
        advice = _("A dot amid another colour may be mislabelled. Shift+drag selects; a double click opens.")
        hint = widgets.ElidedLabel(advice, "muted")
        tools = row(self.colour_by, hint, None, self._progress, self.open_button, 0, margin=(12, 8, 12, 4))
        tools.addStrut(self.open_button.sizeHint().height())
        self.setLayout(column(tools, self._stack, spacing=0, grow=self._stack))
        self.colour_by.setVisible(bool(groups))
        self.colour_by.activated.connect(self.refresh)
        review.closed.connect(self.map.shut_down)
        self.map.lassoed.connect(self._describe_selection)
        self.map.activated.connect(lambda point: review.photo_requested.emit(int(self.rows[point])))

    def refresh(self) -> None:
        review, audit = self._review, self._review.queue and self._review.queue.audit
        if audit and review.complete and audit is not self._mapped:
            self._mapped, model, by_box = audit, review.context.model, review.session.by_box

            def lay_out(task: Task) -> tuple[np.ndarray, np.ndarray]:
                return overview.map_positions(audit, model, by_box=by_box, progress=task.progress)

            self._progress.run(_("Laying out the map"), lay_out, self._show, review.context.report)
        edits, rows, group = review.session.edits, self.rows, self.colour_by.currentData()
        self._colouring.latest(lambda task: overview.label_groups(edits, rows, group), self._colour)

    def take_keyboard(self) -> None:
        self.map.setFocus()

    def _show(self, layout: tuple[np.ndarray, np.ndarray]) -> None:
        session, had_points = self._review.session, len(self.rows) > 0
        self.rows, positions = layout
        self._stack.setCurrentIndex(int(len(positions) > 0))
        source = RowSource(session, self.rows, crops=session.by_box)
        self.map.set_points(positions, source, keep_view=had_points)
        self._describe_selection()
        self.refresh()

    def _colour(self, grouping: tuple[np.ndarray, list[str], tuple[str, ...]]) -> None:
        groups, shown, names = grouping
        self.map.set_groups(groups, [(class_text(name), class_colour(names, name).name()) for name in shown])

    def _describe_selection(self) -> None:
        count = len(self.map.selected)
        self.open_button.setText(plural("Show the {count} selected", "Show the {count} selected", count))
        self.open_button.setVisible(count > 0)

    def _open_selection(self) -> None:
        wanted = RowFilter(among=self.rows[self.map.selected], title=_("Selected on the map"))
        self._review.rows_chosen.emit(wanted)


_Moves = Mapping[int, Change]


class SplitsTab(Tab):
    """Each category by split, with buttons to remake the split and to move the photos that leak."""

    def __init__(self, review: OpenReview) -> None:
        super().__init__(review)
        self.counts: SplitCounts | None = None
        self._splitting, self._seeds = review.context.worker(self), count()
        self._leaks: _Moves = {}
        columns = review.session.source.columns
        self.table = QTableWidget()
        widgets.set_up_table(self.table, _("Each category by split"))
        self.table.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.shares = {
            split: number_box(
                label_title(split), maximum=45, suffix="%", value=round(100 * DEFAULT_SHARES[split])
            )
            for split in ("val", "test")
        }
        groupings = {"": _("Item only")} | {name: name for name in columns}
        self.group = widgets.choice_box(_("Keep together by"), groupings)
        self.group.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        widgets.choose(self.group, review.group_by)
        self._form = form(*self.shares.values(), self.group)
        self._uneven: _Moves = {}  # A split that misses its shares, until the curator accepts it.
        self.warning = widgets.StatusLabel()
        self.anyway = button(_("Use it anyway"), lambda: self._take_split(self._uneven))
        self.remake_button = button("", self.remake, "primary")
        self.leaks_button = button("", lambda: review.edit(self._leaks, notify=True))
        self._show_leaks = button(_("Show them"), self._open_leaks, "link")
        self.leaks, self._progress = TextLabel(role="muted", wrap=True), widgets.ProgressStrip()
        self._progress.controls = [self.remake_button]
        self._lay_out()
        self._form.setRowVisible(self.group, bool(columns))
        self._take_split({})
        self.group.activated.connect(self._choose_group)
        for signal in (self.table.cellClicked, self.table.cellActivated):
            signal.connect(self._open_cell)

    def refresh(self) -> None:
        edits = self._review.session.edits
        self._take_leaks({})  # They may be those of an earlier split.
        self.leaks.clear()
        self._worker.latest(lambda task: SplitCounts(edits), self._show)

    def take_keyboard(self) -> None:
        self.table.setFocus()

    def remake(self) -> None:
        held_out = {split: share.value() / 100 for split, share in self.shares.items()}
        shares, seed = {"train": 1 - sum(held_out.values()), **held_out}, next(self._seeds)
        self._run(
            lambda splitter: splitter.remake(shares, seed),
            lambda made: self._take_split(*made),
            self._splitting.queue,  # A new audit starts another search for leaks, which mustn't cancel this.
        )

    def _take_split(self, moves: _Moves, warning: str = "") -> None:
        """Makes these moves or, with a warning, only offers them. Any earlier offer goes."""
        self._uneven = moves
        advice = _("{warning} Nothing has changed; try another grouping, or other shares.")
        self.warning.say(warning and advice.format(warning=warning), "warning")
        self.anyway.setVisible(bool(warning))
        if not warning:
            self._review.edit(moves, notify=True)

    def _choose_group(self) -> None:
        self._review.choose_group(self.group.currentData())
        self._take_split({})
        self._find_leaks()

    def _lay_out(self) -> None:
        method = _(
            "Each category keeps its share in every split. Copies of a photo, and photos of one item, "
            "stay on one side. Export the dataset to save the split."
        )
        new_split = TextLabel(_("New split"), "heading"), TextLabel(method, "caption", wrap=True), self._form
        leaks = TextLabel(_("Leaks"), "heading"), self.leaks, row(self.leaks_button, self._show_leaks, None)
        outcome = self.remake_button, self.warning, self.anyway
        side = column(*new_split, *outcome, 18, *leaks, self._progress, None, margin=14)
        title = TextLabel(_("Each category by split"), "heading")
        advice = _("Click a count to see its photos. A category that a split lacks is marked.")
        main = column(title, TextLabel(advice, "caption"), 4, self.table, spacing=4, margin=14)
        self.setLayout(row(main, container(side, "panel", width=_PANEL_WIDTH), spacing=0))

    def _show(self, counts: SplitCounts) -> None:
        self.counts, table = counts, self.table
        table.setRowCount(len(counts.names) + 1)
        table.setColumnCount(len(counts.annotations) + 1)
        titles = (label_title(split) or _("No split") for split in counts.annotations)
        table.setHorizontalHeaderLabels(["", *titles])
        for line, name in enumerate((_("Photos"), *map(class_text, counts.names))):
            table.setItem(line, 0, QTableWidgetItem(name))
        totals = np.sum(list(counts.annotations.values()), axis=0)
        for position, (split, annotations) in enumerate(counts.annotations.items(), 1):
            table.setItem(0, position, _cell(counts.photos[split], counts.photos.total()))
            for line, number in enumerate(annotations.tolist()):
                cell = _cell(number, totals[line], lacking=counts.lacks(split, line))
                table.setItem(line + 1, position, cell)
        self.remake_button.setText(_("Remake the split") if counts.is_split else _("Make a split"))
        self._find_leaks()

    def _find_leaks(self) -> None:
        self._take_leaks({})
        if self.counts and self.counts.is_split:
            self.leaks.setText(_("Looking for related photos in different splits…"))
            self._run(Splitter.leak_moves, self._take_leaks, self._splitting.latest)
        else:
            self.leaks.setText(_("The dataset has no split yet."))

    def _take_leaks(self, moves: _Moves) -> None:
        self._leaks = moves
        summary = plural(
            "{count} held-out photo has a copy or a related photo in an earlier split.",
            "{count} held-out photos have a copy or a related photo in an earlier split.",
            len(moves),
        )
        self.leaks.setText(summary if moves else _("No related photos lie in different splits."))
        self.leaks_button.setText(plural("Move {count} photo", "Move {count} photos", len(moves)))
        for control in (self.leaks_button, self._show_leaks):
            control.setVisible(bool(moves))

    def _run(
        self, work: Callable[[Splitter], Any], done: Callable[[Any], object], start: Callable[..., Task]
    ) -> None:
        """Looks for copies, and then runs `work`. `start` is a worker's `queue` or its `latest`."""
        review, group_by = self._review, self._review.group_by
        edits, store = review.session.edits, review.context.library.features

        def run(task: Task) -> object:
            return work(Splitter(edits, store, group_by, task.progress))

        def end(then: Callable[..., object], outcome: object) -> None:
            self._progress.finish()
            then(outcome)

        self._progress.start(_("Looking for copies"))
        failed = partial(end, review.context.report)
        start(run, partial(end, done), failed=failed, progress=self._progress.advance)

    def _open_cell(self, line: int, position: int) -> None:
        if counts := self.counts:
            split, category = (None, *counts.annotations)[position], (None, *counts.names)[line]
            self._review.rows_chosen.emit(RowFilter(split, category))

    def _open_leaks(self) -> None:
        wanted = RowFilter(among=np.array(list(self._leaks)), title=_("Photos that leak"))
        self._review.rows_chosen.emit(wanted)


def _cell(number: int, total: int, *, lacking: bool = False) -> QTableWidgetItem:
    nothing = _("None") if lacking else "–"
    cell = QTableWidgetItem(f"{number:,}  ({percent(number / total)})" if number else nothing)
    cell.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
    if lacking:
        cell.setForeground(QColor(theme.colours().warning))
    return cell
