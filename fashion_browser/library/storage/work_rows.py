"""Changes to a person's work as plain rows. Writing a change returns the change that undoes it."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, Protocol

from fashion_browser.garments import Box
from fashion_browser.imaging.silhouette import Silhouette
from fashion_browser.library.storage.catalog import Change
from fashion_browser.library.storage.database import IN_LIST, Connection, Ids, listed
from fashion_browser.library.storage.labels import Labels
from fashion_browser.library.storage.regions import restored_piece, stored_piece, update_shown
from fashion_browser.library.storage.work_tables import PIECE_COLUMNS, Table, table_named, tables_with

# By primary key, the other columns in their order. None stands for no row.
Rows = dict[tuple, tuple | None]
Edit = dict[str, Rows]  # By table.


class Move(Protocol):
    """Where the parts of an old picture lie in a new one, in shares."""

    def point(self, x: float, y: float) -> tuple[float, float]: ...
    def box(self, box: Box) -> Box | None: ...  # None if it was cropped away.


BoxMoves = Mapping[int, Move]  # By photo.


def write(change: Change, edit: Edit) -> Edit:
    """Writes the rows, and returns the edit that takes them back, which is empty where nothing changed."""
    connection, undoing, described = change.connection, {}, set()
    links = connection.execute(
        "SELECT first.id, heir.id, first.identity = heir.identity "
        "FROM photos AS first JOIN photos AS heir ON heir.id = first.heir WHERE first.heir != 0"
    ).fetchall()
    heirs = {photo: heir for photo, heir, _identical in links}
    copies = {photo: heir for photo, heir, identical in links if identical}
    for name, rows in edit.items():
        table = table_named(connection, name)
        if table.describes_photo:
            # An edited picture has its pieces in other places.
            before = _replace(connection, table, _shared(rows, copies if table.names_pieces else heirs))
            described |= {key[0] for key in before}
        else:
            before = _replace(connection, table, _on_heirs(table, rows, heirs))
        if before:
            undoing[name] = before
    for (label,) in undoing.get("taught_tags", ()):
        sql = "SELECT id FROM photos WHERE guessed != '' AND instr(' ' || guessed || ' ', ?)"
        described |= {photo for (photo,) in connection.execute(sql, (f" {label} ",))}
    if described:
        update_shown(change, Labels(connection), list(described))
    return undoing


def rows_of(connection: Connection, table: Table | str, column: str, values: Ids) -> dict[tuple, tuple]:
    """Returns the rows in which the column has one of the values."""
    if isinstance(table, str):
        table = table_named(connection, table)
    sql = f"SELECT {_quoted(table.columns)} FROM {table.name} WHERE {column} {IN_LIST}"
    split = len(table.key)
    return {row[:split]: row[split:] for row in connection.execute(sql, (listed(values),))}


def removal(connection: Connection, column: str, value: int) -> Edit:
    """Returns the edit that deletes every row, in any table, that hangs on this board or label."""
    return {
        table.name: dict.fromkeys(rows_of(connection, table, column, [value]))
        for table in tables_with(connection, column)
    }


def handover(
    connection: Connection,
    heirs: dict[int, int],
    moves: BoxMoves | None = None,
    *,
    descriptions: bool = True,
    places: bool = True,
) -> Edit:
    """Returns the edit that gives each photo's work to its heir, whose work wins where the two differ.

    Descriptions, such as tags, are copied. Places, such as those on boards, are moved.
    """
    edit: Edit = {}
    for table in tables_with(connection, "photo"):
        if not (descriptions if table.describes_photo else places):
            continue
        rows = edit[table.name] = {}
        taken = rows_of(connection, table, "photo", list(heirs.values()))
        for key, values in rows_of(connection, table, "photo", list(heirs)).items():
            if not table.describes_photo:
                rows[key] = None
            if not (moved := _with_boxes_moved(table, key, values, moves or {})):
                continue
            new_key, new_values = _with_heir(table, *moved, heirs)
            if new_key not in taken:
                rows[new_key] = taken[new_key] = new_values
            elif table.name == "notes" and values[0] not in taken[new_key][0]:
                both_notes = zip(taken[new_key], values, strict=True)
                rows[new_key] = taken[new_key] = tuple(map("\n".join, both_notes))
    return edit


def moving_pieces(connection: Connection, moves: BoxMoves) -> Edit:
    """Returns the edit that moves the pieces that a person's work names along with their pictures."""
    edit: Edit = {}
    for table in tables_with(connection, "photo") if moves else ():
        old = rows_of(connection, table, "photo", list(moves))
        new = (_with_boxes_moved(table, key, values, moves) for key, values in old.items())
        edit[table.name] = dict.fromkeys(old) | dict(filter(None, new))
    return edit


def _with_boxes_moved(table: Table, key: tuple, values: tuple, moves: BoxMoves) -> tuple[tuple, tuple] | None:
    """Returns the row for the new picture, or None if it is only about pieces that were cropped away."""
    row = dict(zip(table.columns, key + values, strict=True))
    if not (move := moves.get(row["photo"])):
        return key, values
    if columns := PIECE_COLUMNS.intersection(row):
        for column in columns:
            piece = row[column] and restored_piece(row[column])
            box = piece and move.box(piece.box)
            row[column] = stored_piece(piece._replace(box=box)) if box else None
        if not any(row[column] for column in columns):
            return None
        if table.name == "outlines":
            row["rings"] = Silhouette(row["rings"]).moved(move.point).data
    elif table.name == "canvas_items":
        item = json.loads(row["item"])
        if piece := item.get("piece"):
            item["piece"] = (box := move.box(Box(*piece[1]))) and [piece[0], box]
        if crop := item.get("crop"):
            item["crop"] = move.box(Box(*crop))
        row["item"] = json.dumps(item) if piece or crop else row["item"]
    cells = tuple(row.values())
    return cells[: len(key)], cells[len(key) :]


def names_in(connection: Connection, table: str) -> dict[int, str]:
    return dict(connection.execute(f"SELECT id, name FROM {table}"))


def next_id(connection: Connection, table: str) -> int:
    """Returns an id that no row has had, since undoing may bring a deleted one back."""
    last = connection.execute("SELECT seq FROM sqlite_sequence WHERE name = ?", (table,)).fetchone()
    return last[0] + 1 if last else 1


def existing_photos(connection: Connection, ids: Ids) -> list[int]:
    """Returns those of the ids that are photos, once each and in the order given."""
    known = set(connection.execute(f"SELECT id FROM photos WHERE id {IN_LIST}", (listed(ids),)))
    return [photo for photo in dict.fromkeys(map(int, ids)) if (photo,) in known]


def _replace(connection: Connection, table: Table, rows: Rows) -> Rows:
    where = f"FROM {table.name} WHERE ({_quoted(table.key)}) = ({_marks(table.key)})"
    select = f"SELECT {_quoted(table.columns)} {where}"
    before: Rows = {}
    for key, values in rows.items():
        found = connection.execute(select, key).fetchone()
        if (old := found and found[len(key) :]) != values:
            before[key] = old
    connection.executemany(f"DELETE {where}", before)
    connection.executemany(
        f"INSERT INTO {table.name} ({_quoted(table.columns)}) VALUES ({_marks(table.columns)})",
        (key + values for key in before if (values := rows[key]) is not None),
    )
    return before


def _shared(rows: Rows, heirs: dict[int, int]) -> Rows:
    """Returns the rows for each photo's heir too, and the reverse, so that the two are edited as one."""
    if not heirs:
        return rows
    groups: dict[int, set[int]] = defaultdict(set)
    for photo, heir in heirs.items():
        groups[heir] |= {photo, heir}
    return {
        (other, *key): values
        for (photo, *key), values in rows.items()
        for other in groups.get(heirs.get(photo, photo), ())
    } | rows


def _on_heirs(table: Table, rows: Rows, heirs: dict[int, int]) -> Rows:
    """Returns the rows with each photo replaced by its heir, which holds its places."""
    if not heirs or "photo" not in table.columns:
        return rows
    # Removals first: a handover empties one key and fills another, and here the two may become one.
    ordered = sorted(rows.items(), key=lambda row: row[1] is not None)
    return dict(_with_heir(table, key, values, heirs) for key, values in ordered)


def _with_heir(table: Table, key: tuple, values: Any, heirs: dict[int, int]) -> tuple[tuple, Any]:
    def swapped(columns: tuple[str, ...], cells: tuple) -> tuple:
        return tuple(
            heirs.get(x, x) if name == "photo" else x for name, x in zip(columns, cells, strict=True)
        )

    return swapped(table.key, key), values and swapped(table.others, values)


def _quoted(columns: Iterable[str]) -> str:
    return ", ".join(f"`{column}`" for column in columns)


def _marks(columns: tuple[str, ...]) -> str:
    return ", ".join("?" * len(columns))
