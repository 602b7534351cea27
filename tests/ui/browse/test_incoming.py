import base64

import pytest
from PySide6.QtCore import QMimeData, Qt, QUrl
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication

from fashion_browser.ui import dialogs


@pytest.mark.parametrize("way", ["image", "file bytes", "data address", "paste", "open"])
def test_every_way_in_finds_the_same_photo(browser, way, monkeypatch):
    photo, mime = browser.shown[7], QMimeData()
    outside = browser.folder.parent / "outside.jpg"
    outside.write_bytes(photo.read_bytes())
    mime.setUrls([QUrl("https://shop.example/dress.jpg")])
    if way == "image":
        mime.setImageData(QImage(str(photo)))
    elif way == "file bytes":
        mime.setData("application/octet-stream", photo.read_bytes())
    elif way == "data address":
        mime.setUrls([QUrl(f"data:image/jpeg;base64,{base64.b64encode(photo.read_bytes()).decode()}")])

    if way == "paste":
        QApplication.clipboard().setImage(QImage(str(photo)))
        browser.page.search_bar.box.setFocus()
        browser.press(Qt.Key.Key_V, Qt.KeyboardModifier.ControlModifier)
        QApplication.clipboard().clear()
    elif way == "open":
        monkeypatch.setattr(dialogs, "choose_file", lambda *_: outside)
        browser.choose("File", "Open a photo")
    else:
        browser.drop(mime)
    assert browser.shown[0] == photo


def test_what_is_no_photo_gets_a_sentence_and_changes_nothing(browser, stranger, tmp_path):
    browser.drop(stranger)
    before = browser.shown
    (tmp_path / "notes.jpg").write_text("Not a photo at all.")
    link = QMimeData()
    link.setUrls([QUrl("https://shop.example/dress.jpg")])

    for dropped, cause in ((tmp_path / "notes.jpg", "not a photo"), (link, "Copy image")):
        browser.drop(dropped)
        assert cause in browser.notices[-1].text
        assert (browser.panel.title.text(), browser.shown) == (stranger.name, before)
