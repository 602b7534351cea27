import os
import sqlite3
import subprocess
import sys
from datetime import datetime
from pathlib import PureWindowsPath

import pytest

from fashion_browser.errors import LibraryError, PhotoError
from fashion_browser.library.library import Library, recover
from fashion_browser.library.storage import backups, migrations
from fashion_browser.library.storage.database import read_only_uri
from tests.library.helpers import garment, put

# Closing the last connection folds the journal into the file and deletes it, unless another holds its lock.
ELSEWHERE = """import sqlite3, sys
with (connection := sqlite3.connect(sys.argv[1])):
    connection.execute("INSERT INTO boards (name) VALUES (?)", sys.argv[2:])
connection.close()"""


def boards_in(folder):
    with Library(folder) as library:
        return [board.name for board in library.boards.all()]


@pytest.mark.parametrize("inside", ["library", "."])
def test_a_library_inside_an_added_folder_keeps_its_locks(tmp_path, model, inside):
    put(tmp_path / "look.jpg", garment(0))
    with Library(tmp_path / inside, model) as library:
        library.estimate(tmp_path), library.index([tmp_path]), library.index()
        assert (library.photos.count(), library.photos.skipped()) == (1, [])
        catalog = library.folder / migrations.CATALOG_FILE
        for file in library.folder.glob("catalog.sqlite*"):
            with pytest.raises(PhotoError, match="not a photo"):
                library.analyze(file)
        for turn in "12":
            subprocess.run([sys.executable, "-c", ELSEWHERE, catalog, f"there {turn}"], check=True)
            assert catalog.with_suffix(".sqlite-wal").exists()
            library.boards.create(f"here {turn}")
    assert boards_in(tmp_path / inside) == ["here 1", "here 2", "there 1", "there 2"]


@pytest.mark.skipif(os.name != "posix", reason="an open file can't be deleted")
def test_recovery_waits_for_the_library_to_be_closed(tmp_path):
    with Library(tmp_path) as library:
        assert "isn't damaged" in recover(tmp_path)
        for file in tmp_path.glob("features.sqlite*"):
            file.unlink()
        (tmp_path / migrations.FEATURES_FILE).write_bytes(b"damaged" * 999)
        with pytest.raises(LibraryError, match="open elsewhere"):
            recover(tmp_path)
        library.boards.create("afterwards")
    assert "analysed again" in recover(tmp_path) and boards_in(tmp_path) == ["afterwards"]


def test_the_last_backup_is_restored_whatever_the_clock_said(tmp_path, monkeypatch):
    class Clock(datetime):
        @classmethod
        def now(cls, zone):
            return datetime(2099 - 5 * turn, 1, 1, tzinfo=zone)

    monkeypatch.setattr(backups, "datetime", Clock)
    for turn in range(16):
        with Library(tmp_path) as library:
            library.boards.create(f"board {turn}")
    (tmp_path / migrations.CATALOG_FILE).unlink()
    recover(tmp_path)
    assert len(boards_in(tmp_path)) == 16


def test_a_new_table_is_backed_up_with_its_photos_unasked(tmp_path, monkeypatch):
    script = "CREATE TABLE wishes (photo INTEGER PRIMARY KEY); INSERT INTO wishes SELECT id FROM photos"
    with Library(tmp_path / "library") as library:
        library.index([put(tmp_path / "photos/look.jpg", garment(0)).parent])
    monkeypatch.setattr(migrations, "CATALOG", (*migrations.CATALOG, script))
    with Library(tmp_path / "library") as library:
        library.boards.create("any edit")
    (tmp_path / "library" / migrations.CATALOG_FILE).unlink()
    recover(tmp_path / "library")
    with Library(tmp_path / "library") as library:
        assert library.data.catalog.database.rows("SELECT * FROM wishes") == [(1,)]
        assert library.photos.count() == 1


def test_an_old_sqlite_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    with pytest.raises(LibraryError, match=r"SQLite 3\.35 or later, and this Python has 3\.31\.1"):
        Library(tmp_path / "library")
    assert not (tmp_path / "library").exists()


def test_a_network_share_is_a_path_to_sqlite_and_no_host():
    assert read_only_uri(PureWindowsPath(r"\\nas\a b\c#.sqlite")) == "file:////nas/a%20b/c%23.sqlite?mode=ro"
    assert read_only_uri(PureWindowsPath(r"C:\c.sqlite")) == "file:///C:/c.sqlite?mode=ro"


def test_an_edit_is_flushed_past_the_drives_cache(empty_library):
    assert empty_library.data.catalog.database.value("PRAGMA fullfsync") == 1
