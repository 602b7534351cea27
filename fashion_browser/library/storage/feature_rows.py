"""The rows of features.sqlite: what the backbone gave for each picture, by its content hash.

A whole picture's features are kept by the model's `features_key`, and its pieces' by the `pieces_key`, so
a new piece head leaves the first as they are. Every row can be made again, so a damaged one is dropped.
"""

from __future__ import annotations

import hashlib
import os
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fashion_browser.arrays import chunks
from fashion_browser.files import content_hash as full_hash
from fashion_browser.files import sha256_hex
from fashion_browser.garments import Box
from fashion_browser.imaging.scan import file_stamp, modified_ns
from fashion_browser.inference.features import Features, PieceFeatures
from fashion_browser.library.records import PieceRef
from fashion_browser.library.storage import migrations
from fashion_browser.library.storage.database import IN_LIST, Connection, Database, Ids, parse_integers

if TYPE_CHECKING:
    from fashion_browser.inference.model import Model

MINIATURE_SIDE = 24  # Of its lightness. Its two colour planes have half that.

_MINIATURE_SIZE = MINIATURE_SIDE**2 + 2 * (MINIATURE_SIDE // 2) ** 2
_MOST_LISTED = 50_000  # Hashes in one query.
_CHECKED_WHOLE = 300_000_000  # Bytes. In a larger file, a damaged row is found when it is read.
_QUANTISED_BLOCK = 64
# The tables whose rows are about one picture, each with the column that names its model, and a row's size.
_TABLES = {
    "features": ("features_key", "length(vector) + length(details)"),
    "pieces": ("pieces_key", "length(vector) + length(details)"),
    "piece_lists": ("pieces_key", "0"),
    "pictures": ("''", "length(miniature)"),
}


def content_hash_of(source: Path | bytes) -> int:
    """Returns the first 63 bits of a file's hash, so that a million fit in one array."""
    digits = full_hash(source) if isinstance(source, Path) else sha256_hex(source)
    return int(digits[:16], 16) >> 1


def found_key(model: Model, content_hash: int, position: int, box: Box | None = None) -> int:
    """Returns the key of a found piece's row. `box` is what was analysed, where that wasn't the whole."""
    return _key(f"{model.pieces_key} {content_hash} {_box_text(box)} {position}")


def drawn_key(model: Model, content_hash: int, piece: PieceRef) -> int:
    """Returns the key of the row of a piece that a person drew."""
    edges = " ".join(f"{edge:.4f}" for edge in piece.box)
    return _key(f"{model.pieces_key} {content_hash} {piece.kind} {edges}")


class KnownFile(NamedTuple):
    content_hash: int
    error: str | None  # Why it couldn't be decoded when last tried, as a code for `reason_for`.


class Fingerprint(NamedTuple):
    width: int
    height: int
    bits: int  # 64 of them, signed. Copies differ in few.
    miniature: bytes


class PhotoFeatures(NamedTuple):
    features: Features
    width: int
    height: int


class PackedPhoto(NamedTuple):
    """A photo's features as they are stored."""

    width: int
    height: int
    vector: bytes
    details: bytes
    pieces: Sequence[tuple[bytes, bytes]]  # Each one's quantised vector, and its details.


class UnusedRow(NamedTuple):
    table: str
    rowid: int
    content_hash: int
    size: int


class FeatureRows:
    """Reads and writes the rows. Features that turn out to be damaged or missing are called lost."""

    def __init__(self, folder: Path) -> None:
        # Rows are a few kilobytes, and small pages waste the least of their last one.
        self.database = Database(
            folder / migrations.FEATURES_FILE, migrations.FEATURES, durable=False, page_size=1024
        )
        self.losses = 0  # It grows whenever features that were stored turn out to be gone.
        self._lost: list[int] = []
        self._checked = False

    def known_file(self, path: Path, status: os.stat_result) -> KnownFile | None:
        """Returns what was noted of this file, unless it has changed since."""
        where = "path = ? AND size = ? AND mtime_ns = ? AND stamp = ?"
        for *_, content_hash, error in self._read("files", where, *_file_identity(path, status)):
            return KnownFile(content_hash, error and error.decode())
        return None

    def note_file(self, path: Path, status: os.stat_result, known: KnownFile) -> None:
        self._write(files=[(*_file_identity(path, status), *known)])

    def seen_in_format_1(self, path: Path) -> tuple[int, int] | None:
        """Returns the size and hash that a path had then, by which that format's label edits find photos."""
        sql = "SELECT size, content FROM format_1_files WHERE path = ?"
        return next(iter(self.database.rows(sql, os.fsencode(path))), None)

    def get(
        self, model: Model, content_hash: int, box: Box | None = None, *, complete: bool = True
    ) -> PhotoFeatures | None:
        return self.get_many(model, [content_hash], box, complete=complete).get(content_hash)

    def get_many(
        self, model: Model, hashes: Ids, box: Box | None = None, *, complete: bool = True
    ) -> dict[int, PhotoFeatures]:
        """Returns features by content hash. Unless `complete`, no pieces are read or need to be stored."""
        counts = self._piece_counts(model, hashes, box) if complete else dict.fromkeys(map(int, hashes), 0)
        keys = {
            content_hash: [found_key(model, content_hash, position, box) for position in range(count)]
            for content_hash, count in counts.items()
        }
        pieces, photos = self.pieces(model, [key for found in keys.values() for key in found]), {}
        for *_, content_hash, width, height, vector, details in self._whole_rows(model, list(keys), box):
            if not pieces.keys() >= set(keys[content_hash]):
                continue
            try:
                features = Features.restore(np.frombuffer(vector, "<f2"), details)
            except (zlib.error, ValueError, TypeError):  # It is damaged, and has no checksum to show that.
                self.forget(model, [content_hash])
                continue
            features = replace(features, pieces=tuple(pieces[key] for key in keys[content_hash]))
            photos[content_hash] = PhotoFeatures(features, width, height)
        return photos

    def vector(self, model: Model, content_hash: int, box: Box | None) -> tuple[np.ndarray, int, int] | None:
        """Returns just the vector, width and height of what `get` would find."""
        hashes = list(self._piece_counts(model, [content_hash], box))
        for *_, width, height, vector, _details in self._whole_rows(model, hashes, box):
            return np.frombuffer(vector, "<f2"), width, height
        return None

    def put(self, model: Model, content_hash: int, photo: PhotoFeatures, box: Box | None) -> None:
        features, width, height = photo
        vector, pieces = features.vector.astype("<f2").tobytes(), list(map(_packed_piece, features.pieces))
        packed = PackedPhoto(width, height, vector, features.details(), pieces)
        self.put_packed(model, {content_hash: packed}, box)

    def put_packed(self, model: Model, photos: dict[int, PackedPhoto], box: Box | None = None) -> None:
        wholes, counts, pieces = [], [], []
        for content_hash, photo in photos.items():
            place = _box_text(box), content_hash
            wholes.append((model.features_key, *place, *photo[:-1]))
            counts.append((model.pieces_key, *place, len(photo.pieces)))  # 0 isn't "not looked for yet".
            pieces += [
                (found_key(model, content_hash, position, box), model.pieces_key, content_hash, *piece)
                for position, piece in enumerate(photo.pieces)
            ]
        self._write(features=wholes, piece_lists=counts if model.pieces_key else [], pieces=pieces)

    def pieces(self, model: Model, keys: Iterable[int]) -> dict[int, PieceFeatures]:
        """Returns the stored pieces, drawn or found, that have these keys."""
        rows = self._read("pieces", f"key {IN_LIST}", keys)
        vectors = dequantised([row[3] for row in rows], model.card.layout.size).astype(np.float16)
        return {
            row[0]: PieceFeatures.restore(vector, row[4]) for row, vector in zip(rows, vectors, strict=True)
        }

    def put_drawn(self, model: Model, content_hash: int, pieces: dict[int, PieceFeatures]) -> None:
        rows = [(key, model.pieces_key, content_hash, *_packed_piece(piece)) for key, piece in pieces.items()]
        self._write(pieces=rows)

    def vectors(self, model: Model, keys: np.ndarray, hashes: np.ndarray) -> np.ndarray:
        """Returns regions' vectors, from their keys and their photos' hashes. A lost one is all zeros."""
        size, whole = model.card.layout.size, keys == hashes
        pieces = {row[0]: row[3] for row in self._read("pieces", f"key {IN_LIST}", keys[~whole])}
        vectors = dequantised([pieces.get(key, b"") for key in keys.tolist()], size)
        wholes = {row[2]: row[5] for row in self._whole_rows(model, keys[whole], None)}
        vectors[whole] = _lined_up(wholes, keys[whole], 2 * size).view("<f2")
        self.forget(model, hashes[~not_lost(vectors)].tolist())
        return vectors

    def has(self, model: Model, hashes: np.ndarray, *, complete: bool = False) -> np.ndarray:
        """Returns a mask of the pictures whose features are stored, with their pieces if `complete`."""
        stored = self._has("features", model.features_key, hashes)
        if complete and model.pieces_key:
            stored &= self._has("piece_lists", model.pieces_key, hashes)
        return stored

    def forget(self, model: Model, hashes: Iterable[int]) -> None:
        """Deletes these pictures' features, so that they are analysed again."""
        if hashes := list(hashes):
            with self.database.writing() as connection:
                sql = f"DELETE FROM features WHERE features_key = ? AND box = '' AND content {IN_LIST}"
                connection.run(sql, model.features_key, hashes)
            self._lost += hashes
            self.losses += 1

    def take_lost(self) -> list[int]:
        """Returns the hashes that were forgotten since the last call."""
        lost, self._lost = self._lost, []
        return lost

    def check_once(self) -> None:
        """Reads every row, and forgets each picture that has a damaged one."""
        if self._checked or self.database.path.stat().st_size > _CHECKED_WHOLE:
            return
        for table in _TABLES:
            with self._undecoded() as connection:
                rows = connection.execute(f"SELECT rowid, content, * FROM {table}")
                damaged = {rowid: content for rowid, content, *row in rows if not _is_sound(row)}
            if damaged:
                hashes = [content for content in damaged.values() if isinstance(content, int)]
                with self.database.writing() as connection:
                    connection.run(f"DELETE FROM {table} WHERE rowid {IN_LIST}", damaged)
                    connection.run(f"DELETE FROM features WHERE content {IN_LIST}", hashes)
                self.losses += 1
        self._checked = True

    def has_fingerprint(self, content_hash: int) -> bool:
        return bool(self._read("pictures", "content = ?", content_hash))

    def put_fingerprint(self, content_hash: int, fingerprint: Fingerprint) -> None:
        with self.database.writing() as connection:
            connection.run("DELETE FROM pictures WHERE content = ?", content_hash)
            _write(connection, "pictures", [(content_hash, *fingerprint)])

    def fingerprints(self, hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the sizes and the fingerprints' bits for sorted hashes, with zeros where none is stored."""
        table = np.zeros((len(hashes), 4), np.int64)
        numbers = "printf('%d %d %d %d', content, width, height, fingerprint)"
        sql = f"SELECT group_concat({numbers}, ' ') FROM pictures WHERE content {IN_LIST}"
        for batch in chunks(hashes, _MOST_LISTED):
            found = parse_integers(self.database.value(sql, batch)).reshape(-1, 4)
            table[np.searchsorted(hashes, found[:, 0])] = found
        return table[:, 1:3], table[:, 3].copy()

    def miniatures(self, hashes: np.ndarray) -> np.ndarray:
        rows = self._read("pictures", f"content {IN_LIST}", hashes)
        return _lined_up({row[0]: row[4] for row in rows}, hashes, _MINIATURE_SIZE)

    def known_files(self) -> Iterator[tuple[Path, int]]:
        """Yields each file that was ever read, with its hash. They include the photos of datasets."""
        for path, content_hash in self.database.rows("SELECT path, content FROM files"):
            yield Path(os.fsdecode(path)), content_hash

    def unused(self, models: Iterable[Model], hashes: Collection[int]) -> list[UnusedRow]:
        """Returns the rows that belong to other models or other pictures than these."""
        keys = {"", *(key for model in models for key in (model.features_key, model.pieces_key))}
        with self.database.reading() as connection:
            return [
                UnusedRow(table, rowid, content_hash, size)
                for table, (key_sql, size_sql) in _TABLES.items()
                for rowid, key, content_hash, size in connection.execute(
                    f"SELECT rowid, {key_sql}, content, {size_sql} FROM {table}"
                )
                if key not in keys or content_hash not in hashes
            ]

    def delete(self, rows: Sequence[UnusedRow], kept_hashes: Collection[int]) -> None:
        """Deletes the rows and the notes of other pictures' files, and gives the room back to the disk."""
        with self.database.writing() as connection:
            for table in _TABLES:
                rowids = [row.rowid for row in rows if row.table == table]
                connection.run(f"DELETE FROM {table} WHERE rowid {IN_LIST}", rowids)
            connection.run(f"DELETE FROM files WHERE content NOT {IN_LIST}", kept_hashes)
        with self.database.connection() as connection:
            connection.execute("VACUUM")
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        self.losses += 1

    def _piece_counts(self, model: Model, hashes: Ids, box: Box | None) -> dict[int, int]:
        """Returns how many pieces each picture has, for those that the model has looked at."""
        if not model.pieces_key:
            return dict.fromkeys(map(int, hashes), 0)
        where = f"pieces_key = ? AND box = ? AND content {IN_LIST}"
        rows = self._read("piece_lists", where, model.pieces_key, _box_text(box), hashes)
        return {content_hash: count for *_, content_hash, count in rows}

    def _whole_rows(self, model: Model, hashes: Ids, box: Box | None) -> list[Any]:
        where = f"features_key = ? AND box = ? AND content {IN_LIST}"
        return self._read("features", where, model.features_key, _box_text(box), hashes)

    def _has(self, table: str, key: str, hashes: np.ndarray) -> np.ndarray:
        column = _TABLES[table][0]
        sql = f"SELECT printf('%d', content) AS id FROM {table} WHERE {column} = ? AND box = ''"
        if len(hashes) < _MOST_LISTED:
            found = self.database.ids(f"{sql} AND content {IN_LIST}", key, hashes)
        else:
            found = self.database.ids(sql, key)
        stored = np.sort(np.append(found, np.iinfo(np.int64).max))
        return stored[np.searchsorted(stored, hashes)] == hashes

    def _write(self, **tables: Iterable[Sequence[Any]]) -> None:
        with self.database.writing() as connection:
            for table, rows in tables.items():
                _write(connection, table, rows)

    def _read(self, table: str, where: str, *parameters: Any) -> list[Any]:
        """Returns the sound rows, without their checksums, and with text as bytes."""
        with self._undecoded() as connection:
            rows = connection.rows(f"SELECT * FROM {table} WHERE {where}", *parameters)
        return [row[:-1] for row in rows if _is_sound(row)]

    @contextmanager
    def _undecoded(self) -> Iterator[Connection]:
        """Gives a connection that reads text as bytes, since damaged text may not be UTF-8."""
        with self.database.connection() as connection:
            connection.text_factory = bytes
            try:
                yield connection
            finally:
                connection.text_factory = str


def not_lost(vectors: np.ndarray) -> np.ndarray:
    """Returns a mask of the stored vectors that aren't all zeros. Their start nearly always tells."""
    found = np.asarray(vectors[:, :_QUANTISED_BLOCK].any(axis=1))
    found[~found] = vectors[~found].any(axis=1)
    return found


def quantised(vector: np.ndarray) -> bytes:
    """Packs a vector at a byte a number, in blocks that each have a scale. Zero blocks take no room."""
    return quantised_rows(vector[None])[0]


def quantised_rows(vectors: np.ndarray) -> list[bytes]:
    count = -(-vectors.shape[1] // _QUANTISED_BLOCK)
    padded = np.zeros((len(vectors), count * _QUANTISED_BLOCK), np.float32)
    padded[:, : vectors.shape[1]] = vectors
    blocks = padded.reshape(-1, count, _QUANTISED_BLOCK)
    scales = (np.abs(blocks).max(axis=2) / 127).astype("<f2")
    blocks /= np.where(kept := scales != 0, scales, 1).astype(np.float32)[..., None]
    codes = np.rint(blocks, out=blocks).clip(-127, 127, out=blocks).astype(np.int8)
    return [scales[row].tobytes() + codes[row][kept[row]].tobytes() for row in range(len(vectors))]


def dequantised(rows: Sequence[bytes], size: int) -> np.ndarray:
    """Unpacks quantised vectors as float32. An empty row gives zeros."""
    count = -(-size // _QUANTISED_BLOCK)
    scales = np.frombuffer(b"".join([row[: 2 * count] or bytes(2 * count) for row in rows]), "<f2")
    codes = np.zeros((len(scales), _QUANTISED_BLOCK), np.int8)
    kept = b"".join([row[2 * count :] for row in rows])
    codes[scales != 0] = np.frombuffer(kept, np.int8).reshape(-1, _QUANTISED_BLOCK)
    blocks = codes.astype(np.float32)
    blocks *= scales.astype(np.float32)[:, None]
    return blocks.reshape(len(rows), count * _QUANTISED_BLOCK)[:, :size]


def _packed_piece(piece: PieceFeatures) -> tuple[bytes, bytes]:
    return quantised(piece.features.vector), piece.details()


def _write(connection: Connection, table: str, rows: Iterable[Sequence[Any]]) -> None:
    """Ends each row in a checksum of its values, since SQLite doesn't notice a changed byte."""
    if checked := [(*row, _checksum(row)) for row in rows]:
        connection.executemany(f"REPLACE INTO {table} VALUES ({', '.join('?' * len(checked[0]))})", checked)


def _is_sound(row: Sequence[Any]) -> bool:
    """Checks a row's checksum. Format 1 had none, and is trusted: adding them would rewrite gigabytes."""
    return row[-1] is None or row[-1] == _checksum(row[:-1])


def _checksum(values: Iterable[Any]) -> int:
    checksum = 0
    for value in values:
        checksum = zlib.crc32(value if isinstance(value, bytes) else str(value).encode(), checksum)
    return checksum


def _key(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest()) >> 1


def _file_identity(path: Path, status: os.stat_result) -> tuple[bytes, int, int, int]:
    return os.fsencode(path), status.st_size, modified_ns(status), file_stamp(status)


def _lined_up(found: dict[int, bytes], keys: np.ndarray, size: int) -> np.ndarray:
    """Returns a row of bytes for each key, with zeros where it has none of that size."""
    rows = (found.get(key) for key in keys.tolist())
    joined = b"".join([row if isinstance(row, bytes) and len(row) == size else bytes(size) for row in rows])
    return np.frombuffer(joined, np.uint8).reshape(len(keys), size)


def _box_text(box: Sequence[float] | None) -> str:
    return "" if box is None else ",".join(f"{edge:.1f}" for edge in box)
