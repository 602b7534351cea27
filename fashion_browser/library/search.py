"""Turns a query into results."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from fashion_browser.errors import LibraryError, ModelError, PhotoError
from fashion_browser.garments import PARTS, Box
from fashion_browser.imaging.colours import FAMILIES
from fashion_browser.imaging.decode import load_photo
from fashion_browser.inference.analysis import Analysis
from fashion_browser.inference.model import Model
from fashion_browser.inference.spaces import LOOK, WORDS
from fashion_browser.library.duplicates import group_copies
from fashion_browser.library.photos import Photos
from fashion_browser.library.query import Filters, Query, Results, Source
from fashion_browser.library.ranking import Ranking, Wish, top
from fashion_browser.library.snapshot import Snapshot
from fashion_browser.library.space_index import SpaceIndexes
from fashion_browser.library.stores import Stores
from fashion_browser.library.word_matches import named

# Cosines with text span about a fifth of those between photos.
_WORDS_WEIGHT = 5.0
_COLOUR_WORDS = frozenset({*FAMILIES, "gray", "navy", "cream", "khaki", "burgundy", "teal", "olive", "gold"})


class Search:
    def __init__(self, stores: Stores, photos: Photos) -> None:
        self._stores, self._photos = stores, photos
        self.indexes = SpaceIndexes(stores)
        self.previous_model: Model | None = None
        self._choice: tuple[Snapshot, Model, Model] | None = None
        self._flags: tuple[np.ndarray, np.ndarray] = np.zeros(0), np.zeros(0)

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
        model = self._searching_model(snapshot, active)
        contents = self._stores.snapshots.analysed(snapshot, model)
        if space in model.spaces.names:
            self.indexes.get(model, space, len(contents)).sync(contents, regrow=True)

    def run(self, active: Model, query: Query, filters: Filters, k: int, exact: bool, fold: bool) -> Results:
        words, by_photo = query.words.strip(), query.photo is not None or query.analysis is not None
        if k < 1 or not (by_photo or words or query.colour):
            raise LibraryError("There is nothing to search for; give a photo, words or a colour.")
        if query.part is not None and not (by_photo and query.part in PARTS):
            raise LibraryError(f"A search by part needs a photo, and one of {', '.join(PARTS)}.")
        snapshot = self._stores.snapshots.current()
        passing = snapshot.passing(filters)
        model = self._searching_model(snapshot, active)
        if (words and not model.has_text) or (query.photo is None and by_photo):
            model = active
        by_name = np.zeros(0, np.int64)
        if words and not (by_photo or query.colour):
            by_name = named(self._stores.catalog.database, snapshot, passing, words)
            if len(by_name) and not (model.has_text and not model.needs_download):
                words = ""  # Names are found without a text encoder too.

        wishes = [self._photo_wish(model, active, query)] if by_photo else []
        if words:
            with self._stores.features.right_of_way.urgent():
                wishes.append(Wish(WORDS, model.encode_words(words)))
        if (count := len(wishes) + bool(query.colour)) > 1:
            wishes = [
                wish._replace(weight=(_WORDS_WEIGHT if wish.space == WORDS else 1) / count) for wish in wishes
            ]
        contents = self._stores.snapshots.analysed(snapshot, model)
        ranking = Ranking(
            *(self._stores.features.rows, self.indexes, model, contents, snapshot.columns["palette"]),
            *(wishes, query.colour, 1 / max(count, 1)),
        )
        wanted = 3 * k if fold else k
        ids, scores = (
            ranking.best(passing, wanted, exact=exact) if count else top(by_name[:0], by_name[:0], k)
        )
        if by_photo and count == 1 and query.box is None:
            first = self._own_id(query.photo, passing)
            ids, scores = _preceded(ranking.among(first, 1), ids, scores, wanted)
        elif len(by_name):
            first, first_scores = ranking.best(snapshot.flags(by_name), wanted, exact=exact)
            unscored = by_name[contents[by_name] == 0][:wanted]
            leading = np.append(first, unscored), np.append(first_scores, np.zeros(len(unscored), np.float32))
            ids, scores = _preceded(leading, ids, scores, wanted)

        folded = {}
        if fold:
            groups = group_copies(self._stores.features.rows, snapshot.columns["content"][ids])
            places = [np.sort(group.ids) for group in groups]
            folded = {int(ids[place[0]]): ids[place[1:]].tolist() for place in places}
            hidden = [row for place in places for row in place[1:]]
            ids, scores = np.delete(ids, hidden)[:k], np.delete(scores, hidden)[:k]
        return Results(
            ids,
            np.minimum(scores, 1),
            searched=int(np.count_nonzero(passing & self._searchable(contents))),
            total=int(np.count_nonzero(passing)),
            named=int(np.isin(ids, by_name).sum()) if len(by_name) else 0,
            folded={photo: copies for photo, copies in folded.items() if photo in ids},
        )

    def _searchable(self, contents: np.ndarray) -> np.ndarray:
        known = self._flags
        if known[0] is not contents:
            known = self._flags = contents, contents != 0
        return known[1]

    def _photo_wish(self, model: Model, active: Model, query: Query) -> Wish:
        analysis = query.analysis
        if query.photo is not None and (analysis is None or model.features_key != active.features_key):
            analysis = self.analyze(model, query.photo, query.box)
        assert analysis is not None
        space, stored = query.part or LOOK, analysis.features.vector
        if not model.spaces.members(space, stored[None])[0]:
            raise PhotoError(
                f"No {space} was found in this photo; choose another part, or the whole garment."
            )
        # "This, but in red" mustn't also ask for the colour that it has now.
        recoloured = query.colour or _COLOUR_WORDS.intersection(query.words.casefold().split())
        return Wish(space, model.spaces.query(space, stored, 0 if recoloured else query.colour_weight))

    def _own_id(self, source: Source | None, passing: np.ndarray) -> np.ndarray:
        photo = self._photos.find(source) if isinstance(source, Path) else source
        is_listed = isinstance(photo, int | np.integer) and photo < len(passing) and passing[photo]
        return np.array([photo] if is_listed else [], np.int64)

    def _searching_model(self, snapshot: Snapshot, active: Model) -> Model:
        """While a new model's pass is under way, the one before it can still search more of the photos."""
        choice = self._choice
        if choice and choice[0] is snapshot and choice[1] is active:
            return choice[2]
        chosen = active
        covered = snapshot.listed & (self._stores.snapshots.analysed(snapshot, active) != 0)
        taggers = snapshot.columns["model"][snapshot.listed & ~covered]
        if taggers.any() and (
            previous := self._open(int(np.bincount(taggers[taggers > 0]).argmax()), active)
        ):
            theirs = self._stores.snapshots.analysed(snapshot, previous)[snapshot.listed]
            if np.count_nonzero(theirs) > np.count_nonzero(covered) and not previous.needs_download:
                chosen = previous
        self._choice = snapshot, active, chosen
        return chosen

    def _open(self, tagger: int, active: Model) -> Model | None:
        sql = "SELECT features_key, folder FROM models WHERE id = ?"
        key, folder = self._stores.catalog.database.rows(sql, tagger)[0]
        if not (self.previous_model and self.previous_model.features_key == key):
            with suppress(ModelError):
                self.previous_model = Model(Path(os.fsdecode(folder)), active.backbone_dir)
        return (
            self.previous_model if self.previous_model and self.previous_model.features_key == key else None
        )


def _preceded(
    leading: tuple[np.ndarray, np.ndarray], ids: np.ndarray, scores: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    if not len(leading[0]):
        return ids, scores
    rest = ~np.isin(ids, leading[0])
    return np.append(leading[0], ids[rest])[:k], np.append(leading[1], scores[rest])[:k]
