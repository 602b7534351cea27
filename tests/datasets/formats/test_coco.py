import json

import numpy as np
import pytest
from pycocotools import mask as masks
from pycocotools.coco import COCO

from fashion_browser.datasets.export import write_dataset
from fashion_browser.datasets.load import load_dataset
from fashion_browser.errors import DatasetError
from tests.datasets.helpers import annotations, by_photo, make_photos, write_files


def test_every_annotation_is_read_and_keypoints_go_by_name(coco):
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
    assert annotations(dataset)["b.jpg"][0] == {"category": "Tee", "box": (1, 1, 3, 3)}
    assert (dataset.ids, dataset.is_bare.tolist()) == (["4", "3", "5", "1"], [False, False, False, True])
    assert dataset.columns == {"studio": ["north", "", "", ""]}


def test_a_bad_record_is_named_and_the_rest_load(coco, coco_fields):
    coco_fields["images"][0]["split"] = "later"
    coco_fields["images"] += [{"id": 40, "file_name": "gone.jpg"}, None]
    coco_fields["annotations"][1] |= {"keypoints": [1, 2], "bbox": [5, 6, 30, 40]}
    coco_fields["annotations"] += [{"image_id": 99}, {"image_id": 20, "category_id": 8, "bbox": [1, "wide"]}]
    coco_fields["annotations"] += [{"id": 70, "image_id": 10, "category_id": 7, "bbox": [90, 5, 9, 9]}]
    lines = json.dumps(coco_fields).replace("}, {", "},\n{").splitlines()
    coco.write_text("\n".join(lines))
    dataset = load_dataset(coco)
    culprits = {
        "“later” is not train": '"later"',
        "2 keypoint numbers": '"keypoints": [1, 2]',
        "no category 8": '"category_id": 8',
        "needs 4 numbers": '"wide"',
        "no photo “gone.jpg”": "gone.jpg",
        "no image 99": '"image_id": 99',
        "lies outside b.jpg": '"id": 70',
    }
    for cause, text in culprits.items():
        (problem,) = (problem for problem in dataset.problems if cause in problem.cause)
        assert text in lines[problem.line - 1]
    assert (len(dataset.problems), len(annotations(dataset)["b.jpg"])) == (8, 2)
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


def saved(folder, **fields):
    make_photos(folder, "a.jpg", "b.jpg")
    images = [{"id": 1, "file_name": "a.jpg", "width": 60, "height": 80}, {"id": 2, "file_name": "b.jpg"}]
    fields = {"images": images, "categories": [{"id": 1, "name": "Dress"}]} | fields
    return write_files(folder, {"labels.json": json.dumps(fields)}) / "labels.json"


@pytest.mark.parametrize("format", ["coco", "cvat"])
def test_polygons_masks_and_crowds_are_what_pycocotools_reads(tmp_path, format):
    mask = np.asfortranarray(np.random.default_rng(0).random((80, 60)) < 0.5, np.uint8)
    mask[:10], mask[:, 50:] = 0, 0
    shapes = [
        [[5, 5, 30.5, 5, 30.5, 40], [40, 40, 50, 40, 50, 60, 40, 60]],
        masks.encode(mask) | {"counts": masks.encode(mask)["counts"].decode()},
        {"size": [80, 60], "counts": [810, 20, 60, 20, 3890]},
        {"size": [80, 60], "counts": [100, 700, 4000]},
    ]
    fields = [
        {"id": 11 + at, "image_id": 1, "category_id": 1, "segmentation": shape, "iscrowd": int(at == 3)}
        for at, shape in enumerate(shapes)
    ]
    source = saved(tmp_path, annotations=fields)
    dataset, theirs = load_dataset(source), COCO(source)
    assert (dataset.ids[:3], len(dataset), len(dataset.crowds[dataset.paths[0]])) == (
        ["11", "12", "13"],
        4,
        1,
    )
    assert dataset.boxes[:3].tolist() == [[5, 5, 50, 60], [0, 10, 50, 80], [10, 10, 12, 30]]
    first = write_dataset(dataset, format, tmp_path / "first", afresh=True)
    lost = [
        "CVAT XML can't hold the annotations' ids (3 annotations).",
        "CVAT XML can't hold crowd regions (1 annotation).",
    ]
    assert list(first.losses) == lost * (format == "cvat")
    ours = COCO(write_dataset(load_dataset(first.path), "coco", tmp_path / "again.json", afresh=True).path)
    written = sorted(ours.anns.values(), key=lambda each: each["iscrowd"])
    for before, after in zip(theirs.anns.values(), written, strict=format == "coco"):
        assert np.array_equal(theirs.annToMask(before), ours.annToMask(after))
        assert after["area"] == pytest.approx(theirs.annToMask(before).sum(), rel=0.03)
        assert after["iscrowd"] == before["iscrowd"]


@pytest.mark.parametrize(
    "shape",
    [
        {"size": [80, 60], "counts": [5, 99999]},
        {"size": [80, 60], "counts": "zzzz"},
        [[1, 2, 3]],
        "mask",
        {"size": 1},
    ],
)
def test_a_damaged_outline_is_left_out(tmp_path, shape):
    fields = {"image_id": 1, "category_id": 1, "bbox": [1, 1, 9, 9], "segmentation": shape}
    dataset = load_dataset(saved(tmp_path, annotations=[fields]))
    assert annotations(dataset)["a.jpg"] == [{"category": "Dress", "box": (1, 1, 10, 10)}]
    assert "outline is left out" in dataset.problems[0].cause


def test_fashionpedia_keeps_its_attributes_parts_and_ids(tmp_path):
    fields = {
        "categories": [
            {"id": 10, "name": "dress", "supercategory": "wholebody", "level": 2},
            {"id": 31, "name": "sleeve", "supercategory": "garment parts"},
        ],
        "attributes": [
            {"id": 0, "name": "plain", "supercategory": "textile pattern"},
            {"id": 5, "name": "floral, small", "supercategory": "textile pattern"},
            {"id": 9, "name": "maxi", "supercategory": "length"},
        ],
        "annotations": [
            {"id": 4, "image_id": 1, "category_id": 10, "bbox": [1, 1, 50, 70], "attribute_ids": [5, 9]},
            {
                "id": 6,
                "image_id": 1,
                "category_id": 31,
                "bbox": [1, 1, 9, 30],
                "attribute_ids": [],
                "score": 3,
            },
        ],
    }
    dataset = load_dataset(saved(tmp_path, **fields))
    assert (dataset.format, dataset.schema.garment_types) == ("fashionpedia", {"dress": "full"})
    assert (dataset.attributes.tolist()[:2], dataset.is_part.tolist()) == (
        [[0, 1, 1], [0, 0, 0]],
        [False, True, False],
    )
    for format in ("coco", "fashionpedia"):
        written = write_dataset(dataset, format, tmp_path / format, afresh=True)
        again = json.loads(written.path.read_text())
        assert (written.losses, again["categories"], again["attributes"]) == (
            (),
            fields["categories"],
            fields["attributes"],
        )
        assert all(
            old.items() <= new.items()
            for old, new in zip(fields["annotations"], again["annotations"], strict=True)
        )
    sheet = write_dataset(dataset, "csv", tmp_path / "sheet.csv")
    assert sheet.losses == ("These fields of the source are left out: “level” and “score”.",)
    back = write_dataset(load_dataset(sheet.path), "fashionpedia", tmp_path / "back.json")
    assert annotations(load_dataset(back.path)) == annotations(dataset)
    assert load_dataset(back.path).is_part.tolist() == [False, True, False]


def test_the_real_fashionpedia(shared_data, tmp_path):
    dataset = load_dataset(shared_data / "fashionpedia")
    assert (len(dataset), len(dataset.photos), dataset.problems, int(dataset.is_part.sum())) == (12, 2, (), 6)
    assert write_dataset(dataset, "coco", tmp_path / "out.json").losses == ()


def test_ids_that_break_the_specification_are_read_or_named_and_never_guessed(tmp_path):
    make_photos(tmp_path, "c.jpg", "d.jpg")
    images = [
        {"id": key, "file_name": f"{name}.jpg"}
        for key, name in (("001", "a"), ("x-7", "b"), (3, "c"), (3, "d"))
    ]
    categories = [{"id": "1", "name": "Dress"}, {"id": 2}, {"id": 5, "name": "Tee"}, {"id": 5, "name": "Top"}]
    pairs = ((1, 1.0), (1.0, 2), ("x-7", 5), (3, 1))
    fields = [{"id": 0, "image_id": image, "category_id": own, "bbox": [1, 1, 9, 9]} for image, own in pairs]
    dataset = load_dataset(saved(tmp_path, images=images, categories=categories, annotations=fields))
    found = {name: [each.get("category") for each in own] for name, own in annotations(dataset).items()}
    assert found == {"a.jpg": ["Dress", "category 2"], "b.jpg": [None], "c.jpg": [], "d.jpg": []}
    assert dataset.ids[:2] == ["0", "1"]
    causes = ("Category 2 has no name", "Several categories", "Several images", "Several images")
    assert all(cause in problem.cause for cause, problem in zip(causes, dataset.problems, strict=True)), (
        dataset.problems
    )


def test_cvats_own_fields_are_no_attributes(tmp_path):
    own = {
        "occluded": True,
        "track_id": 0,
        "keyframe": True,
        "rotation": 0.0,
        "fit": "__undefined__",
        "lined": True,
    }
    dataset = load_dataset(
        saved(tmp_path, annotations=[{"image_id": 1, "category_id": 1, "attributes": own}])
    )
    assert dataset.schema.attributes == ("lined",)


def test_other_keypoints_pass_through_yolo_and_cvat(tmp_path):
    categories = [{"id": 1, "name": "Dress", "keypoints": ["strap", "left_hem", "vent"]}]
    fields = {
        "image_id": 1,
        "category_id": 1,
        "bbox": [1, 1, 50, 70],
        "keypoints": [5, 6, 1, 7, 60, 2, 0, 0, 0],
    }
    dataset = load_dataset(saved(tmp_path, categories=categories, annotations=[fields]))
    dataset.splits[:] = "train", "val"
    for format in ("yolo", "cvat", "coco"):
        written = write_dataset(dataset, format, tmp_path / format)
        dataset = load_dataset(written.path)
        assert (written.losses, dataset.schema.categories) == ((), ("Dress",))
    assert (dataset.keypoints[0].names[0], dataset.keypoints[0].points[0].tolist()) == ("strap", [5, 6, 1])
    assert "keypoints other than" in write_dataset(dataset, "csv", tmp_path / "sheet.csv").losses[0]
