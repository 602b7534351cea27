"""A photo's keywords, stars and date, from the file itself (XMP, IPTC, EXIF) and from its sidecars."""

import logging
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from PIL import ExifTags

from fashion_browser.errors import PhotoError
from fashion_browser.imaging.decode import open_photo
from fashion_browser.imaging.metadata import iptc
from fashion_browser.imaging.metadata.sidecar_names import sidecars_to_read
from fashion_browser.imaging.metadata.xmp import Keyword, Xmp, key, tidy
from fashion_browser.imaging.readers.reader import Blocks

_EXIF = ExifTags.Base
_MOMENT = re.compile(r"(\d{4})\D?(\d\d)?\D?(\d\d)?\D?(?:(\d\d)\D?(\d\d)(?::?(\d\d))?)?")
_UNTOLD = "%r has a keyword in an encoding that can't be told; save its keywords again as XMP or UTF-8."


@dataclass(frozen=True)
class Metadata:
    paths: list[Keyword]  # Each keyword with the terms above it.
    stars: int  # From 0 to 5.
    taken: datetime | None  # By the camera's clock.

    @property
    def keywords(self) -> list[str]:
        """Each once, whatever its case."""
        unique: dict[str, str] = {}
        for path in self.paths:
            unique.setdefault(key(path[-1]), path[-1])
        return list(unique.values())


def read_metadata(photo: Path) -> Metadata:
    """Damaged metadata gives nothing, and is no error. For stars and the date, a sidecar comes first."""
    blocks, exif = embedded_blocks(photo)
    packets = []
    for sidecar in sidecars_to_read(photo):
        with suppress(OSError):
            packets.append(Xmp.or_empty(sidecar.read_bytes()))
    packets.append(Xmp.or_empty(blocks.xmp))
    paths = [path for packet in reversed(packets) for path in packet.keywords()]
    older = iptc.keywords(blocks.iptc) if blocks.iptc else []
    if not all(word is not None and word.isascii() for word in older) and packets[-1].keywords():
        # The program that wrote the XMP put the same keywords there, where nothing has to be guessed.
        older = [word for word in older if word and word.encode() in blocks.iptc]
    if None in older:
        logging.getLogger(__name__).warning(_UNTOLD, str(photo))
    known = {key(separator.join(path)) for path in paths for separator in "/|"}
    flat = (tidy(word or "") for word in (*older, *windows_keywords(exif)))
    paths += [(word,) for word in flat if word and key(word) not in known and not _cut_short(word, known)]

    def values(name: str) -> list[str]:
        return [packet.value(name) for packet in packets]

    ratings = (_stars(text) for text in (*values("xmp:Rating"), exif.get(_EXIF.Rating)))
    dates = (
        *values("exif:DateTimeOriginal"),
        exif.get(_EXIF.DateTimeOriginal),
        *values("photoshop:DateCreated"),
        iptc.date_created(blocks.iptc),
        exif.get(_EXIF.DateTimeDigitized),
        *values("xmp:CreateDate"),
    )
    stars = next((stars for stars in ratings if stars is not None), 0)
    return Metadata(paths, stars, next(filter(None, map(_moment, dates)), None))


def embedded_blocks(photo: Path) -> tuple[Blocks, dict[int, object]]:
    """With the EXIF tags that are of use here."""
    blocks, tags = Blocks(), dict[int, object]()
    with suppress(PhotoError), open_photo(photo) as reader:
        if exif := (blocks := reader.blocks()).exif:
            tags |= {tag: exif.get(tag) for tag in (_EXIF.XPKeywords, _EXIF.Rating, _EXIF.DateTimeOriginal)}
            tags |= exif.get_ifd(ExifTags.IFD.Exif)
    return blocks, tags


def windows_keywords(exif: dict[int, object]) -> list[str]:
    value = exif.get(_EXIF.XPKeywords)
    return (
        value.decode("utf_16_le", "ignore").partition("\0")[0].split(";") if isinstance(value, bytes) else []
    )


def _cut_short(word: str, known: set[str]) -> bool:
    """IPTC keeps only a keyword's first 64 bytes."""
    return len(word.encode()) >= 62 and any(whole.startswith(key(word)) for whole in known)


def _stars(rating: object) -> int | None:
    with suppress(ValueError, OverflowError):
        return min(max(round(float(str(rating))), 0), 5)  # -1 means rejected.
    return None


def _moment(text: object) -> datetime | None:
    if isinstance(text, str) and (match := _MOMENT.match(text.strip())):
        year, month, day, *time = (int(part or 0) for part in match.groups())
        with suppress(ValueError):  # A camera with no clock writes zeros.
            return datetime(year, month or 1, day or 1, time[0], time[1], time[2])
    return None
