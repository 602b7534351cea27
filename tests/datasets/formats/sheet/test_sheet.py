import csv
import io
import json
import re
import shutil
import zipfile

import openpyxl
import pytest

from fashion_browser.datasets.dataset import UNKNOWN
from fashion_browser.datasets.labels import class_counts
from fashion_browser.datasets.load import guess_reading, load_dataset
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.datasets.splits import suggest_group
from fashion_browser.errors import DatasetError
from tests.datasets.helpers import by_photo, export, make_photos, problems_of

ROWS = [
    ["path", "category", "tags", "split", "item", "pattern", "x1", "y1", "x2", "y2"],
    ["img/a.jpg", "Robe d'été", "red; long", "train", "A1", "floral", 1.5, 2, 50, 1200],
    ["img/b.jpg", "Veste légère", "red", "val", "A2", "solid", "", "", "", ""],
    ["img/c.jpg", "Robe d'été", "", "test", "A1", "floral", "", "", "", ""],
]
EXPECTED = {
    "a.jpg": {
        **{"category": "Robe d'été", "has": ["floral", "long", "red"], "split": "train", "item": "A1"},
        "box": (1.5, 2, 50, 1200),
    },
    "b.jpg": {"category": "Veste légère", "has": ["red", "solid"], "split": "val", "item": "A2"},
    "c.jpg": {"category": "Robe d'été", "has": ["floral"], "split": "test", "item": "A1"},
}


def text_of(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


CLEAN, SEMICOLONS = text_of(ROWS), text_of(ROWS, ";")
AS_SAVED = {
    "clean": CLEAN.encode(),
    "byte order mark": CLEAN.encode("utf_8_sig"),
    "windows": SEMICOLONS.encode("cp1252"),
    "unicode text": text_of(ROWS, "\t").encode("utf_16"),
    "old mac lines": CLEAN.replace("\r\n", "\r").encode(),
    "separator hint": f"sep=;\r\n{SEMICOLONS}".encode(),
    "decimal commas": SEMICOLONS.replace("1.5", "1,5").replace("1200", "1.200").encode(),
    "thousands": SEMICOLONS.replace("1200", "1,200").encode(),
    "title": f"Photos;;;;;;;;;\r\nSpring, checked\r\n\r\n{SEMICOLONS}".encode(),
    "empty rows": CLEAN.replace("\r\n", "\r\n,,,,,,,,,\r\n\r\n").encode(),
    "empty columns": text_of(["", *row, "", ""] for row in ROWS).encode(),
    "spaces": text_of([f" {cell}\xa0 " for cell in row] for row in ROWS).encode(),
    "capitals": CLEAN.replace("path,category", "PATH,Category")
    .replace("train", "Training Set")
    .replace("img/a.jpg", "IMG/A.JPG")
    .encode(),
    "backslashes": CLEAN.replace("img/", ".\\img\\").encode(),
    "another computer": CLEAN.replace("img/", "C:\\Users\\me\\shoot\\img\\").encode(),
    "bare names": CLEAN.replace("img/", "").replace(".jpg", "").replace("path", "image").encode(),
    "decomposed accents": CLEAN.replace("é", "e\u0301", 1).encode(),
    "repeated header": text_of([*ROWS[:2], ROWS[0], *ROWS[2:]]).encode(),
}


@pytest.fixture
def sheet(tmp_path):
    make_photos(tmp_path, "img/a.jpg", "img/b.jpg", "img/c.jpg", size=(60, 1200))

    def save(text, encoding="utf_8"):
        (tmp_path / "labels.csv").write_bytes(text if isinstance(text, bytes) else text.encode(encoding))
        return tmp_path / "labels.csv"

    return save


@pytest.mark.parametrize("way", AS_SAVED)
def test_a_sheet_reads_the_same_however_it_was_saved(sheet, way):
    dataset = load_dataset(sheet(AS_SAVED[way]).parent)
    assert (by_photo(dataset), dataset.problems, dataset.columns) == (EXPECTED, (), {})


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("gb18030", ["连衣裙", "T恤", "牛仔裤"]),
        ("cp950", ["連衣裙", "襯衫", "褲子"]),
        ("cp932", ["ワンピース", "着物", "上着"]),
        ("cp949", ["원피스", "셔츠", "치마"]),
        ("cp1251", ["Платье", "Юбка", "Брюки"]),
        ("cp1250", ["Spódnica", "Płaszcz", "Koszula"]),
        ("cp1252", ["Chemise à carreaux", "Cache-cœur", "Vêtement"]),
        ("cp1252", ["Écharpe", "Robe", "Robe"]),
        ("utf_8", ["Юбка", "Muë", "脸"]),
    ],
)
def test_the_encoding_is_guessed_and_shown(sheet, encoding, names):
    path = sheet(text_of([("file", "label"), *zip("abc", names, strict=True)]), encoding)
    dataset = load_dataset(path)
    assert [labels["category"] for labels in by_photo(dataset).values()] == names
    assert guess_reading(path).encoding == encoding
    assert any("choose another encoding" in note for note in dataset.notes) == (encoding != "utf_8")


def test_a_chosen_encoding_stands(sheet):
    path = sheet("file,label\na,Été\n", "mac_roman")
    assert load_dataset(path, ReadOptions(encoding="mac_roman")).schema.categories == ("Été",)
    with pytest.raises(DatasetError, match="choose another encoding"):
        load_dataset(path, ReadOptions(encoding="utf_8"))


def test_an_accent_far_down_a_sheet_decides_its_encoding(sheet):
    path = sheet("file,label,notes\n" + f"a,Tee,{'x' * 1000}\n" * 300 + "b,Robe d'été,\n")
    assert load_dataset(path).schema.categories == ("Robe d'été", "Tee")


def test_a_workbook_with_a_cover_a_title_and_merged_cells(sheet):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me first"])
    labels = workbook.create_sheet("Labels")
    for row in (["Spring"], [], ROWS[0], ROWS[1], ROWS[3], ROWS[2]):
        labels.append(row)
    labels.merge_cells("A1:D1")
    labels.merge_cells("B4:B5")
    path = sheet("").with_suffix(".xlsx")
    workbook.save(path)
    assert by_photo(load_dataset(path)) == EXPECTED


def test_a_formula_reads_as_its_result_or_else_as_its_text(sheet):
    workbook, saved = openpyxl.Workbook(), io.BytesIO()
    for row in (["file", "label"], ["a", "=D2"], ["b", "=D3"], ["c", "=SUM(A1)"]):
        workbook.active.append(row)
    workbook.save(saved)
    path = sheet("").with_suffix(".xlsx")
    with zipfile.ZipFile(saved) as plain, zipfile.ZipFile(path, "w") as worked_out:
        for name in plain.namelist():
            data = plain.read(name)
            for formula, result in ((b"D2", b"Tee"), (b"D3", b"")):
                data = re.sub(
                    rb"><f>%b</f>.*?</c>" % formula,
                    b' t="str"><f>%b</f><v>%b</v></c>' % (formula, result),
                    data,
                )
            worked_out.writestr(name, data)
    assert list(by_photo(load_dataset(path)).values()) == [{"category": "Tee"}, {}, {"category": "=SUM(A1)"}]


def test_bad_rows_are_reported_with_line_and_cause_and_the_rest_load(sheet):
    rows = [
        "file,label,split,box",
        "gone,Tee,,",
        "",
        'a,Tee,later,"1,2,3"',
        "b,Tee,,,red",
        ",Tee,,",
        'c,"Tee,,',
    ]
    dataset = load_dataset(sheet("\n".join(rows)))
    assert by_photo(dataset) == {"a.jpg": {"category": "Tee"}, "c.jpg": {"category": "Tee"}}
    assert problems_of(dataset) == [("labels.csv", line) for line in (2, 4, 4, 5, 6)]
    causes = ("no photo “gone”", "“later” is not train", "needs 4 numbers", "more cells", "names no photo")
    assert all(cause in problem.cause for cause, problem in zip(causes, dataset.problems, strict=True))


def test_an_ambiguous_name_or_number_is_never_guessed(sheet, tmp_path):
    make_photos(tmp_path, "other/a.jpg")
    dataset = load_dataset(sheet("file;x1;y1;x2;y2\na;1;1;5;5\nb;1;1;5;1,200\nother/c.jpg;1;1;5;5\n"))
    assert by_photo(dataset) == {"b.jpg": {}}
    causes = ("any of 2 photos", "a decimal or thousands", "no photo “other/c.jpg”")
    assert all(cause in problem.cause for cause, problem in zip(causes, dataset.problems, strict=True))


def test_a_copy_of_a_photo_doesnt_make_its_name_ambiguous(sheet, tmp_path):
    shutil.copytree(tmp_path / "img", tmp_path / "export" / "Tee")
    assert load_dataset(sheet("file\na\n")).paths == [tmp_path / "img" / "a.jpg"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("file,label\n", "has no photos"),
        ("colour,label\nred,Tee\n", "no photo column among “colour”, “label”"),
        ("a.jpg,Tee\nb.jpg,Tee\n", "no header row"),
        ("file,label\nx,Tee\n", "No row .* no photo “x”"),
        ("PK\x03\x04", "a workbook under another name"),
    ],
)
def test_a_sheet_that_cant_be_used_says_why(sheet, text, cause):
    with pytest.raises(DatasetError, match=cause):
        load_dataset(sheet(text))


def test_guesses_are_shown_and_can_be_changed(sheet):
    path = sheet("Shot,Kind,Lined,Notes,width\nimg/a.jpg,Tee,x,fine,60\nimg/b.jpg,Skirt,,torn,60\n")
    assert [(column.role, column.samples) for column in guess_reading(path).columns] == [
        ("photo", ("img/a.jpg", "img/b.jpg")),
        ("category", ("Tee", "Skirt")),
        ("attribute", ("x",)),
        ("other", ("fine", "torn")),
        ("other", ("60",)),
    ]
    assert load_dataset(path, ReadOptions(roles={"kind": "attribute"})).schema.categories == ()
    dataset = load_dataset(path)
    assert by_photo(dataset) == {
        "a.jpg": {"category": "Tee", "has": ["Lined"]},
        "b.jpg": {"category": "Skirt"},
    }
    assert dataset.attributes.tolist() == [[1], [0]]
    with pytest.raises(DatasetError, match="Only one column can be “Category”"):
        load_dataset(path, ReadOptions(roles={"Kind": "category", "Notes": "category"}))


@pytest.mark.parametrize(
    ("cell", "labels"), [("Tee", {"category": "Tee"}), ("Tee|red", {"has": ["Tee", "red"]})]
)
def test_a_column_of_labels_is_a_category_unless_it_holds_lists(sheet, cell, labels):
    assert by_photo(load_dataset(sheet(f"image,labels\na,{cell}\n"))) == {"a.jpg": labels}


def test_spellings_of_one_label_are_one_class_and_placeholders_are_none(sheet):
    path = sheet("file,label\na,T-shirt\nb,t shirt\nc,Not sure\na,T-shirt\n")
    assert class_counts(load_dataset(path)) == {"T-shirt": 3}
    assert class_counts(load_dataset(path, ReadOptions(keep_placeholders=True))) == {
        "Not sure": 1,
        "T-shirt": 3,
    }


def test_an_empty_cell_is_unknown_and_not_absent(sheet):
    dataset = load_dataset(sheet("file,tags\na,red; silk?\nb,(none)\nc,\n"))
    assert dataset.attributes.tolist() == [[1, UNKNOWN], [0, 0], [UNKNOWN, UNKNOWN]]


@pytest.mark.parametrize(
    ("marks", "shown"), [("21", "hidden"), ("01", "visible"), (["absent", "Occluded"], "hidden")]
)
def test_landmarks_and_a_box_by_size(sheet, marks, shown):
    header = "file,x,y,w,h,Left Hem X,Left Hem Y,left_hem_v"
    dataset = load_dataset(sheet(f"{header}\na,1,2,3,4,5,6,{marks[0]}\nb,1,2,30,40,7,8,{marks[1]}\n"))
    assert by_photo(dataset)["b.jpg"] == {"box": (1, 2, 31, 42), "left_hem": (7, 8, shown)}


def test_a_sheet_for_each_split(tmp_path):
    make_photos(tmp_path, "train/1.jpg", "test/1.jpg")
    for split, label in (("train", "Tee"), ("test", "Skirt")):
        (tmp_path / f"{split}.csv").write_text(f"image,label\n1.jpg,{label}\n")
    dataset = load_dataset(tmp_path)
    assert [path.parent.name for path in dataset.paths] == dataset.splits == ["test", "train"]


def test_the_real_sheet(shared_data):
    dataset = load_dataset(shared_data / "home-photos" / "images.csv")
    assert (len(dataset), len(dataset.problems), len(dataset.schema.categories)) == (1499, 5, 17)
    assert suggest_group(dataset) == "sender_id"


def test_typography_makes_no_new_class(sheet):
    dataset = load_dataset(sheet("file,label\na,Men's tee\nb,men’s ＴＥＥ.\nc,Men's tee\n"))
    assert class_counts(dataset) == {"Men's tee": 3}


def test_na_is_a_value_among_codes_and_elsewhere_a_note_says_that_it_is_not(sheet):
    dataset = load_dataset(sheet("path,collar,market\na,None,NA\nb,Shirt,EU\nc,N/A,APAC\n"))
    assert [labels["has"] for labels in by_photo(dataset).values()] == [
        ["NA", "None"],
        ["EU", "Shirt"],
        ["APAC"],
    ]
    assert ["“collar”, “N/A”" in note for note in dataset.notes] == [True]


def test_a_name_in_quotes_may_hold_a_separator(sheet):
    dataset = load_dataset(sheet('file,tags\na,"""black, white""; 5"" heel; ""N/A""; men\'s"\n'))
    assert by_photo(dataset)["a.jpg"]["has"] == ['5" heel', "N/A", "black, white", "men's"]


def test_an_edit_keeps_the_columns_separator_and_every_other_line(sheet, tmp_path):
    text = 'photo,colours,note\na,,\n"b", black|gray ,=A1\nc,red,'
    dataset = load_dataset(sheet(text), ReadOptions(roles={"colours": "tags"}))
    dataset.attributes[0] = 1, 0, 1
    assert export(dataset, tmp_path).path.read_text() == text.replace("a,,", "a,black|red,")


def test_a_json_array_is_a_sheet(tmp_path):
    make_photos(tmp_path, "img/a.jpg", "img/b.jpg", "img/c.jpg", size=(60, 1200))
    records = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
    records[0]["tags"] = ["red", "long"]
    lines = ",\n".join(map(json.dumps, [*records, {"path": "gone.jpg"}, 7]))
    (tmp_path / "export.json").write_text(f"[\n{lines}\n]", "utf-8-sig")
    (tmp_path / "results.json").write_text('[{"image_id": "a", "category_id": 1, "score": 0.5}]')
    dataset = load_dataset(tmp_path)
    assert (dataset.format, by_photo(dataset)) == ("json", EXPECTED)
    assert problems_of(dataset) == [("export.json", None), ("export.json", 5)]

    (tmp_path / "labels.csv").write_text(CLEAN, "utf-8")
    dataset = load_dataset(tmp_path)
    assert (dataset.format, "export.json" in dataset.notes[0]) == ("csv", True)


@pytest.mark.parametrize("headings", ["style,style,style (2)", "style (2),style,style", "style,style,style"])
def test_repeated_headings_leave_every_column_in_its_place(tmp_path, headings):
    names = ["a.jpg", "b.jpg", "c.jpg", "d.jpg"]
    make_photos(tmp_path, *names)
    cells = ["boho,wrap,belted,Dress", "classic,boxy,hooded,Coat"] * 2
    lines = [f"photo,{headings},category", *map(",".join, zip(names, cells, strict=True))]
    (tmp_path / "labels.csv").write_text("\n".join(lines))
    dataset = load_dataset(tmp_path / "labels.csv")
    assert [dataset.category(row) for row in range(4)] == ["Dress", "Coat"] * 2
    groups = [set(group.values) for group in dataset.schema.groups]
    assert groups == [{"boho", "classic"}, {"wrap", "boxy"}, {"belted", "hooded"}]
