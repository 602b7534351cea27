"""The end of a scan: which files in doubt have moved, changed or are new, and which have gone.

Content decides before names do. A row stays with its name only while the file there shows the same picture.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial

from fashion_browser.imaging.metadata.read import Metadata, read_metadata
from fashion_browser.library.records import IndexReport
from fashion_browser.library.scan.inheritance import Upheaval
from fashion_browser.library.scan.pictures import Pictures, content_hash_at
from fashion_browser.library.scan.walk import device_at, is_online
from fashion_browser.library.storage import folder_rows, photo_rows
from fashion_browser.library.storage.catalog import Catalog, Change, State
from fashion_browser.library.storage.metadata_rows import set_metadata
from fashion_browser.library.storage.paths import SEPARATOR, as_path, joined
from fashion_browser.library.storage.photo_rows import Arrival, CatalogPhoto
from fashion_browser.library.storage.work import heirs
from fashion_browser.library.storage.work.rows import handover, write


def match_moves(arrivals: Sequence[Arrival], departed: Sequence[CatalogPhoto]) -> dict[int, CatalogPhoto]:
    """For the positions of those arrivals that are known photos, their rows."""
    waiting = {row.id: row for row in departed}
    matches: dict[int, CatalogPhoto] = {}
    for clue in _CLUES:
        rows_like: dict[object, list[CatalogPhoto]] = defaultdict(list)
        for row in sorted(waiting.values(), key=lambda row: (-row.state, row.pinned, -row.id)):
            # A photo that was never read has no hash, but a rename keeps its size and date.
            rows_like[row.content or (row.size, row.mtime_ns), clue(row)].append(row)
        for position, arrival in enumerate(arrivals):
            for identity in (arrival.content, (arrival.file.size, arrival.file.mtime_ns)):
                rows = rows_like.get((identity, clue(arrival)))
                if position not in matches and rows and _may_be(rows[-1], arrival):
                    matches[position] = waiting.pop(rows.pop().id)
    return matches


def _inode(photo: CatalogPhoto | Arrival) -> object:
    if isinstance(photo, CatalogPhoto):
        return photo.inode or None, photo.mtime_ns
    return photo.file.inode, photo.file.mtime_ns


def _ending(names: int | None, photo: CatalogPhoto | Arrival) -> object:
    return tuple(joined(photo.folder, photo.name).split(SEPARATOR)[::-1][:names])


# Among copies, the very file pairs up first, and then those whose paths end in the most equal names.
_CLUES: list[Callable[[CatalogPhoto | Arrival], object]] = [
    _inode,
    *(partial(_ending, n) for n in (None, 2, 1, 0)),
]


def _may_be(row: CatalogPhoto, arrival: Arrival) -> bool:
    """A renamed root looks like an unplugged drive, whose rows only the very same files may take."""
    if row.state != State.OFFLINE:
        return True
    return _inode(row) == _inode(arrival) and (
        row.ctime_ns == arrival.file.ctime_ns or device_at(row.folder) == device_at(arrival.folder)
    )


class Reconciliation:
    """Decides with the catalog unlocked, since that reads files, and then writes all in one step."""

    def __init__(
        self, catalog: Catalog, pictures: Pictures, report: IndexReport, tick: Callable[[], None]
    ) -> None:
        self._catalog, self._report, self._tick = catalog, report, tick
        self._pictures = pictures
        self._placed: dict[int, Arrival] = {}
        self._new: list[Arrival] = []
        self._rewritten: list[int] = []
        self._originals: dict[int, int] = {}  # By place among the new, the row whose earlier bytes they are.
        self._replaced: dict[int, int] = {}  # By place among the new, the row that had the name.
        self._with_work: set[int] = set()
        self._upheaval = Upheaval()

    def run(self, arrivals: list[Arrival], absent: Sequence[CatalogPhoto]) -> Upheaval:
        if not (arrivals or absent):
            return self._upheaval
        with self._catalog.database.connection() as connection:
            self._with_work = heirs.with_work(connection, (x.occupant.id for x in arrivals if x.occupant))
        departed = list(self._departed(arrivals, absent))
        sizes = {row.size for row in departed if row.content}
        arrivals = [
            self._read(x) if x.file.size in sizes or self._is_pinned(x.occupant) else x for x in arrivals
        ]
        # A file that is locked now says nothing about the work on its name: the next scan decides.
        arrivals = [x for x in arrivals if x.content or not self._is_pinned(x.occupant)]
        matches = match_moves(arrivals, departed)
        self._decide(arrivals, matches)
        self._upheaval.gone += [row.id for row in absent if row.id not in self._placed]
        self._report.missing += len(self._upheaval.gone) - sum(bool(x.occupant) for x in self._new)
        offline = {row.content for row in departed if row.state == State.OFFLINE and row.content}
        self._upheaval.copied_to = {arrival.folder for arrival in self._new if arrival.content in offline}
        metadata = changed_metadata((row, self._placed[row.id]) for row in matches.values())
        with self._catalog.changing(paths=True, back_up=True) as change:
            self._write(change, metadata)
            self._drop_vacated(change, {row.folder for row in matches.values() if row.state == State.OFFLINE})
        return self._upheaval

    def _decide(self, arrivals: list[Arrival], matches: dict[int, CatalogPhoto]) -> None:
        found_at = {row.id: position for position, row in matches.items()}
        originals = {}
        for position, arrival in enumerate(arrivals):
            row = arrival.occupant
            if position in matches or not row:
                continue
            if row.id not in found_at:
                stays = not self._is_pinned(row) or self._is_edit(row, arrival)
            else:
                # Saved again, with the old bytes put by. Had they taken another's name, it was renumbering.
                put_by = row.state != State.GONE and not arrivals[found_at[row.id]].occupant
                if stays := put_by and self._is_pinned(row) and self._is_edit(row, arrival):
                    originals[found_at[row.id]] = row.id
            if stays:
                self._placed[row.id] = arrival
                self._rewritten.append(row.id)
                self._upheaval.fresh.add(row.id)
        for position in originals:
            del matches[position]
        for position, row in matches.items():
            self._place(row, arrivals[position])
        self._displace(arrivals, matches, originals)

    def _place(self, row: CatalogPhoto, arrival: Arrival) -> None:
        self._placed[row.id] = arrival
        stayed = (row.folder, row.name) == arrival[:2]
        self._report.unchanged += bool(row.analysed) and stayed
        self._report.moved += bool(row.analysed) and not stayed
        if row.analysed and row.analysed != arrival.content:  # It was analysed while its name was another's.
            self._rewritten.append(row.id)

    def _displace(
        self, arrivals: list[Arrival], matches: dict[int, CatalogPhoto], originals: dict[int, int]
    ) -> None:
        taken = {arrival[:2] for arrival in self._placed.values()}
        for position, arrival in enumerate(arrivals):
            row = arrival.occupant if arrival.occupant and arrival.occupant.id not in self._placed else None
            live = row if row and row.state != State.GONE else None
            if live:
                self._upheaval.gone.append(live.id)
            if arrival[:2] not in taken:
                if position in originals:
                    self._originals[len(self._new)] = originals[position]
                if row:
                    self._replaced[len(self._new)] = row.id
                self._new.append(arrival._replace(occupant=live))
            elif row:
                self._upheaval.overwritten[row.id] = matches[position]

    def _write(self, change: Change, metadata: dict[int, Metadata]) -> None:
        photo_rows.forget_analyses(change, self._rewritten)
        photo_rows.place_photos(change, self._placed)
        ids = photo_rows.add_photos(change, self._new)
        set_metadata(change, metadata)
        photo_rows.set_state(change, self._upheaval.gone, State.GONE)
        heirs.keep_aside(change, {row: ids[place] for place, row in self._replaced.items()})
        originals = {row: ids[place] for place, row in self._originals.items()}
        write(change, handover(change.connection, originals, places=False))
        self._upheaval.fresh.update(ids)

    def _is_pinned(self, row: CatalogPhoto | None) -> bool:
        return row is not None and (row.pinned or row.id in self._with_work)

    def _is_edit(self, row: CatalogPhoto, arrival: Arrival) -> bool:
        self._tick()
        return bool(self._pictures.compare(row.content, arrival.content, arrival.path))

    def _read(self, arrival: Arrival) -> Arrival:
        self._tick()
        return arrival._replace(content=content_hash_at(arrival.path))

    def _departed(
        self, arrivals: Sequence[Arrival], absent: Sequence[CatalogPhoto]
    ) -> Iterator[CatalogPhoto]:
        """The rows, of the arrivals' sizes, whose files are no longer where they were."""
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
        """A root that was renamed, and then added under its new name."""
        for root in set(map(self._catalog.root_of, left_behind)):
            if root and not (as_path(root).exists() or folder_rows.holds_photos(change.connection, root)):
                folder_rows.drop_root(change, root)
                self._report.offline = [path for path in self._report.offline if path != as_path(root)]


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
        if row.analysed and not is_unchanged(row, arrival)
    }
