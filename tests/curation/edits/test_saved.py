import shutil

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps

from fashion_browser.curation.edits.saved import dataset_key
from fashion_browser.curation.edits.session import ReviewSession, export_review
from fashion_browser.datasets.load import load_dataset, read_source
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.datasets.source import Source
from fashion_browser.demo.folders import write_demo_dataset
from fashion_browser.library.library import Library
from tests.curation.edits.pictures import draw, write_sheet

TEES = [(f"{number}.bmp", number, "Tee") for number in range(4)]
OUTFIT = [
    ("0.bmp", 0, "Coat", "0,0,40,40"),
    ("0.bmp", 0, "Shoes", "10,50,30,60"),
    ("0.bmp", 0, "Coat", "1,0,42,41"),
    ("1.bmp", 1, "Hat", "5,5,20,20"),
]


@pytest.fixture
def review(library):
    return lambda sheet: ReviewSession(load_dataset(sheet), library)


def categories(session):
    dataset = session.edits.corrected()
    return [dataset.category(row) for row in range(len(dataset))]


def test_edits_stay_with_their_pictures_when_the_files_are_renumbered(review, tmp_path):
    review(write_sheet(tmp_path / "set", TEES)).edit({1: {"category": "Cape"}, 2: {"excluded": True}})
    sheet = write_sheet(tmp_path / "set", [(f"{at}.bmp", n, "Tee") for at, n in enumerate((9, 0, 1, 2, 3))])
    session = review(sheet)
    assert session.changes == {2: {"category": "Cape"}, 3: {"excluded": True}}


def test_another_picture_under_an_edited_ones_name_inherits_nothing(review, tmp_path):
    sheet = write_sheet(tmp_path / "set", TEES)
    review(sheet).edit({1: {"category": "Cape"}})
    draw(sheet.with_name("1.bmp"), 9)
    assert (review(sheet).changes, review(sheet).unplaced) == ({}, 1)
    draw(sheet.with_name("1.bmp"), 1)
    assert (review(sheet).changes, review(sheet).unplaced) == ({1: {"category": "Cape"}}, 0)


def test_a_picture_that_is_saved_again_keeps_its_edits(review, library, tmp_path):
    sheet = write_sheet(tmp_path / "set", [("0.png", 0, "Tee"), ("1.png", 1, "Tee")])
    session = review(sheet)
    library.features.duplicates(session.source.paths)
    session.edit({1: {"category": "Cape"}})
    Image.open(sheet.with_name("1.png")).copy().save(sheet.with_name("1.png"), dpi=(300, 300))
    assert categories(review(sheet)) == ["Tee", "Cape"]


def test_identical_copies_keep_their_own_edits(review, tmp_path):
    copies = [("a.bmp", 0, "Tee"), ("b.bmp", 0, "Coat"), ("c.bmp", 1, "Tee")]
    review(write_sheet(tmp_path / "set", copies)).edit({1: {"excluded": True}})
    swapped = [("a.bmp", 0, "Coat"), ("b.bmp", 0, "Tee"), ("c.bmp", 1, "Tee")]
    assert review(write_sheet(tmp_path / "set", swapped)).changes == {0: {"excluded": True}}
    assert review(write_sheet(tmp_path / "set", [copies[0], copies[2]])).changes == {}


def test_edits_follow_a_folder_that_is_renamed_back_and_forth(review, tmp_path):
    first = write_sheet(tmp_path / "first", TEES)
    review(first).edit({0: {"category": "Cape"}})
    second = first.parent.rename(tmp_path / "second") / first.name
    review(second).edit({1: {"category": "Hat"}})
    third = second.parent.rename(tmp_path / "third") / first.name
    write_sheet(tmp_path / "second", [("0.bmp", 7, "Tee")])  # Another dataset takes the old name.
    review(third).edit({2: {"category": "Bag"}})
    assert review(second).changes == {}
    third.parent.rename(first.parent)
    assert categories(review(first)) == ["Cape", "Hat", "Bag", "Tee"]


def test_a_copy_of_a_dataset_starts_without_edits(review, tmp_path):
    sheet = write_sheet(tmp_path / "set", TEES)
    review(sheet).edit({0: {"category": "Cape"}})
    assert review(shutil.copytree(sheet.parent, tmp_path / "copy") / sheet.name).changes == {}


def test_edits_stay_with_their_boxes_when_lines_come_and_move(review, tmp_path):
    session = review(write_sheet(tmp_path / "set", OUTFIT))
    session.edit({1: {"category": "Boots"}, 2: {"deleted": True}})
    session.add({3: [{"category": "Bag", "box": [30, 30, 50, 50]}]})
    lines = [OUTFIT[3], ("0.bmp", 0, "Hat", "20,0,30,8"), OUTFIT[2], OUTFIT[0], OUTFIT[1]]
    dataset = review(write_sheet(tmp_path / "set", lines)).edits.corrected()
    assert {
        (path.stem, dataset.category(row), dataset.box(row)) for row, path in enumerate(dataset.paths)
    } == {
        ("0", "Hat", (20, 0, 30, 8)),
        ("0", "Coat", (0, 0, 40, 40)),
        ("0", "Boots", (10, 50, 30, 60)),
        ("1", "Hat", (5, 5, 20, 20)),
        ("1", "Bag", (30, 30, 50, 50)),
    }


def test_an_export_put_in_the_sources_place_is_not_edited_twice(review, tmp_path):
    sheet = write_sheet(tmp_path / "set", OUTFIT)
    session = review(sheet)
    session.edit({0: {"deleted": True}, 1: {"category": "Boots"}})
    session.add({3: [{"category": "Bag", "box": [30, 30, 50, 50]}]})
    exported = export_review(session.edits, "csv", sheet.with_name("out.csv"))
    assert review(exported.dataset).changes == {}
    exported.dataset.replace(sheet)
    assert sorted(categories(review(sheet))) == ["Bag", "Boots", "Coat", "Hat"]


def test_each_window_undoes_only_its_own_edits(tmp_path):
    source = load_dataset(write_sheet(tmp_path / "set", TEES))
    with Library(tmp_path / "library") as one, Library(tmp_path / "library") as other:
        first = ReviewSession(source, one)
        first.edit({0: {"category": "Cape"}})
        second = ReviewSession(source, other)
        assert (second.labels(0).category, second.undo()) == ("Cape", None)
        first.edit({1: {"category": "Hat"}})
        second.edit({2: {"category": "Bag"}})
        first.undo()
    with Library(tmp_path / "library") as later:
        session = ReviewSession(source, later)
        assert categories(session) == ["Cape", "Tee", "Bag", "Tee"]
        assert [session.undo().title for _ in range(2)] == ["Label as Bag", "Label as Cape"]


@pytest.mark.parametrize("opened", ["", "images"])
def test_edits_to_a_folder_stay_once_its_sheet_is_read(review, library, tmp_path, opened):
    folder = tmp_path / "set"
    (folder / "images" / "031").mkdir(parents=True)
    for number in range(3):
        draw(folder / "images" / "031" / f"031100{number}.bmp", number)
    (folder / "articles.csv").write_text(
        "article_id,product_type_name\n311002,Skirt\n311001,Coat\n311000,Dress\n"
    )
    as_folders = read_source(Source("folders", folder / opened), ReadOptions())
    ReviewSession(as_folders, library).edit({0: {"category": "Cape"}, 1: {"excluded": True}})
    assert review(folder / opened).changes == {2: {"category": "Cape"}, 1: {"excluded": True}}
    (folder / "other.csv").write_text("image,label\n0311000.bmp,Tee\n")
    assert review(folder / "other.csv").changes == {}


def test_a_yolo_split_that_was_reviewed_alone_keeps_its_edits_in_the_whole_dataset(review, tmp_path):
    for number, split in enumerate(("train", "val")):
        (folder := tmp_path / "set" / split).mkdir(parents=True)
        draw(folder / f"{number}.bmp", number)
        (folder / f"{number}.txt").write_text("0 .5 .5 .5 .5")
        (folder / "classes.txt").write_text("Tee")
    review(folder).edit({0: {"category": "Cape"}})
    assert categories(review(folder.parent)) == ["Tee", "Cape"]


@pytest.fixture
def photographed(review, tmp_path):
    """A 300×400 garment with two boxes, one of them relabelled, and with a drawn box and a landmark."""
    write_demo_dataset(tmp_path / "drawn", 1, height=400)
    picture = Image.open(next((tmp_path / "drawn").rglob("*.jpg"))).convert("RGB").resize((300, 400))

    def save(image, name="look.jpg", boxes=("20,40,140,200", "160,40,280,200")):
        for old in tmp_path.glob("look.*"):
            old.unlink()
        image.save(tmp_path / name, quality=95)
        sheet = tmp_path / "labels.csv"
        sheet.write_text("image,category,x1,y1,x2,y2\n" + "".join(f"{name},Shoe,{box}\n" for box in boxes))
        return review(sheet)

    session = save(picture)
    session.edit({0: {"category": "Boot", "landmark:left_hem": [60, 180, 2]}})
    session.add({0: [{"category": "Bag", "box": [200, 250, 260, 300]}]})
    session.add({0: [{"category": "Hat", "box": [100, 0, 200, 20]}]})
    return picture, save


def shown(session):
    return {labels.category: labels for labels in session.annotations(0).values()}


@pytest.mark.parametrize("name", ["look.jpg", "look.png"])
def test_edits_follow_a_retouch_and_a_conversion(photographed, name):
    picture, save = photographed
    before = save(picture).changes
    for brightness in (1.06, 1.12):
        session = save(ImageEnhance.Brightness(picture).enhance(brightness), name)
        assert (session.changes, session.unplaced) == (before, 0)


def test_edits_move_with_a_resize(photographed):
    picture, save = photographed
    labels = shown(save(picture.resize((150, 200)), boxes=("10,20,70,100", "80,20,140,100")))
    assert labels["Boot"].box == (10, 20, 70, 100)
    assert labels["Boot"].landmarks["left_hem"][:2] == pytest.approx((30, 90), abs=1)
    assert labels["Bag"].box == pytest.approx((100, 125, 130, 150), abs=1)


def test_edits_move_with_a_mirror(photographed):
    picture, save = photographed
    labels = shown(save(ImageOps.mirror(picture), boxes=("20,40,140,201", "160,40,280,201")))
    assert labels["Boot"].box == (160, 40, 280, 201) and list(labels["Boot"].landmarks) == ["right_hem"]
    assert labels["Boot"].landmarks["right_hem"][:2] == pytest.approx((240, 180), abs=3)
    assert labels["Bag"].box == pytest.approx((40, 250, 100, 300), abs=3)


def test_edits_move_with_a_crop_and_what_is_cut_off_waits(photographed):
    picture, save = photographed
    before = save(picture).changes
    session = save(picture.crop((15, 30, 285, 390)), boxes=("5,10,125,170", "145,10,265,170"))
    labels = shown(session)
    assert (set(labels), session.unplaced) == ({"Boot", "Shoe", "Bag"}, 1)
    assert labels["Bag"].box == pytest.approx((185, 220, 245, 270), abs=3)
    assert save(picture).changes == before


def test_another_colour_under_the_name_inherits_nothing_though_its_labels_are_the_same(photographed):
    picture, save = photographed
    pixels = np.array(picture)
    pixels[100:300, 90:210] = 255 - pixels[100:300, 90:210]
    session = save(Image.fromarray(pixels))
    assert (session.changes, session.unplaced) == ({}, 3)


def test_tidying_keeps_what_a_retouched_photo_is_known_by(photographed, library, tiny_model):
    picture, save = photographed
    before = save(picture).changes
    save(Image.new("RGB", (300, 400)))
    library.use_model(tiny_model)
    library.drop_unused()
    assert save(ImageEnhance.Brightness(picture).enhance(1.06)).changes == before


def test_a_garbled_entry_leaves_the_others_in_place(review, library, tmp_path):
    sheet = write_sheet(tmp_path / "set", TEES)
    session = review(sheet)
    session.edit({0: {"category": "Cape"}}), session.edit({1: {"category": "Hat"}})
    log = library.label_log(dataset_key(session.source))
    number, entry = next(iter(log.numbered().items()))
    entry["targets"][0]["change"] = {"categorx": "Cape"}
    log.rewrite({number: entry})
    assert (review(sheet).changes, review(sheet).unplaced) == ({1: {"category": "Hat"}}, 1)
