import numpy as np
import pytest
from PySide6.QtCore import QPointF, Qt

from fashion_browser.ui.browse.photo_views import SideBySide
from fashion_browser.ui.widgets import choose


def on_screen(pane, x, y):
    return complex(*(pane.to_screen.map(QPointF(x, y)) - QPointF(pane.width(), pane.height()) / 2).toTuple())


def collar(pane):
    """Its middle and its width, on the screen."""
    analysis = pane.photo.analysis
    left, right = (on_screen(pane, mark.x, mark.y) for mark in analysis.landmarks[:2])
    return (left + right) / 2, abs(right - left)


def test_photos_line_up_on_their_collars_and_zoom_together(browser):
    library = browser.library
    collared = [
        photo
        for photo in library.photos.ids().tolist()
        if all(mark.visible for mark in library.analyze(photo).landmarks[:2])
    ]
    browser.page.browse.selection.set(np.array(collared[:3]))
    browser.choose("View", "Side by side")
    cover = browser.page.findChild(SideBySide)
    first, *others = cover.panes
    assert len(others) == 2 and cover.isVisible()

    choose(cover.part, "collar")
    assert collar(first) == pytest.approx((0, first.width() / 3), abs=1)
    first.zoom_by(2, QPointF(20, 30))
    assert collar(first)[1] == pytest.approx(2 * first.width() / 3, abs=1)
    for pane in others:
        assert collar(pane) == pytest.approx(collar(first), abs=2)

    browser.press(Qt.Key.Key_Escape)
    assert browser.grid.isVisible()
