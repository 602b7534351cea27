"""What every reader offers."""

from abc import ABC, abstractmethod
from contextlib import suppress
from typing import BinaryIO, NamedTuple

from PIL import ExifTags, Image

from fashion_browser.imaging.pixels import Encoding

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


class Reader(ABC):
    """Opening reads only the header. The libraries for rarer formats are imported then."""

    size: tuple[int, int]  # As stored.
    orientation = 1
    profile: bytes | Encoding | None = None  # What the pixels' numbers mean, once they are loaded.

    def __init__(self, file: BinaryIO) -> None:
        self.file = file

    @abstractmethod
    def load(self, side: int | None) -> Image.Image:
        """As stored, in a mode that `to_srgb` takes. Its long side may be reduced, but not below `side`."""

    @abstractmethod
    def blocks(self) -> MetadataBlocks: ...

    def close(self) -> None:  # noqa: B027
        """Leaves the file open."""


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
