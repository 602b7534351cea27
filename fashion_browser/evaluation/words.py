"""How well a search for a category's name finds its photos."""

from dataclasses import dataclass

import numpy as np

from fashion_browser.datasets.classes import class_counts
from fashion_browser.datasets.metrics import mean
from fashion_browser.datasets.values import label_key
from fashion_browser.errors import DatasetError
from fashion_browser.evaluation.answers import Answers
from fashion_browser.garments import display_name
from fashion_browser.inference.spaces import WORDS

RESULTS = 20
_SEARCHES = 10


@dataclass(frozen=True)
class WordSearch:
    words: str
    photos: int  # With fewer than RESULTS, the precision can't reach 1.
    precision: float


@dataclass(frozen=True)
class WordScores:
    mean_precision: float
    searches: list[WordSearch]


def word_scores(answers: Answers) -> WordScores:
    """For the commonest categories. File names play no part, and a result with no category is a miss."""
    dataset, model = answers.dataset, answers.model
    counts = class_counts(dataset)
    commonest = sorted(filter(counts.__getitem__, counts), key=lambda name: -counts[name])[:_SEARCHES]
    if not commonest:
        raise DatasetError("These photos have no categories to search for; leave out --words.")
    queries = {name: model.encode_words(label_key(name)) for name in commonest}
    vectors = model.spaces.vectors(WORDS, answers.vectors)
    searches = []
    for name, query in queries.items():
        found = dataset.categories[np.argsort(-(vectors @ query), kind="stable")[:RESULTS]]
        precision = mean(found == dataset.schema.categories.index(name))
        searches.append(WordSearch(display_name(name), counts[name], precision))
    return WordScores(mean(np.array([search.precision for search in searches])), searches)
