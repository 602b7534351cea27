"""Corrections, filters, counts and searches in the vocabulary's words."""

from dataclasses import replace

import pytest

from fashion_browser.desk.comparison import compare_sides, lay_out, side_named
from fashion_browser.desk.map import map_of
from fashion_browser.errors import LibraryError
from fashion_browser.library.library import Library
from fashion_browser.library.query import Filters, Query
from tests.library.helpers import put
from tests.library.outfits import VocabularyModel, outfit

SCORES = {
    "outerwear": {"Bomber": 0.9, "long_sleeve": 0.9, "satin": 0.7, "no_dress": 1},
    "top": {"Tee": 0.8, "short_sleeve": 0.9, "cap_sleeve": 0.6, "patterned": 0.9, "lattice": 0.8},
    "shorts": {"Cutoffs": 0.4, "denim": 0.9, "wide_leg": 0.8, "solid": 0.9},
    "skirt": {"Skirt": 0.9, "mini_length": 0.7},
    "shoes": {"Chelsea boots": 0.7, "leather": 0.9},
    "belt": {"Belt": 0.9},
}
LOOKS = {
    "a/1": ("black outerwear", "blue shorts", "brown shoes"),
    "a/2": ("red top", "blue shorts"),
    "b/3": ("white top",),
}


@pytest.fixture
def library(tmp_path, tiny_model_dir):
    """Its photos' ids are their names."""
    for seed, (name, pieces) in enumerate(LOOKS.items()):
        put(tmp_path / f"photos/{name}.png", outfit(*pieces, seed=seed))
    with Library(tmp_path / "library", VocabularyModel(tiny_model_dir, SCORES)) as library:
        library.index([tmp_path / "photos"])
        library.model.passes = 0
        yield library


def pieces(library, photo):
    """Returns each piece's kind, category and attributes, on which catalog and analysis must agree."""
    shown = []
    for record, piece in zip(library.pieces.of([photo])[0], library.analyze(photo).pieces, strict=True):
        attributes = {tag.name for tag in library.tags.of([record]) if tag.kind == "attribute"}
        assert attributes == {each.name for each in piece.analysis.attributes if each.present}
        category = piece.analysis.categories[0].name if piece.analysis.categories else None
        assert (record.kind, record.category) == (piece.kind, category)
        shown.append((record.kind, record.category, attributes))
    return shown


def tagged(library, *names, without=False):
    return library.photos.ids(library.photos.filters_for(names, without=without)).tolist()


def test_a_category_stays_on_its_piece_and_brings_its_kind(library):
    before = pieces(library, 1)
    jacket, shorts, _shoes = library.pieces.of([1])[0]
    library.tags.add([jacket], "西装外套")
    assert [piece[1] for piece in pieces(library, 1)] == ["Blazer", "Cutoffs", "Chelsea boots"]
    library.tags.add([shorts], "kilt")
    assert pieces(library, 1)[1] == ("skirt", "Kilt", {"mini_length"})
    assert (tagged(library, "skirt"), tagged(library, "shorts"), library.model.passes) == ([1], [2], 0)
    assert library.photos.record(1).category == "Blazer"
    library.history.undo(), library.history.undo()
    assert pieces(library, 1) == before


@pytest.mark.parametrize("whole_photo", [False, True])
def test_a_renamed_piece_is_that_kind_everywhere(library, whole_photo):
    library.tags.add([3] if whole_photo else library.pieces.of([3])[0], "Blouse")
    library.corrections.rename(3, library.pieces.of([3])[0][0].ref, "skirt")
    assert pieces(library, 3) == [("skirt", "Skirt", {"mini_length"})]
    assert (library.photos.record(3).category, tagged(library, "Skirt")) == ("Skirt", [3])
    library.history.undo()
    assert (pieces(library, 3)[0][:2], library.photos.record(3).category) == (("top", "Blouse"), "Blouse")


def test_a_piece_that_awaits_its_new_tags_shows_none_that_cannot_fit(library):
    with Library(library.folder) as without_a_model:
        without_a_model.corrections.rename(2, library.pieces.of([2])[0][1].ref, "skirt")
    assert {tag.name for tag in library.tags.of(library.pieces.of([2])[0][1:])} == {"denim", "solid"}


def test_a_photos_label_goes_to_the_piece_that_can_have_it(library):
    library.tags.add([1], "loafers"), library.tags.add([2], "skirt"), library.tags.add([1], "block heel")
    assert [piece[1] for piece in pieces(library, 1)] == ["Bomber", "Cutoffs", "Loafers"]
    assert pieces(library, 1)[2][2] == {"leather", "block_heel"}
    assert [piece[:2] for piece in pieces(library, 2)] == [("top", "Tee"), ("skirt", "Skirt")]


def test_a_correction_replaces_its_rivals_on_that_piece_alone(library):
    top, shorts = library.pieces.of([2])[0]
    for name in ("three-quarter sleeve", "manches longues", "plain"):
        library.tags.add([top], name)
    library.tags.add([shorts], "gingham")
    assert [piece[2] for piece in pieces(library, 2)] == [
        {"long_sleeve", "solid"},
        {"denim", "wide_leg", "gingham"},
    ]
    assert tagged(library, "plaid") == [2, 3]
    library.tags.remove([2, 3], "patterned")
    assert tagged(library, "plaid") == []


def test_corrections_stay_on_a_piece_that_retagging_gives_another_kind(library, tiny_model_dir):
    _jacket, shorts, shoes = library.pieces.of([1])[0]
    library.tags.add([shoes], "buckle")
    library.corrections.remove(1, shorts.ref)

    class Retagger(VocabularyModel):
        def refine_pieces(self, photos):
            kinds = {"shoes": "belt", "shorts": "swimwear"}
            return [
                replace(photo, pieces=tuple(replace(x, kind=kinds.get(x.kind, x.kind)) for x in photo.pieces))
                for photo in photos
            ]

    library.use_model(Retagger(tiny_model_dir, SCORES | {"swimwear": {"Trunks": 0.9}}))
    assert (library.index().updated, library.model.passes) == (3, 0)
    assert pieces(library, 1)[1:] == [("belt", "Belt", {"buckle"})]


def test_filters_take_any_word_and_find_what_is_narrower(library):
    for names, photos, others in (
        (
            ("BOOTS", "bottines", "靴子", "Stiefel", "shoes", "jacket", "noir", "silk", "no_dress"),
            [1],
            [2, 3],
        ),
        (("lattice", "Plaid", "t-shirts", "Tee", "camiseta", "半袖"), [2, 3], [1]),
        (("mini skirt", "内衣"), [], [1, 2, 3]),
    ):
        for name in names:
            assert (tagged(library, name), tagged(library, name, without=True)) == (photos, others), name


def test_filters_take_synonyms_as_they_are_and_rivals_mean_either(library):
    assert library.photos.ids(Filters(categories=frozenset({"boots"}))).tolist() == [1]
    assert (tagged(library, "satin", "denim"), tagged(library, "satin", "wide leg")) == ([1, 2], [])
    assert [library.tags.label(name).name for name in ("Jersey", "jersey")] == ["Jersey", "jersey_knit"]
    with pytest.raises(LibraryError, match="did you mean “plaid”"):
        tagged(library, "plaidd")


def test_counts_cover_narrower_labels_and_the_least_sure_come_first(library):
    counts = library.photos.counts()
    assert (counts.categories["Boots"], counts.attributes["short_sleeve"]) == (1, 2)
    on_boots = library.photos.counts(Filters(categories=frozenset({"Boots"}))).attributes
    assert {name: count for name, count in on_boots.items() if count} == {"leather": 1}
    assert library.photos.counts(Filters(attributes=frozenset({"satin"}))).attributes["denim"] == 2
    assert library.photos.ids(sort="confidence").tolist() == [1, 2, 3]
    library.tags.add(library.pieces.of([1])[0][1:2], "Cutoffs")
    assert library.photos.ids(sort="confidence").tolist() == [2, 1, 3]


def test_a_word_that_is_a_label_finds_it_and_counts_its_pieces(library):
    results = library.search(Query(words="boots"))
    assert (results.pieces[0].category, results.label_counts) == ("Chelsea boots", {"Boots": 1})
    library.tags.remove([2], "plaid")
    results = library.search(Query(words="plaid, not satin"))
    assert (results.ids.tolist(), results.label_counts) == ([3, 2], {"lattice": 1})


def test_a_taught_tag_keeps_a_name_that_the_vocabulary_has_too(library):
    library.tags.add([1], "puff sleeve", "tag")
    library.teaching.teach("puff sleeve")
    library.tags.add([2], "Puff Sleeve")
    assert library.photos.counts().tags == {"puff sleeve": 2}


def test_a_comparison_counts_the_pieces_that_can_have_a_label_and_adds_up(library):
    library.tags.add([1], "house style")
    comparison = compare_sides(library, side_named(library, "a"), side_named(library, "b"))
    tallies = {share.name: share.tallies[0][:2] for share in comparison.shares}
    assert [tallies[name] for name in ("long_sleeve", "wide_leg", "house style")] == [(1, 2), (2, 2), (1, 2)]
    assert "no_dress" not in tallies
    adding_up = {chart.title for chart in comparison.charts if chart.adds_up}
    figures = {}
    for element in (element for band in lay_out(comparison, 900) for element in band):
        if element.look == "strong":
            title = element.text
        elif element.look == "small" and title in adding_up and ("%" in element.text or element.text == "–"):
            figures.setdefault(title, []).append(int(element.text.partition("%")[0].strip("–") or 0))
    assert figures.keys() == adding_up >= {"Kinds", "Categories", "Main colours", "Cloth", "Print"}
    assert {sum(percents[::2]) for percents in figures.values()} == {100}


def test_the_map_is_coloured_by_labels_with_their_counts(library):
    library.tags.add([3], "house style")
    archive_map = map_of(library)
    legends = {
        by: {name for name, _ in archive_map.colouring(by).legend} for by in ("category", "pattern", "tag")
    }
    assert legends == {
        "category": {"Jacket 1", "Cut-off shorts 2", "Boots 1", "T-shirt 2"},
        "pattern": {"Plaid 2", "Plain 2", "Other 2"},
        "tag": {"House style 1", "Other 5"},
    }


def test_a_photos_later_category_keeps_the_kind_that_an_earlier_one_gave(library):
    for name, kind in (("Kilt", "skirt"), ("Sarong", "skirt"), ("Blouse", "top")):
        library.tags.add([3], name)
        assert (pieces(library, 3)[0][:2], library.photos.record(3).category) == ((kind, name), name)
