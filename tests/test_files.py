import os
import subprocess
import sys
import unicodedata

import pytest

from fashion_browser.cli.main import expand_wildcards
from fashion_browser.files import copy_file, draft_path, true_path
from tests.file_systems import ignore_case

_KILLED_EXPORT = """
import os, sys, pathlib
from fashion_browser.files import draft_path
from fashion_browser.outputs import output_file
folder = pathlib.Path(sys.argv[1])
(draft_path(folder) / "images").mkdir(parents=True)
with output_file(folder / "sheet.pdf", force=False) as draft:
    draft.write_text("half")
    os._exit(9)
"""


def test_the_next_export_removes_a_killed_ones_drafts_and_nothing_else(tmp_path):
    subprocess.run([sys.executable, "-c", _KILLED_EXPORT, tmp_path], check=False)
    assert len(list(tmp_path.iterdir())) == 2
    running, theirs = draft_path(tmp_path, ".png"), tmp_path / ".download.part"
    old_release, other_machine = tmp_path / f".{'a' * 32}.part.csv", tmp_path / f".{'b' * 32}-00000000-9.part"
    for path in (running, theirs, old_release, other_machine):
        path.write_text("half")
    for path in (running, theirs, old_release):
        os.utime(path, (0, 0))
    draft_path(tmp_path)
    assert set(tmp_path.iterdir()) == {running, theirs, other_machine}


def test_a_copy_keeps_the_date_and_not_the_lock(tmp_path):
    (source := tmp_path / "a.jpg").write_text("photo")
    os.utime(source, (1e9, 1e9))
    source.chmod(0o444)
    lock = getattr(os, "chflags", lambda path, flags: None)
    lock(source, 2)  # macOS's UF_IMMUTABLE.
    try:
        copy_file(source, copy := tmp_path / "b.jpg")
    finally:
        lock(source, 0)
    assert (copy.read_text(), copy.stat().st_mtime) == ("photo", 1e9)
    assert copy.stat().st_mode & 0o200 and not getattr(copy.stat(), "st_flags", 0)


def test_a_path_is_spelt_as_its_folders_list_it(tmp_path, monkeypatch):
    (folder := tmp_path.resolve() / "Photos").mkdir()
    (photo := folder / unicodedata.normalize("NFD", "Été.JPG")).touch()
    ignore_case(monkeypatch, tmp_path)
    assert true_path(tmp_path / "photos/été.jpg") == photo
    assert true_path(tmp_path / "PHOTOS/New.jpg") == folder / "New.jpg"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems ignore case")
def test_names_stay_apart_on_a_drive_that_tells_them_apart(tmp_path):
    for name in ("ab", "AB"):
        (tmp_path / name).touch()
    assert [true_path(tmp_path / name).name for name in ("ab", "AB", "Ab")] == ["ab", "AB", "Ab"]


def test_only_stars_and_question_marks_are_wildcards(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SALE", "x")
    for name in ("look[1].jpg", "look1.jpg", "look[1]b.jpg"):
        (tmp_path / name).touch()
    for literal in ("look[1].jpg", "%SALE%.jpg", "$SALE.jpg", "~draft.jpg", "a dress?"):
        assert expand_wildcards(literal) == [literal]
    assert expand_wildcards("look[1]*.jpg") == ["look[1].jpg", "look[1]b.jpg"]
    assert expand_wildcards("look?.jpg") == ["look1.jpg"]
