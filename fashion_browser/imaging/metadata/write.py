"""Writes tags and stars to a photo's sidecars, or into a copy of its bytes, where no pixel changes."""

import hashlib
import struct
import zlib
from collections.abc import Callable, Iterable
from io import BytesIO
from pathlib import Path

from PIL import Image

from fashion_browser.imaging import formats
from fashion_browser.imaging.companions import ADOBE_SIDECAR_SUFFIXES
from fashion_browser.imaging.metadata import iptc
from fashion_browser.imaging.metadata.read import embedded_metadata, read_metadata, windows_keywords
from fashion_browser.imaging.metadata.sidecars import edit_sidecars
from fashion_browser.imaging.metadata.xmp import (
    PATH_SEPARATOR,
    RATING,
    Keyword,
    Xmp,
    clean_text,
    keyword_key,
    path_key,
)
from fashion_browser.imaging.readers.base import IPTC_RESOURCE, XMP_RESOURCE
from fashion_browser.imaging.readers.pillow import PNG_SIGNATURE_SIZE, png_chunks

_JPEG_XMP, _JPEG_RESOURCES = b"http://ns.adobe.com/xap/1.0/\0", b"Photoshop 3.0\0"
_APP0, _APP1, _APP2, _APP13, _APP15 = 0xE0, 0xE1, 0xE2, 0xED, 0xEF
_IPTC_DIGEST = 1061
_TIFF_XMP, _TIFF_IPTC = 700, 33723


def write_sidecar(
    photo: Path, keywords: Iterable[str], *, without: Iterable[str] = (), stars: int | None = None
) -> Path:
    """Adds keywords to the photo's sidecars, and takes out those in `without`. Returns the first sidecar."""
    return edit_sidecars(photo, lambda: _tagging(photo, list(keywords), list(without), stars))


def with_tags(photo: Path, keywords: list[str], without: list[str], stars: int | None) -> bytes | None:
    """Returns the photo's bytes with the tags inside, or None where they can't go, as in RAW."""
    data = photo.read_bytes()
    embed = _EMBEDDERS.get(formats.format_of(data[: formats.SIGNATURE_SIZE]))
    if embed is None or photo.suffix.lower() in ADOBE_SIDECAR_SUFFIXES:
        return None
    blocks, exif = embedded_metadata(photo)
    _tagging(photo, keywords, without, stars)(packet := Xmp.or_empty(blocks.xmp))
    unwanted, wanted = ({path_key(_split(word))[-1] for word in words} for words in (without, keywords))
    unwanted -= wanted
    if words := windows_keywords(exif):
        kept = [word for word in words if keyword_key(word) not in unwanted]
        old, new = (";".join(listed).encode("utf_16_le") for listed in (words, kept))
        data = data.replace(old + b"\0\0", new.ljust(len(old) + 2, b"\0"), 1)
    records = iptc.without_keywords(blocks.iptc, unwanted)
    try:
        return embed(data, bytes(packet), None if records == blocks.iptc else records)
    except (struct.error, IndexError, ValueError, OSError):  # An odd file, or more XMP than a JPEG holds.
        return None


def with_source(data: bytes, source: str) -> bytes:
    """Returns a JPEG's or PNG's bytes with where it came from, which is also shown as its caption."""
    with Image.open(BytesIO(data)) as opened:
        packet = Xmp.or_empty(opened.info.get("xmp") or b"")
    for name in ("dc:source", "photoshop:Headline"):
        packet.set_value(name, clean_text(source))
    try:
        return _EMBEDDERS[formats.format_of(data[: formats.SIGNATURE_SIZE])](data, bytes(packet), None)
    except (struct.error, IndexError):  # An odd file, or more XMP than a JPEG holds.
        return data


def _tagging(
    photo: Path, keywords: list[str], without: list[str], stars: int | None
) -> Callable[[Xmp], None]:
    """Returns an edit that leaves a packet with all of the photo's keywords, as most programs read one."""
    current, added = read_metadata(photo), list(map(_split, keywords))
    unwanted = {path_key(_split(word)) for word in without} - set(map(path_key, added))
    kept = [path for path in current.paths if not unwanted & {path_key(path), path_key(path)[-1:]}]

    def edit(packet: Xmp) -> None:
        packet.remove_keywords(unwanted)
        packet.add_keywords([*kept, *added])
        if stars or current.stars or (stars == 0 and packet.values(RATING) != ["-1"]):  # -1 is "rejected".
            packet.set_value(RATING, str(current.stars if stars is None else stars))

    return edit


def _split(tag: str) -> Keyword:
    return tuple(tag.split(PATH_SEPARATOR))


def _embed_in_jpeg(data: bytes, xmp: bytes, records: bytes | None) -> bytes:
    def segment(marker: int, body: bytes) -> bytes:
        return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body

    first, rest, place, fixed_offsets = [data[:2]], list[bytes](), 2, False
    while data[place] == 0xFF and ((marker := data[place + 1]) >= _APP0 or marker in (0xDB, 0xC4)):
        end = place + 2 + int.from_bytes(data[place + 2 : place + 4])
        body = data[place + 4 : end]
        # Further pictures, such as an HDR gain map, are found by their distance from this index.
        fixed_offsets |= marker == _APP2 and body.startswith(b"MPF\0")
        padding = [segment(_APP15, bytes(len(body)))] if fixed_offsets else []
        if marker == _APP1 and body.startswith(_JPEG_XMP):
            rest += padding
        elif marker == _APP13 and body.startswith(_JPEG_RESOURCES) and records is not None:
            rest += padding
            resources = _with_resources(body.removeprefix(_JPEG_RESOURCES), None, records)
            first.append(segment(_APP13, _JPEG_RESOURCES + resources))
        else:
            (first if marker in (_APP0, _APP1) and not rest else rest).append(data[place:end])
        place = end
    return b"".join([*first, segment(_APP1, _JPEG_XMP + xmp), *rest, data[place:]])


def _embed_in_png(data: bytes, xmp: bytes, _records: bytes | None) -> bytes:
    names = (b"XML:com.adobe.xmp\0", b"Raw profile type xmp\0")
    listed = png_chunks(BytesIO(data))
    kept = [data[at - 8 : at + size + 4] for _name, at, size in listed if not data.startswith(names, at)]
    chunk = b"iTXt" + names[0] + bytes(4) + xmp
    kept.insert(1, (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4))
    return data[:PNG_SIGNATURE_SIZE] + b"".join(kept)


def _embed_in_webp(data: bytes, xmp: bytes, _records: bytes | None) -> bytes:
    chunks, place = [], 12
    while place < 8 + int.from_bytes(data[4:8], "little"):
        name, size = struct.unpack_from("<4sI", data, place)
        chunks += [(name, data[place + 8 : place + 8 + size])] * (name != b"XMP ")
        place += 8 + size + size % 2
    if chunks[0][0] != b"VP8X":  # The simple form has no room for metadata.
        with Image.open(BytesIO(data), formats=["WEBP"]) as opened:
            sides = b"".join((side - 1).to_bytes(3, "little") for side in opened.size)
            chunks.insert(0, (b"VP8X", bytes([0x10 * (opened.mode == "RGBA"), 0, 0, 0]) + sides))
    chunks[0] = (b"VP8X", bytes([chunks[0][1][0] | 0x04]) + chunks[0][1][1:])
    chunks.append((b"XMP ", xmp))
    padded = (struct.pack("<4sI", name, len(part)) + part + bytes(len(part) % 2) for name, part in chunks)
    body = b"".join(padded)
    return struct.pack("<4sI4s", b"RIFF", len(body) + 4, b"WEBP") + body


def _embed_in_tiff(data: bytes, xmp: bytes, records: bytes | None) -> bytes:
    """Appends a new first directory, so that nothing else moves."""
    order, big = "<" if data.startswith(b"II") else ">", b"+" in data[2:4]
    count, offset = (struct.Struct(order + code) for code in ("QQ" if big else "HI"))
    entry = struct.Struct(order + ("HHQQ" if big else "HHII"))
    (start,) = offset.unpack_from(data, offset.size)
    end = start + count.size + count.unpack_from(data, start)[0] * entry.size
    places = range(start + count.size, end, entry.size)
    entries = {entry.unpack_from(data, at)[0]: data[at : at + entry.size] for at in places}
    grown = bytearray(data)
    for tag, value in ((_TIFF_XMP, xmp), (_TIFF_IPTC, records)):
        if value is not None:
            value = value.ljust(12, b"\0")  # Or it would have to stand in the entry itself.
            grown += bytes(len(grown) % 2)
            entries[tag] = entry.pack(tag, 1 if tag == _TIFF_XMP else 7, len(value), len(grown))
            grown += value
    grown += bytes(len(grown) % 2)
    offset.pack_into(grown, offset.size, len(grown))
    directory = b"".join(entries[tag] for tag in sorted(entries))
    return bytes(grown + count.pack(len(entries)) + directory + data[end : end + offset.size])


def _embed_in_psd(data: bytes, xmp: bytes, records: bytes | None) -> bytes:
    start = 30 + int.from_bytes(data[26:30])  # After the header and the palette.
    end = start + 4 + int.from_bytes(data[start : start + 4])
    resources = _with_resources(data[start + 4 : end], xmp, records)
    return data[:start] + len(resources).to_bytes(4) + resources + data[end:]


def _with_resources(data: bytes, xmp: bytes | None, records: bytes | None) -> bytes:
    """Returns Photoshop's list of resources with new XMP and IPTC. None keeps the old."""
    new = {XMP_RESOURCE: xmp, IPTC_RESOURCE: records}
    if records is not None:  # With a digest that doesn't fit, Adobe's programs would prefer IPTC to XMP.
        new[_IPTC_DIGEST] = hashlib.md5(records, usedforsecurity=False).digest()
    kept, place = [], 0
    while place + 12 <= len(data):
        sized = place + 6 + (data[place + 6] + 2) // 2 * 2  # After its name.
        end = sized + 4 + (int.from_bytes(data[sized : sized + 4]) + 1) // 2 * 2
        kept += [data[place:end]] * (new.get(int.from_bytes(data[place + 4 : place + 6])) is None)
        place = end
    for number, value in new.items():
        if value is not None:
            kept.append(struct.pack(">4sHHI", b"8BIM", number, 0, len(value)) + value + bytes(len(value) % 2))
    return b"".join(kept)


_EMBEDDERS: dict[str | None, Callable[[bytes, bytes, bytes | None], bytes]] = {
    "jpeg": _embed_in_jpeg,
    "png": _embed_in_png,
    "webp": _embed_in_webp,
    "tiff": _embed_in_tiff,
    "psd": _embed_in_psd,
}
