"""Reads and writes a photo's XMP sidecars.

A sidecar is tied to its photo only by name, so an export leaves a stamp in it: which picture it was written
for, and what the export added. Those additions aren't read for another picture that has taken the name.
"""

import base64
import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image
from pydantic import BaseModel

from fashion_browser.errors import OutputError, PhotoError
from fashion_browser.imaging.companions import Sidecar, sidecars_of
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.formats import RAW_SUFFIXES, is_placeholder
from fashion_browser.imaging.metadata.xmp import RATING, Keyword, Xmp
from fashion_browser.outputs import check_output, output_file
from fashion_browser.translation import _

_STAMP = "fashionBrowser:Export"
_DAMAGED = "The sidecar %r is damaged, so its tags are left out; mend it or move it away."
_SAMPLE_BYTES = 1 << 16
_MINIATURE_SIDE = 24
_SAME_PICTURE = 12  # The most that any value of two miniatures may differ by, out of 255.


class _Stamp(BaseModel):
    digest: str = ""
    miniature: str = ""  # It still knows the picture once it is saved again or given other metadata.
    keywords: list[Keyword] = []
    rating: str | None = None

    @classmethod
    def read(cls, packet: Xmp) -> "_Stamp":
        with suppress(ValueError, IndexError):
            return cls.model_validate_json(packet.values(_STAMP)[0])
        return cls(keywords=packet.keywords() if packet.is_unstamped_export() else [])

    def is_for(self, owner: Path) -> bool:
        """Tells whether the file shows the stamped picture. With no stamp, or no file to read, it does."""
        if not self.digest or _digest(owner) in (self.digest, ""):
            return True
        with suppress(ValueError):
            then = np.frombuffer(base64.b64decode(self.miniature), np.uint8)
            now = np.frombuffer(base64.b64decode(_miniature(owner)), np.uint8)
            return bool(np.abs(then.astype(int) - now).max() <= _SAME_PICTURE)
        return False

    def take_back(self, packet: Xmp) -> None:
        """Removes what exports added, and leaves what other programs wrote."""
        packet.remove_keywords(self.keywords)
        if packet.values(RATING) == [self.rating]:
            packet.set_value(RATING, None)


def read_sidecars(photo: Path) -> list[Xmp]:
    """Returns the photo's sidecars, the newest first, without exports that no longer hold."""
    found: list[tuple[int, Sidecar, Xmp]] = []
    for sidecar in sidecars_of(photo):
        try:
            with suppress(OSError):
                found.append((sidecar.path.stat().st_mtime_ns, sidecar, Xmp(sidecar.path.read_bytes())))
        except ValueError:
            logging.getLogger(__name__).warning(_DAMAGED, str(sidecar.path))
    found.sort(key=lambda entry: -entry[0])
    # A RAW file's sidecars are exported together, so the newest shows what has since become of the export.
    has_raw = any(sidecar.owner.suffix.lower() in RAW_SUFFIXES for _date, sidecar, _packet in found)
    for place, (_date, sidecar, packet) in enumerate(found):
        stamp = _Stamp.read(packet)
        if (has_raw and place) or not stamp.is_for(sidecar.owner):
            stamp.take_back(packet)
    return [packet for _date, _sidecar, packet in found]


def edit_sidecars(photo: Path, make_edit: Callable[[], Callable[[Xmp], None]]) -> Path:
    """Applies an edit to each of the photo's sidecars, creating those that it lacks. Returns the first.

    The edit gets packets without earlier exports. If one sidecar is damaged or read-only, none changes.
    """
    packets = {sidecar: _open(sidecar.path) for sidecar in sidecars_of(photo) if sidecar.writable}
    edit, miniature = make_edit(), cache(_miniature)  # Only now, so that a damaged sidecar is reported once.
    try:
        for sidecar in packets:
            check_output(sidecar.path, force=True)
        for (path, owner, _writable), packet in packets.items():
            _Stamp.read(packet).take_back(packet)
            their_keywords, their_rating = set(packet.keywords()), packet.values(RATING)
            edit(packet)
            stamp = _Stamp(
                digest=_digest(owner),
                miniature=miniature(owner),
                keywords=[keyword for keyword in packet.keywords() if keyword not in their_keywords],
                rating=None if packet.values(RATING) == their_rating else packet.values(RATING)[0],
            )
            packet.set_value(_STAMP, stamp.model_dump_json())
            with output_file(path, force=True) as draft:
                draft.write_bytes(bytes(packet))
    except OutputError as error:
        raise PhotoError(str(error)) from error
    return next(iter(packets)).path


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


def _digest(file: Path) -> str:
    """Returns a hash of a file's size, start and middle, which is quick even for a large RAW file."""
    with suppress(OSError):
        if not is_placeholder(status := file.stat()):
            with file.open("rb") as opened:
                start = opened.read(_SAMPLE_BYTES)
                opened.seek(status.st_size // 2)
                sample = start + opened.read(_SAMPLE_BYTES)
                return f"{status.st_size}-{hashlib.sha256(sample).hexdigest()[:32]}"
    return ""


def _miniature(file: Path) -> str:
    with suppress(OSError, PhotoError):
        if not is_placeholder(file.stat()):
            image = load_photo(file).image.resize((_MINIATURE_SIDE,) * 2, Image.Resampling.BILINEAR)
            return base64.b64encode(image.tobytes()).decode()
    return ""
