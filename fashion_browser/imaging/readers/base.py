"""The interface of the readers, and the EXIF helpers that they share."""

from abc import ABC, abstractmethod
from contextlib import suppress
from typing import BinaryIO, NamedTuple

from PIL import ExifTags, Image

from fashion_browser.imaging.pixels import ColourSpace

# The numbers of Photoshop's resources, which a JPEG holds too.
IPTC_RESOURCE, XMP_RESOURCE = 1028, 1060
# What turns the stored pixels upright, by EXIF orientation.
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class MetadataBlocks(NamedTuple):
    """A file's metadata, not yet parsed."""

    xmp: bytes = b""
    iptc: bytes = b""
    exif: Image.Exif | None = None  # It may read from the open file.


class PhotoReader(ABC):
    """Reads one format. Opening reads only the header, and imports the library of a rarer format."""

    size: tuple[int, int]  # As stored.
    orientation = 1
    profile: bytes | ColourSpace | None = None  # What the pixels' numbers mean, once they are loaded.

    def __init__(self, file: BinaryIO) -> None:
        self.file = file

    @abstractmethod
    def load(self, side: int | None) -> Image.Image:
        """Returns the stored pixels in a mode that `to_srgb` takes. The long side may shrink to `side`."""

    @abstractmethod
    def blocks(self) -> MetadataBlocks: ...

    def close(self) -> None:  # noqa: B027
        """Frees the decoder, and leaves the file open."""


def parse_exif(data: bytes) -> Image.Exif | None:
    with suppress(Exception):  # Damaged metadata is no reason to refuse good pixels.
        exif = Image.Exif()
        exif.load(data)
        return exif
    return None


def orientation_in(exif: Image.Exif | None) -> int:
    with suppress(Exception):
        if exif is not None and (orientation := exif.get(ExifTags.Base.Orientation)) in TURNS:
            return int(orientation)
    return 1
