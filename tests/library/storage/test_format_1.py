"""A library stored by the first release opens whole in every later one. Its files never change."""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from fashion_browser.library.library import Library, recover
from fashion_browser.library.query import Filters

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stored paths are POSIX ones")


def restore(name, path):
    path.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(path)) as connection:
        script = (Path(__file__).with_name("format_1") / f"{name}.sql").read_text("utf-8")
        connection.executescript(f"PRAGMA synchronous = OFF; {script}")


@pytest.fixture(params=["catalog.sqlite", "backups/edits-20260101-000000-000000.sqlite"])
def stored(request, tmp_path):
    restore("features", tmp_path / "features.sqlite")
    restore("catalog", tmp_path / request.param)
    recover(tmp_path)
    with Library(tmp_path) as library:
        yield library


def test_photos_tags_boards_and_label_edits(stored):
    copy, first, second = records = stored.photos.records(stored.photos.ids())
    assert [(str(record.path), record.category, record.height) for record in records] == [
        ("/archive/copy.jpg", "Jeans", 128),
        ("/archive/été/look 1.jpg", "Qipao", 128),
        ("/archive/été/look 2.jpg", None, 128),
    ]
    counts = stored.photos.counts()
    assert counts.tags == {"vintage": 2, "Lookbook": 1}
    assert (counts.attributes["denim"], counts.colours["orange"]) == (2, 1)
    sources = {tag.name: tag.source for tag in stored.tags.of([second.id])}
    assert [sources[name] for name in ("vintage", "Lookbook", "solid")] == ["user", "file", "model"]
    assert stored.photos.ids(Filters(folders=frozenset({first.path.parent}))).tolist() == [
        first.id,
        second.id,
    ]
    assert [skipped.path.name for skipped in stored.photos.skipped()] == ["empty.jpg", "shoot.nef"]

    (board,) = stored.boards.all()
    assert (board.name, stored.boards.photos(board.id).tolist()) == ("Resort", [second.id, copy.id])
    log = stored.label_log("dataset")
    assert log.entries() == [{"row": 1}]


def test_features_and_fingerprints(stored):
    copy, first, _ = stored.photos.records(stored.photos.ids())
    assert [sorted(group.ids) for group in stored.duplicates()] == [[copy.id, first.id]]
    model = SimpleNamespace(
        features_key="61b82eddc21e1324", pieces_key="", card=SimpleNamespace(layout=SimpleNamespace(size=1))
    )
    features, width, height = stored.features.rows.get(model, first.content_hash)
    assert (width, height, features.colours[0].family) == (96, 128, "grey")
    assert features.heatmaps.max() == 255
    assert np.isfinite(features.vector).all() and ((features.points >= 0) & (features.points <= 1)).all()


def test_the_files_that_it_read_are_still_noted(stored):
    """Or `drop_unused` would free the features of a dataset's photos."""
    with closing(sqlite3.connect(":memory:")) as first:
        first.executescript((Path(__file__).with_name("format_1") / "features.sql").read_text("utf-8"))
        noted = [(Path(path.decode()), x) for path, x in first.execute("SELECT path, content FROM files")]
    assert noted and sorted(stored.features.rows.known_files()) == sorted(noted)


def test_the_first_releases_backups_are_ordered_by_what_they_hold(tmp_path):
    """They have only the clock's time in their names."""
    restore("catalog", tmp_path / "backups/edits-20990101-000000-000000.sqlite")
    restore("catalog", later := tmp_path / "backups/edits-20260101-000000-000000.sqlite")
    with closing(sqlite3.connect(later)) as connection, connection:
        connection.execute("INSERT INTO revisions SELECT max(id) + 1, max(id) FROM revisions")
        connection.execute("UPDATE boards SET name = 'Later'")
    recover(tmp_path)
    with Library(tmp_path) as library:
        assert [board.name for board in library.boards.all()] == ["Later"]
