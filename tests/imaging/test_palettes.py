import numpy as np

from fashion_browser.imaging import palettes
from fashion_browser.imaging.colours import Colour, colour_distance, rgb_to_lab


def test_dark_cloth_keeps_its_family_when_packed():
    random = np.random.default_rng(0)
    labs = rgb_to_lab(random.integers(10, 60, (600, 1)) + random.integers(-5, 6, (600, 3)))
    colours = [Colour(tuple(lab.tolist())) for lab in labs]
    packed = [palettes.unpack(palettes.pack([colour]))[0] for colour in colours]
    kept = [own.family == colour.family for own, colour in zip(packed, colours, strict=True)]
    assert np.mean(kept) > 0.95  # Plain rounding keeps 0.87.
    assert colour_distance(np.array([own.lab for own in packed]), labs).max() < 6
