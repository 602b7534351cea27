"""Photos that come in by drop, paste or File > Open, and go out by drag or the clipboard."""

import base64
import html
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter
from PySide6.QtCore import QBuffer, QMimeData, Qt, QUrl
from PySide6.QtGui import QDrag, QImage, QImageWriter, QKeySequence, QPixmap
from PySide6.QtWidgets import QApplication

from fashion_browser.errors import PhotoError
from fashion_browser.imaging.formats import LOOKBOOK_SUFFIXES, PHOTO_SUFFIXES, format_of
from fashion_browser.library.records import Board, PhotoRecord, PieceRecord
from fashion_browser.translation import N_, _
from fashion_browser.ui import dialogs
from fashion_browser.ui.browse.actions import added_to_board
from fashion_browser.ui.browse.context import BrowseContext
from fashion_browser.ui.browse.lookbooks import LookbookImporter
from fashion_browser.ui.browse.navigation import Pieces
from fashion_browser.ui.browse.state import CANVAS, PhotoSource, files_of, load_best_photo
from fashion_browser.ui.grid.view import ThumbnailGrid
from fashion_browser.ui.page import dropped_paths
from fashion_browser.ui.painting import to_qimage
from fashion_browser.wording import plural

IDS_FORMAT = "application/x-fashion-browser-photos"
CUT_OUT_FORMAT = "application/x-fashion-browser-cut-out"
_PIECES_FORMAT = "application/x-fashion-browser-pieces"
_PIECES = TypeAdapter(list[PieceRecord | None])
MOST_FILES = 1000  # The most that another program is handed at once. Boards take any number.
# Browsers hand over the picture's own file under one of these, on Linux, macOS and Windows.
_FILE_FORMATS = ("image/", "application/octet-stream", 'application/x-qt-windows-mime;value="FileContents')
_INLINE_PICTURE = re.compile(
    r"data:image/[\w.+-]+;base64,((?:[A-Za-z0-9+/]{4})+(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?)", re.ASCII
)
_IMAGE_ADDRESS = re.compile(r"""<img\b[^>]*?\ssrc=["']([^"']+)""", re.IGNORECASE)

_ONLY_A_LINK = N_(
    "That is a link, and Fashion Browser stays offline; choose Copy image in the browser, then paste."
)
_NOTHING_COPIED = N_("There is no picture on the clipboard; copy a photo or its file first.")


class PhotoReceiver:
    """Searches with a photo that arrives, or keeps it in the inbox or on a board. Adds a folder."""

    def __init__(
        self, browse: BrowseContext, add_folder: Callable[[Path], object], choose_folder: Callable[[], object]
    ) -> None:
        self._context, self._navigator, self._parent = browse.context, browse.navigator, browse.page
        self._browse, self._library, self._add_folder = browse, browse.context.library, add_folder
        self._web_addresses: dict[int, str] = {}  # By the picture's hash, so that no picture is held for it.
        self._worker, self._lookbooks = browse.context.worker(browse.page), LookbookImporter(browse)
        commands, keys = browse.commands, QKeySequence.StandardKey
        keep = commands.on(
            self._query_outside_library, _("Keep in the inbox"), self._keep_query, "Ctrl+Shift+K", "tray"
        )
        keep.setIconText(_("Keep"))
        commands.add("file/inbox panel", keep)
        commands.add("file/inbox", commands.always(_("Choose the inbox's folder…"), self._choose_folder))
        commands.add(
            "file/open",
            commands.always(_("Open a photo…"), self.choose_photo, keys.Open),
            commands.always(_("Add a photo folder…"), choose_folder, "Ctrl+Shift+O"),
            commands.always(_("Import a lookbook…"), self._lookbooks.choose),
        )
        commands.add("edit/clipboard", commands.always(_("Paste a photo"), self.paste, keys.Paste))

    def take(self, mime: QMimeData, board: Board | None = None) -> None:
        """Searches with what was dropped or pasted. On a board or its canvas, keeps it there instead."""
        paths, demo = dropped_paths(mime), self._context.demo
        to_try = demo and paths and paths[0] in demo.photos_to_drop  # The demo's banner promises a search.
        if board is None and self._browse.view.name == CANVAS and not to_try:
            board = self._browse.overview.board
        use = partial(self._search_or_keep, board, web_address(mime))
        if paths:
            self.open(paths, use)
        elif data := picture_bytes(mime):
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
        """Adds the folders among `paths`, and passes the files to `use`, which by default searches."""

        def sort_out(is_folder: dict[Path, bool]) -> None:
            for folder in filter(is_folder.get, is_folder):
                self._add_folder(folder)
            if files := [path for path in is_folder if not is_folder[path]]:
                (use or partial(self._search_or_keep, None, ""))(files)

        self._worker.queue(lambda _task: {path.absolute(): path.is_dir() for path in paths}, sort_out)

    def _search_or_keep(self, board: Board | None, address: str, pictures: Sequence[Path | bytes]) -> None:
        lookbooks = [x for x in pictures if isinstance(x, Path) and x.suffix.lower() in LOOKBOOK_SUFFIXES]
        if lookbooks:
            self._lookbooks.offer(lookbooks, board)
        if not (pictures := [picture for picture in pictures if picture not in lookbooks]):
            return
        first = pictures[0]
        self._web_addresses[hash(first)] = address
        if board:
            self._browse.edits.apply(
                lambda: self._library.boards.add(board.id, [*map(self._keep, pictures)]),
                added_to_board(board, len(pictures)),
                lambda _result: self._browse.files_changed.emit(),
            )
            return
        self._navigator.search_photo(first)
        if isinstance(first, Path) and len(pictures) > 1:
            message = _("Searching with {name}. To add photos to the library, drop their folder.")
            self._context.notify(message.format(name=first.name))

    def _query_outside_library(self) -> Path | bytes | None:
        source, decoded = self._browse.navigator.state.photo, self._browse.photo.decoded
        return None if isinstance(source, int) or decoded is None or decoded.record else source

    def _keep(self, picture: Path | bytes) -> int:
        """Saves the picture, off the UI thread, and returns its id. A library file is not copied."""
        library, address = self._library, self._web_addresses.get(hash(picture), "")
        if isinstance(picture, bytes):
            return library.inbox.keep(picture, address)
        return library.photos.find(picture) or library.inbox.keep(picture.read_bytes(), address, picture.name)

    def _keep_query(self, picture: Path | bytes) -> None:
        def kept(record: PhotoRecord) -> None:
            browse, path = self._browse, record.path
            browse.files_changed.emit()
            if browse.navigator.state.photo == picture:
                browse.navigator.replace_with(photo=record.id)
            message = _("Kept as {name} in “{folder}”.").format(name=path.name, folder=path.parent.name)
            browse.context.notify(message, (_("Show"), partial(dialogs.reveal, path)))

        self._browse.edits.apply(lambda: self._library.photos.record(self._keep(picture)), then=kept)

    def _choose_folder(self) -> None:
        if folder := dialogs.choose_folder(self._browse.page, _("Choose the inbox's folder")):
            message = _("Pictures that you keep now go into “{folder}”.").format(folder=folder.name)
            choose = partial(self._library.inbox.choose_folder, folder)
            self._browse.edits.apply(choose, then=lambda _result: self._browse.context.notify(message))


_COPIED_SIDE = 2000
_DRAGGED_HEIGHT = 96


class PhotoSender:
    """Hands the selection to other programs: by drag, by the clipboard and in the file manager."""

    def __init__(self, browse: BrowseContext, grid: ThumbnailGrid, copy_cut_outs: Callable[[], bool]) -> None:
        """`copy_cut_outs` returns whether the selection was cut-outs, which it has then copied."""
        self._browse, self._context, self._library = browse, browse.context, browse.context.library
        self._grid, self._copy_cut_outs = grid, copy_cut_outs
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
        """Copies the photos as files, and a single one as a picture too, for programs that take only that."""
        if self._copy_cut_outs():
            return
        sources = self._browse.selection.ids[:MOST_FILES].tolist() or [source]

        def fetch() -> tuple[list[Path], QImage | None]:
            single = load_best_photo(self._library, sources[0], _COPIED_SIDE) if len(sources) == 1 else None
            return files_of(self._library, sources), to_qimage(single.image) if single else None

        self._worker.latest(lambda _task: fetch(), lambda fetched: self._put_on_clipboard(*fetched))

    def _reveal(self, source: PhotoSource) -> None:
        self._worker.latest(
            lambda _task: files_of(self._library, [source]), lambda files: dialogs.reveal(files[0])
        )

    def _put_on_clipboard(self, files: list[Path], image: QImage | None) -> None:
        mime = mime_data_for(files)
        if image:
            mime.setImageData(image)
        QApplication.clipboard().setMimeData(mime)
        if len(files) == MOST_FILES:
            message = _("Copied {count:,} photos, the most for one copy.").format(count=MOST_FILES)
        else:
            message = plural("Copied {count} photo.", "Copied {count} photos.", len(files) or 1)
        self._context.notify(message)

    def _drag_selection(self) -> None:
        ids = self._browse.selection.ids
        fetch = partial(files_of, self._library, ids[:MOST_FILES].tolist())
        self._worker.latest(lambda _task: fetch(), lambda files: self._drag(files, ids))

    def _drag(self, files: list[Path], ids: np.ndarray) -> None:
        grid = self._grid
        if grid.current is None or not QApplication.mouseButtons() & Qt.MouseButton.LeftButton:
            return
        drag = QDrag(grid)
        drag.setMimeData(mime_data_for(files, ids, self._browse.selection.pieces))
        if (thumbnail := grid.thumbnail(grid.current)) and thumbnail.image:
            smooth = Qt.TransformationMode.SmoothTransformation
            drag.setPixmap(QPixmap.fromImage(thumbnail.image.scaledToHeight(_DRAGGED_HEIGHT, smooth)))
        drag.exec(Qt.DropAction.CopyAction)  # Never a move: originals stay where they are.


def mime_data_for(files: list[Path], ids: np.ndarray | None = None, pieces: Pieces = ()) -> QMimeData:
    """Returns the data for a drag or a copy: files for other programs, and ids and pieces for this one."""
    mime = QMimeData()
    mime.setUrls([QUrl(path.as_uri()) for path in files])  # Escaped bytes keep a name that isn't UTF-8.
    if ids is not None:
        mime.setData(IDS_FORMAT, ids.astype(np.int64).tobytes())
        mime.setData(_PIECES_FORMAT, _PIECES.dump_json([*pieces]))
    return mime


def dragged_ids(mime: QMimeData) -> np.ndarray:
    return np.frombuffer(bytes(mime.data(IDS_FORMAT).data()), np.int64)


def dragged_pieces(mime: QMimeData) -> Pieces:
    return _PIECES.validate_json(bytes(mime.data(_PIECES_FORMAT).data()) or b"[]")


def is_from_outside(mime: QMimeData) -> bool:
    """Whether a drag offers a file or picture from another program, and isn't one of ours."""
    has_file = any(name.startswith(_FILE_FORMATS) for name in mime.formats())
    is_ours = mime.hasFormat(IDS_FORMAT) or mime.hasFormat(CUT_OUT_FORMAT)
    return (mime.hasUrls() or mime.hasImage() or has_file) and not is_ours


def web_address(mime: QMimeData) -> str:
    """Returns the address that a browser's picture came from, or ""."""
    images = map(html.unescape, _IMAGE_ADDRESS.findall(mime.html()))
    offered = [*(url.toString() for url in mime.urls()), *images, mime.text()]
    return next((text.strip() for text in offered if text.startswith(("http://", "https://"))), "")


def picture_bytes(mime: QMimeData) -> bytes | None:
    """Returns the picture's file contents, if a browser handed them over or inlined them."""
    for name in mime.formats():
        if name.startswith(_FILE_FORMATS) and format_of(data := bytes(mime.data(name).data())):
            return data
    texts = [*(url.toString() for url in mime.urls()), mime.html(), mime.text()]
    inline = _INLINE_PICTURE.search(" ".join(texts))
    return base64.b64decode(inline[1]) if inline else None


def as_png(image: QImage) -> bytes:
    buffer = QBuffer()
    QImageWriter(buffer, b"png").write(image)
    return bytes(buffer.data().data())
