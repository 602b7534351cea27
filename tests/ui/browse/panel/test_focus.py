import pytest
from PIL import Image
from PySide6.QtCore import Qt

from fashion_browser.library.query import Query
from tests.ui.browse.helpers import LEFT, found_by, on_screen


def test_a_click_on_a_landmark_searches_by_that_part_and_shows_it_enlarged(browser, stranger):
    browser.drop(stranger)
    view = browser.panel.view
    marker = view.markers[0]
    browser.click(view, on_screen(view, marker.x, marker.y))

    part = marker.name.partition("_")[2]
    assert (
        browser.shown == found_by(browser, Query(stranger, part=part)) != found_by(browser, Query(stranger))
    )
    assert browser.page.heading.title.text() == f"Similar {part}s"
    enlarged = browser.grid.thumbnail(0).image
    assert enlarged.width() == enlarged.height()  # The photos are 3:4.


def test_a_dragged_box_is_analysed_and_searched_alone(browser, tmp_path):
    left, right = browser.shown[2], browser.shown[15]
    pair = Image.new("RGB", (300, 200))
    pair.paste(Image.open(left))
    pair.paste(Image.open(right), (150, 0))
    pair.save(tmp_path / "pair.png")
    browser.drop(tmp_path / "pair.png")
    view = browser.panel.view

    browser.qtbot.mousePress(view, LEFT, pos=on_screen(view, 162, 8))
    browser.qtbot.mouseMove(view, on_screen(view, 298, 192))
    browser.qtbot.mouseRelease(view, LEFT, pos=on_screen(view, 298, 192))
    browser.settle()

    assert view.box == pytest.approx((162, 8, 298, 192), abs=2)
    assert all(marker.x > 145 for marker in view.markers)
    assert browser.shown[0] == right
    browser.click(browser.panel.pieces.whole)
    assert view.box is None


def test_the_slider_weighs_colour_against_cut(browser, stranger):
    browser.drop(stranger)
    orders = []
    for key, weight in ((Qt.Key.Key_Home, 0), (Qt.Key.Key_End, 1)):
        browser.qtbot.keyClick(browser.panel.focus.weight, key)
        orders.append(found_by(browser, Query(stranger, colour_weight=weight)))
        browser.until(lambda: browser.shown == orders[-1])
    assert orders[0] != orders[1]
