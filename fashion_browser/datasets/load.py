"""Reading a dataset from whatever the user drops."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.formats import FORMATS
from fashion_browser.datasets.options import Guesses, ReadOptions
from fashion_browser.datasets.reading.saved_options import with_saved_options
from fashion_browser.datasets.reading.source import Source
from fashion_browser.datasets.recognise import one_photo, recognise
from fashion_browser.errors import DatasetError
from fashion_browser.imaging.formats import PHOTO_SUFFIXES
from fashion_browser.translation import _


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
