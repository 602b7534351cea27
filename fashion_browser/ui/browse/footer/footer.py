"""The bar under the grid: what to do with the selection, and the thumbnail size."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSlider, QWidget

from fashion_browser.translation import _
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.browse.state.place import GRID
from fashion_browser.ui.grid.sheet import LARGEST_THUMBNAIL, SMALLEST_THUMBNAIL
from fashion_browser.ui.grid.view import ThumbnailGrid
from fashion_browser.ui.widgets import ElidedLabel, IconLabel, action_button, container, named, row

_RESERVED = 220  # For the count and the slider.
_ICON_BUTTON = 32


class Footer(QWidget):
    def __init__(self, browse: Browse, grid: ThumbnailGrid) -> None:
        super().__init__()
        self._browse, self._grid = browse, grid
        self._buttons = [action_button(action) for action in browse.commands.entries("footer") if action]
        self.status = ElidedLabel(role="muted")
        self.size_slider = slider = named(QSlider(Qt.Orientation.Horizontal), _("Thumbnail size"))
        slider.setRange(SMALLEST_THUMBNAIL, LARGEST_THUMBNAIL)
        slider.setSingleStep(16)
        slider.setPageStep(48)
        slider.setFixedWidth(80)
        slider.setValue(grid.thumbnail_size)
        slider.valueChanged.connect(grid.set_thumbnail_size)
        grid.size_changed.connect(slider.setValue)
        self._sizer = container(row(IconLabel("squares-four", 14), slider, spacing=6))
        layout = row(self.status, row(*self._buttons, spacing=2), None, self._sizer, spacing=6)
        layout.setContentsMargins(14, 0, 14, 0)
        self.setLayout(layout)
        self.setFixedHeight(38)
        browse.commands.updated.connect(self._follow)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_words()

    def _follow(self) -> None:
        """A button shows while it applies and photos are selected."""
        count = len(self._browse.selection.ids)
        in_grid = self._browse.views.shown_at(self._browse.navigator.place).name == GRID
        if count:
            self.status.setText(_("{count:,} selected").format(count=count))
        else:
            hint = _("Double-click a photo to find similar ones. Space shows it large.")
            self.status.setText(hint if len(self._grid.source) else "")
        for tool in self._buttons:
            tool.setVisible(bool(count) and tool.isEnabled())
        self._sizer.setVisible(in_grid)
        self.setVisible(in_grid or bool(count))
        self._fit_words()

    def _fit_words(self) -> None:
        """The first buttons keep their words the longest."""
        shown = [tool for tool in self._buttons if not tool.isHidden()]
        room = self.width() - _RESERVED - _ICON_BUTTON * len(shown)
        for tool in shown:
            room -= self.fontMetrics().horizontalAdvance(tool.text()) + 8
            styles = Qt.ToolButtonStyle
            tool.setToolButtonStyle(
                styles.ToolButtonTextBesideIcon if room > 0 else styles.ToolButtonIconOnly
            )
