import base64
import io
import json

import pytest
from PIL import Image

from fashion_browser.datasets.export import write_dataset
from fashion_browser.datasets.load import load_dataset
from tests.datasets.helpers import annotations, make_photos, problems_of, write_files

DRESS = {"category": "dress", "box": (5, 6, 50, 70)}


def shape(label, kind, *points, **fields):
    return {"label": label, "points": points, "group_id": None, "shape_type": kind, "flags": {}} | fields


def labelme(photo, *shapes, **fields):
    size = {"imageData": None, "imageHeight": 80, "imageWidth": 60}
    return json.dumps({"version": "5.4.1", "flags": {}, "shapes": shapes, "imagePath": photo} | size | fields)


RECTANGLE = shape("dress", "rectangle", (50, 6), (5, 70))


@pytest.mark.parametrize("dropped", ["", ".."])
def test_folders_are_no_classes_at_any_depth(tmp_path, dropped):
    make_photos(tmp_path / "in", "batch1/a.jpg", "batch1/empty.jpg", "batch2/b.jpg", "more/val/c.jpg")
    files = {
        f"{name}.json": labelme(f"{name[-1]}.jpg", RECTANGLE)
        for name in ("batch1/a", "batch2/b", "more/val/c")
    }
    dataset = load_dataset(write_files(tmp_path / "in", files) / dropped)
    assert annotations(dataset) == {
        "a.jpg": [DRESS],
        "b.jpg": [DRESS],
        "c.jpg": [DRESS | {"split": "val"}],
        "empty.jpg": [],
    }


def test_every_shape(tmp_path):
    make_photos(tmp_path, "a.jpg")
    mask = io.BytesIO()
    Image.new("L", (4, 3), 1).save(mask, "PNG")
    shapes = [
        RECTANGLE | {"group_id": 0, "flags": {"lined": True, "torn": False}, "description": "As worn"},
        shape("shoes", "polygon", (1, 72), (9, 72), (9, 79), group_id=1),
        shape("shoes", "polygon", (41, 72), (49, 72), (49, 79), group_id=1),
        shape("hat", "circle", (55, 5), (58, 9)),
        shape("bag", "mask", (52, 40), (55, 42), mask=base64.b64encode(mask.getvalue()).decode()),
        shape("belt", "rotation", (20, 30), (30, 32), (29, 36), (19, 34), score=0.8),
        shape("left_hem", "point", (25, 33), group_id=0),
        shape("right_hem", "point", (45, 60)),
        shape("__ignore__", "polygon", (0, 0), (4, 0), (4, 4)),
        shape("seam", "linestrip", (1, 1), (9, 9)),
        shape("scarf", "polygon", (1, 1), (9, 9)),
    ]
    dataset = load_dataset(write_files(tmp_path, {"a.json": labelme("a.jpg", *shapes)}) / "a.json")
    hems = {"left_hem": (25, 33, "visible"), "right_hem": (45, 60, "visible")}
    assert annotations(dataset)["a.jpg"] == [
        DRESS | {"has": ["lined"]} | hems,
        {"category": "shoes", "box": (1, 72, 49, 79), "outline": (1, 72, 49, 79)},
        {"category": "hat", "box": (50, 0, 60, 10), "outline": (50, 0, 60, 10)},
        {"category": "bag", "box": (52, 40, 56, 43), "outline": (52, 40, 56, 43)},
        {"category": "belt", "box": (19, 30, 30, 36), "by a model": True},
    ]
    assert (dataset.columns["description"][0], len(dataset.crowds[dataset.paths[0]])) == ("As worn", 1)
    assert ("“linestrip”" in dataset.notes[0], problems_of(dataset)) == (True, [("a.json", 1)])


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ({"dress": False, "skirt": True}, [{"category": "dress"}, {"category": "skirt"}]),
        ({"dress": True, "skirt": True}, [{"has": ["dress"]}, {"has": ["dress", "skirt"]}]),
    ],
)
def test_flags_classify_photos_that_have_no_shapes(tmp_path, second, expected):
    make_photos(tmp_path, "a.jpg", "b.jpg")
    files = {
        "a.json": labelme("a.jpg", flags={"__ignore__": False, "dress": True, "skirt": False}),
        "b.json": labelme("b.jpg", flags=second),
    }
    assert [each for (each,) in annotations(load_dataset(write_files(tmp_path, files))).values()] == expected


def test_each_file_finds_its_photo_or_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("FASHION_BROWSER_CACHE", str(tmp_path / "cache"))
    photo, *_others = make_photos(tmp_path / "in", "images/a.jpg", "images/renamed.jpg", "images/c.jpg")
    files = {
        "annotations/a.json": labelme("..\\images\\a.jpg", RECTANGLE),
        "annotations/renamed.json": labelme("C:\\old\\IMG_1.jpg", RECTANGLE),
        "annotations/inside.json": labelme(
            "inside.jpg", RECTANGLE, imageData=base64.b64encode(photo.read_bytes()).decode()
        ),
        "annotations/c.json": labelme("../images/a.jpg", RECTANGLE),
        "annotations/cut.json": labelme("cut.jpg", RECTANGLE)[:-9],
        "annotations/gone.json": labelme("gone.jpg", RECTANGLE),
    }
    dataset = load_dataset(write_files(tmp_path / "in", files))
    assert annotations(dataset) == {"a.jpg": [DRESS], "inside.jpg": [DRESS], "renamed.jpg": [DRESS]}
    assert sorted(name for name, line in problems_of(dataset)) == ["c.json", "cut.json", "gone.json"]
    assert write_dataset(dataset, "coco", tmp_path / "out" / "labels.json").losses == ()
