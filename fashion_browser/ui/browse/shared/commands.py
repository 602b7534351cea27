"""Browse's actions: each region adds its own, and says when they apply."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from PySide6.QtCore import QObject, QPoint, Qt, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QWidget

from fashion_browser.ui import theme
from fashion_browser.ui.menus import MENU_TITLES, add_entries
from fashion_browser.ui.page import Entries, Menus, Shortcut, make_action

Choices = Sequence[tuple[str, Callable[[], object]]]
_Condition = Callable[[], object]
_Target = TypeVar("_Target")

# Each menu's sections, in order. Those that the menu bar lacks pop up, or are rows of buttons.
_SECTIONS = {
    "file": ("open", "inbox", "folders", "indexing", "upkeep", "share"),
    "edit": ("history", "clipboard", "select", "tags", "pieces"),
    "view": ("places", "views", "grid", "panel"),
    "search": ("ask", "focus", "parts", "filters", "saved"),
    "board": ("photos", "order", "board"),
    "photo": ("find", "keep", "share"),
    "footer": ("find", "keep", "share"),
    "heading": (),
    "panel": (),
    "export": ("layout", "photos"),
    "board-row": ("share", "board"),
    "folder-row": (),
    "search-row": (),
    "tag": (),
}


class Commands(QObject):
    updated = Signal()  # For actions whose words or tick change.

    def __init__(self, owner: QWidget) -> None:
        super().__init__(owner)
        self._owner = owner
        self._conditions: dict[QAction, _Condition] = {}
        self._menus: dict[str, dict[object, list[QAction | None]]] = {
            menu: {section: [] for section in sections} for menu, sections in _SECTIONS.items()
        }
        self.tag: str | None = None  # The one that the "tag" menu is open on.

    @property
    def menus(self) -> Menus:
        return {menu: self.entries(menu) for menu in self._menus if menu in MENU_TITLES}

    def add(self, where: str, *entries: QAction | None) -> None:
        """`where` is menus parted by spaces, such as "edit/tags photo". With no section, it adds one."""
        for menu, _slash, section in (place.partition("/") for place in where.split()):
            self._menus[menu].setdefault(section or object(), []).extend(entries)

    def entries(self, menu: str) -> Entries:
        return [entry for section in self._menus[menu].values() if section for entry in (None, *section)][1:]

    def update(self) -> None:
        for action, condition in self._conditions.items():
            action.setEnabled(bool(condition()))
        self.updated.emit()

    def always(self, text: str, slot: Callable[[], object], key: Shortcut | None = None) -> QAction:
        return make_action(self._owner, text, slot, key)

    def when(
        self,
        condition: _Condition,
        text: str,
        slot: Callable[[], object],
        key: Shortcut | None = None,
        icon: str | None = None,
    ) -> QAction:
        action = make_action(self._owner, text, slot, key, icon)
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
        return self.when(
            lambda: target() is not None, text, lambda: (found := target()) is None or slot(found), key, icon
        )

    def ticked(self, action: QAction, condition: _Condition) -> QAction:
        action.setCheckable(True)
        self.updated.connect(lambda: action.setChecked(bool(condition())))
        action.triggered.connect(self.update)  # The click alone must not change the tick.
        return action

    def submenu(self, condition: _Condition, title: str, icon: str, entries: Entries = ()) -> QMenu:
        menu = add_entries(QMenu(title, self._owner), entries)
        menu.setIcon(theme.icon(icon))
        menu.menuAction().setIconVisibleInMenu(False)
        self._conditions[menu.menuAction()] = condition
        return menu

    def pop_up(self, menu: str, point: QPoint, first: Choices = ()) -> None:
        """Leaves out what doesn't apply."""
        self.update()
        shown = QMenu(self._owner)
        for text, slot in first:
            shown.addAction(make_action(shown, text, slot))
        add_entries(shown, [None, *(e for e in self.entries(menu) if e is None or e.isEnabled())])
        shown.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        shown.popup(point)
