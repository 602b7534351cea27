"""Keeps the catalog in memory up to date, whichever process changes it, by reading only what changed."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, BinaryIO

import numpy as np

from fashion_browser.garments import LabelSchema
from fashion_browser.inference.model import Model
from fashion_browser.library.listing.filtering import Filtering
from fashion_browser.library.listing.snapshot import Columns, FolderTree, Snapshot
from fashion_browser.library.storage import listing_rows, region_rows
from fashion_browser.library.storage.cache_files import CACHES, read_cache, write_arrays, write_cache
from fashion_browser.library.storage.catalog import Catalog, State, latest_revision
from fashion_browser.library.storage.database import Connection
from fashion_browser.library.storage.feature_rows import FeatureRows
from fashion_browser.library.storage.labels import Labels
from fashion_browser.library.storage.region_rows import version_of
from fashion_browser.workers import return_freed_memory


@dataclass(frozen=True, eq=False)
class Gallery:
    """Its arrays are indexed by id."""

    name: str
    columns: Columns
    photos: np.ndarray
    keys: np.ndarray  # Each names a stored vector; 0 where this model has none.
    read: Callable[[np.ndarray], np.ndarray]  # From ids, stored vectors; zeros where one turns out damaged.


@dataclass(frozen=True, eq=False)
class Galleries:
    """Nothing in it refers back to it, or an outdated snapshot would wait for the garbage collector."""

    snapshot: Snapshot
    model: Model
    rows: FeatureRows
    contents: np.ndarray  # By photo; 0 where this model has no features.
    remembered: dict[Hashable, Any] = field(default_factory=dict)  # By searches.

    @cached_property
    def pieces(self) -> Gallery:
        columns, owners = self.snapshot.pieces, self.snapshot.pieces["photo"]
        keys = columns["key"] * self.with_pieces[owners]
        rows, model, contents = self.rows, self.model, self.contents

        def read(ids: np.ndarray) -> np.ndarray:
            return rows.piece_vectors(model, keys[ids], contents[owners[ids]])

        return Gallery("pieces", columns, owners, keys, read)

    @cached_property
    def photos(self) -> Gallery:
        return self._wholes("photos", self.contents)

    @cached_property
    def pieceless(self) -> Gallery:
        """Photos with nothing to wear, and those yet to gain pieces: each is searched as if it were one."""
        return (
            self._wholes("pieceless", self.contents * ~self.with_pieces)
            if self.model.has_pieces
            else self.photos
        )

    @cached_property
    def with_pieces(self) -> np.ndarray:
        """By photo."""
        own = self.snapshot.columns["pieces_version"] == version_of(self.model)
        return self.snapshot.with_pieces & own & (self.contents != 0)

    def _wholes(self, name: str, keys: np.ndarray) -> Gallery:
        photos, rows, model = np.arange(len(keys), dtype=np.int32), self.rows, self.model
        return Gallery(name, self.snapshot.columns, photos, keys, lambda ids: rows.vectors(model, keys[ids]))


_WORTH_SAVING = 20_000  # Photos changed since the columns were last saved.
_NO_PHOTOS = Columns.empty(
    {name: own for name, (_, own) in listing_rows.PHOTO_FIELDS.items()}, state=State.GONE
)
_NO_PIECES = Columns.empty(region_rows.PIECE_FIELDS, kind=-1)


class Snapshots:
    def __init__(self, catalog: Catalog, rows: FeatureRows) -> None:
        self.catalog, self.rows = catalog, rows
        self.path = catalog.folder / CACHES / "columns-2.cache"
        self.schema = LabelSchema()
        self._latest: Filtering | None = None
        self._galleries: Galleries | None = None
        self._revision = self._saved_revision = self._losses = 0
        self._analysed: dict[str, tuple[Columns, np.ndarray]] = {}
        self._refreshing, self._checking = threading.Lock(), threading.Lock()

    def current(self) -> Snapshot:
        return self.filtering().snapshot

    def filtering(self) -> Filtering:
        """Of the current snapshot."""
        with self._refreshing, self.catalog.database.reading() as connection:
            revision, of_paths = latest_revision(connection)
            old = self._latest.snapshot if self._latest else None
            if self._latest and old and self._revision == revision and old.schema is self.schema:
                return self._latest
            photos, pieces = (old.columns, old.pieces) if old else self._load(connection)
            self._galleries = None
            return_freed_memory()
            labels = Labels(connection)
            if len(ids := listing_rows.changed_since(connection, self._revision)):
                photos = photos.updated(ids, int(ids[-1]), listing_rows.photo_batches(connection, ids))
                dropped = np.flatnonzero(photos.flags(ids)[pieces["photo"]])
                batches = region_rows.piece_batches(connection, labels, ids)
                pieces = pieces.updated(dropped, region_rows.last_piece(connection), batches)
            in_place = old and old.folder_tree.revision == of_paths
            tree = old.folder_tree if old and in_place else FolderTree(self.catalog, connection, of_paths)
            snapshot = Snapshot(photos, pieces, tree, labels, self.schema)
            self._latest, self._revision = Filtering(snapshot, self.catalog.database), revision
            if np.count_nonzero(photos["revision"] > self._saved_revision) >= _WORTH_SAVING:
                self._save(snapshot)
            return self._latest

    def analysed(self, snapshot: Snapshot, model: Model) -> np.ndarray:
        """For each id, its content where features are stored that this model can use, and otherwise 0."""
        columns = snapshot.columns
        with self._checking:
            if self._losses != self.rows.losses:
                self._losses, self._analysed = self.rows.losses, {}
            before, known = self._analysed.get(model.features_key) or (_NO_PHOTOS, np.zeros(1, np.int64))
            if before is columns:
                return known
            contents, shared = columns["content"].copy(), min(len(columns), len(known))
            unsure = contents != 0
            unsure[:shared] &= contents[:shared] != known[:shared]
            # What was lacking stays so until its row changes.
            lacking = np.zeros_like(unsure)
            lacking[:shared] = unsure[:shared] & (columns["revision"][:shared] == before["revision"][:shared])
            asked = np.flatnonzero(unsure & ~lacking)
            lacking[asked] = ~self.rows.has(model, contents[asked])
            contents[lacking] = 0
            # Two models are in use while one replaces the other.
            others = [item for item in self._analysed.items() if item[0] != model.features_key][-1:]
            self._analysed = dict([*others, (model.features_key, (columns, contents))])
            return contents

    def galleries(self, snapshot: Snapshot, model: Model) -> Galleries:
        contents, known = self.analysed(snapshot, model), self._galleries
        if not (known and known.snapshot is snapshot and known.model is model and known.contents is contents):
            known = self._galleries = Galleries(snapshot, model, self.rows, contents)
        return known

    def _save(self, snapshot: Snapshot) -> None:
        def fill(file: BinaryIO) -> None:
            write_arrays(file, np.array(self._revision))
            snapshot.columns.write(file)
            snapshot.pieces.write(file)

        write_cache(self.path, fill)
        self._saved_revision = self._revision

    def _load(self, connection: Connection) -> tuple[Columns, Columns]:
        """Empty unless the file is of this catalog's own past."""
        with read_cache(self.path) as file:
            if not (file and listing_rows.has_revision(connection, revision := int(np.load(file)))):
                return _NO_PHOTOS, _NO_PIECES
            self._revision = self._saved_revision = revision
            return _NO_PHOTOS.read(file), _NO_PIECES.read(file)
