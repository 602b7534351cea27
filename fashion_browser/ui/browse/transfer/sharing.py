"""Handing photos to other programs: by drag, by the clipboard, and in the file manager."""

from pathlib import Path

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QDrag, QImage, QKeySequence, QPixmap
from PySide6.QtWidgets import QApplication

from fashion_browser.translation import _
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.browse.state.place import PhotoSource
from fashion_browser.ui.browse.state.sources import best_photo, files_of
from fashion_browser.ui.browse.transfer.mime import MOST_FILES, carrying
from fashion_browser.ui.file_manager import reveal
from fashion_browser.ui.grid.view import ThumbnailGrid
from fashion_browser.ui.photo.images import to_qimage
from fashion_browser.wording import plural

_COPIED_SIDE = 2000
_DRAGGED_HEIGHT = 96


class Sharing:
    def __init__(self, browse: Browse, grid: ThumbnailGrid) -> None:
        self._browse, self._context, self._library = browse, browse.context, browse.context.library
        self._grid = grid
        self._worker = browse.context.worker(grid)
        grid.drag_started.connect(self._drag_selection)
        commands = browse.commands
        copy = commands.on(browse.target_photo, _("Copy"), self._copy, QKeySequence.StandardKey.Copy)
        show = commands.on(self._file, _("Show in the file manager"), self._reveal, "Ctrl+Shift+R")
        commands.add("edit/clipboard photo/share", copy)
        commands.add("file/share photo/share", show)

    def _file(self) -> PhotoSource | None:
        return None if isinstance(source := self._browse.target_photo(), bytes) else source

    def _copy(self, source: PhotoSource) -> None:
        """As files, and a single photo also as a picture, for programs that take only that."""
        sources = self._browse.selection.ids[:MOST_FILES].tolist() or [source]

        def fetch() -> tuple[list[Path], QImage | None]:
            single = best_photo(self._library, sources[0], _COPIED_SIDE) if len(sources) == 1 else None
            return files_of(self._library, sources), to_qimage(single.image) if single else None

        self._worker.latest(lambda _task: fetch(), lambda fetched: self._put_on_clipboard(*fetched))

    def _reveal(self, source: PhotoSource) -> None:
        self._worker.latest(lambda _task: files_of(self._library, [source]), lambda files: reveal(files[0]))

    def _put_on_clipboard(self, files: list[Path], image: QImage | None) -> None:
        mime = carrying(files)
        if image:
            mime.setImageData(image)
        QApplication.clipboard().setMimeData(mime)
        if len(files) == MOST_FILES:
            self._context.notify(
                _("Copied {count:,} photos, the most for one copy.").format(count=MOST_FILES)
            )
        else:
            self._context.notify(plural("Copied {count} photo.", "Copied {count} photos.", len(files) or 1))

    def _drag_selection(self) -> None:
        ids = self._browse.selection.ids
        self._worker.latest(
            lambda _task: files_of(self._library, ids[:MOST_FILES].tolist()),
            lambda files: self._drag(files, ids),
        )

    def _drag(self, files: list[Path], ids: np.ndarray) -> None:
        grid = self._grid
        if grid.current is None or not QApplication.mouseButtons() & Qt.MouseButton.LeftButton:
            return
        drag = QDrag(grid)
        drag.setMimeData(carrying(files, ids, self._browse.selection.pieces))
        if (thumbnail := grid.thumbnail(grid.current)) and thumbnail.image:
            small = thumbnail.image.scaledToHeight(
                _DRAGGED_HEIGHT, Qt.TransformationMode.SmoothTransformation
            )
            drag.setPixmap(QPixmap.fromImage(small))
        drag.exec(Qt.DropAction.CopyAction)  # Never a move: originals stay where they are.
