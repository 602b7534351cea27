"""The vocabulary's scores, rolled up to a dataset's own labels."""

from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from fashion_browser import vocabulary
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.report import Scores, report_by_vocabulary
from fashion_browser.garments import AttributeGroup, LabelSchema

SCHEMA = vocabulary.schema_of()


def report(schema, said, accepted=None):
    """Returns the report on one photo, to whose labels the model gave these scores."""
    categories, attributes = (
        np.array([[said.get(name, 0) for name in names]], np.float32)
        for names in (SCHEMA.categories, SCHEMA.attributes)
    )
    dataset = Dataset.unlabelled("Mine", schema, [Path("/photo.jpg")])
    return report_by_vocabulary(dataset, Scores(SCHEMA, categories, attributes, attributes >= 0.5), accepted)


def answer(names, said, accepted=None):
    found = report(LabelSchema(names), said, accepted)
    return found.names[found.predicted[0]]


def test_narrower_categories_add_up_and_the_datasets_others_are_no_choice():
    said = {"Chelsea boots": 0.2, "Combat boots": 0.2, "Sandals": 0.3, "Belt": 0.2, "Shoes": 0.1}
    found = report(LabelSchema(("boots", "Sandal", "A17")), said)
    assert found.names == ("boots", "Sandal", "A17")
    assert found.categories[0].tolist() == approx([4 / 7, 3 / 7, -np.inf])


@pytest.mark.parametrize(
    ("names", "said", "expected"),
    [
        (("Pants", "Jeans"), "Jeggings", "Jeans"),
        (("Jeans", "Pants"), "Leggings", "Pants"),
        (("Dress", "Outwear"), "Trench coat", "Outwear"),
        (("Skirt", "Women > T-Shirts"), "Longsleeve", "Women > T-Shirts"),
        (("Skirt", "Leggings/Tights"), "Tights", "Leggings/Tights"),
        (("Hat/beanie", "Beanie"), "Beanie", "Beanie"),
        (("半身裙", "连衣裙"), "Sundress", "连衣裙"),
        (("Dress", "A17"), "Skirt", "Skirt"),
    ],
)
def test_a_category_goes_to_the_nearest_name_in_any_spelling(names, said, expected):
    assert answer(names, {said: 1}) == expected


def test_an_accepted_category_brings_those_under_it():
    assert answer(("Skirt", "A17"), {"Ankle boots": 0.6, "Skirt": 0.4}, {"a17": ["boots"]}) == "A17"


def test_a_one_of_n_group_is_answered_by_its_best_value_and_any_other_by_the_models_tags():
    groups = (
        AttributeGroup("Sleeve length", ("long", "short", "bespoke"), exclusive=True),
        AttributeGroup("look", ("Patterned", "Stripe", "Plain"), exclusive=True),
        AttributeGroup("tags", ("Plaid", "hooded"), exclusive=False),
    )
    said = {"long_sleeve": 0.1, "short_sleeve": 0.3, "patterned": 0.9, "striped": 0.8, "hood": 0.6}
    found = report(LabelSchema((), groups), said | {"lattice": 0.4})
    assert np.array(found.dataset.schema.attributes)[found.present[0]].tolist() == [
        "short",
        "Stripe",
        "hooded",
    ]
    assert found.attributes[0, :3].tolist() == approx([0.25, 0.75, -np.inf])


def test_every_label_of_the_vocabulary_stands_for_itself():
    scores = {name: 1 / len(SCHEMA.categories) for name in SCHEMA.categories}
    attributes = dict(zip(SCHEMA.attributes, np.linspace(0, 1, len(SCHEMA.attributes)), strict=True))
    found = report(SCHEMA, scores | attributes)
    assert found.categories[0].tolist() == approx(list(scores.values()))
    assert found.attributes[0].tolist() == approx(list(attributes.values()))
