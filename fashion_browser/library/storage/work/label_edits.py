"""The rows of reviews' edits. An entry is JSON, and an undone one stays in the table."""

from collections.abc import Mapping

from fashion_browser.library.storage.catalog import Catalog

_LINK = '{"continues":'  # How an entry starts that only names another dataset's log.
_EDITS = "dataset = ? AND NOT undone AND instr(entry, ?) != 1"


def add(catalog: Catalog, dataset: bytes, entry: str) -> int:
    with catalog.keeping() as connection:
        sql = "INSERT INTO label_edits (dataset, entry) VALUES (?, ?) RETURNING id"
        return connection.execute(sql, (dataset, entry)).fetchall()[0][0]


def in_force(catalog: Catalog, dataset: bytes, most: int = -1) -> list[tuple[int, str]]:
    """Newest first."""
    sql = f"SELECT id, entry FROM label_edits WHERE {_EDITS} ORDER BY id DESC LIMIT ?"
    return catalog.database.rows(sql, dataset, _LINK, most)


def withdraw(catalog: Catalog, id: int) -> None:
    with catalog.keeping() as connection:
        connection.execute("UPDATE label_edits SET undone = 1 WHERE id = ?", (id,))


def rewrite(catalog: Catalog, entries: Mapping[int, str]) -> None:
    with catalog.keeping() as connection:
        connection.executemany(
            "UPDATE label_edits SET entry = ? WHERE id = ?", [(entry, id) for id, entry in entries.items()]
        )


def datasets(catalog: Catalog) -> list[bytes]:
    """The one that was edited last comes first."""
    sql = "SELECT dataset FROM label_edits GROUP BY dataset ORDER BY max(id) DESC"
    return [dataset for (dataset,) in catalog.database.rows(sql)]


def links(catalog: Catalog) -> list[tuple[bytes, str]]:
    """Oldest first."""
    return catalog.database.rows(
        "SELECT dataset, entry FROM label_edits WHERE instr(entry, ?) = 1 ORDER BY id", _LINK
    )
