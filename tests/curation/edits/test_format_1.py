"""`format_1.json` holds the rows that the first release wrote for a review. It never changes."""

import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from fashion_browser.curation.edits.saved import dataset_key
from fashion_browser.curation.edits.session import ReviewSession
from fashion_browser.datasets.load import load_dataset
from fashion_browser.library.library import Library
from fashion_browser.library.storage import migrations
from tests.curation.edits.pictures import write_reviewed_datasets

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stored paths are POSIX ones")


@pytest.fixture
def reviewed(tmp_path):
    root, folder = tmp_path.resolve() / "data", tmp_path / "library"
    folder.mkdir()
    rows = json.loads(Path(__file__).with_name("format_1.json").read_text())
    for file, script, table in (
        ("catalog", migrations.CATALOG[0], "label_edits"),
        ("features", migrations.FEATURES[0], "files"),
    ):
        with closing(sqlite3.connect(folder / f"{file}.sqlite")) as connection, connection:
            connection.executescript(f"{script}; PRAGMA user_version = 1")
            for row in rows[table]:
                values = [v.replace("ROOT", str(root)).encode() if "ROOT" in str(v) else v for v in row]
                connection.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", values)
    with Library(folder) as library:
        yield library, *write_reviewed_datasets(root)


def labels_of(session):
    dataset = session.edits.corrected()
    return [(path.name, dataset.category(row), dataset.box(row)) for row, path in enumerate(dataset.paths)]


def test_a_sheets_edits_open_whole_and_can_be_undone(reviewed):
    library, sheet, _ = reviewed
    for _ in range(2):  # The second time, they have been stored anew.
        session = ReviewSession(load_dataset(sheet), library)
        assert labels_of(session) == [
            ("0.bmp", "Poncho", None),
            ("1.bmp", "Tee", None),
            ("2.bmp", "Coat", (1, 2, 31, 32)),
        ]
        assert (session.decisions, session.is_settled(1, "category")) == ([True, False], True)
    assert {entry["version"] for entry in library.label_log(dataset_key(session.source)).entries()} == {2}
    while session.undo():
        pass
    assert ReviewSession(load_dataset(sheet), library).changes == {}


def test_a_coco_edit_goes_to_the_largest_garment_which_alone_was_shown(reviewed):
    library, _, coco = reviewed
    assert sorted(labels_of(ReviewSession(load_dataset(coco), library))) == [
        ("4.bmp", "Dress", (5, 20, 45, 60)),
        ("4.bmp", "Hat", (1, 1, 11, 11)),
    ]


def test_they_follow_their_pictures_where_those_moved_before_the_upgrade(reviewed):
    library, sheet, _ = reviewed
    folder = sheet.parent.rename(sheet.parent.with_name("renamed"))
    for old, new in (("0", "x"), ("1", "0"), ("x", "1")):
        (folder / f"{old}.bmp").rename(folder / f"{new}.bmp")
    session = ReviewSession(load_dataset(folder / sheet.name), library)
    assert [label[:2] for label in labels_of(session)] == [
        ("0.bmp", "Tee"),
        ("1.bmp", "Poncho"),
        ("2.bmp", "Coat"),
    ]
