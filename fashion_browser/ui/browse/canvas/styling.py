"""The commands that choose a board's page and font."""

from collections.abc import Callable
from functools import partial

from PySide6.QtGui import QAction, QFont
from PySide6.QtWidgets import QFontComboBox, QWidget

from fashion_browser.desk.pages import PAGE_SIZES
from fashion_browser.library.edits.boards import BoardStyle
from fashion_browser.translation import _
from fashion_browser.ui import dialogs
from fashion_browser.ui.browse.context import BrowseContext
from fashion_browser.ui.widgets import button, named, row


def style_commands(
    browse: BrowseContext,
    applies: Callable[[], bool],
    style: Callable[[], BoardStyle],
    restyle: Callable[..., object],
) -> list[QAction]:
    """Returns the Page menu and the Font command. `restyle` takes the edit's name and the new fields."""
    commands = browse.commands

    def choice(text: str, field: str, value: object, condition: Callable[[], object]) -> QAction:
        action = commands.when(condition, text, partial(restyle, _("Change the page"), **{field: value}))
        return commands.ticked(action, lambda: getattr(style(), field) == value)

    def has_page() -> bool:
        return applies() and bool(style().page)

    def choose_font() -> None:
        dialog = FontDialog(browse.page, style().font)
        dialog.accepted.connect(lambda: restyle(_("Change the font"), font=dialog.family))
        dialog.open()

    pages = [
        choice(_("No page"), "page", "", applies),
        *(choice(size, "page", size, applies) for size in PAGE_SIZES),
        None,
        choice(_("Landscape"), "portrait", False, has_page),
        choice(_("Portrait"), "portrait", True, has_page),
    ]
    return [
        commands.submenu(applies, _("Page"), "file", pages).menuAction(),
        commands.when(applies, _("Font…"), choose_font, None, "text-aa"),
    ]


class FontDialog(dialogs.HeadedDialog):
    def __init__(self, parent: QWidget, family: str) -> None:
        self.fonts = named(QFontComboBox(fontFilters=QFontComboBox.FontFilter.ScalableFonts), _("Font"))
        self.fonts.setCurrentFont(QFont())
        self._usual = self.fonts.currentFont()
        self.fonts.setCurrentFont(QFont(family) if family else self._usual)
        usual = button(_("The window's font"), lambda: self.fonts.setCurrentFont(self._usual), "link")
        super().__init__(
            parent, _("The board's font"), row(self.fonts, usual, grow=self.fonts), accept=_("Use it")
        )

    @property
    def family(self) -> str:
        chosen = self.fonts.currentFont().family()
        return "" if chosen == self._usual.family() else chosen
