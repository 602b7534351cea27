"""Reading a dataset from whatever the user drops."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.formats import anno_fine, coco, deepfashion_lists, folders, sheet
from fashion_browser.datasets.options import Guesses, ReadOptions
from fashion_browser.datasets.recognise import recognise
from fashion_browser.datasets.saved_options import with_saved_options
from fashion_browser.datasets.source import Source
from fashion_browser.errors import DatasetError

FORMAT_TITLES = {
    "csv": "Sheet (CSV)",
    "tsv": "Sheet (TSV)",
    "xlsx": "Sheet (Excel)",
    "coco": "COCO keypoints",
    "anno_fine": "DeepFashion Anno_fine",
    "deepfashion": "DeepFashion lists",
    "folders": "One folder a class",
}
_READERS: dict[str, Callable[[Source, ReadOptions], Dataset]] = {
    "csv": sheet.read,
    "tsv": sheet.read,
    "xlsx": sheet.read,
    "coco": coco.read,
    "anno_fine": anno_fine.read,
    "deepfashion": deepfashion_lists.read,
    "folders": folders.read,
}


def load_dataset(source: Path, options: ReadOptions | None = None) -> Dataset:
    """`source` is a dataset's folder, the folder above it, or a file in it. Bad rows become `problems`."""
    with _plain_errors(source):
        found = recognise(source)
        dataset = read_source(found, with_saved_options(found.path, options or ReadOptions()))
    if not len(dataset):
        raise DatasetError(_explain_empty(dataset))
    return dataset


def guess_reading(source: Path, options: ReadOptions | None = None) -> Guesses:
    """How `load_dataset` would read a source. It answers also for a sheet that won't load as it is."""
    with _plain_errors(source):
        found = recognise(source)
        if _READERS[found.format] is not sheet.read:
            return Guesses(found.format)
        return sheet.guess(found, with_saved_options(found.path, options or ReadOptions()))


def read_source(source: Source, options: ReadOptions) -> Dataset:
    dataset = _READERS[source.format](source, options)
    terms = dataset.terms if options.terms is None else options.terms
    return replace(dataset, source=source.path, format=source.format, terms=terms)


def _explain_empty(dataset: Dataset) -> str:
    if not dataset.problems:
        return f"{dataset.source} has no photos; choose a folder of photos, or a label file that names some."
    first = str(dataset.problems[0]).partition(";")[0].rstrip(".")
    return f"No row of {dataset.source} could be read ({first}); keep the photos beside the labels."


@contextmanager
def _plain_errors(source: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DatasetError(
            f"{error.filename or source} can't be read ({error.strerror}); "
            "check its permissions and its drive."
        ) from error
