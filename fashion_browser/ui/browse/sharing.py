"""Handing photos to other programs: by drag, by the clipboard, and in the file manager."""

import sys
from pathlib import Path

import numpy as np
from PySide6.QtCore import QProcess, Qt, QUrl
from PySide6.QtGui import QDesktopServices, QDrag, QImage, QPixmap
from PySide6.QtWidgets import QApplication

from fashion_browser.library.library import Library
from fashion_browser.ui.browse.dragging import MOST_FILES, carrying
from fashion_browser.ui.browse.place import PhotoSource
from fashion_browser.ui.browse.results import Results
from fashion_browser.ui.browse.subject import best_photo
from fashion_browser.ui.context import AppContext
from fashion_browser.ui.photo.images import to_qimage
from fashion_browser.ui.widgets import counted

_COPIED_SIDE = 2000
_DRAGGED_HEIGHT = 96


def files_of(library: Library, sources: list[PhotoSource]) -> list[Path]:
    """A pasted picture has none."""
    records = library.photos.records([source for source in sources if isinstance(source, int)])
    return [record.path for record in records] + [source for source in sources if isinstance(source, Path)]


def reveal(path: Path) -> None:
    if sys.platform == "darwin":
        QProcess.startDetached("open", ["-R", str(path)])
    elif sys.platform == "win32":
        QProcess.startDetached("explorer", ["/select,", str(path)])
    else:
        QDesktopServices.openUrl(QUrl.fromLocalFile(path.parent))


class Sharing:
    def __init__(self, context: AppContext, results: Results) -> None:
        self._context, self._library, self._results = context, context.library, results
        self._worker = context.worker(results)
        results.grid.drag_started.connect(self._drag_selection)

    def copy(self, sources: list[PhotoSource]) -> None:
        """As files, and a single photo also as a picture, for programs that take only that."""

        def fetch() -> tuple[list[Path], QImage | None]:
            single = best_photo(self._library, sources[0], _COPIED_SIDE) if len(sources) == 1 else None
            return files_of(self._library, sources), to_qimage(single.image) if single else None

        self._worker.latest(lambda _: fetch(), lambda fetched: self._put_on_clipboard(*fetched))

    def reveal(self, source: PhotoSource) -> None:
        self._worker.latest(lambda _: files_of(self._library, [source]), lambda files: reveal(files[0]))

    def _put_on_clipboard(self, files: list[Path], image: QImage | None) -> None:
        mime = carrying(files)
        if image:
            mime.setImageData(image)
        QApplication.clipboard().setMimeData(mime)
        limit = ", which is the most for one copy" if len(files) == MOST_FILES else ""
        self._context.notify(f"Copied {counted(len(files) or 1, 'photo')}{limit}.")

    def _drag_selection(self) -> None:
        ids = self._results.selected
        self._worker.latest(
            lambda _: files_of(self._library, ids[:MOST_FILES].tolist()), lambda files: self._drag(files, ids)
        )

    def _drag(self, files: list[Path], ids: np.ndarray) -> None:
        grid = self._results.grid
        if grid.current is None or not QApplication.mouseButtons() & Qt.MouseButton.LeftButton:
            return
        drag = QDrag(grid)
        drag.setMimeData(carrying(files, ids))
        if (thumbnail := grid.thumbnail(grid.current)) and thumbnail.image:
            small = thumbnail.image.scaledToHeight(
                _DRAGGED_HEIGHT, Qt.TransformationMode.SmoothTransformation
            )
            drag.setPixmap(QPixmap.fromImage(small))
        drag.exec(Qt.DropAction.CopyAction)  # Never a move: originals stay where they are.
