import pytest

from fashion_browser.datasets.load import load_dataset
from fashion_browser.datasets.reading.builder import dataset_from_tags
from fashion_browser.errors import DatasetError
from tests.datasets.helpers import by_photo, make_photos, write_files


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
