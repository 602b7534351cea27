"""One photo that is being looked at: its pixels and its analysis, as they arrive."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QImage

from fashion_browser.garments import Box
from fashion_browser.inference.analysis import Analysis
from fashion_browser.library.library import Library
from fashion_browser.library.records import PhotoRecord
from fashion_browser.translation import _
from fashion_browser.ui.browse.state.found import NO_IDS
from fashion_browser.ui.browse.state.place import PhotoSource
from fashion_browser.ui.browse.state.sources import best_photo, record_of
from fashion_browser.ui.context import AppContext
from fashion_browser.ui.grid.source import fitted

_SIDE = 2000


@dataclass(frozen=True)
class DecodedPhoto:
    image: QImage
    width: int
    height: int
    name: str
    record: PhotoRecord | None  # None for a photo that isn't in the library.

    @cached_property
    def ids(self) -> np.ndarray:
        return np.array([self.record.id]) if self.record else NO_IDS


def _decode(library: Library, source: PhotoSource) -> DecodedPhoto:
    record = record_of(library, source)
    photo = best_photo(library, record.id if record else source, _SIDE)
    path = record.path if record else source
    name = path.name if isinstance(path, Path) else _("Pasted picture")
    image = fitted(photo.image, _SIDE, _SIDE)
    return DecodedPhoto(image, photo.width, photo.height, name, record)


class OpenPhoto(QObject):
    """The pixels and the analysis load side by side, so that neither waits for the other."""

    changed = Signal()
    analysed = Signal()
    failed = Signal(object)

    def __init__(self, context: AppContext, parent: QObject) -> None:
        super().__init__(parent)
        self._library = context.library
        self._decoder, self._analyser = context.worker(self), context.worker(self)
        self.source: PhotoSource | None = None
        self.box: Box | None = None
        self.decoded: DecodedPhoto | None = None
        self.analysis: Analysis | None = None
        self.error: Exception | None = None

    def show(self, source: PhotoSource | None, box: Box | None = None) -> None:
        same_photo = source == self.source
        if same_photo and box == self.box and not self.error:
            return
        self.source, self.box = source, box
        if not same_photo or self.decoded is None:
            self.decoded = None
            self._load_pixels()
        self.analyse()

    def analyse(self) -> None:
        source, box = self.source, self.box
        self.analysis = self.error = None
        self._analyser.cancel()
        if source is not None:
            self._analyser.latest(
                lambda _task: self._library.analyze(source, box), self._analysed, failed=self._fail
            )
        self.changed.emit()

    def _load_pixels(self) -> None:
        self._decoder.cancel()
        if (source := self.source) is not None:
            # The analysis fails too, and says why.
            self._decoder.latest(
                lambda _task: _decode(self._library, source), self._take_pixels, failed=lambda _error: None
            )

    def _take_pixels(self, decoded: DecodedPhoto) -> None:
        self.decoded = decoded
        self.changed.emit()

    def _analysed(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.analysed.emit()
        self.changed.emit()

    def _fail(self, error: Exception) -> None:
        self.error = error
        self.changed.emit()
        self.failed.emit(error)
