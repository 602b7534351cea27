"""The rows of features.sqlite. A picture's features never change once written."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fashion_browser.files import content_hash
from fashion_browser.garments import Box
from fashion_browser.imaging.scan import modified_ns
from fashion_browser.inference.features import Features
from fashion_browser.inference.model import Model
from fashion_browser.library.features.fingerprints import MINIATURE_SIZE, Picture
from fashion_browser.library.storage import migrations
from fashion_browser.library.storage.database import IN_LIST, Database, chunks, integers, listed

_WHOLE = "features_key = ? AND box = ''"
_ONE = "features_key = ? AND box = ? AND content = ?"
_MANY = 50_000


def content_of(source: Path | bytes) -> int:
    """The first 63 bits of the content hash, so that a million fit in one array."""
    digits = content_hash(source) if isinstance(source, Path) else hashlib.sha256(source).hexdigest()
    return int(digits[:16], 16) >> 1


class KnownFile(NamedTuple):
    content: int
    error: str | None  # Why it couldn't be decoded, when last tried.


class Stored(NamedTuple):
    features: Features
    width: int
    height: int


class Packed(NamedTuple):
    content: int
    box: Box | None
    width: int
    height: int
    vector: np.ndarray
    details: bytes


class FeatureRows:
    def __init__(self, folder: Path) -> None:
        # Rows are a few kilobytes: small pages waste the least of their last one.
        self.database = Database(
            folder / migrations.FEATURES_FILE, migrations.FEATURES, durable=False, page_size=1024
        )

    def known_file(self, path: Path, status: os.stat_result) -> KnownFile | None:
        rows = self.database.rows(
            "SELECT content, error FROM files WHERE path = ? AND size = ? AND mtime_ns = ?",
            *(os.fsencode(path), status.st_size, modified_ns(status)),
        )
        return KnownFile(*rows[0]) if rows else None

    def note_file(self, path: Path, status: os.stat_result, known: KnownFile) -> None:
        with self.database.writing() as connection:
            connection.execute(
                "REPLACE INTO files VALUES (?, ?, ?, ?, ?)",
                (os.fsencode(path), status.st_size, modified_ns(status), *known),
            )

    def get(self, model: Model, content: int, box: Box | None = None) -> Stored | None:
        for vector, details, width, height in self.database.rows(
            f"SELECT vector, details, width, height FROM features WHERE {_ONE}",
            *(model.features_key, _box_key(box), content),
        ):
            return Stored(Features.restore(np.frombuffer(vector, "<f2"), details), width, height)
        return None

    def vector(self, model: Model, content: int, box: Box | None) -> tuple[np.ndarray, int, int] | None:
        """With the photo's width and height."""
        for vector, width, height in self.database.rows(
            f"SELECT vector, width, height FROM features WHERE {_ONE}",
            *(model.features_key, _box_key(box), content),
        ):
            return np.frombuffer(vector, "<f2"), width, height
        return None

    def put(self, model: Model, entries: Iterable[Packed]) -> None:
        rows = [
            (
                model.features_key,
                _box_key(box),
                content,
                width,
                height,
                vector.astype("<f2").tobytes(),
                details,
            )
            for content, box, width, height, vector, details in entries
        ]
        with self.database.writing() as connection:
            connection.executemany("INSERT OR IGNORE INTO features VALUES (?, ?, ?, ?, ?, ?, ?)", rows)

    def vectors(self, model: Model, contents: np.ndarray) -> np.ndarray:
        """Of whole photos, a row for each of `contents`; zeros where none is stored."""
        sql = f"SELECT content, vector FROM features WHERE {_WHOLE} AND content {IN_LIST}"
        return self._blobs(sql, contents, 2 * model.card.layout.size, model.features_key).view("<f2")

    def has(self, model: Model, contents: np.ndarray) -> np.ndarray:
        """Which of the whole photos are stored."""
        sql = f"SELECT group_concat(content, ' ') FROM features WHERE {_WHOLE}"
        if len(contents) < _MANY:
            found = self.database.value(f"{sql} AND content {IN_LIST}", model.features_key, listed(contents))
        else:
            found = self.database.value(sql, model.features_key)
        stored = np.sort(np.append(integers(found), np.iinfo(np.int64).max))
        return stored[np.searchsorted(stored, contents)] == contents

    def has_picture(self, content: int) -> bool:
        return bool(self.database.rows("SELECT 1 FROM pictures WHERE content = ?", content))

    def put_picture(self, content: int, picture: Picture) -> None:
        with self.database.writing() as connection:
            connection.execute(
                "INSERT OR IGNORE INTO pictures VALUES (?, ?, ?, ?, ?)",
                (content, picture.width, picture.height, picture.fingerprint, picture.miniature),
            )

    def fingerprints(self, contents: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Sizes and fingerprints for sorted `contents`; zeros where none is stored."""
        table = np.zeros((len(contents), 4), np.int64)
        for batch in chunks(contents, _MANY):
            text = self.database.value(
                "SELECT group_concat(content || ' ' || width || ' ' || height || ' ' || fingerprint, ' ') "
                f"FROM pictures WHERE content {IN_LIST}",
                listed(batch),
            )
            found = integers(text).reshape(-1, 4)
            table[np.searchsorted(contents, found[:, 0])] = found
        return table[:, 1:3], table[:, 3].copy()

    def miniatures(self, contents: np.ndarray) -> np.ndarray:
        return self._blobs(
            f"SELECT content, miniature FROM pictures WHERE content {IN_LIST}", contents, MINIATURE_SIZE
        )

    def _blobs(self, sql: str, contents: np.ndarray, size: int, *parameters: str) -> np.ndarray:
        found, blank = dict(self.database.rows(sql, *parameters, listed(contents))), bytes(size)
        joined = b"".join([found.get(content, blank) for content in contents.tolist()])
        return np.frombuffer(joined, np.uint8).reshape(len(contents), size)


def _box_key(box: Sequence[float] | None) -> str:
    return "" if box is None else ",".join(f"{edge:.1f}" for edge in box)
