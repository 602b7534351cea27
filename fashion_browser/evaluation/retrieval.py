"""The paper's Table 4: how often a search finds another photo of the same item."""

import re
from dataclasses import dataclass

import numpy as np

from fashion_browser.datasets.metrics import recall_at
from fashion_browser.evaluation.answers import Answers
from fashion_browser.evaluation.neighbours import NONE, KMeansSearch, nearest
from fashion_browser.inference.spaces import LOOK, unit

RANKS = (1, 5, 10, 20)
METHODS = {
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


def retrieval_scores(answers: Answers) -> Retrieval | None:
    """None where there is nothing to find. Without a query split, a photo alone in its item is no query."""
    dataset = answers.dataset
    items = np.array([item.casefold() for item in dataset.items])
    _, codes, photos = np.unique(items, return_inverse=True, return_counts=True)
    protocol, queries, gallery = "query-gallery", dataset.rows_in("query"), dataset.rows_in("gallery")
    if not (len(queries) and len(gallery)):
        protocol, queries, gallery = (
            "each-against-the-rest",
            np.flatnonzero(photos[codes] > 1),
            np.arange(len(items)),
        )
    queries = queries[items[queries] != ""]
    if not len(queries):
        return None

    look = answers.model.spaces.vectors(LOOK, answers.vectors)
    pooled = unit(answers.vectors[:, answers.model.card.layout.pooled].astype(np.float32))
    index, k = KMeansSearch(look, gallery), max(RANKS)
    found = {
        "exact": nearest(look, queries, gallery, k),
        "kmeans": index.nearest(queries, k),
        "kmeans_one_cell": index.nearest(queries, k, cells=1),
        "raw_pooled": nearest(pooled, queries, gallery, k),
    }
    matches = {name: (codes[rows] == codes[queries, None]) & (rows != NONE) for name, rows in found.items()}
    parities = np.array([_parity(item) for item in items[queries]])
    subsets = {"all": np.ones(len(queries), bool), "odd": parities == "odd", "even": parities == "even"}
    results = [
        Recalls(method, name, int(chosen.sum()), recall_at(matches[method][chosen], RANKS))
        for name, chosen in subsets.items()
        for method in METHODS
        if chosen.any()
    ]
    return Retrieval(protocol, len(gallery), results)


def _parity(item: str) -> str:
    digits = re.findall(r"\d", item)
    return ("even", "odd")[int(digits[-1]) % 2] if digits else ""
