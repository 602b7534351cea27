"""The state that the tabs of an open review share."""

from collections.abc import Mapping

from PySide6.QtCore import QObject, Signal

from fashion_browser.curation.audit.run import AuditRun
from fashion_browser.curation.edits.changes import Change, Edit
from fashion_browser.curation.edits.session import ReviewSession
from fashion_browser.curation.review.queue import ReviewQueue
from fashion_browser.errors import BackboneMissingError
from fashion_browser.translation import _
from fashion_browser.ui.page import AppContext
from fashion_browser.ui.tasks import Task
from fashion_browser.ui.widgets import ProgressStrip


class OpenReview(QObject):
    edited = Signal(object)  # The Edit that was made or undone.
    restored = Signal(object)  # After `edited`, for an undo or a redo.
    audited = Signal()
    checking_changed = Signal()

    def __init__(self, context: AppContext, session: ReviewSession, parent: QObject) -> None:
        super().__init__(parent)
        self.context, self.session = context, session
        self.queue: ReviewQueue | None = None
        self.checking = self.save_failed = False
        self.complete = False  # The queue covers every photo.
        self.progress = ProgressStrip(_("Stop"))
        self.progress.cancelled.connect(self.stop)
        self._auditor, self._saver = context.worker(self), context.worker(self)
        self._thumbnailer = context.worker(self)
        session.request_save = self._save
        self._remember_pictures()

    def check(self) -> None:
        """Analyses the remaining photos, and audits the labels as they stand."""
        session, model, store = self.session, self.context.model, self.context.library.features

        def work(task: Task) -> ReviewQueue:
            run = AuditRun(session.source, model, store, lambda: session.corrections)
            if run.unanalysed:
                task.post(self.progress.start, _("Analysing photos"))
            try:
                for audit in run.analyse_with_audits(task.progress):
                    task.post(self._set_queue, ReviewQueue(audit))
            except BackboneMissingError:
                task.post(self._set_queue, ReviewQueue(run.audit()))
                raise
            task.post(self.progress.start, _("Checking labels"))
            return ReviewQueue(run.audit(task.progress))

        self.progress.start(_("Checking labels"))
        self._set_checking(True)
        self._auditor.latest(work, self._finish, failed=self._fail, progress=self.progress.advance)

    def stop(self) -> None:
        self._auditor.cancel()
        self.progress.finish()
        self._set_checking(False)

    def edit(self, changes: Mapping[int, Change], *, notify: bool = False) -> None:
        if changes:
            self.announce(self.session.edit(changes), notify=notify)

    def announce(self, edit: Edit | None, *, notify: bool = False) -> bool:
        """Tells the tabs of an edit that the session has made. Returns False where there was none."""
        if edit is None:
            return False
        if self.queue:
            self.queue.refresh(self.session, edit.rows)
        self.edited.emit(edit)
        if notify:
            undo = _("Undo"), lambda: self.undo() if self.session.next_undo is edit else None
            self.context.notify(edit.title, undo)
        return True

    def undo(self) -> None:
        if edit := self.session.undo():
            self.announce(edit)
            self.restored.emit(edit)
            if self.complete and not self.checking and self.queue and self.queue.has_judged(edit):
                self.check()

    def redo(self) -> None:
        if self.announce(edit := self.session.redo()):
            self.restored.emit(edit)

    def _save(self) -> None:
        def finish(error: Exception | None) -> None:
            self.save_failed = error is not None
            if error:
                self.context.report(error)
            else:
                self._remember_pictures()

        self._saver.queue(lambda task: self.session.save(), finish, failed=finish)

    def _remember_pictures(self) -> None:
        self._thumbnailer.latest(lambda task: self.session.remember_pictures(task.progress))

    def _set_queue(self, queue: ReviewQueue) -> None:
        queue.refresh(self.session, self.session.touched_rows)
        self.queue = queue
        self.audited.emit()

    def _finish(self, queue: ReviewQueue) -> None:
        self.complete = True
        self.stop()
        self._set_queue(queue)

    def _fail(self, error: Exception) -> None:
        self.stop()
        self.context.report(error)

    def _set_checking(self, checking: bool) -> None:
        self.checking = checking
        self.checking_changed.emit()
