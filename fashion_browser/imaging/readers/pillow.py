"""The formats that Pillow reads."""

import warnings
from contextlib import suppress
from typing import BinaryIO

from PIL import Image

from fashion_browser.imaging.pixels.srgb import to_eight_bits
from fashion_browser.imaging.problems import MOST_PIXELS
from fashion_browser.imaging.readers.reader import Blocks, Reader, orientation_in

# Pillow's names for the only decoders that may run. JPEG covers MPO.
DECODERS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "AVIF")
IPTC_RESOURCE = 1028  # Among Photoshop's, which a JPEG holds too.

# Pillow refuses twice its limit, before it decodes anything, and warns in between.
Image.MAX_IMAGE_PIXELS = MOST_PIXELS // 2
# Its other warnings are about odd metadata, which a user can't act on.
warnings.filterwarnings("ignore", module=r"PIL\.")


class PillowReader(Reader):
    decoders: tuple[str, ...] = DECODERS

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

    def blocks(self) -> Blocks:
        xmp, resources = self.opened.info.get("xmp") or b"", self.opened.info.get("photoshop", {})
        return Blocks(
            xmp.encode() if isinstance(xmp, str) else xmp, resources.get(IPTC_RESOURCE, b""), self.exif()
        )

    def exif(self) -> Image.Exif | None:
        with suppress(Exception):  # Damaged metadata is no reason to refuse good pixels.
            # The base class's method, since PNG's own decodes the whole file in search of late metadata.
            return Image.Image.getexif(self.opened)
        return None
