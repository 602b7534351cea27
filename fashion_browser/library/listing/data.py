"""An open library's data, which all of its parts share, and how its copy in memory is kept up to date."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from fashion_browser.arrays import chunks
from fashion_browser.errors import ModelError
from fashion_browser.garments import LabelSchema
from fashion_browser.library.features.store import FeatureStore, ThumbnailCache
from fashion_browser.library.listing.gallery import LibraryGallery
from fashion_browser.library.listing.snapshot import (
    NO_PHOTOS,
    NO_REGIONS,
    PHOTO_COLUMNS,
    REGION_COLUMNS,
    Columns,
    FolderTree,
    LibrarySnapshot,
    RowBatch,
)
from fashion_browser.library.storage.cache_files import CACHES, COLUMNS_CACHE, read_cache, write_cache
from fashion_browser.library.storage.catalog import Catalog, latest_revision
from fashion_browser.library.storage.database import IN_LIST, Connection, parse_integers
from fashion_browser.library.storage.feature_rows import FeatureRows
from fashion_browser.library.storage.labels import Labels
from fashion_browser.library.storage.regions import SHOWN_LABELS, update_shown
from fashion_browser.translation import _
from fashion_browser.workers import return_freed_memory

if TYPE_CHECKING:
    from fashion_browser.inference.model import Model

PHOTOS_AT_ONCE = 4_000  # Parsing their rows holds up other threads.
_WORTH_SAVING = 20_000  # Photos changed since the columns were last saved.


class LibraryData:
    """What a library's folder holds, opened, and the model in use."""

    def __init__(self, folder: Path) -> None:
        self.catalog = Catalog(folder)
        with ExitStack() as on_failure:
            on_failure.callback(self.catalog.close)
            # A migration leaves photos at revision 0 to have their edits applied, which SQL alone can't do.
            if migrated := self.catalog.database.column("SELECT id FROM photos WHERE revision = 0"):
                with self.catalog.changing() as change:
                    update_shown(change, migrated)
            self.features = FeatureStore(folder)
            on_failure.pop_all()
        self.thumbnails = ThumbnailCache(folder)
        self.snapshots = Snapshots(self.catalog, self.features.rows)
        self.model: Model | None = None

    def required_model(self) -> Model:
        if self.model is None:
            raise ModelError(_("No model is in use; choose one first."))
        return self.model

    def close(self) -> None:
        self.catalog.close()
        self.features.close()


class Snapshots:
    """Gives the catalog as arrays in memory. Whichever process changes it, only the changes are read."""

    def __init__(self, catalog: Catalog, features: FeatureRows) -> None:
        self._catalog, self._rows = catalog, features
        self.path = catalog.folder / CACHES / COLUMNS_CACHE  # Where a large library's arrays are saved.
        self.schema = LabelSchema()  # The labels of the model in use.
        self._latest: LibrarySnapshot | None = None
        self._gallery: LibraryGallery | None = None
        self._revision = self._saved_revision = self._losses = 0
        self._analysed: dict[str, tuple[Columns, np.ndarray]] = {}  # By `features_key`: photos, and hashes.
        self._refreshing, self._checking = threading.Lock(), threading.Lock()

    def current(self) -> LibrarySnapshot:
        with self._refreshing, self._catalog.database.reading() as connection:
            old, (revision, of_paths) = self._latest, latest_revision(connection)
            if old and self._revision == revision and old.schema is self.schema:
                return old
            photos, regions = (old.photos, old.regions) if old else self._load(connection)
            self._gallery = None
            return_freed_memory()
            sql = "SELECT id FROM photos INDEXED BY photos_by_revision WHERE revision > ?"
            if len(ids := np.sort(connection.ids(sql, self._revision))):
                photos, regions = _read_again(connection, photos, regions, ids)
            same_paths = old and old.folder_tree.revision == of_paths
            tree = old.folder_tree if old and same_paths else FolderTree(self._catalog, connection, of_paths)
            self._latest = LibrarySnapshot(photos, regions, Labels(connection), self.schema, tree)
            self._revision = revision
            if np.count_nonzero(photos["revision"] > self._saved_revision) >= _WORTH_SAVING:
                write_cache(self.path, [np.array(revision)], photos.write, regions.write)
                self._saved_revision = revision
            return self._latest

    def gallery(self, model: Model) -> LibraryGallery:
        """Returns the current snapshot with the vectors that this model can search."""
        snapshot = self.current()
        hashes, known = self.analysed_hashes(snapshot, model), self._gallery
        if not (known and known.snapshot is snapshot and known.model is model and known.hashes is hashes):
            sql = "SELECT id FROM models WHERE features_key = ?"
            model_ids = self._catalog.database.column(sql, model.features_key)
            known = self._gallery = LibraryGallery(snapshot, model, self._rows, hashes, model_ids)
        return known

    def analysed_hashes(self, snapshot: LibrarySnapshot, model: Model) -> np.ndarray:
        """Returns each photo's content hash where the model's features are stored, and otherwise 0."""
        photos = snapshot.photos
        with self._checking:
            if self._losses != self._rows.losses:
                self._losses, self._analysed = self._rows.losses, {}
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
            lacking[asked] = ~self._rows.has(model, hashes[asked])
            hashes[lacking] = 0
            # Two models are in use while one replaces the other.
            others = [item for item in self._analysed.items() if item[0] != model.features_key][-1:]
            self._analysed = dict([*others, (model.features_key, (photos, hashes))])
            return hashes

    def _load(self, connection: Connection) -> tuple[Columns, Columns]:
        """Returns the saved columns, or empty ones unless they are from this catalog's past."""
        with read_cache(self.path) as file:
            revision = int(np.load(file)) if file else 0
            if not (file and connection.rows("SELECT 1 FROM revisions WHERE id = ?", revision)):
                return NO_PHOTOS, NO_REGIONS
            self._revision = self._saved_revision = revision
            return NO_PHOTOS.read(file), NO_REGIONS.read(file)


def _read_again(
    connection: Connection, photos: Columns, regions: Columns, ids: np.ndarray
) -> tuple[Columns, Columns]:
    """Returns the columns with these photos, and the regions that they show, as the catalog has them now."""
    batches = _batches(connection, ids, PHOTO_COLUMNS, "NULL", f"photos WHERE id {IN_LIST}")
    photos = photos.updated(ids, int(ids[-1]), batches)
    shown = f"regions WHERE photo {IN_LIST} AND position IS NOT NULL ORDER BY photo"
    batches = _batches(connection, ids, REGION_COLUMNS, f"{SHOWN_LABELS} || ' 0'", shown)
    dropped = np.flatnonzero(photos.mask(ids)[regions["photo"]])
    return photos, regions.updated(dropped, connection.value("SELECT max(id) FROM regions") or 0, batches)


def _batches(
    connection: Connection, ids: np.ndarray, columns: Mapping[str, tuple[str, type]], labels: str, source: str
) -> Iterator[RowBatch]:
    row = " || ' ' || ".join(["id", *(expression for expression, _type in columns.values())])
    sql = (
        "SELECT group_concat(numbers, ' '), group_concat(labels, ' ') "
        f"FROM (SELECT {row} AS numbers, {labels} AS labels FROM {source})"
    )
    for batch in chunks(ids, PHOTOS_AT_ONCE):
        numbers, codes = map(parse_integers, connection.rows(sql, batch)[0])
        row_ids, *values = numbers.reshape(-1, 1 + len(columns)).T
        yield RowBatch(row_ids, dict(zip(columns, values, strict=True)), codes)
