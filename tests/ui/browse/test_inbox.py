import pytest
from PySide6.QtCore import QMimeData, QUrl

from fashion_browser.ui import dialogs
from tests.ui.browse.helpers import row_rect


def from_a_browser(photo):
    mime = QMimeData()
    mime.setUrls([QUrl("https://shop.example/red-dress.jpg")])
    mime.setData("application/octet-stream", photo.read_bytes())
    return mime


@pytest.fixture
def inbox(browser, tmp_path, monkeypatch):
    (tmp_path / "inbox").mkdir()
    monkeypatch.setattr(dialogs, "choose_folder", lambda *_: tmp_path / "inbox")
    browser.choose("File", "Choose the inbox")
    return tmp_path / "inbox"


def test_a_browser_s_picture_is_kept_with_one_click_and_its_address(browser, inbox, stranger):
    browser.drop(from_a_browser(stranger))
    assert list(inbox.iterdir()) == []
    browser.click(browser.panel.keep)

    (kept,) = inbox.iterdir()
    assert kept.read_bytes() == stranger.read_bytes()
    assert (browser.panel.title.text(), browser.panel.keep.isVisible()) == (kept.name, False)
    assert browser.panel.address.text() == "https://shop.example/red-dress.jpg"
    browser.until(lambda: browser.library.photos.record(browser.library.photos.find(kept)).analysed)


def test_what_is_dropped_on_a_board_is_kept_unless_the_library_has_it(browser, inbox, stranger):
    board, places, own = (
        browser.library.boards.create("Resort"),
        browser.page.sidebar.places,
        browser.shown[3],
    )
    browser.context.library_changed.emit()
    browser.settle()
    for dropped in (own, from_a_browser(stranger)):
        browser.drop(dropped, places.viewport(), row_rect(places, board.id).center())

    on_board = browser.library.photos.records(browser.library.boards.photos(board.id))
    assert [record.path for record in on_board] == [own, *inbox.iterdir()]
    assert not browser.page.navigator.state.is_search
