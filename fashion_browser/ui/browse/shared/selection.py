"""The photos that are selected, in whichever view is showing."""

import numpy as np
from PySide6.QtCore import QObject, Signal

from fashion_browser.ui.browse.state.found import NO_IDS


class Selection(QObject):
    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.ids = NO_IDS
        self.current: int | None = None  # Of the ids, the one that was chosen last.

    def set(self, ids: np.ndarray, current: int | None = None) -> None:
        self.ids = ids
        self.current = int(ids[0]) if current is None and len(ids) else current
        self.changed.emit()
