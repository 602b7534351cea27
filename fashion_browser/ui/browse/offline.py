"""A line over the grid while its photos are out of reach."""

from collections.abc import Callable

from PySide6.QtWidgets import QWidget

from fashion_browser.library.records import FolderRecord
from fashion_browser.ui import theme
from fashion_browser.ui.widgets import ElidedLabel, IconLabel, button, row


class OfflineBanner(QWidget):
    def __init__(self, locate: Callable[[FolderRecord], object]) -> None:
        super().__init__()
        self._folder: FolderRecord | None = None
        self.text = ElidedLabel()
        self.locate = button("Locate folder…", lambda: self._folder and locate(self._folder), "link")
        layout = row(IconLabel("link-break", 16), self.text, None, self.locate)
        layout.setContentsMargins(10, 4, 8, 4)
        self.setLayout(layout)
        theme.set_role(self, "banner")
        self.hide()

    def show_folder(self, folder: FolderRecord | None) -> None:
        self._folder = folder
        if folder:
            self.text.setText(
                f"“{folder.root.name}” is offline. Plug in its drive, or say where it has moved."
            )
        self.setVisible(folder is not None)
