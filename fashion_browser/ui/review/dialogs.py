"""The dialogs that act on a whole dataset: its export, and turning its boxes into outlines."""

from pathlib import Path

from PySide6.QtWidgets import QWidget

from fashion_browser.curation import outlining
from fashion_browser.curation.edits.changes import EXCLUDED
from fashion_browser.curation.edits.session import ReviewExport, export_review
from fashion_browser.datasets.write import default_name, offered_formats
from fashion_browser.inference.sam import weights
from fashion_browser.translation import _
from fashion_browser.ui import dialogs
from fashion_browser.ui.mending import SegmenterDownload
from fashion_browser.ui.page import plain_sentence, sentence_for
from fashion_browser.ui.review.state import OpenReview
from fashion_browser.ui.tasks import Task
from fashion_browser.ui.widgets import ProgressStrip, StatusLabel, TextLabel, choice_box, set_working
from fashion_browser.wording import plural


class ExportDialog(dialogs.Dialog):
    """Asks for a format and a destination, and exports the corrected dataset."""

    def __init__(self, parent: QWidget, review: OpenReview) -> None:
        self._corrections, source = review.session.corrections, review.session.source
        titles = {key: _(title) for key, title in offered_formats(source).items()}
        if source.format in titles:
            titles[source.format] = _("{format}, as the source").format(format=titles[source.format])
        self.formats = choice_box(_("Format"), titles)
        self._heading = TextLabel(_("Export the corrected dataset"), "heading")
        summary = _(
            "Labels changed: {changed:,}. Photos excluded: {excluded:,}. "
            "A list of the changes is saved beside the export. The source stays as it is."
        )
        excluded = sum(EXCLUDED in change for change in self._corrections.changes.values())
        changed = len(self._corrections.relabelled) - excluded
        self.text = TextLabel(summary.format(changed=changed, excluded=excluded), wrap=True)
        self._progress, self.problem = ProgressStrip(None), StatusLabel()
        content = (self._heading, self.text, self.formats, self._progress, self.problem)
        super().__init__(parent, _("Export"), *content, accept=_("Export…"))
        self.exported: ReviewExport | None = None
        self._context, self._worker = review.context, review.context.worker(self)
        self.finished.connect(lambda: self._worker.cancel())

    def accept(self) -> None:
        source, format = self._corrections.source, self.formats.currentData()
        name = Path(default_name(source, format))
        folder = source.source.parent if source.source else Path.home()
        suggestion = folder / f"{name.stem} corrected{name.suffix}"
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
        set_working(self._progress, _("Exporting") if working else None, self.accept_button, self.formats)

    def _show_problem(self, error: Exception) -> None:
        self._set_working(False)
        if sentence := plain_sentence(error):
            self.problem.say(sentence, "danger")
        else:
            self._context.report(error)

    def _show_result(self, exported: ReviewExport) -> None:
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


class OutliningDialog(dialogs.HeadedDialog):
    """Turns boxes into outlines. Each photo's are saved as they come, so it may be stopped at any time."""

    def __init__(self, review: OpenReview, parent: QWidget) -> None:
        text = _(
            "Each box that has no outline gets one, and is marked model-labelled until you confirm it. "
            "That takes a few seconds a photo. You can stop at any time, and carry on later."
        )
        self._progress, self.status = ProgressStrip(None), StatusLabel()
        content = TextLabel(text, wrap=True), self._progress, self.status
        super().__init__(parent, _("Turn all boxes into outlines"), *content, accept=_("Start"))
        self._review, self._worker = review, review.context.worker(self)
        self._count = 0
        self._problems: list[tuple[object, str]] = []
        self.finished.connect(lambda: self._worker.cancel())

    def accept(self) -> None:
        corrections, backbone_dir = self._review.session.corrections, self._review.context.model.backbone_dir

        def work(task: Task) -> bool:
            if ready := weights.is_ready(backbone_dir):
                for photo in outlining.outline_boxes(corrections, backbone_dir, task.progress):
                    task.post(self._take, photo)
            return ready

        self.accept_button.hide()
        self.buttons.buttons()[-1].setText(_("Stop"))
        self._progress.start(_("Tracing outlines"))
        self._worker.latest(work, self._finish, failed=self._fail, progress=self._progress.advance)

    def _take(self, photo: outlining.OutlinedPhoto) -> None:
        self._review.edit(changes := photo.changes(self._review.session))
        self._count += len(changes)
        if photo.problem:
            self._problems.append((photo.path, photo.problem))

    def _finish(self, ready: bool) -> None:
        context, parent = self._review.context, self.parentWidget()
        if not ready:
            download = SegmenterDownload(context, self)
            download.accepted.connect(self.accept)
            download.rejected.connect(self.reject)
            download.open()
            return
        super().accept()
        context.notify(plural("Outlined {count} box.", "Outlined {count} boxes.", self._count))
        if self._problems and parent:
            title = plural("{count} photo had a problem", "{count} photos had a problem", len(self._problems))
            dialogs.show_errors(parent, title, self._problems)

    def _fail(self, error: Exception) -> None:
        self._progress.finish()
        self.status.say(sentence_for(error), "danger")
