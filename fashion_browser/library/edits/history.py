"""Undo and redo for a person's work, for as long as the library is open, and checks of typed text."""

import threading
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from fashion_browser.datasets.values import label_key, tidy
from fashion_browser.errors import LibraryError
from fashion_browser.library.storage.catalog import Catalog, Change
from fashion_browser.library.storage.database import Connection, Ids
from fashion_browser.library.storage.work_rows import Edit, write
from fashion_browser.translation import _

LONGEST_NAME = 200

# A step makes a change, and returns the step that takes it back, or None if nothing changed.
Step = Callable[[Change], "Step | None"]

_MOST_STEPS = 200


class _LabelledStep(NamedTuple):
    label: str
    step: Step


class History:
    def __init__(self, catalog: Catalog, remember_pictures: Callable[[Ids], None]) -> None:
        self._catalog, self._remember_pictures = catalog, remember_pictures
        self._undo: deque[_LabelledStep] = deque(maxlen=_MOST_STEPS)
        self._redo: deque[_LabelledStep] = deque()
        self._lock = threading.Lock()
        self.undo_label: str | None = None  # Such as "Add “denim”".
        self.redo_label: str | None = None

    def edit(self, label: str, plan: Callable[[Connection], Edit], photos: Ids = ()) -> None:
        """Writes the rows that `plan` gives, in the transaction in which it read."""
        self.do(label, lambda change: _write(plan(change.connection), change), photos)

    def do(self, label: str, step: Step, photos: Ids = ()) -> None:
        """Takes a step, and saves it before returning. `photos` are those that it puts work on."""
        with self._lock:
            if back := self._apply(step):
                self._undo.append(_LabelledStep(label, back))
                self._redo.clear()
                self._update_labels()
        self._remember_pictures(photos)

    def undo(self) -> str | None:
        """Undoes the last step, and returns its label."""
        return self._step(self._undo, self._redo)

    def redo(self) -> str | None:
        return self._step(self._redo, self._undo)

    def _step(self, source: deque[_LabelledStep], target: deque[_LabelledStep]) -> str | None:
        with self._lock:
            if not source:
                return None
            back = self._apply(source[-1].step)
            label = source.pop().label
            if back:
                target.append(_LabelledStep(label, back))
            self._update_labels()
            return label

    def _apply(self, step: Step) -> Step | None:
        with self._catalog.changing(back_up=True) as change:
            return step(change)

    def _update_labels(self) -> None:
        self.undo_label, self.redo_label = (
            entries[-1].label if entries else None for entries in (self._undo, self._redo)
        )


def _write(edit: Edit, change: Change) -> Step | None:
    undoing = write(change, edit)
    return partial(_write, undoing) if undoing else None


def storable(text: str) -> str:
    """Returns the text without what SQLite can't store."""
    return text.encode(errors="ignore").decode().replace("\0", "")


def checked_name(name: str) -> str:
    name = tidy(storable(name))
    if not 0 < len(name) <= LONGEST_NAME:
        raise LibraryError(
            _("It needs a name of 1 to {most} characters; type one.").format(most=LONGEST_NAME)
        )
    return name


def namesake(names: dict[int, str], name: str, renamed_id: int = 0) -> str | None:
    """Returns another row's name that differs from this one at most in spelling."""
    return next(
        (x for number, x in names.items() if number != renamed_id and label_key(x) == label_key(name)), None
    )
