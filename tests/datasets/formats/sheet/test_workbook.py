import io
import shutil
import tracemalloc
import zipfile

import openpyxl
import pytest
from openpyxl.comments import Comment
from openpyxl.drawing.image import Image as Pasted
from openpyxl.drawing.spreadsheet_drawing import AnchorMarker, TwoCellAnchor
from openpyxl.utils.datetime import WINDOWS_EPOCH
from openpyxl.worksheet.table import Table
from PIL import Image

from fashion_browser.datasets.dataset import add_annotations
from fashion_browser.datasets.export import write_dataset
from fashion_browser.datasets.formats.sheet.workbook import number_as_shown
from fashion_browser.datasets.load import load_dataset
from fashion_browser.locations import CACHE_VARIABLE
from tests.datasets.helpers import annotations, by_photo, export, make_photos, with_category

COLOURS = {"red": (255, 0, 0), "lime": (0, 255, 0), "blue": (0, 0, 255)}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv(CACHE_VARIABLE, str(tmp_path / "cache"))
    return tmp_path / "cache"


def book_of(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def saved(book, folder, **changes):
    """`changes` give, by part, a new text or a function of the old one."""
    plain = io.BytesIO()
    book.save(plain)
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(folder / "labels.xlsx", "w") as new:
        for name in {*old.namelist(), *changes}:
            change = changes.get(name, lambda data: data)
            new.writestr(name, change(old.read(name)) if callable(change) else change)
    return folder / "labels.xlsx"


def png(colour):
    data = io.BytesIO()
    Image.new("RGB", (60, 80), colour).save(data, "PNG")
    return data


def colours_of(dataset):
    names = {pixel: name for name, pixel in COLOURS.items()}
    return [
        (names[Image.open(path).getpixel((0, 0))], dataset.category(row))
        for row, path in enumerate(dataset.paths)
    ]


@pytest.mark.parametrize(
    ("number", "code", "text"),
    [
        (17, "00000", "00017"),
        (90.75, "0.000", "90.750"),
        (4006381333931, "0.00E+00", "4006381333931"),
        (1234, '"SKU"\\-000\\-000', "SKU-001-234"),
        (2.5, "0", "3"),
        (0.1 + 0.2, "General", "0.3"),
        (-1234.5, "#,##0.00_);[Red](#,##0.00)", "(1,234.50)"),
        (0.255, "0.#%", "25.5%"),
        (45292, "d-mmm-yy", "2024-01-01"),
    ],
)
def test_a_number_reads_as_its_cell_shows_it(number, code, text):
    assert number_as_shown(float(number), code, WINDOWS_EPOCH) == text


def test_names_go_by_what_is_shown_and_coordinates_by_what_is_held(tmp_path):
    make_photos(tmp_path, "00017.jpg", "17.jpg", "00018.jpg")
    book = book_of(["image", "x1", "y1", "x2", "y2"], [17, 1, 2, 30.25, 40], [18])
    book.active["A2"].number_format, book.active["D2"].number_format = "00000", '0 "px wide"'
    assert by_photo(load_dataset(saved(book, tmp_path))) == {
        "00017.jpg": {"box": (1, 2, 30.25, 40)},
        "00018.jpg": {},
    }


def test_stray_cells_and_huge_merges_cost_nothing_in_a_workbook_of_any_size(tmp_path):
    make_photos(tmp_path, "a.jpg", "b.jpg")
    book = book_of(["file", "label"], ["a", "Tee"], ["b"])
    book.active["XFD1048576"], book.active["Z2"] = "oops", " "
    merge = b'</sheetData><mergeCells><mergeCell ref="B2:B1000000"/></mergeCells>'
    changes = {
        "xl/worksheets/sheet1.xml": lambda xml: xml.replace(b"</sheetData>", merge),
        "xl/big": bytes(4 * 10**6),
    }
    source = saved(book, tmp_path, **changes)
    load_dataset(source)
    tracemalloc.start()
    dataset = load_dataset(source)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (by_photo(dataset), dataset.problems) == (
        {"a.jpg": {"category": "Tee"}, "b.jpg": {"category": "Tee"}},
        (),
    )
    assert peak < 2 * 10**6
    edited = with_category(dataset, 0, "Top")
    assert by_photo(load_dataset(export(edited, tmp_path).path)) == by_photo(edited)


@pytest.fixture
def line_sheet(tmp_path):
    book = book_of(["Spring"], ["Sketch", "Category", "Price", "Double"])
    for row, (colour, label) in enumerate(zip(COLOURS, ("Dress", "Skirt", "Coat"), strict=True), 3):
        book.active.append([None, label, row, f"=C{row}*2"])
        book.active.row_dimensions[row].height = 60 + row
        book.active.add_image(Pasted(png(colour)), f"A{row}")
    book.active._images[2].anchor = TwoCellAnchor(
        _from=AnchorMarker(row=3, rowOff=800_000), to=AnchorMarker(col=1, row=5)
    )
    book.active.add_image(Pasted(png("black")), "D1")
    book.active["C5"].comment = Comment("Check", "Buyer")
    book.active.add_table(Table(displayName="Styles", ref="A2:D5"))
    book.create_sheet("Totals").append(["=SUM(Sheet!C3:C5)", "=Sheet!$C$5&C5", '="Sheet!C5"'])
    return saved(book, tmp_path)


def test_pasted_pictures_are_the_photos_and_a_conversion_takes_them_along(line_sheet, tmp_path, cache):
    expected = [("red", "Dress"), ("lime", "Skirt"), ("blue", "Coat")]
    assert colours_of(load_dataset(tmp_path)) == expected
    written = write_dataset(load_dataset(line_sheet), "csv", tmp_path / "out" / "labels.csv")
    shutil.rmtree(cache)
    assert (colours_of(load_dataset(written.path)), written.losses) == (expected, ())


def test_formulas_pictures_and_comments_stay_with_their_rows(line_sheet, tmp_path):
    edited = with_category(add_annotations(load_dataset(line_sheet).take([1, 2]), [1]), 2, "Belt")
    edited = with_category(edited, 0, "Kilt")
    edited.boxes[2] = 1, 2, 30, 40
    written = export(edited, tmp_path)
    again = load_dataset(written.path)
    assert (colours_of(again), written.losses) == ([("lime", "Kilt"), ("blue", "Coat"), ("blue", "Belt")], ())
    assert list(annotations(again).values()) == list(annotations(edited).values())
    book = openpyxl.load_workbook(written.path)
    assert [row[2:4] for row in book.active.values][2:] == [(4, "=C3*2"), (5, "=C4*2"), (5, "=C5*2")]
    assert [book.active.row_dimensions[row].height for row in (3, 4, 5)] == [64, 65, 65]
    assert (book.active["C4"].comment.text, book.active.tables["Styles"].ref, len(book.active._images)) == (
        "Check",
        "A2:D5",
        4,
    )
    assert next(book["Totals"].values) == ("=SUM(Sheet!C3:C5)", "=Sheet!$C$4&C5", '="Sheet!C5"')


def test_rows_that_share_a_merged_picture_keep_it_when_the_first_goes(tmp_path):
    book = book_of(["photo", "label"], [None, "Top"], [None, "Skirt"], [None, "Hat"])
    book.active.merge_cells("A2:A4")
    book.active.add_image(Pasted(png("red")), "A2")
    written = export(load_dataset(saved(book, tmp_path)).take([1, 2]), tmp_path)
    assert colours_of(load_dataset(written.path)) == [("red", "Skirt"), ("red", "Hat")]


def test_shared_formulas_keep_their_results_when_their_first_row_goes(tmp_path):
    make_photos(tmp_path, "a.jpg", "b.jpg")
    cells = {
        b'<c r="B2"><f>X</f><v></v></c>': b'<c r="B2" t="str"><f t="shared" si="0" ref="B2:B3">C2</f>'
        b"<v>Tee</v></c>",
        b'<c r="B3"><f>X</f><v></v></c>': b'<c r="B3" t="str"><f t="shared" si="0"/><v>Hat</v></c>',
    }

    def shared(xml):
        for old, new in cells.items():
            xml = xml.replace(b"<v/>", b"<v></v>").replace(b"<v />", b"<v></v>").replace(old, new)
        return xml

    book = book_of(["file", "label", "notes"], ["a", "=X", "Tee"], ["b", "=X", "Hat"])
    out = export(
        load_dataset(saved(book, tmp_path, **{"xl/worksheets/sheet1.xml": shared})).take([1]), tmp_path
    ).path
    assert (by_photo(load_dataset(out)), openpyxl.load_workbook(out).active["B2"].value) == (
        {"b.jpg": {"category": "Hat"}},
        "=C2",
    )


LINKS = '<Relationships><Relationship Id="r1" Type="x/image" Target="/xl/media/a.png"/></Relationships>'
IN_CELLS = {
    b'<c r="A2" t="e" vm="1"><v>#VALUE!</v></c>': {
        "xl/metadata.xml": '<metadata><futureMetadata name="XLRICHVALUE"><bk><extLst><ext>'
        '<rvb i="0"/></ext></extLst></bk></futureMetadata>'
        '<valueMetadata><bk><rc t="1" v="0"/></bk></valueMetadata></metadata>',
        "xl/richData/rdrichvalue.xml": '<rvData><rv s="0"><v>0</v><v>5</v></rv></rvData>',
        "xl/richData/rdrichvaluestructure.xml": '<all><s><k n="_rvRel:LocalImageIdentifier"/></s></all>',
        "xl/richData/richValueRel.xml": '<richValueRels xmlns:r="r"><rel r:id="r1"/></richValueRels>',
        "xl/richData/_rels/richValueRel.xml.rels": LINKS,
    },
    b'<c r="A2" t="str"><f>_xlfn.DISPIMG("ID_1",1)</f><v>=DISPIMG("ID_1",1)</v></c>': {
        "xl/cellimages.xml": '<all xmlns:r="r"><pic><cNvPr name="ID_1"/><blip r:embed="r1"/></pic></all>',
        "xl/_rels/cellimages.xml.rels": LINKS,
    },
}


@pytest.mark.parametrize("cell", IN_CELLS, ids=["Excel", "WPS"])
def test_a_picture_that_is_placed_in_its_cell(tmp_path, cell):
    parts = IN_CELLS[cell] | {"xl/media/a.png": png("blue").getvalue()}
    parts["xl/worksheets/sheet1.xml"] = lambda xml: xml.replace(b'<c r="B2"', cell + b'<c r="B2"')
    dataset = load_dataset(saved(book_of(["photo", "label"], [None, "Coat"]), tmp_path, **parts))
    assert colours_of(dataset) == [("blue", "Coat")]
    assert colours_of(load_dataset(export(with_category(dataset, 0, "Cape"), tmp_path).path)) == [
        ("blue", "Cape")
    ]
