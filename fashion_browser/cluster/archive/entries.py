"""All that an archive knows of a photo, beside its vectors and thumbnail."""

import hashlib
import json
from pathlib import Path
from urllib.parse import unquote

from pydantic import BaseModel

from fashion_browser.garments import Box
from fashion_browser.library.storage.photos.labels import CATEGORY, Label


class Garment(BaseModel):
    """A piece or, with no kind, the photo as a whole."""

    key: int  # Changes when its stored vector does.
    palette: int
    labels: list[Label]
    kind: str | None = None
    box: Box | None = None  # In shares of the photo's width and height.

    @property
    def category(self) -> str | None:
        return next((name for facet, name in self.labels if facet == CATEGORY), None)


class Entry(BaseModel):
    path: str  # As its publisher's system writes it, and percent-encoded, since a name needn't be text.
    width: int
    height: int
    stars: int
    taken: int  # Seconds since the epoch; 0 where it isn't known.
    added: int
    words: str  # Of its name, its folders' names and its tags; never of its note.
    whole: Garment
    pieces: list[Garment]

    @property
    def garments(self) -> list[Garment]:
        return [self.whole, *self.pieces]


def number_for(*fields: object) -> int:
    """Above 0, in 63 bits."""
    return int.from_bytes(hashlib.blake2b(json.dumps(fields).encode(), digest_size=8).digest()) >> 1 or 1


def path_of(entry: Entry) -> Path:
    return Path(unquote(entry.path, errors="surrogateescape"))
