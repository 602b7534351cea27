"""What an empty grid says: why it is empty, and what to do next."""

from collections.abc import Callable

from fashion_browser.library.query import NO_FILTERS
from fashion_browser.translation import _
from fashion_browser.ui.browse.state.found import Found
from fashion_browser.ui.browse.state.headings import why_empty
from fashion_browser.ui.widgets import EmptyState, button


class EmptyGrid(EmptyState):
    def __init__(self, add_folder: Callable[[], object], clear_filters: Callable[[], object]) -> None:
        add = button(_("Add a photo folder"), add_folder, "primary", "folder-plus")
        clear = button(_("Clear filters"), clear_filters)
        super().__init__("image", "", "", add, clear)
        self._add, self._clear = add, clear

    def explain(self, found: Found, *, has_photos: bool, indexing: bool) -> None:
        filters = found.place.filters
        self._add.setVisible(not (has_photos or indexing))
        self._clear.setVisible(has_photos and filters != NO_FILTERS and filters.board is None)
        self.set_message(*why_empty(found, has_photos=has_photos, indexing=indexing))
