"""Brings the catalog's list of photos in line with the disk, opening as few files as it can."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from fashion_browser.imaging.scan import Found
from fashion_browser.library.records import IndexReport, SkippedFile
from fashion_browser.library.scan.folders import scan_lock
from fashion_browser.library.scan.moves import KNOWN, Arrival, Known
from fashion_browser.library.scan.reconcile import settle
from fashion_browser.library.scan.walk import Walk
from fashion_browser.library.storage import photo_rows
from fashion_browser.library.storage.catalog import IN_SUBTREE, WITH_FOLDERS, Catalog, State
from fashion_browser.library.storage.paths import as_path, is_within, subtree

_SAVE_SECONDS, _SAVE_PHOTOS = 1.0, 5000
_LOCK_SECONDS = 0.2


def scan_folders(
    catalog: Catalog, tops: Sequence[bytes], report: IndexReport, on_seen: Callable[[int], None]
) -> None:
    """`tops` are roots, or folders inside them. `on_seen` is called often, and may cancel."""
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
    """New photos are listed as they are found. What may be a move waits until every folder is seen."""

    def __init__(self, catalog: Catalog, report: IndexReport, on_seen: Callable[[int], None]) -> None:
        self._catalog, self._report, self._on_seen = catalog, report, on_seen
        self._database = catalog.database
        self._last_id = self._database.value("SELECT max(id) FROM photos") or 0
        self._seen = 0
        self._saved_at = 0.0
        self._new: list[Arrival] = []
        self._doubtful: list[Arrival] = []
        self._back: dict[int, Arrival] = {}  # Rows that were offline or gone, or whose sidecar changed.
        self._absent: list[Known] = []

    def run(self, tops: Sequence[bytes]) -> None:
        walks: list[Walk] = []
        for top in tops:
            root = self._catalog.root_of(top)
            if root and not any(is_within(top, walk.top) and root == walk.root for walk in walks):
                walks.append(Walk(self._catalog, top, root))
                self._follow(walks[-1])
        settle(self._catalog, self._doubtful, self._absent, self._report, self._count)

    def _count(self, photos: int = 0) -> None:
        self._seen += photos
        self._on_seen(self._seen)

    def _follow(self, walk: Walk) -> None:
        unseen = [row for folder, files in walk.folders(self._count) for row in self._compare(folder, files)]
        self._save()
        if not walk.online:
            self._note_unplugged(walk)
            return
        offline = []
        for row in unseen:
            if walk.proves_gone(row.folder, row.name):
                self._absent.append(row._replace(state=State.PRESENT))
            elif row.state == State.PRESENT:
                offline.append(row.id)
        self._note(walk, False, offline)

    def _note_unplugged(self, walk: Walk) -> None:
        """A folder that is there, and never held a photo, is only empty."""
        rows, inside = f"FROM {WITH_FOLDERS} WHERE {IN_SUBTREE} AND state", subtree(walk.top)
        present = self._database.rows(f"SELECT photos.id, path {rows} = {State.PRESENT}", *inside)
        held_any = self._database.rows(f"SELECT 1 {rows} != {State.GONE} LIMIT 1", *inside)
        if root_offline := bool(held_any) or not as_path(walk.root).is_dir():
            self._report.offline.append(as_path(walk.root))
        self._note(walk, root_offline, [photo for photo, folder in present if walk.owns(folder)])

    def _compare(self, folder: bytes, files: Iterable[Found]) -> list[Known]:
        """Returns the rows whose files weren't seen."""
        rows = sorted(
            map(Known._make, self._database.rows(f"{KNOWN} WHERE path = ?", folder)), key=_seniority
        )
        by_name = {row.name: row for row in rows}
        # Locating a folder that was also added by its new name leaves two rows for one file.
        twins = [row for row in rows if by_name[row.name] is not row]
        for file in files:
            name = file.relative.rpartition(b"/")[2]
            row = by_name.pop(name, None)
            arrival = Arrival(folder, name, file, row)
            if row and (row.size, row.mtime_ns) == (file.size, file.mtime_ns):
                self._report.unchanged += bool(row.content) and row.state != State.GONE
                if row.state in (State.OFFLINE, State.GONE) or row.sidecar_mtime_ns != file.sidecar_mtime_ns:
                    self._back[row.id] = arrival
            elif row or self._had_size(file.size):
                self._doubtful.append(arrival)
            else:
                self._new.append(arrival)
            waiting = len(self._new) + len(self._back)
            if waiting >= _SAVE_PHOTOS or (waiting and time.monotonic() > self._saved_at + _SAVE_SECONDS):
                self._save()
        return [row for row in (*by_name.values(), *twins) if row.state != State.GONE]

    def _had_size(self, size: int) -> bool:
        sql = "SELECT 1 FROM photos INDEXED BY photos_by_size WHERE size = ? AND id <= ? LIMIT 1"
        return bool(self._last_id and self._database.rows(sql, size, self._last_id))

    def _save(self) -> None:
        if self._new or self._back:
            rows = [arrival.occupant for arrival in self._back.values() if arrival.occupant]
            keywords = photo_rows.changed_keywords((row, self._back[row.id]) for row in rows)
            with self._catalog.changing(paths=True) as change:
                photo_rows.add_photos(change, self._new)
                photo_rows.forget_analyses(change, [row.id for row in rows if row.state == State.GONE])
                photo_rows.place_photos(change, self._back)
                photo_rows.set_keywords(change, keywords)
            self._new, self._back, self._saved_at = [], {}, time.monotonic()

    def _note(self, walk: Walk, root_offline: bool, offline: list[int]) -> None:
        """Writes only where something differs, so that a rescan of nothing new changes no revision."""
        skipped, inside = walk.skipped if walk.online else set(), subtree(walk.top)
        for path, reason, picture in sorted(skipped):
            files = self._report.skipped if picture else self._report.not_photos
            files.append(SkippedFile(as_path(path), reason))
        was_offline = self._database.value("SELECT offline FROM roots WHERE path = ?", walk.root)
        were_skipped = set(self._database.rows(f"SELECT * FROM skipped WHERE {IN_SUBTREE}", *inside))
        if not (offline or walk.changed_drives or was_offline != root_offline or were_skipped != skipped):
            return
        with self._catalog.changing(paths=True) as change:
            connection = change.connection
            photo_rows.set_state(change, offline, State.OFFLINE)
            connection.execute("UPDATE roots SET offline = ? WHERE path = ?", (root_offline, walk.root))
            connection.executemany(
                "INSERT INTO folders (path, other_drive) VALUES (?, ?) "
                "ON CONFLICT (path) DO UPDATE SET other_drive = excluded.other_drive",
                walk.changed_drives.items(),
            )
            connection.execute(f"DELETE FROM skipped WHERE {IN_SUBTREE}", inside)
            connection.executemany("INSERT INTO skipped VALUES (?, ?, ?)", skipped)


def _seniority(row: Known) -> tuple[bool, int]:
    """Of rows for one path, the last in this order stands for the file."""
    return row.state != State.GONE, -row.id
