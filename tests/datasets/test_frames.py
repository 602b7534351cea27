import numpy as np
import pytest
from PIL import ExifTags, Image

from fashion_browser.datasets.load import load_dataset
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.datasets.write import write_dataset
from fashion_browser.imaging.decode import load_photo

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
