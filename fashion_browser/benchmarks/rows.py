"""The benchmark's rows, by name."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path

from fashion_browser.benchmarks.audit import measure_audit
from fashion_browser.benchmarks.bench import Bench
from fashion_browser.benchmarks.figure import Figure
from fashion_browser.benchmarks.indexing import measure_indexing, measure_large_photos
from fashion_browser.benchmarks.large import large_library
from fashion_browser.benchmarks.rescan import RESCANNED, measure_rescan
from fashion_browser.benchmarks.search import measure_search
from fashion_browser.benchmarks.teaching import measure_teaching
from fashion_browser.benchmarks.window import measure_demo, measure_window

ROWS = ("indexing", "large-photos", "rescan", "search", "window", "demo")
DATASET_ROWS = ("audit", "teaching")  # They need a labelled dataset.


def run_rows(bench: Bench, names: Sequence[str], dataset: Path | None = None) -> Iterator[tuple[str, Figure]]:
    large = cache(partial(large_library, bench))
    rows: dict[str, Callable[[], Iterator[Figure]]] = {
        "indexing": lambda: measure_indexing(bench),
        "large-photos": lambda: measure_large_photos(bench),
        "rescan": lambda: measure_rescan(bench, large(min(RESCANNED, bench.sizes[-1]))),
        "search": lambda: (figure for size in bench.sizes for figure in measure_search(bench, large(size))),
        "window": lambda: (figure for size in bench.sizes for figure in measure_window(bench, large(size))),
        "demo": lambda: measure_demo(bench),
    }
    if dataset:
        rows["audit"] = lambda: measure_audit(bench, dataset)
        rows["teaching"] = lambda: measure_teaching(bench, dataset)
    for name in names:
        for figure in rows[name]():
            yield name, figure
