"""A library under a piece head that finds other pieces than the one that indexed it."""

import shutil
from dataclasses import replace

import pytest

from fashion_browser.garments import Box
from fashion_browser.library.library import Library
from fashion_browser.library.query import Filters, Query
from fashion_browser.library.records import Correction, PieceRef
from fashion_browser.library.storage.labels import Label
from fashion_browser.library.storage.user_edits import UserEdits, edited_pieces
from tests.library.helpers import put
from tests.library.outfits import VocabularyModel, outfit

TOP, SKIRT = PieceRef("top", Box(0.2, 0.1, 0.8, 0.5)), PieceRef("skirt", Box(0.2, 0.5, 0.8, 0.8))
BELT, BAG = PieceRef("belt", Box(0.3, 0.46, 0.7, 0.54)), PieceRef("bag", Box(0.7, 0.5, 0.9, 0.7))
THIN_BELT, STRAPPED_BAG = (
    PieceRef("belt", Box(0.32, 0.48, 0.7, 0.51)),
    PieceRef("bag", Box(0.7, 0.2, 0.9, 0.7)),
)
COAT, DRESS = TOP._replace(kind="outerwear"), PieceRef("dress", Box(0.2, 0.1, 0.8, 0.8))


def moved(piece, kind=None):
    return PieceRef(kind or piece.kind, piece.box.padded(0.04))


@pytest.mark.parametrize(
    ("corrections", "found", "shown"),
    [
        ([(None, BELT)], [THIN_BELT, TOP], [BELT, TOP]),
        ([(None, BELT), (BELT, None)], [THIN_BELT, TOP], [TOP]),
        ([(None, BELT), (BELT, BELT._replace(kind="scarf"))], [THIN_BELT], [BELT._replace(kind="scarf")]),
        ([(None, moved(TOP, "bag")), (moved(TOP, "bag"), BAG)], [STRAPPED_BAG], [BAG]),
        ([(BAG, None)], [STRAPPED_BAG, TOP], [TOP]),
        ([(TOP, COAT)], [moved(TOP), moved(COAT)], [moved(TOP), COAT]),
        ([(SKIRT._replace(kind="dress"), SKIRT)], [moved(SKIRT, "shorts")], [SKIRT]),
        ([(DRESS, TOP), (None, SKIRT)], [moved(TOP), moved(SKIRT)], [TOP, SKIRT]),
        # These are other pieces than the one that was drawn or deleted.
        ([(None, COAT)], [moved(TOP)], [moved(TOP), COAT]),
        ([(TOP, None)], [moved(COAT)], [moved(COAT)]),
        (
            [(None, BAG)],
            [PieceRef("bag", Box(0.1, 0.5, 0.3, 0.7))],
            [PieceRef("bag", Box(0.1, 0.5, 0.3, 0.7)), BAG],
        ),
    ],
)
def test_corrections_meet_the_pieces_that_it_finds(corrections, found, shown):
    edits = UserEdits([Correction(*pair) for pair in corrections], {}, {})
    assert [piece.ref for piece in edited_pieces(found, edits)] == shown


def test_a_pieces_labels_follow_it_into_another_box():
    overrides = {Label("attribute", "leather"): True}
    (piece,) = edited_pieces([STRAPPED_BAG], UserEdits([], {}, {BAG: overrides}))
    assert (piece.ref, piece.overrides) == (STRAPPED_BAG, overrides)


class LaterModel(VocabularyModel):
    """It has other tags, and finds the bands from the bottom up."""

    def __init__(self, folder):
        super().__init__(folder, {"top": {"Blouse": 0.9}, "belt": {"Belt": 0.9}})
        self.pieces_key = "later"

    def extract(self, *arguments, **options):
        features = super().extract(*arguments, **options)
        return replace(features, pieces=features.pieces[::-1])


@pytest.fixture
def library(tmp_path, tiny_model_dir):
    put(tmp_path / "photos/look.png", outfit("red top", "blue top", "black skirt", "brown shoes"))
    with Library(tmp_path / "library", VocabularyModel(tiny_model_dir, {"top": {"Tee": 0.9}})) as library:
        library.index([tmp_path / "photos"])
        library.corrections.remove(1, library.pieces.of([1])[0][3].ref)
        library.corrections.add(1, BELT)
        library.use_model(LaterModel(tiny_model_dir))
        yield library


def test_an_offline_photo_keeps_its_pieces_with_new_tags_until_it_is_back(library, tmp_path):
    def pieces():
        return [(piece.kind, piece.category) for piece in library.pieces.of([1])[0]]

    shutil.move(tmp_path / "photos", tmp_path / "away")
    library.index()
    top, skirt, belt = ("top", "Blouse"), ("skirt", None), ("belt", "Belt")
    assert (pieces(), library.model.passes) == ([top, top, skirt, belt], 0)
    assert library.photos.ids(Filters(kinds=frozenset(["skirt"]))).tolist() == [1]
    library.drop_unused(other_models=True)
    keys = [region.key for region in library.pieces.regions([1])[0][1:]]
    assert len(library.features.rows.pieces(library.model, keys)) == 4

    shutil.move(tmp_path / "away", tmp_path / "photos")
    library.index()
    assert pieces() == [skirt, top, top, belt]
    library.drop_unused(other_models=True)
    assert not library.features.rows.pieces(library.model, keys)


def test_the_earlier_pieces_are_searched_before_any_indexing(library):
    results = library.search(Query(outfit("black skirt"), piece="skirt"))
    assert (results.pieces[0].kind, results.scores[0] > 0.9) == ("skirt", True)


def test_saved_searches_stay_on_their_pieces(library):
    red, blue, *_others = library.pieces.of([1])[0]
    library.searches.save("A", Query(1, piece="top"))
    library.searches.save("B", Query(1, piece=1))
    library.index()
    assert [library.search(x.query).pieces[0].box for x in library.searches.all()] == [red.box, blue.box]
