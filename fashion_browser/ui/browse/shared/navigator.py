"""The place that Browse is at, and the signals that its regions follow."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QGuiApplication

from fashion_browser.library.query import NO_FILTERS
from fashion_browser.ui.browse.state.place import Facet, PhotoSource, Place
from fashion_browser.ui.browse.state.trail import Trail


class Navigator(QObject):
    changed = Signal()
    filters_changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.trail = Trail()

    @property
    def place(self) -> Place:
        return self.trail.place

    def visit(self, place: Place) -> None:
        if place != self.place:
            self._move(partial(self.trail.visit, place))

    def go(self, **changes: Any) -> None:
        self.visit(self.place.changed(**changes))

    def amend(self, **changes: Any) -> None:
        """A change too small to be a step for Back."""
        if (place := self.place.changed(**changes)) != self.place:
            self.jump(place)

    def jump(self, place: Place, top_row: int = 0) -> None:
        self._move(partial(self.trail.jump, place, top_row))

    def back(self) -> None:
        if self.trail.behind:
            self._move(self.trail.back)

    def forward(self) -> None:
        if self.trail.ahead:
            self._move(self.trail.forward)

    def give_up_photo(self) -> None:
        self._move(self.trail.give_up_photo)

    def search_photo(self, photo: PhotoSource, **focus: Any) -> None:
        self.visit(self.place.searching(photo, **focus))

    def end_search(self) -> None:
        if self.place.is_search:
            self.visit(self.place.without_search())

    def clear_filters(self) -> None:
        self.go(filters=NO_FILTERS)

    def pick(self, facet: Facet, name: str) -> None:
        """For a click on a filter, which excludes it while Alt is held."""
        alt = QGuiApplication.keyboardModifiers() & Qt.KeyboardModifier.AltModifier
        self.visit((self.place.turned if alt else self.place.toggled)(facet, name))

    def _move(self, step: Callable[[], None]) -> None:
        before = self.place
        step()
        self.changed.emit()
        if self.place.filters != before.filters:
            self.filters_changed.emit()
