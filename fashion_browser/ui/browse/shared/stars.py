"""The stars of a photo, or of a selection."""

import numpy as np
from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent, QWheelEvent
from PySide6.QtWidgets import QAbstractSlider

from fashion_browser.library.edits.remarks import MOST_STARS
from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.browse.shared.edits import Edits
from fashion_browser.ui.browse.state.found import NO_IDS
from fashion_browser.ui.context import AppContext

_STAR = 16
_STEP = 18
_MOST_READ = 5000


class Stars(QAbstractSlider):
    """A click on the last star that is lit takes them all off."""

    def __init__(self, context: AppContext, edits: Edits) -> None:
        super().__init__()
        self._library, self._edits = context.library, edits
        self._worker = context.worker(self)
        self._ids = NO_IDS
        self.setAccessibleName(_("Stars"))
        self.setToolTip(_("Stars. Keys 0 to 5 give them to the selection."))
        self.setOrientation(Qt.Orientation.Horizontal)
        self.setRange(0, MOST_STARS)
        self.setFixedSize(MOST_STARS * _STEP, _STEP + 4)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.hide()
        self.actionTriggered.connect(lambda: edits.set_stars(self._ids, self.sliderPosition()))
        context.library_changed.connect(self._load)

    def show_photos(self, ids: np.ndarray) -> None:
        if ids is not self._ids:
            self._ids = ids
            self.setVisible(len(ids) > 0)
            self._load()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        stars = min(int(event.position().x()) // _STEP + 1, MOST_STARS)
        self._edits.set_stars(self._ids, 0 if stars == self.value() else stars)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()  # Scrolling past must not rate a photo.

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            for star in range(MOST_STARS):
                unlit = "star", "accent_text" if self.hasFocus() else "disabled"
                look = ("star-fill", "accent_text") if star < self.value() else unlit
                theme.paint_icon(painter, QRect(star * _STEP + 1, 3, _STAR, _STAR), *look)

    def _load(self) -> None:
        """Several photos show the stars that they all have."""
        ids = self._ids[:_MOST_READ]
        self._worker.latest(lambda _task: min(self._library.stars.of(ids), default=0), self.setValue)
