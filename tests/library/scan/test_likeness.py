from itertools import pairwise

import pytest
from PIL import Image

from fashion_browser.imaging.decode import load_photo
from fashion_browser.library.scan.likeness import Likeness, likeness
from tests.library.helpers import garment
from tests.library.scan.pictures import EDITS, edited


def image(data):
    return load_photo(data).image


@pytest.mark.parametrize("how", EDITS)
def test_an_edit_is_the_same_picture_either_way_round(how):
    before = garment(3, 256)
    after = image(edited(before, how, "JPEG"))
    expected = Likeness.RECOLOURED if how == "recoloured" else Likeness.EDITED
    assert likeness(image(before), after) == likeness(after, image(before)) == expected


def test_other_garments_on_the_same_ground_are_different():
    assert not any(likeness(*map(image, pair)) for pair in pairwise(garment(seed) for seed in range(6)))


@pytest.mark.parametrize("size", [(1, 1), (300, 1), (2, 320), (60, 80)])
def test_a_picture_with_nothing_to_go_by_is_different(size):
    blank = Image.new("RGB", size, "white")
    assert not likeness(blank, blank) and not likeness(image(garment(0)), blank)
