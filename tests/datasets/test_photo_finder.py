import pytest

from fashion_browser.datasets.photo_finder import PhotoFinder
from fashion_browser.datasets.values import RowError
from tests.datasets.helpers import make_photos

LOCAL = ("1.jpg", "2.jpg", "dress/3.jpg", "skirt/4.jpg", "images/My coat (2).jpg", "00018.jpg", "90.750.jpg")


@pytest.fixture
def find(tmp_path):
    root = make_photos(tmp_path / "spring", *LOCAL)[0].parent

    def locate(*names):
        found = PhotoFinder(root).locate([name.replace("HERE", str(root)) for name in names])
        return [None if isinstance(path, RowError) else path.relative_to(root).as_posix() for path in found]

    return locate


@pytest.mark.parametrize("old", ["/Volumes/Work/shoot", "D:\\shoot", "../../shoot", "file:///C:/my%20shoot"])
def test_a_dataset_that_moved_as_a_whole_opens_and_a_lost_photo_stays_lost(find, old):
    names = ("1.jpg", "dress/3.jpg", "skirt/4.jpg", "skirt/2.jpg", "skirt/3.jpg")
    assert find(*(f"{old}/{name}" for name in names)) == [*names[:3], None, None]


@pytest.mark.parametrize(
    "others",
    [
        ["HERE/2.jpg"],
        ["2.jpg", "dress/3.jpg"],
        ["/unplugged/7.jpg", "/unplugged/8.jpg"],
        ["/elsewhere/1.jpg"],
        ["1.jpg"],
    ],
)
def test_a_missing_absolute_path_never_takes_a_namesake(find, others):
    assert find("/unplugged/1.jpg", *others)[0] is None
    assert find("HERE/dress/1.jpg", "HERE/dress/3.jpg") == [None, "dress/3.jpg"]


def test_a_deleted_photo_is_no_moved_dataset(find, tmp_path):
    assert (find(f"{tmp_path}/1.jpg"), find(f"{tmp_path}/moved/1.jpg")) == ([None], ["1.jpg"])


def test_paths_from_two_computers_open_if_both_name_the_datasets_folder(find):
    assert find("C:\\ann\\spring\\1.jpg", "/home/bo/spring/2.jpg") == ["1.jpg", "2.jpg"]


@pytest.mark.parametrize(
    ("name", "photo"),
    [
        ("https://shop.invalid/files/3.jpg?v=17", "dress/3.jpg"),
        ("https://shop.invalid/files/3_1024x1024.jpg", "dress/3.jpg"),
        ("https://shop.invalid/uploads/2024/My-coat-2-scaled.jpg", "images/My coat (2).jpg"),
        ("s3://bucket/My%20coat%20(2).jpg", "images/My coat (2).jpg"),
        ("/data/upload/7/0a1b2c3d-My_coat_2.jpg", "images/My coat (2).jpg"),
        ("..\\..\\studio\\media\\upload\\7\\4.jpg", "skirt/4.jpg"),
        ("/data/local-files/?d=spring%5Cskirt%5C4.jpg", "skirt/4.jpg"),
        ("3_jpg.rf.0123456789abcdef0123456789abcdef.jpg", "dress/3.jpg"),
        ("18", "00018.jpg"),
        ("90.75", "90.750.jpg"),
        ("https://shop.invalid/files/9.jpg", None),
        ("dress/4.jpg", None),
        ("dress/1.jpg", None),
    ],
)
def test_names_as_servers_and_spreadsheets_keep_them(find, name, photo):
    assert find(name, "2.jpg") == [photo, "2.jpg"]


@pytest.mark.parametrize(
    "names",
    [
        ("https://shop.invalid/2023/1.jpg", "https://shop.invalid/2024/1.jpg"),
        ("/data/upload/1/0a1b2c3d-1.jpg", "/data/upload/1/99999999-1.jpg"),
        ("18", "018"),
    ],
)
def test_a_photo_that_two_names_could_mean_goes_to_neither(find, names):
    assert find(*names) == [None, None]
    assert None not in find(names[0], names[0])
