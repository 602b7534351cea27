"""Regions, the one record of what is tagged and searched: a whole photo, a found piece or a drawn box.

A region's row holds what the model gave. A person's work is in other tables, and names a piece by its kind
and box, which outlast any analysis. `update_shown` alone applies that work to the rows, in the columns
`position` and `shown`, so everything else only reads.
"""

from __future__ import annotations

import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

from fashion_browser.datasets.values import label_key
from fashion_browser.garments import PIECE_KINDS, Box
from fashion_browser.library.records import Correction, PieceRef
from fashion_browser.library.storage import verdicts
from fashion_browser.library.storage.catalog import Catalog, Change
from fashion_browser.library.storage.database import IN_LIST, Connection, Ids, chunks, listed
from fashion_browser.library.storage.labels import (
    CATEGORY,
    FROM_FILE,
    Label,
    Labels,
    Scores,
    Verdicts,
    as_ids,
    as_text,
    leaf_key,
    verdicts_of,
)
from fashion_browser.library.storage.verdicts import ON_GARMENTS, ShownPiece, Work

if TYPE_CHECKING:
    from fashion_browser.inference.model import Model

WHOLE_BOX = Box(0, 0, 1, 1)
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
    palette: int  # Its colours, as `swatches` packs them.
    labels: Scores
    id: int = 0  # 0 until it is stored.

    @property
    def ref(self) -> PieceRef:
        return PieceRef(self.kind or "", self.box)

    @property
    def category(self) -> str | None:
        return next((name for kind, name in self.labels if kind == CATEGORY), None)


BLANK_WHOLE = Region(Role.WHOLE, None, WHOLE_BOX, 0, 0, {})


def pieces_version(model: Model) -> int:
    """Returns the model's `pieces_key` as the small number that photos are stamped with, or 0 for none."""
    return zlib.crc32(model.pieces_key.encode()) >> 1 | 1 if model.pieces_key else 0


def kind_number(kind: str | None) -> int:
    return PIECE_KINDS.index(kind) if kind else NO_KIND


def shown_regions(connection: Connection, labels: Labels, ids: Ids) -> dict[int, list[Region]]:
    """Returns each photo's regions as a person left them: the whole, then the pieces by prominence."""
    where = f"photo {IN_LIST} AND position IS NOT NULL ORDER BY photo, position"
    return _read(connection, labels, "coalesce(shown, predicted)", where, listed(ids))


def predicted_pieces(connection: Connection, ids: Ids) -> dict[int, list[Region]]:
    """Returns each photo's pieces, unlabelled: those found, in order, and those drawn and analysed."""
    where = f"photo {IN_LIST} AND role != {Role.WHOLE} AND NOT pending ORDER BY photo, role, number"
    return _read(connection, Labels(connection), "''", where, listed(ids))


def save_predicted(connection: Connection, labels: Labels, photos: dict[int, list[Region]]) -> None:
    """Replaces each photo's regions by the whole and the pieces that a model gave. Then call `update_shown`.

    Rows keep their ids, so that new labels on the same vectors leave the search indexes as they are.
    """
    connection.executemany(
        f"DELETE FROM regions WHERE photo = ? AND (role = {Role.DRAWN} OR number >= ?)",
        [(photo, sum(x.role != Role.DRAWN for x in regions)) for photo, regions in photos.items()],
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


def photos_with_pending_boxes(connection: Connection) -> list[int]:
    """Returns the photos that show a drawn region which is yet to get its vector and labels."""
    sql = "SELECT DISTINCT photo FROM regions WHERE pending AND position IS NOT NULL"
    return [photo for (photo,) in connection.execute(sql)]


def save_drawn(catalog: Catalog, photo: int, analysed_as: tuple[int, int], regions: Iterable[Region]) -> None:
    """Gives a photo's pending regions their vectors' keys, colours and labels.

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
        for kind, box, region_id in connection.execute(sql, (photo, *analysed_as)).fetchall():
            if region := analysed.get((kind, box)):
                connection.execute(
                    "UPDATE regions SET key = ?, palette = ?, predicted = ?, pending = 0 WHERE id = ?",
                    (region.key, region.palette, as_text(labels.encode(region.labels)), region_id),
                )
        update_shown(change, labels, [photo])


# A person's work on pieces.

PieceVerdicts = dict[PieceRef, Verdicts]


def corrections_of(connection: Connection, ids: Ids) -> dict[int, list[Correction]]:
    """Returns each photo's corrections, oldest first."""
    corrections = defaultdict(list)
    sql = f"SELECT photo, old, new FROM piece_corrections WHERE photo {IN_LIST} ORDER BY photo, made"
    for photo, old, new in connection.execute(sql, (listed(ids),)):
        corrections[photo].append(Correction(old and restored_piece(old), new and restored_piece(new)))
    return corrections


def piece_verdicts_of(connection: Connection, ids: Ids) -> dict[int, PieceVerdicts]:
    """Returns the labels that the user has added to or removed from each photo's pieces."""
    labelled: dict[int, PieceVerdicts] = defaultdict(dict)
    sql = f"SELECT photo, piece, label, present FROM piece_labels WHERE photo {IN_LIST}"
    for photo, piece, label, present in connection.execute(sql, (listed(ids),)):
        labelled[photo].setdefault(restored_piece(piece), {})[label] = bool(present)
    return labelled


def work_of(connection: Connection, labels: Labels, ids: Ids) -> dict[int, Work]:
    """Returns the work on those of the photos that have any."""
    on_photos, on_pieces = verdicts_of(connection, ids), piece_verdicts_of(connection, ids)
    corrections = corrections_of(connection, ids)
    return {
        photo: Work(
            corrections[photo],
            labels.said(on_photos[photo]),
            {ref: labels.said(given) for ref, given in on_pieces[photo].items()},
        )
        for photo in {*on_photos, *on_pieces, *corrections}
    }


def stored_piece(piece: PieceRef | None) -> str | None:
    return json.dumps([piece.kind, *map(float, piece.box)]) if piece else None


def restored_piece(text: str) -> PieceRef:
    kind, *edges = json.loads(text)
    return PieceRef(kind, Box(*edges))


@contextmanager
def searches_following(connection: Connection, labels: Labels, ids: Ids) -> Iterator[None]:
    """Keeps saved searches on their pieces while these photos' are replaced.

    A search names its piece by kind, or by position where there are two of that kind.
    """
    searches = connection.execute(
        "SELECT id, photo, json_extract(query, '$.piece') FROM saved_searches "
        f"WHERE photo {IN_LIST} AND iif(json_valid(query), json_extract(query, '$.piece'), NULL) IS NOT NULL",
        (listed(ids),),
    ).fetchall()

    def shown() -> dict[int, list[PieceRef]]:
        regions = shown_regions(connection, labels, [photo for _id, photo, _choice in searches])
        return {photo: [piece.ref for piece in regions[photo][1:]] for _id, photo, _choice in searches}

    before = shown()
    yield
    after = shown()
    for search, photo, choice in searches:
        meant = next((ref for at, ref in enumerate(before[photo]) if choice in (at, ref.kind)), None)
        if meant is None or not after[photo]:
            continue
        pieces = after[photo]
        followed: int | str = meant.kind
        if (at := verdicts.match_pieces(pieces, [meant])[meant]) is not None:
            kind = pieces[at].kind
            followed = at if any(piece.kind == kind for piece in pieces[:at]) else kind
        if followed != choice:
            sql = "UPDATE saved_searches SET query = json_set(query, '$.piece', ?) WHERE id = ?"
            connection.execute(sql, (followed, search))


# The one writer of what is shown.


def update_shown(change: Change, labels: Labels, ids: Ids) -> None:
    """Applies the person's work, keywords and taught tags to these photos' regions.

    Call it after any change to a photo's predictions or metadata, or to the work on it.
    """
    for batch in chunks(ids, _UPDATED_AT_ONCE):
        _reset_shown(change, batch)
        _apply_work(change.connection, labels, batch)


def update_migrated(catalog: Catalog) -> None:
    """Applies the work on the photos that a migration left at revision 0, which SQL alone can't do."""
    if rows := catalog.database.rows("SELECT id FROM photos WHERE revision = 0"):
        with catalog.changing() as change:
            update_shown(change, Labels(change.connection), [photo for (photo,) in rows])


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
        change.connection.execute(sql, (listed(ids),))


def _apply_work(connection: Connection, labels: Labels, ids: Ids) -> None:
    all_work = work_of(connection, labels, ids)
    taught = {label for (label,) in connection.execute("SELECT label FROM taught_tags")}
    photos = connection.execute(
        f"SELECT id, pieces_version, guessed, keywords FROM photos WHERE id {IN_LIST} "
        f"AND (guessed != '' OR keywords != '' OR id {IN_LIST})",
        (listed(ids), listed(all_work)),
    ).fetchall()
    # Tags concern only the whole photo, so most photos' pieces needn't be read.
    with_pieces = [photo for photo, work in all_work.items() if work.concerns_pieces]
    where = f"photo {IN_LIST} AND (role = {Role.WHOLE} OR photo {IN_LIST}) ORDER BY photo, role, number"
    stored = _read(connection, labels, "predicted", where, listed(x[0] for x in photos), listed(with_pieces))
    hidden, shown = [], []
    for photo, version, guessed, keywords in photos:
        work = all_work.get(photo) or Work((), {}, {})
        whole, *rows = stored[photo] or [_insert(connection, labels, photo, BLANK_WHOLE)]
        scores, said, pieces = whole.labels, work.on_photo, []
        if version and work.concerns_pieces:
            hidden += [(row.id,) for row in rows]
            found = [row.ref for row in rows if row.role == Role.FOUND]
            left = verdicts.shown_pieces(found, work)
            pieces = [_row_of(connection, labels, photo, rows, piece) for piece in left]
            pieces = [
                row._replace(labels=x.labels(row.labels, found)) for row, x in zip(pieces, left, strict=True)
            ]
            scores, said = _with_main_garment(scores, found, pieces), verdicts.said_of_photo(left, work)
        scores = scores | {labels.by_id[x]: _TAUGHT_SCORE for x in as_ids(guessed) if x in taught}
        scores |= _standing_keywords(map(labels.by_id.__getitem__, as_ids(keywords)), work)
        regions = [whole._replace(labels=verdicts.holding(scores, said)), *pieces]
        shown += [(at, as_text(labels.encode(region.labels)), region.id) for at, region in enumerate(regions)]
    connection.executemany("UPDATE regions SET position = NULL WHERE id = ?", hidden)
    connection.executemany("UPDATE regions SET position = ?, shown = ? WHERE id = ?", shown)


def _standing_keywords(keywords: Iterable[Label], work: Work) -> Scores:
    """Returns a file's keywords without those that the person has judged.

    An exported sidecar repeats their categories and attributes. A removed keyword stays removed when a
    namesake changes its tag from "Coral" to "Colour › Coral".
    """
    if not work.on_photo:
        return dict.fromkeys(keywords, FROM_FILE)
    removed = {label.name for label, present in work.on_photo.items() if not present}
    judged = {label_key(label.name) for label in work.on_photo} | set(map(leaf_key, removed))
    gone = set(map(label_key, removed))
    return {
        x: FROM_FILE for x in keywords if label_key(x.name) not in judged and leaf_key(x.name) not in gone
    }


def _row_of(
    connection: Connection, labels: Labels, photo: int, rows: list[Region], piece: ShownPiece
) -> Region:
    """Returns a piece's row, after adding one if it is newly drawn, or has another kind or box.

    A new row is pending: until it has been analysed, it has the vector and labels of the piece that it was.
    """
    (kind, box), row = piece.ref, BLANK_WHOLE if piece.found is None else rows[piece.found]
    if row.kind == kind and verdicts.keeps_features(row.ref, piece.ref):
        return row
    drawn = (x for x in rows if (x.role, x.kind, _pack_box(x.box)) == (Role.DRAWN, kind, _pack_box(box)))
    new = row._replace(role=Role.DRAWN, kind=kind, box=box)
    return next(drawn, None) or _insert(connection, labels, photo, new)


def _with_main_garment(whole: Scores, found: Sequence[PieceRef], pieces: Sequence[Region]) -> Scores:
    """Returns the whole's labels, with those of its main garment if a person has made that another."""
    if not pieces:
        return whole
    main = pieces[verdicts.main_garment([piece.ref for piece in pieces])]
    if main.role == Role.FOUND and main.ref == found[verdicts.main_garment(found)]:
        return whole
    return {x: score for x, score in main.labels.items() if x.kind in ON_GARMENTS} | {
        x: score for x, score in whole.items() if x.kind not in ON_GARMENTS
    }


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
    sql = "SELECT coalesce(max(number) + 1, 0) FROM regions WHERE photo = ?"
    (number,) = connection.execute(sql, (photo,)).fetchone()
    row = _row(labels, photo, number, region, pending=region.role == Role.DRAWN)
    return region._replace(id=connection.execute(_INSERT, row).lastrowid or 0)


def _read(
    connection: Connection, labels: Labels, labels_sql: str, where: str, *parameters: str
) -> dict[int, list[Region]]:
    regions = defaultdict(list)
    sql = f"SELECT id, photo, role, kind, box, key, palette, {labels_sql} FROM regions WHERE {where}"
    for region_id, photo, role, kind, box, key, palette, codes in connection.execute(sql, parameters):
        kind, scores = None if kind == NO_KIND else PIECE_KINDS[kind], labels.decode(as_ids(codes))
        regions[photo].append(Region(Role(role), kind, _unpack_box(box), key, palette, scores, region_id))
    return regions


def _pack_box(box: Box) -> int:
    return sum(round(min(max(edge, 0), 1) * _EDGE_STEPS) << 15 * at for at, edge in enumerate(box))


def _unpack_box(packed: int) -> Box:
    return Box(*((packed >> 15 * at & _EDGE_STEPS) / _EDGE_STEPS for at in range(4)))
