"""Brings the catalog's list of photos in line with the disk, opening as few files as it can."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from filelock import FileLock

from fashion_browser.imaging.formats import reason_for
from fashion_browser.imaging.scan import ScannedPhoto
from fashion_browser.library.records import IndexReport, SkippedFile
from fashion_browser.library.scan.inheritance import Inheritance
from fashion_browser.library.scan.reconcile import Reconciliation, changed_metadata
from fashion_browser.library.scan.walk import Walk
from fashion_browser.library.storage import folder_rows, photo_rows
from fashion_browser.library.storage.catalog import Catalog, State
from fashion_browser.library.storage.metadata_rows import set_metadata
from fashion_browser.library.storage.paths import as_path, is_within
from fashion_browser.library.storage.photo_rows import Arrival, CatalogPhoto

_SAVE_SECONDS, _SAVE_PHOTOS = 1.0, 5000
_LOCK_SECONDS = 0.2


def scan_lock(catalog: Catalog) -> FileLock:
    """Returns the lock that allows one scan at a time, since two would add the same photo."""
    return FileLock(catalog.folder / "scan.lock")


def scan_folders(
    catalog: Catalog, tops: Sequence[bytes], report: IndexReport, on_seen: Callable[[int], None]
) -> None:
    """Scans roots, or folders inside them. `on_seen` is given the count of photos often, and may cancel."""
    wanted = {*tops, *(root for root in catalog.roots() if any(is_within(root, top) for top in tops))}
    with catalog.database.explained():
        lock = scan_lock(catalog)
        while True:
            with suppress(TimeoutError):
                lock.acquire(_LOCK_SECONDS)
                break
            on_seen(0)
    try:
        _Scan(catalog, report, on_seen).run(sorted(wanted))
    finally:
        lock.release()


class _Scan:
    """Lists new photos as they are found. What may be a move waits until every folder has been seen."""

    def __init__(self, catalog: Catalog, report: IndexReport, on_seen: Callable[[int], None]) -> None:
        self._catalog, self._report, self._on_seen = catalog, report, on_seen
        self._database = catalog.database
        self._last_id = photo_rows.last_id(catalog.database)
        self._seen = 0
        self._saved_at = 0.0
        self._new: list[Arrival] = []
        self._doubtful: list[Arrival] = []
        self._restamped: dict[int, Arrival] = {}  # Rows that were offline or gone, or whose stamps changed.
        self._absent: list[CatalogPhoto] = []

    def run(self, tops: Sequence[bytes]) -> None:
        walks: list[Walk] = []
        for top in tops:
            root = self._catalog.root_of(top)
            if root and not any(is_within(top, walk.top) and root == walk.root for walk in walks):
                walks.append(Walk(self._catalog, top, root))
                self._walk(walks[-1])
        Reconciliation(self._catalog, self._report, self._count).run(self._doubtful, self._absent)
        Inheritance(self._catalog, self._count).run()

    def _count(self, photos: int = 0) -> None:
        self._seen += photos
        self._on_seen(self._seen)

    def _walk(self, walk: Walk) -> None:
        unseen = [row for folder, files in walk.folders(self._count) for row in self._compare(folder, files)]
        self._save()
        if not walk.online:
            self._save_unplugged(walk)
            return
        offline = []
        for row in unseen:
            if walk.proves_gone(row.folder, row.name):
                self._absent.append(row._replace(state=State.PRESENT))
            elif row.state == State.PRESENT:
                offline.append(row.id)
        self._save_walk(walk, False, offline)

    def _save_unplugged(self, walk: Walk) -> None:
        """Marks the photos offline. A folder that is there, and never held a photo, is only empty."""
        present = folder_rows.present_under(self._database, walk.top)
        with self._database.connection() as connection:
            held_any = folder_rows.holds_photos(connection, walk.top)
        if root_offline := held_any or not as_path(walk.root).is_dir():
            self._report.offline.append(as_path(walk.root))
        self._save_walk(walk, root_offline, [photo for photo, folder in present if walk.covers(folder)])

    def _compare(self, folder: bytes, files: Iterable[ScannedPhoto]) -> list[CatalogPhoto]:
        """Sorts a folder's files into unchanged, new and doubtful, and returns the rows that have none."""
        rows = sorted(photo_rows.in_folder(self._database, folder), key=_seniority)
        by_name = {row.name: row for row in rows}
        # Locating a folder that was also added by its new name leaves two rows for one file.
        twins = [row for row in rows if by_name[row.name] is not row]
        for file in files:
            name = file.relative.rpartition(b"/")[2]
            row = by_name.pop(name, None)
            arrival = Arrival(folder, name, file, row)
            if row and self._is_same_file(row, file):
                self._report.unchanged += bool(row.analysed_hash) and row.state != State.GONE
                restamped = (row.sidecar_mtime_ns, row.inode, row.ctime_ns) != file[3:]
                if restamped or row.state in (State.OFFLINE, State.GONE):
                    self._restamped[row.id] = arrival
            elif row or photo_rows.had_size(self._database, file.size, self._last_id):
                self._doubtful.append(arrival)
            else:
                self._new.append(arrival)
            unsaved = len(self._new) + len(self._restamped)
            if unsaved >= _SAVE_PHOTOS or (unsaved and time.monotonic() > self._saved_at + _SAVE_SECONDS):
                self._save()
        return [row for row in (*by_name.values(), *twins) if row.state != State.GONE]

    def _is_same_file(self, row: CatalogPhoto, file: ScannedPhoto) -> bool:
        """Returns whether the file is surely unchanged. Where it may not be, its content decides later."""
        if (row.size, row.mtime_ns) != (file.size, file.mtime_ns):
            return False
        if (row.inode, row.ctime_ns) == (file.inode, file.ctime_ns):
            return True
        # Some drives get new inodes whenever they are plugged in, and an upgraded library has none noted.
        suspect = row.ctime_ns != file.ctime_ns if row.ctime_ns else row.pinned
        return not (suspect or photo_rows.has_twin(self._database, row))

    def _save(self) -> None:
        if self._new or self._restamped:
            rows = [arrival.occupant for arrival in self._restamped.values() if arrival.occupant]
            metadata = changed_metadata((row, self._restamped[row.id]) for row in rows)
            with self._catalog.changing(paths=True) as change:
                photo_rows.add_photos(change, self._new)
                photo_rows.forget_analyses(change, [row.id for row in rows if row.state == State.GONE])
                photo_rows.place_photos(change, self._restamped)
                set_metadata(change, metadata)
            self._new, self._restamped, self._saved_at = [], {}, time.monotonic()

    def _save_walk(self, walk: Walk, root_offline: bool, offline: list[int]) -> None:
        """Saves what was skipped or is offline, if that differs, so that an idle scan changes no revision."""
        skipped = walk.skipped if walk.online else set()
        for path, code, picture in sorted(skipped):
            files = self._report.skipped if picture else self._report.not_photos
            files.append(SkippedFile(as_path(path), reason_for(code)))
        with self._database.connection() as connection:
            was_offline = folder_rows.roots(connection).get(walk.root)
        were_skipped = folder_rows.skipped_under(self._database, walk.top)
        if not (offline or walk.changed_drives or was_offline != root_offline or were_skipped != skipped):
            return
        with self._catalog.changing(paths=True) as change:
            photo_rows.set_state(change, offline, State.OFFLINE)
            if walk.root in folder_rows.roots(change.connection):  # It may have been removed meanwhile.
                folder_rows.set_root(change, walk.root, offline=root_offline)
            folder_rows.note_drives(change, walk.changed_drives)
            folder_rows.set_skipped(change, walk.top, skipped)


def _seniority(row: CatalogPhoto) -> tuple[bool, int]:
    """Orders the rows of one path so that the last stands for the file."""
    return row.state != State.GONE, -row.id
