"""How many photos each choice of a filter would show."""

from dataclasses import replace

import numpy as np

from fashion_browser.garments import PIECE_KINDS
from fashion_browser.library.listing.filtering import Filtering
from fashion_browser.library.query import NO_FILTERS, Counts, Filters
from fashion_browser.library.storage.photos.labels import ATTRIBUTE, CATEGORY, COLOUR, TAG

_NONE: frozenset = frozenset()
_NO_IDS = np.zeros(0, np.int32)
_MOST_STARS = 5


def counts(filtering: Filtering, filters: Filters) -> Counts:
    """Where choices add to each other, as categories do, each is counted as if none of them were made."""
    snapshot = filtering.snapshot
    owners, wholes = snapshot.pieces["photo"], ~snapshot.with_pieces
    widened = {CATEGORY: replace(filters, categories=_NONE), COLOUR: replace(filters, colours=_NONE)}
    by_label: dict[str, dict[str, int]] = {facet: {} for facet in (CATEGORY, ATTRIBUTE, TAG, COLOUR)}
    for label, (facet, name) in snapshot.in_use.items():
        among = widened.get(facet, filters)
        if facet == ATTRIBUTE and (group := snapshot.one_of_n.get(name)):
            others = (value for value in filters.attributes if snapshot.one_of_n.get(value) != group)
            among = replace(filters, attributes=frozenset(others))
        passing = filtering.passing(among)
        photos, pieces = (own.with_label.get(label, _NO_IDS) for own in (snapshot.columns, snapshot.pieces))
        photos = photos if facet == TAG else photos[wholes[photos]]
        # A photo's pieces lie side by side, so each change of owner is one more photo.
        by_pieces = np.count_nonzero(np.diff(owners[pieces[passing.pieces[pieces]]], prepend=0))
        by_label[facet][name] = int(np.count_nonzero(passing.photos[photos]) + by_pieces)

    anywhere = snapshot.folder_totals(snapshot.listed)
    folders = snapshot.folder_totals(filtering.passing(replace(filters, folders=_NONE)).photos)
    return Counts(
        int(np.count_nonzero(filtering.passing(filters).photos)),
        by_label[CATEGORY],
        by_label[ATTRIBUTE],
        by_label[TAG],
        by_label[COLOUR],
        {path: count for path, count in folders.items() if anywhere[path]},
        _kinds(filtering, filters),
        _stars(filtering, filters),
    )


def _kinds(filtering: Filtering, filters: Filters) -> dict[str, int]:
    snapshot = filtering.snapshot
    listed, passing = (filtering.passing(own).pieces for own in (NO_FILTERS, replace(filters, kinds=_NONE)))
    kinds = ((kind, snapshot.of_kinds([kind])) for kind in PIECE_KINDS)
    return {
        kind: int(np.count_nonzero(snapshot.photos_of(own & passing)))
        for kind, own in kinds
        if (own & listed).any()
    }


def _stars(filtering: Filtering, filters: Filters) -> dict[int, int]:
    stars = filtering.snapshot.columns["stars"]
    passing = stars[filtering.passing(replace(filters, stars=0)).photos]
    most = min(stars[filtering.snapshot.listed].max(initial=0), _MOST_STARS)
    return {least: int(np.count_nonzero(passing >= least)) for least in range(1, most + 1)}
