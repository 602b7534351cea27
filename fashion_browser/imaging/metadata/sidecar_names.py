"""Which XMP files are a photo's. darktable and digiKam keep its suffix in their names; Adobe drops it."""

import os
from contextlib import suppress
from pathlib import Path

from fashion_browser.imaging.formats import RAW_SUFFIXES

# Adobe's programs write into a DNG itself.
_WITH_ADOBE_SIDECARS = RAW_SUFFIXES - {".dng"}
# What a camera saves beside its RAW file: the same photo.
_RAW_TWINS = (".jpg", ".jpeg", ".hif", ".heic", ".heif", ".dng")
_NO_OWNERS = (".xmp", ".aae", ".thm", ".dop", ".pp3")


def sidecars_to_read(photo: Path) -> list[Path]:
    """The photo's very own comes first."""
    short = _existing(photo, photo.stem)
    suffix = photo.suffix.lower()
    if short and suffix not in (*RAW_SUFFIXES, *_RAW_TWINS) and _namesakes(photo) & _WITH_ADOBE_SIDECARS:
        short = []
    return _existing(photo, photo.name) + short


def sidecars_to_write(photo: Path) -> list[Path]:
    """Never one that another file has a claim to."""
    own, short = _existing(photo, photo.name), _existing(photo, photo.stem)
    if photo.suffix.lower() in _WITH_ADOBE_SIDECARS:
        if not _namesakes(photo) & _WITH_ADOBE_SIDECARS:
            return own + short or [photo.with_suffix(".xmp")]
    elif short and not _namesakes(photo):
        return own + short
    return own or [photo.with_name(f"{photo.name}.xmp")]


def _existing(photo: Path, base: str) -> list[Path]:
    for suffix in (".xmp", ".XMP"):
        with suppress(OSError):  # The name may be too long with its new suffix.
            if (path := photo.with_name(base + suffix)).is_file():
                return [path]
    return []


def _namesakes(photo: Path) -> set[str]:
    """The suffixes of the other files that have its stem."""
    start = f"{photo.stem}.".casefold()
    with suppress(OSError):
        names = [name.casefold() for name in os.listdir(photo.parent) if name != photo.name]  # noqa: PTH208
        endings = {name[len(start) - 1 :] for name in names if name.startswith(start)}
        return {ending for ending in endings if ending.count(".") == 1 and ending not in _NO_OWNERS}
    return set()
