"""Finds and deletes the rows of features.sqlite that nothing needs."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from fashion_browser.library.storage.catalog import State
from fashion_browser.library.storage.database import IN_LIST, Database, listed
from fashion_browser.library.storage.work.tables import photos_with_work

# For each table, the column that names its model, and what a row takes.
_TABLES = {
    "features": ("features_key", "length(vector) + length(details)"),
    "pieces": ("pieces_key", "length(vector) + length(details)"),
    "piece_lists": ("pieces_key", "0"),
    "pictures": ("''", "length(miniature)"),
}

Rows = dict[str, dict[int, tuple[int, int]]]  # By table and row id: its content, and its bytes.


def catalog_contents(catalog: Database) -> tuple[set[int], set[int]]:
    """The pictures that the library shows or a person's work is on, and those of photos that have gone."""
    with catalog.reading() as connection:
        needed = f"state != {State.GONE} OR id IN ({photos_with_work(connection)})"
        rows = connection.execute(f"SELECT content, identity, {needed} FROM photos").fetchall()
    kept = {content for *contents, own in rows if own for content in contents}
    return kept, {content for content, _identity, own in rows if not own}


def taggers(catalog: Database) -> list[tuple[Path, bool]]:
    """Each model's folder, and whether a listed photo still has its tags."""
    sql = f"SELECT folder, id IN (SELECT model FROM photos WHERE state <= {State.OFFLINE}) FROM models"
    return [(Path(os.fsdecode(folder)), bool(used)) for folder, used in catalog.rows(sql)]


def known_files(features: Database) -> Iterator[tuple[Path, int]]:
    """With their contents. They include the photos of datasets, which the catalog doesn't list."""
    older = "SELECT path, content FROM format_1_files WHERE path NOT IN (SELECT path FROM files)"
    sql = f"SELECT path, content FROM files UNION ALL {older}"
    return ((Path(os.fsdecode(path)), content) for path, content in features.rows(sql))


def unused_rows(features: Database, keys: Collection[str], contents: Collection[int]) -> Rows:
    """Those of other models than have these keys, or of other pictures."""
    with features.reading() as connection:
        return {
            table: {
                row: (content, size)
                for row, key, content, size in connection.execute(
                    f"SELECT rowid, {column}, content, {weight} FROM {table}"
                )
                if (key and key not in keys) or content not in contents
            }
            for table, (column, weight) in _TABLES.items()
        }


def delete(features: Database, rows: Rows, contents: Collection[int]) -> None:
    """And gives the room back to the disk. `contents` are the pictures that stay."""
    with features.writing() as connection:
        for table, own in rows.items():
            connection.execute(f"DELETE FROM {table} WHERE rowid {IN_LIST}", (listed(own),))
        connection.execute(f"DELETE FROM files WHERE content NOT {IN_LIST}", (listed(contents),))
    with features.connection() as connection:
        connection.execute("VACUUM")
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
