"""Photoshop files of 16 bits a channel, which Pillow doesn't open."""

import struct
from io import SEEK_CUR, BytesIO
from typing import BinaryIO

_HEADER = struct.Struct(">12sHIIHH")  # Signature, channels, height, width, bits, colour mode.
_UNCOMPRESSED = b"\0\0"


def as_eight_bit_psd(file: BinaryIO) -> BinaryIO:
    """The same file with only its merged picture, at 8 bits; or `file` itself if it has no need."""
    file.seek(0)
    signature, channels, height, width, bits, mode = _HEADER.unpack(file.read(_HEADER.size))
    if bits != 16:
        return file
    palette, resources = _section(file), _section(file)
    file.seek(int.from_bytes(file.read(4)), SEEK_CUR)  # The layers.
    if file.read(2) != _UNCOMPRESSED:  # Photoshop itself doesn't compress at this depth.
        return file
    header = _HEADER.pack(signature, channels, height, width, 8, mode)
    return BytesIO(b"".join([header, palette, resources, bytes(4), _UNCOMPRESSED, file.read()[::2]]))


def _section(file: BinaryIO) -> bytes:
    size = file.read(4)
    return size + file.read(int.from_bytes(size))
