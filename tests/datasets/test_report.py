from dataclasses import replace
from pathlib import Path

import numpy as np
from pytest import approx

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.report import ClassReport, holds_out_too_few
from fashion_browser.garments import AttributeGroup, LabelSchema

SCHEMA = LabelSchema(("Tee", "Skirt", "Cape", "Kilt"), (AttributeGroup("trim", ("lace", "bow"), False),))


def labelled(categories, items=None):
    dataset = Dataset.unlabelled("", SCHEMA, [Path(f"/{row}.jpg") for row in range(len(categories))])
    dataset.categories[:] = categories
    return replace(dataset, items=items or dataset.items)


def report(dataset, said, present=None):
    present = np.zeros(dataset.attributes.shape, bool) if present is None else np.array(present, bool)
    return ClassReport(dataset, SCHEMA.categories, np.eye(4)[said], present.astype(float), present)


def test_colourways_of_one_item_make_a_score_no_surer():
    dataset = labelled([0] * 8 + [1] * 8, items=[*"aaaaaaaa", *"bcdefghi"])
    tee, skirt = report(dataset, dataset.categories).rows.values()
    assert (tee.photos, tee.items, tee.f1) == (8, 1, 1) and (skirt.photos, skirt.items, skirt.f1) == (8, 8, 1)
    assert tee.f1_interval[0] < 0.4 < 0.8 < skirt.f1_interval[0]


def test_the_tail_is_the_rarest_third_and_a_label_with_no_scored_photo_is_named():
    whole = labelled([0, 0, 0, 1, 1, 2, 3])
    found = report(whole.take(range(6)), [0, 0, 0, 1, 1, 1])
    assert found.thirds == {"categories": {"head": 1, "middle": approx(0.8), "tail": 0}}
    assert found.unscored(whole) == [("Kilt", "")]


def test_tags_are_confused_with_each_other_or_with_none():
    dataset = labelled([0] * 5)
    dataset.attributes[:] = [(1, 0), (1, 0), (1, 0), (0, 0), (-1, -1)]
    found = report(dataset, [0] * 5, [(1, 0), (0, 1), (0, 0), (0, 1), (1, 1)])
    confusion = found.confusion("trim")
    assert confusion.names == ("lace", "bow", "(none)")
    assert confusion.counts.tolist() == [[1, 1, 1], [0, 0, 0], [0, 1, 0]]
    assert [confusion.rows_in(*cell).tolist() for cell in np.argwhere(confusion.counts)] == [
        [0],
        [1],
        [2],
        [3],
    ]
    assert found.mix_ups == [("trim", "lace", "bow", 1)]


def test_a_split_is_too_small_while_any_label_has_under_ten_items_in_it():
    enough = replace(labelled([0] * 10 + [1] * 11), splits=["test"] * 20 + ["train"])
    assert not holds_out_too_few(enough)
    assert holds_out_too_few(replace(enough, items=["a", "a", *[""] * 19]))
    assert holds_out_too_few(replace(enough, categories=np.append(enough.categories[:-1], 2)))
