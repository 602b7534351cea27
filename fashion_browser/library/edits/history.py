"""Undo and redo for a person's work, for as long as the library is open, and checks of typed text."""

import threading
from collections import deque
from collections.abc import Callable
from functools import partial

from fashion_browser.datasets.values import label_key, tidy
from fashion_browser.errors import LibraryError
from fashion_browser.library.storage.catalog import Catalog, Change
from fashion_browser.library.storage.database import Connection, Ids
from fashion_browser.library.storage.work_rows import Edit, names_in, write
from fashion_browser.translation import _

LONGEST_NAME = 200

# A step makes a change, and returns the step that takes it back, or None if nothing changed.
Step = Callable[[Change], "Step | None"]

_MOST_STEPS = 200


class History:
    def __init__(self, catalog: Catalog, remember_pictures: Callable[[Ids], None]) -> None:
        self._catalog, self._remember_pictures = catalog, remember_pictures
        self._undo: deque[tuple[str, Step]] = deque(maxlen=_MOST_STEPS)
        self._redo: deque[tuple[str, Step]] = deque()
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
                self._undo.append((label, back))
                self._redo.clear()
                self._update_labels()
        self._remember_pictures(photos)

    def undo(self) -> str | None:
        """Undoes the last step, and returns its label."""
        return self._step(self._undo, self._redo)

    def redo(self) -> str | None:
        return self._step(self._redo, self._undo)

    def _step(self, source: deque[tuple[str, Step]], target: deque[tuple[str, Step]]) -> str | None:
        with self._lock:
            if not source:
                return None
            label, step = source[-1]
            back = self._apply(step)
            source.pop()  # Only now, so that a step that failed can be tried again.
            if back:
                target.append((label, back))
            self._update_labels()
            return label

    def _apply(self, step: Step) -> Step | None:
        with self._catalog.changing(back_up=True) as change:
            return step(change)

    def _update_labels(self) -> None:
        self.undo_label = self._undo[-1][0] if self._undo else None
        self.redo_label = self._redo[-1][0] if self._redo else None


def _write(edit: Edit, change: Change) -> Step | None:
    undoing = write(change, edit)
    return partial(_write, undoing) if undoing else None


def storable(text: str) -> str:
    """Returns the text without what SQLite can't store."""
    return text.encode(errors="ignore").decode().replace("\0", "")


def checked_name(name: str) -> str:
    name = tidy(storable(name))
    if not 0 < len(name) <= LONGEST_NAME:
        message = _("It needs a name of 1 to {most} characters; type one.")
        raise LibraryError(message.format(most=LONGEST_NAME))
    return name


def require_free_name(connection: Connection, table: str, row_id: int, name: str, refusal: str) -> None:
    """Refuses a name that differs from another row's at most in spelling."""
    for other_id, other in names_in(connection, table).items():
        if other_id != row_id and label_key(other) == label_key(name):
            raise LibraryError(refusal.format(name=other))
