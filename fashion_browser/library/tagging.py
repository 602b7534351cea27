"""Tags photos: turns their stored features into regions with labels and colours, and saves those."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fashion_browser.garments import CLOTHES
from fashion_browser.imaging.colours import Colour
from fashion_browser.imaging.metadata.read import Metadata
from fashion_browser.inference.features import PieceFeatures
from fashion_browser.library.listing import swatches
from fashion_browser.library.storage.catalog import WITH_FOLDERS, Catalog, Change, State
from fashion_browser.library.storage.database import IN_LIST, Connection, Database, Ids, listed
from fashion_browser.library.storage.feature_rows import FeatureRows, PhotoFeatures, found_key
from fashion_browser.library.storage.labels import (
    COLOUR,
    Label,
    Labels,
    Scores,
    labels_of,
)
from fashion_browser.library.storage.metadata_rows import set_metadata
from fashion_browser.library.storage.regions import (
    WHOLE_BOX,
    Region,
    Role,
    pieces_version,
    predicted_pieces,
    save_predicted,
    searches_following,
    update_shown,
)
from fashion_browser.library.storage.verdicts import main_garment

if TYPE_CHECKING:
    from fashion_browser.inference.model import Model
    from fashion_browser.inference.tags import Kinds


class TaggedPhoto(NamedTuple):
    content_hash: int
    width: int
    height: int
    pieces_version: int  # Of the head that found its pieces, or 0 where none has looked for them.
    regions: list[Region]  # The whole, and then its pieces.


def tagged_photos(model: Model, photos: dict[int, PhotoFeatures]) -> dict[int, TaggedPhoto]:
    """Tags photos, by content hash."""
    identified = dict(
        zip(photos, model.identified([photo.features for photo in photos.values()]), strict=True)
    )
    found = {
        found_key(model, content_hash, position): piece
        for content_hash, features in identified.items()
        for position, piece in enumerate(features.pieces)
    }
    all_pieces = iter(tagged_pieces(model, found, Role.FOUND))
    # Where pieces were learned, a photo has its main garment's labels, so filters agree with its caption.
    by_pieces = model.card.vocabulary or model.card.finding
    judged_whole = {x: photo.vector for x, photo in identified.items() if not (by_pieces and photo.pieces)}
    of_wholes = dict(zip(judged_whole, predicted_labels(model, list(judged_whole.values())), strict=True))
    version, tagged = pieces_version(model), {}
    for content_hash, features in identified.items():
        pieces = [next(all_pieces) for _ in features.pieces]
        if (scores := of_wholes.get(content_hash)) is None:
            main = pieces[main_garment([piece.ref for piece in pieces])]
            scores = {label: score for label, score in main.labels.items() if label.kind != COLOUR}
        elif pieces:
            _share_with_pieces(model, scores, pieces)
        palette, colours = _colours(features.main.colours)
        whole = Region(Role.WHOLE, None, WHOLE_BOX, content_hash, palette, scores | colours)
        _features, width, height = photos[content_hash]
        tagged[content_hash] = TaggedPhoto(content_hash, width, height, version, [whole, *pieces])
    return tagged


def with_earlier_pieces(
    database: Database, rows: FeatureRows, model: Model, photos: dict[int, PhotoFeatures]
) -> dict[int, TaggedPhoto]:
    """Tags photos, by id, whose pieces the model is yet to look for. They keep those of an earlier head.

    That head's vectors serve this model too, if the two share a `features_key`.
    """
    with database.reading() as connection:
        earlier = predicted_pieces(connection, list(photos))
        stamps = connection.execute(
            "SELECT photos.id, content, pieces_version * (features_key = ?) FROM photos "
            f"JOIN models ON models.id = model WHERE photos.id {IN_LIST}",
            (model.features_key, listed(photos)),
        ).fetchall()
    stored = rows.drawn(model, [x.key for photo, _hash, version in stamps if version for x in earlier[photo]])
    versions, found = {}, {}
    for photo, _hash, version in stamps:
        keys = [piece.key for piece in earlier[photo] if piece.role == Role.FOUND]
        versions[photo] = version if stored.keys() >= set(keys) else 0
        found[photo] = keys if versions[photo] else []
    # They go by id, since copies of one picture may have been left with different pieces.
    tagged = tagged_photos(
        model, {x: _with_pieces(photos[x], [stored[key] for key in found[x]]) for x in found}
    )
    for photo, content_hash, _version in stamps:
        keyed = zip(tagged[photo].regions, [content_hash, *found[photo]], strict=False)
        regions = [region._replace(key=key) for region, key in keyed]
        drawn = [x for x in earlier[photo] if versions[photo] and x.role == Role.DRAWN and x.key in stored]
        pieces = {x.key: replace(stored[x.key], **x.ref._asdict()) for x in drawn}
        regions += tagged_pieces(model, pieces, Role.DRAWN)
        tagged[photo] = TaggedPhoto(content_hash, *photos[photo][1:], versions[photo], regions)
    return tagged


def _with_pieces(photo: PhotoFeatures, pieces: Sequence[PieceFeatures]) -> PhotoFeatures:
    """The classes that another model found them as are positions among its categories, so they go."""
    unnamed = tuple(replace(piece, classes=None) for piece in pieces)
    return photo._replace(features=replace(photo.features, pieces=unnamed))


def tagged_pieces(model: Model, pieces: dict[int, PieceFeatures], role: Role) -> list[Region]:
    """Tags pieces, which are given by the keys of their stored features."""
    vectors, kinds = (
        [piece.tag_vector for piece in pieces.values()],
        [piece.kind for piece in pieces.values()],
    )
    labels = predicted_labels(model, vectors, kinds, [*pieces.values()])
    regions = []
    for (key, piece), scores in zip(pieces.items(), labels, strict=True):
        palette, colours = _colours(piece.features.colours)
        regions.append(Region(role, piece.kind, piece.box, key, palette, scores | colours))
    return regions


def predicted_labels(
    model: Model,
    vectors: Sequence[np.ndarray],
    kinds: Kinds | None = None,
    pieces: Sequence[PieceFeatures] = (),
) -> list[Scores]:
    """Returns the labels that hold for each, with its category first."""
    if not vectors:
        return []
    predictions, schema = model.predict(np.array(vectors), kinds, pieces), model.schema
    categories = np.zeros(predictions.categories.shape, bool)
    if schema.categories:
        categories[np.arange(len(vectors)), predictions.categories.argmax(axis=1)] = predictions.categorised
    labels = labels_of(schema)
    holding = np.hstack([categories, predictions.shown])
    percents = np.rint(100 * np.hstack([predictions.categories, predictions.attributes])[holding])
    scores: list[Scores] = [{} for _ in vectors]
    for (row, column), percent in zip(np.argwhere(holding).tolist(), percents.tolist(), strict=True):
        scores[row][labels[column]] = int(percent)
    return scores


def _share_with_pieces(model: Model, whole: Scores, pieces: list[Region]) -> None:
    """Gives the photo's labels that no piece has to the garment that they describe, for filters to find.

    That is only for a user's model, which may have learned from whole photos alone. Each replaces the
    garment's own category, or its own value of that one-of-N group.
    """
    learned = model.card.labels
    missing = {*learned.categories, *learned.attributes} - {x.name for piece in pieces for x in piece.labels}
    if lacking := {label: score for label, score in whole.items() if label.name in missing}:
        garment_type = model.schema.garment_types.get(next(iter(whole)).name)
        described = max(pieces, key=lambda x: (x.kind in CLOTHES, CLOTHES.get(x.kind or "") == garment_type))
        choices = [learned.categories, *(group.values for group in learned.groups if group.exclusive)]
        rivals = {name for names in choices if any(x.name in names for x in lacking) for name in names}
        for label in [x for x in described.labels if x.kind != COLOUR and x.name in rivals]:
            del described.labels[label]
        described.labels.update(lacking)


@lru_cache(16_384)
def _colours(colours: tuple[Colour, ...]) -> tuple[int, Scores]:
    """Returns the packed palette, and the colour families as labels, each scored by its share."""
    families = swatches.families(colours)
    return swatches.pack(colours), {
        Label(COLOUR, name): round(100 * share) for name, share in families.items()
    }


class PendingPhoto(NamedTuple):
    """A photo's row, as it was when its analysis began."""

    id: int
    folder: bytes
    name: bytes
    stamps: tuple[int, ...]  # They differ once a scan has seen another file there.
    content_hash: int  # What it was when last analysed, or 0 for a new photo.
    tagger: int


def pending_photos(database: Database, ids: Ids) -> list[PendingPhoto]:
    """Returns the photos in the order of `ids`, without those that have gone."""
    with database.connection() as connection:
        photos = _read_photos(connection, ids)
    return [photos[photo] for photo in ids if photo in photos]


def save_analysed(
    catalog: Catalog,
    model: Model,
    photos: dict[PendingPhoto, TaggedPhoto],
    metadata: dict[int, Metadata],
    failed: dict[int, str],
) -> None:
    """Saves new analyses and failures, but for photos that another process has meanwhile seen change."""
    with catalog.changing() as change:
        now = _read_photos(change.connection, [photo.id for photo in photos])
        kept = {
            before.id: tagged
            for before, tagged in photos.items()
            if before.id in now and now[before.id].stamps == before.stamps
        }
        _save(change, model, kept)
        set_metadata(change, {photo: metadata[photo] for photo in metadata if photo in kept})
        change.connection.executemany(
            f"UPDATE photos SET state = {State.FAILED}, error = ?, revision = ? "
            f"WHERE id = ? AND state != {State.GONE}",
            [(error, change.revision, photo) for photo, error in failed.items()],
        )


def save_retagged(catalog: Catalog, model: Model, photos: dict[int, TaggedPhoto]) -> None:
    """Saves new labels for the photos, by id, whose files are still the ones that were analysed."""
    with catalog.changing() as change:
        now = _read_photos(change.connection, list(photos)).values()
        same = [row.id for row in now if row.tagger and row.content_hash == photos[row.id].content_hash]
        _save(change, model, {photo: photos[photo] for photo in same})


def tagger_id(database: Database, model: Model) -> int:
    """Returns what `photos.model` holds where this model did the tagging, or 0 if it never has."""
    return database.value("SELECT id FROM models WHERE tags_key = ?", model.tags_key) or 0


def tagger_of(database: Database, tagger: int) -> tuple[str, Path]:
    """Returns the `features_key` and the folder of the model with this id."""
    key, folder = database.rows("SELECT features_key, folder FROM models WHERE id = ?", tagger)[0]
    return key, Path(os.fsdecode(folder))


def _read_photos(connection: Connection, ids: Ids) -> dict[int, PendingPhoto]:
    rows = connection.execute(
        f"SELECT photos.id, path, name, content, model, size, mtime_ns, inode FROM {WITH_FOLDERS} "
        f"WHERE photos.id {IN_LIST} AND state != {State.GONE}",
        (listed(ids),),
    )
    return {
        photo: PendingPhoto(photo, folder, name, tuple(stamps), content_hash, tagger)
        for photo, folder, name, content_hash, tagger, *stamps in rows
    }


def _save(change: Change, model: Model, photos: dict[int, TaggedPhoto]) -> None:
    connection, labels = change.connection, Labels(change.connection)
    ((tagger,),) = connection.execute(
        "INSERT INTO models (tags_key, features_key, folder) VALUES (?, ?, ?) "
        "ON CONFLICT (tags_key) DO UPDATE SET folder = excluded.folder RETURNING id",
        (model.tags_key, model.features_key, os.fsencode(model.folder)),
    )
    connection.executemany(
        f"UPDATE photos SET state = iif(state = {State.FAILED}, {State.PRESENT}, state), error = NULL, "
        "model = ?, content = ?, width = ?, height = ?, pieces_version = ? WHERE id = ?",
        [(tagger, *tagged[:-1], photo) for photo, tagged in photos.items()],
    )
    with searches_following(connection, labels, list(photos)):
        save_predicted(connection, labels, {photo: tagged.regions for photo, tagged in photos.items()})
        update_shown(change, labels, list(photos))
