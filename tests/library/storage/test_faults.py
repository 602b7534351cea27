import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from fashion_browser.library.library import Library
from fashion_browser.library.query import Query
from tests.library.helpers import blotches, paths_of, put, with_other_features, with_other_labels

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits and permissions")


def start(*arguments):
    command = [sys.executable, Path(__file__).with_name("child.py"), *arguments]
    return subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True)


def killed(child, lines, seconds):
    """Everything that it said before SIGKILL, which comes a moment after so many lines."""
    with child:
        said = [child.stdout.readline() for _ in range(lines)]
        time.sleep(seconds)
        child.kill()
        return [line.split() for line in said + child.stdout.readlines() if line.endswith("\n")]


def finished(child):
    with child:
        return child.stdout.read()


def assert_kept(library, said):
    tags = library.photos.counts().tags
    assert {words[1] for words in said if words[0] == "tag"} <= set(tags)
    assert {words[1] for words in said if words[0] == "board"} <= {
        board.name for board in library.boards.all()
    }
    labels = {entry["name"] for entry in library.label_log("dataset").entries()}
    assert {words[1] for words in said if words[0] == "label"} <= labels
    assert set(tags.values()) <= {library.photos.count()}  # No edit is half made.


def assert_each_finds_itself(library, paths):
    assert sorted(paths_of(library)) == sorted(paths)
    for path in paths[::10]:
        results = library.search(Query(path.read_bytes()), k=1)
        assert (paths_of(library, results.ids), results.searched) == ([path], len(paths))


@pytest.fixture
def photos(tmp_path):
    return [put(tmp_path / "photos" / f"{seed % 4}" / f"{seed}.bmp", blotches(seed)) for seed in range(120)]


def test_kills_during_indexing_lose_no_finished_photo(tmp_path, photos, model):
    moments, finished_photos = random.Random(0), 0
    for lines in (1, 2, *(moments.randint(3, 14) for _ in range(5))):
        child = start("index", tmp_path / "library", "x", tmp_path / "photos", model.folder)
        said = killed(child, lines, moments.uniform(0, 0.01))
        with Library(tmp_path / "library", model) as library:
            stored = library.features.stored(model, photos).ready.sum()
            confirmed = max((int(words[1]) for words in said if words[0] == "analysing"), default=0)
            assert stored >= max(finished_photos, confirmed)
            finished_photos = stored
    assert finished_photos > 0
    with Library(tmp_path / "library", model) as library:
        library.index([tmp_path / "photos"])
        assert model.passes <= len(photos) - finished_photos
        assert_each_finds_itself(library, photos)


@pytest.mark.parametrize("action", ["edit", "switch"])
def test_kills_during_tagging_and_switching_keep_every_confirmed_edit(tmp_path, photos, model, action):
    models = [
        with_other_labels(model.folder, tmp_path / "a"),
        with_other_features(model.folder, tmp_path / "b"),
    ]
    moments, said = random.Random(1), []
    with Library(tmp_path / "library", model) as library:
        library.index([tmp_path / "photos"])
        categories = library.photos.counts().categories
    for turn in range(6):
        child = start(action, tmp_path / "library", turn, tmp_path / "photos", *(m.folder for m in models))
        said += killed(child, moments.randint(3, 20 if action == "edit" else 70), moments.uniform(0, 0.01))
        with Library(tmp_path / "library", model) as library:
            assert_kept(library, said)
    assert any(words[0] == "label" for words in said)
    with Library(tmp_path / "library", model) as library:
        library.index()
        assert library.photos.counts().categories == categories and model.passes == len(photos)
        assert_each_finds_itself(library, photos)


def test_two_processes_index_and_edit_one_new_library(tmp_path, photos, model):
    children = [
        start("index", tmp_path / "library", name, tmp_path / "photos", model.folder) for name in "ab"
    ]
    children[0].stdout.readline()
    with Library(tmp_path / "library", model) as library:
        library.index([tmp_path / "photos"])
        library.tags.add(library.photos.ids(), "here")
        assert all("error" not in finished(child) for child in children)
        assert library.photos.counts().tags == dict.fromkeys(("here", "a-0", "b-0"), len(photos))
        assert_each_finds_itself(library, photos)


@posix_only
@pytest.mark.parametrize("room", [0, 40_000, 250_000])
def test_a_full_disk_gives_a_message_and_loses_nothing(library, tmp_path, photos, model, room):
    library.tags.add(library.photos.ids(), "keep")
    library.close()
    said = finished(start("full disk", library.folder, room, tmp_path / "photos", model.folder))
    assert "error The library" in said and "free some space" in said
    with Library(library.folder, model) as reopened:
        assert reopened.photos.counts().tags == {"keep": 12}
        reopened.index([tmp_path / "photos"])
        assert reopened.search(Query(photos[0])).searched == 12 + len(photos)


@posix_only
def test_a_read_only_library_gives_a_message_and_stays_as_it_is(archive, model):
    with tempfile.TemporaryDirectory() as name:  # Where another user can reach it.
        folder = Path(name)
        with Library(folder, model) as library:
            library.boards.create("keep")
        files = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
        for path in (*files, folder):
            path.chmod(0o555)
        said = finished(start("unprivileged", folder, "x", archive, model.folder))
        assert said.startswith("error The library") and "can't be written" in said
        assert files == {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
