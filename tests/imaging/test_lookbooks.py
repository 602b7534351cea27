import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps
from PIL.ImageFilter import GaussianBlur

from fashion_browser.errors import CancelledError, PhotoError
from fashion_browser.imaging.lookbooks import save_pictures
from fashion_browser.imaging.metadata import read_metadata
from tests.cli.process import run
from tests.imaging.pdfs import Lookbook, photo

SKETCH = "".join(f"{50 + 9 * n} 100 m 300 {200 + 9 * n} l S " for n in range(40))


@pytest.fixture
def book():
    return Lookbook()


@pytest.fixture
def pictures(book, tmp_path):
    """Saves the book's pictures, and returns each with its page."""

    def pictures():
        saved = save_pictures(book.save(tmp_path / "SS27.pdf"), tmp_path / "out")
        return [(page, Image.open(path).copy()) for path, page in saved]

    return pictures


def difference(found, expected):
    assert found.size == expected.size
    return np.abs(np.asarray(found.convert("RGB"), float) - np.asarray(expected.convert("RGB"))).mean()


def test_photos_come_in_reading_order_once_each_whole_and_with_their_source(book, tmp_path):
    logo, framed = book.image(photo(9), "30 0 0 45 20 20"), "q 330 430 80 80 re W n {} Q "
    right, left = (
        book.image(photo(2), "200 0 0 300 320 400"),
        book.image(photo(1), "200 0 0 300 50 400", jpeg=True),
    )
    book.page(logo + framed.format(right) + left).page(logo + left).page("")
    book.page(book.image(photo(3, (60, 90))) + "BT /F 30 Tf 50 700 Td (Credits) Tj ET")
    outcome = run("import", book.save(tmp_path / "SS27.pdf"), "--to", "out", "--json", cwd=tmp_path)
    names = {"SS27 p1-1.jpg": 1, "SS27 p1-2.png": 1, "SS27 p4-1.png": 4}
    assert outcome.lines == [{"path": str(tmp_path / "out" / x), "page": names[x]} for x in names], (
        outcome.err
    )
    jpeg, png, drawn = (tmp_path / "out" / name for name in names)
    photo(1).save(tmp_path / "embedded.jpg", quality=92)
    assert difference(Image.open(jpeg), Image.open(tmp_path / "embedded.jpg")) == 0
    assert difference(Image.open(png), photo(2)) == 0 and Image.open(drawn).height == 3000
    assert [read_metadata(path).caption for path in (jpeg, drawn)] == ["SS27.pdf, page 1", "SS27.pdf, page 4"]


@pytest.mark.parametrize(
    ("matrix", "group", "rotation", "turn"),
    [
        ("0 200 -300 0 400 50", None, 0, Image.Transpose.ROTATE_90),
        ("200 0 0 300 50 50", None, 90, Image.Transpose.ROTATE_270),
        ("-200 0 0 300 300 50", None, 0, Image.Transpose.FLIP_LEFT_RIGHT),
        ("200 0 0 300 50 50", "-1 0 0 -1 500 700", 0, Image.Transpose.ROTATE_180),
        ("200 0 0 300 50 50", "0 1 -1 0 500 0", 90, None),
        ("197 35 -52 295 150 50", None, 0, None),
    ],
)
def test_a_photo_is_turned_as_a_reader_sees_it(book, pictures, matrix, group, rotation, turn):
    exif = Image.Exif()
    exif[274] = 3  # A PDF ignores this, and so its photo must lose it.
    placed = book.image(photo(1), matrix, jpeg=True, exif=exif)
    book.page(book.form(placed, group) if group else placed, rotation)
    ((_page, found),) = pictures()
    expected = photo(1) if turn is None else photo(1).transpose(turn)
    assert difference(ImageOps.exif_transpose(found), expected) < 2


def test_cmyk_has_the_page_s_colours(book, pictures):
    ink = Image.new("CMYK", (400, 600), (0, 255, 255, 0))
    book.page(book.image(ink, jpeg=True))
    ((_page, found),) = pictures()
    assert found.mode == "RGB" and found.getpixel((9, 9)) == pytest.approx((237, 28, 36), abs=30)


def test_a_mask_or_an_outline_makes_a_photo_transparent_and_its_shadow_is_left_out(book, pictures):
    oval = Image.new("L", (400, 600))
    ImageDraw.Draw(oval).ellipse((0, 0, 400, 600), 255)
    shadow = book.image(Image.new("RGB", oval.size), "200 0 0 300 55 45", mask=oval.filter(GaussianBlur(9)))
    book.page(shadow + book.image(photo(1), jpeg=True, mask=oval))
    book.page(book.form("q 50 50 m 250 50 l 150 350 l h W n " + book.image(photo(2)) + "Q", "1 0 0 1 90 90"))
    for seed, (page, found) in enumerate(pictures(), 1):
        assert page == seed and difference(found, photo(seed)) < 2
        assert [found.getpixel(at)[3] for at in ((5, 5), (200, 20), (200, 590))] == [0, 255, 255]
    assert seed == 2


@pytest.mark.parametrize(("columns", "rows"), [(1, 2), (1, 60), (2, 3), (8, 1)])
def test_slices_are_put_together(book, pictures, columns, rows):
    width, height = 400 // columns, 600 // rows
    slices = [
        book.image(
            photo(1).crop((x, y, x + width, y + height)),
            f"{0.37 * width} 0 0 {0.37 * height} {50 + 0.37 * x} {400 - 0.37 * (y + height)}",
        )
        for x in range(0, 400, width)
        for y in range(0, 600, height)
    ]
    book.page("".join(slices))
    ((_page, found),) = pictures()
    assert difference(found, photo(1)) == 0


def test_photos_with_no_gutter_stay_apart_even_on_one_backdrop(book, pictures):
    for border in (0, 40):
        pair = [ImageOps.expand(photo(border + n), border, "white") for n in (1, 2)]
        book.page(book.image(pair[0], "200 0 0 300 50 50") + book.image(pair[1], "200 0 0 300 250 50"))
    assert [(page, found.width) for page, found in pictures()] == [(1, 400), (1, 400), (2, 480), (2, 480)]


def test_a_print_s_repeat_is_saved_once_and_a_sketch_in_ink_is_kept(book, pictures):
    tile, ink = Image.new("RGB", (400, 400)), Image.new("L", (400, 600))
    tile.paste(half := photo(1, (200, 400)))
    tile.paste(ImageOps.mirror(half), (200, 0))
    ImageDraw.Draw(ink).line((0, 0, 400, 600), 255, 4)
    repeats = "".join(book.image(tile, f"100 0 0 100 {x} 700") for x in (0, 100, 200))
    book.page(repeats + book.image(Image.new("RGB", ink.size), mask=ink))
    assert [(found.size, found.mode) for _page, found in pictures()] == [
        (tile.size, "RGB"),
        (ink.size, "RGBA"),
    ]


def test_a_sketch_on_paper_that_recurs_is_drawn(book, pictures):
    paper = book.image(photo(1), "595 0 0 842 0 0")
    book.page(paper).page(paper + SKETCH)
    assert [(page, found.height) for page, found in pictures()] == [(1, 600), (2, 3000)]


def test_nothing_is_replaced_saved_twice_or_left_by_a_stop(book, tmp_path):
    pdf = book.page(book.image(photo(1))).page(book.image(photo(2))).save(tmp_path / "a.pdf")
    (mine := tmp_path / "a p1-1.png").write_text("mine")

    def stop(done, _total):
        if done:
            raise CancelledError

    with pytest.raises(CancelledError):
        save_pictures(pdf, tmp_path, stop)
    assert set(tmp_path.iterdir()) == {pdf, mine}
    first, again = save_pictures(pdf, tmp_path), save_pictures(pdf, tmp_path)
    assert first == again == [(tmp_path / "a p1-1 (2).png", 1), (tmp_path / "a p2-1.png", 2)]
    assert mine.read_text() == "mine"


def locked(book, path):
    book.page(book.image(photo(1))).writer.encrypt("secret", algorithm="RC4-128")
    book.save(path)


def cut_off(book, path):
    whole = book.page(book.image(photo(1))).page(book.image(photo(2))).save(path).read_bytes()
    path.write_bytes(whole[: len(whole) * 3 // 4])


def with_a_broken_photo(book, path):
    whole = book.page(book.image(photo(1))).page(book.image(photo(2), jpeg=True)).save(path).read_bytes()
    start = whole.index(b"\xff\xd8\xff\xe0")
    path.write_bytes(whole[:start] + bytes(900) + whole[start + 900 :])


def vast(book, path):
    whole = book.page(book.image(photo(1, (1000, 10)))).save(path).read_bytes()
    path.write_bytes(whole.replace(b"/Height 10", b"/Height 130000"))


def long(book, path):
    for _ in range(1001):
        book.writer.add_blank_page(9, 9)
    book.save(path)


def without_pdf_content(book, path):
    text = "This is an Adobe Illustrator File that was saved without PDF Content."
    book.page(f"BT /F 9 Tf 20 700 Td ({text}) Tj ET").save(path)


@pytest.mark.parametrize(
    ("write", "name", "said"),
    [
        (locked, "a.pdf", "is locked"),
        (cut_off, "a.pdf", "cut off or damaged"),
        (with_a_broken_photo, "a.pdf", "cut off or damaged"),
        (vast, "a.pdf", "120 megapixels"),
        (long, "a.pdf", "1,000 pages"),
        (without_pdf_content, "a.ai", "without PDF content"),
        (lambda _book, path: path.write_text("%!PS-Adobe-3.0"), "a.ai", "without PDF content"),
        (lambda _book, path: path.write_text("<html>"), "a.pdf", "not a PDF"),
        (lambda _book, path: path.touch(), "a.pdf", "cut off"),
        (lambda book, path: book.page("").save(path), "a.pdf", "blank pages"),
        (lambda _book, _path: None, "a.pdf", "no file"),
    ],
)
def test_what_cannot_be_read_is_said_and_leaves_no_picture(book, tmp_path, write, name, said):
    write(book, tmp_path / name)
    with pytest.raises(PhotoError, match=said):
        save_pictures(tmp_path / name, tmp_path / "out")
    assert not list(tmp_path.glob("out/*"))
