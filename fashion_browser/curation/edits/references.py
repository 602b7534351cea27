"""How a stored edit names its photo and annotation, so that it finds them however the dataset has changed.

A photo is known by its content, and an annotation by what the source said of it. Paths and ids only settle
ties: files get renumbered, and so do the lines of a label file.
"""

import json
import zlib
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.garments import Box
from fashion_browser.library.features.fingerprints import look_the_same
from fashion_browser.library.features.store import FeatureStore

_SAME_EDGE = 1.0  # Pixels. Formats round their coordinates.
_SAME_GARMENT = 0.5


class PhotoReference(NamedTuple):
    path: str  # From the dataset's folder.
    size: int
    content: int  # 0 for a file that couldn't be read.
    labels: int = 0  # A checksum of what the source said of the photo; 0 where that isn't known.
    copies: int = 1  # Identical files, this one included,
    twins: int = 1  # those of them with the same labels,
    place: int = 0  # and this one's place among the twins.


class AnnotationReference(NamedTuple):
    id: str
    category: str
    box: list[float] | None
    siblings: int  # The photo's annotations, this one included,
    twins: int  # those of them with the same category and box,
    place: int  # and this one's place among the twins.


class References:
    """Photos are places in the dataset's `photos`. Only files of a wanted size are ever read."""

    def __init__(self, dataset: Dataset, store: FeatureStore) -> None:
        self._dataset, self._store = dataset, store
        self._contents: dict[int, int] = {}
        self.folder = dataset.source and folder_of(dataset.source)

    def to_photo(self, photo: int) -> PhotoReference:
        size, content = self._sizes[photo], self._content(photo)
        copies, labels = self._copies(size, content) or [photo], self.labels(photo)
        twins = [other for other in copies if other == photo or self.labels(other) == labels]
        place = twins.index(photo) if photo in twins else 0
        return PhotoReference(self._name(photo), size, content, labels, len(copies), len(twins), place)

    def photo(self, wanted: PhotoReference) -> int | None:
        named, copies = self.named(wanted.path), self._copies(wanted.size, wanted.content)
        twins = [photo for photo in copies if self.labels(photo) == wanted.labels]
        if twins and len(twins) == wanted.twins:
            return named if named in twins else twins[wanted.place]
        if named in copies:
            return named
        if copies:  # Of several, the one that was edited may be the one that has gone.
            return (twins or copies)[0] if wanted.copies == 1 else None
        return named if named is not None and self._is_new_version(named, wanted) else None

    def to_annotation(self, row: int) -> AnnotationReference:
        dataset = self._dataset
        box, rows = dataset.box(row), dataset.photo_rows[dataset.photo_of[row]]
        twins = self._twins(rows, dataset.category(row), box)
        edges = box and [round(edge, 2) for edge in box]
        return AnnotationReference(
            dataset.ids[row], dataset.category(row), edges, len(rows), len(twins), twins.index(row)
        )

    def annotation(self, photo: int, wanted: AnnotationReference) -> int | None:
        dataset, rows = self._dataset, self._dataset.photo_rows[photo]
        box = Box(*wanted.box) if wanted.box else None
        if len(twins := self._twins(rows, wanted.category, box)) == wanted.twins:
            return twins[wanted.place]
        if len(rows) != wanted.siblings:
            return None
        # Its category or its box has been changed in the source, but not both.
        for row in rows.tolist():
            now = dataset.box(row)
            stayed = (
                box.iou(now) >= _SAME_GARMENT if box and now else dataset.category(row) == wanted.category
            )
            if len(rows) == 1 or (dataset.ids[row] == wanted.id and stayed):
                return row
        return None

    def with_box(self, photo: int, box: Box | None) -> list[int]:
        """The photo's rows that have this box."""
        return self._with_box(self._dataset.photo_rows[photo], box)

    def named(self, path: str) -> int | None:
        return self._names.get(path)

    def labels(self, photo: int) -> int:
        dataset = self._dataset
        said = sorted(
            (dataset.category(row), dataset.splits[row], np.nan_to_num(dataset.boxes[row]).round().tolist())
            for row in dataset.photo_rows[photo]
        )
        return zlib.crc32(json.dumps(said).encode())

    def _is_new_version(self, photo: int, wanted: PhotoReference) -> bool:
        """For a file with the name of one that has gone: is it the same picture, saved again?"""
        boxed = not np.isnan(self._dataset.boxes[self._dataset.photo_rows[photo]]).all()
        if not wanted.content or (boxed and self.labels(photo) == wanted.labels):
            return True
        contents = np.sort([wanted.content, self._store.read(None, self._dataset.photos[photo]).content])
        sizes, miniatures = self._store.rows.fingerprints(contents)[0], self._store.rows.miniatures(contents)
        return bool(
            sizes.all() and np.array_equal(*sizes) and look_the_same(miniatures[:1], miniatures[1:])[0]
        )

    def _twins(self, rows: np.ndarray, category: str, box: Box | None) -> list[int]:
        return [row for row in self._with_box(rows, box) if self._dataset.category(row) == category]

    def _with_box(self, rows: np.ndarray, box: Box | None) -> list[int]:
        same = np.isclose(self._dataset.boxes[rows], box or np.nan, rtol=0, atol=_SAME_EDGE, equal_nan=True)
        return rows[same.all(axis=1)].tolist()

    def _copies(self, size: int, content: int) -> list[int]:
        return [photo for photo in self._of_size.get(size, ()) if content and self._content(photo) == content]

    def _content(self, photo: int) -> int:
        if photo not in self._contents:
            self._contents[photo] = self._store.content(self._dataset.photos[photo])
        return self._contents[photo]

    def _name(self, photo: int) -> str:
        path = self._dataset.photos[photo].as_posix()
        return path.removeprefix(f"{self.folder.as_posix()}/") if self.folder else path

    @cached_property
    def _names(self) -> dict[str, int]:
        return {self._name(photo): photo for photo in range(len(self._dataset.photos))}

    @cached_property
    def _sizes(self) -> list[int]:
        sizes = [0] * len(self._dataset.photos)
        for photo, path in enumerate(self._dataset.photos):
            with suppress(OSError):
                sizes[photo] = path.stat().st_size
        return sizes

    @cached_property
    def _of_size(self) -> dict[int, list[int]]:
        photos = defaultdict(list)
        for photo, size in enumerate(self._sizes):
            photos[size].append(photo)
        return photos


def folder_of(source: Path) -> Path:
    return source if source.is_dir() else source.parent
