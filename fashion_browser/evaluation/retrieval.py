"""The paper's Table 4: how often a search finds another photo of the same item."""

import re
from dataclasses import dataclass

import numpy as np

from fashion_browser.datasets.dataset import Dataset
from fashion_browser.datasets.metrics import recall_at
from fashion_browser.datasets.related import item_numbers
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


def retrieval_scores(answers: Answers) -> Retrieval | None:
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
    subsets = {"all": np.ones(len(rows), bool)} | {name: queries.parities == name for name in ("odd", "even")}
    results = [
        Recalls(method, name, int(chosen.sum()), recall_at(queries.matches(found[method])[chosen], RANKS))
        for name, chosen in subsets.items()
        for method in METHODS
        if chosen.any()
    ]
    return Retrieval(queries.protocol, len(gallery), results)


def _parity(item: str) -> str:
    digits = re.findall(r"\d", item)
    return ("even", "odd")[int(digits[-1]) % 2] if digits else ""
