"""Multiple selection in reading order."""

import numpy as np


class Selection:
    def __init__(self, count: int) -> None:
        self.mask = np.zeros(count, bool)
        self.rows = np.zeros(0, np.intp)  # Where `mask` is set.
        self.current: int | None = None
        self._anchor = 0

    def replace(self, rows: np.ndarray | slice | list[int], current: int | None) -> None:
        self._set(rows, True, clear=True)
        self.move(current)

    def move(self, row: int | None) -> None:
        self.current, self._anchor = row, row or 0

    def toggle(self, row: int) -> None:
        self._set([row], not self.mask[row], clear=False)
        self.move(row)

    def extend(self, row: int, *, add: bool) -> None:
        """From the last row chosen without Shift."""
        self._set(slice(min(row, self._anchor), max(row, self._anchor) + 1), True, clear=not add)
        self.current = row

    def _set(self, rows: np.ndarray | slice | list[int], selected: bool, *, clear: bool) -> None:
        if clear:
            self.mask[:] = False
        self.mask[rows] = selected
        self.rows = np.flatnonzero(self.mask)
