"""The pieces in features.sqlite. They hang on a picture's content, so its copies have them too."""

import hashlib
from collections.abc import Iterable

import numpy as np

from fashion_browser.inference.features import PieceFeatures
from fashion_browser.inference.model import Model
from fashion_browser.library.records import PieceRef
from fashion_browser.library.storage.database import IN_LIST, Connection, Database, listed
from fashion_browser.library.storage.features.checksums import read_checked, write_checked
from fashion_browser.library.storage.features.quantised import quantised, restored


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
        put(
            connection,
            model,
            content,
            {found_key(model, content, n, box): own for n, own in enumerate(pieces)},
        )


def put(connection: Connection, model: Model, content: int, pieces: dict[int, PieceFeatures]) -> None:
    rows = [
        (key, model.pieces_key, content, quantised(p.features.vector), p.details())
        for key, p in pieces.items()
    ]
    write_checked(connection, "pieces", rows)


def counts(database: Database, model: Model, box: str, contents: Iterable[int]) -> dict[int, int]:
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
    lists = counts(database, model, box, contents)
    keys = {
        content: [found_key(model, content, n, box) for n in range(count)] for content, count in lists.items()
    }
    pieces = get(database, model, [key for own in keys.values() for key in own])
    return {c: tuple(pieces[key] for key in own) for c, own in keys.items() if pieces.keys() >= set(own)}


def get(database: Database, model: Model, keys: Iterable[int]) -> dict[int, PieceFeatures]:
    rows = read_checked(database, "pieces", f"key {IN_LIST}", listed(keys))
    vectors = restored([row[3] for row in rows], model.card.layout.size).astype(np.float16)
    return {row[0]: PieceFeatures.restore(vector, row[4]) for row, vector in zip(rows, vectors, strict=True)}


def vectors(database: Database, model: Model, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A row for each key, and which of them are there."""
    found = {row[0]: row[3] for row in read_checked(database, "pieces", f"key {IN_LIST}", listed(keys))}
    rows = [found.get(key, b"") for key in keys.tolist()]
    return restored(rows, model.card.layout.size), np.array([bool(row) for row in rows], bool)


def _key(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest()) >> 1
