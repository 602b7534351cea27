"""Turns a query into results."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fashion_browser.errors import LibraryError
from fashion_browser.garments import PARTS, Box
from fashion_browser.imaging.decode import load_photo
from fashion_browser.inference.analysis import Analysis
from fashion_browser.inference.model import Model
from fashion_browser.library.features.duplicates import group_copies
from fashion_browser.library.listing.photos import Photos
from fashion_browser.library.listing.snapshot import Snapshot
from fashion_browser.library.query import Filters, Query, Results, Source
from fashion_browser.library.search.previous_model import PreviousModel
from fashion_browser.library.search.ranking import Ranked, Ranking, top
from fashion_browser.library.search.space_index import SpaceIndexes
from fashion_browser.library.search.terms import terms_of, with_named_colour
from fashion_browser.library.search.word_matches import named
from fashion_browser.library.stores import Stores

_NO_IDS = np.zeros(0, np.int64)


class Search:
    def __init__(self, stores: Stores, photos: Photos) -> None:
        self._stores, self._photos = stores, photos
        self.indexes = SpaceIndexes(stores)
        self.previous_model = PreviousModel(stores)
        self._counted: tuple[np.ndarray, np.ndarray, int, int] = _NO_IDS, _NO_IDS, 0, 0

    def analyze(self, model: Model, source: Source, box: Box | None) -> Analysis:
        if not isinstance(source, int | np.integer):
            return self._stores.features.analyze(model, source, box)
        record = self._photos.record(source)
        if stored := self._stores.features.rows.get(model, record.content, box):
            return model.describe(*stored, box)
        if record.offline and record.analysed and (thumbnail := self._photos.thumbnail(source)):
            small = replace(load_photo(thumbnail), width=record.width, height=record.height)
            return self._stores.features.analyze(model, small, box)
        return self._stores.features.analyze(model, record.path, box)

    def prepare(self, active: Model, space: str) -> None:
        snapshot = self._stores.snapshots.current()
        model = self.previous_model.model_for(snapshot, active)
        contents = self._stores.snapshots.analysed(snapshot, model)
        if space in model.spaces.names:
            self.indexes.get(model, space, len(contents)).sync(contents, regrow=True)

    def run(self, active: Model, query: Query, filters: Filters, k: int, exact: bool, fold: bool) -> Results:
        query = with_named_colour(replace(query, words=query.words.strip()))
        _require_answerable(query, k)
        snapshot = self._stores.snapshots.current()
        passing, model = snapshot.passing(filters), self._model_for(query, snapshot, active)
        by_name = _NO_IDS
        if not (query.by_photo or query.colour):
            by_name = named(self._stores.catalog.database, snapshot, passing, query.words)
        if len(by_name) and (model.needs_download or not model.has_text):
            query = replace(query, words="")  # Names are found without a text encoder too.

        ranking = self._ranking(query, snapshot, model, active)
        wanted = min(3 * k if fold else k, len(passing))
        only_names = len(by_name) and not query.words
        ranked = ranking.best(snapshot.flags(by_name) if only_names else passing, wanted, exact=exact)
        if len(by_name):
            ranked = ranked.after(_named_first(ranking, snapshot, by_name, wanted, exact), wanted)
        elif not (query.words or query.colour or query.box) and (own := self._own_id(query.photo, passing)):
            ranked = ranked.after(ranking.among(np.array([own]), 1), wanted)
        ranked, folded = self._folded(ranked, snapshot, k) if fold else (ranked, {})
        return Results(
            ranked.ids,
            np.minimum(ranked.scores, 1),
            *self._searched_and_total(passing, ranking.contents),
            named=int(np.isin(ranked.ids, by_name).sum()) if len(by_name) else 0,
            folded=folded,
            pieces=(None,) * len(ranked.ids),
        )

    def _model_for(self, query: Query, snapshot: Snapshot, active: Model) -> Model:
        model = self.previous_model.model_for(snapshot, active)
        only_analysed = query.photo is None and query.by_photo
        return active if only_analysed or (query.words and not model.has_text) else model

    def _ranking(self, query: Query, snapshot: Snapshot, model: Model, active: Model) -> Ranking:
        analysis = query.analysis
        if query.photo is not None and (analysis is None or model.features_key != active.features_key):
            analysis = self.analyze(model, query.photo, query.box)
        with self._stores.features.priority.urgent():
            terms, colour_weight = terms_of(query, analysis, model)
        return Ranking(
            rows=self._stores.features.rows,
            indexes=self.indexes,
            model=model,
            contents=self._stores.snapshots.analysed(snapshot, model),
            palettes=snapshot.columns["palette"],
            terms=terms,
            colour=query.colour,
            colour_weight=colour_weight,
        )

    def _own_id(self, source: Source | None, passing: np.ndarray) -> int | None:
        photo = self._photos.find(source) if isinstance(source, Path) else source
        return (
            photo if isinstance(photo, int | np.integer) and photo < len(passing) and passing[photo] else None
        )

    def _folded(self, ranked: Ranked, snapshot: Snapshot, k: int) -> tuple[Ranked, dict[int, list[int]]]:
        """Copies go behind the best of them."""
        groups = group_copies(self._stores.features.rows, snapshot.columns["content"][ranked.ids])
        places = [np.sort(group.ids) for group in groups]
        hidden = [row for place in places for row in place[1:]]
        shown = Ranked(*(np.delete(values, hidden)[:k] for values in ranked))
        copies = (ranked.ids[place].tolist() for place in places)
        return shown, {first: rest for first, *rest in copies if first in shown.ids}

    def _searched_and_total(self, passing: np.ndarray, contents: np.ndarray) -> tuple[int, int]:
        """Remembered, since counting a million takes longer than searching them."""
        counted = self._counted
        if counted[0] is not passing or counted[1] is not contents:
            searched, total = (int(np.count_nonzero(flags)) for flags in (passing & (contents != 0), passing))
            counted = self._counted = passing, contents, searched, total
        return counted[2:]


def _require_answerable(query: Query, k: int) -> None:
    if k < 1 or not (query.by_photo or query.words or query.colour):
        raise LibraryError("There is nothing to search for; give a photo, words or a colour.")
    if query.part is not None and not (query.by_photo and query.part in PARTS):
        raise LibraryError(f"A search by part needs a photo, and one of {', '.join(PARTS)}.")


def _named_first(ranking: Ranking, snapshot: Snapshot, by_name: np.ndarray, k: int, exact: bool) -> Ranked:
    """Their name is worth a score of one half, which no cosine with text reaches."""
    scored = ranking.best(snapshot.flags(by_name), k, exact=exact)
    unscored = by_name[ranking.contents[by_name] == 0][:k]
    scores = np.append(scored.scores, np.zeros(len(unscored), np.float32))
    return top(np.append(scored.ids, unscored), (1 + scores) / 2, k)
