"""One photo under the lens: its picture, analysis and tags, as they arrive."""

from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QImage

from fashion_browser.errors import PhotoError
from fashion_browser.garments import Box
from fashion_browser.imaging.decode import Photo, load_photo
from fashion_browser.inference.analysis import Analysis
from fashion_browser.library.library import Library
from fashion_browser.library.records import PhotoRecord
from fashion_browser.ui.browse.place import PhotoSource
from fashion_browser.ui.context import AppContext
from fashion_browser.ui.grid.source import fitted

_PICTURE_SIDE = 2000


@dataclass(frozen=True)
class Picture:
    image: QImage
    width: int
    height: int
    name: str
    record: PhotoRecord | None  # None for a photo that isn't in the library.


def record_of(library: Library, source: PhotoSource) -> PhotoRecord | None:
    photo_id = library.photos.find(source) if isinstance(source, Path) else source
    return library.photos.record(photo_id) if isinstance(photo_id, int) else None


def stored_thumbnail(library: Library, record: PhotoRecord) -> Photo:
    data = library.photos.thumbnail(record.id)
    if data is None:
        raise PhotoError(f"{record.path} can't be read; check that its drive is plugged in.")
    small = load_photo(data)
    return Photo(small.image, record.width or small.width, record.height or small.height)


def best_photo(library: Library, source: PhotoSource, side: int | None) -> Photo:
    """The original, or its thumbnail while the original is out of reach."""
    if not isinstance(source, int):
        return load_photo(source, side)
    record = library.photos.record(source)
    try:
        return load_photo(record.path, side)
    except PhotoError:
        return stored_thumbnail(library, record)


def _picture(library: Library, source: PhotoSource) -> Picture:
    record = record_of(library, source)
    photo = best_photo(library, record.id if record else source, _PICTURE_SIDE)
    path = record.path if record else source
    name = path.name if isinstance(path, Path) else "Pasted picture"
    image = fitted(photo.image, _PICTURE_SIDE, _PICTURE_SIDE)
    return Picture(image, photo.width, photo.height, name, record)


class Subject(QObject):
    """The picture and the analysis load side by side, so that neither waits for the other."""

    changed = Signal()
    analysed = Signal()
    failed = Signal(object)

    def __init__(self, context: AppContext, parent: QObject) -> None:
        super().__init__(parent)
        self._library = context.library
        self._decoder, self._analyser = context.worker(self), context.worker(self)
        self.source: PhotoSource | None = None
        self.box: Box | None = None
        self.picture: Picture | None = None
        self.analysis: Analysis | None = None
        self.error: Exception | None = None

    def show(self, source: PhotoSource | None, box: Box | None = None) -> None:
        same_photo = source == self.source
        if same_photo and box == self.box and not self.error:
            return
        self.source, self.box = source, box
        if not same_photo or self.picture is None:
            self.picture = None
            self._load_picture()
        self.analyse()

    def analyse(self) -> None:
        source, box = self.source, self.box
        self.analysis = self.error = None
        self._analyser.cancel()
        if source is not None:
            self._analyser.latest(
                lambda _: self._library.analyze(source, box), self._analysed, failed=self._fail
            )
        self.changed.emit()

    def _load_picture(self) -> None:
        self._decoder.cancel()
        if (source := self.source) is not None:
            # The analysis fails too, and says why.
            self._decoder.latest(
                lambda _: _picture(self._library, source), self._decoded, failed=lambda _: None
            )

    def _decoded(self, picture: Picture) -> None:
        self.picture = picture
        self.changed.emit()

    def _analysed(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.analysed.emit()
        self.changed.emit()

    def _fail(self, error: Exception) -> None:
        self.error = error
        self.changed.emit()
        self.failed.emit(error)
