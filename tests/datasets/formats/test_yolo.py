import json
from dataclasses import replace

import numpy as np
import pytest
import yaml

from fashion_browser.datasets.dataset import Dataset, remove_annotations
from fashion_browser.datasets.export import write_dataset
from fashion_browser.datasets.load import load_dataset
from fashion_browser.datasets.outline import Outline
from fashion_browser.errors import DatasetError
from fashion_browser.garments import LabelSchema
from tests.datasets.helpers import annotations, export, make_photos, problems_of, with_category, write_files

LINES = "0 0.50 0.25 0.5 0.25\r\n1 .5 .75 1 .5\r\n"
READ = [
    {"category": "top", "box": (15, 10, 45, 30), "split": "train"},
    {"category": "no", "box": (0, 40, 60, 80), "split": "train"},
]
NAMES = "names: [top, no]  # Mine\n"


@pytest.fixture
def yolo(tmp_path):
    make_photos(tmp_path / "yolo", "images/train/a.jpg", "images/train/empty.jpg", "images/val/b.jpg")
    files = {
        "data.yaml": f"train: images/train\nval: images/val\ntest:\nnc: 2\n{NAMES}",
        "labels/train/a.txt": LINES,
        "labels/val/b.txt": "1 0.1 0.1 0.9 0.1 0.5 0.9\n",
    }
    return write_files(tmp_path / "yolo", files)


@pytest.mark.parametrize(
    "dropped", ["", "data.yaml", "..", "images", "labels/train/a.txt", "images/val/b.jpg"]
)
def test_boxes_and_outlines_from_any_part_of_the_dataset(yolo, dropped):
    assert annotations(load_dataset(yolo / dropped)) == {
        "a.jpg": READ,
        "empty.jpg": [],
        "b.jpg": [{"category": "no", "box": (6, 8, 54, 72), "outline": (6, 8, 54, 72), "split": "val"}],
    }


@pytest.mark.parametrize(
    ("photo", "labels", "files"),
    [
        ("train/images/a.jpg", "train/labels/a.txt", {"data.yaml": f"train: ../train/images\n{NAMES}"}),
        (
            "images/train/a.jpg",
            "labels/train/a.txt",
            {"d.yml": f"path: /content/x\ntrain: [images/train]\n{NAMES}"},
        ),
        ("images/train/a.jpg", "labels/train/a.txt", {"data.yaml": f"train: C:\\x\\images\\train\n{NAMES}"}),
        (
            "x/images/a.jpg",
            "x/labels/a.txt",
            {"data.yaml": "path: x\ntrain: images\nval: images\nnames: {1: no, 0: top}"},
        ),
        (
            "images/a.jpg",
            "labels/a.txt",
            {"data.yaml": f"train: t.txt\n{NAMES}", "t.txt": "./images/a.jpg\n"},
        ),
        ("images/train/a.jpg", "labels/train/a.txt", {"data.yaml": f"train: Images/Train\n{NAMES}"}),
        ("train/a.jpg", "train/a.txt", {"classes.txt": "top\nno\n"}),
    ],
)
def test_layouts_as_tools_write_them_and_back(tmp_path, photo, labels, files):
    make_photos(tmp_path / "in", photo)
    dataset = load_dataset(write_files(tmp_path / "in", files | {labels: LINES}))
    assert (annotations(dataset), dataset.problems) == ({"a.jpg": READ}, ())
    written = export(with_category(dataset, 0, "coat"), tmp_path)
    assert (written.path / labels).read_text() == "2 0.50 0.25 0.5 0.25\n1 .5 .75 1 .5\n"
    assert written.losses == ()


def test_bad_lines_are_reported_with_file_and_line_and_kept_on_export(yolo, tmp_path):
    make_photos(yolo, "images/val/b.png")
    bad = "7 .5 .5 .1 .1\n\n0 1.5 .5 .1 .1\n0 .5 .5\ntop .5 .5 .1 .1\n0 30 40 20 20\n"
    write_files(yolo, {"labels/train/a.txt": LINES + bad, "labels/train/gone.txt": "0 .5 .5 .1 .1\n"})
    dataset = load_dataset(yolo)
    assert sorted(problems_of(dataset)) == [
        *(("a.txt", n) for n in (3, 5, 6, 7, 8)),
        *[("b.txt", 1)] * 2,
        ("gone.txt", 1),
    ]
    assert annotations(dataset)["a.jpg"] == [*READ, {"box": (27, 36, 33, 44), "split": "train"}]
    out = export(remove_annotations(dataset, [0]), tmp_path).path
    assert (out / "labels/train/a.txt").read_text() == "1 .5 .75 1 .5\n" + bad.replace("\n\n", "\n")
    for name in ("data.yaml", "labels/train/gone.txt", "labels/val/b.txt"):
        assert (out / name).read_bytes() == (yolo / name).read_bytes()


@pytest.mark.parametrize(("size", "points"), [(3, ".1 .9 1 0 0 0"), (2, ".1 .9 0 0")])
def test_pose(yolo, size, points):
    described = (
        f"train: images/train\n{NAMES}kpt_shape: [2, {size}]\nkpt_names: {{0: [left_hem, right_hem]}}\n"
    )
    dataset = load_dataset(
        write_files(yolo, {"data.yaml": described, "labels/train/a.txt": f"0 .5 .25 .5 .25 {points}"})
    )
    assert annotations(dataset)["a.jpg"] == [
        READ[0] | {"left_hem": (6, 72, "hidden" if size == 3 else "visible")}
    ]


def test_what_is_written_follows_the_specification(outfits, tmp_path):
    outfits.outlines[1] = None
    out = write_dataset(outfits, "yolo", tmp_path / "detect").path
    described = {"train": "images/train", "val": "images/val", "names": {0: "Top", 1: "Skirt", 2: "Hat"}}
    assert yaml.safe_load((out / "data.yaml").read_text()) == described
    assert (out / "labels/val/b.txt").read_text() == "0 0.5 0.39375 0.9333333 0.7125\n"
    assert sorted(path.name for path in (out / "images/val").iterdir()) == ["b.jpg", "c.jpg"]
    outfits.landmarks[3, 1], outfits.visibility[3] = (30, 20), (0, 2, 0, 0, 0, 0, 0, 0)
    out = write_dataset(outfits, "yolo", tmp_path / "pose").path
    assert yaml.safe_load((out / "data.yaml").read_text())["kpt_shape"] == [8, 3]
    assert (out / "labels/val/b.txt").read_text().split()[5:] == ["0"] * 3 + ["0.5", "0.25", "2"] + ["0"] * 18


def test_a_mask_in_two_pieces_becomes_one_polygon_that_covers_the_same(outfits, tmp_path):
    mask = np.zeros((80, 60), np.uint8)
    mask[10:30, 5:20] = mask[50:70, 30:50] = 1
    outfits.outlines[0] = Outline.of_mask(mask, 0, 0, (60, 80))
    outfits.boxes[0] = outfits.outlines[0].box
    written = write_dataset(outfits, "yolo", tmp_path / "out")
    assert "becomes one polygon (1 annotation)" in written.losses[-1]
    assert (load_dataset(written.path).outlines[0].mask(60, 80) != mask).sum() <= 12


def test_what_yolo_cant_say_is_kept_beside_its_description(outfits, tmp_path):
    written = write_dataset(replace(outfits, terms="CC0"), "yolo", tmp_path / "out")
    assert ("data.yaml.reading " in written.notes[0], load_dataset(written.path).terms) == (True, "CC0")


def test_a_folder_with_two_sets_of_labels_asks_which(yolo, tmp_path):
    write_files(yolo, {"sheet.csv": "path,label\nb.jpg,Tee\n", "runs/args.yaml": "epochs: 3\n"})
    with pytest.raises(DatasetError, match=r"2 datasets \(data.yaml, sheet.csv\)"):
        load_dataset(yolo)
    with pytest.raises(DatasetError, match="not a YOLO dataset"):
        load_dataset(yolo / "runs" / "args.yaml")
    assert export(load_dataset(yolo / "data.yaml"), tmp_path).losses == ()


def test_a_file_that_is_no_dataset_never_opens_its_neighbour(tmp_path):
    make_photos(tmp_path, "a.jpg", "other/b.jpg")
    write_files(
        tmp_path,
        {"labels.csv": "path,label\na.jpg,Tee\n", "other/args.yaml": "epochs: 3\n", "other/x.md": ""},
    )
    for name, cause in (
        ("args.yaml", "not a YOLO dataset"),
        ("x.md", "not a label file"),
        ("b.jpg", "is one photo"),
    ):
        with pytest.raises(DatasetError, match=cause):
            load_dataset(tmp_path / "other" / name)


COAT = {"category": "coat", "box": (15, 20, 45, 60)}
BOX = ".5 .5 .5 .5"


def load(folder, photos, files, dropped=""):
    make_photos(folder / "in", *photos)
    return load_dataset(write_files(folder / "in", files) / dropped)


def categories(dataset):
    return {path.name: (dataset.category(row), dataset.splits[row]) for row, path in enumerate(dataset.paths)}


@pytest.mark.parametrize("path", ["v2", "./v2/", "/content/sets/v2", "D:\\sets\\v2"])
def test_path_comes_before_the_photos_beside_the_description(tmp_path, path):
    files = {
        "v2.yaml": f"path: {path}\ntrain: images/train\nval: images/val\nnames: [coat, skirt]",
        "labels/train/a.txt": f"0 {BOX}",
        "v2/labels/train/b.txt": f"1 {BOX}",
    }
    photos = ["images/train/a.jpg", "images/val/c.jpg", "v2/images/train/b.jpg"]
    dataset = load(tmp_path, photos, files, "v2.yaml")
    assert categories(dataset) == {"b.jpg": ("skirt", "train")}
    assert "which “path” names" in dataset.notes[0]
    assert "“images/val” for val" in dataset.problems[0].cause
    assert export(dataset, tmp_path).losses == ()


@pytest.mark.parametrize(
    ("lines", "extra"),
    [
        ([f"0 {BOX} 0.9"], {"by a model": True}),
        ([f"0 {BOX} 0.9 1", f"0 {BOX} 0.8 7"], {"by a model": True}),
        ([f"0 {BOX} 1", f"0 {BOX} 2"], {}),
        (["0 .25 .25 .75 .25 .75 .75 0.912"], {"by a model": True, "outline": COAT["box"]}),
        (["0 .25 .25 .75 .25 .75 .75 0.912 3"], {"by a model": True, "outline": COAT["box"]}),
        (["0 .25 .25 .75 .25 .75 .75 .25 .75"], {"outline": COAT["box"]}),
    ],
)
def test_a_line_may_end_in_a_confidence_or_a_trackers_id(tmp_path, lines, extra):
    dataset = load(tmp_path, ["a.jpg"], {"classes.txt": "coat", "labels/a.txt": "\n".join(lines)})
    assert (annotations(dataset), dataset.problems) == ({"a.jpg": [COAT | extra] * len(lines)}, ())


def test_an_outline_in_pixels_is_reported(tmp_path):
    dataset = load(tmp_path, ["a.jpg"], {"classes.txt": "coat", "a.txt": f"0 {BOX}\n0 5 5 40 5 40 70"})
    assert (annotations(dataset), problems_of(dataset)) == ({"a.jpg": [COAT]}, [("a.txt", 2)])


@pytest.mark.parametrize("dropped", ["", "labels", "labels/val", "labels/val/classes.txt", "images"])
def test_labelimg_keeps_a_list_in_each_folder_and_they_may_differ(tmp_path, dropped):
    files = {
        "labels/train/classes.txt": "coat\nskirt\n",
        "labels/train/a.txt": f"0 {BOX}",
        "labels/val/classes.txt": "hat\ncoat\n",
        "labels/val/b.txt": f"1 {BOX}",
        "labels/val/c.txt": f"0 {BOX}",
    }
    dataset = load(tmp_path, ["images/train/a.jpg", "images/val/b.jpg", "images/val/c.jpg"], files, dropped)
    expected = {"a.jpg": ("coat", "train"), "b.jpg": ("coat", "val"), "c.jpg": ("hat", "val")}
    assert (categories(dataset), dataset.problems) == (expected, ())
    written = export(with_category(dataset, 0, "cape"), tmp_path)
    assert categories(load_dataset(written.path)) == expected | {"a.jpg": ("cape", "train")}


@pytest.mark.parametrize(
    ("photo", "labels", "class_list"),
    [
        ("JPEGImages/val/a.jpg", "labels/val/a.txt", "voc.names"),
        ("Images/val/a.jpg", "Labels/val/A.TXT", "labels.txt"),
        ("img/val/a.jpg", "annotations/val/a.txt", "annotations/val/classes.txt"),
        ("images/val/a.jpg", "labels/val/0a1b2c3d-a.txt", "classes.txt"),
    ],
)
def test_label_files_are_found_where_tools_leave_them(tmp_path, photo, labels, class_list):
    dataset = load(tmp_path, [photo], {labels: f"0 {BOX}", class_list: "coat\n"})
    assert (annotations(dataset), dataset.problems) == ({"a.jpg": [COAT | {"split": "val"}]}, ())
    assert annotations(load_dataset(export(dataset, tmp_path).path)) == annotations(dataset)


def test_labels_that_are_not_found_or_not_followed_are_named(tmp_path):
    files = {"data.yaml": "train: images\nnames: [coat, hat]", "texts/a.txt": f"0 {BOX}"}
    assert "No photo has a label file" in load(tmp_path, ["images/a.jpg"], files).notes[0]
    files = {"labels/a.txt": f"0 {BOX}", "labels/classes.txt": "hat\ncoat\n"}
    assert "lists other classes than data.yaml" in load(tmp_path, [], files).notes[0]


@pytest.mark.parametrize("settings", [True, False])
def test_darknets_lists_give_the_splits(tmp_path, settings):
    first, second = ("one.txt", "two.txt") if settings else ("train.txt", "valid.txt")
    files = {
        "obj.names": "coat\n",
        first: "data/obj/a.jpg\ndata/obj/b c.jpg\ndata/obj/gone.jpg\n",
        second: "build\\x64\\data\\obj\\d.jpg\n",
        "obj/a.txt": f"0 {BOX}",
    }
    if settings:
        files["obj.data"] = (
            "classes = 1\ntrain = data/one.txt\nvalid = data/two.txt\nnames = data/obj.names\n"
        )
    dataset = load(tmp_path, ["obj/a.jpg", "obj/b c.jpg", "obj/d.jpg", "obj/e.jpg"], files)
    expected = {"a.jpg": ("coat", "train"), "b c.jpg": ("", "train"), "d.jpg": ("", "val"), "e.jpg": ("", "")}
    assert (categories(dataset), problems_of(dataset)) == (expected, [(first, 3)])
    assert dataset.source.name == "obj.names"  # Label edits are saved under this path.
    out = export(with_category(dataset, 0, "cape").take([0, 2, 3]), tmp_path).path
    assert (out / first).read_text() == "data/obj/a.jpg\ndata/obj/gone.jpg\n"
    assert not settings or (out / "obj.data").read_text().startswith("classes = 2\n")
    assert categories(load_dataset(out))["d.jpg"] == ("", "val")


def test_label_studios_notes_give_class_numbers_and_keypoint_names(tmp_path):
    noted = [
        {"id": 5, "name": "coat", "keypoints": ["right_hem", "left_hem"]},
        {"id": 0, "name": "hat", "keypoints": ["right_hem", "left_hem"]},
    ]
    files = {
        "classes.txt": "coat\nhat\n",
        "notes.json": json.dumps({"categories": noted}),
        "labels/a.txt": f"5 {BOX} 0.0 0.0 0 0.3 0.7 2",
    }
    dataset = load(tmp_path, ["images/a.jpg"], files)
    assert annotations(dataset) == {"a.jpg": [COAT | {"left_hem": (18, 56, "visible")}]}
    assert export(with_category(dataset, 0, "hat"), tmp_path).losses == ()
    assert export(replace(dataset, splits=["val"]), tmp_path / "moved").losses == ()


@pytest.mark.parametrize("splits", [[""] * 8, ["train"] * 6 + ["test"] * 2])
def test_val_is_taken_from_train_and_never_repeats_it(tmp_path, splits):
    dataset = Dataset.unlabelled(
        "Mine", LabelSchema(("coat",)), make_photos(tmp_path, *(f"{n}.jpg" for n in range(8)))
    )
    dataset.categories[:], dataset.boxes[:], dataset.splits[:] = 0, COAT["box"], splits
    written = write_dataset(dataset, "yolo", tmp_path / "out")
    described = yaml.safe_load((written.path / "data.yaml").read_text())
    train, val = (
        {path.name for path in (written.path / described[key]).iterdir()} for key in ("train", "val")
    )
    assert val and not train & val
    assert train | val == {f"{n}.jpg" for n, split in enumerate(splits) if split != "test"}
    assert "needs a val split" in written.losses[-1]
    alone = write_dataset(dataset.take([0]), "yolo", tmp_path / "alone")
    assert yaml.safe_load((alone.path / "data.yaml").read_text())["val"] is None
    assert "No photo is in val" in alone.notes[0]


def test_one_splits_folder_opens_the_dataset_that_it_is_part_of(tmp_path):
    files = {"data.yaml": "train: ../train/images\nnames: [coat]", "train/labels/a.txt": f"0 {BOX}"}
    assert categories(load(tmp_path, ["train/images/a.jpg"], files, "train")) == {"a.jpg": ("coat", "train")}


def test_folders_of_photos_with_their_lists_are_splits_unless_there_is_only_one(tmp_path):
    alone = load(tmp_path, ["train/a.jpg"], {"train/a.txt": f"0 {BOX}", "train/classes.txt": "coat"})
    assert alone.source == tmp_path / "in" / "train" / "classes.txt"  # Label edits are saved under this path.
    both = load(tmp_path, ["valid/b.jpg"], {"valid/b.txt": f"0 {BOX}", "valid/_darknet.labels": "hat"})
    assert categories(both) == {"a.jpg": ("coat", "train"), "b.jpg": ("hat", "val")}
