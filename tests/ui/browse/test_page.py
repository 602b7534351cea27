from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractButton, QApplication, QWidget

from fashion_browser.library.library import Library
from tests.ui.browse.helpers import Key


def test_every_control_has_a_name_and_a_tab_stop(browser):
    browser.double_click_photo(0)
    browser.click_photo(0)
    controls = [
        widget.focusProxy() or widget
        for widget in browser.page.findChildren(QWidget)
        if widget.isVisible() and widget.isEnabled() and widget.focusPolicy() & Qt.FocusPolicy.TabFocus
    ]
    reached = set()
    for _ in range(2 * len(controls)):
        browser.qtbot.keyClick(QApplication.focusWidget(), Key.Key_Tab)
        reached.add(QApplication.focusWidget())
    assert set(controls) <= reached
    assert all(w.accessibleName() or (isinstance(w, QAbstractButton) and w.text()) for w in controls)


def test_the_layout_and_last_place_come_back(browser, photos):
    browser.click_row(browser.page.sidebar.places, photos)
    browser.double_click_photo(3)
    browser.click(browser.panel.focus.chips["hem"])
    browser.grid.set_thumbnail_size(300)
    browser.panel.overlay.opacity.setValue(25)
    browser.panel.splitter.setSizes([400, 200])
    browser.grid.scroll_to(8)
    state, shown, sizes = browser.page.navigator.state, browser.shown, browser.panel.splitter.sizes()

    browser.restart()
    assert (browser.page.navigator.state, browser.shown) == (state, shown)
    assert (browser.grid.thumbnail_size, browser.grid.visible_rows.start) == (300, 8)
    assert (browser.panel.view.heatmap_opacity, browser.panel.splitter.sizes()) == (0.25, sizes)


def test_a_last_place_that_is_gone_gives_way_to_all_photos(browser):
    browser.library.boards.create("Resort", browser.page.results.photos.ids[:2])
    browser.until(lambda: browser.page.browse.overview.boards)
    (board,) = browser.page.browse.overview.boards
    browser.click_row(browser.page.sidebar.places, board)
    browser.quit()
    with Library(browser.folder) as library:
        library.boards.delete(board)
    browser.start()
    assert len(browser.shown) == 24
