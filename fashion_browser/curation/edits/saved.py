"""Stores a dataset's edits in the library, and finds them again wherever the dataset has moved.

Each edit is one JSON entry of a log:

    {"version": 2, "hit": true, false or null, "targets": [TARGET, ...]}

A target has "photo", and "change" or "kept". It has "annotation" for one of the source's, "added" (an id)
for one that a review made, and neither where it is about the whole photo.

A log is filed under the location where its dataset was first reviewed. Each later location gets one entry,
{"continues": KEY}, so that renaming a folder back and forth never parts it from its edits.

A photo is known by its content, and an annotation by what the source said of it. Paths and ids only settle
ties, since files and the lines of a label file get renumbered. A file that was saved again under its name
counts as the same photo only where the two pictures leave no doubt.
"""

import json
import os
import re
import zlib
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.request import url2pathname
from uuid import uuid4

import numpy as np

from fashion_browser.curation.edits import changes
from fashion_browser.curation.edits.changes import BOX, DELETED, EXCLUDED, OUTLINE, Annotation, Change, Edit
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.load import recognise
from fashion_browser.datasets.splits import file_sizes
from fashion_browser.errors import DatasetError, LibraryError
from fashion_browser.garments import LANDMARKS, MIRRORED_LANDMARKS, Box
from fashion_browser.imaging.likeness import Alignment, Likeness
from fashion_browser.library.edits.label_log import LogEntry
from fashion_browser.library.features.duplicates import look_the_same
from fashion_browser.library.library import Library
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _

VERSION = 2
Target = dict[str, Any]
_TARGET_KEYS = {"photo", "annotation", "added", "change", "kept"}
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
            what, name, _tag = changes.split_key(key)
            if what == "landmark":
                if self.alignment.mirrored:  # "Left" is the picture's left.
                    key = f"landmark:{LANDMARKS[MIRRORED_LANDMARKS[LANDMARKS.index(name)]]}"
                if (point := value and self._point(*value)) or not value:
                    moved[key] = point
            elif what == BOX and value:
                moved |= changes.set_box(box) if (box := self.box(value)) else {}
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
        self._content_hash = cache(lambda photo: library.features.content_hash(dataset.photos[photo]))
        self._resaved = cache(self._compare)
        self.folder = dataset.source and _folder_of(dataset.source)

    def of_photo(self, photo: int) -> PhotoReference:
        size, content_hash = self._sizes[photo], self._content_hash(photo)
        copies, labels = self._copies(size, content_hash) or [photo], self.checksum(photo)
        twins = [other for other in copies if other == photo or self.checksum(other) == labels]
        index = twins.index(photo) if photo in twins else 0
        return PhotoReference(self._name(photo), size, content_hash, labels, len(copies), len(twins), index)

    def find_photo(self, wanted: PhotoReference) -> PhotoMatch | None:
        """Finds the photo by its content or, if it was retouched or converted, by its name and picture."""
        named, copies = self._names.get(wanted.path), self._copies(wanted.size, wanted.content)
        twins = [photo for photo in copies if self.checksum(photo) == wanted.labels]
        if twins and len(twins) == wanted.twins:
            return PhotoMatch(named if named in twins else twins[wanted.place])
        if named is not None and (named in copies or not wanted.content):
            return PhotoMatch(named)
        if copies:  # Of several, the one that was edited may be the one that has gone.
            return PhotoMatch((twins or copies)[0]) if wanted.copies == 1 else None
        candidates = self._stems.get(_without_suffix(wanted.path), ()) if named is None else [named]
        return next(filter(None, [self._resaved(wanted.content, photo) for photo in candidates]), None)

    def remember(self, photo: int) -> None:
        """Keeps a photo's size and thumbnail, by which it is known after a retouch."""
        path = self._dataset.photos[photo]
        if content_hash := self._store.read(None, path).content_hash:
            self._pictures.thumbnail(content_hash, path)

    def of_annotation(self, row: int) -> AnnotationReference:
        dataset = self._dataset
        box, rows = dataset.box(row), dataset.photo_rows[dataset.photo_of[row]]
        twins = self._twins(dataset.photo_of[row], dataset.category(row), box)
        edges, category = box and [round(edge, 2) for edge in box], dataset.category(row)
        return AnnotationReference(dataset.ids[row], category, edges, len(rows), len(twins), twins.index(row))

    def find_annotation(self, match: PhotoMatch, wanted: AnnotationReference, labels: int) -> int | None:
        """Returns the row of an annotation. `labels` is the photo's checksum at the time of the edit."""
        dataset, rows = self._dataset, self._dataset.photo_rows[match.photo]
        box = Box(*wanted.box) if wanted.box else None
        if box and match.reframing and self.checksum(match.photo) != labels:  # The source's boxes moved too.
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

    def rows_with_box(self, photo: int, box: Box | None) -> list[int]:
        """Returns the photo's rows that have this box."""
        rows = self._dataset.photo_rows[photo]
        same = np.isclose(self._dataset.boxes[rows], box or np.nan, rtol=0, atol=_SAME_EDGE, equal_nan=True)
        return rows[same.all(axis=1)].tolist()

    def checksum(self, photo: int) -> int:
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
        sizes = (rows.fingerprints(np.array([key]))[0][0] for key in (old_hash, new_hash))
        old_size, new_size = (tuple(size.tolist()) for size in sizes)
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
        return [row for row in self.rows_with_box(photo, box) if self._dataset.category(row) == category]

    def _copies(self, size: int, content_hash: int) -> list[int]:
        same_size = self._of_size.get(size, ())
        return [photo for photo in same_size if content_hash and self._content_hash(photo) == content_hash]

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


def _folder_of(source: Path) -> Path:
    return source if source.is_dir() else source.parent


def _without_suffix(name: str) -> str:
    return name.removesuffix(Path(name).suffix)


class EditCodec:
    """Turns edits into stored entries and back. Added annotations get rows after the source's."""

    def __init__(self, source: Dataset, references: References) -> None:
        self._source, self._references = source, references
        self.added: list[int] = []  # For each such row, one of the source's on the same photo.
        self.added_to: dict[int, list[int]] = {}  # Those rows, by photo.
        self._ids: list[str] = []
        self._rows: dict[tuple[int, str], int] = {}  # By photo and id.
        self._last_boxed: dict[str, Target] = {}  # By an added annotation's id, the last target with its box.
        self.unplaced = 0  # Targets that name what the dataset doesn't have.

    def photo_of(self, row: int) -> int:
        count = len(self._source)
        return int(self._source.photo_of[row if row < count else self.added[row - count]])

    def new_row(self, photo: int, id: str = "") -> int:
        row = len(self._source) + len(self.added)
        self._ids.append(id or uuid4().hex)
        self.added.append(int(self._source.photo_rows[photo][0]))
        self.added_to.setdefault(photo, []).append(row)
        return row

    def entry(self, edit: Edit) -> LogEntry:
        return {"version": VERSION, "hit": edit.hit, "targets": list(self._targets(edit))}

    def note_added_boxes(self, entries: Iterable[LogEntry]) -> None:
        """Notes where each added box ended up. Call it before `read`."""
        targets = (target for entry in entries for target in entry.get("targets", ()) if "added" in target)
        self._last_boxed = {target["added"]: target for target in targets if BOX in target.get("change", ())}

    def read(self, entry: LogEntry) -> tuple[Edit, LogEntry]:
        """Returns an entry's edit, without the targets that can't be placed, and an up-to-date entry.

        That names retouched photos by their new content, so that none is compared twice. A reframed photo
        stays as it was stored, since a crop may be taken back.
        """
        by_row: dict[int, dict[str, Any]] = {}
        kept, targets = {}, []
        for target in entry["targets"]:
            photo = PhotoReference(**target["photo"])
            match = self._references.find_photo(photo)
            if match and match.resaved and not match.reframing:
                photo = self._references.of_photo(match.photo)._replace(labels=photo.labels)
                target = target | {"photo": photo._asdict()}
            targets.append(target)
            if match is None or (row := self._row(match, target)) is None:
                self.unplaced += "change" in target
            elif "change" in target:
                change = match.reframing.change(target["change"]) if match.reframing else target["change"]
                self.unplaced += len(change) < len(target["change"])
                if change:
                    by_row.setdefault(row, {}).update(change)
            else:
                kept[row] = target["kept"]
        return Edit(by_row, kept, entry["hit"]), entry | {"targets": targets}

    def _targets(self, edit: Edit) -> Iterator[Target]:
        for row, change in edit.changes.items():
            for whole in (False, True):
                if part := {key: change[key] for key in change if changes.is_about_photo(key) == whole}:
                    yield self._reference(row, whole) | {"change": part}
        for row, topic in edit.kept.items():
            yield self._reference(row, changes.is_about_photo(topic)) | {"kept": topic}

    def _reference(self, row: int, whole: bool) -> Target:
        target: Target = {"photo": self._references.of_photo(self.photo_of(row))._asdict()}
        if whole:
            return target
        if row >= len(self._source):
            return target | {"added": self._ids[row - len(self._source)]}
        return target | {"annotation": self._references.of_annotation(row)._asdict()}

    def _row(self, match: PhotoMatch, target: Target) -> int | None:
        if "annotation" in target:
            wanted = AnnotationReference(**target["annotation"])
            return self._references.find_annotation(match, wanted, target["photo"]["labels"])
        if (id := target.get("added")) is None:
            return int(self._source.photo_rows[match.photo][0])
        if (match.photo, id) not in self._rows:
            last = self._last_boxed.get(id)
            box = last and last["change"][BOX]
            drawn_on = self._references.find_photo(PhotoReference(**last["photo"])) if last else None
            if box and drawn_on and drawn_on.reframing and (box := drawn_on.reframing.box(box)) is None:
                return None
            # The source may by now be an export, which has the added box already.
            exported = box and self._references.rows_with_box(match.photo, Box(*box))
            self._rows[match.photo, id] = exported[0] if exported else self.new_row(match.photo, id)
        return self._rows[match.photo, id]


def _is_well_formed(entry: LogEntry) -> bool:
    """Returns False for an entry that damage has garbled, which must not keep the others from opening."""
    with suppress(LookupError, TypeError, ValueError):
        if entry["version"] != VERSION:
            return entry["version"] > VERSION or {"changes", "kept", "hit"} <= entry.keys()
        for target in entry["targets"]:
            PhotoReference(**target["photo"])
            if "annotation" in target:
                AnnotationReference(**target["annotation"])
            landmarks = Annotation().changed(target.get("change", {})).landmarks
            if not (target.keys() <= _TARGET_KEYS and landmarks.keys() <= set(LANDMARKS)):
                return False
        return "hit" in entry
    return False


_LISTS_OF_ROWS = ("csv", "tsv", "xlsx", "anno_fine", "deepfashion")


class _Format1Reader:
    """Reads the first release's entries, which name a photo by its path, and one annotation of it."""

    def __init__(self, source: Dataset, references: References) -> None:
        self._source, self._references = source, references
        self._excluded: dict[int, bool] = {}

    def edit(self, entry: LogEntry, photos: dict[str, PhotoReference]) -> tuple[Edit, int]:
        """Returns the edit, and the number of its photos that weren't found."""
        rows = {key: row for key in photos if (row := self._row(key, photos[key])) is not None}
        by_row: dict[int, dict[str, Any]] = {}
        for key in filter(rows.__contains__, entry["changes"]):
            for row, change in self._changes(rows[key], dict(entry["changes"][key])):
                by_row.setdefault(row, {}).update(change)
        kept = {
            self._siblings(rows[key])[0] if changes.is_about_photo(topic) else rows[key]: topic
            for key, topic in entry["kept"].items()
            if key in rows
        }
        return Edit(by_row, kept, entry["hit"]), len(photos) - len(rows)

    def _row(self, key: str, wanted: PhotoReference) -> int | None:
        if (match := self._references.find_photo(wanted)) is None or match.reframing:
            return None
        source, index = self._source, int(key.removeprefix(wanted.path).lstrip("/") or 0)
        rows = source.photo_rows[match.photo]
        if source.format == "coco" and not index:  # Only the largest was read.
            areas = (source.boxes[rows, 2:] - source.boxes[rows, :2]).prod(axis=1)
            return int(rows[np.nan_to_num(areas).argmax()])
        readable = len(rows) if source.format in _LISTS_OF_ROWS else len(rows) == 1
        return int(rows[index]) if index < readable else None

    def _changes(self, row: int, change: dict[str, object]) -> list[tuple[int, dict[str, Any]]]:
        """Translates an exclusion, which took out one row of a sheet and not the whole photo."""
        if EXCLUDED not in change:
            return [(row, change)]
        excluded, rows = bool(change.pop(EXCLUDED)), self._siblings(row)
        if len(rows) > 1 and self._source.format in _LISTS_OF_ROWS:
            change[DELETED] = self._excluded[row] = excluded
            excluded = all(map(self._excluded.get, rows))
        return [*([(row, change)] if change else []), (rows[0], {EXCLUDED: excluded})]

    def _siblings(self, row: int) -> list[int]:
        return self._source.photo_rows[self._source.photo_of[row]].tolist()


_SAMPLE = 24  # Photos that are checked to tell whether a log is this dataset's.
_REMEMBERED_AT_ONCE = 100  # `remember_pictures` reaches the others.


class SavedEdits:
    """One dataset's log of edits."""

    def __init__(self, source: Dataset, library: Library) -> None:
        self._source, self._library = source, library
        self._references = References(source, library)
        self.codec = EditCodec(source, self._references)
        self._numbers: dict[Edit, int] = {}
        self._unremembered: deque[int] = deque()  # Edited photos that may lack a thumbnail.
        self._dataset_key = dataset_key(source)
        self._key = self._find_log()
        self._log = library.label_log(self._key)

    def load(self) -> Iterator[tuple[Edit, bool]]:
        """Yields the edits, oldest first, each with whether this window may undo it."""
        logged = self._log.numbered()
        stored = {number: entry for number, entry in logged.items() if _is_well_formed(entry)}
        if any(entry["version"] > VERSION for entry in stored.values()):
            refusal = _("This dataset was reviewed with a newer Fashion Browser; update the program.")
            raise LibraryError(refusal)
        format_1, others = _Format1Reader(self._source, self._references), self._log.of_other_windows()
        self.codec.note_added_boxes(stored.values())
        self.codec.unplaced += len(logged) - len(stored)
        rewritten = {}
        for number, entry in stored.items():
            if entry["version"] == VERSION:
                edit, current = self.codec.read(entry)
            else:
                edit, unplaced = format_1.edit(entry, self._old_references(entry, self._key))
                self.codec.unplaced += unplaced
                current = entry if unplaced else self.codec.entry(edit)
            if current != entry:
                rewritten[number] = current
            if edit.rows:
                self._numbers[edit] = number
                yield edit, number not in others
        self._log.rewrite(rewritten)
        self._remember([row for edit in self._numbers for row in edit.rows])

    def save(self, edit: Edit) -> None:
        self._numbers[edit] = self._log.append(self.codec.entry(edit))
        self._remember(edit.rows)

    def withdraw(self, edit: Edit) -> None:
        self._log.withdraw(self._numbers[edit])

    def remember_pictures(self, progress: Progress = no_progress) -> None:
        """Keeps thumbnails of the photos that large edits touched, so that those edits follow a retouch."""
        while self._unremembered:
            progress(0, 0)
            self._references.remember(self._unremembered.pop())

    def _remember(self, rows: Sequence[int]) -> None:
        photos = list(dict.fromkeys(map(self.codec.photo_of, rows)))
        self._unremembered += photos[_REMEMBERED_AT_ONCE:]
        for photo in photos[:_REMEMBERED_AT_ONCE]:
            self._references.remember(photo)

    def _find_log(self) -> str:
        """Returns the key of this location's log or, failing that, of a dataset that has moved here."""
        links = self._library.label_logs.links()
        key = links.get(self._dataset_key, self._dataset_key)
        if self._source.source is None or any(map(self._references.find_photo, self._sample(key))):
            return key
        for other in self._library.label_logs.datasets():
            locations = [other, *(location for location in links if links[location] == other)]
            if other == key or not other.startswith("file:"):
                continue
            was_misread = self._was_read_as_folder(locations) or self._was_one_split(other)
            if was_misread or self._has_moved_here(other, locations):
                self._library.label_logs.link(self._dataset_key, other)
                return other
        return key

    def _was_read_as_folder(self, locations: list[str]) -> bool:
        """Returns whether the log is of a folder that opens this dataset, whose labels were once missed."""
        source, paths = path_of(self._dataset_key), list(map(path_of, locations))
        for path in filter(Path.is_dir, () if any(map(Path.is_file, paths)) else paths):
            with suppress(DatasetError, OSError):
                is_near = source.is_relative_to(path) or path.is_relative_to(_folder_of(source))
                if is_near and recognise(path).path == source:
                    return True
        return False

    def _was_one_split(self, key: str) -> bool:
        """Returns whether the log is of a list of classes in this YOLO dataset, which was once read alone."""
        folder, file = self._source.source, path_of(key)
        is_list = self._source.format == "yolo" and file.name in ("classes.txt", "obj.names")
        return bool(is_list and folder and file.is_relative_to(folder.resolve()))

    def _has_moved_here(self, key: str, locations: list[str]) -> bool:
        """Returns whether a log's dataset is now this one. A copy of one that is still in place is not."""
        sample, references = [wanted for wanted in self._sample(key) if wanted.content], self._references
        matches = [(wanted, match) for wanted in sample if (match := references.find_photo(wanted))]
        present = sum(wanted.labels in (0, references.checksum(match.photo)) for wanted, match in matches)
        return 2 * present > len(sample) and not any(
            self._library.features.content_hash(_folder_of(source) / wanted.path) == wanted.content
            for source in (path_of(location) for location in locations if location != self._dataset_key)
            if source.exists()
            for wanted in sample
        )

    def _sample(self, key: str) -> list[PhotoReference]:
        """Returns some of the photos that were edited last."""

        def references() -> Iterator[PhotoReference]:
            for entry in filter(_is_well_formed, reversed(self._library.label_log(key).entries(_SAMPLE))):
                if entry["version"] == 1:
                    yield from self._old_references(entry, key).values()
                elif entry["version"] == VERSION:
                    yield from (PhotoReference(**target["photo"]) for target in entry["targets"])

        return list(islice(references(), _SAMPLE))

    def _old_references(self, entry: LogEntry, key: str) -> dict[str, PhotoReference]:
        """Returns a format 1 entry's photos by key. The library remembers which picture lay at each path."""
        folders = [path_of(key), path_of(key).parent] if key.startswith("file:") else []
        if key == self._dataset_key and self._references.folder:
            folders.append(self._references.folder)  # As it was opened, perhaps through a link.
        references, seen = {}, self._library.features.rows.seen_in_format_1
        for photo in {**entry["changes"], **entry["kept"]}:
            name = re.sub(r"//\d+$", "", photo)
            known = map(seen, (*(folder / name for folder in folders), Path(name)))
            references[photo] = PhotoReference(name, *next(filter(None, known), (0, 0)))
        return references


def dataset_key(dataset: Dataset) -> str:
    return Path(os.path.realpath(dataset.source)).as_uri() if dataset.source else dataset.name


def path_of(key: str) -> Path:
    """Returns the location that a `dataset_key` names."""
    return Path(url2pathname(key.removeprefix("file:")))
