import os
import sys

import pytest
from PySide6.QtWidgets import QApplication

from fashion_browser.ui import dialogs
from fashion_browser.ui.page import dropped_paths


def test_a_photo_is_dragged_out_copied_and_revealed(browser, drag, monkeypatch):
    photo, revealed = browser.shown[2], []
    carried = drag(browser, 2)
    assert dropped_paths(carried) == [photo]
    assert not browser.drop(carried)  # A slip of the hand starts no search.

    browser.choose("Edit", "Copy")
    copied = QApplication.clipboard().mimeData()
    assert (dropped_paths(copied), copied.imageData().height()) == ([photo], 200)
    QApplication.clipboard().clear()

    monkeypatch.setattr(dialogs, "reveal", revealed.append)
    browser.choose("File", "Show in the file manager")
    assert revealed == [photo]


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems have no such names.")
def test_a_name_that_is_not_utf8_shows_drags_and_is_returned_to(open_browser, photos, drag):
    folder = (photos / "Everyday").rename(photos / os.fsdecode(b"\xe9t\xe9"))
    photo = next(folder.iterdir()).rename(folder / os.fsdecode(b"caf\xe9.jpg"))
    browser = open_browser(folder)
    browser.click_row(browser.page.sidebar.places, folder)
    row = browser.shown.index(photo)
    assert bytes(drag(browser, row).data("text/uri-list")).strip().endswith(b"/%E9t%E9/caf%E9.jpg")

    browser.double_click_photo(row)
    state = browser.page.navigator.state
    browser.restart()
    assert browser.page.navigator.state == state
    assert browser.panel.title.text().startswith("caf")
