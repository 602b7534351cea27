"""Which pieces and photos a target may match. Remembered, as flagging millions takes a while."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np

from fashion_browser.garments import CLOTHES
from fashion_browser.library.listing import swatches
from fashion_browser.library.listing.filtering import Filtering
from fashion_browser.library.listing.galleries import Galleries, Gallery
from fashion_browser.library.query import Filters
from fashion_browser.library.search.targets import Names, Target
from fashion_browser.library.sentences.reading import kinds_named
from fashion_browser.library.storage.photos.labels import CATEGORY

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
