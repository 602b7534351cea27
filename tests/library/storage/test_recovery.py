import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import PureWindowsPath
from types import SimpleNamespace

import psutil
import pytest

from fashion_browser.errors import LibraryError
from fashion_browser.library.library import Library, LibraryDamagedError, recover
from fashion_browser.library.query import Query
from fashion_browser.library.storage import backups, database, migrations
from tests.library.helpers import own_tags, paths_of

HARMS = {
    "garbage": lambda data: b"not a database" * 500,
    "cut off": lambda data: data[: len(data) // 2],
    "emptied": lambda data: b"",
    "a hole": lambda data: data[:8192] + bytes(len(data) - 8192),
}


@pytest.fixture
def edited(library, archive):
    ids = [library.photos.find(archive / f"spring/look {number}.jpg") for number in (3, 1)]
    library.tags.add(ids, "keep"), library.boards.create("Resort", ids)
    library.label_log("dataset").append({"row": 1})
    library.close()
    return library.folder


def assert_edits_are_back(folder, archive, model):
    with Library(folder, model) as library:
        library.index()
        assert library.photos.count() == 12 and own_tags(library, archive / "spring/look 3.jpg") == {"keep"}
        (board,) = library.boards.all()
        assert [path.name for path in paths_of(library, library.boards.photos(board.id))] == [
            "look 3.jpg",
            "look 1.jpg",
        ]
        assert library.label_log("dataset").entries() == [{"row": 1}]


@pytest.mark.parametrize("harm", HARMS)
def test_a_damaged_catalog_is_reported_left_alone_and_recovered(edited, archive, model, harm):
    path = edited / migrations.CATALOG_FILE
    path.write_bytes(damaged := HARMS[harm](path.read_bytes()))
    for _ in range(2):
        with pytest.raises(LibraryDamagedError, match="recover"):
            Library(edited, model)
    assert path.read_bytes() == damaged
    assert "are back" in recover(edited)
    assert next(edited.glob("damaged-*/catalog.sqlite")).read_bytes() == damaged
    assert_edits_are_back(edited, archive, model)
    assert model.passes == 0


def test_damaged_features_are_computed_again(edited, archive, model):
    (edited / migrations.FEATURES_FILE).write_bytes(b"not a database" * 500)
    with pytest.raises(LibraryDamagedError):
        Library(edited, model)
    assert "analysed again" in recover(edited)
    assert_edits_are_back(edited, archive, model)
    assert model.passes == 12


def test_damage_deep_in_a_large_catalog_is_found_in_use_and_remembered(edited, monkeypatch):
    monkeypatch.setattr(database, "_CHECKED_ON_OPENING", 0)
    path = edited / migrations.CATALOG_FILE
    with closing(sqlite3.connect(path)) as connection:
        (page,) = connection.execute("SELECT rootpage FROM sqlite_schema WHERE name = 'photos'").fetchone()
    with path.open("r+b") as file:
        file.seek(4096 * (page - 1))
        file.write(bytes(4096))
    with Library(edited) as library, pytest.raises(LibraryDamagedError):
        library.photos.ids()
    with pytest.raises(LibraryDamagedError):
        Library(edited)


def test_a_damaged_backup_is_passed_over(edited, archive, model):
    (edited / "backups/edits-99990101-000000-0.sqlite").write_bytes(b"not a database" * 500)
    (edited / migrations.CATALOG_FILE).unlink()
    with pytest.raises(LibraryDamagedError):
        Library(edited)
    recover(edited)
    assert_edits_are_back(edited, archive, model)


def test_a_sound_library_is_not_recovered_over(edited):
    assert "isn't damaged" in recover(edited) and not list(edited.glob("damaged-*"))


def test_backups_are_made_while_open_and_only_a_few_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(backups, "_SECONDS_AFTER_AN_EDIT", 0)
    for number in range(8):
        with Library(tmp_path) as library:
            before = set(tmp_path.glob("backups/*.sqlite"))
            library.boards.create(f"board {number}")
            deadline = time.monotonic() + 30
            while not set(tmp_path.glob("backups/*.sqlite")) - before:
                assert time.monotonic() < deadline
                time.sleep(0.01)
    assert len(list(tmp_path.glob("backups/*"))) <= 6


def test_a_newer_format_is_refused_untouched(edited):
    path = edited / migrations.CATALOG_FILE
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("PRAGMA user_version = 999")
    before = path.read_bytes()
    with pytest.raises(LibraryError, match="newer Fashion Browser"):
        Library(edited)
    assert path.read_bytes() == before


def test_a_migration_is_backed_up_first_and_a_failed_one_changes_nothing(edited, archive, model, monkeypatch):
    released = migrations.CATALOG
    monkeypatch.setattr(migrations, "CATALOG", (*released, "DELETE FROM user_tags; nonsense"))
    with pytest.raises(sqlite3.OperationalError):
        Library(edited)
    monkeypatch.setattr(migrations, "CATALOG", (*released, "ALTER TABLE boards ADD note TEXT"))
    assert_edits_are_back(edited, archive, model)
    with closing(sqlite3.connect(edited / f"backups/catalog-format-{len(released)}.sqlite")) as backup:
        assert backup.execute("SELECT * FROM boards").fetchall() == [(1, "Resort")]


def flip(path, text, bit):
    """Flips one bit in the last byte of `text`, wherever the file holds it."""
    data = path.read_bytes()
    assert text in data
    path.write_bytes(data.replace(text, text[:-1] + bytes([text[-1] ^ 1 << bit])))


def use(folder, model):
    with Library(folder, model) as library:
        library.index()
        library.tags.add(library.photos.ids(), "seen")
        return (
            [search.query.words for search in library.searches.all()],
            [note for note in library.notes.of(library.photos.ids()) if note],
            library.label_log("dataset").entries(),
        )


@pytest.mark.parametrize(
    ("text", "bit"),
    [
        (b"hand wash", 7),  # No longer UTF-8.
        (b"undone", 0),  # A column's name.
        (b"undone INTEGER NOT NULL DEFAULT 0", 0),
        (b'{"row"', 0),  # No longer JSON.
        (b'{"words', 0),  # JSON with an unknown field.
    ],
)
def test_one_flipped_bit_is_reported_as_damage_and_recovered(edited, model, text, bit):
    with Library(edited) as library:
        library.notes.set(library.photos.ids()[:1], "hand wash")
        library.searches.save("Linen", Query(words="linen"))
    flip(edited / migrations.CATALOG_FILE, text, bit)
    with pytest.raises(LibraryDamagedError):
        use(edited, model)
    assert "are back" in recover(edited)
    assert use(edited, model) == (["linen"], ["hand wash"], [{"row": 1}])


def test_a_programs_own_error_is_not_taken_for_damage(edited):
    with pytest.raises(KeyError), Library(edited):
        raise KeyError


@pytest.fixture
def mount(monkeypatch):
    mounts = [SimpleNamespace(mountpoint="/", fstype="ext4")]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    return lambda folder, kind: mounts.append(SimpleNamespace(mountpoint=str(folder.resolve()), fstype=kind))


@pytest.mark.skipif(psutil.WINDOWS, reason="Windows names its shares in their paths.")
@pytest.mark.parametrize("kind", ["nfs4", "cifs", "smbfs", "fuse.sshfs"])
def test_no_library_is_made_on_a_network_drive(tmp_path, mount, kind):
    mount(tmp_path / "nas", "autofs"), mount(tmp_path / "nas", kind), mount(tmp_path / "nas/disk", "ext4")
    (tmp_path / "link").symlink_to(tmp_path / "nas")
    with pytest.raises(LibraryError, match=r"network drive.*choose a folder"):
        Library(tmp_path / "link" / "library")
    assert not (tmp_path / "nas").exists()
    for local in ("nas/disk/library", "nas2/library"):
        Library(tmp_path / local).close()


@pytest.mark.skipif(psutil.WINDOWS, reason="Windows names its shares in their paths.")
def test_a_library_on_a_network_drive_is_untouched_and_its_copy_opens_whole(edited, archive, model, mount):
    mount(edited, "nfs")
    files = {path: path.read_bytes() for path in edited.rglob("*") if path.is_file()}
    with pytest.raises(LibraryError, match="copy that whole folder"):
        Library(edited, model)
    assert {path: path.read_bytes() for path in edited.rglob("*") if path.is_file()} == files
    assert_edits_are_back(shutil.copytree(edited, edited.with_name("local")), archive, model)
    assert model.passes == 0


def test_windows_shares_are_told_from_local_drives():
    paths = r"\\nas\photos\library", r"\\?\UNC\nas\photos\library", r"C:\library", r"\\?\C:\library"
    assert [database.is_share(PureWindowsPath(path)) for path in paths] == [True, True, False, False]
