"""Saved searches, stored as JSON by the names of the fields of `Query` and `Filters`."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, is_dataclass, replace
from pathlib import Path
from typing import Any, get_type_hints

from pydantic import TypeAdapter

from fashion_browser.library.query import Filters, Query
from fashion_browser.library.storage.database import Connection
from fashion_browser.library.storage.work.rows import Edit, Rows

TABLE = "saved_searches"


@dataclass(frozen=True)
class SavedSearch:
    id: int
    name: str
    query: Query  # Its photo is an id, or None.
    filters: Filters


def all_searches(connection: Connection) -> list[SavedSearch]:
    return [
        SavedSearch(number, name, Query(photo, **_read(Query, query)), Filters(**_read(Filters, filters)))
        for number, name, photo, query, filters in connection.execute(
            f"SELECT id, name, photo, query, filters FROM {TABLE}"
        )
    ]


def as_row(search: SavedSearch) -> Rows:
    query = _written(replace(search.query, photo=None, analysis=None))
    return {(search.id,): (search.name, search.query.photo, query, _written(search.filters))}


def refiltered(connection: Connection, revise: Callable[[Filters], Filters]) -> Edit:
    """Keeps the searches current when a tag or a folder gets another name."""
    rows: Rows = {}
    for search in all_searches(connection):
        rows |= as_row(replace(search, filters=revise(search.filters)))
    return {TABLE: rows}


def _written(value: Query | Filters) -> str:
    chosen = {x.name: now for x in fields(value) if (now := getattr(value, x.name)) != x.default}
    return json.dumps(chosen, default=_plain)


def _plain(value: Any) -> object:
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _read(kind: type, text: str) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {
        # Pydantic refuses a folder's name that isn't valid text.
        name: frozenset(map(Path, value))
        if name == "folders"
        else TypeAdapter(hints[name]).validate_python(value)
        for name, value in json.loads(text).items()
    }
