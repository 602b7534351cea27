"""The Help menu's dialogs."""

from collections.abc import Iterable, Iterator, Mapping

from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QHeaderView, QMenu, QTreeWidget, QTreeWidgetItem, QWidget

from fashion_browser import __version__
from fashion_browser.inference.card import ModelCard
from fashion_browser.inference.sam import weights as sam_weights
from fashion_browser.inference.siglip import weights
from fashion_browser.locations import data_dir
from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.dialogs import Dialog, HeadedDialog
from fashion_browser.ui.models import BACKBONE_TERMS, terms_of
from fashion_browser.ui.page import Menus
from fashion_browser.ui.widgets import TextLabel, column, named
from fashion_browser.wording import model_title

Keys = Iterable[tuple[str, str]]


def menu_keys(menus: Menus) -> Iterator[tuple[str, str]]:
    """Yields each shortcut in the menus, with what it does."""
    for actions in menus.values():
        yield from _keys_of(filter(None, actions))


def show_shortcuts(parent: QWidget, sections: Mapping[str, Keys]) -> Dialog:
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
    return dialog


def show_about(parent: QWidget, card: ModelCard | None) -> Dialog:
    in_use = _("The model in use: {name}")
    sections = {
        _("The method"): _(
            "Cost-sensitive fine-grained clothing image retrieval, by Zou Zi'an and He Ruhan "
            "(Software Guide, 2023)."
        ),
        _("The program"): _(
            "Under the MIT licence. It uses Qt under the LGPL, and never changes your photos."
        ),
        _("The backbone"): f"SigLIP ({weights.REPOSITORY}). {_(BACKBONE_TERMS)}",
        _("Outlines"): f"Segment Anything 2.1 ({sam_weights.PUBLISHED.repository}). Apache-2.0, © Meta.",
        **({in_use.format(name=model_title(card.name)): terms_of(card)} if card else {}),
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
    return dialog


def _keys_of(actions: Iterable[QAction]) -> Iterator[tuple[str, str]]:
    for action in actions:
        # `action.menu()` would hand the menu to Python, which would then delete it.
        if isinstance(menu := action.parent(), QMenu) and menu.menuAction() is action:
            yield from _keys_of(menu.actions())
        elif not action.shortcut().isEmpty():
            keys = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
            yield keys, action.iconText().rstrip("…")
