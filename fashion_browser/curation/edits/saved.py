"""Finds a dataset's edits in the library, wherever the dataset has moved, and saves new ones.

A log is filed under the place where its dataset was first reviewed. Each later place gets one entry,
{"continues": KEY}, so that renaming a folder back and forth never parts its edits.
"""

import json
import os
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple
from urllib.request import url2pathname
from uuid import uuid4

import numpy as np

from fashion_browser.curation.edits.changes import BOX, DELETED, EXCLUDED, Change, Edit, is_about_photo
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.load import recognise
from fashion_browser.errors import DatasetError, LibraryError
from fashion_browser.garments import Box
from fashion_browser.library.edits.label_log import Entry
from fashion_browser.library.features.duplicates import look_the_same
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.library.library import Library
from fashion_browser.translation import _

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
            # An earlier version may have read no category where there is one now.
            alike = dataset.category(row) == wanted.category or not (wanted.category or twins)
            stayed = box.iou(now) >= _SAME_GARMENT if box and now else alike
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
        contents = np.sort([wanted.content, self._store.read(None, self._dataset.photos[photo]).content_hash])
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
            self._contents[photo] = self._store.content_hash(self._dataset.photos[photo])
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


VERSION = 2
Target = dict[str, Any]


class Entries:
    """Turns edits into entries and back. Added annotations get rows after the source's."""

    def __init__(self, source: Dataset, references: References) -> None:
        self._source, self._references = source, references
        self.added: list[int] = []  # For each such row, one of the source's on the same photo.
        self.added_to: dict[int, list[int]] = {}  # Those rows, by photo.
        self._ids: list[str] = []
        self._rows: dict[tuple[int, str], int] = {}  # By photo and id.
        self._last_boxes: dict[str, Any] = {}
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

    def entry(self, edit: Edit) -> Entry:
        return {"version": VERSION, "hit": edit.hit, "targets": list(self._targets(edit))}

    def survey(self, entries: Iterable[Entry]) -> None:
        """Call it before `edit`: the source may by now be an export, which has the added boxes already."""
        targets = (target for entry in entries for target in entry.get("targets", ()) if "added" in target)
        self._last_boxes = {t["added"]: t["change"][BOX] for t in targets if BOX in t.get("change", ())}

    def edit(self, entry: Entry) -> Edit:
        changes: dict[int, dict[str, Any]] = {}
        kept = {}
        for target in entry["targets"]:
            if (row := self._row(target)) is None:
                self.unplaced += "change" in target
            elif "change" in target:
                changes.setdefault(row, {}).update(target["change"])
            else:
                kept[row] = target["kept"]
        return Edit(changes, kept, entry["hit"])

    def _targets(self, edit: Edit) -> Iterator[Target]:
        for row, change in edit.changes.items():
            for whole in (False, True):
                if part := {key: value for key, value in change.items() if is_about_photo(key) == whole}:
                    yield self._reference(row, whole) | {"change": part}
        for row, topic in edit.kept.items():
            yield self._reference(row, is_about_photo(topic)) | {"kept": topic}

    def _reference(self, row: int, whole: bool) -> Target:
        target: Target = {"photo": self._references.to_photo(self.photo_of(row))._asdict()}
        if whole:
            return target
        if row >= len(self._source):
            return target | {"added": self._ids[row - len(self._source)]}
        return target | {"annotation": self._references.to_annotation(row)._asdict()}

    def _row(self, target: Target) -> int | None:
        if (photo := self._references.photo(PhotoReference(**target["photo"]))) is None:
            return None
        if "annotation" in target:
            return self._references.annotation(photo, AnnotationReference(**target["annotation"]))
        if (id := target.get("added")) is None:
            return int(self._source.photo_rows[photo][0])
        if (photo, id) not in self._rows:
            box = self._last_boxes.get(id)
            exported = box and self._references.with_box(photo, Box(*box))
            self._rows[photo, id] = exported[0] if exported else self.new_row(photo, id)
        return self._rows[photo, id]


_LISTS_OF_ROWS = ("csv", "tsv", "xlsx", "anno_fine", "deepfashion")


def photo_references(entry: Entry, folders: Sequence[Path], store: FeatureStore) -> dict[str, PhotoReference]:
    """By key. The library remembers which picture lay at each path of the dataset's `folders` back then."""
    references = {}
    for key in {**entry["changes"], **entry["kept"]}:
        name = re.sub(r"//\d+$", "", key)
        seen = (
            store.rows.seen_in_format_1(path) for path in (*(folder / name for folder in folders), Path(name))
        )
        references[key] = PhotoReference(name, *next(filter(None, seen), (0, 0)))
    return references


class Upgrade:
    def __init__(self, source: Dataset, references: References) -> None:
        self._source, self._references = source, references
        self._excluded: dict[int, bool] = {}

    def edit(self, entry: Entry, photos: dict[str, PhotoReference]) -> tuple[Edit, int]:
        """And how many of its photos weren't found."""
        rows = {key: row for key in photos if (row := self._row(key, photos[key])) is not None}
        changes: dict[int, Change] = {}
        for key in filter(rows.__contains__, entry["changes"]):
            for row, change in self._changes(rows[key], dict(entry["changes"][key])):
                changes[row] = {**changes.get(row, {}), **change}
        kept = {
            self._siblings(rows[key])[0] if is_about_photo(topic) else rows[key]: topic
            for key, topic in entry["kept"].items()
            if key in rows
        }
        return Edit(changes, kept, entry["hit"]), len(photos) - len(rows)

    def _row(self, key: str, wanted: PhotoReference) -> int | None:
        if (photo := self._references.photo(wanted)) is None:
            return None
        source, place = self._source, int(key.removeprefix(wanted.path).lstrip("/") or 0)
        rows = source.photo_rows[photo]
        if source.format == "coco" and not place:  # Only the largest was read.
            areas = (source.boxes[rows, 2:] - source.boxes[rows, :2]).prod(axis=1)
            return int(rows[np.nan_to_num(areas).argmax()])
        readable = len(rows) if source.format in _LISTS_OF_ROWS else len(rows) == 1
        return int(rows[place]) if place < readable else None

    def _changes(self, row: int, change: dict[str, object]) -> list[tuple[int, Change]]:
        """Excluding took out one row of a sheet, which could have others for the same photo."""
        if EXCLUDED not in change:
            return [(row, change)]
        excluded, rows = bool(change.pop(EXCLUDED)), self._siblings(row)
        if len(rows) > 1 and self._source.format in _LISTS_OF_ROWS:
            change[DELETED] = self._excluded[row] = excluded
            excluded = all(map(self._excluded.get, rows))
        return [*([(row, change)] if change else []), (rows[0], {EXCLUDED: excluded})]

    def _siblings(self, row: int) -> list[int]:
        return self._source.photo_rows[self._source.photo_of[row]].tolist()


_SAMPLE = 24


class SavedEdits:
    def __init__(self, source: Dataset, library: Library) -> None:
        self._source, self._library = source, library
        self._references = References(source, library.features)
        self.entries = Entries(source, self._references)
        self._numbers: dict[Edit, int] = {}
        self._own_key = dataset_key(source)
        self._key = self._find_log()
        self._log = library.label_log(self._key)

    def load(self) -> Iterator[tuple[Edit, bool]]:
        """Oldest first, each with whether this window may undo it."""
        stored = self._log.numbered()
        if any(entry["version"] > VERSION for entry in stored.values()):
            raise LibraryError(
                _("This dataset was reviewed with a newer Fashion Browser; update the program.")
            )
        upgrade, others = Upgrade(self._source, self._references), self._log.of_other_windows()
        self.entries.survey(stored.values())
        upgraded = {}
        for number, entry in stored.items():
            if entry["version"] == VERSION:
                edit = self.entries.edit(entry)
            else:
                edit, unplaced = upgrade.edit(entry, self._old_references(entry, self._key))
                self.entries.unplaced += unplaced
                if not unplaced:
                    upgraded[number] = self.entries.entry(edit)
            if edit.rows:
                self._numbers[edit] = number
                yield edit, number not in others
        self._log.rewrite(upgraded)

    def save(self, edit: Edit) -> None:
        self._numbers[edit] = self._log.append(self.entries.entry(edit))

    def withdraw(self, edit: Edit) -> None:
        self._log.withdraw(self._numbers[edit])

    def _find_log(self) -> str:
        """The log of this place, unless that is of no use here and another's dataset has moved here."""
        links = self._library.label_logs.links()
        key = links.get(self._own_key, self._own_key)
        if self._source.source is None or any(
            self._references.photo(wanted) is not None for wanted in self._sample(key)
        ):
            return key
        for other in self._library.label_logs.datasets():
            places = [other, *(place for place in links if links[place] == other)]
            if other == key or not other.startswith("file:"):
                continue
            if (
                self._was_read_as_folder(places)
                or self._was_one_split(other)
                or self._has_moved_here(other, places)
            ):
                self._library.label_logs.link(self._own_key, other)
                return other
        return key

    def _was_read_as_folder(self, places: list[str]) -> bool:
        """Returns whether the log is of a folder that opens this dataset, whose labels were once missed."""
        source, paths = _place(self._own_key), list(map(_place, places))
        for path in filter(Path.is_dir, () if any(map(Path.is_file, paths)) else paths):
            with suppress(DatasetError, OSError):
                is_near = source.is_relative_to(path) or path.is_relative_to(folder_of(source))
                if is_near and recognise(path).path == source:
                    return True
        return False

    def _was_one_split(self, key: str) -> bool:
        """Returns whether the log is of a list of classes in this YOLO dataset, which was once read alone."""
        folder, file = self._source.source, _place(key)
        is_list = self._source.format == "yolo" and file.name in ("classes.txt", "obj.names")
        return bool(is_list and folder and file.is_relative_to(folder.resolve()))

    def _has_moved_here(self, key: str, places: list[str]) -> bool:
        """A copy or an export of a dataset that is still in its place is another dataset."""
        sample, references = [wanted for wanted in self._sample(key) if wanted.content], self._references
        found = [(wanted, references.photo(wanted)) for wanted in sample]
        here = sum(
            photo is not None and wanted.labels in (0, references.labels(photo)) for wanted, photo in found
        )
        return 2 * here > len(sample) and not any(
            self._library.features.content_hash(folder_of(source) / wanted.path) == wanted.content
            for source in (_place(place) for place in places if place != self._own_key)
            if source.exists()
            for wanted in sample
        )

    def _sample(self, key: str) -> list[PhotoReference]:
        """Some of the photos that were edited last."""

        def each() -> Iterator[PhotoReference]:
            for entry in reversed(self._library.label_log(key).entries(_SAMPLE)):
                if entry.get("version") == 1:
                    yield from self._old_references(entry, key).values()
                elif entry.get("version") == VERSION:
                    yield from (PhotoReference(**target["photo"]) for target in entry["targets"])

        return list(islice(each(), _SAMPLE))

    def _old_references(self, entry: Entry, key: str) -> dict[str, PhotoReference]:
        folders = [_place(key), _place(key).parent] if key.startswith("file:") else []
        if key == self._own_key and self._references.folder:
            folders.append(self._references.folder)  # As it was opened, perhaps through a link.
        return photo_references(entry, folders, self._library.features)


def dataset_key(dataset: Dataset) -> str:
    return Path(os.path.realpath(dataset.source)).as_uri() if dataset.source else dataset.name


def _place(key: str) -> Path:
    return Path(url2pathname(key.removeprefix("file:")))
