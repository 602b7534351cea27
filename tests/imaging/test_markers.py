from itertools import combinations

import numpy as np
import pytest

from fashion_browser.garments import LANDMARKS, Box
from fashion_browser.imaging.overlay import place_names

ROOM = Box(0, 0, 400, 300)


def placed(seed, letter, line):
    spots = np.random.default_rng(seed).uniform((20, 20), (380, 280), (8, 2)).tolist()
    places = place_names(
        dict(zip(LANDMARKS, spots, strict=True)),
        {name: (letter * len(name), line) for name in LANDMARKS},
        ROOM,
    )
    boxes = list(places.values())
    assert all(box.intersection(ROOM) == pytest.approx(box) for box in boxes)
    assert not any(first.intersection(second).area for first, second in combinations(boxes, 2))
    assert not any(box.x1 <= x <= box.x2 and box.y1 <= y <= box.y2 for box in boxes for x, y in spots)
    return places


@pytest.mark.parametrize(("letter", "line"), [(5, 12), (7, 15), (7.3, 20), (10, 24)])
def test_names_stay_in_view_and_clear_of_each_other_and_of_markers(letter, line):
    for seed in range(40):
        assert set(placed(seed, letter, line)) == set(LANDMARKS)


def test_a_name_that_has_no_room_is_left_out():
    assert 0 < len(placed(0, 24, 50)) < len(LANDMARKS)
