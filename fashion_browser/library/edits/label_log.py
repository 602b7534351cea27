"""Curators' edits to datasets' labels. The datasets' own files are never changed."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from uuid import uuid4

from filelock import FileLock, Timeout

from fashion_browser.library.storage.catalog import Catalog

LogEntry = dict[str, Any]

_LINK = '{"continues":'  # How an entry starts that only names another dataset's log.
_WINDOW = "window"


class LabelLogs:
    """All the logs. Each entry names the window that wrote it, which holds a lock until it closes."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog, self.window = catalog, uuid4().hex
        self._lock = self._lock_of(self.window)

    def datasets(self) -> list[str]:
        """Returns the keys of the datasets that have logs, the one that was edited last first."""
        sql = "SELECT dataset FROM label_edits GROUP BY dataset ORDER BY max(id) DESC"
        return [_decoded(key) for (key,) in self.catalog.database.rows(sql)]

    def links(self) -> dict[str, str]:
        """Returns, for each dataset that has moved, the key of its log."""
        sql = "SELECT dataset, entry FROM label_edits WHERE instr(entry, ?) = 1 ORDER BY id"
        rows = self.catalog.database.rows(sql, _LINK)
        return {_decoded(key): json.loads(entry)["continues"] for key, entry in rows}

    def link(self, dataset: str, to: str) -> None:
        _insert(self.catalog, dataset, {"continues": to})

    def hold_lock(self) -> None:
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
    """One dataset's edits, as JSON. Each call is saved by the time it returns."""

    def __init__(self, logs: LabelLogs, dataset: str) -> None:
        self._logs, self._catalog, self._dataset = logs, logs.catalog, dataset
        self._windows: dict[int, str] = {}

    def append(self, entry: LogEntry) -> int:
        """Adds an entry, and returns its number."""
        self._logs.hold_lock()
        return _insert(self._catalog, self._dataset, entry | {_WINDOW: self._logs.window})

    def numbered(self, most: int = -1) -> dict[int, LogEntry]:
        """Returns the entries in force, or the `most` latest of them, oldest first."""
        sql = (
            "SELECT id, entry FROM label_edits WHERE dataset = ? AND NOT undone AND instr(entry, ?) != 1 "
            "ORDER BY id DESC LIMIT ?"
        )
        rows = self._catalog.database.rows(sql, _encoded(self._dataset), _LINK, most)
        entries = {number: json.loads(entry) for number, entry in reversed(rows)}
        self._windows |= {number: entry.pop(_WINDOW) for number, entry in entries.items() if _WINDOW in entry}
        return entries

    def entries(self, most: int = -1) -> list[LogEntry]:
        return list(self.numbered(most).values())

    def of_other_windows(self) -> set[int]:
        """Returns the numbers of the entries read that another window, still open, may undo."""
        others = set(filter(self._logs.is_open_elsewhere, set(self._windows.values())))
        return {number for number, window in self._windows.items() if window in others}

    def withdraw(self, number: int) -> None:
        """Undoes an entry, which stays in the table."""
        with self._catalog.changing_logs() as connection:
            connection.execute("UPDATE label_edits SET undone = 1 WHERE id = ?", (number,))

    def rewrite(self, entries: Mapping[int, LogEntry]) -> None:
        """Replaces entries, to bring them to a newer form."""
        if entries:
            rows = [(json.dumps(entry), number) for number, entry in entries.items()]
            with self._catalog.changing_logs() as connection:
                connection.executemany("UPDATE label_edits SET entry = ? WHERE id = ?", rows)


def _insert(catalog: Catalog, dataset: str, entry: LogEntry) -> int:
    with catalog.changing_logs() as connection:
        sql = "INSERT INTO label_edits (dataset, entry) VALUES (?, ?) RETURNING id"
        return connection.value(sql, _encoded(dataset), json.dumps(entry))


def _encoded(dataset: str) -> bytes:
    return dataset.encode(errors="surrogatepass")


def _decoded(dataset: bytes) -> str:
    return dataset.decode(errors="surrogatepass")
