"""A curator's edits to one dataset's labels. The dataset's own files are never changed."""

import json
from typing import Any

from fashion_browser.library.storage.catalog import Catalog

Entry = dict[str, Any]

# An edit is in force, undone, or undone for good because another followed.
_IN_FORCE, _UNDONE, _SUPERSEDED = range(3)


class LabelLog:
    """Entries are JSON. Each call is saved by the time it returns, and no entry is ever deleted."""

    def __init__(self, catalog: Catalog, dataset: str) -> None:
        self._catalog = catalog
        self._dataset = dataset.encode(errors="surrogatepass")

    def append(self, entry: Entry) -> None:
        with self._catalog.keeping() as connection:
            connection.execute(
                f"UPDATE label_edits SET undone = {_SUPERSEDED} WHERE dataset = ? AND undone = {_UNDONE}",
                (self._dataset,),
            )
            connection.execute(
                "INSERT INTO label_edits (dataset, entry) VALUES (?, ?)", (self._dataset, json.dumps(entry))
            )

    def entries(self) -> list[Entry]:
        """Those in force, oldest first."""
        sql = f"SELECT entry FROM label_edits WHERE dataset = ? AND undone = {_IN_FORCE} ORDER BY id"
        return [json.loads(entry) for (entry,) in self._catalog.database.rows(sql, self._dataset)]

    def undo(self) -> Entry | None:
        return self._turn("max", _IN_FORCE, _UNDONE)

    def redo(self) -> Entry | None:
        return self._turn("min", _UNDONE, _IN_FORCE)

    def can_undo(self) -> bool:
        return self._has(_IN_FORCE)

    def can_redo(self) -> bool:
        return self._has(_UNDONE)

    def state(self) -> Entry:
        """Whatever was last given to `save_state`, such as the place in the queue."""
        sql = "SELECT state FROM review_states WHERE dataset = ?"
        return json.loads(self._catalog.database.value(sql, self._dataset) or "{}")

    def save_state(self, state: Entry) -> None:
        with self._catalog.keeping() as connection:
            connection.execute("REPLACE INTO review_states VALUES (?, ?)", (self._dataset, json.dumps(state)))

    def _has(self, undone: int) -> bool:
        sql = "SELECT 1 FROM label_edits WHERE dataset = ? AND undone = ? LIMIT 1"
        return bool(self._catalog.database.rows(sql, self._dataset, undone))

    def _turn(self, end: str, before: int, after: int) -> Entry | None:
        with self._catalog.keeping() as connection:
            rows = connection.execute(
                f"UPDATE label_edits SET undone = ? WHERE id = "
                f"(SELECT {end}(id) FROM label_edits WHERE dataset = ? AND undone = ?) RETURNING entry",
                (after, self._dataset, before),
            ).fetchall()
        return json.loads(rows[0][0]) if rows else None
