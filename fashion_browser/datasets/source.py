"""A dataset's label files: listing the folders in which they are looked for, and reading text and JSON."""

import codecs
import io
import json
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from json import decoder
from pathlib import Path
from typing import Any

from fashion_browser.datasets.options import ENCODINGS, ReadOptions
from fashion_browser.datasets.values import Fields, split_in_name, split_of_folder
from fashion_browser.errors import DatasetError
from fashion_browser.files import sha256_hex, write_atomically
from fashion_browser.imaging.formats import PHOTO_SUFFIXES
from fashion_browser.locations import cache_dir
from fashion_browser.translation import _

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
    path = pasted_pictures() / sha256_hex(data)[:20] / name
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

    def has_labels(directory: Path) -> bool:
        files = (directory / name for name in file_names(directory, suffix)[:_FILES_TRIED])
        return any(file.is_file() and is_label(file) for file in files)

    if folder.name.lower() in LABEL_FOLDERS and folder != folder.parent:
        above = find_per_photo(format, suffix, is_label, folder.parent)
        return above if above and any(place.is_relative_to(folder) for place in above.files) else None
    children = subfolders(folder)
    labelled = list(filter(has_labels, children))
    found = [folder] if has_labels(folder) else []
    # Any folder counts where there are several, such as one a class. A lone one is a separate dataset.
    found += [child for child in labelled if is_part(child) or len(labelled) > 1]
    found += [below for part in filter(is_part, children) for below in subfolders(part) if has_labels(below)]
    return Source(format, folder, tuple(sorted(found))) if found else None


# Reading text and JSON


_LARGEST_DECODED = 20_000_000
_SUPERSETS = {"ascii": "utf_8", "big5": "cp950"}
_CANDIDATES = (*ENCODINGS, "ascii", "utf_8_sig", "utf_16_le", "utf_16_be")


def decode(data: bytes, path: Path, encoding: str | None = None) -> tuple[str, str]:
    """Returns the text, and the encoding that gave it."""
    from chardet import detect

    encoding = encoding or detect(data, max_bytes=len(data) + 1, include_encodings=_CANDIDATES)["encoding"]
    try:
        name = codecs.lookup(str(encoding)).name.replace("-", "_")
        name = _SUPERSETS.get(name, name)
        return data.decode(name).removeprefix("\ufeff"), name
    except (UnicodeError, LookupError) as error:
        cause = _("{path} is not written in {encoding}; choose another encoding.")
        raise DatasetError(cause.format(path=path, encoding=encoding or "UTF-8")) from error


def read_text(path: Path) -> str:
    """Returns a file's text. Plain ASCII skips the guess, which matters with a file for each photo."""
    with path.open("rb", buffering=0) as file:
        data = file.read()
    return data.decode() if data.isascii() and b"\0" not in data else decode(data, path)[0]


def filled_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yields the number and text of each filled line, and none for a missing file. Huge files stream."""
    if not path.is_file():
        return
    is_huge = path.stat().st_size > _LARGEST_DECODED
    open_stream = partial(path.open, encoding="utf_8_sig", errors="replace")
    with open_stream() if is_huge else io.StringIO(read_text(path), None) as file:
        for number, line in enumerate(file, 1):
            if (line := line.rstrip("\n")).strip(" \t\xa0\x1a"):
                yield number, line


def start_of(path: Path, size: int = 65536) -> bytes:
    """Returns a file's first bytes without NULs, so that ASCII words are found in UTF-16 too."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(size).replace(b"\0", b"")
    return b""


class JsonRecord(Fields):
    """An object in one of a JSON file's outermost lists, which knows its line."""

    __slots__ = ("line",)
    line: int


def read_json(path: Path, compact: Callable[[JsonRecord], None] | None = None) -> Any:
    """Reads a JSON file. `compact` may shrink each record once read, so that a huge file fits in memory."""
    text = read_text(path).strip("\x1a")
    scan = json.JSONDecoder(strict=False).scan_once  # type: ignore[attr-defined]
    line, counted = 1, 0

    def element(text: str, start: int) -> tuple[Any, int]:
        nonlocal line, counted
        value, end = scan(text, start)
        if isinstance(value, dict):
            line, counted = line + text.count("\n", counted, start), start
            value = JsonRecord(value)
            value.line = line
            if compact:
                compact(value)
        return value, end

    def member(text: str, start: int) -> tuple[Any, int]:
        if text.startswith("[", start):
            return decoder.JSONArray((text, start + 1), element)  # type: ignore[attr-defined]
        return scan(text, start)

    def outermost(text: str, start: int) -> tuple[Any, int]:
        if text.startswith("{", start):
            return decoder.JSONObject((text, start + 1), False, member, None, None)  # type: ignore[attr-defined]
        return member(text, start)

    reader = json.JSONDecoder()
    reader.scan_once = outermost  # type: ignore[attr-defined]
    try:
        return reader.decode(text)
    except (ValueError, RecursionError) as error:
        cause = _("{path} is not valid JSON ({error}); export it again.", path=path, error=error)
        raise DatasetError(cause) from error


def line_of(record: object) -> int | None:
    return getattr(record, "line", None)
