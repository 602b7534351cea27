import shutil

import pytest
from PIL import Image

from fashion_browser.curation.edits.session import ReviewSession, export_review
from fashion_browser.datasets.load import load_dataset, read_source
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.datasets.reading.source import Source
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
    dataset = session.corrections.corrected()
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
    dataset = review(write_sheet(tmp_path / "set", lines)).corrections.corrected()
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
    exported = export_review(session.corrections, "csv", sheet.with_name("out.csv"))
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
