"""Actions that are enabled while they apply."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QWidget

from fashion_browser.ui import theme
from fashion_browser.ui.page import Shortcut, make_action

Entries = Sequence[QAction | None]  # None is a separator.
_Condition = Callable[[], object]
_Target = TypeVar("_Target")


class Actions:
    def __init__(self, owner: QWidget) -> None:
        self._owner = owner
        self._conditions: dict[QAction, _Condition] = {}

    def update(self) -> None:
        for action, condition in self._conditions.items():
            action.setEnabled(bool(condition()))

    def when(
        self, condition: _Condition, text: str, slot: Callable[[], object], key: Shortcut | None = None
    ) -> QAction:
        action = make_action(self._owner, text, slot, key)
        self._conditions[action] = condition
        return action

    def on(
        self,
        target: Callable[[], _Target | None],
        text: str,
        slot: Callable[[_Target], object],
        key: Shortcut | None = None,
        icon: str | None = None,
    ) -> QAction:
        """An action that applies while it has a target."""
        action = make_action(self._owner, text, lambda: (found := target()) is None or slot(found), key, icon)
        self._conditions[action] = lambda: target() is not None
        return action

    def submenu(self, condition: _Condition, title: str, icon: str, entries: Entries = ()) -> QMenu:
        menu = self._menu(entries)
        menu.setTitle(title)
        menu.setIcon(theme.icon(icon))
        menu.menuAction().setIconVisibleInMenu(False)
        self._conditions[menu.menuAction()] = condition
        return menu

    def pop_up(self, entries: Entries, point: QPoint) -> None:
        """Leaves out what doesn't apply."""
        menu = self._menu([entry for entry in entries if entry is None or entry.isEnabled()])
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.popup(point)

    def _menu(self, entries: Entries) -> QMenu:
        menu = QMenu(self._owner)
        for entry in entries:
            if entry is None:
                menu.addSeparator()
            else:
                menu.addAction(entry)
        return menu
