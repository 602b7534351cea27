"""Camera RAW: the camera's own preview where that is large enough, and otherwise developed by LibRaw."""

import re
from contextlib import suppress
from io import BytesIO
from typing import BinaryIO

from PIL import Image

from fashion_browser.imaging.pixels.encoding import Encoding
from fashion_browser.imaging.readers.pillow import PillowReader
from fashion_browser.imaging.readers.reader import TURNS, Blocks, Reader
from fashion_browser.imaging.readers.tiff import TiffReader

_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # By LibRaw's flip.
_MARGIN = 0.03  # A preview lacks the sensor's outermost pixels.
_XMP_PACKET = re.compile(rb"<x:xmpmeta.*?</x:xmpmeta>", re.DOTALL)
_HEADER_SIZE = 1 << 18


class RawReader(Reader):
    def __init__(self, file: BinaryIO) -> None:
        import rawpy

        super().__init__(file)
        self._raw = rawpy.imread(file)
        sizes = self._raw.sizes
        self.size, self.orientation = (sizes.width, sizes.height), _ORIENTATIONS[sizes.flip]

    def load(self, side: int | None) -> Image.Image:
        import rawpy

        (width, height), preview, profile = self.size, None, None
        with suppress(Exception):  # There is none, or it is damaged.
            preview, profile = self._preview(side)
        wanted = min(side or max(self.size), max(self.size) * (1 - _MARGIN))
        # One that the camera has cropped or padded would put every landmark in the wrong place.
        fits = preview and abs(preview.width * height / (preview.height * width) - 1) < _MARGIN
        image = preview
        if not (preview and fits and max(preview.size) >= wanted):
            try:
                half = bool(side and 2 * side <= max(self.size))
                pixels = self._raw.postprocess(use_camera_wb=True, half_size=half, user_flip=0)
                image, profile = Image.fromarray(pixels.squeeze()), None
            except rawpy.LibRawError:  # The newest cameras' compression.
                if not fits:
                    raise
        assert image
        self.profile = profile
        return image if side else image.resize(self.size)

    def blocks(self) -> Blocks:
        self.file.seek(0)
        packet = _XMP_PACKET.search(self.file.read(_HEADER_SIZE))
        with suppress(Exception):
            self.file.seek(0)
            if (blocks := TiffReader(self.file).blocks()).exif:
                return blocks
        with suppress(Exception):  # Canon's and Fujifilm's are no TIFF.
            blocks = PillowReader(BytesIO(bytes(self._raw.extract_thumb().data))).blocks()
            return blocks._replace(xmp=packet[0]) if packet else blocks
        return Blocks(packet[0] if packet else b"")

    def close(self) -> None:
        self._raw.close()

    def _preview(self, side: int | None) -> tuple[Image.Image, bytes | Encoding | None]:
        with suppress(Exception):  # A film scanner's holds a finished picture, which LibRaw would burn out.
            self.file.seek(0)
            if (scan := TiffReader(self.file)).is_rgb and scan.size == self.size:
                return scan.load(side), scan.profile
        if isinstance(data := self._raw.extract_thumb().data, bytes):
            reader = PillowReader(BytesIO(data))
            image, profile = reader.load(side), reader.opened.info.get("icc_profile")
        else:
            image, profile = Image.fromarray(data.squeeze()), None
        if self.orientation in (6, 8) and (image.width > image.height) != (self.size[0] > self.size[1]):
            image = image.transpose(TURNS[14 - self.orientation])  # It was stored upright.
        return image, profile
