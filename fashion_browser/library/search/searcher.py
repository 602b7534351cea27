"""Turns a query into results."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from fashion_browser.garments import PARTS
from fashion_browser.inference.analysis import Analysis
from fashion_browser.inference.model import Model
from fashion_browser.inference.spaces import LOOK, PIECE, unit
from fashion_browser.library.analyses import Analyses
from fashion_browser.library.features.duplicates import group_copies
from fashion_browser.library.listing.photos import Photos, Pieces
from fashion_browser.library.listing.snapshot import Snapshot
from fashion_browser.library.model_switch import ModelChooser
from fashion_browser.library.query import Comparison, Filters, Query, Results
from fashion_browser.library.search.local.engine import LocalEngine, Scopes
from fashion_browser.library.search.local.indexes import Indexes
from fashion_browser.library.search.planning import example_of, require_answerable, targets_of
from fashion_browser.library.search.ranking import (
    LOOKS_COMPARED,
    Hits,
    Target,
    look_target,
    standing_out,
    view_scores,
)
from fashion_browser.library.sentences.reading import Sentence, read_sentence
from fashion_browser.library.sentences.vocabulary import FREE_TEXT
from fashion_browser.library.storage.database import Database
from fashion_browser.library.storage.labels import TAG
from fashion_browser.library.storage.listing_rows import with_words_holding
from fashion_browser.library.storage.paths import name_words, search_terms
from fashion_browser.library.stores import Stores


def name_searches(sentence: Sentence) -> tuple[str, list[str]]:
    """The words to find by name, and those that exclude by name, as in "-lookbook".

    A tag such as "not for sale" is found by its name; "-black" doesn't find "black.jpg".
    """
    excluded = [phrase for phrase in sentence.phrases if phrase.excluded]
    literal = sentence.phrases and not (excluded and " -" in f" {sentence.text}")
    return sentence.text if literal else "", [own.text for own in excluded if own.role == FREE_TEXT]


def name_matches(
    database: Database, snapshot: Snapshot, passing: np.ndarray, sentence: Sentence
) -> tuple[np.ndarray, np.ndarray]:
    """The ids that the sentence names, and those that it excludes by name."""
    wanted, unwanted = name_searches(sentence)
    named = _holding(database, snapshot, passing, wanted) if wanted else np.zeros(0, np.int64)
    return named, np.concatenate(
        [named[:0], *(_holding(database, snapshot, passing, own) for own in unwanted)]
    )


def _holding(database: Database, snapshot: Snapshot, passing: np.ndarray, words: str) -> np.ndarray:
    """The ids in which every word is found somewhere."""
    terms = search_terms(words)
    matching = passing & bool(terms)
    tags = {label: name_words(label.name) for label in snapshot.in_use.values() if label.kind == TAG}
    for term in sorted(set(terms), key=len, reverse=True):
        if not matching.any():
            break
        in_folder = np.zeros(snapshot.folder_tree.size, bool)
        in_folder[[folder for folder, text in snapshot.folder_tree.words.items() if term in text]] = True
        matching &= (
            snapshot.flags(with_words_holding(database, term))
            | in_folder[snapshot.columns["folder"]]
            | snapshot.showing(label for label, text in tags.items() if term in text)
        )
    return np.flatnonzero(matching)


def compare(model: Model, first: Analysis, second: Analysis) -> Comparison:
    """Two photos as wholes, or two pieces, which have no pieces of their own."""
    whole = LOOK if first.pieces or second.pieces or not model.has_pieces else PIECE
    spaces, stored = model.spaces, np.array([first.features.vector, second.features.vector])

    def cosine(space: str) -> float:
        return float(np.dot(*spaces.vectors(space, stored)))

    def weighted(colour_weight: float) -> float:
        return float(np.dot(*(unit(spaces.query(whole, vector, colour_weight)) for vector in stored)))

    first_tags, second_tags = (
        [tag.name for tag in analysis.categories[:1] if analysis.tagged] + [tag.name for tag in analysis.tags]
        for analysis in (first, second)
    )
    return Comparison(
        overall=cosine(whole),
        cut=weighted(0),
        colour=weighted(1),
        parts={part: cosine(part) for part in PARTS if first.part_box(part) and second.part_box(part)},
        shared_tags=tuple(name for name in first_tags if name in second_tags),
    )


class Search:
    def __init__(self, stores: Stores, photos: Photos, pieces: Pieces) -> None:
        self._stores, self._photos, self._pieces = stores, photos, pieces
        self.analyses = Analyses(stores, photos)
        self.indexes = Indexes(stores)
        self.previous_model = ModelChooser(stores)

    def prepare(self, active: Model, space: str | None) -> None:
        model = self.previous_model.model_for(self._stores.snapshots.current(), active)
        space = space or (PIECE if model.has_pieces else LOOK)
        scopes = self._scopes_for(model)
        if space == PIECE:  # A search by photo looks for other views too.
            self.prepare(active, LOOK)
        for gallery in scopes.searched(Target(among="photos" if space == LOOK else "pieces")):
            if space in model.spaces.names and gallery.keys.any():
                self.indexes.get(model, gallery, space).sync(gallery, regrow=True)

    def run(self, active: Model, query: Query, filters: Filters, k: int, exact: bool, fold: bool) -> Results:
        query = replace(query, words=query.words.strip())
        require_answerable(query, k)
        model = self.previous_model.model_for(self._stores.snapshots.current(), active)
        only_analysed = query.photo is None and query.by_photo
        if (
            only_analysed
            or (query.words and not model.has_text)
            or (query.piece is not None and not model.has_pieces)
        ):
            model = active
        if query.photo is not None and (query.analysis is None or model is not active):
            query = replace(query, analysis=self.analyses.of(model, query.photo, query.box))
        scopes = self._scopes_for(model)
        results = self._answer(scopes, query, filters, k, exact, fold)
        if self.analyses.mend(model, scopes.galleries.contents):
            return self._answer(self._scopes_for(model), query, filters, k, exact, fold)
        return results

    def _answer(
        self, scopes: Scopes, query: Query, filters: Filters, k: int, exact: bool, fold: bool
    ) -> Results:
        snapshot, model, sentence = (
            scopes.galleries.snapshot,
            scopes.galleries.model,
            read_sentence(query.words),
        )
        passing = scopes.filtering.passing(filters).photos
        named, unnamed = name_matches(self._stores.catalog.database, snapshot, passing, sentence)
        if query.by_photo or query.colour:
            named = named[:0]
        only_names = len(named) and (model.needs_download or not model.has_text)  # They need no text encoder.
        with self._stores.features.priority.urgent():
            example = query.analysis and example_of(model, query, query.analysis, self.analyses.decoded)
            targets = [Target(among="photos")] if only_names else targets_of(query, sentence, example, model)

        def best(within: np.ndarray | None, least: int = 0) -> Hits:
            engine = LocalEngine(scopes, self.indexes, exact=exact, within=within)
            return engine.best(targets, filters, max(wanted, least))

        wanted = min(3 * k if fold else k, len(passing))
        hits = Hits.joined() if only_names else best(~snapshot.flags(unnamed) if len(unnamed) else None)
        if look := look_target(query, model):
            looks = LocalEngine(scopes, self.indexes, exact=exact).best([look], filters, LOOKS_COMPARED)
            if len((looks := looks.take(standing_out(looks.scores))).photos):
                views = best(snapshot.flags(looks.photos), LOOKS_COMPARED)
                by_photo = dict(zip(looks.photos.tolist(), looks.scores.tolist(), strict=True))
                scores = view_scores(np.array([by_photo[photo] for photo in views.photos]), views.scores)
                hits = Hits.joined(hits, views._replace(scores=scores.astype(np.float32))).top(wanted)
        if len(named):
            # A name is worth a score of one half, which no cosine with text reaches.
            scored = best(snapshot.flags(named))
            rest = named[:wanted]
            first = Hits.joined(
                scored,
                Hits(rest, 0 * rest, np.full(len(rest), min(scored.scores.min(initial=0), 0), np.float32)),
            )
            first = first.once().top(wanted)
            hits = Hits.joined(
                first._replace(scores=np.maximum((1 + first.scores) / 2, hits.scores.max(initial=0))), hits
            )
        elif (
            not (query.words or query.colour or query.box)
            and (own := self._own_id(query, passing))
            and own not in hits.photos[:1]
        ):
            first = best(snapshot.flags(np.array([own])))
            hits = Hits.joined(first._replace(scores=first.scores.clip(hits.scores.max(initial=0))), hits)
        hits, folded = (
            self._folded(hits.once(), snapshot.columns["content"], k)
            if fold
            else (hits.once().take(slice(k)), {})
        )
        return Results(
            hits.photos,
            np.minimum(hits.scores, 1),
            *scopes.searched_and_total(filters),
            named=int(np.isin(hits.photos, named).sum()),
            folded=folded,
            pieces=tuple(self._pieces.records(hits.photos, hits.pieces)),
        )

    def _scopes_for(self, model: Model) -> Scopes:
        filtering = self._stores.snapshots.filtering()
        return Scopes(filtering, self._stores.snapshots.galleries(filtering.snapshot, model))

    def _own_id(self, query: Query, passing: np.ndarray) -> int | None:
        photo = self._photos.find(query.photo) if isinstance(query.photo, Path) else query.photo
        return (
            photo if isinstance(photo, int | np.integer) and photo < len(passing) and passing[photo] else None
        )

    def _folded(self, hits: Hits, contents: np.ndarray, k: int) -> tuple[Hits, dict[int, list[int]]]:
        """Copies go behind the best of them."""
        places = [
            np.sort(group.ids) for group in group_copies(self._stores.features.rows, contents[hits.photos])
        ]
        shown = hits.take(
            np.delete(np.arange(len(hits.photos)), [row for own in places for row in own[1:]])[:k]
        )
        copies = (hits.photos[place].tolist() for place in places)
        return shown, {first: rest for first, *rest in copies if first in shown.photos}
