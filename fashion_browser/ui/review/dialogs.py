"""The dialogs that act on a whole dataset: its export, and turning its boxes into outlines."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QWidget

from fashion_browser.curation import outlining
from fashion_browser.curation.edits.changes import EXCLUDED
from fashion_browser.curation.edits.session import ReviewExport, export_review
from fashion_browser.datasets.export import default_name, offered_formats
from fashion_browser.inference import sam
from fashion_browser.translation import _
from fashion_browser.ui import dialogs
from fashion_browser.ui.mending import SegmenterDownload
from fashion_browser.ui.page import TaskStrip
from fashion_browser.ui.review.state import OpenReview
from fashion_browser.ui.tasks import Task, plain_sentence
from fashion_browser.ui.widgets import TextLabel, choice_box
from fashion_browser.wording import plural


class ExportDialog(dialogs.TaskDialog):
    """Asks for a format and a destination, and exports the corrected dataset."""

    def __init__(self, parent: QWidget, review: OpenReview) -> None:
        self._edits, source = review.session.edits, review.session.source
        titles = offered_formats(source)
        if source.format in titles:
            titles[source.format] = _("{format}, as the source", format=titles[source.format])
        self.formats = choice_box(_("Format"), titles)
        summary = _(
            "Labels changed: {changed:,}. Photos excluded: {excluded:,}. "
            "A list of the changes is saved beside the export. The source stays as it is."
        )
        excluded = sum(EXCLUDED in change for change in self._edits.changes.values())
        changed = len(self._edits.relabelled) - excluded
        self.text = TextLabel(summary.format(changed=changed, excluded=excluded), wrap=True)
        progress = TaskStrip(review.context.worker(self.text))
        super().__init__(parent, progress, _("Export"), self.text, self.formats, accept=_("Export…"))
        self.heading.setText(_("Export the corrected dataset"))
        progress.controls = self.accept_button, self.formats
        self.exported: ReviewExport | None = None
        self._context = review.context

    def accept(self) -> None:
        source, format = self._edits.source, self.formats.currentData()
        name = Path(default_name(source, format))
        folder = source.source.parent if source.source else Path.home()
        suggestion = folder / f"{name.stem} corrected{name.suffix}"
        kinds = f"{self.formats.currentText()} (*{name.suffix})" if name.suffix else ""

        def export(out: Path, task: Task) -> ReviewExport:
            return export_review(self._edits, format, out, task.progress)

        if out := dialogs.choose_output(self, _("Export as"), str(suggestion), kinds):
            self.progress.run(_("Exporting"), partial(export, out), self._show_result, self._show_problem)

    def _show_problem(self, error: Exception) -> None:
        if sentence := plain_sentence(error):
            self.progress.status.say(sentence, "danger")
        else:
            self._context.report(error)

    def _show_result(self, exported: ReviewExport) -> None:
        self.exported = exported
        self.heading.setText(_("Exported"))
        changes = plural(
            "{name}, beside it, lists {count} change.",
            "{name}, beside it, lists {count} changes.",
            exported.changes,
            name=exported.change_list.name,
        )
        self.text.setText("\n\n".join((str(exported.dataset), changes, *exported.remarks)))
        for control in self.progress.controls:
            control.hide()
        for close in self.buttons.buttons():
            close.setText(_("Close"))
        self.adjustSize()


class OutliningDialog(dialogs.TaskDialog):
    """Turns boxes into outlines. Each photo's are saved as they come, so it may be stopped at any time."""

    def __init__(self, review: OpenReview, parent: QWidget) -> None:
        text = _(
            "Each box that has no outline gets one, and is marked model-labelled until you confirm it. "
            "That takes a few seconds a photo. You can stop at any time, and carry on later."
        )
        explanation = TextLabel(text, wrap=True)
        progress = TaskStrip(review.context.worker(explanation))
        super().__init__(parent, progress, _("Turn all boxes into outlines"), explanation, accept=_("Start"))
        self._review = review
        self._count = 0
        self._problems: list[tuple[object, str]] = []

    def accept(self) -> None:
        edits, backbone_dir = self._review.session.edits, self._review.context.model.backbone_dir

        def work(task: Task) -> bool:
            if ready := sam.is_ready(backbone_dir):
                for photo in outlining.outline_boxes(edits, backbone_dir, task.progress):
                    task.post(self._take, photo)
            return ready

        self.accept_button.hide()
        self.buttons.buttons()[-1].setText(_("Stop"))
        self.progress.run(_("Tracing outlines"), work, self._finish)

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
