"""Undo and redo for a person's work, for as long as the library is open."""

import threading
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from fashion_browser.datasets.values import label_key, tidy
from fashion_browser.errors import LibraryError
from fashion_browser.library.storage.catalog import Catalog, Change
from fashion_browser.library.storage.database import Connection, Ids
from fashion_browser.library.storage.work.rows import Edit, write
from fashion_browser.translation import _

LONGEST_NAME = 200


def storable(text: str) -> str:
    return text.encode(errors="ignore").decode().replace("\0", "")


def checked_name(name: str) -> str:
    name = tidy(storable(name))
    if not 0 < len(name) <= LONGEST_NAME:
        raise LibraryError(
            _("It needs a name of 1 to {most} characters; type one.").format(most=LONGEST_NAME)
        )
    return name


def namesake(names: dict[int, str], name: str, own: int = 0) -> str | None:
    """Another's name that differs at most in spelling."""
    return next((x for number, x in names.items() if number != own and label_key(x) == label_key(name)), None)


# Makes a change, and returns the step that takes it back; None where nothing changed.
Step = Callable[[Change], "Step | None"]

_REMEMBERED = 200


class _Entry(NamedTuple):
    label: str
    step: Step


class History:
    def __init__(self, catalog: Catalog, remember_pictures: Callable[[Ids], None]) -> None:
        self._catalog, self._remember_pictures = catalog, remember_pictures
        self._undo: deque[_Entry] = deque(maxlen=_REMEMBERED)
        self._redo: deque[_Entry] = deque()
        self._lock = threading.Lock()
        self.undo_label: str | None = None  # Such as "Add “denim”".
        self.redo_label: str | None = None

    def edit(self, label: str, plan: Callable[[Connection], Edit], photos: Ids = ()) -> None:
        """Writes the rows that `plan` gives, in the transaction in which it read."""
        self.do(label, lambda change: _write(plan(change.connection), change), photos)

    def do(self, label: str, step: Step, photos: Ids = ()) -> None:
        """Saved by the time it returns. `photos` are those that it puts work on."""
        with self._lock:
            if back := self._apply(step):
                self._undo.append(_Entry(label, back))
                self._redo.clear()
                self._name_next()
        self._remember_pictures(photos)

    def undo(self) -> str | None:
        """Returns the label of what was undone."""
        return self._turn(self._undo, self._redo)

    def redo(self) -> str | None:
        return self._turn(self._redo, self._undo)

    def _turn(self, source: deque[_Entry], target: deque[_Entry]) -> str | None:
        with self._lock:
            if not source:
                return None
            back = self._apply(source[-1].step)
            label = source.pop().label
            if back:
                target.append(_Entry(label, back))
            self._name_next()
            return label

    def _apply(self, step: Step) -> Step | None:
        with self._catalog.changing(back_up=True) as change:
            return step(change)

    def _name_next(self) -> None:
        self.undo_label, self.redo_label = (
            entries[-1].label if entries else None for entries in (self._undo, self._redo)
        )


def _write(edit: Edit, change: Change) -> Step | None:
    undoing = write(change, edit)
    return partial(_write, undoing) if undoing else None
