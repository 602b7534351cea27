import csv
import json

import pytest

from fashion_browser.datasets.load import load_dataset
from tests.datasets.helpers import annotations, make_photos, write_files

SIZE = {"original_width": 600, "original_height": 800}
BOX = {"x": 10, "y": 25, "width": 50, "height": 50}
DRESS = {"category": "Dress", "box": (6, 20, 36, 60)}


def result(key, name="label", **value):
    return {"id": key, "from_name": name, "value": value, **SIZE}


def task(name, *results, made="annotations"):
    return {"id": name, "data": {"image": f"/data/upload/3/0a1b2c3d-{name}.jpg"}, made: [{"result": results}]}


@pytest.fixture
def load(tmp_path):
    make_photos(tmp_path, "a.jpg", "b.jpg", "c.jpg")
    return lambda tasks: load_dataset(write_files(tmp_path, {"export.json": json.dumps(tasks)}))


def test_regions_with_their_choices_and_points(load):
    first = task(
        "a",
        result("r1", **BOX, rectanglelabels=["Dress"]),
        result("r1", "pattern", **BOX, choices=["floral"]),
        result("r2", points=[[50, 0], [100, 0], [100, 10]]),
        result("r2", points=[[50, 0], [100, 0], [100, 10]], labels=["Hat"]),
        result("p", x=20, y=70, width=1, keypointlabels=["left hem"]),
        result("w", "place", choices=["street"]),
    )
    first["annotations"].append({"was_cancelled": True, "result": []})
    turned = result("r", **BOX | {"x": 80}, rotation=90, rectanglelabels=["Bag"])
    dataset = load([first, task("b", turned, made="predictions"), task("c"), task("gone")])
    assert annotations(dataset) == {
        "a.jpg": [
            DRESS | {"has": ["floral"], "left_hem": (12, 56, "visible")},
            {"category": "Hat", "box": (30, 0, 60, 8), "outline": (30, 0, 60, 8)},
        ],
        "b.jpg": [{"category": "Bag", "box": (8, 20, 48, 50), "by a model": True}],
        "c.jpg": [],
    }
    assert (dataset.ids[:2], dataset.columns["place"][0], len(dataset.problems)) == (
        ["r1", "r2"],
        "street",
        1,
    )


def test_a_brush(load):
    runs = "".join(f"100{count - 1:016b}{value:08b}" for count, value in ((2400, 0), (480, 255), (16320, 0)))
    bits = f"{60 * 80 * 4:032b}{7:05b}{'1111' * 4}{runs}"
    packed = list(int(bits.ljust(-len(bits) % 8 + len(bits), "0"), 2).to_bytes(-(-len(bits) // 8)))
    brush = result("r", rle=packed, brushlabels=["Belt"]) | {"original_width": 60, "original_height": 80}
    assert annotations(load([task("a", brush)]))["a.jpg"][0]["outline"] == (0, 10, 60, 12)


def test_choices_about_whole_photos(load):
    first = task("a", result("1", "choice", choices=["Dress"]), result("2", "trims", choices=["bow", "lace"]))
    second = task("b", result("1", "choice", taxonomy=[["Bottoms", "Skirt"]]))
    expected = {"a.jpg": [{"category": "Dress", "has": ["bow", "lace"]}], "b.jpg": [{"category": "Skirt"}]}
    assert annotations(load([first, second])) == expected


def test_json_min_and_csv(load, tmp_path):
    regions = [BOX | SIZE | {"rectanglelabels": ["Dress"]}] * 2
    fields = {"id": 1, "image": "/data/upload/1/a.jpg", "annotation_id": 4, "annotator": 1}
    assert annotations(load([fields | {"label": regions}])) == {"a.jpg": [DRESS] * 2}
    with (tmp_path / "export.csv").open("w", newline="") as file:
        rows = [
            ("a.jpg", json.dumps(regions), ""),
            ("b.jpg", "", '{"choices": ["lace", "a, b"]}'),
            ("c.jpg", "", "silk"),
        ]
        csv.writer(file).writerows([("image", "label", "choice"), *rows])
    expected = {"a.jpg": [DRESS] * 2, "b.jpg": [{"has": ["a, b", "lace"]}], "c.jpg": [{"has": ["silk"]}]}
    assert annotations(load_dataset(tmp_path / "export.csv")) == expected
