"""What the writers of all formats share: the changes to write, and the draft folder to write them into."""

import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress, count
from pathlib import Path
from typing import Literal

import numpy as np

from fashion_browser.datasets.builder import NO_CATEGORY, landmark_slots
from fashion_browser.datasets.dataset import UNKNOWN, Dataset, Keypoints, clear_labels
from fashion_browser.datasets.frames import transform_coordinates
from fashion_browser.datasets.labels import extended_schema, in_schema, in_wider_schema
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.datasets.outline import Outline
from fashion_browser.datasets.source import Source, pasted_pictures
from fashion_browser.datasets.values import split_named
from fashion_browser.errors import DatasetError, PhotoError
from fashion_browser.files import content_hash, copy_file, draft_path
from fashion_browser.garments import LabelSchema, Visibility
from fashion_browser.imaging.decode import load_photo, read_header
from fashion_browser.progress import Progress
from fashion_browser.translation import _

_COMMON_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")
_OTHER_JPEG_SUFFIXES = (".jfif", ".jpe", ".mpo")
_TOLERANCE = 0.011  # Coordinates are written to a hundredth of a pixel.


class Differences:
    """Masks of the rows in which two datasets with the same photos and schema differ."""

    def __init__(self, old: Dataset, new: Dataset) -> None:
        self.categories = old.categories != new.categories
        groups = {
            group.name: (old.attributes[:, span] != new.attributes[:, span]).any(axis=1)
            for group, span in zip(new.schema.groups, new.schema.group_columns, strict=True)
        }
        for row, (before, after) in enumerate(zip(old.rare_tags, new.rare_tags, strict=True)):
            for group, _name in set(after) - set(before) if after else ():
                groups[group][row] = True
        self.groups = list(groups.values())  # In the schema's order.
        self.attributes = np.any([np.zeros(len(new), bool), *self.groups], axis=0)
        self.boxes = _moved(old.boxes, new.boxes)
        self.outlines = np.array(list(map(_redrawn, old.outlines, new.outlines)), bool)
        self.points = _moved(old.landmarks, new.landmarks)  # (n, 8)
        self.visibility = old.visibility != new.visibility  # (n, 8)
        self.landmarks = (self.points | self.visibility).any(axis=1)
        self.keypoints = np.array(list(map(_other_keypoints, old.keypoints, new.keypoints)), bool)
        self.model_labelled = old.model_labelled != new.model_labelled
        shapes = self.boxes | self.outlines | self.landmarks | self.keypoints
        # Anything that belongs to the annotation, and not to its photo.
        self.labels = self.categories | self.attributes | shapes | self.model_labelled
        self.splits = _retyped(old.splits, new.splits)
        self.items = _retyped(old.items, new.items)
        old_columns = dict.fromkeys(new.columns, [""] * len(new)) | old.columns
        self.columns = {name: _retyped(old_columns[name], texts) for name, texts in new.columns.items()}

    def groups_of(self, row: int) -> list[int]:
        return [index for index, mask in enumerate(self.groups) if mask[row]]


def _moved(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    return ~np.isclose(old, new, rtol=0, atol=_TOLERANCE, equal_nan=True).all(axis=-1)


def _redrawn(old: Outline | None, new: Outline | None) -> bool:
    return old is not new and not (old and old.same_as(new, _TOLERANCE))


def _other_keypoints(old: Keypoints | None, new: Keypoints | None) -> bool:
    if old is None or new is None:
        return old is not new
    before = {name: point for name, point in zip(*old, strict=True) if point[2]}
    after = {name: point for name, point in zip(*new, strict=True) if point[2]}
    if before.keys() != after.keys():
        return True
    return bool(_moved(np.array([before[name] for name in after]), np.array([*after.values()])).any())


def _retyped(old: Sequence[str], new: Sequence[str]) -> np.ndarray:
    return np.array([before.strip() != after.strip() for before, after in zip(old, new, strict=True)], bool)


# What a format has records of: photos that hold annotations; rows that each name a photo; or only photos.
Unit = Literal["annotation", "row", "photo"]
_RecordKey = tuple[int, int, int]  # A file, a photo in it, and an annotation of that.


@dataclass(frozen=True, eq=False)
class Revision:
    """A dataset as changes to its source. Without a source, every label is a change to an empty record."""

    dataset: Dataset  # In the source's frame, with the source's label names first.
    changed: Differences  # A new annotation differs from a blank one on its photo.
    records: np.ndarray  # (n, 3). The annotation is UNKNOWN in a new row, and in one that is only a photo.
    source: Source | None = None
    source_schema: LabelSchema | None = None
    dropped: dict[_RecordKey, Path] = field(default_factory=dict)  # Readable records that are left out.
    origin: Source | None = None  # What `dataset.records` refer to, when it is written afresh.

    @classmethod
    def new(cls, dataset: Dataset, unit: Unit, origin: Source | None = None) -> "Revision":
        """Returns a dataset that is written afresh."""
        if unit == "photo":
            dataset = _one_per_photo(dataset, np.zeros(len(dataset), bool))
        blank = Dataset.unlabelled(dataset.name, dataset.schema, dataset.paths)
        records = np.column_stack([0 * dataset.photo_of, dataset.photo_of, np.full(len(dataset), UNKNOWN)])
        changed = Differences(blank, dataset)
        return cls(replace(dataset, options=ReadOptions(), frames={}), changed, records, origin=origin)

    @classmethod
    def of(cls, source: Source, original: Dataset, dataset: Dataset, unit: Unit) -> "Revision":
        """Returns `dataset` as changes to `original`, which is the source as it reads now."""
        assert original.records is not None and dataset.records is not None
        if unit == "photo":
            dataset = _one_per_photo(dataset, dataset.records[:, 2] != UNKNOWN)
        records, partners = _match_records(source, original, dataset, unit)
        schema = extended_schema(original.schema, dataset.schema)
        before, revised = in_wider_schema(original.take(partners), schema), in_schema(dataset, schema)
        clear_labels(before, np.flatnonzero(records[:, 2] == UNKNOWN))
        kept = set(map(tuple, records.tolist()))
        everything = zip(map(tuple, original.records.tolist()), original.paths, strict=True)
        dropped = {record: path for record, path in everything if record not in kept}
        in_source = transform_coordinates(revised, original.frames, back=True)
        in_source = replace(in_source, frames=original.frames)
        return cls(in_source, Differences(before, revised), records, source, original.schema, dropped)

    @property
    def adds_attributes(self) -> bool:
        return self.source_schema is None or self.source_schema.attributes != self.dataset.schema.attributes

    @cached_property
    def photos(self) -> dict[tuple[int, int], list[int]]:
        """The rows of each photo record, by its file and its place there."""
        rows = defaultdict(list)
        for row, (file, photo) in enumerate(self.records[:, :2].tolist()):
            rows[file, photo].append(row)
        return dict(rows)

    @cached_property
    def dropped_photos(self) -> set[tuple[int, int]]:
        return {record[:2] for record in self.dropped} - self.photos.keys()

    @cached_property
    def files(self) -> list[Path]:
        """The source's label files and, where each holds a split, one more for each new split."""
        files = list(self.source.files) if self.source else []
        if self.source and len(files) > 1:
            have = {"", *map(self.source.split_of, files)}
            new = dict.fromkeys(self.dataset.splits[row] for row in np.flatnonzero(self.changed.splits))
            name = files[0].relative_to(self.source.folder).as_posix()
            files += [self.source.folder / _for_split(name, split) for split in new if split not in have]
        return files

    def moves_to(self, row: int) -> int | None:
        """Returns which of `files` a row has to move to because its split changed, if any."""
        if self.source and self.changed.splits[row] and self.dataset.splits[row]:
            for index, file in enumerate(self.files):
                if self.source.split_of(file) == self.dataset.splits[row] and index != self.records[row, 0]:
                    return index
        return None

    def name_in(self, file: int, row: int) -> str:
        """Returns the name of a row's photo in one of `files`."""
        assert self.source
        root, path = self.source.photo_root(self.files[file], self.dataset.options), self.dataset.paths[row]
        return Path(os.path.relpath(path, root) if path.anchor == root.anchor else path).as_posix()

    def category(self, row: int) -> str:
        """Returns a row's category, or a placeholder, for formats that insist on one."""
        placeholder = "" if NO_CATEGORY in self.dataset.schema.categories else NO_CATEGORY
        return self.dataset.category(row) or placeholder

    def dropped_places(self, row: int, count: int) -> list[int]:
        """Returns which of the `count` annotations that the source has on a row's photo are left out."""
        file, photo, _place = self.records[row].tolist()
        return [place for place in range(count) if (file, photo, place) in self.dropped]


def without_spare_rows(dataset: Dataset) -> Dataset:
    """Returns the dataset without the bare rows of photos that have other rows.

    One that the source itself has, such as a repeated line of a sheet, stays unless the photo gained a row.
    """
    bare, photo_of = dataset.is_bare, dataset.photo_of
    new = np.ones(len(dataset), bool) if dataset.records is None else dataset.records[:, 2] == UNKNOWN
    spare = bare & (new | np.isin(photo_of, photo_of[new & ~bare]))
    for photo in np.setdiff1d(photo_of[spare], photo_of[~spare]):
        spare[dataset.photo_rows[photo][0]] = False
    return dataset.take(np.flatnonzero(~spare)) if spare.any() else dataset


def _one_per_photo(dataset: Dataset, preferred: np.ndarray) -> Dataset:
    """Keeps one annotation of each photo: a preferred one, or else the largest."""
    areas = np.nan_to_num((dataset.boxes[:, 2:] - dataset.boxes[:, :2]).prod(axis=1))
    order = np.lexsort((-areas, dataset.is_part, ~preferred))
    return dataset.take(np.sort(order[np.unique(dataset.photo_of[order], return_index=True)[1]]))


def _match_records(
    source: Source, original: Dataset, dataset: Dataset, unit: Unit
) -> tuple[np.ndarray, list[int]]:
    """Returns each row's record and its row in `original`. A new row gets one of the same photo."""
    assert original.records is not None and dataset.records is not None
    rows, of_photo = {}, defaultdict(list)
    for row, (record, path) in enumerate(zip(original.records.tolist(), original.paths, strict=True)):
        rows[*record, path] = row
        of_photo[*record[:2], path].append(row)
    records, partners = dataset.records.copy(), []
    for (file, photo, annotation), path in zip(records.tolist(), dataset.paths, strict=True):
        siblings = of_photo.get((file, photo, path), [None]) if annotation == UNKNOWN else [None]
        if (partner := rows.get((file, photo, annotation, path), siblings[0])) is None:
            cause = _(
                "{path} or its photos have changed since it was opened; "
                "open it again, or choose another format."
            )
            raise DatasetError(cause.format(path=source.path))
        partners.append(partner)
    if unit == "annotation":
        records[dataset.is_bare & ~original.is_bare[partners], 2] = UNKNOWN
        return records, partners
    taken = {partner for partner, record in zip(partners, records, strict=True) if record[2] != UNKNOWN}
    for row in np.flatnonzero(records[:, 2] == UNKNOWN).tolist():  # It takes a deleted one's place.
        originals = of_photo[*records[row, :2].tolist(), dataset.paths[row]]
        if free := [original_row for original_row in originals if original_row not in taken]:
            partners[row], records[row] = free[0], original.records[free[0]]
            taken.add(free[0])
    return records, partners


def _for_split(name: str, split: str) -> str:
    """Returns a file's name with its split's word replaced."""
    return re.sub(r"[^\W\d_]+", lambda word: split if split_named(word[0]) else word[0], name)


class Output:
    """The draft folder that a writer writes into. Its files move into place if the `with` block succeeds."""

    def __init__(self, folder: Path, files: Sequence[Path], progress: Progress) -> None:
        self.folder = folder  # Where the files end up.
        self.draft = draft_path(folder)
        self.files = [self.draft / file for file in files]  # The label files of a format that has a suffix.
        self.progress = progress
        self.copies: dict[Path, Path] = {}  # By photo, the copy that the labels name.
        self.roles: dict[str, str] = {}  # By heading, for the columns added to a sheet.
        self.carried_over = False  # The fields that were not read are written all the same.
        self.notes: list[str] = []  # For the user.
        self.photo_root: Path | None = None  # What photo names start from, if not from `folder`.
        self._taken: set[str] = set()
        self._pasted = pasted_pictures()

    def photo_name(self, photo: Path) -> str:
        """Returns a photo's name in the labels: relative if it lies below the root, else absolute."""
        path, root = self._lasting_path(photo), self.photo_root or self.folder
        return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()

    def use_relative_names(self, photos: list[Path]) -> None:
        """Starts photo names from the folder that holds all photos, as other tools refuse absolute ones."""
        paths = list(map(self._lasting_path, photos))
        if all(path.is_relative_to(self.folder) for path in paths):
            return
        if len({path.anchor for path in paths}) > 1:  # No folder holds several drives.
            for photo in (photo for photo in photos if photo not in self.copies):
                self.copy_photo(photo, Path("pictures", f"{content_hash(photo)}{photo.suffix}"))
            return
        self.photo_root = Path(os.path.commonpath([path.parent for path in paths]))
        note = _("The photos' names start from {folder}; give other tools that folder with the labels.")
        self.notes.append(note.format(folder=self.photo_root))

    def copy_photo(self, photo: Path, wanted: Path) -> Path:
        """Copies a photo to a relative name, with a number if that is taken, and returns the name."""
        name = self._reserve(photo, wanted, by_stem=False)
        self.copy_file(photo, name)
        return name

    def copy_for_training(self, photo: Path, folder: Path) -> Path:
        """Copies a photo in a format that detectors read, under a stem that no other has in the folder."""
        suffix, image = photo.suffix.lower(), None
        if suffix not in _COMMON_SUFFIXES + _OTHER_JPEG_SUFFIXES:
            with suppress(PhotoError):
                image = load_photo(photo, None).image
        wanted = folder / " ".join(photo.name.split())  # A list of photos has one name a line.
        if image or suffix in _OTHER_JPEG_SUFFIXES:
            wanted = wanted.with_suffix(".png" if suffix == ".gif" else ".jpg")
            self.notes.append(_("Photos in formats that other tools pass over are copied as JPEG or PNG."))
        name = self._reserve(photo, wanted.with_stem(wanted.stem.strip(" #") or "photo"), by_stem=True)
        if image:
            image.save(self._prepare(name), quality=95)
        else:
            self.copy_file(photo, name)
        return name

    def copy_file(self, file: Path, name: Path) -> None:
        target = self._prepare(name)
        copy_file(file, target)
        target.chmod(file.stat().st_mode | 0o200)  # The source may be on a read-only drive.

    def write_lines(self, name: Path, lines: Iterable[str]) -> None:
        with self._prepare(name).open("w", encoding="utf_8", errors="backslashreplace", newline="\n") as file:
            file.writelines(f"{line}\n" for line in lines)

    def __enter__(self) -> "Output":
        self.draft.mkdir(parents=True)
        return self

    def __exit__(self, error_type: type | None, *details: object) -> None:
        try:
            if error_type is None:
                _move_into(self.draft, self.folder)
        finally:
            shutil.rmtree(self.draft, ignore_errors=True)

    def _prepare(self, name: Path) -> Path:
        """Makes the folder for a file of the draft, and returns the file's path."""
        (self.draft / name).parent.mkdir(parents=True, exist_ok=True)
        return self.draft / name

    def _lasting_path(self, photo: Path) -> Path:
        """Returns where a photo will be. One unpacked into the cache, which may be emptied, is copied."""
        if photo not in self.copies and photo.is_relative_to(self._pasted):
            self.copy_photo(photo, Path("pictures", photo.parent.name + photo.suffix))
        return self.copies.get(photo, photo)

    def _reserve(self, photo: Path, wanted: Path, by_stem: bool) -> Path:
        for number in count(1):
            name = wanted.with_stem(f"{wanted.stem}-{number}") if number > 1 else wanted
            if (key := str(name.with_suffix("") if by_stem else name).casefold()) not in self._taken:
                break
        self._taken.add(key)
        self.copies[photo] = self.folder / name
        return name


def size_of(photo: Path) -> dict[str, int]:
    """Returns a photo's width and height by name, or nothing if it can't be read."""
    with suppress(PhotoError):
        header = read_header(photo)
        return {"width": header.width, "height": header.height}
    return {}


def _move_into(draft: Path, folder: Path) -> None:
    """Moves the draft's files, replacing nothing: one that is there is a picture named by its content."""
    for entry in list(draft.iterdir()):
        if (folder / entry.name).is_dir():
            _move_into(entry, folder / entry.name)
        elif not (folder / entry.name).exists():
            entry.rename(folder / entry.name)


def standard_split(split: str, default: str = "train") -> str:
    """Returns the split to write in a format that has only train, val and test."""
    return "test" if split in ("query", "gallery") else split or default


def has_meaningful_ids(dataset: Dataset) -> bool:
    """Returns whether the source's ids do more than count the annotations."""
    ids = list(compress(dataset.ids, ~dataset.is_bare)) if dataset.has_source_ids else []
    return ids != list(map(str, range(1, len(ids) + 1)))


def point_names(dataset: Dataset, rows: Iterable[int]) -> tuple[str, ...]:
    """Returns the names of these rows' keypoints, other than the landmarks."""
    lists = dict.fromkeys(points.names for row in rows if (points := dataset.keypoints[row]))
    return tuple(dict.fromkeys(name for names in lists for name in names))


def points_of(dataset: Dataset, row: int, names: tuple[str, ...]) -> list[tuple[float, float, int]]:
    """Returns an x, a y and COCO's visibility for each name, or zeros where the row lacks the point."""
    keypoints = dataset.keypoints[row]
    others = dict(zip(keypoints.names, keypoints.points.tolist(), strict=True)) if keypoints else {}
    landmarks, visibility = dataset.landmarks[row].tolist(), dataset.visibility[row].tolist()
    points = (
        others.get(name, (0, 0, 0)) if slot is None else (*landmarks[slot], visibility[slot])
        for name, slot in zip(names, landmark_slots(names), strict=True)
    )
    return [(x, y, int(shown)) if shown > Visibility.ABSENT else (0, 0, 0) for x, y, shown in points]
