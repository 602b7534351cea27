import shutil
from dataclasses import replace

import pytest
from PIL import Image
from PySide6.QtCore import QPointF, Qt

from fashion_browser.garments import Box, display_name
from fashion_browser.imaging.colours import Colour
from fashion_browser.library.query import Filters, Query
from fashion_browser.ui.browse.middle.comparison import ComparisonDialog

LEFT = Qt.MouseButton.LeftButton


def found_by(browser, query, **options):
    return [
        record.path for record in browser.library.photos.records(browser.library.search(query, **options).ids)
    ]


def on_screen(view, x, y):
    return view.to_screen.map(QPointF(x, y)).toPoint()


def test_the_search_box_finds_file_and_folder_names(browser):
    photo = browser.shown[9]
    browser.enter(browser.page.search_bar.box, photo.stem)
    assert browser.shown == [photo]
    browser.enter(browser.page.search_bar.box, "autumn")
    assert {path.parent.name for path in browser.shown} == {"Autumn Winter"}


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
    browser.click(browser.panel.focus.chips["whole"])
    assert view.box is None


def test_an_outfit_offers_its_top_and_bottom(browser, stranger, monkeypatch):
    outfit, analyze = (
        {"top": Box(20, 20, 220, 150), "bottom": Box(20, 150, 220, 300)},
        browser.library.analyze,
    )
    monkeypatch.setattr(
        browser.library,
        "analyze",
        lambda photo, box: replace(analyze(photo, box), outfit={} if box else outfit),
    )
    browser.drop(stranger)
    for name, box in outfit.items():
        browser.click(browser.panel.focus.chips[name])
        assert browser.panel.view.box == box
        assert browser.shown == found_by(browser, Query(stranger, box))


def test_the_slider_weighs_colour_against_cut(browser, stranger):
    browser.drop(stranger)
    orders = []
    for key, weight in ((Qt.Key.Key_Home, 0), (Qt.Key.Key_End, 1)):
        browser.qtbot.keyClick(browser.panel.focus.weight, key)
        orders.append(found_by(browser, Query(stranger, colour_weight=weight)))
        browser.until(lambda: browser.shown == orders[-1])
    assert orders[0] != orders[1]


def test_a_swatch_or_the_colour_menu_searches_by_colour(browser):
    browser.click_photo(1)
    colour = browser.panel.photo.analysis.colours[0]
    assert browser.panel.colours.swatches[0].text() == colour.family
    browser.click(browser.panel.colours.swatches[0])
    assert browser.shown == found_by(browser, Query(colour=Colour(colour.lab)))

    browser.choose("Search", "By colour", "Blue")
    assert browser.shown == found_by(browser, Query(colour=Colour.parse("blue")))


def test_filters_count_live_and_apply_inside_a_search(browser, photos, stranger):
    filters, places, everything = browser.page.sidebar.filters, browser.page.sidebar.places, browser.records
    category = everything[0].category
    browser.enter(filters.finder, category)
    promised = filters.tree.counts["categories", category]
    browser.click_row(filters.tree, ("categories", category))
    members = {record.path for record in everything if record.category == category}
    assert set(browser.shown) == members
    assert len(members) == promised == places.counts[photos]

    browser.drop(stranger)
    assert set(browser.shown) == members
    swatch = max(filters.colours.swatches.values(), key=lambda swatch: swatch.count)
    promised = swatch.count
    browser.click(swatch)
    assert len(browser.shown) == promised

    browser.choose("Search", "Clear filters")
    places.expandAll()
    browser.click_row(places, photos / "Everyday")
    assert set(browser.shown) == set((photos / "Everyday").iterdir())
    assert browser.panel.title.text() == stranger.name


def test_clicking_a_tag_filters_by_it(browser, stranger):
    browser.drop(stranger)
    name = browser.panel.photo.analysis.tags[0].name
    browser.click(browser.tags[display_name(name)])
    assert browser.shown == found_by(browser, Query(stranger), filters=Filters(attributes=frozenset({name})))
    browser.click(browser.page.heading.chips[0])
    assert len(browser.shown) == 24


def test_why_it_matched_shows_both_heatmaps_shared_tags_and_parts(browser, stranger):
    browser.drop(stranger)
    browser.click_photo(0)
    browser.choose("Search", "Why it matched")

    dialog = browser.page.findChild(ComparisonDialog)
    analyses = [browser.library.analyze(photo) for photo in (stranger, browser.shown[0])]
    expected = browser.library.compare(*analyses)
    for view, analysis in zip(dialog.views, analyses, strict=True):
        assert view.markers == [mark for mark in analysis.landmarks if mark.visible]
    assert expected.parts
    for part, score in expected.parts.items():
        assert dialog.similarities[part].value() == max(round(100 * score), 0)
    assert all(display_name(tag) in dialog.shared.text() for tag in expected.shared_tags)
    dialog.close()


def test_duplicates_are_grouped_and_fold_in_results(open_browser, photos, stranger):
    first, second = sorted(photos.rglob("*.jpg"))[:2]
    shutil.copy(first, photos / "exact.jpg")
    Image.open(second).resize((120, 160)).save(photos / "smaller.jpg", quality=70)
    browser = open_browser(photos)

    browser.choose("View", "Duplicates")
    groups = {}
    for row, path in enumerate(browser.shown):
        groups.setdefault(browser.grid.caption(row).badges[0].text.partition("· ")[2], set()).add(path)
    assert groups == {
        "Identical": {first, photos / "exact.jpg"},
        "Near copies": {second, photos / "smaller.jpg"},
    }

    browser.drop(stranger)
    browser.choose("View", "Fold duplicates")
    badges = [badge.text for row in range(len(browser.shown)) for badge in browser.grid.caption(row).badges]
    assert (len(browser.shown), badges.count("+1 copy")) == (24, 2)
