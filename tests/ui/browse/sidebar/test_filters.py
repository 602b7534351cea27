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
    swatch = max(filters.colours.swatches.values(), key=lambda swatch: swatch.count)
    promised = swatch.count
    browser.click(swatch)
    assert len(browser.shown) == promised

    browser.choose("Search", "Clear filters")
    places.expandAll()
    browser.click_row(places, photos / "Everyday")
    assert set(browser.shown) == set((photos / "Everyday").iterdir())
    assert browser.panel.title.text() == stranger.name
