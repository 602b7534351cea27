"""Stars and a note on a photo."""

from fashion_browser.errors import LibraryError
from fashion_browser.library.edits.history import History, existing_photos, storable
from fashion_browser.library.records import MOST_STARS
from fashion_browser.library.storage.database import IN_LIST, Database, Ids
from fashion_browser.library.storage.paths import name_words
from fashion_browser.translation import _
from fashion_browser.wording import plural

LONGEST_NOTE = 10_000


class Stars:
    """Photos' ratings. One that a person gives, even no stars, outranks the file's."""

    def __init__(self, database: Database, history: History) -> None:
        self._database, self._history = database, history

    def of(self, ids: Ids) -> list[int]:
        stars = dict(self._database.rows(f"SELECT id, stars FROM photos WHERE id {IN_LIST}", ids))
        return [stars.get(int(photo), 0) for photo in ids]

    def given(self, ids: Ids) -> dict[int, int]:
        """Returns the stars of the photos that were rated here, and not only in their files."""
        return dict(self._database.rows(f"SELECT photo, stars FROM user_stars WHERE photo {IN_LIST}", ids))

    def set(self, ids: Ids, stars: int) -> None:
        if stars not in range(MOST_STARS + 1):
            raise LibraryError(_("A photo can have 0 to 5 stars; choose one of those."))
        title = plural("Give {count} star", "Give {count} stars", stars) if stars else _("Remove stars")
        with self._history.editing(title, ids) as (connection, edit):
            edit["user_stars"] = {(photo,): (int(stars),) for photo in existing_photos(connection, ids)}


class Notes:
    def __init__(self, database: Database, history: History) -> None:
        self._database, self._history = database, history

    def of(self, ids: Ids) -> list[str]:
        notes = dict(self._database.rows(f"SELECT photo, text FROM notes WHERE photo {IN_LIST}", ids))
        return [notes.get(int(photo), "") for photo in ids]

    def set(self, ids: Ids, text: str) -> None:
        """Sets the photos' note, or removes it if the text is empty."""
        text = storable(text).strip()
        if len(text) > LONGEST_NOTE:
            raise LibraryError(_("A note holds up to {most:,} characters; shorten it.", most=LONGEST_NOTE))
        row = (text, name_words(text)) if text else None
        with self._history.editing(_("Edit note"), ids) as (connection, edit):
            edit["notes"] = {(photo,): row for photo in existing_photos(connection, ids)}
