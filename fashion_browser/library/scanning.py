"""Brings the catalog's list of photos in line with the disk, opening as few files as it can."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import groupby

from fashion_browser.imaging.keywords import read_keywords
from fashion_browser.imaging.scan import Found, Unreadable, scan
from fashion_browser.library import scan_writes
from fashion_browser.library.catalog import (
    IN_SUBTREE,
    SEPARATOR,
    Catalog,
    Change,
    State,
    as_path,
    is_within,
    joined,
    stored_path,
    subtree,
)
from fashion_browser.library.database import IN_LIST, listed
from fashion_browser.library.folders import IN_FOLDERS, is_online, scan_lock
from fashion_browser.library.moves import KNOWN, Arrival, Known, match_moves
from fashion_browser.library.records import IndexReport, SkippedFile

_SAVE_SECONDS, _SAVE_PHOTOS = 1.0, 5000


def scan_folders(
    catalog: Catalog, tops: Sequence[bytes], report: IndexReport, on_seen: Callable[[int], None]
) -> None:
    """`tops` are roots, or folders inside them. `on_seen` is called often, and may cancel."""
    roots = catalog.roots()
    wanted = {*tops, *(root for root in roots if any(is_within(root, top) for top in tops))}
    with catalog.database.explained():
        lock = scan_lock(catalog)
        while True:
            with suppress(TimeoutError):
                lock.acquire(0.2)
                break
            on_seen(0)
    try:
        run = _Scan(catalog, report, on_seen)
        for top in sorted(wanted):
            run.walk(top)
        run.settle()
    finally:
        lock.release()


class _Scan:
    """New photos are listed as they are found. What may be a move waits until every folder is seen."""

    def __init__(self, catalog: Catalog, report: IndexReport, on_seen: Callable[[int], None]) -> None:
        self._catalog, self._database, self._report, self._on_seen = (
            catalog,
            catalog.database,
            report,
            on_seen,
        )
        self._last_id = self._database.value("SELECT max(id) FROM photos") or 0
        self._walked: list[tuple[bytes, bytes]] = []  # With their roots.
        self._seen = 0
        self._saved_at = 0.0
        self._new: list[Arrival] = []
        self._doubtful: list[Arrival] = []
        self._back: dict[int, Arrival] = {}  # Rows that were offline or gone, or whose sidecar changed.
        self._absent: list[Known] = []

    def walk(self, top: bytes) -> None:
        root = self._catalog.root_of(top)
        if root is None or any(is_within(top, done) and root == its for done, its in self._walked):
            return
        self._walked.append((top, root))
        inner_roots = [other for other in self._catalog.roots() if other != root and is_within(other, root)]
        foreign = [*inner_roots, stored_path(self._catalog.folder)]

        def is_own(path: bytes) -> bool:
            return not any(
                is_within(path, other) and is_within(other, top) and other != top for other in foreign
            )

        folders = dict(
            self._database.rows(f"SELECT path, other_drive FROM folders WHERE {IN_SUBTREE}", *subtree(top))
        )
        unvisited = {path for path in folders if is_own(path)}
        absent: list[Known] = []
        drives: dict[bytes, bool] = {}
        skipped: set[tuple[bytes, str, bool]] = set()
        unreadable: list[bytes] = []
        found = self._found(top, is_own, skipped, unreadable)
        for relative, files in groupby(found, lambda file: file.relative.rpartition(b"/")[0]):
            folder = joined(top, relative.replace(b"/", SEPARATOR))
            unvisited.discard(folder)
            drives[folder] = _device(folder) != _device(root)
            absent += self._compare(folder, files)
        for folder in unvisited:
            absent += self._compare(folder, iter(()))
        self._save()

        # Asked after the walk, since a drive may go at any time during it.
        online = is_online(root)
        unplugged = {
            folder for folder in unvisited if folders[folder] and _device(folder) in (None, _device(root))
        }
        offline = []
        for row in absent:
            path = joined(row.folder, row.name)
            if not online or row.folder in unplugged or any(is_within(path, other) for other in unreadable):
                offline += [row.id] * (row.state == State.PRESENT)
            else:
                self._absent.append(row._replace(state=State.PRESENT))
        root_offline = not online and bool(absent or not as_path(root).is_dir())
        self._report.offline += [as_path(root)] * root_offline
        drives = {folder: other for folder, other in drives.items() if other != folders.get(folder, False)}
        self._note(top, root, root_offline, offline, drives, skipped if online else set())

    def _found(
        self,
        top: bytes,
        is_own: Callable[[bytes], bool],
        skipped: set[tuple[bytes, str, bool]],
        unreadable: list[bytes],
    ) -> Iterator[Found]:
        for item in scan(as_path(top)):
            self._seen += isinstance(item, Found)
            self._on_seen(self._seen)
            if not is_own(path := joined(top, item.relative.replace(b"/", SEPARATOR))):
                continue
            if isinstance(item, Found):
                yield item
                continue
            skipped.add((path, item.reason, isinstance(item, Unreadable) or item.picture))
            if isinstance(item, Unreadable):
                unreadable.append(path)

    def _compare(self, folder: bytes, files: Iterator[Found]) -> list[Known]:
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
            keywords = self._new_keywords([(row, self._back[row.id]) for row in rows])
            with self._catalog.changing(placement=True) as change:
                scan_writes.add_photos(change, self._new)
                scan_writes.forget_analyses(change, [row.id for row in rows if row.state == State.GONE])
                scan_writes.place_photos(change, self._back)
                scan_writes.set_keywords(change, keywords)
            self._new, self._back, self._saved_at = [], {}, time.monotonic()

    def _new_keywords(self, pairs: list[tuple[Known, Arrival]]) -> dict[int, list[str]]:
        return {
            row.id: read_keywords(as_path(arrival.folder, arrival.name))
            for row, arrival in pairs
            if row.content and row.sidecar_mtime_ns != arrival.file.sidecar_mtime_ns
        }

    def _note(
        self,
        top: bytes,
        root: bytes,
        root_offline: bool,
        offline: list[int],
        drives: dict[bytes, bool],
        skipped: set[tuple[bytes, str, bool]],
    ) -> None:
        self._report.skipped += [
            SkippedFile(as_path(path), why) for path, why, picture in sorted(skipped) if picture
        ]
        was_offline = self._database.value("SELECT offline FROM roots WHERE path = ?", root)
        were_skipped = set(self._database.rows(f"SELECT * FROM skipped WHERE {IN_SUBTREE}", *subtree(top)))
        if offline or drives or was_offline != root_offline or were_skipped != skipped:
            with self._catalog.changing(placement=True) as change:
                scan_writes.set_state(change, offline, State.OFFLINE)
                change.connection.execute("UPDATE roots SET offline = ? WHERE path = ?", (root_offline, root))
                change.connection.executemany(
                    "INSERT INTO folders (path, other_drive) VALUES (?, ?) "
                    "ON CONFLICT (path) DO UPDATE SET other_drive = excluded.other_drive",
                    drives.items(),
                )
                change.connection.execute(f"DELETE FROM skipped WHERE {IN_SUBTREE}", subtree(top))
                change.connection.executemany("INSERT INTO skipped VALUES (?, ?, ?)", skipped)

    def settle(self) -> None:
        arrivals = self._doubtful
        if not (arrivals or self._absent):
            return
        matches = match_moves(arrivals, self._departed(), lambda: self._on_seen(self._seen))
        placed = {row.id: arrivals[position] for position, row in matches.items()}
        keywords = self._new_keywords([(row, placed[row.id]) for row in matches.values()])
        found = set(placed)
        new, rewritten, heirs = [], [], {}
        for position, arrival in enumerate(arrivals):
            occupant = arrival.occupant if arrival.occupant and arrival.occupant.id not in found else None
            if row := matches.get(position):
                stayed = (row.folder, row.name) == arrival[:2]
                self._report.unchanged += bool(row.content) and stayed
                self._report.moved += bool(row.content) and not stayed
                if occupant and occupant.state != State.GONE:
                    heirs[occupant.id] = row.id
            elif occupant:
                placed[occupant.id] = arrival
                rewritten.append(occupant.id)
            else:
                new.append(arrival)
        gone = [row.id for row in self._absent if row.id not in placed]
        self._report.missing += len(gone) + len(heirs)
        with self._catalog.changing(placement=True, precious=bool(matches)) as change:
            scan_writes.forget_analyses(change, rewritten)
            scan_writes.place_photos(change, placed)
            scan_writes.add_photos(change, new)
            scan_writes.set_keywords(change, keywords)
            scan_writes.inherit_edits(change, heirs)
            scan_writes.set_state(change, [*gone, *heirs], State.GONE)
            for root in {
                self._catalog.root_of(row.folder) for row in matches.values() if row.state == State.OFFLINE
            }:
                self._drop_if_vacated(change, root)

    def _departed(self) -> Iterator[Known]:
        """The rows, of the arrivals' sizes, whose files are no longer where they were."""
        left = {row.id for row in self._absent} | {a.occupant.id for a in self._doubtful if a.occupant}
        sizes = listed({arrival.file.size for arrival in self._doubtful})
        online = cache(lambda folder: is_online(self._catalog.root_of(folder) or folder))
        for row in map(Known._make, self._database.rows(f"{KNOWN} WHERE size {IN_LIST}", sizes)):
            if row.id in left:
                yield row if row.state == State.GONE else row._replace(state=State.PRESENT)
            elif row.state in (State.OFFLINE, State.GONE):
                yield row
            elif not os.path.lexists(
                joined(row.folder, row.name)
            ):  # Moved here from a folder not being scanned.
                yield row if online(row.folder) else row._replace(state=State.OFFLINE)

    def _drop_if_vacated(self, change: Change, root: bytes | None) -> None:
        """A root that was renamed, and then added under its new name."""
        sql = f"SELECT 1 FROM photos WHERE {IN_FOLDERS} AND state <= {State.OFFLINE}"
        if (
            root
            and not as_path(root).exists()
            and not change.connection.execute(sql, subtree(root)).fetchone()
        ):
            change.connection.execute("DELETE FROM roots WHERE path = ?", (root,))
            self._report.offline = [path for path in self._report.offline if path != as_path(root)]


def _seniority(row: Known) -> tuple[bool, int]:
    """Of rows for one path, the last in this order stands for the file."""
    return row.state != State.GONE, -row.id


def _device(folder: bytes) -> int | None:
    try:
        return as_path(folder).stat().st_dev
    except OSError:
        return None
