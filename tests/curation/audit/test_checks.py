from dataclasses import replace

import numpy as np
import pytest

from fashion_browser.curation.audit import classifiers
from fashion_browser.curation.audit.classifiers import folds, log_odds_wrong
from fashion_browser.curation.audit.findings import CATEGORY_TARGET, NEUTRAL_SCORE
from fashion_browser.curation.audit.photo_check import rank_garmentless
from fashion_browser.curation.audit.reasons import explain_all
from fashion_browser.curation.audit.run import audit_dataset
from fashion_browser.curation.edits.changes import Annotation
from fashion_browser.datasets.dataset import UNKNOWN
from fashion_browser.datasets.splits import related_photos
from fashion_browser.errors import CancelledError
from fashion_browser.garments import AttributeGroup, LabelSchema

SKIRT, SHORTS, TEE, CAPE = range(4)
PLAIN, FLORAL, BELTED, LACE = range(4)


@pytest.fixture
def findings(tiny_model):
    def run(dataset, table, *copies, field=None, **options):
        groups = [np.array(rows) for rows in copies]
        audit = audit_dataset(dataset, tiny_model, table, groups, **options)
        return [found for found in explain_all(audit) if field in (None, found.field)]

    return run


def test_wrong_categories_come_first_with_a_reason(clusters, findings):
    dataset, table = clusters(noise=0.5)
    dataset.categories[[70, 130]] = SKIRT
    ranked = findings(dataset, table, field="category")
    assert sorted(found.row for found in ranked) == list(range(len(dataset)))
    assert {(found.row, found.given, found.suggested) for found in ranked[:2]} == {
        (70, "Skirt", "Shorts"),
        (130, "Skirt", "Tee"),
    }
    shorts = next(found for found in ranked if found.row == 70)
    assert shorts.reason.startswith("labelled Skirt; ") and shorts.reason.endswith("neighbours are Shorts")
    assert shorts.change == {"category": "Shorts"}
    assert ranked[1].score > 0.5 > NEUTRAL_SCORE > ranked[2].score
    assert ranked[2].change == {}


def test_a_label_has_no_say_in_its_own_prediction_nor_in_its_familys(clusters, tiny_model):
    dataset, table = clusters()
    dataset.items[5:7] = "SKU1", "sku1"
    copies = [np.array([6, 7])]
    before = audit_dataset(dataset, tiny_model, table, copies).choices[CATEGORY_TARGET].chances
    dataset.categories[5] = TEE
    after = audit_dataset(dataset, tiny_model, table, copies).choices[CATEGORY_TARGET].chances
    assert np.array_equal(before[5:8], after[5:8])
    assert not np.array_equal(before[8:], after[8:])


def test_an_attribute_that_repeats_the_category_does_not_vouch_for_it(clusters, findings):
    dataset, table = clusters()
    dataset.categories[70] = SKIRT
    echo = LabelSchema(dataset.schema.categories, (AttributeGroup("type", dataset.schema.categories, True),))
    echoed = replace(dataset, schema=echo, attributes=np.eye(4, dtype=np.int8)[dataset.categories])
    alone = replace(dataset, schema=LabelSchema(echo.categories), attributes=dataset.attributes[:, :0])
    first, expected = (findings(each, table, field="category")[0] for each in (echoed, alone))
    assert (first.row, first.score) == (70, pytest.approx(expected.score, abs=1e-3))


def test_folds_hold_each_family_whole(clusters):
    dataset, _ = clusters()
    dataset.items[:] = [f"style {row // 3}" for row in range(len(dataset))]
    families = related_photos(dataset, [np.array([0, 100])])
    assert len(set(families[[0, 1, 2, 99, 100, 101]])) == 1
    parts = list(folds(families, np.ones(len(dataset), bool), 5))
    assert sorted(np.concatenate([held_out for _, held_out in parts])) == list(range(len(dataset)))
    assert not any(set(families[teaching]) & set(families[held_out]) for teaching, held_out in parts)


@pytest.mark.parametrize("capes", [1, 2, 4])
def test_a_class_is_not_suspect_for_being_rare(clusters, findings, capes):
    ranked = findings(*clusters((150, 60, 60, capes)), field="category")
    assert max(found.score for found in ranked if found.given == "Cape") < 1.5 * NEUTRAL_SCORE


def test_wrong_and_missing_attributes(clusters, findings):
    dataset, table = clusters()
    flags = dataset.attributes
    floral, other_floral = np.flatnonzero(flags[:, FLORAL] == 1)[:2]
    belted, laceless = np.flatnonzero(flags[:, BELTED] == 1)[-1], np.flatnonzero(flags[:, LACE] == 0)[9]
    flags[floral, :2], flags[other_floral, :2], flags[belted, BELTED], flags[laceless, LACE] = (
        (1, 0),
        UNKNOWN,
        0,
        1,
    )
    worst = findings(dataset, table, field="attribute")[:4]
    assert {(found.row, found.name, found.given, found.suggested) for found in worst} == {
        (floral, "pattern", "plain", "floral"),
        (other_floral, "pattern", None, "floral"),
        (belted, "tags", None, "belted"),
        (laceless, "tags", "lace", None),
    }


@pytest.mark.parametrize("second_values", [3, 60])
def test_a_wrong_value_in_a_cell_of_tags_is_one_suspect(clusters, tiny_model, second_values):
    colours = AttributeGroup("colours", ("red", "blue", "green", "black"), True)
    dataset, table = clusters((90, 90), LabelSchema(("Skirt", "Shorts"), (colours,)))
    dataset = replace(dataset, schema=replace(dataset.schema, groups=(replace(colours, exclusive=False),)))
    red, others = np.flatnonzero(dataset.attributes[:, 0])[0], np.flatnonzero(dataset.attributes[:, 2])
    both = [*others, *np.flatnonzero(dataset.attributes[:, 1])][:second_values]
    dataset.attributes[both, 3], dataset.attributes[red] = 1, (0, 1, 0, 0)
    audit = audit_dataset(dataset, tiny_model, table)
    (found,) = [found for found in explain_all(audit, audit.suspects) if found.row == red]
    assert (found.given, found.suggested) == ("blue", "red") and len(audit.blanks) == 0
    assert Annotation.of(dataset, red).changed(found.change).attributes == {"colours": ("red",)}


def test_a_pair_of_classes_that_is_often_confused_is_suspected_sooner():
    labels, own = np.repeat([0, 1, 2], 200), np.full(600, 6.0)
    best = np.column_stack([labels, (labels + 1) % 3])
    own[200:230], best[200:230] = -6, (0, 1)  # Class 0, labelled 1.
    own[[230, 400]], best[[230, 400]] = 0, ((0, 1), (0, 2))
    wrong = log_odds_wrong(labels, own, best, np.full(best.shape, 0.5))
    assert wrong[230] > wrong[400] + 1


def test_an_attribute_that_a_category_never_has_is_not_missing(clusters, findings):
    dataset, table = clusters()
    dataset.attributes[dataset.categories == SHORTS, :2] = UNKNOWN
    assert not [
        found for found in findings(dataset, table) if found.name == "pattern" and found.given is None
    ]


def test_a_thousand_attributes_list_every_tag_but_not_every_absence(clusters, findings):
    tags = AttributeGroup("tags", tuple(f"tag {number}" for number in range(1000)), False)
    dataset, table = clusters((100, 100), LabelSchema(("Skirt", "Shorts"), (tags,)))
    ranked = findings(dataset, table, field="attribute")
    assert sum(found.given is not None for found in ranked) == (dataset.attributes == 1).sum()
    assert len(ranked) < 0.02 * dataset.attributes.size


def test_copies_that_disagree_or_cross_splits(clusters, findings):
    dataset, table = clusters()
    dataset.splits[:] = ["train"] * len(dataset)
    dataset.splits[3] = "test"
    for first, second in ((0, 1), (2, 3)):
        table.vectors[second], dataset.attributes[second] = table.vectors[first], dataset.attributes[first]
    dataset.categories[0] = TEE
    ranked = findings(dataset, table, [0, 1], [2, 3])
    (conflict,), (leak,) = (
        [found for found in ranked if found.field == field] for field in ("duplicate", "leak")
    )
    assert (conflict.row, conflict.suggested, conflict.copies) == (0, "Skirt", (dataset.paths[1],))
    assert conflict.reason == "labelled Tee; a copy of this photo is labelled Skirt"
    assert (leak.row, leak.change) == (2, {"excluded": True})
    assert leak.reason == "it is in the train split, and a copy of it is in the test split"


def test_one_photo_with_a_row_for_each_garment_is_no_conflict(clusters, findings):
    dataset, table = clusters()
    dataset.paths[130] = dataset.paths[0]
    dataset.boxes[[0, 130]] = (50, 200, 250, 390), (50, 10, 250, 200)
    assert findings(dataset, table, [0, 130], field="duplicate") == []


def test_excluded_and_unanalysed_photos_are_left_out(clusters, findings):
    dataset, table = clusters()
    table.ready[[1, 2]] = False
    table.errors[2] = "This file is empty."
    ranked = findings(dataset, table, excluded=np.arange(len(dataset)) == 0)
    assert [(found.row, found.field, found.reason) for found in ranked if found.row < 3] == [
        (2, "unreadable", "This file is empty.")
    ]


def test_the_model_only_suggests_categories_where_the_dataset_has_no_labels(clusters, findings, tiny_model):
    dataset, table = clusters()
    dataset.categories[70] = UNKNOWN
    (empty,) = [found for found in findings(dataset, table, field="category") if found.given is None]
    assert (empty.row, empty.suggested) == (70, "Shorts")
    bare = dataset.unlabelled("Bare", LabelSchema(), dataset.paths)
    suggested = [found.suggested for found in findings(bare, table, field="category")]
    assert len(suggested) == len(bare) and set(suggested) <= set(tiny_model.schema.categories)


@pytest.mark.parametrize("counts", [(1,), (2,), (1, 1), (3, 0, 1), (12,)])
def test_tiny_datasets_are_ranked_without_alarm(clusters, findings, counts):
    ranked = findings(*clusters(counts), field="category")
    assert len(ranked) == sum(counts) and all(0 <= found.score < 0.5 for found in ranked)


def test_neighbours_leave_out_relatives_and_stay_close_in_a_divided_dataset(monkeypatch):
    random = np.random.default_rng(0)
    classes, families = np.arange(1200) % 6, np.arange(1200) // 12
    looks = (3 * random.normal(size=(6, 20))[classes] + random.normal(size=(1200, 20))).astype(np.float32)
    monkeypatch.setattr(classifiers, "_MOST_COMPARED", 400)
    found = classifiers.nearest_unrelated(looks, families)
    assert (families[found] != families[:, None]).all()
    assert (classes[found] == classes[:, None]).mean() > 0.95


def test_mostly_blank_labels_raise_no_warning(clusters, findings):
    dataset, table = clusters()
    dataset.categories[np.arange(len(dataset)) % 4 > 0] = UNKNOWN
    with np.errstate(invalid="raise"):
        assert findings(dataset, table, field="category")


def test_an_accessory_alone_in_its_class_is_not_to_be_excluded_but_a_lone_dress_may_be(clusters):
    dataset, _ = clusters((20, 1, 10, 1), LabelSchema(("Tee", "Ring", "Other accessories", "Dress")))
    rows = np.arange(len(dataset))
    entries = rank_garmentless(dataset, rows, np.where(np.isin(rows, (19, 20, 21, 22, 31)), 0.01, 1))
    assert entries["row"][entries["score"] > NEUTRAL_SCORE].tolist() == [19, 31]


def test_it_can_be_cancelled(clusters, findings):
    def cancel(done, total):
        raise CancelledError

    with pytest.raises(CancelledError):
        findings(*clusters(), progress=cancel)
