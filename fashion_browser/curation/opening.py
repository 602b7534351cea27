"""Opens a dataset as it was set up, from its files or from the tags that a person has given their photos."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from fashion_browser.curation.setup import SavedSetup, lost_columns_note
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.load import guess_reading, load_dataset
from fashion_browser.datasets.options import Guesses, ReadOptions
from fashion_browser.datasets.splits import suggest_group
from fashion_browser.errors import DatasetError
from fashion_browser.library.library import Library
from fashion_browser.translation import _


@dataclass(frozen=True)
class DatasetRequest:
    source: Path | None = None  # None for the user's tags in the library.
    options: ReadOptions = field(default_factory=ReadOptions)
    sets_up: bool = False  # The options replace the saved set-up, which is otherwise used.


@dataclass(frozen=True)
class OpenedDataset:
    request: DatasetRequest  # With the options that were used. Change them and read it again to set it up.
    dataset: Dataset | None  # None for a sheet that won't load until its columns or encoding are set.
    guesses: Guesses | None = None  # None where the labels don't come from files.
    problem: str = ""  # Why there is no dataset, or else what its set-up names in vain.
    is_new: bool = False  # It has never been set up.


def read_dataset(request: DatasetRequest, library: Library) -> OpenedDataset:
    if (source := request.source) is None:
        if not library.tags.tagged_count():
            raise DatasetError(_("None of your photos has a tag of your own; tag some on the Browse page."))
        return OpenedDataset(request, library.tags.dataset())
    saved = SavedSetup(source, library)
    setup = saved.load()
    options = setup.options if setup and not request.sets_up else request.options
    used = DatasetRequest(source, options, sets_up=True)
    try:
        dataset = load_dataset(source, options)
    except DatasetError as error:
        if not (guesses := _guesses(source, options)).columns:
            raise
        return OpenedDataset(used, None, guesses, str(error))
    if request.sets_up:
        saved.update(options=options)
    guesses = replace(_guesses(source, options), group_by=suggest_group(dataset))
    is_new = not (setup or request.sets_up)
    return OpenedDataset(used, dataset, guesses, lost_columns_note(options, dataset), is_new)


def _guesses(source: Path, options: ReadOptions) -> Guesses:
    """Returns the guesses. Choices that clash are shown as they were made, so that they can be changed."""
    try:
        return guess_reading(source, options)
    except DatasetError:
        guesses = guess_reading(source)
    columns = (replace(guess, role=options.roles.get(guess.heading, guess.role)) for guess in guesses.columns)
    return replace(guesses, columns=tuple(columns))
