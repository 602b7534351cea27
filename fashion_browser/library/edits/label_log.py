"""Curators' edits to datasets' labels. The datasets' own files are never changed."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from uuid import uuid4

from filelock import FileLock, Timeout

from fashion_browser.library.storage.catalog import Catalog
from fashion_browser.library.storage.work import label_edits

Entry = dict[str, Any]
_WINDOW = "window"


class LabelLogs:
    """Each entry names the open library that wrote it, which holds a lock of that name until it closes."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog, self.window = catalog, uuid4().hex
        self._lock = self._lock_of(self.window)

    def datasets(self) -> list[str]:
        return [_text(dataset) for dataset in label_edits.datasets(self.catalog)]

    def links(self) -> dict[str, str]:
        """For each dataset that has moved, the key of its log."""
        return {_text(key): json.loads(entry)["continues"] for key, entry in label_edits.links(self.catalog)}

    def link(self, dataset: str, to: str) -> None:
        label_edits.add(self.catalog, _stored(dataset), json.dumps({"continues": to}))

    def announce(self) -> None:
        if not self._lock.is_locked:
            with suppress(OSError):  # Saving the edit will say what is wrong with the drive.
                self._lock.acquire(blocking=False)

    def is_open_elsewhere(self, window: str) -> bool:
        lock = self._lock_of(window)
        if window == self.window or not (self.catalog.folder / lock.lock_file).exists():
            return False
        try:
            with lock.acquire(blocking=False):
                return False
        except Timeout:
            return True

    def close(self) -> None:
        self._lock.release(force=True)
        with suppress(OSError):
            (self.catalog.folder / self._lock.lock_file).unlink()

    def _lock_of(self, window: str) -> FileLock:
        return FileLock(self.catalog.folder / f"review-{window}.lock", thread_local=False)


class LabelLog:
    """One dataset's. Each call is saved by the time it returns."""

    def __init__(self, logs: LabelLogs, dataset: str) -> None:
        self._logs, self._catalog, self._dataset = logs, logs.catalog, _stored(dataset)
        self._windows: dict[int, str] = {}

    def append(self, entry: Entry) -> int:
        """Gives the entry's number."""
        self._logs.announce()
        return label_edits.add(self._catalog, self._dataset, json.dumps(entry | {_WINDOW: self._logs.window}))

    def numbered(self, most: int = -1) -> dict[int, Entry]:
        """Those in force, or the `most` latest of them, oldest first."""
        rows = reversed(label_edits.in_force(self._catalog, self._dataset, most))
        entries = {number: json.loads(entry) for number, entry in rows}
        self._windows |= {number: entry.pop(_WINDOW) for number, entry in entries.items() if _WINDOW in entry}
        return entries

    def entries(self, most: int = -1) -> list[Entry]:
        return list(self.numbered(most).values())

    def of_other_windows(self) -> set[int]:
        """Of the entries that were read, those whose window is still open, and so has them to undo."""
        others = set(filter(self._logs.is_open_elsewhere, set(self._windows.values())))
        return {number for number, window in self._windows.items() if window in others}

    def withdraw(self, number: int) -> None:
        label_edits.withdraw(self._catalog, number)

    def rewrite(self, entries: Mapping[int, Entry]) -> None:
        """For bringing entries to a newer form."""
        if entries:
            label_edits.rewrite(
                self._catalog, {number: json.dumps(entry) for number, entry in entries.items()}
            )


def _stored(dataset: str) -> bytes:
    return dataset.encode(errors="surrogatepass")


def _text(dataset: bytes) -> str:
    return dataset.decode(errors="surrogatepass")
