"""The review that is open: what the page's views share."""

from collections.abc import Mapping

from PySide6.QtCore import QObject, Signal

from fashion_browser.curation.audit.findings import Finding
from fashion_browser.curation.audit.report import Audit
from fashion_browser.curation.audit.run import AuditRun
from fashion_browser.curation.edits.annotation import Change, PhotoLabels
from fashion_browser.curation.edits.session import Edit, ReviewSession
from fashion_browser.curation.review.queue import SuspectQueue
from fashion_browser.errors import BackboneMissingError
from fashion_browser.ui.context import AppContext
from fashion_browser.ui.controls.progress_strip import ProgressStrip
from fashion_browser.ui.tasks import Task


class OpenReview(QObject):
    edited = Signal(object)  # The Edit that was made or undone.
    restored = Signal(object)  # After `edited`, for an undo or a redo.
    audited = Signal()
    checking_changed = Signal()

    def __init__(self, context: AppContext, session: ReviewSession, parent: QObject) -> None:
        super().__init__(parent)
        self.context, self.session = context, session
        self.queue: SuspectQueue | None = None
        self.checking = self.save_failed = False
        self.complete = False  # The queue covers every photo.
        self.progress = ProgressStrip("Stop")
        self.progress.cancelled.connect(self.stop)
        self._auditor, self._saver = context.worker(self), context.worker(self)
        session.request_save = self._save

    @property
    def audit(self) -> Audit | None:
        return self.queue.audit if self.queue else None

    def check(self) -> None:
        """Analyse what hasn't been, and audit the labels as they stand."""
        session, model, store = self.session, self.context.model, self.context.library.features

        def work(task: Task) -> SuspectQueue:
            run = AuditRun(session.source, model, store, lambda: session.changes)
            if run.unanalysed:
                task.post(self.progress.start, "Analysing photos")
            try:
                for audit in run.analyse_with_audits(task.progress):
                    task.post(self._take, SuspectQueue(audit))
            except BackboneMissingError:
                task.post(self._take, SuspectQueue(run.audit()))
                raise
            task.post(self.progress.start, "Checking labels")
            return SuspectQueue(run.audit(task.progress))

        self.progress.start("Checking labels")
        self._set_checking(True)
        self._auditor.latest(work, self._finish, failed=self._fail, progress=self.progress.advance)

    def stop(self) -> None:
        self._auditor.cancel()
        self.progress.finish()
        self._set_checking(False)

    def edit(self, title: str, changes: Mapping[int, Change], finding: Finding | None = None) -> None:
        if any(changes.values()):
            self._announce(self.session.edit(title, changes, finding))

    def keep(self, finding: Finding) -> None:
        self._announce(self.session.keep(finding))

    def undo(self) -> None:
        if not (edit := self.session.undo()):
            return
        self._announce(edit)
        self.restored.emit(edit)
        if self.complete and not self.checking and self._was_judged(edit):
            self.check()

    def redo(self) -> None:
        if edit := self.session.redo():
            self._announce(edit)
            self.restored.emit(edit)

    def _save(self) -> None:
        def finish(error: Exception | None) -> None:
            self.save_failed = error is not None
            if error:
                self.context.report(error)

        self._saver.queue(lambda _: self.session.save(), finish, failed=finish)

    def _was_judged(self, undone: Edit) -> bool:
        """True where the audit saw the edit, so that the labels now back in place have no findings."""
        row = next(iter(undone.changes), None)
        if row is None or self.audit is None:
            return False
        judged = PhotoLabels.of(self.audit.dataset, row)
        return not self.audit.included[row] or all(
            judged.value(key) == new for key, new in undone.changes[row].items()
        )

    def _announce(self, edit: Edit) -> None:
        if self.queue:
            self.queue.refresh(self.session, edit.rows)
        self.edited.emit(edit)

    def _take(self, queue: SuspectQueue) -> None:
        queue.refresh(self.session, self.session.touched_rows)
        self.queue = queue
        self.audited.emit()

    def _finish(self, queue: SuspectQueue) -> None:
        self.complete = True
        self.stop()
        self._take(queue)

    def _fail(self, error: Exception) -> None:
        self.stop()
        self.context.report(error)

    def _set_checking(self, checking: bool) -> None:
        self.checking = checking
        self.checking_changed.emit()
