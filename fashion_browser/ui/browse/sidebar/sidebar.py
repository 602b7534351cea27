"""The sidebar as a whole, with counts that follow the library and the filters."""

from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QWidget

from fashion_browser.library.query import Counts
from fashion_browser.ui import theme
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.browse.sidebar.filters import FilterPanel
from fashion_browser.ui.browse.sidebar.places import PlacesTree
from fashion_browser.ui.widgets import column

_MOST_FOR_PLACES = 0.45  # Of the height. Filters get the rest.


class Sidebar(QWidget):
    def __init__(self, browse: Browse) -> None:
        super().__init__()
        self._browse = browse
        self._counter = browse.context.worker(self)
        self.places, self.filters = PlacesTree(browse), FilterPanel(browse)
        self.setLayout(column(self.places, self.filters, spacing=12, margin=8))
        theme.set_role(self, "panel")
        self.setMinimumWidth(200)
        browse.navigator.filters_changed.connect(self.count)
        browse.refreshed.connect(self.count)

    @property
    def busy(self) -> bool:
        return self._browse.outline.busy or self._counter.busy

    def count(self) -> None:
        photos, filters = self._browse.context.library.photos, self._browse.navigator.place.filters
        self._counter.latest(lambda _task: photos.counts(filters), self._show_counts)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.places.setMaximumHeight(round(_MOST_FOR_PLACES * self.height()))

    def _show_counts(self, counts: Counts) -> None:
        self.filters.show_counts(counts)
        self.places.show_folder_counts(counts.folders)
