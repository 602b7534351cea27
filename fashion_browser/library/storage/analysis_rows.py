"""Writes what a model made of each photo into the catalog."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fashion_browser.inference.model import Model
from fashion_browser.library.storage.catalog import WITH_FOLDERS, Catalog, State
from fashion_browser.library.storage.database import IN_LIST, Connection, Database, Ids, listed
from fashion_browser.library.storage.labels import COLOUR, Label, Labels, as_ids, as_text, update_shown
from fashion_browser.library.storage.photo_rows import keyword_labels


class Pending(NamedTuple):
    id: int
    folder: bytes
    name: bytes
    mtime_ns: int
    content: int  # What it was when last analysed; 0 for a new photo.
    model: int


class Tagged(NamedTuple):
    id: int
    mtime_ns: int  # As the catalog had it when the work began.
    content: int
    width: int
    height: int
    palette: int
    labels: list[Label]
    keywords: list[str]


def pending_photos(database: Database, ids: Ids) -> list[Pending]:
    """In the order of `ids`, without those that have gone."""
    rows = database.rows(
        f"SELECT photos.id, path, name, mtime_ns, content, model FROM {WITH_FOLDERS} "
        f"WHERE photos.id {IN_LIST} AND state != {State.GONE}",
        listed(ids),
    )
    found = {row[0]: Pending(*row) for row in rows}
    return [found[photo] for photo in ids if photo in found]


def save_tagged(catalog: Catalog, model: Model, photos: Sequence[Tagged], failed: dict[int, str]) -> None:
    """A photo that another process has meanwhile seen change, or go, is left as that process put it."""
    with catalog.changing() as change:
        labels, tagger = Labels(change.connection), _register(change.connection, model)
        change.connection.executemany(
            f"UPDATE photos SET state = iif(state = {State.FAILED}, {State.PRESENT}, state), "
            "error = NULL, model = ?, content = ?, width = ?, height = ?, palette = ?, predicted = ?, "
            "keywords = ? WHERE id = ? AND mtime_ns = ?",
            [
                (
                    *(tagger, photo.content, photo.width, photo.height, photo.palette),
                    as_text(map(labels.id, photo.labels)),
                    *(keyword_labels(labels, photo.keywords), photo.id, photo.mtime_ns),
                )
                for photo in photos
            ],
        )
        change.connection.executemany(
            f"UPDATE photos SET state = {State.FAILED}, error = ?, revision = ? "
            f"WHERE id = ? AND state != {State.GONE}",
            [(error, change.revision, photo) for photo, error in failed.items()],
        )
        update_shown(change, labels, [photo.id for photo in photos])


def save_retagged(catalog: Catalog, model: Model, photos: dict[int, tuple[int, list[Label]]]) -> None:
    """By id: the content that was tagged, and its labels. The photos keep their colours."""
    with catalog.changing() as change:
        labels, tagger = Labels(change.connection), _register(change.connection, model)
        colours = {label for label, (kind, _) in labels.by_id.items() if kind == COLOUR}
        sql = f"SELECT id, predicted FROM photos WHERE id {IN_LIST}"
        before = dict(change.connection.execute(sql, (listed(photos),)))
        change.connection.executemany(
            "UPDATE photos SET model = ?, predicted = ? WHERE id = ? AND content = ? AND model != 0",
            [
                (
                    tagger,
                    as_text([*map(labels.id, own), *colours.intersection(as_ids(before[photo]))]),
                    photo,
                    content,
                )
                for photo, (content, own) in photos.items()
            ],
        )
        update_shown(change, labels, list(photos))


def tagger_id(database: Database, model: Model) -> int:
    """What `photos.model` holds where this model did the tagging; 0 if it never has."""
    return database.value("SELECT id FROM models WHERE tags_key = ?", model.tags_key) or 0


def tagger_of(database: Database, tagger: int) -> tuple[str, Path]:
    """Its features' key, and its folder."""
    key, folder = database.rows("SELECT features_key, folder FROM models WHERE id = ?", tagger)[0]
    return key, Path(os.fsdecode(folder))


def _register(connection: Connection, model: Model) -> int:
    return connection.execute(
        "INSERT INTO models (tags_key, features_key, folder) VALUES (?, ?, ?) "
        "ON CONFLICT (tags_key) DO UPDATE SET folder = excluded.folder RETURNING id",
        (model.tags_key, model.features_key, os.fsencode(model.folder)),
    ).fetchall()[0][0]
