import csv
import shutil

import openpyxl
import pytest

from fashion_browser.curation.edits.changes import Annotation, DatasetEdits
from fashion_browser.curation.edits.session import export_review
from fashion_browser.datasets.export import default_name, offered_formats, write_dataset
from fashion_browser.datasets.load import load_dataset
from fashion_browser.errors import DatasetError


@pytest.fixture
def sheet(demo_dataset, tmp_path):
    for name, photo in zip("abc", demo_dataset.paths, strict=False):
        shutil.copyfile(photo, tmp_path / f"{name}.jpg")
    path = tmp_path / "labels.csv"
    path.write_bytes(
        b"id;image;label;buyer\r\n07;c;Tee;north\r\n08;gone;Tee;\r\n09;a;Skirt;east\r\n10;b;Tee;west\r\n"
    )
    return path


def rows_of(path, delimiter=","):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))


def test_an_export_with_no_edits_says_what_its_input_said(sheet):
    exported = export_review(DatasetEdits(load_dataset(sheet)), "csv", sheet.with_name("out.csv"))
    assert rows_of(exported.dataset, ";") == rows_of(sheet, ";")
    assert (exported.changes, len(rows_of(exported.change_list))) == (0, 1)


def test_only_the_edits_differ_and_each_is_listed(sheet):
    source = load_dataset(sheet)
    row = {path.stem: row for row, path in enumerate(source.paths)}
    changes = {row["c"]: {"category": "=SUM(A1)"}, row["a"]: {"excluded": True}}
    exported = export_review(DatasetEdits(source, changes), "csv", sheet.with_name("out.csv"))
    assert rows_of(exported.dataset, ";")[1:] == [
        ["07", "c", "'=SUM(A1)", "north"],
        ["08", "gone", "Tee", ""],
        ["10", "b", "Tee", "west"],
    ]
    assert Annotation.of(load_dataset(exported.dataset), 0).category == "=SUM(A1)"
    assert rows_of(exported.change_list)[1:] == [
        [str(sheet.with_name("c.jpg")), "category", "Tee", "'=SUM(A1)", "1"],
        [str(sheet.with_name("a.jpg")), "photo", "included", "excluded", ""],
    ]
    workbook = export_review(DatasetEdits(source, changes), "xlsx", sheet.with_name("out.xlsx"))
    cells = [cell for line in openpyxl.load_workbook(workbook.dataset).active for cell in line]
    assert [cell.data_type for cell in cells if cell.value == "=SUM(A1)"] == ["s"]
    assert workbook.change_list != exported.change_list


def test_the_source_is_never_written_over(sheet):
    before = sheet.read_bytes()
    with pytest.raises(DatasetError):
        export_review(DatasetEdits(load_dataset(sheet), {0: {"category": "Skirt"}}), "csv", sheet)
    assert sheet.read_bytes() == before


@pytest.mark.parametrize("format", ["csv", "xlsx", "coco", "anno_fine", "folders"])
def test_a_new_category_reads_back_from_each_formats_own_export(demo_dataset, tmp_path, format):
    few = demo_dataset.take(range(6))
    source = load_dataset(write_dataset(few, format, tmp_path / default_name(few, format)).path)
    assert next(iter(offered_formats(source))) == format
    out = tmp_path / "corrected" / default_name(source, format)
    exported = load_dataset(
        export_review(
            DatasetEdits(source, {1: {"category": "Kimono"}, 2: {"excluded": True}}), format, out
        ).dataset
    )
    expected = {path.name: Annotation.of(source, row).category for row, path in enumerate(source.paths)}
    expected[source.paths[1].name] = "Kimono"
    del expected[source.paths[2].name]
    assert {
        path.name: Annotation.of(exported, row).category for row, path in enumerate(exported.paths)
    } == expected
