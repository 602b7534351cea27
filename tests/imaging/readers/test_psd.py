from io import BytesIO

import numpy as np
import pytest
from psd_tools import PSDImage
from psd_tools.api.layers import PixelLayer
from psd_tools.psd.image_resources import ImageResource, VersionInfo

from fashion_browser.errors import PhotoError
from fashion_browser.imaging import readers
from fashion_browser.imaging.decode import load_photo
from tests.imaging.pictures import gap, picture, psd

RGB = np.asarray(picture())


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_the_merged_picture(scale, packed, large):
    def opened(planes, mode):
        return load_photo(psd(planes * scale, mode, large=large, packed=packed)).image

    assert gap(opened(RGB, 3), picture()) == 0
    assert gap(opened(np.dstack([RGB, 0 * RGB[..., 0]]), 3), picture()) == 0  # With a saved selection.
    assert gap(opened(255 - np.asarray(picture().convert("CMYK")), 4), picture()) == 0
    assert gap(opened(np.asarray(picture().convert("L")), 1), picture().convert("L")) == 0
    assert gap(opened(np.dstack(picture().convert("LAB").split()), 9), picture()) < 2
    with pytest.raises(PhotoError, match="cut off"):
        load_photo(psd(RGB * scale, large=large, packed=packed)[:-200])


def test_32_bits_are_linear_light():
    linear = (((RGB / 255 + 0.055) / 1.055) ** 2.4).astype(np.float32)
    assert gap(load_photo(psd(linear)).image, picture()) == 0


def test_what_is_transparent_is_white():
    layers, planes = (2).to_bytes(4) + (-1).to_bytes(2, signed=True), np.zeros((1, 2, 4), np.uint8)
    planes[0, 1, 3] = 255
    assert load_photo(psd(planes, layers=layers)).image.tobytes() == b"\xff\xff\xff\0\0\0"


def test_without_a_merged_picture_the_layers_are_merged_or_the_remedy_is_named(monkeypatch):
    document = PSDImage.new("RGB", (60, 80), color=255)
    PixelLayer.frompil(picture().crop((0, 0, 60, 40)), document)
    PixelLayer.frompil(picture().crop((0, 40, 60, 80)), document, top=40)
    PixelLayer.frompil(picture().rotate(180), document).visible = False
    document.image_resources[1057] = ImageResource(key=1057, data=VersionInfo(has_composite=False))
    document._record.write(buffer := BytesIO())
    assert gap(load_photo(buffer.getvalue()).image, picture()) == 0
    monkeypatch.setattr(readers, "_MOST_MERGED_PIXELS", 100)
    with pytest.raises(PhotoError, match="Maximize Compatibility"):
        load_photo(buffer.getvalue())
