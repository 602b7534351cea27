"""Undo and redo for tags and boards, for as long as the library is open."""

import threading
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from fashion_browser.library.storage.catalog import Catalog, Change

# Makes a change, and returns the step that takes it back; None where nothing changed.
Step = Callable[[Change], "Step | None"]

_REMEMBERED = 200


class _Edit(NamedTuple):
    label: str
    step: Step


class History:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._undo: deque[_Edit] = deque(maxlen=_REMEMBERED)
        self._redo: deque[_Edit] = deque()
        self._lock = threading.Lock()
        self.undo_label: str | None = None  # Such as "Add “denim”".
        self.redo_label: str | None = None

    def do(self, label: str, step: Step) -> None:
        """Saved by the time it returns."""
        with self._lock:
            if back := self._apply(step):
                self._undo.append(_Edit(label, back))
                self._redo.clear()
                self._name_next()

    def undo(self) -> str | None:
        """Returns the label of what was undone."""
        return self._turn(self._undo, self._redo)

    def redo(self) -> str | None:
        return self._turn(self._redo, self._undo)

    def _turn(self, source: deque[_Edit], target: deque[_Edit]) -> str | None:
        with self._lock:
            if not source:
                return None
            back = self._apply(source[-1].step)
            label = source.pop().label
            if back:
                target.append(_Edit(label, back))
            self._name_next()
            return label

    def _apply(self, step: Step) -> Step | None:
        with self._catalog.changing(back_up=True) as change:
            return step(change)

    def _name_next(self) -> None:
        self.undo_label, self.redo_label = (
            edits[-1].label if edits else None for edits in (self._undo, self._redo)
        )
