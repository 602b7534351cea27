"""The paper's Table 4: how often a search finds another photo of the same item."""

import re
from dataclasses import dataclass

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.metrics import recall_at
from fashion_browser.datasets.splits import item_numbers
from fashion_browser.evaluation.answers import Answers
from fashion_browser.evaluation.neighbours import NONE, KMeansSearch, nearest
from fashion_browser.inference.spaces import LOOK, PIECE, unit
from fashion_browser.library.features.store import FeatureStore
from fashion_browser.library.search.planning import like_kind
from fashion_browser.library.search.ranking import standing_out, view_scores

RANKS = (1, 5, 10, 20)
_QUERIES_AT_ONCE = 256
METHODS = {
    "piece": "By the most prominent piece, or another view",
    "exact": "Exact",
    "kmeans": "K-means, as in a large library",
    "kmeans_one_cell": "K-means, nearest cell only",
    "raw_pooled": "Baseline: raw pooled vector",
}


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
    protocol: str
    rows: np.ndarray
    gallery: np.ndarray
    items: np.ndarray  # A number for each of the dataset's rows.
    parities: np.ndarray  # Of each query's item.

    @classmethod
    def of(cls, dataset: Dataset) -> "Queries | None":
        """None where there is nothing to find. Without a query split, a photo alone in its item is none."""
        items = item_numbers(dataset)
        protocol, rows, gallery = "query-gallery", dataset.rows_in("query"), dataset.rows_in("gallery")
        if not (len(rows) and len(gallery)):
            protocol, gallery = "each-against-the-rest", np.arange(len(items))
            rows = np.flatnonzero(np.bincount(items)[items] > 1)
        rows = np.array([row for row in rows if dataset.items[row]], np.intp)
        parities = np.array([_parity(dataset.items[row]) for row in rows])
        return cls(protocol, rows, gallery, items, parities) if len(rows) else None

    def matches(self, found: np.ndarray) -> np.ndarray:
        """For each query and rank, whether that result shows the query's item."""
        return (self.items[found] == self.items[self.rows, None]) & (found != NONE)


def retrieval_scores(answers: Answers, store: FeatureStore | None = None) -> Retrieval | None:
    """With the `store` that holds the whole photos' pieces, search by piece is scored too."""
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
    if store and answers.model.has_pieces:
        found["piece"] = _by_piece(answers, store, look, queries, k)
    subsets = {"all": np.ones(len(rows), bool)} | {name: queries.parities == name for name in ("odd", "even")}
    results = [
        Recalls(method, name, int(chosen.sum()), recall_at(queries.matches(found[method])[chosen], RANKS))
        for name, chosen in subsets.items()
        for method in found
        if chosen.any()
    ]
    return Retrieval(queries.protocol, len(gallery), results)


def _by_piece(
    answers: Answers, store: FeatureStore, look: np.ndarray, queries: Queries, k: int
) -> np.ndarray:
    """As the library searches. A photo with no piece stands as one."""
    table = store.stored(answers.model, answers.dataset.paths)
    kinds, stored, starts = [], [], [0]
    for row in range(len(table)):
        pieces = table.features(row).pieces if table.ready[row] else ()
        kinds += [piece.kind for piece in pieces] or [""]
        stored += [piece.features.vector for piece in pieces] or [answers.vectors[row]]
        starts.append(len(stored))
    vectors, firsts = answers.model.spaces.vectors(PIECE, np.array(stored)), np.array(starts[:-1])
    losses = {kind: like_kind(kind).kind_loss(lambda names: np.isin(kinds, names)) for kind in set(kinds)}
    found = []
    for rows in np.array_split(queries.rows, len(queries.rows) // _QUERIES_AT_ONCE + 1):
        scores = vectors[firsts[rows]] @ vectors.T - np.array([losses[kinds[i]] for i in firsts[rows]])
        scores = np.maximum.reduceat(scores, firsts, axis=1)
        looks, own = look[rows] @ look[queries.gallery].T, scores[:, queries.gallery]
        scores[:, queries.gallery] = np.where(standing_out(looks), view_scores(looks, own), own)
        scores[np.arange(len(rows)), rows] = -np.inf
        best = queries.gallery[np.argsort(-scores[:, queries.gallery], kind="stable")[:, :k]]
        found.append(np.where(best == rows[:, None], NONE, best))
    return np.concatenate(found)


def _parity(item: str) -> str:
    digits = re.findall(r"\d", item)
    return ("even", "odd")[int(digits[-1]) % 2] if digits else ""
