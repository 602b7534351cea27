import pytest
from PIL import Image
from pypdf import PdfReader

from fashion_browser.desk.boards import add_pieces, photo_items, pictures_on
from fashion_browser.desk.canvas import Page
from fashion_browser.errors import FashionBrowserError
from fashion_browser.exports.line_sheet import CAPTIONS, MAX_PER_PAGE, LineSheet, entries_of, write_line_sheet
from fashion_browser.wording import colour_title, label_title
from tests.cli.process import run
from tests.cli.test_desk_commands import NO_DISPLAY
from tests.library.helpers import put


@pytest.fixture
def pages(qapp, looks, tmp_path):
    def pages(shown, **choices):
        sheet = LineSheet(**choices)
        assert write_line_sheet(looks, photo_items(looks, shown), sheet, tmp_path / "a.pdf", force=True) == []
        return PdfReader(tmp_path / "a.pdf").pages

    return pages


def words(page):
    return " ".join(page.extract_text().split())


def test_only_what_was_chosen_stands_under_a_picture(looks, pages):
    photo = looks.order[1]
    for tag in ("Jumpsuit", "<b>Resort</b>"):
        looks.tags.add([photo], tag)
    looks.notes.set([photo], "Lower the hem\nby an inch. " + "And more. " * 200)
    texts = (
        "look 2",
        "Jumpsuit",
        "<b>Resort</b>",
        colour_title(looks.analyze(photo).colours[0].name),
        "Lower the hem by an inch.",
    )
    for caption, text in zip(CAPTIONS, texts, strict=True):
        (page,) = pages([photo], title="Summer", captions=(caption,), per_page=4)
        assert [x for x in ("Summer", *texts) if x in words(page)] == ["Summer", text]
    assert words(page).count("And more") < 20


@pytest.mark.parametrize(
    ("page", "per_page", "counts"),
    [(Page("A4"), 3, [3, 1]), (Page("Tabloid", False), 1, [1] * 4), (Page("16:9", False), MAX_PER_PAGE, [4])],
)
def test_the_page_and_its_number_of_pictures_are_as_chosen(looks, pages, page, per_page, counts):
    looks.notes.set(looks.order, "A note")
    found = pages(looks.order, page=page, per_page=per_page, captions=tuple(CAPTIONS), grouping="folder")
    assert [len(x.images) for x in found] == counts
    assert [side / 72 * 25.4 for side in found[0].mediabox[2:]] == pytest.approx(page.millimetres, abs=0.5)


def test_a_board_s_pieces_are_grouped_by_what_each_is(looks):
    board = looks.boards.create("Board").id
    add_pieces(looks, board, [piece for pieces in looks.pieces.of(looks.order) for piece in pieces])
    looks.boards.add(board, looks.order[3:])

    def grouped(grouping):
        return [(x.heading, x.name) for x in entries_of(looks, pictures_on(looks, board), grouping)]

    assert grouped("kind") == [
        ("Top", "=look 1"),
        ("Top", "look 3"),
        ("Dress", "look 2"),
        ("Skirt", "look 3"),
        ("Trousers", "=look 1"),
        ("Other", "lawn"),
    ]
    assert [name for heading, name in grouped("colour") if heading == "Blue"] == ["look 2", "look 3"]
    assert [heading for heading, _name in grouped("folder")] == ["city"] * 3 + ["coast"] * 3


def test_an_outfit_is_told_by_its_garments(looks):
    (entry,) = entries_of(looks, photo_items(looks, looks.order[:1]), "kind")
    categories = dict.fromkeys(label_title(piece.category) for piece in looks.pieces.of(looks.order)[0])
    assert (entry.heading, entry.category.split(" · ")) == ("Top", list(categories))
    assert [colour.family for colour in entry.colours] == ["red", "black"]


def test_offline_photos_show_too(qapp, library, archive, tmp_path):
    pictures = photo_items(library, library.photos.ids().tolist())
    write_line_sheet(library, pictures, LineSheet(per_page=30), tmp_path / "online.png")
    archive.rename(tmp_path / "away")
    assert write_line_sheet(library, pictures, LineSheet(per_page=30), tmp_path / "offline.png") == []
    online, offline = (Image.open(tmp_path / x).reduce(40).tobytes() for x in ("online.png", "offline.png"))
    assert min(online) < 128 and max(abs(a - b) for a, b in zip(online, offline, strict=True)) < 30


@pytest.mark.parametrize(
    ("name", "count", "message"),
    [
        ("a.gif", 1, "PDF or a PNG"),
        ("a.png", 0, "no photos"),
        ("a.png", 401, "400"),
        ("file/a.png", 1, "written"),
    ],
)
def test_what_cannot_be_exported_is_said(looks, tmp_path, name, count, message):
    put(tmp_path / "file", b"")
    with pytest.raises(FashionBrowserError, match=message):
        write_line_sheet(looks, photo_items(looks, looks.order[:1]) * count, LineSheet(), tmp_path / name)


def test_the_command_needs_no_display_and_keeps_any_script_as_text(library, model, tmp_path):
    ids = library.photos.ids()[:3]
    library.boards.create("Gömleği", ids)
    library.notes.set(ids, "żółta")
    choices = (
        "--page",
        "letter",
        "--landscape",
        "--per-page",
        2,
        "--group-by",
        "folder",
        "--show",
        "note,colors",
    )
    options = "--out", tmp_path / "a.pdf", "--library", library.folder, "--model", model.folder
    outcome = run("boards", "export", "Gömleği", *choices, *options, **NO_DISPLAY)
    assert outcome.code == 0, outcome.err
    first, _second = PdfReader(tmp_path / "a.pdf").pages
    assert {"Gömleği", "żółta", "autumn"} <= set(words(first).split()) and "look" not in words(first)
    assert first.mediabox[2:] == [792, 612]
