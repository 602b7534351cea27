"""Reads JPEG XL. Its decoder doesn't tell the size or colour space, so the header (ISO 18181-1) is parsed."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from typing import BinaryIO

import numpy as np
from PIL import Image

from fashion_browser.imaging.pixels import D65, LINEAR, PRIMARIES, SRGB, ColourSpace, PixelSamples, check_size
from fashion_browser.imaging.readers import MetadataBlocks, PhotoReader, PillowReader, parse_exif

_STREAM_START = b"\xff\x0a"
_MOST_METADATA = 1 << 24
_RATIOS = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))
_ALPHA, _SPOT, _FILTER_ARRAY = 0, 2, 5
_GREY, _CUSTOM = 1, 2
_WHITES = {10: (1 / 3, 1 / 3), 11: (0.314, 0.351)}


@dataclass
class _Header:
    size: tuple[int, int]
    orientation: int = 1
    bits: int = 8
    colours: int = 3
    extras: int = 0
    has_alpha: bool = False
    premultiplied: bool = False
    linear: bool = False
    colour_space: ColourSpace | None = None


class _BitReader:
    def __init__(self, data: bytes) -> None:
        self._rest = int.from_bytes(data, "little")

    def take(self, count: int = 1) -> int:
        self._rest, value = divmod(self._rest, 1 << count)
        return value

    def choice(self, *ways: int | tuple[int, int]) -> int:
        """Reads a number in one of four ways, each a constant or an offset and a count of bits."""
        way = ways[self.take(2)]
        return way if isinstance(way, int) else way[0] + self.take(way[1])

    def enum(self) -> int:
        return self.choice(0, 1, (2, 4), (18, 6))

    def size(self) -> tuple[int, int]:
        small = self.take()

        def side() -> int:
            return 8 * (self.take(5) + 1) if small else self.choice((1, 9), (1, 13), (1, 18), (1, 30))

        height, ratio = side(), self.take(3)
        if not ratio:
            return side(), height
        across, down = _RATIOS[ratio - 1]
        return height * across // down, height

    def depth(self) -> int:
        if not self.take():
            return self.choice(8, 10, 12, (1, 6))
        bits, _exponent = self.choice(32, 16, 24, (1, 6)), self.take(4)
        return bits

    def point(self) -> tuple[float, float]:
        packed = (self.choice((0, 19), (1 << 19, 19), (1 << 20, 20), (1 << 21, 21)) for _ in "xy")
        x, y = ((-(value + 1) if value % 2 else value) / 2e6 for value in packed)
        return x, y


def _read_header(start: bytes) -> _Header:
    if not start.startswith(_STREAM_START) or len(start) < 8:
        raise ValueError("no JPEG XL stream")
    bits = _BitReader(start[2:])
    header = _Header(bits.size())
    if bits.take():  # All the other fields have their defaults.
        return header
    if bits.take():
        header.orientation = bits.take(3) + 1
        _skip_preview_and_animation(bits)
    header.bits, _modular = bits.depth(), bits.take()
    header.extras = bits.choice(0, 1, (2, 4), (1, 12))
    channels = [_read_extra_channel(bits) for _ in range(header.extras)]
    header.has_alpha, header.premultiplied = channels[0] if channels else (False, False)
    lossy = bits.take()
    if not bits.take():
        _read_colour_space(bits, header, bool(lossy))
    return header


def _skip_preview_and_animation(bits: _BitReader) -> None:
    if bits.take():
        bits.size()
    if bits.take():
        ways = (16, 32, (1, 5), (33, 9)) if bits.take() else ((1, 6), (65, 8), (321, 10), (1345, 12))
        bits.choice(*ways)
        if not bits.take(3):
            bits.choice(*ways)
    if bits.take():
        bits.choice(100, 1000, (1, 10), (1, 30))
        bits.choice(1, 1001, (1, 8), (1, 10))
        bits.choice(0, (0, 3), (0, 16), (0, 32))
        bits.take()


def _read_extra_channel(bits: _BitReader) -> tuple[bool, bool]:
    """Reads an extra channel's header, and returns whether it is alpha and whether it is premultiplied."""
    if bits.take():
        return True, False
    role, _depth, _shift = bits.enum(), bits.depth(), bits.choice(0, 3, 4, (1, 3))
    bits.take(8 * bits.choice(0, (0, 4), (16, 5), (48, 10)))  # Its name.
    if role == _SPOT:
        bits.take(64)
    elif role == _FILTER_ARRAY:
        bits.choice(1, (0, 2), (3, 4), (19, 8))
    return role == _ALPHA, role == _ALPHA and bool(bits.take())


def _read_colour_space(bits: _BitReader, header: _Header, lossy: bool) -> None:
    has_profile, grey = bits.take(), bits.enum() == _GREY
    header.colours = 1 if grey else 3
    if has_profile:
        header.linear = lossy  # The decoder then gives linear sRGB, whatever the profile.
        return
    white = bits.point() if (code := bits.enum()) == _CUSTOM else _WHITES.get(code, D65)
    code = 1 if grey else bits.enum()
    primaries = (*bits.point(), *bits.point(), *bits.point()) if code == _CUSTOM else PRIMARIES[code]
    gamma, transfer = (1e7 / bits.take(24), SRGB) if bits.take() else (None, bits.enum())
    header.linear = transfer == LINEAR
    header.colour_space = ColourSpace(primaries, white, SRGB if header.linear else transfer, gamma)


class JxlReader(PhotoReader):
    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self._data = file.read()
        self._boxes = list(self._read_boxes())
        streams = ((name, body) for name, body in self._boxes if name in (b"jxlc", b"jxlp"))
        parts = (body[4 * (name == b"jxlp") :][:4096] for name, body in streams)
        self._header = _read_header(b"".join(parts))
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
        mode, colour = "L" if header.colours == 1 else "RGB", values[..., : header.colours]
        samples = PixelSamples(colour, mode, header.bits, alpha, header.premultiplied, linear=header.linear)
        self.profile = header.colour_space
        return samples.to_image(side, None)[0]

    def blocks(self) -> MetadataBlocks:
        exif = self._box(b"Exif")
        return MetadataBlocks(self._box(b"xml "), exif=parse_exif(exif[4 + int.from_bytes(exif[:4]) :]))

    def _box(self, wanted: bytes) -> bytes:
        """Returns the body of the container's box of that name, decompressed if need be."""
        import imagecodecs

        for name, body in self._boxes:
            if name == wanted:
                return bytes(body)
            if name == b"brob" and body[:4] == wanted:
                return bytes(imagecodecs.brotli_decode(bytes(body[4:]), out=_MOST_METADATA))
        return b""

    def _read_boxes(self) -> Iterator[tuple[bytes, memoryview]]:
        """Yields the name and body of each box in the container. A bare stream counts as one."""
        rest = memoryview(self._data)
        if rest[:2] == _STREAM_START:
            yield b"jxlc", rest
            return
        while len(rest) >= 8:
            size, name = struct.unpack_from(">I4s", rest)
            size, start = (int.from_bytes(rest[8:16]), 16) if size == 1 else (size, 8)
            size = size if size >= start else len(rest)  # 0 means up to the file's end.
            yield name, rest[start:size]
            rest = rest[size:]
