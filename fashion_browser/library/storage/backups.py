"""Copies of all that can't be computed again, and recovery from them.

A backup is a catalog that holds only the photos with tags or on boards, so it is small and migrates like one.
"""

import logging
import sqlite3
import threading
import time
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from fashion_browser.errors import LibraryError
from fashion_browser.files import write_atomically
from fashion_browser.library.storage import migrations
from fashion_browser.library.storage.database import BACKUPS, Database, LibraryDamagedError, is_sound
from fashion_browser.library.storage.work import tables

_SECONDS_AFTER_AN_EDIT = 2.0
_LATEST_KEPT, _DAYS_KEPT = 5, 14


class Backups:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._timer: threading.Timer | None = None
        self._due = False
        self._delay = _SECONDS_AFTER_AN_EDIT
        self._scheduling, self._writing = threading.Lock(), threading.Lock()

    def schedule(self) -> None:
        with self._scheduling:
            if not self._due:
                self._due = True
                self._timer = threading.Timer(self._delay, self._write_if_due)
                self._timer.daemon = True
                self._timer.start()

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer.join()
        self._write_if_due()

    def _write_if_due(self) -> None:
        with self._writing:
            with self._scheduling:
                due, self._due = self._due, False
            if not due:
                return
            start, folder = time.monotonic(), self._database.path.parent
            try:
                with self._database.explained():
                    write_atomically(folder / BACKUPS / f"edits-{_now()}.sqlite", self._edits())
                    _thin_out(_backups(folder))
            except LibraryError as error:  # The edit itself is saved, and the next one tries again.
                logging.getLogger(__name__).warning("No backup was made: %s", error)
            self._delay = max(_SECONDS_AFTER_AN_EDIT, 20 * (time.monotonic() - start))

    def _edits(self) -> bytes:
        with closing(sqlite3.connect("file::memory:", uri=True, isolation_level=None)) as copy:
            copy.executescript(
                ";".join([*migrations.CATALOG, f"PRAGMA user_version = {len(migrations.CATALOG)}"])
            )
            copy.execute("ATTACH ? AS live", (f"{self._database.path.as_uri()}?mode=ro",))
            copy.execute("BEGIN")
            for table in tables.backed_up(copy):
                copy.execute(f"INSERT INTO main.{table} SELECT * FROM live.{table}")
            worked_on = tables.photos_with_work(copy)
            copy.execute(f"INSERT INTO main.photos SELECT * FROM live.photos WHERE id IN ({worked_on})")
            copy.execute(
                "INSERT INTO main.revisions SELECT id + 1, id + 1 FROM live.revisions "
                "ORDER BY id DESC LIMIT 1"
            )
            copy.execute("COMMIT")
            return copy.serialize()


def require_not_lost(folder: Path) -> None:
    """A deleted or emptied catalog is not a new library."""
    path = folder / migrations.CATALOG_FILE
    with suppress(OSError):
        if not (path.exists() and path.stat().st_size) and _backups(folder):
            raise LibraryDamagedError(path)


def recover(folder: Path) -> str:
    """Sets damaged files aside, unchanged, and restores the newest sound backup. Says what it did.

    Close the library first. Index it afterwards: photos whose features survive aren't analysed again.
    """
    folder = folder.absolute()
    catalog, features = folder / migrations.CATALOG_FILE, folder / migrations.FEATURES_FILE
    aside = folder / f"damaged-{_now()}"
    news = []
    try:
        if features.exists() and not is_sound(features):
            _set_aside(features, aside)
            news.append("The photos will be analysed again.")
        if not (catalog.exists() and catalog.stat().st_size and is_sound(catalog)):
            backup = next((path for path in _backups(folder) if path.stat().st_size and is_sound(path)), None)
            _set_aside(catalog, aside)
            if backup:
                write_atomically(catalog, backup.read_bytes())
                made = datetime.fromtimestamp(backup.stat().st_mtime)
                news.append(f"Your tags, boards and label edits are back, as of {made:%Y-%m-%d %H:%M}.")
            else:
                for unusable in _backups(folder):
                    _set_aside(unusable, aside)
                news.append("There was no backup to restore, so the library starts empty.")
    except (OSError, sqlite3.Error) as error:
        raise LibraryError(
            f"The library in {folder} can't be recovered ({error}); "
            "close other programs that use it, free some space, and try again."
        ) from error
    if aside.exists():
        news.append(f"What was damaged is kept in {aside}.")
    return " ".join(news) or "The library isn't damaged, so nothing was changed."


def _now() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}"


def _set_aside(path: Path, folder: Path) -> None:
    # The journal goes first: left behind by a crash here, it would be applied to the restored file.
    for file in (path.with_name(path.name + suffix) for suffix in ("-wal", "-shm", "")):
        if file.exists():
            folder.mkdir(exist_ok=True)
            file.rename(folder / file.name)


def _backups(folder: Path) -> list[Path]:
    """Newest first."""
    return sorted((folder / BACKUPS).glob("edits-*.sqlite"), reverse=True)


def _thin_out(backups: list[Path]) -> None:
    last_of_day = {path.name.split("-")[1]: path for path in reversed(backups)}
    for path in set(backups[_LATEST_KEPT:]) - set(list(last_of_day.values())[-_DAYS_KEPT:]):
        path.unlink(missing_ok=True)
