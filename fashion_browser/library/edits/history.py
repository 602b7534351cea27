"""Writes a person's work, with undo and redo for as long as the library is open.

An edit is plain rows, and writing it returns the edit that takes it back, so no sort of work needs code of
its own for Undo. While a photo's file is away, its heir carries its work, and the two are edited as one.
"""

import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

from fashion_browser.errors import LibraryError
from fashion_browser.garments import label_key, tidy
from fashion_browser.library.pictures import Pictures
from fashion_browser.library.storage.catalog import Catalog, Change
from fashion_browser.library.storage.database import IN_LIST, Connection, Ids, Queryable
from fashion_browser.library.storage.migrations import Table, table_named
from fashion_browser.library.storage.regions import update_shown
from fashion_browser.translation import _

LONGEST_NAME = 200

# By primary key, the other columns in their order. None stands for no row.
Rows = dict[tuple, tuple | None]
Edit = dict[str, Rows]  # By table.
Editing = AbstractContextManager[tuple[Connection, Edit]]  # What `History.editing` returns.
# A step makes a change, and returns the step that takes it back, or None if nothing changed.
Step = Callable[[Change], "Step | None"]

_MOST_STEPS = 200


class History:
    def __init__(self, catalog: Catalog, pictures: Pictures) -> None:
        self._catalog, self._pictures = catalog, pictures
        self._undo: deque[tuple[str, Step]] = deque(maxlen=_MOST_STEPS)
        self._redo: deque[tuple[str, Step]] = deque()
        self._lock = threading.Lock()
        self.undo_label: str | None = None  # Such as "Add “denim”".
        self.redo_label: str | None = None

    @contextmanager
    def editing(self, label: str, photos: Ids = ()) -> Iterator[tuple[Connection, Edit]]:
        """Gives a transaction to read in and an empty edit to fill, which is then saved as one step.

        `photos` are those that it puts work on.
        """
        edit: Edit = {}
        with self._lock:
            with self._catalog.changing(back_up=True) as change:
                yield change.connection, edit
                back = _write_step(edit, change)
            self._record(label, back)
        self._pictures.remember(photos)

    def do(self, label: str, step: Step, photos: Ids = ()) -> None:
        """Runs a step and records it for Undo. It is for changes that `editing` can't express as rows."""
        with self._lock:
            self._record(label, self._apply(step))
        self._pictures.remember(photos)

    def undo(self) -> str | None:
        """Undoes the last step, and returns its label."""
        return self._step(self._undo, self._redo)

    def redo(self) -> str | None:
        return self._step(self._redo, self._undo)

    def _step(self, source: deque[tuple[str, Step]], target: deque[tuple[str, Step]]) -> str | None:
        with self._lock:
            if not source:
                return None
            label, step = source[-1]
            back = self._apply(step)
            source.pop()  # Only now, so that a step that failed can be tried again.
            if back:
                target.append((label, back))
            self._update_labels()
            return label

    def _apply(self, step: Step) -> Step | None:
        with self._catalog.changing(back_up=True) as change:
            return step(change)

    def _record(self, label: str, back: Step | None) -> None:
        if back:
            self._undo.append((label, back))
            self._redo.clear()
            self._update_labels()

    def _update_labels(self) -> None:
        self.undo_label = self._undo[-1][0] if self._undo else None
        self.redo_label = self._redo[-1][0] if self._redo else None


def _write_step(edit: Edit, change: Change) -> Step | None:
    undoing = write(change, edit)
    return partial(_write_step, undoing) if undoing else None


def write(change: Change, edit: Edit) -> Edit:
    """Writes the rows, and returns the edit that takes them back, which is empty where nothing changed."""
    connection, undoing, described = change.connection, {}, set()
    links = connection.rows(
        "SELECT first.id, heir.id, first.identity = heir.identity "
        "FROM photos AS first JOIN photos AS heir ON heir.id = first.heir WHERE first.heir != 0"
    )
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
        described.update(connection.column(sql, f" {label} "))
    update_shown(change, list(described))
    return undoing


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
    return dict(with_heir(table, key, values, heirs) for key, values in ordered)


def with_heir(table: Table, key: tuple, values: Any, heirs: dict[int, int]) -> tuple[tuple, Any]:
    """Returns a row with its photo replaced by that photo's heir."""

    def swapped(columns: tuple[str, ...], cells: tuple) -> tuple:
        named = zip(columns, cells, strict=True)
        return tuple(heirs.get(cell, cell) if column == "photo" else cell for column, cell in named)

    return swapped(table.key, key), values and swapped(table.others, values)


def _quoted(columns: Iterable[str]) -> str:
    return ", ".join(f"`{column}`" for column in columns)


def _marks(columns: tuple[str, ...]) -> str:
    return ", ".join("?" * len(columns))


# What edits are made from.


def rows_of(catalog: Queryable, table: Table | str, column: str, values: Ids) -> dict[tuple, tuple]:
    """Returns the rows in which the column has one of the values."""
    if isinstance(table, str):
        table = table_named(catalog, table)
    sql = f"SELECT {_quoted(table.columns)} FROM {table.name} WHERE {column} {IN_LIST}"
    split = len(table.key)
    return {row[:split]: row[split:] for row in catalog.rows(sql, values)}


def next_id(connection: Connection, table: str) -> int:
    """Returns an id that no row has had, since undoing may bring a deleted one back."""
    return (connection.value("SELECT seq FROM sqlite_sequence WHERE name = ?", table) or 0) + 1


def existing_photos(connection: Connection, ids: Ids) -> list[int]:
    """Returns those of the ids that are photos, once each and in the order given."""
    known = set(connection.column(f"SELECT id FROM photos WHERE id {IN_LIST}", ids))
    return [photo for photo in dict.fromkeys(map(int, ids)) if photo in known]


def storable(text: str) -> str:
    """Returns the text without what SQLite can't store."""
    return text.encode(errors="ignore").decode().replace("\0", "")


def checked_name(name: str) -> str:
    name = tidy(storable(name))
    if not 0 < len(name) <= LONGEST_NAME:
        raise LibraryError(_("It needs a name of 1 to {most} characters; type one.", most=LONGEST_NAME))
    return name


def require_free_name(connection: Connection, table: str, row_id: int, name: str, refusal: str) -> None:
    """Refuses a name that differs from another row's at most in spelling."""
    for other_id, other in connection.rows(f"SELECT id, name FROM {table}"):
        if other_id != row_id and label_key(other) == label_key(name):
            raise LibraryError(refusal.format(name=other))
