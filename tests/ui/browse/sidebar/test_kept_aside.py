from PySide6.QtWidgets import QApplication

from fashion_browser.ui.browse.sidebar.sidebar import KEPT_ASIDE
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
