import os
import struct
import zlib
from io import BytesIO

import imagecodecs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms, PngImagePlugin

from fashion_browser.errors import PhotoError
from fashion_browser.imaging.decode import (
    ANALYSIS_SIDE,
    THUMBNAIL_SIDE,
    load_photo,
    make_thumbnail,
    read_header,
)
from fashion_browser.imaging.formats import reason_for
from fashion_browser.imaging.scan import find_photos
from tests.imaging.pictures import gap, picture, psd, saved

pytestmark = pytest.mark.filterwarnings("ignore:::PIL.Image", "ignore:::PIL.TiffImagePlugin")

STORED_AS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "TIFF", "BMP", "GIF")


@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_opens_whatever_its_name_says(kind, tmp_path):
    path = tmp_path / "photo.PnG"
    path.write_bytes(saved(picture(), kind))
    assert gap(load_photo(path).image, picture()) < 3


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF"])
@pytest.mark.parametrize("orientation", STORED_AS)
def test_orientations_come_out_upright(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = saved(picture().transpose(STORED_AS[orientation]), kind, exif=exif)
    photo = load_photo(data)
    assert gap(photo.image, picture()) < 3
    assert read_header(data) == (photo.width, photo.height, orientation) == (60, 80, orientation)
    assert gap(load_photo(make_thumbnail(photo)).image, picture()) < 3
    assert gap(load_photo(saved(photo.image, "PNG")).image, picture()) < 3


@pytest.mark.parametrize(
    "options",
    [
        {"progressive": True},
        {"exif": b"Exif\0\0nonsense"},
        {"xmp": b'<x tiff:Orientation="6"/>'},
        {"icc_profile": bytes(100_000), "comment": b"\xff\xc0"},
    ],
)
def test_a_jpegs_header_agrees_with_its_pixels(options):
    data = saved(picture(), "JPEG", **options)
    assert read_header(data)[:2] == load_photo(data).image.size
    with pytest.raises(PhotoError):
        read_header(data[:30])


def test_damaged_metadata_is_ignored():
    data = saved(picture(), "JPEG", exif=b"Exif\0\0nonsense", icc_profile=b"nonsense")
    assert gap(load_photo(data).image, picture()) < 3


def test_a_plain_photo_is_exactly_as_pillow_decodes_it():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for options in ({}, {"icc_profile": profile}):
        data = saved(picture((600, 2 * ANALYSIS_SIDE - 1)), "JPEG", **options)
        assert load_photo(data).image.tobytes() == Image.open(BytesIO(data)).tobytes()


def test_a_colour_profile_is_applied():
    # sRGB with its red and blue primaries swapped, and pixels swapped to match.
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    stored = Image.merge("RGB", picture().split()[::-1])
    for kind, mode in (("JPEG", "RGB"), ("PNG", "RGBA"), ("TIFF", "RGB")):
        assert gap(load_photo(saved(stored.convert(mode), kind, icc_profile=swapped)).image, picture()) < 3


@pytest.mark.parametrize(
    ("mode", "kind"), [("CMYK", "JPEG"), ("CMYK", "TIFF"), ("LAB", "TIFF"), ("P", "PNG"), ("YCbCr", "JPEG")]
)
def test_colour_modes(mode, kind):
    stored = picture().quantize() if mode == "P" else picture().convert(mode)
    assert gap(load_photo(saved(stored, kind)).image, picture()) < 3


@pytest.mark.parametrize(
    ("dtype", "scale", "kind"),
    [
        ("<u2", 257, "PNG"),
        (">u2", 257, "TIFF"),
        ("<u2", 16, "TIFF"),
        ("<i4", 257, "TIFF"),
        ("<f4", 1 / 255, "TIFF"),
    ],
)
def test_deep_grey_is_scaled_not_clipped(dtype, scale, kind):
    grey = picture().convert("L")
    deep = Image.fromarray((np.asarray(grey, float) * scale).astype(dtype))
    assert gap(load_photo(saved(deep, kind)).image, grey) < 1.1


@pytest.mark.parametrize(
    ("mode", "kind"), [("RGBA", "PNG"), ("RGBA", "WEBP"), ("LA", "PNG"), ("RGBA", "GIF")]
)
def test_cut_outs_lie_on_white(mode, kind):
    cut_out = Image.new("RGBA", (1000, 40), (0, 0, 0, 0))
    cut_out.paste((90, 90, 90, 255), (400, 0, 600, 40))
    image = load_photo(saved(cut_out.convert(mode), kind)).image
    assert image.getpixel((0, 0)) == (255, 255, 255)
    assert image.getpixel((image.width // 2, 5)) == pytest.approx((90, 90, 90), abs=3)


@pytest.mark.parametrize("kind", ["JPEG", "BMP"])
def test_large_photos_are_decoded_small_but_keep_their_size(kind):
    data = saved(picture((1501, 2003)), kind)
    photo = load_photo(data)
    assert (photo.width, photo.height) == load_photo(data, None).image.size == (1501, 2003)
    assert ANALYSIS_SIDE <= photo.image.height < 2 * ANALYSIS_SIDE
    assert gap(photo.image, picture(photo.image.size)) < 2
    assert load_photo(make_thumbnail(photo)).image.size == (240, THUMBNAIL_SIDE)


@pytest.mark.parametrize("size", [(1, 1), (1, 5000), (5000, 2)])
def test_slivers(size):
    photo = load_photo(saved(picture(size), "JPEG"))
    assert (photo.width, photo.height) == size
    assert min(load_photo(make_thumbnail(photo)).image.size) >= 1


def png_header(width, height):
    data = saved(Image.new("L", (1, 1)), "PNG")
    chunk = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + data[33:]


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("empty.jpg", b"", "is empty"),
        ("page.jpg", b"<html>Not found</html>", "not a photo"),
        ("drawing.eps", saved(picture(), "EPS"), "can't be opened; save a copy"),
        ("drawing.jpg", saved(picture(), "EPS"), "not a photo"),
        ("camera.NEF", saved(picture(), "TIFF"), "RAW file"),
        ("vast.png", png_header(20_000, 12_501), "250 megapixels"),
        *(
            (f"half.{kind}", saved(picture(), kind)[: len(saved(picture(), kind)) * 3 // 4], "cut off")
            for kind in FORMATS
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_get_a_plain_sentence(name, data, words, tmp_path):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(PhotoError, match=words):
        load_photo(tmp_path / name)


def test_the_pixel_limit_itself_is_allowed():
    assert read_header(png_header(20_000, 12_500))[:2] == (20_000, 12_500)


def test_paths_that_are_no_file(tmp_path):
    with pytest.raises(PhotoError, match="doesn't exist"):
        load_photo(tmp_path / "gone.jpg")
    with pytest.raises(PhotoError, match="folder"):
        load_photo(tmp_path)
    if hasattr(os, "mkfifo"):
        os.mkfifo(tmp_path / "pipe.jpg")
        with pytest.raises(PhotoError, match="not a photo"):
            load_photo(tmp_path / "pipe.jpg")


SAMPLES = [saved(picture((24, 32)), kind) for kind in FORMATS]
SAMPLES += [psd(np.asarray(picture((24, 32))), packed=True), imagecodecs.jpegxl_encode(np.asarray(picture()))]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.sampled_from(SAMPLES), st.integers(0, 400), st.binary(min_size=1, max_size=2))
def test_damage_gives_a_photo_or_a_sentence(sample, place, noise):
    try:
        assert load_photo(sample[:place] + noise + sample[place + len(noise) :]).image.mode == "RGB"
    except PhotoError as error:
        assert str(error).endswith(".")


def test_real_files_of_every_kind(shared_data):
    folder = shared_data / "image-formats"
    photos = {path.name: load_photo(path) for path in find_photos(folder)}
    assert len(photos) == sum(path.is_file() and "LICENSE" not in path.name for path in folder.rglob("*"))
    for name, photo in photos.items():
        if name.startswith("Portrait"):
            assert gap(photo.image, photos["Portrait_1.jpg"].image) < 4, name
        if name.startswith("hopper") and "gray" not in name:
            assert gap(photo.image, photos["hopper.png"].image) < 8, name
    assert 30 < np.asarray(photos["Nikon_uncompressed.nef"].image).mean() < 100
    assert photos["arrow.heic"].height > photos["arrow.heic"].width
    assert photos["transparent.webp"].image.getpixel((0, 0)) == (255, 255, 255)
    assert 100 < np.asarray(photos["L_16__128x128.png"].image).mean() < 155


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_that_lacks_only_its_end_marker_is_whole(options):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 255, (64, 48, 3), np.uint8))
    data = saved(noise, "JPEG", **options)
    for ending in (b"", b"\xff", bytes(500)):
        assert load_photo(data[:-2] + ending).image == load_photo(data).image
    at_a_restart = data.rfind(b"\xff\xd1") if "restart_marker_rows" in options else -200
    for cut in (data[:-40], data[:-300] + bytes(300), data[:at_a_restart]):
        with pytest.raises(PhotoError, match="cut off"):
            load_photo(cut)


def test_a_png_with_megabytes_of_text_opens():
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", "ancestor " * 500_000, zip=True)
    assert gap(load_photo(saved(picture(), "PNG", pnginfo=text)).image, picture()) == 0


def test_a_failure_has_a_code_that_gives_its_sentence_again():
    with pytest.raises(PhotoError) as raised:
        load_photo(b"")
    assert (raised.value.code, reason_for("empty")) == ("empty", str(raised.value))
