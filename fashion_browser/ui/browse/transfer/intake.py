"""Photos and folders that arrive by drop, paste or File > Open."""

import base64
import re
from collections.abc import Callable
from pathlib import Path

from PySide6.QtCore import QBuffer, QMimeData
from PySide6.QtGui import QImage, QImageWriter, QKeySequence
from PySide6.QtWidgets import QApplication

from fashion_browser.errors import PhotoError
from fashion_browser.imaging.formats import PHOTO_SUFFIXES, has_photo_signature
from fashion_browser.translation import N_, _
from fashion_browser.ui import dialogs
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.browse.transfer.mime import IDS_FORMAT
from fashion_browser.ui.page import dropped_paths

# Browsers hand over the picture's own file under one of these, on Linux, macOS and Windows.
_FILE_FORMATS = ("image/", "application/octet-stream", 'application/x-qt-windows-mime;value="FileContents')
_INLINE_PICTURE = re.compile(
    r"data:image/[\w.+-]+;base64,((?:[A-Za-z0-9+/]{4})+(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?)", re.ASCII
)
_ONLY_A_LINK = N_(
    "That is a link, and Fashion Browser stays offline; choose Copy image in the browser, then paste."
)
_NOTHING_COPIED = N_("There is no picture on the clipboard; copy a photo or its file first.")


class Intake:
    def __init__(
        self, browse: Browse, add_folder: Callable[[Path], object], choose_folder: Callable[[], object]
    ) -> None:
        self._context, self._navigator, self._parent = browse.context, browse.navigator, browse.page
        self._add_folder = add_folder
        self._worker = browse.context.worker(browse.page)
        commands, keys = browse.commands, QKeySequence.StandardKey
        commands.add(
            "file/open",
            commands.always(_("Open a photo…"), self.choose_photo, keys.Open),
            commands.always(_("Add a photo folder…"), choose_folder, "Ctrl+Shift+O"),
        )
        commands.add("edit/clipboard", commands.always(_("Paste a photo"), self.paste, keys.Paste))

    def accepts(self, mime: QMimeData) -> bool:
        """Not the grid's own drags, or a slip of the hand would start a search."""
        offered = (
            mime.hasUrls() or mime.hasImage() or any(f.startswith(_FILE_FORMATS) for f in mime.formats())
        )
        return offered and not mime.hasFormat(IDS_FORMAT)

    def take(self, mime: QMimeData) -> None:
        if paths := dropped_paths(mime):
            self.open(paths)
        elif data := _picture_file(mime):
            self._navigator.search_photo(data)
        elif mime.hasImage():
            image = QImage(mime.imageData())
            self._worker.latest(lambda _task: _as_png(image), self._navigator.search_photo)
        else:
            self._context.report(PhotoError(_(_ONLY_A_LINK if mime.hasUrls() else _NOTHING_COPIED)))

    def paste(self) -> None:
        self.take(QApplication.clipboard().mimeData() or QMimeData())

    def choose_photo(self) -> None:
        patterns = " ".join(f"*{suffix} *{suffix.upper()}" for suffix in sorted(PHOTO_SUFFIXES))
        kinds = _("Photos ({patterns});;All files (*)").format(patterns=patterns)
        if path := dialogs.choose_file(self._parent, _("Open a photo"), kinds):
            self.open([path])

    def open(self, paths: list[Path]) -> None:
        self._worker.queue(lambda _task: {path.absolute(): path.is_dir() for path in paths}, self._sort_out)

    def _sort_out(self, is_folder: dict[Path, bool]) -> None:
        files = [path for path in is_folder if not is_folder[path]]
        for folder in filter(is_folder.get, is_folder):
            self._add_folder(folder)
        if files:
            self._navigator.search_photo(files[0])
        if len(files) > 1:
            said = _("Searching with {name}. To add photos to the library, drop their folder.")
            self._context.notify(said.format(name=files[0].name))


def _picture_file(mime: QMimeData) -> bytes | None:
    for name in mime.formats():
        if name.startswith(_FILE_FORMATS) and has_photo_signature(data := bytes(mime.data(name).data())):
            return data
    inline = _INLINE_PICTURE.search(
        " ".join([*(url.toString() for url in mime.urls()), mime.html(), mime.text()])
    )
    return base64.b64decode(inline[1]) if inline else None


def _as_png(image: QImage) -> bytes:
    buffer = QBuffer()
    QImageWriter(buffer, b"png").write(image)
    return bytes(buffer.data().data())
