"""The Review page: opening a dataset, and the menus that act on it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from PySide6.QtCore import QMimeData
from PySide6.QtWidgets import QStackedWidget

from fashion_browser.curation.edits.session import ReviewSession
from fashion_browser.curation.opening import Reading, Request
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.translation import _
from fashion_browser.ui.context import AppContext, sentence_for
from fashion_browser.ui.datasets.opener import DatasetOpener
from fashion_browser.ui.datasets.reading_dialog import ReadingDialog
from fashion_browser.ui.page import Menus, Page, dropped_paths, drops_dataset
from fashion_browser.ui.review.actions import KEYS, ReviewActions
from fashion_browser.ui.review.export_dialog import ExportDialog
from fashion_browser.ui.review.workbench import VIEWS, Workbench
from fashion_browser.ui.tasks import Task
from fashion_browser.ui.widgets import button, column
from fashion_browser.wording import plural

_STORED_OPTIONS = TypeAdapter(ReadOptions)


class ReviewPage(Page):
    def __init__(self, context: AppContext) -> None:
        super().__init__(context)
        self.bench: Workbench | None = None
        self._request = Request()  # The open dataset's, or else that of the last sheet that wouldn't load.
        self._first_view = 0
        self._worker = context.worker(self)
        self._reread = button(_("How to read it…"), self.choose_reading, icon="table")
        invitation = _(
            "Drop a dataset here: a sheet of labels, COCO, YOLO, Pascal VOC, DeepFashion, or a folder with "
            "one folder a class. Its files are never changed."
        )
        if context.demo:
            invitation += "\n\n" + _("The demo's dataset is drawn, and has errors planted in it.")
        title = _("Find the wrong labels in a dataset")
        self.opener = opener = DatasetOpener(context, "check-square-offset", title, invitation, self._reread)
        self._stack = QStackedWidget()
        self._stack.addWidget(opener)
        self.setLayout(column(self._stack))
        self.commands = ReviewActions(self)
        self._openers = (
            self.action(_("Open a dataset folder…"), opener.choose_folder, "Ctrl+Shift+O"),
            self.action(_("Open a label file…"), opener.choose_file, "Ctrl+O"),
            self.action(_("Review my tags"), opener.open_tags),
        )
        self._reading = self.action(_("How the dataset is read…"), self.choose_reading)
        self._with_dataset = (
            self.action(_("Export the corrected dataset…"), self.export, "Ctrl+E"),
            self.action(_("Train on this"), self.train, "Ctrl+T"),
            self.action(_("Close the dataset"), self.close_dataset),
        )
        opener.started.connect(self._wait)
        opener.opened.connect(self._load_edits)
        opener.stopped.connect(self._settle)
        self.close_dataset()

    def menus(self) -> Menus:
        return {"file": [*self._openers, None, self._reading, *self._with_dataset], **self.commands.menus}

    def keys(self) -> Sequence[tuple[str, str]]:
        return [(_(key), _(meaning)) for key, meaning in KEYS]

    def open(self, subject: Path) -> None:
        self.opener.open(subject)

    def choose_reading(self) -> None:
        if source := self._request.source:
            dataset = self.bench.review.session.source if self.bench else None
            dialog = ReadingDialog(self, self.context, source, self._request.options, dataset)
            dialog.accepted.connect(lambda: self.opener.open(Request(source, dialog.panel.options)))
            dialog.open()

    def export(self) -> None:
        if self.bench:
            ExportDialog(self, self.bench.review).open()

    def train(self) -> None:
        if self.bench:
            corrections = self.bench.review.session.corrections
            self._worker.queue(
                lambda task: corrections.corrected(), lambda done: self.context.open_in("train", done)
            )

    def close_dataset(self) -> None:
        self._set_bench(None)

    def can_drop(self, mime: QMimeData) -> bool:
        return drops_dataset(mime)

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
            self.opener.open(Request(source and Path(source), options))
            self._first_view = state["view"] if state.get("view") in range(len(VIEWS)) else 0

    def closing_warning(self) -> str | None:
        if self.bench and self.bench.review.save_failed:
            return _("The last label edits couldn't be saved, and will be lost.")
        return None

    def shut_down(self) -> None:
        if self.bench:
            self.bench.shut_down()

    def _wait(self) -> None:
        self._first_view = 0
        self._worker.cancel()
        self._stack.setCurrentWidget(self.opener)
        self.commands.attach(None)

    def _load_edits(self, reading: Reading) -> None:
        if (dataset := reading.dataset) is None:
            self.opener.stop(reading.problem)
            if self.bench is None:
                self._request = reading.request
                self._reread.show()
            return
        library, saving = self.context.library, self.bench and self.bench.review.session

        def load(task: Task) -> ReviewSession:
            if saving:  # The same dataset may be opened again, and must find every edit.
                saving.save()
            return ReviewSession(dataset, library)

        self._worker.latest(
            load,
            lambda session: self._begin(reading.request, session),
            failed=lambda error: self.opener.stop(sentence_for(error)),
        )

    def _begin(self, request: Request, session: ReviewSession) -> None:
        self._request, bench = request, Workbench(self.context, session, self.export, self.train)
        self._set_bench(bench)
        bench.show_view(self._first_view)
        if session.unplaced:
            notice = plural(
                "{count} edit is about a photo or box that is gone. It is kept in case that returns.",
                "{count} edits are about photos or boxes that are gone. They are kept in case those return.",
                session.unplaced,
            )
            self.context.notify(notice)

    def _set_bench(self, bench: Workbench | None) -> None:
        if self.bench:
            self.bench.shut_down()
            self._stack.removeWidget(self.bench)
            self.bench.deleteLater()
        self.bench = bench
        if bench:
            self._stack.addWidget(bench)
        self._reading.setEnabled(bool(bench and self._request.source))
        for action in self._with_dataset:
            action.setEnabled(bench is not None)
        self.opener.reset()
        self._settle()

    def _settle(self, problem: str = "") -> None:
        """Shows what is open, and stops opening anything else."""
        self._worker.cancel()
        self._reread.hide()
        self._stack.setCurrentWidget(self.bench or self.opener)
        self.commands.attach(self.bench)
        if problem and self.bench:
            self.context.notify(problem, problem=True)
