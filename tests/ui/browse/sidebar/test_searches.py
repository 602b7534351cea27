from fashion_browser.ui import dialogs
from fashion_browser.ui.browse.sidebar import SearchKey
from tests.ui.browse.helpers import row_rect


def test_a_saved_search_has_a_row_stays_current_and_can_be_deleted(browser, monkeypatch):
    ids, places = browser.page.results.photos.ids, browser.page.sidebar.places
    browser.library.tags.add(ids[:2], "linen")
    browser.context.library_changed.emit()
    browser.settle()
    browser.click_row(browser.page.sidebar.filters.tree, ("tags", "linen"))
    monkeypatch.setattr(dialogs, "ask_text", lambda parent, title, prompt, text: text.upper())
    browser.choose("Search", "Save this search")
    browser.choose("View", "All photos")
    browser.library.tags.add(ids[2:3], "linen")

    key = SearchKey(browser.library.searches.find("LINEN").id)
    browser.click_row(places, key)
    assert (browser.page.heading.title.text(), len(browser.shown), places.chosen) == ("LINEN", 3, {key})
    browser.choose_in_menu_of(places.viewport(), "Delete search", point=row_rect(places, key).center())
    assert row_rect(places, key) is None
