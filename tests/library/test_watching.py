import os

import pytest
from watchdog.events import FileCreatedEvent

from fashion_browser.library import indexer


@pytest.fixture
def changed_by(tmp_path, monkeypatch):
    monkeypatch.setattr(indexer, "QUIET_SECONDS", 0)
    watcher = indexer.Watcher(os.fsencode(tmp_path / "library"))
    watcher.watch([os.fsencode(tmp_path)])

    def changed_by(*names):
        for name in names:
            watcher.on_any_event(FileCreatedEvent(str(tmp_path / name)))
        return {os.path.relpath(os.fsdecode(folder), tmp_path) for folder in watcher.changed_folders()}

    yield changed_by
    watcher.close()


def test_what_a_scan_passes_over_wakes_nothing(changed_by):
    previews = ("A.photoslibrary/resources/a.jpeg", "B Previews.lrdata/0/b", "shoot/CaptureOne/Cache/c.cop")
    assert (
        changed_by(*previews, ".git/a", "library/catalog.sqlite-wal", "library/thumbnails/00/a.webp") == set()
    )
    assert changed_by("shoot/a.jpg") == {"shoot"}


def test_a_flood_in_which_events_may_be_lost_rescans_the_whole_folder(changed_by):
    assert changed_by(*["B Previews.lrdata/b"] * indexer.FLOOD) == {"."}
    assert changed_by("shoot/a.jpg") == {"shoot"}
