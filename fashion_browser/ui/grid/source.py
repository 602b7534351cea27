"""Where a grid's rows come from."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from PySide6.QtGui import QImage, QPainter, QTransform

from fashion_browser.imaging.decode import load_photo
from fashion_browser.ui.photo.images import to_qimage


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
    """Only `load` and `refresh` may touch the disk. Rows never change: give the grid a new source."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def key(self, row: int) -> Hashable:
        """Rows with equal keys share a thumbnail, in this source and the next."""

    @abstractmethod
    def load(self, row: int, width: int, height: int) -> Thumbnail:
        """Runs off the UI thread. The size is the tile's, in device pixels."""

    def refresh(self, row: int, loaded: Thumbnail) -> Thumbnail | None:
        """After the grid's `reload`: the thumbnail brought up to date, or None to load it again."""
        return None

    def caption(self, row: int, thumbnail: Thumbnail | None) -> Caption:
        """`thumbnail` is None until it has loaded."""
        return Caption()

    def group(self, row: int) -> int | None:
        """Neighbouring rows of one group share a backdrop."""
        return None

    def decorate(self, painter: QPainter, row: int, to_screen: QTransform) -> None:  # noqa: B027
        """Paint over a loaded thumbnail. `to_screen` maps pixels of the upright photo."""

    def find(self, previous: "GridSource", rows: np.ndarray) -> np.ndarray:
        """Where rows of the previous source are in this one."""
        wanted = {previous.key(row) for row in rows.tolist()}
        return np.array([row for row in range(len(self)) if self.key(row) in wanted], int)


class PathSource(GridSource):
    """Photo files, under their names unless captions are given."""

    def __init__(self, paths: Sequence[Path] = (), captions: Sequence[Caption] | None = None) -> None:
        self._paths = paths
        self._captions = captions

    def __len__(self) -> int:
        return len(self._paths)

    def key(self, row: int) -> Hashable:
        return self._paths[row]

    def load(self, row: int, width: int, height: int) -> Thumbnail:
        photo = load_photo(self._paths[row], max(width, height))
        return Thumbnail(fitted(photo.image, width, height), photo.width, photo.height)

    def caption(self, row: int, thumbnail: Thumbnail | None) -> Caption:
        if self._captions is not None:
            return self._captions[row]
        return Caption(self._paths[row].name, tooltip=str(self._paths[row]))


def fitted(image: Image.Image, width: int, height: int) -> QImage:
    """Shrunk with care here, since painting can only shrink a little without shimmering."""
    scale = min(width / image.width, height / image.height)
    if scale < 1:
        size = (max(round(image.width * scale), 1), max(round(image.height * scale), 1))
        image = image.resize(size, Image.Resampling.LANCZOS, reducing_gap=2)
    return to_qimage(image)
