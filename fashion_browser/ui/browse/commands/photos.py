"""Actions on the grid's selection or, with none, on the query."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QPoint
from PySide6.QtGui import QAction, QKeySequence

from fashion_browser.ui.browse.commands.actions import Actions
from fashion_browser.ui.browse.comparison import ComparisonDialog
from fashion_browser.ui.browse.dragging import MOST_FILES
from fashion_browser.ui.browse.panel.tag_dialog import TagDialog
from fashion_browser.ui.browse.place import PhotoSource
from fashion_browser.ui.widgets import plain_caption

if TYPE_CHECKING:
    from fashion_browser.ui.browse.page import BrowsePage

_SHEETS = {".pdf": "Contact sheet as PDF…", ".png": "Contact sheet as PNG…", ".csv": "CSV sheet…"}


class PhotoActions:
    def __init__(self, page: "BrowsePage", actions: Actions) -> None:
        self._page, self._actions = page, actions
        results, edits, on = page.results, page.edits, actions.on
        self.similar = on(
            lambda: results.current, "Find similar", page.navigator.search_photo, None, "magnifying-glass"
        )
        self.why = on(self._result, "Why it matched", self._compare, "Ctrl+I", "columns")
        self.preview = on(lambda: results.current, "Large preview", lambda _: page.show_preview())
        self.tag = on(self._ids, "Tags…", self._edit_tags, "Ctrl+T", "tag")
        self.reset_tags = on(self._ids, "Restore predicted tags", edits.reset_tags)
        self.copy = on(self._sources, "Copy", page.sharing.copy, QKeySequence.StandardKey.Copy)
        self.reveal = on(self._file, "Show in the file manager", page.sharing.reveal, "Ctrl+Shift+R")
        self.export = self._export_menu()
        self._boards = actions.submenu(lambda: self._ids() is not None, "Add to board", "bookmark-simple")
        self._boards.aboutToShow.connect(self._list_boards)
        self.to_board = self._boards.menuAction()
        self.off_board = on(
            lambda: page.places.board if len(results.selected) else None,
            "Take off this board",
            lambda board: edits.remove_from_board(board, results.selected),
            "Del",
        )

    def pop_up(self, point: QPoint) -> None:
        finding, keeping = [self.similar, self.why, self.preview], [self.tag, self.to_board, self.off_board]
        self._actions.pop_up([*finding, None, *keeping, None, self.copy, self.reveal, self.export], point)

    def _export_menu(self) -> QAction:
        exporting, view, on = self._page.exporting, self._page.panel.view, self._actions.on
        entries = [
            *(on(self._exported, text, partial(self._export_sheet, kind)) for kind, text in _SHEETS.items()),
            on(self._exported, "Folder of copies…", exporting.copies),
            on(self._exported, "XMP sidecars…", exporting.sidecars),
            None,
            on(self._source, "With its overlay…", lambda source: exporting.overlay(source, view)),
        ]
        return self._actions.submenu(exporting.isHidden, "Export", "export", entries).menuAction()

    def _source(self) -> PhotoSource | None:
        return self._page.results.current or self._page.navigator.place.photo

    def _sources(self) -> list[PhotoSource] | None:
        source = self._source()
        return None if source is None else self._page.results.selected[:MOST_FILES].tolist() or [source]

    def _file(self) -> PhotoSource | None:
        return None if isinstance(self._source(), bytes) else self._source()

    def _ids(self) -> np.ndarray | None:
        picture = self._page.panel.subject.picture
        if len(selected := self._page.results.selected):
            return selected
        return np.array([picture.record.id]) if picture and picture.record else None

    def _exported(self) -> np.ndarray | None:
        """With nothing selected, all that the grid shows: a board, say."""
        results = self._page.results
        return next((ids for ids in (results.selected, results.found.ids) if len(ids)), None)

    def _result(self) -> int | None:
        return self._page.results.current if self._page.navigator.place.photo is not None else None

    def _compare(self, result: int) -> None:
        ComparisonDialog(self._page.context, self._page, self._page.navigator.place, result).open()

    def _export_sheet(self, suffix: str, ids: np.ndarray) -> None:
        self._page.exporting.sheet(ids, self._page.heading.title.text(), suffix)

    def _edit_tags(self, ids: np.ndarray) -> None:
        page = self._page
        TagDialog(page.context, page, page.navigator, page.edits, ids).open()

    def _list_boards(self) -> None:
        ids, edits = self._ids(), self._page.edits
        self._boards.clear()
        if ids is not None:
            for board in self._page.places.shelves.boards.values():
                self._boards.addAction(plain_caption(board.name), partial(edits.add_to_board, board, ids))
            self._boards.addSeparator()
            self._boards.addAction("New board…", partial(edits.new_board, ids))
