import shutil
from collections import Counter
from dataclasses import replace

import pytest

from fashion_browser.datasets.dataset import Dataset, add_annotations
from fashion_browser.datasets.splits import (
    counts_by_split,
    fill_splits,
    leaks,
    split_again,
    without_leaks,
)
from fashion_browser.errors import DatasetError
from fashion_browser.garments import LabelSchema
from tests.datasets.helpers import make_photos


def sorted_into(folder, *sizes):
    classes = [index for index, size in enumerate(sizes) for _ in range(size)]
    schema = LabelSchema(tuple(f"class {index}" for index in range(len(sizes))))
    dataset = Dataset.unlabelled("Mine", schema, [folder / f"{row}.jpg" for row in range(len(classes))])
    dataset.categories[:] = classes
    return dataset


def sides(dataset, rows):
    return Counter(dataset.splits[row] for row in rows)


def test_each_class_is_shared_out_and_a_seed_repeats(tmp_path):
    dataset = sorted_into(tmp_path, 100, 20, 1, 0)
    split = fill_splits(dataset, seed=3)
    assert sides(split, range(100)) == {"train": 70, "val": 15, "test": 15}
    assert sides(split, range(100, 120)) == {"train": 14, "val": 3, "test": 3}
    assert split.splits[120] == "train"
    assert split.splits == fill_splits(dataset, seed=3).splits != fill_splits(dataset, seed=4).splits


@pytest.mark.parametrize("seed", range(5))
def test_copies_items_and_groups_stay_on_one_side(tmp_path, seed):
    dataset = sorted_into(tmp_path, 40, 40)
    (first,) = make_photos(tmp_path, "0.jpg")
    for row in (1, 2, 79):
        shutil.copyfile(first, dataset.paths[row])
    dataset.items[10:15] = ["A7", "a7", "A7", "A7", "A7"]
    dataset.columns["Sender"] = [""] * 14 + ["9"] * 4 + [""] * 62
    split = fill_splits(dataset, seed, "sender", together=[[30, 50, 60]])
    assert [len(sides(split, rows)) for rows in ([0, 1, 2, 79], range(10, 18), [30, 50, 60])] == [1, 1, 1]
    assert len(set(split.splits)) == 3


def test_a_given_test_split_stays_and_val_comes_from_train(tmp_path):
    dataset = replace(sorted_into(tmp_path, 40), splits=["test"] * 6 + ["train"] * 33 + [""])
    dataset.items[0] = dataset.items[39] = "same"
    split = fill_splits(dataset)
    assert split.rows_in("test").tolist() == [0, 1, 2, 3, 4, 5, 39]
    assert sides(split, range(6, 39)) == {"train": 27, "val": 6}
    assert fill_splits(split, seed=9).splits == split.splits


def test_a_handful_of_photos_leaves_some_to_score_and_every_class_to_train(tmp_path):
    split = fill_splits(sorted_into(tmp_path, 2, 2, 1))
    assert set(split.splits) == {"train", "val", "test"}
    assert set(split.categories[split.rows_in("train")]) == {0, 1, 2}


def test_an_unknown_group_names_the_columns(tmp_path):
    dataset = replace(sorted_into(tmp_path, 2), columns={"shoot": ["1", "2"]})
    with pytest.raises(DatasetError, match=r"no column “sender”.*choose from shoot"):
        fill_splits(dataset, group_by="sender")


def test_a_photos_annotations_stay_together_and_every_class_is_shared_out(tmp_path):
    dataset = add_annotations(sorted_into(tmp_path, 60, 0), range(20))
    dataset.categories[60:] = 1
    split = split_again(replace(dataset, splits=["test"] * 80), shares={"train": 0.8, "val": 0.2, "test": 0})
    assert split.splits[:20] == split.splits[60:]
    assert {name: own.tolist() for name, own in counts_by_split(split).items()} == {
        "train": [48, 16],
        "val": [12, 4],
    }
    parted = replace(dataset, splits=["val", "test", *["train"] * 78])
    assert fill_splits(parted).splits[60:63] == ["val", "test", "train"]


def test_leaks_move_to_the_side_that_models_have_seen(tmp_path):
    dataset = replace(
        sorted_into(tmp_path, 7), splits=["train", "test", "val", "test", "query", "gallery", "test"]
    )
    dataset.items[:] = ["SKU1", "sku1", "", "", "B", "B", ""]
    assert [rows.tolist() for rows in leaks(dataset, together=[[2, 3]])] == [[0, 1], [2, 3]]
    assert without_leaks(dataset, together=[[2, 3]]).splits == [
        "train",
        "train",
        "val",
        "val",
        *dataset.splits[4:],
    ]
