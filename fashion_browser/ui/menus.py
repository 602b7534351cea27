"""The menu bar: the window's own entries, joined with those of the page in view."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QActionGroup
from PySide6.QtWidgets import QMenu, QMenuBar, QWidget

from fashion_browser.ui import preferences, theme
from fashion_browser.ui.page import Menus

_FIRST, _LAST = ("File", "Edit", "View"), ("Help",)
_APPEARANCES: dict[theme.Mode, str] = {"system": "Follow the system", "light": "Light", "dark": "Dark"}


def fill_menu_bar(bar: QMenuBar, page: Menus, window: Menus) -> None:
    for old in bar.findChildren(QMenu, options=Qt.FindChildOption.FindDirectChildrenOnly):
        # At once, or its shortcuts would clash with the new ones. `clear` would take the submenus with it.
        for entry in old.actions():
            old.removeAction(entry)
        if old.title():  # The bar's own overflow menu has none.
            bar.removeAction(old.menuAction())
            old.deleteLater()
    page = {title.replace("&", ""): actions for title, actions in page.items()}
    for title in (*_FIRST, *(title for title in page if title not in _FIRST + _LAST), *_LAST):
        actions = [*page.get(title, ()), None, *window.get(title, ())]
        if any(actions):
            menu = bar.addMenu(f"&{title}")
            for action in actions:
                if action:
                    menu.addAction(action)
                else:
                    menu.addSeparator()


def appearance_menu(parent: QWidget) -> QAction:
    """Also applies the remembered choice."""
    remembered = preferences.recall("appearance", "system")
    theme.apply(remembered if remembered in _APPEARANCES else "system")
    menu = QMenu("Appearance", parent)
    group = QActionGroup(menu)
    for mode, text in _APPEARANCES.items():
        action = group.addAction(text)
        action.setCheckable(True)
        action.setChecked(mode == theme.signals().mode)
        action.triggered.connect(lambda _=False, mode=mode: _choose_appearance(mode))
        menu.addAction(action)
    return menu.menuAction()


def _choose_appearance(mode: theme.Mode) -> None:
    preferences.remember("appearance", mode)
    theme.apply(mode)
