"""Search time and recall in large libraries, against exact FAISS."""

import time
from collections.abc import Iterator

import numpy as np

from fashion_browser.benchmarks.bench import Bench
from fashion_browser.benchmarks.figure import Figure, amount
from fashion_browser.benchmarks.large import PART, SPACES, LargeLibrary
from fashion_browser.library.library import Library
from fashion_browser.library.query import NO_FILTERS, Filters, Query
from fashion_browser.library.search.neighbours import nearest
from fashion_browser.library.search.vector_index import flat_index
from fashion_browser.library.storage.cache_files import CACHES

_K = 10
_RARE_SHARE = 0.01
_EXACT_QUERIES = 15
_SPEED_UP_ASKED_FROM = 1_000_000


def measure_search(bench: Bench, large: LargeLibrary) -> Iterator[Figure]:
    with Library(large.library, bench.model) as library, bench.step(f"Searching {large.size:,}"):
        filters = _filters(library)
        exact_ms: dict[str, float] = {}
        for space in SPACES:
            yield from _measure_space(bench, large, library, space, filters, exact_ms)
    indexes = sum(path.stat().st_size for path in (large.library / CACHES).glob("*"))
    if indexes:
        yield Figure(f"{large.size:,}: search indexes on disk, a photo", indexes / large.size / 1e3, "KB")


def _measure_space(
    bench: Bench,
    large: LargeLibrary,
    library: Library,
    space: str,
    choices: dict[str, Filters],
    exact_ms: dict[str, float],
) -> Iterator[Figure]:
    """Adds its baseline to `exact_ms`. A part's vectors are fewer and shorter, so it stands beside both."""
    part = PART if space == PART else None
    by = f"by {part or 'photo'}"
    queries = [Query(analysis=a, part=part) for a in large.queries if not part or a.part_box(part)]
    if not queries:
        return
    vectors = np.array(
        [bench.model.spaces.query(space, q.analysis.features.vector) for q in queries if q.analysis]
    )
    ids, gallery = large.gallery(space)
    exact_ms[by] = _exact_milliseconds(gallery, vectors)
    library.prepare_search(space)
    for name, filters in choices.items():
        allowed = np.isin(ids, library.photos.ids(filters))
        if not allowed.any():
            continue
        _, rows = nearest(gallery if allowed.all() else gallery[allowed], vectors, _K)
        passing, times, recalls = ids[allowed], [], []
        for query, true in zip(queries, rows, strict=True):
            start = time.perf_counter()
            found = library.search(query, filters, k=_K).ids
            times.append(1000 * (time.perf_counter() - start))
            recalls.append(np.isin(passing[true[true >= 0]], found).mean())
        label, median = f"{large.size:,}, {by}, {name}", float(np.median(times))
        details: dict[str, object] = {
            "queries": len(queries),
            "candidates": len(passing),
            "first_ms": times[0],
            "p95_ms": float(np.percentile(times, 95)),
        }
        baseline = f"{amount(exact_ms[by], 'ms')} exact"
        yield Figure(f"{label}: median", median, "ms", ("<", 30), baseline, details)
        if large.size >= _SPEED_UP_ASKED_FROM:
            for way, milliseconds in exact_ms.items():
                yield Figure(f"{label}: against exact {way}", milliseconds / median, "×", ("≥", 20))
        yield Figure(f"{label}: recall@{_K}", float(np.mean(recalls)), "", ("≥", 0.98))


def _filters(library: Library) -> dict[str, Filters]:
    """No filter, the commonest category, and the one nearest to a hundredth of the library."""
    counts = library.photos.counts(NO_FILTERS)
    shares = {name: count / counts.total for name, count in counts.categories.items() if count}
    choices = {"no filter": NO_FILTERS}
    if shares:
        common = max(shares, key=shares.__getitem__)
        rare = min(shares, key=lambda name: abs(np.log(shares[name] / _RARE_SHARE)))
        for name in (common, rare):
            choices[f"{name} only ({shares[name]:.1%})"] = Filters(categories=frozenset([name]))
    return choices


def _exact_milliseconds(gallery: np.ndarray, queries: np.ndarray) -> float:
    index = flat_index(gallery.shape[1])
    index.add(gallery)
    times = []
    for query in queries[:_EXACT_QUERIES].astype(np.float32):
        start = time.perf_counter()
        index.search(query[None], _K)
        times.append(1000 * (time.perf_counter() - start))
    return float(np.median(times))
