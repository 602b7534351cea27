import json

import pytest

from fashion_browser.datasets.export import write_dataset
from fashion_browser.datasets.load import load_dataset
from tests.datasets.helpers import annotations, make_photos, problems_of, write_files


@pytest.mark.parametrize("dropped", ["", "train", "train/annos", "train/annos/000001.json"])
def test_items_with_their_outlines_landmarks_and_pairs(tmp_path, dropped):
    root = make_photos(tmp_path / "df2", "train/image/000001.jpg", "validation/image/000001.jpg")[0].parents[
        2
    ]
    points = [40, 41, 2, 30, 41, 2, 20, 41, 1, 0, 0, 0, 10, 75, 2, 30, 76, 2, 50, 75, 2, 0, 0, 0]
    skirt = {"category_id": 9, "style": 2, "bounding_box": [10, 40, 50, 76], "landmarks": points, "scale": 1}
    top = {"category_name": "vest", "style": 0, "segmentation": [[5, 5, 30, 5, 30, 40]], "landmarks": [1]}
    files = {
        "train/annos/000001.json": json.dumps({"item2": top, "source": "user", "pair_id": 7, "item1": skirt}),
        "train/annos/000002.json": json.dumps({"item1": top}),
        "validation/annos/000001.json": json.dumps({"item1": {"category_id": 8}}),
    }
    dataset = load_dataset(write_files(root, files) / dropped)
    split = {} if dropped else {"split": "train"}
    assert annotations(dataset.take([0, 1]))["000001.jpg"] == [
        {
            **{
                "category": "skirt",
                "box": (10, 40, 50, 76),
                "item": "7-2" if dropped else "train-7-2",
                **split,
            },
            **{"left_waistline": (20, 41, "hidden"), "right_waistline": (40, 41, "visible")},
            **{"left_hem": (10, 75, "visible"), "right_hem": (50, 75, "visible")},
        },
        {"category": "vest", "box": (5, 5, 30, 40), "outline": (5, 5, 30, 40), **split},
    ]
    assert (len(dataset), problems_of(dataset)) == (
        2 if dropped else 3,
        [("000001.json", None), ("000002.json", None)],
    )
    assert write_dataset(dataset, "coco", tmp_path / "out.json").losses == ()
