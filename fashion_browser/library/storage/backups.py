"""Backups of a person's work, and restoring a damaged library from them.

A backup is a catalog that holds only the photos with such work, so it is small and migrates like any catalog.
"""

import logging
import re
import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock

from fashion_browser.errors import LibraryError
from fashion_browser.files import write_atomically
from fashion_browser.library.storage import migrations
from fashion_browser.library.storage.database import (
    BACKUPS,
    Connection,
    Database,
    LibraryDamagedError,
    hold_open,
    is_sound,
    read_only,
    read_only_uri,
)
from fashion_browser.translation import _

_SECONDS_AFTER_AN_EDIT = 2.0
_LATEST_KEPT, _DAYS_KEPT = 5, 14
# The number gives the order, since clocks go wrong. The first release's have only the time.
_NAME = re.compile(r"edits-(?:no(\d+)-)?(\d*).*")


class Backups:
    """Writes a backup shortly after each edit, and when the library closes."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._timer: threading.Timer | None = None  # It is set while a backup is due.
        self._delay = _SECONDS_AFTER_AN_EDIT
        self._scheduling, self._writing = threading.Lock(), threading.Lock()

    def schedule(self) -> None:
        with self._scheduling:
            if not self._timer:
                self._timer = threading.Timer(self._delay, self.write_if_due)
                self._timer.daemon = True
                self._timer.start()

    def write_if_due(self) -> None:
        """Writes the backup that is scheduled, if one is, after waiting for any that is being written."""
        with self._writing:
            with self._scheduling:
                timer, self._timer = self._timer, None
            if not timer:
                return
            timer.cancel()
            start, folder = time.monotonic(), self._database.path.parent
            try:
                with self._database.plain_errors(), FileLock(folder / "backups.lock"):
                    number = max(map(_number_of, _backups_in(folder)), default=0) + 1
                    name = f"edits-no{number:07}-{datetime.now(UTC):%Y%m%d-%H%M%S}.sqlite"
                    write_atomically(folder / BACKUPS / name, self._serialised_work())
                    _thin_out(_backups_in(folder))
            except LibraryError as error:  # The edit itself is saved, and the next one tries again.
                logging.getLogger(__name__).warning("No backup was made: %s", error)
            self._delay = max(_SECONDS_AFTER_AN_EDIT, 20 * (time.monotonic() - start))

    def _serialised_work(self) -> bytes:
        copy = sqlite3.connect("file::memory:", uri=True, isolation_level=None, factory=Connection)
        with closing(copy):
            scripts = migrations.CATALOG
            copy.executescript(";".join([*scripts, f"PRAGMA user_version = {len(scripts)}"]))
            copy.execute("ATTACH ? AS live", (read_only_uri(self._database.path),))
            copy.execute("BEGIN")
            for table in migrations.backed_up(copy):
                copy.execute(f"INSERT INTO main.{table} SELECT * FROM live.{table}")
            for ids in (
                migrations.photos_with_work_sql(copy),
                "SELECT id FROM live.photos WHERE heir != 0",
                "SELECT heir FROM main.photos UNION SELECT replaced_by FROM main.photos",
            ):
                rows = f"SELECT * FROM live.photos WHERE id IN ({ids})"
                copy.execute(f"INSERT OR IGNORE INTO main.photos {rows}")
            copied = "photo IN (SELECT id FROM main.photos)"
            for table in ("regions", "keyword_paths"):
                copy.execute(f"INSERT INTO main.{table} SELECT * FROM live.{table} WHERE {copied}")
            # Rows that came along for another's sake must not point at ids that new photos will get.
            copy.execute(
                "UPDATE main.photos SET replaced_by = 0 WHERE replaced_by NOT IN (SELECT id FROM main.photos)"
            )
            copy.execute(
                "INSERT INTO main.revisions SELECT id + 1, id + 1 FROM live.revisions "
                "ORDER BY id DESC LIMIT 1"
            )
            copy.execute("COMMIT")
            return copy.serialize()


def require_not_lost(folder: Path) -> None:
    """Refuses to take a deleted or emptied catalog for a new library."""
    path = folder / migrations.CATALOG_FILE
    with suppress(OSError):
        if not (path.exists() and path.stat().st_size) and _backups_in(folder):
            raise LibraryDamagedError(path)


def has_dangling_rows(catalog: Database) -> bool:
    """Returns whether a row names a photo or a label that the catalog doesn't have."""
    columns = catalog.rows(
        "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c "
        "WHERE c.name IN ('photo', 'label')"
    )
    sql = "SELECT 1 FROM {0} WHERE {1} > 0 AND {1} NOT IN (SELECT id FROM {1}s) LIMIT 1"
    return any(catalog.rows(sql.format(table, column)) for table, column in columns)


def _backups_in(folder: Path) -> list[Path]:
    """Returns a library's backups, newest first."""
    backups = (folder / BACKUPS).glob("edits-*.sqlite")
    return sorted(backups, key=lambda path: (_number_of(path), path.name), reverse=True)


def _number_of(backup: Path) -> int:
    return int(_NAME.sub(r"0\1", backup.name))


def _thin_out(backups: list[Path]) -> None:
    last_of_day: dict[str, Path] = {}
    for path in backups:
        last_of_day.setdefault(_NAME.sub(r"\2", path.name), path)
    for path in set(backups[_LATEST_KEPT:]) - set(list(last_of_day.values())[:_DAYS_KEPT]):
        path.unlink(missing_ok=True)


def restore_damaged(folder: Path, is_readable: Callable[[Path], bool]) -> str:
    """Sets damaged files aside, unchanged, and restores the newest sound backup. Returns what it did.

    `is_readable` judges a catalog that is sound to SQLite by the values in it.
    """
    folder = folder.absolute()
    catalog, features = folder / migrations.CATALOG_FILE, folder / migrations.FEATURES_FILE
    aside = folder / f"damaged-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"
    news = []

    def is_whole(path: Path) -> bool:
        has_data = path.exists() and path.stat().st_size > 0
        return has_data and is_sound(path, migrations.CATALOG) and is_readable(path)

    def has_damaged_features() -> bool:
        return features.exists() and not is_sound(features, migrations.FEATURES)

    try:
        if has_damaged_features() or not is_whole(catalog):
            with closing(_hold_alone(folder)):
                if has_damaged_features():
                    _set_aside(features, aside)
                    news.append(_("The photos will be analysed again."))
                if not is_whole(catalog):
                    news.append(_restore(catalog, aside, is_whole))
    except (OSError, sqlite3.Error) as error:
        message = _(
            "The library in {folder} can't be recovered ({cause}); "
            "close other programs that use it, free some space, and try again."
        )
        raise LibraryError(message.format(folder=folder, cause=error)) from error
    if aside.exists():
        news.append(_("What was damaged is kept in {folder}.", folder=aside))
    return " ".join(news) or _("The library isn't damaged, so nothing was changed.")


def _hold_alone(folder: Path) -> sqlite3.Connection:
    """Locks out other users of the library, who would go on writing to the files that are set aside."""
    try:
        return hold_open(folder, alone=True)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        message = _(
            "The library in {folder} is open elsewhere; close its window and commands, then recover it."
        )
        raise LibraryError(message.format(folder=folder)) from error


def _restore(catalog: Path, aside: Path, is_whole: Callable[[Path], bool]) -> str:
    backups = _backups_in(catalog.parent)
    backups.sort(key=lambda path: (_number_of(path), _last_edit(path), path.name), reverse=True)
    backup = next(filter(is_whole, backups), None)
    _set_aside(catalog, aside)
    if not backup:
        for unusable in backups:
            _set_aside(unusable, aside)
        return _("There was no backup to restore, so the library starts empty.")
    write_atomically(catalog, backup.read_bytes())
    made = datetime.fromtimestamp(backup.stat().st_mtime).strftime("%Y-%m-%d %H:%M")
    return _("Your tags, boards and label edits are back, as of {time}.", time=made)


def _last_edit(backup: Path) -> tuple[int, int]:
    """Orders the first release's backups, which have no number. Revisions rise whatever the clock does."""
    with suppress(sqlite3.Error, UnicodeDecodeError), closing(read_only(backup)) as connection:
        sql = "SELECT (SELECT coalesce(max(id), 0) FROM revisions), (SELECT count(*) FROM label_edits)"
        return connection.execute(sql).fetchone()
    return 0, 0


def _set_aside(path: Path, folder: Path) -> None:
    # The journal goes first: left behind by a crash here, it would be applied to the restored file.
    for file in (path.with_name(path.name + suffix) for suffix in ("-wal", "-shm", "")):
        if file.exists():
            folder.mkdir(exist_ok=True)
            file.rename(folder / file.name)
