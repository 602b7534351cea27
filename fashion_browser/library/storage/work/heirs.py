"""Work whose photo has no file: carried by an heir meanwhile, or kept aside."""

from collections.abc import Iterable

from fashion_browser.library.storage.catalog import Change, State
from fashion_browser.library.storage.database import IN_LIST, Connection, listed
from fashion_browser.library.storage.work.rows import handover, write
from fashion_browser.library.storage.work.tables import photos_with_work, tables_with


def with_work(connection: Connection, ids: Iterable[int]) -> set[int]:
    among = listed(ids)
    return {
        photo
        for table in tables_with(connection, "photo")
        for (photo,) in connection.execute(f"SELECT photo FROM {table.name} WHERE photo {IN_LIST}", (among,))
    }


def without_heir(connection: Connection, state: State) -> list[int]:
    """Of the photos with work."""
    sql = f"SELECT id FROM photos WHERE id IN ({photos_with_work(connection)}) AND state = ? AND heir = 0"
    return [photo for (photo,) in connection.execute(sql, (state,))]


def pass_on(change: Change, heirs: dict[int, int]) -> None:
    connection = change.connection
    for photo, heir in heirs.items():
        (further,) = connection.execute("SELECT heir FROM photos WHERE id = ?", (heir,)).fetchone()
        heir = heirs[photo] = further if further not in (0, photo) else heir
        # No heir has one of its own, so that one step always finds the work.
        connection.execute(
            "UPDATE photos SET heir = iif(id = ?, 0, ?) WHERE heir = ? AND heir != 0", (heir, heir, photo)
        )
    write(change, handover(connection, heirs))
    connection.executemany(
        "UPDATE photos SET heir = ?, replaced_by = iif(replaced_by = ?, 0, replaced_by) WHERE id = ?",
        [(heir, heir, photo) for photo, heir in heirs.items()],
    )


def due_back(connection: Connection) -> list[tuple[int, int, bool]]:
    """Photos that need their heir no more, each with that heir, and whether its places return."""
    return connection.execute(
        f"SELECT own.id, heir.id, own.identity = heir.identity OR heir.state = {State.GONE} "
        "FROM photos AS own JOIN photos AS heir ON heir.id = own.heir WHERE own.heir != 0 "
        f"AND (own.state = {State.PRESENT} OR (own.state = {State.OFFLINE} AND heir.state = {State.GONE}))"
    ).fetchall()


def take_back(change: Change) -> None:
    """Their tags were kept up all along. Only their places on boards were away."""
    due = due_back(change.connection)
    change.connection.executemany("UPDATE photos SET heir = 0 WHERE id = ?", [row[:1] for row in due])
    returning = {heir: photo for photo, heir, with_places in due if with_places}
    write(change, handover(change.connection, returning, descriptions=False))


def keep_aside(change: Change, successors: dict[int, int]) -> None:
    """What was kept aside for a photo that is itself replaced is now offered to its successor."""
    change.connection.executemany(
        "UPDATE photos SET replaced_by = ? WHERE replaced_by = ? AND replaced_by != 0 AND id != ?",
        [(successor, photo, successor) for photo, successor in successors.items() if successor],
    )
    set_successors(change, successors)


def set_successors(change: Change, successors: dict[int, int]) -> None:
    change.connection.executemany(
        "UPDATE photos SET replaced_by = ? WHERE id = ?", [pair[::-1] for pair in successors.items()]
    )


def kept_aside(connection: Connection) -> dict[int, int]:
    """For each photo whose work is on offer, the listed photo that took its place."""
    successors = dict(
        connection.execute(
            "SELECT own.id, next.id FROM photos AS own JOIN photos AS next ON next.id = own.replaced_by "
            f"WHERE own.replaced_by != 0 AND own.state = {State.GONE} AND next.state <= {State.OFFLINE}"
        )
    )
    return {photo: successors[photo] for photo in sorted(with_work(connection, successors))}
