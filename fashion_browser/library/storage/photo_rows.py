"""The catalog's photos as a scan sees them, and how its findings change them."""

import time
from collections.abc import Iterable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from fashion_browser.imaging.scan import Found
from fashion_browser.library.storage.catalog import WITH_FOLDERS, Change, State
from fashion_browser.library.storage.database import IN_LIST, Connection, Database, Ids, listed
from fashion_browser.library.storage.folder_rows import folder_id
from fashion_browser.library.storage.labels import Labels
from fashion_browser.library.storage.paths import as_path, name_order, name_words
from fashion_browser.library.storage.regions import update_shown

_CONTENT = "iif(identity, identity, content * (model != 0))"
_KNOWN = (
    f"SELECT photos.id, path, name, size, mtime_ns, sidecar_mtime_ns, inode, ctime_ns, {_CONTENT}, "
    f"content * (model != 0), identity != 0, state, replaced_by FROM {WITH_FOLDERS}"
)
_PLACE = "revision, folder, name, name_words, name_order, size, mtime_ns, sidecar_mtime_ns, inode, ctime_ns"
_PLACE_MARKS = ", ".join("?" * len(_PLACE.split()))


class CatalogPhoto(NamedTuple):
    id: int
    folder: bytes
    name: bytes
    size: int
    mtime_ns: int
    sidecar_mtime_ns: int
    inode: int  # 0 until a scan has noted it.
    ctime_ns: int
    content: int  # Of its picture; 0 until the file has been read.
    analysed: int  # The content that was analysed, if any.
    pinned: bool  # Work, or a step that can be undone, may hang on it: it must never become another picture.
    state: int
    replaced_by: int

    @property
    def path(self) -> Path:
        return as_path(self.folder, self.name)


class Arrival(NamedTuple):
    """A file that the catalog doesn't have at this path, as it is now."""

    folder: bytes
    name: bytes
    file: Found
    occupant: CatalogPhoto | None = None  # The row at its path.
    content: int = 0  # Where it had to be read.

    @property
    def path(self) -> Path:
        return as_path(self.folder, self.name)


def by_ids(database: Database, ids: Iterable[int]) -> list[CatalogPhoto]:
    return _known(database, f"photos.id {IN_LIST}", listed(ids))


def in_folder(database: Database, folder: bytes) -> list[CatalogPhoto]:
    return _known(database, "path = ?", folder)


def of_sizes(database: Database, sizes: Iterable[int]) -> list[CatalogPhoto]:
    return _known(database, f"size {IN_LIST}", listed(sizes))


def possible_copies(database: Database, photos: Sequence[CatalogPhoto]) -> list[CatalogPhoto]:
    """Listed photos that have the content of one of these, or that have its size and are yet unread."""
    return _known(
        database,
        f"size {IN_LIST} AND state <= {State.OFFLINE} AND {_CONTENT} {IN_LIST}",
        *(listed({photo.size for photo in photos}), listed({0, *(photo.content for photo in photos)})),
    )


def is_listed(database: Database, folder: bytes, name: bytes) -> bool:
    return bool(_known(database, f"path = ? AND name = ? AND state <= {State.OFFLINE}", folder, name))


def last_id(database: Database) -> int:
    return database.value("SELECT max(id) FROM photos") or 0


def had_size(database: Database, size: int, up_to: int) -> bool:
    sql = "SELECT 1 FROM photos INDEXED BY photos_by_size WHERE size = ? AND id <= ? LIMIT 1"
    return bool(up_to and database.rows(sql, size, up_to))


def has_twin(database: Database, photo: CatalogPhoto) -> bool:
    """Another photo of the same size and date."""
    sql = "SELECT 1 FROM photos WHERE size = ? AND mtime_ns = ? AND id != ? LIMIT 1"
    return bool(database.rows(sql, photo.size, photo.mtime_ns, photo.id))


def add_photos(change: Change, arrivals: Sequence[Arrival]) -> range:
    """One that has an occupant starts with that one's content, so that its analysis counts as a change."""
    (last,) = change.connection.execute("SELECT coalesce(max(id), 0) FROM photos").fetchone()
    ids, now = range(last + 1, last + 1 + len(arrivals)), time.time_ns()
    change.connection.executemany(
        f"INSERT INTO photos (id, added_ns, identity, content, {_PLACE}) VALUES (?, ?, ?, ?, {_PLACE_MARKS})",
        [
            (photo, now, arrival.content, arrival.occupant.analysed if arrival.occupant else 0, *place)
            for photo, arrival, place in zip(ids, arrivals, _places(change, arrivals), strict=True)
        ],
    )
    return ids


def place_photos(change: Change, arrivals: dict[int, Arrival]) -> None:
    """Points rows, by id, at their files."""
    change.connection.executemany(
        f"UPDATE photos SET state = {State.PRESENT}, replaced_by = 0, ({_PLACE}) = ({_PLACE_MARKS}), "
        "identity = coalesce(nullif(?, 0), identity) WHERE id = ?",
        [
            (*place, arrival.content, photo)
            for (photo, arrival), place in zip(
                arrivals.items(), _places(change, arrivals.values()), strict=True
            )
        ],
    )


def pin(connection: Connection, ids: Ids) -> None:
    """To the pictures that they were analysed as."""
    sql = f"UPDATE photos SET identity = content WHERE id {IN_LIST} AND identity = 0 AND model != 0"
    connection.execute(sql, (listed(ids),))


def pin_as_read(connection: Connection, contents: dict[CatalogPhoto, int]) -> None:
    """Unless another process has meanwhile pointed the row at another file."""
    connection.executemany(
        "UPDATE photos SET identity = ? WHERE id = ? AND identity = 0 "
        "AND (size, mtime_ns, inode) = (?, ?, ?)",
        [(content, row.id, row.size, row.mtime_ns, row.inode) for row, content in contents.items()],
    )


def forget_analyses(change: Change, ids: list[int]) -> None:
    """The old content stays, to tell a changed photo from an added one, unless the row had gone."""
    change.connection.execute(
        f"UPDATE photos SET model = 0, guessed = '', guess_key = 0, "
        f"content = content * (state != {State.GONE}) WHERE id {IN_LIST}",
        (listed(ids),),
    )
    update_shown(change, Labels(change.connection), ids)


def set_state(change: Change, ids: Iterable[int], state: State) -> None:
    change.connection.execute(
        f"UPDATE photos SET state = ?, revision = ? WHERE id {IN_LIST}", (state, change.revision, listed(ids))
    )


def _known(database: Database, condition: str, *parameters: object) -> list[CatalogPhoto]:
    return list(map(CatalogPhoto._make, database.rows(f"{_KNOWN} WHERE {condition}", *parameters)))


def _places(change: Change, arrivals: Iterable[Arrival]) -> list[tuple]:
    folder_of = cache(partial(folder_id, change.connection))
    return [
        (change.revision, folder_of(folder), name, name_words(name), name_order(name), *file[1:])
        for folder, name, file, *_ in arrivals
    ]
