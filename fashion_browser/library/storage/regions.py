"""Regions, the one record of what is tagged and searched: a whole photo, a found piece or a drawn box.

A region's row holds what the model gave. A person's edits are in other tables, and name a piece by its kind
and box, which outlast any analysis. `update_shown` alone applies them to the rows, in the columns
`position` and `shown`, so everything else only reads.
"""

from __future__ import annotations

import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

from fashion_browser.arrays import chunks
from fashion_browser.garments import PIECE_KINDS, WHOLE_BOX, Box, label_key
from fashion_browser.library.records import Correction, PieceRef
from fashion_browser.library.storage import user_edits
from fashion_browser.library.storage.catalog import Catalog, Change
from fashion_browser.library.storage.database import IN_LIST, Connection, Ids, Queryable
from fashion_browser.library.storage.labels import (
    CATEGORY,
    FROM_FILE,
    ON_GARMENTS,
    Label,
    Labels,
    Overrides,
    OverridesById,
    Scores,
    as_ids,
    as_text,
    leaf_key,
)
from fashion_browser.library.storage.user_edits import EditedPiece, UserEdits

if TYPE_CHECKING:
    from fashion_browser.inference.model import Model

SHOWN_LABELS = "coalesce(shown, predicted)"  # SQL. `shown` is NULL where a region shows what was predicted.
NO_KIND = -1  # A whole photo's, where kinds are stored as positions in PIECE_KINDS.

_TAUGHT_SCORE = 50  # A taught tag is only known to be more likely than not.
_EDGE_STEPS = 2**15 - 1  # So that a box's four edges fit one integer.
_UPDATED_AT_ONCE = 5000


class Role(IntEnum):
    WHOLE = 0
    FOUND = 1  # By the model.
    DRAWN = 2  # Added, renamed or redrawn by a person.


class Region(NamedTuple):
    role: Role
    kind: str | None  # None for a whole photo.
    box: Box  # In shares of the photo's width and height.
    key: int  # Names its stored vector, or is 0 until it has one. A whole photo's is its content hash.
    palette: int  # Its colours, as `palettes.pack` packs them.
    labels: Scores
    id: int = 0  # 0 until it is stored.

    @property
    def ref(self) -> PieceRef:
        return PieceRef(self.kind or "", self.box)

    @property
    def category(self) -> str | None:
        return next((label.name for label in self.labels if label.type == CATEGORY), None)


BLANK_WHOLE = Region(Role.WHOLE, None, WHOLE_BOX, 0, 0, {})


def pieces_version(model: Model) -> int:
    """Returns the model's `pieces_key` as the small number that photos are stamped with, or 0 for none."""
    return zlib.crc32(model.pieces_key.encode()) >> 1 | 1 if model.pieces_key else 0


def kind_number(kind: str | None) -> int:
    return PIECE_KINDS.index(kind) if kind else NO_KIND


def shown_regions(connection: Connection, labels: Labels, ids: Ids) -> dict[int, list[Region]]:
    """Returns each photo's regions as a person left them: the whole, then the pieces by prominence."""
    where = f"photo {IN_LIST} AND position IS NOT NULL ORDER BY photo, position"
    return _read(connection, labels, SHOWN_LABELS, where, ids)


def shown_pieces(connection: Connection, labels: Labels, photo: int) -> list[PieceRef]:
    return [region.ref for region in shown_regions(connection, labels, [photo])[photo][1:]]


def predicted_pieces(connection: Connection, ids: Ids) -> dict[int, list[Region]]:
    """Returns each photo's pieces, unlabelled: those found, in order, and those drawn and analysed."""
    where = f"photo {IN_LIST} AND role != {Role.WHOLE} AND NOT pending ORDER BY photo, role, number"
    return _read(connection, Labels(connection), "''", where, ids)


def save_predicted(connection: Connection, labels: Labels, photos: dict[int, list[Region]]) -> None:
    """Replaces each photo's regions by the whole and the pieces that a model gave. Then call `update_shown`.

    Rows keep their ids, so that new labels on the same vectors leave the search indexes as they are.
    """
    connection.executemany(
        f"DELETE FROM regions WHERE photo = ? AND (role = {Role.DRAWN} OR number >= ?)",
        [(photo, sum(region.role != Role.DRAWN for region in regions)) for photo, regions in photos.items()],
    )
    connection.executemany(
        f"{_INSERT} ON CONFLICT DO UPDATE SET (kind, box, key, palette, predicted) = "
        "(excluded.kind, excluded.box, excluded.key, excluded.palette, excluded.predicted)",
        [
            _row(labels, photo, number, region)
            for photo, regions in photos.items()
            for number, region in enumerate(regions)
        ],
    )


def save_drawn(catalog: Catalog, photo: int, analysed_as: tuple[int, int], regions: Iterable[Region]) -> None:
    """Gives a photo's drawn regions, which are pending until then, their vectors' keys, colours and labels.

    It changes nothing unless the photo's content hash and pieces' version are still `analysed_as`.
    """
    sql = (
        "SELECT kind, box, regions.id FROM regions JOIN photos ON photos.id = photo "
        "WHERE photo = ? AND pending AND (content, pieces_version) = (?, ?)"
    )
    analysed = {(kind_number(region.kind), _pack_box(region.box)): region for region in regions}
    if not any(row[:2] in analysed for row in catalog.database.rows(sql, photo, *analysed_as)):
        return
    with catalog.changing() as change:
        connection, labels = change.connection, Labels(change.connection)
        for kind, box, region_id in connection.rows(sql, photo, *analysed_as):
            if region := analysed.get((kind, box)):
                connection.execute(
                    "UPDATE regions SET key = ?, palette = ?, predicted = ?, pending = 0 WHERE id = ?",
                    (region.key, region.palette, as_text(labels.encode(region.labels)), region_id),
                )
        update_shown(change, [photo])


# A person's edits, as they are stored.


def corrections_of(catalog: Queryable, ids: Ids) -> dict[int, list[Correction]]:
    """Returns each photo's corrections, oldest first."""
    corrections = defaultdict(list)
    sql = f"SELECT photo, old, new FROM piece_corrections WHERE photo {IN_LIST} ORDER BY photo, made"
    for photo, old, new in catalog.rows(sql, ids):
        corrections[photo].append(Correction(old and restored_piece(old), new and restored_piece(new)))
    return corrections


def photo_overrides(connection: Connection, ids: Ids) -> dict[int, OverridesById]:
    """Returns the labels that the user has added to or removed from each photo."""
    overrides: dict[int, OverridesById] = defaultdict(dict)
    sql = f"SELECT photo, label, present FROM user_tags WHERE photo {IN_LIST}"
    for photo, label, present in connection.run(sql, ids):
        overrides[photo][label] = bool(present)
    return overrides


def piece_overrides(connection: Connection, ids: Ids) -> dict[int, dict[PieceRef, OverridesById]]:
    """Returns the labels that the user has added to or removed from each photo's pieces."""
    overrides: dict[int, dict[PieceRef, OverridesById]] = defaultdict(dict)
    sql = f"SELECT photo, piece, label, present FROM piece_labels WHERE photo {IN_LIST}"
    for photo, piece, label, present in connection.run(sql, ids):
        overrides[photo].setdefault(restored_piece(piece), {})[label] = bool(present)
    return overrides


def edits_of(connection: Connection, labels: Labels, ids: Ids) -> dict[int, UserEdits]:
    """Returns the edits of those of the photos that have any."""
    on_photos, on_pieces = photo_overrides(connection, ids), piece_overrides(connection, ids)
    corrections = corrections_of(connection, ids)
    return {
        photo: UserEdits(
            corrections[photo],
            labels.by_label(on_photos[photo]),
            {ref: labels.by_label(overrides) for ref, overrides in on_pieces[photo].items()},
        )
        for photo in {*on_photos, *on_pieces, *corrections}
    }


def stored_piece(piece: PieceRef | None) -> str | None:
    return json.dumps([piece.kind, *map(float, piece.box)]) if piece else None


def restored_piece(text: str) -> PieceRef:
    kind, *edges = json.loads(text)
    return PieceRef(kind, Box(*edges))


# The one writer of what is shown.


def update_shown(change: Change, ids: Ids) -> None:
    """Applies the person's edits, keywords and taught tags to these photos' regions.

    Call it after any change to a photo's predictions or metadata, or to the edits of it.
    """
    for batch in chunks(ids, _UPDATED_AT_ONCE):
        _reset_shown(change, batch)
        _apply_edits(change.connection, batch)


def _reset_shown(change: Change, ids: Ids) -> None:
    """Shows what the model gave, which is nothing once the file has changed."""
    unanalysed = f"photo IN (SELECT id FROM photos WHERE id {IN_LIST} AND model = 0)"
    for sql in (
        f"UPDATE photos SET revision = {change.revision}, pieces_version = pieces_version * (model != 0), "
        "stars = coalesce((SELECT stars FROM user_stars WHERE photo = photos.id), file_stars) "
        f"WHERE id {IN_LIST}",
        f"DELETE FROM regions WHERE {unanalysed} AND role != {Role.WHOLE}",
        f"UPDATE regions SET key = 0, palette = 0, predicted = '' WHERE {unanalysed}",
        f"UPDATE regions SET shown = NULL, position = iif(role = {Role.DRAWN}, NULL, number) "
        f"WHERE photo {IN_LIST} AND (shown IS NOT NULL OR position IS NOT number)",
    ):
        change.connection.run(sql, ids)


def _apply_edits(connection: Connection, ids: Ids) -> None:
    labels = Labels(connection)
    all_edits = edits_of(connection, labels, ids)
    taught = set(connection.column("SELECT label FROM taught_tags"))
    sql = (
        f"SELECT id, pieces_version, guessed, keywords FROM photos WHERE id {IN_LIST} "
        f"AND (guessed != '' OR keywords != '' OR id {IN_LIST})"
    )
    photos = connection.rows(sql, ids, all_edits)
    # Tags concern only the whole photo, so most photos' pieces needn't be read.
    with_pieces = [photo for photo, edits in all_edits.items() if edits.concerns_pieces]
    where = f"photo {IN_LIST} AND (role = {Role.WHOLE} OR photo {IN_LIST}) ORDER BY photo, role, number"
    stored = _read(connection, labels, "predicted", where, [row[0] for row in photos], with_pieces)
    hidden, shown = [], []
    for photo, version, guessed, keywords in photos:
        edits = all_edits.get(photo) or UserEdits((), {}, {})
        whole, *rows = stored[photo] or [_insert(connection, labels, photo, BLANK_WHOLE)]
        scores, overrides, pieces = whole.labels, edits.on_photo, []
        if version and edits.concerns_pieces:
            hidden += [(row.id,) for row in rows]
            found = [row.ref for row in rows if row.role == Role.FOUND]
            edited = user_edits.edited_pieces(found, edits)
            for piece in edited:
                row = _row_of(connection, labels, photo, rows, piece)
                pieces.append(row._replace(labels=piece.labels(row.labels)))
            scores = _follow_main_garment(scores, found, pieces)
            overrides = user_edits.whole_photo_overrides(edited, edits)
        scores = scores | {labels.by_id[tag]: _TAUGHT_SCORE for tag in as_ids(guessed) if tag in taught}
        scores |= _standing_keywords([labels.by_id[tag] for tag in as_ids(keywords)], edits.on_photo)
        whole = whole._replace(labels=user_edits.apply_overrides(scores, overrides))
        for position, region in enumerate([whole, *pieces]):
            shown.append((position, as_text(labels.encode(region.labels)), region.id))
    connection.executemany("UPDATE regions SET position = NULL WHERE id = ?", hidden)
    connection.executemany("UPDATE regions SET position = ?, shown = ? WHERE id = ?", shown)


def _standing_keywords(keywords: Iterable[Label], overrides: Overrides) -> Scores:
    """Returns a file's keywords without those that the person has added or removed here.

    An exported sidecar repeats their categories and attributes. A removed keyword stays removed when a
    namesake changes its tag from "Coral" to "Colour › Coral".
    """
    if overrides:
        removed = {label.name for label, present in overrides.items() if not present}
        names = {label_key(label.name) for label in overrides} | set(map(leaf_key, removed))
        leaves = set(map(label_key, removed))
        keywords = (tag for tag in keywords if label_key(tag.name) not in names)
        keywords = (tag for tag in keywords if leaf_key(tag.name) not in leaves)
    return dict.fromkeys(keywords, FROM_FILE)


def _row_of(
    connection: Connection, labels: Labels, photo: int, rows: list[Region], piece: EditedPiece
) -> Region:
    """Returns a piece's row, after adding one if it is newly drawn, or has another kind or box.

    A new row is pending: until it has been analysed, it has the vector and labels of the piece that it was.
    """
    kind, box = piece.ref
    origin = BLANK_WHOLE if piece.origin is None else rows[piece.origin]
    if origin.kind == kind and user_edits.keeps_features(origin.ref, piece.ref):
        return origin
    for row in rows:
        if (row.role, row.kind, _pack_box(row.box)) == (Role.DRAWN, kind, _pack_box(box)):
            return row
    return _insert(connection, labels, photo, origin._replace(role=Role.DRAWN, kind=kind, box=box))


def _follow_main_garment(whole: Scores, found: Sequence[PieceRef], pieces: Sequence[Region]) -> Scores:
    """Returns the whole's labels, with those of its main garment if a person has made that another."""
    if not pieces:
        return whole
    main = pieces[user_edits.main_garment([piece.ref for piece in pieces])]
    if main.role == Role.FOUND and main.ref == found[user_edits.main_garment(found)]:
        return whole
    of_garment = {label: score for label, score in main.labels.items() if label.type in ON_GARMENTS}
    return of_garment | {label: score for label, score in whole.items() if label.type not in ON_GARMENTS}


# Rows.

# `number` is 0 for the whole and counts a photo's pieces from 1. `position` is the same, after corrections.
_INSERT = (
    "INSERT INTO regions (photo, role, number, position, pending, kind, box, key, palette, predicted) "
    "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
)


def _row(labels: Labels, photo: int, number: int, region: Region, *, pending: bool = False) -> tuple:
    return (
        *(photo, region.role, number, None if region.role == Role.DRAWN else number, pending),
        *(kind_number(region.kind), _pack_box(region.box), region.key, region.palette),
        as_text(labels.encode(region.labels)),
    )


def _insert(connection: Connection, labels: Labels, photo: int, region: Region) -> Region:
    number = connection.value("SELECT coalesce(max(number) + 1, 0) FROM regions WHERE photo = ?", photo)
    row = _row(labels, photo, number, region, pending=region.role == Role.DRAWN)
    return region._replace(id=connection.execute(_INSERT, row).lastrowid or 0)


def _read(
    connection: Connection, labels: Labels, labels_sql: str, where: str, *photos: Ids
) -> dict[int, list[Region]]:
    regions = defaultdict(list)
    sql = f"SELECT id, photo, role, kind, box, key, palette, {labels_sql} FROM regions WHERE {where}"
    for region_id, photo, role, kind, box, key, palette, codes in connection.run(sql, *photos):
        kind, scores = None if kind == NO_KIND else PIECE_KINDS[kind], labels.decode(as_ids(codes))
        regions[photo].append(Region(Role(role), kind, _unpack_box(box), key, palette, scores, region_id))
    return regions


def _pack_box(box: Box) -> int:
    return sum(round(min(max(edge, 0), 1) * _EDGE_STEPS) << 15 * side for side, edge in enumerate(box))


def _unpack_box(packed: int) -> Box:
    return Box(*((packed >> 15 * side & _EDGE_STEPS) / _EDGE_STEPS for side in range(4)))
