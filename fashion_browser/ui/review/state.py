"""The state that the tabs of an open review share, and their base class."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from fashion_browser.curation.audit.findings import Audit
from fashion_browser.curation.audit.run import AuditRun
from fashion_browser.curation.edits.changes import Change, Edit
from fashion_browser.curation.edits.session import ReviewSession
from fashion_browser.curation.opening import SavedSetup, Setup
from fashion_browser.curation.review.queue import ReviewQueue
from fashion_browser.curation.review.search import PictureSearch, TextIndex
from fashion_browser.errors import BackboneMissingError, FashionBrowserError
from fashion_browser.translation import _
from fashion_browser.ui.page import AppContext
from fashion_browser.ui.tasks import Task
from fashion_browser.ui.widgets import ProgressStrip

_Result = TypeVar("_Result")
_LARGE = 1000  # Rows. Fewer are edited within a few frames.


class OpenReview(QObject):
    """Runs a dataset's audit, and makes and saves its edits. The tabs talk through its signals."""

    edited = Signal(object)  # The Edit that was made or undone.
    restored = Signal(object)  # After `edited`, for an undo or a redo.
    audited = Signal()
    status_changed = Signal()  # `checking` or `applying` has changed.
    setup_changed = Signal()
    rows_chosen = Signal(object)  # A RowFilter, for the Photos tab.
    photo_requested = Signal(int)  # A row, to open there.
    closed = Signal()  # Whatever loads pictures must stop.
    _save_wanted = Signal()  # From any thread.

    def __init__(
        self,
        context: AppContext,
        session: ReviewSession,
        saved: SavedSetup | None,
        setup: Setup,
        group_by: str | None,
    ) -> None:
        """`saved` is None for a dataset that has no files. `group_by` is the set-up's column, or a guess."""
        super().__init__()
        self.context, self.session, self.setup, self.group_by = context, session, setup, group_by
        self._saved_setup = saved
        self.applying = 0  # Large edits that a worker is making. Meanwhile the session must only be read.
        self.queue: ReviewQueue | None = None
        self.texts = TextIndex(session.source)
        self.pictures: PictureSearch | None = None  # Of the photos that the last audit had.
        self.checking = self.save_failed = False
        self.complete = False  # The queue covers every photo.
        self.progress = ProgressStrip(_("Stop"))
        self.progress.cancelled.connect(self.stop)
        self._auditor, self._saver = context.worker(self), context.worker(self)
        self._editor, self._thumbnailer = context.worker(self), context.worker(self)
        self._save_wanted.connect(self._save)
        session.request_save = self._save_wanted.emit
        self._remember_pictures()

    def check(self) -> None:
        """Analyses the remaining photos, and audits the labels as they stand."""
        session, model, store = self.session, self.context.model, self.context.library.features
        group_by = self.setup.options.group_by

        def work(task: Task) -> None:
            def show(audit: Audit, then: Callable[..., object] = self._set_queue) -> None:
                task.post(then, ReviewQueue(audit), PictureSearch(run.features, model, store))

            run = AuditRun(session.source, model, store, lambda: session.edits, group_by)
            if run.unanalysed:
                task.post(self.progress.start, _("Analysing photos"))
            try:
                for audit in run.analyse_with_audits(task.progress):
                    show(audit)
            except BackboneMissingError:
                show(run.audit())
                raise
            task.post(self.progress.start, _("Checking labels"))
            show(run.audit(task.progress), self._finish)

        self.progress.start(_("Checking labels"))
        self.checking = True
        self.status_changed.emit()
        self._auditor.latest(work, failed=self._fail, progress=self.progress.advance)

    def stop(self) -> None:
        self._auditor.cancel()
        self.progress.finish()
        self.checking = False
        self.status_changed.emit()

    def close(self) -> None:
        self.stop()
        self.closed.emit()

    def set_up(self, **changes: Any) -> None:
        """Changes and saves fields of the set-up."""
        setup = self.setup = replace(self.setup, **changes)
        if saved := self._saved_setup:
            self._saver.queue(lambda task: saved.save(setup))
        self.setup_changed.emit()

    def choose_group(self, column: str) -> None:
        self.group_by = column or None
        self.set_up(options=replace(self.setup.options, group_by=column))

    def edit(self, changes: Mapping[int, Change], *, notify: bool = False) -> None:
        if changes:
            self.apply(partial(self.session.edit, changes), len(changes), notify=notify)

    def apply(
        self,
        make: Callable[[], Edit | None],
        size: int,
        then: Callable[[Edit], object] | None = None,
        *,
        notify: bool = False,
    ) -> None:
        """Has the session make an edit of about `size` rows, announces it, and calls `then` with it."""

        def work() -> Edit | None:
            if (edit := make()) and self.queue:
                self.queue.refresh(self.session, edit.rows)
            return edit

        def finish(edit: Edit | None) -> None:
            if edit:
                self.edited.emit(edit)
                if notify:
                    undo = _("Undo"), lambda: self.undo() if self.session.next_undo is edit else None
                    self.context.notify(edit.title, undo)
                if then:
                    then(edit)

        self._run(work, size, finish)

    def announce(self, edit: Edit | None) -> bool:
        """Tells the tabs of a small edit that the session has made. Returns False where there was none."""
        self.apply(lambda: edit, 0)
        return edit is not None

    def undo(self) -> None:
        def finish(edit: Edit) -> None:
            self.restored.emit(edit)
            if self.complete and not self.checking and self.queue and self.queue.has_judged(edit):
                self.check()

        if edit := self.session.next_undo:
            self.apply(self.session.undo, len(edit.changes), finish)

    def redo(self) -> None:
        if edit := self.session.next_redo:
            self.apply(self.session.redo, len(edit.changes), self.restored.emit)

    def _run(self, work: Callable[[], _Result], size: int, done: Callable[[_Result], object]) -> None:
        """Does small work on the session at once, and large work on a worker, while the tabs are locked."""
        if size < _LARGE and not self.applying:
            done(work())
            return

        def run(task: Task) -> None:
            try:
                result = work()
            finally:
                task.post(self._count_applying, -1)
            task.post(done, result)
            with suppress(FashionBrowserError, OSError):  # `_save` reports it, unless the window is closing.
                self.session.save()

        self._count_applying(1)
        self._editor.queue(run)

    def _count_applying(self, more: int) -> None:
        self.applying += more
        self.status_changed.emit()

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

    def _set_queue(self, queue: ReviewQueue, pictures: PictureSearch) -> None:
        def work() -> None:
            queue.catch_up(self.session)
            self.queue, self.pictures = queue, pictures

        self._run(work, self.session.decided_count, lambda _none: self.audited.emit())

    def _finish(self, queue: ReviewQueue, pictures: PictureSearch) -> None:
        self.complete = True
        self.stop()
        self._set_queue(queue, pictures)

    def _fail(self, error: Exception) -> None:
        self.stop()
        self.context.report(error)


class Tab(QWidget):
    """One of an open review's tabs. It is kept up to date only while it is shown."""

    def __init__(self, review: OpenReview) -> None:
        super().__init__()
        self._review, self._worker = review, review.context.worker(self)
        for signal in (review.edited, review.audited):
            signal.connect(self._refresh_if_shown)

    def refresh(self) -> None:
        """Updates the tab. It is called when the tab is shown, and then after each edit and audit."""

    def take_keyboard(self) -> None:
        raise NotImplementedError

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()

    def _refresh_if_shown(self) -> None:
        if self.isVisible():
            self.refresh()
