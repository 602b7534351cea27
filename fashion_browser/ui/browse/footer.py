"""The bar under the grid: what to do with the selection, and the thumbnail size."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QResizeEvent
from PySide6.QtWidgets import QSlider, QToolButton, QWidget

from fashion_browser.ui.grid.sheet import LARGEST_THUMBNAIL, SMALLEST_THUMBNAIL
from fashion_browser.ui.grid.view import ThumbnailGrid
from fashion_browser.ui.widgets import ElidedLabel, IconLabel, named, row

_RESERVED = 220  # For the count and the slider.
_ICON_BUTTON = 32


class Footer(QWidget):
    def __init__(self, grid: ThumbnailGrid) -> None:
        super().__init__()
        self._grid = grid
        self._buttons: list[QToolButton] = []
        self._actions = row(spacing=2)
        self.status = ElidedLabel(role="muted")
        self.size_slider = slider = named(QSlider(Qt.Orientation.Horizontal), "Thumbnail size")
        slider.setRange(SMALLEST_THUMBNAIL, LARGEST_THUMBNAIL)
        slider.setSingleStep(16)
        slider.setPageStep(48)
        slider.setFixedWidth(80)
        slider.setValue(grid.thumbnail_size)
        slider.valueChanged.connect(grid.set_thumbnail_size)
        grid.size_changed.connect(slider.setValue)
        layout = row(self.status, self._actions, None, IconLabel("squares-four", 14), slider, spacing=6)
        layout.setContentsMargins(14, 0, 14, 0)
        self.setLayout(layout)
        self.setFixedHeight(38)

    def offer(self, actions: Sequence[QAction]) -> None:
        """Each shows while it is enabled and photos are selected."""
        for action in actions:
            tool = named(QToolButton(), action.iconText())
            tool.setDefaultAction(action)
            tool.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            tool.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
            tool.setMinimumWidth(28)
            self._actions.addWidget(tool)
            self._buttons.append(tool)

    def follow(self) -> None:
        count = len(self._grid.selected)
        hint = (
            "Double-click a photo to find similar ones. Space shows it large."
            if len(self._grid.source)
            else ""
        )
        self.status.setText(f"{count:,} selected" if count else hint)
        for tool in self._buttons:
            tool.setVisible(bool(count) and tool.isEnabled())
        self._fit_words()

    def resizeEvent(self, event: QResizeEvent) -> None:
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
