"""Searches kept under a name. They hold the question and not its answers, so they stay current."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from fashion_browser.datasets.names import label_key
from fashion_browser.errors import LibraryError
from fashion_browser.library.edits.history import History
from fashion_browser.library.edits.naming import checked_name, namesake
from fashion_browser.library.listing.photos import Photos
from fashion_browser.library.query import NO_FILTERS, Filters, Query
from fashion_browser.library.storage.database import Connection, Database
from fashion_browser.library.storage.work.named import names_in, next_id
from fashion_browser.library.storage.work.rows import Edit
from fashion_browser.library.storage.work.searches import TABLE, SavedSearch, all_searches, as_row
from fashion_browser.translation import _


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
            saved = replace(saved, id=next_id(connection, TABLE))
            return _saving(saved, connection)

        self._history.edit(_("Save search “{name}”").format(name=saved.name), plan, ids)
        return saved

    def rename(self, search: int, name: str) -> None:
        renamed = replace(self.get(search), name=checked_name(name))
        self._history.edit(_("Rename search"), partial(_saving, renamed))

    def delete(self, search: int) -> None:
        label = _("Delete search “{name}”").format(name=self.get(search).name)
        self._history.edit(label, lambda connection: {TABLE: {(search,): None}})


def _saving(search: SavedSearch, connection: Connection) -> Edit:
    if other := namesake(names_in(connection, TABLE), search.name, search.id):
        raise LibraryError(
            _("There is already a search called “{name}”; choose another name.").format(name=other)
        )
    return {TABLE: as_row(search)}
