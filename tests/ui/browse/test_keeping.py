import csv
import os
import sys

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QContextMenuEvent, QDrag
from PySide6.QtWidgets import QApplication

from fashion_browser.imaging.metadata.keywords import read_keywords, write_sidecar
from fashion_browser.imaging.overlay import LANDMARK_COLOURS
from fashion_browser.ui import dialogs
from fashion_browser.ui.browse.transfer import sharing
from fashion_browser.ui.page import dropped_paths

CONTROL, SHIFT = Qt.KeyboardModifier.ControlModifier, Qt.KeyboardModifier.ShiftModifier


@pytest.fixture
def drag(monkeypatch):
    """Drags a row out of the grid, and returns what the drag carries."""
    drags = []
    monkeypatch.setattr(QDrag, "exec", lambda self, action: drags.append((self, action)))

    def drag_row(browser, row):
        viewport, start = browser.grid.viewport(), browser.grid.cell_rect(row).center()
        browser.qtbot.mousePress(viewport, Qt.MouseButton.LeftButton, pos=start)
        browser.qtbot.mouseMove(viewport, start + QPoint(30, 0))
        browser.settle()
        browser.qtbot.mouseRelease(viewport, Qt.MouseButton.LeftButton, pos=start + QPoint(30, 0))
        assert drags[-1][1] == Qt.DropAction.CopyAction
        return drags[-1][0].mimeData()

    return drag_row


def test_tags_are_added_removed_and_undone_and_look_different(browser):
    browser.click_photo(0)
    predicted = list(browser.tags)
    browser.enter(browser.panel.tags.field, "<b>AW27</b> & co")
    assert [label for label, chip in browser.tags.items() if chip.strong] == ["<b>AW27</b> & co"]

    chip = browser.tags[predicted[1]]
    browser.click(chip, QPoint(chip.width() - 12, 10))
    assert predicted[1] not in browser.tags
    assert browser.panel.tags.field.hasFocus()
    browser.press(Qt.Key.Key_Z, CONTROL)
    assert set(browser.tags) == {*predicted, "<b>AW27</b> & co"}

    browser.restart()
    browser.click_row(browser.page.sidebar.filters.tree, ("tags", "<b>AW27</b> & co"))
    assert len(browser.shown) == 1


def test_a_wrong_category_is_corrected(browser):
    browser.click_photo(0)
    wrong = browser.records[0].category
    right = next(name for name in browser.model.schema.categories if name != wrong)
    QApplication.sendEvent(
        browser.tags[wrong], QContextMenuEvent(QContextMenuEvent.Reason.Keyboard, QPoint(), QPoint())
    )
    menu = QApplication.activePopupWidget()
    next(action for action in menu.actions() if action.text() == "Correct…").trigger()
    menu.close()
    browser.enter(browser.panel.tags.field, right)

    assert browser.tags[right].strong
    assert wrong not in browser.tags
    assert browser.grid.caption(0).title == right


def test_a_whole_selection_is_tagged_at_once_with_one_undo(browser):
    browser.choose("Edit", "Select all")
    browser.choose("Edit", "Tags")
    dialog = QApplication.activeModalWidget()
    browser.enter(dialog.focusWidget(), "archive")
    assert dialog.isVisible()
    dialog.close()
    assert browser.tags["archive"].note == "24"

    browser.choose("Edit", "Undo")
    assert browser.library.photos.counts().tags == {}
    browser.choose("Edit", "Redo")
    assert browser.library.photos.counts().tags == {"archive": 24}


def test_keywords_are_read_and_sidecars_keep_them(open_browser, photos, monkeypatch):
    photo = sorted(photos.rglob("*.jpg"))[0]
    write_sidecar(photo, ["runway"])
    browser = open_browser(photos)
    browser.click_photo(browser.shown.index(photo))
    assert "keyword" in browser.tags["runway"].accessibleDescription()

    browser.enter(browser.panel.tags.field, "favourite")
    monkeypatch.setattr(dialogs, "confirm", lambda *_: True)
    browser.choose("File", "Export", "XMP")
    assert {"runway", "favourite"} <= set(read_keywords(photo))


def test_a_board_is_filled_by_dragging_and_exported(browser, drag, tmp_path, monkeypatch):
    places, wanted = browser.page.sidebar.places, browser.shown[1:4]
    monkeypatch.setattr(dialogs, "ask_text", lambda *_: "Resort")
    browser.choose("Board", "New board")
    (board,) = browser.page.browse.outline.boards
    browser.click_photo(1)
    browser.click_photo(3, SHIFT)
    browser.drop(drag(browser, 2), places.viewport(), places.rect_of(board).center())
    browser.click_row(places, board)
    assert (browser.page.heading.title.text(), browser.shown) == ("Resort", wanted)

    out = tmp_path / "out"
    out.mkdir()
    monkeypatch.setattr(
        dialogs, "choose_save_path", lambda parent, title, suggestion, kinds: out / suggestion
    )
    monkeypatch.setattr(dialogs, "choose_folder", lambda *_: out)
    for entry in ("Contact sheet as PDF", "Contact sheet as PNG", "CSV", "Folder of copies"):
        browser.choose("File", "Export", entry)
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
    assert [board.photos for board in browser.page.browse.outline.boards.values()] == [2]


def test_a_photo_is_dragged_out_copied_and_revealed(browser, drag, monkeypatch):
    photo, revealed = browser.shown[2], []
    carried = drag(browser, 2)
    assert dropped_paths(carried) == [photo]
    assert not browser.drop(carried)  # A slip of the hand starts no search.

    browser.choose("Edit", "Copy")
    copied = QApplication.clipboard().mimeData()
    assert (dropped_paths(copied), copied.imageData().height()) == ([photo], 200)
    QApplication.clipboard().clear()

    monkeypatch.setattr(sharing, "reveal", revealed.append)
    browser.choose("File", "Show in the file manager")
    assert revealed == [photo]


def test_a_photo_is_exported_with_its_overlay(browser, stranger, tmp_path, monkeypatch):
    browser.drop(stranger)
    monkeypatch.setattr(dialogs, "choose_save_path", lambda *_: tmp_path / "marked")
    browser.choose("File", "Export", "With its overlay")

    marked, marker = Image.open(tmp_path / "marked.png"), browser.panel.view.markers[-1]
    spot = np.array([marker.x, marker.y]) * marked.height / 320
    assert bytes(marked.getpixel(tuple(spot))).hex() == LANDMARK_COLOURS[marker.name][1:]


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems have no such names.")
def test_a_name_that_is_not_utf8_shows_drags_and_is_returned_to(open_browser, photos, drag):
    folder = (photos / "Everyday").rename(photos / os.fsdecode(b"\xe9t\xe9"))
    photo = next(folder.iterdir()).rename(folder / os.fsdecode(b"caf\xe9.jpg"))
    browser = open_browser(folder)
    browser.click_row(browser.page.sidebar.places, folder)
    row = browser.shown.index(photo)
    assert bytes(drag(browser, row).data("text/uri-list")).strip().endswith(b"/%E9t%E9/caf%E9.jpg")

    browser.double_click_photo(row)
    place = browser.page.navigator.place
    browser.restart()
    assert browser.page.navigator.place == place
    assert browser.panel.title.text().startswith("caf")
