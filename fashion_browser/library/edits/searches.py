"""Searches kept under a name. They hold the question and not its answers, so they stay current."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, is_dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np
from pydantic import TypeAdapter

from fashion_browser.datasets.values import label_key
from fashion_browser.errors import LibraryError
from fashion_browser.library.edits.history import History, checked_name, namesake
from fashion_browser.library.listing.photos import Photos
from fashion_browser.library.query import NO_FILTERS, Filters, Query
from fashion_browser.library.storage.database import Connection, Database
from fashion_browser.library.storage.work.rows import Edit, Rows, names_in, next_id
from fashion_browser.translation import _

_TABLE = "saved_searches"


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
            f"SELECT id, name, photo, query, filters FROM {_TABLE}"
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
    return {_TABLE: rows}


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


class SavedSearches:
    def __init__(self, database: Database, photos: Photos, history: History) -> None:
        self._database, self._photos, self._history = database, photos, history

    def all(self) -> list[SavedSearch]:
        with self._database.connection() as connection:
            return sorted(all_searches(connection), key=lambda search: label_key(search.name))

    def get(self, search: int) -> SavedSearch:
        for saved in self.all():
            if saved.id == search:
                return saved
        raise LibraryError(_("That search has been deleted; choose another."))

    def find(self, name: str) -> SavedSearch | None:
        return next((search for search in self.all() if label_key(search.name) == label_key(name)), None)

    def save(self, name: str, query: Query, filters: Filters = NO_FILTERS) -> SavedSearch:
        photo = self._photos.find(query.photo) if isinstance(query.photo, Path) else query.photo
        if query.by_photo and not isinstance(photo, int | np.integer):
            raise LibraryError(_("This photo isn't in the library; keep it first, then save the search."))
        ids = [int(photo)] if isinstance(photo, int | np.integer) else []
        saved = SavedSearch(0, checked_name(name), replace(query, photo=ids[0] if ids else None), filters)

        def plan(connection: Connection) -> Edit:
            nonlocal saved
            saved = replace(saved, id=next_id(connection, _TABLE))
            return _saving(saved, connection)

        self._history.edit(_("Save search “{name}”").format(name=saved.name), plan, ids)
        return saved

    def rename(self, search: int, name: str) -> None:
        renamed = replace(self.get(search), name=checked_name(name))
        self._history.edit(_("Rename search"), partial(_saving, renamed))

    def delete(self, search: int) -> None:
        label = _("Delete search “{name}”").format(name=self.get(search).name)
        self._history.edit(label, lambda connection: {_TABLE: {(search,): None}})


def _saving(search: SavedSearch, connection: Connection) -> Edit:
    if other := namesake(names_in(connection, _TABLE), search.name, search.id):
        raise LibraryError(
            _("There is already a search called “{name}”; choose another name.").format(name=other)
        )
    return {_TABLE: as_row(search)}
