"""The sidebar as a whole: places over filters."""

from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QWidget

from fashion_browser.ui import theme
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.browse.sidebar.filters import FilterPanel
from fashion_browser.ui.browse.sidebar.places import PlacesTree
from fashion_browser.ui.widgets import column

_MOST_FOR_PLACES = 0.45  # Of the height. Filters get the rest.


class Sidebar(QWidget):
    def __init__(self, browse: Browse) -> None:
        super().__init__()
        self.places, self.filters = PlacesTree(browse), FilterPanel(browse)
        self.setLayout(column(self.places, self.filters, spacing=12, margin=8))
        theme.set_role(self, "panel")
        self.setMinimumWidth(200)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.places.setMaximumHeight(round(_MOST_FOR_PLACES * self.height()))
