from collections import defaultdict

import pytest

from fashion_browser import vocabulary
from fashion_browser.garments import OTHER_KIND, PIECE_KINDS

LABELS = vocabulary.labels()
RELEASED_NAMES = """
    Anorak Blazer Blouse Bomber Button-Down Cardigan Flannel Halter Henley Hoodie Jacket Jersey Parka Peacoat
    Poncho Sweater Tank Tee Top Turtleneck Capris Chinos Culottes Cutoffs Gauchos Jeans Jeggings Jodhpurs
    Joggers Leggings Sarong Shorts Skirt Sweatpants Sweatshorts Trunks Caftan Cape Coat Coverup Dress Jumpsuit
    Kaftan Kimono Nightdress Onesie Robe Romper Shirtdress Sundress Polo
    floral graphic striped embroidered pleated solid lattice long_sleeve short_sleeve sleeveless maxi_length
    mini_length no_dress crew_neckline v_neckline square_neckline no_neckline denim chiffon cotton leather
    faux knit tight loose conventional
"""


def test_every_name_that_a_released_model_printed_is_a_label():
    assert set(RELEASED_NAMES.split()) <= set(LABELS)
    assert LABELS["lattice"].name == "plaid"


def test_every_kind_has_a_category_and_every_label_a_name_in_each_language():
    schema = vocabulary.schema_of()
    assert len(schema.categories) >= 100
    assert len(schema.attributes) >= 150
    assert {LABELS[name].kind or OTHER_KIND for name in schema.categories} == set(PIECE_KINDS)
    for label in LABELS.values():
        assert all(label.spellings[language] for language in vocabulary.LANGUAGES), label.id
        assert set(label.kinds) <= set(PIECE_KINDS), label.id


def test_a_narrower_label_is_of_its_broader_ones_group_and_kinds():
    assert vocabulary.with_broader("Chelsea boots") == ("Chelsea boots", "Ankle boots", "Boots", "Shoes")
    assert vocabulary.narrowest(["patterned", "floral", "hood"]) == ["floral", "hood"]
    for label in LABELS.values():
        if label.broader and label.group != vocabulary.CATEGORY:
            assert set(label.kinds) <= set(LABELS[label.broader].kinds), label.id


@pytest.mark.parametrize("language", vocabulary.LANGUAGES)
def test_no_spelling_names_two_labels(language):
    owners = defaultdict(set)
    for label in LABELS.values():
        for spelling in label.spellings[language]:
            owners[vocabulary.folded(spelling)].add(label.id)
    assert {spelling: ids for spelling, ids in owners.items() if len(ids) > 1} == {}
