"""Reads a photo's keywords, stars, caption and date from the file itself, its sidecars and Eagle's record."""

import logging
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from PIL import ExifTags

from fashion_browser.errors import PhotoError
from fashion_browser.imaging.companions import EagleItem, eagle_item
from fashion_browser.imaging.decode import open_photo
from fashion_browser.imaging.metadata import iptc
from fashion_browser.imaging.metadata.sidecars import read_sidecars
from fashion_browser.imaging.metadata.xmp import Keyword, Xmp, clean_text, distinct_keywords, keyword_key
from fashion_browser.imaging.readers.base import MetadataBlocks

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
    packets = [*read_sidecars(photo), embedded]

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
        _joined_captions([eagle.annotation, *captions]),
    )


def embedded_metadata(photo: Path) -> tuple[MetadataBlocks, ExifValues]:
    """Returns the file's metadata blocks, and the values of the EXIF tags that are of use here."""
    blocks, values = MetadataBlocks(), ExifValues()
    with suppress(PhotoError), open_photo(photo) as reader:
        if exif := (blocks := reader.blocks()).exif:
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


def _joined_captions(texts: list[str]) -> str:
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
