"""Work that a scan kept aside, as it couldn't tell whether the file now under a name is the same picture."""

from functools import partial

from fashion_browser.library.edits.history import History, Step
from fashion_browser.library.records import KeptAside
from fashion_browser.library.storage import photo_rows
from fashion_browser.library.storage.catalog import Change
from fashion_browser.library.storage.database import Database
from fashion_browser.library.storage.labels import Labels, verdicts_of
from fashion_browser.library.storage.work import heirs
from fashion_browser.library.storage.work.rows import Edit, handover, names_in, rows_of, write
from fashion_browser.translation import _


class KeptAsideWork:
    def __init__(self, database: Database, history: History) -> None:
        self._database, self._history = database, history

    def all(self) -> list[KeptAside]:
        with self._database.reading() as connection:
            if not (successors := heirs.kept_aside(connection)):
                return []
            labels, verdicts = Labels(connection).by_id, verdicts_of(connection, list(successors))
            names = names_in(connection, "boards")
            boards: dict[int, list[str]] = {former: [] for former in successors}
            for board, former in rows_of(connection, "board_photos", "photo", list(successors)):
                boards[former].append(names[board])
        paths = {photo.id: photo.path for photo in photo_rows.by_ids(self._database, successors.values())}
        return [
            KeptAside(
                former,
                photo,
                paths[photo],
                tuple(labels[label].name for label, present in verdicts[former].items() if present),
                tuple(boards[former]),
            )
            for former, photo in successors.items()
        ]

    def of(self, photo: int) -> list[KeptAside]:
        return [kept for kept in self.all() if kept.photo == photo]

    def give_back(self, *formers: int) -> None:
        """Says that it is the same picture after all."""
        photos = [kept.photo for kept in self.all() if kept.former in formers]
        self._history.do(_("Give back tags and boards"), partial(_close, formers, True), photos)

    def dismiss(self, *formers: int) -> None:
        """Says that it is another picture. The work still returns if the old one does."""
        self._history.do(_("Dismiss old tags"), partial(_close, formers, False))


def _close(formers: tuple[int, ...], give: bool, change: Change) -> Step | None:
    offers = {
        former: photo for former, photo in heirs.kept_aside(change.connection).items() if former in formers
    }
    edit = handover(change.connection, offers) if give else {}
    return _write(edit, dict.fromkeys(offers, 0), offers, change) if offers else None


def _write(edit: Edit, offers: dict[int, int], before: dict[int, int], change: Change) -> Step:
    heirs.set_successors(change, offers)
    return partial(_write, write(change, edit), before, offers)
