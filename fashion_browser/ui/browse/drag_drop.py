"""Photos and lookbooks that come in by drop, paste or File > Open, and photos that go out by drag or copy."""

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
from PySide6.QtWidgets import QApplication, QWidget

from fashion_browser.errors import PhotoError
from fashion_browser.imaging.formats import LOOKBOOK_SUFFIXES, PHOTO_SUFFIXES, format_of
from fashion_browser.library.query import Filters
from fashion_browser.library.records import Board, PhotoRecord, PieceRecord, SkippedFile
from fashion_browser.progress import Progress
from fashion_browser.translation import N_, _
from fashion_browser.ui import dialogs
from fashion_browser.ui.browse.context import BrowseContext
from fashion_browser.ui.browse.describe import added_to_board
from fashion_browser.ui.browse.indexing import FolderBar
from fashion_browser.ui.browse.state import CANVAS, MatchedPieces, PhotoSource, files_of, load_best_photo
from fashion_browser.ui.grid import ThumbnailGrid
from fashion_browser.ui.page import dropped_paths
from fashion_browser.ui.painting import to_qimage
from fashion_browser.wording import listed, plural

_ONLY_A_LINK = N_(
    "That is a link, and Fashion Browser stays offline; choose Copy image in the browser, then paste."
)
_NOTHING_COPIED = N_("There is no picture on the clipboard; copy a photo or its file first.")


class PhotoReceiver:
    """Searches with a photo that arrives, or saves it to the inbox or a board. A folder joins the library.

    The inbox is the library's folder for pictures from outside it.
    """

    def __init__(self, browse: BrowseContext, folders: FolderBar) -> None:
        self._browse = browse
        self._folders = folders
        self._worker = browse.app.worker(browse.page)
        self._web_addresses: dict[int, str] = {}  # By the picture's hash, so that no picture is held for it.
        commands, keys = browse.commands, QKeySequence.StandardKey
        self.keep_action = commands.on(
            self._query_outside_library, _("Keep in the inbox"), self._keep_query, "Ctrl+Shift+K", "tray"
        )
        self.keep_action.setIconText(_("Keep"))
        choose_inbox = commands.always(_("Choose the inbox's folder…"), self._choose_inbox)
        commands.add("file/inbox", self.keep_action, choose_inbox)
        commands.add(
            "file/open",
            commands.always(_("Open a photo…"), self.choose_photo, keys.Open),
            commands.always(_("Add a photo folder…"), folders.choose, "Ctrl+Shift+O"),
            commands.always(_("Import a lookbook…"), self._choose_lookbook),
        )
        commands.add("edit/clipboard", commands.always(_("Paste a photo"), self.paste, keys.Paste))

    def receive(self, mime: QMimeData, board: Board | None = None) -> None:
        """Searches with what was dropped or pasted. On a board or its canvas, adds it there instead."""
        paths, address = dropped_paths(mime), _web_address(mime)
        demo = self._browse.app.demo
        from_demo = demo and paths and paths[0] in demo.photos_to_drop  # Its banner promises a search.
        if board is None and self._browse.view == CANVAS and not from_demo:
            board = self._browse.board
        use = partial(self._use_pictures, board=board, address=address)
        if paths:
            self.open_paths(paths, board, address)
        elif data := picture_bytes(mime):
            use([data])
        elif mime.hasImage():
            image = QImage(mime.imageData())
            self._worker.queue(lambda _task: [as_png(image)], use)
        else:
            self._browse.app.report(PhotoError(_(_ONLY_A_LINK if mime.hasUrls() else _NOTHING_COPIED)))

    def open_paths(self, paths: list[Path], board: Board | None = None, address: str = "") -> None:
        """Sorts paths into folders, lookbooks and pictures, and uses each. A worker looks at the disk."""

        def sort_out(is_folder: dict[Path, bool]) -> None:
            for folder in filter(is_folder.get, is_folder):
                self._folders.add(folder)
            files = [path for path in is_folder if not is_folder[path]]
            if lookbooks := [path for path in files if path.suffix.lower() in LOOKBOOK_SUFFIXES]:
                self._offer_import(lookbooks, board)
            if pictures := [path for path in files if path not in lookbooks]:
                self._use_pictures(pictures, board, address)

        self._worker.queue(lambda _task: {path.absolute(): path.is_dir() for path in paths}, sort_out)

    def _use_pictures(self, pictures: Sequence[Path | bytes], board: Board | None, address: str) -> None:
        """Searches with the first picture, whose web address is given, or adds them all to `board`."""
        browse, first = self._browse, pictures[0]
        self._web_addresses[hash(first)] = address
        if board:
            browse.edits.apply(
                lambda: browse.library.boards.add(board.id, [*map(self._save_to_inbox, pictures)]),
                added_to_board(board, len(pictures)),
                lambda _result: browse.files_changed.emit(),
            )
            return
        browse.navigator.search_photo(first)
        if isinstance(first, Path) and len(pictures) > 1:
            message = _("Searching with {name}. To add photos to the library, drop their folder.")
            browse.app.notify(message.format(name=first.name))

    def paste(self) -> None:
        self.receive(QApplication.clipboard().mimeData() or QMimeData())

    def choose_photo(self) -> None:
        patterns = " ".join(f"*{suffix} *{suffix.upper()}" for suffix in sorted(PHOTO_SUFFIXES))
        kinds = _("Photos ({patterns});;All files (*)", patterns=patterns)
        if path := dialogs.choose_file(self._browse.page, _("Open a photo"), kinds):
            self.open_paths([path])

    def _query_outside_library(self) -> Path | bytes | None:
        source, decoded = self._browse.state.photo, self._browse.viewed.decoded
        return None if isinstance(source, int) or decoded is None or decoded.record else source

    def _save_to_inbox(self, picture: Path | bytes) -> int:
        """Saves the picture, off the UI thread, and returns its id. A library file is not copied."""
        library, address = self._browse.library, self._web_addresses.get(hash(picture), "")
        if isinstance(picture, bytes):
            return library.inbox.keep(picture, address)
        return library.photos.find(picture) or library.inbox.keep(picture.read_bytes(), address, picture.name)

    def _keep_query(self, picture: Path | bytes) -> None:
        browse = self._browse

        def done(record: PhotoRecord) -> None:
            path = record.path
            browse.files_changed.emit()
            if browse.state.photo == picture:
                browse.navigator.adjust(photo=record.id)
            message = _("Kept as {name} in “{folder}”.", name=path.name, folder=path.parent.name)
            browse.app.notify(message, (_("Show"), partial(dialogs.reveal, path)))

        browse.edits.apply(lambda: browse.library.photos.record(self._save_to_inbox(picture)), then=done)

    def _choose_inbox(self) -> None:
        if folder := dialogs.choose_folder(self._browse.page, _("Choose the inbox's folder")):
            message = _("Pictures that you keep now go into “{folder}”.", folder=folder.name)
            choose = partial(self._browse.library.inbox.choose_folder, folder)
            self._browse.edits.apply(choose, then=lambda _result: self._browse.app.notify(message))

    def _choose_lookbook(self) -> None:
        kinds = _("Lookbooks (*.pdf *.PDF *.ai);;All files (*)")
        if path := dialogs.choose_file(self._browse.page, _("Import a lookbook"), kinds):
            import_lookbooks(self._browse, [path], None)

    def _offer_import(self, lookbooks: list[Path], board: Board | None) -> None:
        names = listed([path.name for path in lookbooks])
        title = _("Save the pictures of {names} to the inbox?", names=names)
        text = _(
            "Each photo becomes an ordinary file at its own resolution. A page with none is saved whole."
        )
        if dialogs.confirm(self._browse.page, title, text, _("Save the pictures")):
            import_lookbooks(self._browse, lookbooks, board)


def import_lookbooks(browse: BrowseContext, lookbooks: list[Path], board: Board | None) -> None:
    """Saves the pictures of PDF or Illustrator files to the inbox, and shows them or adds them to `board`."""
    skipped: list[SkippedFile] = []

    def save(progress: Progress) -> list[PhotoRecord]:
        ids: list[int] = []
        for lookbook in lookbooks:
            try:
                ids += browse.library.inbox.keep_lookbook(lookbook, progress)
            except PhotoError as error:
                if len(lookbooks) == 1:
                    raise
                skipped.append(SkippedFile(lookbook, str(error)))
        if board and ids:
            browse.library.boards.add(board.id, ids)
        return browse.library.photos.records(ids)

    def show(records: list[PhotoRecord]) -> None:
        if records:
            browse.files_changed.emit()
            browse.app.library_changed.emit()
            if board is None:
                folders = frozenset(record.path.parent for record in records)
                browse.navigator.visit_new(filters=Filters(folders=folders))
            message = plural(
                "Saved {count} picture to the inbox.", "Saved {count} pictures to the inbox.", len(records)
            )
            browse.app.notify(message, (_("Show"), partial(dialogs.reveal, records[0].path)))
        if skipped:
            dialogs.show_skipped(browse.page, _("Skipped files"), skipped)

    if browse.exports.isHidden():
        browse.exports.perform(_("Reading the pages"), save, show)
    else:  # The bar would cancel it.
        browse.app.notify(_("An export is still running."))


_MOST_FILES = 1000  # The most that another program is handed at once. Boards take any number.
_COPIED_SIDE = 2000
_DRAGGED_HEIGHT = 96


def add_sharing(browse: BrowseContext, grid: ThumbnailGrid, copy_cut_outs: Callable[[], bool]) -> None:
    """Lets the selection go to other programs: by drag, by the clipboard and in the file manager.

    `copy_cut_outs` returns whether the selection was cut-outs, which it has then copied.
    """
    library, commands, selection = browse.library, browse.commands, browse.selection
    worker = browse.app.worker(grid)

    def copy(source: PhotoSource) -> None:
        if not copy_cut_outs():
            worker.latest(partial(load, selection.ids[:_MOST_FILES].tolist() or [source]), put_on_clipboard)

    def load(sources: list[PhotoSource], _task: object) -> tuple[list[Path], QImage | None]:
        """Returns the photos as files, and a single one as a picture too, as some programs need."""
        single = load_best_photo(library, sources[0], _COPIED_SIDE) if len(sources) == 1 else None
        return files_of(library, sources), to_qimage(single.image) if single else None

    def put_on_clipboard(loaded: tuple[list[Path], QImage | None]) -> None:
        files, image = loaded
        QApplication.clipboard().setMimeData(files_mime(files, image))
        if len(files) == _MOST_FILES:
            message = _("Copied {count:,} photos, the most for one copy.", count=_MOST_FILES)
        else:
            message = plural("Copied {count} photo.", "Copied {count} photos.", len(files) or 1)
        browse.app.notify(message)

    def photo_with_file() -> PhotoSource | None:
        source = browse.target_photo()
        return None if isinstance(source, bytes) else source

    def reveal(source: PhotoSource) -> None:
        worker.latest(lambda _task: files_of(library, [source])[0], dialogs.reveal)

    def drag_selection() -> None:
        ids = selection.ids
        worker.latest(lambda _task: files_of(library, ids[:_MOST_FILES].tolist()), partial(drag, ids))

    def drag(ids: np.ndarray, files: list[Path]) -> None:
        if grid.current is not None:
            thumbnail = grid.thumbnail(grid.current)
            image = thumbnail.image if thumbnail else None
            start_drag(grid, selection_mime(files, ids, selection.pieces), image)

    grid.drag_started.connect(drag_selection)
    copy_action = commands.on(browse.target_photo, _("Copy"), copy, QKeySequence.StandardKey.Copy)
    reveal_action = commands.on(photo_with_file, _("Show in the file manager"), reveal, "Ctrl+Shift+R")
    commands.add("edit/clipboard photo/share", copy_action)
    commands.add("file/share photo/share", reveal_action)


def start_drag(source: QWidget, mime: QMimeData, image: QImage | None) -> None:
    """Starts a drag that shows `image`, unless the button was released while its data was prepared."""
    if QApplication.mouseButtons() & Qt.MouseButton.LeftButton:
        drag = QDrag(source)
        drag.setMimeData(mime)
        if image:
            smooth = Qt.TransformationMode.SmoothTransformation
            drag.setPixmap(QPixmap.fromImage(image.scaledToHeight(_DRAGGED_HEIGHT, smooth)))
        drag.exec(Qt.DropAction.CopyAction)  # Never a move: originals stay where they are.


IDS_FORMAT = "application/x-fashion-browser-photos"
CUT_OUT_FORMAT = "application/x-fashion-browser-cut-out"
_PIECES_FORMAT = "application/x-fashion-browser-pieces"
_PIECES = TypeAdapter(list[PieceRecord | None])
# Browsers hand over the picture's own file under one of these, on Linux, macOS and Windows.
_FILE_FORMATS = ("image/", "application/octet-stream", 'application/x-qt-windows-mime;value="FileContents')
_INLINE_PICTURE = re.compile(
    r"data:image/[\w.+-]+;base64,((?:[A-Za-z0-9+/]{4})+(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?)", re.ASCII
)
_IMAGE_ADDRESS = re.compile(r"""<img\b[^>]*?\ssrc=["']([^"']+)""", re.IGNORECASE)


def files_mime(files: list[Path], image: QImage | None = None) -> QMimeData:
    mime = QMimeData()
    mime.setUrls([QUrl(path.as_uri()) for path in files])  # Escaped bytes keep a name that isn't UTF-8.
    if image:
        mime.setImageData(image)
    return mime


def selection_mime(files: list[Path], ids: np.ndarray, pieces: MatchedPieces = ()) -> QMimeData:
    """Returns a drag's data: files for other programs, and ids and pieces for this one."""
    mime = files_mime(files)
    mime.setData(IDS_FORMAT, ids.astype(np.int64).tobytes())
    mime.setData(_PIECES_FORMAT, _PIECES.dump_json([*pieces]))
    return mime


def dragged_selection(mime: QMimeData) -> tuple[np.ndarray, MatchedPieces]:
    ids = np.frombuffer(bytes(mime.data(IDS_FORMAT).data()), np.int64)
    return ids, _PIECES.validate_json(bytes(mime.data(_PIECES_FORMAT).data()) or b"[]")


def is_from_outside(mime: QMimeData) -> bool:
    """Whether a drag offers a file or picture from another program, and isn't one of ours."""
    has_file = any(name.startswith(_FILE_FORMATS) for name in mime.formats())
    is_ours = mime.hasFormat(IDS_FORMAT) or mime.hasFormat(CUT_OUT_FORMAT)
    return (mime.hasUrls() or mime.hasImage() or has_file) and not is_ours


def _web_address(mime: QMimeData) -> str:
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
