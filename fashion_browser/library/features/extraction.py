"""All that is taken from a picture, as a pure function: with a file's bytes, it can run on any machine."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Protocol

from fashion_browser.errors import PhotoError
from fashion_browser.garments import Box
from fashion_browser.imaging.decode import Photo, load_for_analysis, make_thumbnail
from fashion_browser.inference.features import Features
from fashion_browser.library.features.fingerprints import fingerprint_of
from fashion_browser.library.storage.features.feature_rows import Fingerprint, Stored

Extractor = Callable[[Photo, Box | None], Features]  # Such as `Model.extract`.


class RegionError(PhotoError):
    """The file is sound, and the box is at fault."""


class Extraction(NamedTuple):
    fingerprint: Fingerprint
    thumbnail: bytes
    stored: Stored | None  # None without an extractor.


class Cluster(Protocol):
    """Other machines, which extract with the library's model. Any error but a PhotoError ends the run."""

    photos_at_once: int

    def extract(self, path: Path) -> Extraction: ...


def extract(
    source: Path | bytes, box: Box | None, extractor: Extractor | None, *, with_thumbnail: bool = True
) -> Extraction:
    photo = load_for_analysis(source, box)
    try:
        stored = Stored(extractor(photo, box), photo.width, photo.height) if extractor else None
    except PhotoError as error:
        raise RegionError(*error.args) from error
    return Extraction(fingerprint_of(photo), make_thumbnail(photo) if with_thumbnail else b"", stored)
