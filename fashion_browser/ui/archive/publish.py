"""Shows what publishing would send, and sends it once that is agreed."""

from functools import partial

from PySide6.QtWidgets import QCheckBox, QWidget

from fashion_browser.cluster.archive import publishing
from fashion_browser.cluster.archive.publishing import PublishCounts, PublishPlan
from fashion_browser.translation import _
from fashion_browser.ui import dialogs
from fashion_browser.ui.archive.menu import OpenArchive
from fashion_browser.ui.page import AppContext, sentence_for
from fashion_browser.ui.tasks import Task
from fashion_browser.ui.widgets import ProgressStrip, StatusLabel, TextLabel


class PublishDialog(dialogs.HeadedDialog):
    def __init__(self, parent: QWidget, context: AppContext, open_archive: OpenArchive) -> None:
        self.summary, self.status, self.progress = TextLabel(wrap=True), StatusLabel(), ProgressStrip(None)
        self.allow_open = QCheckBox(_("Publish although anyone can get in"))
        content = self.summary, self.allow_open, self.status, self.progress
        super().__init__(parent, _("Publish to a shared archive"), *content, accept=_("Publish"))
        self.allow_open.hide()
        self.allow_open.toggled.connect(self.accept_button.setEnabled)
        self.setMinimumWidth(540)
        self._context, self._open_archive, self._worker = context, open_archive, context.worker(self)
        self._plan: PublishPlan | None = None
        self.finished.connect(lambda: self._worker.cancel())

        def plan(task: Task) -> tuple[str, PublishPlan]:
            with open_archive() as archive:
                return archive.uri, publishing.plan(context.library, archive, task.progress)

        self._start(_("Comparing with the archive"))
        self._worker.latest(
            plan, lambda result: self._show_plan(*result), failed=self._fail, progress=self.progress.advance
        )

    def accept(self) -> None:
        if self._plan:
            self._start(_("Publishing"))
            send = partial(self._send, self._plan, self.allow_open.isChecked())
            self._worker.latest(send, self._finish, failed=self._fail, progress=self.progress.advance)

    def _send(self, plan: PublishPlan, allow_open: bool, task: Task) -> PublishCounts:
        with self._open_archive() as archive:
            return publishing.publish(plan, archive, task.progress, allow_open=allow_open)

    def _start(self, title: str) -> None:
        self.accept_button.setEnabled(False)
        self.allow_open.setEnabled(False)
        self.status.say("")
        self.progress.start(title)

    def _show_plan(self, uri: str, plan: PublishPlan) -> None:
        self._plan = plan
        self.progress.finish()
        self.heading.setText(_("Publish to {uri}").format(uri=uri))
        self.summary.setText("\n\n".join(plan.describe()))
        self.allow_open.setVisible(plan.exposed)
        self.allow_open.setEnabled(True)
        self.accept_button.setEnabled(plan.has_work and not plan.exposed)

    def _finish(self, counts: PublishCounts) -> None:
        text = _("Published: {sent:,} sent, {removed:,} removed, {unchanged:,} unchanged.")
        self._context.notify(text.format(**counts._asdict()))
        super().accept()

    def _fail(self, error: Exception) -> None:
        self.progress.finish()
        self.status.say(sentence_for(error), "danger")
        self.accept_button.setEnabled(self._plan is not None)
