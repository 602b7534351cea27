"""Which language the window speaks: the system's, or the one chosen in the View menu."""

from collections.abc import Callable

from PySide6.QtCore import QCoreApplication, QLibraryInfo, QLocale, QTranslator
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QWidget

from fashion_browser.translation import (
    ENGLISH,
    LANGUAGES,
    N_,
    _,
    closest_language,
    language_in_use,
    translations,
    use_language,
)
from fashion_browser.ui import preferences
from fashion_browser.ui.context import Notice
from fashion_browser.ui.menus import choice_menu

_SYSTEM = "system"
_AT_NEXT_START = N_("The language changes when you next start Fashion Browser.")


def apply_language(app: QCoreApplication) -> None:
    """Before any widget is made, since each takes its text once."""
    language = _language_for(_remembered())
    use_language(language)
    if language != ENGLISH:
        QLocale.setDefault(QLocale(language))
        standard = QTranslator(app)  # Qt's own buttons and dialogs.
        standard.load(f"qtbase_{language}", QLibraryInfo.path(QLibraryInfo.LibraryPath.TranslationsPath))
        app.installTranslator(standard)


def language_menu(parent: QWidget, show: Callable[[Notice], None]) -> QAction:
    def choose(choice: str) -> None:
        preferences.remember("language", choice)
        if (language := _language_for(choice)) != language_in_use():
            show(Notice(translations(language).gettext(_AT_NEXT_START)))

    choices = {_SYSTEM: _("Follow the system"), **LANGUAGES}
    return choice_menu(parent, _("Language"), choices, _remembered(), choose)


def _remembered() -> str:
    choice = preferences.recall("language", _SYSTEM)
    return choice if choice in LANGUAGES else _SYSTEM


def _language_for(choice: str) -> str:
    return closest_language(QLocale.system().uiLanguages()) if choice == _SYSTEM else choice
