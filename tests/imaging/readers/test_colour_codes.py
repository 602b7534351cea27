"""Formats that name their colour space by code: AVIF, as HEIC does, PNG and JPEG XL."""

import struct

import imagecodecs
import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from fashion_browser.errors import PhotoError
from fashion_browser.imaging.decode import load_photo, read_header
from tests.imaging.pictures import gap, picture, saved

RED = (200, 40, 60)
LIGHT = ((np.array(RED) / 255 + 0.055) / 1.055) ** 2.4
IN_P3 = np.array([[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]]) @ LIGHT
IN_2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.088, 0.8956]]) @ LIGHT


def pq(light):
    power = (light * 203 / 10_000) ** 0.1593
    return ((0.8359 + 18.8516 * power) / (1 + 18.6875 * power)) ** 78.84375


def hlg(light):
    shown = light * 203 / 1000
    scene = shown * (shown @ [0.2627, 0.678, 0.0593]) ** (-0.2 / 1.2)
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), 0.1788 * np.log(abs(12 * scene - 0.2847)) + 0.5599)


@pytest.mark.parametrize(
    ("primaries", "transfer", "stored"),
    [
        (12, 13, 1.055 * IN_P3 ** (1 / 2.4) - 0.055),
        (9, 16, pq(IN_2020)),
        (9, 18, hlg(IN_2020)),
        (2, 2, np.array(RED) / 255),
    ],
)
def test_wide_gamut_and_hdr_show_their_true_colour(primaries, transfer, stored):
    pixels = np.full((16, 16, 3), stored)
    deep = (pixels * 1023).round().astype(np.uint16)
    avif = imagecodecs.avif_encode(
        deep, 95, bitspersample=10, primaries=primaries, transfer=transfer, matrix=6
    )
    (chunks := PngImagePlugin.PngInfo()).add(b"cICP", bytes([primaries, transfer, 0, 1]))
    png = saved(Image.fromarray((pixels * 255).round().astype(np.uint8)), "PNG", pnginfo=chunks)
    for data in (bytes(avif), png):
        assert load_photo(data).image.getpixel((8, 8)) == pytest.approx(RED, abs=6)


@pytest.mark.parametrize("options", [{"lossless": True}, {"distance": 0.5, "usecontainer": True}])
@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L"])
def test_jpeg_xl(mode, options):
    image = picture((61, 83)).convert(mode)
    linear = ((np.asarray(image) / 255 + 0.055) / 1.055) ** 2.4  # As the encoder takes deep pictures to be.
    deep = [((linear * (2**bits - 1)).round().astype(np.uint16), bits) for bits in (12, 16)]
    for values, bits in ((np.asarray(image), 8), *deep):
        data = bytes(imagecodecs.jpegxl_encode(values, effort=1, bitspersample=bits, **options))
        assert read_header(data) == (61, 83, 1)
        assert gap(load_photo(data).image, image) < 2
    with pytest.raises(PhotoError, match="cut off"):
        load_photo(data[: len(data) // 2])


def test_a_jpeg_repacked_as_jpeg_xl_stays_upright():
    exif = Image.Exif()
    exif[0x0112] = 6
    jpeg = saved(picture().transpose(Image.Transpose.ROTATE_90), "JPEG", exif=exif)
    assert load_photo(bytes(imagecodecs.jpegxl_encode_jpeg(jpeg))) == load_photo(jpeg)


def test_a_vast_jpeg_xl_is_refused_by_its_header():
    size = 2 << 1 | 19_999 << 3 | 1 << 21 | 1 << 24  # 20,000 high, square, and all else as usual.
    with pytest.raises(PhotoError, match="250 megapixels"):
        load_photo(b"\xff\x0a" + struct.pack("<Q", size))
