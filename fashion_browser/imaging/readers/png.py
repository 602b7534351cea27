"""PNG, with the chunks that Pillow passes over, or finds only as it decodes."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

from PIL import PngImagePlugin

from fashion_browser.imaging.pixels.encoding import Encoding
from fashion_browser.imaging.problems import problem
from fashion_browser.imaging.readers.pillow import PillowReader
from fashion_browser.imaging.readers.reader import Blocks, orientation_in

SIGNATURE_SIZE = 8
_METADATA = (b"iTXt", b"tEXt", b"zTXt", b"eXIf")

# Photoshop lists every document that a picture was ever pasted from, which runs to many megabytes.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY = 250_000_000


def chunks(file: BinaryIO) -> Iterator[tuple[bytes, int, int]]:
    """Each one's name, and the start and length of its data, at which the file then stands."""
    place, name = SIGNATURE_SIZE, b""
    while name != b"IEND":
        file.seek(place)
        if len(header := file.read(8)) < 8:
            return
        length, name = struct.unpack(">I4s", header)
        yield name, place + 8, length
        place += length + 12


class PngReader(PillowReader):
    def __init__(self, file: BinaryIO) -> None:
        try:
            super().__init__(file)
        except ValueError as error:
            raise problem("too_much_text" if "MAX_TEXT" in str(error) else "damaged") from error
        late, after_pixels = PngImagePlugin.PngStream(file), False
        for name, start, length in chunks(file):
            after_pixels |= name == b"IDAT"
            if name == b"cICP":
                self.profile = Encoding.of_codes(*file.read(2))
            elif name in _METADATA and after_pixels:
                with suppress(OSError, ValueError, SyntaxError):
                    late.call(name, start, length)
        if late.im_info:
            self.opened.info.update(late.im_info)
            self.opened._exif = None  # Which was read without them.
            self.orientation = orientation_in(self.exif())

    def blocks(self) -> Blocks:
        usual = super().blocks()
        return Blocks(usual.xmp or self._raw_profile("xmp"), self._raw_profile("iptc"), usual.exif)

    def _raw_profile(self, name: str) -> bytes:
        """As ImageMagick and digiKam store one: its name, its length, and then hexadecimal digits."""
        with suppress(ValueError):
            return bytes.fromhex("".join(self.opened.info.get(f"Raw profile type {name}", "").split()[2:]))
        return b""
