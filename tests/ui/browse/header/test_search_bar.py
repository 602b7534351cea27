def test_the_search_box_finds_file_and_folder_names(browser):
    photo = browser.shown[9]
    browser.enter(browser.page.search_bar.box, photo.stem)
    assert browser.shown == [photo]
    browser.enter(browser.page.search_bar.box, "autumn")
    assert {path.parent.name for path in browser.shown} == {"Autumn Winter"}
