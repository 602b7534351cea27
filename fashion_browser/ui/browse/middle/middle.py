"""Shows the place's view, and builds each when it is first needed."""

from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QStackedWidget

from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.browse.shared.views import MiddleView, View
from fashion_browser.ui.browse.state.place import GRID, Place


class Middle(QStackedWidget):
    def __init__(self, browse: Browse) -> None:
        super().__init__()
        self._browse = browse
        self._states: dict[str, Any] = {}
        self.built: dict[str, MiddleView] = {}
        self._widget(browse.views[GRID])
        browse.commands.add(
            "view/views", *(self._command(view) for view in browse.views.values() if view.listed)
        )
        browse.navigator.changed.connect(self._follow)
        browse.refreshed.connect(lambda: self._widget(self.view).refresh())
        browse.uncovered.connect(self.focus_view)

    @property
    def view(self) -> View:
        return self._browse.views.shown_at(self._browse.navigator.place)

    def focus_view(self, *, by_keyboard: bool = False) -> None:
        reason = Qt.FocusReason.TabFocusReason if by_keyboard else Qt.FocusReason.OtherFocusReason
        self._widget(self.view).setFocus(reason)

    def save_state(self) -> dict[str, Any]:
        return self._states | {name: widget.save_state() for name, widget in self.built.items()}

    def restore_state(self, states: dict[str, Any]) -> None:
        self._states = states

    def shut_down(self) -> None:
        for widget in self.built.values():
            widget.shut_down()

    def _command(self, view: View) -> QAction:
        commands, navigator = self._browse.commands, self._browse.navigator

        def target() -> Place | None:
            place = (
                navigator.place.changed(view=view.name)
                if view.switch
                else navigator.place.afresh(view=view.name)
            )
            return place if view.applies(place) else None

        return commands.ticked(commands.on(target, view.title, navigator.visit), lambda: self.view is view)

    def _widget(self, view: View) -> MiddleView:
        if view.name not in self.built:
            widget = self.built[view.name] = view.build()
            self.addWidget(widget)
            widget.restore_state(self._states.get(view.name, {}))
        return self.built[view.name]

    def _follow(self) -> None:
        widget = self._widget(self.view)
        self.setCurrentWidget(widget)
        widget.show_place(self._browse.navigator.place)
