"""The one decoder: any photo as upright sRGB on white."""

import stat
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, NamedTuple

import pi_heif
from PIL import ExifTags, Image, TiffImagePlugin

from fashion_browser.errors import PhotoError
from fashion_browser.garments import Box
from fashion_browser.imaging import formats
from fashion_browser.imaging.psd import as_eight_bit_psd
from fashion_browser.imaging.srgb import to_eight_bits, to_srgb

# Enough for the backbone and a thumbnail.
ANALYSIS_SIDE = 448
MOST_PIXELS = 250_000_000

# What turns the stored pixels upright, by EXIF orientation.
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

pi_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
# Pillow refuses twice its limit, before it decodes anything, and warns in between.
Image.MAX_IMAGE_PIXELS = MOST_PIXELS // 2
# Its other warnings are about odd metadata, which a user can't act on.
warnings.filterwarnings("ignore", module=r"PIL\.")


@dataclass(frozen=True)
class Photo:
    image: Image.Image  # RGB and upright, and perhaps smaller than the file's.
    width: int  # Of the upright photo at full size, which is what coordinates refer to.
    height: int


class PhotoHeader(NamedTuple):
    width: int  # Upright.
    height: int
    orientation: int  # EXIF's 1 to 8. From 5 on, the stored pixels have width and height swapped.


def load_photo(source: Path | bytes, side: int | None = ANALYSIS_SIDE) -> Photo:
    """Decode with a long side of at least `side` where the file has it; None gives full size."""
    with open_photo(source) as opened:
        width, height = opened.size
        if side and (factor := min(max(width, height) // side, width, height)) > 1:
            opened.draft(None, (width // factor, height // factor))
        opened.load()  # Which turns a TIFF upright, and clears its orientation.
        orientation = _orientation(opened)
        # Photoshop has laid its merged picture on white already; a fourth channel may be any saved selection.
        flat = (opened.format, opened.mode) == ("PSD", "RGBA")
        image = opened.convert("RGB") if flat else to_eight_bits(opened)
        if side and (factor := max(image.size) // side) > 1:
            image = image.reduce(factor)
        image = to_srgb(image, opened.info.get("icc_profile"))
        image = image.transpose(_TURNS[orientation]) if orientation in _TURNS else image.copy()
    image.info = {}  # A saved copy must not be turned or converted a second time.
    return Photo(image, height, width) if orientation > 4 else Photo(image, width, height)


def load_for_analysis(source: Path | bytes, box: Box | None = None) -> Photo:
    """A small region needs more of the file's pixels than the whole photo does."""
    photo = load_photo(source)
    if box is None or photo.image.width >= photo.width:
        return photo
    side = ANALYSIS_SIDE / 2 * max(photo.width, photo.height) / max(box.width, box.height, 1)
    return load_photo(source, round(side)) if side > max(photo.image.size) else photo


def read_header(source: Path | bytes) -> PhotoHeader:
    """Size and orientation, without decoding the pixels."""
    with open_photo(source) as opened:
        orientation = _orientation(opened)
        width, height = opened.size
        turned = orientation > 4 and not isinstance(opened, TiffImagePlugin.TiffImageFile)
    return PhotoHeader(height, width, orientation) if turned else PhotoHeader(width, height, orientation)


@contextmanager
def open_photo(source: Path | bytes) -> Iterator[Image.Image]:
    """The file as Pillow sees it. Any failure, in the block too, becomes a PhotoError."""
    with _open_file(source) as file:
        start = b""
        try:
            start = file.read(formats.SIGNATURE_SIZE)
            readable = as_eight_bit_psd(file) if start.startswith(b"8BPS") else file
            with Image.open(readable, formats=formats.DECODERS) as opened:
                yield opened
        except Image.DecompressionBombError as error:
            raise PhotoError(
                f"This photo is over the limit of {MOST_PIXELS // 10**6} megapixels; save a smaller copy."
            ) from error
        except MemoryError as error:
            raise PhotoError("This photo needs more memory than is free; save a smaller copy.") from error
        except Exception as error:  # Decoders raise all sorts on damaged data.
            raise PhotoError(_explain(error, start, source)) from error


def _open_file(source: Path | bytes) -> BinaryIO:
    if isinstance(source, bytes):
        return BytesIO(source)
    try:
        if not stat.S_ISREG(source.stat().st_mode):
            raise PhotoError("This is a folder or a device, not a photo; choose a photo file.")
        if source.suffix.lower() in formats.RAW_SUFFIXES:  # Most pass for a TIFF of their tiny preview.
            raise PhotoError(formats.RAW_REASON)
        return source.open("rb")
    except (FileNotFoundError, NotADirectoryError, ValueError) as error:
        raise PhotoError("This file doesn't exist; check its name, or plug in its drive.") from error
    except OSError as error:
        raise PhotoError(_unreadable(error)) from error


def _explain(error: Exception, start: bytes, source: Path | bytes) -> str:
    if isinstance(error, OSError) and error.errno and not start:
        return _unreadable(error)
    if not start:
        return "This file is empty; copy or download the photo again."
    if start.startswith(b"8BPS") and isinstance(error, KeyError | Image.UnidentifiedImageError):
        return "This Photoshop file is damaged, 32-bit or in the large format; save a copy as TIFF or PNG."
    if formats.has_photo_signature(start):
        return "This photo is cut off or damaged; copy or download it again."
    if isinstance(source, Path) and source.suffix.lower() in formats.OTHER_PICTURE_SUFFIXES:
        return formats.OTHER_PICTURE_REASON
    return formats.NOT_A_PHOTO_REASON


def _unreadable(error: OSError) -> str:
    return f"This file can't be read ({error.strerror}); check its permissions and its drive."


def _orientation(opened: Image.Image) -> int:
    try:
        # The base class's method, since PNG's own decodes the whole file in search of late metadata.
        orientation = Image.Image.getexif(opened).get(ExifTags.Base.Orientation)
    except Exception:  # Damaged metadata is no reason to refuse good pixels.
        return 1
    return int(orientation) if orientation in _TURNS else 1
