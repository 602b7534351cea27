import numpy as np
import pytest
import tifffile
from PIL import Image

from fashion_browser.imaging.decode import load_photo, read_header
from tests.imaging.pictures import gap, picture

UPRIGHT = picture((600, 800))
STORED = UPRIGHT.transpose(Image.Transpose.ROTATE_90)


def dng(path, preview, compression=None):
    """From a camera held on its side, whose sensor sees sRGB."""
    light = (np.asarray(STORED) / 255) ** 2.2 * 65535
    rows, columns = np.indices(light.shape[:2])
    mosaic = light[rows, columns, rows % 2 + columns % 2].astype(np.uint16)
    from_xyz = [3.2406, -1.5372, -0.4986, -0.9689, 1.8758, 0.0415, 0.0557, -0.204, 1.057]
    camera = [
        (271, "s", 0, "Test"),
        (272, "s", 0, "Camera"),
        (274, "H", 1, 6),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50721, "2i", 9, [part for value in from_xyz for part in (round(value * 10_000), 10_000)]),
        (50728, "2I", 3, (1,) * 6),
    ]
    with tifffile.TiffWriter(path) as file:
        file.write(
            np.asarray(preview),
            subfiletype=1,
            subifds=1,
            extratags=camera,
            compression=compression,
            rowsperstrip=1000,
        )
        file.write(
            mosaic, photometric="cfa", extratags=[(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
        )
    return path


@pytest.mark.parametrize("compression", [None, "jpeg"])
def test_a_large_preview_serves(tmp_path, compression):
    path = dng(tmp_path / "a.dng", STORED.resize((480, 360)).convert("L").convert("RGB"), compression)
    photo = load_photo(path)
    assert read_header(path) == (photo.width, photo.height, 6) == (600, 800, 6)
    assert gap(photo.image, UPRIGHT.resize((360, 480)).convert("L")) < 2
    assert load_photo(path, None).image.size == (600, 800)


@pytest.mark.parametrize("preview", [(160, 120), (640, 360)])
def test_a_small_or_cropped_preview_means_developing(tmp_path, preview):
    photo = load_photo(dng(tmp_path / "a.dng", Image.new("RGB", preview, "green")))
    assert gap(photo.image, UPRIGHT) < 6
