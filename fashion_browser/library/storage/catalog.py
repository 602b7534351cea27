"""catalog.sqlite: where photos lie, what they show, and everything that a user has added."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from fashion_browser.library.storage import migrations
from fashion_browser.library.storage.backups import Backups, require_not_lost
from fashion_browser.library.storage.database import Connection, Database, Queryable
from fashion_browser.library.storage.paths import root_of

WITH_FOLDERS = "photos JOIN folders ON folders.id = folder"


class State(IntEnum):
    """Where a photo's file is. No row is deleted, so its tags are still there when the file comes back."""

    PRESENT = 0
    OFFLINE = 1
    FAILED = 2
    GONE = 3


class Change(NamedTuple):
    """A transaction on the catalog."""

    connection: Connection
    revision: int  # To be set on every photo that changes.


class Catalog:
    """Every change gets a revision, by which other processes see what they must read again."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        require_not_lost(folder)
        self.database = Database(folder / migrations.CATALOG_FILE, migrations.CATALOG, durable=True)
        self.backups = Backups(self.database)

    def close(self) -> None:
        self.backups.write_if_due()
        self.database.close()

    @contextmanager
    def changing(self, *, paths: bool = False, back_up: bool = False) -> Iterator[Change]:
        """Opens a transaction with a new revision.

        Give `paths` where photos or folders come, move or go, and `back_up` where it touches a person's work.
        """
        with self.database.writing() as connection:
            last, of_paths = latest_revision(connection)
            # From the clock, so that a cache can't mistake a restored catalog for the one that it knew.
            revision = max(last + 1, time.time_ns())
            connection.run("INSERT INTO revisions VALUES (?, ?)", revision, revision if paths else of_paths)
            yield Change(connection, revision)
        if back_up:
            self.backups.schedule()

    @contextmanager
    def changing_logs(self) -> Iterator[Connection]:
        """Opens a transaction for edits that concern none of the library's photos, with no revision."""
        with self.database.writing() as connection:
            yield connection
        self.backups.schedule()

    def roots(self) -> list[bytes]:
        """Returns the folders that the user added."""
        return self.database.column("SELECT path FROM roots ORDER BY path")

    def root_of(self, path: bytes) -> bytes | None:
        return root_of(path, self.roots())


def latest_revision(catalog: Queryable) -> tuple[int, int]:
    """Returns the latest revision, and the latest in which photos' paths changed."""
    rows = catalog.rows("SELECT * FROM revisions ORDER BY id DESC LIMIT 1")
    return rows[0] if rows else (0, 0)
