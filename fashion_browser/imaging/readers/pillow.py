"""Reads the formats that Pillow decodes, and mends what it misses in JPEG, PNG, HEIC and AVIF."""

import struct
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from io import SEEK_END, BytesIO
from typing import BinaryIO

from PIL import Image, PngImagePlugin

from fashion_browser.imaging.formats import MOST_PIXELS, photo_error
from fashion_browser.imaging.pixels import ColourSpace, to_eight_bits
from fashion_browser.imaging.readers.base import (
    IPTC_RESOURCE,
    MetadataBlocks,
    PhotoReader,
    orientation_in,
    parse_exif,
)

# Pillow refuses twice its limit, before it decodes anything, and warns in between.
Image.MAX_IMAGE_PIXELS = MOST_PIXELS // 2
# Its other warnings are about odd metadata, which a user can't act on.
warnings.filterwarnings("ignore", module=r"PIL\.")


class PillowReader(PhotoReader):
    # The only decoders that may run. JPEG covers MPO.
    decoders: tuple[str, ...] = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "AVIF")

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self.opened = Image.open(file, formats=self.decoders)
        self.size, self.profile = self.opened.size, self.opened.info.get("icc_profile")
        self.orientation = orientation_in(self.exif())

    def load(self, side: int | None) -> Image.Image:
        width, height = self.size
        if side and (factor := min(max(width, height) // side, width, height)) > 1:
            self.opened.draft(None, (width // factor, height // factor))
        self.opened.load()
        return to_eight_bits(self.opened)

    def blocks(self) -> MetadataBlocks:
        xmp = self.opened.info.get("xmp") or b""
        iptc = self.opened.info.get("photoshop", {}).get(IPTC_RESOURCE, b"")
        return MetadataBlocks(xmp.encode() if isinstance(xmp, str) else xmp, iptc, self.exif())

    def exif(self) -> Image.Exif | None:
        with suppress(Exception):  # Damaged metadata is no reason to refuse good pixels.
            # The base class's method, since PNG's own decodes the whole file in search of late metadata.
            return Image.Image.getexif(self.opened)
        return None


_PADDING = 16  # A download that stopped may be filled up with zeros.
_END = b"\xff\xd9"
_RESTARTS = [bytes([0xFF, marker]) for marker in range(0xD0, 0xD8)]


class JpegReader(PillowReader):
    """Also reads a JPEG that lacks only its end marker."""

    def load(self, side: int | None) -> Image.Image:
        self.file.seek(-_PADDING, SEEK_END)
        if any(self.file.read()):
            with suppress(OSError):
                return super().load(side)
        # Whatever follows a whole picture leaves it as it is; a cut one takes it for its own data.
        first, second = (self._ended_with(filler, side) for filler in (b"\x55" * 64, b"\x2e\x91" * 32))
        if first != second:
            raise photo_error("damaged")
        return first

    def _ended_with(self, filler: bytes, side: int | None) -> Image.Image:
        """Decodes the file with filler and an end marker appended."""
        self.file.seek(0)
        data = self.file.read()
        data = data[: len(data.rstrip(b"\0")) + 2]
        data += b"\0" * data.endswith(b"\xff") + filler + filler.join(_RESTARTS) + filler + _END
        return PillowReader(BytesIO(data)).load(side).copy()


_FRAMES, _APP1, _SCAN = (0xFFC0, 0xFFC1, 0xFFC2), 0xFFE1, 0xFFDA
_OTHER_SEGMENTS = frozenset({0xFFC4, 0xFFDB, 0xFFDD, 0xFFFE, *range(0xFFE0, 0xFFF0)})


def skim_jpeg(file: BinaryIO) -> tuple[tuple[int, int], int] | None:
    """Returns an ordinary JPEG's stored size and orientation, or None for any other file.

    A dataset needs them for every photo, and Pillow takes several times as long to open one.
    """
    size, exif = None, b""
    with suppress(struct.error, OSError):
        is_jpeg = file.read(2) == b"\xff\xd8"
        while is_jpeg:
            marker, length = struct.unpack(">HH", file.read(4))
            if marker == _SCAN and size and 0 < size[0] * size[1] <= MOST_PIXELS:
                return size, orientation_in(parse_exif(exif)) if exif else 1
            data = file.read(max(length - 2, 0))
            if marker in _FRAMES and data[:1] == b"\x08":
                size = struct.unpack_from(">xHH", data)[::-1]
            elif marker == _APP1 and data.startswith(b"Exif\0\0") and not exif:
                exif = data
            elif marker not in _OTHER_SEGMENTS or data.startswith(b"Exif") or b"tiff:Orientation" in data:
                break
    return None


PNG_SIGNATURE_SIZE = 8
_METADATA = (b"iTXt", b"tEXt", b"zTXt", b"eXIf")

# Photoshop lists every document that a picture was ever pasted from, which runs to many megabytes.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY = 250_000_000


def png_chunks(file: BinaryIO) -> Iterator[tuple[bytes, int, int]]:
    """Yields each chunk's name, and the start and length of its data, at which the file then stands."""
    place, name = PNG_SIGNATURE_SIZE, b""
    while name != b"IEND":
        file.seek(place)
        if len(header := file.read(8)) < 8:
            return
        length, name = struct.unpack(">I4s", header)
        yield name, place + 8, length
        place += length + 12


class PngReader(PillowReader):
    """Also reads the chunks that Pillow passes over, or finds only as it decodes."""

    def __init__(self, file: BinaryIO) -> None:
        try:
            super().__init__(file)
        except ValueError as error:
            raise photo_error("too_much_text" if "MAX_TEXT" in str(error) else "damaged") from error
        late, after_pixels = PngImagePlugin.PngStream(file), False
        for name, start, length in png_chunks(file):
            after_pixels |= name == b"IDAT"
            if name == b"cICP":
                self.profile = ColourSpace.of_codes(*file.read(2))
            elif name in _METADATA and after_pixels:
                with suppress(OSError, ValueError, SyntaxError):
                    late.call(name, start, length)
        if late.im_info:
            self.opened.info.update(late.im_info)
            self.opened._exif = None  # The cached EXIF was read without these chunks.
            self.orientation = orientation_in(self.exif())

    def blocks(self) -> MetadataBlocks:
        usual = super().blocks()
        return MetadataBlocks(usual.xmp or self._raw_profile("xmp"), self._raw_profile("iptc"), usual.exif)

    def _raw_profile(self, name: str) -> bytes:
        """Returns a block as ImageMagick and digiKam store it: a name, a length, and hexadecimal digits."""
        with suppress(ValueError):
            return bytes.fromhex("".join(self.opened.info.get(f"Raw profile type {name}", "").split()[2:]))
        return b""


class HeifReader(PillowReader):
    """Reads HEIC and AVIF, which may name their colour space by code rather than by profile."""

    def __init__(self, file: BinaryIO) -> None:
        try:
            super().__init__(file)
        except Image.UnidentifiedImageError:  # Then it is no AVIF.
            self.decoders = (_heic_decoder(),)
            super().__init__(file)

    def load(self, side: int | None) -> Image.Image:
        image = super().load(side)
        codes = self.opened.info.get("nclx_profile")
        if self.opened.format == "AVIF":  # Pillow doesn't tell; libheif reads the same boxes.
            with suppress(Exception):
                import pi_heif

                self.file.seek(0)
                codes = pi_heif.open_heif(self.file.read()).info.get("nclx_profile")
        if codes and not self.profile:
            self.profile = ColourSpace.of_codes(codes["color_primaries"], codes["transfer_characteristics"])
        return image


@cache
def _heic_decoder() -> str:
    import pi_heif  # It isn't built for Windows on ARM.

    pi_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
    return "HEIF"
