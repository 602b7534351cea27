"""Keeps the catalog in memory up to date, whichever process changes it, by reading only what changed."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING

import numpy as np

from fashion_browser.garments import LabelSchema
from fashion_browser.library.listing.gallery import LibraryGallery
from fashion_browser.library.listing.snapshot import NO_PHOTOS, NO_REGIONS, Columns, FolderTree, Snapshot
from fashion_browser.library.storage import listing_rows
from fashion_browser.library.storage.cache_files import CACHES, read_cache, write_cache
from fashion_browser.library.storage.catalog import Catalog, latest_revision
from fashion_browser.library.storage.database import Connection
from fashion_browser.library.storage.feature_rows import FeatureRows
from fashion_browser.library.storage.labels import Labels
from fashion_browser.workers import return_freed_memory

if TYPE_CHECKING:
    from fashion_browser.inference.model import Model

COLUMNS_CACHE = "columns-4.cache"
_WORTH_SAVING = 20_000  # Photos changed since the columns were last saved.


class Snapshots:
    def __init__(self, catalog: Catalog, rows: FeatureRows) -> None:
        self.catalog, self.rows = catalog, rows
        self.path = catalog.folder / CACHES / COLUMNS_CACHE
        self.schema = LabelSchema()
        self._latest: Snapshot | None = None
        self._gallery: LibraryGallery | None = None
        self._revision = self._saved_revision = self._losses = 0
        self._analysed: dict[str, tuple[Columns, np.ndarray]] = {}
        self._refreshing, self._checking = threading.Lock(), threading.Lock()

    def current(self) -> Snapshot:
        with self._refreshing, self.catalog.database.reading() as connection:
            old, (revision, of_paths) = self._latest, latest_revision(connection)
            if old and self._revision == revision and old.schema is self.schema:
                return old
            photos, regions = (old.photos, old.regions) if old else self._load(connection)
            self._gallery = None
            return_freed_memory()
            if len(ids := listing_rows.changed_since(connection, self._revision)):
                photos = photos.updated(ids, int(ids[-1]), listing_rows.photo_batches(connection, ids))
                dropped = np.flatnonzero(photos.mask(ids)[regions["photo"]])
                batches = listing_rows.region_batches(connection, ids)
                regions = regions.updated(dropped, listing_rows.last_region(connection), batches)
            same_paths = old and old.folder_tree.revision == of_paths
            tree = old.folder_tree if old and same_paths else FolderTree(self.catalog, connection, of_paths)
            self._latest = Snapshot(photos, regions, Labels(connection), self.schema, tree)
            self._revision = revision
            if np.count_nonzero(photos["revision"] > self._saved_revision) >= _WORTH_SAVING:
                write_cache(self.path, [np.array(revision)], photos.write, regions.write)
                self._saved_revision = revision
            return self._latest

    def gallery(self, model: Model) -> LibraryGallery:
        """Returns what the model can search in the current snapshot."""
        snapshot = self.current()
        hashes, known = self.analysed_hashes(snapshot, model), self._gallery
        if not (known and known.snapshot is snapshot and known.model is model and known.hashes is hashes):
            rows = self.catalog.database.rows(
                "SELECT id FROM models WHERE features_key = ?", model.features_key
            )
            known = self._gallery = LibraryGallery(snapshot, model, self.rows, hashes, [x for (x,) in rows])
        return known

    def analysed_hashes(self, snapshot: Snapshot, model: Model) -> np.ndarray:
        """Returns each photo's content hash where the model's features are stored, and otherwise 0."""
        photos = snapshot.photos
        with self._checking:
            if self._losses != self.rows.losses:
                self._losses, self._analysed = self.rows.losses, {}
            before, known = self._analysed.get(model.features_key) or (NO_PHOTOS, np.zeros(1, np.int64))
            if before is photos:
                return known
            hashes, shared = photos["content_hash"].copy(), min(len(photos), len(known))
            unsure = hashes != 0
            unsure[:shared] &= hashes[:shared] != known[:shared]
            # What was lacking stays so until its row changes.
            lacking = np.zeros_like(unsure)
            lacking[:shared] = unsure[:shared] & (photos["revision"][:shared] == before["revision"][:shared])
            asked = np.flatnonzero(unsure & ~lacking)
            lacking[asked] = ~self.rows.has(model, hashes[asked])
            hashes[lacking] = 0
            # Two models are in use while one replaces the other.
            others = [item for item in self._analysed.items() if item[0] != model.features_key][-1:]
            self._analysed = dict([*others, (model.features_key, (photos, hashes))])
            return hashes

    def _load(self, connection: Connection) -> tuple[Columns, Columns]:
        """Returns the saved columns, or empty ones unless they are from this catalog's past."""
        with read_cache(self.path) as file:
            if not (file and listing_rows.has_revision(connection, revision := int(np.load(file)))):
                return NO_PHOTOS, NO_REGIONS
            self._revision = self._saved_revision = revision
            return NO_PHOTOS.read(file), NO_REGIONS.read(file)
