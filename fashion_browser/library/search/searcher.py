"""Searches the library: analyses the query's photo, plans the search, and ranks what the indexes propose."""

import os
from dataclasses import replace
from functools import partial

import numpy as np

from fashion_browser.arrays import unit
from fashion_browser.garments import PARTS, label_key
from fashion_browser.inference.analysis import Analysis
from fashion_browser.inference.model import Model
from fashion_browser.inference.spaces import LOOK, PIECE
from fashion_browser.library.analyses import Analyses
from fashion_browser.library.features.duplicates import group_copies
from fashion_browser.library.listing.data import LibraryData
from fashion_browser.library.listing.filtering import apply_filters, showing
from fashion_browser.library.listing.gallery import LibraryGallery
from fashion_browser.library.listing.photos import Photos, Pieces
from fashion_browser.library.listing.snapshot import LibrarySnapshot
from fashion_browser.library.model_switch import ModelChooser
from fashion_browser.library.query import Comparison, Filters, Query, Results
from fashion_browser.library.search import planning
from fashion_browser.library.search.local.vector_index import Indexes
from fashion_browser.library.search.ranking import Hits, SearchScope, rank
from fashion_browser.library.storage.labels import TAG, by_key, labels_of
from fashion_browser.library.storage.paths import exact_names, name_order, name_words, search_terms

_FOLDED_SPARE = 3  # So many times k are ranked where copies are to be folded away.

# The photos that have a term in their file's name, their note or their caption.
_WITH_TERM = (
    "SELECT id FROM photos INDEXED BY photos_by_name WHERE instr(name_words, ?) "
    "UNION ALL SELECT photo FROM notes WHERE instr(words, ?) "
    "UNION ALL SELECT id FROM photos INDEXED BY photos_with_captions "
    "WHERE caption_words != '' AND instr(caption_words, ?)"
)


class Searcher:
    def __init__(self, data: LibraryData, photos: Photos, pieces: Pieces, analyses: Analyses) -> None:
        self._data, self._photos, self._pieces, self._analyses = data, photos, pieces, analyses
        self.indexes = Indexes(data)
        self.models = ModelChooser(data)

    def search(self, query: Query, filters: Filters, k: int, exact: bool, fold: bool) -> Results:
        """Does `Library.search`. It only reads the library, unless it meets damaged features."""
        model = self._model_for(query)
        if model is not self._data.model:
            query = replace(query, analysis=None)
        query = replace(query, words=query.words.strip())
        planning.require_answerable(query, k)
        results = self._search(model, query, filters, k, exact, fold)
        if self._analyses.reanalyse_damaged(model):
            results = self._search(model, query, filters, k, exact, fold)
        return results

    def _search(
        self, model: Model, query: Query, filters: Filters, k: int, exact: bool, fold: bool
    ) -> Results:
        if query.photo is not None and query.analysis is None:
            query = replace(query, analysis=self._analyses.analyze(model, query.photo, query.box))
        gallery = self._data.snapshots.gallery(model)
        snapshot, passed = gallery.snapshot, apply_filters(gallery.snapshot, filters).photos
        scope = self._scope(gallery, query, filters, exact)
        with self._data.features.priority.urgent():
            plan = planning.plan_search(
                query, model, self._analyses.decode, has_name_matches=len(scope.name_matches) > 0
            )
        hits = rank(plan, scope, _FOLDED_SPARE * k if fold else k)
        hits, copies = self._fold_copies(hits, snapshot, k) if fold else (hits, {})
        return Results(
            hits.photos,
            hits.scores,
            searched=int(np.count_nonzero(np.logical_and(gallery.hashes, passed))),
            total=int(np.count_nonzero(passed)),
            named=int(np.isin(hits.photos, scope.name_matches).sum()),
            folded=copies,
            pieces=tuple(self._pieces.records(hits.photos, hits.regions)),
            label_counts=_count_labelled(snapshot, filters, planning.labels_asked(query)),
        )

    def _model_for(self, query: Query) -> Model:
        """Returns the model in use or, after a switch, the previous one if it covers more and can answer."""
        active = self._data.required_model()
        model = self.models.most_complete(active)
        has_vectors = query.photo is None and query.by_photo  # They are the active model's.
        lacks_words = query.words.strip() and not model.has_text
        lacks_pieces = (query.piece is not None or query.by_print) and not model.finds_pieces
        return active if has_vectors or lacks_words or lacks_pieces else model

    def _scope(self, gallery: LibraryGallery, query: Query, filters: Filters, exact: bool) -> SearchScope:
        """Returns what is to be ranked, with the photos that the query's words find or exclude by name."""
        snapshot, passed = gallery.snapshot, apply_filters(gallery.snapshot, filters).photos
        wanted, unwanted = planning.name_searches(query)
        matches, *excluded = (self._match_names(snapshot, passed, words) for words in (wanted, *unwanted))
        file_matches = matches[:0]
        if query.words and not (query.by_photo or query.colour):
            files = snapshot.photos.mask(self._files_called(query.words, any_punctuation=len(matches) > 1))
            file_matches = np.flatnonzero(files & passed)
            matches = np.union1d(matches, file_matches) if len(file_matches) else matches
        by_photo_alone = not (query.words or query.colour or query.box)
        return SearchScope(
            gallery,
            filters,
            name_matches=matches,
            file_matches=file_matches,
            excluded=np.concatenate([matches[:0], *excluded]),
            query_photo=self._photos.id_of(query.photo) if by_photo_alone else None,
            propose=None if exact else partial(self.indexes.propose, gallery),
        )

    def _match_names(self, snapshot: LibrarySnapshot, passed: np.ndarray, words: str) -> np.ndarray:
        """Returns the photos that have each of the words in their name, folders, note, caption or tags."""
        if not (terms := search_terms(words)):
            return np.zeros(0, np.int64)
        tags = {tag: name_words(label.name) for tag, label in snapshot.in_use.items() if label.type == TAG}
        tree, matching = snapshot.folder_tree, passed.copy()
        for term in sorted(set(terms), key=len, reverse=True):
            if not matching.any():
                break
            in_folder = np.zeros(tree.size, bool)
            in_folder[[folder for folder, text in tree.words.items() if term in text]] = True
            matching &= (
                snapshot.photos.mask(self._data.catalog.database.ids(_WITH_TERM, term, term, term))
                | in_folder[snapshot.photos["folder"]]
                | snapshot.photos_showing(label for label, text in tags.items() if term in text)
            )
        return np.flatnonzero(matching)

    def _files_called(self, typed: str, *, any_punctuation: bool) -> np.ndarray:
        """Returns the photos whose file has this name, with or without its suffix."""
        database, order = self._data.catalog.database, name_order(os.fsencode(typed))
        select = "SELECT id, name FROM photos INDEXED BY photos_by_name WHERE"
        sql = f"{select} name_order = ? OR name_order BETWEEN ? AND ?"
        rows = database.rows(sql, order, f"{order}.", f"{order}/")
        if any_punctuation and not rows:
            sql, words = f"{select} instr(name_words, ?) = 1 AND length(name_words) < ?", name_words(typed)
            rows = database.rows(sql, words, len(words) + 7)
        return np.array(exact_names({photo: os.fsdecode(name) for photo, name in rows}, typed), np.int64)

    def _fold_copies(
        self, hits: Hits, snapshot: LibrarySnapshot, k: int
    ) -> tuple[Hits, dict[int, list[int]]]:
        """Returns the k best hits without their copies, and the copies by the photo that hides them."""
        hashes = snapshot.photos["content_hash"][hits.photos]
        groups = [np.sort(group.ids) for group in group_copies(self._data.features.rows, hashes)]
        hidden = [row for rows in groups for row in rows[1:]]
        shown = hits.take(np.delete(np.arange(len(hits.photos)), hidden)[:k])
        copies = (hits.photos[rows].tolist() for rows in groups)
        return shown, {first: rest for first, *rest in copies if first in shown.photos}


def _count_labelled(snapshot: LibrarySnapshot, filters: Filters, ids: list[str]) -> dict[str, int]:
    """Counts the pieces that pass and have each label, for those of the ids that the model knows."""
    known = by_key(labels_of(snapshot.schema) if ids else ())
    passed = apply_filters(snapshot, filters).regions
    labels = [known[key] for key in map(label_key, ids) if key in known]
    masks = {label.name: showing(snapshot, label.type, [label.name]) for label in labels}
    return {name: int(np.count_nonzero(passed & mask)) for name, mask in masks.items()}


def compare(model: Model, first: Analysis, second: Analysis) -> Comparison:
    """Says why two photos match as wholes, or two pieces, whose analyses hold no pieces themselves."""
    spaces, stored = model.spaces, np.array([first.features.vector, second.features.vector])
    overall = LOOK if first.pieces or second.pieces else spaces.for_pieces

    def cosine(space: str) -> float:
        return float(np.dot(*spaces.vectors(space, stored)))

    def weighted(colour_weight: float) -> float:
        return float(
            np.dot(*(unit(spaces.query_vector(overall, vector, colour_weight)) for vector in stored))
        )

    def by_print() -> float:
        return float(spaces.print_query_vector(stored[0]) @ spaces.vectors(PIECE, stored)[1])

    first_tags, second_tags = (
        [tag.name for tag in analysis.categories[:1] if analysis.tagged]
        + [tag.name for tag in analysis.shown_attributes]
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
