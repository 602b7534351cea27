import os
import shutil
import sys
from types import SimpleNamespace

import pytest
from PIL import Image

from fashion_browser.errors import FashionBrowserError
from fashion_browser.imaging.formats import is_placeholder
from fashion_browser.imaging.scan import (
    ScannedPhoto,
    SkippedEntry,
    UnreadableEntry,
    find_photos,
    full_path,
    is_ignored,
    scan,
)
from tests.file_systems import set_flags

needs_links = pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"12345")


def names(folder, kind=ScannedPhoto):
    return [os.fsdecode(item.relative) for item in scan(folder) if isinstance(item, kind)]


def test_photos_are_found_in_order_with_size_and_date(tmp_path):
    touch(tmp_path, "b/c/3.HEIC", "b/2.JpEg", "z.png", "a/连衣裙.webp")
    os.utime(tmp_path / "z.png", ns=(0, 1_700_000_000_000_000_000))
    assert names(tmp_path) == ["z.png", "a/连衣裙.webp", "b/2.JpEg", "b/c/3.HEIC"]
    assert next(scan(tmp_path))[:3] == (b"z.png", 5, 1_700_000_000_000_000_000)


def test_only_a_file_whose_name_says_nothing_is_looked_into(tmp_path):
    for name in ("download", "look.jpg_large", "no. 5", "a.mov", "a.zip", "a.pdf", "a.txt", "a.sqlite-shm"):
        Image.new("RGB", (8, 8)).save(tmp_path / name, "JPEG")
    assert names(tmp_path) == ["download", "look.jpg_large", "no. 5"]
    assert b"a.txt" in [x.relative for x in scan(tmp_path, b"a.txt".__eq__) if isinstance(x, ScannedPhoto)]


def test_other_programs_previews_are_passed_over_and_their_originals_found(tmp_path):
    originals = ["A.cocatalog/Originals/a.jpg", "B.photoslibrary/originals/0/b.heic", "session/c.jpg"]
    touch(tmp_path, *originals, "A.cocatalog/Cache/Previews/a.jpg", "session/CaptureOne/Cache/c.jpg")
    touch(tmp_path, "B.photoslibrary/resources/derivatives/b.jpeg", "Smart Previews.lrdata/0/d.dng")
    assert [os.fsdecode(item.relative) for item in scan(tmp_path)] == originals


def test_a_librarys_own_files_are_passed_over(tmp_path):
    touch(
        tmp_path, "features.sqlite", "catalog.sqlite-wal", "scan.lock", "thumbnails/00/a.webp", "catalog.jpg"
    )
    assert [item.relative for item in scan(tmp_path)] == [b"catalog.jpg"]


def test_a_raw_file_and_its_jpeg_are_one_photo(tmp_path):
    touch(tmp_path, "a.CR2", "a.JPG", "b.NEF")
    assert [item.relative for item in scan(tmp_path)] == [b"a.JPG", b"b.NEF"]


@pytest.mark.parametrize(("jpegs", "raws"), [(".", "RAW"), ("JPG", "Raw"), ("jpeg", "."), (".", "NEF")])
def test_they_are_one_photo_when_sorted_into_subfolders_too(tmp_path, jpegs, raws):
    touch(tmp_path, f"{jpegs}/a.jpg", f"{raws}/A.NEF", f"{raws}/b.NEF", "other/a.NEF")
    expected = {tmp_path / jpegs / "a.jpg", tmp_path / raws / "b.NEF", tmp_path / "other/a.NEF"}
    assert set(find_photos(tmp_path)) == expected
    assert b"A.NEF" not in [item.relative for item in scan(tmp_path / raws, root=tmp_path)]
    touch(tmp_path, f"{raws}/A.xmp")
    assert [item.relative[-5:] for item in scan(tmp_path) if item.sidecar_mtime_ns] == [b"a.jpg"]


def test_a_folder_of_raw_files_that_is_added_alone_shows_them(tmp_path):
    touch(tmp_path, "a.jpg", "RAW/a.NEF")
    assert names(tmp_path / "RAW") == ["a.NEF"]


def test_the_systems_folders_in_a_home_are_passed_over_and_a_users_library_is_not(tmp_path):
    touch(
        tmp_path, "AppData/Local/a.jpg", "Library/Caches/b.jpg", "Library/Mail/c.jpg", "Prints/Library/d.jpg"
    )
    assert names(tmp_path) == ["Prints/Library/d.jpg"]
    assert is_ignored(tmp_path / "Library") and not is_ignored(tmp_path / "Prints/Library")
    assert names(tmp_path / "Library/Mail") == ["c.jpg"]


@pytest.mark.parametrize(
    "flags", [{"st_file_attributes": 2}, {"st_file_attributes": 4}, {"st_flags": 0x8000}]
)
def test_what_the_system_hides_is_passed_over(tmp_path, monkeypatch, flags):
    touch(tmp_path, "secret/a.jpg", "secret.jpg", "cloud/b.jpg", "cloud/desktop.ini", "c.jpg")
    set_flags(monkeypatch, {"secret": flags, "secret.jpg": flags, "cloud": {"st_file_attributes": 4}})
    assert names(tmp_path) == ["c.jpg", "cloud/b.jpg"]
    assert is_ignored(tmp_path / "secret")


def test_placeholders_are_listed_as_not_downloaded(tmp_path):
    touch(tmp_path, ".a.jpg.icloud", ".film.mov.icloud")
    (item,) = scan(tmp_path)
    assert (type(item), item.relative) == (UnreadableEntry, b"a.jpg") and "not downloaded" in item.reason
    flags = [{"st_file_attributes": 0x400020}, {"st_flags": 0x40000000}, {"st_file_attributes": 0x20}, {}]
    assert [is_placeholder(SimpleNamespace(**status)) for status in flags] == [True, True, False, False]


def test_system_files_are_passed_over_and_the_rest_have_reasons(tmp_path):
    touch(tmp_path, "._a.jpg", ".Trash/a.jpg", "@eaDir/a.jpg", "$RECYCLE.BIN/a.jpg", "Thumbs.db", "a.xmp")
    touch(tmp_path, "Previews.lrdata/a.jpg", "a.CR2", "flat.ai", "notes.txt")
    raw, drawing, notes = scan(tmp_path)
    assert [type(raw), type(drawing), type(notes)] == [ScannedPhoto, SkippedEntry, SkippedEntry]
    assert (drawing.picture, notes.picture) == (True, False)


def test_a_sidecars_date_goes_with_its_photo(tmp_path):
    touch(tmp_path, "a.jpg", "a.XMP", "b.jpg", "b.jpg.xmp", "c.jpg")
    assert [item.sidecar_mtime_ns > 0 for item in scan(tmp_path)] == [True, True, False]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_are_not_utf8(tmp_path):
    touch(tmp_path, os.fsdecode(b"\xe9t\xe9/\xff.jpg"))
    (found,) = scan(tmp_path)
    assert found.relative == b"\xe9t\xe9/\xff.jpg"
    assert full_path(tmp_path, found.relative).read_bytes() == b"12345"


@needs_links
def test_links_are_followed_once_and_loops_end(tmp_path):
    touch(tmp_path, "archive/real/a.jpg", "elsewhere/b.jpg", "private/c.jpg")
    archive = tmp_path / "archive"
    for link, target in {"alias": "real", "real/loop": "..", "up": "..", "out": "../elsewhere"}.items():
        (archive / link).symlink_to(target)
    assert names(archive) == ["real/a.jpg", "out/b.jpg"]


@needs_links
def test_a_link_to_an_unplugged_drive_is_unreadable_not_empty(tmp_path):
    (tmp_path / "drive").symlink_to(tmp_path / "unplugged")
    (item,) = scan(tmp_path)
    assert (type(item), item.relative) == (UnreadableEntry, b"drive")


def test_a_folder_that_vanishes_during_the_scan(tmp_path):
    touch(tmp_path, "a/1.jpg", "b/2.jpg", "c/3.jpg")
    walk = scan(tmp_path)
    next(walk)
    shutil.rmtree(tmp_path / "b")
    assert [(type(item), item.relative) for item in walk] == [
        (UnreadableEntry, b"b"),
        (ScannedPhoto, b"c/3.jpg"),
    ]


def test_a_missing_folder(tmp_path):
    assert [(type(item), item.relative) for item in scan(tmp_path / "gone")] == [(UnreadableEntry, b"")]
    with pytest.raises(FashionBrowserError, match="doesn't exist"):
        find_photos(tmp_path / "gone")


@pytest.mark.parametrize("name", ["RAW", "raws", "Raw Files", "raw_files", "_raw", "NEF"])
def test_a_jpeg_stands_for_its_raw_file_in_a_subfolder_of_any_usual_name(tmp_path, name):
    (tmp_path / name).mkdir()
    for path in (tmp_path / "look.jpg", tmp_path / name / "look.nef"):
        path.write_bytes(b"x")
    assert find_photos(tmp_path) == [tmp_path / "look.jpg"]
