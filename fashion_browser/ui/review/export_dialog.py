"""Asks how and where to export a corrected dataset, and does it."""

from pathlib import Path

from PySide6.QtWidgets import QComboBox, QWidget

from fashion_browser.curation.edits.annotation import EXCLUDED
from fashion_browser.curation.edits.export import Exported, export_review
from fashion_browser.datasets.write import default_name, offered_formats
from fashion_browser.translation import _
from fashion_browser.ui import dialogs
from fashion_browser.ui.context import plain_sentence
from fashion_browser.ui.controls.progress_strip import ProgressStrip
from fashion_browser.ui.dialogs import Dialog
from fashion_browser.ui.review.state import OpenReview
from fashion_browser.ui.widgets import Label, named
from fashion_browser.wording import plural


class ExportDialog(Dialog):
    def __init__(self, parent: QWidget, review: OpenReview) -> None:
        self._corrections, source = review.session.corrections, review.session.source
        self.formats = named(QComboBox(), _("Format"))
        for key, title in offered_formats(source).items():
            own = _("{format}, as the source").format(format=_(title))
            self.formats.addItem(own if key == source.format else _(title), key)
        self._heading = Label(_("Export the corrected dataset"), "heading")
        summary = _(
            "Labels changed: {changed:,}. Photos excluded: {excluded:,}. "
            "A list of the changes is saved beside the export. The source stays as it is."
        )
        excluded = sum(EXCLUDED in change for change in self._corrections.changes.values())
        changed = len(self._corrections.relabelled) - excluded
        self.text = Label(summary.format(changed=changed, excluded=excluded), wrap=True)
        self._progress, self.problem = ProgressStrip(None), Label(role="danger", wrap=True)
        content = (self._heading, self.text, self.formats, self._progress, self.problem)
        super().__init__(parent, _("Export"), *content, accept=_("Export…"))
        self.exported: Exported | None = None
        self._context, self._worker = review.context, review.context.worker(self)
        self.problem.hide()
        self.finished.connect(lambda: self._worker.cancel())

    def accept(self) -> None:
        source, format = self._corrections.source, self.formats.currentData()
        name = Path(default_name(source, format))
        suggestion = (
            source.source.parent if source.source else Path.home()
        ) / f"{name.stem} corrected{name.suffix}"
        kinds = f"{self.formats.currentText()} (*{name.suffix})" if name.suffix else ""
        if (out := dialogs.choose_output(self, _("Export as"), str(suggestion), kinds)) is None:
            return
        self._set_working(True)
        self._worker.latest(
            lambda task: export_review(self._corrections, format, out, task.progress),
            self._show_result,
            failed=self._show_problem,
            progress=self._progress.advance,
        )

    def _set_working(self, working: bool) -> None:
        self.problem.hide()
        for control in (self.accept_button, self.formats):
            control.setEnabled(not working)
        if working:
            self._progress.start(_("Exporting"))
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
        self._heading.setText(_("Exported"))
        changes = plural(
            "{name}, beside it, lists {count} change.",
            "{name}, beside it, lists {count} changes.",
            exported.changes,
            name=exported.change_list.name,
        )
        self.text.setText("\n\n".join((str(exported.dataset), changes, *exported.remarks)))
        for control in (self.accept_button, self.formats):
            control.hide()
        for close in self.buttons.buttons():
            close.setText(_("Close"))
        self.adjustSize()
