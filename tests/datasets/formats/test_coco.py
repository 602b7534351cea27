import json

import pytest

from fashion_browser.datasets.load import load_dataset
from fashion_browser.errors import DatasetError
from tests.datasets.helpers import by_photo, make_photos, write_files


def test_keypoints_go_by_name_and_the_largest_garment_is_read(coco):
    dataset = load_dataset(coco.parent)
    assert by_photo(dataset) == {
        "a.jpg": {
            **{"category": "Tee", "has": ["bow", "floral", "lace", "lined"]},
            **{"left_collar": (11, 12, "visible"), "right_collar": (21, 22, "hidden")},
        },
        "b.jpg": {
            **{"category": "Skirt", "box": (5, 6, 35, 46)},
            **{"left_hem": (5, 45, "visible"), "right_hem": (35, 46, "visible")},
        },
        "c.jpg": {},
    }
    assert dataset.columns == {"studio": ["north", "", ""]}
    assert "Only the largest garment" in dataset.notes[0]


def test_a_bad_record_is_named_and_the_rest_load(coco, coco_fields):
    coco_fields["images"][0]["split"] = "later"
    coco_fields["images"] += [{"id": 40, "file_name": "gone.jpg"}, None]
    coco_fields["annotations"][1] |= {"keypoints": [1, 2], "bbox": [5, 6, 30, 40]}
    coco_fields["annotations"] += [{"image_id": 99}, {"image_id": 20, "category_id": 8, "bbox": [1, "wide"]}]
    coco.write_text(json.dumps(coco_fields))
    dataset = load_dataset(coco)
    assert sorted(problem.cause.partition(":")[0] for problem in dataset.problems) == [
        f"Image {name}" for name in (10, 20, 20, 30, 40, 99, "number 5")
    ]
    assert by_photo(dataset)["b.jpg"] == {"category": "Skirt", "box": (5, 6, 35, 46)}


def test_a_file_for_each_split_in_an_annotations_folder(tmp_path):
    make_photos(tmp_path, "train2017/a.jpg", "val2017/b.jpg")
    for split, photo in (("train", "a.jpg"), ("val", "b.jpg")):
        text = json.dumps({"images": [{"id": 1, "file_name": photo}]})
        write_files(tmp_path, {f"annotations/keypoints_{split}2017.json": text})
    assert by_photo(load_dataset(tmp_path)) == {"a.jpg": {"split": "train"}, "b.jpg": {"split": "val"}}


@pytest.mark.parametrize(
    ("text", "cause"), [('{"images": [', "not valid JSON"), ("[1]", "not COCO"), ("{}", "not COCO")]
)
def test_other_json_is_refused(coco, text, cause):
    coco.write_text(text)
    with pytest.raises(DatasetError, match=cause):
        load_dataset(coco)


def test_the_real_file(shared_data):
    dataset = load_dataset(shared_data / "coco-keypoints")
    assert by_photo(dataset)["img_00000128.jpg"]["left_collar"] == (108, 33, "hidden")
    assert "non-commercial" in dataset.terms
