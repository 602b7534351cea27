"""Search time and recall in large libraries, against exact FAISS."""

import time
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from fashion_browser.benchmarks.bench import Bench
from fashion_browser.benchmarks.figure import Figure, amount
from fashion_browser.benchmarks.large import PART, LargeLibrary, measured_spaces
from fashion_browser.garments import PIECE_KINDS
from fashion_browser.inference.analysis import Analysis
from fashion_browser.inference.model import Model
from fashion_browser.library.library import Library
from fashion_browser.library.query import NO_FILTERS, Filters, Query
from fashion_browser.library.search.neighbours import nearest
from fashion_browser.library.search.planning import Example, targets_of
from fashion_browser.library.search.ranking import Hits, Target
from fashion_browser.library.sentences.reading import read_sentence
from fashion_browser.library.storage.cache_files import CACHES
from fashion_browser.library.storage.database import chunks

_K = 10
_RARE_SHARE = 0.01
_EXACT_QUERIES = 15
_ROWS_AT_ONCE = 100_000
_SPEED_UP_ASKED_FROM = 1_000_000


def measure_search(bench: Bench, large: LargeLibrary) -> Iterator[Figure]:
    with Library(large.library, bench.model) as library, bench.step(f"Searching {large.size:,}"):
        filters = _filters(library)
        exact_ms: dict[str, float] = {}
        for space in measured_spaces(bench.model):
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
    model, by = bench.model, f"by {part or ('piece' if bench.model.has_pieces else 'photo')}"
    asked = [own for analysis in large.queries if (own := _question(model, analysis, part))]
    rows, gallery = large.gallery(space)
    if not (asked and len(rows)):
        return
    queries, targets = zip(*asked, strict=True)
    exact_ms[by] = _exact_milliseconds(gallery, np.concatenate([own.terms[0].vectors for own in targets]))
    library.prepare_search(space)
    table = library.pieces.table()
    for name, filters in choices.items():
        passing = np.flatnonzero(np.isin(table.keys[rows], library.pieces.table(filters).keys))
        if not len(passing):
            continue
        times, recalls = [], []
        truths = _true_photos(gallery, passing, table.photos[rows], table.kinds[rows], targets)
        for query, true in zip(queries, truths, strict=True):
            start = time.perf_counter()
            found = library.search(query, filters, k=_K).ids
            times.append(1000 * (time.perf_counter() - start))
            recalls.append(np.isin(true, found).mean())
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


def _question(model: Model, analysis: Analysis, part: str | None) -> tuple[Query, Target] | None:
    """By the photo's most prominent piece, of those that have the part."""
    examples = (
        [Example(own.analysis, own.kind) for own in analysis.pieces]
        if model.has_pieces
        else [Example(analysis)]
    )
    for place, example in enumerate(examples):
        if not part or example.analysis.part_box(part):
            query = Query(analysis=analysis, part=part, piece=place if model.has_pieces else None)
            return query, targets_of(query, read_sentence(""), example, model)[0]
    return None


def _true_photos(
    gallery: np.ndarray, passing: np.ndarray, photos: np.ndarray, kinds: np.ndarray, targets: Sequence[Target]
) -> list[np.ndarray]:
    """Each target's best, from every passing vector."""
    best = [Hits.joined()] * len(targets)
    queries = np.concatenate([target.terms[0].vectors for target in targets])
    for rows in chunks(passing, _ROWS_AT_ONCE):
        for place, (target, scores) in enumerate(zip(targets, queries @ gallery[rows].T, strict=True)):
            hits = Hits(photos[rows], rows, scores - target.kind_loss(partial(_of_kinds, kinds[rows])))
            best[place] = Hits.joined(best[place], hits).top(_K)
    return [hits.photos for hits in best]


def _of_kinds(kinds: np.ndarray, names: Sequence[str]) -> np.ndarray:
    return np.isin(kinds, [PIECE_KINDS.index(name) for name in names])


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
    times = []
    for query in queries[:_EXACT_QUERIES].astype(np.float32):
        start = time.perf_counter()
        nearest(gallery, query[None], _K)
        times.append(1000 * (time.perf_counter() - start))
    return float(np.median(times))
