"""Asks how and where to export a corrected dataset, and does it."""

from pathlib import Path

from PySide6.QtWidgets import QComboBox, QWidget

from fashion_browser.curation.edits.export import Exported, export_review
from fashion_browser.datasets.write import default_name, offered_formats
from fashion_browser.ui import dialogs
from fashion_browser.ui.context import plain_sentence
from fashion_browser.ui.controls.progress_strip import ProgressStrip
from fashion_browser.ui.dialogs import Dialog
from fashion_browser.ui.review.state import OpenReview
from fashion_browser.ui.widgets import Label, counted, named


class ExportDialog(Dialog):
    def __init__(self, parent: QWidget, review: OpenReview) -> None:
        self._source, self._changes = source, changes = review.session.source, review.session.changes
        formats = named(QComboBox(), "Format")
        for key, title in offered_formats(source).items():
            formats.addItem(f"{title}, as the source" if key == source.format else title, key)
        excluded = sum(map(review.session.is_excluded, changes))
        summary = f"{counted(len(changes) - excluded, 'photo')} corrected, and {excluded:,} excluded."
        heading = Label("Export the corrected dataset", "heading")
        text = Label(
            f"{summary} A list of the changes is saved beside the export. The source stays as it is.",
            wrap=True,
        )
        progress, problem = ProgressStrip(None), Label(role="danger", wrap=True)
        super().__init__(parent, "Export", heading, text, formats, progress, problem, accept="Export…")
        self.formats, self._heading, self.text, self._progress, self.problem = (
            formats,
            heading,
            text,
            progress,
            problem,
        )
        self.exported: Exported | None = None
        self._context, self._worker = review.context, review.context.worker(self)
        self.problem.hide()
        self.finished.connect(lambda: self._worker.cancel())

    def accept(self) -> None:
        source, changes, format = self._source, self._changes, self.formats.currentData()
        name = Path(default_name(source, format))
        suggestion = (
            source.source.parent if source.source else Path.home()
        ) / f"{name.stem} corrected{name.suffix}"
        kinds = f"{self.formats.currentText()} (*{name.suffix})" if name.suffix else ""
        if (out := dialogs.choose_output(self, "Export as", str(suggestion), kinds)) is None:
            return
        self._set_working(True)
        self._worker.latest(
            lambda task: export_review(source, changes, format, out, task.progress),
            self._show_result,
            failed=self._show_problem,
            progress=self._progress.advance,
        )

    def _set_working(self, working: bool) -> None:
        self.problem.hide()
        for control in (self.accept_button, self.formats):
            control.setEnabled(not working)
        if working:
            self._progress.start("Exporting")
        else:
            self._progress.finish()

    def _show_problem(self, error: Exception) -> None:
        self._set_working(False)
        if sentence := plain_sentence(error):
            self.problem.setText(sentence)
            self.problem.show()
        else:
            self._context.report(error)

    def _show_result(self, exported: Exported) -> None:
        self.exported = exported
        self._set_working(False)
        self._heading.setText("Exported")
        changes = f"{exported.change_list.name}, beside it, lists {counted(exported.changes, 'change')}."
        self.text.setText("\n\n".join((str(exported.dataset), changes, *exported.remarks)))
        for control in (self.accept_button, self.formats):
            control.hide()
        for close in self.buttons.buttons():
            close.setText("Close")
        self.adjustSize()
