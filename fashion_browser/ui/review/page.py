"""The Review page: opening a dataset, and the menus that act on it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from PySide6.QtCore import QMimeData
from PySide6.QtWidgets import QPushButton, QStackedWidget

from fashion_browser.curation.edits.corrections import corrected
from fashion_browser.curation.edits.session import ReviewSession
from fashion_browser.datasets.load import load_dataset
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.errors import DatasetError
from fashion_browser.imaging.formats import PHOTO_SUFFIXES
from fashion_browser.ui import dialogs
from fashion_browser.ui.context import AppContext, plain_sentence
from fashion_browser.ui.datasets.reading_dialog import ReadingDialog
from fashion_browser.ui.page import Menus, Page, dropped_paths
from fashion_browser.ui.review.actions import KEYS, ReviewActions
from fashion_browser.ui.review.export_dialog import ExportDialog
from fashion_browser.ui.review.workbench import Workbench
from fashion_browser.ui.widgets import EmptyState, button, column

_TITLE = "Find the wrong labels in a dataset"
_INVITATION = (
    "Drop a dataset here: a sheet of labels, a COCO file, DeepFashion, or a folder with one folder a class. "
    "Its files are never changed."
)
_STORED_OPTIONS = TypeAdapter(ReadOptions)
_LABEL_FILES = (".csv", ".tsv", ".xlsx", ".json")


@dataclass(frozen=True)
class _Request:
    source: Path | None = None  # None for the tags that the user has given photos in the library.
    options: ReadOptions = field(default_factory=ReadOptions)


class ReviewPage(Page):
    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self.bench: Workbench | None = None
        self._request = _Request()  # The open dataset's, or else the last one that failed.
        self._worker = context.worker(self)
        self._reread = button("How to read it…", self.choose_reading, icon="table")
        self.welcome = EmptyState("check-square-offset", _TITLE, "", *self._ways_in(), self._reread)
        self._opening = EmptyState("hourglass", "Reading the dataset…", "", button("Cancel", self._settle))
        self._stack = QStackedWidget()
        for widget in (self.welcome, self._opening):
            self._stack.addWidget(widget)
        self.setLayout(column(self._stack))
        self.commands = ReviewActions(self)
        self._openers = (
            self.action("Open a dataset folder…", self._choose_folder, "Ctrl+Shift+O"),
            self.action("Open a label file…", self._choose_file, "Ctrl+O"),
            self.action("Review my tags", self.open_tags),
        )
        self._reading = self.action("How the dataset is read…", self.choose_reading)
        self._with_dataset = (
            self.action("Export the corrected dataset…", self.export, "Ctrl+E"),
            self.action("Train on this", self.train, "Ctrl+T"),
            self.action("Close the dataset", self.close_dataset),
        )
        self.close_dataset()

    def menus(self) -> Menus:
        return {"file": [*self._openers, None, self._reading, *self._with_dataset], **self.commands.menus}

    def keys(self) -> Sequence[tuple[str, str]]:
        return KEYS

    def open(self, subject: Path) -> None:
        self._read(_Request(subject))

    def open_tags(self) -> None:
        self._read(_Request())

    def choose_reading(self) -> None:
        if source := self._request.source:
            dataset = self.bench.review.session.source if self.bench else None
            dialog = ReadingDialog(self, self.context, source, self._request.options, dataset)
            dialog.accepted.connect(lambda: self._read(_Request(source, dialog.panel.options)))
            dialog.open()

    def export(self) -> None:
        if self.bench:
            ExportDialog(self, self.bench.review).open()

    def train(self) -> None:
        if self.bench:
            source, changes = self.bench.review.session.source, self.bench.review.session.changes
            self._worker.queue(
                lambda _: corrected(source, changes), lambda done: self.context.open_in("train", done)
            )

    def close_dataset(self) -> None:
        self._set_bench(None)

    def can_drop(self, mime: QMimeData) -> bool:
        # A photo dragged out of the page's own grid and let go is no request for another dataset.
        paths = dropped_paths(mime)
        return bool(paths) and paths[0].suffix.lower() not in PHOTO_SUFFIXES

    def drop(self, mime: QMimeData) -> None:
        self.open(dropped_paths(mime)[0])

    def save_state(self) -> dict[str, Any]:
        if not self.bench:
            return {}
        source, options = self._request.source, self._request.options
        return {
            "source": source and str(source.absolute()),
            "options": _STORED_OPTIONS.dump_python(options, mode="json", exclude_defaults=True),
            "view": self.bench.tabs.currentIndex(),
        }

    def restore_state(self, state: dict[str, Any]) -> None:
        if "source" in state:
            source, options = state["source"], _STORED_OPTIONS.validate_python(state.get("options", {}))
            self._read(_Request(source and Path(source), options), state.get("view", 0))

    def closing_warning(self) -> str | None:
        if self.bench and self.bench.review.save_failed:
            return "The last label edits couldn't be saved, and will be lost."
        return None

    def shut_down(self) -> None:
        if self.bench:
            self.bench.shut_down()

    def _ways_in(self) -> list[QPushButton]:
        demo = self.context.demo
        ways = [
            button("Open a folder…", self._choose_folder, "" if demo else "primary", "folder-open"),
            button("Open a label file…", self._choose_file, icon="file-text"),
        ]
        if demo:
            return [button("Open the demo dataset", lambda: self.open(demo.dataset), "primary"), *ways]
        return [*ways, button("Use my tags", self.open_tags, icon="tag")]

    def _choose_folder(self) -> None:
        if folder := dialogs.choose_folder(self, "Open a dataset"):
            self.open(folder)

    def _choose_file(self) -> None:
        if file := dialogs.choose_label_file(self):
            self.open(file)

    def _read(self, request: _Request, view: int = 0) -> None:
        library, saving = self.context.library, self.bench and self.bench.review.session

        def read(_: object) -> ReviewSession:
            if saving:  # The same dataset may be opened again, and must find every edit.
                saving.save()
            if request.source:
                return ReviewSession(load_dataset(request.source, request.options), library)
            if not library.tags.tagged_count():
                raise DatasetError("None of your photos has a tag of your own; tag some on the Browse page.")
            return ReviewSession(library.tags.dataset(), library)

        self._opening.text.setText(str(request.source or ""))
        self._stack.setCurrentWidget(self._opening)
        self.commands.attach(None)
        self._worker.latest(
            read,
            lambda session: self._begin(request, session, view),
            failed=lambda e: self._refuse(request, e),
        )

    def _begin(self, request: _Request, session: ReviewSession, view: int) -> None:
        self._request, bench = request, Workbench(self.context, session, self.export, self.train)
        self._set_bench(bench)
        bench.show_view(view if view in range(bench.tabs.count()) else 0)

    def _refuse(self, request: _Request, error: Exception) -> None:
        self._settle()
        if self.bench is None and (sentence := plain_sentence(error)):
            self._request, source = request, request.source
            self.welcome.set_message("That dataset can't be opened", sentence)
            self._reread.setVisible(bool(source and source.suffix.lower() in _LABEL_FILES))
        else:
            self.context.report(error)

    def _set_bench(self, bench: Workbench | None) -> None:
        if self.bench:
            self.bench.shut_down()
            self._stack.removeWidget(self.bench)
            self.bench.deleteLater()
        self.bench = bench
        if bench:
            self._stack.addWidget(bench)
        demo = " The demo's dataset is drawn, and has errors planted in it." if self.context.demo else ""
        self.welcome.set_message(_TITLE, _INVITATION + demo)
        self._reread.hide()
        self._reading.setEnabled(bool(bench and self._request.source))
        for action in self._with_dataset:
            action.setEnabled(bench is not None)
        self._settle()

    def _settle(self) -> None:
        """Shows what is open, and stops opening anything else."""
        self._worker.cancel()
        self._stack.setCurrentWidget(self.bench or self.welcome)
        self.commands.attach(self.bench)
