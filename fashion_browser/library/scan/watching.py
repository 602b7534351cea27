"""Says when a folder needs a scan: it has changed, its drive has come or gone, or it has been a while."""

import os
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

from fashion_browser.imaging.companions import is_sorting_folder
from fashion_browser.imaging.scan import is_library_name
from fashion_browser.library.scan.walk import is_online, reaches
from fashion_browser.library.storage.catalog import Catalog
from fashion_browser.library.storage.folder_rows import has_folder
from fashion_browser.library.storage.paths import SEPARATOR, as_path, is_within, stored_path

QUIET_SECONDS = 1.0  # A copy in progress sends a stream of events.
_LONGEST_WAIT_SECONDS = 15.0
# The systems drop events when their queues overflow, and watchdog doesn't say so. This many may do it.
FLOOD = 2000 if sys.platform == "linux" else 200
_CHANGES: list[type[events.FileSystemEvent]] = [
    *(events.FileCreatedEvent, events.FileDeletedEvent, events.FileModifiedEvent, events.FileMovedEvent),
    *(events.DirCreatedEvent, events.DirDeletedEvent, events.DirMovedEvent),
]


class Watcher(events.FileSystemEventHandler):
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


DRIVE_SECONDS = 3.0
_RESCAN_SECONDS = 15 * 60  # Network drives report no changes.


class ScanSchedule:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._watcher = Watcher(stored_path(catalog.folder))
        self._online: dict[bytes, bool] = {}
        self._next_drive_check, self._next_rescan = 0.0, time.monotonic() + _RESCAN_SECONDS

    def close(self) -> None:
        self._watcher.close()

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
        database = self._catalog.database
        while len(path) > len(root) and not (as_path(path).is_dir() and has_folder(database, path)):
            path = path.rpartition(SEPARATOR)[0]
        return max(path, root, key=len)
