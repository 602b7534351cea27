"""Writes what a model made of each photo into the catalog."""

import os
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fashion_browser.garments import CLOTHES, PIECE_KINDS, Box
from fashion_browser.imaging.metadata.read import Metadata
from fashion_browser.inference.model import Model
from fashion_browser.library.records import Correction, PieceRef, corrected
from fashion_browser.library.storage.catalog import WITH_FOLDERS, Catalog, Change, State
from fashion_browser.library.storage.database import (
    IN_LIST,
    Connection,
    Database,
    Ids,
    chunks,
    integers,
    listed,
)
from fashion_browser.library.storage.labels import (
    TAG,
    Label,
    Labels,
    as_ids,
    as_text,
    update_shown,
    verdicts_of,
)
from fashion_browser.library.storage.listing_rows import ROWS_AT_ONCE, Batch
from fashion_browser.library.storage.photo_rows import set_metadata
from fashion_browser.library.storage.work.corrections import corrected_photos, corrections_of

# What is held in memory of every piece. `main` is its photo's most prominent.
PIECE_FIELDS = {"photo": np.int32, "kind": np.int8, "key": np.int64, "palette": np.int64, "main": bool}

# Those of the pictures that the photos' files hold now.
_CURRENT = (
    "pieces JOIN piece_lists USING (photo) JOIN photos ON photos.id = photo "
    f"WHERE photo {IN_LIST} AND model != 0 AND piece_lists.content = photos.content"
)
_STEPS = 2**15 - 1  # Of a box's edge, so that four fit one integer.


class TaggedPiece(NamedTuple):
    key: int  # Of its features.
    piece: PieceRef
    palette: int
    labels: list[Label]


class PieceRow(NamedTuple):
    id: int
    photo: int
    piece: PieceRef
    key: int
    palette: int
    labels: list[int]


def version_of(model: Model) -> int:
    """The model's `pieces_key` as a small number; 0 where it finds no pieces."""
    return zlib.crc32(model.pieces_key.encode()) >> 1 | 1 if model.has_pieces else 0


def save_found(
    connection: Connection,
    labels: Labels,
    model: Model,
    photos: dict[int, tuple[int, list[TaggedPiece] | None]],
) -> None:
    """By photo: its content, and its pieces, or None where they aren't known. A place keeps its id."""
    known = {photo: (content, own) for photo, (content, own) in photos.items() if own is not None}
    connection.execute(f"DELETE FROM piece_lists WHERE photo {IN_LIST}", (listed(photos),))
    connection.executemany(
        "DELETE FROM pieces WHERE photo = ? AND place NOT BETWEEN 0 AND ?",
        [(photo, len(own or ()) - 1) for photo, (_, own) in photos.items()],
    )
    version = version_of(model)
    connection.executemany(
        "INSERT INTO piece_lists VALUES (?, ?, ?)", [(p, c, version) for p, (c, _) in known.items()]
    )
    _write(connection, labels, [(p, *placed) for p, (_, own) in known.items() for placed in enumerate(own)])


def save_drawn_rows(
    connection: Connection, labels: Labels, photo: int, pieces: Iterable[TaggedPiece]
) -> None:
    _write(connection, labels, [(photo, -piece.key, piece) for piece in pieces])


def undrawn(
    connection: Connection, model: Model, photo: int, content: int, pieces: list[TaggedPiece]
) -> list[TaggedPiece]:
    """Those that belong with the photo's pieces, and aren't among them yet."""
    sql = "SELECT 1 FROM piece_lists WHERE (photo, content, version) = (?, ?, ?)"
    if not connection.execute(sql, (photo, content, version_of(model))).fetchone():
        return []
    saved = {key for (key,) in connection.execute("SELECT key FROM pieces WHERE photo = ?", (photo,))}
    return [piece for piece in pieces if piece.key not in saved]


def shown_pieces(connection: Connection, labels: Labels, ids: Ids) -> dict[int, list[PieceRow]]:
    """By photo, most prominent first, with the person's corrections and tags."""
    found: dict[int, list[PieceRow]] = defaultdict(list)
    drawn: dict[int, dict[PieceRef, PieceRow]] = defaultdict(dict)
    for number, photo, place, kind, box, key, palette, predicted in connection.execute(
        "SELECT pieces.id, photo, place, kind, box, key, pieces.palette, pieces.predicted "
        f"FROM {_CURRENT} ORDER BY photo, place",
        (listed(ids),),
    ):
        row = PieceRow(
            number, photo, PieceRef(PIECE_KINDS[kind], _unpacked(box)), key, palette, as_ids(predicted)
        )
        if place < 0:
            drawn[photo][row.piece] = row
        else:
            found[photo].append(row)
    for photo, corrections in corrections_of(connection, ids).items():
        found[photo] = list(_corrected(found[photo], drawn[photo], corrections))
    for photo, verdicts in verdicts_of(connection, list(found)).items():
        found[photo] = list(_judged(found[photo], labels, verdicts))
    return found


def last_piece(connection: Connection) -> int:
    return connection.execute("SELECT coalesce(max(id), 0) FROM pieces").fetchone()[0]


def piece_batches(connection: Connection, labels: Labels, ids: np.ndarray) -> Iterator[Batch]:
    """Of these photos, whose pieces stay side by side."""
    judged = (
        "SELECT group_concat(photo, ' ') FROM user_tags JOIN labels ON labels.id = label "
        f"WHERE photo {IN_LIST} AND kind != '{TAG}'"
    )
    plain = (
        "SELECT group_concat(numbers, ' '), group_concat(predicted || ' 0', ' ') "
        "FROM (SELECT pieces.predicted, "
        "printf('%d %d %d %d %d %d', pieces.id, photo, kind, key, pieces.palette, place = 0) AS numbers "
        f"FROM {_CURRENT} AND place >= 0 ORDER BY photo, place)"
    )
    with_corrections = corrected_photos(connection)
    for batch in chunks(ids, ROWS_AT_ONCE // 4):
        with_tags = integers(connection.execute(judged, (listed(batch),)).fetchone()[0])
        edited = np.isin(batch, with_tags) | np.isin(batch, with_corrections)
        yield _batch(*map(integers, connection.execute(plain, (listed(batch[~edited]),)).fetchone()))
        rows = [
            placed
            for own in shown_pieces(connection, labels, batch[edited]).values()
            for placed in enumerate(own)
        ]
        numbers = [(r.id, r.photo, PIECE_KINDS.index(r.piece.kind), r.key, r.palette, not n) for n, r in rows]
        yield _batch(
            np.array(numbers, np.int64), np.array([x for _, r in rows for x in (*r.labels, 0)], np.int64)
        )


def _batch(numbers: np.ndarray, labels: np.ndarray) -> Batch:
    ids, *fields = numbers.reshape(-1, 1 + len(PIECE_FIELDS)).T
    return Batch(ids, dict(zip(PIECE_FIELDS, fields, strict=True)), labels)


def _corrected(
    found: list[PieceRow], drawn: dict[PieceRef, PieceRow], corrections: list[Correction]
) -> Iterator[PieceRow]:
    """Until a new box has been analysed, its piece keeps the features that it had."""
    for piece, place, redrawn in corrected([row.piece for row in found], corrections):
        row = drawn.pop(piece._replace(box=_unpacked(_packed(piece.box))), None) if redrawn else None
        if row := row or (None if place is None else found[place]):
            yield row._replace(piece=piece)


def _judged(rows: list[PieceRow], labels: Labels, verdicts: dict[int, bool]) -> Iterator[PieceRow]:
    """A tag given to a photo is its main garment's. One that was removed is no piece's."""
    main = next((row for row in rows if row.piece.kind in CLOTHES), rows[0] if rows else None)
    for row in rows:
        own = {
            label: given
            for label, given in verdicts.items()
            if labels.by_id[label].kind != TAG and (row is main or not given)
        }
        yield row._replace(labels=labels.shown(row.labels, [], own))


def _write(connection: Connection, labels: Labels, rows: list[tuple[int, int, TaggedPiece]]) -> None:
    connection.executemany(
        "INSERT INTO pieces VALUES (NULL, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET key = excluded.key, "
        "kind = excluded.kind, box = excluded.box, palette = excluded.palette, "
        "predicted = excluded.predicted",
        [
            (photo, place, key, PIECE_KINDS.index(kind), _packed(box), palette, as_text(map(labels.id, own)))
            for photo, place, (key, (kind, box), palette, own) in rows
        ],
    )


def _packed(box: Box) -> int:
    return sum(round(min(max(edge, 0), 1) * _STEPS) << 15 * place for place, edge in enumerate(box))


def _unpacked(packed: int) -> Box:
    return Box(*((packed >> 15 * place & _STEPS) / _STEPS for place in range(4)))


class Pending(NamedTuple):
    id: int
    folder: bytes
    name: bytes
    stamps: tuple[int, ...]  # They differ once a scan has seen another file there.
    content: int  # What it was when last analysed; 0 for a new photo.
    model: int


class Tagged(NamedTuple):
    content: int
    width: int
    height: int
    palette: int
    labels: list[Label]
    pieces: list[TaggedPiece] | None  # None where they aren't known.


def pending_photos(database: Database, ids: Ids) -> list[Pending]:
    """In the order of `ids`, without those that have gone."""
    with database.connection() as connection:
        found = {photo.id: photo for photo in _pending(connection, ids)}
    return [found[photo] for photo in ids if photo in found]


def save_analysed(
    catalog: Catalog,
    model: Model,
    photos: dict[Pending, Tagged],
    metadata: dict[int, Metadata],
    failed: dict[int, str],
) -> None:
    """A photo that another process has meanwhile seen change, or go, is left as that process put it."""
    with catalog.changing() as change:
        now = {own.id: own for own in _pending(change.connection, [photo.id for photo in photos])}
        kept = {
            was.id: own for was, own in photos.items() if was.id in now and now[was.id].stamps == was.stamps
        }
        _save(change, model, kept)
        set_metadata(change, {photo: own for photo, own in metadata.items() if photo in kept})
        change.connection.executemany(
            f"UPDATE photos SET state = {State.FAILED}, error = ?, revision = ? "
            f"WHERE id = ? AND state != {State.GONE}",
            [(error, change.revision, photo) for photo, error in failed.items()],
        )


def save_retagged(catalog: Catalog, model: Model, photos: dict[int, Tagged]) -> None:
    with catalog.changing() as change:
        now = _pending(change.connection, list(photos))
        _save(
            change,
            model,
            {own.id: photos[own.id] for own in now if own.model and own.content == photos[own.id].content},
        )


def save_drawn(catalog: Catalog, model: Model, photo: int, content: int, pieces: list[TaggedPiece]) -> None:
    """Changes nothing where they are there already, or where the photo's other pieces aren't this model's."""
    with catalog.database.connection() as connection:
        lacking = undrawn(connection, model, photo, content, pieces)
    if lacking:
        with catalog.changing() as change:
            labels = Labels(change.connection)
            save_drawn_rows(change.connection, labels, photo, lacking)
            update_shown(change, labels, [photo])


def tagger_id(database: Database, model: Model) -> int:
    """What `photos.model` holds where this model did the tagging; 0 if it never has."""
    return database.value("SELECT id FROM models WHERE tags_key = ?", model.tags_key) or 0


def tagger_of(database: Database, tagger: int) -> tuple[str, Path]:
    """Its features' key, and its folder."""
    key, folder = database.rows("SELECT features_key, folder FROM models WHERE id = ?", tagger)[0]
    return key, Path(os.fsdecode(folder))


def _pending(connection: Connection, ids: Ids) -> list[Pending]:
    rows = connection.execute(
        f"SELECT photos.id, path, name, content, model, size, mtime_ns, inode FROM {WITH_FOLDERS} "
        f"WHERE photos.id {IN_LIST} AND state != {State.GONE}",
        (listed(ids),),
    )
    return [
        Pending(photo, folder, name, tuple(stamps), content, model)
        for photo, folder, name, content, model, *stamps in rows
    ]


def _save(change: Change, model: Model, photos: dict[int, Tagged]) -> None:
    labels, tagger = Labels(change.connection), _register(change.connection, model)
    change.connection.executemany(
        f"UPDATE photos SET state = iif(state = {State.FAILED}, {State.PRESENT}, state), error = NULL, "
        "model = ?, content = ?, width = ?, height = ?, palette = ?, predicted = ? WHERE id = ?",
        [(tagger, *own[:4], as_text(map(labels.id, own.labels)), photo) for photo, own in photos.items()],
    )
    save_found(change.connection, labels, model, {p: (own.content, own.pieces) for p, own in photos.items()})
    update_shown(change, labels, list(photos))


def _register(connection: Connection, model: Model) -> int:
    return connection.execute(
        "INSERT INTO models (tags_key, features_key, folder) VALUES (?, ?, ?) "
        "ON CONFLICT (tags_key) DO UPDATE SET folder = excluded.folder RETURNING id",
        (model.tags_key, model.features_key, os.fsencode(model.folder)),
    ).fetchall()[0][0]
