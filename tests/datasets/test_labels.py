from pathlib import Path

import numpy as np
import pytest

from fashion_browser.datasets.dataset import UNKNOWN, Dataset, load_snapshot, save_snapshot
from fashion_browser.datasets.labels import class_counts, in_schema, leave_out, merge_classes
from fashion_browser.garments import AttributeGroup, LabelSchema
from tests.datasets.helpers import by_photo


@pytest.fixture
def dataset():
    groups = (AttributeGroup("look", ("red", "long"), False),)
    schema = LabelSchema(
        ("Tee", "Top", "Skirt", "Cape"), groups, {"Tee": "upper", "Top": "upper", "Skirt": "lower"}
    )
    dataset = Dataset.unlabelled("Mine", schema, [Path(f"/{name}.jpg") for name in "abcdef"])
    dataset.categories[:] = 0, 0, 0, 1, 2, UNKNOWN
    dataset.attributes[0] = 1, 0
    return dataset


def test_a_class_with_no_photo_is_counted(dataset):
    assert class_counts(dataset) == {"Tee": 3, "Top": 1, "Skirt": 1, "Cape": 0}


def test_leaving_out_drops_the_class_and_its_photos(dataset):
    kept = leave_out(dataset, {"Tee", "Cape"})
    assert by_photo(kept) == {"d.jpg": {"category": "Top"}, "e.jpg": {"category": "Skirt"}, "f.jpg": {}}
    assert kept.schema.categories == ("Top", "Skirt")


@pytest.mark.parametrize(
    ("renames", "counts", "kinds"),
    [
        ({"Top": "Tee"}, {"Tee": 4, "Skirt": 1, "Cape": 0}, {"Tee": "upper", "Skirt": "lower"}),
        ({"Tee": "Top", "Top": "All", "Skirt": "All"}, {"All": 5, "Cape": 0}, {"All": "full"}),
        ({"Tee": "Top", "Top": "Tee"}, {"Tee": 4, "Skirt": 1, "Cape": 0}, {"Tee": "upper", "Skirt": "lower"}),
    ],
)
def test_merging_follows_chains_and_loops(dataset, renames, counts, kinds):
    merged = merge_classes(dataset, renames)
    assert (class_counts(merged), merged.schema.garment_types) == (counts, kinds)


def test_labels_move_to_another_schema_by_name(dataset):
    other = LabelSchema(("skirt", "tee"), (AttributeGroup("tags", ("Long", "silk", "Red"), False),))
    moved = in_schema(dataset, other, str.lower)
    assert moved.categories.tolist() == [1, 1, 1, UNKNOWN, 0, UNKNOWN]
    assert moved.attributes[0].tolist() == [0, UNKNOWN, 1]


def test_a_snapshot_keeps_every_label(demo_dataset, tmp_path):
    save_snapshot(demo_dataset, tmp_path / "dataset.npz")
    restored = load_snapshot(tmp_path / "dataset.npz")
    assert (by_photo(restored), restored.schema) == (by_photo(demo_dataset), demo_dataset.schema)
    assert np.array_equal(restored.visibility, demo_dataset.visibility)
