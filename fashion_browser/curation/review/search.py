"""Searches a dataset: its ids and columns by their text, and its pictures with the library's own ranking."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from fashion_browser.arrays import chunks
from fashion_browser.curation.annotation_features import AnnotationFeatures
from fashion_browser.curation.audit.classifiers import BATCH
from fashion_browser.curation.audit.label_check import row_kinds
from fashion_browser.datasets.dataset import Dataset
from fashion_browser.errors import PhotoError
from fashion_browser.garments import WHOLE_BOX, label_key
from fashion_browser.inference.features import Features, PieceFeatures
from fashion_browser.inference.model import Model
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.library.listing.gallery import Gallery
from fashion_browser.library.listing.snapshot import Snapshot
from fashion_browser.library.query import Query
from fashion_browser.library.search.planning import name_searches, plan_search, require_answerable
from fashion_browser.library.search.ranking import SearchScope, rank
from fashion_browser.library.search.sentences import read_words
from fashion_browser.library.storage.regions import Region, Role
from fashion_browser.library.tagging import tag_pieces
from fashion_browser.progress import Progress, no_progress
from fashion_browser.translation import _
from fashion_browser.vocabulary import COLOUR, FREE_TEXT

Example = int | Path | bytes  # One of the dataset's rows, a file, or a pasted picture.
FILE, ID, ITEM = "file", "id", "item"
_MOST_RESULTS = 500  # Beyond those whose text matches.


def text_columns(dataset: Dataset) -> dict[str, Sequence[str]]:
    """Returns what the source says of each row beside its labels, by heading."""
    headings = {role: heading for heading, role in dataset.options.roles.items()}
    columns: dict[str, Sequence[str]] = dict(dataset.columns)
    if any(dataset.items):
        columns.setdefault(headings.get("item", ITEM), dataset.items)
    if dataset.has_source_ids:
        columns.setdefault(headings.get("annotation_id", ID), dataset.ids)
    return columns


class TextIndex:
    """Finds rows by their file's name and their `text_columns`. It is built on first use."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset

    def rows_asked_for(self, text: str) -> np.ndarray | None:
        """Returns the rows that "HEADING: VALUE", or a bare id, asks for. Other words give None."""
        heading, _colon, value = text.replace("：", ":").partition(":")
        if label_key(heading) in self._columns and value.strip():
            columns = [label_key(heading)]
            return rows if len(rows := self._equal(value, columns)) else self.containing(value, columns)
        is_code = any(map(str.isdigit, text)) and all(phrase.role == FREE_TEXT for phrase in read_words(text))
        return rows if is_code and len(rows := self._equal(text, list(self._columns))) else None

    def containing(self, words: str, columns: Sequence[str] = ()) -> np.ndarray:
        """Returns the rows that have these words in one of the columns, or in any: "red", not "tapered"."""
        search = re.compile(rf"(?<![a-z0-9]){re.escape(_folded(words))}(?![a-z])").search
        return self._rows_where(lambda value: search(value) is not None, columns or list(self._columns))

    def _equal(self, text: str, columns: Sequence[str]) -> np.ndarray:
        wanted = _folded(text)
        return self._rows_where(lambda value: wanted in (value, value.rpartition(".")[0]), columns)

    def _rows_where(self, matches: Callable[[str], bool], columns: Sequence[str]) -> np.ndarray:
        found = np.zeros(len(self._dataset), bool)
        for values, codes in map(self._columns.__getitem__, columns):
            found |= np.array(list(map(matches, values)), bool)[codes]
        return np.flatnonzero(found)

    @cached_property
    def _columns(self) -> dict[str, tuple[list[str], np.ndarray]]:
        """Each column's distinct values, and each row's index among them."""
        names, columns = [path.name for path in self._dataset.paths], {}
        for heading, cells in ({FILE: names} | text_columns(self._dataset)).items():
            numbers: dict[str, int] = {}
            codes = np.array([numbers.setdefault(cell, len(numbers)) for cell in cells], np.int32)
            columns[label_key(heading)] = list(map(_folded, numbers)), codes
        return columns


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())


class _RowGallery(Gallery):
    """Regions whose keys are a dataset's rows, counted from 1."""

    def __init__(self, snapshot: Snapshot, model: Model, keys: np.ndarray, vectors: np.ndarray) -> None:
        super().__init__(snapshot, model, keys)
        self._vectors = vectors

    def read(self, ids: np.ndarray) -> np.ndarray:
        return self._vectors[self.keys[ids] - 1]


class PictureSearch:
    """Ranks the analysed rows as Browse ranks photos. A photo's boxes, if it has several, are its pieces."""

    def __init__(self, features: AnnotationFeatures, model: Model, store: FeatureStore) -> None:
        self._features, self._model, self._store = features, model, store
        self._snapshots: dict[bool, Snapshot] = {}  # By whether it has the colours.

    def ranked(
        self,
        words: str,
        example: Example | None,
        among: np.ndarray,
        texts: TextIndex,
        progress: Progress = no_progress,
    ) -> np.ndarray:
        """Returns the best of the rows `among`, best first. Of a photo's pieces, only the best is given."""
        query = self._query(words, example)
        require_answerable(query, _MOST_RESULTS)
        snapshot = self._snapshot(any(phrase.role == COLOUR for phrase in read_words(words)), progress)
        keys = snapshot.regions["key"] * np.isin(snapshot.regions["key"], among + 1)

        def photos_containing(*phrases: str) -> np.ndarray:
            rows = np.concatenate([among[:0], *map(texts.containing, filter(None, phrases))])
            return np.unique(snapshot.photo_of[np.isin(keys, rows + 1)]).astype(np.int64)

        literal, unwanted = name_searches(query)
        named = photos_containing(literal)
        gallery = _RowGallery(snapshot, self._model, keys, self._features.table.vectors)
        scope = SearchScope(gallery, name_matches=named, excluded=photos_containing(*unwanted))
        plan = plan_search(query, self._model, has_name_matches=len(named) > 0)
        rows = keys[rank(plan, scope, len(named) + _MOST_RESULTS).regions] - 1
        return rows[rows >= 0]

    def _query(self, words: str, example: Example | None) -> Query:
        table = self._features.table
        if isinstance(example, int):
            if example < len(table) and table.ready[example]:
                return Query(words=words, examples=table.vectors[[example]])
            raise PhotoError(_("This photo hasn't been analysed yet; try again shortly."))
        if example is None:
            return Query(words=words)
        analysis = self._store.analyze(self._model, example)
        return Query(example, words=words, analysis=analysis, whole_look=not self._by_box)

    @cached_property
    def _by_box(self) -> bool:
        return self._model.finds_pieces and self._features.dataset.has_several_boxes

    def _snapshot(self, with_colours: bool, progress: Progress) -> Snapshot:
        """Colours take a read from the store for each row, so they wait until a search names one."""
        if snapshot := self._snapshots.get(True) or self._snapshots.get(with_colours):
            return snapshot
        dataset, regions = self._features.dataset, self._regions(with_colours, progress)
        together = dataset.photo_rows if self._by_box else np.arange(len(dataset))[:, None]
        photos = []
        for rows in together:
            if pieces := [regions[row] for row in rows.tolist() if row in regions]:
                photos.append([pieces[0]._replace(role=Role.WHOLE, kind=None), *pieces * self._by_box])
        self._snapshots[with_colours] = snapshot = Snapshot.of(photos, self._model.schema)
        return snapshot

    def _regions(self, with_colours: bool, progress: Progress) -> dict[int, Region]:
        features, table = self._features, self._features.table
        kinds = np.full(len(table), None)
        if self._by_box:
            kinds = row_kinds(features.dataset, dict(features.pieces))
        ready, blank = np.flatnonzero(table.ready), Features.blank(0)
        regions: dict[int, Region] = {}
        for chunk in chunks(ready, BATCH):
            progress(len(regions), len(ready))
            pieces = {}
            for row in chunk.tolist():
                colours = features.colours(row) if with_colours else ()
                stored = replace(blank, vector=table.vectors[row], colours=colours)
                pieces[row + 1] = PieceFeatures(kinds[row], 1, WHOLE_BOX, blank.heatmaps, WHOLE_BOX, stored)
            regions |= dict(zip(chunk.tolist(), tag_pieces(self._model, pieces, Role.DRAWN), strict=True))
        return regions
