"""Scores stored vectors for words as a search does, with no library."""

from collections.abc import Sequence

import numpy as np

from fashion_browser import vocabulary
from fashion_browser.inference.model import Model
from fashion_browser.library.listing.gallery import MemoryGallery
from fashion_browser.library.listing.snapshot import PhotoSet
from fashion_browser.library.query import Query
from fashion_browser.library.search.planning import plan_search
from fashion_browser.library.search.ranking import Candidates, rank
from fashion_browser.library.storage.regions import BLANK_WHOLE, Role
from fashion_browser.library.tagging import predicted_labels


def word_scores(
    model: Model, vectors: np.ndarray, words: Sequence[str], kinds: Sequence[str | None] | None = None
) -> np.ndarray:
    """Returns a row of scores for each of the words, which may be labels' ids, and a column for each vector.

    A vector stands for a photo whose only piece is of its kind or, with none, for a photo without pieces.
    """
    kinds, photos, stored = [None] * len(vectors) if kinds is None else kinds, [], []
    for vector, kind, labels in zip(
        vectors, kinds, predicted_labels(model, list(vectors), kinds), strict=True
    ):
        whole = BLANK_WHOLE._replace(key=1, labels=labels)
        photos.append([whole, whole._replace(role=Role.FOUND, kind=kind)] if kind else [whole])
        stored += [vector] * len(photos[-1])
    candidates = Candidates(MemoryGallery(PhotoSet.of(photos, model.schema), model, stored))
    scores = np.full((len(words), len(vectors)), -np.inf, np.float32)
    for row, typed in zip(scores, words, strict=True):
        label = vocabulary.labels().get(typed)
        hits = rank(plan_search(Query(words=label.name if label else typed), model), candidates, len(vectors))
        row[hits.photos - 1] = hits.scores
    return scores
