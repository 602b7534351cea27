"""The demo: its photos and library, kept apart from the user's, and the banner with its photos to drop."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from filelock import FileLock
from PySide6.QtCore import QMimeData, QPoint, QSize, Qt, QUrl
from PySide6.QtGui import QDrag, QIcon, QImage, QMouseEvent, QPixmap
from PySide6.QtWidgets import QApplication, QToolButton, QWidget

from fashion_browser.files import write_atomically
from fashion_browser.imaging.decode import load_photo
from fashion_browser.imaging.scan import find_photos
from fashion_browser.inference.model import Model
from fashion_browser.library.library import Library
from fashion_browser.locations import data_dir
from fashion_browser.translation import _
from fashion_browser.ui import theme
from fashion_browser.ui.grid.thumbnails import fitted
from fashion_browser.ui.page import AppContext, Demo
from fashion_browser.ui.tasks import StageProgress
from fashion_browser.ui.widgets import ElidedLabel, button, named, row

ARCHIVE_PHOTOS = 200
DATASET_PHOTOS = 180  # Few enough for Train to keep the landmarks, and so the vectors that Review stored.
_TO_DROP = ("Dress", "Tee", "Skirt", "Jacket")
_LOOK_TO_DROP = "street-look.jpg"


def demo_library_dir() -> Path:
    return data_dir().absolute() / "demo" / "library"


def open_demo(model: Model, progress: StageProgress) -> tuple[Library, Demo]:
    """Opens the demo's library, first doing whatever an earlier start left undone."""
    # These would slow every other start.
    from fashion_browser.demo import archive as drawing
    from fashion_browser.demo.story import write_story
    from fashion_browser.ui.start.demo_board import arrange_story

    folder = demo_library_dir().parent
    folder.mkdir(parents=True, exist_ok=True)
    archive, to_drop, dataset = (folder / name for name in ("Drawn archive", "To drop", "Drawn dataset"))
    with FileLock(folder / "lock"):
        if not all(path.exists() for path in (folder / "drawn", archive, to_drop / _LOOK_TO_DROP, dataset)):
            drawing.write_demo_archive(archive, ARCHIVE_PHOTOS, partial(progress, _("Drawing the archive")))
            drawing.write_look(to_drop / _LOOK_TO_DROP, seed=9)
            for seed, category in enumerate(_TO_DROP, 100):
                drawing.write_demo_dataset(to_drop, 1, seed, categories=[category])
            report = partial(progress, _("Drawing a dataset"))
            drawing.write_flawed_dataset(dataset, DATASET_PHOTOS, 1, progress=report)
            write_atomically(folder / "drawn", b"")
        # It is opened twice, or Undo would take the board apart.
        with Library(demo_library_dir(), model) as library:
            story = {} if library.boards.all() else write_story(archive / "Autumn story")
            library.index([archive], lambda now: progress(_("Analysing the garments"), now.done, now.total))
            if story:
                arrange_story(library, story)
            board = min(library.boards.all(), key=lambda board: board.id)
    found = find_photos(to_drop)
    in_order = [photo for name in _TO_DROP for photo in found if f"-{name.lower()}-" in photo.name]
    demo = Demo(archive, (to_drop / _LOOK_TO_DROP, *in_order), dataset / drawing.LABELS_FILE, board)
    return Library(demo_library_dir(), model), demo


_ICON = QSize(27, 34)
_DRAGGED_HEIGHT = 128


class DemoBanner(QWidget):
    def __init__(self, context: AppContext, demo: Demo, leave: Callable[[], object]) -> None:
        super().__init__()
        theme.set_role(self, "banner")
        self.photos = [_PhotoToDrop(path, context) for path in demo.photos_to_drop]
        self.leave_button = button(_("Leave the demo"), leave, "link")
        text = ElidedLabel(_("Demo: the program drew these garments. Drag one in:"))
        self.setLayout(row(text, 6, *self.photos, 10, self.leave_button, spacing=2, margin=(12, 1, 10, 1)))
        self._worker = context.worker(self)
        self._worker.latest(lambda _task: [*map(_load_icon, demo.photos_to_drop)], self._show_photos)

    def _show_photos(self, images: list[QImage]) -> None:
        for photo, image in zip(self.photos, images, strict=True):
            photo.setIcon(QIcon(QPixmap.fromImage(image)))


class _PhotoToDrop(QToolButton):
    """A photo to drag onto the window. A click does the same."""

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


def _load_icon(path: Path) -> QImage:
    return fitted(load_photo(path).image, _DRAGGED_HEIGHT, _DRAGGED_HEIGHT)
