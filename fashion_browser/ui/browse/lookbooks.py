"""Offers to save the pictures of a PDF or an Illustrator file to the inbox."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from fashion_browser.errors import PhotoError
from fashion_browser.library.query import Filters
from fashion_browser.library.records import Board, PhotoRecord, SkippedFile
from fashion_browser.progress import Progress
from fashion_browser.translation import _
from fashion_browser.ui import dialogs
from fashion_browser.ui.browse.context import BrowseContext
from fashion_browser.wording import listed, plural

_Outcome = tuple[list[PhotoRecord], list[SkippedFile]]


class LookbookImporter:
    def __init__(self, browse: BrowseContext) -> None:
        self._browse, self._library = browse, browse.context.library

    def choose(self) -> None:
        kinds = _("Lookbooks (*.pdf *.PDF *.ai);;All files (*)")
        if path := dialogs.choose_file(self._browse.page, _("Import a lookbook"), kinds):
            self._start([path], None)

    def offer(self, lookbooks: Sequence[Path], board: Board | None) -> None:
        """Asks first, then saves their pictures, and shows them or puts them on the board."""
        title = _("Save the pictures of {names} to the inbox?").format(
            names=listed([x.name for x in lookbooks])
        )
        text = _(
            "Each photo becomes an ordinary file at its own resolution. A page with none is saved whole."
        )
        if dialogs.confirm(self._browse.page, title, text, _("Save the pictures")):
            self._start(lookbooks, board)

    def _start(self, lookbooks: Sequence[Path], board: Board | None) -> None:
        if self._browse.exports.isHidden():
            save = partial(self._save, lookbooks, board)
            self._browse.exports.run_task(_("Reading the pages"), save, partial(self._show, board))
        else:  # The bar would cancel it.
            self._browse.context.notify(_("An export is still running."))

    def _save(self, lookbooks: Sequence[Path], board: Board | None, progress: Progress) -> _Outcome:
        ids, refused = list[int](), []
        for lookbook in lookbooks:
            try:
                ids += self._library.inbox.keep_lookbook(lookbook, progress)
            except PhotoError as error:
                if len(lookbooks) == 1:
                    raise
                refused.append(SkippedFile(lookbook, str(error)))
        if board and ids:
            self._library.boards.add(board.id, ids)
        return self._library.photos.records(ids), refused

    def _show(self, board: Board | None, outcome: _Outcome) -> None:
        browse, (records, refused) = self._browse, outcome
        if records:
            browse.files_changed.emit()
            browse.context.library_changed.emit()
            if board is None:
                browse.navigator.start(filters=Filters(folders=frozenset(x.path.parent for x in records)))
            message = plural(
                "Saved {count} picture to the inbox.", "Saved {count} pictures to the inbox.", len(records)
            )
            browse.context.notify(message, (_("Show"), partial(dialogs.reveal, records[0].path)))
        if refused:
            dialogs.show_skipped(browse.page, _("Skipped files"), refused)
