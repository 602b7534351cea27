"""Listing the library's photos, and reading about them a page at a time."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from fashion_browser.errors import PhotoError
from fashion_browser.imaging.decode import THUMBNAIL_SIDE, load_photo
from fashion_browser.library.features.duplicates import group_copies
from fashion_browser.library.features.store import is_unchanged
from fashion_browser.library.features.thumbnails import ThumbnailCache
from fashion_browser.library.listing import swatches
from fashion_browser.library.listing.counts import counts
from fashion_browser.library.listing.filtering import Filtering
from fashion_browser.library.listing.named_filters import with_names
from fashion_browser.library.listing.snapshots import Snapshots
from fashion_browser.library.query import NO_FILTERS, Counts, Filters, Sort
from fashion_browser.library.records import DuplicateGroup, PhotoRecord, SkippedFile
from fashion_browser.library.storage.catalog import State
from fashion_browser.library.storage.database import Ids
from fashion_browser.library.storage.features.feature_rows import content_of
from fashion_browser.library.storage.paths import stored_path
from fashion_browser.library.storage.photos import listing_rows
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _


class Photos:
    def __init__(self, snapshots: Snapshots, thumbnails: ThumbnailCache) -> None:
        self._snapshots, self._thumbnails = snapshots, thumbnails
        self._database = snapshots.catalog.database
        self._copies: tuple[np.ndarray, list[DuplicateGroup]] = (np.zeros(0), [])

    def count(self) -> int:
        return int(np.count_nonzero(self._snapshots.current().listed))

    def counts(self, filters: Filters = NO_FILTERS) -> Counts:
        return counts(self._snapshots.filtering(), filters)

    def ids(
        self, filters: Filters = NO_FILTERS, sort: Sort = "folder", fold_duplicates: bool = False
    ) -> np.ndarray:
        """In a board, "added" is the board's own order. Folding keeps the largest of a photo's copies."""
        filtering = self._snapshots.filtering()
        snapshot, columns, passing = (
            filtering.snapshot,
            filtering.snapshot.columns,
            filtering.passing(filters).photos,
        )
        if fold_duplicates:
            passing = passing.copy()
            for group in self._duplicates(filtering, filters, no_progress):
                passing[group.ids[1:]] = False
        if sort in ("name", "folder"):
            ids = snapshot.folder_tree.by_name
        elif sort == "added" and filters.board is not None:
            ids = listing_rows.on_board(self._database, filters.board)
        else:
            ids = np.arange(len(passing))[:: -1 if sort == "added" else 1]
        ids = ids[ids < len(passing)]
        ids = ids[passing[ids]]
        match sort:
            case "folder":
                keys = snapshot.folder_tree.ranks[columns["folder"][ids]]
            case "newest" | "oldest":
                keys = columns["mtime"][ids] * (1 if sort == "oldest" else -1)
            case "largest":
                keys = -columns["size"][ids]
            case "stars":
                keys = -columns["stars"][ids]
            case "taken":  # Where the camera left no date, the file's.
                keys = -np.where(columns["taken"][ids], columns["taken"][ids], columns["mtime"][ids] // 10**9)
            case "colour":
                keys = swatches.rainbow_order(columns["palette"][ids])
            case _:
                return ids
        return ids[np.argsort(keys, kind="stable")]

    def duplicates(
        self, filters: Filters = NO_FILTERS, progress: Progress = no_progress
    ) -> list[DuplicateGroup]:
        return self._duplicates(self._snapshots.filtering(), filters, progress)

    def records(self, ids: Ids) -> list[PhotoRecord]:
        records = listing_rows.photo_records(self._database, ids)
        try:
            return [records[int(photo)] for photo in ids]
        except KeyError as error:
            raise PhotoError(_("That photo isn't in this library; add its folder first.")) from error

    def record(self, photo: int) -> PhotoRecord:
        return self.records([photo])[0]

    def find(self, path: Path) -> int | None:
        for folder in (os.fsencode(path.absolute().parent), stored_path(path.parent)):
            if photo := listing_rows.photo_at(self._database, folder, os.fsencode(path.name)):
                return photo
        return None

    def thumbnail(self, photo: int) -> bytes | None:
        """Made on demand, also before analysis. None where the file is needed and can't be read."""
        cache = self._thumbnails
        for record in listing_rows.photo_records(self._database, [photo]).values():
            if record.content and (data := cache.get(record.content)):
                return data
            if record.offline:  # Opening a cloud's placeholder would download it.
                break
            with suppress(OSError, PhotoError):
                path = record.path
                status, content = path.stat(), content_of(path)
                if data := cache.get(content):
                    return data
                decoded = load_photo(path, THUMBNAIL_SIDE)
                if is_unchanged(path, status):
                    return cache.make(content, decoded)
        return None

    def skipped(self) -> list[SkippedFile]:
        """Photos that failed, then pictures that can't be opened, then other files."""
        failed = np.flatnonzero(self._snapshots.current().columns["state"] == State.FAILED)
        return listing_rows.skipped_files(self._database, failed)

    def skipped_count(self) -> int:
        failed = np.count_nonzero(self._snapshots.current().columns["state"] == State.FAILED)
        return int(failed) + listing_rows.unopened_count(self._database)

    def filters_for(
        self, names: Iterable[str], base: Filters = NO_FILTERS, *, without: bool = False
    ) -> Filters:
        """Adds a filter for each tag, category, attribute, colour or kind, however it is spelt."""
        snapshot = self._snapshots.current()
        return with_names(base, names, snapshot.schema, snapshot.in_use.values(), without=without)

    def _duplicates(self, filtering: Filtering, filters: Filters, progress: Progress) -> list[DuplicateGroup]:
        contents = filtering.snapshot.columns["content"] * filtering.snapshot.listed
        grouped, groups = self._copies
        if not np.array_equal(grouped, contents):
            groups = group_copies(self._snapshots.rows, contents, progress)
            self._copies = contents, groups
        passing = filtering.passing(filters).photos
        members = (group.ids[passing[group.ids]] for group in groups)
        return [
            DuplicateGroup(ids, exact=bool(np.ptp(contents[ids]) == 0)) for ids in members if len(ids) > 1
        ]
