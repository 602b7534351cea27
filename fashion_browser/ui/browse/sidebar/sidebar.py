"""The sidebar as a whole, with counts that follow the library and the filters."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QSplitter

from fashion_browser.library.query import NO_FILTERS, Counts, Filters
from fashion_browser.ui import theme
from fashion_browser.ui.browse.edits import Edits
from fashion_browser.ui.browse.navigator import Navigator
from fashion_browser.ui.browse.sidebar.facets import FilterPanel
from fashion_browser.ui.browse.sidebar.places import PlacesTree
from fashion_browser.ui.browse.sidebar.shelves import Shelves, load_shelves
from fashion_browser.ui.context import AppContext
from fashion_browser.ui.widgets import column, container


class Sidebar(QSplitter):
    shelves_changed = Signal()

    def __init__(self, context: AppContext, navigator: Navigator, edits: Edits) -> None:
        super().__init__(Qt.Orientation.Vertical, childrenCollapsible=False)
        self._library, self._navigator = context.library, navigator
        self._shelver, self._counter = context.worker(self), context.worker(self)
        self._counted: Filters | None = None
        self.places, self.filters = PlacesTree(navigator, edits), FilterPanel(context, navigator)
        theme.set_role(self.filters, "panel")
        self.addWidget(container(column(self.places, margin=8), "panel"))
        self.addWidget(self.filters)
        self.setSizes([3100, 6900])
        self.setMinimumWidth(200)
        navigator.changed.connect(self._follow_filters)

    @property
    def busy(self) -> bool:
        return self._shelver.busy or self._counter.busy

    def refresh(self) -> None:
        self._shelver.latest(lambda _: load_shelves(self._library), self._show_shelves)
        self._count()

    def _follow_filters(self) -> None:
        if self._counted not in (None, self._navigator.place.filters):
            self._count()

    def _count(self) -> None:
        self._counted = filters = self._navigator.place.filters
        self._counter.latest(lambda _: self._library.photos.counts(filters), self._show_counts)

    def _show_shelves(self, shelves: Shelves) -> None:
        places = self.places
        board, folder = places.board, places.folder
        places.show_shelves(shelves)
        if (board and not places.board) or (folder and not places.folder):
            self._navigator.amend(filters=NO_FILTERS)  # It was deleted, or has moved.
        self.shelves_changed.emit()

    def _show_counts(self, counts: Counts) -> None:
        self.filters.show_counts(counts)
        self.places.show_folder_counts(counts.folders)
