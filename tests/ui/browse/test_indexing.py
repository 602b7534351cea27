import shutil

from fashion_browser.ui.dialogs import ErrorList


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
