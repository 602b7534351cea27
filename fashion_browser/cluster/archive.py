"""The shared archive's format: what is kept of each photo, and reading and writing it.

A name enters Milvus's filters only as a number, called a mark, so no tag can be read as part of an
expression.
"""

import base64
import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import unquote

import numpy as np
from pydantic import BaseModel, SerializerFunctionWrapHandler, model_serializer

from fashion_browser import __version__
from fashion_browser.arrays import chunks
from fashion_browser.cluster.address import archive_uri, is_file, token_for
from fashion_browser.cluster.milvus import MOST_ITEMS, PALETTE, PHOTOS, Milvus, Row
from fashion_browser.errors import ClusterError
from fashion_browser.files import sha256_hex
from fashion_browser.garments import Box, label_key
from fashion_browser.imaging import palettes
from fashion_browser.imaging.colours import Colour
from fashion_browser.inference.card import SEARCH_FILE, SUBJECTS_FILE
from fashion_browser.inference.model import Model
from fashion_browser.inference.spaces import LOOK, PIECE
from fashion_browser.library.listing.filtering import KIND
from fashion_browser.library.search.sentences import kinds_named
from fashion_browser.library.storage.feature_rows import dequantised, quantised
from fashion_browser.library.storage.labels import CATEGORY, TAG, Label, leaf_key
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _

FORMAT = 2  # Its rows are those of format 1, whose programs fail on the kinds that have been added.

# Format 1 named each collection after its space, and its model only by the `search_key` that it had then.
_FORMAT_1_SPACES = ("look", "piece", "collar", "sleeve", "waistline", "hem", "words")
_FORMAT_1_SHIPPED = {"609922a8472df3e0": "8b068734b33fd4f8", "8195ed202765ffb5": "6da8e1370681b7fe"}
_FORMAT_1_HEADS = (
    "",
    "2a284497e6900673d897eab7dd45b51ef32e37e1c943cb3b4d94d2a6b842ea70",
    "549a331a59834da23e1ac2b628be2b4fb7487b7668edb06eb43f5ccc2235823d",
)

ROLE = "role"  # A kind of mark: whether a row is searched among "photos" or among "pieces".
_ABOUT = 0  # The id of the row that holds an `About`.
_UNFINISHED = 0  # As a digest.
_SHARE_AS_DISTANCE = 10
_FILLED_AT_ONCE = 1000
_SAMPLE, _SAME_VECTOR = 5, 0.99  # Rows to compare, and their least cosine. Stored vectors are rounded.


class About(BaseModel):
    """The row in which an archive describes itself: its format, its model, and its search collections."""

    format: int
    model: str  # Its name, for messages.
    key: str  # The `search_key` of the model that last made or checked the collections.
    features: str = ""  # The `features_key` of the stored vectors, which never changes.
    version: str = ""  # Of the program that wrote this.
    collections: dict[str, str] = {}  # Their names, by search space.
    # What an update has yet to do: collections to drop, and spaces to fill for the photos after an id.
    retired: list[str] = []
    unfilled: list[str] = []
    filled_to: int = 0

    @classmethod
    def of(cls, model: Model, collections: dict[str, str]) -> "About":
        return cls(
            format=FORMAT,
            model=model.card.name,
            key=model.search_key,
            features=model.features_key,
            version=__version__,
            collections=collections,
        )

    @property
    def all_collections(self) -> dict[str, str]:
        """The search collections' names by space, and that of the colours, which no model changes."""
        return self.collections | {PALETTE: PALETTE}

    def has_features_of(self, model: Model) -> bool:
        """Returns whether the stored vectors are this model's, so that it can project and rank them."""
        if features := self.features or _FORMAT_1_SHIPPED.get(self.key):
            return features == model.features_key
        files = "".join(model.card.files.get(name, "") for name in (SEARCH_FILE, SUBJECTS_FILE))
        texts = (model.features_key + head + files for head in _FORMAT_1_HEADS)
        return any(sha256_hex(text.encode())[:16] == self.key for text in texts)

    @property
    def is_from_a_later_release(self) -> bool:
        theirs, ours = ([*map(int, re.findall(r"\d+", text))] for text in (self.version, __version__))
        return theirs > ours


class ArchiveRegion(BaseModel):
    """A piece or, with no kind, the photo as a whole."""

    key: int  # Changes when its stored vector does.
    palette: int
    labels: list[Label]
    kind: str | None = None
    box: Box | None = None  # In shares of the photo's width and height.
    given: list[Label] | None = None  # The labels that a person gave it; None where nobody has corrected it.

    @model_serializer(mode="wrap")
    def _fields(self, serialise: SerializerFunctionWrapHandler) -> dict[str, object]:
        """Leaves out a `given` of None, so that an uncorrected photo keeps its digest from format 1."""
        fields = serialise(self)
        if self.given is None:
            del fields["given"]
        return fields

    @property
    def category(self) -> str | None:
        return next((name for kind, name in self.labels if kind == CATEGORY), None)


class ArchiveEntry(BaseModel):
    """All that an archive knows of a photo, beside its vectors and thumbnail."""

    path: str  # As its publisher's system writes it, and percent-encoded, since a name needn't be text.
    width: int
    height: int
    stars: int
    taken: int  # Seconds since the epoch; 0 where it isn't known.
    added: int
    words: str  # Of its name, its folders' names and its tags; never of its note.
    whole: ArchiveRegion
    pieces: list[ArchiveRegion]

    @property
    def regions(self) -> list[ArchiveRegion]:
        return [self.whole, *self.pieces]

    @property
    def file(self) -> Path:
        return Path(unquote(self.path, errors="surrogateescape"))

    @property
    def tags(self) -> list[str]:
        return [name for kind, name in self.whole.labels if kind == TAG]

    def digest(self) -> int:
        return hash_number(self.model_dump_json())

    def marks(self, region: ArchiveRegion) -> list[int]:
        """Returns the marks that filters match. A whole photo has its pieces' too, or else counts as one."""
        is_whole = region is self.whole
        shown = self.regions if is_whole else [region]
        names = [(ROLE, "photos")] if is_whole else []
        if not (is_whole and self.pieces):
            names.append((ROLE, "pieces"))
        names += [label for part in shown for label in part.labels]
        names += [(TAG, name) for name in (*self.tags, *map(leaf_key, self.tags))]
        names += [(KIND, part.kind) for part in shown if part.kind]
        names += [(KIND, kind) for kind in kinds_named(region.category or "") if is_whole]
        marks = [*map(folder_mark, self.file.parents), *(label_mark(kind, name) for kind, name in names)]
        return list(dict.fromkeys(marks))


def hash_number(*fields: object) -> int:
    """Returns a positive 63-bit hash of the fields."""
    return int.from_bytes(hashlib.blake2b(json.dumps(fields).encode(), digest_size=8).digest()) >> 1 or 1


def label_mark(kind: str, name: str) -> int:
    return hash_number(kind, label_key(name))


def folder_mark(folder: Path) -> int:
    return hash_number("folder", folder.as_posix())


class SharedPhoto(NamedTuple):
    """A photo, as it is sent to an archive or read from one."""

    id: int
    entry: ArchiveEntry
    stored: np.ndarray  # A row for each of its regions.
    thumbnail: bytes = b""

    def to_fields(self) -> Row:
        return {
            "digest": self.entry.digest(),
            "entry": self.entry.model_dump_json(),
            "thumbnail": base64.b64encode(self.thumbnail).decode(),
            "stored": [base64.b64encode(quantised(vector)).decode() for vector in self.stored],
        }


class Archive:
    """An archive, opened for one model. Threads may share it, and any call may wait on the network.

    Its photos keep their stored vectors, so the search collections are only indexes: where a release changes
    a space, searches do without that collection until `set_up` has made it again.
    """

    def __init__(self, address: str, model: Model, token: str = "", *, may_be_new: bool = False) -> None:
        self.uri, self.model = archive_uri(address), model
        self.about = About(format=0, model="", key="")  # Until its collections are found, and loaded.
        self._about_text = ""
        self._agreement: dict[str, bool] = {}  # By collection.
        if is_file(self.uri) and not (may_be_new or Path(self.uri).exists()):
            raise self._empty_error()
        self.milvus = Milvus(self.uri, token or token_for(self.uri))
        try:
            if not (self.is_set_up() or may_be_new):
                raise self._empty_error()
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
        """Returns whether anything was published. It refuses another model's archive, and fails quickly."""
        if not self.milvus.has(PHOTOS):
            return False
        if not self._about_text:
            self.milvus.create(PHOTOS, 2)
        for row in self.milvus.photos([_ABOUT], "entry"):
            if row["entry"] != self._about_text:
                self.about, self._about_text = self._read_about(row["entry"]), row["entry"]
            return True
        return False

    def collection(self, space: str) -> str | None:
        """Returns the name of the collection that holds this model's vectors of a space, if one does."""
        about, name = self.about, self.about.collections.get(space)
        if space == PALETTE:
            return PALETTE
        if name is None or space in about.unfilled:
            return None
        return name if about.key == self.model.search_key or self._agrees(space, name) else None

    def is_outdated(self) -> bool:
        """Returns whether `set_up` would change an archive that exists. A later release's is refused."""
        if not self.is_set_up():
            return False
        about, spaces = self.about, self.model.spaces.names
        fits = about.collections.keys() == set(spaces) and all(map(self.collection, spaces))
        if not fits and about.is_from_a_later_release:  # Or two releases would undo each other's work.
            raise self._newer_error()
        return not fits or about.format < FORMAT or bool(about.retired)

    def set_up(self, progress: Progress = no_progress) -> None:
        """Creates the archive, or brings it to this format and this model's spaces. It may be stopped."""
        sizes = self.model.spaces.sizes
        if self.is_outdated():
            self._update(progress)
        elif not self.about.format:
            for name, size in {**sizes, PALETTE: 4, PHOTOS: 2}.items():
                self.milvus.create(name, size)
            self._write_about(About.of(self.model, {space: space for space in sizes}))
        else:
            return
        self.is_set_up()

    def digests(self, publisher: int) -> dict[int, int]:
        """Returns the digest of each of a publisher's photos, by id."""
        rows = self.milvus.every(PHOTOS, f"publisher == {publisher:d}", "digest") if self.is_set_up() else ()
        return {row["id"]: row["digest"] for row in rows}

    def put(self, publisher: int, photos: Sequence[SharedPhoto]) -> None:
        self._clear(publisher, [photo.id for photo in photos])
        self._index(photos, self.about.all_collections)
        self.milvus.put(PHOTOS, [_photo_row(photo.id, publisher) | photo.to_fields() for photo in photos])

    def remove(self, publisher: int, ids: list[int]) -> None:
        self._clear(publisher, ids)
        self.milvus.delete(PHOTOS, f"id in {ids}")

    def get(self, ids: Sequence[int]) -> list[SharedPhoto]:
        """Returns the photos without their thumbnails, leaving out any that are being sent or removed."""
        photos, size = [], self.model.card.layout.size
        for row in self.milvus.photos(ids, "entry", "stored"):
            if row["entry"]:
                stored = dequantised(list(map(base64.b64decode, row["stored"])), size)
                photos.append(SharedPhoto(row["id"], ArchiveEntry.model_validate_json(row["entry"]), stored))
        return photos

    def thumbnails(self, ids: Sequence[int]) -> dict[int, bytes]:
        return {row["id"]: base64.b64decode(row["thumbnail"]) for row in self.milvus.photos(ids, "thumbnail")}

    def _clear(self, publisher: int, ids: list[int]) -> None:
        """Deletes the photos' search rows, after marking them unfinished: Milvus has no transactions."""
        self.milvus.put(PHOTOS, [_photo_row(photo, publisher) for photo in ids])
        for space, name in self.about.all_collections.items():
            if space not in self.about.unfilled or self.milvus.has(name):
                self.milvus.delete(name, f"photo in {ids}")

    def _index(self, photos: Sequence[SharedPhoto], collections: dict[str, str]) -> None:
        rows = [self._search_rows(photo) for photo in photos]
        for space, name in collections.items():
            self.milvus.put(name, [row for by_space in rows for row in by_space[space]])

    def _search_rows(self, photo: SharedPhoto) -> defaultdict[str, list[Row]]:
        """Returns, by space, a row for each of the photo's regions that is searched in it."""
        entry, spaces, rows = photo.entry, self.model.spaces, defaultdict(list)
        common = {"photo": photo.id, **entry.model_dump(include={"stars", "taken", "added", "words"})}
        for index, region in enumerate(entry.regions):
            row = common | {"id": hash_number(photo.id, index), "marks": entry.marks(region)[:MOST_ITEMS]}
            stored = photo.stored[index, None]
            unsearched = PIECE if region is entry.whole else LOOK
            for space in spaces.names:
                if not (entry.pieces and space == unsearched) and spaces.members(space, stored)[0]:
                    rows[space].append(row | {"vector": spaces.vectors(space, stored)[0].tolist()})
            if colours := palettes.unpack(region.palette):
                rows[PALETTE].append(row | {"vector": palette_vector(colours[0]).tolist()})
        return rows

    def _agrees(self, space: str, name: str) -> bool:
        """Returns whether a collection's vectors are what this model makes of the stored ones."""
        if name not in self._agreement:
            spaces = self.model.spaces
            agrees = self.milvus.size(name) == spaces.sizes[space]
            rows = self.milvus.first(name, "", _SAMPLE, "photo", "vector") if agrees else []
            photos = self.get([row["photo"] for row in rows])
            ours = {photo.id: spaces.vectors(space, photo.stored) for photo in photos}
            cosines = [(ours[row["photo"]] @ row["vector"]).max() for row in rows if row["photo"] in ours]
            self._agreement[name] = agrees and min(cosines, default=1) >= _SAME_VECTOR
        return self._agreement[name]

    def _update(self, progress: Progress) -> None:
        """Makes the collections that this model lacks from the stored vectors, for every publisher."""
        old, sizes, key = self.about, self.model.spaces.sizes, self.model.search_key
        unfilled = [space for space in sizes if not self.collection(space)]
        # Under a new name, so that an earlier release that is still sending fails, and mixes nothing in.
        names = {space: f"{space}_{key}" if space in unfilled else old.collections[space] for space in sizes}
        about = About.of(self.model, names)
        about.retired = sorted({*old.retired, *old.collections.values()} - set(names.values()))
        about.unfilled, about.filled_to = unfilled, old.filled_to if old.key == key else 0
        self._write_about(about)
        for name in about.retired:
            self.milvus.drop(name)
        for space in unfilled:
            self.milvus.create(names[space], sizes[space])
        rows = self.milvus.every(PHOTOS, f"id > {about.filled_to:d}", "id") if unfilled else ()
        ids = sorted(row["id"] for row in rows)
        for number, batch in enumerate(chunks(ids, _FILLED_AT_ONCE)):
            progress(number * _FILLED_AT_ONCE, len(ids))
            self._index(self.get(batch), {space: names[space] for space in unfilled})
            about.filled_to = batch[-1]
            self._write_about(about)
        self._write_about(About.of(self.model, names))

    def _write_about(self, about: About) -> None:
        self.milvus.put(PHOTOS, [_photo_row(_ABOUT, 0) | {"entry": about.model_dump_json()}])

    def _read_about(self, text: str) -> About:
        """Reads the archive's description, refuses it if it isn't ours, and loads its collections."""
        if json.loads(text)["format"] > FORMAT:
            raise self._newer_error()
        about = About.model_validate_json(text)
        if not about.has_features_of(self.model):
            reason = _(
                "The archive at {uri} holds the vectors of the model “{theirs}” ({their_key}), "
                "not of “{ours}” ({our_key}); switch to that model."
            )
            theirs = {"theirs": about.model, "their_key": about.key[:6]}
            ours = {"ours": self.model.card.name, "our_key": self.model.search_key[:6]}
            raise ClusterError(reason.format(uri=self.uri, **theirs, **ours))
        about.collections = about.collections or {s: s for s in _FORMAT_1_SPACES if self.milvus.has(s)}
        for space, name in about.all_collections.items():
            if space not in about.unfilled:
                self.milvus.load(name)
        return about

    def _newer_error(self) -> ClusterError:
        reason = _("The archive at {uri} was made by a newer Fashion Browser; upgrade to use it.")
        return ClusterError(reason.format(uri=self.uri))

    def _empty_error(self) -> ClusterError:
        reason = _("Nothing has been published to {uri}; check the address, or publish a library to it.")
        return ClusterError(reason.format(uri=self.uri))


def palette_vector(colour: Colour, share: float | None = None) -> np.ndarray:
    """Returns a colour's search vector. The less it covers, the further it is from a search for it."""
    return np.array([*colour.lab, _SHARE_AS_DISTANCE * (1 - (share or colour.share)) ** 0.5], np.float32)


def _photo_row(photo: int, publisher: int) -> Row:
    """Returns an unfinished photo's row. Every collection needs a vector, though this isn't searched."""
    blank = {"digest": _UNFINISHED, "entry": "", "thumbnail": "", "stored": [], "vector": [1.0, 0.0]}
    return {"id": photo, "publisher": publisher, **blank}
