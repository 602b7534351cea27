"""Searches kept under a name. They hold the question and not its answers, so they stay current."""

import json
import os
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields, is_dataclass, replace
from pathlib import Path
from typing import Any, get_type_hints

from pydantic import TypeAdapter

from fashion_browser.errors import LibraryError
from fashion_browser.garments import label_key
from fashion_browser.library.edits.history import (
    Edit,
    History,
    Rows,
    checked_name,
    next_id,
    require_free_name,
)
from fashion_browser.library.listing.photos import Photos
from fashion_browser.library.query import NO_FILTERS, Filters, Query
from fashion_browser.library.storage.database import Connection, Database, Queryable
from fashion_browser.library.storage.paths import stored_path
from fashion_browser.translation import _

_TABLE = "saved_searches"


@dataclass(frozen=True)
class SavedSearch:
    id: int
    name: str
    query: Query  # Its photo is an id, or None.
    filters: Filters


class SavedSearches:
    def __init__(self, database: Database, photos: Photos, history: History) -> None:
        self._database, self._photos, self._history = database, photos, history

    def all(self) -> list[SavedSearch]:
        return sorted(_read_all(self._database), key=lambda search: label_key(search.name))

    def get(self, search_id: int) -> SavedSearch:
        for search in self.all():
            if search.id == search_id:
                return search
        raise LibraryError(_("That search has been deleted; choose another."))

    def find(self, name: str) -> SavedSearch | None:
        return next((search for search in self.all() if label_key(search.name) == label_key(name)), None)

    def save(self, name: str, query: Query, filters: Filters = NO_FILTERS) -> SavedSearch:
        photo = self._photos.id_of(query.photo)
        if query.by_photo and photo is None:
            raise LibraryError(_("This photo isn't in the library; keep it first, then save the search."))
        name, ids = checked_name(name), [] if photo is None else [photo]
        with self._history.editing(_("Save search “{name}”", name=name), ids) as (connection, edit):
            search = SavedSearch(next_id(connection, _TABLE), name, replace(query, photo=photo), filters)
            edit[_TABLE] = _checked_row(connection, search)
        return search

    def rename(self, search_id: int, name: str) -> None:
        renamed = replace(self.get(search_id), name=checked_name(name))
        with self._history.editing(_("Rename search")) as (connection, edit):
            edit[_TABLE] = _checked_row(connection, renamed)

    def delete(self, search_id: int) -> None:
        label = _("Delete search “{name}”", name=self.get(search_id).name)
        with self._history.editing(label) as (_connection, edit):
            edit[_TABLE] = {(search_id,): None}


def revise_filters(catalog: Queryable, revise: Callable[[Filters], Filters]) -> Edit:
    """Returns the edit that revises every search's filters, as when a tag or a folder is renamed."""
    rows: Rows = {}
    for search in _read_all(catalog):
        if (filters := revise(search.filters)) != search.filters:
            rows |= _as_row(replace(search, filters=filters))
    return {_TABLE: rows} if rows else {}


def move_folders(catalog: Queryable, new_path: Callable[[Path], Path]) -> Edit:
    """Returns the edit that gives the folders that searches filter by their new paths."""
    return revise_filters(catalog, lambda old: replace(old, folders=frozenset(map(new_path, old.folders))))


def lost_folders(catalog: Queryable) -> set[Path]:
    """Returns the folders that searches filter by, and that are no longer on the disk under that name."""
    folders = {folder for search in _read_all(catalog) for folder in search.filters.folders}
    return {path for path in folders if not os.path.isdir(path) or stored_path(path) != os.fsencode(path)}  # noqa: PTH112


def follow_lost_folders(catalog: Queryable, moves: Counter[tuple[Path, Path | None]]) -> Edit:
    """Returns the edit that points searches at the places to which most of a lost folder's photos went.

    `moves` counts photos by their old folder and their new one, which is None for those that vanished.
    """
    new_paths = {}
    for folder in lost_folders(catalog) if moves else ():
        votes: Counter[Path | None] = Counter()
        for (old, new), count in moves.items():
            if old.is_relative_to(folder):
                inner = old.relative_to(folder).parts
                ends_alike = new and new.parts[len(new.parts) - len(inner) :] == inner
                votes[(new, *new.parents)[len(inner)] if new and ends_alike else None] += count
        for new, count in votes.items():
            if new and 2 * count >= votes.total():
                new_paths[folder] = new
    return move_folders(catalog, lambda folder: new_paths.get(folder, folder)) if new_paths else {}


def _checked_row(connection: Connection, search: SavedSearch) -> Rows:
    refusal = _("There is already a search called “{name}”; choose another name.")
    require_free_name(connection, _TABLE, search.id, search.name, refusal)
    return _as_row(search)


def _read_all(catalog: Queryable) -> list[SavedSearch]:
    rows = catalog.rows(f"SELECT id, name, photo, query, filters FROM {_TABLE}")
    return [
        SavedSearch(key, name, Query(photo, **_from_json(Query, query)), Filters(**_from_json(Filters, rest)))
        for key, name, photo, query, rest in rows
    ]


def _as_row(search: SavedSearch) -> Rows:
    query = _to_json(replace(search.query, photo=None, analysis=None))
    return {(search.id,): (search.name, search.query.photo, query, _to_json(search.filters))}


def _to_json(value: Query | Filters) -> str:
    """Writes the fields that are set, by their names."""
    names = [field.name for field in fields(value) if getattr(value, field.name) != field.default]
    return json.dumps({name: getattr(value, name) for name in names}, default=_jsonable)


def _jsonable(value: Any) -> object:
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _from_json(kind: type, text: str) -> dict[str, Any]:
    hints, values = get_type_hints(kind), json.loads(text)
    # Pydantic refuses a folder's name that isn't valid text.
    folders = {"folders": frozenset(map(Path, values.pop("folders")))} if "folders" in values else {}
    return folders | {name: TypeAdapter(hints[name]).validate_python(cell) for name, cell in values.items()}
