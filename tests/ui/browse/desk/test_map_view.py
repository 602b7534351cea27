import numpy as np
import pytest
from PySide6.QtCore import QPoint, QPointF, Qt

from fashion_browser.ui.browse.map import MapView
from fashion_browser.ui.thumbnails import PathSource
from tests.ui.pixels import colour_at

LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def view(qtbot, photo_folder):
    """Two tight groups of twelve, far apart."""
    view = MapView()
    qtbot.addWidget(view)
    view.resize(500, 400)
    view.show()
    places = 0.3 * np.argwhere(np.ones((6, 4))) + np.repeat([(0, 0), (30, 10)], 12, axis=0)
    view.set_points(places, PathSource(sorted(photo_folder.rglob("*.jpg"))))
    view.set_groups(np.repeat([0, 1], 12), [("first", "#ff0000"), ("second", "#0000ff")])
    yield view
    view.shut_down()


def test_dots_have_their_group_s_colour_and_become_thumbnails_up_close(view, until):
    spots = [QPointF(*view.points[row].tolist()) for row in (5, 17)]
    assert [colour_at(view, spot.toPoint()).name() for spot in spots] == ["#ff0000", "#0000ff"]
    assert not view.tiles
    view.zoom_by(20, spots[0])
    until(lambda: view.tiles and not view.loader.busy)
    view.grab()
    assert len(view.tiles) > 3 and set(view.tiles) <= set(range(12))
    assert all(view.row_at(tile.center() + QPointF(9, 9)) == row for row, tile in view.tiles.items())


def test_a_lasso_takes_what_it_goes_round_and_a_plain_drag_pans(qtbot, view):
    picked = []
    view.lassoed.connect(picked.append)
    x, y = view.points[17].astype(int).tolist()
    loop = [QPoint(x + across, y + down) for across, down in ((-30, -30), (30, -30), (30, 30), (-30, 30))]
    for keys in (Qt.KeyboardModifier.ShiftModifier, Qt.KeyboardModifier.NoModifier):
        qtbot.mousePress(view, LEFT, keys, loop[0])
        for point in loop[1:]:
            qtbot.mouseMove(view, point)
        qtbot.mouseRelease(view, LEFT, keys, loop[-1])
    assert [rows.tolist() for rows in picked] == [list(range(12, 24))]
    assert view.points[17] == pytest.approx((x, y + 60), abs=1)


@pytest.mark.parametrize("enter", [Qt.Key.Key_Return, Qt.Key.Key_Enter])
def test_either_enter_key_selects_what_is_in_view(qtbot, view, enter):
    view.zoom_by(5, QPointF(*view.points[5].tolist()))
    qtbot.keyClick(view, enter)
    assert view.selected.tolist() == list(range(12))
