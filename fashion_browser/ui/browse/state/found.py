"""The photos of a place, fetched from the library."""

from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from fashion_browser.desk.canvas.contents import examples_of
from fashion_browser.inference.analysis import Analysis
from fashion_browser.library.library import Library
from fashion_browser.library.records import PieceRecord
from fashion_browser.progress import Progress
from fashion_browser.ui.browse.state.place import Place
from fashion_browser.ui.browse.state.sources import record_of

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

    def lists_as(self, other: "Found") -> bool:
        plain = self.scores is None and self.groups is None and self.problem == other.problem
        return plain and self.place == other.place and np.array_equal(self.ids, other.ids)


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
    query, own = place.query(analysis), NO_IDS  # What was asked with is no answer.
    if place.like_board:
        query, own = (
            replace(query, examples=examples_of(library, place.like_board)),
            library.boards.photos(place.like_board),
        )
    elif place.photo is not None and (record := record_of(library, place.photo)):
        own = np.array([record.id])
    count += max(len(own) - 1, 0)
    results = library.search(query, place.filters, count, fold_duplicates=place.fold)
    others = ~np.isin(results.ids, own)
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
