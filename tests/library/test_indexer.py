import threading

import pytest

from fashion_browser.library import indexer as indexer_module
from fashion_browser.library.indexer import Indexer
from fashion_browser.library.library import Library
from tests.library.helpers import blotches, garment, own_tags, put, with_other_labels


class Listener:
    def __init__(self, library):
        self.reports, self.changes, self.during = [], 0, lambda status: None
        self._heard = threading.Condition()
        self.indexer = Indexer(library, self._status, self._change, self.reports.append)

    def until(self, condition):
        with self._heard:
            assert self._heard.wait_for(condition, 30)

    def _status(self, status):
        self.during(status)
        with self._heard:
            self._heard.notify_all()

    def _change(self):
        with self._heard:
            self.changes += 1
            self._heard.notify_all()


@pytest.fixture
def listener(empty_library, monkeypatch):
    monkeypatch.setattr(indexer_module, "QUIET_SECONDS", 0.05)
    monkeypatch.setattr(indexer_module, "DRIVE_SECONDS", 0.02)
    for name in ("_LOOK_SECONDS", "_CHANGE_SECONDS"):
        monkeypatch.setattr(indexer_module, name, 0.02)
    listener = Listener(empty_library)
    yield listener
    listener.indexer.close()


def analysed(library):
    return sum(record.analysed for record in library.photos.records(library.photos.ids()))


@pytest.mark.parametrize("stop", ["pause", "cancel"])
def test_stopping_and_resuming_redoes_nothing(listener, empty_library, tmp_path, model, stop):
    indexer = listener.indexer
    for seed in range(40):
        put(tmp_path / "many" / f"{seed}.bmp", blotches(seed))
    stops = [getattr(indexer, stop)]
    listener.during = lambda status: (
        status.stage == "analysing" and status.done == 5 and stops and stops.pop()()
    )
    indexer.add(tmp_path / "many")
    assert indexer.wait(30)
    assert (analysed(empty_library), empty_library.photos.count()) == (5, 40)
    assert indexer.status.paused == (stop == "pause")
    indexer.resume()
    assert indexer.wait(30)
    assert sum(report.added for report in listener.reports) == model.passes == analysed(empty_library) == 40
    assert indexer.status.stage == "idle"


def test_a_watched_folder_picks_up_new_changed_and_moved_photos(listener, library, archive):
    listener.indexer.start()
    assert listener.indexer.wait(30)
    changed = library.photos.record(library.photos.find(archive / "spring/look 1.jpg"))
    library.tags.add([library.photos.find(archive / "spring/look 0.jpg")], "keep")
    put(archive / "winter/deep/new.jpg", garment(20)), put(changed.path, garment(21))
    moved = (archive / "spring/look 0.jpg").rename(archive / "autumn/moved.jpg")
    listener.until(
        lambda: (
            library.photos.find(moved)
            and library.photos.record(changed.id).content_hash not in (0, changed.content_hash)
            and analysed(library) == 13
        )
    )
    assert own_tags(library, moved) == {"keep"}


def test_a_drive_is_noticed_going_and_coming(listener, library, archive):
    listener.indexer.start()
    assert listener.indexer.wait(30)
    away = archive.rename(archive.with_name("away"))
    listener.until(lambda: library.folders.roots()[0].offline)
    away.rename(archive)
    listener.until(lambda: not library.folders.roots()[0].offline)
    assert library.photos.count() == 12


def test_a_model_switch_and_anothers_edit_are_both_announced(listener, library, model, tmp_path):
    library.use_model(with_other_labels(model.folder, tmp_path / "other"))
    listener.indexer.refresh()
    assert listener.indexer.wait(30)
    assert all(name.startswith("Autre") for name in library.photos.counts().categories)
    changes = listener.changes
    with Library(library.folder) as elsewhere:
        elsewhere.boards.create("New")
    listener.until(lambda: listener.changes > changes)


def test_a_bad_folder_is_reported_and_the_others_go_on(listener, archive):
    listener.indexer.add(archive / "typo"), listener.indexer.add(archive)
    assert listener.indexer.wait(30)
    assert sum(report.added for report in listener.reports) == 12
    assert ["doesn't exist" in f.reason for report in listener.reports for f in report.failed] == [True]


def test_a_rescan_within_a_run_lists_no_file_twice(listener, archive):
    (archive / "flat.ai").write_bytes(b"drawing")
    (archive / "notes.txt").write_text("no photo")
    (archive / "empty.jpg").touch()
    rescans = [listener.indexer.refresh]
    listener.during = lambda status: status.stage == "analysing" and rescans and rescans.pop()()
    listener.indexer.add(archive)
    assert listener.indexer.wait(30)

    (report,) = listener.reports
    listed = [
        [file.path.name for file in files] for files in (report.skipped, report.not_photos, report.failed)
    ]
    assert (report.added, listed) == (12, [["flat.ai"], ["notes.txt"], ["empty.jpg"]])


def test_starting_does_not_undo_a_stop(listener, empty_library, archive):
    empty_library.folders.add(archive)
    listener.indexer.cancel()
    listener.indexer.start()
    assert listener.indexer.wait(30)
    assert empty_library.photos.count() == 0
