"""Writes tags and stars to a photo's sidecars, or into a copy of its bytes, where no pixel changes."""

import hashlib
import struct
import zlib
from collections.abc import Callable, Sequence
from functools import cache
from io import BytesIO
from pathlib import Path

from PIL import Image

from fashion_browser.errors import OutputError, PhotoError
from fashion_browser.imaging import readers
from fashion_browser.imaging.companions import ADOBE_SIDECAR_SUFFIXES, sidecars_of
from fashion_browser.imaging.formats import format_of
from fashion_browser.imaging.metadata import iptc, read
from fashion_browser.imaging.metadata.xmp import (
    PATH_SEPARATOR,
    RATING,
    Xmp,
    clean_text,
    keyword_key,
    path_key,
)
from fashion_browser.outputs import check_output, output_file
from fashion_browser.translation import _

_JPEG_XMP, _JPEG_RESOURCES = b"http://ns.adobe.com/xap/1.0/\0", b"Photoshop 3.0\0"
_APP0, _APP1, _APP2, _APP13, _APP15 = 0xE0, 0xE1, 0xE2, 0xED, 0xEF
_IPTC_DIGEST = 1061


def write_sidecar(
    photo: Path, keywords: Sequence[str], *, without: Sequence[str] = (), stars: int | None = None
) -> Path:
    """Adds keywords to the photo's sidecars, and takes out those in `without`. Returns the first sidecar.

    Missing sidecars are created, and earlier exports replaced. If one is damaged or read-only, none changes.
    """
    packets = {sidecar: _open_sidecar(sidecar.path) for sidecar in sidecars_of(photo) if sidecar.writable}
    current = read.read_metadata(photo)  # Only now, so that a damaged sidecar is reported once.
    miniature = cache(read.file_miniature)
    try:
        for sidecar in packets:
            check_output(sidecar.path, force=True)
        for sidecar, packet in packets.items():
            read.ExportStamp.read(packet).undo(packet)
            old_keywords, old_rating = set(packet.keywords()), packet.values(RATING)
            _apply_tags(packet, current, keywords, without, stars)
            stamp = read.ExportStamp(
                digest=read.file_digest(sidecar.owner),
                miniature=miniature(sidecar.owner),
                keywords=[keyword for keyword in packet.keywords() if keyword not in old_keywords],
                rating=None if packet.values(RATING) == old_rating else packet.values(RATING)[0],
            )
            packet.set_value(read.STAMP, stamp.model_dump_json())
            with output_file(sidecar.path, force=True) as draft:
                draft.write_bytes(bytes(packet))
    except OutputError as error:
        raise PhotoError(str(error)) from error
    return next(iter(packets)).path


def _open_sidecar(sidecar: Path) -> Xmp:
    try:
        return Xmp(sidecar.read_bytes())
    except FileNotFoundError:
        return Xmp()
    except ValueError as error:
        reason = _("The sidecar {name} is damaged; mend it or move it away.", name=sidecar.name)
        raise PhotoError(reason) from error
    except OSError as error:
        reason = _("The sidecar {name} can't be used ({cause}); check its permissions, or rename the photo.")
        raise PhotoError(reason.format(name=sidecar.name, cause=error.strerror)) from error


def with_tags(photo: Path, keywords: list[str], without: list[str], stars: int | None) -> bytes | None:
    """Returns the photo's bytes with the tags inside, or None where they can't go, as in RAW."""
    data = photo.read_bytes()
    embed = _EMBEDDERS.get(format_of(data))
    if embed is None or photo.suffix.lower() in ADOBE_SIDECAR_SUFFIXES:
        return None
    blocks, exif = read.embedded_metadata(photo)
    packet = Xmp.or_empty(blocks.xmp)
    _apply_tags(packet, read.read_metadata(photo), keywords, without, stars)
    unwanted, wanted = ({path_key(_split(word))[-1] for word in words} for words in (without, keywords))
    unwanted -= wanted
    if words := read.windows_keywords(exif):
        kept = [word for word in words if keyword_key(word) not in unwanted]
        old, new = (";".join(listed).encode("utf_16_le") for listed in (words, kept))
        data = data.replace(old + b"\0\0", new.ljust(len(old) + 2, b"\0"), 1)
    iptc_block = iptc.without_keywords(blocks.iptc, unwanted)
    try:
        return embed(data, bytes(packet), None if iptc_block == blocks.iptc else iptc_block)
    except (struct.error, IndexError, ValueError, OSError):  # An odd file, or more XMP than a JPEG holds.
        return None


def with_source(data: bytes, source: str) -> bytes:
    """Returns a JPEG's or PNG's bytes with where it came from, which is also shown as its caption."""
    with Image.open(BytesIO(data)) as opened:
        packet = Xmp.or_empty(opened.info.get("xmp") or b"")
    for name in ("dc:source", "photoshop:Headline"):
        packet.set_value(name, clean_text(source))
    try:
        return _EMBEDDERS[format_of(data)](data, bytes(packet), None)
    except (struct.error, IndexError):  # An odd file, or more XMP than a JPEG holds.
        return data


def _apply_tags(
    packet: Xmp, current: read.Metadata, keywords: Sequence[str], without: Sequence[str], stars: int | None
) -> None:
    """Edits a packet's tags and stars, and adds the `current` ones, as most programs read one packet."""
    added = list(map(_split, keywords))
    unwanted = {path_key(_split(word)) for word in without} - set(map(path_key, added))
    kept = [path for path in current.paths if not unwanted & {path_key(path), path_key(path)[-1:]}]
    packet.remove_keywords(unwanted)
    packet.add_keywords([*kept, *added])
    if stars or current.stars or (stars == 0 and packet.values(RATING) != ["-1"]):  # -1 is "rejected".
        packet.set_value(RATING, str(current.stars if stars is None else stars))


def _split(tag: str) -> tuple[str, ...]:
    return tuple(tag.split(PATH_SEPARATOR))


def _embed_in_jpeg(data: bytes, xmp: bytes, iptc_block: bytes | None) -> bytes:
    def segment(marker: int, body: bytes) -> bytes:
        return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body

    first, rest = [data[:2]], list[bytes]()  # The segments that go before the new XMP, and after it.
    place, fixed_offsets = 2, False
    while data[place] == 0xFF and ((marker := data[place + 1]) >= _APP0 or marker in (0xDB, 0xC4)):
        end = place + 2 + int.from_bytes(data[place + 2 : place + 4])
        body = data[place + 4 : end]
        # Further pictures, such as an HDR gain map, are found by their distance from this index.
        fixed_offsets |= marker == _APP2 and body.startswith(b"MPF\0")
        padding = [segment(_APP15, bytes(len(body)))] if fixed_offsets else []
        if marker == _APP1 and body.startswith(_JPEG_XMP):
            rest += padding
        elif marker == _APP13 and body.startswith(_JPEG_RESOURCES) and iptc_block is not None:
            rest += padding
            resources = _replace_resources(body.removeprefix(_JPEG_RESOURCES), None, iptc_block)
            first.append(segment(_APP13, _JPEG_RESOURCES + resources))
        else:
            (first if marker in (_APP0, _APP1) and not rest else rest).append(data[place:end])
        place = end
    return b"".join([*first, segment(_APP1, _JPEG_XMP + xmp), *rest, data[place:]])


def _embed_in_png(data: bytes, xmp: bytes, _iptc_block: bytes | None) -> bytes:
    names = (b"XML:com.adobe.xmp\0", b"Raw profile type xmp\0")
    kept = []
    for _name, start, size in readers.png_chunks(BytesIO(data)):
        if not data.startswith(names, start):
            kept.append(data[start - 8 : start + size + 4])
    chunk = b"iTXt" + names[0] + bytes(4) + xmp
    kept.insert(1, (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4))
    return data[: readers.PNG_SIGNATURE_SIZE] + b"".join(kept)


def _embed_in_webp(data: bytes, xmp: bytes, _iptc_block: bytes | None) -> bytes:
    chunks, place = [], 12
    while place < 8 + int.from_bytes(data[4:8], "little"):
        name, size = struct.unpack_from("<4sI", data, place)
        if name != b"XMP ":
            chunks.append((name, data[place + 8 : place + 8 + size]))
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


def _embed_in_tiff(data: bytes, xmp: bytes, iptc_block: bytes | None) -> bytes:
    """Appends a new first directory, so that nothing else moves."""
    order, big = "<" if data.startswith(b"II") else ">", b"+" in data[2:4]
    count, offset = (struct.Struct(order + code) for code in ("QQ" if big else "HI"))
    entry = struct.Struct(order + ("HHQQ" if big else "HHII"))
    (start,) = offset.unpack_from(data, offset.size)
    end = start + count.size + count.unpack_from(data, start)[0] * entry.size
    places = range(start + count.size, end, entry.size)
    entries = {entry.unpack_from(data, place)[0]: data[place : place + entry.size] for place in places}
    grown = bytearray(data)
    for tag, value in ((readers.TIFF_XMP, xmp), (readers.TIFF_IPTC, iptc_block)):
        if value is not None:
            value = value.ljust(12, b"\0")  # Or it would have to stand in the entry itself.
            grown += bytes(len(grown) % 2)
            entries[tag] = entry.pack(tag, 1 if tag == readers.TIFF_XMP else 7, len(value), len(grown))
            grown += value
    grown += bytes(len(grown) % 2)
    offset.pack_into(grown, offset.size, len(grown))
    directory = b"".join(entries[tag] for tag in sorted(entries))
    return bytes(grown + count.pack(len(entries)) + directory + data[end : end + offset.size])


def _embed_in_psd(data: bytes, xmp: bytes, iptc_block: bytes | None) -> bytes:
    start = 30 + int.from_bytes(data[26:30])  # After the header and the palette.
    end = start + 4 + int.from_bytes(data[start : start + 4])
    resources = _replace_resources(data[start + 4 : end], xmp, iptc_block)
    return data[:start] + len(resources).to_bytes(4) + resources + data[end:]


def _replace_resources(data: bytes, xmp: bytes | None, iptc_block: bytes | None) -> bytes:
    """Returns Photoshop's list of resources with new XMP and IPTC. None keeps the old."""
    new = {readers.XMP_RESOURCE: xmp, readers.IPTC_RESOURCE: iptc_block}
    if iptc_block is not None:  # With a digest that doesn't fit, Adobe's programs would prefer IPTC to XMP.
        new[_IPTC_DIGEST] = hashlib.md5(iptc_block, usedforsecurity=False).digest()
    kept, place = [], 0
    while place + 12 <= len(data):
        size_start = place + 6 + (data[place + 6] + 2) // 2 * 2  # After its name.
        end = size_start + 4 + (int.from_bytes(data[size_start : size_start + 4]) + 1) // 2 * 2
        if new.get(int.from_bytes(data[place + 4 : place + 6])) is None:
            kept.append(data[place:end])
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
