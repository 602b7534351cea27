"""Reads the catalog for listing and searching: many photos at a time, as arrays."""

import os
from collections.abc import Iterator, Mapping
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
    listed,
    parse_integers,
)
from fashion_browser.library.storage.labels import CATEGORY, SCORE_BASE, as_ids
from fashion_browser.library.storage.paths import as_path, exact_names, name_order, name_words

# What is held in memory of every photo and region: each column's SQL and type.
PHOTO_COLUMNS = {
    "state": ("state", np.int8),
    "folder": ("folder", np.int32),
    "tagger": ("model", np.int16),
    "content_hash": ("(content * (model != 0))", np.int64),  # 0 until the file as it is now is analysed.
    "revision": ("revision", np.int64),
    "mtime": ("mtime_ns", np.int64),
    "size": ("size", np.int64),
    "stars": ("stars", np.int8),
    "taken": ("taken", np.int64),
    "added": ("(added_ns / 1000000000)", np.int64),
    "pieces_version": ("pieces_version", np.int32),
}
REGION_COLUMNS = {
    "photo": ("photo", np.int32),
    "position": ("position", np.int8),  # 0 for the whole, and from 1 for the pieces, by prominence.
    "kind": ("kind", np.int8),
    "key": ("key", np.int64),
    "palette": ("palette", np.int64),
    "edited": ("(coalesce(shown, predicted) != predicted)", np.bool_),
}
_PHOTOS_AT_ONCE = 4_000  # Parsing holds up other threads.
_SHOWN = "coalesce(shown, predicted)"


class RowBatch(NamedTuple):
    ids: np.ndarray
    columns: dict[str, np.ndarray]
    labels: np.ndarray  # Each row's scored labels in turn, with a 0 after each row's.


def changed_since(connection: Connection, revision: int) -> np.ndarray:
    sql = "SELECT group_concat(id, ' ') FROM photos INDEXED BY photos_by_revision WHERE revision > ?"
    return np.sort(parse_integers(connection.execute(sql, (revision,)).fetchone()[0]))


def has_revision(connection: Connection, revision: int) -> bool:
    return bool(connection.execute("SELECT 1 FROM revisions WHERE id = ?", (revision,)).fetchone())


def last_region(connection: Connection) -> int:
    return connection.execute("SELECT coalesce(max(id), 0) FROM regions").fetchone()[0]


def photo_batches(connection: Connection, ids: np.ndarray) -> Iterator[RowBatch]:
    return _batches(connection, ids, PHOTO_COLUMNS, "NULL", f"photos WHERE id {IN_LIST}")


def region_batches(connection: Connection, ids: np.ndarray) -> Iterator[RowBatch]:
    """Yields the regions that these photos show. A photo's regions stay side by side."""
    source = f"regions WHERE photo {IN_LIST} AND position IS NOT NULL ORDER BY photo"
    return _batches(connection, ids, REGION_COLUMNS, f"{_SHOWN} || ' 0'", source)


def _batches(
    connection: Connection, ids: np.ndarray, columns: Mapping[str, tuple[str, type]], labels: str, source: str
) -> Iterator[RowBatch]:
    row = " || ' ' || ".join(["id", *(expression for expression, _type in columns.values())])
    sql = (
        "SELECT group_concat(numbers, ' '), group_concat(labels, ' ') "
        f"FROM (SELECT {row} AS numbers, {labels} AS labels FROM {source})"
    )
    for batch in chunks(ids, _PHOTOS_AT_ONCE):
        numbers, codes = map(parse_integers, connection.execute(sql, (listed(batch),)).fetchone())
        row_ids, *values = numbers.reshape(-1, 1 + len(columns)).T
        yield RowBatch(row_ids, dict(zip(columns, values, strict=True)), codes)


def whole_labels(connection: Connection, ids: Ids) -> Iterator[np.ndarray]:
    """Yields the scored labels that these photos show, a batch of photos at a time."""
    sql = f"SELECT group_concat({_SHOWN}, ' ') FROM regions WHERE photo {IN_LIST} AND number = 0"
    for batch in chunks(ids, _PHOTOS_AT_ONCE):
        yield parse_integers((connection.execute(sql, (listed(batch),)).fetchone()[0] or "").strip())


def folder_paths(connection: Connection) -> dict[int, bytes]:
    return dict(connection.execute("SELECT id, path FROM folders"))


def in_name_order(database: Database) -> np.ndarray:
    return _ids(database, "SELECT id FROM photos INDEXED BY photos_by_name ORDER BY name_order")


def with_words_holding(database: Database, term: str) -> np.ndarray:
    """Returns the photos that have the term in their file's name, their note or their caption."""
    names = "SELECT id FROM photos INDEXED BY photos_by_name WHERE instr(name_words, ?)"
    notes = "SELECT photo FROM notes WHERE instr(words, ?)"
    captions = (
        "SELECT id FROM photos INDEXED BY photos_with_captions "
        "WHERE caption_words != '' AND instr(caption_words, ?)"
    )
    return _ids(database, " UNION ALL ".join((names, notes, captions)), term, term, term)


def named_exactly(database: Database, typed: str, any_named: bool) -> np.ndarray:
    """Returns the photos whose file has this name. Other punctuation is looked for only if `any_named`."""
    sql, order = "SELECT id, name FROM photos INDEXED BY photos_by_name WHERE", name_order(os.fsencode(typed))
    rows = database.rows(
        f"{sql} name_order = ? OR name_order BETWEEN ? AND ?", order, f"{order}.", f"{order}/"
    )
    if any_named and not rows:
        words = name_words(typed)
        condition = "instr(name_words, ?) = 1 AND length(name_words) < ?"
        rows = database.rows(f"{sql} {condition}", words, len(words) + 7)
    return np.array(exact_names({photo: os.fsdecode(name) for photo, name in rows}, typed), np.int64)


def on_board(database: Database, board: int) -> np.ndarray:
    """Returns a board's photos, in its order."""
    return _ids(database, "SELECT photo AS id FROM board_photos WHERE board = ? ORDER BY position", board)


def photo_at(database: Database, folder: bytes, name: bytes) -> int | None:
    sql = f"SELECT photos.id FROM {WITH_FOLDERS} WHERE path = ? AND name = ? AND state <= ?"
    return database.value(sql, folder, name, State.OFFLINE)


def photo_records(database: Database, ids: Ids) -> dict[int, PhotoRecord]:
    categories = dict(database.rows("SELECT id, name FROM labels WHERE kind = ?", CATEGORY))
    rows = database.rows(
        "SELECT photos.id, path, name, size, mtime_ns, content, width, height, model, state, "
        f"coalesce((SELECT {_SHOWN} FROM regions WHERE photo = photos.id AND number = 0), ''), "
        "EXISTS (SELECT 1 FROM user_tags WHERE photo = photos.id) "
        "OR EXISTS (SELECT 1 FROM piece_labels WHERE photo = photos.id), stars, "
        "coalesce((SELECT text FROM notes WHERE photo = photos.id), ''), caption "
        f"FROM {WITH_FOLDERS} WHERE photos.id {IN_LIST}",
        listed(ids),
    )
    records = {}
    for photo, folder, name, size, mtime, content_hash, width, height, tagger, state, shown, *work in rows:
        edited, stars, note, caption = work
        records[photo] = PhotoRecord(
            id=photo,
            path=as_path(folder, name),
            size=size,
            modified=mtime / 1e9,
            content_hash=content_hash if tagger else 0,
            width=width,
            height=height,
            analysed=bool(tagger),
            offline=state in (State.OFFLINE, State.GONE),
            category=next(filter(None, (categories.get(code // SCORE_BASE) for code in as_ids(shown))), None),
            edited=bool(edited),
            stars=stars,
            note=note,
            caption=caption,
        )
    return records


def skipped_files(database: Database, failed: Ids) -> list[SkippedFile]:
    """Returns the photos that failed, then pictures that can't be opened, then other files."""
    rows = database.rows(
        f"SELECT path, name, error FROM {WITH_FOLDERS} WHERE photos.id {IN_LIST} ORDER BY path, name",
        listed(failed),
    )
    rows += database.rows("SELECT path, x'', reason FROM skipped ORDER BY picture DESC, path")
    return [SkippedFile(as_path(folder, name), reason_for(reason)) for folder, name, reason in rows]


def unopened_count(database: Database) -> int:
    return database.value("SELECT count(*) FROM skipped")


def _ids(database: Database, sql: str, *parameters: object) -> np.ndarray:
    return parse_integers(database.value(f"SELECT group_concat(id, ' ') FROM ({sql})", *parameters))
