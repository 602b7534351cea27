"""The menu bar, which joins the window's entries with the page's, and Appearance, Language and Help."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain

from PySide6.QtCore import QCoreApplication, QLibraryInfo, QLocale, Qt, QTranslator
from PySide6.QtGui import QAction, QActionGroup, QKeySequence
from PySide6.QtWidgets import QHeaderView, QMenu, QMenuBar, QTreeWidget, QTreeWidgetItem, QWidget

from fashion_browser import __version__, translation
from fashion_browser.inference import sam
from fashion_browser.inference.card import ModelCard
from fashion_browser.inference.siglip import weights
from fashion_browser.locations import data_dir
from fashion_browser.translation import N_, _
from fashion_browser.ui import preferences, theme
from fashion_browser.ui.dialogs import Dialog, HeadedDialog
from fashion_browser.ui.models import BACKBONE_TERMS, terms_of
from fashion_browser.ui.page import Entries, Menus, Notice
from fashion_browser.ui.widgets import TextLabel, column, named
from fashion_browser.wording import model_title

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
_APPEARANCES = {"system": N_("Follow the system"), "light": N_("Light"), "dark": N_("Dark")}
_AT_NEXT_START = N_("The language changes when you next start Fashion Browser.")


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
    theme.apply(_remembered("appearance", _APPEARANCES))
    choices = {mode: _(text) for mode, text in _APPEARANCES.items()}
    return _preference_menu(parent, _("Appearance"), "appearance", choices, theme.apply)


def apply_language(app: QCoreApplication) -> None:
    """Switches to the chosen language. Call it before any widget is made, as each takes its text once."""
    language = _language_for(_remembered("language", translation.LANGUAGES))
    translation.use_language(language)
    if language != translation.ENGLISH:
        QLocale.setDefault(QLocale(language))
        standard = QTranslator(app)  # Qt's own buttons and dialogs.
        standard.load(f"qtbase_{language}", QLibraryInfo.path(QLibraryInfo.LibraryPath.TranslationsPath))
        app.installTranslator(standard)


def language_menu(parent: QWidget, show: Callable[[Notice], None]) -> QAction:
    def announce(choice: str) -> None:
        if (language := _language_for(choice)) != translation.language_in_use():
            show(Notice(translation.translations(language).gettext(_AT_NEXT_START)))

    choices = {"system": _("Follow the system"), **translation.LANGUAGES}
    return _preference_menu(parent, _("Language"), "language", choices, announce)


def _preference_menu(
    parent: QWidget, title: str, key: str, choices: dict[str, str], apply: Callable[[str], None]
) -> QAction:
    """Returns a menu that remembers one of `choices` under `key`, and passes it to `apply`."""

    def choose(choice: str) -> None:
        preferences.remember(key, choice)
        apply(choice)

    menu, chosen = QMenu(title, parent), _remembered(key, choices)
    group = QActionGroup(menu)
    for choice, text in choices.items():
        action = group.addAction(menu.addAction(text, partial(choose, choice)))
        action.setCheckable(True)
        action.setChecked(choice == chosen)
    return menu.menuAction()


def _remembered(key: str, choices: Container[str]) -> str:
    choice = preferences.recall(key, "system")
    return choice if choice in choices else "system"


def _language_for(choice: str) -> str:
    return translation.closest_language(QLocale.system().uiLanguages()) if choice == "system" else choice


def menu_keys(*menus: Entries) -> Iterator[tuple[str, str]]:
    """Yields each shortcut in the menus and their submenus, with what it does."""
    for action in filter(None, chain(*menus)):
        # `action.menu()` would hand the menu to Python, which would then delete it.
        if isinstance(submenu := action.parent(), QMenu) and submenu.menuAction() is action:
            yield from menu_keys(submenu.actions())
        elif not action.shortcut().isEmpty():
            keys = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
            yield keys, action.iconText().rstrip("…")


def show_shortcuts(parent: QWidget, sections: Mapping[str, Iterable[tuple[str, str]]]) -> None:
    """Lists pairs of a key and what it does, under each section's title."""
    tree = named(QTreeWidget(columnCount=2), _("Keyboard shortcuts"))
    tree.setHeaderHidden(True)
    theme.set_role(tree, "flat")
    tree.header().setStretchLastSection(False)
    tree.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
    tree.header().setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)
    bold = tree.font()
    bold.setBold(True)
    for title, keys in sections.items():
        if rows := [QTreeWidgetItem([meaning, key]) for key, meaning in dict.fromkeys(keys)]:
            section = QTreeWidgetItem(tree, [title])
            section.setFont(0, bold)
            section.addChildren(rows)
    tree.expandAll()
    dialog = HeadedDialog(parent, _("Keyboard shortcuts"), tree)
    dialog.resize(640, 600)
    dialog.open()


def show_about(parent: QWidget, card: ModelCard | None) -> None:
    sections = {
        _("The method"): _(
            "Cost-sensitive fine-grained clothing image retrieval, by Zou Zi'an and He Ruhan "
            "(Software Guide, 2023)."
        ),
        _("The program"): _(
            "Under the MIT licence. It uses Qt under the LGPL, and never changes your photos."
        ),
        _("The backbone"): f"SigLIP ({weights.REPOSITORY}). {_(BACKBONE_TERMS)}",
        _("Outlines"): f"Segment Anything 2.1 ({sam.PUBLISHED.repository}). Apache-2.0, © Meta.",
        **({_("The model in use: {name}", name=model_title(card.name)): terms_of(card)} if card else {}),
        _("Languages"): _("The Chinese translation is model-made, and no translator has checked it."),
        _("Your library, models and logs"): str(data_dir()),
    }
    content = [
        column(TextLabel(title, "section"), TextLabel(text, "muted", wrap=True), spacing=2)
        for title, text in sections.items()
    ]
    heading = TextLabel(f"Fashion Browser {__version__}", "heading")
    dialog = Dialog(parent, _("About Fashion Browser"), heading, *content)
    dialog.resize(540, 0)  # It grows to fit its text.
    dialog.open()
