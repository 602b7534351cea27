"""Writes what a model made of each photo into the catalog."""

import os
from pathlib import Path
from typing import NamedTuple

from fashion_browser.imaging.metadata.read import Metadata
from fashion_browser.inference.model import Model
from fashion_browser.library.storage.catalog import WITH_FOLDERS, Catalog, Change, State
from fashion_browser.library.storage.database import IN_LIST, Connection, Database, Ids, listed
from fashion_browser.library.storage.photos import piece_rows
from fashion_browser.library.storage.photos.labels import Label, Labels, as_text, update_shown
from fashion_browser.library.storage.photos.photo_rows import set_metadata
from fashion_browser.library.storage.photos.piece_rows import TaggedPiece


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
        lacking = piece_rows.undrawn(connection, model, photo, content, pieces)
    if lacking:
        with catalog.changing() as change:
            labels = Labels(change.connection)
            piece_rows.save_drawn(change.connection, labels, photo, lacking)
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
    piece_rows.save_found(
        change.connection, labels, model, {p: (own.content, own.pieces) for p, own in photos.items()}
    )
    update_shown(change, labels, list(photos))


def _register(connection: Connection, model: Model) -> int:
    return connection.execute(
        "INSERT INTO models (tags_key, features_key, folder) VALUES (?, ?, ?) "
        "ON CONFLICT (tags_key) DO UPDATE SET folder = excluded.folder RETURNING id",
        (model.tags_key, model.features_key, os.fsencode(model.folder)),
    ).fetchall()[0][0]
