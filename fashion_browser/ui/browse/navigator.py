"""The place that Browse is at, and the way back."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from PySide6.QtCore import QObject, Signal

from fashion_browser.garments import Box
from fashion_browser.library.query import NO_FILTERS
from fashion_browser.ui.browse.place import Facet, PhotoSource, Place

_MOST_REMEMBERED = 50


class Navigator(QObject):
    changed = Signal()
    filters_changed = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.place = Place()
        self.top_row = 0  # The grid keeps it up to date, so that Back returns to the same photos.
        self._behind: list[tuple[Place, int]] = []
        self._ahead: list[tuple[Place, int]] = []

    @property
    def can_go_back(self) -> bool:
        return bool(self._behind)

    @property
    def can_go_forward(self) -> bool:
        return bool(self._ahead)

    def visit(self, place: Place) -> None:
        if place != self.place:
            self._behind = [*self._behind[-_MOST_REMEMBERED:], (self.place, self.top_row)]
            self._ahead = []
            self.arrive(place)

    def go(self, **changes: Any) -> None:
        place = replace(self.place, **changes)
        self.visit(replace(place, duplicates=False) if place.is_search else place)

    def amend(self, **changes: Any) -> None:
        """A change too small to be a step for Back."""
        if (place := replace(self.place, **changes)) != self.place:
            self.arrive(place)

    def arrive(self, place: Place, top_row: int = 0) -> None:
        before, self.place, self.top_row = self.place, place, top_row
        self.changed.emit()
        if place.filters != before.filters:
            self.filters_changed.emit()

    def back(self) -> None:
        self._step(self._behind, self._ahead)

    def forward(self) -> None:
        self._step(self._ahead, self._behind)

    def give_up_photo(self) -> None:
        """The query can't be analysed: return to where the user was, and leave no step to it."""
        self.arrive(*(self._behind.pop() if self._behind else (self.place.without_photo(), 0)))

    def search_photo(self, photo: PhotoSource, box: Box | None = None, part: str | None = None) -> None:
        if photo == self.place.photo:
            self.go(box=box, part=part)
        else:
            # More like one on a board means more than the board has.
            filters = replace(self.place.filters, board=None)
            self.visit(replace(self.place.without_search(), photo=photo, box=box, part=part, filters=filters))

    def end_search(self) -> None:
        if self.place.is_search:
            self.visit(self.place.without_search())

    def filter(self, **changes: Any) -> None:
        self.go(filters=replace(self.place.filters, **changes))

    def clear_filters(self) -> None:
        self.go(filters=NO_FILTERS)

    def toggle(self, facet: Facet, value: str | Path) -> None:
        self.filter(**{facet: getattr(self.place.filters, facet) ^ {value}})

    def _step(self, source: list[tuple[Place, int]], other: list[tuple[Place, int]]) -> None:
        if source:
            other.append((self.place, self.top_row))
            self.arrive(*source.pop())
