"""SQLite checks its own structure, but not the bytes of a value."""

import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from fashion_browser.library.library import Library, LibraryDamagedError, recover
from fashion_browser.library.query import Query
from tests.library.helpers import put
from tests.library.outfits import BandModel, outfit

OUTFITS = [
    ("red top", "blue skirt"),
    ("white dress",),
    ("black top", "white skirt", "red shoes"),
    ("green lawn",),
]


@pytest.fixture
def indexed(tmp_path, tiny_model_dir):
    """A closed library, its model, and what it answers."""
    for seed, pieces in enumerate((*OUTFITS, OUTFITS[0])):
        put(tmp_path / "photos" / f"{seed}.png", outfit(*pieces, seed=seed % len(OUTFITS)))
    with Library(tmp_path / "library", model := BandModel(tiny_model_dir)) as library:
        library.index([tmp_path / "photos"])
        return library.folder, model, answers(library)


class Scores(list):
    """A query that is analysed afresh isn't rounded as a stored one is."""

    def __eq__(self, other):
        return list(self) == pytest.approx(list(other), abs=5e-3)


def answers(library):
    found = [library.search(Query(1, whole_look=whole)) for whole in (False, True)]
    pieces = [[piece.to_json() for piece in library.analyze(photo).pieces] for photo in library.photos.ids()]
    copies = [sorted(group.ids) for group in library.duplicates()]
    return [(own.ids.tolist(), Scores(own.scores), own.pieces) for own in found], pieces, copies


@pytest.mark.parametrize("table", ["features", "pieces"])
def test_a_search_that_meets_a_damaged_row_analyses_its_photo_again(indexed, table):
    folder, model, expected = indexed
    with closing(sqlite3.connect(folder / "features.sqlite")) as connection, connection:
        sql = f"UPDATE {table} SET vector = (SELECT vector FROM {table} WHERE rowid = 1) WHERE rowid = 3"
        connection.execute(sql)
    with Library(folder, model) as library:
        assert answers(library) == expected
        model.passes = 0
        assert answers(library) == expected and model.passes == 0


def test_random_damage_never_gives_a_wrong_answer(indexed, tmp_path):
    folder, model, expected = indexed
    sound, chance = (folder / "features.sqlite").read_bytes(), random.Random(0)
    for trial in range(25):
        copy = shutil.copytree(folder, tmp_path / f"trial {trial}")
        at, length = chance.randrange(len(sound)), chance.choice((1, 8, 200))
        (copy / "features.sqlite").write_bytes(
            (sound[:at] + chance.randbytes(length) + sound[at + length :])[: len(sound)]
        )
        try:
            check(copy, model, expected)
        except LibraryDamagedError:
            recover(copy)
            check(copy, model, expected)


@pytest.mark.parametrize("garbled", [b"vectoz BLOB", b"vecto\xa0 BLOB"])
def test_a_garbled_name_in_the_schema_is_damage(indexed, garbled):
    folder, model, expected = indexed
    path = folder / "features.sqlite"
    path.write_bytes(path.read_bytes().replace(b"vector BLOB", garbled))
    with pytest.raises(LibraryDamagedError):
        Library(folder, model)
    recover(folder)
    check(folder, model, expected)


def check(folder, model, expected):
    with Library(folder, model) as library:
        library.index()
        assert answers(library) == expected
