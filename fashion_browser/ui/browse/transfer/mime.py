"""What a drag or a copy carries: the library's photos, or a picture from another program."""

import base64
import html
import re
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter
from PySide6.QtCore import QBuffer, QMimeData, QUrl
from PySide6.QtGui import QImage, QImageWriter

from fashion_browser.imaging.formats import has_photo_signature
from fashion_browser.library.records import PieceRecord
from fashion_browser.ui.browse.shared.selection import Pieces

IDS_FORMAT = "application/x-fashion-browser-photos"
_PIECES_FORMAT = "application/x-fashion-browser-pieces"
_PIECES = TypeAdapter(list[PieceRecord | None])
MOST_FILES = 1000  # That another program is handed at once. Boards take any number.
# Browsers hand over the picture's own file under one of these, on Linux, macOS and Windows.
_FILE_FORMATS = ("image/", "application/octet-stream", 'application/x-qt-windows-mime;value="FileContents')
_INLINE_PICTURE = re.compile(
    r"data:image/[\w.+-]+;base64,((?:[A-Za-z0-9+/]{4})+(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?)", re.ASCII
)
_IMAGE_ADDRESS = re.compile(r"""<img\b[^>]*?\ssrc=["']([^"']+)""", re.IGNORECASE)


def carrying(files: list[Path], ids: np.ndarray | None = None, pieces: Pieces = ()) -> QMimeData:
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
    offered = (
        mime.hasUrls() or mime.hasImage() or any(name.startswith(_FILE_FORMATS) for name in mime.formats())
    )
    return offered and not mime.hasFormat(IDS_FORMAT)


def web_address(mime: QMimeData) -> str:
    """Where a browser's picture came from, if it says."""
    offered = [
        *(url.toString() for url in mime.urls()),
        *map(html.unescape, _IMAGE_ADDRESS.findall(mime.html())),
        mime.text(),
    ]
    return next((text.strip() for text in offered if text.startswith(("http://", "https://"))), "")


def picture_file(mime: QMimeData) -> bytes | None:
    for name in mime.formats():
        if name.startswith(_FILE_FORMATS) and has_photo_signature(data := bytes(mime.data(name).data())):
            return data
    inline = _INLINE_PICTURE.search(
        " ".join([*(url.toString() for url in mime.urls()), mime.html(), mime.text()])
    )
    return base64.b64decode(inline[1]) if inline else None


def as_png(image: QImage) -> bytes:
    buffer = QBuffer()
    QImageWriter(buffer, b"png").write(image)
    return bytes(buffer.data().data())
