import pytest

from fashion_browser.ui import dialogs
from tests.imaging.pdfs import Lookbook, photo
from tests.ui.browse.desk.helpers import open_board


@pytest.fixture
def browser(open_browser, tmp_path):
    browser = open_browser()
    (tmp_path / "inbox").mkdir()
    browser.library.inbox.choose_folder(tmp_path / "inbox")
    return browser


@pytest.fixture
def lookbook(tmp_path):
    book = Lookbook()
    return book.page(book.image(photo(1), jpeg=True)).page(book.image(photo(2))).save(tmp_path / "SS27.AI")


def test_a_dropped_lookbook_is_saved_only_on_a_yes_and_then_shown(browser, lookbook, tmp_path, monkeypatch):
    for answer in (False, True):
        assert not list((tmp_path / "inbox").iterdir())
        monkeypatch.setattr(dialogs, "confirm", lambda *_, answer=answer: answer)
        browser.drop(lookbook)
    browser.until(lambda: [record.analysed for record in browser.records] == [True, True])
    assert browser.shown == [tmp_path / "inbox" / "SS27" / x for x in ("SS27 p1-1.jpg", "SS27 p2-1.png")]
    assert browser.records[1].caption == "SS27.AI, page 2"


def test_on_a_board_its_pictures_join_it_and_a_damaged_one_is_named(browser, lookbook, monkeypatch):
    monkeypatch.setattr(dialogs, "confirm", lambda *_: True)
    open_board(browser, browser.library.boards.create("Mood").id)
    browser.drop(lookbook)
    browser.until(lambda: len(browser.canvas.items) == 2)
    lookbook.write_bytes(lookbook.read_bytes()[:500])
    browser.drop(lookbook)
    assert browser.notices[-1].problem and "SS27.AI is cut off or damaged" in browser.notices[-1].text
