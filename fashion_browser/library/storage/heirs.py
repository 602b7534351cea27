"""The rows that link work whose photo has no file to an heir, or to the files that may be its picture.

An heir is another photo that carries the work meanwhile. The two are edited as one, so the work is up to date
if the first file returns.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from fashion_browser.library.storage import photo_rows
from fashion_browser.library.storage.catalog import Change, State
from fashion_browser.library.storage.database import IN_LIST, Connection, Database, listed
from fashion_browser.library.storage.work_rows import BoxMoves, Edit, handover, write
from fashion_browser.library.storage.work_tables import tables_with

WHOLE_LIBRARY = 0  # Stands for a photo in `searched`, to say where the last complete search ended.

_DUE_BACK = (
    f"SELECT first.id, heir.id, first.identity = heir.identity OR heir.state = {State.GONE} "
    "FROM photos AS first JOIN photos AS heir ON heir.id = first.heir WHERE first.heir != 0 "
    f"AND (first.state = {State.PRESENT} OR (first.state = {State.OFFLINE} AND heir.state = {State.GONE}))"
)


class Comparison(NamedTuple):
    """How like the picture of a photo that has no file another photo is."""

    former: int
    candidate: int
    likeness: int
    agreement: float


class Links(NamedTuple):
    """What has become of one photo's work."""

    heir: int
    replaced_by: int  # The photo that took its name.
    dismissed: bool  # A person took it off the list of waiting work.


def with_work(connection: Connection, ids: Iterable[int]) -> set[int]:
    among = listed(ids)
    return {
        photo
        for table in (tables_with(connection, "photo") if among != "[]" else ())
        for (photo,) in connection.execute(f"SELECT photo FROM {table.name} WHERE photo {IN_LIST}", (among,))
    }


def with_work_on_pieces(connection: Connection, ids: Iterable[int]) -> list[int]:
    tables = [x.name for x in tables_with(connection, "photo") if x.names_pieces or x.name == "canvas_items"]
    sql = " UNION ".join(f"SELECT photo FROM {table} WHERE photo {IN_LIST}" for table in tables)
    return [photo for (photo,) in connection.execute(sql, [listed(ids)] * len(tables))]


def without_heir(database: Database, state: State) -> list[int]:
    """Returns the photos in this state that have work and no heir."""
    indexed = " AND state != 0" if state else ""  # So that SQLite uses the index of absent photos.
    return _with_work_where(database, f"state = {state} AND heir = 0{indexed}")


def waiting(database: Database) -> list[int]:
    """Returns the photos whose work is on no file, or is on offer to the picture that took their name."""
    return _with_work_where(
        database, f"state != 0 AND state = {State.GONE} AND NOT dismissed AND (heir = 0 OR replaced_by != 0)"
    )


def _with_work_where(database: Database, condition: str) -> list[int]:
    with database.reading() as connection:
        ids = connection.execute(f"SELECT id FROM photos WHERE {condition}")
        return sorted(with_work(connection, (photo for (photo,) in ids)))


def pass_on(change: Change, heirs: dict[int, int], moves: BoxMoves) -> Edit:
    """Gives each photo's work to its heir, and returns the edit that takes the rows back."""
    connection, heirs = change.connection, dict(heirs)
    for photo, heir in heirs.items():
        (further,) = connection.execute("SELECT heir FROM photos WHERE id = ?", (heir,)).fetchone()
        heir = heirs[photo] = further if further not in (0, photo) else heir
        # No heir has an heir itself, so that one step always finds the work.
        connection.execute(
            "UPDATE photos SET heir = iif(id = ?, 0, ?) WHERE heir = ? AND heir != 0", (heir, heir, photo)
        )
        connection.execute("UPDATE photos SET heir = 0 WHERE id = ?", (photo,))
    photo_rows.pin(connection, list(heirs.values()))
    undoing = write(change, handover(connection, heirs, moves))
    connection.executemany(
        "UPDATE photos SET heir = ?, replaced_by = iif(replaced_by = ?, 0, replaced_by) WHERE id = ?",
        [(heir, heir, photo) for photo, heir in heirs.items()],
    )
    return undoing


def due_back(database: Database) -> bool:
    """Returns whether any photo needs its heir no more."""
    return bool(database.rows(_DUE_BACK))


def take_back(change: Change) -> None:
    """Returns their places on boards to photos that are back. Their tags were kept up all along."""
    due = change.connection.execute(_DUE_BACK).fetchall()
    change.connection.executemany("UPDATE photos SET heir = 0 WHERE id = ?", [row[:1] for row in due])
    returning = {heir: photo for photo, heir, with_places in due if with_places}
    write(change, handover(change.connection, returning, descriptions=False))


def note_replacements(change: Change, successors: dict[int, int]) -> None:
    """Notes which photo took each one's name. What was on offer to the old one is offered to the new."""
    pairs = [(successor, photo) for photo, successor in successors.items()]
    change.connection.executemany(
        "UPDATE photos SET replaced_by = ? WHERE replaced_by = ? AND replaced_by != 0 AND id != ?",
        [(successor, photo, successor) for successor, photo in pairs],
    )
    change.connection.executemany("UPDATE photos SET replaced_by = ? WHERE id = ?", pairs)


def links_of(connection: Connection, ids: Iterable[int]) -> dict[int, Links]:
    """Returns the links of these photos, and of those whose heirs they are."""
    rows = connection.execute(
        f"SELECT id, heir, replaced_by, dismissed FROM photos WHERE id {IN_LIST} "
        f"UNION SELECT id, heir, replaced_by, dismissed FROM photos WHERE heir != 0 AND heir {IN_LIST}",
        [listed(ids)] * 2,
    )
    return {photo: Links(*links) for photo, *links in rows}


def set_links(change: Change, links: dict[int, Links]) -> None:
    change.connection.executemany(
        "UPDATE photos SET heir = ?, replaced_by = ?, dismissed = ? WHERE id = ?",
        [(*row, photo) for photo, row in links.items()],
    )


def add_comparisons(change: Change, comparisons: Sequence[Comparison]) -> None:
    """Pins the candidates too, so that none of them can become another picture."""
    change.connection.executemany("REPLACE INTO comparisons VALUES (?, ?, ?, ?)", comparisons)
    photo_rows.pin(change.connection, [comparison.candidate for comparison in comparisons])


def comparisons_of(connection: Connection, formers: Iterable[int]) -> list[Comparison]:
    rows = connection.execute(f"SELECT * FROM comparisons WHERE former {IN_LIST}", (listed(formers),))
    return list(map(Comparison._make, rows))


def likeness_of(database: Database, former: int, candidate: int) -> int | None:
    sql = "SELECT likeness FROM comparisons WHERE former = ? AND candidate = ?"
    return database.value(sql, former, candidate)


def searched_up_to(database: Database) -> dict[int, int]:
    """Returns, for each waiting photo, the last photo that the search for its new file has reached."""
    return dict(database.rows("SELECT former, up_to FROM searched"))


def set_searched(database: Database, formers: Sequence[int], up_to: int) -> None:
    if formers:
        with database.writing() as connection:
            connection.executemany(
                "INSERT INTO searched VALUES (?, ?) "
                "ON CONFLICT DO UPDATE SET up_to = max(up_to, excluded.up_to)",
                [(former, up_to) for former in formers],
            )
