"""Says that this is the demo, and holds its photos to drop."""

from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QMimeData, QPoint, QSize, Qt, QUrl
from PySide6.QtGui import QDrag, QIcon, QImage, QMouseEvent, QPixmap
from PySide6.QtWidgets import QApplication, QToolButton, QWidget

from fashion_browser.imaging.decode import load_photo
from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.context import AppContext, Demo
from fashion_browser.ui.grid.source import fitted
from fashion_browser.ui.widgets import ElidedLabel, button, named, row

_ICON = QSize(27, 34)
_DRAGGED_HEIGHT = 128


class DemoBanner(QWidget):
    def __init__(self, context: AppContext, demo: Demo, leave: Callable[[], object]) -> None:
        super().__init__()
        theme.set_role(self, "banner")
        self.photos = [_PhotoToDrop(path, context) for path in demo.photos_to_drop]
        self.leave_button = button(_("Leave the demo"), leave, "link")
        text = ElidedLabel(_("Demo: the program drew these garments. Drag one in:"))
        layout = row(text, 6, *self.photos, 10, self.leave_button, spacing=2)
        layout.setContentsMargins(12, 1, 10, 1)
        self.setLayout(layout)
        self._worker = context.worker(self)
        self._worker.latest(lambda _unused: [_small(path) for path in demo.photos_to_drop], self._show_photos)

    def _show_photos(self, images: list[QImage]) -> None:
        for photo, image in zip(self.photos, images, strict=True):
            photo.setIcon(QIcon(QPixmap.fromImage(image)))


class _PhotoToDrop(QToolButton):
    """A click does what dropping it would."""

    def __init__(self, path: Path, context: AppContext) -> None:
        super().__init__()
        self.path = path
        self._pressed_at = QPoint()
        named(self, _("Try the photo “{name}”").format(name=path.stem))
        self.setToolTip(_("Not in the archive: drag it onto the window, or click it"))
        self.setIconSize(_ICON)
        self.setFixedSize(_ICON + QSize(4, 4))
        self.setStyleSheet("padding: 0")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.OpenHandCursor)
        self.clicked.connect(lambda: context.open_in("browse", path))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed_at = event.position().toPoint()
        super().mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        moved = (event.position().toPoint() - self._pressed_at).manhattanLength()
        if self.isDown() and moved >= QApplication.startDragDistance():
            self.setDown(False)
            mime = QMimeData()
            mime.setUrls([QUrl.fromLocalFile(self.path)])
            drag = QDrag(self)
            drag.setMimeData(mime)
            drag.setPixmap(self.icon().pixmap(_DRAGGED_HEIGHT))
            drag.exec(Qt.DropAction.CopyAction)


def _small(path: Path) -> QImage:
    return fitted(load_photo(path).image, _DRAGGED_HEIGHT, _DRAGGED_HEIGHT)
