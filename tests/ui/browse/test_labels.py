from types import SimpleNamespace

import pytest

from fashion_browser import vocabulary
from fashion_browser.garments import PIECE_KINDS, AttributeGroup, LabelSchema
from fashion_browser.inference.tags import JoinedLabels
from fashion_browser.library.query import NO_FILTERS, Counts, Filters
from fashion_browser.library.records import PhotoTag
from fashion_browser.ui.browse.describe import (
    LibraryOverview,
    filter_rows,
    kinds_sought,
    phrase_chips,
    title_text,
    typed_class,
)
from fashion_browser.ui.browse.labels import ModelLabels, completions
from fashion_browser.ui.browse.state import BrowseState

SCHEMA = vocabulary.schema_of()
SHIPPED = ModelLabels(SimpleNamespace(card=SimpleNamespace(labels=SCHEMA, vocabulary=True), schema=SCHEMA))


def read(labels, *predicted, given=()):
    tags = [PhotoTag(name, "attribute", "model") for name in predicted]
    tags += [PhotoTag(name, "attribute", "user") for name in given]
    return [(title, [tag.name for tag in tags]) for title, tags in labels.description(tags)]


def test_a_description_is_grouped_and_leaves_out_what_tells_nothing():
    predicted = "pleated", "patterned", "lattice", "cotton", "conventional", "a_line", "midi_length", "wool"
    assert read(SHIPPED, *predicted) == [
        ("Cloth", ["wool"]),
        ("Pattern", ["lattice"]),
        ("Shape", ["midi_length", "a_line"]),
        ("Details", ["pleated"]),
    ]
    assert read(SHIPPED, given=["cotton"]) == [("Cloth", ["cotton"])]


def test_a_user_s_groups_come_before_the_shipped_ones():
    own = LabelSchema(
        ("Hero",), (AttributeGroup("mood", ("boho",), False), AttributeGroup("pattern", ("ditsy",), False))
    )
    card = SimpleNamespace(labels=own, vocabulary=False)
    labels = ModelLabels(SimpleNamespace(card=card, schema=JoinedLabels(own, SCHEMA).schema))
    assert read(labels, "satin", "floral", "Blouse", "ditsy", "boho") == [
        ("Mood", ["boho"]),
        ("Pattern", ["ditsy", "floral"]),
        ("Type", ["Blouse"]),
        ("Cloth", ["satin"]),
    ]


def test_completion_offers_what_fits_the_piece_by_any_spelling():
    offered = SHIPPED.offered([*SCHEMA.categories, *SCHEMA.attributes, "AW27"], {"shoes"})
    assert {"block_heel", "suede", "AW27"} < set(offered) and not {"v_neckline", "cotton"} & set(offered)
    assert offered.index("Loafers") < offered.index("Blazer")
    assert completions(offered, "tartan") == ["lattice"]
    assert completions(offered, "BOO")[0] == "Boots"
    instead = SHIPPED.in_place_of(PhotoTag("Boots", "category", "model"), {"shoes"})
    assert "Sandals" in instead and not {"Boots", "Skirt"} & set(instead)


def sections(filters=NO_FILTERS, sought=(), wanted=""):
    every = (dict.fromkeys(names, 3) for names in (SCHEMA.categories, SCHEMA.attributes))
    counts = Counts(9, *every, {}, {}, {}, dict.fromkeys(PIECE_KINDS, 3))
    return {node.text: node for node in filter_rows(counts, filters, SHIPPED, sought, wanted, {})}


def test_the_whole_vocabulary_makes_a_short_list_of_filters():
    assert sum(1 + node.open * len(node.children) for node in sections().values()) < 30
    chosen = sections(Filters(kinds=frozenset({"skirt"}), attributes=frozenset({"wool"})))
    assert [row.text for row in chosen["Piece"].children] == ["Skirt", "17 more…"]
    assert chosen["Cloth"].open and "wool" in [row.text for row in chosen["Cloth"].children]
    (pattern,) = sections(wanted="tartan").values()
    assert (pattern.open, [row.text for row in pattern.children]) == (True, ["plaid"])


@pytest.mark.parametrize(
    ("state", "kind"), [(BrowseState(words="boots, not a dress"), None), (BrowseState(photo=1), "shoes")]
)
def test_a_search_for_shoes_gets_the_filters_of_shoes(state, kind):
    shown = sections(sought=kinds_sought(state, kind))
    assert "Heel and toe" in shown and not {"Neck", "Sleeve"} & shown.keys()


def test_a_word_that_is_a_label_says_how_many_pieces_have_it():
    (chips,) = phrase_chips(BrowseState(words="red tartan skirt"), {"lattice": 1200, "Skirt": 1})
    assert [chip.note for chip in chips] == ["", "1,200 pieces", "1 piece"]


def test_every_kind_has_a_heading_of_its_own():
    assert len({title_text(BrowseState(photo=1), LibraryOverview(), kind) for kind in PIECE_KINDS}) == 18


def test_a_typed_class_that_is_no_known_word_is_offered_as_a_filter():
    classes = ["Zorb", "Dress"]
    name, state = typed_class(BrowseState(words="black zorb"), classes)
    assert (name, state.words, state.filters.categories) == ("Zorb", "black", {"Zorb"})
    for words in ("red dress", "not zorb", "zorbing", ""):
        assert typed_class(BrowseState(words=words), classes) is None
