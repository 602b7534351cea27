"""Opens a dataset as a person has set it up: how it is read and grouped, and which columns are shown.

Its labels come from its files, or from the tags that they have given their photos. The set-up is kept in the
library, beside the label edits, as the last entry of a log of its own.
"""

import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from fashion_browser.curation.edits.saved import path_of
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.load import guess_reading, load_dataset, recognise
from fashion_browser.datasets.options import Guesses, ReadOptions
from fashion_browser.datasets.source import Source
from fashion_browser.datasets.splits import suggest_group
from fashion_browser.errors import DatasetError
from fashion_browser.garments import label_key
from fashion_browser.library.library import Library
from fashion_browser.translation import _
from fashion_browser.wording import listed

_PREFIX = "setup:"  # Before the dataset's location, in the log's key.
_SIGNED_BYTES = 1 << 16


@dataclass(frozen=True)
class Setup:
    options: ReadOptions = field(default_factory=ReadOptions)
    shown_columns: tuple[str, ...] | None = None  # Beside a photo in Review; None for the descriptions.


class SavedSetup:
    """The set-up of the dataset at `source`. It follows label files that are moved or renamed."""

    def __init__(self, source: Path, library: Library) -> None:
        found = Source("", source)
        with suppress(DatasetError, OSError):  # Reading the dataset will say what is wrong.
            found = recognise(source)
        self._library, self._signature = library, _signature(found)
        self._log = library.label_log(_PREFIX + Path(os.path.realpath(found.path)).as_uri())

    def load(self) -> Setup | None:
        """Returns the set-up, or None for a dataset that has never had one."""
        for entry in self._log.entries(1) or self._entries_of_moved():
            with suppress(LookupError, ValueError):  # A damaged one mustn't keep the dataset from opening.
                setup = TypeAdapter(Setup).validate_python(entry["setup"])
                self.save(setup)  # Under its present location and signature.
                if setup.options.photos and not setup.options.photos.is_dir():
                    return replace(setup, options=replace(setup.options, photos=None))
                return setup
        return None

    def save(self, setup: Setup) -> None:
        chosen = {name: value for name, value in asdict(setup.options).items() if value not in (None, {})}
        options = chosen | ({"photos": str(chosen["photos"])} if "photos" in chosen else {})
        shown = None if setup.shown_columns is None else list(setup.shown_columns)
        entry = {"setup": {"options": options, "shown_columns": shown}, "signature": self._signature}
        if self._log.entries(1) != [entry]:
            self._log.append(entry)

    def update(self, **changes: Any) -> Setup:
        """Saves and returns the set-up with these fields changed."""
        self.save(setup := replace(self.load() or Setup(), **changes))
        return setup

    def _entries_of_moved(self) -> Iterator[dict]:
        for key in self._library.label_logs.datasets() if self._signature else ():
            if key.startswith(_PREFIX) and not path_of(key.removeprefix(_PREFIX)).exists():
                entries = self._library.label_log(key).entries(1)
                yield from (entry for entry in entries if entry.get("signature") == self._signature)


def _signature(source: Source) -> str:
    """Returns what a dataset is known by after a move: its first label file's size and start."""
    with suppress(OSError, IndexError), source.files[0].open("rb") as file:
        return f"{os.fstat(file.fileno()).st_size}-{zlib.crc32(file.read(_SIGNED_BYTES)):08x}"
    return ""


def lost_columns_note(options: ReadOptions, dataset: Dataset) -> str:
    """Returns a sentence about the columns that a set-up names and the dataset no longer has, if any."""
    present = set(map(label_key, (*dataset.columns, *dataset.options.roles)))
    named = dict.fromkeys(filter(None, (*options.roles, options.group_by)))
    if not (lost := [name for name in named if label_key(name) not in present]):
        return ""
    note = _("This dataset's set-up names {columns}, which it no longer has. The rest of the set-up is used.")
    return note.format(columns=listed(lost))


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


def save_grouping(source: Path, library: Library, heading: str) -> None:
    saved = SavedSetup(source, library)
    saved.update(options=replace((saved.load() or Setup()).options, group_by=heading))
