"""Searches the library on this computer. Indexes only propose: scores come from the stored vectors."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from fashion_browser.library.listing.galleries import Galleries, Gallery
from fashion_browser.library.query import Filters
from fashion_browser.library.search.local.indexes import Indexes
from fashion_browser.library.search.local.scopes import Scopes
from fashion_browser.library.search.targets import Engine, Hits, Target
from fashion_browser.library.storage.database import chunks

_POOL = 500  # Candidates from each index, where one vector doesn't decide alone.
_MOST_EXAMPLES = 8  # That propose candidates of their own, beside their mean.
_READ_AT_ONCE = 2048


class LocalEngine(Engine):
    """With `exact`, every stored vector is read. `within` has flags for photos, and narrows the filters."""

    def __init__(
        self, scopes: Scopes, indexes: Indexes, *, exact: bool = False, within: np.ndarray | None = None
    ) -> None:
        self._scopes, self._indexes, self._exact, self._within = scopes, indexes, exact, within
        self._galleries: Galleries = scopes.galleries

    def best(self, targets: Sequence[Target], filters: Filters, k: int) -> Hits:
        if len(targets) == 1:
            return self._proposed(targets, 0, filters, k).top(k)
        wanted = [place for place, target in enumerate(targets) if not target.unwanted]
        photos = self._galleries.snapshot.flags(
            np.concatenate(
                [self._proposed(targets, place, filters, k).top(max(k, _POOL)).photos for place in wanted]
            )
        )
        first = self._among(targets, 0, filters, photos)
        totals = first.scores / len(wanted)
        for place, target in enumerate(targets[1:], 1):
            hits = self._among(targets, place, filters, photos)
            scores = np.full(len(photos), -target.kind_weight, np.float32)
            scores[hits.photos] = hits.scores
            own = scores[first.photos]
            totals += -(own + target.kind_weight).clip(0) if target.unwanted else own / len(wanted)
        return first._replace(scores=totals).top(k)

    def _among(self, targets: Sequence[Target], place: int, filters: Filters, photos: np.ndarray) -> Hits:
        """Each photo's best, from all of its pieces."""
        hits = []
        for gallery in self._scopes.searched(targets[place]):
            allowed = self._scopes.tiers(gallery, targets, place, filters)[0]
            hits.append(
                self._scored(gallery, targets[place], np.flatnonzero(allowed & photos[gallery.photos]))
            )
        return Hits.joined(*hits).top(len(photos))

    def _proposed(self, targets: Sequence[Target], place: int, filters: Filters, k: int) -> Hits:
        target, hits = targets[place], []
        for gallery in self._scopes.searched(target):
            tiers = self._scopes.tiers(gallery, targets, place, filters)
            if self._within is not None:
                tiers = [tier & self._within[gallery.photos] for tier in tiers]
            few = self._within is not None and np.count_nonzero(tiers[0]) <= _POOL
            if self._exact or few or not target.terms:
                ids = np.flatnonzero(tiers[0])
            else:
                alone = len(targets) == len(target.terms) == 1 and not (target.colours or target.labels)
                ids = self._candidates(gallery, target, tiers, k if alone else max(k, _POOL))
            hits.append(self._scored(gallery, target, ids))
        return Hits.joined(*hits)

    def _candidates(self, gallery: Gallery, target: Target, tiers: list[np.ndarray], k: int) -> np.ndarray:
        """From each tier in turn, unless a wider one has already proposed enough of it."""
        pools = [np.zeros(0, np.int64)]
        for space, vectors in target.terms if tiers[0].any() else ():
            index = self._indexes.get(self._galleries.model, gallery, space)
            some = vectors[:: -(-len(vectors) // _MOST_EXAMPLES)] if len(vectors) > 1 else vectors[:0]
            for vector in (vectors.mean(axis=0), *some):
                found = pools[0]
                for tier in tiers:
                    if len(np.unique(gallery.photos[found[tier[found]]])) < index.shortlist(k):
                        found = index.candidates(gallery, tier, vector, k)
                        pools.append(found)
        return np.unique(np.concatenate(pools))

    def _scored(self, gallery: Gallery, target: Target, ids: np.ndarray) -> Hits:
        of_kinds, showing = (partial(self._scopes.flags, gallery, way, ids) for way in ("kinds", "labels"))
        scores = target.preference(gallery.columns["palette"][ids], of_kinds, showing)
        for rows in chunks(np.arange(len(ids) if target.terms else 0), _READ_AT_ONCE):
            scores[rows] += target.likeness(self._galleries.model, gallery.read(ids[rows]))
        return Hits(gallery.photos[ids], ids * (gallery is self._galleries.pieces), scores)
