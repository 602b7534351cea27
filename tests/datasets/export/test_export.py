"""Writing a dataset in the format that it was read from."""

import json
from dataclasses import replace

import numpy as np
import openpyxl
import pytest

from fashion_browser.datasets.export import write_dataset
from fashion_browser.datasets.labels import extended_schema, in_wider_schema
from fashion_browser.datasets.load import load_dataset
from fashion_browser.errors import CancelledError, DatasetError
from fashion_browser.garments import AttributeGroup, LabelSchema, Visibility
from tests.datasets.helpers import annotations, by_photo, export, make_photos, with_category, write_files

SHEET = (
    "Spring;;;;;\r\n\r\nid;Image;Label;Colour;Lined;left_hem_x;left_hem_y;left_hem_v\r\n"
    "07;a;Crêpe légère;red;x;5;6;1\r\n08;gone;Tee;;;;;\r\n09;b;tee ;Red;;7;8;1\r\n10;c;Tee;blue;;;;0\r\n"
)


@pytest.fixture
def sheet(tmp_path):
    make_photos(tmp_path / "sheet", "a.jpg", "b.jpg", "c.jpg")
    (tmp_path / "sheet" / "labels.csv").write_bytes(SHEET.encode("cp1252"))
    return tmp_path / "sheet" / "labels.csv"


@pytest.fixture
def workbook(sheet):
    book = openpyxl.Workbook()
    for row in (["id", "image", "label"], [7, "a", "Tee"], [8, "b", "Tee"], [9.5, "c", "Tee"], ["The end"]):
        book.active.append(row)
    book.active["C4"].font = openpyxl.styles.Font(bold=True)
    book.active["B4"].hyperlink = "c.jpg"
    book.create_sheet("Notes").append(["Keep me"])
    book.save(sheet.with_suffix(".xlsx"))
    return sheet.with_suffix(".xlsx")


@pytest.fixture
def split_sheets(tmp_path):
    make_photos(tmp_path / "sheets", "train/a.jpg", "train/b.jpg", "test/c.jpg")
    files = {"train/labels.csv": "file,label\na,Tee\nb,Tee\n", "test/labels.csv": "file,label\nc,Tee\n"}
    return write_files(tmp_path / "sheets", files)


@pytest.fixture(params=["sheet", "workbook", "split_sheets", "coco", "anno_fine", "coarse", "inshop"])
def source(request):
    return load_dataset(request.getfixturevalue(request.param))


def test_every_kind_of_edit_reads_back(source, tmp_path):
    first = [replace(group, values=("brand new",)) for group in source.schema.groups[:1]]
    added = LabelSchema(groups=(*first, AttributeGroup("season", ("summer",), exclusive=False)))
    edited = with_category(in_wider_schema(source, extended_schema(source.schema, added)), 0, "Kimono")
    edited.attributes[0, edited.schema.group_columns[0]] = 0
    edited.attributes[0, [edited.schema.attributes.index(name) for name in added.attributes]] = 1
    edited.boxes[0], edited.boxes[2] = (3, 4, 33.5, 44), np.nan
    edited.visibility[0] = np.maximum(edited.visibility[0], Visibility.ABSENT)
    edited.landmarks[0, 7], edited.visibility[0, 7] = (20, 70.25), Visibility.VISIBLE
    edited = edited.take([row for row in range(len(source)) if row != 1])
    written = export(edited, tmp_path)
    assert annotations(load_dataset(written.path)) == annotations(edited)
    assert written.losses == ()


def test_with_no_edits_it_reads_as_its_source_did(source, tmp_path):
    again = load_dataset(export(source, tmp_path).path)
    assert (again.paths, again.schema, by_photo(again)) == (source.paths, source.schema, by_photo(source))
    assert len(again.problems) == len(source.problems)


@pytest.mark.parametrize("layout", ["anno_fine", "coarse", "inshop"])
def test_with_no_edits_deepfashions_files_are_the_same_bytes(request, tmp_path, layout):
    root = request.getfixturevalue(layout)
    out = export(load_dataset(root), tmp_path).path
    before, after = (
        {file.relative_to(at): file.read_bytes() for file in at.rglob("*.txt")} for at in (root, out)
    )
    assert after == before


def test_a_sheet_keeps_its_title_spellings_separator_and_encoding(sheet, tmp_path):
    source = load_dataset(sheet)
    assert export(source, tmp_path).path.read_bytes() == sheet.read_bytes()
    edited = with_category(source, 2, "=SUM(A1)")
    edited.attributes[2, edited.schema.attributes.index("Lined")] = 1
    expected = SHEET.replace("c;Tee;blue;", "c;'=SUM(A1);blue;x")
    assert export(edited, tmp_path).path.read_bytes() == expected.encode("cp1252")


def test_a_name_outside_the_sheets_encoding_makes_it_unicode(sheet, tmp_path):
    written = export(with_category(load_dataset(sheet), 2, "旗袍"), tmp_path)
    assert written.path.read_bytes() == SHEET.replace("c;Tee", "c;旗袍").encode("utf_8_sig")


def test_hiding_a_landmark_doesnt_hide_those_marked_1(sheet, tmp_path):
    edited = load_dataset(sheet)
    edited.visibility[0, 6] = Visibility.HIDDEN
    assert load_dataset(export(edited, tmp_path).path).visibility[:, 6].tolist() == [1, 2, 0]


def test_a_workbook_keeps_its_numbers_styles_and_other_worksheets(workbook, tmp_path):
    edited = with_category(load_dataset(workbook), 2, "=SUM(A1)").take([0, 2])
    book = openpyxl.load_workbook(export(edited, tmp_path).path)
    assert list(book.active.values)[1:] == [(7, "a", "Tee"), (9.5, "c", "=SUM(A1)"), ("The end", None, None)]
    assert (book.active["C3"].data_type, book.active["C3"].font.bold) == ("s", True)
    assert [cell.coordinate for cell in book.active["B"] if cell.hyperlink] == ["B3"]
    assert book["Notes"]["A1"].value == "Keep me"


def test_coco_keeps_its_ids_and_other_annotations(coco, coco_fields, tmp_path):
    source = load_dataset(coco)
    assert json.loads(export(source, tmp_path).path.read_bytes()) == coco_fields
    fields = json.loads(export(with_category(source, 2, "Tee").take([1, 2, 3]), tmp_path).path.read_bytes())
    assert fields["images"] == coco_fields["images"][1:]
    assert fields["annotations"] == [
        coco_fields["annotations"][0],
        coco_fields["annotations"][1]
        | {"category_id": 7, "keypoints": [*[0] * 18, 5, 45, 2, 35, 46, 2], "num_keypoints": 2},
    ]


def test_a_new_garment_type_repacks_the_landmarks(anno_fine, tmp_path):
    edited = with_category(load_dataset(anno_fine), 1, "Dress")
    out = export(edited, tmp_path).path / "Anno_fine"
    assert (out / "train_cate.txt").read_text() == "1\n1\n3\n3\n"
    assert (out / "train_landmarks.txt").read_text().splitlines()[2] == "0 0 " * 4 + "11 12 21 22 31 32 41 42"


def test_class_folders_keep_their_names_and_only_a_relabelled_photo_moves(tmp_path):
    make_photos(tmp_path / "mine", "Valid/Tee/back/a.jpg", "Valid/Tee/b.jpg", "Train/Unsorted/c.jpg")
    source = load_dataset(tmp_path / "mine")
    out = export(with_category(source, 2, "Top"), tmp_path).path
    assert sorted(path.relative_to(out).as_posix() for path in out.rglob("*.jpg")) == [
        "Train/Unsorted/c.jpg",
        "Valid/Tee/b.jpg",
        "Valid/Top/back/a.jpg",
    ]
    with pytest.raises(DatasetError, match="part of the source"):
        write_dataset(source, "folders", tmp_path / "mine" / "again")


def test_the_source_is_never_written_to(source):
    inside = source.source if source.source.is_file() else next(source.source.rglob("*.[ct][sx][vt]"))
    before = inside.read_bytes()
    with pytest.raises(DatasetError, match=r"part of the source|in use"):
        write_dataset(source, source.format, inside)
    assert inside.read_bytes() == before


def test_a_source_that_changed_meanwhile_is_refused(sheet, tmp_path):
    source = load_dataset(sheet)
    sheet.write_bytes(SHEET.replace("\r\n\r\n", "\r\n").encode())
    with pytest.raises(DatasetError, match="changed since it was opened"):
        export(source, tmp_path)


def test_a_cancelled_export_leaves_no_files(source, tmp_path):
    def cancel(done, total):
        raise CancelledError

    with pytest.raises(CancelledError):
        write_dataset(source, "folders", tmp_path / "out", cancel)
    assert not list((tmp_path / "out").iterdir())
