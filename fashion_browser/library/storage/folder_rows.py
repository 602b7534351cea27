"""The catalog's folders: those that were added, which are called roots, and the folders in them."""

from collections.abc import Iterable

from fashion_browser.library.storage.catalog import Change, State
from fashion_browser.library.storage.database import Connection, Queryable
from fashion_browser.library.storage.paths import subtree

# Each binds the three values of `subtree`.
IN_SUBTREE = "(path = ? OR (path > ? AND path < ?))"
IN_FOLDERS = f"folder IN (SELECT id FROM folders WHERE {IN_SUBTREE})"

# A skipped file's path, the code of the reason, and whether it may be a picture.
SkippedRow = tuple[bytes, str, bool]


def folder_id(connection: Connection, path: bytes) -> int:
    connection.run("INSERT OR IGNORE INTO folders (path) VALUES (?)", path)
    return connection.value("SELECT id FROM folders WHERE path = ?", path)


def roots(catalog: Queryable) -> dict[bytes, int]:
    """Returns each added folder, with whether it was offline at the last scan."""
    return dict(catalog.rows("SELECT path, offline FROM roots ORDER BY path"))


def set_root(change: Change, path: bytes, *, offline: bool = False) -> None:
    change.connection.run("REPLACE INTO roots VALUES (?, ?)", path, offline)


def drop_root(change: Change, path: bytes) -> None:
    change.connection.run("DELETE FROM roots WHERE path = ?", path)


def holds_photos(catalog: Queryable, top: bytes) -> bool:
    sql = f"SELECT 1 FROM photos WHERE {IN_FOLDERS} AND state <= {State.OFFLINE} LIMIT 1"
    return bool(catalog.rows(sql, *subtree(top)))


def set_skipped(change: Change, top: bytes, skipped: Iterable[SkippedRow]) -> None:
    change.connection.run(f"DELETE FROM skipped WHERE {IN_SUBTREE}", *subtree(top))
    change.connection.executemany("REPLACE INTO skipped VALUES (?, ?, ?)", skipped)
