from PySide6.QtCore import QDate
from PySide6.QtWidgets import QApplication, QDateEdit

from tests.ui.browse.helpers import ALT, Key


def test_filters_count_live_and_apply_inside_a_search(browser, photos, stranger):
    filters, places, everything = browser.page.sidebar.filters, browser.page.sidebar.places, browser.records
    category = everything[0].category
    browser.enter(filters.finder, category)
    promised = filters.tree.counts["categories", category]
    browser.click_row(filters.tree, ("categories", category))
    members = {record.path for record in everything if record.category == category}
    assert set(browser.shown) == members
    assert len(members) == promised == places.counts[photos]

    browser.drop(stranger)
    assert set(browser.shown) == members
    swatch = max(filters.colours.values(), key=lambda swatch: swatch.count)
    promised = swatch.count
    browser.click(swatch)
    assert len(browser.shown) == promised

    browser.choose("Search", "Clear filters")
    places.expandAll()
    browser.click_row(places, photos / "Everyday")
    assert set(browser.shown) == set((photos / "Everyday").iterdir())
    assert browser.panel.title.text() == stranger.name


def test_alt_click_leaves_photos_out_and_the_chip_turns_it_round(browser):
    tree, everything = browser.page.sidebar.filters.tree, browser.shown
    browser.library.tags.add(browser.page.results.photos.ids[:3], "sample")
    browser.context.library_changed.emit()
    browser.settle()
    browser.click_row(tree, ("tags", "sample"), ALT)
    assert (browser.shown, browser.page.heading.chips[0].label) == (everything[3:], "not sample")
    browser.click(browser.page.heading.chips[0])
    assert browser.shown == everything[:3]


def test_stars_and_dates_filter(browser):
    tree, everything = browser.page.sidebar.filters.tree, browser.shown
    for row, key in enumerate((Key.Key_2, Key.Key_5, Key.Key_3)):
        browser.click_photo(row)
        browser.press(key)
    browser.click_row(tree, ("stars", 3))
    assert (browser.shown, tree.counts["stars", 3]) == (everything[1:3], 2)

    browser.choose("Search", "Filter by date", "Date added", "Last 7 days")
    assert browser.shown == everything[1:3]
    browser.choose("Search", "Filter by date", "Date added", "Between")
    dialog = QApplication.activeModalWidget()
    for field in dialog.findChildren(QDateEdit):
        field.setDate(QDate(2001, 2, 3))
    browser.click(dialog.accept_button)
    assert (browser.shown, browser.page.heading.chips[-1].label) == ([], "added 2001-02-03 to 2001-02-03")
