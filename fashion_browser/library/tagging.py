"""Tags photos: turns their stored features into regions with labels and colours, and saves those."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fashion_browser.garments import CLOTHES, WHOLE_BOX
from fashion_browser.imaging import palettes
from fashion_browser.imaging.colours import Colour
from fashion_browser.imaging.metadata import Metadata
from fashion_browser.inference.features import PieceFeatures
from fashion_browser.library.records import PieceRef
from fashion_browser.library.storage import photo_rows, regions
from fashion_browser.library.storage.catalog import Catalog, Change, State
from fashion_browser.library.storage.database import IN_LIST, Database, Ids, Queryable
from fashion_browser.library.storage.feature_rows import FeatureRows, PhotoFeatures, found_key
from fashion_browser.library.storage.labels import COLOUR, Label, Labels, Scores, labels_of
from fashion_browser.library.storage.photo_rows import CatalogPhoto
from fashion_browser.library.storage.regions import Region, Role
from fashion_browser.library.storage.user_edits import main_garment, match_pieces

if TYPE_CHECKING:
    from fashion_browser.inference.model import Model
    from fashion_browser.inference.tags import Kinds


class TaggedPhoto(NamedTuple):
    content_hash: int
    width: int
    height: int
    pieces_version: int  # Of the head that found its pieces, or 0 where none has looked for them.
    regions: list[Region]  # The whole, and then its pieces.


def tag_photos(model: Model, photos: dict[int, PhotoFeatures]) -> dict[int, TaggedPhoto]:
    """Tags photos, by content hash."""
    all_features = model.refine_pieces([photo.features for photo in photos.values()])
    refined = dict(zip(photos, all_features, strict=True))
    found = {
        found_key(model, content_hash, position): piece
        for content_hash, features in refined.items()
        for position, piece in enumerate(features.pieces)
    }
    all_pieces = iter(tag_pieces(model, found, Role.FOUND))
    # Where pieces were learned, a photo has its main garment's labels, so filters agree with its caption.
    by_pieces = model.card.vocabulary or model.card.finding
    wholes = {key: photo.vector for key, photo in refined.items() if not (by_pieces and photo.pieces)}
    of_wholes = dict(zip(wholes, predicted_labels(model, list(wholes.values())), strict=True))
    version, tagged = regions.pieces_version(model), {}
    for content_hash, features in refined.items():
        pieces = [next(all_pieces) for _ in features.pieces]
        if (scores := of_wholes.get(content_hash)) is None:
            main = pieces[main_garment([piece.ref for piece in pieces])]
            scores = {label: score for label, score in main.labels.items() if label.type != COLOUR}
        elif pieces:
            _share_with_pieces(model, scores, pieces)
        palette, colours = _colours(features.main.colours)
        whole = Region(Role.WHOLE, None, WHOLE_BOX, content_hash, palette, scores | colours)
        _features, width, height = photos[content_hash]
        tagged[content_hash] = TaggedPhoto(content_hash, width, height, version, [whole, *pieces])
    return tagged


def tagged_with_earlier_pieces(
    database: Database, rows: FeatureRows, model: Model, photos: dict[int, PhotoFeatures]
) -> dict[int, TaggedPhoto]:
    """Tags photos, by id, whose pieces the model is yet to look for. They keep those of an earlier head.

    That head's vectors serve this model too, if the two share a `features_key`.
    """
    with database.reading() as connection:
        earlier = regions.predicted_pieces(connection, list(photos))
        sql = (
            "SELECT photos.id, content, pieces_version * (features_key = ?) FROM photos "
            f"JOIN models ON models.id = model WHERE photos.id {IN_LIST}"
        )
        stamps = connection.rows(sql, model.features_key, photos)
    usable = (piece.key for photo, _hash, version in stamps if version for piece in earlier[photo])
    stored = rows.pieces(model, usable)
    # They go by id, since copies of one picture may have been left with different pieces.
    versions, found, with_pieces = {}, {}, {}
    for photo, _hash, version in stamps:
        keys = [piece.key for piece in earlier[photo] if piece.role == Role.FOUND]
        versions[photo] = version if stored.keys() >= set(keys) else 0
        found[photo] = keys if versions[photo] else []
        # The classes that another model found them as are positions among its categories, so they go.
        pieces = tuple(replace(stored[key], class_scores=None) for key in found[photo])
        with_pieces[photo] = photos[photo]._replace(features=replace(photos[photo].features, pieces=pieces))
    tagged = tag_photos(model, with_pieces)
    for photo, content_hash, _version in stamps:
        keyed = zip(tagged[photo].regions, [content_hash, *found[photo]], strict=False)
        drawn = {
            piece.key: replace(stored[piece.key], **piece.ref._asdict())
            for piece in earlier[photo]
            if versions[photo] and piece.role == Role.DRAWN and piece.key in stored
        }
        kept = [region._replace(key=key) for region, key in keyed] + tag_pieces(model, drawn, Role.DRAWN)
        tagged[photo] = TaggedPhoto(content_hash, *photos[photo][1:], versions[photo], kept)
    return tagged


def tag_pieces(model: Model, pieces: dict[int, PieceFeatures], role: Role) -> list[Region]:
    """Tags pieces, which are given by the keys of their stored features."""
    vectors = [piece.tag_vector for piece in pieces.values()]
    labels = predicted_labels(model, vectors, [piece.kind for piece in pieces.values()], [*pieces.values()])
    tagged = []
    for (key, piece), scores in zip(pieces.items(), labels, strict=True):
        palette, colours = _colours(piece.features.colours)
        tagged.append(Region(role, piece.kind, piece.box, key, palette, scores | colours))
    return tagged


def predicted_labels(
    model: Model,
    vectors: Sequence[np.ndarray],
    kinds: Kinds | None = None,
    pieces: Sequence[PieceFeatures] = (),
) -> list[Scores]:
    """Returns the labels that the model gives each vector, with its category first."""
    if not vectors:
        return []
    predictions, schema = model.predict(np.array(vectors), kinds, pieces), model.schema
    categories = np.zeros(predictions.categories.shape, bool)
    if schema.categories:
        categories[np.arange(len(vectors)), predictions.categories.argmax(axis=1)] = predictions.categorised
    labels = labels_of(schema)
    shown = np.hstack([categories, predictions.shown])
    percents = np.rint(100 * np.hstack([predictions.categories, predictions.attributes])[shown])
    scores: list[Scores] = [{} for _ in vectors]
    for (row, column), percent in zip(np.argwhere(shown).tolist(), percents.tolist(), strict=True):
        scores[row][labels[column]] = int(percent)
    return scores


def _share_with_pieces(model: Model, whole: Scores, pieces: list[Region]) -> None:
    """Gives the photo's labels that no piece has to the garment that they describe, for filters to find.

    That is only for a user's model, which may have learned from whole photos alone. Each replaces the
    garment's own category, or its own value of that one-of-N group.
    """
    learned = model.card.labels
    on_pieces = {label.name for piece in pieces for label in piece.labels}
    missing = {*learned.categories, *learned.attributes} - on_pieces
    if lacking := {label: score for label, score in whole.items() if label.name in missing}:
        worn = model.schema.garment_types.get(next(iter(whole)).name)
        described = max(pieces, key=lambda row: (row.kind in CLOTHES, CLOTHES.get(row.ref.kind) == worn))
        choices = [learned.categories, *(group.values for group in learned.groups if group.exclusive)]
        rivals = {name for names in choices if any(new.name in names for new in lacking) for name in names}
        for label in [old for old in described.labels if old.type != COLOUR and old.name in rivals]:
            del described.labels[label]
        described.labels.update(lacking)


@lru_cache(16_384)
def _colours(colours: tuple[Colour, ...]) -> tuple[int, Scores]:
    """Returns the packed palette, and the colour families as labels, each scored by its share."""
    families = {Label(COLOUR, name): round(100 * share) for name, share in palettes.families(colours).items()}
    return palettes.pack(colours), families


def pending_photos(catalog: Queryable, ids: Ids) -> list[CatalogPhoto]:
    """Returns the photos' rows in the order of `ids`, without those that have gone."""
    photos = {photo.id: photo for photo in photo_rows.by_ids(catalog, ids) if photo.state != State.GONE}
    return [photos[photo] for photo in ids if photo in photos]


def save_analysed(
    catalog: Catalog,
    model: Model,
    photos: dict[CatalogPhoto, TaggedPhoto],
    metadata: dict[int, Metadata],
    failed: dict[int, str],
) -> None:
    """Saves new analyses and failures, but for photos that another process has meanwhile seen change."""
    with catalog.changing() as change:
        now = {row.file_version for row in pending_photos(change.connection, [row.id for row in photos])}
        kept = {row.id: tagged for row, tagged in photos.items() if row.file_version in now}
        _save(change, model, kept)
        photo_rows.set_metadata(change, {photo: metadata[photo] for photo in metadata if photo in kept})
        change.connection.executemany(
            f"UPDATE photos SET state = {State.FAILED}, error = ?, revision = ? "
            f"WHERE id = ? AND state != {State.GONE}",
            [(error, change.revision, photo) for photo, error in failed.items()],
        )


def save_retagged(catalog: Catalog, model: Model, photos: dict[int, TaggedPhoto]) -> None:
    """Saves new labels for the photos, by id, whose files are still the ones that were analysed."""
    with catalog.changing() as change:
        now = pending_photos(change.connection, sorted(photos))
        same = [row.id for row in now if row.model_id and row.analysed_hash == photos[row.id].content_hash]
        _save(change, model, {photo: photos[photo] for photo in same})


def _save(change: Change, model: Model, photos: dict[int, TaggedPhoto]) -> None:
    connection, labels = change.connection, Labels(change.connection)
    sql = (
        "INSERT INTO models (tags_key, features_key, folder) VALUES (?, ?, ?) "
        "ON CONFLICT (tags_key) DO UPDATE SET folder = excluded.folder RETURNING id"
    )
    model_id = connection.value(sql, model.tags_key, model.features_key, os.fsencode(model.folder))
    connection.executemany(
        f"UPDATE photos SET state = iif(state = {State.FAILED}, {State.PRESENT}, state), error = NULL, "
        "model = ?, content = ?, width = ?, height = ?, pieces_version = ? WHERE id = ?",
        [(model_id, *tagged[:-1], photo) for photo, tagged in photos.items()],
    )
    # A saved search names its piece by kind, or by position where there are two of that kind.
    sql = (
        f"SELECT id, photo, json_extract(query, '$.piece') FROM saved_searches WHERE photo {IN_LIST} "
        "AND iif(json_valid(query), json_extract(query, '$.piece'), NULL) IS NOT NULL"
    )
    searches = [
        (search, photo, choice, regions.shown_pieces(connection, labels, photo))
        for search, photo, choice in connection.rows(sql, photos)
    ]
    regions.save_predicted(connection, labels, {photo: tagged.regions for photo, tagged in photos.items()})
    regions.update_shown(change, list(photos))
    for search, photo, choice, before in searches:
        followed = _follow_piece(choice, before, regions.shown_pieces(connection, labels, photo))
        if followed != choice:
            sql = "UPDATE saved_searches SET query = json_set(query, '$.piece', ?) WHERE id = ?"
            connection.run(sql, followed, search)


def _follow_piece(choice: int | str, before: list[PieceRef], after: list[PieceRef]) -> int | str:
    """Returns the kind or position that names, among a photo's new pieces, the one that was chosen before."""
    meant = next((piece for position, piece in enumerate(before) if choice in (position, piece.kind)), None)
    if meant is None or not after:
        return choice
    if (position := match_pieces(after, [meant])[meant]) is None:
        return meant.kind
    kind = after[position].kind
    return position if any(piece.kind == kind for piece in after[:position]) else kind
