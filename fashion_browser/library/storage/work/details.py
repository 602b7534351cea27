"""Reading stars, and the library's own settings."""

from fashion_browser.library.storage.database import IN_LIST, Connection, Ids, listed


def stars_of(connection: Connection, ids: Ids) -> dict[int, int]:
    return dict(connection.execute(f"SELECT id, stars FROM photos WHERE id {IN_LIST}", (listed(ids),)))


def setting(connection: Connection, name: str) -> bytes | None:
    row = connection.execute("SELECT value FROM settings WHERE name = ?", (name,)).fetchone()
    return row and row[0]
