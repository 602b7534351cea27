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
from fashion_browser.library.storage import connections
from fashion_browser.translation import _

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
        connections.require_recent_sqlite()
        try:
            with self.explained():
                path.parent.mkdir(parents=True, exist_ok=True)
                self._held = connections.hold_open(path.parent)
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
            if connections.is_damage(error):
                self._damaged = True
                with suppress(OSError):
                    self._suspect.touch()
                raise LibraryDamagedError(self.path) from error
            if cause := connections.why_unwritable(error):
                raise LibraryError(cause.format(folder=folder)) from error
            raise

    def _connect(self) -> Connection:
        connection = sqlite3.connect(
            self.path, connections.WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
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
        if not connections.is_sound(self.path, thorough=thorough, scripts=scripts):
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
