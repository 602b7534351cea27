"""Searches the library: analyses the query's photo, plans the search, and ranks what the indexes propose."""

from dataclasses import replace
from functools import partial

import numpy as np

from fashion_browser.datasets.values import label_key
from fashion_browser.garments import PARTS
from fashion_browser.inference.analysis import Analysis
from fashion_browser.inference.model import Model
from fashion_browser.inference.spaces import LOOK, PIECE, unit
from fashion_browser.library.analyses import Analyses
from fashion_browser.library.features.duplicates import group_copies
from fashion_browser.library.listing.filtering import passing, showing
from fashion_browser.library.listing.photos import Photos, Pieces
from fashion_browser.library.listing.snapshot import Snapshot
from fashion_browser.library.model_switch import ModelChooser
from fashion_browser.library.query import Comparison, Filters, Query, Results
from fashion_browser.library.search.local.indexes import Indexes
from fashion_browser.library.search.planning import (
    labels_asked,
    name_searches,
    plan_search,
    require_answerable,
)
from fashion_browser.library.search.ranking import Candidates, Hits, rank
from fashion_browser.library.storage.labels import TAG, by_key, labels_of
from fashion_browser.library.storage.listing_rows import named_exactly, with_words_holding
from fashion_browser.library.storage.paths import name_words, search_terms
from fashion_browser.library.stores import Stores

_FOLDED_SPARE = 3  # So many times k are ranked where copies are to be folded away.


class Searcher:
    """It only reads the library."""

    def __init__(self, stores: Stores, photos: Photos, pieces: Pieces, analyses: Analyses) -> None:
        self._stores, self._photos, self._pieces, self._analyses = stores, photos, pieces, analyses
        self.indexes = Indexes(stores.snapshots)
        self.models = ModelChooser(stores)

    def prepare(self, active: Model, space: str | None) -> None:
        """Loads a space's index, by default the one that a search by photo needs."""
        model = self.models.most_complete(active)
        self.indexes.load(model, space or model.spaces.for_pieces)

    def model_for(self, active: Model, query: Query) -> Model:
        """Returns the model to search with: the previous one while it covers more and can answer."""
        model = self.models.most_complete(active)
        has_vectors = query.photo is None and query.by_photo  # They are the active model's.
        lacks_words = query.words.strip() and not model.has_text
        lacks_pieces = (query.piece is not None or query.by_print) and not model.finds_pieces
        return active if has_vectors or lacks_words or lacks_pieces else model

    def run(self, model: Model, query: Query, filters: Filters, k: int, exact: bool, fold: bool) -> Results:
        query = replace(query, words=query.words.strip())
        require_answerable(query, k)
        if query.photo is not None and query.analysis is None:
            query = replace(query, analysis=self._analyses.of(model, query.photo, query.box))
        gallery = self._stores.snapshots.gallery(model)
        snapshot, passed = gallery.snapshot, passing(gallery.snapshot, filters).photos
        wanted, unwanted = name_searches(query)
        named, *excluded = (self._named(snapshot, passed, words) for words in (wanted, *unwanted))
        exactly_named = named[:0]
        if query.words and not (query.by_photo or query.colour):
            exactly_named = named_exactly(self._stores.catalog.database, query.words, len(named) > 1)
            exactly_named = np.flatnonzero(snapshot.photos.mask(exactly_named) & passed)
            named = np.union1d(named, exactly_named) if len(exactly_named) else named
        with self._stores.features.priority.urgent():
            plan = plan_search(query, model, self._analyses.decode, named=bool(len(named)))
        steered = query.words or query.colour or query.box
        candidates = Candidates(
            gallery,
            filters,
            named=named,
            exactly_named=exactly_named,
            excluded=np.concatenate([named[:0], *excluded]),
            query_photo=None if steered else self._photos.id_of(query.photo),
            propose=None if exact else partial(self.indexes.propose, gallery),
        )
        hits = rank(plan, candidates, _FOLDED_SPARE * k if fold else k)
        hits, folded = self._folded(hits, snapshot, k) if fold else (hits, {})
        return Results(
            hits.photos,
            hits.scores,
            searched=int(np.count_nonzero(np.logical_and(gallery.hashes, passed))),
            total=int(np.count_nonzero(passed)),
            named=int(np.isin(hits.photos, named).sum()),
            folded=folded,
            pieces=tuple(self._pieces.records(hits.photos, hits.regions)),
            labelled=_labelled(snapshot, filters, labels_asked(query)),
        )

    def _named(self, snapshot: Snapshot, passed: np.ndarray, words: str) -> np.ndarray:
        """Returns the photos that have each of the words in their name, folders, note, caption or tags."""
        if not (terms := search_terms(words)):
            return np.zeros(0, np.int64)
        tags = {label: name_words(name) for label, (kind, name) in snapshot.in_use.items() if kind == TAG}
        tree, matching = snapshot.folder_tree, passed.copy()
        for term in sorted(set(terms), key=len, reverse=True):
            if not matching.any():
                break
            in_folder = np.zeros(tree.size, bool)
            in_folder[[folder for folder, text in tree.words.items() if term in text]] = True
            matching &= (
                snapshot.photos.mask(with_words_holding(self._stores.catalog.database, term))
                | in_folder[snapshot.photos["folder"]]
                | snapshot.photos_showing(label for label, text in tags.items() if term in text)
            )
        return np.flatnonzero(matching)

    def _folded(self, hits: Hits, snapshot: Snapshot, k: int) -> tuple[Hits, dict[int, list[int]]]:
        """Returns the k best hits without their copies, and the copies by the photo that hides them."""
        hashes = snapshot.photos["content_hash"][hits.photos]
        groups = [np.sort(group.ids) for group in group_copies(self._stores.features.rows, hashes)]
        hidden = [row for rows in groups for row in rows[1:]]
        shown = hits.take(np.delete(np.arange(len(hits.photos)), hidden)[:k])
        copies = (hits.photos[rows].tolist() for rows in groups)
        return shown, {first: rest for first, *rest in copies if first in shown.photos}


def _labelled(snapshot: Snapshot, filters: Filters, ids: list[str]) -> dict[str, int]:
    """Counts the pieces that pass and have each label, for those of the ids that the model knows."""
    known, garments = by_key(labels_of(snapshot.schema) if ids else ()), passing(snapshot, filters).garments
    labels = [known[key] for key in map(label_key, ids) if key in known]
    return {name: int(np.count_nonzero(garments & showing(snapshot, kind, [name]))) for kind, name in labels}


def compare(model: Model, first: Analysis, second: Analysis) -> Comparison:
    """Says why two photos match as wholes, or two pieces, whose analyses hold no pieces themselves."""
    spaces, stored = model.spaces, np.array([first.features.vector, second.features.vector])
    overall = LOOK if first.pieces or second.pieces else spaces.for_pieces

    def cosine(space: str) -> float:
        return float(np.dot(*spaces.vectors(space, stored)))

    def weighted(colour_weight: float) -> float:
        return float(np.dot(*(unit(spaces.query(overall, vector, colour_weight)) for vector in stored)))

    def by_print() -> float:
        return float(spaces.print_query(stored[0]) @ spaces.vectors(PIECE, stored)[1])

    first_tags, second_tags = (
        [tag.name for tag in analysis.categories[:1] if analysis.tagged] + [tag.name for tag in analysis.tags]
        for analysis in (first, second)
    )
    return Comparison(
        overall=cosine(overall),
        cut=weighted(0),
        colour=weighted(1),
        parts={part: cosine(part) for part in PARTS if first.part_box(part) and second.part_box(part)},
        shared_tags=tuple(name for name in first_tags if name in second_tags),
        by_print=by_print() if PIECE in spaces.names else None,
    )
