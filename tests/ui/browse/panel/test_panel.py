from PySide6.QtCore import Qt

from fashion_browser.garments import display_name
from fashion_browser.imaging.colours import Colour
from fashion_browser.library.query import Query
from fashion_browser.wording import colour_text, label_text
from tests.ui.browse.helpers import found_by


def test_a_dropped_photo_gets_landmarks_tags_and_neighbours(open_browser, photos, stranger):
    browser = open_browser()
    assert browser.page.results.empty.title.text() == "No photos yet"
    browser.add(photos, 24)

    assert browser.drop(stranger)

    analysis, expected = browser.library.analyze(stranger), browser.library.search(Query(stranger))
    assert browser.panel.view.markers == [mark for mark in analysis.landmarks if mark.visible] != []
    assert browser.tags[label_text(analysis.categories[0].name)].note == f"{analysis.categories[0].score:.0%}"
    assert {label_text(tag.name) for tag in analysis.shown_attributes} < set(browser.tags)
    assert not {"no dress", "no neckline"} & set(browser.tags)
    assert [record.id for record in browser.records] == expected.ids.tolist()
    assert browser.grid.caption(0).badges[0].text == f"{expected.scores[0]:.0%}"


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
    assert browser.panel.status.isVisible()
    assert "Drag a box" in browser.panel.status.text()


def test_a_swatch_or_the_colour_menu_searches_by_colour(browser):
    browser.click_photo(1)
    colour = browser.panel.photo.analysis.colours[0]
    assert browser.panel.colours.swatches[0].text() == colour_text(colour.name)
    browser.click(browser.panel.colours.swatches[0])
    assert browser.shown == found_by(browser, Query(colour=Colour(colour.lab)))

    browser.choose("Search", "By colour", "Blue")
    assert browser.shown == found_by(browser, Query(colour=Colour.parse("blue")))
