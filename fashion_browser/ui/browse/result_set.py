"""Asks the library for the photos of a `BrowseState`, by listing or searching. It runs on a worker."""

from dataclasses import dataclass, field, replace

import numpy as np

from fashion_browser.desk.boards import examples_of
from fashion_browser.inference.analysis import Analysis
from fashion_browser.library.library import Library
from fashion_browser.library.records import PieceRecord
from fashion_browser.progress import Progress
from fashion_browser.ui.browse.state import NO_IDS, BrowseState, MatchedPieces, record_of

# So many results are sorted by kind. Later ones stay in order, so that fetching more moves nothing.
SORTED_BY_KIND = 100


@dataclass(frozen=True, eq=False)
class ResultSet:
    """The photos of one `BrowseState`, in the order that they are shown."""

    state: BrowseState
    ids: np.ndarray = field(default_factory=NO_IDS.copy)
    scores: np.ndarray | None = None
    pieces: MatchedPieces = ()  # For a search, what matched in each photo.
    leading_kind: str | None = None  # Pieces of this kind, the query's, come before related ones.
    searched: int = 0  # The photos that are analysed so far,
    total: int = 0  # of all that pass the filters.
    has_more: bool = False  # The search has further results.
    name_matches: frozenset[int] = frozenset()  # The ids that matched by a file's, folder's or tag's name.
    copies: dict[int, list[int]] = field(default_factory=dict)  # Those hidden behind a result, by its id.
    label_counts: dict[str, int] = field(default_factory=dict)  # The pieces with each label that was typed.
    groups: np.ndarray | None = None  # For duplicates, each row's group.
    identical: tuple[bool, ...] = ()  # For each group, whether its files are the same bytes.
    problem: str = ""  # Why the search failed.

    def same_listing(self, other: "ResultSet") -> bool:
        """Whether both are plain listings of the same photos, so that the grid needn't change."""
        plain = self.scores is None and self.groups is None and self.problem == other.problem
        return plain and self.state == other.state and np.array_equal(self.ids, other.ids)


def list_photos(library: Library, state: BrowseState, progress: Progress) -> ResultSet:
    """Returns the photos of a state that has no search: all that pass its filters, or their duplicates."""
    if not state.duplicates:
        sort = "added" if state.in_board_order else state.sort
        return ResultSet(state, library.photos.ids(state.filters, sort, fold_duplicates=state.fold))
    groups = library.duplicates(state.filters, progress)
    return ResultSet(
        state,
        np.concatenate([NO_IDS, *(group.ids for group in groups)]),
        groups=np.repeat(np.arange(len(groups)), [len(group.ids) for group in groups]),
        identical=tuple(group.exact for group in groups),
    )


def search_photos(library: Library, state: BrowseState, analysis: Analysis | None, count: int) -> ResultSet:
    """Returns the first `count` results of a state's search. `analysis` is the query photo's."""
    query = state.query(analysis)
    query_ids = NO_IDS  # The query's photos are left out of its results.
    if state.like_board:
        query = replace(query, examples=examples_of(library, state.like_board))
        query_ids = library.boards.photos(state.like_board)
    elif state.photo is not None and (record := record_of(library, state.photo)):
        query_ids = np.array([record.id])
    count += max(len(query_ids) - 1, 0)
    results = library.search(query, state.filters, count, fold_duplicates=state.fold)
    rows = np.flatnonzero(~np.isin(results.ids, query_ids))
    # The grid shows the query's kind as a group of its own, unless words, a part, a print or a filter
    # may ask for another. Each group keeps the library's order.
    any_kind = state.words or state.part or state.by_print or state.filters.kinds or state.filters.categories
    kind = None if any_kind else state.query_kind(analysis)
    if kind:
        rows[:SORTED_BY_KIND] = sorted(
            rows[:SORTED_BY_KIND], key=lambda row: not is_of_kind(results.pieces[row], kind)
        )
    return ResultSet(
        state,
        results.ids[rows],
        results.scores[rows],
        tuple(results.pieces[row] for row in rows if results.pieces),
        kind,
        results.searched,
        results.total,
        has_more=len(results.ids) >= count,
        name_matches=frozenset(results.ids[: results.named].tolist()),
        copies=results.folded,
        label_counts=results.label_counts,
    )


def is_of_kind(piece: PieceRecord | None, kind: str) -> bool:
    return piece is not None and piece.kind == kind
