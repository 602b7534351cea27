import numpy as np
import pytest

from fashion_browser.desk.comparison import all_sides, compare_sides, side_named, unmatched
from fashion_browser.errors import LibraryError
from fashion_browser.library.query import Filters, Query


def compared(library, first, second):
    found = compare_sides(library, side_named(library, first), side_named(library, second))
    return found, {(share.facet, share.name): share for share in found.shares}


def test_shares_palettes_and_unmatched_pieces_are_those_of_the_photos(library):
    found, shares = compared(library, "Spring", "autumn")
    assert [(side.photos, side.pieces) for side in found.sides] == [(14, 28), (13, 28)]
    assert [tally.share for tally in shares["kind", "skirt"].tallies] == pytest.approx([12 / 28, 2 / 28])
    assert [len(photos) for photos in shares["kind", "skirt"].photos] == [12, 2]
    assert [shares["colour", name].notable for name in ("white", "red", "brown")] == [True, True, False]
    assert not shares["kind", "bag"].notable
    assert [side.palette[0].family for side in found.sides] == ["white", "red"]
    assert [piece.kind in ("bag", "outerwear") for piece in found.sides[1].unmatched[:4]] == [True] * 4


def test_nothing_sets_a_board_apart_from_the_folder_that_it_holds(library):
    library.boards.create("All of spring", library.photos.ids(side_named(library, "Spring").filters))
    found, shares = compared(library, "Spring", "All of spring")
    assert not any(share.notable or share.change for share in shares.values())
    assert not any(side.unmatched for side in found.sides)


def test_a_saved_search_is_run(library):
    library.searches.save("Skirts", Query(), Filters(kinds=frozenset({"skirt"})))
    library.searches.save(
        "Like this", Query(int(library.photos.ids()[0])), side_named(library, "Autumn").filters
    )
    found, shares = compared(library, "Skirts", "Like this")
    assert [side.photos for side in found.sides] == [14, 13] and shares["kind", "skirt"].tallies[0].share == 1


def test_folders_of_one_name_are_shown_with_those_they_lie_in(library, tmp_path):
    for season in ("Spring", "Autumn"):
        (folder := tmp_path / "archive" / season / "Knit").mkdir()
        (folder.parent / "00.png").rename(folder / "00.png")
    library.index()
    found, _ = compared(library, str(folder), str(tmp_path / "archive" / "Spring" / "Knit"))
    assert found.title == "archive/Autumn/Knit against archive/Spring/Knit"


def test_namesakes_are_told_apart_and_an_unknown_name_is_refused(library, tmp_path):
    library.boards.create("spring")
    with pytest.raises(LibraryError, match=r"“folder:.*Spring” or “board:spring”"):
        side_named(library, "Spring")
    assert all(side_named(library, side.key).key == side.key for side in all_sides(library))
    assert side_named(library, f"{tmp_path}/archive/Spring/").source == "folder"
    for name in ("Winter", "", str(tmp_path)):
        with pytest.raises(LibraryError, match="no folder, board or saved search"):
            side_named(library, name)


@pytest.mark.parametrize("studio", [0, 3])
def test_the_odd_ones_are_found_however_alike_the_photos_are_otherwise(studio):
    rng = np.random.default_rng(0)
    vectors = (
        rng.normal(size=(5, 64))[[*np.arange(200) % 4, 4, 4]] + 0.5 * rng.normal(size=(202, 64)) + studio
    )
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    rows = unmatched(vectors[100:], np.zeros(102), vectors[:100], np.zeros(100))
    assert set(rows[:2]) == {100, 101} and len(rows) < 10


def test_the_unmatched_among_thousands_are_the_least_alike_by_an_exact_search():
    vectors = np.random.default_rng(0).normal(size=(5000, 16))
    ours, theirs = np.split(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), 2)
    rows = unmatched(ours, np.zeros(2500), theirs, np.zeros(2500))
    assert len(rows) > 10 and np.array_equal(rows, np.argsort((ours @ theirs.T).max(axis=1))[: len(rows)])
