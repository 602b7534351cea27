"""The photos of a place, fetched from the library."""

from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path

import numpy as np

from fashion_browser.inference.analysis import Analysis
from fashion_browser.library.library import Library
from fashion_browser.library.records import PieceRecord
from fashion_browser.progress import Progress
from fashion_browser.ui.browse.state.place import Place

NO_IDS = np.zeros(0, np.int64)


@dataclass(frozen=True, eq=False)
class Found:
    place: Place
    ids: np.ndarray = field(default_factory=NO_IDS.copy)
    scores: np.ndarray | None = None
    pieces: tuple[PieceRecord | None, ...] = ()  # Of a search: what matched in each row, if it was a piece.
    searched: int = 0
    total: int = 0
    more: bool = False  # The search has further results.
    named: frozenset[int] = frozenset()  # Ids that matched by name.
    folded: dict[int, list[int]] = field(default_factory=dict)
    groups: np.ndarray | None = None  # Of duplicates: each row's group,
    exact: tuple[bool, ...] = ()  # and for each group, whether its files are identical.
    problem: str = ""  # Why the search failed.


def find(library: Library, place: Place, analysis: Analysis | None, count: int, progress: Progress) -> Found:
    if place.is_search:
        return _search(library, place, analysis, count)
    if not place.duplicates:
        sort = "added" if place.in_board_order else place.sort
        return Found(place, library.photos.ids(place.filters, sort, fold_duplicates=place.fold))
    groups = library.duplicates(place.filters, progress)
    return Found(
        place,
        np.concatenate([NO_IDS, *(group.ids for group in groups)]),
        groups=np.repeat(np.arange(len(groups)), [len(group.ids) for group in groups]),
        exact=tuple(group.exact for group in groups),
    )


def _search(library: Library, place: Place, analysis: Analysis | None, count: int) -> Found:
    query = place.query(analysis)
    results = library.search(query, place.filters, count, fold_duplicates=place.fold)
    own = library.photos.find(place.photo) if isinstance(place.photo, Path) else place.photo
    others = results.ids != (own if isinstance(own, int) else -1)
    return Found(
        place,
        results.ids[others],
        results.scores[others],
        tuple(compress(results.pieces, others)),
        results.searched,
        results.total,
        more=len(results.ids) >= count,
        named=frozenset(results.ids[: results.named].tolist()),
        folded=results.folded,
    )
