"""Every action of Browse: its menu entry, its shortcut, and when it applies."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QPushButton

from fashion_browser.garments import PARTS
from fashion_browser.library.query import NO_FILTERS
from fashion_browser.library.records import Board
from fashion_browser.ui import theme
from fashion_browser.ui.browse.comparison import ComparisonDialog
from fashion_browser.ui.browse.focus import OUTFIT
from fashion_browser.ui.browse.place import PhotoSource
from fashion_browser.ui.browse.places import ALL, DUPLICATES
from fashion_browser.ui.browse.tags import NO_IDS, TagEditor
from fashion_browser.ui.dialogs import Dialog
from fashion_browser.ui.grid.source import MOST_DRAGGED_FILES
from fashion_browser.ui.page import Menus, Shortcut
from fashion_browser.ui.widgets import Label, counted, plain_caption

if TYPE_CHECKING:
    from fashion_browser.ui.browse.page import BrowsePage

KEYS = (
    ("Arrows, Home, End", "Move in the grid; with Shift, select a range"),
    ("Ctrl+Space", "Add the photo to the selection, or take it out"),
    ("Enter", "Find garments like the photo"),
    ("Space", "Open or close the large preview"),
    ("+, −, 0, arrows", "On a photo: zoom, fit and pan"),
    ("Shift+drag", "On the photo: pan"),
    ("Enter", "On a zoomed photo: search for what is in view"),
    ("Delete", "On a tag: remove it"),
)
_Key = QKeySequence.StandardKey
_Target = TypeVar("_Target")
Entries = Sequence[QAction | None]


class Commands:
    """Actions on photos take the grid's selection, or else the query."""

    def __init__(self, page: "BrowsePage") -> None:
        self._page = page
        self._conditions: dict[QAction, Callable[[], object]] = {}
        self._make_photo_actions()
        self._make_shelf_actions()
        self.menus: Menus = {
            "File": self._file_menu(),
            "Edit": self._edit_menu(),
            "View": self._view_menu(),
            "Search": self._search_menu(),
            "Board": [self._new_board, self._to_board, self._off_board, None, *self._on_board],
        }
        page.footer.offer([self._similar, self._why, self._tag, self._to_board, self._export])

    def update(self) -> None:
        page, history = self._page, self._page.context.library.history
        for action, condition in self._conditions.items():
            action.setEnabled(bool(condition()))
        self._undo.setText(plain_caption(f"Undo {history.undo_label or ''}".strip()))
        self._redo.setText(plain_caption(f"Redo {history.redo_label or ''}".strip()))
        self._pause.setText("Resume indexing" if page.indexing.status.paused else "Pause indexing")
        self._fold.setChecked(page.navigator.place.fold)
        page.footer.follow()

    def show_photo_menu(self, point: QPoint) -> None:
        finding = [self._similar, self._why, self._preview, None]
        keeping = [self._tag, self._to_board, self._off_board, None, self._copy, self._reveal, self._export]
        self._pop_up([*finding, *keeping], point)

    def show_shelf_menu(self, shelf: object, point: QPoint) -> None:
        self._pop_up([self._export, *self._on_board] if isinstance(shelf, Board) else self._on_folder, point)

    def _make_photo_actions(self) -> None:
        page, results, on = self._page, self._page.results, self._on
        self._similar = on(
            lambda: results.current, "Find similar", page.navigator.search_photo, None, "magnifying-glass"
        )
        self._why = on(self._compared, "Why it matched", self._compare, "Ctrl+Y", "columns")
        self._preview = on(lambda: results.current, "Large preview", lambda _: page.show_preview())
        self._tag = on(self._ids, "Tags…", self._edit_tags, "Ctrl+T", "tag")
        self._copy = on(self._sources, "Copy", page.sharing.copy, _Key.Copy)
        self._reveal = on(self._file, "Show in the file manager", page.sharing.reveal, "Ctrl+Shift+R")
        self._overlay = on(
            self._source, "With its overlay…", lambda one: page.sharing.export_overlay(one, page.panel.view)
        )
        sheets = {".pdf": "Contact sheet as PDF…", ".png": "Contact sheet as PNG…", ".csv": "CSV sheet…"}
        exports = [
            *(
                on(self._exported, text, partial(self._export_sheet, suffix))
                for suffix, text in sheets.items()
            ),
            on(self._exported, "Folder of copies…", page.sharing.export_copies),
            on(self._exported, "XMP sidecars…", page.sharing.export_sidecars),
        ]
        self._export = self._submenu("Export", [*exports, None, self._overlay], "export")
        self._conditions[self._export] = page.sharing.isHidden

    def _make_shelf_actions(self) -> None:
        page, places, edits, on = self._page, self._page.places, self._page.edits, self._on
        self._new_board = page.action("New board…", lambda: edits.new_board(NO_IDS), "Ctrl+N")
        self._boards = QMenu("Add to board", page)
        self._boards.aboutToShow.connect(self._list_boards)
        self._boards.setIcon(theme.icon("bookmark-simple"))
        self._to_board = self._boards.menuAction()
        self._to_board.setIconVisibleInMenu(False)
        self._conditions[self._to_board] = lambda: self._ids() is not None
        self._off_board = on(
            lambda: places.board if page.results.current else None,
            "Take off this board",
            lambda board: edits.remove_from_board(board, page.results.selected),
            "Del",
        )
        self._on_board = [
            on(lambda: places.board, "Rename board…", edits.rename_board),
            on(lambda: places.board, "Delete board", edits.delete_board),
        ]
        self._on_folder = [
            on(lambda: places.folder, "Locate folder…", page.indexing.locate),
            on(lambda: places.folder, "Remove folder from the library…", page.indexing.remove),
        ]

    def _file_menu(self) -> Entries:
        page, indexing = self._page, self._page.indexing
        self._pause = self._when(lambda: indexing.active or indexing.status.paused, "", indexing.toggle_pause)
        return [
            page.action("Open a photo…", page.intake.choose_photo, _Key.Open),
            page.action("Add a photo folder…", indexing.choose_folder, "Ctrl+Shift+O"),
            *self._on_folder,
            None,
            self._pause,
            page.action("Look for new photos", indexing.rescan, "F5"),
            page.action("Skipped files…", indexing.show_skipped),
            None,
            self._export,
            self._reveal,
        ]

    def _edit_menu(self) -> Entries:
        page, edits, history = self._page, self._page.edits, self._page.context.library.history
        self._undo = self._when(lambda: history.undo_label, "", edits.undo, _Key.Undo)
        self._redo = self._when(lambda: history.redo_label, "", edits.redo, "Ctrl+Shift+Z")
        return [
            self._undo,
            self._redo,
            None,
            self._copy,
            page.action("Paste a photo", page.intake.paste, _Key.Paste),
            page.action("Select all", page.results.grid.select_all, _Key.SelectAll),
            None,
            self._tag,
            self._on(self._ids, "Restore predicted tags", edits.reset_tags),
        ]

    def _view_menu(self) -> Entries:
        page, navigator, grid = self._page, self._page.navigator, self._page.results.grid
        self._fold = page.action("Fold duplicates", lambda: navigator.amend(fold=not navigator.place.fold))
        self._fold.setCheckable(True)
        return [
            self._when(lambda: navigator.can_go_back, "Back", navigator.back, "Alt+Left"),
            self._when(lambda: navigator.can_go_forward, "Forward", navigator.forward, "Alt+Right"),
            page.action("All photos", partial(page.places.open, ALL), "Ctrl+0"),
            page.action("Duplicates", partial(page.places.open, DUPLICATES), "Ctrl+D"),
            None,
            self._preview,
            page.action(
                "Larger thumbnails", lambda: grid.set_thumbnail_size(grid.thumbnail_size * 4 // 3), "Ctrl+="
            ),
            page.action(
                "Smaller thumbnails", lambda: grid.set_thumbnail_size(grid.thumbnail_size * 3 // 4), "Ctrl+-"
            ),
            page.heading.sort_menu.menuAction(),
            self._fold,
            page.panel.overlay.menu.menuAction(),
        ]

    def _search_menu(self) -> Entries:
        page, navigator, focus = self._page, self._page.navigator, self._page.panel.focus
        narrower = [
            self._when(partial(focus.offers, name), text, focus.chips[name].click, f"Alt+{number}")
            for number, (name, text) in enumerate(
                [
                    ("whole", "The whole photo"),
                    *((part, f"The {part}") for part in PARTS),
                    *((name, f"The outfit's {name}") for name in OUTFIT),
                ]
            )
        ]
        return [
            page.action("By words", page.search_bar.start_typing, _Key.Find),
            page.search_bar.colour_menu.menuAction(),
            self._similar,
            self._why,
            None,
            *narrower,
            None,
            page.action("Find a filter", page.filters.finder.setFocus, "Ctrl+Shift+F"),
            self._when(
                lambda: navigator.place.filters != NO_FILTERS, "Clear filters", page.heading.clear_filters
            ),
            self._when(lambda: navigator.place.is_search, "End the search", navigator.end_search),
        ]

    def _when(
        self,
        condition: Callable[[], object],
        text: str,
        slot: Callable[[], object],
        key: Shortcut | None = None,
    ) -> QAction:
        action = self._page.action(text, slot, key)
        self._conditions[action] = condition
        return action

    def _on(
        self,
        target: Callable[[], _Target | None],
        text: str,
        slot: Callable[[_Target], object],
        key: Shortcut | None = None,
        icon: str | None = None,
    ) -> QAction:
        """An action that applies while it has a target."""
        action = self._page.action(text, lambda: (found := target()) is None or slot(found), key, icon)
        self._conditions[action] = lambda: target() is not None
        return action

    def _submenu(self, title: str, entries: Entries, icon: str) -> QAction:
        menu = QMenu(title, self._page)
        menu.setIcon(theme.icon(icon))
        menu.menuAction().setIconVisibleInMenu(False)
        for entry in entries:
            menu.addAction(entry) if entry else menu.addSeparator()
        return menu.menuAction()

    def _pop_up(self, entries: Entries, point: QPoint) -> None:
        menu = QMenu(self._page)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for entry in entries:
            if entry is None:
                menu.addSeparator()
            elif entry.isEnabled():
                menu.addAction(entry)
        menu.popup(point)

    def _source(self) -> PhotoSource | None:
        return self._page.results.current or self._page.navigator.place.photo

    def _sources(self) -> list[PhotoSource] | None:
        source = self._source()
        return (
            None if source is None else self._page.results.selected[:MOST_DRAGGED_FILES].tolist() or [source]
        )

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

    def _compared(self) -> int | None:
        return self._page.results.current if self._page.navigator.place.photo is not None else None

    def _compare(self, result: int) -> None:
        ComparisonDialog(self._page.context, self._page, self._page.navigator.place, result).open()

    def _export_sheet(self, suffix: str, ids: np.ndarray) -> None:
        self._page.sharing.export_sheet(ids, self._page.heading.title.text(), suffix)

    def _edit_tags(self, ids: np.ndarray) -> None:
        page, title = self._page, f"Tags of {counted(len(ids), 'photo')}"
        editor = TagEditor(page.context, page.navigator, page.edits)
        editor.show_tags(ids, None)
        page.context.library_changed.connect(editor.reload)
        dialog = Dialog(page, title, Label(title, "heading"), editor, None)
        for close in dialog.findChildren(QPushButton):
            close.setAutoDefault(False)  # Enter adds a tag.
        dialog.resize(480, 280)
        dialog.open()
        editor.field.setFocus()

    def _list_boards(self) -> None:
        ids, edits = self._ids(), self._page.edits
        self._boards.clear()
        if ids is not None:
            for board in self._page.places.shelves.boards.values():
                self._boards.addAction(plain_caption(board.name), partial(edits.add_to_board, board, ids))
            self._boards.addSeparator()
            self._boards.addAction("New board…", partial(edits.new_board, ids))
