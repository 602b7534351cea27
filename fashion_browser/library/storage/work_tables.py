"""Which of the catalog's tables hold a person's work, and what it hangs on.

A new table needs no entry here: it is backed up unless it is named in `REBUILT`. Its columns say the rest.
A `board` column ties its rows to a board, and a `photo` column makes them follow a picture. Where the primary
key starts with `photo`, they describe the picture, and a copy that stands in for it gets them too. Other
rows, such as a place on a board, move to the copy.
"""

from typing import NamedTuple

from fashion_browser.library.storage.database import Connection

# Scanning, indexing and tracing make these again.
REBUILT = frozenset(
    {"classifiers", "comparisons", "keyword_paths", "photos", "regions", "revisions", "searched", "skipped"}
    | {"traced_outlines"}
)
# Columns that hold a piece's kind and box, and so move when its picture is cropped, mirrored or turned.
PIECE_COLUMNS = frozenset({"piece", "old", "new"})


class Table(NamedTuple):
    name: str
    key: tuple[str, ...]
    others: tuple[str, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return self.key + self.others

    @property
    def describes_photo(self) -> bool:
        return self.key[0] == "photo"

    @property
    def names_pieces(self) -> bool:
        return bool(PIECE_COLUMNS.intersection(self.columns))


def table_named(connection: Connection, name: str) -> Table:
    columns = connection.execute("SELECT name, pk FROM pragma_table_info(?) ORDER BY pk, cid", (name,))
    in_key = dict(columns)
    key = tuple(column for column in in_key if in_key[column])
    return Table(name, key or ("rowid",), tuple(column for column in in_key if column not in key))


def backed_up(connection: Connection) -> list[str]:
    """Returns the names of the tables that can't be made again."""
    sql = "SELECT name FROM main.sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    return [name for (name,) in connection.execute(sql) if name not in REBUILT]


def tables_with(connection: Connection, column: str) -> list[Table]:
    tables = (table_named(connection, name) for name in backed_up(connection))
    return [table for table in tables if column in table.columns]


def photos_with_work(connection: Connection) -> str:
    """Returns a query for their ids."""
    tables = tables_with(connection, "photo")
    return " UNION ".join(f"SELECT photo FROM main.{table.name} WHERE photo" for table in tables)
