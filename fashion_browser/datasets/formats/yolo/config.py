"""A YOLO dataset's description: its classes, its keypoints, and where each split's photos are."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from fashion_browser.datasets.reading.builder import DatasetBuilder
from fashion_browser.datasets.reading.files import filled_lines, read_text
from fashion_browser.datasets.reading.source import files_in, subfolders
from fashion_browser.datasets.values import SKIPPED, Problem, RowError, split_in_path, split_named
from fashion_browser.errors import DatasetError
from fashion_browser.garments import LANDMARKS
from fashion_browser.imaging.scan import find_photos
from fashion_browser.translation import _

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
