"""Recognises and reads a dataset from whatever the user drops: its folder, a folder near it, or a file."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path

from fashion_browser.datasets.builder import DatasetBuilder
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.formats import FORMATS
from fashion_browser.datasets.formats.sheet.read import SheetMerit, merit
from fashion_browser.datasets.options import (
    OLD_SUFFIX,
    Guesses,
    ReadOptions,
    roles_by_heading,
    with_saved_options,
)
from fashion_browser.datasets.photo_finder import PhotoFinder
from fashion_browser.datasets.source import (
    LABEL_FOLDERS,
    PHOTO_FOLDERS,
    UNREADABLE_TABLES,
    Source,
    entries,
    start_of,
    subfolders,
)
from fashion_browser.datasets.values import split_in_name, split_of_folder
from fashion_browser.errors import DatasetError
from fashion_browser.imaging.formats import PHOTO_SUFFIXES
from fashion_browser.translation import _
from fashion_browser.wording import listed

_LEVELS_ABOVE_A_FILE = 5
_FILES_TRIED = 200  # A folder with more has one for each photo, which its format would have found.
_NO_DOUBT = SheetMerit(0, has_labels=True, is_plain=True)  # Of every format that is no sheet.


def load_dataset(source: Path, options: ReadOptions | None = None) -> Dataset:
    """Reads the dataset at, below or round `source`. Bad rows become its `problems`."""
    options = options or ReadOptions()
    with _plain_errors(source):
        found = recognise(source, options=options)
        dataset = read_source(found, with_saved_options(found.path, options))
        if source.suffix.lower() in PHOTO_SUFFIXES and source.is_file():
            namesakes = (photo for photo in dataset.photos if photo.name.lower() == source.name.lower())
            if not any(map(source.samefile, namesakes)):  # The labels that lie near it are another dataset's.
                raise DatasetError(_explain_one_photo(source))
    notes = _describe_unused(found, options, dataset)
    if not len(dataset):
        raise DatasetError(" ".join((_explain_empty(dataset), *notes)))
    return replace(dataset, notes=(*notes, *dataset.notes))


def guess_reading(source: Path, options: ReadOptions | None = None) -> Guesses:
    """Returns how `load_dataset` would read a source, even for a sheet that won't load as it is."""
    with _plain_errors(source):
        found = recognise(source, options=options)
        if guess := FORMATS[found.format].guess:
            return guess(found, DatasetBuilder(with_saved_options(found.path, options or ReadOptions())))
        return Guesses(found.format)


def read_source(source: Source, options: ReadOptions) -> Dataset:
    gc.disable()  # Searching millions of new records for cycles is slow, and finds none.
    try:
        dataset = FORMATS[source.format].read(source, DatasetBuilder(options))
    finally:
        gc.enable()
    terms = dataset.terms if options.terms is None else options.terms
    records = dataset.records if FORMATS[source.format].write else None
    named = replace(dataset, name=source.name, source=source.path, format=source.format)
    return replace(named, terms=terms, records=records)


def recognise(dropped: Path, format: str = "", options: ReadOptions | None = None) -> Source:
    """Returns a dataset's format and label files. `format` and `options` choose among a folder's datasets."""
    path = Path(os.path.normpath(dropped.expanduser().absolute()))
    if not path.exists():
        raise DatasetError(_("{path} doesn't exist; check its name, or plug in its drive.", path=path))
    search = _LabelSearch(format, options or ReadOptions())
    if not path.is_dir():
        return search.from_file(path)
    found = search.below(path, depth=2)
    if not found and path.name.lower() in PHOTO_FOLDERS | LABEL_FOLDERS:
        found = search.below(path.parent, depth=0) or search.in_parts(path.parent)
    return search.choose(found, path)


class _LabelSearch:
    """Looks for label files, and remembers those that it passes over."""

    def __init__(self, format: str, options: ReadOptions) -> None:
        self._format, self._options = format, options
        self._finder = cache(PhotoFinder)
        self._merits: dict[Path, SheetMerit | None] = {}
        self._tried: dict[Path, str] = {}  # With the reason, for a file that couldn't be read.

    def from_file(self, path: Path) -> Source:
        suffix = path.suffix.lower()
        if suffix in UNREADABLE_TABLES:
            raise DatasetError(_explain_unreadable(path))
        if suffix in PHOTO_SUFFIXES:
            for level, folder in enumerate(islice(path.parents, _LEVELS_ABOVE_A_FILE)):
                if found := self._in_folder(folder) if level < 2 else _found_by_layout(folder)[:1]:
                    return self.choose(found, folder)
            raise DatasetError(_explain_one_photo(path))
        if name := _format_of(path):
            return Source.of_file(name, path)
        for folder in islice(path.parents, _LEVELS_ABOVE_A_FILE):
            for source in _found_by_layout(folder):
                if _is_part_of(path, source):
                    return source
        # The reader for its extension can say best what is wrong with it.
        for format in FORMATS.values():
            if format.write and format.is_label_file and suffix in format.suffixes:
                return Source.of_file(format.name, path)
        cause = _(
            "{name} is not a label file; choose the dataset's folder, or a CSV, xlsx, JSON, XML or YAML file."
        )
        raise DatasetError(cause.format(name=path.name))

    def below(self, folder: Path, depth: int) -> list[Source]:
        """Returns the datasets of a folder or, if it has none, of the folders down to `depth` below it."""
        if (found := self._in_folder(folder)) or not depth:
            return found
        deeper = (source for child in subfolders(folder) for source in self.below(child, depth - 1))
        return self.in_parts(folder) or list(dict.fromkeys(deeper))

    def in_parts(self, folder: Path) -> list[Source]:
        """Returns the datasets whose label files lie in folders such as annotations, train and test."""
        children = subfolders(folder)
        parts = (sub for sub in children if sub.name.lower() in LABEL_FOLDERS or split_of_folder(sub.name))
        return self._among_files(folder, [entry for part in parts for entry in entries(part)])

    def choose(self, found: list[Source], folder: Path) -> Source:
        """Returns the likeliest dataset, or the folder as one folder a class. The user settles a tie."""
        ranks = {source: self._rank(source) for source in found}
        best = [source for source in found if ranks[source] == max(ranks.values())]
        if len(best) > 1:
            places = (source.files[0] if source.path == folder else source.path for source in best[:5])
            names = ", ".join(os.path.relpath(place, folder) for place in places) + ", …" * (len(best) > 5)
            cause = _("{folder} holds {count} datasets ({names}); choose one of them.")
            raise DatasetError(cause.format(folder=folder, count=len(best), names=names))
        chosen = best[0] if best else Source("folders", folder)
        tried = {source.files[0]: "" for source in found} | self._tried
        passed_over = {path: reason for path, reason in tried.items() if path not in chosen.files}
        return replace(chosen, passed_over=passed_over)

    def _in_folder(self, folder: Path) -> list[Source]:
        found = _found_by_layout(folder)[:1]
        if found and FORMATS[found[0].format].unit != "annotation":  # DeepFashion's lists leave no doubt.
            return found
        return list(dict.fromkeys(found + self._among_files(folder, entries(folder))))

    def _among_files(self, folder: Path, files: list[Path]) -> list[Source]:
        """Returns one source for a set such as train.csv and test.csv, and one for each other label file."""
        known = {suffix for format in FORMATS.values() if format.is_label_file for suffix in format.suffixes}
        known = (known | UNREADABLE_TABLES) - {".txt"}
        tried = islice((path for path in files if path.suffix.lower() in known), _FILES_TRIED)
        formats = {path: name for path in tried if (name := self._format_in(folder, path))}
        parts = [path for path in formats if split_in_name(path)]
        names = {formats[path] for path in parts}
        if names == {"coco", "fashionpedia"}:  # Its test file has no attributes to tell it by.
            names = {"fashionpedia"}
        is_set = len(set(map(split_in_name, parts))) == len(parts) > 1 and len(names) == 1
        found = [Source(names.pop(), folder, tuple(parts))] if is_set else []
        found += [Source.of_file(formats[path], path) for path in formats if not (is_set and path in parts)]
        return [source for source in found if any(self._merit_of(source))]

    def _format_in(self, folder: Path, path: Path) -> str | None:
        """Returns the format of a file in a dataset's folder. A sheet has one only if it names the photos."""
        name = _format_of(path)
        is_sheet = FORMATS[name].unit == "row" if name else path.suffix.lower() in UNREADABLE_TABLES
        if not is_sheet:
            return name
        if b"changed photo," in start_of(path, 20):  # Review's list of changes lies beside its export.
            return None
        self._tried[path] = "" if name else _explain_unreadable(path)
        if name and "submission" not in path.stem.lower():  # A competition's sample has made-up labels.
            options = with_saved_options(folder, with_saved_options(path, self._options))
            root = options.photos / path.parent.relative_to(folder) if options.photos else path.parent
            try:
                self._merits[path] = merit(path, options, self._finder(root))
            except DatasetError as error:
                if self._options.roles or self._options.encoding:  # Then the fault may be in those.
                    self._merits[path] = SheetMerit(0, has_labels=False, is_plain=True)
                self._tried[path] = str(error)
        return name if self._merits.get(path) else None

    def _rank(self, source: Source) -> tuple[bool, SheetMerit, bool, bool]:
        # Tools leave many lists of objects beside the labels, so such a list loses a tie.
        is_json_list = source.format == "json"
        # One sheet a split wins a tie, since it can't be opened by one file.
        is_set_of_sheets = len(source.files) > 1 and source.files[0] in self._merits
        return source.format == self._format, self._merit_of(source), not is_json_list, is_set_of_sheets

    def _merit_of(self, source: Source) -> SheetMerit:
        return max(self._merits.get(file) or _NO_DOUBT for file in source.files)


def _found_by_layout(folder: Path) -> list[Source]:
    """Returns the datasets of the formats that are recognised by their folder's layout."""
    return [source for format in FORMATS.values() if format.find and (source := format.find(folder))]


def _format_of(path: Path) -> str | None:
    suffix = path.suffix.lower()
    if suffix == ".txt" or path.name.endswith(OLD_SUFFIX) or not path.is_file():
        return None
    for format in FORMATS.values():
        if suffix in format.suffixes and format.is_label_file and format.is_label_file(path):
            return format.name
    return None


def _is_part_of(file: Path, source: Source) -> bool:
    if file.suffix.lower() not in FORMATS[source.format].suffixes:
        return False
    if not source.is_file:
        return file.parent in source.files
    # YOLO's label files lie anywhere below its description, but so do other projects' files.
    steps = file.parts[len(source.folder.parts) : -1]
    is_list = source.format == "yolo" and not steps and file.suffix.lower() in (".data", ".txt", ".names")
    in_labels = file.suffix.lower() == ".txt" and bool(LABEL_FOLDERS.intersection(steps))
    return file == source.path or is_list or in_labels


def _describe_unused(source: Source, chosen: ReadOptions, dataset: Dataset) -> list[str]:
    """Returns notes on the label files that were passed over, and on roles given to no column."""
    notes = [reason for reason in source.passed_over.values() if reason]
    if names := [os.path.relpath(path, source.folder) for path, why in source.passed_over.items() if not why]:
        note = _("Passed over: {names}. If the labels are there, open that file itself.", names=listed(names))
        notes.append(note)
    headings = list(dataset.options.roles if FORMATS[source.format].guess else dataset.columns)
    if names := [name for name, role in chosen.roles.items() if not roles_by_heading({name: role}, headings)]:
        note = _("There is no column {names}, so the role given to it is not used.", names=listed(names))
        notes.append(note)
    return notes


def _explain_unreadable(path: Path) -> str:
    cause = _("A {suffix} spreadsheet can't be read; save {name} as xlsx or CSV.")
    return cause.format(suffix=path.suffix.lower(), name=path.name)


def _explain_one_photo(path: Path) -> str:
    return _("{name} is one photo; choose the dataset's folder, or its label file.", name=path.name)


def _explain_empty(dataset: Dataset) -> str:
    if not dataset.problems:
        cause = _("{source} has no photos; choose a folder of photos, or a label file that names some.")
        return cause.format(source=dataset.source)
    first = next((problem for problem in dataset.problems if problem.lacks_photo), dataset.problems[0])
    if dataset.format == "folders":  # There are no labels, and the problem has its remedy.
        return _("No photo in {source} could be read. {first}", source=dataset.source, first=first)
    if first.lacks_photo:
        cause = _("No row of {source} could be read ({first}); keep the photos beside the labels.")
    else:
        cause = _("No row of {source} could be read ({first}); correct that, or export the labels again.")
    return cause.format(source=dataset.source, first=str(first).rpartition(";")[0] or first)


@contextmanager
def _plain_errors(source: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = _("{path} can't be read ({reason}); check its permissions and its drive.")
        raise DatasetError(cause.format(path=error.filename or source, reason=error.strerror)) from error
