"""Finds a dataset's edits in the library, wherever the dataset has moved, and saves new ones.

A log is filed under the place where its dataset was first reviewed. Each later place gets one entry,
{"continues": KEY}, so that renaming a folder back and forth never parts its edits.
"""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from urllib.request import url2pathname

from fashion_browser.curation.edits import format_1
from fashion_browser.curation.edits.edit import Edit
from fashion_browser.curation.edits.entries import VERSION, Entries
from fashion_browser.curation.edits.references import PhotoReference, References, folder_of
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.errors import LibraryError
from fashion_browser.library.edits.label_log import Entry
from fashion_browser.library.library import Library
from fashion_browser.translation import _

_SAMPLE = 24


class SavedEdits:
    def __init__(self, source: Dataset, library: Library) -> None:
        self._source, self._library = source, library
        self._references = References(source, library.features)
        self.entries = Entries(source, self._references)
        self._numbers: dict[Edit, int] = {}
        self._own_key = dataset_key(source)
        self._key = self._find_log()
        self._log = library.label_log(self._key)

    def load(self) -> Iterator[tuple[Edit, bool]]:
        """Oldest first, each with whether this window may undo it."""
        stored = self._log.numbered()
        if any(entry["version"] > VERSION for entry in stored.values()):
            raise LibraryError(
                _("This dataset was reviewed with a newer Fashion Browser; update the program.")
            )
        upgrade, others = format_1.Upgrade(self._source, self._references), self._log.of_other_windows()
        self.entries.survey(stored.values())
        upgraded = {}
        for number, entry in stored.items():
            if entry["version"] == VERSION:
                edit = self.entries.edit(entry)
            else:
                edit, unplaced = upgrade.edit(entry, self._old_references(entry, self._key))
                self.entries.unplaced += unplaced
                if not unplaced:
                    upgraded[number] = self.entries.entry(edit)
            if edit.rows:
                self._numbers[edit] = number
                yield edit, number not in others
        self._log.rewrite(upgraded)

    def save(self, edit: Edit) -> None:
        self._numbers[edit] = self._log.append(self.entries.entry(edit))

    def withdraw(self, edit: Edit) -> None:
        self._log.withdraw(self._numbers[edit])

    def _find_log(self) -> str:
        """The log of this place, unless that is of no use here and another's dataset has moved here."""
        links = self._library.label_logs.links()
        key = links.get(self._own_key, self._own_key)
        if self._source.source is None or any(
            self._references.photo(wanted) is not None for wanted in self._sample(key)
        ):
            return key
        for other in self._library.label_logs.datasets():
            places = [other, *(place for place in links if links[place] == other)]
            if other != key and other.startswith("file:") and self._has_moved_here(other, places):
                self._library.label_logs.link(self._own_key, other)
                return other
        return key

    def _has_moved_here(self, key: str, places: list[str]) -> bool:
        """A copy or an export of a dataset that is still in its place is another dataset."""
        sample, references = [wanted for wanted in self._sample(key) if wanted.content], self._references
        found = [(wanted, references.photo(wanted)) for wanted in sample]
        here = sum(
            photo is not None and wanted.labels in (0, references.labels(photo)) for wanted, photo in found
        )
        return 2 * here > len(sample) and not any(
            self._library.features.content(folder_of(source) / wanted.path) == wanted.content
            for source in (_place(place) for place in places if place != self._own_key)
            if source.exists()
            for wanted in sample
        )

    def _sample(self, key: str) -> list[PhotoReference]:
        """Some of the photos that were edited last."""

        def each() -> Iterator[PhotoReference]:
            for entry in reversed(self._library.label_log(key).entries(_SAMPLE)):
                if entry.get("version") == 1:
                    yield from self._old_references(entry, key).values()
                elif entry.get("version") == VERSION:
                    yield from (PhotoReference(**target["photo"]) for target in entry["targets"])

        return list(islice(each(), _SAMPLE))

    def _old_references(self, entry: Entry, key: str) -> dict[str, PhotoReference]:
        folders = [_place(key), _place(key).parent] if key.startswith("file:") else []
        if key == self._own_key and self._references.folder:
            folders.append(self._references.folder)  # As it was opened, perhaps through a link.
        return format_1.photo_references(entry, folders, self._library.features)


def dataset_key(dataset: Dataset) -> str:
    return Path(os.path.realpath(dataset.source)).as_uri() if dataset.source else dataset.name


def _place(key: str) -> Path:
    return Path(url2pathname(key.removeprefix("file:")))
