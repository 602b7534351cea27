"""A photo's bytes with tags inside, for Adobe's programs, which ignore most sidecars. No pixel changes."""

import hashlib
import struct
import zlib
from collections.abc import Callable, Iterable
from io import BytesIO
from pathlib import Path

from fashion_browser.errors import OutputError, PhotoError
from fashion_browser.imaging import formats
from fashion_browser.imaging.metadata import iptc
from fashion_browser.imaging.metadata.read import Metadata, embedded_blocks, read_metadata, windows_keywords
from fashion_browser.imaging.metadata.sidecar_names import sidecars_to_write
from fashion_browser.imaging.metadata.xmp import Xmp, key
from fashion_browser.imaging.readers import pillow
from fashion_browser.imaging.readers.pillow import IPTC_RESOURCE
from fashion_browser.imaging.readers.psd import XMP_RESOURCE
from fashion_browser.outputs import check_output, output_file
from fashion_browser.translation import _


def write_sidecar(
    photo: Path, keywords: Iterable[str], *, without: Iterable[str] = (), stars: int | None = None
) -> Path:
    """Adds keywords to the photo's sidecar, and takes out those in `without`.

    Everything else in an existing sidecar is kept. One that can't be understood is left as it is.
    """
    had, keywords, without = read_metadata(photo), list(keywords), list(without)
    packets = {sidecar: _open(sidecar) for sidecar in sidecars_to_write(photo)}
    try:
        for sidecar in packets:
            check_output(sidecar, force=True)
        for sidecar, packet in packets.items():
            update(packet, had, keywords, without, stars)
            with output_file(sidecar, force=True) as draft:
                draft.write_bytes(bytes(packet))
    except OutputError as error:
        raise PhotoError(str(error)) from error
    return next(iter(packets))


def update(packet: Xmp, had: Metadata, keywords: list[str], without: list[str], stars: int | None) -> None:
    """The photo's other keywords go in too, with their hierarchy: most programs read one place alone."""
    unwanted = set(map(key, without)) - set(map(key, keywords))
    kept = [path for path in had.paths if key(path[-1]) not in unwanted]
    packet.change_keywords([*kept, *((keyword,) for keyword in keywords)], without)
    if stars or had.stars:  # No stars must not undo "rejected".
        packet.set_stars(had.stars if stars is None else stars)


def _open(sidecar: Path) -> Xmp:
    try:
        return Xmp(sidecar.read_bytes())
    except FileNotFoundError:
        return Xmp()
    except ValueError as error:
        reason = _("The sidecar {name} is damaged; mend it or move it away.")
        raise PhotoError(reason.format(name=sidecar.name)) from error
    except OSError as error:
        reason = _("The sidecar {name} can't be used ({cause}); check its permissions, or rename the photo.")
        raise PhotoError(reason.format(name=sidecar.name, cause=error.strerror)) from error


_JPEG_XMP, _JPEG_RESOURCES = b"http://ns.adobe.com/xap/1.0/\0", b"Photoshop 3.0\0"
_APP0, _APP1, _APP2, _APP13, _APP15 = 0xE0, 0xE1, 0xE2, 0xED, 0xEF
_IPTC_DIGEST = 1061
_TIFF_XMP, _TIFF_IPTC = 700, 33723


def with_tags(photo: Path, keywords: list[str], without: list[str], stars: int | None) -> bytes | None:
    """None where the file can't take them, as RAW and HEIC can't."""
    data = photo.read_bytes()
    embed = _EMBEDDERS.get(formats.format_of(data[: formats.SIGNATURE_SIZE]))
    if embed is None or photo.suffix.lower() in formats.RAW_SUFFIXES - {".dng"}:
        return None
    blocks, exif = embedded_blocks(photo)
    update(packet := Xmp.or_empty(blocks.xmp), read_metadata(photo), keywords, without, stars)
    unwanted = set(map(key, without)) - set(map(key, keywords))
    if words := windows_keywords(exif):
        old, new = (
            ";".join(each).encode("utf_16_le")
            for each in (words, (w for w in words if key(w) not in unwanted))
        )
        data = data.replace(old + b"\0\0", new.ljust(len(old) + 2, b"\0"), 1)
    records = iptc.without_keywords(blocks.iptc, unwanted) if blocks.iptc else b""
    try:
        return embed(data, bytes(packet), None if records == blocks.iptc else records)
    except (struct.error, IndexError, ValueError, OSError):  # An odd file, or more XMP than a JPEG holds.
        return None


def _jpeg(data: bytes, xmp: bytes, records: bytes | None) -> bytes:
    def segment(marker: int, body: bytes) -> bytes:
        return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body

    first, rest, place, pinned = [data[:2]], list[bytes](), 2, False
    while data[place] == 0xFF and ((marker := data[place + 1]) >= _APP0 or marker in (0xDB, 0xC4)):
        end = place + 2 + int.from_bytes(data[place + 2 : place + 4])
        body = data[place + 4 : end]
        # Further pictures, such as an HDR gain map, are found by their distance from this index.
        pinned |= marker == _APP2 and body.startswith(b"MPF\0")
        if marker == _APP1 and body.startswith(_JPEG_XMP):
            rest += [segment(_APP15, bytes(len(body)))] * pinned
        elif marker == _APP13 and body.startswith(_JPEG_RESOURCES) and records is not None:
            rest += [segment(_APP15, bytes(len(body)))] * pinned
            first.append(
                segment(
                    _APP13, _JPEG_RESOURCES + _resources(body.removeprefix(_JPEG_RESOURCES), None, records)
                )
            )
        else:
            (first if marker in (_APP0, _APP1) and not rest else rest).append(data[place:end])
        place = end
    return b"".join([*first, segment(_APP1, _JPEG_XMP + xmp), *rest, data[place:]])


def _png(data: bytes, xmp: bytes, _records: bytes | None) -> bytes:
    names = (b"XML:com.adobe.xmp\0", b"Raw profile type xmp\0")
    listed = pillow.chunks(BytesIO(data))
    kept = [data[at - 8 : at + size + 4] for _name, at, size in listed if not data.startswith(names, at)]
    chunk = b"iTXt" + names[0] + bytes(4) + xmp
    kept.insert(1, (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4))
    return data[: pillow.SIGNATURE_SIZE] + b"".join(kept)


def _webp(data: bytes, xmp: bytes, _records: bytes | None) -> bytes:
    from PIL import Image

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
    body = b"".join(
        struct.pack("<4sI", name, len(part)) + part + bytes(len(part) % 2) for name, part in chunks
    )
    return struct.pack("<4sI4s", b"RIFF", len(body) + 4, b"WEBP") + body


def _tiff(data: bytes, xmp: bytes, records: bytes | None) -> bytes:
    """A new first directory goes at the end, so that nothing else moves."""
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


def _psd(data: bytes, xmp: bytes, records: bytes | None) -> bytes:
    start = 30 + int.from_bytes(data[26:30])  # After the header and the palette.
    end = start + 4 + int.from_bytes(data[start : start + 4])
    resources = _resources(data[start + 4 : end], xmp, records)
    return data[:start] + len(resources).to_bytes(4) + resources + data[end:]


def _resources(data: bytes, xmp: bytes | None, records: bytes | None) -> bytes:
    """Photoshop's list of resources, with new XMP and IPTC."""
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
    "jpeg": _jpeg,
    "png": _png,
    "webp": _webp,
    "tiff": _tiff,
    "psd": _psd,
}
