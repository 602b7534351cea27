"""The sidebar as a whole, with counts that follow the library and the filters."""

from PySide6.QtCore import Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QWidget

from fashion_browser.library.query import NO_FILTERS, Counts
from fashion_browser.ui import theme
from fashion_browser.ui.browse.edits import Edits
from fashion_browser.ui.browse.navigator import Navigator
from fashion_browser.ui.browse.sidebar.facets import FilterPanel
from fashion_browser.ui.browse.sidebar.places import PlacesTree
from fashion_browser.ui.browse.sidebar.shelves import Shelves, load_shelves
from fashion_browser.ui.context import AppContext
from fashion_browser.ui.widgets import column

_MOST_FOR_PLACES = 0.45  # Of the height. Filters get the rest.


class Sidebar(QWidget):
    shelves_changed = Signal()

    def __init__(self, context: AppContext, navigator: Navigator, edits: Edits) -> None:
        super().__init__()
        self._library, self._navigator = context.library, navigator
        self._shelver, self._counter = context.worker(self), context.worker(self)
        self.places, self.filters = PlacesTree(navigator, edits), FilterPanel(context, navigator)
        self.setLayout(column(self.places, self.filters, spacing=12, margin=8))
        theme.set_role(self, "panel")
        self.setMinimumWidth(200)
        navigator.filters_changed.connect(self._count)

    @property
    def busy(self) -> bool:
        return self._shelver.busy or self._counter.busy

    def refresh(self) -> None:
        self._shelver.latest(lambda _: load_shelves(self._library), self._show_shelves)
        self._count()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.places.setMaximumHeight(round(_MOST_FOR_PLACES * self.height()))

    def _count(self) -> None:
        filters = self._navigator.place.filters
        self._counter.latest(lambda _: self._library.photos.counts(filters), self._show_counts)

    def _show_shelves(self, shelves: Shelves) -> None:
        places, filters = self.places, self._navigator.place.filters
        # A folder that has just been added isn't on the shelves yet.
        had_folder = places.folder or (filters.folders and not places.shelves.nodes)
        places.show_shelves(shelves)
        if (filters.board is not None and not places.board) or (had_folder and not places.folder):
            self._navigator.amend(filters=NO_FILTERS)  # It was deleted, or has moved.
        self.shelves_changed.emit()

    def _show_counts(self, counts: Counts) -> None:
        self.filters.show_counts(counts)
        self.places.show_folder_counts(counts.folders)
