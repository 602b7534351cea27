"""Changes to a person's work as plain data, which can be written and so gives its own undoing."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from fashion_browser.library.storage.catalog import Change
from fashion_browser.library.storage.database import IN_LIST, Connection, Ids, listed
from fashion_browser.library.storage.labels import Labels
from fashion_browser.library.storage.regions import update_shown
from fashion_browser.library.storage.work.tables import Table, table_named, tables_with


def names_in(connection: Connection, table: str) -> dict[int, str]:
    return dict(connection.execute(f"SELECT id, name FROM {table}"))


def next_id(connection: Connection, table: str) -> int:
    """Never one that a deleted row had, since undoing may bring that back."""
    last = connection.execute("SELECT seq FROM sqlite_sequence WHERE name = ?", (table,)).fetchone()
    return last[0] + 1 if last else 1


def stars_of(connection: Connection, ids: Ids) -> dict[int, int]:
    return dict(connection.execute(f"SELECT id, stars FROM photos WHERE id {IN_LIST}", (listed(ids),)))


def setting(connection: Connection, name: str) -> bytes | None:
    row = connection.execute("SELECT value FROM settings WHERE name = ?", (name,)).fetchone()
    return row and row[0]


# By primary key, the other columns in their order. None stands for no row.
Rows = dict[tuple, tuple | None]
Edit = dict[str, Rows]  # By table.


def write(change: Change, edit: Edit) -> Edit:
    """Returns the edit that takes it back, which is empty where nothing changed."""
    connection, undoing, described = change.connection, {}, set()
    heirs = dict(connection.execute("SELECT id, heir FROM photos WHERE heir != 0"))
    for name, rows in edit.items():
        table = table_named(connection, name)
        if table.describes_photo:
            before = _replace(connection, table, _shared_with_copies(rows, heirs))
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
    """The rows in which the column has one of the values."""
    if isinstance(table, str):
        table = table_named(connection, table)
    sql = f"SELECT {_quoted(table.columns)} FROM {table.name} WHERE {column} {IN_LIST}"
    split = len(table.key)
    return {row[:split]: row[split:] for row in connection.execute(sql, (listed(values),))}


def removal(connection: Connection, column: str, value: int) -> Edit:
    """Of every row, in any table, that hangs on this board or label."""
    return {
        table.name: dict.fromkeys(rows_of(connection, table, column, [value]))
        for table in tables_with(connection, column)
    }


def handover(
    connection: Connection, heirs: dict[int, int], *, descriptions: bool = True, places: bool = True
) -> Edit:
    """Gives each photo's work to another, which keeps its own where the two differ."""
    edit: Edit = {}
    for table in tables_with(connection, "photo"):
        if not (descriptions if table.describes_photo else places):
            continue
        rows = edit[table.name] = {}
        taken = rows_of(connection, table, "photo", list(heirs.values()))
        for key, values in rows_of(connection, table, "photo", list(heirs)).items():
            new_key, new_values = _rehung(table, key, values, heirs)
            if not table.describes_photo:
                rows[key] = None
            if new_key not in taken:
                rows[new_key] = taken[new_key] = new_values
            elif table.name == "notes" and values[0] not in taken[new_key][0]:
                rows[new_key] = taken[new_key] = tuple(
                    map("\n".join, zip(taken[new_key], values, strict=True))
                )
    return edit


def existing_photos(connection: Connection, ids: Ids) -> list[int]:
    """Once each, in the order given."""
    known = {
        photo for (photo,) in connection.execute(f"SELECT id FROM photos WHERE id {IN_LIST}", (listed(ids),))
    }
    return [photo for photo in dict.fromkeys(map(int, ids)) if photo in known]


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


def _shared_with_copies(rows: Rows, heirs: dict[int, int]) -> Rows:
    """A photo that is away and the copy that stands in for it are edited as one."""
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
    if not heirs or "photo" not in table.columns:
        return rows
    # Removals first: a handover empties one key and fills another, and here the two may become one.
    ordered = sorted(rows.items(), key=lambda row: row[1] is not None)
    return dict(_rehung(table, key, values, heirs) for key, values in ordered)


def _rehung(table: Table, key: tuple, values: Any, heirs: dict[int, int]) -> tuple[tuple, Any]:
    def swapped(columns: tuple[str, ...], cells: tuple) -> tuple:
        return tuple(
            heirs.get(x, x) if name == "photo" else x for name, x in zip(columns, cells, strict=True)
        )

    return swapped(table.key, key), values and swapped(table.others, values)


def _quoted(columns: Iterable[str]) -> str:
    return ", ".join(f"`{column}`" for column in columns)


def _marks(columns: tuple[str, ...]) -> str:
    return ", ".join("?" * len(columns))
