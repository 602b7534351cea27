"""The bar under the grid."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QWidget

from fashion_browser.translation import _
from fashion_browser.ui import widgets
from fashion_browser.ui.browse.context import BrowseContext
from fashion_browser.ui.browse.state import GRID
from fashion_browser.ui.grid.view import LARGEST_THUMBNAIL, SMALLEST_THUMBNAIL, ThumbnailGrid
from fashion_browser.ui.widgets import ElidedLabel, IconLabel, action_button, container, row

_RESERVED_WIDTH = 220  # For the count and the slider.
_ICON_BUTTON = 32


class Footer(QWidget):
    """The selection's count and actions, and the thumbnail size."""

    def __init__(self, browse: BrowseContext, grid: ThumbnailGrid) -> None:
        super().__init__()
        self._browse, self._grid = browse, grid
        self._buttons = [action_button(action) for action in browse.commands.entries("footer") if action]
        self.status = ElidedLabel(role="muted")
        slider = widgets.slider(_("Thumbnail size"), singleStep=16, pageStep=48)
        slider.setRange(SMALLEST_THUMBNAIL, LARGEST_THUMBNAIL)
        slider.setFixedWidth(80)
        slider.setValue(grid.thumbnail_size)
        slider.valueChanged.connect(grid.set_thumbnail_size)
        grid.size_changed.connect(slider.setValue)
        self._sizer = container(row(IconLabel("squares-four", 14), slider, spacing=6))
        buttons = row(*self._buttons, spacing=2)
        self.setLayout(row(self.status, buttons, None, self._sizer, spacing=6, margin=(14, 0, 14, 0)))
        self.setFixedHeight(38)
        browse.commands.updated.connect(self._sync)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_labels()

    def _sync(self) -> None:
        """Shows each button while it applies and photos are selected."""
        count = len(self._browse.selection.ids)
        in_grid = self._browse.view.name == GRID
        if count:
            self.status.setText(_("{count:,} selected").format(count=count))
        else:
            hint = _("Double-click a photo to find similar ones. Space shows it large.")
            self.status.setText(hint if len(self._grid.source) else "")
        for tool in self._buttons:
            tool.setVisible(bool(count) and tool.isEnabled())
        self._sizer.setVisible(in_grid)
        self.setVisible(in_grid or bool(count))
        self._fit_labels()

    def _fit_labels(self) -> None:
        """Drops the buttons' labels, from the last one, as the room runs out."""
        shown = [tool for tool in self._buttons if not tool.isHidden()]
        room = self.width() - _RESERVED_WIDTH - _ICON_BUTTON * len(shown)
        for tool in shown:
            room -= self.fontMetrics().horizontalAdvance(tool.text()) + 8
            style = Qt.ToolButtonStyle
            tool.setToolButtonStyle(style.ToolButtonTextBesideIcon if room > 0 else style.ToolButtonIconOnly)
