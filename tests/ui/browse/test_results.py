import shutil

from PIL import Image
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSlider

from fashion_browser.ui.browse import results
from fashion_browser.ui.browse.photo_views import MatchDialog
from fashion_browser.wording import label_text
from tests.ui.browse.helpers import Key, similarities


def test_sorting_and_thumbnail_size(browser):
    browser.choose("View", "Sort by", "Name")
    assert browser.shown == sorted(browser.shown, key=lambda path: path.name)
    browser.choose("View", "Sort by", "Largest")
    assert browser.shown == sorted(browser.shown, key=lambda path: -path.stat().st_size)

    browser.choose("View", "Sort by", "Least sure")
    scores = [int(browser.grid.caption(row).badges[0].text.rstrip("%")) for row in range(8)]
    assert scores == sorted(scores)

    before = browser.grid.cell_rect(0).width()
    browser.qtbot.keyClick(browser.page.footer.findChild(QSlider), Key.Key_End)
    assert browser.grid.cell_rect(0).width() > 2 * before


def test_back_returns_to_a_row_past_the_first_results(browser, stranger, monkeypatch):
    monkeypatch.setattr(results, "_FIRST_RESULTS", 12)
    browser.grid.set_thumbnail_size(300)
    browser.drop(stranger)
    for _ in range(2):  # The first reaches the end, which fetches more.
        browser.grid.scroll_to(12)
        browser.settle()
    assert browser.grid.visible_rows.start == 12
    browser.drop(browser.shown[12])
    browser.click(browser.page.search_bar.back)
    assert browser.grid.visible_rows.start == 12


def test_the_keyboard_previews_searches_and_goes_back(browser):
    photos, preview = browser.shown, browser.page.preview
    browser.press(Key.Key_F, Qt.KeyboardModifier.ControlModifier)
    for key in (Key.Key_Down, Key.Key_Right, Key.Key_Space, Key.Key_Right):
        browser.press(key)
    assert preview.isVisible()
    assert preview.title.text().startswith(photos[2].name)

    for key in (Key.Key_Space, Key.Key_Return):
        browser.press(key)
    assert not preview.isVisible()
    assert browser.page.heading.title.text() == "Similar garments"
    browser.press(Key.Key_Left, Qt.KeyboardModifier.AltModifier)
    assert browser.shown == photos


def test_why_it_matched_shows_both_heatmaps_shared_tags_and_parts(browser, stranger):
    browser.drop(stranger)
    browser.click_photo(0)
    browser.choose("Search", "Why it matched")

    dialog = browser.page.findChild(MatchDialog)
    analyses = [browser.library.analyze(photo) for photo in (stranger, browser.shown[0])]
    expected = browser.library.compare(*analyses)
    for view, analysis in zip(dialog.views, analyses, strict=True):
        assert view.markers == [mark for mark in analysis.landmarks if mark.visible]
    assert expected.parts
    for part, score in expected.parts.items():
        assert similarities(dialog)[part] == max(round(100 * score), 0)
    assert all(label_text(tag) in dialog.shared.text() for tag in expected.shared_tags)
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


def test_a_neighbour_becomes_the_query_and_back_returns(browser, stranger):
    browser.drop(stranger)
    first = browser.shown
    browser.double_click_photo(1)
    assert browser.panel.title.text() == first[1].name
    assert set(browser.shown) == set(first) - {first[1]}

    browser.click(browser.page.search_bar.back)
    assert (browser.panel.title.text(), browser.shown) == (stranger.name, first)
