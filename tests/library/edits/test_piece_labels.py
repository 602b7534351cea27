"""A person's labels on one piece of a photo."""

from dataclasses import replace

import pytest

from fashion_browser.errors import LibraryError
from fashion_browser.garments import Box
from fashion_browser.library.library import Library, recover
from fashion_browser.library.query import Filters, Query
from fashion_browser.library.records import PieceRecord, PieceRef
from tests.library.helpers import put, with_other_labels
from tests.library.outfits import BandModel, outfit


@pytest.fixture
def library(tmp_path, tiny_model_dir):
    """Photo 1 shows yellow outerwear, a blue skirt and a white bag."""
    put(tmp_path / "photos/look.png", outfit("yellow outerwear", "blue skirt", "white bag"))
    with Library(tmp_path / "library", BandModel(tiny_model_dir)) as library:
        library.index([tmp_path / "photos"])
        yield library


def piece(library, kind):
    return next(piece for piece in library.pieces.of([1])[0] if piece.kind == kind)


def kinds_with(library, **names):
    """The kinds of the pieces by which the photo passes a filter."""
    filters = Filters(**{field: frozenset({name}) for field, name in names.items()})
    table = library.pieces.table(filters)
    kinds = [found.kind for found in table.records(range(len(table)))]
    assert len(library.photos.ids(filters)) == bool(kinds)
    return kinds


def given(library, subject):
    return [tag.name for tag in library.tags.of([subject]) if tag.source == "user"]


def test_a_category_stays_on_its_piece_and_is_undone(library):
    before = library.pieces.of([1])[0]
    library.tags.add([piece(library, "skirt")], "Kilt", "category")
    assert library.pieces.of([1])[0] == [before[0], replace(before[1], category="Kilt"), before[2]]
    assert (kinds_with(library, categories="Kilt"), given(library, before[1])) == (["skirt"], ["Kilt"])
    assert "skirt" not in kinds_with(library, categories=before[1].category)
    assert library.photos.counts().categories["Kilt"] == 1 and library.photos.record(1).edited
    assert library.search(Query(1), Filters(categories=frozenset({"Kilt"}))).pieces[0].kind == "skirt"
    assert library.history.undo() == "Add “Kilt”" and library.pieces.of([1])[0] == before
    library.history.redo()
    library.tags.reset([before[1]])
    assert library.pieces.of([1])[0] == before


def test_attributes_are_added_and_removed_on_one_piece(library):
    first, second = next(group.values for group in library.model.schema.groups if group.exclusive)[:2]
    library.tags.add(library.pieces.of([1])[0], first)
    library.tags.add([piece(library, "skirt")], second)
    library.tags.remove([piece(library, "bag")], first)
    assert [kinds_with(library, attributes=name) for name in (first, second)] == [["outerwear"], ["skirt"]]


def test_the_photo_and_its_main_garment_agree_and_the_later_edit_wins(library):
    library.tags.add([piece(library, "outerwear")], "Haori", "category")
    library.tags.add([piece(library, "skirt")], "Kilt", "category")
    assert library.photos.record(1).category == "Haori"
    library.tags.add([1], "Cape", "category")
    assert [found.category for found in library.pieces.of([1])[0][:2]] == ["Cape", "Kilt"]
    library.tags.remove([1], "Kilt")
    assert kinds_with(library, categories="Kilt") == []


def test_a_word_of_ones_own_goes_to_the_photo(library):
    library.tags.add([piece(library, "bag")], "house style")
    assert (given(library, 1), library.photos.counts().tags) == (["house style"], {"house style": 1})


def test_labels_follow_a_piece_through_corrections(library):
    library.tags.add([skirt := piece(library, "skirt")], "Lavalava", "category")
    library.corrections.rename(1, skirt.ref, "shorts")
    library.corrections.rebox(1, piece(library, "shorts").ref, Box(0.1, 0.7, 0.9, 1))
    assert kinds_with(library, categories="Lavalava") == ["shorts"]
    library.corrections.add(1, PieceRef("hat", Box(0, 0, 1, 0.1)))
    library.tags.add([piece(library, "hat")], "Toque", "category")
    assert [kinds_with(library, categories=name) for name in ("Lavalava", "Toque")] == [["shorts"], ["hat"]]
    library.corrections.reset([1])
    assert [kinds_with(library, categories=name) for name in ("Lavalava", "Toque")] == [["skirt"], []]
    library.corrections.remove(1, skirt.ref)
    assert [found.kind for found in library.pieces.of([1])[0]] == ["outerwear", "bag"]
    library.history.undo()
    library.tags.rename("Lavalava", "Sarong")
    assert kinds_with(library, categories="Sarong") == ["skirt"]


class LaterModel(BandModel):
    """It finds the pieces in another order, a little elsewhere, the skirt as shorts, and no bag."""

    def extract(self, *arguments, **options):
        features = super().extract(*arguments, **options)
        coat, skirt = (replace(found, box=found.box.padded(-0.03)) for found in features.pieces[:2])
        return replace(features, pieces=(replace(skirt, kind="shorts"), coat))


def test_labels_outlast_another_model_and_a_lost_catalog(library, tiny_model_dir, tmp_path):
    names = {"outerwear": "Haori", "skirt": "Lavalava", "bag": "Clutch"}
    for kind, name in names.items():
        library.tags.add([piece(library, kind)], name, "category")
    later = LaterModel(with_other_labels(tiny_model_dir, tmp_path / "other").folder, "a later head")
    library.use_model(later)
    library.index()
    expected = [("shorts", "Lavalava"), ("outerwear", "Haori"), ("bag", "Clutch")]
    assert [(found.kind, found.category) for found in library.pieces.of([1])[0]] == expected
    assert [found.kind for found in library.analyze(1).pieces] == ["shorts", "outerwear", "bag"]
    library.tags.replace([piece(library, "outerwear")], "Haori", "Cape")
    library.close()
    (library.folder / "catalog.sqlite").unlink()
    recover(library.folder)
    with Library(library.folder, later) as recovered:
        recovered.index()
        assert [kinds_with(recovered, categories=name) for name in ("Haori", "Cape", "Clutch")] == [
            [],
            ["outerwear"],
            ["bag"],
        ]


def test_a_piece_that_the_photo_lacks_is_refused(library):
    with pytest.raises(LibraryError, match="no such piece"):
        library.tags.add([PieceRecord(1, "hat", Box(0, 0, 1, 0.1))], "Toque", "category")


def test_predicted_labels_keep_their_scores(library):
    skirt = library.analyze(1).pieces[1].analysis
    scores = {tag.name: tag.score for tag in library.tags.of([piece(library, "skirt")])}
    for tag in (skirt.categories[0], *skirt.shown_attributes):
        assert scores[tag.name] == pytest.approx(tag.score, abs=0.006)


def test_a_renamed_piece_is_tagged_as_its_new_kind_without_a_pass(library):
    library.model.passes = 0
    library.corrections.rename(1, piece(library, "skirt").ref, "shorts")
    categories = library.analyze(1).pieces[1].analysis.categories
    assert piece(library, "shorts").category == (categories[0].name if categories else None)
    assert library.model.passes == 0


def test_a_search_writes_nothing(library):
    with Library(library.folder) as without_a_model:
        without_a_model.corrections.add(1, PieceRef("hat", Box(0, 0, 1, 0.1)))
    revision = library.revision()
    assert len(library.search(Query(1, piece="hat")).ids) == 1 and library.revision() == revision
    library.index()
    assert library.search(Query(1, piece="hat")).pieces[0].kind == "hat"
