"""Listing the library's photos, and reading about them a page at a time."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from fashion_browser.datasets.names import label_key
from fashion_browser.errors import LibraryError, PhotoError
from fashion_browser.imaging.colours import FAMILIES
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.thumbnails import THUMBNAIL_SIDE
from fashion_browser.library.features.duplicates import group_copies
from fashion_browser.library.features.store import is_unchanged
from fashion_browser.library.listing import swatches
from fashion_browser.library.listing.snapshot import Snapshot
from fashion_browser.library.query import NO_FILTERS, Counts, Filters, Sort
from fashion_browser.library.records import DuplicateGroup, PhotoRecord, SkippedFile
from fashion_browser.library.storage.catalog import WITH_FOLDERS, State
from fashion_browser.library.storage.database import IN_LIST, Database, Ids, integers, listed
from fashion_browser.library.storage.feature_rows import content_of
from fashion_browser.library.storage.labels import ATTRIBUTE, CATEGORY, COLOUR, TAG, Label, as_ids
from fashion_browser.library.storage.paths import as_path, stored_path
from fashion_browser.library.stores import Stores
from fashion_browser.progress import Progress, no_progress

_FILTER_FIELDS = {TAG: "tags", CATEGORY: "categories", ATTRIBUTE: "attributes", COLOUR: "colours"}


class Photos:
    def __init__(self, stores: Stores) -> None:
        self._stores = stores
        self._database = stores.catalog.database
        self._copies: tuple[np.ndarray, list[DuplicateGroup]] = (np.zeros(0), [])

    def count(self) -> int:
        return int(np.count_nonzero(self._stores.snapshots.current().listed))

    def counts(self, filters: Filters = NO_FILTERS) -> Counts:
        return self._stores.snapshots.current().counts(filters)

    def ids(
        self, filters: Filters = NO_FILTERS, sort: Sort = "folder", fold_duplicates: bool = False
    ) -> np.ndarray:
        """In a board, "added" is the board's own order. Folding keeps the largest of a photo's copies."""
        snapshot = self._stores.snapshots.current()
        columns, passing = snapshot.columns, snapshot.passing(filters)
        if fold_duplicates:
            passing = passing.copy()
            for group in self._duplicates(snapshot, filters, no_progress):
                passing[group.ids[1:]] = False
        if sort in ("name", "folder"):
            ids = snapshot.placement.by_name
        elif sort == "added" and filters.board is not None:
            ids = board_photos(self._database, filters.board)
        else:
            ids = np.arange(len(passing))[:: -1 if sort == "added" else 1]
        ids = ids[ids < len(passing)]
        ids = ids[passing[ids]]
        match sort:
            case "folder":
                keys = snapshot.placement.ranks[columns["folder"][ids]]
            case "newest" | "oldest":
                keys = columns["mtime"][ids] * (1 if sort == "oldest" else -1)
            case "largest":
                keys = -columns["size"][ids]
            case "colour":
                keys = swatches.rainbow_order(columns["palette"][ids])
            case _:
                return ids
        return ids[np.argsort(keys, kind="stable")]

    def duplicates(
        self, filters: Filters = NO_FILTERS, progress: Progress = no_progress
    ) -> list[DuplicateGroup]:
        return self._duplicates(self._stores.snapshots.current(), filters, progress)

    def records(self, ids: Ids) -> list[PhotoRecord]:
        categories = dict(self._database.rows("SELECT id, name FROM labels WHERE kind = ?", CATEGORY))
        rows = self._database.rows(
            "SELECT photos.id, path, name, size, mtime_ns, content, width, height, model, state, shown, "
            f"EXISTS (SELECT 1 FROM user_tags WHERE photo = photos.id) "
            f"FROM {WITH_FOLDERS} WHERE photos.id {IN_LIST}",
            listed(ids),
        )
        records = {
            photo: PhotoRecord(
                id=photo,
                path=as_path(folder, name),
                size=size,
                modified=mtime / 1e9,
                content=content if model else 0,
                width=width,
                height=height,
                analysed=bool(model),
                offline=state in (State.OFFLINE, State.GONE),
                category=next((categories[label] for label in as_ids(shown) if label in categories), None),
                edited=bool(edited),
            )
            for photo, folder, name, size, mtime, content, width, height, model, state, shown, edited in rows
        }
        try:
            return [records[int(photo)] for photo in ids]
        except KeyError as error:
            raise PhotoError("That photo isn't in this library; add its folder first.") from error

    def record(self, photo: int) -> PhotoRecord:
        return self.records([photo])[0]

    def find(self, path: Path) -> int | None:
        for folder in (os.fsencode(path.absolute().parent), stored_path(path.parent)):
            if photo := self._database.value(
                f"SELECT photos.id FROM {WITH_FOLDERS} WHERE path = ? AND name = ? AND state <= ?",
                *(folder, os.fsencode(path.name), State.OFFLINE),
            ):
                return photo
        return None

    def thumbnail(self, photo: int) -> bytes | None:
        """Made on demand, also before analysis. None where the file is needed and can't be read."""
        cache = self._stores.thumbnails
        for folder, name, content in self._database.rows(
            f"SELECT path, name, content * (model != 0) FROM {WITH_FOLDERS} WHERE photos.id = ?", int(photo)
        ):
            if content and (data := cache.get(content)):
                return data
            with suppress(OSError, PhotoError):
                path = as_path(folder, name)
                status, content = path.stat(), content_of(path)
                if data := cache.get(content):
                    return data
                decoded = load_photo(path, THUMBNAIL_SIDE)
                if is_unchanged(path, status):
                    return cache.make(content, decoded)
        return None

    def skipped(self) -> list[SkippedFile]:
        """Photos that failed, then pictures that can't be opened, then other files."""
        failed = np.flatnonzero(self._stores.snapshots.current().columns["state"] == State.FAILED)
        rows = self._database.rows(
            f"SELECT path, name, error FROM {WITH_FOLDERS} WHERE photos.id {IN_LIST} ORDER BY path, name",
            listed(failed),
        )
        rows += self._database.rows("SELECT path, x'', reason FROM skipped ORDER BY picture DESC, path")
        return [SkippedFile(as_path(folder, name), reason) for folder, name, reason in rows]

    def skipped_count(self) -> int:
        failed = np.count_nonzero(self._stores.snapshots.current().columns["state"] == State.FAILED)
        return int(failed) + self._database.value("SELECT count(*) FROM skipped")

    def filters_for(self, names: Iterable[str], base: Filters = NO_FILTERS) -> Filters:
        """Adds a filter for each tag, category, attribute or colour family, however it is spelt."""
        snapshot = self._stores.snapshots.current()
        possible = [
            *(Label(COLOUR, name) for name in FAMILIES),
            *(Label(ATTRIBUTE, name) for name in snapshot.schema.attributes),
            *(Label(CATEGORY, name) for name in snapshot.schema.categories),
            # Of two with one name, the later wins.
            *sorted(snapshot.in_use.values(), key=lambda label: -list(_FILTER_FIELDS).index(label.kind)),
        ]
        known = {label_key(label.name): label for label in possible}
        for name in names:
            if (label := known.get(label_key(name))) is None:
                close = get_close_matches(label_key(name), known, 1)
                remedy = f"did you mean “{known[close[0]].name}”?" if close else "check its spelling."
                raise LibraryError(f"No photo is tagged “{name}”; {remedy}")
            field = _FILTER_FIELDS[label.kind]
            base = replace(base, **{field: getattr(base, field) | {label.name}})
        return base

    def _duplicates(self, snapshot: Snapshot, filters: Filters, progress: Progress) -> list[DuplicateGroup]:
        contents = snapshot.columns["content"] * snapshot.listed
        grouped, groups = self._copies
        if not np.array_equal(grouped, contents):
            groups = group_copies(self._stores.features.rows, contents, progress)
            self._copies = contents, groups
        passing = snapshot.passing(filters)
        members = (group.ids[passing[group.ids]] for group in groups)
        return [
            DuplicateGroup(ids, exact=bool(np.ptp(contents[ids]) == 0)) for ids in members if len(ids) > 1
        ]


def board_photos(database: Database, board: int) -> np.ndarray:
    return integers(
        database.value(
            "SELECT group_concat(photo, ' ') "
            "FROM (SELECT photo FROM board_photos WHERE board = ? ORDER BY position)",
            board,
        )
    )
