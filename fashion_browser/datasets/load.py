"""Reading a dataset from whatever the user drops."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.formats import FORMATS
from fashion_browser.datasets.options import SUFFIX, Guesses, ReadOptions, with_saved_options
from fashion_browser.datasets.reading.source import LABEL_FOLDERS, PHOTO_FOLDERS, Source, entries, subfolders
from fashion_browser.datasets.values import split_in_name, split_named
from fashion_browser.errors import DatasetError
from fashion_browser.imaging.formats import PHOTO_SUFFIXES
from fashion_browser.translation import _

_OTHER_SPREADSHEETS = (".xls", ".xlsb", ".ods", ".numbers")
_LEVELS_ABOVE_A_FILE = 5
_FILES_TRIED = 200  # A folder with more has one for each photo, which its format would have found.


def recognise(dropped: Path, format: str = "") -> Source:
    """`format` chooses between the datasets of one folder."""
    path = Path(os.path.normpath(dropped.expanduser().absolute()))
    if not path.exists():
        raise DatasetError(_("{path} doesn't exist; check its name, or plug in its drive.").format(path=path))
    if not path.is_dir():
        return _from_file(path)
    found = _search(path, depth=2)
    if not found and path.name.lower() in PHOTO_FOLDERS | LABEL_FOLDERS:
        found = _search(path.parent, depth=0) or _in_parts(path.parent)
    found = [source for source in found if source.format == format] or found
    return _only(found, path) if found else Source("folders", path)


def _from_file(path: Path) -> Source:
    suffix = path.suffix.lower()
    if suffix in _OTHER_SPREADSHEETS:
        cause = _("A {suffix} spreadsheet can't be read; save {name} as xlsx or CSV.")
        raise DatasetError(cause.format(suffix=suffix, name=path.name))
    if suffix in PHOTO_SUFFIXES:
        for level, folder in enumerate(islice(path.parents, _LEVELS_ABOVE_A_FILE)):
            if found := _labels_in(folder) if level < 2 else _found_in(folder)[:1]:
                return _only(found, folder)
        raise DatasetError(one_photo(path))
    if name := _format_of(path):
        return Source(name, path, (path,))
    for folder in islice(path.parents, _LEVELS_ABOVE_A_FILE):
        for source in _found_in(folder):
            if _is_part_of(path, source):
                return source
    # Its reader can say best what is wrong with it.
    if name := next((f.name for f in FORMATS.values() if f.holds_labels and suffix in f.suffixes), None):
        return Source(name, path, (path,))
    cause = _(
        "{name} is not a label file; choose the dataset's folder, or a CSV, xlsx, JSON, XML or YAML file."
    )
    raise DatasetError(cause.format(name=path.name))


def _is_part_of(file: Path, source: Source) -> bool:
    if file.suffix.lower() not in FORMATS[source.format].suffixes:
        return False
    if not source.is_file:
        return file.parent in source.files
    # YOLO's label files lie anywhere below its description, but so do other projects' files.
    steps = file.parts[len(source.folder.parts) : -1]
    return file == source.path or (file.suffix.lower() == ".txt" and bool(LABEL_FOLDERS.intersection(steps)))


def one_photo(path: Path) -> str:
    return _("{name} is one photo; choose the dataset's folder, or its label file.").format(name=path.name)


def _search(folder: Path, depth: int) -> list[Source]:
    if (found := _labels_in(folder)) or not depth:
        return found
    below = (source for child in subfolders(folder) for source in _search(child, depth - 1))
    return _in_parts(folder) or list(dict.fromkeys(below))


def _in_parts(folder: Path) -> list[Source]:
    parts = [c for c in subfolders(folder) if c.name.lower() in LABEL_FOLDERS or split_named(c.name)]
    return _label_files(folder, [entry for part in parts for entry in entries(part)])


def _labels_in(folder: Path) -> list[Source]:
    found = _found_in(folder)[:1]
    if found and FORMATS[found[0].format].unit != "annotation":  # DeepFashion's lists leave no doubt.
        return found
    return list(dict.fromkeys(found + _label_files(folder, entries(folder))))


def _found_in(folder: Path) -> list[Source]:
    return [source for format in FORMATS.values() if format.find and (source := format.find(folder))]


def _label_files(folder: Path, files: list[Path]) -> list[Source]:
    """One source for a set such as train.csv and test.csv; otherwise one for each file."""
    known = {suffix for format in FORMATS.values() if format.holds_labels for suffix in format.suffixes}
    tried = islice((path for path in files if path.suffix.lower() in known - {".txt"}), _FILES_TRIED)
    formats = {path: name for path in tried if (name := _format_of(path))}
    splits, names = [split_in_name(path) for path in formats], set(formats.values())
    if names == {"coco", "fashionpedia"}:  # Its test file has no attributes to tell it by.
        names = {"fashionpedia"}
    if len(set(splits)) == len(splits) > 1 and all(splits) and len(names) == 1:
        return [Source(names.pop(), folder, tuple(formats))]
    return [Source(name, path, (path,)) for path, name in formats.items()]


def _format_of(path: Path) -> str | None:
    suffix = path.suffix.lower()
    if suffix == ".txt" or path.name.endswith(SUFFIX) or not path.is_file():
        return None
    suited = (format for format in FORMATS.values() if suffix in format.suffixes)
    return next((format.name for format in suited if format.holds_labels and format.holds_labels(path)), None)


def _only(found: list[Source], folder: Path) -> Source:
    if len(found) > 1:
        places = (source.files[0] if source.path == folder else source.path for source in found[:5])
        names = ", ".join([*(os.path.relpath(place, folder) for place in places), *["…"] * (len(found) > 5)])
        cause = _("{folder} holds {count} datasets ({names}); choose one of them.")
        raise DatasetError(cause.format(folder=folder, count=len(found), names=names))
    return found[0]


def load_dataset(source: Path, options: ReadOptions | None = None) -> Dataset:
    """`source` is a dataset's folder, the folder above it, or a file in it. Bad rows become `problems`."""
    with _plain_errors(source):
        found = recognise(source)
        dataset = read_source(found, with_saved_options(found.path, options or ReadOptions()))
        if source.suffix.lower() in PHOTO_SUFFIXES and source.is_file():
            namesakes = (photo for photo in dataset.photos if photo.name.lower() == source.name.lower())
            if not any(map(source.samefile, namesakes)):  # The labels that lie near it are another dataset's.
                raise DatasetError(one_photo(source))
    if not len(dataset):
        raise DatasetError(_explain_empty(dataset))
    return dataset


def guess_reading(source: Path, options: ReadOptions | None = None) -> Guesses:
    """How `load_dataset` would read a source. It answers also for a sheet that won't load as it is."""
    with _plain_errors(source):
        found = recognise(source)
        if guess := FORMATS[found.format].guess:
            return guess(found, with_saved_options(found.path, options or ReadOptions()))
        return Guesses(found.format)


def read_source(source: Source, options: ReadOptions) -> Dataset:
    gc.disable()  # Searching millions of new records for cycles is slow, and finds none.
    try:
        dataset = FORMATS[source.format].read(source, options)
    finally:
        gc.enable()
    terms = dataset.terms if options.terms is None else options.terms
    return replace(dataset, source=source.path, format=source.format, terms=terms)


def _explain_empty(dataset: Dataset) -> str:
    if not dataset.problems:
        cause = _("{source} has no photos; choose a folder of photos, or a label file that names some.")
        return cause.format(source=dataset.source)
    cause = _("No row of {source} could be read ({first}); keep the photos beside the labels.")
    return cause.format(
        source=dataset.source, first=str(dataset.problems[0]).rpartition(";")[0] or dataset.problems[0]
    )


@contextmanager
def _plain_errors(source: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = _("{path} can't be read ({reason}); check its permissions and its drive.")
        raise DatasetError(cause.format(path=error.filename or source, reason=error.strerror)) from error
