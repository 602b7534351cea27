"""Work off the UI thread, with its results delivered back on it, and the wording of its errors."""

import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal
from shiboken6 import isValid

from fashion_browser.errors import CancelledError, FashionBrowserError
from fashion_browser.progress import Progress
from fashion_browser.translation import _

Result = TypeVar("Result")
Failed = Callable[[Exception], object]
StageProgress = Callable[[str, int, int], None]
_Deliver = Callable[[Callable[[], object]], None]


class Task:
    """A piece of work's handle, for progress and cancelling. Once cancelled, its callbacks never run."""

    def __init__(self, deliver: _Deliver, show_progress: Progress | None) -> None:
        self._deliver = deliver
        self._show_progress = show_progress
        self.cancelled = False
        self._pending_progress: tuple[int, int] | None = None
        self._lock = threading.Lock()

    def cancel(self) -> None:
        self.cancelled = True

    def progress(self, done: int, total: int) -> None:
        """Reports progress, or raises if cancelled. Reports that outrun the UI thread are merged."""
        if self.cancelled:
            raise CancelledError
        with self._lock:
            waiting, self._pending_progress = self._pending_progress, (done, total)
        if waiting is None:
            self.post(self._flush_progress)

    def stages(self, show: StageProgress) -> StageProgress:
        """Returns a function like `progress`, for work in named stages."""

        def report(stage: str, done: int, total: int) -> None:
            self._show_progress = partial(show, stage)
            self.progress(done, total)

        return report

    def post(self, callback: Callable[..., object], *arguments: Any) -> None:
        """Calls `callback` on the UI thread."""
        self._deliver(lambda: self.cancelled or callback(*arguments))

    def _flush_progress(self) -> None:
        with self._lock:
            report, self._pending_progress = self._pending_progress, None
        if report and self._show_progress:
            self._show_progress(*report)


class Worker:
    """One thread that runs its tasks in order. Call it from the UI thread only."""

    def __init__(self, deliver: _Deliver, report: Failed) -> None:
        self._deliver = deliver
        self._report = report
        self._thread = ThreadPoolExecutor(1, "ui-worker")
        self._latest: Task | None = None
        self._newest: Future[None] | None = None
        self._unfinished = 0
        self._closed = False

    @property
    def busy(self) -> bool:
        """True until every task has ended and its callbacks have run."""
        return self._unfinished > 0

    @property
    def working(self) -> bool:
        """True until every task has ended, whether or not its callbacks will ever run."""
        return self._newest is not None and not self._newest.done()

    def latest(
        self,
        work: Callable[[Task], Result],
        done: Callable[[Result], object] | None = None,
        *,
        failed: Failed | None = None,
        progress: Progress | None = None,
    ) -> Task:
        """Runs `work` in place of the previous `latest` task. Closing the window cancels it."""
        self.cancel()
        self._latest = self.queue(work, done, failed=failed, progress=progress)
        return self._latest

    def queue(
        self,
        work: Callable[[Task], Result],
        done: Callable[[Result], object] | None = None,
        *,
        failed: Failed | None = None,
        progress: Progress | None = None,
    ) -> Task:
        """Runs `work` to its end even if the window closes. Errors go to `failed`, or else to the user."""
        task = Task(self._deliver, progress)
        if not self._closed:
            self._unfinished += 1
            self._newest = self._thread.submit(self._run, task, work, done, failed or self._report)
        return task

    def cancel(self) -> None:
        """Cancels the `latest` task."""
        if self._latest:
            self._latest.cancel()

    def close(self) -> None:
        """Cancels the `latest` task, and waits for the rest."""
        self._closed = True
        self.cancel()
        self._thread.shutdown()

    def _run(
        self, task: Task, work: Callable[[Task], Any], done: Callable[[Any], object] | None, failed: Failed
    ) -> None:
        try:
            if not task.cancelled:
                result = work(task)
                if done:
                    task.post(done, result)
        except CancelledError:
            pass
        except Exception as error:
            task.post(failed, error)
        finally:
            self._deliver(self._count_finished)

    def _count_finished(self) -> None:
        self._unfinished -= 1


class WorkerPool(QObject):
    """Makes workers, and ends them all together."""

    _posted = Signal(object)

    def __init__(self, report: Failed, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._report = report
        self._workers: dict[Worker, QObject] = {}
        self._closed = False
        self._posted.connect(self._call, Qt.ConnectionType.QueuedConnection)

    @property
    def busy(self) -> bool:
        return any(worker.busy and isValid(owner) for worker, owner in self._workers.items())

    def worker(self, owner: QObject) -> Worker:
        """Returns a new worker, whose callbacks stop when `owner` is deleted."""
        for old, old_owner in list(self._workers.items()):
            if not (isValid(old_owner) or old.working):
                old.close()
                del self._workers[old]
        worker = Worker(partial(self._post, owner), self._report)
        self._workers[worker] = owner
        return worker

    def close(self) -> None:
        self._closed = True
        workers = list(self._workers)
        for worker in workers:
            worker.cancel()
        for worker in workers:
            worker.close()

    def _post(self, owner: QObject, callback: Callable[[], object]) -> None:
        self._posted.emit(lambda: isValid(owner) and callback())

    def _call(self, callback: Callable[[], object]) -> None:
        if not self._closed:
            callback()


def report_fault(error: BaseException) -> None:
    sys.excepthook(type(error), error, error.__traceback__)


def plain_sentence(error: BaseException) -> str | None:
    """Returns a sentence for an expected error, or None for a fault in the program."""
    if isinstance(error, FashionBrowserError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        cause = f"{error.strerror} ({error.filename})" if error.filename else error.strerror
        return _("{cause}; check that the drive is there, has room and may be written to.", cause=cause)
    return None


def sentence_for(error: BaseException) -> str:
    """Returns a sentence for any error, to show in place. A fault in the program is also reported."""
    if sentence := plain_sentence(error):
        return sentence
    report_fault(error)
    return _("Something unexpected went wrong; try again.")
