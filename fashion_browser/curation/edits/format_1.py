"""Edits that the first release stored: by a photo's path, and with one annotation a COCO photo."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fashion_browser.curation.edits.annotation import DELETED, EXCLUDED, Change, is_about_photo
from fashion_browser.curation.edits.edit import Edit
from fashion_browser.curation.edits.references import PhotoReference, References
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.library.edits.label_log import Entry
from fashion_browser.library.features.store import FeatureStore

_LISTS_OF_ROWS = ("csv", "tsv", "xlsx", "anno_fine", "deepfashion")


def photo_references(entry: Entry, folders: Sequence[Path], store: FeatureStore) -> dict[str, PhotoReference]:
    """By key. The library remembers which picture lay at each path of the dataset's `folders` back then."""
    references = {}
    for key in {**entry["changes"], **entry["kept"]}:
        name = re.sub(r"//\d+$", "", key)
        seen = (
            store.rows.seen_in_format_1(path) for path in (*(folder / name for folder in folders), Path(name))
        )
        references[key] = PhotoReference(name, *next(filter(None, seen), (0, 0)))
    return references


class Upgrade:
    def __init__(self, source: Dataset, references: References) -> None:
        self._source, self._references = source, references
        self._excluded: dict[int, bool] = {}

    def edit(self, entry: Entry, photos: dict[str, PhotoReference]) -> tuple[Edit, int]:
        """And how many of its photos weren't found."""
        rows = {key: row for key in photos if (row := self._row(key, photos[key])) is not None}
        changes: dict[int, Change] = {}
        for key in filter(rows.__contains__, entry["changes"]):
            for row, change in self._changes(rows[key], dict(entry["changes"][key])):
                changes[row] = {**changes.get(row, {}), **change}
        kept = {
            self._siblings(rows[key])[0] if is_about_photo(topic) else rows[key]: topic
            for key, topic in entry["kept"].items()
            if key in rows
        }
        return Edit(changes, kept, entry["hit"]), len(photos) - len(rows)

    def _row(self, key: str, wanted: PhotoReference) -> int | None:
        if (photo := self._references.photo(wanted)) is None:
            return None
        source, place = self._source, int(key.removeprefix(wanted.path).lstrip("/") or 0)
        rows = source.photo_rows[photo]
        if source.format == "coco" and not place:  # Only the largest was read.
            areas = (source.boxes[rows, 2:] - source.boxes[rows, :2]).prod(axis=1)
            return int(rows[np.nan_to_num(areas).argmax()])
        readable = len(rows) if source.format in _LISTS_OF_ROWS else len(rows) == 1
        return int(rows[place]) if place < readable else None

    def _changes(self, row: int, change: dict[str, object]) -> list[tuple[int, Change]]:
        """Excluding took out one row of a sheet, which could have others for the same photo."""
        if EXCLUDED not in change:
            return [(row, change)]
        excluded, rows = bool(change.pop(EXCLUDED)), self._siblings(row)
        if len(rows) > 1 and self._source.format in _LISTS_OF_ROWS:
            change[DELETED] = self._excluded[row] = excluded
            excluded = all(map(self._excluded.get, rows))
        return [*([(row, change)] if change else []), (rows[0], {EXCLUDED: excluded})]

    def _siblings(self, row: int) -> list[int]:
        return self._source.photo_rows[self._source.photo_of[row]].tolist()
