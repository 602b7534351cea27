from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageColor

from fashion_browser.garments import LANDMARKS, Box
from fashion_browser.imaging.decode import Photo
from fashion_browser.imaging.overlay import LANDMARK_COLOURS, draw_overlay
from fashion_browser.inference.analysis import Landmark

PHOTO = Photo(Image.new("RGB", (100, 200)), 400, 800)


def one_hot_collar(garment=True, visible=True):
    """Heat in the cell centred on (225, 325), and its marker well away from there."""
    heatmaps = np.zeros((8, 8, 4), np.uint8)
    heatmaps[0, 2, 2] = 255
    marks = [Landmark(name, 50, 700, 1, visible and name == "left_collar") for name in LANDMARKS]
    return SimpleNamespace(garment=garment, crop=Box(100, 200, 300, 600), heatmaps=heatmaps, landmarks=marks)


def test_heat_and_markers_land_where_the_analysis_says():
    picture = draw_overlay(PHOTO, one_hot_collar(), side=400)
    assert picture.size == (200, 400)
    assert picture.getpixel((25, 350)) == ImageColor.getrgb(LANDMARK_COLOURS["left_collar"])
    heat = np.asarray(picture, float)[110:290, 60:145, 0]
    rows, columns = np.indices(heat.shape) + 0.5
    centre = 60 + np.average(columns, weights=heat), 110 + np.average(rows, weights=heat)
    assert centre == pytest.approx((225 / 2, 325 / 2), abs=0.5)


@pytest.mark.parametrize(
    ("analysis", "hidden"),
    [
        (one_hot_collar(), ["left_collar"]),
        (one_hot_collar(garment=False), []),
        (one_hot_collar(visible=False), []),
    ],
)
def test_absent_and_switched_off_landmarks_are_not_drawn(analysis, hidden):
    pixels = np.asarray(draw_overlay(PHOTO, analysis, hidden=hidden, side=400))
    assert not pixels[110:290, 60:145].any()
    assert not pixels[310:].any()
