"""Keeps a library up to date from a background thread, for the window."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fashion_browser.errors import CancelledError, FashionBrowserError, LibraryError
from fashion_browser.library.indexing import IndexRun
from fashion_browser.library.library import Library
from fashion_browser.library.records import IndexReport, IndexStatus, SkippedFile
from fashion_browser.library.scan.watching import ScanSchedule
from fashion_browser.library.storage.paths import stored_path
from fashion_browser.translation import _
from fashion_browser.workers import lower_thread_priority

_LOOK_SECONDS = 0.5  # Between looks at the watcher and the catalog.
_CHANGE_SECONDS = 1.0


def _ignore(*arguments: object) -> None:
    """Stands in for a callback that the caller didn't give."""


class Indexer:
    """Takes requests to scan and analyse. Only `wait` and `close` block, and callbacks run on its thread.

    With no model, or one whose backbone is yet to be downloaded, it only scans.
    """

    def __init__(
        self,
        library: Library,
        on_status: Callable[[IndexStatus], None] = _ignore,
        on_change: Callable[[], None] = _ignore,
        on_report: Callable[[IndexReport], None] = _ignore,
    ) -> None:
        self._library, self._catalog = library, library.stores.catalog
        self._on_status, self._on_change, self._on_report = on_status, on_change, on_report
        self.status = IndexStatus()
        self.requests = 0  # How many have been made.
        self.requests_answered = 0  # In `on_report`: how many had been made when that run ended.
        self._thread = threading.Thread(target=self._run, name="indexer", daemon=True)
        self._signal = threading.Condition()
        # Requests, guarded by the signal.
        self._to_add: list[Path] = []
        self._to_scan: set[bytes] = set()
        self._rescan = self._update = self._replan = self._busy = False
        self._paused = self._cancelled = self._closing = False
        self._preferred: Path | None = None
        # Only the thread uses these.
        self._index_run: IndexRun | None = None
        self._revision: int | None = None
        self._taught_at: int | None = None  # The revision at which the taught tags were last looked at.
        self._next_poll = self._next_change = 0.0
        self._scanning = False

    def start(self) -> None:
        """Rescans every folder, takes up unfinished work, and watches. It doesn't undo a `cancel`."""
        with self._signal:
            if not self._cancelled:
                self.refresh()

    def refresh(self) -> None:
        """Scans and updates everything. Call it after a change of model or folders, or a download."""
        self._request(_rescan=True, _update=True, _replan=True, _cancelled=False)

    def add(self, folder: Path) -> None:
        with self._signal:
            self._request(_to_add=[*self._to_add, folder], _update=True, _replan=True, _cancelled=False)

    def prefer(self, folder: Path | None) -> None:
        """Has this folder, the one in view, analysed first."""
        with self._signal:
            self._replan |= folder != self._preferred
            self._preferred = folder

    def pause(self) -> None:
        """Stops analysing. Folders are still scanned, so that new photos show."""
        self._request(_paused=True, _replan=True)

    def resume(self) -> None:
        with self._signal:
            rescan = self._rescan or self._cancelled
            self._request(_paused=False, _update=True, _rescan=rescan, _cancelled=False)

    def cancel(self) -> None:
        """Stops until the next `add`, `refresh` or `resume`. What is done is kept."""
        self._request(
            _cancelled=True, _paused=False, _rescan=False, _update=False, _to_add=[], _to_scan=set()
        )

    def wait(self, timeout: float | None = None) -> bool:
        """Waits until it is idle or paused. Returns False if the time ran out first."""
        with self._signal:
            return self._signal.wait_for(
                lambda: self._closing or not (self._busy or self._has_work()), timeout
            )

    def close(self) -> None:
        with self._signal:
            self._closing = True
            self._signal.notify_all()
        if self._thread.is_alive():
            self._thread.join()

    def _request(self, **changes: object) -> None:
        with self._signal:
            vars(self).update(changes)
            self._busy = True
            self.requests += 1
            if not (self._thread.ident or self._closing):
                self._thread.start()
            self._signal.notify_all()

    def _has_work(self) -> bool:
        return bool(self._to_add or self._to_scan or self._rescan or (self._update and not self._paused))

    def _run(self) -> None:
        lower_thread_priority()
        self._schedule = ScanSchedule(self._catalog)
        try:
            while not self._closing:
                self._step()
                with self._signal:
                    if not self._has_work():
                        self._busy = False
                        self._signal.notify_all()
                        self._signal.wait_for(lambda: self._busy or self._closing, _LOOK_SECONDS)
        finally:
            self._schedule.close()

    def _step(self) -> None:
        error = self.status.error
        try:
            self._poll()
            if self._has_work():
                error = None
                self._work()
        except CancelledError:
            if self._closing or (self._has_work() and not self._cancelled):
                return
        except Exception as failure:
            error = str(failure)
            if not isinstance(failure, FashionBrowserError):
                logging.getLogger(__name__).exception("Indexing stopped")
                message = _("Indexing stopped unexpectedly ({cause!r}); the log has the details.")
                error = message.format(cause=failure)
            with self._signal:
                self._cancelled, self._update = True, False
        with suppress(FashionBrowserError):
            self._announce_change(at_once=self._index_run is not None)
        with self._signal:
            held, idle, requests = self._paused and self._update, not self._has_work(), self.requests
        if held:
            self._set_status(replace(self.status, stage="analysing", seconds_left=None, paused=True))
        elif idle:
            if self._index_run:
                self.requests_answered = requests
                self._on_report(self._index_run.report)
            self._index_run = None
            self._set_status(IndexStatus(paused=self._paused, error=error))

    def _work(self) -> None:
        with self._signal:
            to_add, tops, rescan = self._to_add, self._to_scan, self._rescan
            self._to_add, self._to_scan, self._rescan, self._replan = [], set(), False, False
            self._busy = True
        run = self._index_run = self._index_run or self._library.index_run(self._progress)
        for folder in to_add:
            try:
                tops.add(stored_path(self._library.folders.add(folder)))
            except LibraryError:
                raise
            except FashionBrowserError as error:  # The other folders go on.
                run.report.failed.append(SkippedFile(folder, str(error)))
        if tops := tops | set(self._catalog.roots() if rescan else ()):
            tops |= self._schedule.watch()  # Before the scan, so that no change falls between the two.
            self._scanning = True
            try:
                run.scan(list(tops))
            finally:
                self._scanning = False
            self._announce_change(at_once=True)
        model = self._library.model
        if self._update and not self._paused:
            if model and model.backbone.can_run:
                self._library.bring_up_to_date(run, model, first=self._preferred)
            with self._signal:
                self._update &= self._replan

    def _progress(self, status: IndexStatus) -> None:
        self._set_status(status)
        if time.monotonic() >= self._next_poll:
            self._poll()
        if self._closing or self._cancelled or (not self._scanning and (self._replan or self._to_scan)):
            raise CancelledError

    def _poll(self) -> None:
        self._next_poll = time.monotonic() + _LOOK_SECONDS
        self._announce_change()
        tops = self._schedule.due()
        if not self._index_run and self._library.model and self._taught_at != self._revision:
            self._taught_at, outdated = self._revision, self._library.teaching.is_outdated()
            with self._signal:
                self._update |= outdated and not self._cancelled
        with self._signal:
            if tops and not self._cancelled:
                self._to_scan |= tops
                self._update = self._replan = True

    def _announce_change(self, *, at_once: bool = False) -> None:
        due = at_once or time.monotonic() >= self._next_change
        if due and (now := self._library.revision()) != self._revision:
            self._revision, self._next_change = now, time.monotonic() + _CHANGE_SECONDS
            self._on_change()

    def _set_status(self, status: IndexStatus) -> None:
        if status != self.status:
            self.status = status
            self._on_status(status)
