import shutil

from fashion_browser.ui import dialogs
from fashion_browser.ui.browse.sidebar import NOT_DOWNLOADED, SKIPPED
from tests.ui.browse.helpers import row_rect


def test_a_photo_in_the_cloud_is_fetched_only_when_asked_for(open_browser, photos, stranger, monkeypatch):
    (photos / "labels.csv").unlink()
    shutil.copy(stranger, photos / "cloud.jpg")
    in_cloud = {(photos / "cloud.jpg").stat().st_ino}
    monkeypatch.setattr(
        "fashion_browser.imaging.scan.is_placeholder", lambda status: status.st_ino in in_cloud
    )
    browser = open_browser(photos)
    places, asked = browser.page.sidebar.places, []
    assert (places.counts[NOT_DOWNLOADED], row_rect(places, SKIPPED), len(browser.shown)) == (1, None, 24)

    def agree(parent, title, text, accept):
        asked.append(text)
        in_cloud.clear()
        return True

    monkeypatch.setattr(dialogs, "confirm", agree)
    browser.click_row(places, NOT_DOWNLOADED)
    browser.until(lambda: photos / "cloud.jpg" in browser.shown and not row_rect(places, NOT_DOWNLOADED))
    assert "“cloud.jpg”" in asked[0]


def test_space_is_freed_after_asking(browser, photos, monkeypatch):
    browser.choose("File", "Free up space")
    assert "nothing" in browser.notices[-1].text

    monkeypatch.setattr(dialogs, "confirm", lambda *_: True)
    browser.click_row(browser.page.sidebar.places, photos)
    browser.choose("File", "Remove folder")
    assert browser.library.unused().photos == 24
    browser.choose("File", "Free up space")
    assert (browser.notices[-1].text.startswith("Freed"), browser.library.unused().photos) == (True, 0)
