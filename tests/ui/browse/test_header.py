def test_the_search_box_finds_file_and_folder_names(browser):
    photo = browser.shown[9]
    browser.enter(browser.page.search_bar.box, photo.stem)
    assert browser.shown == [photo]
    browser.enter(browser.page.search_bar.box, "autumn")
    assert {path.parent.name for path in browser.shown} == {"Autumn Winter"}


def test_the_words_show_as_chips_that_are_turned_round_and_removed(browser):
    bar = browser.page.search_bar
    browser.enter(bar.box, "mustard skirt, not floral")
    assert [(chip.label, chip.excluded) for chip in bar.chips] == [
        ("mustard", False),
        ("skirt", False),
        ("not floral", True),
    ]

    browser.click(bar.chips[0])
    browser.remove(bar.chips[2])
    assert [chip.label for chip in bar.chips] == ["not mustard", "skirt"]
    assert bar.box.text() == browser.page.navigator.state.words != "mustard skirt, not floral"
    browser.enter(bar.box, "for a wedding")
    assert bar.chips == []
