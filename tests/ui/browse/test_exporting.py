from dataclasses import replace

import numpy as np
from PIL import Image
from pypdf import PdfReader
from PySide6.QtCore import Qt

from fashion_browser.imaging.metadata import read_metadata, write_sidecar
from fashion_browser.imaging.overlay import LANDMARK_COLOURS
from fashion_browser.ui import dialogs
from fashion_browser.ui.browse.exporting import LineSheetDialog


def test_keywords_are_read_and_sidecars_keep_them(open_browser, photos, monkeypatch):
    photo = sorted(photos.rglob("*.jpg"))[0]
    write_sidecar(photo, ["runway"])
    browser = open_browser(photos)
    browser.click_photo(browser.shown.index(photo))
    assert "keyword" in browser.tags["runway"].accessibleDescription()

    browser.enter(browser.panel.tags.field, "favourite")
    monkeypatch.setattr(dialogs, "confirm", lambda *_: True)
    browser.choose("File", "Export", "XMP")
    assert {"runway", "favourite"} <= set(read_metadata(photo).keywords)


def test_a_photo_is_exported_with_its_overlay(browser, stranger, tmp_path, monkeypatch):
    browser.drop(stranger)
    monkeypatch.setattr(dialogs, "choose_save_path", lambda *_: tmp_path / "marked")
    browser.choose("File", "Export", "With its overlay")

    marked, marker = Image.open(tmp_path / "marked.png"), browser.panel.view.markers[-1]
    spot = np.array([marker.x, marker.y]) * marked.height / 320
    assert bytes(marked.getpixel(tuple(spot))).hex() == LANDMARK_COLOURS[marker.name][1:]


def test_a_line_sheet_is_previewed_saved_and_remembered(browser, tmp_path, monkeypatch):
    def opened():
        browser.choose("File", "Export", "Line sheet")
        return next(dialog for dialog in browser.window.findChildren(LineSheetDialog) if dialog.isVisible())

    browser.click_photo(0)
    browser.click_photo(4, Qt.KeyboardModifier.ShiftModifier)
    dialog = opened()
    dialog.title.setText("Resort")
    dialog.orientation.setCurrentText("Landscape")
    dialog.per_page.setValue(3)
    dialog.captions["name"].setChecked(False)
    browser.settle()
    assert dialog.summary.text() == "5 pictures · 2 pages"
    assert dialog.preview.pixmap().width() > dialog.preview.pixmap().height() > 0
    chosen = dialog.sheet
    monkeypatch.setattr(dialogs, "choose_save_path", lambda _parent, _title, name, _kinds: tmp_path / name)
    browser.click(dialog.accept_button)
    assert [len(page.images) for page in PdfReader(tmp_path / "Resort.pdf").pages] == [3, 2]
    assert replace(opened().sheet, title="Resort") == chosen
