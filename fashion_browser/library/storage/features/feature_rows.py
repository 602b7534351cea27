"""The rows of features.sqlite. All of them can be made again, so a damaged one is dropped."""

import hashlib
import os
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fashion_browser.files import content_hash
from fashion_browser.garments import Box
from fashion_browser.imaging.scan import file_stamp, modified_ns
from fashion_browser.inference.features import Features, PieceFeatures
from fashion_browser.inference.model import Model
from fashion_browser.library.storage.database import IN_LIST, Database, Ids, chunks, integers, listed
from fashion_browser.library.storage.features import piece_feature_rows
from fashion_browser.library.storage.features.checksums import drop_damaged, read_checked, write_checked
from fashion_browser.library.storage.formats import migrations

TABLES = ("features", "pictures", "piece_lists", "pieces")  # Each row is about one content.
MINIATURE_SIDE = 24  # Of its lightness. Its two colour planes have half that.

_MINIATURE_SIZE = MINIATURE_SIDE**2 + 2 * (MINIATURE_SIDE // 2) ** 2
_MANY = 50_000
_CHECKED_WHOLE = 300_000_000  # Bytes. In a larger file, a damaged row is found when it is read.


def content_of(source: Path | bytes) -> int:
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


class Stored(NamedTuple):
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
        for *_, content, error in read_checked(self.database, "files", where, *_identity(path, status)):
            return KnownFile(content, error and error.decode())
        return None

    def note_file(self, path: Path, status: os.stat_result, known: KnownFile) -> None:
        with self.database.writing() as connection:
            write_checked(connection, "files", [(*_identity(path, status), *known)])

    def seen_in_format_1(self, path: Path) -> tuple[int, int] | None:
        """The size and content of the file that had this path."""
        sql = "SELECT size, content FROM format_1_files WHERE path = ?"
        return next(iter(self.database.rows(sql, os.fsencode(path))), None)

    def get(
        self, model: Model, content: int, box: Box | None = None, *, with_pieces: bool = True
    ) -> Stored | None:
        return self.get_many(model, [content], box, with_pieces=with_pieces).get(content)

    def get_many(
        self, model: Model, contents: Ids, box: Box | None = None, *, with_pieces: bool = True
    ) -> dict[int, Stored]:
        """By content. `with_pieces` leaves out a photo whose pieces aren't stored, as in format 1."""
        wanted, found = with_pieces and model.has_pieces, {}
        pieces = piece_feature_rows.get_found(self.database, model, _box_key(box), contents) if wanted else {}
        for *_, content, width, height, vector, details in self._rows(
            model, list(pieces) if wanted else contents, box
        ):
            try:
                features = Features.restore(np.frombuffer(vector, "<f2"), details)
                found[content] = Stored(replace(features, pieces=pieces.get(content, ())), width, height)
            except (zlib.error, ValueError, TypeError):  # Damaged before it had a checksum.
                self.forget(model, [content])
        return found

    def vector(self, model: Model, content: int, box: Box | None) -> tuple[np.ndarray, int, int] | None:
        """With the photo's width and height, where `get` would find it. It unpacks nothing else."""
        if model.has_pieces and not piece_feature_rows.counts(self.database, model, _box_key(box), [content]):
            return None
        for *_, width, height, vector, _ in self._rows(model, [content], box):
            return np.frombuffer(vector, "<f2"), width, height
        return None

    def put(self, model: Model, photos: dict[int, Stored], box: Box | None = None) -> None:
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
                piece_feature_rows.put_found(connection, model, _box_key(box), pieces)

    def drawn(self, model: Model, keys: Iterable[int]) -> dict[int, PieceFeatures]:
        return piece_feature_rows.get(self.database, model, keys)

    def put_drawn(self, model: Model, content: int, pieces: dict[int, PieceFeatures]) -> None:
        with self.database.writing() as connection:
            piece_feature_rows.put(connection, model, content, pieces)

    def vectors(self, model: Model, contents: np.ndarray) -> np.ndarray:
        """Of whole photos that were stored, a row for each of `contents`; zeros where one is gone."""
        rows, size = self._rows(model, contents, None), 2 * model.card.layout.size
        found = {row[2]: row[5] for row in rows if isinstance(row[5], bytes) and len(row[5]) == size}
        self.forget(model, set(contents.tolist()) - found.keys())
        return _lined_up(found, contents, size).view("<f2")

    def piece_vectors(self, model: Model, keys: np.ndarray, contents: np.ndarray) -> np.ndarray:
        """The same for pieces, each with its photo's content."""
        vectors, found = piece_feature_rows.vectors(self.database, model, keys)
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


def _identity(path: Path, status: os.stat_result) -> tuple[bytes, int, int, int]:
    return os.fsencode(path), status.st_size, modified_ns(status), file_stamp(status)


def _lined_up(found: dict[int, bytes], keys: np.ndarray, size: int) -> np.ndarray:
    blank = bytes(size)
    joined = b"".join([found.get(key, blank) for key in keys.tolist()])
    return np.frombuffer(joined, np.uint8).reshape(len(keys), size)


def _box_key(box: Sequence[float] | None) -> str:
    return "" if box is None else ",".join(f"{edge:.1f}" for edge in box)
