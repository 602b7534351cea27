from io import BytesIO

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from fashion_browser.errors import PhotoError
from fashion_browser.imaging.decode import load_photo
from tests.imaging.pictures import gap, picture

COLOURS = np.asarray(picture()) / 255
INKS = np.asarray(picture().convert("CMYK")) / 255
ALPHA = np.broadcast_to(np.linspace(0, 1, 60)[:, None], (80, 60, 1))
CUT_OUT = Image.fromarray(((COLOURS * ALPHA + 1 - ALPHA) * 255).round().astype(np.uint8))


def tiff(values, dtype=None, planar=False, **options):
    if dtype:
        whole = np.dtype(dtype).kind != "f"
        values = ((values * np.iinfo(dtype).max).round() if whole else values).astype(dtype)
    if planar:
        values, options = np.moveaxis(values, 2, 0), {**options, "planarconfig": "separate"}
    tifffile.imwrite(buffer := BytesIO(), values, **options)
    return buffer.getvalue()


@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize("dtype", ["u1", ">u2", "i2", "u4", "f2", "f4", "f8"])
@pytest.mark.parametrize(("space", "values"), [("rgb", COLOURS), ("separated", INKS)])
def test_any_depth_and_layout_with_alpha_or_spot_channels(space, values, dtype, planar):
    def opened(*planes, extras=()):
        stored = np.concatenate(planes, axis=2)
        return load_photo(tiff(stored, dtype, planar, photometric=space, extrasamples=extras)).image

    assert gap(opened(values), picture()) < 0.1
    assert gap(opened(values, ALPHA, ALPHA, extras=(0, 0)), picture()) < 0.1
    assert gap(opened(values, 1 - ALPHA, ALPHA, extras=(0, 2)), CUT_OUT) < 0.5
    assert gap(opened(values * ALPHA, ALPHA, extras=(1,)), CUT_OUT) < 0.5


@pytest.mark.parametrize("compression", ["lzw", "zlib", "packbits", "zstd", "jpeg", "webp", "jpeg2000"])
def test_compressions_and_tiles(compression):
    data = tiff(COLOURS, "u1", photometric="rgb", compression=compression, tile=(32, 32), bigtiff=True)
    assert gap(load_photo(data).image, picture()) < 2


def test_rarer_colour_spaces():
    grey, indexed = picture().convert("L"), picture().quantize()
    assert gap(load_photo(tiff(1 - np.asarray(grey) / 255, "u2", photometric="miniswhite")).image, grey) < 0.1
    table = np.resize(np.uint16(indexed.getpalette()), (256, 3)).T * 257
    assert (
        gap(load_photo(tiff(np.asarray(indexed), photometric="palette", colormap=table)).image, indexed) == 0
    )
    ycbcr = tiff(np.asarray(picture().convert("YCbCr")), photometric="ycbcr", subsampling=(1, 1))
    assert gap(load_photo(ycbcr).image, picture()) < 2
    lab = np.dstack(picture().convert("LAB").split()).astype(np.int32)
    deep = ((lab - [0, 128, 128]) * [257, 256, 256]).astype(np.uint16)
    assert gap(load_photo(tiff(deep, photometric="cielab")).image, picture()) < 2
    signed = tiff((COLOURS * 65535 - 32768).astype(np.int16), photometric="rgb")
    assert gap(load_photo(signed).image, picture()) < 0.1


def test_linear_light_keeps_its_dark_colours():
    primaries = [0.64, 0.33, 1, 0.3, 0.6, 1, 0.15, 0.06, 1]
    profile = imagecodecs.cms_profile("rgb", whitepoint=[0.3127, 0.329, 1], primaries=primaries, gamma=1.0)
    navy = np.full((8, 8, 3), [6 / 255 / 12.92, 9 / 255 / 12.92, 0.0319])
    image = load_photo(tiff(navy, "f4", photometric="rgb", iccprofile=profile)).image
    assert image.getpixel((0, 0)) == pytest.approx((6, 9, 50), abs=1)


def test_a_thumbnail_that_comes_first_is_passed_over():
    with tifffile.TiffWriter(buffer := BytesIO()) as file:
        file.write(np.asarray(picture((6, 8))), subfiletype=1)
        file.write(np.asarray(picture()))
    assert gap(load_photo(buffer.getvalue()).image, picture()) == 0


@pytest.mark.parametrize(("side", "words"), [(16_000, "250 megapixels"), (15_000, "2 GB")])
def test_limits_apply_before_decoding(side, words):
    buffer = BytesIO(tiff(COLOURS, "f4", photometric="rgb"))
    with tifffile.TiffFile(buffer, mode="r+b") as file:
        for name in ("ImageWidth", "ImageLength"):
            file.pages[0].tags[name].overwrite(side)
    with pytest.raises(PhotoError, match=words):
        load_photo(buffer.getvalue())
