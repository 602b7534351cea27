"""The added folders, the folders in them, and the files that a scan passed over."""

from collections.abc import Callable, Iterable

from fashion_browser.library.storage.catalog import WITH_FOLDERS, Change, State
from fashion_browser.library.storage.database import Connection, Database
from fashion_browser.library.storage.paths import subtree

# Each binds the three values of `subtree`.
IN_SUBTREE = "(path = ? OR (path > ? AND path < ?))"
_IN_FOLDERS = f"folder IN (SELECT id FROM folders WHERE {IN_SUBTREE})"

# A skipped file's path, the code of the reason, and whether it may be a picture.
SkippedRow = tuple[bytes, str, bool]


def folder_id(connection: Connection, path: bytes) -> int:
    connection.execute("INSERT OR IGNORE INTO folders (path) VALUES (?)", (path,))
    return connection.execute("SELECT id FROM folders WHERE path = ?", (path,)).fetchone()[0]


def has_folder(database: Database, path: bytes) -> bool:
    return bool(database.rows("SELECT 1 FROM folders WHERE path = ?", path))


def folders_under(database: Database, top: bytes) -> dict[bytes, int]:
    """Returns each folder, with whether it lay on another drive than its root."""
    return dict(database.rows(f"SELECT path, other_drive FROM folders WHERE {IN_SUBTREE}", *subtree(top)))


def note_drives(change: Change, other_drive: dict[bytes, bool]) -> None:
    change.connection.executemany(
        "INSERT INTO folders (path, other_drive) VALUES (?, ?) "
        "ON CONFLICT (path) DO UPDATE SET other_drive = excluded.other_drive",
        other_drive.items(),
    )


def roots(connection: Connection) -> dict[bytes, int]:
    """Returns each added folder, with whether it was offline at the last scan."""
    return dict(connection.execute("SELECT path, offline FROM roots ORDER BY path"))


def set_root(change: Change, path: bytes, *, offline: bool = False) -> None:
    change.connection.execute("REPLACE INTO roots VALUES (?, ?)", (path, offline))


def drop_root(change: Change, path: bytes) -> None:
    change.connection.execute("DELETE FROM roots WHERE path = ?", (path,))


def drop_tree(change: Change, top: bytes) -> None:
    """Takes a folder out of the library. Its photos' rows stay, marked as gone."""
    change.connection.execute(f"DELETE FROM roots WHERE {IN_SUBTREE}", subtree(top))
    set_skipped(change, top, ())
    change.connection.execute(
        f"UPDATE photos SET state = ?, revision = ? WHERE {_IN_FOLDERS}",
        (State.GONE, change.revision, *subtree(top)),
    )


def move_tree(change: Change, top: bytes, new_path: Callable[[bytes], bytes]) -> None:
    connection, sql = change.connection, f"SELECT photos.id, path FROM {WITH_FOLDERS} WHERE {IN_SUBTREE}"
    photos = connection.execute(sql, subtree(top)).fetchall()
    connection.executemany(
        "UPDATE photos SET folder = ?, revision = ?, "
        f"state = iif(state = {State.OFFLINE}, {State.PRESENT}, state) WHERE id = ?",
        [(folder_id(connection, new_path(path)), change.revision, photo) for photo, path in photos],
    )


def present_under(database: Database, top: bytes) -> list[tuple[int, bytes]]:
    """Returns the id and folder of each photo that is at hand."""
    sql = f"SELECT photos.id, path FROM {WITH_FOLDERS} WHERE {IN_SUBTREE} AND state = {State.PRESENT}"
    return database.rows(sql, *subtree(top))


def holds_photos(connection: Connection, top: bytes) -> bool:
    sql = f"SELECT 1 FROM photos WHERE {_IN_FOLDERS} AND state <= {State.OFFLINE}"
    return bool(connection.execute(sql, subtree(top)).fetchone())


def sample_under(database: Database, top: bytes, count: int) -> list[tuple[bytes, bytes]]:
    """Returns the folders and names of some listed photos, at random."""
    sql = f"SELECT path, name FROM {WITH_FOLDERS} WHERE {IN_SUBTREE} AND state <= {State.OFFLINE}"
    return database.rows(f"{sql} ORDER BY random() LIMIT ?", *subtree(top), count)


def skipped_under(database: Database, top: bytes) -> set[SkippedRow]:
    return set(database.rows(f"SELECT * FROM skipped WHERE {IN_SUBTREE}", *subtree(top)))


def skipped_for(database: Database, code: str) -> list[bytes]:
    rows = database.rows("SELECT path FROM skipped WHERE reason = ? ORDER BY path", code)
    return [path for (path,) in rows]


def set_skipped(change: Change, top: bytes, skipped: Iterable[SkippedRow]) -> None:
    change.connection.execute(f"DELETE FROM skipped WHERE {IN_SUBTREE}", subtree(top))
    change.connection.executemany("REPLACE INTO skipped VALUES (?, ?, ?)", skipped)
