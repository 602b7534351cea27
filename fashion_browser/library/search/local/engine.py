"""Searches the library on this computer. Indexes only propose: scores come from the stored vectors."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np

from fashion_browser.garments import CLOTHES
from fashion_browser.library.listing import swatches
from fashion_browser.library.listing.filtering import Filtering
from fashion_browser.library.listing.snapshots import Galleries, Gallery
from fashion_browser.library.query import Filters
from fashion_browser.library.search.local.indexes import Indexes
from fashion_browser.library.search.ranking import Engine, Hits, Names, Target
from fashion_browser.library.sentences.reading import kinds_named
from fashion_browser.library.storage.database import chunks
from fashion_browser.library.storage.labels import CATEGORY

_REMEMBERED = 40
_NEAR_COLOUR = 0.4


class Scopes:
    """For one snapshot and one model."""

    def __init__(self, filtering: Filtering, galleries: Galleries) -> None:
        self.filtering, self.galleries = filtering, galleries

    def searched(self, target: Target) -> list[Gallery]:
        own = self.galleries
        if target.among == "photos" or not own.model.has_pieces:
            return [own.photos]
        return [own.pieces, own.photos if target.among == "both" else own.pieceless]

    def tiers(
        self, gallery: Gallery, targets: Sequence[Target], place: int, filters: Filters
    ) -> list[np.ndarray]:
        """Flags for all that a target may match, and then for ever fewer that it prefers."""
        exclusions = tuple((target.without, target.kinds) for target in targets if target.without)
        key: tuple = gallery.name, filters, exclusions, place == 0
        tiers = [self._once(key, partial(self._allowed, gallery, exclusions, filters, place == 0))]
        others = [self._conditions(own) for own in targets if own is not targets[place] and not own.unwanted]
        for condition in (*self._conditions(targets[place]), *(("photos with", own) for own in others)):
            key += condition
            tiers.append(
                self._once(key, partial(np.logical_and, tiers[-1], self._flags(gallery, *condition)))
            )
        return tiers

    def flags(
        self, gallery: Gallery, way: Literal["kinds", "labels"], ids: np.ndarray, names: Names
    ) -> np.ndarray:
        return self._flags(gallery, way, names)[ids]

    def searched_and_total(self, filters: Filters) -> tuple[int, int]:
        def count() -> tuple[int, int]:
            passing = self.filtering.passing(filters).photos
            return int(np.count_nonzero(self.galleries.contents[passing])), int(np.count_nonzero(passing))

        return self._once(filters, count)

    def _allowed(
        self, gallery: Gallery, exclusions: Sequence[tuple[Names, Names]], filters: Filters, first: bool
    ) -> np.ndarray:
        passing, of_pieces = self.filtering.passing(filters), gallery is self.galleries.pieces
        allowed = (gallery.keys != 0) & (
            passing.pieces if of_pieces and first else passing.photos[gallery.photos]
        )
        snapshot = self.galleries.snapshot
        for names, kinds in exclusions:
            # They bind to the garment named, and in a photo without one to all of its clothes.
            named, clothes = snapshot.of_kinds(kinds), snapshot.of_kinds(CLOTHES)
            broken = self.filtering.breaking(
                names, named | (clothes & ~snapshot.photos_of(named)[snapshot.pieces["photo"]])
            )
            allowed &= ~broken.photos[gallery.photos] & (~broken.pieces if of_pieces and first else True)
        return allowed

    def _conditions(self, target: Target) -> tuple[tuple[str, tuple], ...]:
        colours = tuple(colour for colour, weight in target.colours if weight > 0)
        return tuple((way, own) for way, own in (("kinds", target.kinds), ("colours", colours)) if own)

    def _photos_with(self, conditions: Sequence[tuple[str, tuple]]) -> np.ndarray:
        pieces = self.galleries.pieces.keys != 0
        for condition in conditions:
            pieces &= self._flags(self.galleries.pieces, *condition)
        return self.galleries.snapshot.photos_of(pieces)

    def _flags(self, gallery: Gallery, way: str, wanted: tuple) -> np.ndarray:
        snapshot, columns = self.galleries.snapshot, gallery.columns

        def flags() -> np.ndarray:
            if way == "photos with":
                return self._photos_with(wanted)[gallery.photos]
            if way == "labels":
                return columns.showing(snapshot.called(wanted))
            if way == "colours":
                return np.any(
                    [swatches.closeness(columns["palette"], own) >= _NEAR_COLOUR for own in wanted], axis=0
                )
            if gallery is self.galleries.pieces:
                return snapshot.of_kinds(wanted)
            if not self.galleries.model.has_pieces and set(wanted) == set(CLOTHES):
                return np.ones(len(columns), bool)
            # A whole photo's kind is that of its category.
            categories = (
                (n, name) for n, (facet, name) in snapshot.labels.by_id.items() if facet == CATEGORY
            )
            fitting = columns.showing(
                n for n, name in categories if set(wanted).intersection(kinds_named(name))
            )
            return fitting | snapshot.photos_of(snapshot.of_kinds(wanted))

        return self._once((gallery.name, way, wanted), flags)

    def _once(self, key: Hashable, make: Callable[[], Any]) -> Any:
        known = self.galleries.remembered
        if (value := known.get(key)) is None:
            if len(known) >= _REMEMBERED:
                known.clear()
            value = known[key] = make()
        return value


_POOL = 500  # Candidates from each index, where one vector doesn't decide alone.
_MOST_EXAMPLES = 8  # That propose candidates of their own, beside their mean.
_SCORED_AT_ONCE = 2048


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
        for rows in chunks(np.arange(len(ids) if target.terms else 0), _SCORED_AT_ONCE):
            scores[rows] += target.likeness(self._galleries.model, gallery.read(ids[rows]))
        return Hits(gallery.photos[ids], ids * (gallery is self._galleries.pieces), scores)
