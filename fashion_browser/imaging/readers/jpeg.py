"""JPEG, also where only its end marker is missing."""

from contextlib import suppress
from io import SEEK_END, BytesIO

from PIL import Image

from fashion_browser.imaging.problems import problem
from fashion_browser.imaging.readers.pillow import PillowReader

_PADDING = 16  # A download that stopped may be filled up with zeros.
_END = b"\xff\xd9"
_RESTARTS = [bytes([0xFF, marker]) for marker in range(0xD0, 0xD8)]


class JpegReader(PillowReader):
    def load(self, side: int | None) -> Image.Image:
        self.file.seek(-_PADDING, SEEK_END)
        if any(self.file.read()):
            with suppress(OSError):
                return super().load(side)
        # Whatever follows a whole picture leaves it as it is; a cut one takes it for its own data.
        first, second = (self._ended_with(filler, side) for filler in (b"\x55" * 64, b"\x2e\x91" * 32))
        if first != second:
            raise problem("damaged")
        return first

    def _ended_with(self, filler: bytes, side: int | None) -> Image.Image:
        self.file.seek(0)
        data = self.file.read()
        data = data[: len(data.rstrip(b"\0")) + 2]
        data += b"\0" * data.endswith(b"\xff") + filler + filler.join(_RESTARTS) + filler + _END
        return PillowReader(BytesIO(data)).load(side).copy()
