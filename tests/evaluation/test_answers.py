from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.labels import merge_classes
from fashion_browser.errors import DatasetError
from fashion_browser.evaluation.answers import collect_answers
from fashion_browser.evaluation.evaluate import GarmentShare, evaluate_model, garment_shares
from fashion_browser.garments import AttributeGroup, LabelSchema
from fashion_browser.imaging.decode import load_for_analysis

GIVEN_AND_ANSWERED = [
    ("tee", "Tee"),
    ("tee", "Tank"),
    ("button down", "Button-Down"),
    ("Pants", "Chinos"),
    ("Pants", "Tee"),
]


@pytest.fixture
def scripted(answers):
    """Five photos, with the model's answers set by hand."""
    given, answered = zip(*GIVEN_AND_ANSWERED, strict=True)
    schema = LabelSchema(
        tuple(dict.fromkeys(given)), (AttributeGroup("tags", ("Long Sleeve", "vintage"), False),)
    )
    dataset = Dataset.unlabelled("Mine", schema, answers.dataset.paths[:5])
    dataset.categories[:] = [schema.categories.index(name) for name in given]
    dataset.attributes[:2] = 1
    model = answers.model.schema
    present = np.zeros((5, len(model.attributes)), bool)
    present[0, model.attributes.index("long_sleeve")] = True
    predictions = replace(
        answers.predictions,
        categories=np.eye(len(model.categories))[[model.categories.index(name) for name in answered]],
        attributes=present.astype(float),
        present=present,
        garment=np.array([True, True, True, False, True]),
    )
    return replace(answers, dataset=dataset, predictions=predictions, points=answers.points[:5])


def test_labels_match_by_name_and_the_others_are_named(scripted):
    report = scripted.report()
    assert tuple(row[:6] for row in report.rows.values()) == (
        ("tee", "", 2, 0.5, 0.5, 0.5),
        ("button down", "", 1, 1, 1, 1),
        ("Long Sleeve", "tags", 2, 1, 0.5, 2 / 3),
    )
    assert report.headline["category_top1"] == approx(2 / 3)
    assert report.headline["category_macro_precision"] == report.headline["category_macro_f1"] == 0.75
    assert report.notes == [
        "The model has no category named “Pants”, which leaves 2 photos out of its accuracy and recall.",
        "The model has no attribute named “vintage” to score.",
    ]


def test_a_cell_of_the_confusion_matrix_opens_its_photos(scripted):
    confusion = scripted.report().confusion()
    cells = {
        (confusion.names[given], confusion.names[answer]): confusion.rows_in(given, answer).tolist()
        for given, answer in np.argwhere(confusion.counts)
    }
    assert cells == {
        ("tee", "tee"): [0],
        ("tee", "Tank"): [1],
        ("button down", "button down"): [2],
        ("Pants", "Chinos"): [3],
        ("Pants", "tee"): [4],
    }


def test_accepted_answers_count_for_their_label(scripted):
    report = scripted.report({"pants": ["Jeans", "chinos"]})
    assert (report.headline["category_top1"], report.rows["Pants", ""].recall) == (3 / 5, 0.5)
    with pytest.raises(DatasetError, match="The model has no category “Slacks”; choose from"):
        scripted.report({"Pants": ["Slacks"]})


def test_garments_are_counted_also_for_labels_that_the_model_lacks(scripted):
    assert garment_shares(scripted)[:2] == [GarmentShare("tee", 2, 1), GarmentShare("Pants", 2, 0.5)]


def test_a_group_gets_top_k_only_with_more_than_k_values(answers):
    groups = {group.name: group.top for group in answers.report().groups}
    assert [list(groups[name]) for name in ("category", "neckline", "sleeve")] == [[1, 3, 5], [1, 3], [1]]
    by_group = [top[1] for name, top in groups.items() if name != "category"]
    assert np.mean(by_group) == approx(answers.report().headline["attribute_accuracy"])


@pytest.mark.parametrize("boxes", [False, True])
def test_scores_are_those_of_analysing_each_photo(demo_dataset, tiny_model, scoring_store, boxes):
    test = demo_dataset.take_splits("test")
    right, errors = [], []
    for row, path in enumerate(test.paths):
        box = test.box(row)
        analysis = tiny_model.analyze(load_for_analysis(path), box if boxes else None)
        right.append(
            test.schema.categories[test.categories[row]] in [tag.name for tag in analysis.categories[:3]]
        )
        offsets = [(point.x, point.y) for point in analysis.landmarks] - test.landmarks[row]
        errors += np.hypot(offsets[:, 0] / box.width, offsets[:, 1] / box.height).tolist()
    scores = evaluate_model(demo_dataset, tiny_model, scoring_store, boxes=boxes).scores
    assert scores["category_top3"] == np.mean(right)
    assert scores["landmark_ne_median"] == approx(np.nanmedian(errors), abs=1e-3)


def test_an_unreadable_photo_is_listed_and_shifts_no_label(demo_dataset, tiny_model, scoring_store, tmp_path):
    renamed = merge_classes(demo_dataset, {"Dress": "DRESS"})
    damaged = replace(renamed, paths=[tmp_path / "gone.jpg", *renamed.paths[1:]])
    answers = collect_answers(damaged, tiny_model, scoring_store)
    assert [path.name for path, _ in answers.failed] == ["gone.jpg"]
    whole = collect_answers(renamed.take(range(1, len(renamed))), tiny_model, scoring_store)
    assert answers.report().rows == whole.report().rows
    with pytest.raises(DatasetError, match="no readable photo"):
        collect_answers(damaged.take([0]), tiny_model, scoring_store)
