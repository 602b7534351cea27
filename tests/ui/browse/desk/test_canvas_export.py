import numpy as np
import pytest
from PIL import Image
from pypdf import PdfReader

from fashion_browser.errors import FashionBrowserError
from fashion_browser.library.edits.boards import CanvasItem
from fashion_browser.ui.browse.canvas.painting import export_layout, with_unwrapped_text


@pytest.fixture
def board(context, tmp_path):
    """A large photo, red on its left and blue on its right, flipped and turned so that red is at the foot."""
    (tmp_path / "photos").mkdir()
    photo = Image.new("RGB", (2400, 1200), "blue")
    photo.paste("red", (0, 0, 1200, 1200))
    photo.save(tmp_path / "photos" / "flag.png")
    library = context.library
    library.index([tmp_path / "photos"])
    board = library.boards.create("Resort")
    heading = with_unwrapped_text(CanvasItem("heading", 1, 1, -500, -280, text_size=20), "Resort <i>27</i>")
    flag = CanvasItem("photo", 600, 300, angle=90, flipped=True, photo=int(library.photos.ids()[0]))
    library.canvases.change(
        board.id, "Arrange", [heading, flag, CanvasItem("swatch", 100, 135, 450, colour="#00aa00")]
    )
    return board


def test_a_pdf_has_text_as_text_and_the_original_s_pixels(context, board, tmp_path):
    assert export_layout(context.library, board, tmp_path / "board.pdf") == []
    (page,) = PdfReader(tmp_path / "board.pdf").pages
    assert page.mediabox.width / 72 * 25.4 == pytest.approx(420, abs=1)
    assert {"Resort", "<i>27</i>", "#00AA00"} <= set(page.extract_text().split())
    assert [image.image.size for image in page.images] == [(2400, 1200)]


def test_a_png_shows_the_arrangement_at_300_dpi_and_a_missing_photo_in_its_place(context, board, tmp_path):
    (tmp_path / "photos" / "flag.png").unlink()
    (missed,) = export_layout(context.library, board, tmp_path / "board.png")
    assert missed.path.name == "flag.png" and "thumbnail" in missed.reason
    with Image.open(tmp_path / "board.png") as picture:
        assert picture.size == (4961, 3508) and picture.info["dpi"] == pytest.approx((300, 300), abs=0.1)
        small = np.asarray(picture.reduce(16), int)
    red, green, blue = (
        np.argwhere(small[..., c] - small.sum(axis=2) / 3 > 100).mean(axis=0) for c in range(3)
    )
    assert red[0] > green[0] > blue[0] and green[1] > red[1] == pytest.approx(blue[1], abs=1)


@pytest.mark.parametrize(
    ("name", "force", "said"),
    [("old.pdf", False, "exists"), ("photos/flag.png", True, "your photos"), ("a.csv", True, "PDF or a PNG")],
)
def test_nothing_is_replaced_unasked(context, board, tmp_path, name, force, said):
    (tmp_path / "old.pdf").write_text("old")
    before = {path: path.read_bytes() for path in (tmp_path / "old.pdf", tmp_path / "photos" / "flag.png")}
    with pytest.raises(FashionBrowserError, match=said):
        export_layout(context.library, board, tmp_path / name, force=force)
    assert before == {path: path.read_bytes() for path in before}
