from itertools import pairwise

import numpy as np
import pytest
from PIL import Image

from fashion_browser.garments import Box
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.likeness import Likeness, align
from tests.library.helpers import garment
from tests.library.scan.pictures import CHANGES, edited


def image(data):
    return load_photo(data).image


@pytest.mark.parametrize("how", CHANGES)
def test_an_edit_is_the_same_picture_either_way_round_unless_it_is_recoloured(how):
    before = image(garment(3, 256))
    after = image(edited(garment(3, 256), how, "JPEG"))
    expected = Likeness.ALIKE if how == "recoloured" else Likeness.SAME
    assert align(before, after).likeness == align(after, before).likeness == expected


@pytest.mark.parametrize(
    ("how", "expected"),
    [
        ("retouched", (0.2, 0.1, 0.5, 0.6)),
        ("mirrored", (0.5, 0.1, 0.8, 0.6)),
        ("turned", (0.1, 0.5, 0.6, 0.8)),
        ("cropped", (0.075 / 0.825, 0.05 / 0.75, 0.375 / 0.825, 0.55 / 0.75)),
        ("padded", (0.45 / 1.5, 0.2 / 1.2, 0.75 / 1.5, 0.7 / 1.2)),
    ],
)
def test_a_box_moves_with_the_picture(how, expected):
    alignment = align(image(garment(3, 256)), image(edited(garment(3, 256), how)))
    assert alignment.box(Box(0.2, 0.1, 0.5, 0.6)) == pytest.approx(expected, abs=0.01)
    assert (alignment.moved, alignment.mirrored) == (how != "retouched", how == "mirrored")
    assert (alignment.box(Box(0, 0.85, 0.5, 1)) is None) == (how == "cropped")


def plain_garment(colour, backdrop):
    """One photograph, tinted."""
    pixels = np.asarray(image(garment(3, 256)), float)
    cloth = np.abs(pixels - pixels[0, 0]).max(axis=2, keepdims=True) > 30
    folds = pixels.mean(axis=2, keepdims=True) / 16
    return Image.fromarray(np.where(cloth, folds + colour, backdrop).astype(np.uint8))


@pytest.mark.parametrize("backdrop", [238, 255])
@pytest.mark.parametrize(
    "colours",
    [
        pytest.param([(20, 20, 20), (42, 42, 42)], id="black and charcoal"),
        pytest.param([(20, 20, 20), (110, 110, 110)], id="black and grey"),
        pytest.param([(20, 20, 20), (18, 21, 36)], id="black and navy"),
        pytest.param([(210, 210, 210), (214, 209, 194)], id="white and cream"),
    ],
)
def test_a_plain_garment_tinted_another_colour_is_only_alike(colours, backdrop):
    first, second = (plain_garment(colour, backdrop) for colour in colours)
    assert align(first, second).likeness == align(second, first).likeness == Likeness.ALIKE


def test_other_garments_on_the_same_ground_are_different():
    pairs = pairwise(image(garment(seed)) for seed in range(6))
    assert not any(align(*pair).likeness for pair in pairs)


@pytest.mark.parametrize("size", [(1, 1), (300, 1), (2, 320), (60, 80)])
def test_a_picture_with_nothing_to_go_by_is_different(size):
    blank = Image.new("RGB", size, "white")
    assert not align(blank, blank).likeness and not align(image(garment(0)), blank).likeness
