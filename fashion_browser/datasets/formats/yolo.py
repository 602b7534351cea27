"""YOLO's detection, segmentation and pose labels: a text file for each photo, and a list of classes.

The classes are in Ultralytics' data.yaml, or in a plain list as Darknet, labelImg and Label Studio save it.
"""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fashion_browser.datasets import values
from fashion_browser.datasets.builder import DatasetBuilder, Row, default_point_names
from fashion_browser.datasets.dataset import SPLITS, UNKNOWN, Dataset, SourceFrame
from fashion_browser.datasets.frames import UNIT_SIZE, transform_coordinates
from fashion_browser.datasets.outline import parse_outline
from fashion_browser.datasets.photo_finder import PhotoFinder, is_photo_name, loose_key, uploaded_as
from fashion_browser.datasets.source import (
    LABEL_FOLDERS,
    PHOTO_FOLDERS,
    Source,
    entries,
    file_names,
    files_in,
    filled_lines,
    is_part,
    read_json,
    read_text,
    start_of,
    subfolders,
)
from fashion_browser.datasets.splits import fill_splits
from fashion_browser.datasets.values import MissingPhotoError, Outcome, RowError, list_of, split_named
from fashion_browser.datasets.writing import Output, Revision, point_names, points_of, size_of, standard_split
from fashion_browser.errors import DatasetError
from fashion_browser.files import fold_name
from fashion_browser.garments import LANDMARKS, MIRRORED_LANDMARKS, label_key
from fashion_browser.imaging.scan import find_photos
from fashion_browser.translation import _

_YAML_SUFFIXES = (".yaml", ".yml")
SUFFIXES = (*_YAML_SUFFIXES, ".txt", ".names", ".data", ".labels")
_CLASS_LISTS = ("classes.txt", "obj.names", "_darknet.labels", "labels.txt", "predefined_classes.txt")
_NOTES_FILE = "notes.json"  # Label Studio's class numbers and keypoint names.
_MODEL_LINES_FILE = "model_labelled.json"  # For each label file, the lines that a model wrote.
_LABEL_LINE = re.compile(r"\s*\d+(\.0*)?(\s+[-+.,\de]+){4,}\s*")

_Lines = list[tuple[int, str]]  # Each with its number.


# Recognising


def is_yaml(path: Path) -> bool:
    if path.suffix.lower() not in _YAML_SUFFIXES or not path.is_file():
        return False
    keys = set(re.findall(rb"\b(names|nc|train|val|test)[\"']?\s*:", start_of(path)))
    return bool(keys & {b"names", b"nc"} and keys - {b"names", b"nc"})


def find(folder: Path) -> Source | None:
    """Returns the dataset of the folder's data.yaml or, without one, of its lists of classes."""
    yamls = list(filter(is_yaml, entries(folder)))
    yamls = [file for file in yamls if file.stem in ("data", "dataset")][:1] or yamls
    if yamls:
        return Source.of_file("yolo", yamls[0]) if len(yamls) == 1 else None
    if folder.name == "labels" or (folder.parent.name == "labels" and not find_photos(folder)):
        return find(folder.parent)
    if class_list := _class_list_in(folder) or _class_list_in(folder / "labels"):
        return Source.of_file("yolo", class_list) if _label_folders(folder) else None
    # labelImg and Roboflow put a list into each folder of label files.
    parts = [child for child in subfolders(folder) if is_part(child)]
    if any(_class_list_in(child) for part in parts for child in (part, *subfolders(part))):
        folders = [child for child in _label_folders(folder) if any(map(child.is_relative_to, parts))]
        photo_folders = [child.parent if child.name == "labels" else child for child in folders]
        # A lone folder with its photos is found by its list, under whose path its label edits are saved.
        alone = len(folders) == 1 and find_photos(photo_folders[0])
        if any(map(_class_list_in, folders)) and not alone:
            return Source("yolo", folder, tuple(folders))
    is_one_split = values.split_of_folder(folder.name) and (folder / "labels").is_dir()
    return find(folder.parent) if is_one_split and any(map(is_yaml, entries(folder.parent))) else None


def _class_list_in(folder: Path) -> Path | None:
    files = [file for name in _CLASS_LISTS if (file := folder / name).is_file()]
    files = files or files_in(folder, ".names")
    return files[0] if files and not is_photo_name(_first_line(files[0]).partition(" ")[0]) else None


def _label_folders(root: Path) -> list[Path]:
    """Returns the folders that hold label files, down to two levels below the root."""
    children = subfolders(root)
    return [
        folder
        for folder in (root, *children, *(below for child in children for below in subfolders(child)))
        if any(_is_label_file(folder / name) for name in file_names(folder, ".txt")[:200])
    ]


def _is_label_file(file: Path) -> bool:
    return bool(_LABEL_LINE.fullmatch(_first_line(file)))


def _first_line(file: Path) -> str:
    return "".join(line for _number, line in islice(filled_lines(file), 1))


# The classes and splits


class _SplitPlace(NamedTuple):
    """A folder of a split's photos, or a list of them."""

    split: str
    written: str
    path: Path | None  # None where it wasn't found.


class _Config:
    """A dataset's classes and keypoints, and where each split's photos are."""

    def __init__(self, source: Source, photos: Path | None = None) -> None:
        self.source, self.notes = source, list[str]()
        self.yaml = source.path if source.is_file and source.path.suffix.lower() in _YAML_SUFFIXES else None
        in_labels = source.is_file and source.folder.name == "labels"
        self.root = photos or (source.folder.parent if in_labels else source.folder)
        self.fields = _read_yaml(self.yaml) if self.yaml else {}
        self.point_names = {
            number: tuple(map(str, list_of(names)))
            for number, names in _by_number(self.fields.get("kpt_names")).items()
        }
        self.class_lists: dict[Path, dict[int, str]] = {}
        if not self.yaml:
            found = source.files if source.is_file else map(_class_list_in, source.files)
            self.class_lists = {file: _read_class_list(file) for file in found if file}
        self.names_file = next(iter(self.class_lists), source.path)
        self.names = self._yaml_names() if self.yaml else self._listed_names()
        shape = self.fields.get("kpt_shape")
        valid = isinstance(shape, list) and re.fullmatch(r"\d{1,4} [23]", " ".join(map(str, shape)))
        self.point_count, self.point_size = map(int, shape) if valid and shape else (0, 3)
        if not self.names or (shape and not valid):
            cause = _(
                "{path} needs its classes under “names”, and any “kpt_shape” as two numbers; correct it."
            )
            cause = cause if self.yaml else _("{path} is empty; list the classes in it, one a line.")
            raise DatasetError(cause.format(path=self.names_file))
        self.places = list(self._yaml_places(photos is None) if self.yaml else self._darknet_places())
        self.place_paths = [place.path for place in self.places if place.path]

    def names_of_points(self, number: int) -> tuple[str, ...]:
        return (self.point_names.get(number) or default_point_names(self.point_count))[: self.point_count]

    def photos(self, builder: DatasetBuilder) -> dict[Path, str]:
        """Returns each photo's split. A photo in several, as where val repeats train, has the first."""
        splits: dict[Path, str] = {}
        for split, written, place in sorted(self.places, key=lambda place: place.split != "train"):
            if place is None:
                cause = _("There is no folder or list “{name}” for {split}", name=written, split=split)
                file = self.darknet_file or self.source.path
                builder.report_at(file, None, MissingPhotoError(cause), Outcome.NO_ROW)
                continue
            photos = find_photos(place) if place.is_dir() else []
            for number, _line, photo in _read_photo_list(place, builder.finder(place.parent)):
                if isinstance(photo, RowError):
                    builder.report_at(place, number, photo, Outcome.NO_ROW)
                else:
                    photos.append(photo)
            if any(splits.get(photo, split) != split for photo in photos):
                note = _("Some photos of {split} are in another split too, and count only there.")
                builder.notes.append(note.format(split=split))
            splits |= {photo: split for photo in photos if photo not in splits}
        if self.yaml:
            return splits
        found = {path: values.split_in_path(path.relative_to(self.root)) for path in find_photos(self.root)}
        return found | splits

    def read_labels(self, files: Iterable[Path]) -> dict[Path, _Lines]:
        """Returns each file's lines, with classes numbered as in `names`, and settles `point_count`."""
        labels = {file: self._renumbered_lines(file) for file in files}
        self.point_count = self.point_count or _count_keypoints(labels.values())
        return labels

    def _renumbered_lines(self, file: Path) -> _Lines:
        if not (numbers := self.renumbering and self.renumbering.get(file.parent)):
            return list(filled_lines(file))
        return [
            (index, re.sub(r"^\s*(\d+)", lambda found: str(numbers.get(int(found[1]), found[1])), line))
            for index, line in filled_lines(file)
        ]

    @cached_property
    def renumbering(self) -> dict[Path, dict[int, int]]:
        """For each folder whose list has the classes in another order, their numbers in `names`."""
        numbers = {name: number for number, name in self.names.items()}
        return {
            file.parent: {number: numbers[name] for number, name in names.items()}
            for file, names in self.class_lists.items()
            if len(self.class_lists) > 1 and not names.items() <= self.names.items()
        }

    @cached_property
    def darknet_file(self) -> Path | None:
        """The .data file that names this dataset's list of classes."""
        names = {file.name for file in self.class_lists}
        folders = (self.root, self.root.parent, self.root.parent / "cfg")
        files = (file for folder in folders if names for file in files_in(folder, ".data"))
        named = (file for file in files if Path(_read_settings(file).get("names", "")).name in names)
        return next(named, None)

    def _yaml_names(self) -> dict[int, str]:
        names = self.fields.get("names")
        if isinstance(names, str) and os.path.isfile(self.root / names):  # noqa: PTH113
            return _read_class_list(self.root / names)
        if not names and (count := str(self.fields.get("nc"))).isdecimal():
            names = [f"class {number}" for number in range(min(int(count), 10_000))]
        return {number: str(name).strip() for number, name in _by_number(names).items()}

    def _listed_names(self) -> dict[int, str]:
        """Returns the classes of all lists. Label Studio's notes give numbers that its list doesn't."""
        names, *others = [*self.class_lists.values()] or [{}]
        new = (name for listing in others for name in listing.values() if name not in names.values())
        names = names | dict(enumerate(dict.fromkeys(new), len(names)))
        file = self.root / _NOTES_FILE
        notes = values.fields_of(read_json(file)) if b'"categories"' in start_of(file) else {}
        categories = values.records_in(notes.get("categories"))
        noted = _by_number({values.text_of(category.get("id")): category for category in categories})
        for number, category in noted.items():
            self.point_names[number] = tuple(map(str, list_of(category.get("keypoints") or [])))
        noted_names = {number: values.text_of(category.get("name")) for number, category in noted.items()}
        return noted_names if sorted(noted_names.values()) == sorted(names.values()) else names

    def _yaml_places(self, follow_path: bool) -> Iterator[_SplitPlace]:
        """Yields the places in data.yaml. They start from its `path`, if that is on this computer."""
        written = [
            (split, name)
            for key, names in self.fields.items()
            if (split := split_named(str(key)))
            for name in list_of(names)
            if isinstance(name, str) and name not in ("", "null", "~")
        ]

        def has_photos(folder: Path) -> bool:
            return any(os.path.exists(folder / _slashed(name)) for _split, name in written)  # noqa: PTH110

        path = _slashed(str(self.fields.get("path") or ""))
        bases = [self.root / path] * follow_path + [self.root / tail for tail in _tails(path)]
        bases += [self.root, self.root / path, self.root.parent / path]
        base = Path(os.path.normpath(next((base for base in bases if has_photos(base)), self.root)))
        if not base.samefile(self.root) and has_photos(self.root):
            note = _("The photos are taken from {folder}, which “path” names, and not from beside {file}.")
            self.notes.append(note.format(folder=base, file=self.source.path.name))
        for split, name in written:
            yield _SplitPlace(split, name, _locate(base, name))

    def _darknet_places(self) -> Iterator[_SplitPlace]:
        """Yields the lists that the .data file names or, without it, those such as train.txt."""
        if self.darknet_file:
            for key, name in _read_settings(self.darknet_file).items():
                if split := split_named(key):
                    tails = [self.root / tail for tail in _tails(name)]
                    found = (file for file in (self.darknet_file.parent / name, *tails) if file.is_file())
                    yield _SplitPlace(split, name, next(found, None))
            return
        for file in files_in(self.root, ".txt"):
            if (split := values.split_in_name(Path(file.name))) and is_photo_name(_first_line(file)):
                yield _SplitPlace(split, file.name, file)


def _read_class_list(file: Path) -> dict[int, str]:
    """Returns the names by number. An empty line takes up a number, as it does in YOLO's tools."""
    return dict(enumerate(line.strip() for line in read_text(file).rstrip(" \t\r\n\x1a").splitlines()))


def _read_settings(file: Path) -> dict[str, str]:
    lines = filled_lines(file) if b"=" in start_of(file, 500) else ()
    pairs = (line.partition("=") for _number, line in lines)
    return {key.strip(): _slashed(value.strip()) for key, _equals, value in pairs if value.strip()}


def _read_photo_list(file: Path, finder: PhotoFinder) -> list[tuple[int, str, Path | RowError]]:
    """Returns each line's number, text and photo. Darknet's paths start above its folder "data"."""
    lines, names = list(filled_lines(file)), []
    for _number, line in lines:
        inside = re.sub(r"^(.*/)?data/", "", _slashed(line.strip()))
        candidates = (name for name in (line, inside) if os.path.isfile(file.parent / name))  # noqa: PTH113
        names.append(next(candidates, line))
    return [(*line, photo) for line, photo in zip(lines, finder.locate(names), strict=True)]


def _locate(base: Path, written: str) -> Path | None:
    """Returns a split's folder or list. Of a path from another computer, only the end tells anything."""
    name = _slashed(written)
    steps = _steps(name)
    tails = _tails(name) if re.match(r"/|[A-Za-z]:|\.\./", name) else []
    candidates = [base.joinpath(*steps)] * name.startswith("../")  # Roboflow's paths go up once too often.
    candidates.append(base / name)
    candidates += [base / tail for tail in tails if any(map(split_named, tail.parts)) or len(tail.parts) == 1]
    if found := next(filter(os.path.exists, map(os.path.normpath, candidates)), None):
        return Path(found)
    for step in steps:  # Windows and macOS let a folder's name have any case.
        if not (alike := [folder for folder in subfolders(base) if folder.name.lower() == step.lower()]):
            return None
        base = alike[0]
    return base if steps else None


def _slashed(path: str) -> str:
    return path.replace("\\", "/")


def _steps(path: str) -> list[str]:
    return [step for step in path.split("/") if step not in ("", ".", "..")]


def _tails(path: str) -> list[Path]:
    """Returns a path's endings, the longest first."""
    return [Path(*_steps(path)[start:]) for start in range(len(_steps(path)))]


def _yaml_text(file: Path) -> str:
    """Returns the file's text, with the plain spaces that YAML insists on."""
    return read_text(file).replace("\t", "  ").replace("\xa0", " ").strip("\x1a")


def _read_yaml(file: Path) -> dict[str, Any]:
    import yaml

    try:
        # Everything stays text: otherwise the classes "no" and "007" would become false and 7.
        fields = yaml.load(_yaml_text(file), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        cause = _("{path} is not valid YAML ({error}); correct it.")
        raise DatasetError(cause.format(path=file, error=" ".join(str(error).split()))) from error
    if not isinstance(fields, dict) or not any(split_named(str(key)) for key in fields):
        cause = _(
            "{path} is not a YOLO dataset's description, which has “train” and “names”; choose that file."
        )
        raise DatasetError(cause.format(path=file))
    return fields


def _by_number(listed: object) -> dict[int, Any]:
    pairs = enumerate(listed) if isinstance(listed, list) else values.fields_of(listed).items()
    return dict(sorted({int(key): value for key, value in pairs if str(key).isdecimal()}.items()))


# Pairing photos with label files


def _pair_label_files(photos: Iterable[Path]) -> dict[Path, Path]:
    """Returns each photo's label file, or where that would be."""
    files: dict[Path, Path] = {}
    for folder, siblings in _by_folder(photos).items():
        candidates = _candidate_folders(folder)
        pairings = ((candidate, _paired_by_name(siblings, candidate)) for candidate in candidates)
        chosen, paired = next((pairing for pairing in pairings if pairing[1]), (candidates[0], {}))
        files |= {photo: paired.get(photo) or chosen / f"{photo.stem}.txt" for photo in siblings}
    return files


def _candidate_folders(folder: Path) -> list[Path]:
    """Returns where a folder's labels may be: "labels" in place of "images", beside the photos, or below."""
    candidates = []
    for above in (folder, *folder.parents):
        if above.name.lower() in PHOTO_FOLDERS:
            siblings = [child for child in subfolders(above.parent) if child.name.lower() in LABEL_FOLDERS]
            for sibling in sorted(siblings, key=lambda sibling: sibling.name != "labels"):
                candidate = sibling / folder.relative_to(above)
                if candidate.is_dir() or (above.name, sibling.name) == ("images", "labels"):
                    candidates.append(candidate)
            if above.name.lower() == "images":
                break
    return [*candidates, folder, folder / "labels"]


def _paired_by_name(photos: list[Path], folder: Path) -> dict[Path, Path]:
    """Returns the photos' label files in a folder. Label Studio's have a prefix that the photos may lack."""

    def key(stem: str) -> str:
        return loose_key(uploaded_as(fold_name(stem) + ".jpg"))

    names = {name.rpartition(".")[0]: name for name in file_names(folder, ".txt") if name not in _CLASS_LISTS}
    stems = [photo.stem for photo in photos]
    alike = defaultdict(list)
    for stem in names.keys() - stems:
        alike[key(stem)].append(names[stem])
    for stem in set(stems) - names.keys() if alike else ():
        if len(alike.get(key(stem), ())) == 1:
            names[stem] = alike[key(stem)][0]
    return {photo: folder / names[stem] for photo, stem in zip(photos, stems, strict=True) if stem in names}


def _orphan_files(config: _Config, used: Collection[Path]) -> list[Path]:
    """Returns the label files that have no photo. The lists in a data.yaml may leave some out on purpose."""
    if config.yaml and any(map(Path.is_file, config.place_paths)):
        return []
    taken = _by_folder(used)
    orphans: list[Path] = []
    for folder in sorted({*taken, *(() if config.yaml else _label_folders(config.root))}):
        names = set(file_names(folder, ".txt")) - {file.name for file in taken.get(folder, ())}
        orphans += filter(_is_label_file, (folder / name for name in sorted(names)))
    return orphans


def _by_folder(files: Iterable[Path]) -> dict[Path, list[Path]]:
    groups = defaultdict(list)
    for file in files:
        groups[file.parts[:-1]].append(file)  # Making each file's parent is slow.
    return {siblings[0].parent: siblings for siblings in groups.values()}


# Reading


def read(source: Source, builder: DatasetBuilder) -> Dataset:
    config = _Config(source, builder.options.photos)
    builder.categories = dict.fromkeys(config.names.values()) | builder.categories
    photos = config.photos(builder)
    files, by_model = _pair_label_files(photos), _model_lines(config)
    uses, lines = Counter(files.values()), config.read_labels(files.values())
    tracked = _ends_in_ids(config, lines.values())
    builder.notes += [*config.notes, *_notes(config, lines)]
    for record, (path, split) in enumerate(photos.items()):
        file, rows = files[path], []
        photo = Row(path, (0, record, UNKNOWN), file, split=split, size=UNIT_SIZE)
        if lines[file] and uses[file] > 1:
            cause = _("These labels could belong to {photo} or to another photo of that name")
            builder.report_at(file, lines[file][0][0], cause.format(photo=path.name), Outcome.NO_LABEL)
        for place, (number, line) in enumerate(lines[file] if uses[file] == 1 else ()):
            if fields := _fields(line):
                row = photo.annotation(number, place)
                row.model_labelled = line in by_model.get(file, ())
                try:
                    _read_line(builder, config, row, fields[:-1] if tracked else fields)
                    rows.append(row)
                except RowError as error:
                    builder.report(row, error, Outcome.NO_ROW)
        builder.rows += rows or [photo]
    no_photo = MissingPhotoError(_("There is no photo of this name"))
    for file in _orphan_files(config, uses):
        for number, _line in filled_lines(file):
            builder.report_at(file, number, no_photo, Outcome.NO_ROW)
    return builder.build()


def _fields(line: str) -> list[str]:
    return line.partition("#")[0].split()


def _all_fields(files: Iterable[_Lines]) -> Iterator[list[str]]:
    return filter(None, (_fields(line) for lines in files for _number, line in lines))


def _count_keypoints(files: Iterable[_Lines]) -> int:
    """Returns the usual number of keypoints a line. Coordinates are at most 1, so a 2 is a visibility."""
    counts = Counter(
        len(fields) // 3 - 1
        for fields in _all_fields(files)
        if len(fields) % 3 == 2
        and len(fields) > 5
        and all(re.fullmatch(r"[012](\.0*)?", field) for field in fields[7::3])
        and any(field.startswith("2") for field in fields[7::3])
    )
    return max(counts, key=counts.__getitem__, default=0)


def _ends_in_ids(config: _Config, files: Collection[_Lines]) -> bool:
    """Returns whether every line ends in a tracker's id: a whole number, and somewhere one above 1."""
    plain = 5 + config.point_count * config.point_size
    all_whole = all(len(fields) > plain and fields[-1].isdecimal() for fields in _all_fields(files))
    return all_whole and any(int(fields[-1]) > 1 for fields in _all_fields(files))


def _notes(config: _Config, lines: dict[Path, _Lines]) -> Iterator[str]:
    if config.point_count == len(LANDMARKS) and not any(config.point_names.values()):
        yield _(
            "The 8 keypoints have no “kpt_names”, so they are taken for the landmarks, in their usual order."
        )
    if lines and not any(map(Path.is_file, lines)):
        note = _("No photo has a label file; put them where YOLO looks for them, as in {file}.")
        yield note.format(file=next(iter(lines)))
    for folder in _by_folder(lines):
        file = _class_list_in(folder)
        if file and file not in config.class_lists:
            if not _read_class_list(file).items() <= config.names.items():
                note = _("{file} lists other classes than {used}, whose names are taken; check them.")
                yield note.format(file=file, used=config.source.path.name)
        elif not file and config.renumbering and file_names(folder, ".txt"):
            note = _("The lists of classes differ, and {folder} has none, so {used} is taken for it.")
            yield note.format(folder=folder, used=config.names_file)


def _model_lines(config: _Config) -> dict[Path, list[str]]:
    file = config.root / _MODEL_LINES_FILE
    saved = values.fields_of(read_json(file)) if file.is_file() else {}
    return {config.root / name: lines for name, lines in saved.items() if isinstance(lines, list)}


def _read_line(builder: DatasetBuilder, config: _Config, row: Row, fields: list[str]) -> None:
    """Sets a row's labels. One number more than a box, a pose or an outline needs is a model's confidence."""
    try:
        number, *numbers = map(float, fields)
    except ValueError:
        number, *numbers = (values.parse_number(field.replace(",", ".")) for field in fields)
    point_values = config.point_count * config.point_size
    posed = bool(point_values) and len(numbers) - point_values in (4, 5)
    if posed or len(numbers) in (4, 5):
        x, y, width, height = coordinates = numbers[:4]
        row.box = values.parse_box((x - width / 2, y - height / 2, width, height), sized=True)
        confidence = numbers[4 + posed * point_values :]
    elif len(numbers) > 5 and not point_values:
        coordinates, confidence = numbers[: len(numbers) // 2 * 2], numbers[len(numbers) // 2 * 2 :]
        row.outline = parse_outline([coordinates])
    if not (row.box or row.outline):
        raise RowError(_("A line should be a class and a box, an outline, or a box and all of “kpt_shape”"))
    if max(coordinates) >= 2:
        raise RowError(_("The numbers should be shares of the photo's size, from 0 to 1"))
    row.model_labelled |= bool(confidence)
    if posed:
        names = config.names_of_points(int(number) if number.is_integer() else UNKNOWN)
        size = config.point_size
        points = [numbers[start : start + size] for start in range(4, 4 + size * len(names), size)]
        row.put_points(names, [value for point in points for value in (*point[:2], _visibility(point))])
    row.category = config.names.get(int(number), "") if number.is_integer() else ""
    if not row.category:
        cause = _("Class {number} has no name in {file}", number=fields[0], file=config.names_file.name)
        builder.report(row, cause, Outcome.NO_LABEL)


def _visibility(point: list[float]) -> float:
    """Returns COCO's visibility. A model writes its confidence there, and some datasets write nothing."""
    if len(point) == 2:
        return 2 * (min(point) >= 0 and any(point))
    return 2 * (point[2] >= 0.5) if 0 < point[2] < 1 else point[2]


# Writing


_SLACK = 0.01  # Ultralytics drops a photo that has a coordinate further than this outside it.


def write(revision: Revision, output: Output) -> None:
    """Writes the labels, with copies of the photos, since YOLO pairs them by where they lie.

    Of a source, only the lines that changed are touched, and photos only move if a split has changed.
    """
    config = _Config(revision.source, revision.dataset.options.photos) if revision.source else None
    dataset = revision.dataset if config else _as_shares(_with_val(revision.dataset))
    source_files = _pair_label_files([*dataset.photos, *revision.dropped.values()]) if config else {}
    source_lines = config.read_labels(source_files.values()) if config else {}
    writer = _LineWriter(replace(revision, dataset=dataset), config)
    in_place = config if config and _can_stay(revision, config, source_files) else None
    folders = _photo_folders(dataset, config)
    model_lines = {}
    for done, rows in enumerate(revision.photos.values(), 1):
        photo = dataset.paths[rows[0]]
        if in_place:
            output.copy_photo(photo, photo.relative_to(in_place.root))
            file = source_files[photo].relative_to(in_place.root)
        else:
            copy = output.copy_for_training(photo, folders[standard_split(dataset.splits[rows[0]])])
            steps = ("labels" if step == "images" else step for step in copy.parent.parts)
            file = Path(*steps, f"{copy.stem}.txt")
        before = [line for _number, line in source_lines[source_files[photo]]] if config else []
        after, by_model = writer.lines_of_photo(rows, before)
        if not config or after != before or source_files[photo].parent in config.renumbering:
            output.write_lines(file, after)
        elif source_files[photo].is_file():
            output.copy_file(source_files[photo], file)
        if by_model:
            model_lines[file.as_posix()] = by_model
        output.progress(done, len(revision.photos))
    if model_lines:
        output.write_lines(Path(_MODEL_LINES_FILE), [json.dumps(model_lines, indent=1)])
    if in_place:
        _copy_the_rest(revision, in_place, set(source_lines), output)
    if in_place and not in_place.yaml:
        _write_class_lists(writer.names, in_place, output)
    else:
        _write_yaml(writer, config, None if in_place else folders, output)


class _LineWriter:
    """Turns annotations, whose coordinates are shares already, into the lines of label files."""

    def __init__(self, revision: Revision, config: _Config | None) -> None:
        self._revision, dataset = revision, revision.dataset
        self.names = dict(config.names) if config else {}
        self._numbers = {label_key(name): number for number, name in reversed(self.names.items())}
        for name in dataset.schema.categories:
            if label_key(name) not in self._numbers:
                self._numbers[label_key(name)] = number = max(self.names, default=-1) + 1
                self.names[number] = name
        self.point_names: dict[int, tuple[str, ...]] = {}
        self.point_count, self.point_size = 0, 3
        if config and config.point_count:
            self.point_names = {number: config.names_of_points(number) for number in self.names}
            self.point_count, self.point_size = config.point_count, config.point_size
        elif not config and (dataset.has_landmarks or any(dataset.keypoints)):
            for number in self.names:
                rows = np.flatnonzero(dataset.categories == number).tolist()
                self.point_names[number] = LANDMARKS * dataset.has_landmarks + point_names(dataset, rows)
            self.point_count = max(map(len, self.point_names.values()), default=0)
        self._outlined = not self.point_count and any(dataset.outlines)

    def lines_of_photo(self, rows: list[int], before: list[str]) -> tuple[list[str], list[str]]:
        """Returns a photo's lines, and those of them that a model labelled."""
        revision, by_model = self._revision, []
        dropped = revision.dropped_places(rows[0], len(before))
        lines = ["" if place in dropped else line for place, line in enumerate(before)]
        for row in rows:
            if (place := revision.records[row, 2]) == UNKNOWN:
                lines.append("")
            if revision.changed.labels[row]:
                lines[place] = self._line(row, lines[place].split())
            if revision.dataset.model_labelled[row] and lines[place]:
                by_model.append(lines[place])
        return list(filter(None, lines)), by_model

    def _line(self, row: int, before: list[str]) -> str:
        """Returns a row's line, or nothing if it lacks a category or a box."""
        dataset, changed = self._revision.dataset, self._revision.changed
        number = self._numbers.get(label_key(dataset.category(row)))
        same_class = before and not changed.categories[row]
        if number is None and not same_class:
            return ""
        start = before[0] if same_class else str(number)
        reshaped = changed.boxes[row] or changed.outlines[row] or changed.model_labelled[row]
        reposed = self.point_count and (changed.landmarks[row] or changed.categories[row])
        if before and not (reshaped or reposed):
            return " ".join([start, *before[1:]])
        if dataset.box(row) is None:
            return ""
        if self._outlined and (dataset.outlines[row] or not before):
            corners = _polygon(dataset, row, fit=bool(before and changed.boxes[row]))
            return f"{start} {_numbers_text(_within_photo(corners).ravel().tolist())}"
        near, far = _within_photo(dataset.boxes[row].astype(float)).reshape(2, 2)
        numbers = [*(near + far) / 2, *(far - near)]
        names = self.point_names.get(number or 0, ())
        for point in points_of(dataset, row, names) + [(0, 0, 0)] * (self.point_count - len(names)):
            numbers += (point if _is_within_photo(point[:2]) else (0, 0, 0))[: self.point_size]
        return f"{start} {_numbers_text(numbers)}"


def _is_within_photo(shares: Sequence[float] | np.ndarray) -> bool:
    return bool(np.min(shares) >= -_SLACK and np.max(shares) <= 1 + _SLACK)


def _within_photo(shares: np.ndarray) -> np.ndarray:
    return shares if _is_within_photo(shares) else shares.clip(0, 1)


def _polygon(dataset: Dataset, row: int, fit: bool) -> np.ndarray:
    """Returns a row's outline as one polygon. With `fit`, it is stretched to a box that was redrawn."""
    from scipy.spatial import KDTree

    near, far = dataset.boxes[row].reshape(2, 2)
    if not (outline := dataset.outlines[row]):
        return np.array([near, (far[0], near[1]), far, (near[0], far[1])])
    corners, *others = outline.polygons
    for polygon in others:  # Each hangs on the nearest corner by a line with no width.
        distances, nearest = KDTree(corners).query(polygon)
        start = int(distances.argmin())
        loop = np.r_[polygon[start:], polygon[: start + 1]]
        corners = np.r_[corners[: nearest[start] + 1], loop, corners[nearest[start] :]]
    if fit:
        return near + (corners - corners.min(axis=0)) / np.ptp(corners, axis=0).clip(1e-9) * (far - near)
    return corners


def _numbers_text(numbers: Iterable[float]) -> str:
    return " ".join(f"{round(float(number), 7) + 0:.7f}".rstrip("0").rstrip(".") for number in numbers)


def _with_val(dataset: Dataset) -> Dataset:
    """Returns the dataset with a val split, which Ultralytics insists on, taken from train if need be."""
    if "val" in dataset.splits:
        return dataset
    splits = [standard_split(split) for split in dataset.splits]
    filled = fill_splits(replace(dataset, splits=splits)).splits
    splits = [new if new == "val" else old for old, new in zip(splits, filled, strict=True)]
    return replace(dataset, splits=splits)


def _as_shares(dataset: Dataset) -> Dataset:
    frames = {}
    for path in dataset.photos:
        if size := size_of(path):
            frames[path] = SourceFrame((size["width"], size["height"]), UNIT_SIZE, 1)
    shares = transform_coordinates(dataset, frames, back=True)
    unmeasured = np.array([path not in frames for path in dataset.paths])
    return replace(shares, boxes=np.where(unmeasured[:, None], np.nan, shares.boxes))


def _can_stay(revision: Revision, config: _Config, label_files: dict[Path, Path]) -> bool:
    """Returns whether the copy can have the source's layout."""
    files = [*config.place_paths, *label_files, *label_files.values(), *config.class_lists]
    return not revision.changed.splits.any() and all(file.is_relative_to(config.root) for file in files)


def _photo_folders(dataset: Dataset, config: _Config | None) -> dict[str, Path]:
    """Returns each split's folder. A source keeps its word for a split, and its order of folders."""
    places = config.place_paths if config else []
    split_first = any(place.name == "images" and split_named(place.parent.name) for place in places)
    words = {split_named(step): step for place in places if place.is_dir() for step in place.parts[-2:]}
    used = {standard_split(split) for split in dataset.splits}
    steps = {split: ("images", words.get(split, split)) for split in SPLITS if split in used}
    return {split: Path(*(pair[::-1] if split_first else pair)) for split, pair in steps.items()}


def _copy_the_rest(revision: Revision, config: _Config, used: set[Path], output: Output) -> None:
    """Copies the lists of photos, less the excluded ones, and the label files of no photo."""
    root, excluded = config.root, set(revision.dropped.values()) - set(revision.dataset.photos)
    for file in _orphan_files(config, used):
        output.copy_file(file, file.relative_to(root))
    for place in config.place_paths:
        if place.is_dir():
            (output.draft / place.relative_to(root)).mkdir(parents=True, exist_ok=True)
            continue
        lines = []
        for _number, line, photo in _read_photo_list(place, PhotoFinder(place.parent)):
            if isinstance(photo, Path) and re.match(r"\s*([/\\]|[A-Za-z]:|\.\.)", line):
                line = f"./{Path(os.path.relpath(photo, place.parent)).as_posix()}"
            if photo not in excluded:
                lines.append(line)
        output.write_lines(place.relative_to(root), lines)


def _write_class_lists(names: dict[int, str], config: _Config, output: Output) -> None:
    """Writes the source's lists of classes, and Darknet's or Label Studio's file that goes with them."""
    root = config.root
    for file in config.class_lists:
        output.write_lines(file.relative_to(root), names.values())
    if settings := config.darknet_file:
        text = re.sub(r"(?m)^(\s*classes\s*=\s*)\d+", rf"\g<1>{len(names)}", read_text(settings))
        output.write_lines(Path(settings.name), text.splitlines())
    if config.point_names:
        notes = read_json(root / _NOTES_FILE)
        categories = values.records_in(notes["categories"])
        noted = {values.text_of(category.get("id")): category for category in categories}
        notes["categories"] = [
            noted.get(str(number), {}) | {"id": number, "name": name} for number, name in names.items()
        ]
        output.write_lines(Path(_NOTES_FILE), [json.dumps(notes, indent=2)])


def _write_yaml(
    writer: _LineWriter, config: _Config | None, folders: dict[str, Path] | None, output: Output
) -> None:
    """Writes data.yaml. Without `folders`, the photos lie as they do in the source."""
    import yaml

    source = config.yaml if config else None
    before: dict[str, Any] = yaml.safe_load(_yaml_text(source)) if source else {}
    fields = {key: value for key, value in before.items() if key != "path" or value in (".", "./")}
    if config and folders is None:
        keys, places = {split_named(str(key)): key for key in fields}, defaultdict(list)
        for split, written, place in config.places:
            places[keys[split]].append(place.relative_to(config.root).as_posix() if place else written)
        fields |= {key: names if len(names) > 1 else names[0] for key, names in places.items()}
    elif folders is not None:
        fields = {key: value for key, value in fields.items() if not split_named(str(key))}
        fields |= {"train": None, "val": None} | {split: path.as_posix() for split, path in folders.items()}
        for split in ("train", "val"):
            if split not in folders:
                note = _("No photo is in {split}, which Ultralytics needs for training; add some.")
                output.notes.append(note.format(split=split))
    if not config or not source or writer.names != config.names:
        as_list = isinstance(before.get("names"), list)
        fields["names"] = list(writer.names.values()) if as_list else writer.names
        fields |= {"nc": len(writer.names)} if "nc" in fields else {}
    if writer.point_count and "kpt_shape" not in fields:
        fields["kpt_shape"] = [writer.point_count, writer.point_size]
        fields["kpt_names"] = {number: list(names) for number, names in writer.point_names.items()}
        if set(writer.point_names.values()) == {LANDMARKS}:
            fields["flip_idx"] = list(MIRRORED_LANDMARKS)
    if source and fields == before:
        output.copy_file(source, Path(source.name))
    else:
        text = yaml.safe_dump(fields, allow_unicode=True, sort_keys=False, default_flow_style=False)
        output.write_lines(Path(source.name if source else "data.yaml"), [text.rstrip()])
