"""Multiple selection in reading order."""

import numpy as np


class Selection:
    def __init__(self, count: int) -> None:
        self.mask = np.zeros(count, bool)
        self.current: int | None = None
        self._anchor = 0

    @property
    def rows(self) -> np.ndarray:
        return np.flatnonzero(self.mask)

    def replace(self, rows: np.ndarray | slice | list[int], current: int | None) -> None:
        self.mask[:] = False
        self.mask[rows] = True
        self.move(current)

    def move(self, row: int | None) -> None:
        self.current, self._anchor = row, row or 0

    def toggle(self, row: int) -> None:
        self.mask[row] ^= True
        self.move(row)

    def extend(self, row: int, *, add: bool) -> None:
        """From the last row chosen without Shift."""
        if not add:
            self.mask[:] = False
        self.mask[min(row, self._anchor) : max(row, self._anchor) + 1] = True
        self.current = row
