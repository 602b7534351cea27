"""Keeps a library up to date for the window: watches its folders, and indexes on a thread of its own."""

import logging
import os
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

from fashion_browser.errors import CancelledError, FashionBrowserError, LibraryError
from fashion_browser.imaging.companions import is_sorting_folder
from fashion_browser.imaging.scan import is_library_name
from fashion_browser.library.indexing import IndexRun
from fashion_browser.library.library import Library
from fashion_browser.library.records import IndexReport, IndexStatus, SkippedFile
from fashion_browser.library.storage.catalog import Catalog
from fashion_browser.library.storage.paths import (
    SEPARATOR,
    as_path,
    is_online,
    is_within,
    reaches,
    stored_path,
)
from fashion_browser.translation import _
from fashion_browser.workers import lower_thread_priority

_LOOK_SECONDS = 0.5  # Between looks at the watcher and the catalog.
_CHANGE_SECONDS = 1.0
DRIVE_SECONDS = 3.0
_RESCAN_SECONDS = 15 * 60  # Network drives report no changes.
QUIET_SECONDS = 1.0  # A copy in progress sends a stream of events.
_LONGEST_WAIT_SECONDS = 15.0
# The systems drop events when their queues overflow, and watchdog doesn't say so. This many may do it.
FLOOD = 2000 if sys.platform == "linux" else 200
_CHANGES: list[type[events.FileSystemEvent]] = [
    *(events.FileCreatedEvent, events.FileDeletedEvent, events.FileModifiedEvent, events.FileMovedEvent),
    *(events.DirCreatedEvent, events.DirDeletedEvent, events.DirMovedEvent),
]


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
        self._library, self._catalog = library, library.data.catalog
        self._on_status, self._on_change, self._on_report = on_status, on_change, on_report
        self.status = IndexStatus()
        self.requests = 0  # How many have been made.
        self.requests_answered = 0  # In `on_report`: how many had been made when that run ended.
        self._thread = threading.Thread(target=self._run, name="indexer", daemon=True)
        self._signal = threading.Condition()
        # Requests, guarded by the signal.
        self._to_add: list[Path] = []
        self._to_scan: set[bytes] = set()
        self._rescan = False  # Every folder is to be scanned.
        self._update = False  # Photos are to be analysed.
        self._replan = False  # What is being analysed has to be listed again.
        self._busy = self._paused = self._cancelled = self._closing = False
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
        with self._request():
            self._rescan = self._update = self._replan = True
            self._cancelled = False

    def add(self, folder: Path) -> None:
        with self._request():
            self._to_add.append(folder)
            self._update = self._replan = True
            self._cancelled = False

    def prefer(self, folder: Path | None) -> None:
        """Has this folder, the one in view, analysed first."""
        with self._signal:
            self._replan |= folder != self._preferred
            self._preferred = folder

    def pause(self) -> None:
        """Stops analysing. Folders are still scanned, so that new photos show."""
        with self._request():
            self._paused = self._replan = True

    def resume(self) -> None:
        with self._request():
            self._rescan |= self._cancelled
            self._update = True
            self._paused = self._cancelled = False

    def cancel(self) -> None:
        """Stops until the next `add`, `refresh` or `resume`. What is done is kept."""
        with self._request():
            self._cancelled = True
            self._paused = self._rescan = self._update = False
            self._to_add, self._to_scan = [], set()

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

    @contextmanager
    def _request(self) -> Iterator[None]:
        """Holds the signal while a request is noted, and then wakes the thread."""
        with self._signal:
            yield
            self._busy = True
            self.requests += 1
            if not (self._thread.ident or self._closing):
                self._thread.start()
            self._signal.notify_all()

    def _has_work(self) -> bool:
        return bool(self._to_add or self._to_scan or self._rescan or (self._update and not self._paused))

    def _run(self) -> None:
        lower_thread_priority()
        with closing(Watcher(stored_path(self._catalog.folder))) as watcher:
            self._schedule = _ScanSchedule(self._catalog, watcher)
            while not self._closing:
                self._step()
                with self._signal:
                    if not self._has_work():
                        self._busy = False
                        self._signal.notify_all()
                        self._signal.wait_for(lambda: self._busy or self._closing, _LOOK_SECONDS)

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
            paused, idle, requests = self._paused and self._update, not self._has_work(), self.requests
        if paused:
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


class Watcher(events.FileSystemEventHandler):
    """Collects the folders in which the system reports changes."""

    def __init__(self, library: bytes) -> None:
        self._library = library
        self._observer = Observer()
        self._observer.start()
        self._watches: dict[bytes, ObservedWatch | None] = {}
        self._lock = threading.Lock()
        self._changed: set[bytes] = set()
        self._first = self._last = 0.0
        self._events: Counter[bytes] = Counter()  # How many each root has had in this burst.

    def close(self) -> None:
        self._observer.stop()
        self._observer.join()

    def watch(self, roots: Iterable[bytes]) -> None:
        """Watches exactly these. One that the system refuses is left to the periodic rescan."""
        wanted = set(roots)
        alive = {emitter.watch for emitter in list(self._observer.emitters) if emitter.is_alive()}
        dead = {root for root, watch in self._watches.items() if watch and watch not in alive}
        for root in (self._watches.keys() - wanted) | dead:
            if watch := self._watches.pop(root):
                with suppress(OSError, KeyError):
                    self._observer.unschedule(watch)
        with self._lock:
            self._changed |= dead & wanted
        for root in wanted - self._watches.keys():
            self._watches[root] = None
            with suppress(OSError):
                self._watches[root] = self._observer.schedule(
                    self, os.fsdecode(root), recursive=True, event_filter=_CHANGES
                )

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        for path in map(os.fsencode, filter(None, (event.src_path, event.dest_path))):
            roots = [root for root in list(self._watches) if is_within(path, root)]
            if not roots or self._is_library_file(path):
                continue
            with self._lock:
                now = time.monotonic()
                if not self._changed and now > self._first + _LONGEST_WAIT_SECONDS:
                    self._events.clear()
                    self._first = now
                self._events.update(roots)
                changed = {root for root in roots if self._events[root] >= FLOOD}
                if any(reaches(root, path) for root in roots):
                    folder = path if path in roots else path.rpartition(SEPARATOR)[0]
                    # The other file of each shot in a `RAW` or `JPG` folder lies outside it.
                    paired = folder not in roots and is_sorting_folder(as_path(folder).name)
                    changed.add(folder.rpartition(SEPARATOR)[0] if paired else folder)
                if changed:
                    self._first, self._last = self._first if self._changed else now, now
                    self._changed |= changed

    def _is_library_file(self, path: bytes) -> bool:
        inside = path.removeprefix(self._library).lstrip(SEPARATOR).partition(SEPARATOR)[0]
        return is_within(path, self._library) and is_library_name(os.fsdecode(inside))

    def changed_folders(self) -> set[bytes]:
        """Returns the folders changed since the last call, once the changes have stopped."""
        with self._lock:
            if time.monotonic() < min(self._last + QUIET_SECONDS, self._first + _LONGEST_WAIT_SECONDS):
                return set()
            changed, self._changed = self._changed, set()
            if changed:
                self._events.clear()
            return changed


class _ScanSchedule:
    """Says when a folder needs a scan: it has changed, its drive has come or gone, or it has been a while."""

    def __init__(self, catalog: Catalog, watcher: Watcher) -> None:
        self._catalog, self._watcher = catalog, watcher
        self._online: dict[bytes, bool] = {}
        self._next_drive_check, self._next_rescan = 0.0, time.monotonic() + _RESCAN_SECONDS

    def due(self) -> set[bytes]:
        """Returns the folders to scan now."""
        tops = {top for path in self._watcher.changed_folders() if (top := self._scan_top(path))}
        if time.monotonic() >= self._next_drive_check:
            self._next_drive_check = time.monotonic() + DRIVE_SECONDS
            tops |= self.watch()
        if time.monotonic() >= self._next_rescan:
            self._next_rescan = time.monotonic() + _RESCAN_SECONDS
            tops |= set(self._catalog.roots())
        return tops

    def watch(self) -> set[bytes]:
        """Watches the roots, and returns those that were plugged in or unplugged since the last call."""
        online = {root: is_online(root) for root in self._catalog.roots()}
        flipped = {root for root, now in online.items() if self._online.get(root, now) != now}
        self._online = online
        self._watcher.watch(root for root, now in online.items() if now)
        return flipped

    def _scan_top(self, path: bytes) -> bytes | None:
        """Returns the nearest folder from which a scan gives what a scan of the root would."""
        root = self._catalog.root_of(path)
        if root is None or not reaches(root, path):
            return None
        database, known = self._catalog.database, "SELECT 1 FROM folders WHERE path = ?"
        while len(path) > len(root) and not (as_path(path).is_dir() and database.rows(known, path)):
            path = path.rpartition(SEPARATOR)[0]
        return max(path, root, key=len)
