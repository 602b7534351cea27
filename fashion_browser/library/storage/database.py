"""One SQLite file: pooled connections, explicit transactions, migrations, and failures as sentences."""

import json
import re
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from fashion_browser.errors import LibraryError

Connection = sqlite3.Connection
Ids = Sequence[int] | np.ndarray

# Binds a whole list as one parameter, made by `listed`.
IN_LIST = "IN (SELECT value FROM json_each(?))"
BACKUPS = "backups"

_CHECKED_ON_OPENING = 30_000_000  # Bytes. In a larger file, damage is found when it is read.
_WAIT_SECONDS = 60
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)
_NO_ACCESS = (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM)


class LibraryDamagedError(LibraryError):
    """`recover` mends it."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"The library's file {path} is damaged, and was left as it is; open the window or run "
            "“fashion-browser recover” to bring your tags, boards and label edits back from a backup."
        )


def listed(values: Iterable[int] | np.ndarray) -> str:
    return json.dumps(values.tolist() if isinstance(values, np.ndarray) else [int(v) for v in values])


def integers(text: str | None) -> np.ndarray:
    """Reads `group_concat(…, ' ')`, which is ten times quicker than fetching rows."""
    # In pieces, since parsing holds up other threads.
    pieces = re.findall(r".{1,400000}\S*", text or "")
    return np.concatenate([np.zeros(0, np.int64), *(np.fromstring(p, np.int64, sep=" ") for p in pieces)])


def chunks(values: Any, size: int) -> Iterator[Any]:
    return (values[start : start + size] for start in range(0, len(values), size))


def is_sound(path: Path, *, thorough: bool = True) -> bool:
    """Looks without writing, so that a damaged file stays as it is."""
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", _WAIT_SECONDS, uri=True)) as connection:
            connection.execute("SELECT count(*) FROM sqlite_schema")
            return not thorough or connection.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",)
    except (sqlite3.Error, UnicodeDecodeError) as error:
        if _is_damage(error):
            return False
        raise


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
        try:
            with self.explained():
                path.parent.mkdir(parents=True, exist_ok=True)
                with FileLock(path.with_suffix(".lock")):
                    self._check()
                    self._migrate(migrations)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._closed = True
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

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
            raise LibraryError("The library has been closed; open it again.")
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
            raise LibraryError(
                f"{folder} can't hold a library, as a file is in the way; choose a folder."
            ) from error
        except OSError as error:
            raise LibraryError(
                f"The library in {folder} can't be written ({error.strerror}); "
                "free some space, or choose a folder that you may change."
            ) from error
        except sqlite3.Error as error:
            if _is_damage(error):
                self._damaged = True
                with suppress(OSError):
                    self._suspect.touch()
                raise LibraryDamagedError(self.path) from error
            if _code(error) in _NO_ROOM:
                cause = "its disk is full or failing; free some space and try again"
            elif _code(error) in _NO_ACCESS:
                cause = "it is read-only; allow writing there, or choose another folder"
            elif _code(error) == sqlite3.SQLITE_BUSY:
                cause = "another program is holding it; close that program and try again"
            else:
                raise
            raise LibraryError(f"The library in {folder} can't be written, as {cause}.") from error

    def _connect(self) -> Connection:
        connection = sqlite3.connect(self.path, _WAIT_SECONDS, isolation_level=None, check_same_thread=False)
        connection.execute(f"PRAGMA synchronous = {'FULL' if self._durable else 'NORMAL'}")
        connection.execute("PRAGMA journal_size_limit = 16000000")
        connection.execute("PRAGMA cache_size = -16000")
        return connection

    def _check(self) -> None:
        if not self.path.exists():
            return
        thorough = self._suspect.exists() or self.path.stat().st_size < _CHECKED_ON_OPENING
        if not is_sound(self.path, thorough=thorough):
            raise LibraryDamagedError(self.path)
        self._suspect.unlink(missing_ok=True)

    def _migrate(self, migrations: Sequence[str]) -> None:
        with self.connection() as connection:
            (found,) = connection.execute("PRAGMA user_version").fetchone()
            if found > len(migrations):
                raise LibraryError(
                    f"The library in {self.path.parent} was made by a newer Fashion Browser; "
                    "update the program."
                )
            if not found:
                if connection.execute("SELECT count(*) FROM sqlite_schema").fetchone()[0]:
                    raise LibraryError(f"{self.path} belongs to another program; choose another folder.")
                connection.execute(f"PRAGMA page_size = {self._page_size}")
            connection.execute("PRAGMA journal_mode = WAL")
            for version in range(found, len(migrations)):
                if found:
                    copy = self.path.parent / BACKUPS / f"{self.path.stem}-format-{version}.sqlite"
                    copy.parent.mkdir(exist_ok=True)
                    with closing(sqlite3.connect(copy)) as target:
                        connection.backup(target)
                connection.executescript(
                    f"BEGIN IMMEDIATE; {migrations[version]}; PRAGMA user_version = {version + 1}; COMMIT"
                )


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _is_damage(error: Exception) -> bool:
    # Garbled text in the schema, or a garbled header, is reported in other ways than as corruption.
    garbled = isinstance(error, UnicodeDecodeError) or "unsupported file format" in str(error)
    return garbled or _code(error) in _DAMAGE
