from types import SimpleNamespace

import pytest
from hypothesis import given, settings, strategies

from fashion_browser.garments import Box
from fashion_browser.ui.browse.tiles import tile_window

SHARE = strategies.floats(0, 0.9)
SIDE = strategies.integers(50, 6000)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(SHARE, SHARE, SHARE, SHARE, SIDE, SIDE)
def test_a_crop_holds_all_of_its_piece_and_stays_inside_the_photo(x, y, across, down, width, height):
    piece = Box(x, y, x + across + 0.02, y + down + 0.02).clipped(1, 1)
    window = tile_window(piece, SimpleNamespace(width=width, height=height), 3 / 4)
    assert window.intersection(piece) == pytest.approx(piece)
    assert window.clipped(1, 1) == pytest.approx(window)
