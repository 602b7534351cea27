"""Photos and folders that arrive by drop, paste or File > Open."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QMimeData
from PySide6.QtGui import QImage, QKeySequence
from PySide6.QtWidgets import QApplication

from fashion_browser.errors import PhotoError
from fashion_browser.imaging.formats import PHOTO_SUFFIXES
from fashion_browser.library.records import Board
from fashion_browser.translation import N_, _
from fashion_browser.ui import dialogs
from fashion_browser.ui.browse.browse import Browse
from fashion_browser.ui.browse.state.place import CANVAS
from fashion_browser.ui.browse.transfer.inbox import Inbox
from fashion_browser.ui.browse.transfer.mime import as_png, is_from_outside, picture_file, web_address
from fashion_browser.ui.page import dropped_paths

_ONLY_A_LINK = N_(
    "That is a link, and Fashion Browser stays offline; choose Copy image in the browser, then paste."
)
_NOTHING_COPIED = N_("There is no picture on the clipboard; copy a photo or its file first.")


class Intake:
    def __init__(
        self, browse: Browse, add_folder: Callable[[Path], object], choose_folder: Callable[[], object]
    ) -> None:
        self._context, self._navigator, self._parent = browse.context, browse.navigator, browse.page
        self._browse, self._add_folder, self._inbox = browse, add_folder, Inbox(browse)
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
        return is_from_outside(mime)

    def take(self, mime: QMimeData, board: Board | None = None) -> None:
        """Searches with it. On a board, or while a board's canvas shows, it is kept there instead."""
        if board is None and self._browse.views.shown_at(self._navigator.place).name == CANVAS:
            board = self._browse.outline.board
        use = partial(self._use, board, web_address(mime))
        if paths := dropped_paths(mime):
            self.open(paths, use)
        elif data := picture_file(mime):
            use([data])
        elif mime.hasImage():
            image = QImage(mime.imageData())
            self._worker.queue(lambda _task: [as_png(image)], use)
        else:
            self._context.report(PhotoError(_(_ONLY_A_LINK if mime.hasUrls() else _NOTHING_COPIED)))

    def paste(self) -> None:
        self.take(QApplication.clipboard().mimeData() or QMimeData())

    def choose_photo(self) -> None:
        patterns = " ".join(f"*{suffix} *{suffix.upper()}" for suffix in sorted(PHOTO_SUFFIXES))
        kinds = _("Photos ({patterns});;All files (*)").format(patterns=patterns)
        if path := dialogs.choose_file(self._parent, _("Open a photo"), kinds):
            self.open([path])

    def open(self, paths: list[Path], use: Callable[[Sequence[Path]], object] | None = None) -> None:
        def sort_out(is_folder: dict[Path, bool]) -> None:
            for folder in filter(is_folder.get, is_folder):
                self._add_folder(folder)
            if files := [path for path in is_folder if not is_folder[path]]:
                (use or partial(self._use, None, ""))(files)

        self._worker.queue(lambda _task: {path.absolute(): path.is_dir() for path in paths}, sort_out)

    def _use(self, board: Board | None, address: str, pictures: Sequence[Path | bytes]) -> None:
        first = pictures[0]
        self._inbox.note_address(first, address)
        if board:
            self._inbox.keep_on(board, pictures)
            return
        self._navigator.search_photo(first)
        if isinstance(first, Path) and len(pictures) > 1:
            said = _("Searching with {name}. To add photos to the library, drop their folder.")
            self._context.notify(said.format(name=first.name))
