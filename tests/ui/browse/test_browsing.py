import shutil

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractButton, QApplication, QWidget

from fashion_browser.library.library import Library
from fashion_browser.ui import dialogs
from fashion_browser.ui.browse.footer import folders
from fashion_browser.ui.browse.middle import results
from fashion_browser.ui.controls.error_list import ErrorList

Key = Qt.Key


def test_sorting_and_thumbnail_size(browser):
    browser.choose("View", "Sort by", "Name")
    assert browser.shown == sorted(browser.shown, key=lambda path: path.name)
    browser.choose("View", "Sort by", "Largest")
    assert browser.shown == sorted(browser.shown, key=lambda path: -path.stat().st_size)

    before = browser.grid.cell_rect(0).width()
    browser.qtbot.keyClick(browser.page.footer.size_slider, Key.Key_End)
    assert browser.grid.cell_rect(0).width() > 2 * before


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


def test_every_control_has_a_name_and_a_tab_stop(browser):
    browser.double_click_photo(0)
    browser.click_photo(0)
    controls = [
        widget
        for widget in browser.page.findChildren(QWidget)
        if widget.isVisible() and widget.isEnabled() and widget.focusPolicy() & Qt.FocusPolicy.TabFocus
    ]
    reached = set()
    for _ in range(2 * len(controls)):
        browser.qtbot.keyClick(QApplication.focusWidget(), Key.Key_Tab)
        reached.add(QApplication.focusWidget())
    assert {widget.focusProxy() or widget for widget in controls} <= reached
    assert all(w.accessibleName() or (isinstance(w, QAbstractButton) and w.text()) for w in controls)


def test_the_layout_and_last_place_come_back(browser, photos):
    browser.click_row(browser.page.sidebar.places, photos)
    browser.double_click_photo(3)
    browser.click(browser.panel.focus.chips["hem"])
    browser.grid.set_thumbnail_size(300)
    browser.panel.overlay.opacity.setValue(25)
    browser.panel.splitter.setSizes([400, 200])
    browser.grid.scroll_to(8)
    place, shown, sizes = browser.page.navigator.place, browser.shown, browser.panel.splitter.sizes()

    browser.restart()
    assert (browser.page.navigator.place, browser.shown) == (place, shown)
    assert (browser.grid.thumbnail_size, browser.grid.visible_rows.start) == (300, 8)
    assert (browser.panel.view.heatmap_opacity, browser.panel.splitter.sizes()) == (0.25, sizes)


def test_a_half_indexed_folder_shows_searches_and_resumes(open_browser, photos, stranger):
    browser = open_browser(photos / "Everyday")
    done = len(browser.shown)
    browser.page.indexing.toggle_pause()
    browser.drop(photos)
    browser.until(lambda: len(browser.shown) == 24 and browser.page.indexing.status.paused)
    assert all(browser.grid.thumbnail(row).image for row in browser.grid.visible_rows)
    browser.drop(stranger)
    assert browser.page.heading.count.text() == f"searched {done} of 24"

    browser.click(browser.page.indexing.pause_button)
    browser.until(lambda: len(browser.shown) == 24 and not browser.page.indexing.isVisible())
    assert browser.page.heading.count.text() == "searched 24 photos"


def test_a_large_folder_states_its_cost_first(open_browser, photos, monkeypatch):
    asked = []
    monkeypatch.setattr(folders, "_ASK_FROM", 20)
    monkeypatch.setattr(dialogs, "confirm", lambda parent, title, text, accept: asked.append(text))
    browser = open_browser()
    browser.drop(photos)
    assert "24 photos" in asked[0]
    assert "KB of disk" in asked[0]
    assert browser.library.folders.roots() == []


def test_skipped_files_are_listed_with_their_reasons(open_browser, photos):
    (photos / "shoot.CR2").write_bytes(b"raw")
    (photos / "empty.jpg").touch()
    browser = open_browser()
    browser.add(photos, 24)
    browser.until(lambda: "Skipped 2 files" in browser.notices[-1].text)
    browser.choose("File", "Skipped files")

    listing = browser.window.findChild(ErrorList)
    assert all(word in listing.toPlainText() for word in ("shoot.CR2", "RAW", "empty.jpg"))
    listing.window().close()


def test_an_earlier_runs_report_does_not_answer_a_new_folder(open_browser, photos):
    browser = open_browser()
    indexing = browser.page.indexing
    indexing.indexer.refresh()
    assert indexing.indexer.wait(60)  # Its report is now queued for the UI thread.
    indexing.add(photos)
    browser.until(lambda: browser.notices)
    assert [notice.text for notice in browser.notices] == ["Indexed 24 photos."]


def test_a_watched_folder_picks_up_new_and_moved_photos(browser, photos, stranger):
    browser.choose("File", "Look for new photos")
    browser.until(lambda: browser.notices)
    assert browser.notices[-1].text == "No new photos were found."
    moved = browser.records[0]
    moved.path.rename(photos / "renamed.jpg")
    shutil.copy(stranger, photos / "new.jpg")
    browser.until(lambda: {photos / "new.jpg", photos / "renamed.jpg"} <= set(browser.shown))
    assert len(browser.shown) == 25
    assert browser.records[browser.shown.index(photos / "renamed.jpg")].id == moved.id


def test_an_unplugged_folder_stays_browsable_until_it_is_located(browser, photos, monkeypatch):
    browser.quit()
    elsewhere = photos.rename(photos.with_name("elsewhere"))
    browser.start()
    browser.until(lambda: "Offline" in [badge.text for badge in browser.grid.caption(0).badges])
    browser.double_click_photo(0)
    assert browser.panel.title.text().endswith("(offline)")
    assert browser.panel.view.image is not None
    assert browser.grid.thumbnail(0).image is not None

    monkeypatch.setattr(dialogs, "choose_folder", lambda *_: elsewhere)
    browser.until(browser.page.offline.isVisible)
    browser.click(browser.page.offline.locate)
    browser.until(lambda: len(browser.shown) == 23 and all(path.exists() for path in browser.shown))
    assert not browser.page.offline.isVisible()


def test_a_last_place_that_is_gone_gives_way_to_all_photos(browser):
    browser.library.boards.create("Resort", browser.page.results.found.ids[:2])
    browser.until(lambda: browser.page.browse.outline.boards)
    (board,) = browser.page.browse.outline.boards
    browser.click_row(browser.page.sidebar.places, board)
    browser.quit()
    with Library(browser.folder) as library:
        library.boards.delete(board)
    browser.start()
    assert len(browser.shown) == 24


def test_stopped_indexing_goes_on_when_asked(open_browser, photos):
    browser = open_browser()
    browser.page.indexing.toggle_pause()
    browser.drop(photos)
    browser.until(lambda: len(browser.shown) == 24 and browser.page.indexing.status.paused)
    browser.choose("File", "Stop indexing")
    browser.until(lambda: not browser.page.indexing.isVisible())
    assert not any(record.analysed for record in browser.records)

    browser.notices[-1].action[1]()
    browser.until(lambda: browser.notices[-1].text == "Indexed 24 photos.")


def test_a_removed_folder_leaves_the_grid_and_keeps_its_files(browser, photos, monkeypatch):
    files = browser.shown
    monkeypatch.setattr(dialogs, "confirm", lambda *_: True)
    browser.click_row(browser.page.sidebar.places, photos)
    browser.choose("File", "Remove folder")
    browser.until(lambda: browser.page.results.empty.title.text() == "No photos yet")
    assert browser.shown == []
    assert all(path.exists() for path in files)
