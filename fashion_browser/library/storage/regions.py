"""Regions, the one record of what is tagged and searched: a whole photo, a found piece or a drawn box.

A region's row holds what the model gave. A person's work is in other tables, and names a piece by its kind
and box, which outlast any analysis. `update_shown` alone applies that work to the rows, in the columns
`position` and `shown`, so everything else only reads.
"""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

from fashion_browser.datasets.values import label_key
from fashion_browser.garments import CLOTHES, PIECE_KINDS, Box
from fashion_browser.inference.model import Model
from fashion_browser.library.records import Correction, PieceRef
from fashion_browser.library.storage.catalog import Catalog, Change
from fashion_browser.library.storage.database import IN_LIST, Connection, Ids, chunks, listed
from fashion_browser.library.storage.labels import (
    CATEGORY,
    FROM_FILE,
    FROM_USER,
    TAG,
    Labels,
    Scores,
    Verdicts,
    as_ids,
    as_text,
    leaf_key,
    verdicts_of,
)

WHOLE_BOX = Box(0, 0, 1, 1)
NO_KIND = -1  # A whole photo's, where kinds are stored as positions in PIECE_KINDS.

# Overlaps (IoU) from which two boxes mark the same piece: of one kind, of two kinds, and unchanged.
_SAME_PIECE, _SAME_CLOTH, _SAME_BOX = 0.5, 0.7, 0.99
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


def save_predicted(connection: Connection, labels: Labels, photos: dict[int, list[Region]]) -> None:
    """Replaces each photo's regions by the whole and the pieces that a model gave. Then call `update_shown`.

    Rows keep their ids, so that new labels on the same vectors leave the search indexes as they are.
    """
    connection.executemany(
        f"DELETE FROM regions WHERE photo = ? AND (role = {Role.DRAWN} OR number >= ?)",
        [(photo, len(regions)) for photo, regions in photos.items()],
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
    verdicts: dict[int, PieceVerdicts] = defaultdict(dict)
    sql = f"SELECT photo, piece, label, present FROM piece_labels WHERE photo {IN_LIST}"
    for photo, piece, label, present in connection.execute(sql, (listed(ids),)):
        verdicts[photo].setdefault(restored_piece(piece), {})[label] = bool(present)
    return verdicts


def stored_piece(piece: PieceRef | None) -> str | None:
    return json.dumps([piece.kind, *map(float, piece.box)]) if piece else None


def restored_piece(text: str) -> PieceRef:
    kind, *edges = json.loads(text)
    return PieceRef(kind, Box(*edges))


class CorrectedPiece(NamedTuple):
    ref: PieceRef
    found: int | None  # The position of the found piece that it began as; None if a person added it.


def corrected_pieces(
    found: Sequence[PieceRef], corrections: Sequence[Correction], labelled: Iterable[PieceRef]
) -> list[CorrectedPiece]:
    """Returns the pieces to show: those found, after the corrections, and any labelled one that is lost."""
    pieces = [CorrectedPiece(ref, position) for position, ref in enumerate(found)]
    for old, new in corrections:
        refs = [piece.ref for piece in pieces]
        at = find_piece(refs, old) if old else None
        if at is None and new:  # A later model may have learned what the person told this one.
            at = find_piece([ref if ref in found else None for ref in refs], new)
        if at is None:
            pieces += [CorrectedPiece(new, None)] if new else []
        else:
            pieces[at : at + 1] = [CorrectedPiece(new, pieces[at].found)] if new else []
    positions = match_pieces([piece.ref for piece in pieces], labelled)
    pieces += [CorrectedPiece(ref, None) for ref, position in positions.items() if position is None]
    return list({piece.ref: piece for piece in pieces}.values())


def find_piece(pieces: Sequence[PieceRef | None], wanted: PieceRef) -> int | None:
    """Returns the position of the piece of the same kind that overlaps the wanted one most, if enough."""
    same_kind = [piece if piece and piece.kind == wanted.kind else None for piece in pieces]
    return _most_overlapping(same_kind, wanted.box, _SAME_PIECE)


def match_pieces(pieces: Sequence[PieceRef], labelled: Iterable[PieceRef]) -> dict[PieceRef, int | None]:
    """Returns each labelled piece's position among the pieces. Another model may give it another kind."""
    positions = {ref: find_piece(pieces, ref) for ref in labelled}
    for ref in [ref for ref, position in positions.items() if position is None]:
        free = [None if at in positions.values() else piece for at, piece in enumerate(pieces)]
        positions[ref] = _most_overlapping(free, ref.box, _SAME_CLOTH)
    return positions


def keeps_features(found: PieceRef, corrected: PieceRef) -> bool:
    """A top that becomes outerwear keeps its landmarks, but a bag that becomes a skirt has none to keep."""
    same_type = CLOTHES.get(found.kind) == CLOTHES.get(corrected.kind)
    return same_type and found.box.iou(corrected.box) >= _SAME_BOX


def main_garment(pieces: Sequence[PieceRef]) -> int:
    """Returns the position of the piece that a photo's category and attributes are about."""
    return next((position for position, piece in enumerate(pieces) if piece.kind in CLOTHES), 0)


def _most_overlapping(pieces: Sequence[PieceRef | None], box: Box, least: float) -> int | None:
    overlaps = [piece.box.iou(box) if piece else 0 for piece in pieces]
    return overlaps.index(max(overlaps)) if max(overlaps, default=0) >= least else None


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
    verdicts, on_pieces = verdicts_of(connection, ids), piece_verdicts_of(connection, ids)
    corrections = corrections_of(connection, ids)
    taught = {label for (label,) in connection.execute("SELECT label FROM taught_tags")}
    photos = connection.execute(
        f"SELECT id, pieces_version, guessed, keywords FROM photos WHERE id {IN_LIST} "
        f"AND (guessed != '' OR keywords != '' OR id {IN_LIST})",
        (listed(ids), listed({*verdicts, *on_pieces, *corrections})),
    ).fetchall()
    # Tags concern only the whole photo, so most photos' pieces needn't be read.
    pieces_affected = {*on_pieces, *corrections} | {
        photo for photo in verdicts if any(labels.by_id[label].kind != TAG for label in verdicts[photo])
    }
    where = f"photo {IN_LIST} AND (role = {Role.WHOLE} OR photo {IN_LIST}) ORDER BY photo, role, number"
    stored = _read(
        connection, labels, "predicted", where, listed(row[0] for row in photos), listed(pieces_affected)
    )
    hidden, shown = [], []
    for photo, version, guessed, keywords in photos:
        whole, *rows = stored[photo] or [_insert(connection, labels, photo, BLANK_WHOLE)]
        # An exported sidecar repeats the user's categories and attributes as keywords.
        judged = {label_key(labels.by_id[label].name) for label in verdicts[photo]}
        # A removed keyword stays removed when a namesake changes its tag from "Coral" to "Colour › Coral".
        removed = {labels.by_id[label].name for label, present in verdicts[photo].items() if not present}
        removed_names, judged = set(map(label_key, removed)), judged | set(map(leaf_key, removed))
        scores = whole.labels | {labels.by_id[x]: _TAUGHT_SCORE for x in as_ids(guessed) if x in taught}
        for keyword in map(labels.by_id.__getitem__, as_ids(keywords)):
            name = keyword.name
            if not (judged and (label_key(name) in judged or leaf_key(name) in removed_names)):
                scores[keyword] = FROM_FILE
        regions = [whole._replace(labels=_judged(labels, scores, verdicts[photo]))]
        if version and photo in pieces_affected:
            hidden += [(row.id,) for row in rows]
            regions += _corrected_rows(connection, labels, photo, rows, corrections[photo], on_pieces[photo])
            _label_pieces(labels, regions, verdicts[photo], on_pieces[photo])
        shown += [(at, as_text(labels.encode(region.labels)), region.id) for at, region in enumerate(regions)]
    connection.executemany("UPDATE regions SET position = NULL WHERE id = ?", hidden)
    connection.executemany("UPDATE regions SET position = ?, shown = ? WHERE id = ?", shown)


def _corrected_rows(
    connection: Connection,
    labels: Labels,
    photo: int,
    rows: list[Region],
    corrections: list[Correction],
    labelled: Iterable[PieceRef],
) -> list[Region]:
    """Returns the rows of the pieces to show, after adding one for each that is newly drawn.

    A new row is pending: until it has been analysed, it has the vector and labels of the piece that it was.
    """
    found = [row for row in rows if row.role == Role.FOUND]
    drawn = {(row.kind, _pack_box(row.box)): row for row in rows if row.role == Role.DRAWN}
    shown = []
    for ref, position in corrected_pieces([row.ref for row in found], corrections, labelled):
        row = BLANK_WHOLE if position is None else found[position]
        if not (row.kind == ref.kind and keeps_features(row.ref, ref)):
            new = row._replace(role=Role.DRAWN, kind=ref.kind, box=ref.box)
            row = drawn.get((ref.kind, _pack_box(ref.box))) or _insert(connection, labels, photo, new)
        shown.append(row)
    return shown


def _label_pieces(
    labels: Labels, regions: list[Region], on_photo: Verdicts, on_pieces: PieceVerdicts
) -> None:
    """Applies a person's verdicts to the pieces, in place. The photo and its main garment share theirs.

    A label that was removed from the photo is removed from every piece. A piece's verdicts come last.
    """
    refs = [region.ref for region in regions[1:]]
    main = 1 + main_garment(refs)

    def judge(at: int, verdicts: Verdicts) -> None:
        regions[at] = regions[at]._replace(labels=_judged(labels, regions[at].labels, verdicts))

    on_garment = {label: present for label, present in on_photo.items() if labels.by_id[label].kind != TAG}
    removed = {label: False for label, present in on_garment.items() if not present}
    for at in range(1, len(regions)):
        judge(at, on_garment if at == main else removed)
    for ref, position in match_pieces(refs, on_pieces).items():
        if position is not None:
            for at in {position + 1, 0} if position + 1 == main else {position + 1}:
                judge(at, on_pieces[ref])


def _judged(labels: Labels, scores: Scores, verdicts: Verdicts) -> Scores:
    """Returns the labels that hold after a person's verdicts. A category of theirs replaces any other."""
    judged = {labels.by_id[label]: present for label, present in verdicts.items()}
    added = {label: FROM_USER for label, present in judged.items() if present}
    replaced = CATEGORY if any(label.kind == CATEGORY for label in added) else None
    return {x: score for x, score in scores.items() if x not in judged and x.kind != replaced} | added


# Rows.

# `number` is 0 for the whole and counts a photo's pieces from 1. `position` is the same, after corrections.
_INSERT = (
    "INSERT INTO regions (photo, role, number, position, pending, kind, box, key, palette, predicted) "
    "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
)


def _row(labels: Labels, photo: int, number: int, region: Region) -> tuple:
    return (
        *(photo, region.role, number, number, region.role == Role.DRAWN),
        *(kind_number(region.kind), _pack_box(region.box), region.key, region.palette),
        as_text(labels.encode(region.labels)),
    )


def _insert(connection: Connection, labels: Labels, photo: int, region: Region) -> Region:
    sql = "SELECT coalesce(max(number) + 1, 0) FROM regions WHERE photo = ?"
    (number,) = connection.execute(sql, (photo,)).fetchone()
    return region._replace(id=connection.execute(_INSERT, _row(labels, photo, number, region)).lastrowid or 0)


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
