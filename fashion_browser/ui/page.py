"""What the window asks of each of its pages."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from PySide6.QtCore import QMimeData, QObject
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QWidget

from fashion_browser.imaging.formats import PHOTO_SUFFIXES
from fashion_browser.ui import theme
from fashion_browser.ui.context import AppContext

Shortcut = str | QKeySequence.StandardKey
Entries = Sequence[QAction | None]  # None is a separator.
Menus = Mapping[str, Entries]  # By the ids of `menus.MENU_TITLES`.


class Page(QWidget):
    """Every method is optional."""

    def __init__(self, context: AppContext) -> None:
        super().__init__()
        self.context = context

    def menus(self) -> Menus:
        """They join the window's own entries. Their shortcuts work while the page shows."""
        return {}

    def keys(self) -> Sequence[tuple[str, str]]:
        """Keys and what they do, for Help, beyond the shortcuts in `menus`."""
        return ()

    def open(self, subject: Any) -> None:
        """Take what another page, a drop or the command line hands over."""

    def can_drop(self, mime: QMimeData) -> bool:
        """Asked for a drag anywhere on the window that no widget in the page takes."""
        return False

    def drop(self, mime: QMimeData) -> None:
        """`mime` is gone once this returns."""

    def save_state(self) -> dict[str, Any]:
        """The user's place, as JSON values. It is kept for each library."""
        return {}

    def restore_state(self, state: dict[str, Any]) -> None:
        """Called once, before the page shows. Any key may be missing."""

    def closing_warning(self) -> str | None:
        """What closing now would interrupt, where that is worth asking about."""
        return None

    def shut_down(self) -> None:
        """End the page's own threads and processes. The context ends its workers afterwards."""

    def action(
        self, text: str, slot: Callable[[], object], shortcut: Shortcut | None = None, icon: str | None = None
    ) -> QAction:
        return make_action(self, text, slot, shortcut, icon)


def make_action(
    parent: QObject,
    text: str,
    slot: Callable[[], object],
    shortcut: Shortcut | None = None,
    icon: str | None = None,
) -> QAction:
    action = QAction(text, parent)
    action.triggered.connect(lambda: slot())
    if isinstance(shortcut, str):
        action.setShortcut(QKeySequence(shortcut))
    elif shortcut is not None:
        action.setShortcuts(shortcut)
    if icon:
        action.setIcon(theme.icon(icon))
        action.setIconVisibleInMenu(False)
    return action


def dropped_paths(mime: QMimeData) -> list[Path]:
    return [Path(url.toLocalFile()) for url in mime.urls() if url.isLocalFile()]


def drops_dataset(mime: QMimeData) -> bool:
    """A photo dragged out of a page's own grid and let go is no request for another dataset."""
    paths = dropped_paths(mime)
    return bool(paths) and paths[0].suffix.lower() not in PHOTO_SUFFIXES
