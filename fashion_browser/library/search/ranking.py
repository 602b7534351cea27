"""Ranks photos against one or more terms. Indexes only propose: scores come from the stored vectors."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fashion_browser.imaging.colours import Colour
from fashion_browser.inference.model import Model
from fashion_browser.library.listing import swatches
from fashion_browser.library.search.space_index import SpaceIndexes
from fashion_browser.library.search.terms import Term
from fashion_browser.library.search.vector_index import code_bits, shortlist
from fashion_browser.library.storage.database import chunks
from fashion_browser.library.storage.feature_rows import FeatureRows

_POOL = 600  # Candidates for each term where there are several.


class Ranked(NamedTuple):
    ids: np.ndarray
    scores: np.ndarray

    def after(self, leading: "Ranked", k: int) -> "Ranked":
        rest = ~np.isin(self.ids, leading.ids)
        return Ranked(*(np.append(first, own[rest])[:k] for first, own in zip(leading, self, strict=True)))


@dataclass(frozen=True, eq=False)
class Ranking:
    rows: FeatureRows
    indexes: SpaceIndexes
    model: Model
    contents: np.ndarray  # By id; 0 where the model has no features.
    palettes: np.ndarray
    terms: list[Term]
    colour: Colour | None
    colour_weight: float

    def best(self, passing: np.ndarray, k: int, *, exact: bool = False) -> Ranked:
        if exact or not self.terms:
            return self.among(np.flatnonzero(passing), k)
        alone = len(self.terms) == 1 and not self.colour
        bits = code_bits(len(self.terms[0].vector))
        count = min(shortlist(k, bits) if alone else max(k, _POOL), len(passing))
        pools = [
            self.indexes.get(self.model, space, len(passing)).candidates(
                self.contents, passing, vector, count
            )
            for space, vector, _ in self.terms
        ]
        if self.colour:
            ids = np.flatnonzero(passing)
            pools.append(top(ids, swatches.closeness(self.palettes[ids], self.colour), count)[0])
        return self.among(np.unique(np.concatenate(pools)), k)

    def among(self, ids: np.ndarray, k: int) -> Ranked:
        ids = ids[self.contents[ids] != 0]
        scores = np.zeros(len(ids), np.float32)
        if self.colour:
            scores += self.colour_weight * swatches.closeness(self.palettes[ids], self.colour)
        for batch in chunks(np.arange(len(ids) if self.terms else 0), 2048):
            stored = self.rows.vectors(self.model, self.contents[ids[batch]])
            for space, vector, weight in self.terms:
                closeness = self.model.spaces.vectors(space, stored) @ vector
                scores[batch] += np.where(
                    self.model.spaces.members(space, stored), weight * closeness, -np.inf
                )
        found = np.isfinite(scores)
        return top(ids[found], scores[found], k)


def top(ids: np.ndarray, scores: np.ndarray, k: int) -> Ranked:
    """Best first; of equals, the earlier id."""
    if len(ids) > k:
        kept = scores >= np.partition(scores, -k)[-k]
        ids, scores = ids[kept], scores[kept]
    order = np.lexsort((ids, -scores))[:k]
    return Ranked(ids[order], scores[order])
