from tests.ui.browse.helpers import CONTROL, SHIFT, Key


def test_number_keys_give_stars_that_show_undo_and_outlast_a_restart(browser):
    ids = browser.page.results.photos.ids[:3]
    browser.click_photo(0)
    browser.click_photo(1, SHIFT)
    browser.press(Key.Key_4)
    assert browser.grid.caption(1).marks == ("star-fill",) * 4

    browser.click_photo(2)
    browser.press(Key.Key_Space)
    browser.press(Key.Key_2)
    browser.press(Key.Key_0)
    assert browser.library.stars.of(ids) == [4, 4, 0]
    browser.press(Key.Key_Z, CONTROL)
    browser.press(Key.Key_Space)
    assert browser.panel.stars.value() == 2
    browser.click(browser.panel.stars)  # The middle one.

    browser.restart()
    assert browser.library.stars.of(ids) == [4, 4, 3]


def test_a_note_stays_with_its_photo_however_the_typing_ends(browser):
    ids, field = browser.page.results.photos.ids[:3], browser.panel.note_field
    for row, text in enumerate(("3 buttons, <b>horn</b>", "for the mill")):
        browser.click_photo(row)
        field.setFocus()
        browser.qtbot.keyClicks(field, text)

    browser.restart()
    assert browser.library.notes.of(ids) == ["3 buttons, <b>horn</b>", "for the mill", ""]
    assert browser.library.stars.of(ids) == [0, 0, 0]
    browser.click_photo(0)
    assert browser.panel.note_field.toPlainText() == "3 buttons, <b>horn</b>"
