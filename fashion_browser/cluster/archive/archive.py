"""The shared archive's format: what is kept of each photo, the filters on it, and reading and writing it.

A name enters Milvus's filters only as a number, called a mark, so no tag can be read as part of an
expression.
"""

import base64
import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self
from urllib.parse import unquote

import numpy as np
from pydantic import BaseModel, SerializerFunctionWrapHandler, model_serializer

from fashion_browser.cluster.archive.about import FORMAT, FORMAT_1_SPACES, About
from fashion_browser.cluster.archive.address import archive_uri, is_file, token_for
from fashion_browser.cluster.archive.milvus import MOST_ITEMS, PALETTE, PHOTOS, Milvus, Row
from fashion_browser.cluster.extra import ClusterError
from fashion_browser.datasets.values import label_key
from fashion_browser.garments import Box, LabelSchema
from fashion_browser.imaging.colours import FAMILIES, Colour
from fashion_browser.inference.model import Model
from fashion_browser.inference.spaces import LOOK, PIECE
from fashion_browser.library.listing import swatches
from fashion_browser.library.listing.filtering import KIND, attribute_alternatives, date_limits
from fashion_browser.library.query import Filters
from fashion_browser.library.sentences import kinds_named
from fashion_browser.library.storage.database import chunks
from fashion_browser.library.storage.feature_rows import dequantised, quantised
from fashion_browser.library.storage.labels import ATTRIBUTE, CATEGORY, COLOUR, TAG, Label, leaf_key
from fashion_browser.library.storage.meanings import found_by
from fashion_browser.library.storage.paths import search_terms
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _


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


def number_for(*fields: object) -> int:
    """Returns a positive 63-bit hash of the fields."""
    return int.from_bytes(hashlib.blake2b(json.dumps(fields).encode(), digest_size=8).digest()) >> 1 or 1


def path_of(entry: ArchiveEntry) -> Path:
    return Path(unquote(entry.path, errors="surrogateescape"))


ROLE, _FOLDER = "role", "folder"


def marks_of(entry: ArchiveEntry, garment: ArchiveRegion) -> list[int]:
    """Returns the marks that filters match. A whole photo has its pieces' too, or else counts as a piece."""
    whole = garment is entry.whole
    shown = entry.regions if whole else [garment]
    names = [(ROLE, "photos")] * whole + [(ROLE, "pieces")] * (not (whole and entry.pieces))
    names += [label for region in shown for label in region.labels]
    tags = [name for kind, name in entry.whole.labels if kind == TAG]
    names += [(TAG, name) for name in (*tags, *map(leaf_key, tags))]
    names += [(KIND, region.kind) for region in shown if region.kind]
    names += [(KIND, kind) for kind in kinds_named(garment.category or "") if whole]
    folders = path_of(entry).parents
    marks = [number_for(_FOLDER, folder.as_posix()) for folder in folders]
    return list(dict.fromkeys(marks + [_mark(kind, name) for kind, name in names]))


def any_of(kind: str, names: Iterable[str]) -> str:
    return _holding(_mark(kind, name) for name in names)


def none_of(names: Iterable[str]) -> str:
    kinds = TAG, KIND, CATEGORY, ATTRIBUTE, COLOUR
    holding = _holding(_mark(kind, name) for name in names for kind in kinds)
    return holding and f"not {holding}"


def named(words: str) -> str:
    """Returns the condition for a search by name. Its terms hold only letters, digits and spaces."""
    return all_of(*(f'words like "%{term}%"' for term in search_terms(words)))


def all_of(*conditions: str) -> str:
    return " and ".join(f"({condition})" for condition in conditions if condition)


def on_photos(filters: Filters) -> Iterator[str]:
    yield from (any_of(TAG, [name]) for name in filters.tags)
    yield _holding(number_for(_FOLDER, folder.as_posix()) for folder in filters.folders)
    if filters.stars:
        yield f"stars >= {filters.stars:d}"
    for field, first, last in date_limits(filters):
        yield f"{field} != 0 and {field} >= {first:d} and {field} <= {last:d}"


def on_garments(filters: Filters, schema: LabelSchema) -> Iterator[str]:
    """Yields conditions that pass all that the filters do, and a little more: shades are told apart later."""
    yield any_of(KIND, filters.kinds)
    yield any_of(CATEGORY, found_by(filters.categories))
    if filters.colours <= set(FAMILIES):
        yield any_of(COLOUR, filters.colours)
    yield from (any_of(ATTRIBUTE, found_by(names)) for names in attribute_alternatives(filters, schema))


def _mark(kind: str, name: str) -> int:
    return number_for(kind, label_key(name))


def _holding(marks: Iterable[int]) -> str:
    wanted = sorted(marks)
    return f"array_contains_any(marks, {wanted})" if wanted else ""


_ABOUT = 0  # The id of the row that holds an `About`.
_UNFINISHED = 0  # As a digest.
_SHARE_AS_DISTANCE = 10
_FILLED_AT_ONCE = 1000
_SAMPLE, _SAME_VECTOR = 5, 0.99  # Rows to compare, and their least cosine. Stored vectors are rounded.


class SharedPhoto(NamedTuple):
    """A photo, as it is sent to an archive or read from one."""

    id: int
    entry: ArchiveEntry
    stored: np.ndarray  # A row for each of its regions.
    thumbnail: bytes = b""


class Archive:
    """An archive, opened for one model. Threads may share it, and any call may wait on the network.

    Its photos keep their stored vectors, so the search collections are only indexes: where a release changes
    a space, searches do without that collection until `set_up` has made it again.
    """

    def __init__(self, address: str, model: Model, token: str = "", *, may_be_new: bool = False) -> None:
        self.uri, self.model = archive_uri(address), model
        self.about = About(format=0, model="", key="")  # Until its collections are found, and loaded.
        self._about_text = ""
        self._agreeing: dict[str, bool] = {}  # By collection.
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
        """Returns whether anything was published. It refuses another model's archive, and fails quickly."""
        if not self.milvus.has(PHOTOS):
            return False
        if not self._about_text:
            self.milvus.create(PHOTOS, 2)
        for row in self.milvus.photos([_ABOUT], "entry"):
            if row["entry"] != self._about_text:
                self.about, self._about_text = self._opened(row["entry"]), row["entry"]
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
            raise self._newer()
        return not fits or about.format < FORMAT or bool(about.retired)

    def set_up(self, progress: Progress = no_progress) -> None:
        """Creates the archive, or brings it to this format and this model's spaces. It may be stopped."""
        sizes = self.model.spaces.sizes
        if self.is_outdated():
            self._update(progress)
        elif not self.about.format:
            for name, size in {**sizes, PALETTE: 4, PHOTOS: 2}.items():
                self.milvus.create(name, size)
            self._describe(About.of(self.model, {space: space for space in sizes}))
        else:
            return
        self.is_set_up()

    def digests(self, publisher: int) -> dict[int, int]:
        """Returns the digest of each of a publisher's photos, by id."""
        rows = self.milvus.every(PHOTOS, f"publisher == {publisher:d}", "digest") if self.is_set_up() else ()
        return {row["id"]: row["digest"] for row in rows}

    def put(self, publisher: int, photos: Sequence[SharedPhoto]) -> None:
        self._clear(publisher, [photo.id for photo in photos])
        self._index(photos, {**self.about.collections, PALETTE: PALETTE})
        self.milvus.put(PHOTOS, [_photo_row(photo.id, publisher) | _contents(photo) for photo in photos])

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
        for space, name in {**self.about.collections, PALETTE: PALETTE}.items():
            if space not in self.about.unfilled or self.milvus.has(name):
                self.milvus.delete(name, f"photo in {ids}")

    def _index(self, photos: Sequence[SharedPhoto], collections: dict[str, str]) -> None:
        rows = defaultdict(list)
        for photo in photos:
            for space, row in self._search_rows(photo):
                rows[space].append(row)
        for space, name in collections.items():
            self.milvus.put(name, rows[space])

    def _search_rows(self, photo: SharedPhoto) -> list[tuple[str, Row]]:
        entry, spaces, rows = photo.entry, self.model.spaces, []
        common = {"photo": photo.id, **entry.model_dump(include={"stars", "taken", "added", "words"})}
        for index, garment in enumerate(entry.regions):
            row = common | {"id": number_for(photo.id, index), "marks": marks_of(entry, garment)[:MOST_ITEMS]}
            stored, unsearched = photo.stored[index, None], LOOK if index else PIECE if entry.pieces else None
            vectors = {
                space: spaces.vectors(space, stored)[0]
                for space in spaces.names
                if space != unsearched and spaces.members(space, stored)[0]
            }
            if colours := swatches.unpack(garment.palette):
                vectors[PALETTE] = palette_vector(colours[0])
            rows += [(space, row | {"vector": vector.tolist()}) for space, vector in vectors.items()]
        return rows

    def _agrees(self, space: str, name: str) -> bool:
        """Returns whether a collection's vectors are what this model makes of the stored ones."""
        if name not in self._agreeing:
            spaces = self.model.spaces
            agrees = self.milvus.size(name) == spaces.sizes[space]
            rows = self.milvus.first(name, "", _SAMPLE, "photo", "vector") if agrees else []
            ours = {x.id: spaces.vectors(space, x.stored) for x in self.get([row["photo"] for row in rows])}
            cosines = [(ours[row["photo"]] @ row["vector"]).max() for row in rows if row["photo"] in ours]
            self._agreeing[name] = agrees and min(cosines, default=1) >= _SAME_VECTOR
        return self._agreeing[name]

    def _update(self, progress: Progress) -> None:
        """Makes the collections that this model lacks from the stored vectors, for every publisher."""
        old, sizes, key = self.about, self.model.spaces.sizes, self.model.search_key
        unfilled = [space for space in sizes if not self.collection(space)]
        # Under a new name, so that an earlier release that is still sending fails, and mixes nothing in.
        names = {space: f"{space}_{key}" if space in unfilled else old.collections[space] for space in sizes}
        about = About.of(self.model, names)
        about.retired = sorted({*old.retired, *old.collections.values()} - set(names.values()))
        about.unfilled, about.filled_to = unfilled, old.filled_to if old.key == key else 0
        self._describe(about)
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
            self._describe(about)
        self._describe(About.of(self.model, names))

    def _describe(self, about: About) -> None:
        self.milvus.put(PHOTOS, [_photo_row(_ABOUT, 0) | {"entry": about.model_dump_json()}])

    def _opened(self, text: str) -> About:
        """Reads the archive's description, refuses it if it isn't ours, and loads its collections."""
        if json.loads(text)["format"] > FORMAT:
            raise self._newer()
        about = About.model_validate_json(text)
        if not about.has_features_of(self.model):
            reason = _(
                "The archive at {uri} holds the vectors of the model “{theirs}” ({their_key}), "
                "not of “{ours}” ({our_key}); switch to that model."
            )
            theirs = {"theirs": about.model, "their_key": about.key[:6]}
            ours = {"ours": self.model.card.name, "our_key": self.model.search_key[:6]}
            raise ClusterError(reason.format(uri=self.uri, **theirs, **ours))
        about.collections = about.collections or {x: x for x in FORMAT_1_SPACES if self.milvus.has(x)}
        for space, name in {**about.collections, PALETTE: PALETTE}.items():
            if space not in about.unfilled:
                self.milvus.load(name)
        return about

    def _newer(self) -> ClusterError:
        reason = _("The archive at {uri} was made by a newer Fashion Browser; upgrade to use it.")
        return ClusterError(reason.format(uri=self.uri))

    def _empty(self) -> ClusterError:
        reason = _("Nothing has been published to {uri}; check the address, or publish a library to it.")
        return ClusterError(reason.format(uri=self.uri))


def palette_vector(colour: Colour, share: float | None = None) -> np.ndarray:
    """Returns a colour's search vector. The less it covers, the further it is from a search for it."""
    return np.array([*colour.lab, _SHARE_AS_DISTANCE * (1 - (share or colour.share)) ** 0.5], np.float32)


def digest_of(entry: ArchiveEntry) -> int:
    return number_for(entry.model_dump_json())


def _photo_row(photo: int, publisher: int) -> Row:
    """Returns an unfinished photo's row. Every collection needs a vector, though this isn't searched."""
    blank = {"digest": _UNFINISHED, "entry": "", "thumbnail": "", "stored": [], "vector": [1.0, 0.0]}
    return {"id": photo, "publisher": publisher, **blank}


def _contents(photo: SharedPhoto) -> Row:
    return {
        "digest": digest_of(photo.entry),
        "entry": photo.entry.model_dump_json(),
        "thumbnail": base64.b64encode(photo.thumbnail).decode(),
        "stored": [base64.b64encode(quantised(vector)).decode() for vector in photo.stored],
    }
