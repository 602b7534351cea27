"""Recognises a YOLO dataset, pairs its photos with their label files, and reads those."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from fashion_browser.datasets import values
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.datasets.reading.builder import DatasetBuilder, Row
from fashion_browser.datasets.reading.files import (
    fields_of,
    filled_lines,
    list_of,
    read_json,
    read_text,
    records_in,
    start_of,
    text_of,
)
from fashion_browser.datasets.reading.frames import SHARES
from fashion_browser.datasets.reading.photos import PhotoFinder, is_photo_name, loose_key, uploaded_as
from fashion_browser.datasets.reading.shapes import default_point_names, parse_outline, put_points
from fashion_browser.datasets.reading.source import (
    LABEL_FOLDERS,
    PHOTO_FOLDERS,
    Source,
    entries,
    file_names,
    files_in,
    is_part,
    subfolders,
)
from fashion_browser.datasets.values import MissingPhotoError, Outcome, RowError, split_named
from fashion_browser.errors import DatasetError
from fashion_browser.files import fold_name
from fashion_browser.garments import LANDMARKS
from fashion_browser.imaging.scan import find_photos
from fashion_browser.translation import _

YAML_SUFFIXES = (".yaml", ".yml")
_CLASS_LISTS = ("classes.txt", "obj.names", "_darknet.labels", "labels.txt", "predefined_classes.txt")
NOTES_FILE = "notes.json"  # Label Studio's class numbers and keypoint names.
MODEL_LINES_FILE = "model_labelled.json"  # For each label file, the lines that a model wrote.
_LABEL_LINE = re.compile(r"\s*\d+(\.0*)?(\s+[-+.,\de]+){4,}\s*")


# Recognising


def is_description(path: Path) -> bool:
    if path.suffix.lower() not in YAML_SUFFIXES or not path.is_file():
        return False
    keys = set(re.findall(rb"\b(names|nc|train|val|test)[\"']?\s*:", start_of(path)))
    return bool(keys & {b"names", b"nc"} and keys - {b"names", b"nc"})


def find(folder: Path) -> Source | None:
    """Returns the dataset of the folder's data.yaml or, without one, of its lists of classes."""
    descriptions = list(filter(is_description, entries(folder)))
    descriptions = [file for file in descriptions if file.stem in ("data", "dataset")][:1] or descriptions
    if descriptions:
        return Source.of_file("yolo", descriptions[0]) if len(descriptions) == 1 else None
    if folder.name == "labels" or (folder.parent.name == "labels" and not find_photos(folder)):
        return find(folder.parent)
    if class_list := _class_list_in(folder) or _class_list_in(folder / "labels"):
        return Source.of_file("yolo", class_list) if _label_folders(folder) else None
    # labelImg and Roboflow put a list into each folder of label files.
    parts = [each for each in subfolders(folder) if is_part(each)]
    if any(_class_list_in(each) for part in parts for each in (part, *subfolders(part))):
        folders = [each for each in _label_folders(folder) if any(map(each.is_relative_to, parts))]
        # A lone folder with its photos is found by its list, under whose path its label edits are saved.
        alone = len(folders) == 1 and find_photos(
            folders[0].parent if folders[0].name == "labels" else folders[0]
        )
        if any(map(_class_list_in, folders)) and not alone:
            return Source("yolo", folder, tuple(folders))
    if values.split_of_folder(folder.name) and (folder / "labels").is_dir():  # One split of a dataset.
        above = list(filter(is_description, entries(folder.parent)))
        return find(folder.parent) if above else None
    return None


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


# The description


class _SplitPlace(NamedTuple):
    """A folder of a split's photos, or a list of them."""

    split: str
    written: str
    path: Path | None  # None where it wasn't found.


class YoloDescription:
    """A dataset's classes and keypoints, and where each split's photos are."""

    def __init__(self, source: Source, photos: Path | None = None) -> None:
        self.source, self.notes = source, list[str]()
        self.yaml = source.path if source.is_file and source.path.suffix.lower() in YAML_SUFFIXES else None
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
        self.names = self._described_names() if self.yaml else self._listed_names()
        shape = self.fields.get("kpt_shape")
        valid = isinstance(shape, list) and re.fullmatch(r"\d{1,4} [23]", " ".join(map(str, shape)))
        self.point_count, self.point_size = map(int, shape) if valid and shape else (0, 3)
        if not self.names or (shape and not valid):
            cause = _(
                "{path} needs its classes under “names”, and any “kpt_shape” as two numbers; correct it."
            )
            cause = cause if self.yaml else _("{path} is empty; list the classes in it, one a line.")
            raise DatasetError(cause.format(path=next(iter(self.class_lists), source.path)))
        self.places = list(self._described_places(photos is None) if self.yaml else self._darknet_places())

    def names_of_points(self, number: int) -> tuple[str, ...]:
        return (self.point_names.get(number) or default_point_names(self.point_count))[: self.point_count]

    def photos(self, builder: DatasetBuilder) -> dict[Path, str]:
        """Returns each photo's split. A photo in several, as where val repeats train, has the first."""
        splits: dict[Path, str] = {}
        for split, written, place in sorted(self.places, key=lambda place: place.split != "train"):
            if place is None:
                cause = _("There is no folder or list “{name}” for {split}").format(name=written, split=split)
                file = self.darknet_file or self.source.path
                builder.report_at(file, None, MissingPhotoError(cause), Outcome.NO_ROW)
                continue
            photos = find_photos(place) if place.is_dir() else []
            for number, _line, photo in read_photo_list(place, builder.finder(place.parent)):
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
        return {
            path: values.split_in_path(path.relative_to(self.root)) for path in find_photos(self.root)
        } | splits

    def lines(self, file: Path) -> list[tuple[int, str]]:
        """Returns a label file's lines and their numbers, with the classes numbered as in `names`."""
        if not (numbers := self.renumbering and self.renumbering.get(file.parent)):
            return list(filled_lines(file))
        return [
            (at, re.sub(r"^\s*(\d+)", lambda found: str(numbers.get(int(found[1]), found[1])), line))
            for at, line in filled_lines(file)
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

    def _described_names(self) -> dict[int, str]:
        names = self.fields.get("names")
        if isinstance(names, str) and os.path.isfile(self.root / names):  # noqa: PTH113
            return _read_class_list(self.root / names)
        if not names and (count := str(self.fields.get("nc"))).isdecimal():
            names = [f"class {number}" for number in range(min(int(count), 10_000))]
        return {number: str(name).strip() for number, name in _by_number(names).items()}

    def _listed_names(self) -> dict[int, str]:
        """Returns the classes of all lists. Label Studio's notes give numbers that its list doesn't."""
        names, *others = [*self.class_lists.values()] or [{}]
        new = dict.fromkeys(name for each in others for name in each.values() if name not in names.values())
        names = names | dict(enumerate(new, len(names)))
        file = self.root / NOTES_FILE
        notes = fields_of(read_json(file)) if b'"categories"' in start_of(file) else {}
        categories = records_in(notes.get("categories"))
        noted = _by_number({text_of(category.get("id")): category for category in categories})
        for number, category in noted.items():
            self.point_names[number] = tuple(map(str, list_of(category.get("keypoints") or [])))
        noted_names = {number: text_of(category.get("name")) for number, category in noted.items()}
        return noted_names if sorted(noted_names.values()) == sorted(names.values()) else names

    def _described_places(self, follow_path: bool) -> Iterator[_SplitPlace]:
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


def read_photo_list(file: Path, finder: PhotoFinder) -> list[tuple[int, str, Path | RowError]]:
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


def yaml_text(file: Path) -> str:
    """Returns the file's text, with the plain spaces that YAML insists on."""
    return read_text(file).replace("\t", "  ").replace("\xa0", " ").strip("\x1a")


def _read_yaml(file: Path) -> dict[str, Any]:
    import yaml

    try:
        # Everything stays text: otherwise the classes "no" and "007" would become false and 7.
        fields = yaml.load(yaml_text(file), yaml.BaseLoader)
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
    pairs = enumerate(listed) if isinstance(listed, list) else fields_of(listed).items()
    return dict(sorted({int(key): value for key, value in pairs if str(key).isdecimal()}.items()))


# Pairing photos with label files


def pair_label_files(photos: Iterable[Path]) -> dict[Path, Path]:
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
            siblings = [each for each in subfolders(above.parent) if each.name.lower() in LABEL_FOLDERS]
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


def orphan_files(description: YoloDescription, used: Collection[Path]) -> list[Path]:
    """Returns the label files that have no photo. The lists in a data.yaml may leave some out on purpose."""
    lists = [place.path for place in description.places if place.path and place.path.is_file()]
    if description.yaml and lists:
        return []
    taken = _by_folder(used)
    orphans: list[Path] = []
    for folder in sorted({*taken, *(() if description.yaml else _label_folders(description.root))}):
        names = set(file_names(folder, ".txt")) - {file.name for file in taken.get(folder, ())}
        orphans += filter(_is_label_file, (folder / name for name in sorted(names)))
    return orphans


def _by_folder(files: Iterable[Path]) -> dict[Path, list[Path]]:
    groups = defaultdict(list)
    for file in files:
        groups[file.parts[:-1]].append(file)  # Making each file's parent is slow.
    return {siblings[0].parent: siblings for siblings in groups.values()}


# Reading


def read(source: Source, options: ReadOptions) -> Dataset:
    builder, description = DatasetBuilder(source.name, options), YoloDescription(source, options.photos)
    declared = {name: builder.categories.get(name) for name in description.names.values()}
    builder.categories = declared | builder.categories
    photos = description.photos(builder)
    files, by_model = pair_label_files(photos), _model_lines(description)
    uses, lines = Counter(files.values()), {file: description.lines(file) for file in files.values()}
    tracked = detect_line_layout(description, lines.values())
    builder.notes += [*description.notes, *_notes(description, lines)]
    for record, (path, split) in enumerate(photos.items()):
        file, count = files[path], len(builder.rows)
        builder.sizes[path], its_lines = SHARES, lines[file]
        if its_lines and uses[file] > 1:
            cause = _("These labels could belong to {photo} or to another photo of that name")
            cause = cause.format(photo=path.name)
            builder.report_at(file, its_lines[0][0], cause, Outcome.NO_LABEL)
            its_lines = []
        unconfirmed = by_model.get(file, ())
        for place, (number, line) in enumerate(its_lines):
            row = Row(path, (0, record, place), file, number, split, model_labelled=line in unconfirmed)
            if fields := _fields(line):
                try:
                    _read_line(builder, description, row, fields[:-1] if tracked else fields)
                except RowError as error:
                    builder.report(row, error, Outcome.NO_ROW)
        if len(builder.rows) == count:
            builder.rows.append(Row(path, (0, record, UNKNOWN), file, split=split))
    no_photo = MissingPhotoError(_("There is no photo of this name"))
    for file in orphan_files(description, uses):
        for number, _line in filled_lines(file):
            builder.report_at(file, number, no_photo, Outcome.NO_ROW)
    return builder.build()


def _fields(line: str) -> list[str]:
    return line.partition("#")[0].split()


def detect_line_layout(description: YoloDescription, files: Collection[list[tuple[int, str]]]) -> bool:
    """Returns whether lines end in a tracker's id, and fills in a keypoint count that no file states.

    Coordinates are at most 1, so a whole number above that is an id or a keypoint's visibility.
    """

    def lines() -> Iterator[list[str]]:
        return filter(None, (_fields(line) for file in files for _number, line in file))

    if not description.point_count:
        posed = Counter(
            len(fields) // 3 - 1
            for fields in lines()
            if len(fields) % 3 == 2
            and len(fields) > 5
            and all(re.fullmatch(r"[012](\.0*)?", field) for field in fields[7::3])
            and any(field.startswith("2") for field in fields[7::3])
        )
        description.point_count = max(posed, key=posed.__getitem__, default=0)
    plain = 5 + description.point_count * description.point_size
    all_have_ids = all(len(fields) > plain and fields[-1].isdecimal() for fields in lines())
    return all_have_ids and any(int(fields[-1]) > 1 for fields in lines())


def _notes(description: YoloDescription, lines: dict[Path, list[tuple[int, str]]]) -> Iterator[str]:
    if description.point_count == len(LANDMARKS) and not any(description.point_names.values()):
        yield _(
            "The 8 keypoints have no “kpt_names”, so they are taken for the landmarks, in their usual order."
        )
    if lines and not any(map(Path.is_file, lines)):
        note = _("No photo has a label file; put them where YOLO looks for them, as in {file}.")
        yield note.format(file=next(iter(lines)))
    for folder in _by_folder(lines):
        file = _class_list_in(folder)
        if file and file not in description.class_lists:
            if not _read_class_list(file).items() <= description.names.items():
                note = _("{file} lists other classes than {used}, whose names are taken; check them.")
                yield note.format(file=file, used=description.source.path.name)
        elif not file and description.renumbering and file_names(folder, ".txt"):
            note = _("The lists of classes differ, and {folder} has none, so {used} is taken for it.")
            yield note.format(folder=folder, used=next(iter(description.class_lists)))


def _model_lines(description: YoloDescription) -> dict[Path, list[str]]:
    file = description.root / MODEL_LINES_FILE
    saved = fields_of(read_json(file)) if file.is_file() else {}
    return {description.root / name: lines for name, lines in saved.items() if isinstance(lines, list)}


def _read_line(builder: DatasetBuilder, description: YoloDescription, row: Row, fields: list[str]) -> None:
    """Adds a line's row. One number more than a box, a pose or an outline needs is a model's confidence."""
    try:
        number, *numbers = map(float, fields)
    except ValueError:
        number, *numbers = (values.parse_number(field.replace(",", ".")) for field in fields)
    point_values = description.point_count * description.point_size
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
        names = description.names_of_points(int(number) if number.is_integer() else UNKNOWN)
        size = description.point_size
        points = [numbers[at : at + size] for at in range(4, 4 + size * len(names), size)]
        put_points(row, names, [value for point in points for value in (*point[:2], _visibility(point))])
    row.category = description.names.get(int(number), "") if number.is_integer() else ""
    if not row.category:
        cause = _("Class {number} has no name in {file}")
        listed_in = next(iter(description.class_lists), description.source.path)
        builder.report(row, cause.format(number=fields[0], file=listed_in.name), Outcome.NO_LABEL)
    builder.rows.append(row)


def _visibility(point: list[float]) -> float:
    """Returns COCO's visibility. A model writes its confidence there, and some datasets write nothing."""
    if len(point) == 2:
        return 2 * (min(point) >= 0 and any(point))
    return 2 * (point[2] >= 0.5) if 0 < point[2] < 1 else point[2]
