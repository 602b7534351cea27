"""Indexing: scans folders, retags from stored vectors, and analyses what is left. Also what that costs."""

import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fashion_browser.arrays import chunks
from fashion_browser.errors import ModelError, PhotoError
from fashion_browser.imaging.decode import TYPICAL_THUMBNAIL_SIZE, load_photo, make_thumbnail
from fashion_browser.imaging.formats import reason_for
from fashion_browser.imaging.metadata import Metadata, read_metadata
from fashion_browser.imaging.scan import ScannedPhoto, require_folder, scan
from fashion_browser.inference.model import Model
from fashion_browser.library import tagging
from fashion_browser.library.analyses import Analyses
from fashion_browser.library.features.store import Cluster
from fashion_browser.library.listing.data import LibraryData
from fashion_browser.library.listing.snapshot import LibrarySnapshot
from fashion_browser.library.model_switch import note_library
from fashion_browser.library.records import Estimate, IndexReport, IndexStatus, SkippedFile, Unused
from fashion_browser.library.scan.scanner import scan_folders
from fashion_browser.library.storage.cache_files import file_size, unused_caches
from fashion_browser.library.storage.catalog import State
from fashion_browser.library.storage.database import Database
from fashion_browser.library.storage.feature_rows import PhotoFeatures
from fashion_browser.library.storage.labels import ATTRIBUTE, CATEGORY, FROM_USER
from fashion_browser.library.storage.migrations import photos_with_work_sql
from fashion_browser.library.storage.paths import as_path
from fashion_browser.library.storage.photo_rows import CatalogPhoto
from fashion_browser.library.storage.regions import pieces_version
from fashion_browser.library.tagging import tag_photos
from fashion_browser.progress import Progress, TimeLeft
from fashion_browser.workers import on_all_cores

# It may stop the run by raising CancelledError. What is finished is kept.
OnStatus = Callable[[IndexStatus], None]

_SAVE_SECONDS, _SAVE_PHOTOS = 1.0, 500
_SCAN_STATUS_SECONDS = 0.1
_RETAGGED_AT_ONCE = 1000


class _AnalysedFile(NamedTuple):
    content_hash: int
    features: PhotoFeatures
    metadata: Metadata


_Results = list[tuple[CatalogPhoto, _AnalysedFile | str]]  # A text is the code of a failure.


class IndexRun:
    """One run of indexing. If it is stopped it can be taken up again, and keeps its report and progress."""

    def __init__(
        self, data: LibraryData, analyses: Analyses, on_status: OnStatus, cluster: Cluster | None
    ) -> None:
        self._data, self._analyses, self.on_status, self._cluster = data, analyses, on_status, cluster
        self.report = IndexReport()
        self._scanned: list[Path] = []
        self._failed: set[int] = set()
        self._updated: set[int] = set()
        self._done = 0
        self._next_status = 0.0

    def scan(self, tops: Sequence[bytes]) -> None:
        scan_folders(self._data.catalog, tops, self.report, self._on_seen)
        self._scanned += map(as_path, tops)

    def update(self, model: Model, within: Sequence[Path] = (), first: Path | None = None) -> None:
        """Retags, then analyses: only `within` these folders, if any, and starting in the folder `first`."""
        note_library(self._data.catalog.folder)
        self._data.features.rows.check_once()
        self.retag(model)
        self._analyses.store_drawn_pieces(model=model)
        self._analyse(model, self._to_analyse(model, within, first))
        self._analyses.store_drawn_pieces(model=model)

    def _on_seen(self, seen: int) -> None:
        if time.monotonic() >= self._next_status:
            self._next_status = time.monotonic() + _SCAN_STATUS_SECONDS
            self.on_status(IndexStatus("scanning", seen))

    def retag(self, model: Model) -> None:
        """Gives this model's tags to the photos that another one tagged, from their stored vectors."""
        ids, hashes = _to_retag(self._data, model)
        clock, rows, catalog = TimeLeft(), self._data.features.rows, self._data.catalog
        for batch in chunks(np.arange(len(ids)), _RETAGGED_AT_ONCE):
            done = int(batch[0])
            self.on_status(IndexStatus("retagging", done, len(ids), clock.update(done, len(ids))))
            photos = dict(zip(ids[batch].tolist(), hashes[batch].tolist(), strict=True))
            wanted = set(photos.values())
            tagged = tag_photos(model, rows.get_many(model, list(wanted)))
            wholes = rows.get_many(model, list(wanted - tagged.keys()), complete=False)
            rows.forget(model, wanted - tagged.keys() - wholes.keys())
            waiting = {photo: wholes[key] for photo, key in photos.items() if key in wholes}
            retagged = {photo: tagged[key] for photo, key in photos.items() if key in tagged}
            retagged |= tagging.tagged_with_earlier_pieces(catalog.database, rows, model, waiting)
            tagging.save_retagged(catalog, model, retagged)
            self._count_updated(ids[batch].tolist())

    def _count_updated(self, photos: Sequence[int]) -> None:
        """Counts each photo once, though it may be retagged and then gain pieces."""
        self._updated.update(photos)
        self.report.updated = len(self._updated)

    def _to_analyse(self, model: Model, within: Sequence[Path], first: Path | None) -> np.ndarray:
        snapshot = self._data.snapshots.current()
        state, failed = snapshot.photos["state"], list(self._failed)
        pending = (state == State.PRESENT) & _unanalysed(self._data, snapshot, model)
        # What failed before this run is tried again, since the cause may have been a lock or a permission.
        pending |= (state == State.FAILED) & snapshot.in_folders(self._scanned)
        pending[failed] &= state[failed] != State.FAILED
        ids = np.flatnonzero(pending & snapshot.in_folders(within) if within else pending)
        later = ~snapshot.in_folders([first] if first else [])[ids]
        return ids[np.argsort(2 * later + (snapshot.photos["content_hash"][ids] != 0), kind="stable")]

    def _analyse(self, model: Model, ids: np.ndarray) -> None:
        if not len(ids):
            return
        total, saved_at = self._done + len(ids), time.monotonic()
        batch: _Results = []
        vanished: set[bytes] = set()
        threads = self._cluster.photos_at_once if self._cluster else None
        self.on_status(IndexStatus("analysing", self._done, total))
        clock = TimeLeft()  # It starts at the first result, which also waited for the backbone to load.
        database = self._data.catalog.database
        photos = (row for some in chunks(ids, 256) for row in tagging.pending_photos(database, some.tolist()))
        try:
            work = on_all_cores(lambda photo: (photo, self._read(model, photo)), photos, threads)
            with closing(work) as results:
                for photo, result in results:
                    if isinstance(result, str) and not os.path.lexists(photo.path):
                        vanished.add(photo.folder)
                    else:
                        batch.append((photo, result))
                    if len(batch) >= _SAVE_PHOTOS or time.monotonic() > saved_at + _SAVE_SECONDS:
                        ready, batch, saved_at = batch, [], time.monotonic()
                        self._save(model, ready)
                    self._done += 1
                    left = clock.update(self._done, total)
                    self.on_status(IndexStatus("analysing", self._done, total, left))
        finally:
            self._save(model, batch)
        if vanished:  # They were deleted, moved or unplugged, and a scan can tell which.
            rescan = IndexReport()
            roots = {root for folder in vanished if (root := self._data.catalog.root_of(folder))}
            scan_folders(self._data.catalog, roots, rescan, self._on_seen)
            self.report.missing += rescan.missing
            self.report.offline += rescan.offline
            self.report.drop_repeats()

    def _read(self, model: Model, photo: CatalogPhoto) -> _AnalysedFile | str:
        path, thumbnails = photo.path, self._data.thumbnails
        content_hash, features, error = self._data.features.read(
            model, path, thumbnails=thumbnails, cluster=self._cluster
        )
        if features is None:
            return str(error)
        # Where its features came from a dataset it has no thumbnail, and it may go offline unseen.
        if not thumbnails.get(content_hash):
            with suppress(PhotoError):
                thumbnails.put(content_hash, make_thumbnail(load_photo(path)))
        return _AnalysedFile(content_hash, features, read_metadata(path))

    def _save(self, model: Model, batch: _Results) -> None:
        if not batch:
            return
        failed = {photo.id: result for photo, result in batch if isinstance(result, str)}
        done = {photo: result for photo, result in batch if isinstance(result, _AnalysedFile)}
        tagged = tag_photos(model, {result.content_hash: result.features for result in done.values()})
        photos = {photo: tagged[result.content_hash] for photo, result in done.items()}
        metadata = {photo.id: result.metadata for photo, result in done.items()}
        tagging.save_analysed(self._data.catalog, model, photos, metadata, failed)
        self._analyses.store_drawn_pieces([photo.id for photo in photos], model)
        self._failed.update(failed)
        for photo, result in batch:
            if isinstance(result, str):
                self.report.failed.append(SkippedFile(photo.path, reason_for(result)))
            elif not photo.last_analysed_hash:
                self.report.added += 1
            elif photo.last_analysed_hash != result.content_hash:
                self.report.changed += 1
            elif photo.model_id:
                self._count_updated([photo.id])
            else:
                self.report.unchanged += 1


def _unanalysed(data: LibraryData, snapshot: LibrarySnapshot, model: Model) -> np.ndarray:
    """Returns a mask of the photos that lack this model's features or pieces."""
    other_pieces = snapshot.photos["pieces_version"] != pieces_version(model)
    return (data.snapshots.analysed_hashes(snapshot, model) == 0) | other_pieces


def _to_retag(data: LibraryData, model: Model) -> tuple[np.ndarray, np.ndarray]:
    """Returns the ids and hashes of the photos that this model can bring up to date from what is stored."""
    snapshot = data.snapshots.current()
    hashes = data.snapshots.analysed_hashes(snapshot, model)
    stored = snapshot.listed & (hashes != 0)
    model_id = data.catalog.database.value("SELECT id FROM models WHERE tags_key = ?", model.tags_key) or 0
    stale = stored & (snapshot.photos["model"] != model_id)
    if len(ids := np.flatnonzero(stored & ~stale & _unanalysed(data, snapshot, model))):
        stale[ids] = data.features.rows.has(model, hashes[ids], complete=True)
    return np.flatnonzero(stale), hashes[stale]


# What indexing will cost. Sizes are bytes a photo, beside its vector and thumbnail.

_DETAILS_AND_INDEXES, _CATALOG_AND_FINGERPRINT = 3_500, 1_800
_PIECES = 7_000  # Between a shop photo's one piece and a street photo's four.
_USUAL_VECTOR_SIZE = 2_200
_RETAG_SECONDS = 0.0005


def indexing_cost(data: LibraryData, folder: Path, progress: Progress) -> Estimate:
    require_folder(folder)
    model, found = data.model, 0
    for item in scan(folder):
        found += isinstance(item, ScannedPhoto)
        progress(found, 0)
    snapshot = data.snapshots.current()
    lacking = _unanalysed(data, snapshot, model) if model else snapshot.photos["content_hash"] == 0
    done = (snapshot.listed & ~lacking) | (snapshot.photos["state"] == State.FAILED)
    photos = max(found - int(np.count_nonzero(done & snapshot.in_folders([folder]))), 0)
    seconds = photos * data.features.seconds_per_photo(model) if model and photos else 0
    size = _features_size(model) + _CATALOG_AND_FINGERPRINT + TYPICAL_THUMBNAIL_SIZE
    return Estimate(photos, seconds, photos * size, shutil.disk_usage(data.catalog.folder).free)


def switching_cost(data: LibraryData, other: Model) -> Estimate:
    snapshot = data.snapshots.current()
    hashes = snapshot.photos["content_hash"][snapshot.listed]
    photos = int(np.count_nonzero(~data.features.rows.has(other, hashes, complete=True)))
    to_retag = len(_to_retag(data, other)[0])
    now = {CATEGORY: snapshot.schema.categories, ATTRIBUTE: snapshot.schema.attributes}
    then = {CATEGORY: other.schema.categories, ATTRIBUTE: other.schema.attributes}
    lost_tags = [
        name
        for label, (kind, name) in snapshot.in_use.items()
        if kind in then
        and name not in then[kind]
        and (name in now[kind] or FROM_USER not in snapshot.regions.with_label(label).scores)
    ]
    searches = data.model.spaces.names if data.model else ()
    return Estimate(
        to_analyse=photos,
        seconds=(photos and photos * data.features.seconds_per_photo(other)) + to_retag * _RETAG_SECONDS,
        disk_bytes=photos * _features_size(other),
        free_bytes=shutil.disk_usage(data.catalog.folder).free,
        to_retag=to_retag,
        lost_tags=tuple(sorted(lost_tags)),
        lost_searches=tuple(space for space in searches if space not in other.spaces.names),
    )


def _features_size(model: Model | None) -> int:
    pieces = _PIECES if model is None or model.finds_pieces else 0
    return 2 * (model.card.layout.size if model else _USUAL_VECTOR_SIZE) + _DETAILS_AND_INDEXES + pieces


# What no photo or model needs any more.

_SWEEP_STEPS = 3


def sweep(data: LibraryData, progress: Progress, *, other_models: bool, drop: bool) -> Unused:
    """Measures, and with `drop` deletes, the features, thumbnails and indexes that nothing needs.

    With `other_models`, that includes what switching back to a model that is still there would use.
    """
    catalog, features, active = data.catalog.database, data.features.rows, data.required_model()
    progress(0, _SWEEP_STEPS)
    needed, gone = _catalog_hashes(catalog)
    needed |= {
        content_hash
        for path, content_hash in features.known_files()
        if content_hash not in needed and content_hash not in gone and os.path.lexists(path)
    }
    progress(1, _SWEEP_STEPS)
    models = [active, *_earlier_models(catalog, active, in_use_only=other_models)]
    snapshot = data.snapshots.current()
    # A photo shows an earlier head's pieces until it is analysed again, which an offline one can't be.
    waiting = snapshot.listed & ~np.isin(snapshot.photos["pieces_version"], (0, pieces_version(active)))
    with_earlier = set(snapshot.photos["content_hash"][waiting].tolist())
    rows = features.unused(models, needed)
    rows = [row for row in rows if row.table != "pieces" or row.content_hash not in with_earlier]
    files = [path for content_hash, path in data.thumbnails.files() if content_hash not in needed]
    files += unused_caches(data.catalog.folder, *(model.search_key for model in models))
    size = sum(row.size for row in rows) + sum(map(file_size, files))
    progress(2, _SWEEP_STEPS)
    if drop and size:
        for path in files:
            with suppress(OSError):
                path.unlink()
        features.delete(rows, needed)
    return Unused(len({row.content_hash for row in rows if row.table == "features"}), size)


def _catalog_hashes(catalog: Database) -> tuple[set[int], set[int]]:
    """Returns the pictures that the library shows or a person's work is on, and those that have gone."""
    with catalog.reading() as connection:
        is_needed = f"state != {State.GONE} OR id IN ({photos_with_work_sql(connection)})"
        rows = connection.rows(f"SELECT content, identity, {is_needed} FROM photos")
        reviewed = connection.column(
            "SELECT DISTINCT json_extract(value, '$.photo.content') "
            "FROM label_edits, json_each(entry, '$.targets') WHERE json_valid(entry)"
        )
    kept = {content_hash for *hashes, needed in rows if needed for content_hash in hashes}
    kept.update(reviewed)
    return kept, {content_hash for content_hash, _identity, needed in rows if not needed}


def _earlier_models(catalog: Database, active: Model, *, in_use_only: bool) -> Iterator[Model]:
    """Opens the models that have tagged the library, or only those whose tags some listed photo still has."""
    in_use = f"WHERE id IN (SELECT model FROM photos WHERE state <= {State.OFFLINE})" if in_use_only else ""
    for folder in catalog.column(f"SELECT DISTINCT folder FROM models {in_use}"):
        with suppress(ModelError):
            yield Model(as_path(folder), active.backbone_dir)
