"""What the middle of the page can show."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from PySide6.QtWidgets import QWidget

from fashion_browser.ui.browse.state.place import GRID, Place


class MiddleView(QWidget):
    """Every method is optional."""

    def show_place(self, place: Place) -> None:
        """Called as it comes into view, and whenever the place changes while it is in view."""

    def refresh(self) -> None:
        """The library has changed while it is in view."""

    def save_state(self) -> dict[str, Any]:
        return {}

    def restore_state(self, state: dict[str, Any]) -> None:
        """Called once, before it shows. Any key may be missing."""

    def shut_down(self) -> None:
        """End its own threads."""


@dataclass(frozen=True)
class View:
    name: str  # As in `Place.view`.
    title: str
    icon: str
    build: Callable[[], MiddleView]  # Called when it is first shown.
    applies: Callable[[Place], object] = lambda place: not place.is_search
    switch: bool = False  # Another way to show the place's photos, under the same search box and heading.
    sidebar: bool = False  # Has a row there.
    listed: bool = True  # Has an entry in the View menu.
    wide: bool = False  # Takes the right-hand panel's room too.


class Views(dict[str, View]):
    def add(self, view: View) -> None:
        self[view.name] = view

    def shown_at(self, place: Place) -> View:
        view = self.get(place.view)
        return view if view and view.applies(place) else self[GRID]
