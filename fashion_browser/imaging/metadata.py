"""Reads a photo's keywords, stars, caption and date, and writes tags where other programs read them.

They are read from the file itself, its sidecars and Eagle's record. They are written to its sidecars, or into
a copy of its bytes, where no pixel changes.
"""

import base64
import hashlib
import logging
import re
import struct
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image
from pydantic import BaseModel

from fashion_browser.errors import OutputError, PhotoError
from fashion_browser.files import sha256_hex
from fashion_browser.imaging import iptc, readers
from fashion_browser.imaging.companions import (
    ADOBE_SIDECAR_SUFFIXES,
    EagleItem,
    Sidecar,
    eagle_item,
    sidecars_of,
)
from fashion_browser.imaging.decode import load_photo, open_photo
from fashion_browser.imaging.formats import RAW_SUFFIXES, format_of, is_placeholder
from fashion_browser.imaging.readers import MetadataBlocks
from fashion_browser.imaging.xmp import (
    PATH_SEPARATOR,
    RATING,
    Keyword,
    Xmp,
    clean_text,
    distinct_keywords,
    keyword_key,
    path_key,
)
from fashion_browser.outputs import check_output, output_file
from fashion_browser.translation import _

ExifValues = dict[int, object]

_EXIF = ExifTags.Base
_EXIF_CAPTIONS = (_EXIF.XPTitle, _EXIF.XPSubject, _EXIF.ImageDescription, _EXIF.XPComment, _EXIF.UserComment)
_XMP_TITLES = ("dc:title", "photoshop:Headline")
_XMP_CAPTIONS = (*_XMP_TITLES, "dc:description", "tiff:ImageDescription", "exif:UserComment")
# Cameras and programs fill the caption's fields with their names and settings.
_MACHINE_TEXT = re.compile(
    r"(\w+ )*DIGITAL CAMERA|SONY DSC|SAMSUNG( CSC| CAMERA PICTURES)?|default|binary comment|DCIM\W.*"
    r"|(?i:created with gimp)|\{\".*|<\?xml.*|ImageJ=.*|(?:[\w-]+ ?[:=] ?[^;\s]*; ?){3}.*|\W*"
)
_LONGEST_TEXT = 10_000
_DATE = re.compile(r"(\d{4})\D?(\d\d)?\D?(\d\d)?\D?(?:(\d\d)\D?(\d\d)(?::?(\d\d))?)?")
_UNKNOWN_ENCODING = (
    "%r has a keyword in an encoding that can't be told; save its keywords again as XMP or UTF-8."
)


@dataclass(frozen=True)
class Metadata:
    paths: list[Keyword]  # Each keyword, with the terms above it.
    stars: int  # From 0 to 5.
    taken: datetime | None  # By the camera's clock.
    caption: str = ""  # Its titles and captions, and Eagle's note, one a line.

    @property
    def keywords(self) -> list[str]:
        """Returns the keywords without the terms above them."""
        return list({keyword_key(path[-1]): path[-1] for path in self.paths}.values())


def read_metadata(photo: Path) -> Metadata:
    """Returns what a photo's files say about it. Damaged metadata gives nothing, and is no error.

    Keywords and captions are gathered from all sources. For stars and the date, the newest sidecar wins.
    """
    blocks, exif = _embedded_metadata(photo)
    embedded, eagle = Xmp.or_empty(blocks.xmp), eagle_item(photo.parent) or EagleItem()
    packets = [*_read_sidecars(photo), embedded]

    def values(name: str) -> list[str]:
        return [text for packet in packets for text in packet.values(name)]

    paths = [path for packet in reversed(packets) for path in packet.keywords()]
    words = [*_iptc_keywords(photo, blocks.iptc, embedded), *_windows_keywords(exif), *eagle.tags]
    ratings = map(_parse_stars, (eagle.star, *values("xmp:Rating"), exif.get(_EXIF.Rating)))
    dates = (
        *values("exif:DateTimeOriginal"),
        exif.get(_EXIF.DateTimeOriginal),
        *values("photoshop:DateCreated"),
        iptc.date_created(blocks.iptc),
        exif.get(_EXIF.DateTimeDigitized),
        *values("xmp:CreateDate"),
    )
    captions = [text for name in _XMP_CAPTIONS for text in values(name)]
    captions += [*iptc.captions(blocks.iptc), *(_exif_text(exif.get(tag)) for tag in _EXIF_CAPTIONS)]
    return Metadata(
        distinct_keywords([*paths, *_new_keywords(words, paths)]),
        next((stars for stars in ratings if stars is not None), 0),
        next(filter(None, map(_parse_date, dates)), None),
        _join_captions([eagle.annotation, *captions]),
    )


def _embedded_metadata(photo: Path) -> tuple[MetadataBlocks, ExifValues]:
    """Returns the file's metadata blocks, and the values of the EXIF tags that are of use here."""
    blocks, values = MetadataBlocks(), ExifValues()
    with suppress(PhotoError), open_photo(photo) as reader:
        blocks = reader.blocks()
        if exif := blocks.exif:
            wanted = (_EXIF.XPKeywords, _EXIF.Rating, _EXIF.DateTimeOriginal, *_EXIF_CAPTIONS)
            values |= {tag: exif.get(tag) for tag in wanted}
            values |= exif.get_ifd(ExifTags.IFD.Exif)
    return blocks, values


def _windows_keywords(exif: ExifValues) -> list[str]:
    text = _exif_text(exif.get(_EXIF.XPKeywords))
    return text.split(";") if text else []


def _exif_text(value: object) -> str:
    """Decodes an ASCII tag, which may really hold UTF-8, a user comment, or one of Windows' UTF-16 tags."""
    if isinstance(value, str):
        value = b"ASCII\0\0\0" + value.encode("latin_1", "replace")  # Pillow has read it as Latin-1.
    if not isinstance(value, bytes):
        return ""
    code, body = value[:8], value[8:]
    if code == b"UNICODE\0":
        # Writers disagree on the byte order. A character's high byte varies less than its low one.
        big_endian = body.startswith(b"\xfe\xff") or len(set(body[::2])) < len(set(body[1::2]))
        text = body.decode("utf_16_be" if big_endian else "utf_16_le", "ignore").lstrip("\ufeff")
    elif code.rstrip(b"\0") in (b"ASCII", b"JIS", b""):
        text = iptc.decode_text(body.partition(b"\0")[0]) or ""
    else:
        text = value.decode("utf_16_le", "ignore")
    return text.partition("\0")[0]


def _iptc_keywords(photo: Path, block: bytes, embedded: Xmp) -> list[str]:
    words = iptc.keywords(block)
    if not all(word is not None and word.isascii() for word in words) and embedded.keywords():
        # The program that wrote the XMP put the same keywords there, where nothing has to be guessed.
        return [word for word in words if word and word.encode() in block]
    if None in words:
        logging.getLogger(__name__).warning(_UNKNOWN_ENCODING, str(photo))
    return list(filter(None, words))


def _new_keywords(words: list[str], paths: list[Keyword]) -> Iterable[Keyword]:
    """Yields the words that don't merely repeat one of the paths, whole or cut at IPTC's 64 bytes."""
    known = {keyword_key(separator.join(path)) for path in paths for separator in "/|"}
    for word in filter(None, map(clean_text, words)):
        key = keyword_key(word)
        if not (key in known or (len(word.encode()) >= 62 and any(path.startswith(key) for path in known))):
            yield (word,)


def _join_captions(texts: list[str]) -> str:
    """Joins the texts, leaving out those that an earlier one contains, as fields often repeat each other."""
    kept: list[str] = []
    for text in (clean_text(text[:_LONGEST_TEXT]) for text in texts):
        if not (_MACHINE_TEXT.fullmatch(text) or any(text in earlier for earlier in kept)):
            kept.append(text)
    return "\n".join(kept)[:_LONGEST_TEXT]


def _parse_stars(rating: object) -> int | None:
    with suppress(ValueError, OverflowError):
        return min(max(round(float(str(rating))), 0), 5)  # -1 means rejected.
    return None


def _parse_date(text: object) -> datetime | None:
    if isinstance(text, str) and (match := _DATE.match(text.strip())):
        year, month, day, *time = (int(part or 0) for part in match.groups())
        with suppress(ValueError):  # A camera with no clock writes zeros.
            return datetime(year, month or 1, day or 1, time[0], time[1], time[2])
    return None


_STAMP = "fashionBrowser:Export"
_DAMAGED_SIDECAR = "The sidecar %r is damaged, so its tags are left out; mend it or move it away."
_SAMPLE_BYTES = 1 << 16
_MINIATURE_SIDE = 24
_SAME_PICTURE = 12  # The most that any value of two miniatures may differ by, out of 255.


class _ExportStamp(BaseModel):
    """An export's record in a sidecar: which picture it was written for, and what it added.

    A sidecar is tied to its photo only by name. The additions aren't read for a picture that takes the name.
    """

    digest: str = ""
    miniature: str = ""  # It still knows the picture once it is saved again or given other metadata.
    keywords: list[Keyword] = []
    rating: str | None = None

    @classmethod
    def read(cls, packet: Xmp) -> "_ExportStamp":
        with suppress(ValueError, IndexError):
            return cls.model_validate_json(packet.values(_STAMP)[0])
        return cls(keywords=packet.keywords() if packet.is_unstamped_export() else [])

    def is_for(self, owner: Path) -> bool:
        """Tells whether the file shows the stamped picture. With no stamp, or no file to read, it does."""
        if not self.digest or _file_digest(owner) in (self.digest, ""):
            return True
        with suppress(ValueError):
            stamped = np.frombuffer(base64.b64decode(self.miniature), np.uint8)
            now = np.frombuffer(base64.b64decode(_file_miniature(owner)), np.uint8)
            return bool(np.abs(stamped.astype(int) - now).max() <= _SAME_PICTURE)
        return False

    def undo(self, packet: Xmp) -> None:
        """Removes what exports added, and leaves what other programs wrote."""
        packet.remove_keywords(self.keywords)
        if packet.values(RATING) == [self.rating]:
            packet.set_value(RATING, None)


def _read_sidecars(photo: Path) -> list[Xmp]:
    """Returns the photo's sidecars, the newest first, without exports that no longer hold."""
    sidecars: list[tuple[int, Sidecar, Xmp]] = []
    for sidecar in sidecars_of(photo):
        try:
            with suppress(OSError):
                sidecars.append((sidecar.path.stat().st_mtime_ns, sidecar, Xmp(sidecar.path.read_bytes())))
        except ValueError:
            logging.getLogger(__name__).warning(_DAMAGED_SIDECAR, str(sidecar.path))
    sidecars.sort(key=lambda entry: -entry[0])
    # A RAW file's sidecars are exported together, so the newest shows what has since become of the export.
    has_raw = any(sidecar.owner.suffix.lower() in RAW_SUFFIXES for _date, sidecar, _packet in sidecars)
    for rank, (_date, sidecar, packet) in enumerate(sidecars):
        stamp = _ExportStamp.read(packet)
        if (has_raw and rank) or not stamp.is_for(sidecar.owner):
            stamp.undo(packet)
    return [packet for _date, _sidecar, packet in sidecars]


def _file_digest(file: Path) -> str:
    """Returns a hash of a file's size, start and middle, which is quick even for a large RAW file."""
    with suppress(OSError):
        if not is_placeholder(status := file.stat()):
            with file.open("rb") as opened:
                start = opened.read(_SAMPLE_BYTES)
                opened.seek(status.st_size // 2)
                sample = start + opened.read(_SAMPLE_BYTES)
                return f"{status.st_size}-{sha256_hex(sample)[:32]}"
    return ""


def _file_miniature(file: Path) -> str:
    """Returns a tiny copy of a photo's pixels in base 64, or nothing if the file can't be read."""
    with suppress(OSError, PhotoError):
        if not is_placeholder(file.stat()):
            image = load_photo(file).image.resize((_MINIATURE_SIDE,) * 2, Image.Resampling.BILINEAR)
            return base64.b64encode(image.tobytes()).decode()
    return ""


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
    current = read_metadata(photo)  # Only now, so that a damaged sidecar is reported once.
    miniature = cache(_file_miniature)
    try:
        for sidecar in packets:
            check_output(sidecar.path, force=True)
        for sidecar, packet in packets.items():
            _ExportStamp.read(packet).undo(packet)
            old_keywords, old_rating = set(packet.keywords()), packet.values(RATING)
            _apply_tags(packet, current, keywords, without, stars)
            stamp = _ExportStamp(
                digest=_file_digest(sidecar.owner),
                miniature=miniature(sidecar.owner),
                keywords=[keyword for keyword in packet.keywords() if keyword not in old_keywords],
                rating=None if packet.values(RATING) == old_rating else packet.values(RATING)[0],
            )
            packet.set_value(_STAMP, stamp.model_dump_json())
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


def embed_tags(photo: Path, keywords: list[str], without: list[str], stars: int | None) -> bytes | None:
    """Returns the photo's bytes with the tags inside, or None where they can't go, as in RAW."""
    data = photo.read_bytes()
    embed = _EMBEDDERS.get(format_of(data))
    if embed is None or photo.suffix.lower() in ADOBE_SIDECAR_SUFFIXES:
        return None
    blocks, exif = _embedded_metadata(photo)
    packet = Xmp.or_empty(blocks.xmp)
    _apply_tags(packet, read_metadata(photo), keywords, without, stars)
    unwanted, wanted = ({path_key(_split(word))[-1] for word in words} for words in (without, keywords))
    unwanted -= wanted
    if words := _windows_keywords(exif):
        kept = [word for word in words if keyword_key(word) not in unwanted]
        old, new = (";".join(listed).encode("utf_16_le") for listed in (words, kept))
        data = data.replace(old + b"\0\0", new.ljust(len(old) + 2, b"\0"), 1)
    iptc_block = iptc.without_keywords(blocks.iptc, unwanted)
    try:
        return embed(data, bytes(packet), None if iptc_block == blocks.iptc else iptc_block)
    except (struct.error, IndexError, ValueError, OSError):  # An odd file, or more XMP than a JPEG holds.
        return None


def embed_source(data: bytes, source: str) -> bytes:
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
    packet: Xmp, current: Metadata, keywords: Sequence[str], without: Sequence[str], stars: int | None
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
