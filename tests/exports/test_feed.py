import csv

import openpyxl
import pytest
from PIL import Image

from fashion_browser.errors import FashionBrowserError
from fashion_browser.exports.feed import write_feed
from tests.cli.process import run


def read(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def test_a_row_a_piece_has_each_group_and_a_person_s_corrections(looks, tmp_path):
    top, _trousers = looks.pieces.of(looks.order[:1])[0]
    looks.tags.add([top], "Blouse")
    looks.tags.add([top], "striped")
    looks.tags.add(looks.order[:1], "=SUM(A1)")
    write_feed(looks, looks.order, tmp_path / "feed.csv")
    rows = read(tmp_path / "feed.csv")
    groups = [name for group in looks.model.schema.groups for name in (group.name, f"{group.name}_score")]
    assert list(rows[0])[: 5 + len(groups)] == [
        "path",
        "kind",
        "category",
        "category_score",
        "colour",
        *groups,
    ]
    assert [(row["kind"], row["colour"]) for row in rows[:5]] == [
        ("top", "red"),
        ("trousers", "black"),
        ("dress", "blue"),
        ("top", "white"),
        ("skirt", "blue"),
    ]
    assert rows[5]["path"].endswith("lawn.png") and not rows[5]["kind"] and len(rows) == 6
    corrected = {"category": "Blouse", "category_score": "1", "pattern": "striped", "pattern_score": "1"}
    assert rows[0] | corrected | {"own_tags": "'=SUM(A1)", "y2": "64"} == rows[0]

    dress = looks.analyze(looks.order[1]).pieces[0].analysis
    assert rows[2]["category"] == dress.categories[0].name
    assert float(rows[2]["category_score"]) == pytest.approx(dress.categories[0].score, abs=0.011)
    tags = dress.shown_attributes
    assert tags and all(tag.name in rows[2][tag.group].split("; ") for tag in tags)


def test_a_workbook_shows_each_piece_and_keeps_text_as_text(looks, tmp_path):
    looks.tags.add(looks.order[:1], "=SUM(A1)")
    write_feed(looks, looks.order[:1], tmp_path / "feed.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "feed.xlsx").active
    cells = {heading.value: cell for heading, cell in zip(sheet[1], sheet[2], strict=True)}
    assert (cells["own_tags"].value, cells["own_tags"].data_type) == ("=SUM(A1)", "s")
    assert cells["path"].value.endswith("=look 1.png") and 0 < cells["category_score"].value <= 1
    top, trousers = sorted(sheet._images, key=lambda image: image.anchor._from.row)
    reds = [Image.open(image.ref).getpixel((88, 88))[0] for image in (top, trousers)]
    assert reds[0] > 150 > 60 > reds[1] and (top.anchor._from.row, trousers.anchor._from.row) == (1, 2)


@pytest.mark.parametrize(("name", "said"), [("old.csv", "exists"), ("a.pdf", "one of those endings")])
def test_nothing_is_replaced_unasked_or_misnamed(looks, tmp_path, name, said):
    (tmp_path / "old.csv").write_text("old")
    with pytest.raises(FashionBrowserError, match=said):
        write_feed(looks, looks.order, tmp_path / name)
    assert (tmp_path / "old.csv").read_text() == "old"


def test_the_command_writes_no_sidecars(library, archive, model, tmp_path):
    library.tags.add(library.photos.ids(), "mine")
    options = "--library", library.folder, "--model", model.folder, "--json"
    outcome = run("tags", "export", archive / "spring", "--sheet", tmp_path / "feed.csv", *options)
    assert outcome.lines == [{"photos": 6, "failed": []}], outcome.err
    assert len({row["path"] for row in read(tmp_path / "feed.csv")}) == 6 and not list(archive.rglob("*.xmp"))
