"""Scores searches within a dataset: for the same item (the paper's Table 4), by part, and by words."""

import re
from dataclasses import dataclass

import numpy as np

from fashion_browser.arrays import chunks, unit
from fashion_browser.datasets.dataset import UNKNOWN, Dataset
from fashion_browser.datasets.labels import class_counts
from fashion_browser.datasets.metrics import group_labels, mean, recall_at
from fashion_browser.datasets.report import name_key
from fashion_browser.datasets.splits import item_numbers
from fashion_browser.errors import DatasetError
from fashion_browser.evaluation.answers import Answers
from fashion_browser.garments import display_name, label_key
from fashion_browser.inference.spaces import LOOK, WORDS
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.library.listing.gallery import MemoryGallery
from fashion_browser.library.listing.snapshot import Snapshot
from fashion_browser.library.query import Query
from fashion_browser.library.search import neighbours
from fashion_browser.library.search.local.vector_index import (
    VectorIndex,
    cell_count,
    training_rows,
    usual_effort,
)
from fashion_browser.library.search.neighbours import NONE
from fashion_browser.library.search.planning import plan_search
from fashion_browser.library.search.ranking import SearchScope, rank
from fashion_browser.library.storage.feature_rows import PhotoFeatures
from fashion_browser.library.tagging import tag_photos

RANKS = (1, 5, 10, 20)
_TAGGED_AT_ONCE = 256
METHODS = {
    "piece": "By the most prominent piece",
    "exact": "Exact",
    "kmeans": "K-means, as in a large library",
    "kmeans_one_cell": "K-means, nearest cell only",
    "raw_pooled": "Baseline: raw pooled vector",
}
PART_RESULTS = 10
_PARTS_BY_GROUP = {"neckline": "collar", "collar": "collar", "sleeve": "sleeve", "sleevelength": "sleeve"}
WORD_RESULTS = 20
_WORD_SEARCHES = 10


def nearest(vectors: np.ndarray, queries: np.ndarray, gallery: np.ndarray, k: int) -> np.ndarray:
    """Returns each query's k nearest gallery rows but itself, best first, padded with NONE.

    `queries` and `gallery` are rows of `vectors`.
    """
    found = np.append(gallery, NONE)[neighbours.nearest(vectors[gallery], vectors[queries], k + 1)[1]]
    found[found == queries[:, None]] = NONE
    return np.take_along_axis(found, np.argsort(found == NONE, kind="stable"), 1)[:, :k]


class KMeansSearch:
    """The index of a large library, built over a gallery of any size."""

    def __init__(self, vectors: np.ndarray, gallery: np.ndarray) -> None:
        self._vectors = vectors
        sample = np.random.default_rng(0).choice(gallery, training_rows(len(gallery)), replace=False)
        self._index = VectorIndex.trained(vectors[sample], min(cell_count(len(gallery)), len(gallery)))
        self._index.add(gallery, vectors[gallery])

    def nearest(self, queries: np.ndarray, k: int, cells: int | None = None) -> np.ndarray:
        """Returns re-ranked neighbours from as many cells as a library reads, or from the nearest `cells`."""
        found, index = np.full((len(queries), k), NONE), self._index
        effort, scope = usual_effort(len(index)), index.scope(np.ones(len(self._vectors), bool))
        for results, query in zip(found, queries, strict=True):
            rows = index.candidates(self._vectors[query], index.shortlist(k + 1), scope, effort, cells)
            results[:] = nearest(self._vectors, np.array([query]), np.sort(rows), k)[0]
        return found


@dataclass(frozen=True)
class Recalls:
    method: str  # One of METHODS.
    items: str  # "all", or those with an "odd" or an "even" number: settings are chosen on the even ones.
    queries: int
    recall: dict[int, float]  # By rank.


@dataclass(frozen=True)
class Retrieval:
    protocol: str  # "query-gallery" or "each-against-the-rest".
    gallery: int
    results: list[Recalls]


@dataclass(frozen=True, eq=False)
class Queries:
    """The rows that search and the rows that are searched, in a dataset whose photos share items."""

    protocol: str
    rows: np.ndarray
    gallery: np.ndarray
    items: np.ndarray  # A number for each of the dataset's rows.
    parities: np.ndarray  # Of each query's item.

    @classmethod
    def of(cls, dataset: Dataset) -> "Queries | None":
        """Returns the queries, or None. With no query split, they are the photos whose item has another."""
        items = item_numbers(dataset)
        protocol, rows, gallery = "query-gallery", dataset.rows_in("query"), dataset.rows_in("gallery")
        if not (len(rows) and len(gallery)):
            protocol, gallery = "each-against-the-rest", np.arange(len(items))
            rows = np.flatnonzero(np.bincount(items)[items] > 1)
        rows = np.array([row for row in rows if dataset.items[row]], np.intp)
        parities = np.array([_parity(dataset.items[row]) for row in rows])
        return cls(protocol, rows, gallery, items, parities) if len(rows) else None

    def matches(self, found: np.ndarray) -> np.ndarray:
        """Returns, for each query and rank, whether that result shows the query's item."""
        return (self.items[found] == self.items[self.rows, None]) & (found != NONE)


def retrieval_scores(answers: Answers, store: FeatureStore | None = None) -> Retrieval | None:
    """Returns R@k for each method. Given the `store` that holds the pieces, it scores search by piece too."""
    if (queries := Queries.of(answers.dataset)) is None:
        return None
    rows, gallery = queries.rows, queries.gallery
    look = answers.model.spaces.vectors(LOOK, answers.vectors)
    pooled = unit(answers.vectors[:, answers.model.card.layout.pooled].astype(np.float32))
    index, k = KMeansSearch(look, gallery), max(RANKS)
    found = {
        "exact": nearest(look, rows, gallery, k),
        "kmeans": index.nearest(rows, k),
        "kmeans_one_cell": index.nearest(rows, k, cells=1),
        "raw_pooled": nearest(pooled, rows, gallery, k),
    }
    if store and answers.model.finds_pieces:
        found["piece"] = _by_piece(answers, store, queries, k)
    subsets = {"all": np.ones(len(rows), bool)} | {name: queries.parities == name for name in ("odd", "even")}
    results = [
        Recalls(method, name, int(chosen.sum()), recall_at(queries.matches(found[method])[chosen], RANKS))
        for name, chosen in subsets.items()
        for method in found
        if chosen.any()
    ]
    return Retrieval(queries.protocol, len(gallery), results)


def _by_piece(answers: Answers, store: FeatureStore, queries: Queries, k: int) -> np.ndarray:
    """Returns each query's results as the library ranks them."""
    model, table = answers.model, store.stored(answers.model, answers.dataset.paths)
    rows, regions, stored = queries.gallery[table.ready[queries.gallery]], [], []
    for batch in chunks(rows, _TAGGED_AT_ONCE):
        # Numbers stand in for the content hashes, which copies would share.
        photos = {row + 1: PhotoFeatures(table.features(row), *table.sizes[row]) for row in batch.tolist()}
        regions += [photo.regions for photo in tag_photos(model, photos).values()]
        stored += [features.vector for photo in photos.values() for features in photo.features.regions]
    scope = SearchScope(MemoryGallery(Snapshot.of(regions, model.schema), model, stored))
    found = np.full((len(queries.rows), k), NONE)
    for results, row in zip(found, queries.rows, strict=True):
        if table.ready[row]:
            plan = plan_search(Query(analysis=table.analysis(row)), model)
            best = rows[rank(plan, scope, k + 1).photos - 1]
            best = best[best != row][:k]
            results[: len(best)] = best
    return found


def _parity(item: str) -> str:
    digits = re.findall(r"\d", item)
    return ("even", "odd")[int(digits[-1]) % 2] if digits else ""


@dataclass(frozen=True)
class Agreement:
    """The share of the first results that have the query's value."""

    queries: int
    by_part: float
    by_whole_photo: float


@dataclass(frozen=True)
class PartScores:
    part: str
    group: str
    macro: Agreement  # The mean over `values`.
    values: dict[str, Agreement]


def part_scores(answers: Answers) -> list[PartScores]:
    """Compares search by part with search by the whole photo, for necklines and sleeves.

    Each photo searches the rest. Both searches get the same queries: the garments that have the part.
    """
    groups = enumerate(answers.dataset.schema.groups)
    parts = [(index, _PARTS_BY_GROUP.get(name_key(group.name))) for index, group in groups if group.exclusive]
    return [scores for index, part in parts if part and (scores := _part_scores(answers, index, part))]


def _part_scores(answers: Answers, group_index: int, part: str) -> PartScores | None:
    dataset, spaces = answers.dataset, answers.model.spaces
    schema, group = dataset.schema, dataset.schema.groups[group_index]
    labels = group_labels(dataset.attributes[:, schema.group_columns[group_index]])
    categories = (*schema.categories, None)
    applies = [
        label != UNKNOWN and schema.is_tag(group.values[label], categories[category])
        for label, category in zip(labels, dataset.categories, strict=True)
    ]
    queries = np.flatnonzero(spaces.members(part, answers.vectors) & applies)
    if not len(queries) or len(dataset) < 2:
        return None

    def agreement(space: str) -> np.ndarray:
        gallery = np.flatnonzero(spaces.members(space, answers.vectors))
        k = min(PART_RESULTS, len(dataset) - 1)
        found = nearest(spaces.vectors(space, answers.vectors), queries, gallery, k)
        return ((labels[found] == labels[queries, None]) & (found != NONE)).mean(axis=1)

    shares = np.stack([agreement(part), agreement(LOOK)])
    values = {}
    for label in np.unique(labels[queries]):
        of_value = shares[:, labels[queries] == label]
        values[group.values[label]] = Agreement(of_value.shape[1], mean(of_value[0]), mean(of_value[1]))
    macro = np.mean([(value.by_part, value.by_whole_photo) for value in values.values()], axis=0)
    return PartScores(part, group.name, Agreement(len(queries), *macro.tolist()), values)


@dataclass(frozen=True)
class WordSearch:
    words: str
    photos: int  # With fewer than WORD_RESULTS, the precision can't reach 1.
    precision: float


@dataclass(frozen=True)
class WordScores:
    mean_precision: float
    searches: list[WordSearch]


def word_scores(answers: Answers) -> WordScores:
    """Searches for the commonest categories by name. A result with no category is a miss."""
    dataset, model = answers.dataset, answers.model
    counts = class_counts(dataset)
    commonest = sorted(filter(counts.__getitem__, counts), key=lambda name: -counts[name])[:_WORD_SEARCHES]
    if not commonest:
        raise DatasetError("These photos have no categories to search for; leave out --words.")
    queries = {name: model.encode_words(label_key(name)) for name in commonest}
    vectors = model.spaces.vectors(WORDS, answers.vectors)
    searches = []
    for name, query in queries.items():
        found = dataset.categories[np.argsort(-(vectors @ query), kind="stable")[:WORD_RESULTS]]
        precision = mean(found == dataset.schema.categories.index(name))
        searches.append(WordSearch(display_name(name), counts[name], precision))
    return WordScores(mean(np.array([search.precision for search in searches])), searches)
