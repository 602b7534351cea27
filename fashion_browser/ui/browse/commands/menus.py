"""Browse's menus."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import QPoint
from PySide6.QtGui import QKeySequence

from fashion_browser.garments import PARTS
from fashion_browser.library.query import NO_FILTERS
from fashion_browser.library.records import Board
from fashion_browser.ui.browse.commands.actions import Actions, Entries
from fashion_browser.ui.browse.commands.photos import PhotoActions
from fashion_browser.ui.browse.found import NO_IDS
from fashion_browser.ui.browse.panel.focus import OUTFIT
from fashion_browser.ui.browse.sidebar.shelves import ALL, DUPLICATES
from fashion_browser.ui.page import Menus
from fashion_browser.ui.widgets import plain_caption

if TYPE_CHECKING:
    from fashion_browser.ui.browse.page import BrowsePage

KEYS = (
    ("Arrows, Home, End", "Move in the grid; with Shift, select a range"),
    ("Ctrl+Space", "Add the photo to the selection, or take it out"),
    ("Enter", "Find garments like the photo"),
    ("Space", "Open or close the large preview"),
    ("Esc", "Clear the selection, then end the search"),
    ("+, −, 0, arrows", "On a photo: zoom, fit and pan"),
    ("Shift+drag", "On the photo: pan"),
    ("Enter", "On a zoomed photo: search for what is in view"),
    ("Delete", "On a tag: remove it"),
)
_FOCUSES = {
    "whole": "The whole photo",
    **{part: f"The {part}" for part in PARTS},
    **{name: f"The outfit's {name}" for name in OUTFIT},
}
_Key = QKeySequence.StandardKey


class Commands:
    def __init__(self, page: "BrowsePage") -> None:
        self._page = page
        self._actions = actions = Actions(page)
        self.photos = photos = PhotoActions(page, actions)
        places, edits = page.places, page.edits
        self._on_board = [
            actions.on(lambda: places.board, "Rename board…", edits.rename_board),
            actions.on(lambda: places.board, "Delete board", edits.delete_board),
        ]
        self._on_folder = [
            actions.on(lambda: places.folder or places.offline_folder, "Locate folder…", page.folders.locate),
            actions.on(lambda: places.folder, "Remove folder from the library…", page.folders.remove),
        ]
        new_board = page.action("New board…", lambda: edits.new_board(NO_IDS), "Ctrl+N")
        self.menus: Menus = {
            "file": self._file_menu(),
            "edit": self._edit_menu(),
            "view": self._view_menu(),
            "search": self._search_menu(),
            "board": [new_board, photos.to_board, photos.off_board, None, *self._on_board],
        }
        page.footer.offer([photos.similar, photos.why, photos.tag, photos.to_board, photos.export])

    def update(self) -> None:
        page, history = self._page, self._page.context.library.history
        self._actions.update()
        self._undo.setText(plain_caption(f"Undo {history.undo_label or ''}".strip()))
        self._redo.setText(plain_caption(f"Redo {history.redo_label or ''}".strip()))
        self._pause.setText("Resume indexing" if page.indexing.status.paused else "Pause indexing")
        self._fold.setChecked(page.navigator.place.fold)
        page.footer.follow()

    def pop_up_for_shelf(self, shelf: object, point: QPoint) -> None:
        entries = [self.photos.export, *self._on_board] if isinstance(shelf, Board) else self._on_folder
        self._actions.pop_up(entries, point)

    def _file_menu(self) -> Entries:
        page, indexing, when = self._page, self._page.indexing, self._actions.when
        self._pause = when(lambda: indexing.active or indexing.status.paused, "", indexing.toggle_pause)
        return [
            page.action("Open a photo…", page.intake.choose_photo, _Key.Open),
            page.action("Add a photo folder…", page.folders.choose, "Ctrl+Shift+O"),
            *self._on_folder,
            None,
            self._pause,
            when(lambda: indexing.active, "Stop indexing", indexing.stop),
            page.action("Look for new photos", indexing.rescan, "F5"),
            page.action("Skipped files…", indexing.show_skipped),
            None,
            self.photos.export,
            self.photos.reveal,
        ]

    def _edit_menu(self) -> Entries:
        page, history, when = self._page, self._page.context.library.history, self._actions.when
        self._undo = when(lambda: history.undo_label, "", page.edits.undo, _Key.Undo)
        self._redo = when(lambda: history.redo_label, "", page.edits.redo, _Key.Redo)
        return [
            self._undo,
            self._redo,
            None,
            self.photos.copy,
            page.action("Paste a photo", page.intake.paste, _Key.Paste),
            page.action("Select all", page.results.grid.select_all, _Key.SelectAll),
            None,
            self.photos.tag,
            self.photos.reset_tags,
        ]

    def _view_menu(self) -> Entries:
        page, navigator, when = self._page, self._page.navigator, self._actions.when
        self._fold = page.action("Fold duplicates", lambda: navigator.amend(fold=not navigator.place.fold))
        self._fold.setCheckable(True)
        return [
            when(lambda: navigator.can_go_back, "Back", navigator.back, "Alt+Left"),
            when(lambda: navigator.can_go_forward, "Forward", navigator.forward, "Alt+Right"),
            page.action("All photos", partial(page.places.open, ALL), "Ctrl+0"),
            page.action("Duplicates", partial(page.places.open, DUPLICATES), "Ctrl+D"),
            None,
            self.photos.preview,
            page.action("Larger thumbnails", partial(self._scale_thumbnails, 4 / 3), "Ctrl+="),
            page.action("Smaller thumbnails", partial(self._scale_thumbnails, 3 / 4), "Ctrl+-"),
            page.heading.sort_menu.menuAction(),
            self._fold,
            page.panel.overlay.menu.menuAction(),
        ]

    def _search_menu(self) -> Entries:
        page, navigator, when = self._page, self._page.navigator, self._actions.when
        focus = page.panel.focus
        return [
            page.action("By words", page.start_typing, _Key.Find),
            page.search_bar.colour_menu.menuAction(),
            self.photos.similar,
            self.photos.why,
            None,
            *(
                when(partial(focus.offers, name), text, focus.chips[name].click, f"Alt+{number}")
                for number, (name, text) in enumerate(_FOCUSES.items())
            ),
            None,
            page.action("Find a filter", page.filters.finder.setFocus, "Ctrl+Shift+F"),
            when(lambda: navigator.place.filters != NO_FILTERS, "Clear filters", navigator.clear_filters),
            when(lambda: navigator.place.is_search, "End the search", navigator.end_search),
        ]

    def _scale_thumbnails(self, factor: float) -> None:
        grid = self._page.results.grid
        grid.set_thumbnail_size(round(grid.thumbnail_size * factor))
