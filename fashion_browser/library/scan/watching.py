"""Notices changes in the added folders."""

import os
import threading
import time
from collections.abc import Iterable
from contextlib import suppress

from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

from fashion_browser.library.storage.paths import SEPARATOR, is_within

QUIET_SECONDS = 1.0  # A copy in progress sends a stream of events.
_LONGEST_WAIT_SECONDS = 15.0
_CHANGES: list[type[events.FileSystemEvent]] = [
    *(events.FileCreatedEvent, events.FileDeletedEvent, events.FileModifiedEvent, events.FileMovedEvent),
    *(events.DirCreatedEvent, events.DirDeletedEvent, events.DirMovedEvent),
]


class Watcher(events.FileSystemEventHandler):
    def __init__(self, ignored: bytes) -> None:
        self._ignored = ignored
        self._observer = Observer()
        self._observer.start()
        self._watches: dict[bytes, ObservedWatch | None] = {}
        self._lock = threading.Lock()
        self._changed: set[bytes] = set()
        self._first = self._last = 0.0

    def close(self) -> None:
        self._observer.stop()
        self._observer.join()

    def watch(self, roots: Iterable[bytes]) -> None:
        """Exactly these. One that the system refuses to watch is left to the periodic rescan."""
        wanted = set(roots)
        for root in self._watches.keys() - wanted:
            if watch := self._watches.pop(root):
                with suppress(OSError, KeyError):
                    self._observer.unschedule(watch)
        for root in wanted - self._watches.keys():
            self._watches[root] = None
            with suppress(OSError):
                self._watches[root] = self._observer.schedule(
                    self, os.fsdecode(root), recursive=True, event_filter=_CHANGES
                )

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        for path in map(os.fsencode, filter(None, (event.src_path, event.dest_path))):
            folder, _, name = path.rpartition(SEPARATOR)
            if not (name.startswith(b".") or is_within(path, self._ignored)):
                with self._lock:
                    self._last = time.monotonic()
                    self._first = self._first if self._changed else self._last
                    self._changed.add(folder)

    def settled_folders(self) -> set[bytes]:
        """Those changed since the last call, once the changes have stopped."""
        with self._lock:
            if time.monotonic() < min(self._last + QUIET_SECONDS, self._first + _LONGEST_WAIT_SECONDS):
                return set()
            changed, self._changed = self._changed, set()
            return changed
