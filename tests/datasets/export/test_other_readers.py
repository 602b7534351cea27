"""Our exports, read back by other people's code."""

import csv
import json
from pathlib import Path

import globox
import numpy as np
import pytest
import supervision as sv
import yaml
from lxml import etree
from PIL import Image
from pycocotools.coco import COCO

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.export import write_dataset
from fashion_browser.datasets.load import load_dataset
from fashion_browser.garments import LabelSchema

# By photo, its shade of grey, which tells it in any copy, its split, and its annotations.
PHOTOS = {
    "spring/1.jpg": (20, "train", [("Top", (5, 10, 50.25, 40)), ("Robe d'été", (10.4, 40, 45.7, 78))]),
    "autumn/1.jpg": (60, "train", [("Top", (2, 3, 58, 60)), ("Hat", None)]),
    "autumn/look 2.gif": (100, "val", [("Hat", (20, 0, 40, 9))]),
    "3.jfif": (140, "val", [("Top", (1, 2, 30, 31))]),
    "4.png": (180, "", []),
}
BOXES = {shade: sorted(pair for pair in pairs if pair[1]) for shade, _split, pairs in PHOTOS.values()}


@pytest.fixture
def root(tmp_path):
    return tmp_path / "photos"


@pytest.fixture
def dataset(root):
    rows = []
    for name, (shade, split, pairs) in PHOTOS.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (60, 80), (shade,) * 3).save(root / name)
        rows += [(root / name, split, *pair) for pair in pairs or [("", None)]]
    schema = LabelSchema(("Top", "Robe d'été", "Hat"))
    dataset = Dataset.unlabelled("Mine", schema, [row[0] for row in rows])
    for row, (_path, split, category, box) in enumerate(rows):
        dataset.splits[row], dataset.boxes[row] = split, box or np.nan
        dataset.categories[row] = schema.categories.index(category) if category else -1
    return dataset


def assert_same_boxes(found, tolerance=0.01):
    """`found` has each photo's path, with its categories and boxes."""
    by_shade = {}
    for path, pairs in found:
        with Image.open(path) as photo:
            shade = round(photo.convert("L").getpixel((0, 0)), -1)
        by_shade[shade] = sorted((name, tuple(box)) for name, box in pairs if any(box))
    assert by_shade == {
        shade: [(name, pytest.approx(box, abs=tolerance)) for name, box in pairs]
        for shade, pairs in BOXES.items()
    }


def detections_of(theirs):
    return [
        (path, zip((theirs.classes[number] for number in found.class_id), found.xyxy.tolist(), strict=True))
        for path, found in theirs.annotations.items()
    ]


def boxes_of(theirs, root):
    return [(root / photo.image_id, [(box.label, box.ltrb) for box in photo.boxes]) for photo in theirs]


@pytest.mark.parametrize("format", ["coco", "fashionpedia"])
def test_coco(dataset, root, tmp_path, format):
    written = write_dataset(dataset, format, tmp_path / "out" / "instances_default.json")
    assert_same_boxes(detections_of(sv.DetectionDataset.from_coco(str(root), str(written.path))))
    theirs = COCO(written.path)
    assert [image["file_name"] for image in theirs.imgs.values()] == list(PHOTOS)
    assert {len(annotation["bbox"]) for annotation in theirs.anns.values()} == {4}
    assert list(written.path.parent.glob("*.json")) == [written.path]  # Datumaro reads every one.
    assert (written.losses, str(root) in written.notes[0]) == ((), True)


def test_options_that_an_earlier_version_saved_are_read_and_then_replaced(dataset, root, tmp_path):
    path = write_dataset(dataset, "coco", tmp_path / "out" / "labels.json").path
    path.with_name("labels.json.reading").unlink()
    old = path.with_name("labels.json.reading.json")
    old.write_text(json.dumps({"format_version": 1, "photos": str(root), "terms": "CC0"}))
    assert (load_dataset(path.parent).photos, load_dataset(path).terms) == (dataset.photos, "CC0")
    write_dataset(dataset, "coco", path)
    assert not old.exists()


def test_cvat(dataset, root, tmp_path):
    path = write_dataset(dataset, "cvat", tmp_path / "out" / "annotations.xml").path
    frames = {int(image.get("id")): image.get("name") for image in etree.parse(path).iter("image")}
    assert frames == dict(enumerate(sorted(PHOTOS)))
    subsets = etree.parse(path).xpath("//project/tasks/task/subset/text()")  # Datumaro reads only these.
    assert [image.get("subset") in subsets for image in etree.parse(path).iter("image")] == [True] * 5
    images = etree.parse(path).iter("image")
    assert_same_boxes(boxes_of(map(globox.Annotation.from_cvat, images), root))


def test_yolo(dataset, tmp_path):
    out = write_dataset(dataset, "yolo", tmp_path / "out").path
    described, found = yaml.safe_load((out / "data.yaml").read_text("utf-8")), []
    for photos in (described["train"], described["val"]):
        assert {path.suffix for path in (out / photos).iterdir()} <= {".jpg", ".png"}
        folders = (out / photos, out / photos.replace("images", "labels"), out / "data.yaml")
        found += detections_of(sv.DetectionDataset.from_yolo(*map(str, folders)))
    assert_same_boxes(found)


def test_yolo_cuts_a_box_at_the_photos_edge(dataset, tmp_path):
    dataset.boxes[0] = (-20, 10, 90, 40)
    written = write_dataset(dataset.take([0, 4]), "yolo", tmp_path / "out")
    assert (written.path / "labels/train/1.txt").read_text() == "0 0.5 0.3125 1 0.375\n"
    assert [loss.partition(", so ")[2] for loss in written.losses] == [
        "shapes are cut at its edge (1 photo)."
    ]


def test_voc(dataset, tmp_path):
    out = write_dataset(dataset, "voc", tmp_path / "out").path
    theirs = sv.DetectionDataset.from_pascal_voc(str(out / "JPEGImages"), str(out / "Annotations"))
    for found in theirs.annotations.values():
        found.xyxy[:, :2] += 1  # It counts pixels from 1, and labelling tools from 0.
    assert_same_boxes(detections_of(theirs), 0.5)
    assert_same_boxes(
        boxes_of(globox.AnnotationSet.from_pascal_voc(out / "Annotations"), out / "JPEGImages"), 0.5
    )
    corners = [text for file in out.glob("*/*.xml") for text in etree.parse(file).xpath("//bndbox/*/text()")]
    assert all(map(str.isdecimal, corners))
    lists = {file.stem: file.read_text().splitlines() for file in out.glob("ImageSets/Main/*.txt")}
    assert (lists["train"], lists["val"], lists["default"]) == (["1", "1-2"], ["look 2", "3"], ["4"])
    assert lists["Hat_train"] == ["1 -1", "1-2 1"]
    assert (out / "labelmap.txt").read_text("utf-8") == "Top:::\nRobe d'été:::\nHat:::\n"


def test_sheet(dataset, tmp_path):
    path, found = write_dataset(dataset, "csv", tmp_path / "labels.csv").path, {}
    with path.open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            box = [float(row[corner] or 0) for corner in ("x1", "y1", "x2", "y2")]
            found.setdefault(Path(tmp_path, row["path"]), []).append((row["category"], box))
    assert_same_boxes(found.items())
