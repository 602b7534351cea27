"""One SQLite file: pooled connections, explicit transactions, migrations, and failures as sentences."""

import json
import re
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from filelock import FileLock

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


Connection = sqlite3.Connection
Ids = Sequence[int] | np.ndarray

# Binds a whole list as one parameter, made by `listed`.
IN_LIST = "IN (SELECT value FROM json_each(?))"
BACKUPS = "backups"

_CHECKED_ON_OPENING = 30_000_000  # Bytes. In a larger file, damage is found when it is read.


class LibraryDamagedError(LibraryError):
    """`recover` mends it."""

    def __init__(self, path: Path) -> None:
        message = _(
            "The library's file {path} is damaged, and was left as it is; open the window or run "
            "“fashion-browser recover” to bring your tags, boards and label edits back from a backup."
        )
        super().__init__(message.format(path=path))


def listed(values: Iterable[int] | np.ndarray) -> str:
    return json.dumps(values.tolist() if isinstance(values, np.ndarray) else [int(v) for v in values])


def integers(text: str | None) -> np.ndarray:
    """Reads `group_concat(…, ' ')`, which is ten times quicker than fetching rows."""
    # In pieces, since parsing holds up other threads.
    pieces = re.findall(r".{1,400000}\S*", text or "")
    return np.concatenate([np.zeros(0, np.int64), *(np.fromstring(p, np.int64, sep=" ") for p in pieces)])


def chunks(values: Any, size: int) -> Iterator[Any]:
    return (values[start : start + size] for start in range(0, len(values), size))


class Database:
    """`migrations[n]` is the script that takes format n to n + 1. Safe across threads and processes."""

    def __init__(
        self, path: Path, migrations: Sequence[str], *, durable: bool, page_size: int = 4096
    ) -> None:
        self.path = path
        self._durable = durable  # Whether a commit outlives a power cut, and not only a crash.
        self._page_size = page_size
        self._suspect = path.with_suffix(".suspect")
        self._idle: list[Connection] = []
        self._writing = threading.Lock()
        self._closed = self._damaged = False
        self._held: Connection | None = None
        require_recent_sqlite()
        try:
            with self.explained():
                path.parent.mkdir(parents=True, exist_ok=True)
                self._held = hold_open(path.parent)
                with FileLock(path.with_suffix(".lock")):
                    self._check(() if durable else migrations)
                    self._migrate(migrations)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._closed = True
        with suppress(IndexError):
            while True:
                self._idle.pop().close()
        if self._held:
            self._held.close()

    def rows(self, sql: str, *parameters: Any) -> list[Any]:
        with self.connection() as connection:
            return connection.execute(sql, parameters).fetchall()

    def value(self, sql: str, *parameters: Any) -> Any:
        rows = self.rows(sql, *parameters)
        return rows[0][0] if rows else None

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Every statement in the block sees the same state."""
        with self.connection() as connection:
            connection.execute("BEGIN")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """All of the block is saved, or none of it."""
        with self._writing, self.connection() as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection
            connection.execute("COMMIT")

    @contextmanager
    def connection(self) -> Iterator[Connection]:
        if self._damaged:
            raise LibraryDamagedError(self.path)
        if self._closed:
            raise LibraryError(_("The library has been closed; open it again."))
        with self.explained():
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = self._connect()
            try:
                yield connection
            finally:
                connection.rollback()
                self._idle.append(connection)
                if self._closed:
                    self.close()

    @contextmanager
    def explained(self) -> Iterator[None]:
        folder = self.path.parent
        try:
            yield
        except (FileExistsError, NotADirectoryError) as error:
            message = _("{folder} can't hold a library, as a file is in the way; choose a folder.")
            raise LibraryError(message.format(folder=folder)) from error
        except OSError as error:
            message = _(
                "The library in {folder} can't be written ({cause}); "
                "free some space, or choose a folder that you may change."
            )
            raise LibraryError(message.format(folder=folder, cause=error.strerror)) from error
        except sqlite3.Error as error:
            if is_damage(error):
                self._damaged = True
                with suppress(OSError):
                    self._suspect.touch()
                raise LibraryDamagedError(self.path) from error
            if cause := why_unwritable(error):
                raise LibraryError(cause.format(folder=folder)) from error
            raise

    def _connect(self) -> Connection:
        connection = sqlite3.connect(self.path, WAIT_SECONDS, isolation_level=None, check_same_thread=False)
        connection.execute(f"PRAGMA synchronous = {'FULL' if self._durable else 'NORMAL'}")
        # On macOS a plain fsync leaves the data in the drive's own cache.
        connection.execute(f"PRAGMA fullfsync = {self._durable}")
        connection.execute("PRAGMA checkpoint_fullfsync = ON")
        connection.execute("PRAGMA journal_size_limit = 16000000")
        connection.execute("PRAGMA cache_size = -16000")
        return connection

    def _check(self, scripts: Sequence[str]) -> None:
        if not self.path.exists():
            return
        thorough = self._suspect.exists() or self.path.stat().st_size < _CHECKED_ON_OPENING
        if not is_sound(self.path, thorough=thorough, scripts=scripts):
            raise LibraryDamagedError(self.path)
        self._suspect.unlink(missing_ok=True)

    def _migrate(self, migrations: Sequence[str]) -> None:
        with self.connection() as connection:
            (found,) = connection.execute("PRAGMA user_version").fetchone()
            if found > len(migrations):
                message = _(
                    "The library in {folder} was made by a newer Fashion Browser; update the program."
                )
                raise LibraryError(message.format(folder=self.path.parent))
            if not found:
                if connection.execute("SELECT count(*) FROM sqlite_schema").fetchone()[0]:
                    message = _("{path} belongs to another program; choose another folder.")
                    raise LibraryError(message.format(path=self.path))
                connection.execute(f"PRAGMA page_size = {self._page_size}")
            connection.execute("PRAGMA journal_mode = WAL")
            for version in range(found, len(migrations)):
                if found and self._durable:  # The other kind can be made again, and may be very large.
                    copy = self.path.parent / BACKUPS / f"{self.path.stem}-format-{version}.sqlite"
                    copy.parent.mkdir(exist_ok=True)
                    with closing(sqlite3.connect(copy)) as target:
                        connection.backup(target)
                connection.executescript(
                    f"BEGIN IMMEDIATE; {migrations[version]}; PRAGMA user_version = {version + 1}; COMMIT"
                )
