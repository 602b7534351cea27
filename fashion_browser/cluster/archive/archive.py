"""An archive, opened for one model, and the rows that it keeps for each photo."""

import base64
import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from fashion_browser.cluster.archive.address import archive_uri, is_file, token_for
from fashion_browser.cluster.archive.entries import Entry, number_for
from fashion_browser.cluster.archive.marks import marks_of
from fashion_browser.cluster.archive.milvus import MOST_ITEMS, PALETTE, PHOTOS, Milvus, Row
from fashion_browser.cluster.extra import ClusterError
from fashion_browser.imaging.colours import Colour
from fashion_browser.inference.model import Model
from fashion_browser.inference.spaces import LOOK, PIECE
from fashion_browser.library.listing import swatches
from fashion_browser.library.storage.features.quantised import quantised, restored
from fashion_browser.translation import _

_FORMAT = 1
_ABOUT = 0  # The id of the row that names the format and the model.
_UNFINISHED = 0  # As a digest.
_SHARE_AS_DISTANCE = 10


class Shared(NamedTuple):
    id: int
    entry: Entry
    stored: np.ndarray  # A row for each of its garments.
    thumbnail: bytes = b""


class Archive:
    """Safe to share between threads. Any call may wait on the network."""

    def __init__(self, address: str, model: Model, token: str = "", *, may_be_new: bool = False) -> None:
        self.uri, self.model = archive_uri(address), model
        self._sizes = {**model.spaces.sizes, PALETTE: 4}
        self._loaded = False
        if is_file(self.uri) and not (may_be_new or Path(self.uri).exists()):
            raise self._empty()
        self.milvus = Milvus(self.uri, token or token_for(self.uri))
        try:
            if not (self.is_set_up() or may_be_new):
                raise self._empty()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.milvus.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def is_set_up(self) -> bool:
        """Refuses another model's archive, and finds out quickly that a server is down."""
        if not self.milvus.has(PHOTOS):
            return False
        if not self._loaded:
            self.milvus.create(PHOTOS, 2)
        for row in self.milvus.photos([_ABOUT], "entry"):
            self._require_ours(json.loads(row["entry"]))
            for space in () if self._loaded else self._sizes:
                self.milvus.load(space)
            self._loaded = True
            return True
        return False

    def set_up(self) -> None:
        if not self.is_set_up():
            for name, size in {**self._sizes, PHOTOS: 2}.items():
                self.milvus.create(name, size)
            about = {"format": _FORMAT, "model": self.model.card.name, "key": self.model.search_key}
            self.milvus.put(PHOTOS, [_photo_row(_ABOUT, 0) | {"entry": json.dumps(about)}])

    def digests(self, publisher: int) -> dict[int, int]:
        """Of a publisher's photos, by id."""
        rows = self.milvus.every(PHOTOS, f"publisher == {publisher:d}", "digest") if self.is_set_up() else ()
        return {row["id"]: row["digest"] for row in rows}

    def put(self, publisher: int, photos: Sequence[Shared]) -> None:
        self._clear(publisher, [photo.id for photo in photos])
        rows = defaultdict(list)
        for photo in photos:
            for space, row in self._search_rows(photo):
                rows[space].append(row)
        for space, own in rows.items():
            self.milvus.put(space, own)
        self.milvus.put(PHOTOS, [_photo_row(photo.id, publisher) | _contents(photo) for photo in photos])

    def remove(self, publisher: int, ids: list[int]) -> None:
        self._clear(publisher, ids)
        self.milvus.delete(PHOTOS, f"id in {ids}")

    def get(self, ids: Sequence[int]) -> list[Shared]:
        """Without their thumbnails, and without those that are being sent or removed just now."""
        return [
            Shared(
                row["id"],
                Entry.model_validate_json(row["entry"]),
                restored([base64.b64decode(own) for own in row["stored"]], self.model.card.layout.size),
            )
            for row in self.milvus.photos(ids, "entry", "stored")
            if row["entry"]
        ]

    def thumbnails(self, ids: Sequence[int]) -> dict[int, bytes]:
        return {row["id"]: base64.b64decode(row["thumbnail"]) for row in self.milvus.photos(ids, "thumbnail")}

    def _clear(self, publisher: int, ids: list[int]) -> None:
        """Milvus has no transactions. A photo counts as unfinished first, so the next run sees to it."""
        self.milvus.put(PHOTOS, [_photo_row(photo, publisher) for photo in ids])
        for space in self._sizes:
            self.milvus.delete(space, f"photo in {ids}")

    def _search_rows(self, photo: Shared) -> list[tuple[str, Row]]:
        entry, spaces, rows = photo.entry, self.model.spaces, []
        common = {"photo": photo.id, **entry.model_dump(include={"stars", "taken", "added", "words"})}
        for place, garment in enumerate(entry.garments):
            row = common | {"id": number_for(photo.id, place), "marks": marks_of(entry, garment)[:MOST_ITEMS]}
            stored, unsearched = photo.stored[place, None], LOOK if place else PIECE if entry.pieces else None
            vectors = {
                space: spaces.vectors(space, stored)[0]
                for space in spaces.names
                if space != unsearched and spaces.members(space, stored)[0]
            }
            if colours := swatches.unpack(garment.palette):
                vectors[PALETTE] = palette_vector(colours[0])
            rows += [(space, row | {"vector": vector.tolist()}) for space, vector in vectors.items()]
        return rows

    def _require_ours(self, about: dict) -> None:
        if about["format"] != _FORMAT:
            reason = _("The archive at {uri} was made by a newer Fashion Browser; upgrade to use it.")
            raise ClusterError(reason.format(uri=self.uri))
        if about["key"] != self.model.search_key:
            reason = _(
                "The archive at {uri} holds the vectors of the model “{theirs}” ({their_key}), "
                "not of “{ours}” ({our_key}); switch to that model."
            )
            theirs = {"theirs": about["model"], "their_key": about["key"][:6]}
            ours = {"ours": self.model.card.name, "our_key": self.model.search_key[:6]}
            raise ClusterError(reason.format(uri=self.uri, **theirs, **ours))

    def _empty(self) -> ClusterError:
        reason = _("Nothing has been published to {uri}; check the address, or publish a library to it.")
        return ClusterError(reason.format(uri=self.uri))


def palette_vector(colour: Colour, share: float | None = None) -> np.ndarray:
    """The less of a garment a colour covers, the further it lies from a search for that colour."""
    return np.array([*colour.lab, _SHARE_AS_DISTANCE * (1 - (share or colour.share)) ** 0.5], np.float32)


def digest_of(entry: Entry) -> int:
    return number_for(entry.model_dump_json())


def _photo_row(photo: int, publisher: int) -> Row:
    """Every collection must have a vector, though this one is never searched."""
    blank = {"digest": _UNFINISHED, "entry": "", "thumbnail": "", "stored": [], "vector": [1.0, 0.0]}
    return {"id": photo, "publisher": publisher, **blank}


def _contents(photo: Shared) -> Row:
    return {
        "digest": digest_of(photo.entry),
        "entry": photo.entry.model_dump_json(),
        "thumbnail": base64.b64encode(photo.thumbnail).decode(),
        "stored": [base64.b64encode(quantised(vector)).decode() for vector in photo.stored],
    }
