"""JPEG XL."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from typing import BinaryIO

import numpy as np
from PIL import Image

from fashion_browser.imaging.pixels.samples import Samples, check_size
from fashion_browser.imaging.readers.jxl_header import read_jxl_header
from fashion_browser.imaging.readers.pillow import PillowReader
from fashion_browser.imaging.readers.reader import Blocks, Reader, parse_exif

_BARE_STREAM = b"\xff\x0a"
_MOST_METADATA = 1 << 24


class JxlReader(Reader):
    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self._data = file.read()
        self._boxes = (
            [(b"jxlc", memoryview(self._data))] if self._data[:2] == _BARE_STREAM else [*self._walk()]
        )
        parts = (
            body[4 * (name == b"jxlp") :][:4096] for name, body in self._boxes if name in (b"jxlc", b"jxlp")
        )
        self._header = read_jxl_header(b"".join(parts))
        self.size, self.orientation = self._header.size, self._header.orientation

    def load(self, side: int | None) -> Image.Image:
        import imagecodecs

        header = self._header
        if self._box(b"jbrd"):  # A JPEG that was packed without loss: unpacked, it has its profile too.
            with suppress(imagecodecs.JpegxlError, ValueError):
                reader = PillowReader(BytesIO(imagecodecs.jpegxl_decode_jpeg(self._data, numthreads=1)))
                self.profile = reader.profile
                return reader.load(side)
        check_size(header.size[0] * header.size[1] * (header.colours + header.extras) * header.bits // 8)
        values = imagecodecs.jpegxl_decode(self._data, 0, keeporientation=True, numthreads=1)
        if values.ndim == 3 and values.shape[:2] != self.size[::-1]:  # Several extra channels come as planes.
            values = np.moveaxis(values, 0, 2)
        values = np.atleast_3d(values)
        alpha = values[..., header.colours] if header.has_alpha else None
        mode = "L" if header.colours == 1 else "RGB"
        samples = Samples(
            values[..., : header.colours],
            mode,
            header.bits,
            alpha,
            header.premultiplied,
            linear=header.linear,
        )
        self.profile = header.encoding
        return samples.to_image(side, None)[0]

    def blocks(self) -> Blocks:
        exif = self._box(b"Exif")
        return Blocks(self._box(b"xml "), exif=parse_exif(exif[4 + int.from_bytes(exif[:4]) :]))

    def _box(self, wanted: bytes) -> bytes:
        import imagecodecs

        for name, body in self._boxes:
            if name == wanted:
                return bytes(body)
            if name == b"brob" and body[:4] == wanted:
                return bytes(imagecodecs.brotli_decode(bytes(body[4:]), out=_MOST_METADATA))
        return b""

    def _walk(self) -> Iterator[tuple[bytes, memoryview]]:
        rest = memoryview(self._data)
        while len(rest) >= 8:
            size, name = struct.unpack_from(">I4s", rest)
            size, start = (int.from_bytes(rest[8:16]), 16) if size == 1 else (size, 8)
            size = size if size >= start else len(rest)  # 0 means up to the file's end.
            yield name, rest[start:size]
            rest = rest[size:]
