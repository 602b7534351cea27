"""The catalog's folders and photos as scanning and indexing see them, and their files' metadata."""

import calendar
import json
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from fashion_browser.garments import label_key
from fashion_browser.imaging.metadata import Metadata
from fashion_browser.imaging.scan import ScannedPhoto
from fashion_browser.imaging.xmp import PATH_SEPARATOR, Keyword
from fashion_browser.library.storage.catalog import WITH_FOLDERS, Change, State
from fashion_browser.library.storage.database import IN_LIST, Connection, Ids, Queryable
from fashion_browser.library.storage.labels import TAG, Label, Labels, as_text
from fashion_browser.library.storage.paths import as_path, name_order, name_words, subtree
from fashion_browser.library.storage.regions import update_shown

CONTENT_HASH = "iif(identity, identity, content * (model != 0))"  # The SQL for `CatalogPhoto.content_hash`.
_SELECT = (
    f"SELECT photos.id, path, name, size, mtime_ns, sidecar_mtime_ns, inode, ctime_ns, {CONTENT_HASH}, "
    f"content, model, identity != 0, state, added_ns, heir, replaced_by, dismissed FROM {WITH_FOLDERS}"
)
_PLACE = "revision, folder, name, name_words, name_order, size, mtime_ns, sidecar_mtime_ns, inode, ctime_ns"
_PLACE_MARKS = ", ".join("?" * len(_PLACE.split()))


class CatalogPhoto(NamedTuple):
    """A row of `photos`."""

    id: int
    folder: bytes
    name: bytes
    size: int
    mtime_ns: int
    sidecar_mtime_ns: int
    inode: int  # 0 until a scan has noted it.
    ctime_ns: int
    content_hash: int  # It is 0 until the file has been read.
    last_analysed_hash: int  # It stays when the file changes, so that the photo counts as changed.
    model_id: int  # The model that tagged it, or 0 until the file as it is now has been analysed.
    pinned: bool  # Work, or a step that can be undone, may hang on it: it must never become another picture.
    state: int
    added_ns: int
    heir: int  # The photo that carries its work while its file is away.
    replaced_by: int  # The photo that took its name.
    dismissed: bool  # A person took its work off the waiting list.

    @property
    def analysed_hash(self) -> int:
        return self.last_analysed_hash if self.model_id else 0

    @property
    def file_version(self) -> tuple[int, int, int, int]:
        """A value that changes whenever a scan sees another file for this photo."""
        return self.id, self.size, self.mtime_ns, self.inode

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


def select(catalog: Queryable, condition: str, *parameters: object) -> list[CatalogPhoto]:
    return list(map(CatalogPhoto._make, catalog.rows(f"{_SELECT} WHERE {condition}", *parameters)))


def by_ids(catalog: Queryable, ids: Iterable[int]) -> list[CatalogPhoto]:
    return select(catalog, f"photos.id {IN_LIST} ORDER BY photos.id", ids)


def in_folder(catalog: Queryable, folder: bytes) -> list[CatalogPhoto]:
    return select(catalog, "path = ?", folder)


def id_at(catalog: Queryable, folder: bytes, name: bytes) -> int | None:
    """Returns the id of the photo that the library lists at this path."""
    sql = f"SELECT photos.id FROM {WITH_FOLDERS} WHERE path = ? AND name = ? AND state <= {State.OFFLINE}"
    return catalog.value(sql, folder, name)


def last_id(catalog: Queryable) -> int:
    return catalog.value("SELECT max(id) FROM photos") or 0


def add_photos(change: Change, arrivals: Sequence[Arrival]) -> range:
    """Adds rows and returns their ids. Each starts with its occupant's hash, so it counts as changed."""
    first, now = last_id(change.connection) + 1, time.time_ns()
    ids = range(first, first + len(arrivals))
    change.connection.executemany(
        f"INSERT INTO photos (id, added_ns, identity, content, {_PLACE}) VALUES (?, ?, ?, ?, {_PLACE_MARKS})",
        [
            (photo, now, new.content_hash, new.occupant.analysed_hash if new.occupant else 0, *place)
            for photo, new, place in zip(ids, arrivals, _places(change, arrivals), strict=True)
        ],
    )
    return ids


def place_photos(change: Change, arrivals: dict[int, Arrival]) -> None:
    """Points rows, by id, at their files, and ends any search for a new home for their work."""
    for table in ("searched", "comparisons"):
        change.connection.run(f"DELETE FROM {table} WHERE former {IN_LIST}", arrivals)
    placed = zip(arrivals.items(), _places(change, arrivals.values()), strict=True)
    change.connection.executemany(
        f"UPDATE photos SET state = {State.PRESENT}, replaced_by = 0, dismissed = 0, "
        f"({_PLACE}) = ({_PLACE_MARKS}), identity = coalesce(nullif(?, 0), identity) WHERE id = ?",
        [(*place, arrival.content_hash, photo) for (photo, arrival), place in placed],
    )


def pin(connection: Connection, ids: Ids) -> None:
    """Ties photos to the pictures that were analysed, so that another under their name gets a new row."""
    sql = f"UPDATE photos SET identity = content WHERE id {IN_LIST} AND identity = 0 AND model != 0"
    connection.run(sql, ids)


def forget_analyses(change: Change, ids: list[int]) -> None:
    """Marks photos for analysis. Unless they had gone, the old hash stays, so they count as changed."""
    values = f"model = 0, guessed = '', guess_key = 0, content = content * (state != {State.GONE})"
    change.connection.run(f"UPDATE photos SET {values} WHERE id {IN_LIST}", ids)
    update_shown(change, ids)


def set_state(change: Change, ids: Iterable[int], state: State) -> None:
    """Marks photos as gone or offline. Only one that was present goes offline."""
    sql = f"UPDATE photos SET state = ?, revision = ? WHERE id {IN_LIST} AND (state = {State.PRESENT} OR ?)"
    change.connection.run(sql, state, change.revision, ids, state != State.OFFLINE)


def _places(change: Change, arrivals: Iterable[Arrival]) -> list[tuple]:
    folder_of = cache(partial(folder_id, change.connection))
    return [
        (change.revision, folder_of(folder), name, name_words(name), name_order(name), *file[1:])
        for folder, name, file, *_ in arrivals
    ]


# Metadata: keywords, stars, captions and dates. A keyword such as `Fabric|Linen` gives a tag for each term.
# Where two keywords in the library end in the same term, that tag is the whole path: "Supplier › Coral".


def set_metadata(change: Change, metadata: dict[int, Metadata]) -> None:
    """Replaces these photos' metadata. The date taken is the camera's clock, read as if it were UTC."""
    connection, labels = change.connection, Labels(change.connection)
    for photo, read in metadata.items():
        taken = calendar.timegm(read.taken.timetuple()) if read.taken else 0
        connection.execute(
            "UPDATE photos SET file_stars = ?, taken = ?, caption = ?, caption_words = ? WHERE id = ?",
            (read.stars, taken, read.caption, read.caption and name_words(read.caption), photo),
        )
    ids = _replace_keywords(connection, {photo: read.paths for photo, read in metadata.items()})
    keywords = _keywords_of(connection, ids)
    ambiguous = _ambiguous(connection, _leaves(keywords))
    for photo in ids:
        names = (name for keyword in keywords[photo] for name in _tag_names(keyword, ambiguous))
        tags = as_text(labels.id(Label(TAG, name)) for name in names)
        connection.execute("UPDATE photos SET keywords = ? WHERE id = ?", (tags, photo))
    update_shown(change, ids)


def parent_tags(connection: Connection, ids: Ids) -> dict[int, set[str]]:
    """Returns the `label_key`s of the tags that each photo has only as the parents of its keywords."""
    parents: dict[int, set[str]] = defaultdict(set)
    for photo, keywords in _keywords_of(connection, ids).items():
        terms = {label_key(term) for keyword in keywords for term in keyword}
        parents[photo] = terms - {label_key(keyword[-1]) for keyword in keywords}
    return parents


def _tag_names(keyword: Keyword, ambiguous: set[str]) -> Keyword:
    *parents, leaf = keyword
    return PATH_SEPARATOR.join(keyword) if label_key(leaf) in ambiguous else leaf, *parents


def _replace_keywords(connection: Connection, keywords: dict[int, list[Keyword]]) -> list[int]:
    """Returns these photos, and the others that have a keyword which has gained or lost a namesake."""
    leaves = _leaves(keywords) | _leaves(_keywords_of(connection, list(keywords)))
    were_ambiguous = _ambiguous(connection, leaves)
    connection.run(f"DELETE FROM keyword_paths WHERE photo {IN_LIST}", keywords)
    connection.executemany(
        "INSERT INTO keyword_paths VALUES (?, ?, ?, ?, ?)",
        [
            (photo, number, json.dumps(path), label_key(path[-1]), "|".join(map(label_key, path[:-1])))
            for photo, paths in keywords.items()
            for number, path in enumerate(paths)
        ],
    )
    changed = were_ambiguous ^ _ambiguous(connection, leaves)
    others = connection.column(f"SELECT photo FROM keyword_paths WHERE leaf {IN_LIST}", changed)
    return list(dict.fromkeys([*keywords, *others]))


def _keywords_of(connection: Connection, ids: Ids) -> dict[int, list[Keyword]]:
    keywords = defaultdict(list)
    sql = f"SELECT photo, terms FROM keyword_paths WHERE photo {IN_LIST} ORDER BY photo, number"
    for photo, terms in connection.run(sql, ids):
        keywords[photo].append(tuple(json.loads(terms)))
    return keywords


def _leaves(keywords: dict[int, list[Keyword]]) -> set[str]:
    return {label_key(path[-1]) for paths in keywords.values() for path in paths if path[1:]}


def _ambiguous(connection: Connection, leaves: Iterable[str]) -> set[str]:
    """Returns the leaves that stand under several different parents. Each takes two index lookups."""
    rows = "FROM keyword_paths WHERE leaf = value AND parents > ''"
    sql = f"SELECT value FROM json_each(?) WHERE (SELECT min(parents) {rows}) != (SELECT max(parents) {rows})"
    return set(connection.column(sql, leaves))


# Each binds the three values of `subtree`.
IN_SUBTREE = "(path = ? OR (path > ? AND path < ?))"
IN_FOLDERS = f"folder IN (SELECT id FROM folders WHERE {IN_SUBTREE})"

# A skipped file's path, the code of the reason, and whether it may be a picture.
SkippedRow = tuple[bytes, str, bool]


def folder_id(connection: Connection, path: bytes) -> int:
    connection.run("INSERT OR IGNORE INTO folders (path) VALUES (?)", path)
    return connection.value("SELECT id FROM folders WHERE path = ?", path)


def roots(catalog: Queryable) -> dict[bytes, int]:
    """Returns each added folder, with whether it was offline at the last scan."""
    return dict(catalog.rows("SELECT path, offline FROM roots ORDER BY path"))


def set_root(change: Change, path: bytes, *, offline: bool = False) -> None:
    change.connection.run("REPLACE INTO roots VALUES (?, ?)", path, offline)


def drop_root(change: Change, path: bytes) -> None:
    change.connection.run("DELETE FROM roots WHERE path = ?", path)


def holds_photos(catalog: Queryable, top: bytes) -> bool:
    sql = f"SELECT 1 FROM photos WHERE {IN_FOLDERS} AND state <= {State.OFFLINE} LIMIT 1"
    return bool(catalog.rows(sql, *subtree(top)))


def set_skipped(change: Change, top: bytes, skipped: Iterable[SkippedRow]) -> None:
    change.connection.run(f"DELETE FROM skipped WHERE {IN_SUBTREE}", *subtree(top))
    change.connection.executemany("REPLACE INTO skipped VALUES (?, ?, ?)", skipped)
