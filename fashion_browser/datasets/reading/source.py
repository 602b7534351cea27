"""A dataset's label files, and listing the folders in which they are looked for."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from fashion_browser.datasets.options import ReadOptions
from fashion_browser.datasets.values import split_in_name, split_of_folder
from fashion_browser.files import write_atomically
from fashion_browser.imaging.formats import PHOTO_SUFFIXES
from fashion_browser.locations import cache_dir

LABEL_FOLDERS = frozenset({"annotations", "annotation", "anno", "annos", "labels", "metadata", "meta"})
PHOTO_FOLDERS = frozenset({"images", "image", "img", "imgs", "photos", "pictures", "jpegimages", "data"})
GENERIC_NAMES = LABEL_FOLDERS | PHOTO_FOLDERS | {"items", "dataset"}
UNREADABLE_TABLES = frozenset({".xls", ".xlsb", ".ods", ".numbers", ".parquet"})
TABLE_SUFFIXES = UNREADABLE_TABLES | {".csv", ".tsv", ".tab", ".xlsx", ".xlsm", ".jsonl", ".ndjson"}
_FILES_TRIED = 5


@dataclass(frozen=True)
class Source:
    format: str
    path: Path  # The label file where there is only one, and otherwise the dataset's folder.
    files: tuple[Path, ...] = ()  # The label files or, where there are many, their folders.
    # Other files there that may hold labels, each with the reason if it can't be read.
    passed_over: dict[Path, str] = field(default_factory=dict, compare=False)

    @classmethod
    def of_file(cls, format: str, path: Path) -> "Source":
        return cls(format, path, (path,))

    @property
    def folder(self) -> Path:
        return self.path.parent if self.is_file else self.path

    @property
    def is_file(self) -> bool:
        return self.files == (self.path,) and self.path.is_file()

    @property
    def name(self) -> str:
        names = [self.path.stem if self.is_file else self.path.name, *(up.name for up in self.path.parents)]
        return next((name for name in names if name and name.lower() not in GENERIC_NAMES), names[0])

    def photo_root(self, file: Path, options: ReadOptions) -> Path:
        return (options.photos or self.folder) / file.parent.relative_to(self.folder)

    def files_in_folders(self, suffix: str) -> list[Path]:
        """Returns the label files of a format with one for each photo."""
        return [file for folder in self.files for file in files_in(folder, suffix)]

    def split_of(self, file: Path) -> str:
        """Returns the split that a file's name tells, but only beside others: a lone train.csv is all."""
        return split_in_name(file) if len(self.files) > 1 else ""


def entries(folder: Path) -> list[Path]:
    """Returns a folder's entries in order, without photos."""
    names = _names(folder, lambda entry: entry.name[entry.name.rfind(".") :].lower() not in PHOTO_SUFFIXES)
    return [folder / name for name in names]


def subfolders(folder: Path) -> list[Path]:
    return [folder / name for name in _names(folder, os.DirEntry.is_dir)]


def files_in(folder: Path, suffix: str) -> list[Path]:
    return [folder / name for name in file_names(folder, suffix)]


def file_names(folder: Path, suffix: str) -> list[str]:
    """Returns the names with this suffix. Among thousands of files, they are much quicker than paths."""
    return _names(folder, lambda entry: entry.name.lower().endswith(suffix) and not entry.is_dir())


def _names(folder: Path, is_wanted: Callable[[os.DirEntry[str]], bool]) -> list[str]:
    """Returns the wanted names in order, without hidden files and Excel's lock files."""
    try:
        with os.scandir(folder) as listing:
            names = sorted(entry.name for entry in filter(is_wanted, listing))
    except OSError:
        return []
    return [name for name in names if not name.startswith((".", "~$", "__MACOSX"))]


def pasted_pictures() -> Path:
    """Returns the folder into which the pictures inside label files are unpacked."""
    return cache_dir() / "pasted"


def unpacked_picture(data: bytes, name: str) -> Path:
    """Saves a picture from inside a label file in a folder named by its hash, and returns its path."""
    path = pasted_pictures() / hashlib.sha256(data).hexdigest()[:20] / name
    if not path.is_file():
        write_atomically(path, data)
    return path


def is_part(folder: Path) -> bool:
    """Returns whether a folder's name makes it a part of a dataset, and not a whole one."""
    return folder.name.lower() in LABEL_FOLDERS | PHOTO_FOLDERS or bool(split_of_folder(folder.name))


def find_per_photo(
    format: str, suffix: str, is_label: Callable[[Path], object], folder: Path
) -> Source | None:
    """Returns a folder's dataset in a format with a label file for each photo."""

    def holds(directory: Path) -> bool:
        files = (directory / name for name in file_names(directory, suffix)[:_FILES_TRIED])
        return any(file.is_file() and is_label(file) for file in files)

    if folder.name.lower() in LABEL_FOLDERS and folder != folder.parent:
        above = find_per_photo(format, suffix, is_label, folder.parent)
        return above if above and any(each.is_relative_to(folder) for each in above.files) else None
    children = subfolders(folder)
    direct = list(filter(holds, children))
    # Any folder counts where there are several, such as one a class. A lone one is a separate dataset.
    found = [folder] * holds(folder) + [child for child in direct if is_part(child) or len(direct) > 1]
    found += [below for child in children if is_part(child) for below in subfolders(child) if holds(below)]
    return Source(format, folder, tuple(sorted(found))) if found else None
