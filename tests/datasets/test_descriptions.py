from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from fashion_browser.datasets.dataset import UNKNOWN, Dataset, load_snapshot, save_snapshot
from fashion_browser.datasets.descriptions import (
    LEFT_OUT_WEIGHT,
    DescriptionLabels,
    attribute_weights,
    read_descriptions,
)
from fashion_browser.garments import AttributeGroup, LabelSchema


def read(text):
    return read_descriptions([text])[0]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("V-necked blouse with PUFF SLEEVES.", {"v_neckline", "puff_sleeve"}),
        ("Lace-Paneled_Surplice_Dress", {"lace", "wrap"}),
        ("Gingham skirt", {"gingham", "lattice", "patterned"}),
        ("No pockets. Hood with a drawstring.", {"hood", "drawstring"}),
        ("No lining, ribbed cuffs and a hood", {"hood"}),
        ("Robe en dentelle à col V", {"lace", "v_neckline"}),
        ("V领蕾丝连衣裙", {"lace", "v_neckline"}),
    ],
)
def test_details_are_read_in_any_spelling_with_those_above_them(text, named):
    assert named <= read(text).named


@pytest.mark.parametrize(
    ("text", "denied"),
    [
        ("Jacket with no hood", {"hood"}),
        ("Jacket without a hood", {"hood"}),
        ("Dress with no ruffles or sequins", {"ruffle", "sequins"}),
        ("Fur-free parka", {"fur"}),
        ("Veste en laine sans capuche", {"hood"}),
        ("Long-sleeved top", {"short_sleeve", "cap_sleeve", "sleeveless"}),
    ],
)
def test_a_negation_or_a_rival_denies_a_label(text, denied):
    reading = read(text)
    assert denied <= reading.denied and not denied & reading.named


@pytest.mark.parametrize(
    ("text", "absent"),
    [
        ("Lace-up boots", "lace"),
        ("Necklace with a pendant", "lace"),
        ("Sheer tights", "tight"),
        ("Wool coat with a satin lining", "satin"),
        ("Parka lined with fleece", "fleece"),
        ("Slip dress. Wear it with a leather jacket.", "leather"),
    ],
)
def test_a_near_miss_is_not_named(text, absent):
    assert absent not in read(text).named


@pytest.mark.parametrize(
    ("text", "category"),
    [
        ("Sweater dress in wool", "Dress"),
        ("Padded bomber jacket", "Bomber"),
        ("Shirt collar blouse", "Blouse"),
        ("Jeans with a belt", "Jeans"),
        ("Cap sleeve top", "Top"),
        ("New this season", ""),
    ],
)
def test_the_category_is_the_head_of_the_first_name(text, category):
    assert read(text).category == category


def catalogue(texts, schema=None):
    paths = [Path(f"/{row}.jpg") for row in range(len(texts))]
    dataset = Dataset.unlabelled("Shop", schema or LabelSchema(), paths)
    return replace(dataset, columns={"text": texts}, description_columns=("text",))


def numbered(text, count=10):
    return [f"{text}, style {number}" for number in range(count)]


def test_a_word_left_out_is_a_weak_no_and_a_silent_row_is_unknown(tmp_path):
    texts = [*numbered("Jacket with a hood"), "Jacket with no hood", "Jacket in tweed", "New in", ""]
    described = DescriptionLabels.of(catalogue(texts))
    assert described.added == ("hood",)
    assert described.read_from(0) == ("hood", "") and described.read_from(11) == ("", "tweed")
    save_snapshot(described.dataset.take(range(9, 14)), tmp_path / "snapshot.npz")
    as_trained = load_snapshot(tmp_path / "snapshot.npz")
    assert as_trained.attributes[:, 0].tolist() == [1, 0, 0, UNKNOWN, UNKNOWN]
    assert attribute_weights(as_trained)[:, 0].tolist() == [1, 1, LEFT_OUT_WEIGHT, 0, 0]


def test_a_word_counts_only_for_the_kinds_that_can_have_it():
    dataset = DescriptionLabels.of(catalogue([*numbered("Mini skirt"), "Mini backpack"])).dataset
    assert dataset.schema.attributes == ("mini_length",) and dataset.attributes[9:, 0].tolist() == [1, 0]


def test_a_datasets_own_labels_stay_as_they_are():
    schema = LabelSchema(("A17",), (AttributeGroup("Fabric", ("Silk", "Boiled"), exclusive=True),))
    given = catalogue([*numbered("Satin blouse"), *numbered("Tweed skirt")], schema)
    given.attributes[0] = 0, 1
    dataset = DescriptionLabels.of(given).dataset
    assert dataset.schema.categories == ("A17",) and (dataset.categories == UNKNOWN).all()
    assert dataset.schema.groups[1:] == (AttributeGroup("described fabric", ("tweed",), exclusive=False),)
    assert np.array_equal(dataset.attributes[:, :2], given.attributes)
    assert (attribute_weights(dataset)[:, :2] == 1).all()
    assert DescriptionLabels.of(dataset).added == ()


def test_titles_give_categories_and_rare_ones_count_for_the_one_above():
    texts = [*numbered("Chelsea boots", 6), *numbered("Combat boots", 6), *numbered("Sandals"), "Beret"]
    dataset = DescriptionLabels.of(catalogue(texts)).dataset
    assert [dataset.category(row) for row in (0, 6, 12, 22)] == ["Boots", "Boots", "Sandals", ""]


@pytest.mark.parametrize(
    "texts",
    [numbered("Our favourite", 30), ["Lace top"] * 20 + ["Denim skirt"] * 20, numbered("In cotton", 30)],
    ids=["no word", "colourways of two designs", "one word in all"],
)
def test_descriptions_with_nothing_to_learn_from_say_so(texts):
    described = DescriptionLabels.of(catalogue(texts))
    assert described.dataset.schema == LabelSchema() and attribute_weights(described.dataset) is None
    assert "nothing to learn from “text”" in described.sentence


def test_a_description_that_a_photos_boxes_share_labels_none_of_them():
    outfit = catalogue([*numbered("Lace top"), "Denim skirt", "Lace top with jeans"]).take([*range(12), 11])
    assert DescriptionLabels.of(outfit).dataset.attributes[9:, 0].tolist() == [1, 0, UNKNOWN, UNKNOWN]
