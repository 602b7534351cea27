"""Notices changes in the added folders."""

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

from fashion_browser.imaging.passed_over import is_library_name
from fashion_browser.library.scan.walk import reaches
from fashion_browser.library.storage.paths import SEPARATOR, is_within

QUIET_SECONDS = 1.0  # A copy in progress sends a stream of events.
_LONGEST_WAIT_SECONDS = 15.0
# The systems drop events when their queues overflow, and watchdog doesn't say so. It takes such a flood.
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
        self._events: Counter[bytes] = Counter()  # By root, in this burst.

    def close(self) -> None:
        self._observer.stop()
        self._observer.join()

    def watch(self, roots: Iterable[bytes]) -> None:
        """Exactly these. One that the system refuses to watch is left to the periodic rescan."""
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
            if not roots or self._is_the_librarys(path):
                continue
            with self._lock:
                now = time.monotonic()
                if not self._changed and now > self._first + _LONGEST_WAIT_SECONDS:
                    self._events.clear()
                    self._first = now
                self._events.update(roots)
                changed = {root for root in roots if self._events[root] >= FLOOD}
                if any(reaches(root, path) for root in roots):
                    changed.add(path if path in roots else path.rpartition(SEPARATOR)[0])
                if changed:
                    self._first, self._last = self._first if self._changed else now, now
                    self._changed |= changed

    def _is_the_librarys(self, path: bytes) -> bool:
        inside = path.removeprefix(self._library).lstrip(SEPARATOR).partition(SEPARATOR)[0]
        return is_within(path, self._library) and is_library_name(os.fsdecode(inside))

    def changed_folders(self) -> set[bytes]:
        """Those changed since the last call, once the changes have stopped."""
        with self._lock:
            if time.monotonic() < min(self._last + QUIET_SECONDS, self._first + _LONGEST_WAIT_SECONDS):
                return set()
            changed, self._changed = self._changed, set()
            if changed:
                self._events.clear()
            return changed
