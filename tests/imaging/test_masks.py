import numpy as np
import pytest
from scipy import ndimage

from fashion_browser.imaging.masks import main_patches


@pytest.mark.parametrize("density", [0.05, 0.3, 0.45, 1])
@pytest.mark.parametrize("shape", [(56, 40), (16, 56), (1, 1), (7, 3)])
def test_patches_are_those_that_scipy_finds(shape, density):
    mask = np.random.default_rng(0).random(shape) < density
    mask[0, 0] = True
    patches, _count = ndimage.label(mask, np.ones((3, 3)))
    sizes = np.bincount(patches[mask])
    expected = mask & (sizes >= 0.2 * sizes.max())[patches]
    kept, grown = main_patches(mask, 0.2)
    assert np.array_equal(kept, expected) and np.array_equal(grown, ndimage.maximum_filter(expected, 3))
