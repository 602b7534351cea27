from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageFont
from pypdf import PdfReader
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QColor, QFont, QFontDatabase
from PySide6.QtWidgets import QApplication, QColorDialog

from fashion_browser.desk.boards import swatch_name
from fashion_browser.desk.canvas import bounds, centre_of, frame_of, handles
from fashion_browser.library.edits.boards import BoardStyle
from fashion_browser.ui import dialogs
from fashion_browser.ui.browse.canvas.page import FontDialog
from fashion_browser.ui.browse.canvas.painting import with_unwrapped_text
from fashion_browser.ui.browse.canvas.view import Presentation
from fashion_browser.ui.browse.drag_drop import selection_mime
from tests.ui.browse.desk.helpers import drag, open_board
from tests.ui.pixels import colour_at

Key, CONTROL = Qt.Key, Qt.KeyboardModifier.ControlModifier


@pytest.fixture
def desk(browser):
    """On the canvas of a board that has four photos, and was never arranged."""
    browser.board = browser.library.boards.create("Mood", browser.library.photos.ids()[:4]).id
    open_board(browser, browser.board)
    return browser


def spot(desk, item):
    return desk.view.on_screen(centre_of(item)).toPoint()


def test_a_board_opens_tidied_and_whole_and_keeps_its_arrangement_through_undo_and_restart(desk):
    tidy = desk.canvas.items
    assert [item.photo for item in tidy] == desk.library.boards.photos(desk.board).tolist()
    assert all(desk.view.rect().contains(spot(desk, item)) for item in tidy)

    drag(desk, desk.view, spot(desk, tidy[0]), spot(desk, tidy[0]) + QPoint(40, 10))
    assert centre_of(desk.canvas.items[0]) - centre_of(tidy[0]) == pytest.approx(
        (40 + 10j) / desk.view.magnification
    )
    for number, pull in ((2, QPoint(30, 40)), (4, QPoint(60, 0))):
        grip = desk.view.on_screen(
            handles(desk.canvas.selected, 1 / desk.view.magnification)[number][1]
        ).toPoint()
        drag(desk, desk.view, grip, grip + pull)
    desk.choose("Board", "Canvas", "Flip")
    desk.press(Key.Key_BracketRight, CONTROL)
    *others, arranged = desk.canvas.items
    assert others == tidy[1:]
    assert arranged.width > tidy[0].width and 300 < arranged.angle < 355 and arranged.flipped

    for _ in range(5):
        desk.press(Key.Key_Z, CONTROL)
    assert desk.canvas.items == tidy
    for _ in range(5):
        desk.choose("Edit", "Redo")
    desk.restart()
    assert desk.page.view_stack.currentWidget().canvas.items == [*others, arranged]


def test_edits_made_faster_than_they_are_saved_all_count(desk):
    first = desk.canvas.items[0]
    desk.click(desk.view, spot(desk, first))
    for _ in range(12):
        desk.qtbot.keyClick(desk.view, Key.Key_Right)
        QApplication.processEvents()
    desk.settle()
    assert desk.library.canvases.read(desk.board)[0][0].x == pytest.approx(
        first.x + 24 / desk.view.magnification
    )


def test_a_photo_may_be_there_twice_and_delete_takes_only_the_selected_one(desk):
    first, page = desk.canvas.items[0], desk.page.view_stack.currentWidget()
    assert desk.drop(selection_mime([], np.array([first.photo])), page, QPoint(300, 300))
    assert [item.photo for item in desk.canvas.items].count(first.photo) == 2
    landed = desk.view.mapTo(page, spot(desk, desk.canvas.items[-1]))
    assert (landed - QPoint(300, 300)).manhattanLength() < 3
    desk.view.setFocus()
    desk.press(Key.Key_Delete)
    assert desk.canvas.items[0] == first and len(desk.canvas.items) == 4
    assert first.photo in desk.library.boards.photos(desk.board)


def test_a_band_selects_what_it_touches_for_aligning_and_for_the_rest_of_the_page(desk):
    first, second = desk.canvas.items[:2]
    drag(desk, desk.view, QPoint(2, 2), spot(desk, second))
    assert desk.canvas.selected == [first, second]
    assert desk.page.browse.selection.ids.tolist() == [first.photo, second.photo]
    desk.choose_in_menu_of(desk.view, "Align", "Align left", point=spot(desk, first))
    assert desk.canvas.items[:2] == [first, replace(second, x=pytest.approx(first.x))]


def test_headings_notes_swatches_and_the_palette_are_added_and_changed(desk, monkeypatch):
    photos = bounds(desk.canvas.items)
    desk.choose("Board", "Canvas", "Lay out the palette")
    swatches = desk.canvas.selected
    assert len(swatches) >= 2 and bounds(swatches).y1 > photos.y2

    desk.choose("Board", "Canvas", "Add a heading")
    desk.enter(desk.view.field, "Coats <b>3</b>")
    (heading,) = desk.canvas.selected
    assert heading.text == "Coats <b>3</b>" and bounds([heading]).y2 < photos.y1

    desk.choose("Board", "Canvas", "Add a note")
    desk.enter(desk.view.field, "Wider lapels")
    desk.qtbot.keyClicks(desk.view.field, "and longer")
    desk.press(Key.Key_Escape)
    assert desk.canvas.selected[0].text == "Wider lapels\nand longer"
    desk.choose("Board", "Canvas", "Send to back")
    assert desk.canvas.items[0].shape == "note"
    desk.press(Key.Key_Return)
    desk.press(Key.Key_Delete)
    desk.press(Key.Key_Escape)
    assert "note" not in [item.shape for item in desk.canvas.items]

    monkeypatch.setattr(QColorDialog, "getColor", lambda *_: QColor("#123456"))
    desk.choose("Board", "Canvas", "Add a swatch")
    assert colour_at(desk.view, spot(desk, desk.canvas.selected[0])).name() == "#123456"
    assert desk.library.canvases.read(desk.board) == (desk.canvas.items, [])


def test_text_that_is_being_typed_is_kept_when_the_window_closes(desk):
    desk.choose("Board", "Canvas", "Add a note")
    desk.qtbot.keyClicks(desk.view.field, "Half a thought")
    desk.restart()
    assert desk.library.canvases.read(desk.board)[0][-1].text == "Half a thought"


def test_a_missing_photo_keeps_its_place_and_its_picture(desk):
    before = desk.canvas.items
    desk.library.photos.record(before[0].photo).path.unlink()
    desk.library.index()
    desk.restart()
    open_board(desk, desk.board)
    assert desk.canvas.items == before
    desk.until(lambda: (loaded := desk.view.images.best(before[0])) and loaded.image)


def test_a_retouched_photo_shows_as_it_now_is(desk):
    def brightness():
        return colour_at(desk.view, spot(desk, first)).lightness()

    first = desk.canvas.items[0]
    desk.until(lambda: desk.view.images.best(first) and not desk.view.images.busy)
    before, path = brightness(), desk.library.photos.record(first.photo).path
    with Image.open(path) as photo:
        photo.point(lambda level: 0.8 * level).save(path)
    desk.library.index()
    desk.context.library_changed.emit()
    desk.until(lambda: brightness() < 0.9 * before)
    assert desk.canvas.items[0] == first


def test_presenting_fills_the_screen_and_steps_through_the_pictures(desk):
    desk.choose("Board", "Present")
    shown = desk.window.findChild(Presentation)
    assert shown.isFullScreen() and shown.items == desk.canvas.items
    for _ in range(2):
        desk.qtbot.keyClick(shown, Key.Key_Right)
    assert shown.centre == QPointF(desk.canvas.items[1].x, desk.canvas.items[1].y) and shown.zoom > 1
    desk.qtbot.keyClick(shown, Key.Key_Escape)
    desk.until(lambda: desk.window.findChild(Presentation) is None)


def test_the_keypad_s_enter_presents_too(desk):
    keys = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.KeypadModifier
    desk.qtbot.keyClick(desk.view, Key.Key_Enter, keys)
    assert desk.window.findChild(Presentation).close()


def test_a_swatch_is_renamed_by_its_label_and_keeps_that_name_in_another_colour(desk, monkeypatch, tmp_path):
    monkeypatch.setattr(QColorDialog, "getColor", lambda *_: QColor("#123456"))
    desk.choose("Board", "Canvas", "Add a swatch")
    label = desk.view.on_screen(frame_of(desk.canvas.selected).at(0.8j)).toPoint()
    desk.qtbot.mouseDClick(desk.view, Qt.MouseButton.LeftButton, pos=label)
    assert desk.view.field.toPlainText() == "Navy"
    desk.enter(desk.view.field, "Harbour  19-4027")
    monkeypatch.setattr(QColorDialog, "getColor", lambda *_: QColor("#ff0000"))
    desk.choose("Board", "Canvas", "Change the swatch's colour")
    monkeypatch.setattr(dialogs, "choose_save_path", lambda *_: tmp_path / "mood")
    desk.choose("File", "Export", "Palette")
    assert "Harbour 19-4027".encode("utf_16_be") + b"\0\0RGB \x3f\x80" in (tmp_path / "mood.ase").read_bytes()

    desk.choose("Board", "Canvas", "Rename the swatch")
    desk.press(Key.Key_Delete)
    desk.press(Key.Key_Return)
    assert swatch_name(desk.library.canvases.read(desk.board)[0][-1]) == "Red"


def test_a_page_and_a_font_show_are_exported_and_can_be_undone(desk, monkeypatch, tmp_path):
    desk.choose("Board", "Canvas", "Add a heading")
    desk.enter(desk.view.field, "Little lilies")
    assert desk.view.paper is None
    desk.choose("Board", "Canvas", "Page", "A4")
    desk.choose("Board", "Canvas", "Page", "Portrait")
    corner = desk.view.on_screen(complex(*desk.view.paper[:2])).toPoint()
    inside, outside = (colour_at(desk.view, corner + QPoint(by, by)).name() for by in (4, -4))
    assert inside == "#ffffff" != outside

    font = QFontDatabase.addApplicationFontFromData(ImageFont.load_default().font_bytes)
    (family,), before = QFontDatabase.applicationFontFamilies(font), desk.canvas.items
    desk.choose("Board", "Canvas", "Font")
    dialog = desk.window.findChild(FontDialog)
    dialog.fonts.setCurrentFont(QFont(family))
    desk.click(dialog.accept_button)
    heading = desk.canvas.items[-1]
    assert heading.width == pytest.approx(with_unwrapped_text(heading, heading.text, family).width)
    monkeypatch.setattr(dialogs, "choose_save_path", lambda *_: tmp_path / "mood.pdf")
    desk.choose("File", "Export", "Board layout as PDF")
    (page,) = PdfReader(tmp_path / "mood.pdf").pages
    assert (
        page.mediabox[2:] == [595, 842] and family.split()[0].encode() in (tmp_path / "mood.pdf").read_bytes()
    )

    desk.choose("Edit", "Undo")
    assert desk.canvas.items == before
    desk.restart()
    assert desk.page.view_stack.currentWidget().view.board_style == BoardStyle("A4", portrait=True)
    QFontDatabase.removeApplicationFont(font)


def test_one_shortcut_tidies_a_canvas_with_a_selected_photo_and_teaches_in_the_grid(desk, monkeypatch):
    first = desk.canvas.items[0]
    drag(desk, desk.view, spot(desk, first), spot(desk, first) + QPoint(40, 10))
    desk.press(Key.Key_T, CONTROL | Qt.KeyboardModifier.ShiftModifier)
    assert desk.library.history.undo_label == "Tidy"

    asked = []
    monkeypatch.setattr(dialogs, "ask_text", lambda _parent, title, *_: asked.append(title))
    desk.choose("View", "Grid")
    desk.click_photo(0)
    desk.press(Key.Key_T, CONTROL | Qt.KeyboardModifier.ShiftModifier)
    assert asked == ["Find more like these"]
