"""The end of a scan: which files in doubt have moved, changed or are new, and which have gone.

Content decides before names do. A row stays with its name only while the file there shows the same picture.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path

from fashion_browser.imaging.metadata.read import Metadata, read_metadata
from fashion_browser.library.edits.searches import following_folders
from fashion_browser.library.records import IndexReport
from fashion_browser.library.scan.likeness import Alignment, Likeness
from fashion_browser.library.scan.pictures import Pictures, content_hash_at
from fashion_browser.library.scan.walk import device_at, is_online
from fashion_browser.library.storage import folder_rows, heirs, photo_rows
from fashion_browser.library.storage.catalog import Catalog, Change, State
from fashion_browser.library.storage.metadata_rows import set_metadata
from fashion_browser.library.storage.paths import SEPARATOR, as_path, joined
from fashion_browser.library.storage.photo_rows import Arrival, CatalogPhoto
from fashion_browser.library.storage.work_rows import handover, moving_pieces, write


def match_moves(arrivals: Sequence[Arrival], departed: Sequence[CatalogPhoto]) -> dict[int, CatalogPhoto]:
    """Returns, by position, the rows of the arrivals that are byte for byte photos that had departed."""
    unmatched = {row.id: row for row in departed}
    matches: dict[int, CatalogPhoto] = {}
    for clue in _CLUES:
        rows_like: dict[object, list[CatalogPhoto]] = defaultdict(list)
        for row in sorted(unmatched.values(), key=lambda row: (-row.state, row.pinned, -row.id)):
            # A photo that was never read has no hash, but a rename keeps its size and date.
            rows_like[row.content_hash or (row.size, row.mtime_ns), clue(row)].append(row)
        for position, arrival in enumerate(arrivals):
            for identity in (arrival.content_hash, (arrival.file.size, arrival.file.mtime_ns)):
                rows = rows_like.get((identity, clue(arrival)))
                if position not in matches and rows and _may_be(rows[-1], arrival):
                    matches[position] = unmatched.pop(rows.pop().id)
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
        row.ctime_ns == arrival.file.ctime_ns or device_at(row.folder) == device_at(arrival.folder)
    )


class Reconciliation:
    """Decides with the catalog unlocked, since that reads files, and then writes all in one step."""

    def __init__(self, catalog: Catalog, report: IndexReport, on_step: Callable[[], None]) -> None:
        """`on_step` is called often, and may cancel."""
        self._catalog, self._report, self._on_step = catalog, report, on_step
        self._pictures = Pictures(catalog)
        self._with_work: set[int] = set()
        self._placed: dict[int, Arrival] = {}  # The file of each row that keeps one.
        self._rewritten: list[int] = []  # Rows whose files were saved again.
        self._box_moves: dict[int, Alignment] = {}  # For those cropped or turned.
        self._gone: list[int] = []
        self._overwritten: dict[int, int] = {}  # For a row, the known photo that was moved onto its name.
        self._new: list[Arrival] = []
        # Both give a row for a position in `_new`.
        self._originals: dict[int, int] = {}  # The new file holds that row's earlier bytes.
        self._replaced: dict[int, int] = {}  # The new file took that row's name.

    def run(self, arrivals: list[Arrival], absent: Sequence[CatalogPhoto]) -> None:
        if not (arrivals or absent):
            return
        with self._catalog.database.connection() as connection:
            self._with_work = heirs.with_work(connection, (x.occupant.id for x in arrivals if x.occupant))
        departed = list(self._departed(arrivals, absent))
        sizes = {row.size for row in departed if row.content_hash}
        arrivals = [
            self._read(x) if x.file.size in sizes or self._is_pinned(x.occupant) else x for x in arrivals
        ]
        # A file that is locked now says nothing about the work on its name, so the next scan decides.
        arrivals = [x for x in arrivals if x.content_hash or not self._is_pinned(x.occupant)]
        matches = match_moves(arrivals, departed)
        originals = self._find_edits(arrivals, matches)
        matches = {position: row for position, row in matches.items() if position not in originals}
        for position, row in matches.items():
            self._place(row, arrivals[position])
        self._displace(arrivals, matches, originals)
        missing = [row for row in absent if row.id not in self._placed]
        self._gone += [row.id for row in missing]
        self._report.missing += len(self._gone) - sum(bool(x.occupant) for x in self._new)

        metadata = changed_metadata((row, self._placed[row.id]) for row in matches.values())
        moves = Counter[tuple[Path, Path | None]]((row.path.parent, None) for row in missing)
        moves.update((row.path.parent, self._placed[row.id].path.parent) for row in matches.values())
        with self._catalog.changing(paths=True, back_up=True) as change:
            self._write(change, metadata)
            write(change, following_folders(change.connection, moves))
            self._drop_vacated(change, {row.folder for row in matches.values() if row.state == State.OFFLINE})

    def _find_edits(self, arrivals: list[Arrival], matches: dict[int, CatalogPhoto]) -> dict[int, int]:
        """Keeps rows with their edited saves. Returns, by position, whose original an arrival is."""
        found_at = {row.id: position for position, row in matches.items()}
        originals = {}
        for position, arrival in enumerate(arrivals):
            row = arrival.occupant
            if position in matches or not row:
                continue
            if row.id not in found_at:
                stays = not self._is_pinned(row) or self._is_edit(row, arrival)
            else:
                # The old bytes were put by. Had they taken another's name, it would have been renumbering.
                put_by = row.state != State.GONE and not arrivals[found_at[row.id]].occupant
                if stays := put_by and self._is_pinned(row) and self._is_edit(row, arrival):
                    originals[found_at[row.id]] = row.id
            if stays:
                self._placed[row.id] = arrival
                self._rewritten.append(row.id)
        return originals

    def _place(self, row: CatalogPhoto, arrival: Arrival) -> None:
        self._placed[row.id] = arrival
        if not row.analysed_hash:
            return
        stayed = (row.folder, row.name) == arrival[:2]
        self._report.unchanged += stayed
        self._report.moved += not stayed
        if row.analysed_hash != arrival.content_hash:  # It was analysed while its name was another's.
            self._rewritten.append(row.id)

    def _displace(
        self, arrivals: list[Arrival], matches: dict[int, CatalogPhoto], originals: dict[int, int]
    ) -> None:
        """Lists the arrivals that are new, and the rows whose names other pictures have taken."""
        taken = {arrival[:2] for arrival in self._placed.values()}
        refilled = {arrival[:2] for arrival in arrivals}
        for position, arrival in enumerate(arrivals):
            row = arrival.occupant if arrival.occupant and arrival.occupant.id not in self._placed else None
            live = row if row and row.state != State.GONE else None
            if live:
                self._gone.append(live.id)
            if arrival[:2] not in taken:
                if position in originals:
                    self._originals[len(self._new)] = originals[position]
                if row:
                    self._replaced[len(self._new)] = row.id
                self._new.append(arrival._replace(occupant=live))
            elif row and not _was_renumbered(matches[position], row, refilled):
                self._overwritten[row.id] = matches[position].id

    def _write(self, change: Change, metadata: dict[int, Metadata]) -> None:
        photo_rows.forget_analyses(change, self._rewritten)
        photo_rows.place_photos(change, self._placed)
        ids = photo_rows.add_photos(change, self._new)
        set_metadata(change, metadata)
        photo_rows.set_state(change, self._gone, State.GONE)
        replaced = {row: ids[position] for position, row in self._replaced.items()}
        heirs.note_replacements(change, replaced | self._overwritten)
        photo_rows.pin(change.connection, list(self._overwritten.values()))
        originals = {row: ids[position] for position, row in self._originals.items()}
        write(change, handover(change.connection, originals, places=False))
        write(change, moving_pieces(change.connection, self._box_moves))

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
        left = {row.id for row in absent} | {arrival.occupant.id for arrival in arrivals if arrival.occupant}
        online = cache(lambda folder: is_online(self._catalog.root_of(folder) or folder))
        for row in photo_rows.of_sizes(self._catalog.database, {x.file.size for x in arrivals}):
            if row.id in left:
                yield row if row.state == State.GONE else row._replace(state=State.PRESENT)
            elif row.state in (State.OFFLINE, State.GONE):
                yield row
            elif not os.path.lexists(joined(row.folder, row.name)):  # From a folder that isn't being scanned.
                yield row if online(row.folder) else row._replace(state=State.OFFLINE)

    def _drop_vacated(self, change: Change, left_behind: set[bytes]) -> None:
        """Forgets a root that was renamed, and then added under its new name."""
        for root in set(map(self._catalog.root_of, left_behind)):
            if root and not (as_path(root).exists() or folder_rows.holds_photos(change.connection, root)):
                folder_rows.drop_root(change, root)
                self._report.offline = [path for path in self._report.offline if path != as_path(root)]


def _was_renumbered(moved: CatalogPhoto, onto: CatalogPhoto, refilled: set[tuple[bytes, bytes]]) -> bool:
    """Returns whether a photo came to another's name as part of a series, and not to replace it."""
    in_series = re.sub(rb"\d+", b"0", moved.name) == re.sub(rb"\d+", b"0", onto.name)
    return moved.folder == onto.folder and (in_series or (moved.folder, moved.name) in refilled)


def changed_metadata(photos: Iterable[tuple[CatalogPhoto, Arrival]]) -> dict[int, Metadata]:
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
