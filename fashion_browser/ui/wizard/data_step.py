"""Step 1: opening a dataset, and seeing what is in it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QHeaderView, QStackedWidget, QTableWidgetItem, QWidget

from fashion_browser.curation.opening import DatasetRequest, OpenedDataset, save_grouping
from fashion_browser.curation.training import ClassChoices, Classes, TrainingData, require_learnable
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.descriptions import FEWEST_DESCRIPTIONS
from fashion_browser.datasets.formats import FORMATS
from fashion_browser.datasets.values import Problem
from fashion_browser.errors import TrainingError
from fashion_browser.translation import _
from fashion_browser.ui import dialogs, theme, widgets
from fashion_browser.ui.charts import DistributionChart
from fashion_browser.ui.datasets import DatasetOpener, LabelledPhotos, ReadingPanel
from fashion_browser.ui.grid import ThumbnailGrid
from fashion_browser.ui.page import AppContext
from fashion_browser.ui.thumbnails import PathSource
from fashion_browser.ui.widgets import ElidedLabel, TextLabel, button, column, row, tabbed, text_table
from fashion_browser.wording import box_count, class_text, photo_count, plural


class ClassesPanel(QWidget):
    """The class distribution, in which classes are left out and merged."""

    changed = Signal()  # `choices` has changed.

    def __init__(self) -> None:
        super().__init__()
        theme.set_role(self, "panel")
        self.setFixedWidth(380)
        self.choices = ClassChoices()
        self.listed: Classes | None = None
        self._title, self.imbalance = TextLabel(role="heading"), TextLabel(role="muted", wrap=True)
        hint = _("Untick a class to leave it out. Select several, with Ctrl or Shift, to merge them.")
        self.chart, self._hint = DistributionChart(), TextLabel(hint, "caption", wrap=True)
        self.merge_button = button("", self.merge_selected)
        self.undo_button = button(_("Undo the merges"), lambda: self._choose(renames={}), "link")
        buttons = row(self.merge_button, None, self.undo_button)
        content = (self._title, self.imbalance, 4, self.chart, self._hint, buttons)
        self.setLayout(column(*content, spacing=4, margin=14))
        self.chart.itemChanged.connect(self._take_ticks)
        self.chart.itemSelectionChanged.connect(self._offer_merge)

    def show_classes(self, classes: Classes) -> None:
        self.listed = classes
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
        if not (self.listed and self.listed.editable and (indices := self.chart.selected())):
            return
        chosen = [self.listed.names[index] for index in indices]
        title = _("Merge classes") if len(chosen) > 1 else _("Rename the class")
        if typed := dialogs.ask_text(self, title, _("The new name:"), class_text(chosen[0])):
            self.choices = self.choices.merging(chosen, typed, self.listed.names)
            self.changed.emit()

    def _take_ticks(self) -> None:
        if self.listed:
            self._choose(left_out=frozenset(self.listed.names[index] for index in self.chart.unchecked()))

    def _choose(self, **changes: Any) -> None:
        self.choices = replace(self.choices, **changes)
        self.changed.emit()

    def _offer_merge(self) -> None:
        chosen = len(self.chart.selectedItems())
        self.merge_button.setText(_("Rename…") if chosen == 1 else _("Merge…"))
        self.merge_button.setEnabled(chosen > 0)


class DescriptionsPanel(QWidget):
    """Shows what is read from a dataset's descriptions."""

    def __init__(self) -> None:
        super().__init__()
        self.learn = QCheckBox(_("Learn tags from the descriptions"))
        text = _(
            "A word is learned if {least} or more different descriptions have it, and no column "
            "gives it already. Denials such as “no hood” are understood."
        )
        rule = TextLabel(text.format(least=FEWEST_DESCRIPTIONS), "caption", wrap=True)
        headings = [_("Description"), _("Learned"), _("Read, but not learned")]
        self.table = table = text_table(_("What is read from some descriptions"), headings, 190, stretched=0)
        table.setEditTriggers(table.EditTrigger.NoEditTriggers)
        table.setSelectionMode(table.SelectionMode.NoSelection)
        table.setVerticalScrollMode(table.ScrollMode.ScrollPerPixel)
        table.setShowGrid(True)
        table.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        table.horizontalHeader().sectionResized.connect(table.resizeRowsToContents)
        self.setLayout(column(8, self.learn, rule, table, spacing=6))

    def show_examples(self, rows: list[tuple[str, str, str]]) -> None:
        self.table.setRowCount(len(rows))
        for line, texts in enumerate(rows):
            for position, text in enumerate(texts):
                self.table.setItem(line, position, QTableWidgetItem(text))


_SAMPLE_PHOTOS, _SAMPLE_DESCRIPTIONS = 60, 30
_LONGEST_DESCRIPTION = 600


class _Preview:
    """A dataset as the user has set it up, and all that the step shows of it. Make it off the UI thread."""

    def __init__(self, data: TrainingData, choices: ClassChoices, corrected: bool, learn: bool) -> None:
        self.classes = choices.apply(data.dataset(corrected=corrected, described=learn))
        self.edit_count = len(data.edits.changes) if data.edits else 0
        self.photos = LabelledPhotos(self.classes.kept, _sample_rows(self.classes.kept))
        self.summary = _describe(self.classes.kept)
        described = data.described(corrected)
        self.descriptions_note = described.sentence if described and learn else ""
        self.examples: list[tuple[str, str, str]] = []  # Each with the words learned from it, and the rest.
        if described:
            for index in described.examples(_SAMPLE_DESCRIPTIONS):
                text = widgets.shortened(described.texts[index], _LONGEST_DESCRIPTION)
                self.examples.append((text, *described.read_from(index)))


class DataStep(QStackedWidget):
    changed = Signal()  # `dataset` has changed.

    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._worker, self._writer = context.worker(self), context.worker(self)
        self._problem = ""  # The set-up names a column that is gone.
        self._library = context.library
        self._data: TrainingData | None = None
        self.dataset: Dataset | None = None  # As the user has set it up, and only if it can be trained on.
        invitation = _(
            "Drop labelled photos here: a folder with one folder a class, a sheet of labels, COCO, YOLO "
            "or DeepFashion. Your files are never changed."
        )
        title = _("Train a model on your own labels")
        self.opener = DatasetOpener(context, "graduation-cap", title, invitation)
        self._name, self.summary = ElidedLabel(role="heading"), ElidedLabel(role="muted")
        self.remarks, self.corrected = widgets.StatusLabel(), QCheckBox()
        self.grid = ThumbnailGrid(_("Some of the dataset's photos"), size=128, caption_lines=2)
        self.reading, self.classes = ReadingPanel(self.opener), ClassesPanel()
        self.skipped, self.descriptions = dialogs.ErrorList(_("Skipped rows")), DescriptionsPanel()
        pages = {
            self.grid: _("Photos"),
            widgets.scrolling(self.reading): _("How it is read"),
            self.skipped: "",
            self.descriptions: _("Descriptions"),
        }
        self.tabs = tabbed(_("About the dataset"), pages)
        another = button(_("Choose another…"), self.opener.stop)
        heading = row(column(self._name, self.summary, spacing=2), another)
        overview = column(heading, self.corrected, self.remarks, self.tabs, spacing=6, margin=14)
        self._overview = widgets.container(row(overview, self.classes, spacing=0))
        for screen in (self.opener, self._overview):
            self.addWidget(screen)
        self.opener.started.connect(self._close)
        self.opener.stopped.connect(self._close)
        self.opener.opened.connect(self._show_opened)
        self.reading.changed.connect(self._forget)
        self.classes.changed.connect(self._refresh)
        for box in (self.corrected, self.descriptions.learn):
            box.setChecked(True)
            box.toggled.connect(self._refresh)
        self.classes.chart.bar_clicked.connect(self._show_class)

    @property
    def is_empty(self) -> bool:
        return self.currentWidget() is self.opener and self.opener.currentWidget() is self.opener.welcome

    def open(self, subject: Path | Dataset) -> None:
        if isinstance(subject, Path):
            self.opener.open(subject)
        else:
            self.opener.reset()
            self.opener.started.emit()
            # The notes count the blanks of the files, and Review may have filled them.
            self._show_opened(OpenedDataset(DatasetRequest(), replace(subject, notes=())))

    def keep_together(self, heading: str) -> None:
        """Saves the column to split by, or "" for none, in the dataset's set-up."""
        self.reading.set_options(group_by=heading)
        if self.dataset is not None and (source := self.dataset.source):
            self._writer.queue(lambda task: save_grouping(source, self._library, heading))

    def shut_down(self) -> None:
        self.grid.shut_down()

    def _close(self) -> None:
        self._forget()
        self.setCurrentWidget(self.opener)
        self.tabs.setCurrentWidget(self.grid)

    def _forget(self) -> None:
        self._worker.cancel()
        self._data = None
        self._set_dataset(None)

    def _show_opened(self, opened: OpenedDataset) -> None:
        self._problem, dataset, source = opened.problem, opened.dataset, opened.request.source
        problems = dataset.problems if dataset else ()
        self._name.setText(dataset.title if dataset else source.name if source else "")
        self.skipped.set_errors((_location(problem), problem.cause) for problem in problems)
        self.reading.show_opened(opened)
        self.tabs.setTabText(2, _("Skipped ({count:,})", count=len(problems)))
        for position, shown in enumerate((dataset is not None, opened.guesses, problems, False)):
            self.tabs.setTabVisible(position, bool(shown))
        self._data = None if dataset is None else TrainingData(dataset, self._library if source else None)
        self.corrected.hide()
        self.classes.choices = ClassChoices()
        self.classes.setVisible(bool(dataset and dataset.schema.categories + dataset.schema.attributes))
        self.setCurrentWidget(self._overview)
        if dataset is None:
            self.summary.setText(FORMATS[opened.guesses.format].title if opened.guesses else "")
            self.remarks.say(opened.problem, "danger")
            self.grid.set_source(PathSource())
        self._refresh()

    def _refresh(self) -> None:
        if (data := self._data) is not None:
            choices, corrected = self.classes.choices, self.corrected.isChecked()
            learn = self.descriptions.learn.isChecked()
            self._set_dataset(None)
            self._worker.latest(lambda _task: _Preview(data, choices, corrected, learn), self._show_preview)

    def _show_preview(self, preview: _Preview) -> None:
        classes, count, note = preview.classes, preview.edit_count, preview.descriptions_note
        offer = plural(
            "Use Review's edits to {count} annotation", "Use Review's edits to {count} annotations", count
        )
        self.corrected.setText(offer)
        self.corrected.setVisible(count > 0)
        self.classes.show_classes(classes)
        self.classes.setVisible(bool(classes.names))
        self.grid.set_source(preview.photos)
        self.summary.setText(preview.summary)
        self.descriptions.show_examples(preview.examples)
        self.tabs.setTabVisible(self.tabs.indexOf(self.descriptions), bool(preview.examples))
        try:
            require_learnable(classes.kept)
        except TrainingError as error:
            self.remarks.say(f"{error} {note}".strip(), "danger")
        else:
            remarks = " ".join([self._problem, *classes.kept.notes, note]).strip()
            self.remarks.say(remarks, "warning" if self._problem else "caption")
            self._set_dataset(classes.kept)

    def _show_class(self, index: int) -> None:
        if classes := self.classes.listed:
            self.grid.set_source(LabelledPhotos(classes.merged, classes.rows_of(index)))

    def _set_dataset(self, dataset: Dataset | None) -> None:
        self.dataset = dataset
        self.changed.emit()


def _sample_rows(dataset: Dataset) -> np.ndarray:
    """Returns rows that take each class in turn, so that the rare ones are seen too."""
    shuffled = np.random.default_rng(0).permutation(len(dataset))
    by_class = shuffled[np.argsort(dataset.categories[shuffled], kind="stable")]
    classes = dataset.categories[by_class]
    turns = np.arange(len(classes)) - np.searchsorted(classes, classes)
    return by_class[np.lexsort((classes == UNKNOWN, turns))][:_SAMPLE_PHOTOS]


def _describe(dataset: Dataset) -> str:
    schema, boxes = dataset.schema, int(dataset.has_box.sum())
    blanks = len(dataset.photos) - len(np.unique(dataset.photo_of[dataset.categories != UNKNOWN]))
    facts = (
        photo_count(len(dataset.photos)),
        boxes and box_count(boxes),
        schema.categories and plural("{count} class", "{count} classes", len(schema.categories)),
        schema.categories and blanks and _("{count:,} without a category", count=blanks),
        schema.attributes and plural("{count} attribute", "{count} attributes", len(schema.attributes)),
        _("with landmarks") if dataset.has_landmarks else _("no landmarks"),
        dataset.format in FORMATS and FORMATS[dataset.format].title,
    )
    return " · ".join(fact for fact in facts if fact)


def _location(problem: Problem) -> str:
    if problem.line:
        return _("{file}, line {line}", file=problem.file.name, line=problem.line)
    return str(problem.file)
