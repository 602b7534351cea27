"""Opens a dataset from its files, or from the tags that a person has given their photos."""

from dataclasses import dataclass, field
from pathlib import Path

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.load import guess_reading, load_dataset
from fashion_browser.datasets.options import Guesses, ReadOptions
from fashion_browser.errors import DatasetError
from fashion_browser.library.library import Library
from fashion_browser.translation import _


@dataclass(frozen=True)
class DatasetRequest:
    source: Path | None = None  # None for the user's tags in the library.
    options: ReadOptions = field(default_factory=ReadOptions)


@dataclass(frozen=True)
class OpenedDataset:
    request: DatasetRequest
    dataset: Dataset | None  # None for a sheet that won't load until its columns or encoding are set.
    guesses: Guesses | None = None  # None where the labels don't come from files.
    problem: str = ""  # Why there is no dataset.


def read_dataset(request: DatasetRequest, library: Library) -> OpenedDataset:
    if request.source is None:
        if not library.tags.tagged_count():
            raise DatasetError(_("None of your photos has a tag of your own; tag some on the Browse page."))
        return OpenedDataset(request, library.tags.dataset())
    guesses = guess_reading(request.source, request.options)
    try:
        return OpenedDataset(request, load_dataset(request.source, request.options), guesses)
    except DatasetError as error:
        if not guesses.columns:
            raise
        return OpenedDataset(request, None, guesses, str(error))
