"""How a stored edit names its photo and annotation, and finds them again however the dataset has changed.

A photo is known by its content, and an annotation by what the source said of it. Paths and ids only settle
ties, since files and the lines of a label file get renumbered. A file that was saved again under its name
counts as the same photo only where the two pictures leave no doubt.
"""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fashion_browser.curation.edits.changes import BOX, OUTLINE, Change, set_box, split_key
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.splits import file_sizes
from fashion_browser.garments import LANDMARKS, MIRRORED_LANDMARKS, Box
from fashion_browser.library.features.duplicates import look_the_same
from fashion_browser.library.library import Library
from fashion_browser.library.scan.likeness import Alignment, Likeness

_Key = TypeVar("_Key")
_SAME_EDGE = 1.0  # Pixels. Formats round their coordinates.
_SAME_GARMENT = 0.5  # An IoU.


class PhotoReference(NamedTuple):
    """A photo, as an edit stores it. The fields' names are a file format."""

    path: str  # From the dataset's folder.
    size: int
    content: int  # Its content hash, or 0 for a file that couldn't be read.
    labels: int = 0  # A checksum of what the source said of the photo; 0 where that isn't known.
    copies: int = 1  # Identical files, this one included,
    twins: int = 1  # those of them with the same labels,
    place: int = 0  # and this one's index among the twins.


class AnnotationReference(NamedTuple):
    """One of the source's annotations, as an edit stores it. The fields' names are a file format."""

    id: str
    category: str
    box: list[float] | None
    siblings: int  # The photo's annotations, this one included,
    twins: int  # those of them with the same category and box,
    place: int  # and this one's index among the twins.


class Reframing(NamedTuple):
    """How a photo was cropped, mirrored, turned or resized since it was edited. Coordinates are pixels."""

    alignment: Alignment
    old_size: tuple[int, int]
    new_size: tuple[int, int]

    def box(self, edges: Sequence[float]) -> Box | None:
        """Returns where a box is now, or None if it was cropped away."""
        width, height = self.old_size
        moved = self.alignment.box(Box(*edges).scaled(1 / width, 1 / height))
        return moved and moved.scaled(*self.new_size)

    def change(self, change: Change) -> Change:
        """Returns the change in the new frame, without any box or landmark that was cropped away."""
        moved: dict[str, Any] = {}
        for key, value in change.items():
            what, name, _tag = split_key(key)
            if what == "landmark":
                if self.alignment.mirrored:  # "Left" is the picture's left.
                    key = f"landmark:{LANDMARKS[MIRRORED_LANDMARKS[LANDMARKS.index(name)]]}"
                if (point := value and self._point(*value)) or not value:
                    moved[key] = point
            elif what == BOX and value:
                moved |= set_box(box) if (box := self.box(value)) else {}
            elif what == OUTLINE and value:
                moved[key] = [self._corners(polygon) for polygon in value]
            else:
                moved[key] = value
        return moved

    def _corners(self, polygon: list[float]) -> list[float]:
        shares = [self.alignment.point(x, y) for x, y in np.reshape(polygon, (-1, 2)) / self.old_size]
        return (np.clip(shares, 0, 1) * self.new_size).round(2).ravel().tolist()

    def _point(self, x: float, y: float, visibility: int) -> list[float] | None:
        shares = self.alignment.point(x / self.old_size[0], y / self.old_size[1])
        if not all(0 <= round(share, 2) <= 1 for share in shares):
            return None
        return [*np.multiply(shares, self.new_size).round(2).tolist(), visibility]


class PhotoMatch(NamedTuple):
    photo: int
    resaved: bool = False  # The file has changed, and holds the same picture.
    reframing: Reframing | None = None  # Only where coordinates have changed with it.


class References:
    """Makes references to one dataset's photos and annotations, and resolves them.

    Photos are indices into the dataset's `photos`. Only files of a wanted size or name are ever read.
    """

    def __init__(self, dataset: Dataset, library: Library) -> None:
        self._dataset, self._store, self._pictures = dataset, library.features, library.pictures
        self._content_hashes: dict[int, int] = {}
        self._resaved: dict[tuple[int, int], PhotoMatch | None] = {}  # By old content hash and photo.
        self.folder = dataset.source and folder_of(dataset.source)

    def to_photo(self, photo: int) -> PhotoReference:
        size, content_hash = self._sizes[photo], self._content_hash(photo)
        copies, labels = self._copies(size, content_hash) or [photo], self.labels(photo)
        twins = [other for other in copies if other == photo or self.labels(other) == labels]
        index = twins.index(photo) if photo in twins else 0
        return PhotoReference(self._name(photo), size, content_hash, labels, len(copies), len(twins), index)

    def match(self, wanted: PhotoReference) -> PhotoMatch | None:
        """Finds the photo by its content or, if it was retouched or converted, by its name and picture."""
        named, copies = self._names.get(wanted.path), self._copies(wanted.size, wanted.content)
        twins = [photo for photo in copies if self.labels(photo) == wanted.labels]
        if twins and len(twins) == wanted.twins:
            return PhotoMatch(named if named in twins else twins[wanted.place])
        if named is not None and (named in copies or not wanted.content):
            return PhotoMatch(named)
        if copies:  # Of several, the one that was edited may be the one that has gone.
            return PhotoMatch((twins or copies)[0]) if wanted.copies == 1 else None
        candidates = self._stems.get(_without_suffix(wanted.path), ()) if named is None else [named]
        for photo in candidates:
            if (wanted.content, photo) not in self._resaved:
                self._resaved[wanted.content, photo] = self._compare(wanted.content, photo)
        return next(filter(None, (self._resaved[wanted.content, photo] for photo in candidates)), None)

    def remember(self, photo: int) -> None:
        """Keeps a photo's size and thumbnail, by which it is known after a retouch."""
        path = self._dataset.photos[photo]
        if content_hash := self._store.read(None, path).content_hash:
            self._pictures.thumbnail(content_hash, path)

    def to_annotation(self, row: int) -> AnnotationReference:
        dataset = self._dataset
        box, rows = dataset.box(row), dataset.photo_rows[dataset.photo_of[row]]
        twins = self._twins(dataset.photo_of[row], dataset.category(row), box)
        edges, category = box and [round(edge, 2) for edge in box], dataset.category(row)
        return AnnotationReference(dataset.ids[row], category, edges, len(rows), len(twins), twins.index(row))

    def annotation(self, match: PhotoMatch, wanted: AnnotationReference, labels: int) -> int | None:
        """Returns the row of an annotation. `labels` is the photo's checksum at the time of the edit."""
        dataset, rows = self._dataset, self._dataset.photo_rows[match.photo]
        box = Box(*wanted.box) if wanted.box else None
        if box and match.reframing and self.labels(match.photo) != labels:  # The source's boxes moved too.
            if (box := match.reframing.box(box)) is None:
                return None
            alike = [row for row in rows.tolist() if dataset.category(row) == wanted.category]
            overlaps = {row: box.iou(now) for row in alike if (now := dataset.box(row))}
            if max(overlaps.values(), default=0) < _SAME_GARMENT:
                return None
            box = dataset.box(max(overlaps, key=overlaps.__getitem__))
        if len(twins := self._twins(match.photo, wanted.category, box)) == wanted.twins:
            return twins[wanted.place]
        if len(rows) != wanted.siblings:
            return None
        # Its category or its box has been changed in the source, but not both.
        for row in rows.tolist():
            now = dataset.box(row)
            # An earlier version may have read no category where there is one now.
            same_category = dataset.category(row) == wanted.category or not (wanted.category or twins)
            stayed = box.iou(now) >= _SAME_GARMENT if box and now else same_category
            if len(rows) == 1 or (dataset.ids[row] == wanted.id and stayed):
                return row
        return None

    def with_box(self, photo: int, box: Box | None) -> list[int]:
        """Returns the photo's rows that have this box."""
        rows = self._dataset.photo_rows[photo]
        same = np.isclose(self._dataset.boxes[rows], box or np.nan, rtol=0, atol=_SAME_EDGE, equal_nan=True)
        return rows[same.all(axis=1)].tolist()

    def labels(self, photo: int) -> int:
        """Returns a checksum of what the source says of a photo."""
        dataset = self._dataset
        labels = sorted(
            (dataset.category(row), dataset.splits[row], np.nan_to_num(dataset.boxes[row]).round().tolist())
            for row in dataset.photo_rows[photo]
        )
        return zlib.crc32(json.dumps(labels).encode())

    def _compare(self, old_hash: int, photo: int) -> PhotoMatch | None:
        """Returns a match if this photo is the old picture, saved again."""
        path, rows = self._dataset.photos[photo], self._store.rows
        new_hash = self._store.read(None, path).content_hash
        old_size, new_size = (
            tuple(rows.fingerprints(np.array([key]))[0][0].tolist()) for key in (old_hash, new_hash)
        )
        if not all((*old_size, *new_size)):
            return None
        if self._pictures.thumbnail(old_hash):
            alignment = self._pictures.align(old_hash, new_hash, path)
        else:  # Earlier versions kept only a miniature, which shows no more than that nothing has changed.
            old, new = (rows.miniatures(np.array([key])) for key in (old_hash, new_hash))
            unchanged = old_size == new_size and look_the_same(old, new)[0]
            alignment = Alignment(Likeness.SAME if unchanged else Likeness.DIFFERENT)
        if alignment.likeness != Likeness.SAME:
            return None
        reframed = alignment.moved or old_size != new_size
        return PhotoMatch(photo, True, Reframing(alignment, old_size, new_size) if reframed else None)

    def _twins(self, photo: int, category: str, box: Box | None) -> list[int]:
        return [row for row in self.with_box(photo, box) if self._dataset.category(row) == category]

    def _copies(self, size: int, content_hash: int) -> list[int]:
        same_size = self._of_size.get(size, ())
        return [photo for photo in same_size if content_hash and self._content_hash(photo) == content_hash]

    def _content_hash(self, photo: int) -> int:
        if photo not in self._content_hashes:
            self._content_hashes[photo] = self._store.content_hash(self._dataset.photos[photo])
        return self._content_hashes[photo]

    def _name(self, photo: int) -> str:
        path = self._dataset.photos[photo].as_posix()
        return path.removeprefix(f"{self.folder.as_posix()}/") if self.folder else path

    @cached_property
    def _names(self) -> dict[str, int]:
        return {self._name(photo): photo for photo in range(len(self._dataset.photos))}

    @cached_property
    def _stems(self) -> dict[str, list[int]]:
        return _photos_by(_without_suffix(name) for name in self._names)

    @cached_property
    def _sizes(self) -> list[int]:
        return file_sizes(self._dataset.photos)

    @cached_property
    def _of_size(self) -> dict[int, list[int]]:
        return _photos_by(self._sizes)


def _photos_by(keys: Iterable[_Key]) -> dict[_Key, list[int]]:
    photos = defaultdict(list)
    for photo, key in enumerate(keys):
        photos[key].append(photo)
    return photos


def folder_of(source: Path) -> Path:
    return source if source.is_dir() else source.parent


def _without_suffix(name: str) -> str:
    return name.removesuffix(Path(name).suffix)
