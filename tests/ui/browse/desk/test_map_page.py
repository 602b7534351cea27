import numpy as np
from PySide6.QtCore import QPoint, Qt

from fashion_browser.demo.folders import write_demo_dataset
from fashion_browser.ui import dialogs
from fashion_browser.ui.widgets import choose
from fashion_browser.wording import label_text
from tests.ui.browse.desk.helpers import drag


def open_map(browser):
    browser.choose("View", "Map")
    return browser.page.view_stack.currentWidget()


def places(page):
    return dict(zip(page.map.table.photos.tolist(), map(tuple, page.map.positions.tolist()), strict=True))


def test_a_lassoed_region_goes_on_a_board(browser, monkeypatch):
    page = open_map(browser)
    across = np.sort(page.view.points[:, 0])
    edge = int((across[:-1] + np.diff(across) / 2)[np.diff(across).argmax()])
    left = set(page.map.table.photos[page.view.points[:, 0] < edge].tolist())
    browser.click(page.lasso)
    drag(
        browser,
        page.view,
        QPoint(1, 1),
        QPoint(edge, 1),
        QPoint(edge, page.view.height()),
        QPoint(1, page.view.height()),
    )
    monkeypatch.setattr(dialogs, "ask_text", lambda *_: "Region")
    browser.choose("Board", "Add to board", "New board")
    (board,) = browser.library.boards.all()
    assert set(browser.library.boards.photos(board.id).tolist()) == left and 0 < len(left) < 24
    assert set(page.map.table.photos[page.view.selected].tolist()) == left


def test_pieces_stay_put_through_a_filter_new_photos_and_a_restart(browser, photos):
    page = open_map(browser)
    whole = places(page)
    folder = browser.library.photos.record(next(iter(whole))).path.parent
    browser.page.sidebar.places.expandAll()
    browser.click_row(browser.page.sidebar.places, folder)
    assert places(page).items() < whole.items() and len(places(page)) == len(list(folder.iterdir()))

    browser.page.navigator.clear_filters()
    write_demo_dataset(photos / "new", 3, seed=77, height=120)
    browser.library.index()
    browser.restart()
    grown = places(browser.page.view_stack.currentWidget())
    assert len(grown) == 27 and whole.items() < grown.items()
    browser.choose("View", "Lay out the map again")
    assert not whole.items() < places(browser.page.view_stack.currentWidget()).items()


def test_the_dots_are_coloured_by_choice(browser, photos):
    page, legends = open_map(browser), {}
    for by in ("folder", "season", "colour", "category"):
        choose(page.colour_by, by)
        browser.settle()
        counts = dict(name.rsplit(" ", 1) for name, _ in page.view.legend)
        assert sum(map(int, counts.values())) == len(page.view.positions)
        legends[by] = counts.keys() - {"Other"}
    assert legends["folder"] == {path.name for path in photos.iterdir() if path.is_dir()}
    assert legends["season"] == {"Spring/Summer", "Autumn/Winter"}
    assert "Blue" in legends["colour"]
    assert set() < legends["category"] <= {label_text(record.category) for record in browser.records}

    choose(page.colour_by, "season")
    browser.restart()
    assert browser.page.view_stack.currentWidget().colour_by.currentData() == "season"


def test_a_double_click_searches_for_the_piece(browser):
    page = open_map(browser)
    at = QPoint(*page.view.points[3].round().astype(int).tolist())
    expected = page.map.table.photos[page.view.row_at(at.toPointF())]
    browser.qtbot.mouseDClick(page.view, Qt.MouseButton.LeftButton, pos=at)
    browser.settle()
    assert browser.page.navigator.state.photo == expected and browser.grid.isVisible()
