"""The menu bar, which joins the window's entries with the page's, and the Appearance and Language menus."""

from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import QCoreApplication, QLibraryInfo, QLocale, Qt, QTranslator
from PySide6.QtGui import QAction, QActionGroup
from PySide6.QtWidgets import QMenu, QMenuBar, QWidget

from fashion_browser import translation
from fashion_browser.translation import N_, _
from fashion_browser.ui import preferences, theme
from fashion_browser.ui.page import Entries, Menus, Notice

_Value = TypeVar("_Value")

# In the bar's order. A menu with no entry is left out.
MENU_TITLES = {
    "file": N_("&File"),
    "edit": N_("&Edit"),
    "view": N_("&View"),
    "search": N_("&Search"),
    "board": N_("&Board"),
    "labels": N_("&Labels"),
    "train": N_("&Train"),
    "help": N_("&Help"),
}
_APPEARANCES: dict[theme.Mode, str] = {
    "system": N_("Follow the system"),
    "light": N_("Light"),
    "dark": N_("Dark"),
}


def fill_menu_bar(bar: QMenuBar, page: Menus, window: Menus) -> None:
    """Rebuilds the bar from the page's menus and the window's."""
    for old in bar.findChildren(QMenu, options=Qt.FindChildOption.FindDirectChildrenOnly):
        # Removed at once, or their shortcuts would clash with the new ones. `clear` would delete submenus.
        for entry in old.actions():
            old.removeAction(entry)
        if old.title():  # The bar's own overflow menu has none.
            bar.removeAction(old.menuAction())
            old.deleteLater()
    assert page.keys() <= MENU_TITLES.keys()
    for name, title in MENU_TITLES.items():
        entries = [*page.get(name, ()), None, *window.get(name, ())]
        if any(entries):
            add_entries(bar.addMenu(_(title)), entries)


def add_entries(menu: QMenu, entries: Entries) -> QMenu:
    for entry in entries:
        if entry is None:
            menu.addSeparator()
        else:
            menu.addAction(entry)
    return menu


def enabled_entries(entries: Entries) -> Entries:
    return [entry for entry in entries if entry is None or entry.isEnabled()]


def context_menu(parent: QWidget) -> QMenu:
    """Returns an empty menu that deletes itself when it closes."""
    menu = QMenu(parent)
    menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    return menu


def appearance_menu(parent: QWidget) -> QAction:
    """Applies the remembered appearance, and returns the menu that changes it."""
    remembered = preferences.recall("appearance", "system")
    theme.apply(remembered if remembered in _APPEARANCES else "system")
    choices = {mode: _(text) for mode, text in _APPEARANCES.items()}
    return choice_menu(parent, _("Appearance"), choices, theme.signals().mode, _choose_appearance)


def choice_menu(
    parent: QWidget, title: str, choices: dict[_Value, str], chosen: _Value, choose: Callable[[_Value], None]
) -> QAction:
    menu = QMenu(title, parent)
    group = QActionGroup(menu)
    for choice, text in choices.items():
        action = group.addAction(text)
        action.setCheckable(True)
        action.setChecked(choice == chosen)
        action.triggered.connect(lambda _checked=False, choice=choice: choose(choice))
        menu.addAction(action)
    return menu.menuAction()


def _choose_appearance(mode: theme.Mode) -> None:
    preferences.remember("appearance", mode)
    theme.apply(mode)


_SYSTEM = "system"
_AT_NEXT_START = N_("The language changes when you next start Fashion Browser.")


def apply_language(app: QCoreApplication) -> None:
    """Switches to the chosen language. Call it before any widget is made, as each takes its text once."""
    language = _language_for(_remembered_language())
    translation.use_language(language)
    if language != translation.ENGLISH:
        QLocale.setDefault(QLocale(language))
        standard = QTranslator(app)  # Qt's own buttons and dialogs.
        standard.load(f"qtbase_{language}", QLibraryInfo.path(QLibraryInfo.LibraryPath.TranslationsPath))
        app.installTranslator(standard)


def language_menu(parent: QWidget, show: Callable[[Notice], None]) -> QAction:
    def choose(choice: str) -> None:
        preferences.remember("language", choice)
        if (language := _language_for(choice)) != translation.language_in_use():
            show(Notice(translation.translations(language).gettext(_AT_NEXT_START)))

    choices = {_SYSTEM: _("Follow the system"), **translation.LANGUAGES}
    return choice_menu(parent, _("Language"), choices, _remembered_language(), choose)


def _remembered_language() -> str:
    choice = preferences.recall("language", _SYSTEM)
    return choice if choice in translation.LANGUAGES else _SYSTEM


def _language_for(choice: str) -> str:
    return translation.closest_language(QLocale.system().uiLanguages()) if choice == _SYSTEM else choice
