import tracemalloc

import pytest

from fashion_browser.datasets.dataset import UNKNOWN
from fashion_browser.datasets.load import load_dataset
from fashion_browser.errors import DatasetError
from fashion_browser.garments import Visibility
from tests.datasets.helpers import by_photo, make_photos, problems_of, write_files


def test_anno_fine_unpacks_landmarks_by_garment_type(anno_fine):
    dataset = load_dataset(anno_fine)
    assert by_photo(dataset) == {
        "a.jpg": {
            **{"category": "Tee", "has": ["floral", "loose"], "box": (1, 2, 50, 60), "split": "train"},
            **{"left_collar": (11, 12, "visible"), "right_collar": (21, 22, "visible")},
            **{"right_sleeve": (41, 42, "visible")},
            **{"left_hem": (51, 52, "visible"), "right_hem": (55, 56, "visible")},
        },
        "b.jpg": {
            **{"category": "Skirt", "has": ["solid", "tight"], "box": (5, 6, 40, 70), "split": "train"},
            **{"left_waistline": (11, 12, "visible"), "right_waistline": (21, 22, "visible")},
            **{"left_hem": (31, 32, "visible"), "right_hem": (41, 42, "visible")},
        },
        "c.jpg": {"category": "Dress", "has": ["loose", "solid"], "box": (2, 2, 30, 30), "split": "train"},
        "d.jpg": {"category": "Dress", "split": "test"},
    }
    assert dataset.visibility[0, 2] == Visibility.ABSENT
    assert (dataset.visibility[2] == Visibility.UNKNOWN).all()
    assert (dataset.attributes[3] == UNKNOWN).all()
    assert [group.exclusive for group in dataset.schema.groups] == [True, True]
    assert dataset.schema.categories[-1] == "Cape"
    assert "non-commercial" in dataset.terms


@pytest.mark.parametrize("dropped", ["Anno_fine", "Anno_fine/train.txt", "img", "img/b.jpg", ".."])
def test_any_part_of_the_dataset_opens_it(anno_fine, dropped):
    assert by_photo(load_dataset(anno_fine / dropped)) == by_photo(load_dataset(anno_fine))


@pytest.mark.parametrize("encoding", ["utf_8_sig", "utf_16"])
def test_files_saved_by_notepad_read_the_same(anno_fine, encoding):
    clean = by_photo(load_dataset(anno_fine))
    for file in (anno_fine / "Anno_fine").iterdir():
        file.write_bytes(
            (file.read_text().replace("\n", "\r\n").replace("/", "\\") + "\r\n\r\n").encode(encoding)
        )
    assert by_photo(load_dataset(anno_fine)) == clean


def test_a_bad_label_is_reported_with_its_line_and_the_rest_load(anno_fine):
    write_files(
        anno_fine / "Anno_fine",
        {"train_cate.txt": "1\n1\n2\n51\n", "train_bbox.txt": "9 9 1 1\n\n1 1 2 2\nx 1 2 2\n1 1 2 2"},
    )
    dataset = load_dataset(anno_fine)
    assert problems_of(dataset) == [
        ("train.txt", 2),
        ("train_cate.txt", 4),
        ("train_bbox.txt", 1),
        ("train_bbox.txt", 4),
    ]
    assert "“51” is not one of the 4 category numbers" in str(dataset.problems[1])
    assert by_photo(dataset)["c.jpg"] == {"has": ["loose", "solid"], "box": (1, 1, 2, 2), "split": "train"}


def test_a_file_that_lost_a_row_is_refused_rather_than_misaligned(anno_fine):
    write_files(anno_fine / "Anno_fine", {"train_cate.txt": "1\n2\n3\n"})
    with pytest.raises(DatasetError, match="has 3 rows for 4 photos"):
        load_dataset(anno_fine)


def test_coarse_lists_go_by_path_and_keep_unknown_attributes_unknown(coarse):
    dataset = load_dataset(coarse)
    assert by_photo(dataset) == {
        "a.jpg": {"category": "Tee", "has": ["a-line", "animal"], "box": (1, 2, 50, 60), "split": "train"},
        "b.jpg": {
            **{"category": "Skirt", "has": ["abstract print"], "split": "val"},
            **{"left_waistline": (11, 12, "visible"), "right_waistline": (21, 22, "hidden")},
            **{"right_hem": (41, 42, "visible")},
        },
        "c.jpg": {"category": "Dress", "split": "test"},
    }
    groups = dict(zip(dataset.schema.attributes, dataset.schema.attribute_groups, strict=True))
    assert (groups["animal"], groups["acid wash"], groups["a-line"]) == ("texture", "fabric", "shape")
    assert dataset.attributes[0, dataset.schema.attributes.index("zip")] == UNKNOWN
    assert not any(group.exclusive for group in dataset.schema.groups)


def test_the_full_download_opens_as_fine_and_its_coarse_folder_as_coarse(anno_fine, coarse):
    for folder in ("Anno_coarse", "Eval"):
        (coarse / folder).rename(anno_fine / folder)
    assert load_dataset(anno_fine).format == "anno_fine"
    assert "Anno_coarse" in load_dataset(anno_fine).notes[0]
    assert by_photo(load_dataset(anno_fine / "Anno_coarse"))["c.jpg"] == {
        "category": "Dress",
        "split": "test",
    }


def test_inshop_has_items_and_their_attributes(inshop):
    photos = by_photo(load_dataset(inshop))
    assert photos["b.jpg"] == {"has": ["lightweight"], "split": "gallery", "item": "id_01"}
    assert photos["c.jpg"] == {"has": ["size 2"], "split": "train", "item": "id_02"}
    assert (photos["a.jpg"]["box"], photos["a.jpg"]["left_waistline"]) == (
        (1, 2, 50, 60),
        (11, 12, "visible"),
    )


def test_the_landmark_benchmark_needs_no_categories(tmp_path):
    make_photos(tmp_path, "img/a.jpg", "img/b.jpg")
    rows = "img/a.jpg 1 3 " + "0 5 6 " * 4 + "1 7 8 2 0 0\nimg/b.jpg 1 3 0 5 6\n"
    dataset = load_dataset(
        write_files(tmp_path, {"Anno/list_landmarks.txt": f"2\nimage_name clothes_type\n{rows}"})
    )
    assert dataset.visibility.tolist() == [[2, 2, 2, 2, 0, 0, 1, 0], [-1] * 8]
    assert problems_of(dataset) == [("list_landmarks.txt", 4)]


def test_a_thousand_attributes_take_a_few_bytes_each(tmp_path, monkeypatch):
    monkeypatch.setattr("fashion_browser.datasets.source._LARGEST_DECODED", 100_000)
    names = [f"img/{number}.jpg" for number in range(1500)]
    make_photos(tmp_path, *names)
    rows = (
        f"{name} {'-1 ' * (row % 1000)} 1 {'-1 ' * (999 - row % 1000)}\n" for row, name in enumerate(names)
    )
    files = {
        "Anno/list_attr_cloth.txt": "".join(f"name {number} {number % 5 + 1}\n" for number in range(1000)),
        "Anno/list_attr_img.txt": "".join(rows),
    }
    write_files(tmp_path, files)
    tracemalloc.start()
    dataset = load_dataset(tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert by_photo(dataset.take([1234]))["1234.jpg"] == {"has": ["name 234"]}
    assert peak < 4 * dataset.attributes.size


def test_the_real_subsets(shared_data):
    fine, inshop = (load_dataset(shared_data / name) for name in ("deepfashion-fine", "inshop"))
    assert [len(fine.rows_in(split)) for split in ("train", "val", "test")] == [4869, 692, 643]
    assert [len(group.values) for group in fine.schema.groups if group.exclusive] == [7, 3, 3, 4, 6, 3]
    assert [len(inshop.rows_in(split)) for split in ("query", "gallery")] == [165, 1078]
    assert not fine.problems + inshop.problems
