"""Rows that end in a checksum of their other values, since SQLite doesn't notice a changed byte."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from fashion_browser.library.storage.database import IN_LIST, Connection, Database, listed


def write_checked(connection: Connection, table: str, rows: Iterable[Sequence[Any]]) -> None:
    if checked := [(*row, _checksum(row)) for row in rows]:
        connection.executemany(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(checked[0]))})", checked)


def read_checked(database: Database, table: str, where: str, *parameters: Any) -> list[Any]:
    """Without their checksums, and with text as bytes. A damaged row reads as absent."""
    with _undecoded(database) as connection:
        rows = connection.execute(f"SELECT * FROM {table} WHERE {where}", parameters).fetchall()
    return [row for *row, checksum in rows if checksum in (None, _checksum(row))]


def drop_damaged(database: Database, table: str) -> list[int]:
    """Reads the whole table, and returns the contents that lost a row. Rows of format 1 gain a checksum."""
    damaged, unchecked = {}, []
    with _undecoded(database) as connection:
        for rowid, content, *row, checksum in connection.execute(f"SELECT rowid, content, * FROM {table}"):
            if checksum is None:
                unchecked.append((_checksum(row), rowid))
            elif checksum != _checksum(row):
                damaged[rowid] = content
    if damaged or unchecked:
        with database.writing() as connection:
            connection.execute(f"DELETE FROM {table} WHERE rowid {IN_LIST}", (listed(damaged),))
            connection.executemany(
                f"UPDATE {table} SET checksum = ? WHERE rowid = ? AND checksum IS NULL", unchecked
            )
    return [content if isinstance(content, int) else 0 for content in damaged.values()]


@contextmanager
def _undecoded(database: Database) -> Iterator[Connection]:
    """Damaged text may not be UTF-8."""
    with database.connection() as connection:
        connection.text_factory = bytes
        try:
            yield connection
        finally:
            connection.text_factory = str


def _checksum(values: Iterable[Any]) -> int:
    checksum = 0
    for value in values:
        checksum = zlib.crc32(value if isinstance(value, bytes) else str(value).encode(), checksum)
    return checksum
