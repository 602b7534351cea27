"""What an empty grid says: why it is empty, and what to do next."""

from collections.abc import Callable

from fashion_browser.library.query import NO_FILTERS
from fashion_browser.ui.browse.found import Found
from fashion_browser.ui.widgets import EmptyState, button


class Emptiness(EmptyState):
    def __init__(self, add_folder: Callable[[], object], clear_filters: Callable[[], object]) -> None:
        add, clear = (
            button("Add a photo folder", add_folder, "primary", "folder-plus"),
            button("Clear filters", clear_filters),
        )
        super().__init__("image", "", "", add, clear)
        self._add, self._clear = add, clear

    def explain(self, found: Found, *, has_photos: bool, indexing: bool) -> None:
        filters = found.place.filters
        self._add.setVisible(not (has_photos or indexing))
        self._clear.setVisible(has_photos and filters != NO_FILTERS and filters.board is None)
        self.set_message(*_message(found, has_photos, indexing))


def _message(found: Found, has_photos: bool, indexing: bool) -> tuple[str, str]:
    place, filters = found.place, found.place.filters
    if not (has_photos or indexing):
        return "No photos yet", "Add a folder, or drop one here. Your photos are never changed or moved."
    if found.problem:
        return "Nothing was found", found.problem
    if filters.categories or filters.attributes or filters.tags or filters.colours:
        return "No photo passes these filters", "Take one of them off to see more."
    if place.duplicates:
        return "No duplicates", "Exact, resized and recompressed copies would be grouped here."
    if filters.board is not None and not found.total:
        return "This board is empty", "Go to All photos, and drag some onto the board's name."
    if indexing:
        return "Indexing has begun", "Photos and results appear here as they come."
    if place.is_search:
        return "Nothing similar was found", "Try another search, or add more photos."
    return "No photos in this folder", "Photos saved into it will appear here."
