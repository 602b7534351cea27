from PySide6.QtCore import Qt

from fashion_browser.ui import dialogs


def test_a_tag_is_taught_from_the_keyboard(browser, monkeypatch):
    monkeypatch.setattr(dialogs, "ask_text", lambda *arguments: "boho")
    browser.grid.select([0, 1])
    browser.choose("Edit", "Find more like these")
    view, library = browser.page.view_stack.built["teach"], browser.library
    first = [guess.photo for guess in view.guesses]
    assert len(first) == 12 and view.grid.hasFocus() and "2 yes, 0 no" in view.tally.text()

    for key in [Qt.Key.Key_Y] * 3 + [Qt.Key.Key_N] * 9:
        browser.press(key)
    second = [guess.photo for guess in view.guesses]
    assert len(second) == 10 and not set(first) & set(second) and "5 yes, 9 no" in view.tally.text()
    browser.press(Qt.Key.Key_Y)
    browser.press(Qt.Key.Key_Return)
    assert view.guesses == []  # Those passed over aren't asked about again.

    browser.click(view.done)
    browser.until(lambda: library.teaching.names() == ["boho"] and not library.teaching.is_outdated())
    shown = {record.id for record in browser.records}
    assert browser.grid.isVisible() and {*first[:3], second[0]} <= shown and not shown & set(first[3:])
