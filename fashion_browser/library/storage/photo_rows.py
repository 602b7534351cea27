"""The catalog's photos as a scan sees them, and how its findings change them."""

import time
from collections.abc import Iterable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from fashion_browser.imaging.scan import ScannedPhoto
from fashion_browser.library.storage.catalog import WITH_FOLDERS, Change, State
from fashion_browser.library.storage.database import IN_LIST, Connection, Database, Ids, listed
from fashion_browser.library.storage.folder_rows import IN_SUBTREE, folder_id
from fashion_browser.library.storage.labels import Labels
from fashion_browser.library.storage.paths import as_path, name_order, name_words, subtree
from fashion_browser.library.storage.regions import update_shown

_CONTENT_HASH = "iif(identity, identity, content * (model != 0))"
_SELECT = (
    f"SELECT photos.id, path, name, size, mtime_ns, sidecar_mtime_ns, inode, ctime_ns, {_CONTENT_HASH}, "
    f"content * (model != 0), identity != 0, state, added_ns, heir, replaced_by, dismissed "
    f"FROM {WITH_FOLDERS}"
)
_PLACE = "revision, folder, name, name_words, name_order, size, mtime_ns, sidecar_mtime_ns, inode, ctime_ns"
_PLACE_MARKS = ", ".join("?" * len(_PLACE.split()))


class CatalogPhoto(NamedTuple):
    """A row of `photos`, with what a scan needs of it."""

    id: int
    folder: bytes
    name: bytes
    size: int
    mtime_ns: int
    sidecar_mtime_ns: int
    inode: int  # 0 until a scan has noted it.
    ctime_ns: int
    content_hash: int  # It is 0 until the file has been read.
    analysed_hash: int  # It is 0 until a picture has been analysed.
    pinned: bool  # Work, or a step that can be undone, may hang on it: it must never become another picture.
    state: int
    added_ns: int
    heir: int  # The photo that carries its work while its file is away.
    replaced_by: int  # The photo that took its name.
    dismissed: bool  # A person took its work off the waiting list.

    @property
    def path(self) -> Path:
        return as_path(self.folder, self.name)


class Arrival(NamedTuple):
    """A file that the catalog doesn't have at this path, as it is now."""

    folder: bytes
    name: bytes
    file: ScannedPhoto
    occupant: CatalogPhoto | None = None  # The row at its path.
    content_hash: int = 0  # It is 0 unless the file had to be read.

    @property
    def path(self) -> Path:
        return as_path(self.folder, self.name)


def by_ids(database: Database, ids: Iterable[int]) -> list[CatalogPhoto]:
    return _select(database, f"photos.id {IN_LIST} ORDER BY photos.id", listed(ids))


def in_folder(database: Database, folder: bytes) -> list[CatalogPhoto]:
    return _select(database, "path = ?", folder)


def of_sizes(database: Database, sizes: Iterable[int]) -> list[CatalogPhoto]:
    return _select(database, f"size {IN_LIST}", listed(sizes))


def with_names_starting(database: Database, beginnings: Iterable[str]) -> list[CatalogPhoto]:
    """Returns the latest photos at hand whose `name_order` has any of these beginnings."""
    condition = f"name_order >= ? AND name_order < ? AND +state = {State.PRESENT} ORDER BY +photos.id DESC"
    found = (_select(database, f"{condition} LIMIT 1000", x, x + "\U0010ffff") for x in beginnings)
    return list({photo for photos in found for photo in photos})


def last_gone_under(database: Database, top: bytes, count: int) -> list[CatalogPhoto]:
    """Returns the last photos to go from a folder, among those that had been read."""
    condition = f"{IN_SUBTREE} AND state = {State.GONE} AND {_CONTENT_HASH} ORDER BY revision DESC LIMIT ?"
    return _select(database, condition, *subtree(top), count)


def possible_copies(database: Database, photos: Sequence[CatalogPhoto]) -> list[CatalogPhoto]:
    """Returns the listed photos that have the content of one of these, or its size and are yet unread."""
    sizes, hashes = {photo.size for photo in photos}, {0, *(photo.content_hash for photo in photos)}
    condition = f"size {IN_LIST} AND state <= {State.OFFLINE} AND {_CONTENT_HASH} {IN_LIST}"
    return _select(database, condition, listed(sizes), listed(hashes))


def is_listed(database: Database, folder: bytes, name: bytes) -> bool:
    return bool(_select(database, f"path = ? AND name = ? AND state <= {State.OFFLINE}", folder, name))


def last_id(database: Database) -> int:
    return database.value("SELECT max(id) FROM photos") or 0


def had_size(database: Database, size: int, up_to: int) -> bool:
    """Returns whether any photo up to this id has this size, so that a new file may be that one, moved."""
    sql = "SELECT 1 FROM photos INDEXED BY photos_by_size WHERE size = ? AND id <= ? LIMIT 1"
    return bool(up_to and database.rows(sql, size, up_to))


def has_twin(database: Database, photo: CatalogPhoto) -> bool:
    """Returns whether another photo has the same size and date."""
    sql = "SELECT 1 FROM photos WHERE size = ? AND mtime_ns = ? AND id != ? LIMIT 1"
    return bool(database.rows(sql, photo.size, photo.mtime_ns, photo.id))


def add_photos(change: Change, arrivals: Sequence[Arrival]) -> range:
    """Returns the new ids. A photo starts with its occupant's content, so that it counts as changed."""
    (last,) = change.connection.execute("SELECT coalesce(max(id), 0) FROM photos").fetchone()
    ids, now = range(last + 1, last + 1 + len(arrivals)), time.time_ns()
    change.connection.executemany(
        f"INSERT INTO photos (id, added_ns, identity, content, {_PLACE}) VALUES (?, ?, ?, ?, {_PLACE_MARKS})",
        [
            (photo, now, x.content_hash, x.occupant.analysed_hash if x.occupant else 0, *place)
            for photo, x, place in zip(ids, arrivals, _places(change, arrivals), strict=True)
        ],
    )
    return ids


def place_photos(change: Change, arrivals: dict[int, Arrival]) -> None:
    """Points rows, by id, at their files. Their work waits no more."""
    for table in ("searched", "comparisons"):
        change.connection.execute(f"DELETE FROM {table} WHERE former {IN_LIST}", (listed(arrivals),))
    placed = zip(arrivals.items(), _places(change, arrivals.values()), strict=True)
    change.connection.executemany(
        f"UPDATE photos SET state = {State.PRESENT}, replaced_by = 0, dismissed = 0, "
        f"({_PLACE}) = ({_PLACE_MARKS}), identity = coalesce(nullif(?, 0), identity) WHERE id = ?",
        [(*place, arrival.content_hash, photo) for (photo, arrival), place in placed],
    )


def pin(connection: Connection, ids: Ids) -> None:
    """Ties photos to the pictures that were analysed, so that another under their name gets a new row."""
    sql = f"UPDATE photos SET identity = content WHERE id {IN_LIST} AND identity = 0 AND model != 0"
    connection.execute(sql, (listed(ids),))


def pin_as_read(connection: Connection, hashes: dict[CatalogPhoto, int]) -> None:
    """Pins photos to the hashes just read, unless another process has since seen their files change."""
    connection.executemany(
        "UPDATE photos SET identity = ? WHERE id = ? AND identity = 0 "
        "AND (size, mtime_ns, inode) = (?, ?, ?)",
        [(found, row.id, row.size, row.mtime_ns, row.inode) for row, found in hashes.items()],
    )


def forget_analyses(change: Change, ids: list[int]) -> None:
    """Marks photos for analysis. Unless they had gone, the old hash stays, so they count as changed."""
    change.connection.execute(
        f"UPDATE photos SET model = 0, guessed = '', guess_key = 0, "
        f"content = content * (state != {State.GONE}) WHERE id {IN_LIST}",
        (listed(ids),),
    )
    update_shown(change, Labels(change.connection), ids)


def set_state(change: Change, ids: Iterable[int], state: State) -> None:
    """Marks photos as gone or offline. Only one that was present goes offline."""
    change.connection.execute(
        f"UPDATE photos SET state = ?, revision = ? WHERE id {IN_LIST} AND (state = {State.PRESENT} OR ?)",
        (state, change.revision, listed(ids), state != State.OFFLINE),
    )


def _select(database: Database, condition: str, *parameters: object) -> list[CatalogPhoto]:
    return list(map(CatalogPhoto._make, database.rows(f"{_SELECT} WHERE {condition}", *parameters)))


def _places(change: Change, arrivals: Iterable[Arrival]) -> list[tuple]:
    folder_of = cache(partial(folder_id, change.connection))
    return [
        (change.revision, folder_of(folder), name, name_words(name), name_order(name), *file[1:])
        for folder, name, file, *_ in arrivals
    ]
