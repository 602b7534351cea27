"""A line over the grid while its photos are out of reach."""

from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from fashion_browser.library.records import FolderRecord
from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.widgets import ElidedLabel, IconLabel, button, row


class OfflineBanner(QWidget):
    def __init__(self, browse: Browse, locate: Callable[[FolderRecord], object]) -> None:
        super().__init__()
        self._outline = outline = browse.outline
        self.text = ElidedLabel()
        self.locate = button(_("Locate folder…"), lambda: (f := outline.offline_folder) and locate(f), "link")
        layout = row(IconLabel("link-break", 16), self.text, None, self.locate)
        layout.setContentsMargins(10, 4, 8, 4)
        self.setLayout(layout)
        theme.set_role(self, "banner")
        self.hide()
        browse.navigator.changed.connect(self._follow)
        outline.changed.connect(self._follow)

    def _follow(self) -> None:
        if folder := self._outline.offline_folder:
            text = _("“{folder}” is offline. Plug in its drive, or say where it has moved.")
            self.text.setText(text.format(folder=folder.root.name))
        self.setVisible(folder is not None)
