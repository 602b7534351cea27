from types import SimpleNamespace

import pytest

from fashion_browser.garments import Box
from fashion_browser.library.records import PieceRef
from fashion_browser.ui.browse.labels import piece_names
from fashion_browser.ui.browse.state import piece_index, piece_with_part, stable_choice


def photo_of(*pieces):
    pieces = [SimpleNamespace(kind=kind, name=kind, box=Box(*box)) for kind, box in pieces]
    return SimpleNamespace(width=100, height=100, pieces=pieces)


TWO_PEOPLE = photo_of(("top", (60, 10, 90, 50)), ("bag", (0, 50, 10, 60)), ("top", (10, 10, 40, 50)))


@pytest.mark.parametrize(
    ("choice", "index"),
    [
        (PieceRef("top", Box(0.12, 0.1, 0.4, 0.55)), 2),
        (PieceRef("outerwear", Box(0.6, 0.1, 0.9, 0.5)), 0),  # Renamed since.
        (PieceRef("bag", Box(0.8, 0.8, 0.9, 0.9)), 1),  # Redrawn since.
        (PieceRef("hat", Box(0.4, 0, 0.6, 0.1)), None),
        ("bag", 1),
        (7, None),
    ],
)
def test_a_chosen_piece_is_found_again(choice, index):
    assert piece_index(TWO_PEOPLE, choice) == index


def test_pieces_of_one_kind_are_numbered_from_the_left_and_saved_by_place():
    assert piece_names(TWO_PEOPLE.pieces) == ["Top 2", "Bag", "Top 1"]
    assert [stable_choice(TWO_PEOPLE, index) for index in range(3)] == ["top", "bag", 2]


def test_a_part_of_the_whole_photo_means_the_piece_that_it_lies_on():
    def having(**parts):
        return SimpleNamespace(part_box=parts.get)

    collar, hem = Box(4, 0, 6, 2), Box(3, 4, 7, 6)
    photo = having(collar=collar, hem=hem, sleeve=Box(0, 0, 1, 1))
    trousers, top = having(hem=Box(3, 8, 7, 10)), having(collar=collar, hem=hem.padded(0.1))
    photo.pieces = [SimpleNamespace(analysis=trousers), SimpleNamespace(analysis=top)]
    assert [piece_with_part(photo, part) for part in ("collar", "hem", "sleeve")] == [1, 1, None]
