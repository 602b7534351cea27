from fashion_browser.ui import dialogs
from fashion_browser.ui.browse import indexing


def test_a_large_folder_states_its_cost_first(open_browser, photos, monkeypatch):
    asked = []
    monkeypatch.setattr(indexing, "_CONFIRM_FROM", 20)
    monkeypatch.setattr(dialogs, "confirm", lambda parent, title, text, accept: asked.append(text))
    browser = open_browser()
    browser.drop(photos)
    assert "24 photos" in asked[0]
    assert "KB of disk" in asked[0]
    assert browser.library.folders.roots() == []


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


def test_a_removed_folder_leaves_the_grid_and_keeps_its_files(browser, photos, monkeypatch):
    files = browser.shown
    monkeypatch.setattr(dialogs, "confirm", lambda *_: True)
    browser.click_row(browser.page.sidebar.places, photos)
    browser.choose("File", "Remove folder")
    browser.until(lambda: browser.page.results.empty.title.text() == "No photos yet")
    assert browser.shown == []
    assert all(path.exists() for path in files)
