"""Step 1: opening a dataset, and seeing what is in it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QPushButton, QStackedWidget, QTabWidget

from fashion_browser.curation.training_input import require_learnable
from fashion_browser.datasets.classes import leave_out, merge_classes
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.load import FORMAT_TITLES, guess_reading, load_dataset
from fashion_browser.datasets.options import Guesses, ReadOptions
from fashion_browser.datasets.problems import Problem
from fashion_browser.errors import DatasetError, TrainingError
from fashion_browser.ui import dialogs
from fashion_browser.ui.context import AppContext, sentence_for
from fashion_browser.ui.controls.error_list import ErrorList
from fashion_browser.ui.datasets.reading import ReadingPanel
from fashion_browser.ui.grid.source import PathSource
from fashion_browser.ui.grid.view import ThumbnailGrid
from fashion_browser.ui.widgets import (
    ElidedLabel,
    EmptyState,
    StatusLabel,
    button,
    column,
    container,
    counted,
    named,
    row,
)
from fashion_browser.ui.wizard.classes import ClassesPanel
from fashion_browser.ui.wizard.samples import LabelledPhotos, sample_rows

_TITLE = "Train a model on your own labels"
_INVITATION = (
    "Drop labelled photos here: a folder with one folder a class, a sheet of labels, a COCO file, "
    "or DeepFashion. Your files are never changed."
)
_NO_TAGS = "None of your photos has a tag of your own yet; tag some on the Browse page first."


@dataclass(frozen=True)
class _Reading:
    dataset: Dataset | None  # None for a sheet that won't load until its columns or encoding are set.
    guesses: Guesses | None = None  # None where the labels don't come from files.
    problem: str = ""


class DataStep(QStackedWidget):
    opening = Signal()
    changed = Signal()

    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self._context = context
        self._worker = context.worker(self)
        self._source: Path | None = None
        self._read: Dataset | None = None
        self.dataset: Dataset | None = None  # As the user has set it up, and only if it can be trained on.
        self.welcome = EmptyState("graduation-cap", _TITLE, _INVITATION, *self._ways_in())
        self._waiting = EmptyState(
            "hourglass", "Reading the dataset…", "", button("Cancel", self.close_dataset)
        )
        self._name, self.summary = ElidedLabel(role="heading"), ElidedLabel(role="muted")
        self.remarks = StatusLabel()
        self.grid = ThumbnailGrid("Some of the dataset's photos", size=128, caption_lines=2)
        self.reading, self.skipped, self.classes = ReadingPanel(), ErrorList("Skipped rows"), ClassesPanel()
        self.tabs = named(QTabWidget(), "About the dataset")
        self.tabs.tabBar().setAccessibleName("About the dataset")
        for widget, title in ((self.grid, "Photos"), (self.reading, "How it is read"), (self.skipped, "")):
            self.tabs.addTab(widget, title)
        heading = row(
            column(self._name, self.summary, spacing=2), button("Choose another…", self.close_dataset)
        )
        overview = column(heading, self.remarks, self.tabs, spacing=6, margin=14)
        self._overview = container(row(overview, self.classes, spacing=0))
        for screen in (self.welcome, self._waiting, self._overview):
            self.addWidget(screen)
        self.reading.changed.connect(self._read_source)
        self.classes.changed.connect(self._apply_classes)
        self.classes.chart.bar_clicked.connect(self._show_class)

    @property
    def is_empty(self) -> bool:
        return self.currentWidget() is self.welcome

    def choose_folder(self) -> None:
        if folder := dialogs.choose_folder(self, "Open a dataset"):
            self.open(folder)

    def choose_file(self) -> None:
        if file := dialogs.choose_label_file(self):
            self.open(file)

    def open(self, subject: Path | Dataset) -> None:
        if isinstance(subject, Path):
            self._begin(subject)
            self._read_source(ReadOptions())
        else:
            self._begin(None)
            self._show_reading(_Reading(subject))

    def open_tags(self) -> None:
        tags = self._context.library.tags

        def read() -> _Reading:
            if not tags.tagged_count():
                raise DatasetError(_NO_TAGS)
            return _Reading(tags.dataset())

        self._begin(None)
        self._load(read)

    def close_dataset(self) -> None:
        self._worker.cancel()
        self._read = None
        self.welcome.set_message(_TITLE, _INVITATION)
        self.setCurrentWidget(self.welcome)
        self._set_dataset(None)

    def shut_down(self) -> None:
        self.grid.shut_down()

    def _ways_in(self) -> list[QPushButton]:
        demo = self._context.demo
        ways = [
            button("Open a folder…", self.choose_folder, "" if demo else "primary", "folder-open"),
            button("Open a label file…", self.choose_file, icon="file-text"),
        ]
        if demo:
            return [button("Open the demo dataset", lambda: self.open(demo.dataset), "primary"), *ways]
        return [*ways, button("Use my tags", self.open_tags, icon="tag")]

    def _begin(self, source: Path | None) -> None:
        self._source = source
        self._waiting.text.setText(str(source or ""))
        self.setCurrentWidget(self._waiting)
        self.tabs.setCurrentWidget(self.grid)
        self.opening.emit()

    def _read_source(self, options: ReadOptions) -> None:
        if (source := self._source) is None:
            return

        def read() -> _Reading:
            guesses = guess_reading(source, options)
            try:
                return _Reading(load_dataset(source, options), guesses)
            except DatasetError as error:
                if not guesses.columns:
                    raise
                return _Reading(None, guesses, str(error))

        self.reading.options = options
        self._load(read)

    def _load(self, read: Callable[[], _Reading]) -> None:
        self._read = None
        self._set_dataset(None)
        self._worker.latest(lambda _: read(), self._show_reading, failed=self._refuse)

    def _refuse(self, error: Exception) -> None:
        self.close_dataset()
        self.welcome.set_message("That dataset can't be opened", sentence_for(error))

    def _show_reading(self, reading: _Reading) -> None:
        self._read = dataset = reading.dataset
        problems = dataset.problems if dataset else ()
        self._name.setText(dataset.name if dataset else self._source.name if self._source else "")
        self.skipped.set_errors((_place_of(problem), problem.cause) for problem in problems)
        self.reading.show_guesses(reading.guesses, dataset)
        self.tabs.setTabText(2, f"Skipped ({len(problems):,})")
        for position, shown in enumerate((dataset is not None, reading.guesses is not None, bool(problems))):
            self.tabs.setTabVisible(position, shown)
        self.classes.reset()
        self.classes.setVisible(bool(dataset and dataset.schema.categories + dataset.schema.attributes))
        self.setCurrentWidget(self._overview)
        if dataset is None:
            self.summary.setText(FORMAT_TITLES[reading.guesses.format] if reading.guesses else "")
            self.remarks.say(reading.problem, "danger")
            self.grid.set_source(PathSource())
        self._apply_classes()

    def _apply_classes(self) -> None:
        if (read := self._read) is None:
            return
        renames, left_out = dict(self.classes.renames), set(self.classes.left_out)

        def apply(_: object) -> tuple[Dataset, Dataset, LabelledPhotos]:
            merged = merge_classes(read, renames)
            kept = leave_out(merged, left_out)
            return merged, kept, LabelledPhotos(kept, sample_rows(kept))

        self._set_dataset(None)
        self._worker.latest(apply, lambda applied: self._show_dataset(*applied))

    def _show_dataset(self, merged: Dataset, kept: Dataset, samples: LabelledPhotos) -> None:
        self.classes.show_classes(merged, kept)
        self.grid.set_source(samples)
        facts = (
            counted(len(kept), "photo"),
            kept.schema.categories and counted(len(kept.schema.categories), "class", "classes"),
            kept.schema.attributes and counted(len(kept.schema.attributes), "attribute"),
            "landmarks" if kept.has_landmarks else "no landmarks",
            FORMAT_TITLES.get(kept.format),
        )
        self.summary.setText(" · ".join(fact for fact in facts if fact))
        self.remarks.say(" ".join(kept.notes), "caption")
        try:
            require_learnable(kept)
        except TrainingError as error:
            self.remarks.say(str(error), "danger")
        else:
            self._set_dataset(kept)

    def _show_class(self, index: int) -> None:
        if merged := self.classes.merged:
            self.grid.set_source(LabelledPhotos(merged, self.classes.rows_of(index)))

    def _set_dataset(self, dataset: Dataset | None) -> None:
        self.dataset = dataset
        self.changed.emit()


def _place_of(problem: Problem) -> str:
    return f"{problem.file.name}, line {problem.line}" if problem.line else str(problem.file)
