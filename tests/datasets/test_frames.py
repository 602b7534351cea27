import json

import numpy as np
import pytest
from PIL import ExifTags, Image

from fashion_browser.datasets.export import write_dataset
from fashion_browser.datasets.load import load_dataset
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.datasets.outline import Outline
from fashion_browser.imaging.decode import load_photo
from tests.datasets.helpers import annotations, export, make_photos, problems_of, write_files

HEADER = "path,x1,y1,x2,y2,left_hem_x,left_hem_y\n"


def rotated(folder, orientation, row):
    """A wide photo with a red square at 70, 10 of its stored pixels."""
    picture, exif = Image.new("RGB", (100, 40), "white"), Image.Exif()
    picture.paste("red", (65, 5, 75, 15))
    exif[ExifTags.Base.Orientation] = orientation
    picture.save(folder / "a.jpg", exif=exif)
    (folder / "labels.csv").write_text(f"{HEADER}a.jpg,{row}\n")
    return folder / "labels.csv"


def is_red(dataset, point):
    return load_photo(dataset.paths[0]).image.getpixel(tuple(map(int, point)))[1] < 100


@pytest.mark.parametrize("orientation", range(1, 9))
def test_stored_coordinates_land_on_the_garment(tmp_path, orientation):
    dataset = load_dataset(rotated(tmp_path, orientation, "65,5,75,15,70,10"), ReadOptions(frame="stored"))
    assert is_red(dataset, dataset.landmarks[0, 6])
    assert np.array_equal(dataset.boxes[0], np.r_[dataset.landmarks[0, 6] - 5, dataset.landmarks[0, 6] + 5])


@pytest.mark.parametrize(("row", "frame"), [("65,5,75,15,70,10", "stored"), ("25,65,35,75,30,70", "upright")])
def test_the_frame_that_the_labels_fit_is_assumed_and_named(tmp_path, row, frame):
    dataset = load_dataset(rotated(tmp_path, 6, row))
    assert is_red(dataset, dataset.landmarks[0, 6])
    assert dataset.options.frame == frame
    assert "EXIF rotation" in dataset.notes[0]


def test_an_export_keeps_the_sources_frame_and_another_format_is_upright(tmp_path):
    dataset = load_dataset(rotated(tmp_path, 3, "65,5,75,15,70,10"), ReadOptions(frame="stored"))
    dataset.landmarks[0, 6] += 1
    own, other = (write_dataset(dataset, format, tmp_path / format).path for format in ("csv", "coco"))
    assert own.read_text() == f"{HEADER}a.jpg,65,5,75,15,69,9\n"
    assert [load_dataset(path).landmarks[0, 6].tolist() for path in (own, other)] == [[31, 31]] * 2


def test_fractions_are_not_taken_for_pixels(tmp_path):
    dataset = load_dataset(rotated(tmp_path, 1, "0.1,0.1,0.9,0.9,0.5,0.5"))
    assert (dataset.box(0), dataset.has_landmarks) == (None, False)
    assert "give them in pixels" in dataset.notes[0]


def coco_on(folder, width, height, **annotation):
    image = {"id": 1, "file_name": "a.jpg", "width": width, "height": height}
    fields = {"images": [image], "annotations": [{"image_id": 1, **annotation}]}
    return write_files(folder, {"labels.json": json.dumps(fields)}) / "labels.json"


@pytest.mark.parametrize("orientation", [1, 3, 6, 7])
def test_coordinates_follow_a_photo_that_was_resized_and_go_back_on_export(tmp_path, orientation):
    rotated(tmp_path, orientation, "").unlink()
    mask = np.zeros((160, 400), np.uint8)
    mask[20:60, 260:300] = 1
    runs = Outline.of_mask(mask, 0, 0, (400, 160)).runs
    points = [0] * 18 + [280, 40, 2, 0, 0, 0]
    source = coco_on(tmp_path, 400, 160, bbox=[260, 20, 40, 40], segmentation=runs, keypoints=points)
    dataset = load_dataset(source, ReadOptions(frame="stored" if orientation == 3 else None))
    assert is_red(dataset, dataset.landmarks[0, 6])
    assert (
        dataset.box(0)
        == dataset.outlines[0].box
        == (*(dataset.landmarks[0, 6] - 5), *(dataset.landmarks[0, 6] + 5))
    )
    assert ("has been resized" in dataset.notes[-1], dataset.problems) == (True, ())
    dataset.boxes[0] += (-1, -1, 1, 1)
    (written,) = json.loads(export(dataset, tmp_path).path.read_text())["annotations"]
    assert (written["bbox"], written["segmentation"]) == ([256, 16, 48, 48], runs)


@pytest.mark.parametrize(
    ("size", "box", "doubt"),
    [((120, 80), (5, 10, 15, 30), "stretched"), ((80, 60), (10, 10, 30, 30), "turned")],
)
def test_a_stated_size_of_another_shape_is_named(tmp_path, size, box, doubt):
    make_photos(tmp_path, "a.jpg")
    dataset = load_dataset(coco_on(tmp_path, *size, bbox=[10, 10, 20, 20]))
    assert (dataset.box(0), doubt in dataset.problems[0].cause) == (box, True)


@pytest.mark.parametrize(("width", "box"), [("120,160", (10, 10, 50, 70)), ("45,52", (20, 20, 100, 140))])
def test_a_sheets_width_and_height_are_the_photos_only_if_they_hold_its_boxes(tmp_path, width, box):
    make_photos(tmp_path, "a.jpg")
    write_files(
        tmp_path, {"labels.csv": f"filename,width,height,xmin,ymin,xmax,ymax\na.jpg,{width},20,20,100,140\n"}
    )
    assert load_dataset(tmp_path).box(0) == box


def test_a_box_outside_its_photo_is_reported_with_its_line(tmp_path):
    make_photos(tmp_path, "a.jpg", "b.jpg")
    rows = (
        "path,label,box\na.jpg,Tee,1 1 61 81\na.jpg,Hat,70 1 90 9\na.jpg,Bag,40 1 90 9\nb.jpg,Tee,1 90 9 99\n"
    )
    dataset = load_dataset(write_files(tmp_path, {"labels.csv": rows}))
    assert problems_of(dataset) == [("labels.csv", line) for line in (3, 4, 5)]
    assert annotations(dataset) == {
        "a.jpg": [{"category": "Tee", "box": (1, 1, 61, 81)}, {"category": "Bag", "box": (40, 1, 90, 9)}],
        "b.jpg": [{"category": "Tee"}],
    }
