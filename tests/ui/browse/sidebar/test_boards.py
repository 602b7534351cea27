import csv

from PIL import Image
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QApplication

from fashion_browser.library.query import Filters
from fashion_browser.ui import dialogs
from tests.ui.browse.helpers import SHIFT, row_rect


def test_a_board_is_filled_by_dragging_and_exported(browser, drag, tmp_path, monkeypatch):
    places, wanted = browser.page.sidebar.places, browser.shown[1:4]
    monkeypatch.setattr(dialogs, "ask_text", lambda *_: "Resort")
    browser.choose("Board", "New board")
    (board,) = browser.page.browse.overview.boards
    browser.click_photo(1)
    browser.click_photo(3, SHIFT)
    browser.drop(drag(browser, 2), places.viewport(), row_rect(places, board).center())
    browser.click_row(places, board)
    browser.choose("View", "Grid")
    assert (browser.page.heading.title.text(), browser.shown) == ("Resort", wanted)

    out = tmp_path / "out"
    out.mkdir()
    monkeypatch.setattr(
        dialogs, "choose_save_path", lambda parent, title, suggestion, kinds: out / suggestion
    )
    monkeypatch.setattr(dialogs, "choose_folder", lambda *_: out)
    for kind in ("PDF", "One long PNG"):
        browser.choose("File", "Export", "Line sheet")
        dialog = QApplication.activeModalWidget()
        dialog.kind.setCurrentText(kind)
        browser.click(dialog.accept_button)
    for entry in ("Shop's feed as Excel", "List of photos", "Folder of copies"):
        browser.choose("File", "Export", entry)
    assert (out / "Resort.xlsx").read_bytes().startswith(b"PK")
    browser.window.activateWindow()
    browser.until(browser.window.isActiveWindow)
    assert (out / "Resort.pdf").read_bytes().startswith(b"%PDF")
    assert Image.open(out / "Resort.png").width > 300
    rows = csv.DictReader((out / "Resort.csv").read_text("utf-8-sig").splitlines())
    assert [row["path"] for row in rows] == [str(path) for path in wanted]
    assert all((out / path.name).read_bytes() == path.read_bytes() for path in wanted)

    browser.click_photo(0)
    label, chip = next(iter(browser.tags.items()))
    chip.setFocus()
    browser.press(Qt.Key.Key_Delete)
    assert (label in browser.tags, browser.shown) == (False, wanted)
    browser.click_photo(0)
    browser.press(Qt.Key.Key_Delete)
    assert browser.shown == wanted[1:]
    browser.choose("Board", "Delete board")
    assert len(browser.shown) == 24
    browser.choose("Edit", "Undo")
    assert [board.photos for board in browser.page.browse.overview.boards.values()] == [2]


def test_a_board_s_grid_is_reordered_by_dragging_and_by_keys(browser, drag):
    first, second, third, fourth = browser.shown[:4]
    board = browser.library.boards.create("Resort", browser.page.results.photos.ids[:4])
    browser.context.library_changed.emit()
    browser.page.navigator.visit_with(filters=Filters(board=board.id))
    browser.settle()

    browser.drop(
        drag(browser, 3), browser.grid.viewport(), browser.grid.cell_rect(1).topLeft() + QPoint(5, 20)
    )
    assert browser.shown == [first, fourth, second, third]
    browser.press(Qt.Key.Key_Right, Qt.KeyboardModifier.AltModifier | SHIFT)
    assert browser.shown == [first, second, fourth, third]
    browser.choose("Edit", "Undo Reorder")
    assert browser.shown == [first, fourth, second, third]
