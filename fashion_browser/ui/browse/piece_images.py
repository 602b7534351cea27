"""Pictures of pieces for the canvas, the map and the comparison, loaded off the UI thread."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import QObject, Signal

from fashion_browser.desk.cutouts import can_trace, clean_outline, load_item_image
from fashion_browser.desk.pieces import PhotoOrPiece, load_image
from fashion_browser.imaging.decode import THUMBNAIL_SIDE
from fashion_browser.library.edits.boards import CanvasItem
from fashion_browser.library.library import Library
from fashion_browser.ui.grid.thumbnails import GridSource, Thumbnail, ThumbnailLoader
from fashion_browser.ui.painting import to_qimage

_SIDES = [THUMBNAIL_SIDE * 2**power // 4 for power in range(6)]
_MAX_PIXELS = 30e6  # In view at once. They must fit the loader's cache, even where pictures are piled up.


class PieceSource(GridSource):
    """Pieces cropped to their boxes. `keys`, if given, spare looking a piece up to find its thumbnail."""

    def __init__(
        self,
        library: Library,
        count: int,
        shown: Callable[[int], PhotoOrPiece],
        keys: np.ndarray | None = None,
    ) -> None:
        self._library, self._count, self._shown, self._keys = library, count, shown, keys

    def __len__(self) -> int:
        return self._count

    def key(self, row: int) -> Hashable:
        return self._shown(row) if self._keys is None else int(self._keys[row])

    def load(self, row: int, width: int, height: int) -> Thumbnail:
        return Thumbnail(to_qimage(load_image(self._library, self._shown(row), max(width, height))))


class _Loaded(NamedTuple):
    version: object  # It changes when the photo is retouched, comes online, or gets another outline.
    rough: bool


class _CanvasSource(GridSource):
    def __init__(self, library: Library, wanted: Sequence[tuple[CanvasItem, int]]) -> None:
        self._library, self._wanted = library, wanted

    def __len__(self) -> int:
        return len(self._wanted)

    def key(self, row: int) -> Hashable:
        return _key(*self._wanted[row])

    def load(self, row: int, width: int, height: int) -> Thumbnail:
        version = self._version(row)
        picture = load_item_image(self._library, *self._wanted[row], wait=False)
        return Thumbnail(to_qimage(picture.image), data=_Loaded(version, picture.rough))

    def refresh(self, row: int, loaded: Thumbnail) -> Thumbnail | None:
        return loaded if loaded.data and loaded.data.version == self._version(row) else None

    def _version(self, row: int) -> object:
        item, library = self._wanted[row][0], self._library
        record = library.photos.record(item.photo or 0)
        outline = item.cut_out and (library.outlines.of(record, item.piece) or library.pieces.of([record.id]))
        return record.content_hash, record.offline, outline


class _TracingSource(_CanvasSource):
    """Traces and stores the items' outlines. Its `data` is the outline, or False without Segment Anything."""

    def load(self, row: int, width: int, height: int) -> Thumbnail:
        item, library = self._wanted[row][0], self._library
        record = library.photos.record(item.photo or 0)
        return Thumbnail(data=can_trace(library) and clean_outline(library, record, item.piece))

    def refresh(self, row: int, loaded: Thumbnail) -> Thumbnail | None:
        return None


class CanvasImages(ThumbnailLoader):
    """Loads each canvas item's picture at about the size that it is shown.

    A cut-out shows rough at first. Its clean outline is traced on other threads, so that no picture waits.
    """

    stays_rough = Signal()  # Sent once, if Segment Anything hasn't been downloaded.

    def __init__(self, library: Library, parent: QObject) -> None:
        super().__init__(parent)
        self._library = library
        self._sides: dict[int, int] = {}
        self._rough: list[CanvasItem] = []
        self._told = False
        self._tracing = ThumbnailLoader(self)
        self._tracing.loaded.connect(self._take_outlines)

    @property
    def busy(self) -> bool:
        return super().busy or self._tracing.busy

    def want_items(self, items: Sequence[CanvasItem], magnification: float) -> None:
        """Requests the items in view. One with no picture yet first gets a size that needs no original."""
        largest = math.sqrt(_MAX_PIXELS / max(len(items), 1))
        sides = [side for side in _SIDES if side <= largest] or _SIDES[:1]
        self._sides = {}
        for item in items:
            needed = 0.9 * magnification * max(item.width, item.height)
            self._sides[item.id] = next((side for side in sides if side >= needed), sides[-1])
        wanted = [(item, self._sides[item.id]) for item in items]
        quick = [(item, _SIDES[1]) for item, side in wanted if side > THUMBNAIL_SIDE and not self.best(item)]
        source = _CanvasSource(self._library, quick + wanted)
        self.want(source, range(len(source)), 1, 1)  # The source ignores this size, as each row has one.
        self._rough = [x for x in items if (loaded := self.best(x)) and loaded.data and loaded.data.rough]
        rough = _TracingSource(self._library, [(item, 0) for item in self._rough])
        self._tracing.want(rough, range(len(rough)), 1, 1)

    def best(self, item: CanvasItem) -> Thumbnail | None:
        """Returns the item's picture at the wanted size, or else the largest that has loaded."""
        sides = (self._sides.get(item.id, 0), *reversed(_SIDES))
        return next(filter(None, (self.cached(_key(item, side)) for side in sides)), None)

    def expire(self) -> None:
        super().expire()
        self._tracing.expire()

    def close(self) -> None:
        self._tracing.close()
        super().close()

    def _take_outlines(self) -> None:
        super().expire()
        self.loaded.emit()
        traced = (self._tracing.cached(_key(item, 0)) for item in self._rough)
        if not self._told and any(each and each.data is False for each in traced):
            self._told = True
            self.stays_rough.emit()


def _key(item: CanvasItem, side: int) -> Hashable:
    return item.photo, item.piece, item.cut_out, item.crop, side
