"""A designer's afternoon, on photos whose pieces are known."""

from pypdf import PdfReader
from PySide6.QtCore import Qt

from fashion_browser.imaging.colours import Colour
from fashion_browser.ui import dialogs
from tests.library.outfits import BandModel, outfit
from tests.ui.browse.desk.helpers import open_board


def test_coats_like_a_street_photo_s_go_on_a_board_to_a_pdf_and_are_there_after_a_restart(
    open_browser, tiny_model_dir, tmp_path, monkeypatch
):
    (tmp_path / "photos").mkdir()
    for seed in range(12):
        coat = "red outerwear" if seed < 8 else "green outerwear"
        (tmp_path / "photos" / f"{seed}.png").write_bytes(
            outfit("white top", coat, "blue trousers", seed=seed)
        )
    (tmp_path / "street.png").write_bytes(outfit("black hat", "red outerwear", seed=99))
    browser = open_browser(tmp_path / "photos", model=BandModel(tiny_model_dir))
    browser.drop(tmp_path / "street.png")
    view = browser.panel.view
    browser.click(
        view,
        view.to_screen.map(view.content.bottomLeft() * 0.9 + view.content.topRight() * 0.1).toPoint(),
    )
    browser.click_photo(0)
    browser.click_photo(4, Qt.KeyboardModifier.ShiftModifier)
    monkeypatch.setattr(dialogs, "ask_text", lambda *_: "Coats")
    browser.choose("Board", "Add to board", "New board")

    (board,) = browser.library.boards.all()
    open_board(browser, board.id)
    assert [(item.piece.kind, item.cut_out) for item in browser.canvas.items] == [("outerwear", True)] * 5
    browser.choose("Board", "Canvas", "Add a heading")
    browser.enter(browser.view.field, "Red coats")
    browser.choose("Board", "Canvas", "Lay out the palette")
    assert [Colour.parse(swatch.colour).family for swatch in browser.canvas.selected] == ["red"]
    monkeypatch.setattr(dialogs, "choose_save_path", lambda *_: tmp_path / "coats.pdf")
    browser.choose("File", "Export", "Board layout as PDF")
    (page,) = PdfReader(tmp_path / "coats.pdf").pages
    assert len(page.images) == 5 and {"Red", "coats"} <= set(page.extract_text().split())

    arranged = browser.canvas.items
    browser.restart()
    assert browser.page.view_stack.currentWidget().canvas.items == arranged
    browser.choose("Board", "More like this board")
    assert {record.path.stem for record in browser.records[:3]} <= set("01234567")
    assert not {record.id for record in browser.records} & {item.photo for item in arranged}
