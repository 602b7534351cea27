"""Reads the catalog for listing and searching: many photos at a time, as arrays."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fashion_browser.imaging.formats import reason_for
from fashion_browser.library.records import PhotoRecord, SkippedFile
from fashion_browser.library.storage.catalog import WITH_FOLDERS, State
from fashion_browser.library.storage.database import (
    IN_LIST,
    Connection,
    Database,
    Ids,
    chunks,
    integers,
    listed,
)
from fashion_browser.library.storage.labels import CATEGORY, as_ids
from fashion_browser.library.storage.paths import as_path

_VERSION = (
    "SELECT version FROM piece_lists WHERE photo = id AND piece_lists.content = photos.content AND model"
)
# What is held in memory of every photo. `content` is 0 until the file as it is now has been analysed.
PHOTO_FIELDS = {
    "state": ("state", np.int8),
    "folder": ("folder", np.int32),
    "model": ("model", np.int16),
    "content": ("(content * (model != 0))", np.int64),
    "revision": ("revision", np.int64),
    "mtime": ("mtime_ns", np.int64),
    "size": ("size", np.int64),
    "palette": ("palette", np.int64),
    "stars": ("stars", np.int8),
    "taken": ("taken", np.int64),
    "added": ("(added_ns / 1000000000)", np.int64),
    "pieces_version": (f"coalesce(({_VERSION}), 0)", np.int32),
}
ROWS_AT_ONCE = 20_000  # Parsing holds up other threads.


class Batch(NamedTuple):
    ids: np.ndarray
    fields: dict[str, np.ndarray]
    labels: np.ndarray  # Each row's in turn, and a 0 after them.


def changed_since(connection: Connection, revision: int) -> np.ndarray:
    sql = "SELECT group_concat(id, ' ') FROM photos INDEXED BY photos_by_revision WHERE revision > ?"
    return np.sort(integers(connection.execute(sql, (revision,)).fetchone()[0]))


def has_revision(connection: Connection, revision: int) -> bool:
    return bool(connection.execute("SELECT 1 FROM revisions WHERE id = ?", (revision,)).fetchone())


def photo_batches(connection: Connection, ids: np.ndarray) -> Iterator[Batch]:
    row = " || ' ' || ".join(["id", *(expression for expression, _ in PHOTO_FIELDS.values())])
    sql = f"SELECT group_concat({row}, ' '), group_concat(shown || ' 0', ' ') FROM photos WHERE id {IN_LIST}"
    for batch in chunks(ids, ROWS_AT_ONCE):
        numbers, labels = map(integers, connection.execute(sql, (listed(batch),)).fetchone())
        photos, *fields = numbers.reshape(len(batch), -1).T
        yield Batch(photos, dict(zip(PHOTO_FIELDS, fields, strict=True)), labels)


def folder_paths(connection: Connection) -> dict[int, bytes]:
    return dict(connection.execute("SELECT id, path FROM folders"))


def in_name_order(database: Database) -> np.ndarray:
    return _ids(database, "SELECT id FROM photos INDEXED BY photos_by_name ORDER BY name_order")


def with_words_holding(database: Database, term: str) -> np.ndarray:
    """In their file's name or their note."""
    names = "SELECT id FROM photos INDEXED BY photos_by_name WHERE instr(name_words, ?)"
    return _ids(database, f"{names} UNION ALL SELECT photo FROM notes WHERE instr(words, ?)", term, term)


def on_board(database: Database, board: int) -> np.ndarray:
    """In the board's order."""
    return _ids(database, "SELECT photo AS id FROM board_photos WHERE board = ? ORDER BY position", board)


def labels_added(database: Database) -> set[int]:
    """By a person, to any photo."""
    return {label for (label,) in database.rows("SELECT DISTINCT label FROM user_tags WHERE present")}


def photo_at(database: Database, folder: bytes, name: bytes) -> int | None:
    sql = f"SELECT photos.id FROM {WITH_FOLDERS} WHERE path = ? AND name = ? AND state <= ?"
    return database.value(sql, folder, name, State.OFFLINE)


def photo_records(database: Database, ids: Ids) -> dict[int, PhotoRecord]:
    categories = dict(database.rows("SELECT id, name FROM labels WHERE kind = ?", CATEGORY))
    rows = database.rows(
        "SELECT photos.id, path, name, size, mtime_ns, content, width, height, model, state, shown, "
        "EXISTS (SELECT 1 FROM user_tags WHERE photo = photos.id), stars, "
        "coalesce((SELECT text FROM notes WHERE photo = photos.id), '') "
        f"FROM {WITH_FOLDERS} WHERE photos.id {IN_LIST}",
        listed(ids),
    )
    return {
        photo: PhotoRecord(
            id=photo,
            path=as_path(folder, name),
            size=size,
            modified=mtime / 1e9,
            content_hash=content if model else 0,
            width=width,
            height=height,
            analysed=bool(model),
            offline=state in (State.OFFLINE, State.GONE),
            category=next((categories[label] for label in as_ids(shown) if label in categories), None),
            edited=bool(work[0]),
            stars=work[1],
            note=work[2],
        )
        for photo, folder, name, size, mtime, content, width, height, model, state, shown, *work in rows
    }


def skipped_files(database: Database, failed: Ids) -> list[SkippedFile]:
    """The photos that failed, then pictures that can't be opened, then other files."""
    rows = database.rows(
        f"SELECT path, name, error FROM {WITH_FOLDERS} WHERE photos.id {IN_LIST} ORDER BY path, name",
        listed(failed),
    )
    rows += database.rows("SELECT path, x'', reason FROM skipped ORDER BY picture DESC, path")
    return [SkippedFile(as_path(folder, name), reason_for(reason)) for folder, name, reason in rows]


def unopened_count(database: Database) -> int:
    return database.value("SELECT count(*) FROM skipped")


def _ids(database: Database, sql: str, *parameters: object) -> np.ndarray:
    return integers(database.value(f"SELECT group_concat(id, ' ') FROM ({sql})", *parameters))
