"""Where a grid's rows come from, and loading their thumbnails off the UI thread."""

import logging
import threading
from abc import ABC, abstractmethod
from collections import OrderedDict, deque
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QImage, QPainter, QTransform

from fashion_browser.errors import FashionBrowserError
from fashion_browser.imaging.decode import load_photo
from fashion_browser.translation import _
from fashion_browser.ui.painting import to_qimage
from fashion_browser.workers import cores, lower_thread_priority


@dataclass(frozen=True)
class Thumbnail:
    image: QImage | None = None
    width: int = 0  # Of the upright photo at full size.
    height: int = 0
    problem: str = ""  # Why there is no image.
    data: Any = None  # Whatever else the source fetched with it.


@dataclass(frozen=True)
class Badge:
    text: str
    colour: str | None = None  # None is a quiet dark grey.


@dataclass(frozen=True)
class Caption:
    title: str = ""
    detail: str = ""  # Quieter: at the right of the title, or under it in a grid with two lines.
    badges: tuple[Badge, ...] = ()
    tooltip: str = ""
    dimmed: bool = False
    marks: tuple[str, ...] = ()  # Small icons at the foot of the photo.


class GridSource(ABC):
    """A grid's rows. Only `load` and `refresh` may touch the disk. For other rows, make a new source."""

    def __init__(self, keys: Sequence[Hashable] | np.ndarray) -> None:
        self._keys = keys

    def __len__(self) -> int:
        return len(self._keys)

    def key(self, row: int) -> Hashable:
        """Returns a key under which equal rows share a thumbnail, in this source and the next."""
        return self._keys[row]

    @abstractmethod
    def load(self, row: int, width: int, height: int) -> Thumbnail:
        """Loads a thumbnail off the UI thread. The size is the tile's, in device pixels."""

    def refresh(self, row: int, loaded: Thumbnail) -> Thumbnail | None:
        """Returns the thumbnail brought up to date after the grid's `reload`, or None to load it again."""
        return None

    def caption(self, row: int, thumbnail: Thumbnail | None) -> Caption:
        """Returns a row's caption. `thumbnail` is None until it has loaded."""
        return Caption()

    def group(self, row: int) -> int | None:
        """Returns a row's group, if any. Neighbouring rows of one group share a backdrop."""
        return None

    def headings(self) -> Mapping[int, str]:
        """Returns the headings that stand over some rows, each of which starts a new line."""
        return {}

    def decorate(self, painter: QPainter, row: int, to_screen: QTransform) -> None:  # noqa: B027
        """Paints over a loaded thumbnail. `to_screen` maps pixels of the upright photo."""

    def find(self, previous: "GridSource", rows: np.ndarray) -> np.ndarray:
        """Returns where these rows of the previous source are in this one."""
        wanted = {previous.key(row) for row in rows.tolist()}
        return np.array([row for row in range(len(self)) if self.key(row) in wanted], int)


class PathSource(GridSource):
    """Photo files, under their names."""

    def __init__(self, paths: Sequence[Path] = ()) -> None:
        super().__init__(paths)
        self._paths = paths

    def load(self, row: int, width: int, height: int) -> Thumbnail:
        photo = load_photo(self._paths[row], max(width, height))
        return Thumbnail(fitted(photo.image, width, height), photo.width, photo.height)

    def caption(self, row: int, thumbnail: Thumbnail | None) -> Caption:
        return Caption(self._paths[row].name, tooltip=str(self._paths[row]))


def fitted(image: Image.Image, width: int, height: int) -> QImage:
    """Shrinks an image to fit, with a good filter. Painting can shrink only a little without shimmering."""
    scale = min(width / image.width, height / image.height)
    if scale < 1:
        size = (max(round(image.width * scale), 1), max(round(image.height * scale), 1))
        image = image.resize(size, Image.Resampling.LANCZOS, reducing_gap=2)
    return to_qimage(image)


_THREADS = 2 if cores() > 2 else 1  # A core is left for the UI thread.
_CACHE_BYTES = 192 * 2**20  # Several screenfuls of a 5K display.
_ENTRY_BYTES = 2**12
_COLLECT_MILLISECONDS = 25


class _Version(NamedTuple):
    width: int
    height: int
    generation: int


class _LoadRequest(NamedTuple):
    source: GridSource
    row: int
    key: Hashable
    version: _Version
    loaded: Thumbnail | None  # The cached thumbnail, if it has this size.


class _Queue:
    """The waiting requests and their threads. It holds no Qt object, so the threads can outlive the grid."""

    def __init__(self) -> None:
        self.finished: deque[tuple[_LoadRequest, Thumbnail]] = deque()
        self.threads: set[threading.Thread] = set()
        self._waiting: deque[_LoadRequest] = deque()
        self._lock = threading.Lock()

    def replace(self, requests: Iterable[_LoadRequest]) -> None:
        with self._lock:
            self._waiting = deque(requests)
            while len(self.threads) < min(_THREADS, len(self._waiting)):
                thread = threading.Thread(target=self._work, name="thumbnails", daemon=True)
                self.threads.add(thread)
                thread.start()

    def withdraw(self) -> list[_LoadRequest]:
        with self._lock:
            waiting, self._waiting = self._waiting, deque()
        return list(waiting)

    def close(self) -> None:
        self.withdraw()
        for thread in list(self.threads):
            thread.join()

    def _work(self) -> None:
        lower_thread_priority()
        while True:
            with self._lock:
                if not self._waiting:
                    self.threads.discard(threading.current_thread())
                    return
                request = self._waiting.popleft()
            self.finished.append((request, _load(request)))


def _load(request: _LoadRequest) -> Thumbnail:
    try:
        source, row, _key, (width, height, _generation), loaded = request
        return (loaded and source.refresh(row, loaded)) or source.load(row, width, height)
    except FashionBrowserError as error:
        return Thumbnail(problem=str(error))
    except Exception:  # One cell's failure must not cost a dialog for each of a thousand cells.
        logging.getLogger(__name__).exception("A thumbnail failed to load")
        return Thumbnail(problem=_("This thumbnail can't be shown; the log has the details."))


class ThumbnailLoader(QObject):
    """Loads thumbnails in the background, and caches the most recently used."""

    loaded = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._queue = queue = _Queue()
        self._cache: OrderedDict[Hashable, tuple[_Version, Thumbnail]] = OrderedDict()
        self._bytes = 0
        self._generation = 0
        self._requested: set[tuple[Hashable, _Version]] = set()
        self._timer = QTimer(self, interval=_COLLECT_MILLISECONDS)
        self._timer.timeout.connect(self._collect)
        self.destroyed.connect(lambda: queue.withdraw())

    @property
    def busy(self) -> bool:
        return bool(self._requested)

    def cached(self, key: Hashable) -> Thumbnail | None:
        """Returns the cached thumbnail, perhaps at an earlier size, which looks better than a gap."""
        if key not in self._cache:
            return None
        self._cache.move_to_end(key)
        return self._cache[key][1]

    def request(self, source: GridSource, rows: Iterable[int], width: int, height: int) -> None:
        """Requests these rows, in place of every request that hasn't started."""
        self._requested -= {(request.key, request.version) for request in self._queue.withdraw()}
        version, requests = _Version(width, height, self._generation), []
        for row in rows:
            key = source.key(row)
            cached_version, loaded = self._cache.get(key, (_Version(0, 0, 0), None))
            if cached_version != version and (key, version) not in self._requested:
                self._requested.add((key, version))
                same_size = cached_version[:2] == version[:2]
                requests.append(_LoadRequest(source, row, key, version, loaded if same_size else None))
        self._queue.replace(requests)
        if self._requested and not self._timer.isActive():
            self._timer.start()

    def expire(self) -> None:
        self._generation += 1

    def close(self) -> None:
        self._timer.stop()
        self._queue.close()
        self._queue.finished.clear()
        self._requested.clear()

    def _collect(self) -> None:
        arrived = False
        while self._queue.finished:
            request, thumbnail = self._queue.finished.popleft()
            arrived |= thumbnail is not request.loaded
            self._requested.discard((request.key, request.version))
            if request.key in self._cache:
                self._bytes -= _bytes_of(self._cache.pop(request.key)[1])
            self._cache[request.key] = (request.version, thumbnail)
            self._bytes += _bytes_of(thumbnail)
        while self._bytes > _CACHE_BYTES:
            self._bytes -= _bytes_of(self._cache.popitem(last=False)[1][1])
        if not self._requested:
            self._timer.stop()
        if arrived:
            self.loaded.emit()


def _bytes_of(thumbnail: Thumbnail) -> int:
    return _ENTRY_BYTES + (thumbnail.image.sizeInBytes() if thumbnail.image else 0)
