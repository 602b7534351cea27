"""Each piece's place on the map. A place, once given, is kept."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from fashion_browser.desk.map.forces import settle
from fashion_browser.files import atomic_write
from fashion_browser.library.search.neighbours import nearest
from fashion_browser.progress import Progress, no_progress

VectorsOf = Callable[[np.ndarray], np.ndarray]  # For rows; all of one length.

_ANCHORS = 8000  # So many settle among each other, and the rest among them.
_BATCH = 10_000
_DIMENSIONS = 96
_NEIGHBOURS = 10
_STEPS, _BATCH_STEPS = 400, 30
_KEPT = np.dtype([("key", np.int64), ("place", np.complex64)])


def map_places(
    keys: np.ndarray,
    vectors_of: VectorsOf,
    cache: Path | None = None,
    *,
    wanted: np.ndarray | None = None,
    progress: Progress = no_progress,
) -> np.ndarray:
    """(rows, 2), for all rows or the `wanted` ones. Rows with equal keys share a place."""
    unique, rows, of_row = np.unique(keys, return_index=True, return_inverse=True)
    asked = of_row if wanted is None else of_row[wanted]
    kept, places = _read(cache), np.full(len(unique), np.nan, np.complex64)
    _, here, there = np.intersect1d(unique, kept["key"], return_indices=True)
    places[here] = kept["place"][there]
    if np.isnan(places[asked]).any():
        _fill(places, np.unique(asked), lambda some: vectors_of(rows[some]), progress)
        if cache:
            placed = ~np.isnan(places)
            # Pieces that are away keep their places, as their drive may come back.
            found = np.rec.fromarrays([unique[placed], places[placed]], _KEPT)
            with suppress(OSError), atomic_write(cache) as file:
                np.save(file, np.concatenate([np.delete(kept, there), found]), allow_pickle=False)
    return np.column_stack([places.real, places.imag])[asked]


def _read(cache: Path | None) -> np.ndarray:
    with suppress(Exception):  # A damaged header raises all sorts, and the layout can be made again.
        if cache and (kept := np.load(cache, allow_pickle=False)).dtype == _KEPT:
            return kept[np.abs(kept["place"]) < 1e4]
    return np.zeros(0, _KEPT)


def _fill(places: np.ndarray, asked: np.ndarray, vectors_of: VectorsOf, progress: Progress) -> None:
    """Gives places to the `asked` that lack one, and to enough others that the map has room for them all."""
    rng = np.random.default_rng(0)
    old, new = (
        np.sort(rng.permutation(np.flatnonzero(np.isnan(places) == lacking))[:_ANCHORS])
        for lacking in (False, True)
    )
    anchors = np.concatenate([old, new])
    rest = np.setdiff1d(asked[np.isnan(places[asked])], new)
    total = 3 * len(new) + len(rest)  # An anchor takes about three times as long.
    progress(0, total)
    vectors = vectors_of(anchors).astype(np.float32)
    reduced = _reducer(vectors)
    vectors = reduced(vectors)
    if len(old):
        start = places[old][nearest(vectors[: len(old)], vectors[len(old) :], 1)[1][:, 0]]
    else:
        start = vectors[:, :2] @ (8, 8j)
    # Each finds itself too, which pulls with no force.
    neighbours = nearest(
        vectors, vectors[len(old) :], min(_NEIGHBOURS + 1, 2 + len(anchors) // 8, len(anchors))
    )[1]
    places[new] = settle(
        start,
        places[old],
        neighbours,
        _STEPS,
        1,
        rng,
        lambda done, steps: progress(3 * len(new) * done // steps, total),
    )
    for first in range(0, len(rest), _BATCH):
        progress(3 * len(new) + first, total)
        batch = rest[first : first + _BATCH]
        neighbours = nearest(vectors, reduced(vectors_of(batch)), _NEIGHBOURS // 2)[1]
        start = places[anchors][neighbours[:, 0]]
        places[batch] = settle(start, places[anchors], neighbours, _BATCH_STEPS, 0.2, rng, no_progress)


def _reducer(vectors: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """To unit vectors along these vectors' principal axes, the strongest first."""
    mean = vectors.mean(axis=0)
    axes = np.linalg.eigh((vectors - mean).T @ (vectors - mean))[1][:, ::-1][:, :_DIMENSIONS].copy()

    def reduced(some: np.ndarray) -> np.ndarray:
        some = (some - mean) @ axes
        return some / np.maximum(np.linalg.norm(some, axis=1, keepdims=True), 1e-9)

    return reduced
