"""Step 1: opening a dataset, and seeing what is in it."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QStackedWidget, QWidget

from fashion_browser.curation.opening import DatasetRequest, OpenedDataset
from fashion_browser.curation.training import (
    ClassChoices,
    Classes,
    TrainingData,
    require_learnable,
    save_grouping,
)
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.formats import FORMATS
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.errors import TrainingError
from fashion_browser.translation import _
from fashion_browser.ui import dialogs, theme
from fashion_browser.ui.charts import DistributionChart
from fashion_browser.ui.datasets import DatasetOpener, ReadingPanel
from fashion_browser.ui.dialogs import ErrorList
from fashion_browser.ui.forms import tabbed
from fashion_browser.ui.grid.thumbnails import PathSource
from fashion_browser.ui.grid.view import ThumbnailGrid
from fashion_browser.ui.page import AppContext
from fashion_browser.ui.widgets import (
    ElidedLabel,
    StatusLabel,
    TextLabel,
    button,
    column,
    container,
    row,
    scrolling,
)
from fashion_browser.ui.wizard.common import LabelledPhotos, describe_dataset, problem_location, sample_rows
from fashion_browser.ui.wizard.descriptions import DescriptionsPanel, example_rows
from fashion_browser.wording import class_text, plural


class ClassesPanel(QWidget):
    """The class distribution, in which classes are left out and merged."""

    changed = Signal()  # `choices` has changed.

    def __init__(self) -> None:
        super().__init__()
        theme.set_role(self, "panel")
        self.setFixedWidth(380)
        self.choices = ClassChoices()
        self.shown: Classes | None = None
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
        if not (self.shown and self.shown.editable and (indices := self.chart.selected())):
            return
        chosen = [self.shown.names[index] for index in indices]
        title = _("Merge classes") if len(chosen) > 1 else _("Rename the class")
        if typed := dialogs.ask_text(self, title, _("The new name:"), class_text(chosen[0])):
            self.choices = self.choices.merging(chosen, typed, self.shown.names)
            self.changed.emit()

    def _take_ticks(self) -> None:
        if self.shown:
            self._choose(left_out=frozenset(self.shown.names[index] for index in self.chart.unchecked()))

    def _choose(self, **changes: Any) -> None:
        self.choices = replace(self.choices, **changes)
        self.changed.emit()

    def _offer_merge(self) -> None:
        chosen = len(self.chart.selectedItems())
        self.merge_button.setText(_("Rename…") if chosen == 1 else _("Merge…"))
        self.merge_button.setEnabled(chosen > 0)


class _Prepared(NamedTuple):
    """A dataset as the user has set it up, and what shows it. It is made off the UI thread."""

    corrections: int
    read: str  # What the descriptions give, in a sentence.
    examples: list[tuple[str, str, str]]
    classes: Classes
    samples: LabelledPhotos
    facts: str


class DataStep(QStackedWidget):
    changed = Signal()

    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._worker, self._writer = context.worker(self), context.worker(self)
        self._opened = OpenedDataset(DatasetRequest(), None)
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
        self.remarks, self.corrected = StatusLabel(), QCheckBox()
        self.grid = ThumbnailGrid(_("Some of the dataset's photos"), size=128, caption_lines=2)
        self.reading, self.classes = ReadingPanel(), ClassesPanel()
        self.skipped, self.descriptions = ErrorList(_("Skipped rows")), DescriptionsPanel()
        pages = {
            self.grid: _("Photos"),
            scrolling(self.reading): _("How it is read"),
            self.skipped: "",
            self.descriptions: _("Descriptions"),
        }
        self.tabs = tabbed(_("About the dataset"), pages)
        another = button(_("Choose another…"), self.opener.stop)
        heading = row(column(self._name, self.summary, spacing=2), another)
        overview = column(heading, self.corrected, self.remarks, self.tabs, spacing=6, margin=14)
        self._overview = container(row(overview, self.classes, spacing=0))
        for screen in (self.opener, self._overview):
            self.addWidget(screen)
        self.opener.started.connect(self._close)
        self.opener.stopped.connect(self._close)
        self.opener.opened.connect(self._show_opened)
        self.reading.changed.connect(self._read_again)
        self.classes.changed.connect(self._apply_classes)
        for box in (self.corrected, self.descriptions.learn):
            box.setChecked(True)
            box.toggled.connect(self._apply_classes)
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
        self.reading.options = replace(self.reading.options, group_by=heading)
        if self.dataset is not None and (source := self.dataset.source):
            self._writer.queue(lambda task: save_grouping(source, self._library, heading))

    def shut_down(self) -> None:
        self.grid.shut_down()

    def _close(self) -> None:
        self._forget()
        self.setCurrentWidget(self.opener)
        self.tabs.setCurrentWidget(self.grid)

    def _read_again(self, options: ReadOptions) -> None:
        self._forget()
        self.reading.options = options
        self.opener.read(replace(self._opened.request, options=options))

    def _forget(self) -> None:
        self._worker.cancel()
        self._data = None
        self._set_dataset(None)

    def _show_opened(self, opened: OpenedDataset) -> None:
        self._opened, dataset, source = opened, opened.dataset, opened.request.source
        problems = dataset.problems if dataset else ()
        self._name.setText(dataset.title if dataset else source.name if source else "")
        self.skipped.set_errors((problem_location(problem), problem.cause) for problem in problems)
        self.reading.options = opened.request.options
        self.reading.show_guesses(opened.guesses, dataset)
        self.tabs.setTabText(2, _("Skipped ({count:,})").format(count=len(problems)))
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
        self._apply_classes()

    def _apply_classes(self) -> None:
        if (data := self._data) is None:
            return
        choices, corrected = self.classes.choices, self.corrected.isChecked()
        learn = self.descriptions.learn.isChecked()

        def prepare(task: object) -> _Prepared:
            classes = choices.apply(data.dataset(corrected=corrected, described=learn))
            described, kept = data.described(corrected), classes.kept
            return _Prepared(
                corrections=len(data.corrections.changes) if data.corrections else 0,
                read=described.sentence if described and learn else "",
                examples=example_rows(described) if described else [],
                classes=classes,
                samples=LabelledPhotos(kept, sample_rows(kept)),
                facts=describe_dataset(kept),
            )

        self._set_dataset(None)
        self._worker.latest(prepare, self._show_dataset)

    def _show_dataset(self, prepared: _Prepared) -> None:
        corrections, read, examples, classes, samples, facts = prepared
        self.corrected.setText(
            plural(
                "Use Review's edits to {count} annotation",
                "Use Review's edits to {count} annotations",
                corrections,
            )
        )
        self.corrected.setVisible(corrections > 0)
        self.classes.show_classes(classes)
        self.classes.setVisible(bool(classes.names))
        self.grid.set_source(samples)
        self.summary.setText(facts)
        self.descriptions.show_examples(examples)
        self.tabs.setTabVisible(self.tabs.indexOf(self.descriptions), bool(examples))
        lost = self._opened.problem  # The set-up names a column that is gone.
        self.remarks.say(
            " ".join([lost, *classes.kept.notes, read]).strip(), "warning" if lost else "caption"
        )
        try:
            require_learnable(classes.kept)
        except TrainingError as error:
            self.remarks.say(f"{error} {read}".strip(), "danger")
        else:
            self._set_dataset(classes.kept)

    def _show_class(self, index: int) -> None:
        if classes := self.classes.shown:
            self.grid.set_source(LabelledPhotos(classes.merged, classes.rows_of(index)))

    def _set_dataset(self, dataset: Dataset | None) -> None:
        self.dataset = dataset
        self.changed.emit()
