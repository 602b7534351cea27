"""Curators' edits to datasets' labels. The datasets' own files are never changed."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from uuid import uuid4

from filelock import FileLock, Timeout

from fashion_browser.library.storage.catalog import Catalog

_LINK = '{"continues":'  # How an entry starts that only names another dataset's log.
_EDITS = "dataset = ? AND NOT undone AND instr(entry, ?) != 1"


def add(catalog: Catalog, dataset: bytes, entry: str) -> int:
    with catalog.keeping() as connection:
        sql = "INSERT INTO label_edits (dataset, entry) VALUES (?, ?) RETURNING id"
        return connection.execute(sql, (dataset, entry)).fetchall()[0][0]


def in_force(catalog: Catalog, dataset: bytes, most: int = -1) -> list[tuple[int, str]]:
    """Newest first."""
    sql = f"SELECT id, entry FROM label_edits WHERE {_EDITS} ORDER BY id DESC LIMIT ?"
    return catalog.database.rows(sql, dataset, _LINK, most)


def withdraw(catalog: Catalog, id: int) -> None:
    with catalog.keeping() as connection:
        connection.execute("UPDATE label_edits SET undone = 1 WHERE id = ?", (id,))


def rewrite(catalog: Catalog, entries: Mapping[int, str]) -> None:
    with catalog.keeping() as connection:
        connection.executemany(
            "UPDATE label_edits SET entry = ? WHERE id = ?", [(entry, id) for id, entry in entries.items()]
        )


def datasets(catalog: Catalog) -> list[bytes]:
    """The one that was edited last comes first."""
    sql = "SELECT dataset FROM label_edits GROUP BY dataset ORDER BY max(id) DESC"
    return [dataset for (dataset,) in catalog.database.rows(sql)]


def links(catalog: Catalog) -> list[tuple[bytes, str]]:
    """Oldest first."""
    return catalog.database.rows(
        "SELECT dataset, entry FROM label_edits WHERE instr(entry, ?) = 1 ORDER BY id", _LINK
    )


Entry = dict[str, Any]
_WINDOW = "window"


class LabelLogs:
    """Each entry names the open library that wrote it, which holds a lock of that name until it closes."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog, self.window = catalog, uuid4().hex
        self._lock = self._lock_of(self.window)

    def datasets(self) -> list[str]:
        return [_text(dataset) for dataset in datasets(self.catalog)]

    def links(self) -> dict[str, str]:
        """For each dataset that has moved, the key of its log."""
        return {_text(key): json.loads(entry)["continues"] for key, entry in links(self.catalog)}

    def link(self, dataset: str, to: str) -> None:
        add(self.catalog, _stored(dataset), json.dumps({"continues": to}))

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
        return add(self._catalog, self._dataset, json.dumps(entry | {_WINDOW: self._logs.window}))

    def numbered(self, most: int = -1) -> dict[int, Entry]:
        """Those in force, or the `most` latest of them, oldest first."""
        rows = reversed(in_force(self._catalog, self._dataset, most))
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
        withdraw(self._catalog, number)

    def rewrite(self, entries: Mapping[int, Entry]) -> None:
        """For bringing entries to a newer form."""
        if entries:
            rewrite(self._catalog, {number: json.dumps(entry) for number, entry in entries.items()})


def _stored(dataset: str) -> bytes:
    return dataset.encode(errors="surrogatepass")


def _text(dataset: bytes) -> str:
    return dataset.decode(errors="surrogatepass")
