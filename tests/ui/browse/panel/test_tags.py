from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QApplication

from fashion_browser.library.query import Filters, Query
from fashion_browser.ui import dialogs
from fashion_browser.wording import label_text
from tests.ui.browse.helpers import CONTROL, found_by, row_rect


def test_clicking_a_tag_filters_by_it(browser, stranger):
    browser.drop(stranger)
    name = browser.panel.photo.analysis.shown_attributes[0].name
    browser.click(browser.tags[label_text(name)])
    assert browser.shown == found_by(browser, Query(stranger), filters=Filters(attributes=frozenset({name})))
    browser.remove(browser.page.heading.chips[0])
    assert len(browser.shown) == 24


def test_tags_are_added_removed_and_undone_and_look_different(browser):
    browser.click_photo(0)
    predicted = list(browser.tags)
    browser.enter(browser.panel.tags.field, "<b>AW27</b> & co")
    assert [label for label, chip in browser.tags.items() if chip.strong] == ["<b>AW27</b> & co"]

    chip = browser.tags[predicted[1]]
    browser.click(chip, QPoint(chip.width() - 12, 10))
    assert predicted[1] not in browser.tags
    assert browser.panel.tags.field.hasFocus()
    browser.press(Qt.Key.Key_Z, CONTROL)
    assert set(browser.tags) == {*predicted, "<b>AW27</b> & co"}

    browser.restart()
    browser.click_row(browser.page.sidebar.filters.tree, ("tags", "<b>AW27</b> & co"))
    assert len(browser.shown) == 1


def test_a_wrong_category_is_corrected(browser):
    browser.click_photo(0)
    wrong = browser.records[0].category
    right = next(name for name in browser.model.schema.categories if name != wrong)
    browser.choose_in_menu_of(browser.tags[label_text(wrong)], "Correct")
    offered = browser.panel.tags.field.completer().popup()
    choices = offered.model()
    row = [choices.index(row, 0).data() for row in range(choices.rowCount())].index(label_text(right))
    offered.scrollTo(choices.index(row, 0))
    browser.click(offered.viewport(), offered.visualRect(choices.index(row, 0)).center())

    assert browser.tags[label_text(right)].strong
    assert label_text(wrong) not in browser.tags
    assert browser.grid.caption(0).title == label_text(right)


def test_a_whole_selection_is_tagged_at_once_with_one_undo(browser):
    browser.choose("Edit", "Select all")
    browser.choose("Edit", "Tags")
    dialog = QApplication.activeModalWidget()
    browser.enter(dialog.focusWidget(), "archive")
    assert dialog.isVisible()
    dialog.close()
    assert browser.tags["archive"].note == "24"

    browser.choose("Edit", "Undo")
    assert browser.library.photos.counts().tags == {}
    browser.choose("Edit", "Redo")
    assert browser.library.photos.counts().tags == {"archive": 24}


def test_renaming_a_tag_to_another_merges_them(browser, monkeypatch):
    ids, tree = browser.page.results.photos.ids, browser.page.sidebar.filters.tree
    browser.library.tags.add(ids[:2], "tweed")
    browser.library.tags.add(ids[1:4], "twede")
    browser.context.library_changed.emit()
    browser.settle()
    browser.click_row(tree, ("tags", "twede"))
    monkeypatch.setattr(dialogs, "ask_text", lambda *_: "tweed")
    browser.choose_in_menu_of(
        tree.viewport(), "Rename or merge", point=row_rect(tree, ("tags", "twede")).center()
    )
    assert browser.library.photos.counts().tags == {"tweed": 4}
    assert len(browser.shown) == 4  # The filter has followed.
