from PIL import Image
from PySide6.QtWidgets import QApplication

from fashion_browser.ui.browse.sidebar import KEPT_ASIDE
from tests.ui.browse.helpers import row_rect


def test_tags_that_were_kept_aside_come_back_with_one_click(browser, stranger):
    first, second = browser.records[:2]
    browser.library.tags.add([first.id, second.id], "favourite")
    for record in (first, second):
        record.path.write_bytes(stranger.read_bytes() + record.path.name.encode())
    browser.choose("File", "Look for new photos")
    places = browser.page.sidebar.places
    browser.until(lambda: places.counts.get(KEPT_ASIDE) == 2 and not browser.page.indexing.active)

    browser.click_photo(browser.shown.index(first.path))
    assert "favourite" not in browser.tags
    assert "“favourite”" in browser.panel.kept_aside.text.text()
    browser.click(browser.panel.kept_aside.give_back)
    assert ("favourite" in browser.tags, browser.panel.kept_aside.isVisible()) == (True, False)

    browser.click_row(places, KEPT_ASIDE)
    dialog = QApplication.activeModalWidget()
    assert dialog.grid.caption(0).title == second.path.name
    browser.click(dialog.dismiss)
    assert (QApplication.activeModalWidget(), row_rect(places, KEPT_ASIDE)) == (None, None)
    assert browser.library.photos.counts().tags == {"favourite": 1}


def test_one_click_gives_back_all_the_sure_ones_and_leaves_the_rest(browser):
    records = browser.records[:3]
    browser.library.tags.add([record.id for record in records], "favourite")
    (shop := records[0].path.parent / "shop").mkdir()
    for record in records[:2]:
        Image.open(record.path).save(shop / f"final {record.id}.png")
    for record in records:
        record.path.unlink()
    browser.choose("File", "Look for new photos")
    places = browser.page.sidebar.places
    browser.until(lambda: places.counts.get(KEPT_ASIDE) == 3 and not browser.page.indexing.active)

    browser.click_row(places, KEPT_ASIDE)
    dialog = QApplication.activeModalWidget()
    # The refresh after the last photo's analysis may still be throttled.
    browser.until(lambda: dialog.give_back_sure.text() == "Give back the 2 sure ones")
    browser.click(dialog.give_back_sure)
    assert browser.library.photos.counts().tags == {"favourite": 2}
    assert dialog.grid.caption(0).title.startswith(records[2].path.name)
    assert not dialog.give_back_sure.isVisible()
    dialog.accept()
