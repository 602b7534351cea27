"""Stars and a note on a photo."""

from functools import partial

from fashion_browser.errors import LibraryError
from fashion_browser.library.edits.history import History, storable
from fashion_browser.library.storage.database import IN_LIST, Connection, Database, Ids, listed
from fashion_browser.library.storage.paths import name_words
from fashion_browser.library.storage.work_rows import Edit, existing_photos, rows_of
from fashion_browser.translation import _
from fashion_browser.wording import plural

MOST_STARS = 5
LONGEST_NOTE = 10_000


class Stars:
    """Photos' ratings. One that a person gives, even no stars, outranks the file's."""

    def __init__(self, database: Database, history: History) -> None:
        self._database, self._history = database, history

    def of(self, ids: Ids) -> list[int]:
        stars = dict(self._database.rows(f"SELECT id, stars FROM photos WHERE id {IN_LIST}", listed(ids)))
        return [stars.get(int(photo), 0) for photo in ids]

    def given(self, ids: Ids) -> dict[int, int]:
        """Returns the stars of the photos that were rated here, and not only in their files."""
        with self._database.connection() as connection:
            return {key[0]: row[0] for key, row in rows_of(connection, "user_stars", "photo", ids).items()}

    def set(self, ids: Ids, stars: int) -> None:
        if stars not in range(MOST_STARS + 1):
            raise LibraryError(_("A photo can have 0 to 5 stars; choose one of those."))
        title = plural("Give {count} star", "Give {count} stars", stars) if stars else _("Remove stars")
        self._history.edit(title, partial(_setting, "user_stars", ids, (int(stars),)), ids)


class Notes:
    def __init__(self, database: Database, history: History) -> None:
        self._database, self._history = database, history

    def of(self, ids: Ids) -> list[str]:
        with self._database.connection() as connection:
            notes = rows_of(connection, "notes", "photo", ids)
        return [notes.get((int(photo),), ("",))[0] for photo in ids]

    def set(self, ids: Ids, text: str) -> None:
        """Sets the photos' note, or removes it if the text is empty."""
        text = storable(text).strip()
        if len(text) > LONGEST_NOTE:
            message = _("A note holds up to {most:,} characters; shorten it.")
            raise LibraryError(message.format(most=LONGEST_NOTE))
        row = (text, name_words(text)) if text else None
        self._history.edit(_("Edit note"), partial(_setting, "notes", ids, row), ids)


def _setting(table: str, ids: Ids, row: tuple | None, connection: Connection) -> Edit:
    return {table: {(photo,): row for photo in existing_photos(connection, ids)}}
