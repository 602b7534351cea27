"""Decodes any photo to upright sRGB on white, and makes thumbnails."""

import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import BinaryIO, NamedTuple

from PIL import Image

from fashion_browser.errors import PhotoError
from fashion_browser.files import is_database
from fashion_browser.garments import Box
from fashion_browser.imaging import formats, readers
from fashion_browser.imaging.formats import MOST_PIXELS, photo_error
from fashion_browser.imaging.jpeg_xl import JxlReader
from fashion_browser.imaging.pixels import to_srgb
from fashion_browser.imaging.readers import TURNS, PhotoReader

# This is enough for both the backbone and a thumbnail.
ANALYSIS_SIDE = 448

_READERS: dict[str | None, type[PhotoReader]] = {
    "jpeg": readers.JpegReader,
    "png": readers.PngReader,
    "heif": readers.HeifReader,
    "jxl": JxlReader,
    "psd": readers.PsdReader,
    "tiff": readers.TiffReader,
    "raw": readers.RawReader,
}
_CAUSES = {
    Image.DecompressionBombError: "too_large",
    MemoryError: "no_memory",
    ImportError: "no_reader",
    NotImplementedError: "compression",
}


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
    """Decodes a photo with a long side of at least `side`, where the file has it. None gives full size."""
    with open_photo(source) as reader:
        image = reader.load(side)
        if side and (factor := max(image.size) // side) > 1:
            image = image.reduce(factor)
        image = to_srgb(image, reader.profile)
        width, height, orientation = _upright_header(reader.size, reader.orientation)
        image = image.transpose(TURNS[orientation]) if orientation in TURNS else image.copy()
    image.info = {}  # A saved copy must not be turned or converted a second time.
    return Photo(image, width, height)


def load_for_analysis(source: Path | bytes, box: Box | None = None) -> Photo:
    """Decodes a photo large enough for the backbone to analyse it, or the box in it."""
    photo = load_photo(source)
    if box is None or photo.image.width >= photo.width:
        return photo
    side = ANALYSIS_SIDE / 2 * max(photo.width, photo.height) / max(box.width, box.height, 1)
    return load_photo(source, round(side)) if side > max(photo.image.size) else photo


def read_header(source: Path | bytes) -> PhotoHeader:
    """Returns a photo's size and orientation without decoding its pixels."""
    with _open_file(source) as file:
        if skimmed := readers.skim_jpeg(file):
            return _upright_header(*skimmed)
    with open_photo(source) as reader:
        return _upright_header(reader.size, reader.orientation)


@contextmanager
def open_photo(source: Path | bytes) -> Iterator[PhotoReader]:
    """Yields the reader for a photo's format. Any failure, in the block too, becomes a PhotoError."""
    suffix = source.suffix.lower() if isinstance(source, Path) else ""
    with _open_file(source) as file:
        start, format = b"", None
        try:
            start = file.read(formats.SIGNATURE_SIZE)
            file.seek(0)
            format = formats.format_of(start)
            if suffix in formats.RAW_SUFFIXES and format in ("tiff", None):
                format = "raw"  # Most pass for a TIFF of their tiny preview.
            with closing(_READERS.get(format, readers.PillowReader)(file)) as reader:
                if reader.size[0] * reader.size[1] > MOST_PIXELS:
                    raise photo_error("too_large")
                yield reader
        except PhotoError:
            raise
        except Exception as error:  # Decoders raise all sorts on damaged data.
            raise photo_error(_cause(error, start, format, suffix)) from error


def _upright_header(size: tuple[int, int], orientation: int) -> PhotoHeader:
    width, height = size[::-1] if orientation > 4 else size
    return PhotoHeader(width, height, orientation)


def _open_file(source: Path | bytes) -> BinaryIO:
    if isinstance(source, bytes):
        return BytesIO(source)
    try:
        if not stat.S_ISREG(source.stat().st_mode):
            raise photo_error("not_a_file")
        if is_database(source):
            raise photo_error("not_a_photo")
        return source.open("rb")
    except (FileNotFoundError, NotADirectoryError, ValueError) as error:
        raise photo_error("missing") from error
    except OSError as error:
        raise photo_error(f"unreadable:{error.errno}") from error


def _cause(error: Exception, start: bytes, format: str | None, suffix: str) -> str:
    """Returns the code that explains a decoder's exception to a user."""
    for kind, cause in _CAUSES.items():
        if isinstance(error, kind):
            return cause
    if not start:
        return f"unreadable:{error.errno}" if isinstance(error, OSError) and error.errno else "empty"
    if format:
        return "raw" if format == "raw" else "damaged"
    return "other_picture" if suffix in formats.OTHER_PICTURE_SUFFIXES else "not_a_photo"


THUMBNAIL_SIDE = 320
TYPICAL_THUMBNAIL_SIZE = 8_500  # Bytes, for phone photos; shop photos take about half.


def make_thumbnail(photo: Photo) -> bytes:
    """Returns a WebP thumbnail, which both Qt and `load_photo` read. A small photo isn't enlarged."""
    image = photo.image
    if (scale := THUMBNAIL_SIDE / max(image.size)) < 1:
        width, height = (max(round(edge * scale), 1) for edge in image.size)
        image = image.resize((width, height), Image.Resampling.BICUBIC)
    buffer = BytesIO()
    image.save(buffer, "WEBP", quality=68, method=2)
    return buffer.getvalue()
