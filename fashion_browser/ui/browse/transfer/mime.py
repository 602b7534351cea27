"""What a drag or a copy of the library's photos carries."""

from pathlib import Path

import numpy as np
from PySide6.QtCore import QMimeData, QUrl

IDS_FORMAT = "application/x-fashion-browser-photos"
MOST_FILES = 1000  # That another program is handed at once. Boards take any number.


def carrying(files: list[Path], ids: np.ndarray | None = None) -> QMimeData:
    mime = QMimeData()
    mime.setUrls([QUrl(path.as_uri()) for path in files])  # Escaped bytes keep a name that isn't UTF-8.
    if ids is not None:
        mime.setData(IDS_FORMAT, ids.astype(np.int64).tobytes())
    return mime


def dragged_ids(mime: QMimeData) -> np.ndarray:
    return np.frombuffer(bytes(mime.data(IDS_FORMAT).data()), np.int64)
