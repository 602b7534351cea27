"""A board on the whole screen."""

from PySide6.QtCore import Qt
from PySide6.QtGui import QCloseEvent, QKeyEvent
from PySide6.QtWidgets import QWidget

from fashion_browser.desk.canvas.arranging import in_reading_order
from fashion_browser.desk.canvas.geometry import Items, bounds
from fashion_browser.library.library import Library
from fashion_browser.ui.canvas.display import CanvasDisplay
from fashion_browser.ui.photo.zoom import ARROWS, rect_of


class Presentation(CanvasDisplay):
    """The arrows and Space go from the whole board through its pictures, and back to the whole."""

    def __init__(self, library: Library, title: str, items: Items, parent: QWidget) -> None:
        super().__init__(library)
        self.setParent(parent, Qt.WindowType.Window)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._stops = [None, *(item for item in in_reading_order(items) if item.shape == "photo")]
        self._stop = 0
        self.show_items(items)
        self.fit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = event.key()
        if key in (Qt.Key.Key_Escape, Qt.Key.Key_F11):
            self.close()
        elif key in (
            *ARROWS,
            Qt.Key.Key_Space,
            Qt.Key.Key_PageUp,
            Qt.Key.Key_PageDown,
        ):  # A clicker sends these.
            back = key in (Qt.Key.Key_Left, Qt.Key.Key_Up, Qt.Key.Key_PageUp)
            self._stop = (self._stop + (-1 if back else 1)) % len(self._stops)
            if item := self._stops[self._stop]:
                self.show_area(rect_of(bounds([item])))
            else:
                self.fit()
        else:
            super().keyPressEvent(event)

    def closeEvent(self, event: QCloseEvent) -> None:
        self.images.close()
