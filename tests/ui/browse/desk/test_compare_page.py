from PySide6.QtCore import Qt

from fashion_browser.ui import dialogs


def compare(browser, *keys):
    browser.choose("View", "Compare")
    page = browser.page.view_stack.currentWidget()
    for box, key in zip(page.choices, keys, strict=True):
        box.setCurrentIndex(box.findData(key))
        box.activated.emit(box.currentIndex())
        browser.settle()
    return page


def test_two_folders_are_compared_and_a_bar_opens_its_photos(browser, photos, tmp_path, monkeypatch):
    first, second = photos / "Everyday", photos / "Spring Summer"
    browser.library.tags.add(
        dresses := [browser.library.photos.find(path) for path in second.iterdir()], "Dress"
    )
    page = compare(browser, f"folder:{first}", f"folder:{second}")
    assert [side.photos for side in page.sheet.comparison.sides] == [
        len(list(one.iterdir())) for one in (first, second)
    ]

    monkeypatch.setattr(dialogs, "choose_save_path", lambda *_: tmp_path / "seasons.pdf")
    browser.click(page.export_button)
    assert (tmp_path / "seasons.pdf").read_bytes().startswith(b"%PDF")

    bar = next(
        area for area, link in page.sheet.links if link.text.startswith("Dress") and second.name in link.text
    )
    browser.click(page.sheet, bar.center().toPoint())
    assert browser.grid.isVisible() and {record.id for record in browser.records} == set(dresses)

    browser.page.navigator.back()
    browser.until(lambda: not browser.context.busy)
    with browser.qtbot.waitSignal(page.sheet.opened):
        for key in (Qt.Key.Key_Down, Qt.Key.Key_Enter):
            browser.qtbot.keyClick(page.sheet, key)

    browser.page.navigator.back()
    browser.restart()
    assert browser.page.view_stack.currentWidget().sheet.comparison.title == "Everyday against Spring Summer"


def test_an_empty_board_says_what_to_do(browser, photos):
    browser.library.boards.create("Nothing yet")
    page = compare(browser, "board:Nothing yet", f"folder:{photos}")
    assert page.empty.isVisible() and "“Nothing yet” has no analysed photos" in page.empty.text.text()
    assert not page.export_button.isEnabled()
