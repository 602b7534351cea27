import numpy as np
import pytest

from fashion_browser.errors import FashionBrowserError
from fashion_browser.imaging.colours import Colour, garment_colours, lab_to_rgb, rgb_to_lab
from fashion_browser.imaging.preprocess import Preprocessing

MASK = np.pad(np.ones((10, 10), np.float32), 9)


def garment_on(backdrop, *stripes):
    pixels = np.full((224, 224, 3), backdrop, np.uint8)
    for number, top in enumerate(range(64, 160, 8)):
        pixels[top : top + 8, 64:160] = stripes[number % len(stripes)]
    return garment_colours(pixels, MASK)


def test_colours_are_the_garments_and_stripes_are_not_blended():
    colours, _ = garment_on((40, 140, 70), (200, 30, 40), (245, 245, 245))
    assert sorted(colour.family for colour in colours) == ["red", "white"]
    assert [colour.share for colour in colours] == pytest.approx([0.5, 0.5], abs=0.1)


def test_histograms_follow_the_garment_not_the_backdrop():
    navy, elsewhere, red = (
        garment_on(backdrop, colour)[1]
        for backdrop, colour in [(255, (30, 40, 80)), (120, (34, 44, 84)), (255, (200, 30, 40))]
    )
    assert navy @ elsewhere > 0.95
    assert navy @ red < 0.1


def test_lab_matches_published_values_and_converts_back():
    rgb = np.array([[255, 0, 0], [0, 0, 255], [119, 119, 119]])
    np.testing.assert_allclose(
        rgb_to_lab(rgb), [[53.24, 80.09, 67.2], [32.3, 79.19, -107.86], [50, 0, 0]], atol=0.1
    )
    assert lab_to_rgb(rgb_to_lab(rgb)).tolist() == rgb.tolist()


def test_colours_are_read_as_people_type_them():
    assert [Colour.parse(text).family for text in (" Navy", "GRAY", "dark green", "#F00")] == [
        "blue",
        "grey",
        "green",
        "red",
    ]
    with pytest.raises(FashionBrowserError, match="not a colour"):
        Colour.parse("plaid")


@pytest.mark.parametrize(
    ("photo", "network"), [((3000, 4000), (160, 224)), ((900, 900), (224, 224)), ((5000, 1), (224, 64))]
)
def test_the_input_follows_the_photos_shape_in_whole_cells(photo, network):
    assert Preprocessing().input_size(*photo) == network
