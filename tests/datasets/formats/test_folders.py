import pytest

from fashion_browser.datasets.builder import dataset_from_tags
from fashion_browser.datasets.load import load_dataset
from fashion_browser.errors import DatasetError
from tests.datasets.helpers import by_photo, export, make_photos, with_category, write_files


@pytest.mark.parametrize("wrapping", ["", "export/", "images/"])
def test_one_folder_a_class(tmp_path, wrapping):
    names = ("Robe d'été/a.jpg", "Robe d'été/back/b.JPG", "裙子/c.png", "Unsorted/d.jpg", "裙子/._c.jpg")
    make_photos(tmp_path, *(wrapping + name for name in names))
    write_files(tmp_path, {"notes.txt": "Spring", f"{wrapping}裙子/e.ai": "drawing"})
    dataset = load_dataset(tmp_path)
    summer = {"category": "Robe d'été"}
    assert by_photo(dataset) == {"a.jpg": summer, "b.JPG": summer, "c.png": {"category": "裙子"}, "d.jpg": {}}
    assert [problem.file.name for problem in dataset.problems] == ["e.ai"]


def test_splits_above_the_classes(tmp_path):
    make_photos(tmp_path, "Train/tee/a.jpg", "Train/tee/b.jpg", "validation/Tee/c.jpg", "test/d.jpg")
    assert by_photo(load_dataset(tmp_path)) == {
        "a.jpg": {"category": "tee", "split": "train"},
        "b.jpg": {"category": "tee", "split": "train"},
        "c.jpg": {"category": "tee", "split": "val"},
        "d.jpg": {"split": "test"},
    }


def test_loose_photos_load_unlabelled_and_say_so(tmp_path):
    make_photos(tmp_path, "a.jpg")
    dataset = load_dataset(tmp_path)
    assert by_photo(dataset) == {"a.jpg": {}}
    assert dataset.notes[0].startswith("No labels were found")


@pytest.mark.parametrize(
    ("dropped", "cause"),
    [
        ("nowhere", "doesn't exist"),
        ("empty", "has no photos"),
        ("one/a.jpg", "is one photo"),
        ("one/old.xls", "save old.xls as xlsx"),
        ("two", r"holds 2 datasets \(first.csv, second.csv\)"),
    ],
)
def test_what_is_no_dataset_is_explained(tmp_path, dropped, cause):
    make_photos(tmp_path, "one/a.jpg")
    sheet = "path,label\na.jpg,Tee\n"
    write_files(
        tmp_path, {"empty/read me.md": "", "one/old.xls": "", "two/first.csv": sheet, "two/second.csv": sheet}
    )
    with pytest.raises(DatasetError, match=cause):
        load_dataset(tmp_path / dropped)


def test_a_librarys_tags_are_classes_where_they_sort_the_photos(tmp_path):
    a, b = tmp_path / "a.jpg", tmp_path / "b.jpg"
    sorting = dataset_from_tags("Mine", [(a, None, ["Other"]), (b, None, ["Resort"])])
    assert by_photo(sorting) == {"a.jpg": {"category": "Other"}, "b.jpg": {"category": "Resort"}}
    describing = dataset_from_tags("Mine", [(a, "Tee", ["red", "linen"]), (b, None, ["red"])])
    assert by_photo(describing) == {
        "a.jpg": {"category": "Tee", "has": ["linen", "red"]},
        "b.jpg": {"has": ["red"]},
    }


@pytest.mark.parametrize(
    "layout",
    [
        "{category}/{split}",
        "{split}2017/{category}",
        "images_{split}/{category}",
        "spring/{category}/images/{split}",
        "data/{split}Images/{category}/front",
        "seg_{split}/seg_{split}/{category}",
        "{category}_{split}",
    ],
)
def test_splits_at_any_level_and_within_longer_names(tmp_path, layout):
    labels = {
        f"{category}-{split}.jpg": {"category": category, "split": split}
        for category in ("dress", "shirt")
        for split in ("train", "val")
    }
    make_photos(tmp_path / "set", *(f"{layout.format(**each)}/{name}" for name, each in labels.items()))
    dataset = load_dataset(tmp_path / "set")
    assert (by_photo(dataset), dataset.notes) == (labels, ())
    edited = with_category(dataset, 0, "coat")
    edited.splits[1] = "test"
    assert by_photo(load_dataset(export(edited, tmp_path).path)) == by_photo(edited)


def test_a_class_may_have_a_splits_word_or_be_masks(tmp_path):
    make_photos(tmp_path, "training shoes/1.jpg", "masks/1.jpg", "gown with train/1.jpg")
    dataset = load_dataset(tmp_path)
    assert (dataset.schema.categories, set(dataset.splits)) == (
        ("gown with train", "masks", "training shoes"),
        {""},
    )


@pytest.mark.parametrize(
    ("photo", "mask"),
    [
        ("images/{}.jpg", "masks/{}.png"),
        ("train/images/{}.jpg", "train/labels/{}_mask.png"),
        ("train_images/{}.jpg", "train_masks/{}.png"),
        ("JPEGImages/{}.jpg", "SegmentationClass/{}.png"),
        ("image/{}.jpg", "depth/{}.png"),
        ("png_images/IMAGES/img_{}.png", "png_masks/MASKS/seg_{}.png"),
        ("{}.jpg", "{}_mask.png"),
    ],
)
def test_masks_are_no_photos(tmp_path, photo, mask):
    photos = make_photos(tmp_path, photo.format("01"), photo.format("02"))
    make_photos(tmp_path, mask.format("01"), mask.format("02"))
    dataset = load_dataset(tmp_path)
    assert (dataset.paths, dataset.schema.categories) == (photos, ())
    assert any(mask.format("01") in note for note in dataset.notes)


@pytest.mark.parametrize(
    ("folders", "files", "are_classes"),
    [
        (("spring", "autumn"), {"spring/look0.json": "{}", "autumn/look1.json": "{}"}, False),
        (("spring", "autumn"), {"via.json": '{"look0.jpg": [], "look1.jpg": []}'}, False),
        (("031", "032"), {"articles.xls": ""}, False),
        (("031", "032"), {"articles.xlsx": "damaged"}, False),
        (("batch1", "batch2"), {"range.csv": "style,type\nA-100,Dress\n"}, False),
        (("dresses", "floral"), {"dresses/look0.txt": "A dress", "floral/look1.txt": "Flowers"}, True),
        (("spring", "autumn"), {"classes.csv": "id,name\n0,spring\n1,autumn\n"}, True),
        (("spring", "autumn"), {"credits.csv": "shot,photographer\nlook0,A\nlook1,B\n"}, True),
    ],
)
def test_folders_are_classes_only_where_nothing_else_looks_like_labels(tmp_path, folders, files, are_classes):
    make_photos(tmp_path, *(f"{folder}/look{number}.jpg" for number, folder in enumerate(folders)))
    dataset = load_dataset(write_files(tmp_path, files))
    assert (len(dataset), set(dataset.schema.categories)) == (2, set(folders) if are_classes else set())
    assert any(name in note for name in files for note in dataset.notes)
