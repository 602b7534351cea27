"""YOLO's detection, segmentation and pose labels: a data.yaml, and a text file for each photo."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from fashion_browser.datasets.dataset import SPLITS, UNKNOWN, Dataset, SourceFrame
from fashion_browser.datasets.formats.format import Format
from fashion_browser.datasets.options import ReadOptions
from fashion_browser.datasets.reading.builder import DatasetBuilder, Row
from fashion_browser.datasets.reading.files import filled_lines, read_json, read_text, start_of
from fashion_browser.datasets.reading.frames import SHARES, transformed
from fashion_browser.datasets.reading.shapes import parse_outline, put_points
from fashion_browser.datasets.reading.source import Source, entries, files_in, subfolders
from fashion_browser.datasets.values import (
    LABEL_LEFT_OUT,
    SKIPPED,
    Problem,
    RowError,
    label_key,
    parse_box,
    parse_number,
    split_in_path,
    split_named,
)
from fashion_browser.datasets.writing import Output, Revision, point_names, points_of, size_of
from fashion_browser.errors import DatasetError
from fashion_browser.garments import LANDMARKS, MIRRORED_LANDMARKS
from fashion_browser.imaging.scan import find_photos
from fashion_browser.translation import N_, _

SUFFIXES = (".yaml", ".yml")
CLASS_LISTS = ("classes.txt", "obj.names", "labels/classes.txt")
MARKS_FILE = "model_labelled.json"  # By label file, the lines that a model wrote.


class Config:
    def __init__(self, file: Path, photos: Path | None = None) -> None:
        self.file, self.is_yaml = file, file.suffix.lower() in SUFFIXES
        self.root = photos or (file.parent.parent if file.parent.name == "labels" else file.parent)
        self.fields = _read_yaml(file) if self.is_yaml else {"names": read_text(file).rstrip().splitlines()}
        names = self.fields.get("names")
        if isinstance(names, str) and (self.root / names).is_file():
            names = read_text(self.root / names).rstrip().splitlines()
        if not names and (count := str(self.fields.get("nc"))).isdecimal():
            names = [f"class {number}" for number in range(min(int(count), 10_000))]
        self.names = {number: str(name).strip() for number, name in _numbered(names).items()}
        shape = self.fields.get("kpt_shape")
        valid = isinstance(shape, list) and re.fullmatch(r"\d{1,4} [23]", " ".join(map(str, shape)))
        self.points, self.point_size = map(int, shape) if valid and shape else (0, 3)
        if not self.names or (shape and not valid):
            cause = _(
                "{path} needs its classes under “names”, and any “kpt_shape” as two numbers; correct it."
            )
            raise DatasetError(cause.format(path=file))
        self.point_names = {
            n: tuple(map(str, own)) for n, own in _numbered(self.fields.get("kpt_names")).items()
        }

    def names_of_points(self, number: int) -> tuple[str, ...]:
        """Without names, eight are the landmarks."""
        numbered = LANDMARKS if self.points == len(LANDMARKS) else tuple(map(str, range(1, self.points + 1)))
        return (self.point_names.get(number) or numbered)[: self.points]

    def places(self) -> Iterator[tuple[str, str, Path | None]]:
        """Each split's folders or lists: as written, and as found."""
        for key, value in self.fields.items():
            if split := split_named(str(key)):
                written = [
                    each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)
                ]
                yield from (
                    (split, each, self._find(each)) for each in written if each not in ("", "null", "~")
                )

    def photos(self, builder: DatasetBuilder) -> dict[Path, str]:
        """With their splits. One that is in several, as where val repeats train, has the first."""
        if not self.is_yaml:
            return {path: split_in_path(path.relative_to(self.root)) for path in find_photos(self.root)}
        photos: dict[Path, str] = {}
        for split, written, place in sorted(self.places(), key=lambda entry: entry[0] != "train"):
            if place is None:
                cause = _("There is no folder or list “{name}” for {split}").format(name=written, split=split)
                builder.problems.append(Problem.of(self.file, None, cause, SKIPPED))
                continue
            own = find_photos(place) if place.is_dir() else _listed(place, builder)
            if any(photos.get(path, split) != split for path in own):
                note = _("Some photos of {split} are in another split too, and count only there.")
                builder.notes.append(note.format(split=split))
            photos |= {path: split for path in own if path not in photos}
        return photos

    def _find(self, written: str) -> Path | None:
        """Beside this file comes before its `path`, which names the computer that it was written on."""
        name, base = written.replace("\\", "/"), str(self.fields.get("path") or "").replace("\\", "/")
        steps = [step for step in name.split("/") if step not in ("", ".", "..")]
        foreign = re.match(r"/|[A-Za-z]:|\.\./", name)
        tails = [steps[start:] for start in range(len(steps))] if foreign else []
        candidates = [
            *([] if foreign else [self.root / name]),
            *(
                self.root.joinpath(*tail) for tail in tails[: name.startswith("../")]
            ),  # As Roboflow writes it.
            self.root / base / name,
            self.root.parent / base / name,
            *(
                self.root.joinpath(*tail)
                for tail in tails
                if any(map(split_named, tail)) or len(tail) == len(steps[-1:])
            ),
        ]
        for candidate in candidates:
            with suppress(OSError):
                if (path := Path(os.path.normpath(candidate))).exists():
                    return path
        place = self.root
        for step in steps:  # Windows and macOS let a folder's name have any case.
            if not (alike := [each for each in subfolders(place) if each.name.lower() == step.lower()]):
                return None
            place = alike[0]
        return place if steps else None


def label_file(photo: Path) -> Path:
    """In the folder "labels" that stands for the last "images" above the photo, or else beside the photo."""
    before, images, after = str(photo).rpartition(f"{os.sep}images{os.sep}")
    return Path(f"{before}{os.sep}labels{os.sep}{after}" if images else photo).with_suffix(".txt")


def has_label_files(folder: Path) -> bool:
    """A list of classes alone may belong to any dataset."""
    if not any((folder / name).is_file() for name in CLASS_LISTS):
        return False
    near = [folder, *subfolders(folder)]
    near += [below for each in near[1:] for below in subfolders(each)]
    files = (file for each in near for file in islice(files_in(each, ".txt"), 20))
    return any(
        re.fullmatch(r"\s*\d+(\s+[-+.,\de]+){4,}\s*", line)
        for file in files
        for _n, line in islice(filled_lines(file), 1)
    )


def _listed(file: Path, builder: DatasetBuilder) -> list[Path]:
    lines, photos = list(filled_lines(file)), []
    names = [
        re.sub(r"^data/(?=images/|obj_)", "", line) if not (file.parent / "data").is_dir() else line
        for _n, line in lines
    ]
    for (number, _line), path in zip(lines, builder.finder(file.parent).locate(names), strict=True):
        if isinstance(path, RowError):
            builder.problems.append(Problem.of(file, number, path, SKIPPED))
        else:
            photos.append(path)
    return photos


def yaml_text(file: Path) -> str:
    """With the spaces that YAML insists on."""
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


def _numbered(values: object) -> dict[int, Any]:
    if isinstance(values, dict):
        return dict(sorted((int(key), value) for key, value in values.items() if str(key).isdecimal()))
    return dict(enumerate(values)) if isinstance(values, list) else {}


def read(source: Source, options: ReadOptions) -> Dataset:
    builder, config = DatasetBuilder(source.name, options), Config(source.path, options.photos)
    builder.categories = {
        name: builder.categories.get(name) for name in config.names.values()
    } | builder.categories
    if config.points == len(LANDMARKS) and not config.point_names:
        note = _(
            "The 8 keypoints have no “kpt_names”, so they are taken for the landmarks, in their usual order."
        )
        builder.notes.append(note)
    photos = config.photos(builder)
    files, marks = label_files(photos), _marks(config)
    uses = Counter(files.values())
    for record, (path, split) in enumerate(photos.items()):
        file, before = files[path], len(builder.rows)
        builder.sizes[path], lines = SHARES, list(filled_lines(file))
        if lines and uses[file] > 1:
            cause = _("These labels could belong to {photo} or to another photo of that name").format(
                photo=path.name
            )
            builder.problems.append(Problem.of(file, lines[0][0], cause, LABEL_LEFT_OUT))
            lines = []
        for place, (number, line) in enumerate(lines):
            row = Row(
                path, (0, record, place), file, number, split, model_labelled=line in marks.get(file, ())
            )
            try:
                _read_line(builder, config, row, line.partition("#")[0].split())
            except RowError as error:
                builder.report(row, error, SKIPPED)
        if len(builder.rows) == before:
            builder.rows.append(Row(path, (0, record, UNKNOWN), file, split=split))
    for file in orphans(config, files.values()):
        for number, _line in filled_lines(file):
            builder.problems.append(Problem.of(file, number, _("There is no photo of this name"), SKIPPED))
    return builder.build()


def label_files(photos: Iterable[Path]) -> dict[Path, Path]:
    """Darknet and labelImg keep a photo's labels beside it, in "images" too."""
    files = {photo: label_file(photo) for photo in photos}
    absent = {folder for folder in {file.parent for file in files.values()} if not folder.is_dir()}
    return {
        photo: photo.with_suffix(".txt") if file.parent in absent else file for photo, file in files.items()
    }


def orphans(config: Config, files: Iterable[Path]) -> list[Path]:
    """The label files that have no photo. A list of photos may leave some out on purpose."""
    used, places = set(files), [place for split, written, place in config.places()]
    if any(place and place.is_file() for place in places):
        return []
    found = (file for folder in sorted({file.parent for file in used}) for file in files_in(folder, ".txt"))
    return [
        f
        for f in found
        if f not in used and f.name not in CLASS_LISTS and not f.name.lower().startswith("readme")
    ]


def _marks(config: Config) -> dict[Path, list[str]]:
    file = config.root / MARKS_FILE
    marks = read_json(file) if file.is_file() else {}
    pairs = marks.items() if isinstance(marks, dict) else ()
    return {config.root / name: lines for name, lines in pairs if isinstance(lines, list)}


def _read_line(builder: DatasetBuilder, config: Config, row: Row, fields: list[str]) -> None:
    if not fields:
        return
    try:
        number, *values = map(float, fields)
    except ValueError:
        number, *values = (parse_number(field.replace(",", ".")) for field in fields)
    pose = config.points and len(values) - config.points * config.point_size in (4, 5)
    if pose or len(values) in (4, 5):  # A fifth number is a model's confidence.
        x, y, width, height = values[:4]
        row.box = parse_box((x - width / 2, y - height / 2, width, height), sized=True)
        row.model_labelled |= len(values) == 5 + pose * config.points * config.point_size
        if min(values[:4]) > 2:
            raise RowError(_("The numbers should be shares of the photo's size, from 0 to 1"))
    elif len(values) > 5 and not config.points:
        row.outline = parse_outline([values[: len(values) // 2 * 2]])
        if len(values) % 2:
            raise RowError(_("An outline needs an x and a y for each corner"))
    if not (row.box or row.outline):
        raise RowError(_("A line should be a class and a box, an outline, or a box and all of “kpt_shape”"))
    if pose:
        names = config.names_of_points(int(number) if number.is_integer() else UNKNOWN)
        points = [values[at : at + config.point_size] for at in range(4, len(values), config.point_size)]
        put_points(
            row, names, [n for point in points[: len(names)] for n in (*point[:2], _visibility(point))]
        )
    row.category = config.names.get(int(number), "") if number.is_integer() else ""
    if not row.category:
        cause = _("Class {number} has no name in {file}").format(number=fields[0], file=config.file.name)
        builder.report(row, cause, LABEL_LEFT_OUT)
    builder.rows.append(row)


def _visibility(point: list[float]) -> float:
    """Without a third number, a point at the corner is not labelled. A model writes its confidence."""
    if len(point) == 2:
        return 2 * (min(point) >= 0 and any(point))
    return 2 * (point[2] >= 0.5) if 0 < point[2] < 1 else point[2]


def box_text(dataset: Dataset, row: int) -> str:
    x1, y1, x2, y2 = dataset.boxes[row].tolist()
    return _numbers(((x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1))


def points_text(dataset: Dataset, row: int, names: tuple[str, ...], count: int, size: int) -> str:
    points = points_of(dataset, row, names) + [(0, 0, 0)] * (count - len(names))
    return _numbers(number for point in points for number in point[:size])


def outline_text(dataset: Dataset, row: int, fit: bool) -> str:
    """One polygon, which is also the box. With `fit`, it is stretched to a box that was redrawn."""
    near, far = dataset.boxes[row].reshape(2, 2)
    if not (outline := dataset.outlines[row]):
        return _numbers((*near, far[0], near[1], *far, near[0], far[1]))
    corners = _joined(outline.polygons)
    if fit:
        corners = near + (corners - corners.min(axis=0)) / np.ptp(corners, axis=0).clip(1e-9) * (far - near)
    return _numbers(corners.ravel().tolist())


def _joined(polygons: list[np.ndarray]) -> np.ndarray:
    """Each further polygon hangs on the nearest corner by a line with no width."""
    from scipy.spatial import KDTree

    corners = polygons[0]
    for polygon in polygons[1:]:
        distances, nearest = KDTree(corners).query(polygon)
        start = int(distances.argmin())
        loop = np.r_[polygon[start:], polygon[: start + 1]]
        corners = np.r_[corners[: nearest[start] + 1], loop, corners[nearest[start] :]]
    return corners


def _numbers(numbers: Iterable[float]) -> str:
    return " ".join(f"{round(float(number), 7) + 0:.7f}".rstrip("0").rstrip(".") for number in numbers)


_SPLITS = {"": "train", "query": "test", "gallery": "test"}


def write(revision: Revision, output: Output) -> None:
    config = Config(revision.source.path, revision.dataset.options.photos) if revision.source else None
    dataset = revision.dataset if config else _as_shares(revision.dataset)
    lines = _Lines(replace(revision, dataset=dataset), config)
    sources = label_files(dataset.photos) if config else {}
    in_place = bool(config and _can_stay(revision, config))
    folders, marks = _folders(dataset, config), dict[str, list[str]]()
    for done, rows in enumerate(revision.photos.values(), 1):
        photo, split = dataset.paths[rows[0]], dataset.splits[rows[0]]
        if config and in_place:
            output.copy_photo(photo, photo.relative_to(config.root))
            file = sources[photo].relative_to(config.root)
        else:
            wanted = folders[_SPLITS.get(split, split)] / photo.name
            file = label_file(os.sep / output.copy_photo(photo, wanted, own_stem=True)).relative_to(os.sep)
        before = [line for _, line in filled_lines(sources[photo])] if config else []
        after, by_model = lines.of_photo(rows, before)
        if after != before or not config:
            output.write_lines(file, after)
        elif sources[photo].is_file():
            output.copy_file(sources[photo], file)
        marks |= {file.as_posix(): by_model} if by_model else {}
        output.progress(done, len(revision.photos))
    if marks:
        output.write_lines(Path(MARKS_FILE), [json.dumps(marks, indent=1)])
    if config and in_place:
        _copy_the_rest(revision, config, output)
    _write_config(lines, config, None if in_place else folders, output)


class _Lines:
    def __init__(self, revision: Revision, config: Config | None) -> None:
        self._revision, dataset = revision, revision.dataset
        self.names = dict(config.names) if config else {}
        self._numbers = {label_key(name): number for number, name in reversed(self.names.items())}
        for name in dataset.schema.categories:
            if label_key(name) not in self._numbers:
                self._numbers[label_key(name)] = number = max(self.names, default=-1) + 1
                self.names[number] = name
        self.points, self.count, self._size = {}, 0, 3
        if config and config.points:
            self.points = {number: config.names_of_points(number) for number in self.names}
            self.count, self._size = config.points, config.point_size
        elif not config and (dataset.has_landmarks or any(dataset.keypoints)):
            own = LANDMARKS * dataset.has_landmarks
            rows = (np.flatnonzero(dataset.categories == number).tolist() for number in self.names)
            self.points = {number: own + point_names(dataset, each) for number, each in enumerate(rows)}
            self.count = max(map(len, self.points.values()), default=0)
        self._outlined = not self.count and any(dataset.outlines)

    def of_photo(self, rows: list[int], before: list[str]) -> tuple[list[str], list[str]]:
        """Its lines, and those of them that a model labelled."""
        revision, by_model = self._revision, []
        file, photo, _ = revision.records[rows[0]].tolist()
        lines = [line if (file, photo, at) not in revision.dropped else "" for at, line in enumerate(before)]
        for row in rows:
            if (place := revision.records[row, 2]) == UNKNOWN:
                lines.append("")
            if revision.changed.labels[row]:
                lines[place] = self._line(row, lines[place].split())
            by_model += [lines[place]] * bool(revision.dataset.model_labelled[row] and lines[place])
        return list(filter(None, lines)), by_model

    def _line(self, row: int, before: list[str]) -> str:
        dataset, changed = self._revision.dataset, self._revision.changed
        number = self._numbers.get(label_key(dataset.category(row)))
        if before and not changed.categories[row]:
            start = before[0]
        elif number is None:
            return ""
        else:
            start = str(number)
        names = self.points.get(number or 0, ())
        reshaped = changed.boxes[row] or changed.outlines[row] or changed.model_labelled[row]
        if (
            before
            and not reshaped
            and not (self.count and (changed.landmarks[row] or changed.categories[row]))
        ):
            return " ".join([start, *before[1:]])
        if dataset.box(row) is None:
            return ""
        if self._outlined and (dataset.outlines[row] or not before):
            return f"{start} {outline_text(dataset, row, fit=bool(before and changed.boxes[row]))}"
        points = points_text(dataset, row, names, self.count, self._size)
        return f"{start} {box_text(dataset, row)} {points}".strip()


def _as_shares(dataset: Dataset) -> Dataset:
    sizes = {path: size_of(path) for path in dataset.photos}
    frames = {path: SourceFrame((s["width"], s["height"]), SHARES, 1) for path, s in sizes.items() if s}
    shares = transformed(dataset, frames, back=True)
    unmeasured = np.array([path not in frames for path in dataset.paths])
    return replace(shares, boxes=np.where(unmeasured[:, None], np.nan, shares.boxes))


def _can_stay(revision: Revision, config: Config) -> bool:
    places = [place for split, written, place in config.places() if place]
    files = [*places, *revision.dataset.photos, *label_files(revision.dataset.photos).values()]
    return not revision.changed.splits.any() and all(file.is_relative_to(config.root) for file in files)


def _folders(dataset: Dataset, config: Config | None) -> dict[str, Path]:
    """For each split. A source keeps its order of split and "images", and its word for a split."""
    own = (
        {split: place for split, written, place in config.places() if place and place.is_dir()}
        if config
        else {}
    )
    split_first = any(place.name == "images" and split_named(place.parent.name) for place in own.values())
    words = {split_named(step): step for place in own.values() for step in place.parts[-2:]}
    splits = dict.fromkeys(_SPLITS.get(split, split) for split in dataset.splits)
    steps = {split: ("images", words.get(split, split)) for split in SPLITS if split in splits}
    return {split: Path(*(pair[::-1] if split_first else pair)) for split, pair in steps.items()}


def _copy_the_rest(revision: Revision, config: Config, output: Output) -> None:
    """Lists of photos, and the label files of no photo."""
    read = [*revision.dataset.photos, *revision.dropped.values()]
    for file in orphans(config, label_files(read).values()):
        output.copy_file(file, file.relative_to(config.root))
    for split, _written, place in config.places():
        if place and place.is_file():
            own = (
                path
                for path, rows in zip(revision.dataset.photos, revision.dataset.photo_rows, strict=True)
                if revision.dataset.splits[rows[0]] == split
            )
            names = (f"./{Path(os.path.relpath(path, place.parent)).as_posix()}" for path in own)
            output.write_lines(place.relative_to(config.root), names)
        elif place:
            (output.draft / place.relative_to(config.root)).mkdir(parents=True, exist_ok=True)


def _write_config(
    lines: _Lines, config: Config | None, folders: dict[str, Path] | None, output: Output
) -> None:
    import yaml

    if config and folders is None and not config.is_yaml:
        output.write_lines(config.file.relative_to(config.root), lines.names.values())
        return
    own = config.file if config and config.is_yaml else None
    before: dict[str, Any] = yaml.safe_load(yaml_text(own)) if own else {}
    fields = {key: value for key, value in before.items() if not (key == "path" and value not in (".", "./"))}
    places = {split: [folder.as_posix()] for split, folder in (folders or {}).items()}
    if config and folders is None:
        for split, written, place in config.places():
            places.setdefault(split, []).append(
                place.relative_to(config.root).as_posix() if place else written
            )
    else:  # Ultralytics insists on both.
        fields = {key: value for key, value in fields.items() if not split_named(str(key))}
        places = dict.fromkeys(("train", "val"), next(iter(places.values()))) | places
    keys = {split_named(str(key)): key for key in fields}
    fields |= {keys.get(split, split): each if len(each) > 1 else each[0] for split, each in places.items()}
    if not config or not own or lines.names != config.names:
        fields["names"] = list(lines.names.values()) if isinstance(before.get("names"), list) else lines.names
        fields |= {"nc": len(lines.names)} if "nc" in fields else {}
    if lines.count and not config:
        fields |= {
            "kpt_shape": [lines.count, 3],
            "kpt_names": {n: list(names) for n, names in lines.points.items()},
        }
        fields |= {"flip_idx": list(MIRRORED_LANDMARKS)} if set(lines.points.values()) == {LANDMARKS} else {}
    if own and fields == before:
        output.copy_file(own, Path(own.name))
    else:
        text = yaml.safe_dump(fields, allow_unicode=True, sort_keys=False, default_flow_style=False)
        output.write_lines(Path(own.name if own else "data.yaml"), [text.rstrip()])


def _holds_labels(path: Path) -> bool:
    if path.suffix.lower() not in SUFFIXES or not path.is_file():
        return False
    keys = set(re.findall(rb"\b(names|nc|train|val|test)[\"']?\s*:", start_of(path)))
    return bool(keys & {b"names", b"nc"} and keys - {b"names", b"nc"})


def _find(folder: Path) -> Source | None:
    """Of several descriptions, the usual one. Without any, a list of classes as labelling tools save it."""
    files = [each for each in entries(folder) if _holds_labels(each)]
    files = [file for file in files if file.stem in ("data", "dataset")][:1] or files
    if not files and folder.name != "labels" and has_label_files(folder):
        files = [file for name in CLASS_LISTS if (file := folder / name).is_file()][:1]
    return Source("yolo", files[0], (files[0],)) if len(files) == 1 else None


FORMAT = Format(
    "yolo",
    N_("YOLO"),
    read,
    write,
    (*SUFFIXES, ".txt", ".names"),
    _holds_labels,
    _find,
    holds=frozenset({"categories"}),
)
