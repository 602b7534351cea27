"""One SQLite file: pooled connections, transactions, migrations, and checks for damage.

Nothing but SQLite may open these files: closing any descriptor of a file drops the process's locks on it.
"""

import json
import os
import re
import sqlite3
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import psutil
from filelock import FileLock

from fashion_browser.errors import LibraryError
from fashion_browser.translation import N_, _

WAIT_SECONDS = 60

_OLDEST_SQLITE = (3, 35)  # For RETURNING.
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_NO_ROOM = N_(
    "The library in {folder} can't be written, as its disk is full or failing; free some space and try again."
)
_NO_ACCESS = N_(
    "The library in {folder} can't be written, as it is read-only; "
    "allow writing there, or choose another folder."
)
_BUSY = N_(
    "The library in {folder} can't be written, as another program is holding it; "
    "close that program and try again."
)
_WHY_UNWRITABLE = {
    **dict.fromkeys((sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR), _NO_ROOM),
    **dict.fromkeys((sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_PERM), _NO_ACCESS),
    sqlite3.SQLITE_BUSY: _BUSY,
}
# Garbled text, or a garbled header, is reported without the code for corruption.
_GARBLED = ("unsupported file format", "Could not decode to UTF-8")
_NETWORK_FILE_SYSTEMS = re.compile(
    r"nfs4?|cifs|smb3|smbfs|afpfs|webdav|davfs|fuse\.(sshfs|rclone|gvfsd-fuse)"
)

Ids = Sequence[int] | np.ndarray

# Takes a whole collection as one parameter, in the methods of `Queryable` and `Connection` below.
IN_LIST = "IN (SELECT value FROM json_each(?))"
BACKUPS = "backups"

_CHECKED_ON_OPENING = 30_000_000  # Bytes. In a larger file, damage is found when it is read.


class Queryable(ABC):
    """A `Database`, or one of its connections. A function that only reads takes either."""

    @abstractmethod
    def rows(self, sql: str, *parameters: Any) -> list[Any]: ...

    def value(self, sql: str, *parameters: Any) -> Any:
        """Returns the first value of the first row, or None."""
        rows = self.rows(sql, *parameters)
        return rows[0][0] if rows else None

    def column(self, sql: str, *parameters: Any) -> list[Any]:
        return [value for (value,) in self.rows(sql, *parameters)]

    def ids(self, sql: str, *parameters: Any) -> np.ndarray:
        """Returns a query's `id` column as an array, for queries that may give a million."""
        return parse_integers(self.value(f"SELECT group_concat(id, ' ') FROM ({sql})", *parameters))


class Connection(sqlite3.Connection, Queryable):
    def run(self, sql: str, *parameters: Any) -> sqlite3.Cursor:
        return self.execute(sql, [_bound(parameter) for parameter in parameters])

    def rows(self, sql: str, *parameters: Any) -> list[Any]:
        return self.run(sql, *parameters).fetchall()


def _bound(parameter: Any) -> Any:
    """Turns a collection into the JSON that `IN_LIST` reads."""
    if isinstance(parameter, str | bytes | int) or not isinstance(parameter, Iterable):
        return parameter
    if isinstance(parameter, np.ndarray):
        return json.dumps(parameter.tolist())
    return json.dumps(list(parameter), default=int)  # They may be NumPy's integers.


def _require_recent_sqlite() -> None:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        message = _(
            "The library needs SQLite 3.35 or later, and this Python has {version}; install a newer Python."
        )
        raise LibraryError(message.format(version=".".join(map(str, sqlite3.sqlite_version_info))))


def is_on_network(folder: Path) -> bool:
    """Returns whether a folder, which needn't exist yet, lies on a network share."""
    path = Path(os.path.realpath(folder))  # On Windows, this turns a mapped drive into its share's name.
    if path.drive:
        return is_share(path)
    mounts = [mount for mount in psutil.disk_partitions(all=True) if path.is_relative_to(mount.mountpoint)]
    innermost = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    return bool(innermost and _NETWORK_FILE_SYSTEMS.fullmatch(innermost.fstype))


def is_share(path: PurePath) -> bool:
    """Returns whether a Windows path names a network share."""
    return bool(re.match(r"\\\\(\?\\UNC\\|[^?.])", path.drive))


def _require_local_disk(path: Path) -> None:
    """Refuses a network drive: SQLite's write-ahead log needs shared memory, or may corrupt the file."""
    if not is_on_network(path.parent):
        return
    if path.exists():
        message = _(
            "The library in {folder} is on a network drive, where it can be damaged, and was left as it is; "
            "close it on every computer, copy that whole folder to this computer's disk, and open the copy "
            "with “Open another library” or --library."
        )
    else:
        message = _(
            "{folder} is on a network drive, where a library can be damaged; choose a folder on this "
            "computer's disk with “Open another library” or --library. The photos may stay where they are."
        )
    raise LibraryError(message.format(folder=path.parent))


def read_only_uri(path: PurePath) -> str:
    """Returns a read-only URI. SQLite refuses a host in one, so a share's name goes into the path."""
    location = path.as_uri().removeprefix("file://")
    return f"file://{location if location.startswith('/') else '//' + location}?mode=ro"


def read_only(path: Path) -> Connection:
    return sqlite3.connect(read_only_uri(path), WAIT_SECONDS, factory=Connection, uri=True)


def hold_open(folder: Path, *, alone: bool = False) -> sqlite3.Connection:
    """Takes the lock that all users of a library share. Closing the connection releases it."""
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


def is_sound(path: Path, scripts: Sequence[str], *, thorough: bool = True) -> bool:
    """Checks a file without writing to it. `scripts` are the migrations that made its tables."""
    try:
        with closing(read_only(path)) as connection:
            connection.execute("BEGIN")
            if not _has_its_schema(connection, scripts):
                return False
            if not thorough:
                return True
            return connection.value("PRAGMA integrity_check(1)") == "ok" and _has_readable_text(connection)
    except (sqlite3.Error, UnicodeDecodeError) as error:
        if _is_damage(error):
            return False
        raise


def copy_database(source: Path, target: Path) -> None:
    """Copies a file that may be in use, with what its journal holds."""
    with closing(read_only(source)) as connection, closing(sqlite3.connect(target)) as copy:
        connection.backup(copy)


def _has_its_schema(connection: Connection, scripts: Sequence[str]) -> bool:
    """Compares the schema with a fresh one, since a garbled name or default is still sound to SQLite."""
    version = connection.value("PRAGMA user_version")
    made_here = tuple(scripts[:version]) if version <= len(scripts) else ()
    return version >= 0 and _fresh_schema(made_here) <= _schema(connection)


@cache
def _fresh_schema(scripts: tuple[str, ...]) -> set[tuple[str, ...]]:
    with closing(sqlite3.connect(":memory:")) as fresh:
        fresh.executescript(";".join(scripts))
        return _schema(fresh)


def _schema(connection: sqlite3.Connection) -> set[tuple[str, ...]]:
    """Returns the tables and indexes, without comments, spaces and quotes, which vary between versions."""
    rows = connection.execute("SELECT type, name, tbl_name, sql FROM sqlite_schema")
    return {tuple(re.sub(r'--.*|[\s"]', "", str(value)) for value in row) for row in rows}


def _has_readable_text(connection: Connection) -> bool:
    """Checks that every text column holds UTF-8 text, which SQLite's integrity check doesn't."""
    columns = "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE c.type = 'TEXT'"
    for table, column in connection.rows(columns):
        # Fetching the joined text decodes it.
        sql = f"""SELECT group_concat("{column}"), max(typeof("{column}") = 'blob') FROM "{table}" """
        if connection.execute(sql).fetchone()[1]:
            return False
    return True


def _is_damage(error: Exception) -> bool:
    garbled = isinstance(error, UnicodeDecodeError) or any(text in str(error) for text in _GARBLED)
    return garbled or _code(error) in _DAMAGE


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


class LibraryDamagedError(LibraryError):
    """One of the library's files is damaged. `recover` repairs it."""

    def __init__(self, path: Path) -> None:
        message = _(
            "The library's file {path} is damaged, and was left as it is; open the window or run "
            "“fashion-browser recover” to bring your tags, boards and label edits back from a backup."
        )
        super().__init__(message.format(path=path))


def parse_integers(text: str | None) -> np.ndarray:
    """Parses `group_concat(…, ' ')`, which is ten times quicker than fetching rows."""
    # In pieces, since parsing holds up other threads.
    pieces = re.findall(r".{1,400000}\S*", text or "")
    return np.concatenate([np.zeros(0, np.int64), *(np.fromstring(p, np.int64, sep=" ") for p in pieces)])


class Database(Queryable):
    """A file that threads and processes can share. `migrations[n]` takes format n to n + 1."""

    def __init__(
        self, path: Path, migrations: Sequence[str], *, durable: bool, page_size: int = 4096
    ) -> None:
        self.path = path
        self._durable = durable  # Whether a commit survives a power cut, and not only a crash.
        self._page_size = page_size
        self._damage_marker = path.with_suffix(".suspect")  # While it exists, opening checks the whole file.
        self._idle: list[Connection] = []
        self._writing = threading.Lock()
        self._closed = self._damaged = False
        self._open_lock: sqlite3.Connection | None = None
        _require_recent_sqlite()
        if durable:
            _require_local_disk(path)
        try:
            with self.plain_errors():
                path.parent.mkdir(parents=True, exist_ok=True)
                self._open_lock = hold_open(path.parent)
                with FileLock(path.with_suffix(".lock")):
                    self._check(migrations)
                    self._migrate(migrations)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._closed = True
        with suppress(IndexError):
            while True:
                self._idle.pop().close()
        if self._open_lock:
            self._open_lock.close()

    def rows(self, sql: str, *parameters: Any) -> list[Any]:
        with self.connection() as connection:
            return connection.rows(sql, *parameters)

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Opens a transaction in which every statement sees the same state."""
        with self.connection() as connection:
            connection.execute("BEGIN")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """Opens a transaction that is saved whole, or not at all."""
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
        with self.plain_errors():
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
    def plain_errors(self) -> Iterator[None]:
        """Turns SQLite's and the disk's failures into LibraryErrors that say what to do."""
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
            if _is_damage(error):
                self._damaged = True
                with suppress(OSError):
                    self._damage_marker.touch()
                raise LibraryDamagedError(self.path) from error
            if cause := _WHY_UNWRITABLE.get(_code(error)):
                raise LibraryError(_(cause, folder=folder)) from error
            raise  # The fault is the program's.

    def _connect(self) -> Connection:
        connection = sqlite3.connect(
            self.path, WAIT_SECONDS, isolation_level=None, check_same_thread=False, factory=Connection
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
        thorough = self._damage_marker.exists() or self.path.stat().st_size < _CHECKED_ON_OPENING
        if not is_sound(self.path, scripts, thorough=thorough):
            raise LibraryDamagedError(self.path)
        self._damage_marker.unlink(missing_ok=True)

    def _migrate(self, migrations: Sequence[str]) -> None:
        with self.connection() as connection:
            found = connection.value("PRAGMA user_version")
            if found > len(migrations):
                message = _(
                    "The library in {folder} was made by a newer Fashion Browser; update the program."
                )
                raise LibraryError(message.format(folder=self.path.parent))
            if not found:
                if connection.value("SELECT count(*) FROM sqlite_schema"):
                    message = _("{path} belongs to another program; choose another folder.", path=self.path)
                    raise LibraryError(message)
                connection.execute(f"PRAGMA page_size = {self._page_size}")
            connection.execute("PRAGMA journal_mode = WAL")
            for version in range(found, len(migrations)):
                if found and self._durable:  # A cache can be made again, and may be very large.
                    copy = self.path.parent / BACKUPS / f"{self.path.stem}-format-{version}.sqlite"
                    copy.parent.mkdir(exist_ok=True)
                    copy_database(self.path, copy)
                connection.executescript(
                    f"BEGIN IMMEDIATE; {migrations[version]}; PRAGMA user_version = {version + 1}; COMMIT"
                )


# What reading a garbled value can raise, where the file is still sound to SQLite.
SIGNS_OF_DAMAGE = (
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    ArithmeticError,
    MemoryError,
    sqlite3.DatabaseError,
)
