"""A scan, which brings the catalog's list of photos in line with the disk, opening as few files as it can.

It walks each folder and lists new photos as they are found. The files in doubt wait until every folder has
been seen, and are then reconciled with the photos that are absent: each has moved, changed or is new.
"""

import os
import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import groupby
from pathlib import Path

from filelock import FileLock

from fashion_browser.imaging.formats import reason_for
from fashion_browser.imaging.likeness import Alignment, Likeness
from fashion_browser.imaging.metadata import Metadata, read_metadata
from fashion_browser.imaging.scan import ScannedPhoto, UnreadableEntry, scan
from fashion_browser.library.edits.history import write
from fashion_browser.library.edits.searches import follow_lost_folders
from fashion_browser.library.pictures import Pictures, content_hash_at
from fashion_browser.library.records import IndexReport, SkippedFile
from fashion_browser.library.scan import heirs
from fashion_browser.library.scan.inheritance import Inheritance
from fashion_browser.library.storage import photo_rows
from fashion_browser.library.storage.catalog import WITH_FOLDERS, Catalog, Change, State
from fashion_browser.library.storage.database import IN_LIST
from fashion_browser.library.storage.paths import SEPARATOR, as_path, is_online, is_within, joined, subtree
from fashion_browser.library.storage.photo_rows import IN_SUBTREE, Arrival, CatalogPhoto

_SAVE_SECONDS, _SAVE_PHOTOS = 1.0, 5000
_LOCK_SECONDS = 0.2


def scan_lock(catalog: Catalog) -> FileLock:
    """Returns the lock that allows one scan at a time, since two would add the same photo."""
    return FileLock(catalog.folder / "scan.lock")


def scan_folders(
    catalog: Catalog,
    tops: Iterable[bytes],
    report: IndexReport,
    on_seen: Callable[[int], None] = lambda seen: None,
) -> None:
    """Scans roots, or folders inside them. `on_seen` is given the count of photos often, and may cancel."""
    wanted = set(tops)
    wanted |= {root for root in catalog.roots() if any(is_within(root, top) for top in wanted)}
    with catalog.database.plain_errors():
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
        report.drop_repeats()  # One report may cover several scans of a folder.


class _Walk:
    """Lists the files under `top`. The attributes are complete once `folders` has run to its end."""

    def __init__(self, catalog: Catalog, top: bytes, root: bytes) -> None:
        self.top, self.root = top, root
        self.online = is_online(root)
        self.skipped: set[photo_rows.SkippedRow] = set()
        self.changed_drives: dict[bytes, bool] = {}  # Whether a folder is now on another drive than its root.
        self._database = catalog.database
        self._inner_roots = [other for other in catalog.roots() if other != top and is_within(other, top)]
        sql = f"SELECT path, other_drive FROM folders WHERE {IN_SUBTREE}"
        self._other_drive = dict(catalog.database.rows(sql, *subtree(top)))  # As of the last scan.
        self._unreadable: set[bytes] = set()
        self._unplugged: set[bytes] = set()

    def covers(self, path: bytes) -> bool:
        """Returns whether the path is this walk's, and not in another added folder."""
        return not any(is_within(path, other) for other in self._inner_roots)

    def folders(self, count: Callable[[int], None]) -> Iterator[tuple[bytes, Iterable[ScannedPhoto]]]:
        """Yields each folder that holds photos or used to, with those that it holds now."""
        if not self.online:
            return
        unvisited, root_device = set(filter(self.covers, self._other_drive)), _device_of(self.root)
        for relative, files in groupby(self._photos(count), lambda file: file.relative.rpartition(b"/")[0]):
            folder = self._path(relative)
            unvisited.discard(folder)
            device = _device_of(folder)
            if device is not None and (device != root_device) != self._other_drive.get(folder, False):
                self.changed_drives[folder] = device != root_device
            yield folder, files
        for folder in unvisited:
            if self._other_drive[folder] and _device_of(folder) in (None, root_device):
                self._unplugged.add(folder)
            yield folder, ()
        self.online = is_online(self.root)  # Asked again, since a drive may go at any time.

    def proves_gone(self, folder: bytes, name: bytes) -> bool:
        """Returns whether a file that wasn't seen has gone, rather than being unreadable or unplugged."""
        path = as_path(folder, name)
        hidden = self._unreadable and self._unreadable.intersection(map(os.fsencode, (path, *path.parents)))
        return not hidden and folder not in self._unplugged

    def _photos(self, count: Callable[[int], None]) -> Iterator[ScannedPhoto]:
        for item in scan(as_path(self.top), self._is_listed, as_path(self.root)):
            count(isinstance(item, ScannedPhoto))
            if self._inner_roots and not self.covers(self._path(item.relative)):
                continue
            if isinstance(item, ScannedPhoto):
                yield item
                continue
            path = self._path(item.relative)
            self.skipped.add((path, item.code, item.picture))
            if isinstance(item, UnreadableEntry):
                self._unreadable.add(path)

    def _is_listed(self, relative: bytes) -> bool:
        folder, _, name = relative.rpartition(b"/")
        return bool(photo_rows.id_at(self._database, self._path(folder), name))

    def _path(self, relative: bytes) -> bytes:
        return joined(self.top, relative.replace(b"/", SEPARATOR))


def _device_of(folder: bytes) -> int | None:
    with suppress(OSError):
        return as_path(folder).stat().st_dev
    return None


class _Scan:
    """Compares the files that the walks find with the catalog's rows."""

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
        walks: list[_Walk] = []
        for top in tops:
            root = self._catalog.root_of(top)
            if root and not any(is_within(top, walk.top) and root == walk.root for walk in walks):
                walks.append(_Walk(self._catalog, top, root))
                self._walk(walks[-1])
        _Reconciliation(self._catalog, self._report, self._count).run(self._doubtful, self._absent)
        Inheritance(self._catalog, self._count).run()

    def _count(self, photos: int = 0) -> None:
        self._seen += photos
        self._on_seen(self._seen)

    def _walk(self, walk: _Walk) -> None:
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

    def _save_unplugged(self, walk: _Walk) -> None:
        """Marks the photos offline. A folder that is there, and never held a photo, is only empty."""
        sql = f"SELECT photos.id, path FROM {WITH_FOLDERS} WHERE {IN_SUBTREE} AND state = {State.PRESENT}"
        present = self._database.rows(sql, *subtree(walk.top))
        root_offline = photo_rows.holds_photos(self._database, walk.top) or not as_path(walk.root).is_dir()
        if root_offline:
            self._report.offline.append(as_path(walk.root))
        self._save_walk(walk, root_offline, [photo for photo, folder in present if walk.covers(folder)])

    def _compare(self, folder: bytes, files: Iterable[ScannedPhoto]) -> list[CatalogPhoto]:
        """Sorts a folder's files into unchanged, new and doubtful, and returns the rows that have none."""
        rows = photo_rows.in_folder(self._database, folder)
        rows.sort(key=lambda row: (row.state != State.GONE, -row.id))  # Of one name's rows, the last counts.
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
            elif row or self._had_size(file.size):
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
        twin = "SELECT 1 FROM photos WHERE size = ? AND mtime_ns = ? AND id != ? LIMIT 1"
        return not (suspect or self._database.rows(twin, row.size, row.mtime_ns, row.id))

    def _had_size(self, size: int) -> bool:
        """Returns whether a photo from before this scan has this size, so that a new file may be that one."""
        sql = "SELECT 1 FROM photos INDEXED BY photos_by_size WHERE size = ? AND id <= ? LIMIT 1"
        return bool(self._last_id and self._database.rows(sql, size, self._last_id))

    def _save(self) -> None:
        if self._new or self._restamped:
            rows = [arrival.occupant for arrival in self._restamped.values() if arrival.occupant]
            metadata = _changed_metadata((row, self._restamped[row.id]) for row in rows)
            with self._catalog.changing(paths=True) as change:
                photo_rows.add_photos(change, self._new)
                photo_rows.forget_analyses(change, [row.id for row in rows if row.state == State.GONE])
                photo_rows.place_photos(change, self._restamped)
                photo_rows.set_metadata(change, metadata)
            self._new, self._restamped, self._saved_at = [], {}, time.monotonic()

    def _save_walk(self, walk: _Walk, root_offline: bool, offline: list[int]) -> None:
        """Saves what was skipped or is offline, if that differs, so that an idle scan changes no revision."""
        skipped = walk.skipped if walk.online else set()
        for path, code, picture in sorted(skipped):
            files = self._report.skipped if picture else self._report.not_photos
            files.append(SkippedFile(as_path(path), reason_for(code)))
        was_offline = photo_rows.roots(self._database).get(walk.root)
        sql = f"SELECT * FROM skipped WHERE {IN_SUBTREE}"
        were_skipped = set(self._database.rows(sql, *subtree(walk.top)))
        if not (offline or walk.changed_drives or was_offline != root_offline or were_skipped != skipped):
            return
        with self._catalog.changing(paths=True) as change:
            photo_rows.set_state(change, offline, State.OFFLINE)
            if walk.root in photo_rows.roots(change.connection):  # It may have been removed meanwhile.
                photo_rows.set_root(change, walk.root, offline=root_offline)
            change.connection.executemany(
                "INSERT INTO folders (path, other_drive) VALUES (?, ?) "
                "ON CONFLICT (path) DO UPDATE SET other_drive = excluded.other_drive",
                walk.changed_drives.items(),
            )
            photo_rows.set_skipped(change, walk.top, skipped)


class _Reconciliation:
    """The end of a scan. It decides with the catalog unlocked, as that reads files, and writes in one step.

    Content decides before names do. A row stays with its name only while the file shows the same picture.
    """

    def __init__(self, catalog: Catalog, report: IndexReport, on_step: Callable[[], None]) -> None:
        """`on_step` is called often, and may cancel."""
        self._catalog, self._report, self._on_step = catalog, report, on_step
        self._pictures = Pictures(catalog)
        self._with_work: set[int] = set()
        self._placed: dict[int, Arrival] = {}  # The file of each row that keeps one.
        self._rewritten: list[int] = []  # Rows whose files were saved again.
        self._box_moves: dict[int, Alignment] = {}  # For those cropped or turned.
        self._gone: list[int] = []
        self._new: dict[Arrival, Arrival] = {}  # Each file that gets a new row, and how it is to be added.
        self._displaced: dict[int, Arrival] = {}  # For a row, the other picture that took its name.
        self._originals: dict[Arrival, int] = {}  # New files that hold a row's bytes from before an edit.

    def run(self, arrivals: list[Arrival], absent: Sequence[CatalogPhoto]) -> None:
        if not (arrivals or absent):
            return
        occupants = [arrival.occupant.id for arrival in arrivals if arrival.occupant]
        self._with_work = heirs.with_work(self._catalog.database, occupants)
        departed = list(self._departed(arrivals, absent))
        sizes = {row.size for row in departed if row.content_hash}
        arrivals = [
            self._read(new) if new.file.size in sizes or self._is_pinned(new.occupant) else new
            for new in arrivals
        ]
        # A file that is locked now says nothing about the work on its name, so the next scan decides.
        arrivals = [new for new in arrivals if new.content_hash or not self._is_pinned(new.occupant)]
        matches = _match_moves(arrivals, departed)
        self._find_edits(arrivals, matches)
        matches = {arrival: row for arrival, row in matches.items() if arrival not in self._originals}
        for arrival, row in matches.items():
            self._place(row, arrival)
        self._displace(arrivals, matches)
        missing = [row for row in absent if row.id not in self._placed]
        self._gone += [row.id for row in missing]
        self._report.missing += len(self._gone) - sum(bool(new.occupant) for new in self._new.values())

        metadata = _changed_metadata((row, arrival) for arrival, row in matches.items())
        moves = Counter[tuple[Path, Path | None]]((row.path.parent, None) for row in missing)
        moves.update((row.path.parent, arrival.path.parent) for arrival, row in matches.items())
        with self._catalog.changing(paths=True, back_up=True) as change:
            self._write(change, metadata)
            write(change, follow_lost_folders(change.connection, moves))
            self._drop_vacated(change, {row.folder for row in matches.values() if row.state == State.OFFLINE})

    def _find_edits(self, arrivals: list[Arrival], matches: dict[Arrival, CatalogPhoto]) -> None:
        """Keeps each row with the file under its name, unless it is pinned and that is another picture."""
        moved_to = {row.id: arrival for arrival, row in matches.items()}
        for arrival in arrivals:
            row = arrival.occupant
            if not row or arrival in matches:
                continue
            if original := moved_to.get(row.id):
                # Had the old bytes taken another photo's name, it would have been renumbering.
                set_aside = row.state != State.GONE and not original.occupant
                if not (set_aside and self._is_pinned(row) and self._is_edit(row, arrival)):
                    continue
                self._originals[original] = row.id
            elif self._is_pinned(row) and not self._is_edit(row, arrival):
                continue
            self._placed[row.id] = arrival
            self._rewritten.append(row.id)

    def _place(self, row: CatalogPhoto, arrival: Arrival) -> None:
        self._placed[row.id] = arrival
        if not row.analysed_hash:
            return
        stayed = (row.folder, row.name) == arrival[:2]
        self._report.unchanged += stayed
        self._report.moved += not stayed
        if row.analysed_hash != arrival.content_hash:  # It was analysed while its name was another's.
            self._rewritten.append(row.id)

    def _displace(self, arrivals: list[Arrival], matches: dict[Arrival, CatalogPhoto]) -> None:
        """Lists the arrivals that are new, and the rows whose names other pictures have taken."""
        placed, refilled = set(self._placed.values()), {arrival[:2] for arrival in arrivals}
        for arrival in arrivals:
            row = arrival.occupant if arrival.occupant and arrival.occupant.id not in self._placed else None
            live = row if row and row.state != State.GONE else None
            if live:
                self._gone.append(live.id)
            if arrival not in placed:
                self._new[arrival] = arrival._replace(occupant=live)
            if row and not (arrival in matches and _was_renumbered(matches[arrival], row, refilled)):
                self._displaced[row.id] = arrival

    def _write(self, change: Change, metadata: dict[int, Metadata]) -> None:
        photo_rows.forget_analyses(change, self._rewritten)
        photo_rows.place_photos(change, self._placed)
        ids = dict(zip(self._new, photo_rows.add_photos(change, list(self._new.values())), strict=True))
        ids |= {arrival: photo for photo, arrival in self._placed.items()}
        photo_rows.set_metadata(change, metadata)
        photo_rows.set_state(change, self._gone, State.GONE)
        _note_replacements(change, {photo: ids[arrival] for photo, arrival in self._displaced.items()})
        originals = {photo: ids[arrival] for arrival, photo in self._originals.items()}
        write(change, heirs.handover(change.connection, originals, places=False))
        write(change, heirs.move_pieces(change.connection, self._box_moves))

    def _is_pinned(self, row: CatalogPhoto | None) -> bool:
        return row is not None and (row.pinned or row.id in self._with_work)

    def _is_edit(self, row: CatalogPhoto, arrival: Arrival) -> bool:
        self._on_step()
        alignment = self._pictures.align(row.content_hash, arrival.content_hash, arrival.path)
        if alignment.likeness == Likeness.SAME and alignment.moved:
            self._box_moves[row.id] = alignment
        return alignment.likeness == Likeness.SAME

    def _read(self, arrival: Arrival) -> Arrival:
        self._on_step()
        return arrival._replace(content_hash=content_hash_at(arrival.path))

    def _departed(
        self, arrivals: Sequence[Arrival], absent: Sequence[CatalogPhoto]
    ) -> Iterator[CatalogPhoto]:
        """Yields the rows, of the arrivals' sizes, whose files are no longer where they were."""
        vacated = {row.id for row in absent} | {new.occupant.id for new in arrivals if new.occupant}
        sizes = {arrival.file.size for arrival in arrivals}
        online = cache(lambda folder: is_online(self._catalog.root_of(folder) or folder))
        for row in photo_rows.select(self._catalog.database, f"size {IN_LIST}", sizes):
            if row.id in vacated:
                yield row if row.state == State.GONE else row._replace(state=State.PRESENT)
            elif row.state in (State.OFFLINE, State.GONE):
                yield row
            elif not os.path.lexists(joined(row.folder, row.name)):  # From a folder that isn't being scanned.
                yield row if online(row.folder) else row._replace(state=State.OFFLINE)

    def _drop_vacated(self, change: Change, left_behind: set[bytes]) -> None:
        """Forgets a root that was renamed, and then added under its new name."""
        for root in set(map(self._catalog.root_of, left_behind)):
            if root and not (as_path(root).exists() or photo_rows.holds_photos(change.connection, root)):
                photo_rows.drop_root(change, root)
                self._report.offline = [path for path in self._report.offline if path != as_path(root)]


def _match_moves(arrivals: list[Arrival], departed: list[CatalogPhoto]) -> dict[Arrival, CatalogPhoto]:
    """Returns the row of each arrival that is, byte for byte, one of the photos that departed."""
    unmatched = {row.id: row for row in departed}
    matches: dict[Arrival, CatalogPhoto] = {}
    for clue in _CLUES:
        rows_like: dict[object, list[CatalogPhoto]] = defaultdict(list)
        for row in sorted(unmatched.values(), key=lambda row: (-row.state, row.pinned, -row.id)):
            # A photo that was never read has no hash, but a rename keeps its size and date.
            rows_like[row.content_hash or (row.size, row.mtime_ns), clue(row)].append(row)
        for arrival in [arrival for arrival in arrivals if arrival not in matches]:
            its_clue = clue(arrival)
            for identity in (arrival.content_hash, (arrival.file.size, arrival.file.mtime_ns)):
                if (rows := rows_like.get((identity, its_clue))) and _may_be(rows[-1], arrival):
                    matches[arrival] = unmatched.pop(rows.pop().id)
                    break
    return matches


def _inode(photo: CatalogPhoto | Arrival) -> object:
    if isinstance(photo, CatalogPhoto):
        return photo.inode or None, photo.mtime_ns
    return photo.file.inode, photo.file.mtime_ns


def _ending(names: int | None, photo: CatalogPhoto | Arrival) -> object:
    return tuple(joined(photo.folder, photo.name).split(SEPARATOR)[::-1][:names])


# Among copies, the very file pairs up first, and then those whose paths end in the most equal names.
_CLUES: list[Callable[..., object]] = [_inode, *(partial(_ending, names) for names in (None, 2, 1, 0))]


def _may_be(row: CatalogPhoto, arrival: Arrival) -> bool:
    """Returns whether the file may take the row. An offline photo's goes only to the very same file."""
    if row.state != State.OFFLINE:
        return True
    return _inode(row) == _inode(arrival) and (
        row.ctime_ns == arrival.file.ctime_ns or _device_at(row.folder) == _device_at(arrival.folder)
    )


def _device_at(folder: bytes) -> int | None:
    """Returns the device of the folder, or else of the nearest one above it that exists."""
    devices = map(_device_of, (folder, *map(os.fsencode, as_path(folder).parents)))
    return next((device for device in devices if device is not None), None)


def _note_replacements(change: Change, successors: dict[int, int]) -> None:
    """Notes which photo took each one's name. What was on offer to the old one is offered to the new."""
    pairs = [(successor, photo) for photo, successor in successors.items()]
    change.connection.executemany(
        "UPDATE photos SET replaced_by = ? WHERE replaced_by = ? AND replaced_by != 0 AND id != ?",
        [(successor, photo, successor) for successor, photo in pairs],
    )
    change.connection.executemany("UPDATE photos SET replaced_by = ? WHERE id = ?", pairs)
    photo_rows.pin(change.connection, list(successors.values()))


def _was_renumbered(moved: CatalogPhoto, onto: CatalogPhoto, refilled: set[tuple[bytes, bytes]]) -> bool:
    """Returns whether a photo came to another's name as part of a series, and not to replace it."""
    in_series = re.sub(rb"\d+", b"0", moved.name) == re.sub(rb"\d+", b"0", onto.name)
    return moved.folder == onto.folder and (in_series or (moved.folder, moved.name) in refilled)


def _changed_metadata(photos: Iterable[tuple[CatalogPhoto, Arrival]]) -> dict[int, Metadata]:
    """Reads, by id, the metadata of the analysed photos whose sidecars are not what they were.

    A photo that took another's name, while that one's sidecars stayed there, keeps the metadata that it has.
    """

    def is_unchanged(row: CatalogPhoto, arrival: Arrival) -> bool:
        date, previous = arrival.file.sidecar_mtime_ns, arrival.occupant
        return date == row.sidecar_mtime_ns or bool(date and previous and date == previous.sidecar_mtime_ns)

    return {
        row.id: read_metadata(arrival.path)
        for row, arrival in photos
        if row.analysed_hash and not is_unchanged(row, arrival)
    }
