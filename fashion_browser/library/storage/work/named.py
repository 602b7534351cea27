"""Tables whose rows have an id and a name: boards and saved searches."""

from fashion_browser.library.storage.database import Connection


def names_in(connection: Connection, table: str) -> dict[int, str]:
    return dict(connection.execute(f"SELECT id, name FROM {table}"))


def next_id(connection: Connection, table: str) -> int:
    """Never one that a deleted row had, since undoing may bring that back."""
    last = connection.execute("SELECT seq FROM sqlite_sequence WHERE name = ?", (table,)).fetchone()
    return last[0] + 1 if last else 1
