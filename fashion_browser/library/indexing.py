"""What no photo or model needs: the features, thumbnails and indexes of those that have gone."""

import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from fashion_browser.errors import ModelError, PhotoError
from fashion_browser.imaging.decode import TYPICAL_THUMBNAIL_SIZE, load_photo
from fashion_browser.imaging.formats import reason_for
from fashion_browser.imaging.metadata.read import Metadata, read_metadata
from fashion_browser.imaging.scan import Found, require_folder, scan
from fashion_browser.inference.model import Model
from fashion_browser.library.features.store import Cluster
from fashion_browser.library.listing.predicted import tagged_photos
from fashion_browser.library.model_switch import note_library
from fashion_browser.library.records import Estimate, IndexReport, IndexStatus, SkippedFile, Unused
from fashion_browser.library.scan.scanner import scan_folders
from fashion_browser.library.search.local.indexes import Indexes
from fashion_browser.library.search.searcher import Search
from fashion_browser.library.storage import feature_rows
from fashion_browser.library.storage.catalog import State
from fashion_browser.library.storage.database import chunks
from fashion_browser.library.storage.feature_rows import PhotoFeatures
from fashion_browser.library.storage.labels import ATTRIBUTE, CATEGORY
from fashion_browser.library.storage.listing_rows import labels_added
from fashion_browser.library.storage.paths import as_path
from fashion_browser.library.storage.region_rows import Pending, pending_photos, save_analysed, save_retagged
from fashion_browser.library.stores import Stores
from fashion_browser.progress import Progress, TimeLeft
from fashion_browser.workers import on_all_cores

# May stop the run by raising CancelledError. What is finished is kept.
OnStatus = Callable[[IndexStatus], None]

_SAVE_SECONDS, _SAVE_PHOTOS = 1.0, 500
_SCAN_STATUS_SECONDS = 0.1
_RETAGGED_AT_ONCE = 1000


class _Analysed(NamedTuple):
    content: int
    stored: PhotoFeatures
    metadata: Metadata


class IndexRun:
    """A stopped run may be taken up again on the same object, which keeps its report and its progress."""

    def __init__(self, stores: Stores, search: Search, on_status: OnStatus, cluster: Cluster | None) -> None:
        self._cluster = cluster
        self._stores, self._search, self._on_status = stores, search, on_status
        self.report = IndexReport()
        self._scanned: list[Path] = []
        self._tried: set[int] = set()  # Failed in this run.
        self._updated: set[int] = set()
        self._done = 0
        self._next_status = 0.0

    def scan(self, tops: Sequence[bytes]) -> None:
        try:
            scan_folders(self._stores.catalog, tops, self.report, self._on_seen)
        finally:
            self.report.drop_repeats()  # A run may scan a folder more than once.
        self._scanned += map(as_path, tops)

    def update(self, model: Model, within: Sequence[Path] = (), first: Path | None = None) -> None:
        """Analyses only `within` these folders, if any are given, and begins with the folder `first`."""
        note_library(self._stores.catalog.database.path.parent)
        self._stores.features.rows.check_once()
        self._retag(model)
        self._analyse(model, self._pending(model, within, first))
        self._search.analyses.draw_all(model)
        self._search.indexes.optimise(
            model, lambda done, total: self._on_status(IndexStatus("optimising", done, total))
        )

    def _on_seen(self, seen: int) -> None:
        if time.monotonic() >= self._next_status:
            self._next_status = time.monotonic() + _SCAN_STATUS_SECONDS
            self._on_status(IndexStatus("scanning", seen))

    def _status(
        self, stage: Literal["retagging", "analysing"], clock: TimeLeft, done: int, total: int
    ) -> None:
        self._on_status(IndexStatus(stage, done, total, clock.update(done, total)))

    def _retag(self, model: Model) -> None:
        ids, contents = self._stores.to_retag(model)
        clock, rows = TimeLeft(), self._stores.features.rows
        for batch in chunks(np.arange(len(ids)), _RETAGGED_AT_ONCE):
            self._status("retagging", clock, int(batch[0]), len(ids))
            wanted = set(contents[batch].tolist())
            tagged = tagged_photos(model, rows.get_many(model, list(wanted)))
            without_pieces = rows.get_many(model, list(wanted - tagged.keys()), with_pieces=False)
            tagged |= tagged_photos(model, without_pieces, with_pieces=False)
            rows.forget(model, wanted - tagged.keys())
            photos = zip(ids[batch].tolist(), contents[batch].tolist(), strict=True)
            save_retagged(self._stores.catalog, model, {p: tagged[c] for p, c in photos if c in tagged})
            self._count_updated(ids[batch].tolist())

    def _count_updated(self, photos: Sequence[int]) -> None:
        """Once each, though a photo may be retagged and then gain pieces."""
        self._updated.update(photos)
        self.report.updated = len(self._updated)

    def _pending(self, model: Model, within: Sequence[Path], first: Path | None) -> np.ndarray:
        snapshot = self._stores.snapshots.current()
        columns, folder_tree = snapshot.columns, snapshot.folder_tree
        pending = (columns["state"] == State.PRESENT) & self._stores.unanalysed(snapshot, model)
        # What failed before is tried again, since the cause may have been a lock or a permission.
        pending |= (columns["state"] == State.FAILED) & folder_tree.within(self._scanned)[columns["folder"]]
        pending[list(self._tried)] &= columns["state"][list(self._tried)] != State.FAILED
        if within:
            pending &= folder_tree.within(within)[columns["folder"]]
        ids = np.flatnonzero(pending)
        later = ~folder_tree.within([first] if first else [])[columns["folder"][ids]]
        return ids[np.argsort(2 * later + (columns["content"][ids] != 0), kind="stable")]

    def _analyse(self, model: Model, ids: np.ndarray) -> None:
        if not len(ids):
            return
        total, clock, saved_at = self._done + len(ids), TimeLeft(), time.monotonic()
        batch: list[tuple[Pending, _Analysed | str]] = []
        vanished: set[bytes] = set()
        threads = self._cluster.photos_at_once if self._cluster else None
        self._status("analysing", clock, self._done, total)
        clock = TimeLeft()  # The first photo also waits for the backbone to load.
        try:
            with closing(
                on_all_cores(lambda task: (task, self._work(model, task)), self._tasks(ids), threads)
            ) as results:
                for task, result in results:
                    if isinstance(result, str) and not os.path.lexists(as_path(task.folder, task.name)):
                        vanished.add(task.folder)
                    else:
                        batch.append((task, result))
                    if len(batch) >= _SAVE_PHOTOS or time.monotonic() > saved_at + _SAVE_SECONDS:
                        ready, batch, saved_at = batch, [], time.monotonic()
                        self._save(model, ready)
                    self._done += 1
                    self._status("analysing", clock, self._done, total)
        finally:
            self._save(model, batch)
        if vanished:  # Deleted, moved or unplugged: a scan can tell which.
            aside = IndexReport()
            roots = {root for folder in vanished if (root := self._stores.catalog.root_of(folder))}
            scan_folders(self._stores.catalog, list(roots), aside, self._on_seen)
            self.report.missing += aside.missing
            self.report.offline += aside.offline
            self.report.drop_repeats()

    def _tasks(self, ids: np.ndarray) -> Iterator[Pending]:
        for batch in chunks(ids, 256):
            yield from pending_photos(self._stores.catalog.database, batch.tolist())

    def _work(self, model: Model, task: Pending) -> _Analysed | str:
        path, thumbnails = as_path(task.folder, task.name), self._stores.thumbnails
        content, stored, error = self._stores.features.read(
            model, path, thumbnails=thumbnails, cluster=self._cluster
        )
        if stored is None:
            return str(error)
        if not thumbnails.get(content):  # Its features came from a dataset, and it may go offline unseen.
            with suppress(PhotoError):
                thumbnails.make(content, load_photo(path))
        return _Analysed(content, stored, read_metadata(path))

    def _save(self, model: Model, batch: list[tuple[Pending, _Analysed | str]]) -> None:
        if not batch:
            return
        failed = {task.id: result for task, result in batch if isinstance(result, str)}
        done = {task: result for task, result in batch if isinstance(result, _Analysed)}
        tagged = tagged_photos(model, {result.content: result.stored for result in done.values()})
        photos = {task: tagged[result.content] for task, result in done.items()}
        metadata = {task.id: result.metadata for task, result in done.items()}
        save_analysed(self._stores.catalog, model, photos, metadata, failed)
        self._tried.update(failed)
        for task, result in batch:
            if isinstance(result, str):
                self.report.failed.append(SkippedFile(as_path(task.folder, task.name), reason_for(result)))
            elif not task.content:
                self.report.added += 1
            elif task.content != result.content:
                self.report.changed += 1
            elif task.model:
                self._count_updated([task.id])
            else:
                self.report.unchanged += 1


# Bytes a photo, beside its vector and thumbnail.
_DETAILS_AND_INDEXES, _CATALOG_AND_FINGERPRINT = 3_500, 1_800
_USUAL_VECTOR_SIZE = 2_200
_PIECES = 7_000  # Between a shop photo's one and a street photo's four.
_RETAG_SECONDS = 0.0005


def indexing_cost(stores: Stores, model: Model | None, folder: Path, progress: Progress) -> Estimate:
    require_folder(folder)
    found = 0
    for item in scan(folder):
        found += isinstance(item, Found)
        progress(found, 0)
    snapshot = stores.snapshots.current()
    lacking = stores.unanalysed(snapshot, model) if model else snapshot.columns["content"] == 0
    inside = snapshot.folder_tree.within([folder])[snapshot.columns["folder"]]
    done = inside & ((snapshot.listed & ~lacking) | (snapshot.columns["state"] == State.FAILED))
    photos = max(found - int(np.count_nonzero(done)), 0)
    seconds = photos * stores.features.seconds_a_photo(model) if model and photos else 0
    each = _features_size(model) + _CATALOG_AND_FINGERPRINT + TYPICAL_THUMBNAIL_SIZE
    return Estimate(photos, seconds, photos * each, shutil.disk_usage(stores.catalog.folder).free)


def switching_cost(stores: Stores, active: Model | None, other: Model) -> Estimate:
    snapshot = stores.snapshots.current()
    contents = stores.snapshots.analysed(snapshot, other)[snapshot.listed]
    stored = stores.features.rows.has(other, contents, pieces=True) if other.has_pieces else True
    photos = int(np.count_nonzero(~((contents != 0) & stored)))
    to_retag = len(stores.to_retag(other)[0])
    kept = {CATEGORY: other.schema.categories, ATTRIBUTE: other.schema.attributes}
    own = labels_added(stores.catalog.database)
    predicted = {CATEGORY: snapshot.schema.categories, ATTRIBUTE: snapshot.schema.attributes}
    lost = [
        name
        for label, (kind, name) in snapshot.in_use.items()
        if kind in kept and name not in kept[kind] and (label not in own or name in predicted[kind])
    ]
    return Estimate(
        to_analyse=photos,
        seconds=(photos and photos * stores.features.seconds_a_photo(other)) + to_retag * _RETAG_SECONDS,
        disk_bytes=photos * _features_size(other),
        free_bytes=shutil.disk_usage(stores.catalog.folder).free,
        to_retag=to_retag,
        lost_tags=tuple(sorted(lost)),
        lost_searches=tuple(
            s for s in (active.spaces.names if active else ()) if s not in other.spaces.names
        ),
    )


def _features_size(model: Model | None) -> int:
    pieces = _PIECES if model is None or model.has_pieces else 0
    return 2 * (model.card.layout.size if model else _USUAL_VECTOR_SIZE) + _DETAILS_AND_INDEXES + pieces


_STEPS = 3


def sweep(
    stores: Stores, indexes: Indexes, active: Model, progress: Progress, *, other_models: bool, drop: bool
) -> Unused:
    """With `other_models`, also what switching back to a model that is still there would use."""
    catalog, features = stores.catalog.database, stores.features.rows.database
    progress(0, _STEPS)
    needed, gone = feature_rows.catalog_contents(catalog)
    needed |= {
        own
        for path, own in feature_rows.known_files(features)
        if own not in needed and own not in gone and os.path.lexists(path)
    }
    progress(1, _STEPS)
    models = [active, *_earlier_models(stores, active, in_use_only=other_models)]
    rows = feature_rows.find_unused(
        features, {key for own in models for key in (own.features_key, own.pieces_key)}, needed
    )
    files = [path for content, path in stores.thumbnails.files() if content not in needed] + indexes.unused(
        *models
    )
    size = sum(size for own in rows.values() for _content, size in own.values()) + sum(map(_size, files))
    progress(2, _STEPS)
    if drop and size:
        for path in files:
            with suppress(OSError):
                path.unlink()
        feature_rows.delete_unused(features, rows, needed)
        stores.features.rows.losses += 1
    return Unused(len({content for content, _size in rows["features"].values()}), size)


def _earlier_models(stores: Stores, active: Model, *, in_use_only: bool) -> Iterator[Model]:
    for folder in {
        folder for folder, used in feature_rows.taggers(stores.catalog.database) if used or not in_use_only
    }:
        with suppress(ModelError):
            yield Model(folder, active.backbone_dir)


def _size(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0
