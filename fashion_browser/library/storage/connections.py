"""Opening SQLite's files, and its failures as sentences.

Nothing but SQLite may open them: closing any descriptor of a file drops the process's locks on it.
"""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path, PurePath

from fashion_browser.errors import LibraryError
from fashion_browser.translation import _

WAIT_SECONDS = 60

_OLDEST_SQLITE = (3, 35)  # For RETURNING.
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
_NO_ACCESS = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM)


def require_recent_sqlite() -> None:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        message = _(
            "The library needs SQLite 3.35 or later, and this Python has {version}; install a newer Python."
        )
        raise LibraryError(message.format(version=".".join(map(str, sqlite3.sqlite_version_info))))


def read_only_uri(path: PurePath) -> str:
    """SQLite refuses a host in a URI, so a network share's name goes into the path."""
    place = path.as_uri().removeprefix("file://")
    return f"file://{place if place.startswith('/') else '//' + place}?mode=ro"


def read_only(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(read_only_uri(path), WAIT_SECONDS, uri=True)


def hold_open(folder: Path, *, alone: bool = False) -> sqlite3.Connection:
    """A lock that all who use a library share, until the connection is closed or its process ends."""
    lock = sqlite3.connect(
        folder / "open.lock", 1 if alone else WAIT_SECONDS, isolation_level=None, check_same_thread=False
    )
    try:
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE" if alone else "BEGIN")
        lock.execute("SELECT count(*) FROM sqlite_schema").fetchall()
    except BaseException:
        lock.close()
        raise
    return lock


def is_sound(path: Path, *, thorough: bool = True, scripts: Sequence[str] = ()) -> bool:
    """Looks without writing, so that a damaged file stays as it is. `scripts` made its tables."""
    try:
        with closing(read_only(path)) as connection:
            connection.execute("SELECT count(*) FROM sqlite_schema")
            if scripts and not _has_its_columns(connection, scripts):
                return False
            return not thorough or connection.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",)
    except (sqlite3.Error, UnicodeDecodeError) as error:
        if is_damage(error):
            return False
        raise


def _has_its_columns(connection: sqlite3.Connection, scripts: Sequence[str]) -> bool:
    """A garbled name in the schema is still sound to SQLite."""
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    sql = "SELECT CAST(t.name || ' ' || c.name AS BLOB) FROM sqlite_schema t, pragma_table_info(t.name) c"
    with closing(sqlite3.connect(":memory:")) as fresh:
        fresh.executescript(";".join(scripts[:version] if version <= len(scripts) else ()))
        return set(fresh.execute(sql)) <= set(connection.execute(sql))


def is_damage(error: Exception) -> bool:
    # Garbled text in the schema, or a garbled header, is reported in other ways than as corruption.
    garbled = isinstance(error, UnicodeDecodeError) or "unsupported file format" in str(error)
    return garbled or _code(error) in _DAMAGE


def why_unwritable(error: Exception) -> str | None:
    """A sentence with the field `folder`; None where the fault is the program's own."""
    if _code(error) in _NO_ROOM:
        return _(
            "The library in {folder} can't be written, as its disk is full or failing; "
            "free some space and try again."
        )
    if _code(error) in _NO_ACCESS:
        return _(
            "The library in {folder} can't be written, as it is read-only; "
            "allow writing there, or choose another folder."
        )
    if _code(error) == sqlite3.SQLITE_BUSY:
        return _(
            "The library in {folder} can't be written, as another program is holding it; "
            "close that program and try again."
        )
    return None


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
