"""Reads a photo's keywords, stars, caption and date from the file itself, its sidecars and Eagle's record."""

import base64
import hashlib
import logging
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image
from pydantic import BaseModel

from fashion_browser.errors import PhotoError
from fashion_browser.imaging.companions import EagleItem, Sidecar, eagle_item, sidecars_of
from fashion_browser.imaging.decode import load_photo, open_photo
from fashion_browser.imaging.formats import RAW_SUFFIXES, is_placeholder
from fashion_browser.imaging.metadata import iptc
from fashion_browser.imaging.metadata.xmp import (
    RATING,
    Keyword,
    Xmp,
    clean_text,
    distinct_keywords,
    keyword_key,
)
from fashion_browser.imaging.readers import MetadataBlocks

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
    blocks, exif = embedded_metadata(photo)
    embedded, eagle = Xmp.or_empty(blocks.xmp), eagle_item(photo.parent) or EagleItem()
    packets = [*_read_sidecars(photo), embedded]

    def values(name: str) -> list[str]:
        return [text for packet in packets for text in packet.values(name)]

    paths = [path for packet in reversed(packets) for path in packet.keywords()]
    words = [*_iptc_keywords(photo, blocks.iptc, embedded), *windows_keywords(exif), *eagle.tags]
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


def embedded_metadata(photo: Path) -> tuple[MetadataBlocks, ExifValues]:
    """Returns the file's metadata blocks, and the values of the EXIF tags that are of use here."""
    blocks, values = MetadataBlocks(), ExifValues()
    with suppress(PhotoError), open_photo(photo) as reader:
        blocks = reader.blocks()
        if exif := blocks.exif:
            wanted = (_EXIF.XPKeywords, _EXIF.Rating, _EXIF.DateTimeOriginal, *_EXIF_CAPTIONS)
            values |= {tag: exif.get(tag) for tag in wanted}
            values |= exif.get_ifd(ExifTags.IFD.Exif)
    return blocks, values


def windows_keywords(exif: ExifValues) -> list[str]:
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


STAMP = "fashionBrowser:Export"
_DAMAGED_SIDECAR = "The sidecar %r is damaged, so its tags are left out; mend it or move it away."
_SAMPLE_BYTES = 1 << 16
_MINIATURE_SIDE = 24
_SAME_PICTURE = 12  # The most that any value of two miniatures may differ by, out of 255.


class ExportStamp(BaseModel):
    """An export's record in a sidecar: which picture it was written for, and what it added.

    A sidecar is tied to its photo only by name. The additions aren't read for a picture that takes the name.
    """

    digest: str = ""
    miniature: str = ""  # It still knows the picture once it is saved again or given other metadata.
    keywords: list[Keyword] = []
    rating: str | None = None

    @classmethod
    def read(cls, packet: Xmp) -> "ExportStamp":
        with suppress(ValueError, IndexError):
            return cls.model_validate_json(packet.values(STAMP)[0])
        return cls(keywords=packet.keywords() if packet.is_unstamped_export() else [])

    def is_for(self, owner: Path) -> bool:
        """Tells whether the file shows the stamped picture. With no stamp, or no file to read, it does."""
        if not self.digest or file_digest(owner) in (self.digest, ""):
            return True
        with suppress(ValueError):
            stamped = np.frombuffer(base64.b64decode(self.miniature), np.uint8)
            now = np.frombuffer(base64.b64decode(file_miniature(owner)), np.uint8)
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
        stamp = ExportStamp.read(packet)
        if (has_raw and rank) or not stamp.is_for(sidecar.owner):
            stamp.undo(packet)
    return [packet for _date, _sidecar, packet in sidecars]


def file_digest(file: Path) -> str:
    """Returns a hash of a file's size, start and middle, which is quick even for a large RAW file."""
    with suppress(OSError):
        if not is_placeholder(status := file.stat()):
            with file.open("rb") as opened:
                start = opened.read(_SAMPLE_BYTES)
                opened.seek(status.st_size // 2)
                sample = start + opened.read(_SAMPLE_BYTES)
                return f"{status.st_size}-{hashlib.sha256(sample).hexdigest()[:32]}"
    return ""


def file_miniature(file: Path) -> str:
    """Returns a tiny copy of a photo's pixels in base 64, or nothing if the file can't be read."""
    with suppress(OSError, PhotoError):
        if not is_placeholder(file.stat()):
            image = load_photo(file).image.resize((_MINIATURE_SIDE,) * 2, Image.Resampling.BILINEAR)
            return base64.b64encode(image.tobytes()).decode()
    return ""
