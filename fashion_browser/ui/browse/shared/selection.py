"""The photos that are selected, in whichever view is showing."""

from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
from PySide6.QtCore import QObject, Signal

from fashion_browser.desk.pieces import Shown
from fashion_browser.library.records import PieceRecord, PieceRef
from fashion_browser.ui.browse.state.found import NO_IDS

Pieces = Sequence[PieceRecord | None]  # One for each photo, with None for a whole one; or none at all.


class Selection(QObject):
    changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.ids = NO_IDS
        self.pieces: Pieces = ()
        self.current: int | None = None  # Of the ids, the one that was chosen last.

    @property
    def piece(self) -> PieceRef | None:
        """What matched in the current photo."""
        return next((PieceRef(x.kind, x.box) for x in self.pieces if x and x.photo == self.current), None)

    def set(self, ids: np.ndarray, current: int | None = None, pieces: Pieces = ()) -> None:
        current = int(ids[0]) if current is None and len(ids) else current
        # Indexing refreshes the grid all the time, and mostly leaves the selection as it is.
        if (current, [*pieces]) != (self.current, [*self.pieces]) or not np.array_equal(ids, self.ids):
            self.ids, self.current, self.pieces = ids, current, pieces
            self.changed.emit()


def as_shown(ids: np.ndarray, pieces: Pieces) -> list[Shown]:
    return [piece or photo for photo, piece in zip_longest(ids.tolist(), pieces)]
