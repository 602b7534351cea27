import base64

import pytest
from PySide6.QtCore import QMimeData, Qt, QUrl
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QApplication

from fashion_browser.garments import display_name
from fashion_browser.library.query import Query
from fashion_browser.ui import dialogs


def test_a_dropped_photo_gets_landmarks_tags_and_neighbours(open_browser, photos, stranger):
    browser = open_browser()
    assert browser.page.results.empty.title.text() == "No photos yet"
    browser.add(photos, 24)

    assert browser.drop(stranger)

    analysis, expected = browser.library.analyze(stranger), browser.library.search(Query(stranger))
    assert browser.panel.view.markers == [mark for mark in analysis.landmarks if mark.visible] != []
    assert browser.tags[analysis.categories[0].name].note == f"{analysis.categories[0].score:.0%}"
    assert {display_name(tag.name) for tag in analysis.tags} < set(browser.tags)
    assert not {"no dress", "no neckline"} & set(browser.tags)
    assert [record.id for record in browser.records] == expected.ids.tolist()
    assert browser.grid.caption(0).badges[0].text == f"{expected.scores[0]:.0%}"


def test_a_neighbour_becomes_the_query_and_back_returns(browser, stranger):
    browser.drop(stranger)
    first = browser.shown
    browser.double_click_photo(1)
    assert browser.panel.title.text() == first[1].name
    assert set(browser.shown) == set(first) - {first[1]}

    browser.click(browser.page.search_bar.back)
    assert (browser.panel.title.text(), browser.shown) == (stranger.name, first)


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


def test_the_heatmap_fades_and_each_landmark_has_a_switch(browser, stranger):
    browser.drop(stranger)
    view, overlay = browser.panel.view, browser.panel.overlay
    names, strong = [marker.name for marker in view.markers], view.grab().toImage()
    browser.qtbot.keyClick(overlay.opacity, Qt.Key.Key_Home)
    assert view.grab().toImage() != strong

    browser.choose("View", "Landmarks", display_name(names[0]).capitalize())
    assert [marker.name for marker in view.markers] == names[1:]


def test_an_unsure_model_suggests_a_box(browser, stranger, monkeypatch):
    monkeypatch.setattr("fashion_browser.inference.analysis._SURE_CATEGORY", 1.1)
    browser.drop(stranger)
    assert browser.panel.note.isVisible()
    assert "Drag a box" in browser.panel.note.text()
