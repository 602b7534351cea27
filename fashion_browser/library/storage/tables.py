"""Which of the catalog's tables hold a person's work. A new table does, unless it is named here."""

from fashion_browser.library.storage.database import Connection

# What scanning and indexing make again. All else is backed up.
REBUILT = frozenset({"revisions", "photos", "skipped"})


def backed_up(connection: Connection) -> list[str]:
    sql = "SELECT name FROM main.sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    return [name for (name,) in connection.execute(sql) if name not in REBUILT]


def columns_of(connection: Connection, table: str) -> list[str]:
    return [name for (name,) in connection.execute("SELECT name FROM pragma_table_info(?)", (table,))]


def on_photos(connection: Connection) -> list[str]:
    """Work that follows a picture: the tables with a column called `photo`."""
    return [table for table in backed_up(connection) if "photo" in columns_of(connection, table)]


def photos_with_work(connection: Connection) -> str:
    """A query for their ids."""
    return " UNION ".join(
        f"SELECT photo FROM main.{table} WHERE photo IS NOT NULL" for table in on_photos(connection)
    )
