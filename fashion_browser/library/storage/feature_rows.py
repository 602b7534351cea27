"""Finds and deletes the rows of features.sqlite that nothing needs."""

import hashlib
import os
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fashion_browser.files import content_hash
from fashion_browser.garments import Box
from fashion_browser.imaging.scan import file_stamp, modified_ns
from fashion_browser.inference.features import Features, PieceFeatures
from fashion_browser.inference.model import Model
from fashion_browser.library.records import PieceRef
from fashion_browser.library.storage import migrations
from fashion_browser.library.storage.catalog import State
from fashion_browser.library.storage.database import (
    IN_LIST,
    Connection,
    Database,
    Ids,
    chunks,
    integers,
    listed,
)
from fashion_browser.library.storage.work.tables import photos_with_work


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


_BLOCK = 64


def quantised(vector: np.ndarray) -> bytes:
    blocks = np.zeros((-(-len(vector) // _BLOCK), _BLOCK), np.float32)
    blocks.ravel()[: len(vector)] = vector
    scales = (np.abs(blocks).max(axis=1) / 127).astype("<f2")
    codes = np.rint(blocks[scales != 0] / scales[scales != 0, None]).clip(-127, 127)
    return scales.tobytes() + codes.astype(np.int8).tobytes()


def restored(rows: Sequence[bytes], size: int) -> np.ndarray:
    """float32, a row for each. An empty one gives zeros."""
    count = -(-size // _BLOCK)
    scales = np.frombuffer(b"".join([row[: 2 * count] or bytes(2 * count) for row in rows]), "<f2")
    codes = np.frombuffer(b"".join([row[2 * count :] for row in rows]), np.int8).reshape(-1, _BLOCK)
    blocks, kept = np.zeros((len(scales), _BLOCK), np.float32), scales != 0
    blocks[kept] = codes * scales[kept, None].astype(np.float32)
    return blocks.reshape(len(rows), count * _BLOCK)[:, :size]


def found_key(model: Model, content: int, ordinal: int, box: str = "") -> int:
    """Names a piece's row, in 63 bits. `box` is the region that was analysed, where it wasn't the whole."""
    return _key(f"{model.pieces_key} {content} {box} {ordinal}")


def drawn_key(model: Model, content: int, piece: PieceRef) -> int:
    """The same, for a piece that a person drew."""
    return _key(f"{model.pieces_key} {content} {piece.kind} {' '.join(f'{edge:.4f}' for edge in piece.box)}")


def put_found(
    connection: Connection, model: Model, box: str, photos: dict[int, tuple[PieceFeatures, ...]]
) -> None:
    """By content. A photo with no pieces gets a list too, to tell it from one that is yet to be looked at."""
    write_checked(
        connection, "piece_lists", [(model.pieces_key, box, c, len(own)) for c, own in photos.items()]
    )
    for content, pieces in photos.items():
        put_pieces(
            connection,
            model,
            content,
            {found_key(model, content, n, box): own for n, own in enumerate(pieces)},
        )


def put_pieces(connection: Connection, model: Model, content: int, pieces: dict[int, PieceFeatures]) -> None:
    rows = [
        (key, model.pieces_key, content, quantised(p.features.vector), p.details())
        for key, p in pieces.items()
    ]
    write_checked(connection, "pieces", rows)


def piece_counts(database: Database, model: Model, box: str, contents: Iterable[int]) -> dict[int, int]:
    """How many pieces were found in each content that has been looked at."""
    where = f"pieces_key = ? AND box = ? AND content {IN_LIST}"
    return {
        row[2]: row[3]
        for row in read_checked(database, "piece_lists", where, model.pieces_key, box, listed(contents))
    }


def get_found(
    database: Database, model: Model, box: str, contents: Iterable[int]
) -> dict[int, tuple[PieceFeatures, ...]]:
    """By content, for the photos whose pieces are all there."""
    lists = piece_counts(database, model, box, contents)
    keys = {
        content: [found_key(model, content, n, box) for n in range(count)] for content, count in lists.items()
    }
    pieces = get_pieces(database, model, [key for own in keys.values() for key in own])
    return {c: tuple(pieces[key] for key in own) for c, own in keys.items() if pieces.keys() >= set(own)}


def get_pieces(database: Database, model: Model, keys: Iterable[int]) -> dict[int, PieceFeatures]:
    rows = read_checked(database, "pieces", f"key {IN_LIST}", listed(keys))
    vectors = restored([row[3] for row in rows], model.card.layout.size).astype(np.float16)
    return {row[0]: PieceFeatures.restore(vector, row[4]) for row, vector in zip(rows, vectors, strict=True)}


def piece_vectors(database: Database, model: Model, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A row for each key, and which of them are there."""
    found = {row[0]: row[3] for row in read_checked(database, "pieces", f"key {IN_LIST}", listed(keys))}
    rows = [found.get(key, b"") for key in keys.tolist()]
    return restored(rows, model.card.layout.size), np.array([bool(row) for row in rows], bool)


def _key(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest()) >> 1


TABLES = ("features", "pictures", "piece_lists", "pieces")  # Each row is about one content.
MINIATURE_SIDE = 24  # Of its lightness. Its two colour planes have half that.

_MINIATURE_SIZE = MINIATURE_SIDE**2 + 2 * (MINIATURE_SIDE // 2) ** 2
_MANY = 50_000
_CHECKED_WHOLE = 300_000_000  # Bytes. In a larger file, a damaged row is found when it is read.


def content_hash_of(source: Path | bytes) -> int:
    """The first 63 bits of the content hash, so that a million fit in one array."""
    digits = content_hash(source) if isinstance(source, Path) else hashlib.sha256(source).hexdigest()
    return int(digits[:16], 16) >> 1


class KnownFile(NamedTuple):
    content: int
    error: str | None  # Why it couldn't be decoded, when last tried: a code of `imaging.problems`.


class Fingerprint(NamedTuple):
    width: int
    height: int
    bits: int  # 64 of them, signed. Copies differ in few.
    miniature: bytes


class PhotoFeatures(NamedTuple):
    features: Features
    width: int
    height: int


class FeatureRows:
    def __init__(self, folder: Path) -> None:
        # Rows are a few kilobytes: small pages waste the least of their last one.
        self.database = Database(
            folder / migrations.FEATURES_FILE, migrations.FEATURES, durable=False, page_size=1024
        )
        self.losses = 0  # Grows whenever features that were stored turn out to be gone.
        self._lost: list[int] = []
        self._checked = False

    def known_file(self, path: Path, status: os.stat_result) -> KnownFile | None:
        where = "path = ? AND size = ? AND mtime_ns = ? AND stamp = ?"
        for *_, content, error in read_checked(self.database, "files", where, *_file_identity(path, status)):
            return KnownFile(content, error and error.decode())
        return None

    def note_file(self, path: Path, status: os.stat_result, known: KnownFile) -> None:
        with self.database.writing() as connection:
            write_checked(connection, "files", [(*_file_identity(path, status), *known)])

    def seen_in_format_1(self, path: Path) -> tuple[int, int] | None:
        """The size and content of the file that had this path."""
        sql = "SELECT size, content FROM format_1_files WHERE path = ?"
        return next(iter(self.database.rows(sql, os.fsencode(path))), None)

    def get(
        self, model: Model, content: int, box: Box | None = None, *, with_pieces: bool = True
    ) -> PhotoFeatures | None:
        return self.get_many(model, [content], box, with_pieces=with_pieces).get(content)

    def get_many(
        self, model: Model, contents: Ids, box: Box | None = None, *, with_pieces: bool = True
    ) -> dict[int, PhotoFeatures]:
        """By content. `with_pieces` leaves out a photo whose pieces aren't stored, as in format 1."""
        wanted, found = with_pieces and model.has_pieces, {}
        pieces = get_found(self.database, model, _box_key(box), contents) if wanted else {}
        for *_, content, width, height, vector, details in self._rows(
            model, list(pieces) if wanted else contents, box
        ):
            try:
                features = Features.restore(np.frombuffer(vector, "<f2"), details)
                found[content] = PhotoFeatures(
                    replace(features, pieces=pieces.get(content, ())), width, height
                )
            except (zlib.error, ValueError, TypeError):  # Damaged before it had a checksum.
                self.forget(model, [content])
        return found

    def vector(self, model: Model, content: int, box: Box | None) -> tuple[np.ndarray, int, int] | None:
        """With the photo's width and height, where `get` would find it. It unpacks nothing else."""
        if model.has_pieces and not piece_counts(self.database, model, _box_key(box), [content]):
            return None
        for *_, width, height, vector, _ in self._rows(model, [content], box):
            return np.frombuffer(vector, "<f2"), width, height
        return None

    def put(self, model: Model, photos: dict[int, PhotoFeatures], box: Box | None = None) -> None:
        """By content."""
        key = model.features_key, _box_key(box)
        rows = [
            (*key, c, *size, own.vector.astype("<f2").tobytes(), own.details())
            for c, (own, *size) in photos.items()
        ]
        with self.database.writing() as connection:
            write_checked(connection, "features", rows)
            if model.has_pieces:
                pieces = {content: stored.features.pieces for content, stored in photos.items()}
                put_found(connection, model, _box_key(box), pieces)

    def drawn(self, model: Model, keys: Iterable[int]) -> dict[int, PieceFeatures]:
        return get_pieces(self.database, model, keys)

    def put_drawn(self, model: Model, content: int, pieces: dict[int, PieceFeatures]) -> None:
        with self.database.writing() as connection:
            put_pieces(connection, model, content, pieces)

    def vectors(self, model: Model, contents: np.ndarray) -> np.ndarray:
        """Of whole photos that were stored, a row for each of `contents`; zeros where one is gone."""
        rows, size = self._rows(model, contents, None), 2 * model.card.layout.size
        found = {row[2]: row[5] for row in rows if isinstance(row[5], bytes) and len(row[5]) == size}
        self.forget(model, set(contents.tolist()) - found.keys())
        return _lined_up(found, contents, size).view("<f2")

    def piece_vectors(self, model: Model, keys: np.ndarray, contents: np.ndarray) -> np.ndarray:
        """The same for pieces, each with its photo's content."""
        vectors, found = piece_vectors(self.database, model, keys)
        self.forget(model, contents[~found].tolist())
        return vectors

    def has(self, model: Model, contents: np.ndarray, *, pieces: bool = False) -> np.ndarray:
        """Which of the whole photos have their features stored, or their pieces."""
        table, key = ("piece_lists", "pieces_key") if pieces else ("features", "features_key")
        sql = f"SELECT group_concat(printf('%d', content), ' ') FROM {table} WHERE {key} = ? AND box = ''"
        if len(contents) < _MANY:
            found = self.database.value(f"{sql} AND content {IN_LIST}", getattr(model, key), listed(contents))
        else:
            found = self.database.value(sql, getattr(model, key))
        stored = np.sort(np.append(integers(found), np.iinfo(np.int64).max))
        return stored[np.searchsorted(stored, contents)] == contents

    def forget(self, model: Model, contents: Iterable[int]) -> None:
        """So that these photos are analysed again."""
        if contents := list(contents):
            with self.database.writing() as connection:
                sql = f"DELETE FROM features WHERE features_key = ? AND box = '' AND content {IN_LIST}"
                connection.execute(sql, (model.features_key, listed(contents)))
            self._lost += contents
            self.losses += 1

    def take_lost(self) -> list[int]:
        """The contents forgotten since the last call."""
        lost, self._lost = self._lost, []
        return lost

    def check_once(self) -> None:
        """Forgets every picture that has a damaged row."""
        if self._checked or self.database.path.stat().st_size > _CHECKED_WHOLE:
            return
        if contents := [content for table in TABLES for content in drop_damaged(self.database, table)]:
            with self.database.writing() as connection:
                connection.execute(f"DELETE FROM features WHERE content {IN_LIST}", (listed(contents),))
            self.losses += 1
        self._checked = True

    def has_fingerprint(self, content: int) -> bool:
        return bool(read_checked(self.database, "pictures", "content = ?", content))

    def put_fingerprint(self, content: int, fingerprint: Fingerprint) -> None:
        with self.database.writing() as connection:
            connection.execute("DELETE FROM pictures WHERE content = ?", (content,))
            write_checked(connection, "pictures", [(content, *fingerprint)])

    def fingerprints(self, contents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Sizes and fingerprints' bits for sorted `contents`; zeros where none is stored."""
        table = np.zeros((len(contents), 4), np.int64)
        for batch in chunks(contents, _MANY):
            text = self.database.value(
                "SELECT group_concat(printf('%d %d %d %d', content, width, height, fingerprint), ' ') "
                f"FROM pictures WHERE content {IN_LIST}",
                listed(batch),
            )
            found = integers(text).reshape(-1, 4)
            table[np.searchsorted(contents, found[:, 0])] = found
        return table[:, 1:3], table[:, 3].copy()

    def miniatures(self, contents: np.ndarray) -> np.ndarray:
        rows = read_checked(self.database, "pictures", f"content {IN_LIST}", listed(contents))
        return _lined_up({row[0]: row[4] for row in rows}, contents, _MINIATURE_SIZE)

    def _rows(self, model: Model, contents: Ids, box: Box | None) -> list[tuple]:
        where = f"features_key = ? AND box = ? AND content {IN_LIST}"
        return read_checked(
            self.database, "features", where, model.features_key, _box_key(box), listed(contents)
        )


def _file_identity(path: Path, status: os.stat_result) -> tuple[bytes, int, int, int]:
    return os.fsencode(path), status.st_size, modified_ns(status), file_stamp(status)


def _lined_up(found: dict[int, bytes], keys: np.ndarray, size: int) -> np.ndarray:
    blank = bytes(size)
    joined = b"".join([found.get(key, blank) for key in keys.tolist()])
    return np.frombuffer(joined, np.uint8).reshape(len(keys), size)


def _box_key(box: Sequence[float] | None) -> str:
    return "" if box is None else ",".join(f"{edge:.1f}" for edge in box)


# For each table, the column that names its model, and what a row takes.
_SIZED_TABLES = {
    "features": ("features_key", "length(vector) + length(details)"),
    "pieces": ("pieces_key", "length(vector) + length(details)"),
    "piece_lists": ("pieces_key", "0"),
    "pictures": ("''", "length(miniature)"),
}

UnusedRows = dict[str, dict[int, tuple[int, int]]]  # By table and row id: its content, and its bytes.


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


def find_unused(features: Database, keys: Collection[str], contents: Collection[int]) -> UnusedRows:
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
            for table, (column, weight) in _SIZED_TABLES.items()
        }


def delete_unused(features: Database, rows: UnusedRows, contents: Collection[int]) -> None:
    """And gives the room back to the disk. `contents` are the pictures that stay."""
    with features.writing() as connection:
        for table, own in rows.items():
            connection.execute(f"DELETE FROM {table} WHERE rowid {IN_LIST}", (listed(own),))
        connection.execute(f"DELETE FROM files WHERE content NOT {IN_LIST}", (listed(contents),))
    with features.connection() as connection:
        connection.execute("VACUUM")
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
